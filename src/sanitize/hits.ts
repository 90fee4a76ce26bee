// Collects the hits of each kind of rule in the tokens of a JSON text: of patterns, of detectors and of fields.
import { getOrInsert, groupBy, memoize } from "../base/collections.js";
import { QUOTE, scalarText, stringEnd, unescaped, valueEnd, valueStart } from "../base/json-text.js";
import { joinOverlaps, overlapping, type Span } from "../base/spans.js";
import { fold } from "../base/text.js";
import { detect } from "./detectors/detectors.js";
import { findLabelledValues } from "./detectors/json-labels.js";
import { withEscapesBlanked, withoutEscapes } from "./escapes.js";
import { limitMatches } from "./limits.js";
import { differencesInText } from "./regex/characters.js";
import type { ScanRule } from "./rules.js";
import { type Token, tokenFor } from "./tokens.js";
import type { JsonText, Values } from "./values.js";

const SEPARATOR = "\0";

/** A place where a rule matched. */
export interface Hit extends Span {
  rule: ScanRule;
  /**
   * `text` was found by a pattern, and `field` is a key's whole value. `allowlisted` is left as it is.
   * `part` is the piece of a larger hit, found in the enclosing text, that falls in this token.
   */
  kind: "text" | "field" | "allowlisted" | "part";
  /** For a `part`, the larger hit. */
  origin?: Hit;
}

/** Hits, grouped by the token in whose `text` they lie. */
export class Hits extends Map<Token, Hit[]> {
  #total = 0;

  add(token: Token, hit: Hit): void {
    limitMatches(++this.#total);
    const list = this.get(token);
    if (list) list.push(hit);
    else this.set(token, [hit]);
  }
}

/**
 * Searches many texts in one pass, which costs far less than a call for each. Equal texts are searched once, since MCP
 * servers send a result both as `content` and as `structuredContent`.
 */
function matchTexts(
  given: string[],
  joined: boolean,
  rules: ScanRule[],
  found: (index: number, hit: Hit) => void,
): void {
  if (given.length === 0) return;
  const copies = groupBy(given.keys(), (place) => given[place]);
  const texts = copies.map(([first]) => given[first] as string);
  const all = texts.join(SEPARATOR);
  const differences = rules.some(({ pattern }) => pattern) ? differencesInText(all) : 0;
  for (const rule of rules) {
    let index = 0;
    let offset = 0;
    const spans = rule.detector ? detect(rule.detector, all) : rule.pattern?.spans(all, differences, joined);
    for (const { start, end } of spans ?? []) {
      while (start > offset + (texts[index] as string).length) offset += (texts[index++] as string).length + 1;
      for (const place of copies[index] as number[]) {
        found(place, { start: start - offset, end: end - offset, rule, kind: "text" });
      }
    }
  }
}

/** Runs each rule's pattern over each token's text. */
export function matchTokens(tokens: Token[], rules: ScanRule[], hits: Hits): void {
  if (rules.length === 0) return;
  const batch: Token[] = [];
  for (const token of tokens) {
    if (token.text.includes(SEPARATOR)) matchTexts([token.text], false, rules, (_, hit) => hits.add(token, hit));
    else batch.push(token);
  }
  const texts = batch.map(({ text }) => text);
  matchTexts(texts, texts.length > 1, rules, (index, hit) => hits.add(batch[index] as Token, hit));
}

/** Runs each rule's pattern over the tokens that need no decoding, without copying them out of their JSON text. */
export function matchInPlace(jsonTexts: JsonText[], rules: ScanRule[], hits: Hits): void {
  if (rules.length === 0) return;
  const batch = jsonTexts.map(({ tokens }) => tokens).filter(({ count, decoded }) => count > decoded.size);
  const texts = batch.map((tokens) => tokens.undecodedText());
  matchTexts(texts, true, rules, (index, hit) => {
    for (const token of batch[index]?.overlapping(hit) ?? []) {
      hits.add(token, { ...hit, start: hit.start - token.start, end: hit.end - token.start });
    }
  });
}

/** Adds the values that a detector knows by their label. Each replaces the hits of its rule inside it, to count once. */
export function matchLabels(documents: JsonText[], { escaped }: Values, rule: ScanRule, hits: Hits): void {
  const labels = rule.detector?.labels;
  if (!labels) return;
  for (const { token: parent, tokens } of documents) {
    findLabelledValues(parent.text, labels, (value, finder) => {
      const [source] = tokens.overlapping(value);
      const token = source && (escaped.get(source)?.token ?? source);
      const span = token && finder(token.text);
      if (!span) return;
      hits.add(token, { ...span, rule, kind: "text" });
      const all = hits.get(token) ?? [];
      const own = joinOverlaps(all.filter((hit) => hit.rule === rule));
      hits.set(token, [...all.filter((hit) => hit.rule !== rule), ...own]);
    });
  }
}

/**
 * A string with terminal escapes is read three ways, and the first two have been matched when this is called:
 * - without its escapes, which finds a secret that a colour splits;
 * - as written, for a rule about the escapes themselves;
 * - with spaces for its escapes, which finds a secret that only an escape parts from the word before it.
 *
 * Of the last two, only the hits that add something to the first are kept, so that a secret counts once.
 */
export function matchEscaped(escaped: Values["escaped"], rules: ScanRule[], hits: Hits): void {
  if (rules.length === 0) return;
  const strings = [...escaped].map(([source, shown]) => ({
    source,
    shown,
    blanked: tokenFor(withEscapesBlanked(source.text)),
  }));
  const blankedTokens = strings.map(({ blanked }) => blanked);
  matchTokens(blankedTokens, rules, hits);
  for (const { source, shown, blanked } of strings) {
    const others = [...(hits.get(source) ?? []), ...(hits.get(blanked) ?? [])];
    hits.delete(blanked);
    const kept = groupBy(others, ({ rule }) => rule).flatMap((ofRule) => {
      const known = (hits.get(shown.token) ?? []).filter(({ rule }) => rule === ofRule[0].rule);
      const added = ofRule.filter((hit) => {
        const span = shown.visible.fromSource(hit);
        return !span || !overlapping(known, span).some(({ start, end }) => start <= span.start && span.end <= end);
      });
      return joinOverlaps(added);
    });
    hits.set(source, kept);
  }
}

/** The two keys of a pair, with their letter case folded. An ending is enough, as in `ParameterKey` and `TagValue`. */
const NAME_KEY = /(?:name|key)$|^(?:k|field|header|label|variable)$/;
const VALUE_KEY = /values?$|^(?:v|val)$/;

/** Looks names up in a set of `field` rules. Keys repeat, so what each one means is kept. */
class FieldRules {
  readonly #byField = new Map<string | undefined, ScanRule[]>();

  constructor(rules: ScanRule[]) {
    for (const rule of rules) getOrInsert(this.#byField, rule.field, () => []).push(rule);
  }

  named(name: string): ScanRule[] {
    return this.#byField.get(fold(withoutEscapes(name))) ?? [];
  }

  readonly forKey = memoize((key: string) => {
    const folded = fold(withoutEscapes(key));
    return { rules: this.named(key), isNameKey: NAME_KEY.test(folded), isValueKey: VALUE_KEY.test(folded) };
  });
}

/** The keys whose values must be hidden, in order, each with a rule that hides it. */
function* keysToHide({ token: { text }, tokens }: JsonText, fields: FieldRules): Generator<[Token, ScanRule]> {
  const named: Token[] = [];
  /** For each object that is a pair, the rules that its name matches. */
  const pairs = new Map<number, Set<ScanRule>>();
  for (const key of tokens.keys()) {
    const { rules, isNameKey } = fields.forKey(key.text);
    if (rules.length > 0) named.push(key);
    const start = isNameKey && valueStart(text, key.end);
    if (!start || text.charCodeAt(start) !== QUOTE) continue;
    const name = unescaped(text.slice(start + 1, stringEnd(text, start + 1)));
    for (const rule of fields.named(name)) getOrInsert(pairs, key.owner, () => new Set()).add(rule);
  }
  // A pair's name may come after its value, so the values are found in a second pass.
  for (const key of pairs.size > 0 ? tokens.keys() : named) {
    const { rules, isValueKey } = fields.forKey(key.text);
    for (const rule of rules) yield [key, rule];
    if (isValueKey) for (const rule of pairs.get(key.owner) ?? []) yield [key, rule];
  }
}

/** Finds the values that `field` rules name: that of a key, and that of a pair such as {"name": "pin", "value": 1}. */
export function matchFields(jsonTexts: JsonText[], rules: ScanRule[], hits: Hits): void {
  if (rules.length === 0) return;
  const fields = new FieldRules(rules);
  for (const jsonText of jsonTexts) {
    const { token: parent } = jsonText;
    /** Where each rule's last hit ended. A field inside that hit is skipped. */
    const foundUpTo = new Map<ScanRule, number>();
    for (const [key, rule] of keysToHide(jsonText, fields)) {
      if (key.start < (foundUpTo.get(rule) ?? 0)) continue;
      const start = valueStart(parent.text, key.end);
      const hit: Hit = { start, end: valueEnd(parent.text, start), rule, kind: "field" };
      foundUpTo.set(rule, hit.end);
      const value = rule.allowlist && withoutEscapes(scalarText(parent.text, hit) ?? "");
      const allowlisted = value && rule.allowlist?.within(value)({ start: 0, end: value.length });
      if (hit.end > start && !allowlisted) hits.add(parent, hit);
    }
  }
}
