import { getOrInsert } from "../../base/collections.js";

/** Code points, both ends included. */
export type Range = readonly [from: number, to: number];

export const LAST_BASIC = 0xffff;
export const LAST_CODE_POINT = 0x10ffff;

const known = new Map<string, Range[]>();

/** Sorts the ranges, and merges those that overlap or touch. */
function union(ranges: readonly Range[]): Range[] {
  const joined: Range[] = [];
  for (const [from, to] of ranges.toSorted(([a], [b]) => a - b)) {
    const last = joined.at(-1);
    if (last && from <= last[1] + 1) joined[joined.length - 1] = [last[0], Math.max(last[1], to)];
    else joined.push([from, to]);
  }
  return joined;
}

export function complement(ranges: readonly Range[]): Range[] {
  const gaps: Range[] = [];
  let next = 0;
  for (const [from, to] of union(ranges)) {
    if (from > next) gaps.push([next, from - 1]);
    next = to + 1;
  }
  return next > LAST_CODE_POINT ? gaps : [...gaps, [next, LAST_CODE_POINT]];
}

export function holds(ranges: readonly Range[], code: number): boolean {
  return ranges.some(([from, to]) => from <= code && code <= to);
}

/** The code points up to `last` that a JavaScript class matches. */
export function rangesOf(source: string, last: number): Range[] {
  return getOrInsert(known, `${last} ${source}`, () => {
    const member = new RegExp(source, "u");
    const ranges: [number, number][] = [];
    for (let code = 0; code <= last; code++) {
      if (!member.test(String.fromCodePoint(code))) continue;
      const previous = ranges.at(-1);
      if (previous?.[1] === code - 1) previous[1] = code;
      else ranges.push([code, code]);
    }
    return ranges;
  });
}

/** Writes ranges as a character class for the `u` flag. A flat one keeps the engine's fast paths, which the `v` flag's nested ones lose. */
export function classOf(ranges: readonly Range[]): string {
  const members = union(ranges).map((range) =>
    [...new Set(range)].map((code) => `\\u{${code.toString(16)}}`).join("-"),
  );
  const source = members.join("");
  return members.length === 1 && !source.includes("-") ? source : `[${source}]`;
}
