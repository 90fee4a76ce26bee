import { z } from "zod";
import type { Fault } from "../../base/errors.js";
import { canonicalJson, isObject, type Json, type JsonObject } from "../../base/json.js";
import { type DocumentPath, pathText, printable, quote } from "../../base/text.js";
import { type ParsedDocument, parseDocumentFile, readAs } from "../../base/yaml/document.js";
import { pinnedPart } from "../../policy/pin.js";
import { GLOBAL } from "../../policy/schema.js";
import { cannotImport } from "./draft.js";

const MAX_TOOL_NAME_LENGTH = 256;

const NOT_A_CATALOG = "The input is not a `tools/list` result";
/** Matches a raw capture of a server's replies: an event stream, or one JSON-RPC message on each line. */
const TRANSCRIPT = /^(?:(?:event|data|id|retry)?:|\{.*\}[ \t\r]*\n\s*\{)/;

const schema = z.custom<JsonObject>(isObject, "expected a JSON Schema").nullish();
const hint = z.boolean().optional().catch(undefined);
const ListedTools = z.array(
  z.object({
    name: z.string(),
    description: z.string().nullish(),
    inputSchema: schema,
    annotations: z.object({ readOnlyHint: hint, destructiveHint: hint, openWorldHint: hint }).nullish(),
  }),
);
type ListedTool = z.output<typeof ListedTools>[number] & { definition: JsonObject };

export interface CatalogTool {
  /** As the server spells it. */
  name: string;
  description: string;
  schema: JsonObject | undefined;
  readOnly: boolean | undefined;
  destructive: boolean | undefined;
  openWorld: boolean | undefined;
  /** All that a model is shown of the tool. A method has none. */
  definition?: JsonObject;
  /** Set for a method such as `resources/read`, which the proxy decides as a tool of that name. */
  isMethod?: true;
}

/** What a live server says that it has. */
export interface ServerListing {
  tools: unknown[];
  capabilities: Record<string, unknown>;
  folders?: string[];
}

/** The methods that return data, each with the capability that announces it and the param that says what is read. */
export const READ_METHODS = [
  { name: "resources/read", capability: "resources", param: "uri", type: "string" },
  { name: "prompts/get", capability: "prompts", param: "name", type: "string" },
  { name: "completion/complete", capability: "completions", param: "ref", type: "object" },
] as const;

export interface Catalog {
  /** The prefix of each tool's name in a policy: `SERVER/`, or nothing. */
  prefix: string;
  /** The tools, by their names in a policy. */
  tools: Map<string, CatalogTool>;
  leftOut: Fault[];
  /** Whether the server has further pages. */
  partial: boolean;
  /** Whether a live server was asked. A saved list does not say if the server has resources or prompts. */
  isLive?: true;
  /** The folders that the server's command names, from the first of which its relative paths are taken to start. */
  folders?: string[];
}

/** OpenAI, Anthropic and the agent frameworks each have their own key for a tool's schema. */
const SCHEMA_KEYS = ["inputSchema", "input_schema", "parameters", "params_json_schema", "schema", "args_schema"];

function schemaIn(tool: JsonObject): Json | undefined {
  return SCHEMA_KEYS.map((key) => tool[key]).find((schema) => schema !== undefined && schema !== null);
}

/** Such as a web search. It runs at the provider, so no guard sees its calls. */
function isHosted(tool: Json): boolean {
  if (
    !isObject(tool) ||
    tool.lc === 1 ||
    tool.function ||
    typeof tool.type !== "string" ||
    ["function", "custom"].includes(tool.type)
  )
    return false;
  return (
    tool.type === "provider" || (tool.name === undefined && schemaIn(tool) === undefined) || tool.type === "hosted_tool"
  );
}

function inMcpForm(listed: Json): Json {
  const tool = isObject(listed) && isObject(listed.function) ? listed.function : listed;
  if (!isObject(tool)) return tool;
  const given = schemaIn(tool);
  // The Vercel AI SDK wraps a schema.
  const schema = isObject(given) && isObject(given.jsonSchema) ? given.jsonSchema : given;
  if (tool.lc === 1 || (isObject(schema) && (isObject(schema.def) || isObject(schema._def)))) {
    const name = typeof tool.name === "string" ? quote(tool.name) : "A tool";
    throw cannotImport(
      `${name} was saved without its JSON Schema. Save what the adapter's \`toolDefinitions\` returns`,
    );
  }
  const rest = Object.entries(tool).filter(([key]) => !SCHEMA_KEYS.includes(key));
  return schema === undefined ? tool : { ...Object.fromEntries(rest), inputSchema: schema };
}

/** A list of tools, or a map from names to tools, as a list in MCP's form. Undefined for anything else. */
function agentTools(given: unknown): Json[] | undefined {
  if (Array.isArray(given)) return given.filter((tool) => !isHosted(tool)).map(inMcpForm);
  const named = isObject(given) ? Object.entries(given) : [];
  const isTool = (tool: Json): boolean => isObject(tool) && (schemaIn(tool) !== undefined || isHosted(tool));
  if (named.length === 0 || !named.every(([, tool]) => isTool(tool))) return undefined;
  return agentTools(
    named.filter(([, tool]) => !isHosted(tool)).map(([name, tool]) => ({ ...(tool as JsonObject), name })),
  );
}

function messagesIn(source: Uint8Array): ParsedDocument[] {
  const text = new TextDecoder().decode(source).trimStart();
  if (!TRANSCRIPT.test(text)) return [parseDocumentFile(source)];
  const lines = text.split("\n").map((line) => line.replace(/^data:/, "").trim());
  return lines.filter((line) => line.startsWith("{")).map(parseDocumentFile);
}

/** The tools in one message; undefined if it is about something else. */
function readPage(parsed: ParsedDocument): { tools: ListedTool[]; partial: boolean } | undefined {
  const { value, faults } = parsed;
  if (faults.length > 0) throw cannotImport(NOT_A_CATALOG, faults);
  if (isObject(value) && isObject(value.error)) {
    throw cannotImport(`The input is the server's error, not its tools: ${quote(String(value.error.message))}`);
  }
  const enveloped = isObject(value) && isObject(value.result);
  const result = enveloped ? value.result : value;
  const key = ["tools", "functions"].find((name) => isObject(result) && result[name] !== undefined);
  const list = agentTools(key ? (result as JsonObject)[key] : result);
  if (!list) return undefined;
  const base: DocumentPath = [...(enveloped ? ["result"] : []), ...(key ? [key] : [])];
  const faultAt: ParsedDocument["faultAt"] = (path, message) => parsed.faultAt([...base, ...path], message);
  const read = readAs(ListedTools, { value: list, faults, faultAt });
  if (read.faults) throw cannotImport(NOT_A_CATALOG, read.faults);
  const tools = read.value.map((tool, index) => ({
    ...tool,
    definition: pinnedPart({ inputSchema: null, ...(list[index] as JsonObject) }),
  }));
  return { tools, partial: isObject(result) && Boolean(result.nextCursor) };
}

function nameFault(name: string): string | undefined {
  if (name.includes("*")) return "`*` is a wildcard in a policy";
  if (name.toLowerCase() === GLOBAL || name === "__proto__") return "the name is reserved";
  if (name === "" || name !== name.trim()) return "the name is empty or has outer spaces";
  if (name !== printable(name)) return "the name has an invisible character";
  return name.length > MAX_TOOL_NAME_LENGTH ? `the name has over ${MAX_TOOL_NAME_LENGTH} characters` : undefined;
}

export function prefixOf(server: string | undefined): string {
  // As in the forward-auth route, `-` is the server with no prefix.
  if (server === undefined || server === "-") return "";
  if (nameFault(server) || /[\s/]/.test(server)) {
    throw cannotImport(`${quote(server)} cannot name a server: use visible characters, and no space, \`/\` or \`*\``);
  }
  return `${server}/`;
}

/** Reads a saved `tools/list` result, or an agent's tool definitions. None of its text is trusted. */
export function readCatalog(source: Uint8Array, server?: string): Catalog {
  const prefix = prefixOf(server);
  const pages = messagesIn(source).flatMap((message) => readPage(message) ?? []);
  if (pages.length === 0) {
    throw cannotImport(`${NOT_A_CATALOG}: expected a list of tools, \`{"tools": [...]}\` or a JSON-RPC reply`);
  }
  const tools = new Map<string, CatalogTool>();
  const refused = new Map<string, string>();
  for (const listed of pages.flatMap((page) => page.tools)) {
    const { name, description, inputSchema, annotations, definition } = listed;
    const tool = {
      name,
      description: description ?? "",
      schema: inputSchema ?? undefined,
      readOnly: annotations?.readOnlyHint,
      destructive: annotations?.destructiveHint,
      openWorld: annotations?.openWorldHint,
      definition,
    };
    const earlier = tools.get(prefix + name);
    const conflicts = earlier && canonicalJson(earlier) !== canonicalJson(tool);
    const fault = conflicts ? "it is listed twice, with different definitions" : nameFault(name);
    if (fault) refused.set(name, fault);
    if (refused.has(name)) tools.delete(prefix + name);
    else tools.set(prefix + name, tool);
  }
  const leftOut = [...refused].map(([name, message]) => ({ path: pathText(["tools", prefix + name]), message }));
  return { prefix, tools, leftOut, partial: pages.at(-1)?.partial === true };
}

function methodTool({ name, param, type }: (typeof READ_METHODS)[number]): CatalogTool {
  const schema = { type: "object", properties: { [param]: { type } }, required: [param] };
  return { name, description: "", schema, readOnly: true, destructive: false, openWorld: undefined, isMethod: true };
}

/** A live server's tools, and its methods that return data. */
export function liveCatalog({ tools, capabilities, folders }: ServerListing, server?: string): Catalog {
  const catalog = readCatalog(Buffer.from(JSON.stringify({ tools })), server);
  const methods = READ_METHODS.filter(({ capability }) => capabilities[capability] !== undefined).map(methodTool);
  for (const method of methods) {
    const name = catalog.prefix + method.name;
    if (!tools.some((tool) => isObject(tool) && tool.name === method.name)) catalog.tools.set(name, method);
    else if (catalog.tools.delete(name)) {
      catalog.leftOut.push({ path: pathText(["tools", name]), message: "a tool has the name of this MCP method" });
    }
  }
  return { ...catalog, isLive: true, folders };
}
