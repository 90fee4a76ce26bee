// Finds the keys, strings and numbers of JSON, with one lexer for a whole document and one for JSON within prose.
import {
  BACKSLASH,
  CLOSE_LIST,
  CLOSE_OBJECT,
  COMMA,
  matchEnd,
  OPEN_LIST,
  OPEN_OBJECT,
  QUOTE,
  stringEnd,
  unescaped,
  valueStart,
} from "../base/json-text.js";
import { firstIndex, type Span } from "../base/spans.js";

const LETTER_U = "u".charCodeAt(0);

/** The `owner` of a token that is not a key. A key's `owner` is the offset at which its object starts. */
const STRING = -1;
export const NUMBER = -2;

/** A key, string or number. Its span, in the text that holds it, leaves out the quotes. */
export interface Token extends Span {
  /** The decoded value. */
  text: string;
  owner: number;
}

/** A token for a text that is not a part of another, such as the whole input or a decoded blob. */
export function tokenFor(text: string): Token {
  return { start: 0, end: text.length, text, owner: STRING };
}

export function isEscaped({ start, end, text }: Token): boolean {
  return end - start !== text.length;
}

function numberText(raw: string): string {
  // `4.111111111111111e15` is a card number to whoever parses it.
  const value = Number(raw);
  return /e/i.test(raw) && Number.isSafeInteger(value) && value !== 0 ? String(value) : raw;
}

/** The tokens of one text, in order. There may be millions, so only those that are asked for become objects. */
export class Tokens {
  /** The tokens that have become objects, by index. */
  readonly decoded = new Map<number, Token>();
  readonly #text: string;
  /** Three numbers for each token: its start, end and owner. */
  #cells = new Int32Array(12);
  #count = 0;

  constructor(text: string) {
    this.#text = text;
  }

  get count(): number {
    return this.#count;
  }

  /** `decode` is for a token that cannot be scanned in place: it has escapes, or may hold JSON. */
  add(start: number, end: number, owner: number, decode: boolean): void {
    const cell = 3 * this.#count++;
    if (cell === this.#cells.length) {
      const full = this.#cells;
      this.#cells = new Int32Array(2 * cell);
      this.#cells.set(full);
    }
    this.#cells[cell] = start;
    this.#cells[cell + 1] = end;
    this.#cells[cell + 2] = owner;
    if (decode) this.#decode(this.#count - 1);
  }

  /** The tokens that overlap a span. A token is the same object on every call, so it can be a map's key. */
  overlapping({ start, end }: Span): Token[] {
    const found: Token[] = [];
    let index = firstIndex(this.#count, (one) => this.#cell(one, 1) > start);
    for (; index < this.#count && this.#cell(index, 0) < end; index++) found.push(this.#decode(index));
    return found;
  }

  /** The token that starts at an offset, if there is one. Unlike `overlapping`, this makes a new object each time. */
  startingAt(start: number): Token | undefined {
    const index = firstIndex(this.#count, (one) => this.#cell(one, 0) >= start);
    return index < this.#count && this.#cell(index, 0) === start ? this.#read(index) : undefined;
  }

  *all(): Generator<Token> {
    for (let index = 0; index < this.#count; index++) yield this.#decode(index);
  }

  *keys(): Generator<Token> {
    for (let index = 0; index < this.#count; index++) if (this.#cell(index, 2) >= 0) yield this.#read(index);
  }

  /** The text with NUL in place of everything but the tokens that have not been decoded. */
  undecodedText(): string {
    const width = /[^\0-\xff]/.test(this.#text) ? 2 : 1;
    const encoding = width === 2 ? "utf16le" : "latin1";
    const bytes = Buffer.from(this.#text, encoding);
    let at = 0;
    for (let index = 0; index < this.#count; index++) {
      for (const start = width * this.#cell(index, 0); at < start; at++) bytes[at] = 0;
      at = width * this.#cell(index, 1);
    }
    bytes.fill(0, at);
    for (const { start, end } of this.decoded.values()) bytes.fill(0, width * start, width * end);
    return bytes.toString(encoding);
  }

  #cell(index: number, column: number): number {
    return this.#cells[3 * index + column] as number;
  }

  #read(index: number): Token {
    const start = this.#cell(index, 0);
    const end = this.#cell(index, 1);
    const owner = this.#cell(index, 2);
    const raw = this.#text.slice(start, end);
    return { start, end, text: owner === NUMBER ? numberText(raw) : unescaped(raw), owner };
  }

  #decode(index: number): Token {
    const token = this.decoded.get(index) ?? this.#read(index);
    this.decoded.set(index, token);
    return token;
  }
}

/** Maps an offset in a token's decoded value to the offset in the text that holds the token. */
export function sourceOffsets(parent: string, token: Token): (offset: number) => number {
  if (token.owner === NUMBER || !isEscaped(token)) return (offset) => token.start + offset;
  const { start, end, text } = token;
  // For each escape: where it ends in the value, and how much longer the written form is by then.
  const offsets = new Int32Array(end - start - text.length + 1);
  const extras = new Int32Array(offsets.length);
  let count = 1;
  for (let at = start, extra = 0; extra < offsets.length - 1; at += 2, count++) {
    while (parent.charCodeAt(at) !== BACKSLASH) at++;
    offsets[count] = at - start - extra + 1;
    extra += parent.charCodeAt(at + 1) === LETTER_U ? 5 : 1;
    extras[count] = extra;
  }
  return (offset) => {
    const passed = firstIndex(count, (index) => (offsets[index] as number) > offset) - 1;
    return start + offset + (extras[passed] as number);
  };
}

const [COLON, SPACE, TAB, LINE_FEED, RETURN] = Buffer.from(": \t\n\r");
/** A string that can be scanned in place: it has no escape, of JSON or of a terminal, and holds no list. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them in a string
const SIMPLE_STRING = /(?! *\[)[^"\\\0-\x1f\x90-\x9f]*"/y;
const DECIMAL = /-?(?:0|[1-9]\d*)(?:\.\d+)?/y;
const EXPONENT = /[eE][+-]?\d+/y;
const LITERAL = /true|false|null/y;
const NO_QUOTE_OR_BRACE = /[^"{}]*/y;
const CLOSING_QUOTE = /"(?![^\s,:\]}])/y;

/** Returns where the string's closing quote should be. */
function addString(tokens: Tokens, text: string, start: number, owner: number): number {
  const simpleEnd = matchEnd(SIMPLE_STRING, text, start);
  const end = simpleEnd ? simpleEnd - 1 : stringEnd(text, start);
  tokens.add(start, end, owner, !simpleEnd);
  return end;
}

/** Returns where the number or literal ends; 0 if there is none. */
function addBare(tokens: Tokens, text: string, start: number): number {
  const decimalEnd = matchEnd(DECIMAL, text, start);
  if (!decimalEnd) return matchEnd(LITERAL, text, start);
  const end = (text.charCodeAt(decimalEnd) !== COMMA && matchEnd(EXPONENT, text, decimalEnd)) || decimalEnd;
  tokens.add(start, end, NUMBER, end > decimalEnd);
  return end;
}

/** The tokens of a text that is one JSON value, of any depth; undefined for any other text. */
export function documentTokens(text: string): Tokens | undefined {
  const tokens = new Tokens(text);
  /** Where each open list or object starts. */
  const open: number[] = [];
  let expected: "value" | "key" | "colon" | "comma" = "value";
  let mayClose = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE && (expected === "key" || expected === "value")) {
      mayClose = expected === "value";
      expected = mayClose ? "comma" : "colon";
      at = addString(tokens, text, at + 1, mayClose ? STRING : (open[open.length - 1] as number));
      if (text.charCodeAt(at) !== QUOTE) return undefined;
    } else if (code === COLON && expected === "colon") {
      expected = "value";
    } else if (code === COMMA && expected === "comma" && open.length > 0) {
      expected = text.charCodeAt(open[open.length - 1] as number) === OPEN_OBJECT ? "key" : "value";
      mayClose = false;
    } else if ((code === CLOSE_OBJECT || code === CLOSE_LIST) && mayClose) {
      if (text.charCodeAt(open.pop() ?? -1) !== (code === CLOSE_LIST ? OPEN_LIST : OPEN_OBJECT)) return undefined;
      expected = "comma";
    } else if ((code === OPEN_OBJECT || code === OPEN_LIST) && expected === "value") {
      open.push(at);
      expected = code === OPEN_OBJECT ? "key" : "value";
      mayClose = true;
    } else if (code !== SPACE && code !== LINE_FEED && code !== TAB && code !== RETURN) {
      at = expected === "value" ? addBare(tokens, text, at) - 1 : -1;
      if (at < 0) return undefined;
      expected = "comma";
      mayClose = true;
    }
  }
  return expected === "comma" && open.length === 0 ? tokens : undefined;
}

/** The keys, and the strings with escapes, of whatever JSON lies in a text: within prose, one value a line, or truncated. */
export function looseTokens(text: string): Tokens {
  const tokens = new Tokens(text);
  /** Where each open object starts. */
  const open: number[] = [];
  for (let at = 0; at < text.length; at++) {
    at = matchEnd(NO_QUOTE_OR_BRACE, text, at);
    const code = text.charCodeAt(at);
    if (code === OPEN_OBJECT) open.push(at);
    else if (code === CLOSE_OBJECT) open.pop();
    if (code !== QUOTE || text.charCodeAt(at - 1) === BACKSLASH) continue;
    const end = stringEnd(text, at + 1);
    // Then the first quote was a stray one, and the second may open a string.
    if (text.charCodeAt(end) === QUOTE && !matchEnd(CLOSING_QUOTE, text, end)) continue;
    const isKey = valueStart(text, end) > 0;
    const escaped = text.slice(at, end).includes("\\");
    if (isKey || escaped) tokens.add(at + 1, end, isKey ? (open.at(-1) ?? 0) : STRING, escaped);
    at = end;
  }
  return tokens;
}
