import { posix } from "node:path";
import { messageOf } from "../base/errors.js";
import { composed, fold, quote } from "../base/text.js";

/** A test for a pattern in which `*` is any run of characters. It never backtracks. */
export function starPattern(pattern: string): (text: string) => boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return (text) => text === first;
  return (text) => {
    if (!text.startsWith(first)) return false;
    let position = first.length;
    for (const part of middle) {
      position = text.indexOf(part, position);
      if (position < 0) return false;
      position += part.length;
    }
    return text.length - last.length >= position && text.endsWith(last);
  };
}

/** Finds an empty, `.` or `..` segment, other than the root. */
const ABNORMAL = /^$|\/\/|\/$|(?:^|\/)\.\.?(?:\/|$)/;

/** A POSIX path with no doubled or final slash. */
export function normalName(name: string): string {
  if (!ABNORMAL.test(name)) return name;
  return posix.normalize(name).replace(/(?<=.)\/$/, "");
}

/** The segments of a normalized name. An absolute POSIX name, or a share, starts with one `""`. */
export function segmentsOf(name: string): string[] {
  if (name === ".") return [];
  return name === "/" ? [""] : name.slice(name.startsWith("//") ? 1 : 0).split("/");
}

const MAX_ALTERNATIVES = 256;

/** An escaped character, a class, a run of stars, or any one character. */
const PART = /\\[^\p{L}\p{N}]|\[[!^]?[^[\]\\]+\]|\*+|./gsu;
const INNERMOST_BRACES = /(?<!\\)\{([^{}]*,[^{}]*)\}/;
const EXTENDED = /[@+!?*]\(|\(.*\|.*\)/;

function alternativesOf(segment: string): string[] {
  const done = new Set<string>();
  const pending = [segment];
  for (let made = 0, text = pending.pop(); text !== undefined; text = pending.pop()) {
    const braces = INNERMOST_BRACES.exec(text);
    if (!braces) done.add(text);
    else {
      const [before, after] = [text.slice(0, braces.index), text.slice(braces.index + braces[0].length)];
      for (const choice of braces[1]?.split(",") ?? []) pending.push(before + choice + after);
    }
    if (!braces && ++made > MAX_ALTERNATIVES) throw new Error(`its braces give over ${MAX_ALTERNATIVES} alternatives`);
  }
  return [...done];
}

function partSource(part: string): string {
  if (part === "?") return ".";
  if (part.length > 2 && part.startsWith("[")) return part.replace(/^\[!/, "[^");
  if (part === "\\") throw new Error("write `/` between folders, or `\\\\` for a backslash itself");
  if ("[]{}".includes(part)) {
    throw new Error(`write \`{a,b}\` or \`[a-z]\` within one segment, or \`\\${part}\` for the character itself`);
  }
  return `\\u{${part.codePointAt(part.startsWith("\\") ? 1 : 0)?.toString(16)}}`;
}

/** Each piece between stars matches at its first position and never backtracks, which keeps the time linear. */
function toRegExp(alternative: string): RegExp {
  const pieces = [""];
  for (const [part] of alternative.matchAll(PART)) {
    pieces.push(part.startsWith("*") ? "" : pieces.pop() + partSource(part));
  }
  const [first, ...rest] = pieces;
  const last = rest.length > 0 ? `.*${rest.pop()}` : "";
  const middle = rest.map((piece, index) => `(?=(.*?${piece}))\\${index + 1}`).join("");
  try {
    return new RegExp(`^${first}${middle}${last}$`, "su");
  } catch {
    throw new Error("a range in brackets runs backwards");
  }
}

/** The relative cost of testing one character against a segment. A short pattern with no braces costs 1. */
function segmentCost(segment: string): number {
  return alternativesOf(segment).reduce((cost, { length }) => cost + Math.ceil(length / 16), 0);
}

/**
 * A test for one segment of a glob: `*`, `?`, `[a-z]`, `{a,b}` and `\`. Throws an `Error` for anything else that is
 * special to a shell. Glob libraries backtrack, so a caller's long name could hold up the service.
 */
export function segmentTest(segment: string): (text: string) => boolean {
  if (!/[*?[\]{}\\|(]/.test(segment)) return (text) => text === segment;
  if (EXTENDED.test(segment.replace(/\\./g, "_"))) throw new Error("write `{a,b}` for alternatives, or `\\(`");
  const patterns = alternativesOf(segment).map(toRegExp);
  // The empty segment is the root of an absolute name, which no pattern matches.
  return (text) => text !== "" && patterns.some((pattern) => pattern.test(text));
}

const PLAIN_SEGMENT = /^[^*?[{\\]*$/;
/** In a glob that starts as `C:\shop` or `\\nas\team` does, backslashes separate folders and escape nothing. */
const WINDOWS_STYLE = /^(?:[a-z]:\\|\\\\[^\\/]+[\\/])(?!\\)/i;

function withForwardSlashes(source: string): string {
  if (!WINDOWS_STYLE.test(source)) return source;
  return source.replace(/^\\\\[?.]\\(?:(unc\\)|(?=[a-z]:))/i, (_, share) => (share ? "//" : "")).replaceAll("\\", "/");
}

/** A glob over resource names, matched segment by segment so that it can also say what might lie under a name. */
export class Glob {
  readonly source: string;
  /** The segments before the first pattern. */
  readonly prefix: string[];
  /** Whether it starts with a server's name, as `//nas/team/**` does. */
  readonly isShare: boolean;
  /** Whether it has `\\`, which matches a backslash in a name. */
  readonly hasBackslash: boolean;
  /** The relative cost of matching one character of a name. */
  readonly cost: number;
  /** The plain text that ends every name which it matches, such as `.pem`. */
  readonly #ending: string;
  readonly #steps: ("**" | ((segment: string) => boolean))[];
  #inLowerCase: Glob | undefined;

  /** With `anyCase`, the segments to match must be folded too. Throws an `Error` for a glob that would mislead. */
  constructor(source: string, { anyCase }: { anyCase: boolean }) {
    const text = composed(withForwardSlashes(source));
    if (text.startsWith("!") || /(^|\/)\.\.(\/|$)/.test(text)) {
      throw new Error(`${quote(source)}: a glob cannot start with \`!\` or have a \`..\` segment`);
    }
    const segments = segmentsOf(normalName(text)).map((segment) => (anyCase ? fold(segment) : segment));
    const firstPattern = segments.findIndex((segment) => !PLAIN_SEGMENT.test(segment));
    this.source = source;
    this.isShare = text.startsWith("//");
    this.hasBackslash = text.includes("\\\\");
    this.prefix = firstPattern < 0 ? segments : segments.slice(0, firstPattern);
    try {
      this.#steps = segments.map((segment) => (segment === "**" ? segment : segmentTest(segment)));
    } catch (error) {
      throw new Error(`${quote(source)}: ${messageOf(error)}`);
    }
    const patterns = segments.slice(this.prefix.length).filter((segment) => segment !== "**");
    this.cost = patterns.reduce((cost, segment) => cost + segmentCost(segment), 0) || 1;
    this.#ending =
      segments
        .at(-1)
        ?.split(/[*?\]}\\]/)
        .pop() ?? "";
  }

  matches(segments: readonly string[]): boolean {
    if (this.#ending !== "" && !segments[segments.length - 1]?.endsWith(this.#ending)) return false;
    let position = 0;
    // After a mismatch, it is enough to let the latest `**` take one more segment.
    let retry = -1;
    let taken = 0;
    for (let index = 0; index < segments.length; ) {
      const step = this.#steps[position];
      if (step === "**") {
        retry = ++position;
        taken = index;
        if (position === this.#steps.length) return true;
      } else if (step?.(segments[index] as string)) {
        position++;
        index++;
      } else if (retry < 0) {
        return false;
      } else {
        position = retry;
        index = ++taken;
      }
    }
    while (this.#steps[position] === "**") position++;
    return position === this.#steps.length;
  }

  /** Ignores letter case, as Windows does. `fold` would also join names that Windows keeps apart, such as `ß` and `ss`. */
  matchesInAnyCase(segments: readonly string[]): boolean {
    this.#inLowerCase ??= new Glob(this.source.toLowerCase(), { anyCase: false });
    return this.#inLowerCase.matches(segments.map((segment) => segment.toLowerCase()));
  }

  /** Whether it matches the name, or could match something under it. */
  reaches(segments: readonly string[]): boolean {
    for (const [index, segment] of segments.entries()) {
      const step = this.#steps[index];
      if (step === "**") return true;
      if (!step?.(segment)) return false;
    }
    return true;
  }
}

/** The glob that fits this one name. */
export function escapeGlob(name: string): string {
  return name.replace(/[\\*?[\]{}()!]/g, "\\$&");
}
