// Carries JSON values into CEL and out of it.

import { createRequire } from "node:module";
import type * as Cel from "@bufbuild/cel";
import type { CelInput, CelMap, CelValue } from "@bufbuild/cel";
import type * as CelExtensions from "@bufbuild/cel/ext";
import { memoize } from "../../base/collections.js";
import type { Json, JsonObject } from "../../base/json.js";
import { MAX_DEPTH } from "../../base/strict-json.js";
import { fold } from "../../base/text.js";
import type { Call } from "../../engine/call.js";
import { listedRoles, roleText } from "../../engine/caller-roles.js";
import type { Action } from "../../engine/facts.js";
import type { TaskReader } from "../../engine/history/reader.js";
import type { RememberedValue, ValueTypes } from "../../engine/history/task-history.js";

/** The library is slow to load and many policies need none, so it loads on first use. Compiling cannot wait for `import`. */
export const cel = memoize((): typeof Cel & { env: Cel.CelEnv } => {
  const require = createRequire(import.meta.url);
  const library: typeof Cel = require("@bufbuild/cel");
  const { strings }: typeof CelExtensions = require("@bufbuild/cel/ext");
  return { ...library, env: library.celEnv({ funcs: strings }) };
});

/** A key that the running expression read, and that the call has in another spelling, such as another case. */
let misspelt: string | undefined;

/** A JSON object as CEL sees it. It is a Map because plain objects with a `constructor` key confuse the library. */
class CelObject extends Map<string, CelInput> {
  /** Keys that differ from their `fold`ed form, grouped by that form. */
  #variants: Map<string, string[]> | undefined;

  constructor(object: JsonObject) {
    super();
    for (const key of Object.keys(object)) {
      if (object[key] === null) continue;
      this.set(key, object[key] as CelInput);
      const folded = fold(key);
      if (folded === key) continue;
      this.#variants ??= new Map();
      // Two are enough: one of them differs from whichever spelling is asked for.
      this.#variants.set(folded, [key, ...(this.#variants.get(folded)?.slice(0, 1) ?? [])]);
    }
  }

  override get(key: string): CelInput | undefined {
    const folded = typeof key === "string" ? fold(key) : key;
    if ((folded !== key && super.has(folded)) || this.#variants?.get(folded)?.some((other) => other !== key)) {
      misspelt = key;
    }
    return toCel(super.get(key) as Json);
  }

  override has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  override *entries(): MapIterator<[string, CelInput]> {
    for (const [key, value] of super.entries()) yield [key, toCel(value as Json)];
  }

  override *values(): MapIterator<CelInput> {
    for (const [, value] of this.entries()) yield value;
  }

  override forEach(visit: (value: CelInput, key: string, map: this) => void): void {
    for (const [key, value] of this.entries()) visit(value, key, this);
  }
}

const CEL_LIST: ProxyHandler<Json[]> = { get: (list, key) => toCel(Reflect.get(list, key)) };
const converted = new WeakMap<object, CelInput>();

/** Converts one level at a time, so that an expression pays only for what it reads. */
function toCel(value: Json): CelInput {
  if (typeof value !== "object" || value === null) return value;
  let input = converted.get(value);
  if (!input) {
    input = Array.isArray(value) ? (new Proxy(value, CEL_LIST) as CelInput) : new CelObject(value);
    converted.set(value, input);
  }
  return input;
}

const EMPTY = {};
const MATCH_ONLY = new Set(["links", "touches", "does"]);

/** The variables for one evaluation. Afterwards, `misspelt` returns any key read that the call spells differently. */
export function celInputFor(
  call: Call,
  action: Action | undefined,
): { variables: Record<string, CelInput>; misspelt(): string | undefined } {
  const { subject, actor, task_id, task_type } = call;
  const [role, roles] = [roleText(call.roles), listedRoles(call.roles)];
  const [args, context] = [toCel(call.arguments ?? EMPTY), toCel(call.context ?? EMPTY)];
  const variables: Record<string, CelInput> = {
    arguments: args,
    context,
    subject,
    role,
    roles,
    actor,
    task_id,
    task_type,
  };
  if (action)
    variables.action = new Map(Object.entries(action).filter(([fact]) => !MATCH_ONLY.has(fact))).set(
      "targets",
      action.targets ?? "none",
    );
  misspelt = undefined;
  return { variables, misspelt: () => misspelt };
}

// Unlike arguments, results and remembered values keep their nulls, and a key is read in exactly the spelling that it has.

type TypedJson = Pick<RememberedValue, "value" | "types">;

const conversion = memoize((name: "timestamp" | "duration" | "string") => {
  const { env, parse, plan } = cel();
  const run = plan(env, parse(`${name}(given)`));
  return (given: CelInput) => run({ given }) as CelInput;
});

export function timestampAt(ms: number): CelInput {
  return conversion("timestamp")(new Date(ms).toISOString());
}

/** Keys are text, as in JSON, so `7`, `7.0` and `'7'` are one key. */
function keyText(key: unknown): string {
  if (typeof key === "string") return key;
  return String(cel().isCelUint(key) ? key.value : key);
}

interface MapSource {
  get(key: string): CelInput | undefined;
  /** By default, whether `get` gives a value other than null. */
  has?(key: string): boolean;
  keys(): Iterable<string>;
  size(): number;
}

/** The part of a `Map` that the library uses. */
class LazyEntries {
  readonly #source: MapSource;

  constructor(source: MapSource) {
    this.#source = source;
  }

  get size(): number {
    return this.#source.size();
  }

  get(key: string): CelInput | undefined {
    return this.#source.get(key);
  }

  keys(): Iterator<string> {
    return this.#source.keys()[Symbol.iterator]();
  }

  entries(): [string, CelInput][] {
    return [...this.#source.keys()].map((key) => [key, this.get(key) as CelInput]);
  }

  values(): CelInput[] {
    return this.entries().map(([, value]) => value);
  }

  forEach(visit: (value: CelInput, key: string) => void): void {
    for (const [key, value] of this.entries()) visit(value, key);
  }
}

/** A CEL map that reads its source only as far as an expression asks. */
function lazyMap(source: MapSource): CelMap {
  const map = cel().celMap(new LazyEntries(source) as unknown as Map<string, CelInput>);
  const { get } = map;
  const { has = (key) => (source.get(key) ?? null) !== null } = source;
  map.get = (key) => get.call(map, keyText(key));
  map.has = (key) => has(keyText(key));
  return map;
}

export function fromJson(value: Json, types?: ValueTypes): CelInput {
  if (types === "int") return BigInt(value as string | number);
  if (typeof types === "string") return conversion(types)(value as string);
  if (typeof value !== "object" || value === null) return value;
  const member = (key: string): CelInput | undefined =>
    Object.hasOwn(value, key)
      ? fromJson(Reflect.get(value, key), types && Object.hasOwn(types, key) ? types[key] : undefined)
      : undefined;
  if (!Array.isArray(value)) {
    return lazyMap({ get: member, keys: () => Object.keys(value), size: () => Object.keys(value).length });
  }
  const isIndex = (key: string | symbol): key is string => typeof key === "string" && /^\d+$/.test(key);
  return new Proxy(value, { get: (list, key) => (isIndex(key) ? member(key) : Reflect.get(list, key)) }) as CelInput;
}

/** Throws an `Error` that says why a value cannot be kept. */
export function toJson(value: CelValue, depth = 0): TypedJson {
  const { celType, isCelList, isCelMap, isCelUint } = cel();
  if (depth > MAX_DEPTH) throw new Error(`it is nested over ${MAX_DEPTH} deep`);
  if (typeof value === "bigint" || isCelUint(value)) {
    const digits = keyText(value);
    return { value: Number.isSafeInteger(Number(digits)) ? Number(digits) : digits, types: "int" };
  }
  // Two long ids could be rounded to one number.
  if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
    throw new Error("it holds a number that is too large to keep exactly");
  }
  if (typeof value !== "object" || value === null) return { value };
  if (isCelList(value) || isCelMap(value)) {
    const given = isCelList(value) ? [...value].entries() : value.entries();
    const members = [...given].map(([key, member]) => [keyText(key), toJson(member, depth + 1)] as const);
    const typed = members.flatMap(([key, { types }]) => (types ? [[key, types] as const] : []));
    const values = members.map(([key, member]) => [key, member.value] as const);
    return {
      value: isCelList(value) ? values.map(([, member]) => member) : Object.fromEntries(values),
      ...(typed.length > 0 && { types: Object.fromEntries(typed) }),
    };
  }
  const types = celType(value).name.replace("google.protobuf.", "").toLowerCase();
  if (types !== "timestamp" && types !== "duration") throw new Error(`it holds a value of the type ${types}`);
  return { value: conversion("string")(value) as string, types };
}

/** The variable `task`. After a run, the lists name what was read and was `absent`, or had `lost` a value. */
export function taskInput(task: TaskReader): { input: CelMap; absent: string[]; lost: string[] } {
  const [absent, lost]: [string[], string[]] = [[], []];
  function hasKeys(name: string): boolean {
    if (task.isLost(name)) lost.push(name);
    return task.use?.names.get(name)?.keyed === true;
  }
  function read(name: string, key?: string): CelInput | undefined {
    const found = task.value(name, key);
    if (!found) absent.push(name);
    return found && fromJson(found.value, found.types);
  }
  // A name with keys is a map from the start, so that `key in task.NAME` is false and no error.
  function get(name: string): CelInput | undefined {
    if (!hasKeys(name)) return read(name);
    return lazyMap({
      get: (key) => read(name, key),
      has: (key) => task.value(name, key) !== undefined,
      keys: () => task.keys(name).keys(),
      size: () => task.keys(name).count,
    });
  }
  function has(name: string): boolean {
    return hasKeys(name) ? task.hasValues(name) : task.value(name) !== undefined;
  }
  const keys = (): string[] => [...(task.use?.names.keys() ?? [])].filter(has);
  return { input: lazyMap({ get, has, keys, size: () => keys().length }), absent, lost };
}
