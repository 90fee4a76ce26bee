// Finds the hits of a set of rules in a JSON text, and in any JSON that its strings hold.
import { memoize } from "../base/collections.js";
import { firstIndex, joinOverlaps, overlapping, type Span } from "../base/spans.js";
import { type Hit, Hits, matchEscaped, matchFields, matchInPlace, matchLabels, matchTokens } from "./hits.js";
import type { Allowlist, ScanRule } from "./rules.js";
import { isEscaped, NUMBER, sourceOffsets, type Token } from "./tokens.js";
import { type JsonText, type ReadOptions, readValues, type Values } from "./values.js";

export interface Scan extends Values {
  hits: Hits;
  /** Only the rules that matched. */
  counts: Map<ScanRule, number>;
}

function markAllowlisted(hits: Hits): void {
  for (const [{ text }, found] of hits) {
    if (!found.some(({ rule }) => rule.allowlist)) continue;
    const within = memoize((allowlist: Allowlist) => allowlist.within(text));
    for (const hit of found) if (hit.rule.allowlist && within(hit.rule.allowlist)(hit)) hit.kind = "allowlisted";
  }
}

/** Where a rule has matched in a token's own text, in order. */
function directHitsIn(token: Token, rule: ScanRule, { escaped }: Values, hits: Hits): Span[] {
  const within = (text: Token): Span[] =>
    (hits.get(text) ?? []).filter((hit) => hit.rule === rule && hit.kind !== "part");
  const shown = escaped.get(token);
  if (!shown) return within(token);
  const visible = within(shown.token).map((hit) => shown.visible.toSource(hit));
  return joinOverlaps([...within(token), ...visible]);
}

/**
 * Moves each hit in a text that holds JSON, such as one of `"pin":\s*"\d+"`, to the values that it covers, so that the
 * JSON stays valid when they are rewritten. A hit is dropped if the same rule has already hit those values directly.
 */
function moveHitsToValues(
  { token: parent, tokens, whole }: JsonText,
  values: Values,
  hits: Hits,
  moved: Set<Hit>,
): void {
  const found = hits.get(parent);
  if (!found) return;
  const offsetsIn = memoize((token: Token) => sourceOffsets(parent.text, token));
  const directHits = memoize((token: Token) => memoize((rule: ScanRule) => directHitsIn(token, rule, values, hits)));
  function partIn(token: Token, { start, end }: Span): Span {
    const { length } = token.text;
    if (token.owner === NUMBER) return { start: 0, end: length };
    const sourceOffset = offsetsIn(token);
    return {
      start: firstIndex(length, (at) => sourceOffset(at + 1) > start),
      end: firstIndex(length, (at) => sourceOffset(at) >= end),
    };
  }

  const kept: Hit[] = [];
  for (const hit of found) {
    const covered = hit.kind === "allowlisted" ? [] : tokens.overlapping(hit).filter(({ text }) => text !== "");
    const [first] = covered;
    const isInsideFirst = first && first.start <= hit.start && hit.end <= first.end;
    if (isInsideFirst && values.opaque.has(first)) continue;
    if (!whole && !(isInsideFirst && isEscaped(first))) {
      kept.push(hit);
      continue;
    }
    const parts = covered.map((token) => ({ token, part: partIn(token, hit) }));
    const { rule, origin = hit } = hit;
    // A hit in a key does not replace one that also covers the key's value.
    const candidates = parts.length > 1 ? parts.filter(({ token }) => token.owner < 0) : parts;
    if (candidates.some(({ token, part }) => overlapping(directHits(token)(rule), part).length > 0)) {
      moved.delete(origin);
      continue;
    }
    for (const { token, part } of parts) hits.add(token, { ...part, rule, kind: "part", origin });
    if (origin === hit) moved.add(hit);
  }
  hits.set(parent, kept);
}

/** Finds what the rules match in a JSON text. A pattern may never finish: call this under a deadline. */
export function scan(json: string, rules: ScanRule[], { sparesMedia }: Pick<ReadOptions, "sparesMedia">): Scan {
  const fieldRules = rules.filter(({ field }) => field !== undefined);
  const values = readValues(json, { wantsKeys: fieldRules.length > 0, sparesMedia });
  const { jsonTexts, plain, escaped } = values;
  const patternRules = rules.filter(({ pattern }) => pattern);
  const detectorRules = rules.filter(({ detector }) => detector);
  const textRules = rules.filter(({ pattern, detector }) => pattern ?? detector);
  const documents = jsonTexts.filter(({ whole }) => whole);
  const hits = new Hits();
  matchInPlace(documents, textRules, hits);
  matchTokens(plain, patternRules, hits);
  // No detector looks for the escapes themselves, so none needs to read a string with escapes as it is written.
  const unstyled = plain.filter((token) => !escaped.has(token));
  matchTokens(unstyled, detectorRules, hits);
  matchEscaped(escaped, textRules, hits);
  for (const rule of rules) matchLabels(documents, values, rule, hits);
  // A string that holds JSON is also scanned whole, but only by patterns that can match JSON's punctuation.
  const strings = documents.slice(1).map(({ token }) => token);
  const punctuationRules = rules.filter(({ pattern }) => pattern?.matchesPunctuation);
  matchTokens(strings, punctuationRules, hits);
  markAllowlisted(hits);
  const moved = new Set<Hit>();
  for (const parent of jsonTexts) moveHitsToValues(parent, values, hits, moved);
  matchFields(jsonTexts, fieldRules, hits);

  const counts = new Map<ScanRule, number>();
  for (const found of [moved, ...hits.values()]) {
    for (const { rule, kind } of found) {
      if (kind === "text" || kind === "field") counts.set(rule, (counts.get(rule) ?? 0) + 1);
    }
  }
  return { ...values, hits, counts };
}
