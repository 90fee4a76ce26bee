import { setImmediate as nextTurn } from "node:timers/promises";
import { indexReaching, memoize } from "../base/collections.js";
import { TURN_MS } from "../base/large.js";
import { type Database, MAX_WAITING, STORE_TIMEOUT_MS, unavailable } from "./database.js";
import type { QueryRunner } from "./driver.js";

/** An item with less time left than this is refused, because its deadline would apply to the whole batch. */
const MIN_BATCH_MS = 250;
/** While items keep arriving, a transaction waits this long for them. A commit costs as much as dozens of decisions. */
const GATHER_MS = TURN_MS;

interface BatchWork<Item, Result> {
  /** If set, a batch is a read and no transaction. */
  readsOnly?: boolean;
  /** Returns one result for each item, in order. An `Error` among them fails only its own item. */
  run(db: QueryRunner, items: Item[]): Promise<(Result | Error)[]>;
  /** The fraction of a batch that an item takes up. A batch is full at 1. */
  share(item: Item): number;
}

interface Entry<Item, Result> {
  item: Item;
  dueAt: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/** Items that arrive during a transaction share the next one, with its locks, queries and flush to disk. */
export function inBatches<Item, Result>(
  database: Database,
  work: BatchWork<Item, Result>,
): (item: Item) => Promise<Result> {
  const waiting: Entry<Item, Result>[] = [];
  let draining = false;

  /** How many of the waiting items fill a batch; 0 if they do not. */
  function fullCount(): number {
    return indexReaching(waiting, 1, ({ item }) => work.share(item)) + 1;
  }

  async function commitNext(timeoutMs: number): Promise<void> {
    // The batch is chosen when its turn comes, so that what arrives until then is in it too.
    const batch = memoize(() => waiting.splice(0, fullCount() || waiting.length));
    function run(db: QueryRunner): Promise<(Result | Error)[]> {
      const items = batch().map(({ item }) => item);
      return work.run(db, items);
    }
    try {
      const results = await database[work.readsOnly ? "read" : "write"](run, timeoutMs);
      for (const [index, result] of results.entries()) {
        if (result instanceof Error) batch()[index]?.reject(result);
        else batch()[index]?.resolve(result);
      }
    } catch (error) {
      for (const { reject } of batch()) reject(error);
    }
  }

  /** A request is read in one turn of the event loop and decided in the next, so two turns show whether more are coming. */
  async function gather(): Promise<void> {
    const endsAt = performance.now() + GATHER_MS;
    let seen: number;
    do {
      seen = waiting.length;
      await nextTurn();
      await nextTurn();
    } while (seen < waiting.length && fullCount() === 0 && performance.now() < endsAt);
  }

  async function drain(): Promise<void> {
    draining = true;
    while (waiting[0]) {
      // The last batch's replies are written first, and the requests of this turn join the next one.
      await (work.readsOnly ? nextTurn() : gather());
      const remainingMs = Math.round(waiting[0].dueAt - performance.now());
      if (remainingMs < MIN_BATCH_MS) waiting.shift()?.reject(unavailable());
      else await commitNext(remainingMs);
    }
    draining = false;
  }

  return (item) =>
    new Promise((resolve, reject) => {
      if (waiting.length >= MAX_WAITING) throw unavailable();
      waiting.push({ item, dueAt: performance.now() + STORE_TIMEOUT_MS, resolve, reject });
      if (!draining) void drain();
    });
}
