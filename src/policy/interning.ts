import { LRUCache } from "lru-cache";
import { getOrInsert } from "../base/collections.js";

/** For each function, how many characters of its latest inputs are remembered. */
const REMEMBERED_LENGTH = 250_000;

/**
 * Makes equal inputs share one result. A compiled entry is many times the size of its text, and the same paths, roles
 * and schemas recur from tool to tool and from tenant to tenant. So a result must keep nothing of any call.
 */
export function interned<Inputs extends unknown[], Result extends object>(
  compile: (...inputs: Inputs) => Result,
): (...inputs: Inputs) => Result {
  const results = new LRUCache<string, Result>({ maxSize: REMEMBERED_LENGTH, sizeCalculation: (_, key) => key.length });
  return (...inputs) => getOrInsert<string, Result>(results, JSON.stringify(inputs), () => compile(...inputs));
}
