import { InvalidArgumentError } from "commander";
import { parseDuration } from "../../auth/times.js";

const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[+-]\d\d:?\d\d)?)?$/;

/** The milliseconds in a text such as `24h`, `1h30m` or `2 days ago`. It is NaN for any other text. */
function durationOf(text: string): number {
  return Math.round(parseDuration(text.replace(/ +ago$/i, "")) ?? Number.NaN);
}

/** `Date.parse` would read 30 February as a day in March. */
function timeOf(text: string): number {
  const day = DATE.exec(text)?.[1];
  return day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : Number.NaN;
}

/** Reads `--since`. A date alone is in UTC, as in the audit, and a time with no zone is local. */
export function parseSince(given: string, now = Date.now()): number {
  const text = given.trim();
  const time = DATE.test(text.toUpperCase()) ? timeOf(text.toUpperCase()) : now - durationOf(text);
  if (Number.isNaN(time)) {
    throw new InvalidArgumentError(
      "Expected a duration such as 90m, 24h or 7d, a date, or a time such as 2026-12-25T17:00:00Z.",
    );
  }
  if (time > now) throw new InvalidArgumentError("That time is in the future.");
  return Math.max(time, 0);
}
