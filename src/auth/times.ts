import { z } from "zod";

// Reads the times and durations that people type for a key's expiry or a replay's start.

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:Z|UTC|([+-]\d\d):?(\d\d))?)?$/i;
const IsoTime = z.iso.datetime({ offset: true });

const DAY_MS = 86_400_000;
const UNITS: [RegExp, number][] = [
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, DAY_MS],
  [/^(?:w|wks?|weeks?)$/, 7 * DAY_MS],
  [/^(?:mos?|months?)$/, 30 * DAY_MS],
  [/^(?:y|yrs?|years?)$/, 365 * DAY_MS],
];

/** Reads an ISO 8601 date or time as milliseconds since 1970. A date means its start, and the default zone is UTC. */
export function parseTime(text: string): number | undefined {
  const [, date, minute = "00:00", second = ":00", zoneHours = "+00", zoneMinutes = "00"] =
    TIME.exec(text.trim()) ?? [];
  const full = `${date}T${minute}${second}${zoneHours}:${zoneMinutes}`;
  // `Date.parse` alone would take February 30 for a day in March.
  return IsoTime.safeParse(full).success ? Date.parse(full) : undefined;
}

/** Reads a duration such as `90d`, `2 weeks` or `1h30m` as milliseconds. */
export function parseDuration(text: string): number | undefined {
  let total = 0;
  const rest = text.toLowerCase().replace(/\s*(\d+(?:\.\d+)?)\s*([a-z]+)/gy, (_, count: string, unit: string) => {
    total += Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? Number.NaN);
    return "";
  });
  return text.trim() !== "" && rest.trim() === "" && !Number.isNaN(total) ? total : undefined;
}

/** A time as ISO 8601 text in UTC, rounded down to a whole second. */
export function timeText(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}

/** A time in the auth file. */
export const Time = z.string().transform((text, context) => {
  const time = parseTime(text);
  if (time !== undefined) return timeText(time);
  context.addIssue({ code: "custom", message: "expected a time such as 2030-06-01T17:00:00Z, or a date" });
  return z.NEVER;
});
