// Finds all the text in a JSON document: its strings, and the JSON, terminal output and base64 that those hold.
import { isUtf8 } from "node:buffer";
import { hasEscapes, VisibleText } from "./escapes.js";
import { MAX_EMBEDDED_TEXTS, MAX_EMBEDDING, ScanLimitExceeded } from "./limits.js";
import { documentTokens, looseTokens, NUMBER, type Token, type Tokens, tokenFor } from "./tokens.js";

const CONTENT_MEMBER = /"(?:blob|data)"\s*:\s*"/g;
/** A member that marks its object as a media item or a resource. */
const MEDIA_MEMBER = /"(?:mimeType|uri)"\s*:|"type"\s*:\s*"(?:image|audio)"/g;
/** A test of the whole value with `+` could overflow the stack on a large image. */
const NOT_BASE64 = /[^\w+/=\r\n-]/;
/** A value this short may be a key that only looks like base64. Hardly any real media is so small. */
const MAX_KEY_BYTES = 64;
/** About a tenth of the bytes of compressed data are control characters. Text has next to none. */
const MAX_CONTROL_SHARE = 0.05;

interface Base64Content {
  /** Undefined if the bytes are not text. */
  decoded: { text: string; encoding: BufferEncoding } | undefined;
  /** Whether it is surely encoded content, so that a match in the base64 itself would be chance. */
  opaque: boolean;
}

/** Tabs, line breaks and ESC are ordinary in text, and do not count. */
function isControl(byte: number): boolean {
  return byte < 0x09 || (byte > 0x0d && byte < 0x20 && byte !== 0x1b);
}

/** Latin-1 stands for any older encoding, since it keeps ASCII readable and gives every other byte back unchanged. */
function textEncoding(bytes: Buffer): BufferEncoding | undefined {
  if (isUtf8(bytes)) return "utf8";
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf16le";
  let controls = 0;
  for (const byte of bytes) if (isControl(byte) && ++controls > bytes.length * MAX_CONTROL_SHARE) return undefined;
  return "latin1";
}

function readBase64(base64: string, isMedia: boolean): Base64Content {
  const bytes = Buffer.from(base64, "base64");
  const encoding = textEncoding(bytes);
  const mayBeKey = bytes.length <= MAX_KEY_BYTES && encoding !== "utf8";
  return {
    decoded: encoding && { text: bytes.toString(encoding), encoding },
    opaque: isMedia && !mayBeKey && bytes.toString("base64") === base64,
  };
}

/** The keys at which an expression matches in a JSON document, each with the end of its match. */
function* keysMatching(expression: RegExp, json: string, tokens: Tokens): Generator<[Token, number]> {
  for (const { index, 0: member } of json.matchAll(expression)) {
    const key = tokens.startingAt(index + 1);
    if (key) yield [key, index + member.length];
  }
}

/**
 * The base64 in MCP's images, audio and resources: any `blob`, and the `data` of a media item. The bytes decide whether
 * it is text, never the stated MIME type.
 */
export function* base64Values(json: string, tokens: Tokens): Generator<[Token, Base64Content]> {
  let mediaObjects: Set<number> | undefined;
  for (const [key, start] of keysMatching(CONTENT_MEMBER, json, tokens)) {
    mediaObjects ??= new Set(Array.from(keysMatching(MEDIA_MEMBER, json, tokens), ([{ owner }]) => owner));
    const isMedia = mediaObjects.has(key.owner);
    const [value] = isMedia || key.text === "blob" ? tokens.overlapping({ start, end: start + 1 }) : [];
    if (value?.text && !NOT_BASE64.test(value.text)) yield [value, readBase64(value.text, isMedia)];
  }
}

const MAY_BE_JSON = /^\s*[[{"]/;

/** A text with JSON in it: the whole input, or one of its strings. */
export interface JsonText {
  token: Token;
  tokens: Tokens;
  /** Whether it is one JSON value and nothing else. If not, it is scanned as plain text too. */
  whole: boolean;
}

export interface Values {
  /** The whole input comes first, and each text before those nested in it. */
  jsonTexts: [JsonText, ...JsonText[]];
  /** The decoded tokens of every level, except strings that are one JSON value and those that are `opaque`. */
  plain: Token[];
  /** For each string with terminal escapes, what a terminal shows of it. That is scanned as a token of its own. */
  escaped: Map<Token, { token: Token; visible: VisibleText }>;
  /** For each base64 string that holds text, that text. It is scanned as a token of its own. */
  blobs: Map<Token, { token: Token; encoding: BufferEncoding }>;
  /** The base64 strings that no pattern is run over. */
  opaque: Set<Token>;
}

export interface ReadOptions {
  /** Whether to keep the keys that are found in prose. */
  wantsKeys: boolean;
  /** Whether the base64 of media is spared from patterns. */
  sparesMedia: boolean;
}

function documentIn(token: Token): JsonText | undefined {
  const tokens = MAY_BE_JSON.test(token.text) ? documentTokens(token.text) : undefined;
  return tokens?.count ? { token, tokens, whole: true } : undefined;
}

function looseJsonIn(token: Token, wantsKeys: boolean): JsonText | undefined {
  const { text } = token;
  const tokens = text.includes('"') && (wantsKeys || text.includes("\\")) ? looseTokens(text) : undefined;
  return tokens?.count ? { token, tokens, whole: false } : undefined;
}

/** Tokenizes a JSON text and what its strings hold: more JSON, terminal output, and text in base64. */
export function readValues(json: string, { wantsKeys, sparesMedia }: ReadOptions): Values {
  const tokens = documentTokens(json);
  if (!tokens) throw new SyntaxError("The input is not JSON");
  const root: JsonText = { token: tokenFor(json), tokens, whole: true };
  const values: Values = { jsonTexts: [root], plain: [], escaped: new Map(), blobs: new Map(), opaque: new Set() };

  function readJson({ token: parent, tokens, whole }: JsonText, level: number): void {
    if (level > MAX_EMBEDDING) {
      throw new ScanLimitExceeded(`JSON lies inside strings more than ${MAX_EMBEDDING} levels deep`);
    }
    for (const [token, { decoded, opaque }] of whole ? base64Values(parent.text, tokens) : []) {
      if (opaque && sparesMedia) values.opaque.add(token);
      if (!decoded) continue;
      const blob = { token: tokenFor(decoded.text), encoding: decoded.encoding };
      values.blobs.set(token, blob);
      readString(blob.token, level);
    }
    for (const token of tokens.decoded.values()) {
      if (token.owner === NUMBER) values.plain.push(token);
      else if (!values.opaque.has(token)) readString(token, level);
    }
  }

  /** Adds a string that is not one JSON value, and returns the token of its visible text. */
  function addProse(token: Token): Token {
    values.plain.push(token);
    if (!hasEscapes(token.text)) return token;
    const visible = new VisibleText(token.text);
    const shown = tokenFor(visible.text);
    values.escaped.set(token, { token: shown, visible });
    values.plain.push(shown);
    return shown;
  }

  function readString(token: Token, level: number): void {
    const inner = documentIn(token) ?? looseJsonIn(addProse(token), wantsKeys);
    if (!inner) return;
    if (values.jsonTexts.length > MAX_EMBEDDED_TEXTS) {
      throw new ScanLimitExceeded(`more than ${MAX_EMBEDDED_TEXTS} strings hold JSON`);
    }
    values.jsonTexts.push(inner);
    readJson(inner, level + 1);
  }

  readJson(root, 0);
  return values;
}
