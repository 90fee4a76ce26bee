import { getOrInsert } from "../../base/collections.js";
import { isObject, type Json, type JsonObject } from "../../base/json.js";
import { singular, wordsOf } from "./words.js";

const MAX_FIELD_DEPTH = 4;
const PATH_KEY = /^[\p{L}\d_$@:-]{1,128}$/u;
const MAX_DESCRIPTION_LENGTH = 2000;

/** An argument, or a member of one, with all the alternatives that its schema gives merged. */
export interface Field {
  key: string;
  parent: Field | undefined;
  words: string[];
  /** The words joined by `_`, so that `perPage` and `per-page` are both `per_page`. */
  name: string;
  /** Its argument path in a policy. Undefined if a key has a character that a path cannot hold. */
  path: string | undefined;
  types: Set<Json | undefined>;
  /** For a list, the types of its elements. */
  elementTypes: Set<Json | undefined>;
  /** The `format` of the field or, for a list, of its elements. */
  formats: Set<Json | undefined>;
  /** The strings that its `enum` or `const` allows. */
  choices: string[];
  required: boolean;
  /** Whether other fields are listed inside it. */
  hasMembers: boolean;
  default: Json | undefined;
  description: string;
}

function resolve(root: JsonObject, reference: Json | undefined): Json | undefined {
  if (typeof reference !== "string" || !reference.startsWith("#")) return undefined;
  const step = (at: Json | undefined, key: string): Json | undefined =>
    typeof at === "object" && at !== null && Object.hasOwn(at, key) ? (at as JsonObject)[key] : undefined;
  return reference.split("/").slice(1).reduce(step, root);
}

function asList(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : value === undefined ? [] : [value];
}

function toField(
  key: string,
  parent: Field | undefined,
  parts: JsonObject[],
  elements: JsonObject[],
  required: boolean,
): Field {
  const words = wordsOf(key);
  const prefix = parent ? parent.path && `${parent.path}${parent.types.has("array") ? "[]" : ""}.` : "";
  const choices = parts.flatMap((part) => [...asList(part.enum), part.const]);
  const description = parts.map((part) => part.description).find((text) => typeof text === "string") ?? "";
  return {
    key,
    parent,
    words,
    name: words.join("_"),
    path: prefix !== undefined && PATH_KEY.test(key) ? prefix + key : undefined,
    types: new Set(parts.flatMap(({ type }) => asList(type))),
    elementTypes: new Set(elements.flatMap(({ type }) => asList(type))),
    formats: new Set([...parts, ...elements].map(({ format }) => format)),
    choices: [...new Set(choices.filter((choice) => typeof choice === "string"))],
    required,
    hasMembers: false,
    default: parts.find((part) => part.default !== undefined)?.default,
    description: description.slice(0, MAX_DESCRIPTION_LENGTH),
  };
}

/** Each member's schemas among an object's alternatives. It is required if every alternative says so. */
function mergedMembers(holders: readonly JsonObject[]): Map<string, { schemas: Json[]; required: boolean }> {
  const shapes = holders.flatMap(({ properties }) => (isObject(properties) ? [properties] : []));
  const timesRequired = new Map<Json, number>();
  for (const key of holders.flatMap(({ required }) => asList(required)))
    timesRequired.set(key, (timesRequired.get(key) ?? 0) + 1);
  const members = new Map<string, { schemas: Json[]; required: boolean }>();
  for (const [key, schema] of shapes.flatMap((shape) => Object.entries(shape))) {
    const required = (timesRequired.get(key) ?? 0) >= shapes.length;
    getOrInsert(members, key, () => ({ schemas: [], required })).schemas.push(schema);
  }
  return members;
}

/** Lists a schema's arguments, top-level ones first. `complete` says that all top-level ones were read. */
export function fieldsOf(root: JsonObject = {}): { fields: Field[]; complete: boolean } {
  // With `$ref`, a small schema can describe endless arguments, so the work is limited by the schema's size.
  let workLeft = JSON.stringify(root).length;

  /** The schemas with all that they refer to or combine. */
  function partsOf(schemas: readonly Json[]): JsonObject[] {
    const parts = new Set(schemas.filter(isObject));
    for (const part of parts) {
      const others = [resolve(root, part.$ref), part.anyOf, part.oneOf, part.allOf].flatMap(asList);
      const lists = [others, part.enum, part.required, part.type, part.items, Object.keys(part.properties ?? {})];
      workLeft -= lists.reduce((sum: number, list) => sum + asList(list).length, 1);
      if (workLeft < 0) break;
      for (const other of others.filter(isObject)) parts.add(other);
    }
    return [...parts];
  }

  const fields: Field[] = [];
  const pending = [{ parent: undefined as Field | undefined, holders: partsOf([root]), depth: 1 }];
  for (const { parent, holders, depth } of pending) {
    for (const [key, { schemas, required }] of mergedMembers(holders)) {
      const parts = partsOf(schemas);
      const elements = partsOf(parts.flatMap(({ items }) => asList(items)));
      if (workLeft < 0) return { fields, complete: depth > 1 };
      const field = toField(key, parent, parts, elements, required);
      fields.push(field);
      if (parent) parent.hasMembers = true;
      const inner = field.types.has("array") ? elements : parts;
      if (depth < MAX_FIELD_DEPTH) pending.push({ parent: field, holders: inner, depth: depth + 1 });
    }
  }
  return { fields, complete: true };
}

/** The last word of its name, in the singular: `id` for `fileIds`. */
export function nounOf({ words }: Field): string {
  return singular(words.at(-1) ?? "");
}

export function withAncestors(field: Field | undefined): Field[] {
  return field ? [...withAncestors(field.parent), field] : [];
}

/** Whether its schema says that it holds a string, or a list of them. */
export function holdsStrings({ types, elementTypes }: Field): boolean {
  return types.has("string") || elementTypes.has("string");
}

/** Whether it can hold text. A field that names no type can hold anything. */
export function isText({ types }: Field): boolean {
  return types.size === 0 || types.has("string");
}
