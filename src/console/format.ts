// How numbers, times and untrusted text are written for the page.

const numbers = new Intl.NumberFormat("en");
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export function numberText(count: number): string {
  return numbers.format(count);
}

export function counted(count: number, noun: string): string {
  return `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** In the browser's time zone. */
export function timeText(time: string): string {
  return times.format(new Date(time));
}

/** As in `14:05` or `2:14:05`. */
export function durationText(seconds: number): string {
  const padded = (part: number): string => String(Math.floor(part) % 60).padStart(2, "0");
  const minutes = seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${padded(seconds / 60)}`;
  return `${minutes}:${padded(seconds)}`;
}

/**
 * Controls, format and unassigned characters, every space but the plain one, what fonts draw as nothing,
 * and accents piled high enough to cover the next line.
 */
const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{1d159}]|(?<=\p{M}{4})\p{M}/gu;
const SHORT_NAMES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** A run of one invisible character. */
export interface Run {
  character: string;
  count: number;
}

export function splitInvisible(text: string): (string | Run)[] {
  const parts: (string | Run)[] = [];
  let end = 0;
  for (const { 0: character, index } of text.matchAll(INVISIBLE)) {
    if (index > end) parts.push(text.slice(end, index));
    const last = parts.at(-1);
    if (typeof last === "object" && last.character === character) last.count++;
    else parts.push({ character, count: 1 });
    end = index + character.length;
  }
  return end < text.length ? [...parts, text.slice(end)] : parts;
}

export function runLabel({ character, count }: Run): string {
  const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return `${SHORT_NAMES[character] ?? `U+${code}`}${count > 1 ? `×${count}` : ""}`;
}

/** Replaces invisible characters with labels, for places that allow no markup, such as an `<option>`. */
export function spellInvisible(text: string): string {
  return text.replace(INVISIBLE, (character) => `[${runLabel({ character, count: 1 })}]`);
}

/** JSON of the same value, for a text box: every invisible character in it is an escape. */
export function visibleJson(value: unknown, indent?: number): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, indent).replace(INVISIBLE, (character) =>
    character === "\n" ? character : character.split("").map(escaped).join(""),
  );
}
