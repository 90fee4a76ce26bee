import type { Span } from "./spans.js";

// JSON is read as text, never into values, so that big numbers, repeated keys and layout stay as they were written.

export const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, COMMA] = Buffer.from('"\\[]{},');

// This matches a bounded number of escapes at a time, so that the regular expression's stack cannot overflow.
// Once V8 has stopped optimizing expressions, `x+` takes stack for each character, while `xx*` does not.
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them in a string
const VALID_STRING = /(?:[^"\\\0-\x1f][^"\\\0-\x1f]*|\\["\\/bfnrt]|\\u[\da-fA-F]{4}){0,4096}/y;
const AFTER_KEY = /"\s*:\s*/y;
const BARE_VALUE = /[^,\]}\r\n]*/y;

/** Where a sticky expression's match from `at` ends; 0 if it has none. */
export function matchEnd(expression: RegExp, text: string, at: number): number {
  expression.lastIndex = at;
  return expression.test(text) ? expression.lastIndex : 0;
}

/** Given the offset just after a string's opening quote, returns that of its closing quote or first invalid character. */
export function stringEnd(text: string, start: number): number {
  for (let from = start; ; ) {
    const end = matchEnd(VALID_STRING, text, from);
    if (end <= from) return from;
    if (text.charCodeAt(end) === QUOTE) return end;
    from = end;
  }
}

/** Where the string that opens at `start` closes, valid or not; the text's length if it never does. */
export function closingQuote(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}

/** Decodes the valid text between a string's quotes. */
export function unescaped(raw: string): string {
  return raw.includes("\\") ? JSON.parse(`"${raw}"`) : raw;
}

/** Where the value starts, given a key's closing quote; 0 if no colon follows it. */
export function valueStart(text: string, keyEnd: number): number {
  return matchEnd(AFTER_KEY, text, keyEnd);
}

/** Where the value at `start` ends. A string, list or object that is never closed ends with the text. */
export function valueEnd(text: string, start: number): number {
  const first = text.charCodeAt(start);
  if (first !== QUOTE && first !== OPEN_LIST && first !== OPEN_OBJECT) {
    return start + text.slice(start, matchEnd(BARE_VALUE, text, start)).trimEnd().length;
  }
  for (let at = start, depth = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === OPEN_LIST || code === OPEN_OBJECT) depth++;
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) depth--;
    if (depth === 0) return Math.min(at + 1, text.length);
  }
  return text.length;
}

/** A value as plain text, with a string decoded. Undefined for a list or an object. */
export function scalarText(text: string, { start, end }: Span): string | undefined {
  const first = text.charCodeAt(start);
  if (first === OPEN_LIST || first === OPEN_OBJECT) return undefined;
  const isString = first === QUOTE && stringEnd(text, start + 1) === end - 1;
  return isString ? unescaped(text.slice(start + 1, end - 1)) : text.slice(start, end);
}
