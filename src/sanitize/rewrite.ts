// Writes a scanned JSON text out again with its hits masked or replaced.
import type { Finding } from "../api/sanitize.js";
import { scalarText } from "../base/json-text.js";
import { joinOverlaps, type Span } from "../base/spans.js";
import { withoutEscapes } from "./escapes.js";
import { ScanLimitExceeded } from "./limits.js";
import type { ScanRule } from "./rules.js";
import type { Scan } from "./scan.js";
import { NUMBER, sourceOffsets, type Token } from "./tokens.js";
import type { JsonText } from "./values.js";

export const DEFAULT_REPLACEMENT = "[REDACTED]";
/** In characters. A short hit with a long replacement must not fill the memory. */
const MAX_REPLACED_LENGTH = 32 * 1024 * 1024;
const MAX_FULLY_MASKED = 4;

/** A span to hide. */
interface Redaction extends Span {
  /** Undefined if the span is masked. */
  replacement: string | undefined;
  /** Whether it is a whole JSON value, which must be replaced by a JSON string. */
  isValue: boolean;
  /** What to write, escapes included. It is known early for a redaction inside one of this text's strings. */
  text: string | undefined;
}
type Edit = Redaction & { text: string };

function mask(text: string): string {
  const characters = [...withoutEscapes(text)];
  if (characters.length <= MAX_FULLY_MASKED) return "*".repeat(characters.length);
  return `${characters[0]}${"*".repeat(characters.length - 2)}${characters.at(-1)}`;
}

/** Merges two that overlap. A replacement wins over a mask, which would show the ends; otherwise the first wins. */
function mergeRedactions(first: Redaction, next: Redaction): Redaction {
  return {
    ...first,
    replacement: first.replacement ?? next.replacement,
    isValue: first.isValue && next.end <= first.end,
    text: undefined,
  };
}

function textFor(redaction: Redaction, source: string): string {
  if (!redaction.isValue) return redaction.replacement ?? mask(source.slice(redaction.start, redaction.end));
  const scalar = redaction.replacement === undefined ? scalarText(source, redaction) : undefined;
  return JSON.stringify(scalar === undefined ? (redaction.replacement ?? DEFAULT_REPLACEMENT) : mask(scalar));
}

function applyEdits(text: string, edits: Edit[]): string {
  let result = "";
  let at = 0;
  for (const edit of edits) {
    result += text.slice(at, edit.start) + edit.text;
    at = edit.end;
  }
  return result + text.slice(at);
}

/** Adds `#2`, `#3` and so on to keys that redaction has made equal within one object, so that no member is lost. */
function renameDuplicateKeys({ tokens }: JsonText, edited: Map<Token, Edit[]>): void {
  const changed = [...edited].filter(([{ owner }]) => owner >= 0).sort(([a], [b]) => a.start - b.start);
  if (changed.length === 0) return;
  const starts = new Set(changed.map(([{ start }]) => start));
  const unchanged = [...tokens.keys()].filter(({ start }) => !starts.has(start));
  /** Each name that is taken in each object, with the last number given to it. */
  const taken = new Map(unchanged.map(({ owner, text }) => [`${owner} ${text}`, 1]));
  for (const [{ owner, text }, edits] of changed) {
    const name = `${owner} ${applyEdits(text, edits)}`;
    let number = taken.get(name) ?? 0;
    do number++;
    while (number > 1 && taken.has(`${name}#${number}`));
    taken.set(name, number);
    if (number === 1) continue;
    taken.set(`${name}#${number}`, 1);
    const last = edits.pop() as Edit;
    edits.push({ ...last, end: text.length, text: `${last.text}${text.slice(last.end)}#${number}` });
  }
}

/** The scanned JSON text with its hits hidden, and every other character as it was. A rule with no action redacts. */
export function rewrite(
  { jsonTexts, escaped, blobs, hits }: Omit<Scan, "counts">,
  actions: ReadonlyMap<ScanRule, Finding["action"]> = new Map(),
): string {
  const inner = new Map(jsonTexts.map((parent) => [parent.token, parent]));
  let remaining = MAX_REPLACED_LENGTH;

  /** Counts text against the limit. This is done at every level of nesting, since each level doubles the escapes. */
  function countAgainstLimit(text: string): string {
    remaining -= text.length;
    if (remaining < 0)
      throw new ScanLimitExceeded(`the replacements come to more than ${MAX_REPLACED_LENGTH} characters`);
    return text;
  }

  function editsIn(token: Token): Edit[] {
    const redactions: Redaction[] = [];
    for (const { start, end, rule, kind } of hits.get(token) ?? []) {
      const action = actions.get(rule);
      if (kind === "allowlisted" || action === "detect") continue;
      const replacement = action === "mask" ? undefined : (rule.replacement ?? DEFAULT_REPLACEMENT);
      redactions.push({ start, end, replacement, isValue: kind === "field", text: undefined });
    }
    const parent = inner.get(token);
    if (parent) addInnerRedactions(parent, redactions);
    addDecodedRedactions(token, redactions);
    const joined = joinOverlaps(redactions, mergeRedactions);
    for (const redaction of joined) redaction.text ??= countAgainstLimit(textFor(redaction, token.text));
    return joined as Edit[];
  }

  /** Adds the edits of a string's visible text, or of the text that its base64 holds. */
  function addDecodedRedactions(token: Token, redactions: Redaction[]): void {
    const shown = escaped.get(token);
    if (shown) for (const edit of editsIn(shown.token)) redactions.push({ ...edit, ...shown.visible.toSource(edit) });

    const blob = blobs.get(token);
    const edits = blob ? editsIn(blob.token) : [];
    if (!blob || edits.length === 0) return;
    const text = Buffer.from(applyEdits(blob.token.text, edits), blob.encoding).toString("base64");
    redactions.push({ start: 0, end: token.text.length, replacement: DEFAULT_REPLACEMENT, isValue: false, text });
  }

  function addInnerRedactions(parent: JsonText, redactions: Redaction[]): void {
    const edited = new Map<Token, Edit[]>();
    for (const token of parent.tokens.decoded.values()) {
      const mayChange = hits.has(token) || inner.has(token) || escaped.has(token) || blobs.has(token);
      const edits = mayChange ? editsIn(token) : undefined;
      if (edits?.length) edited.set(token, edits);
    }
    if (parent.whole) renameDuplicateKeys(parent, edited);
    for (const [token, edits] of edited) {
      if (token.owner === NUMBER) {
        const replacement = edits.find((edit) => edit.replacement !== undefined)?.replacement;
        const text = JSON.stringify(applyEdits(token.text, edits));
        redactions.push({ start: token.start, end: token.end, replacement, isValue: true, text });
        continue;
      }
      const sourceOffset = sourceOffsets(parent.token.text, token);
      for (const { start, end, replacement, text } of edits) {
        const written = countAgainstLimit(JSON.stringify(text).slice(1, -1));
        redactions.push({
          start: sourceOffset(start),
          end: sourceOffset(end),
          replacement,
          isValue: false,
          text: written,
        });
      }
    }
  }

  const [{ token }] = jsonTexts;
  return applyEdits(token.text, editsIn(token));
}
