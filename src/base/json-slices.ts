// Moves a large JSON value between threads without holding up the main one. Parsing or copying megabytes in one step
// can take 300 ms. So a worker cuts the text into slices, and the main thread parses a few of them at a time.

import { setImmediate } from "node:timers/promises";
import { isObject, type Json } from "./json.js";
import { TURN_MS } from "./large.js";

/** A slice is no longer than this, unless it is a single long string. */
const MAX_SLICE_LENGTH = 32 * 1024;

/** The JSON text of a short value, or the parts of a long list or object. */
export type SlicedJson = string | { isList: boolean; parts: Part[] };
/** The text of some neighbouring members, or one member that is itself long. */
type Part = string | { key: string; value: SlicedJson };

/** The slices of each long list or object that `fromSlices` has built. Such a value must not be changed. */
const slicesOf = new WeakMap<object, SlicedJson>();

function inBrackets(members: string, isList: boolean): string {
  return isList ? `[${members}]` : `{${members}}`;
}

function memberText(key: string | number, text: string, isList: boolean): string {
  return isList ? text : `${JSON.stringify(key)}:${text}`;
}

function textOf(sliced: SlicedJson): string {
  if (typeof sliced === "string") return sliced;
  const { isList, parts } = sliced;
  let members = "";
  for (const part of parts) {
    members += `${members && ","}${typeof part === "string" ? part : memberText(part.key, textOf(part.value), isList)}`;
  }
  return inBrackets(members, isList);
}

/** Returns a function to await between the steps of long work. Now and then it lets other requests be served. */
export function pacer(turnMs = TURN_MS): () => Promise<void> {
  let turnEndsAt = performance.now() + turnMs;
  return async () => {
    if (performance.now() < turnEndsAt) return;
    await setImmediate();
    turnEndsAt = performance.now() + turnMs;
  };
}

export function toSlices(value: Json): SlicedJson {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const isList = Array.isArray(value);
  const parts: Part[] = [];
  for (const [key, member] of isList ? value.entries() : Object.entries(value)) {
    const sliced = toSlices(member);
    if (typeof sliced !== "string") {
      parts.push({ key: String(key), value: sliced });
      continue;
    }
    const [last, text] = [parts.at(-1), memberText(key, sliced, isList)];
    if (typeof last === "string" && last.length + text.length < MAX_SLICE_LENGTH) parts[parts.length - 1] += `,${text}`;
    else parts.push(text);
  }
  const [first = ""] = parts;
  return parts.length <= 1 && typeof first === "string" ? inBrackets(first, isList) : { isList, parts };
}

export async function fromSlices(sliced: SlicedJson, pace = pacer()): Promise<Json> {
  if (typeof sliced === "string") return JSON.parse(sliced);
  const { isList, parts } = sliced;
  // The object has no prototype until it is whole, so that `__proto__` is assigned like any other key.
  const whole = isList ? [] : Object.create(null);
  for (const part of parts) {
    const members =
      typeof part === "string"
        ? JSON.parse(inBrackets(part, isList))
        : { [part.key]: await fromSlices(part.value, pace) };
    if (isList) whole.push(...Object.values(members));
    else Object.assign(whole, members);
    await pace();
  }
  if (!isList) Object.setPrototypeOf(whole, Object.prototype);
  slicesOf.set(whole, sliced);
  return whole;
}

/** Whether this is a long list or object that `fromSlices` has built. */
export function isSliced(value: unknown): boolean {
  return slicesOf.has(value as object);
}

/** The same as `JSON.stringify` for plain data. The text of a value that came in slices is not written again. */
export function jsonText(value: unknown): string {
  const sliced = slicesOf.get(value as object);
  if (sliced) return textOf(sliced);
  if (!isObject(value)) return JSON.stringify(value);
  let members = "";
  for (const key of Object.keys(value)) {
    if (value[key] !== undefined) members += `${members && ","}${JSON.stringify(key)}:${jsonText(value[key])}`;
  }
  return `{${members}}`;
}
