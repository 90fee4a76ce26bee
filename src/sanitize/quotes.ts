// Writes a JSON text out for a model to read, and hides what the model quotes from it.
import { getOrInsert } from "../base/collections.js";
import { withDeadline } from "../base/deadline.js";
import { unescaped } from "../base/json-text.js";
import { overlapping, type Span } from "../base/spans.js";
import { withEscapesBlanked } from "./escapes.js";
import { Hits } from "./hits.js";
import { ScanLimitExceeded, whyUnfinished } from "./limits.js";
import { rewrite } from "./rewrite.js";
import type { ScanRule } from "./rules.js";
import type { Token } from "./tokens.js";
import { type JsonText, readValues, type Values } from "./values.js";

/** In characters, as the model reads them. */
const MAX_JUDGED_LENGTH = 1024 * 1024;
/** A piece and its instructions must fit in 4,096 tokens. That is Ollama's default, and it silently drops the rest. */
const PIECE_LENGTH = 4000;
const OVERLAP = 512;
/** Every piece repeats the start of the text, where a table has its headings. */
const HEAD_LENGTH = 256;
/** How far a cut may move to fall between two words. */
const CUT_SLACK = 64;
const HIDING_DEADLINE_MS = 5000;

/** The first character of a chat template's control token. A server would take it for the end of the message. */
const CONTROL_TOKEN =
  /<(?=[|｜]|\/?(?:s|think)>|(?:start|end)_of_turn>|[be]os>|<\/?SYS>>)|\[(?=\/?(?:INST|SYSTEM_PROMPT)\])/g;
const FIELD_NAME = /^[a-z][A-Za-z_]*$/;

export const JUDGE_RULE: ScanRule = { id: "judge", action: "redact" };

/** A stretch of the readable text that is a copy of a token's text, from `offset` on. */
interface Stretch extends Span {
  token: Token;
  offset: number;
}

/** A failure is a clause that is safe to show. */
export type OrFailure<Value> = Value | { failure: string };

function orFailure<Value>(work: () => Value): OrFailure<Value> {
  try {
    return work();
  } catch (error) {
    return { failure: whyUnfinished(error) };
  }
}

/** It keeps the length, so that no offset changes. */
function withoutControlTokens(text: string): string {
  return text.replace(CONTROL_TOKEN, "‹");
}

function inkLength(text: string): number {
  return text.replace(/\s+/g, "").length;
}

/** The JSON with every string decoded, at every level, so that no escape or base64 hides a value from the model. */
function readable(values: Values): { text: string; stretches: Stretch[] } {
  const inner = new Map(values.jsonTexts.map((json) => [json.token, json]));
  const stretches: Stretch[] = [];
  let text = "";

  function add(more: string, token?: Token, offset = 0): void {
    if (token && more) stretches.push({ start: text.length, end: text.length + more.length, token, offset });
    text += more;
    if (text.length > MAX_JUDGED_LENGTH)
      throw new ScanLimitExceeded(`it is over the limit of ${MAX_JUDGED_LENGTH} characters`);
  }

  function addJson({ token: parent, tokens, whole }: JsonText): void {
    const source = parent.text;
    let at = 0;
    for (const token of tokens.all()) {
      add(source.slice(at, token.start), whole ? undefined : parent, at);
      addToken(token);
      at = token.end;
    }
    add(source.slice(at), whole ? undefined : parent, at);
  }

  function addToken(token: Token): void {
    const [json, shown, blob] = [inner.get(token), values.escaped.get(token), values.blobs.get(token)];
    if (json) addJson(json);
    else if (shown) {
      addToken(shown.token);
      // An agent also reads what a terminal does not show, such as a link's address.
      if (inkLength(withEscapesBlanked(token.text)) > inkLength(shown.token.text)) add(token.text, token);
    } else if (!values.opaque.has(token)) add(token.text, token);
    else if (!blob) add("(binary)");
    if (blob && !values.opaque.has(token)) add(" ");
    if (blob) addToken(blob.token);
  }

  addJson(values.jsonTexts[0]);
  return { text: withoutControlTokens(text), stretches };
}

/** The last place near an offset that splits no value, and failing that, no character. */
function cutBefore(text: string, at: number): number {
  if (at >= text.length) return text.length;
  for (const boundary of [/\n/, /[",;]/, /\s/]) {
    for (let cut = at; cut > at - CUT_SLACK; cut--) if (boundary.test(text.charAt(cut - 1))) return cut;
  }
  return (text.codePointAt(at - 1) as number) > 0xffff ? at - 1 : at;
}

/** What a model is shown of a JSON text, in pieces that overlap. Media is left out of results only. */
export function piecesToJudge({ json, sparesMedia }: { json: string; sparesMedia: boolean }): OrFailure<string[]> {
  return orFailure(() => {
    const { text } = readable(readValues(json, { wantsKeys: false, sparesMedia }));
    const head = `${text.slice(0, cutBefore(text, HEAD_LENGTH))}\n…\n`;
    const pieces: string[] = [];
    for (let start = 0; ; ) {
      const end = cutBefore(text, start + PIECE_LENGTH);
      pieces.push((start > 0 ? head : "") + text.slice(start, end));
      if (end === text.length) return pieces;
      start = cutBefore(text, end - OVERLAP);
    }
  });
}

/** A model that answers in JSON may escape a quote once too often or too seldom. */
export function quoteSpellings(quote: string): string[] {
  const decoded = orFailure(() => unescaped(quote));
  const spellings = [quote, JSON.stringify(quote).slice(1, -1), typeof decoded === "string" ? decoded : quote];
  return [...new Set(spellings.map(withoutControlTokens))].filter((spelling) => spelling.trim() !== "");
}

/** Finds every occurrence of many strings in one pass, by a trie. A long table may have thousands to hide. */
function findAll(text: string, wanted: string[], found: (span: Span, string: string) => void): void {
  const children = new Map<number, number>();
  const ends = new Map<number, string>();
  const edge = (node: number, source: string, at: number): number => node * 0x10000 + source.charCodeAt(at);
  for (const string of wanted) {
    let node = 0;
    for (let at = 0; at < string.length; at++)
      node = getOrInsert(children, edge(node, string, at), () => children.size + 1);
    ends.set(node, string);
  }
  for (let start = 0; start < text.length; start++) {
    let node = children.get(edge(0, text, start));
    for (let end = start + 1; node; node = children.get(edge(node, text, end++))) {
      const string = ends.get(node);
      if (string) found({ start, end }, string);
    }
  }
}

/** Replaces every occurrence of each quote in a result. Nothing else of the JSON changes. */
export function hideQuotes(given: { json: string; quotes: string[] }): OrFailure<{ output: string; count: number }> {
  const { json, quotes } = given;
  return orFailure(() =>
    withDeadline(HIDING_DEADLINE_MS, () => {
      const values = readValues(json, { wantsKeys: false, sparesMedia: true });
      const { text, stretches } = readable(values);
      const hits = new Hits();
      let count = 0;

      function hide(found: Span): boolean {
        const covered = overlapping(stretches, found);
        const hasValue = covered.some(({ token }) => token.owner < 0);
        for (const { start, end, token, offset } of covered) {
          // In `"passport": "P123"`, the key is the result's shape and only the value is the secret.
          if (hasValue && token.owner >= 0 && FIELD_NAME.test(token.text)) continue;
          const [from, to] = [Math.max(start, found.start), Math.min(end, found.end)];
          hits.add(token, { start: offset + from - start, end: offset + to - start, rule: JUDGE_RULE, kind: "text" });
        }
        if (covered.length > 0) count++;
        return covered.length > 0;
      }

      const hidden = new Set<string>();
      findAll(text, quotes.flatMap(quoteSpellings), (found, spelling) => hide(found) && hidden.add(spelling));
      if (!quotes.every((quote) => quoteSpellings(quote).some((spelling) => hidden.has(spelling)))) {
        throw new ScanLimitExceeded("the model quoted something that is in no string or number");
      }
      return { output: rewrite({ ...values, hits }), count };
    }),
  );
}
