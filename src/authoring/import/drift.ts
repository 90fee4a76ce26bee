import { isObject, type Json, type JsonObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import { parseTemplate } from "../../engine/classify/resources.js";
import { definitionDigest, fingerprint, isSchemaAsDrafted, pinnedDigest } from "../../policy/pin.js";
import { ANY_TOOL, type PolicyDocument, type ToolDocument } from "../../policy/schema.js";
import { operationDocuments } from "../../policy/tools.js";
import { type Catalog, type CatalogTool, READ_METHODS } from "./catalog.js";
import { cannotImport } from "./draft.js";
import { fieldsOf } from "./fields.js";
import { bareSchema } from "./schema.js";

export interface ToolChange {
  tool: string;
  change: "added" | "removed" | "changed";
  details: string[];
}

interface Drift {
  changes: ToolChange[];
  /** Tools whose entry has no `pin` and no `input_schema`, so that most changes to their arguments cannot be seen. */
  not_compared: string[];
}

function splitSchema({ $schema, properties, required, ...rest }: JsonObject): [Map<string, Json>, Set<Json>, Json] {
  return [
    new Map(Object.entries(isObject(properties) ? properties : {})),
    new Set(Array.isArray(required) ? required : []),
    rest,
  ];
}

function schemaChanges(before: JsonObject, after: JsonObject): string[] {
  const [old, wasRequired, oldRest] = splitSchema(bareSchema(before));
  const [now, isRequired, rest] = splitSchema(bareSchema(after));
  const names = new Set([...now.keys(), ...old.keys(), ...[...isRequired, ...wasRequired].map(String)]);
  const details = [...names].flatMap((name) => {
    if (old.has(name) !== now.has(name)) return [`the argument ${quote(name)} is ${now.has(name) ? "new" : "gone"}`];
    if (fingerprint(old.get(name)) !== fingerprint(now.get(name)))
      return [`the argument ${quote(name)} has another schema`];
    if (wasRequired.has(name) === isRequired.has(name)) return [];
    return [`the argument ${quote(name)} is now ${isRequired.has(name) ? "required" : "optional"}`];
  });
  return fingerprint(oldRest) === fingerprint(rest)
    ? details
    : [...details, "the schema differs outside its arguments"];
}

/** The arguments that an entry's facts are read from. */
function argumentsRead(entry: ToolDocument): Set<string> {
  const paths = operationDocuments(entry).flatMap(([, { sql, shell, count, destination, resource = [] }]) => [
    sql?.argument,
    shell?.argument,
    ...resource.flatMap(parseTemplate).map((part) => (typeof part === "object" ? part.path.text : undefined)),
    ...(typeof count === "object" ? [count.limit, count.items] : []),
    ...(typeof destination === "object" ? [destination.emails, destination.urls] : []),
  ]);
  return new Set(
    [entry.operation, ...paths.flat()].flatMap((path) => (typeof path === "string" ? path.split(/[.[]/, 1) : [])),
  );
}

export function breaksPin({ pin }: ToolDocument, { definition }: CatalogTool): boolean {
  return pin !== undefined && definition !== undefined && pinnedDigest(pin) !== definitionDigest(definition);
}

function entryChanges(entry: ToolDocument, tool: CatalogTool): string[] {
  const { pin, input_schema } = entry;
  const schema = tool.schema ?? {};
  // With a pin, the owner's edits to the schema can be told from the server's.
  const isComparable =
    input_schema &&
    (pin === undefined || (breaksPin(entry, tool) && isSchemaAsDrafted(pin, input_schema as JsonObject)));
  const fields = new Map(fieldsOf(schema).fields.flatMap((field) => (field.parent ? [] : [[field.key, field]])));
  const offered = (typeof entry.operation === "string" && fields.get(entry.operation)?.choices) || [];
  const unlisted = offered.filter((name) => name !== "__proto__" && !Object.hasOwn(entry.operations ?? {}, name));
  const gone = fields.size > 0 ? [...argumentsRead(entry)].filter((name) => !fields.has(name)) : [];
  const details = [
    ...(isComparable ? schemaChanges(input_schema as JsonObject, schema) : []),
    ...unlisted.map((name) => `the operation ${quote(name)} has no entry`),
    ...gone.map((name) => `the entry reads ${quote(name)}, which the tool does not take`),
  ];
  return details.length === 0 && breaksPin(entry, tool)
    ? ["its description or schema differs from the pinned one"]
    : details;
}

/** How a server's tools differ from those that a policy was written for. Facts that a reviewer set are not compared. */
export function findDrift({ prefix, tools, partial, isLive }: Catalog, policy: PolicyDocument): Drift {
  if (partial) {
    throw cannotImport(
      "The list has a `nextCursor`, so it is only part of the server's tools; save every page to check it",
    );
  }
  const entries = new Map(Object.entries(policy.tools ?? {}));
  const consequence = entries.has(ANY_TOOL)
    ? "the `*` entry classifies its calls"
    : "its calls are denied as `unknown_tool`";
  const drift: Drift = { changes: [], not_compared: [] };
  for (const [tool, listed] of tools) {
    const entry = entries.get(tool);
    const details = entry ? entryChanges(entry, listed) : [consequence];
    if (details.length > 0) drift.changes.push({ tool, change: entry ? "changed" : "added", details });
    if (entry && !entry.input_schema && !entry.pin) drift.not_compared.push(tool);
  }
  for (const tool of entries.keys()) {
    // Entries under another prefix belong to other servers.
    const ours = prefix ? tool.startsWith(prefix) : tool !== ANY_TOOL && !tool.includes("/");
    const isMethod = READ_METHODS.some(({ name }) => tool === prefix + name);
    if ((isMethod ? isLive : ours) && !tools.has(tool))
      drift.changes.push({ tool, change: "removed", details: ["the server does not list it"] });
  }
  return drift;
}
