import { z } from "zod";

// Reads the times and durations that people type and other programs write, and writes times as text.

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:(Z|UTC)|([+-]\d\d)(?::?(\d\d))?)?)?$/i;
const IsoTime = z.iso.datetime({ offset: true });

export const DAY_MS = 86_400_000;
const UNITS: [RegExp, number][] = [
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, DAY_MS],
  [/^(?:w|wks?|weeks?)$/, 7 * DAY_MS],
  [/^(?:mos?|months?)$/, 30 * DAY_MS],
  [/^(?:y|yrs?|years?)$/, 365 * DAY_MS],
];

/** Reads an ISO 8601 date or time as milliseconds since 1970. A date means its start in UTC. */
export function parseTime(text: string, defaultZone: "UTC" | "local" = "UTC"): number | undefined {
  const [, date, minute, second = ":00", utc, zoneHours, zoneMinutes = "00"] = TIME.exec(text.trim()) ?? [];
  const clock = `${date}T${minute ?? "00:00"}${second.replace(",", ".")}`;
  const full = `${clock}${zoneHours ?? "+00"}:${zoneMinutes}`;
  // `Date.parse` alone would take February 30 for a day in March.
  if (!IsoTime.safeParse(full).success) return undefined;
  return Date.parse(defaultZone === "local" && minute && !utc && !zoneHours ? clock : full);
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

/** The expiry time, rounded down to a whole second as in a token. */
export function expiryOf(now: number, ttlSeconds: number): string {
  return timeText(now + ttlSeconds * 1000);
}

/** Reads what `expiryOf` wrote, as milliseconds since 1970. */
export function timeOfExpiry(expiry: string): number {
  return Date.parse(expiry);
}

/** A time in a query or a file, as milliseconds since 1970. */
export const Instant = z.string().transform((text, context) => {
  const time = parseTime(text);
  if (time !== undefined) return time;
  context.addIssue({ code: "custom", message: "expected a time such as 2030-06-01T17:00:00Z, or a date" });
  return z.NEVER;
});

/** A time in the auth file. */
export const Time = Instant.transform(timeText);
