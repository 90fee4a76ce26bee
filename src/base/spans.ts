/** A part of a text, from `start` up to but not including `end`. */
export interface Span {
  start: number;
  end: number;
}

/** Leftmost first, and the longer of two that start together. */
export function byPosition(a: Span, b: Span): number {
  return a.start - b.start || b.end - a.end;
}

/** Binary search for the first index at which `holds` is true, or `length`. It must be true for all later ones. */
export function firstIndex(length: number, holds: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The items that overlap a span. They must be in order, and must not overlap each other. */
export function overlapping<Item extends Span>(items: readonly Item[], { start, end }: Span): Item[] {
  const from = firstIndex(items.length, (index) => (items[index] as Item).end > start);
  const to = firstIndex(items.length, (index) => (items[index] as Item).start >= end);
  return items.slice(from, to);
}

/** Sorts the spans, and joins those that overlap. Spans that only touch stay apart. */
export function joinOverlaps<Item extends Span>(
  items: Item[],
  join = (first: Item, _next: Item): Item => first,
): Item[] {
  const joined: Item[] = [];
  for (const item of items.sort(byPosition)) {
    const last = joined.at(-1);
    if (last && item.start < last.end)
      joined[joined.length - 1] = { ...join(last, item), start: last.start, end: Math.max(last.end, item.end) };
    else joined.push(item);
  }
  return joined;
}
