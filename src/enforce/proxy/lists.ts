// The server's lists. Their text is sanitized, and each page of tools leaves out those that the caller can never use.
// A client checks a tool's `structuredContent` against the `outputSchema` that it was shown, and a redacted value may
// not fit. So a tool whose output is sanitized is listed with a schema that any redaction fits.

import { nameClash, policyNameOf } from "../../api/mcp.js";
import { NO_TOOL } from "../../api/sanitize.js";
import { MAX_LISTED_TOOLS } from "../../api/usable-tools.js";
import { orNothing } from "../../base/errors.js";
import { isObject, type Json, type JsonObject } from "../../base/json.js";
import { itemsOf, memberAt, withMembers } from "../../base/json-members.js";
import { compileInputSchema } from "../../policy/input-schema.js";
import type { Message } from "./messages.js";
import { loadPins, noteListed, standInFor } from "./pins.js";
import type { ClientRequest } from "./request.js";
import { DESCRIPTION_KEYS, RESOURCE_KEYS, sanitizeDescriptions, sanitizeWithoutTool } from "./sanitizing.js";
import type { McpProxy, McpSession } from "./session.js";

interface ListedTool {
  json: string;
  definition: JsonObject;
  name: string;
  /** Its name in the policy. */
  tool: string;
}

const KEPT_KEYWORDS = ["$schema", "title", "description"];
const SCHEMA_MAPS = ["properties", "$defs", "definitions"];
/** Any other reference could point at a keyword that is removed. */
const DEFINITION = /^#\/(?:\$defs|definitions)\/[^/]+$/;

const STALE_SCHEMA_NOTE = JSON.stringify({
  type: "text",
  text: "The tool ran. Its structured result is left out, because a redacted value does not fit the tool's schema.",
});

/** Keeps the shape and the descriptions. A redaction can rename any key and make a string of any value. */
function loosen(schema: Json | undefined): JsonObject {
  if (!isObject(schema)) return {};
  const { type, nullable, items, prefixItems, anyOf, oneOf, $ref } = schema;
  const loose = Object.fromEntries(Object.entries(schema).filter(([keyword]) => KEPT_KEYWORDS.includes(keyword)));
  if (type !== undefined) {
    const types = [...new Set([type, "string", nullable === true ? "null" : []].flat())];
    loose.type = types.length === 1 ? "string" : types;
  }
  for (const keyword of SCHEMA_MAPS) {
    const members = schema[keyword];
    if (!isObject(members)) continue;
    loose[keyword] = Object.fromEntries(Object.entries(members).map(([key, member]) => [key, loosen(member)]));
  }
  if (isObject(items) && prefixItems === undefined) loose.items = loosen(items);
  const choices = anyOf ?? oneOf;
  if (Array.isArray(choices)) loose.anyOf = choices.map(loosen);
  if (typeof $ref === "string" && DEFINITION.test($ref)) loose.$ref = $ref;
  return loose;
}

function fits(schema: JsonObject, json: string): boolean {
  return orNothing(() => compileInputSchema(schema).validate(JSON.parse(json)) === undefined) ?? false;
}

/**
 * For a client that listed the tool before the policy began to sanitize it. If the sanitized response breaks the schema
 * that this client holds, it becomes an error result, for which clients want no `structuredContent`. Its text stays.
 */
export function fitOutputSchema({ proxy, strictlyListed }: McpSession, name: string, response: string): string {
  const schema = strictlyListed.has(name) ? proxy.definitions.get(name)?.outputSchema : undefined;
  const structured = schema && memberAt(response, "result", "structuredContent");
  if (!isObject(schema) || !structured || fits(schema, structured)) return response;
  const given = itemsOf(memberAt(response, "result", "content") ?? "[]");
  const content = given.length > 0 ? given : [JSON.stringify({ type: "text", text: structured })];
  const changes = { content: `[${[...content, STALE_SCHEMA_NOTE].join(",")}]`, isError: "true" };
  return withMembers(response, ["result"], { ...changes, structuredContent: undefined });
}

function toolsIn({ text }: Message, { server, logger }: McpProxy): ListedTool[] {
  return itemsOf(memberAt(text, "result", "tools")).flatMap((json) => {
    const definition = JSON.parse(json);
    const name = definition?.name;
    if (typeof name !== "string") return [];
    const clash = nameClash(server, name);
    if (clash) logger.warn({ tool: name, reason: clash }, "left a tool out of the list");
    return clash ? [] : [{ json, definition, name, tool: policyNameOf(server, name) }];
  });
}

function shownText({ proxy, strictlyListed }: McpSession, listed: ListedTool, isSanitized: boolean): string {
  const { json, name, definition } = listed;
  const { outputSchema } = definition;
  proxy.definitions.set(name, definition);
  strictlyListed.delete(name);
  if (!isObject(outputSchema)) return json;
  if (!isSanitized) {
    strictlyListed.add(name);
    return json;
  }
  // Before MCP 2026-07-28, clients refuse a list in which a schema's own type is anything but `object`.
  const loose = { ...loosen(outputSchema), ...(outputSchema.type === "object" && { type: "object" }) };
  return withMembers(json, [], { outputSchema: JSON.stringify(loose) });
}

export async function listTools(session: McpSession, request: ClientRequest): Promise<void> {
  const { backend } = session.proxy;
  if (request.message.params.cursor === undefined) session.listed = new Map();
  const digests = session.listed;
  const response = await request.forward();
  if (response.error !== undefined) return request.answer(await sanitizeWithoutTool(session, request, response));

  const listed = toolsIn(response, session.proxy);
  const pins = await loadPins(session.proxy, { fresh: true });
  const changed = new Set(
    listed.filter(({ tool, definition }) => pins.has(tool) && noteListed(digests, definition) !== pins.get(tool)),
  );
  const shown: string[] = [];
  for (let start = 0; start < listed.length; start += MAX_LISTED_TOOLS) {
    const part = listed.slice(start, start + MAX_LISTED_TOOLS);
    const reply = await backend.service.usableTools({ ...request.channel.caller, tools: part.map(({ tool }) => tool) });
    const [usable, sanitized] = [new Set(reply.tools), new Set(reply.sanitized)];
    for (const one of part.filter(({ tool }) => usable.has(tool))) {
      shown.push(
        changed.has(one) ? standInFor(session.proxy, one.name) : shownText(session, one, sanitized.has(one.tool)),
      );
    }
  }
  const page = withMembers(response.text, ["result"], { tools: `[${shown.join(",")}]` });
  request.answer(await sanitizeDescriptions(session, request.channel, [NO_TOOL], page));
}

/** A list of resources or prompts gets the rules for reading one, or the global rules if the caller can read none. */
export async function listReadable(session: McpSession, request: ClientRequest): Promise<void> {
  const { backend, server } = session.proxy;
  const { channel, message } = request;
  const response = await request.forward();
  if (response.error !== undefined) return request.answer(await sanitizeWithoutTool(session, request, response));

  const [read, keys] =
    message.method === "prompts/list" ? ["prompts/get", DESCRIPTION_KEYS] : ["resources/read", RESOURCE_KEYS];
  const { tools } = await backend.service.usableTools({ ...channel.caller, tools: [policyNameOf(server, read)] });
  const text = await sanitizeDescriptions(session, channel, tools.length > 0 ? tools : [NO_TOOL], response.text, keys);
  request.answer(text);
}
