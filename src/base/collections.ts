/** Returns the map's value for the key. If it has none, `create` makes one, which is stored. */
export function getOrInsert<Key, Value>(
  values: { get(key: Key): Value | undefined; set(key: Key, value: Value): void },
  key: Key,
  create: (key: Key) => Value,
): Value {
  let value = values.get(key);
  if (value === undefined) {
    value = create(key);
    values.set(key, value);
  }
  return value;
}

/** Caches a function's result for each argument. */
export function memoize<Value, Key = void>(compute: (key: Key) => Value): (key: Key) => Value {
  const results = new Map<Key, Value>();
  return (key) => getOrInsert(results, key, compute);
}

/** Groups items by key, in the order in which the keys first appear. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): [Item, ...Item[]][] {
  const groups = new Map<Key, Item[]>();
  for (const item of items) getOrInsert(groups, keyOf(item), () => []).push(item);
  return [...groups.values()] as [Item, ...Item[]][];
}

/** Keeps the first item for each key. */
export function uniqueBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => unknown): Item[] {
  return groupBy(items, keyOf).map(([first]) => first);
}

/** The index of the item with which the items' sizes add up to `total` or more; -1 if they never do. */
export function indexReaching<Item>(items: readonly Item[], total: number, size: (item: Item) => number): number {
  let sum = 0;
  return items.findIndex((item) => {
    sum += size(item);
    return sum >= total;
  });
}

/** The first rows, up to and including the one that takes their size past `maxBytes`. */
export function firstRowsWithin<Row extends { bytes: number }>(rows: readonly Row[], maxBytes: number): Row[] {
  const last = indexReaching(rows, maxBytes + 1, ({ bytes }) => bytes);
  return rows.slice(0, last === -1 ? undefined : last + 1);
}

/** The words of a list that is written with spaces and line breaks between them. */
export function wordSet(list: string): ReadonlySet<string | undefined> {
  return new Set(list.trim().split(/\s+/));
}
