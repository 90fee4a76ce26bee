import { z } from "zod";
import { isObject } from "./json.js";

// Zod building blocks for hand-written documents. Each accepts what people type and normalizes it.

function withoutNulls(value: unknown, isKnown: (key: string) => boolean): unknown {
  if (!isObject(value) || !Object.values(value).includes(null)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key, member]) => member !== null || !isKnown(key)));
}

/** An object with only these keys. For an unknown key, the issue's message lists the known ones. */
export function fixedKeys<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape).join(", ");
  return z.strictObject(shape, { error: (issue) => (issue.code === "unrecognized_keys" ? known : undefined) });
}

/** Like `fixedKeys`, but a key whose value is null counts as absent. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess((value) => withoutNulls(value, (key) => Object.hasOwn(shape, key)), fixedKeys(shape));
}

/** A map with any keys, in which a null value counts as absent. */
export function named<Value extends z.ZodType>(value: Value) {
  return z.preprocess((input) => withoutNulls(input, () => true), z.record(z.string(), value));
}

/** An enum that ignores letter case and outer spaces. */
export function word<const Words extends readonly [string, ...string[]]>(words: Words) {
  return z.preprocess((value) => (typeof value === "string" ? value.trim().toLowerCase() : value), z.enum(words));
}

/** Accepts one value or a list that is not empty, and always yields a list. */
export function oneOrMore<Item extends z.ZodType>(item: Item) {
  return z
    .union([z.array(item).min(1, "the list is empty; name a value or remove the key"), item])
    .transform((value) => (Array.isArray(value) ? value : [value]) as z.output<Item>[]);
}

/** Reads an http or https URL. One with a user or password is refused, since it would be sent and could be logged. */
export function plainHttpUrl(text: string): URL | undefined {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url : undefined;
}
