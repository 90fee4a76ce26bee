// Which characters a pattern's classes stand for, in Python and in JavaScript, as ranges of code points.
import { getOrInsert, memoize } from "../../base/collections.js";
import type { CharacterSet, Dot, Flags, Node, Range } from "./tree.js";

export const LAST_BASIC = 0xffff;
const LAST_CODE_POINT = 0x10ffff;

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
export function matchedRanges(source: string, last: number): Range[] {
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
export function classSource(ranges: readonly Range[]): string {
  const members = union(ranges).map((range) =>
    [...new Set(range)].map((code) => `\\u{${code.toString(16)}}`).join("-"),
  );
  const source = members.join("");
  return members.length === 1 && !source.includes("-") ? source : `[${source}]`;
}

// Python and JavaScript give `\d`, `\w`, `\b`, `\s` and line ends different meanings, but only for certain characters.
// Each difference is one bit of a mask, and `python` masks those that follow Python. A text with none of those
// characters is searched once, in JavaScript's dialect.

const DIGITS = 1;
export const WORDS = 2;
const SPACES = 4;
const LINES = 8;
/** Letters and digits beyond U+FFFF. Leaving them out of a class, where a text has none, makes it much quicker. */
const ASTRAL = 16;

const UNUSUAL = /[^\0-\f -~]/;
const AFFECTED_CHARACTERS: [differences: number, characters: RegExp][] = [
  [DIGITS, /[\u0660-\uffff](?<=\p{Nd})/u],
  [WORDS, /[\x80-\uffff](?<=[\p{L}\p{N}])/u],
  [DIGITS | WORDS | ASTRAL, /[\u{10000}-\u{10ffff}](?<=[\p{L}\p{N}])/u],
  // biome-ignore lint/suspicious/noControlCharactersInRegex: Python counts these separators as white space
  [SPACES, /[\x1c-\x1f\x85\ufeff]/],
  [LINES, /[\r\u2028\u2029]/],
];
const BY_ESCAPE: Record<string, number> = {
  "\\d": DIGITS | ASTRAL,
  "\\w": WORDS | ASTRAL,
  "\\b": WORDS | ASTRAL,
  "\\s": SPACES,
};

/** The differences that affect some character of a text. */
export function differencesInText(text: string): number {
  if (!UNUSUAL.test(text)) return 0;
  return AFFECTED_CHARACTERS.reduce(
    (found, [difference, characters]) => (characters.test(text) ? found | difference : found),
    0,
  );
}

/** The differences that affect an escape such as `\d` or `\B`; 0 if none does. */
export function differencesInEscape(symbol: string): number {
  return BY_ESCAPE[symbol.toLowerCase()] ?? 0;
}

/** The differences that affect a node itself, not counting its children. */
export function differencesInNode(node: Node): number {
  if (node.type === "dot") return node.flags.has("s") ? 0 : LINES;
  if (node.type === "anchor") return differencesInEscape(node.symbol) || (node.flags.has("m") ? LINES : 0);
  if (node.type !== "set") return 0;
  return node.members.reduce(
    (found, member) => (typeof member === "string" ? found | differencesInEscape(member) : found),
    0,
  );
}

/** No code point above this has a letter case. */
const LAST_CASED = 0x1e943;

/** For each letter, the letters that differ from it only by case. */
const caseFamilies = memoize((): Map<number, Range[]> => {
  const byName = new Map<string, Range[]>();
  const byLetter = new Map<number, Range[]>();
  for (let code = 0; code <= LAST_CASED; code++) {
    const letter = String.fromCodePoint(code);
    if (!/\p{Changes_When_Casemapped}/u.test(letter)) continue;
    // Python's rule, by which `ſ` is an `s`, and `ı` and `İ` are an `i`.
    const name = ([...letter.toLowerCase()][0] as string).toUpperCase();
    const family = getOrInsert(byName, name, () => []);
    family.push([code, code]);
    byLetter.set(code, family);
  }
  return byLetter;
});

/** The letters in some ranges, in every case. Node 20 cannot turn the `i` flag on for a part of a pattern. */
function caseVariants(ranges: readonly Range[], asciiOnly: boolean): Range[] {
  const families = caseFamilies();
  const [first] = ranges;
  const single = ranges.length === 1 && first && first[0] === first[1];
  const letters = single ? [first[0]] : [...families.keys()].filter((code) => holds(ranges, code));
  const applies = (code: number): boolean => !asciiOnly || code < 0x80;
  return letters.filter(applies).flatMap((code) => families.get(code)?.filter(([variant]) => applies(variant)) ?? []);
}

const PYTHON_CLASSES: Record<string, string> = {
  "\\d": "\\p{Nd}",
  "\\w": "[\\p{L}\\p{N}_]",
  "\\s": "[\\p{White_Space}\\x1c-\\x1f]",
};

/** What an escape such as `\d`, `\W` or `\p{Lu}` stands for. */
export function classCharacters(symbol: string, flags: Flags, python: number): Range[] {
  const lower = symbol.toLowerCase();
  const inPython = PYTHON_CLASSES[lower];
  if (!inPython) return matchedRanges(symbol, LAST_CODE_POINT);
  if (symbol !== lower) return complement(classCharacters(lower, flags, python));
  if (flags.has("a")) return matchedRanges(symbol, 0x7f);
  if (python & differencesInEscape(symbol))
    return matchedRanges(inPython, python & ASTRAL ? LAST_CODE_POINT : LAST_BASIC);
  return matchedRanges(symbol, symbol === "\\s" ? LAST_BASIC : 0x7f);
}

export function lineBreaks(python: number): Range[] {
  return python & LINES ? matchedRanges("\\n", 0x7f) : matchedRanges("[\\n\\r\\u2028\\u2029]", 0x2029);
}

export function charactersOf(node: CharacterSet | Dot, python: number): Range[] {
  const { flags } = node;
  if (node.type === "dot") return complement(flags.has("s") ? [] : lineBreaks(python));
  const ranges = node.members.flatMap((member) => {
    const own = typeof member === "string" ? classCharacters(member, flags, python) : [member];
    const ignoresCase = flags.has("i") && !(typeof member === "string" && differencesInEscape(member));
    return ignoresCase ? [...own, ...caseVariants(own, flags.has("a"))] : own;
  });
  return node.negated ? complement(ranges) : ranges;
}
