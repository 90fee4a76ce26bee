// Which headers cross the proxy. MCP 2026-07-28 repeats parts of the body in headers, and those must agree with it.
import type { IncomingHttpHeaders } from "node:http";
import { isObject, type Json, type JsonObject } from "../../../base/json.js";
import type { Message } from "../messages.js";
import type { DecidedCall } from "../request.js";

export type Headers = Record<string, string | string[] | undefined>;

/** The caller's token and cookies are for the proxy, and are not among these. */
export const TO_SERVER = /^(?:mcp-.*|accept|last-event-id|user-agent|traceparent|tracestate)$/;
export const TO_CLIENT = /^(?:mcp-.*|content-type|allow|retry-after)$/;
const PARAM_PREFIX = "mcp-param-";

export function only(names: RegExp, headers: Headers): Headers {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

function decoded(value: string): string {
  const base64 = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
  return base64 === undefined ? value : Buffer.from(base64, "base64").toString();
}

/** The header that contradicts the body, if any. A router behind the proxy would act on the header. */
export function contradictingHeader(headers: IncomingHttpHeaders, { method, params }: Message): string | undefined {
  const { "mcp-method": statedMethod, "mcp-name": statedName } = headers;
  if (statedMethod !== undefined && method !== undefined && statedMethod !== method) return "Mcp-Method";
  const name = method === "resources/read" ? params.uri : method?.startsWith("tasks/") ? params.taskId : params.name;
  return statedName !== undefined && name !== undefined && decoded(String(statedName)) !== name
    ? "Mcp-Name"
    : undefined;
}

interface Leaf {
  given: Json | undefined;
  decided: Json;
  /** The name that the tool's schema gives the header of this argument. */
  header: Json | undefined;
}

function* argumentLeaves(decided: Json, given: Json | undefined, schema: Json | undefined): Generator<Leaf> {
  const member = (holder: Json | undefined, key: string): Json | undefined =>
    isObject(holder) ? holder[key] : undefined;
  if (!isObject(decided)) yield { given, decided, header: member(schema, "x-mcp-header") };
  else {
    for (const [key, value] of Object.entries(decided)) {
      yield* argumentLeaves(value, member(given, key), member(member(schema, "properties"), key));
    }
  }
}

/**
 * The `Mcp-Param-*` headers of the numbers that a clamp has set. If the tool has not been listed through this proxy, a
 * header is recognized by its old value, unless another argument has that value too.
 */
export function clampedHeaders(headers: Headers, call: DecidedCall, definition: JsonObject | undefined): Headers {
  const leaves = [...argumentLeaves(call.decided, call.given, definition?.inputSchema)];
  const changed: Headers = {};
  for (const { given, decided, header } of leaves) {
    if (typeof decided !== "number" || given === decided) continue;
    if (typeof header === "string") changed[PARAM_PREFIX + header.toLowerCase()] = String(decided);
    if (definition || leaves.filter((leaf) => String(leaf.given) === String(given)).length > 1) continue;
    for (const [name, value] of Object.entries(headers)) {
      if (name.startsWith(PARAM_PREFIX) && decoded(String(value)) === String(given)) changed[name] = String(decided);
    }
  }
  return changed;
}
