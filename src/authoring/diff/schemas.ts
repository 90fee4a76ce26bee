// Tells whether an edit to a tool's `input_schema` can only make it stricter.
import { canonicalJson, isObject, type Json, type JsonObject } from "../../base/json.js";
import { isSubset } from "../access/predicates.js";
import { isSame } from "./change.js";

const ANNOTATIONS = ["title", "description", "examples", "default", "deprecated", "$comment"];
/** Keywords that can only reject more arguments when added, whatever other keywords the schema has. */
const RESTRICTING_KEYWORDS =
  /^(type|const|enum|required|pattern|format|uniqueItems|additionalProperties|items|(min|max)(imum|Length|Items|Properties))$/;

function canonicalItems(list: Json | undefined): string[] {
  return [list ?? []].flat().map(canonicalJson);
}

function keywordNarrows(key: string, from: JsonObject, to: JsonObject): boolean {
  const [before, after] = [from[key], to[key]];
  if (ANNOTATIONS.includes(key) || isSame(before, after)) return true;
  if (key === "properties") {
    const [known, now] = [new Map(Object.entries(before ?? {})), new Map(Object.entries(after ?? {}))];
    const closed = from.additionalProperties !== undefined;
    return [...new Set([...known.keys(), ...now.keys()])].every((name) =>
      known.has(name) ? now.has(name) && narrows(known.get(name), now.get(name)) : !closed,
    );
  }
  if (!RESTRICTING_KEYWORDS.test(key) || after === undefined) return false;
  if (before === undefined) return true;
  if (key === "required") return isSubset(canonicalItems(before), canonicalItems(after));
  if (key === "enum" || key === "type") return isSubset(canonicalItems(after), canonicalItems(before));
  if (key === "items" || key === "additionalProperties") return narrows(before, after);
  return key.startsWith("max")
    ? Number(after) < Number(before)
    : key.startsWith("min") && Number(after) > Number(before);
}

function narrows(from: Json | undefined, to: Json | undefined): boolean {
  if (from === undefined || from === true || to === false || isSame(from, to)) return true;
  if (!isObject(from) || !isObject(to)) return false;
  return Object.keys({ ...from, ...to }).every((key) => keywordNarrows(key, from, to));
}

/** True only if `to` certainly accepts no arguments that `from` rejects. */
export function acceptsNoMore(from: object | undefined, to: object | undefined): boolean {
  // These keywords make one part of a schema depend on others, so the parts cannot be compared one by one.
  const hasCrossReferences = /"(\$ref|\$dynamicRef|unevaluated\w+)":/.test(JSON.stringify(from ?? {}));
  return hasCrossReferences ? isSame(from, to) : narrows(from as Json, to as Json);
}
