// Splits the number of items in a call into ranges within which the decision cannot change.
import { MAX_SMALL_READ } from "../../engine/facts.js";
import { type Escalation, escalatedFacts } from "./escalations.js";
import type { CallerView } from "./views.js";

/** Both ends are included. `max` is `Infinity` for an unbounded count. */
export interface CountRange {
  min: number;
  max: number;
}

/** Covers every count from 1 up. A range ends at each limit, and around each count, that the policies state. */
export function countRanges(views: readonly CallerView[]): CountRange[] {
  const stated = views.flatMap(({ operationView, escalations }) => [
    operationView.operation?.facts.count ?? 1,
    ...escalations.map(({ set }) => set.count ?? 1),
  ]);
  const caps = views.flatMap(({ candidates }) => [
    ...candidates.rules.map(({ source }) => source.maxItems ?? 1),
    ...candidates.budgets.map(({ source }) => (source.sum ? 1 : source.limit.max)),
  ]);
  const ends = new Set([MAX_SMALL_READ, Infinity, ...caps, ...stated.flatMap((count) => [count - 1, count]), 1]);
  ends.delete(0);
  return [...ends].sort((a, b) => a - b).map((max, index, all) => ({ min: (all[index - 1] ?? 0) + 1, max }));
}

/** The count that the engine gives a call that asks for `range` items. The operation or a case may fix or raise it. */
export function countedRange(
  { operationView: { operation } }: CallerView,
  escalations: readonly Escalation[],
  range: CountRange,
): CountRange {
  if (!operation) return range;
  const { count } = escalatedFacts(operation.facts, escalations);
  return (operation.counter || operation.program) && range.max > count ? range : { min: count, max: count };
}

/** Sorts the ranges, and merges those that overlap or are adjacent. */
export function mergeRanges(ranges: readonly CountRange[]): CountRange[] {
  const merged: CountRange[] = [];
  for (const { min, max } of ranges.toSorted((a, b) => a.min - b.min)) {
    const last = merged.at(-1);
    if (last && min <= last.max + 1) last.max = Math.max(last.max, max);
    else merged.push({ min, max });
  }
  return merged;
}

export function rangeText({ min, max }: CountRange): string {
  if (max !== Infinity) return min === 1 ? `up to ${max}` : `for ${min === max ? "" : `${min} to `}${max} items`;
  if (min === Infinity) return "for an unbounded count";
  return min === 1 ? "for any number of items" : `for ${min} items or more`;
}
