// Brings a server's new and changed tools into a policy that its owner has edited.
import { type Document, isMap, isScalar, type Pair, type ParsedNode, parseDocument, type YAMLMap } from "yaml";
import { type Fault, ShieldError } from "../../base/errors.js";
import { stemOf } from "../../base/files.js";
import { canonicalJson, isObject, type JsonObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import { parseDocumentFile } from "../../base/yaml/document.js";
import { checkPolicy } from "../../policy/check.js";
import { type CheckedPolicy, compilePolicy } from "../../policy/compile.js";
import { fingerprint, isSchemaAsDrafted } from "../../policy/pin.js";
import type { Catalog, CatalogTool } from "./catalog.js";
import { cannotImport } from "./draft.js";
import { breaksPin, findDrift, type ToolChange } from "./drift.js";
import { draftTools, type McpDraft } from "./mcp.js";
import { importSchema } from "./schema.js";

const TOOLS_LINE = "\ntools:\n";

export interface MergedDraft extends McpDraft {
  changes: ToolChange[];
  /** What the server now says of each tool that differs from its pin. */
  review: { tool: string; definition: JsonObject }[];
}

/** Puts the entries' lines at the end of `tools`, and changes no other line. */
function insertLines(text: string, entries: string): string {
  const root = parseDocument(text).contents as YAMLMap.Parsed;
  const index = root.items.findIndex(({ key }) => isScalar(key) && key.value === "tools");
  const tools = root.items[index];
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const ended = text.endsWith("\n") ? text : text + eol;
  if (!tools) return ended + (TOOLS_LINE + entries).replaceAll("\n", eol);

  // The section ends with its last indented line. A comment at the margin after that belongs to the next key.
  const start = tools.key.range[0];
  const lines = ended.slice(start, root.items[index + 1]?.key.range[0]).split("\n");
  const last = Math.max(
    0,
    lines.findLastIndex((line) => /^ +\S/.test(line)),
  );
  const end = start + lines.slice(0, last + 1).join("\n").length + 1;
  const indent = lines.find((line) => /^ +[^\s#]/.test(line))?.match(/^ +/)?.[0] ?? "  ";
  const added = `\n${entries}`.replace(/^ {2}/gm, indent).replaceAll("\n", eol);
  return ended.slice(0, end) + added + ended.slice(end);
}

/** One key of an entry that takes the draft's value, or goes if the draft has none. */
type KeyEdit = [tool: string, key: string];

function pairIn(document: Document, tool: string, key: string): Pair<ParsedNode, ParsedNode> | undefined {
  const entry = document.getIn(["tools", tool]) as YAMLMap<ParsedNode, ParsedNode> | undefined;
  return isMap(entry) ? entry.items.find((pair) => isScalar(pair.key) && pair.key.value === key) : undefined;
}

/** Where the whole lines of a key and its value start and end, and how far they are indented. */
function lineSpan(text: string, { key, value }: Pair<ParsedNode, ParsedNode>): [number, number, string] {
  const start = text.lastIndexOf("\n", key.range[0]) + 1;
  const end = text.indexOf("\n", text.slice(0, (value ?? key).range[1]).trimEnd().length) + 1 || text.length;
  return [start, end, text.slice(start, key.range[0])];
}

/** Replaces the keys' lines with the draft's, and changes no other line. A new key goes above `pin`. */
function replaceLines(text: string, draft: string, edits: KeyEdit[]): string {
  const [owned, drafted] = [parseDocument(text), parseDocument(draft)];
  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  const splices = edits.flatMap(([tool, key]) => {
    const [old, fresh] = [pairIn(owned, tool, key), pairIn(drafted, tool, key)];
    const place = old ?? pairIn(owned, tool, "pin");
    if (!place) return [];
    const [start, end, indent] = lineSpan(text, place);
    const lines = fresh ? draft.slice(...(lineSpan(draft, fresh).slice(0, 2) as number[])) : "";
    return { start, end: old ? end : start, lines: lines.replace(/^ {4}/gm, () => indent).replaceAll("\n", eol) };
  });
  let [result, at] = ["", 0];
  for (const { start, end, lines } of splices.sort((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(at, start) + lines;
    at = end;
  }
  return result + text.slice(at);
}

/** For a layout such as `tools: {}`. The file is written out again, with its comments. */
function rewrite(text: string, added: string | undefined, changed: string, edits: KeyEdit[]): string {
  const [document, drafted] = [parseDocument(text), parseDocument(changed)];
  for (const [tool, key] of edits) {
    const value = pairIn(drafted, tool, key)?.value;
    if (value) document.setIn(["tools", tool, key], value);
    else document.deleteIn(["tools", tool, key]);
  }
  const [tools, entries] = [document.get("tools"), added && (parseDocument(added).get("tools") as YAMLMap)];
  if (isMap(document.contents)) document.contents.flow = false;
  if (entries && isMap(tools)) Object.assign(tools, { flow: false, items: [...tools.items, ...entries.items] });
  else if (entries) document.set("tools", entries);
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}

function draftedEntries(draft: McpDraft | undefined): Record<string, JsonObject> {
  return (draft?.policy as { tools: Record<string, JsonObject> } | undefined)?.tools ?? {};
}

/** The tool as it must have been when `old` was drafted, as far as its arguments go. */
function asItWas(tool: CatalogTool, old: JsonObject): CatalogTool {
  const argumentsOf = (schema: JsonObject | undefined): JsonObject =>
    isObject(schema?.properties) ? schema.properties : {};
  const [listed, bare] = [argumentsOf(tool.schema), argumentsOf(tool.schema && importSchema(tool.schema).schema)];
  const properties = Object.entries(argumentsOf(old)).map(([name, schema]) => [
    name,
    fingerprint(schema) === fingerprint(bare[name]) ? listed[name] : schema,
  ]);
  return { ...tool, schema: { ...old, properties: Object.fromEntries(properties) } };
}

/**
 * The keys of a changed tool's entry that follow the server. A new argument may be a recipient, so a guess follows if
 * the change has altered it, unless the owner has written something else there.
 */
function keysToUpdate(entry: JsonObject, before: JsonObject, after: JsonObject, details: string[]): string[] {
  if (!isSchemaAsDrafted(String(entry.pin), entry.input_schema)) {
    details.push("your edited `input_schema` is kept");
    return ["pin"];
  }
  const facts = Object.keys({ ...before, ...after }).filter((key) => key !== "pin" && key !== "input_schema");
  const differs = (a: JsonObject, b: JsonObject, key: string): boolean => fingerprint(a[key]) !== fingerprint(b[key]);
  const updated = facts.filter((key) => {
    if (!differs(before, after, key) || !differs(entry, after, key)) return false;
    const [isEdited, value] = [differs(entry, before, key), JSON.stringify(after[key]) ?? "absent"];
    details.push(isEdited ? `your ${quote(key)} is kept; a new draft has ${value}` : `${quote(key)} becomes ${value}`);
    return !isEdited;
  });
  return [...updated, ...(differs(entry, after, "input_schema") ? ["input_schema"] : []), "pin"];
}

/** The first edit that reads back as `expected`. */
function firstExact(edits: (() => string)[], expected: JsonObject): string | undefined {
  for (const edit of edits) {
    const edited = edit();
    const { value, faults } = parseDocumentFile(edited);
    if (faults.length === 0 && canonicalJson(value as JsonObject) === canonicalJson(expected)) return edited;
  }
  return undefined;
}

/** With `accept`, changed tools are pinned anew. Throws, with every fault, if the policy is not valid before or after. */
export function mergeTools(catalog: Catalog, file: string, source: Buffer, { accept = false } = {}): MergedDraft {
  function checked(text: Buffer | string, problem: string): { policy: CheckedPolicy; warnings: Fault[] } {
    const { policy, errors, warnings } = checkPolicy({ source: text, name: stemOf(file), wildcards: true });
    if (!policy) throw new ShieldError("invalid_policy", problem, errors);
    return { policy, warnings };
  }
  function draftOf(tools: [string, CatalogTool][]): McpDraft | undefined {
    return tools.length > 0 ? draftTools({ ...catalog, tools: new Map(tools) }) : undefined;
  }
  if (source.length === 0)
    throw cannotImport(`${quote(file)} is empty. Do not redirect the output to it, since the shell empties it first`);
  const before = checked(source, `${quote(file)} is not a valid policy`);
  const { document } = compilePolicy(before.policy);
  const { changes } = findDrift(catalog, document);
  const [pinned, listed] = [new Map(Object.entries(document.tools ?? {})), [...catalog.tools]];
  const unaccepted = listed.filter(([name, tool]) => breaksPin(pinned.get(name) ?? {}, tool));
  for (const change of changes) if (change.change === "added") change.details = [];
  const owned = parseDocumentFile(source).value as JsonObject;
  const text = source.toString();
  const review = unaccepted.map(([tool, { definition = {} }]) => ({ tool, definition }));
  const added = draftOf(listed.filter(([name]) => !pinned.has(name)));
  const changed = draftOf(accept ? unaccepted : []);
  const unchanged = { text, policy: owned, left_out: catalog.leftOut, warnings: before.warnings, guesses: [] };
  if (!added && !changed) return { ...unchanged, changes, review };

  const tools = { ...(owned.tools as Record<string, JsonObject>), ...draftedEntries(added) };
  const oldSchema = (name: string): JsonObject => (tools[name]?.input_schema ?? {}) as JsonObject;
  const earlier = draftedEntries(
    changed && draftOf(unaccepted.map(([name, tool]) => [name, asItWas(tool, oldSchema(name))])),
  );
  const edits = Object.entries(draftedEntries(changed)).flatMap(([name, after]) => {
    const details = changes.find(({ tool }) => tool === name)?.details ?? [];
    const keys = keysToUpdate(tools[name] ?? {}, earlier[name] ?? {}, after, details);
    tools[name] = { ...tools[name], ...(Object.fromEntries(keys.map((key) => [key, after[key]])) as JsonObject) };
    return keys.map((key): KeyEdit => [name, key]);
  });
  const policy = { ...owned, tools };
  function editLines(): string {
    const edited = changed ? replaceLines(text, changed.text, edits) : text;
    return added ? insertLines(edited, added.text.slice(added.text.indexOf(TOOLS_LINE) + TOOLS_LINE.length)) : edited;
  }
  const isJson = /^\s*\{\s*["}]/.test(text) && !/(?:^|\s)#/.test(text.replace(/"(?:[^"\\]|\\.)*"/g, ""));
  const merged = firstExact(
    isJson
      ? [() => `${JSON.stringify(policy, null, 2)}\n`]
      : [editLines, () => rewrite(text, added?.text, changed?.text ?? "", edits)],
    policy,
  );
  if (!merged)
    throw cannotImport(`Tools cannot be added to ${quote(file)}; write its \`tools\` as plain keys and values`);
  const { warnings } = checked(merged, "The result would not be a valid policy");
  return { ...(added ?? unchanged), text: merged, policy, warnings, changes, review };
}
