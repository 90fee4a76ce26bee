// What forward auth and the proxy both know of MCP, in revisions 2025-06-18 to 2026-07-28.
import { z } from "zod";
import { ShieldError } from "../base/errors.js";
import { fixedKeys } from "../base/forms.js";
import { isObject, type Json, type JsonObject } from "../base/json.js";
import { type DocumentPath, fold, pathText, quote } from "../base/text.js";
import type { Call } from "../engine/call.js";
import { Reason } from "../engine/ruling.js";
import { DecisionReply } from "./decisions.js";
import { Problem } from "./problems.js";
import { AnyObject, invalidField, MAX_NAME_LENGTH, Name } from "./requests.js";

type MethodKind =
  /** It runs no tool and returns none of the server's data. */
  | "housekeeping"
  /** It returns what the server offers: names, descriptions and schemas. */
  | "list"
  /** It runs a tool. */
  | "call"
  /** It returns the server's data without running a tool. */
  | "read"
  /** It reads, answers or cancels one task that a call started. The reply can hold the tool's output. */
  | "task"
  /** It returns the ids of tasks. A server that cannot tell callers apart returns everyone's. */
  | "task_list";

const KINDS = new Map<string, MethodKind>([
  ["initialize", "housekeeping"],
  ["server/discover", "housekeeping"],
  ["ping", "housekeeping"],
  ["logging/setLevel", "housekeeping"],
  ["resources/subscribe", "housekeeping"],
  ["resources/unsubscribe", "housekeeping"],
  ["subscriptions/listen", "housekeeping"],
  ["tools/list", "list"],
  ["prompts/list", "list"],
  ["resources/list", "list"],
  ["resources/templates/list", "list"],
  ["tools/call", "call"],
  ["resources/read", "read"],
  ["prompts/get", "read"],
  ["completion/complete", "read"],
  ["tasks/get", "task"],
  ["tasks/result", "task"],
  ["tasks/update", "task"],
  ["tasks/cancel", "task"],
  ["tasks/list", "task_list"],
]);

/** Undefined for an unknown method, which must be refused. */
export function methodKind(method: string): MethodKind | undefined {
  return method.startsWith("notifications/") ? "housekeeping" : KINDS.get(method);
}

const NO_PREFIX = "-";
const SLASH_CLASH = "a name with `/` could pass for another server's tool";
const ENVELOPE_KEYS = ["jsonrpc", "id", "method", "params", "result", "error"];
/** The params that say what a request acts on. */
const PARAMS_KEYS = ["name", "arguments", "uri", "task", "taskId", "notifications", "requestState", "inputResponses"];
/** A server may ask a client for input only of a kind that the client declares. */
const INPUT_CAPABILITIES = ["elicitation", "sampling", "roots"];

export const MessageId = z.union([z.string(), z.number()]);
export type MessageId = z.infer<typeof MessageId>;

/**
 * Under MCP 2026-07-28 a tool may answer with a request for input. The client then sends the call again with its
 * answers, and each such request is a round. The client writes every sign of this, so none may ever allow a call.
 */
type Round =
  /** The client offers no input, or speaks a revision in which a call is one request. */
  | "only"
  /** The client offers input, so more rounds may follow. */
  | "first"
  /** The request claims to continue a call. */
  | "later";

export interface ToolCall extends Pick<Call, "tool" | "arguments"> {
  round: Round;
}

/** A request has an `id` and a `method`, a notification only a `method`, and a response no `method`. */
export interface McpMessage {
  id: MessageId | undefined;
  method: string | undefined;
  params: JsonObject;
  result: Json | undefined;
  error: Json | undefined;
}

/** It documents forward auth's body, which `toolCallIn` reads. */
export const Message = fixedKeys({
  jsonrpc: z.literal("2.0"),
  id: MessageId.nullish(),
  method: Name.optional(),
  params: AnyObject.nullish(),
  result: z.unknown().optional(),
  error: z.unknown().optional(),
});

export const McpError = z
  .object({
    jsonrpc: z.literal("2.0"),
    id: MessageId.optional().describe("Absent if the request's id is not known"),
    error: z.object({
      code: z.int().describe("The HTTP status"),
      message: z.string(),
      data: DecisionReply.pick({ decision_id: true, decision: true, action_digest: true, approval: true })
        .partial()
        .extend({ reason: z.union([Reason, z.object({ code: Problem.shape.code, message: z.string() })]) }),
    }),
  })
  .meta({ id: "McpError", description: "A JSON-RPC error, which the gateway hands to the MCP client" });
export type McpError = z.infer<typeof McpError>;

/** The message's id, for an error reply. It is read even if the rest of the message is invalid. */
export function messageIdOf(body: unknown): MessageId | undefined {
  const id = isObject(body) ? body.id : undefined;
  return typeof id === "string" || typeof id === "number" ? id : undefined;
}

/** Refuses a key that a reader who ignores letter case would take for one of the `known` keys. */
function refuseLookAlikes(object: JsonObject, known: readonly string[], at: DocumentPath): void {
  for (const key of Object.keys(object)) {
    if (known.includes(key)) continue;
    const folded = fold(key);
    // A server that copies its input would inherit any key from a `__proto__`.
    const meant = known.filter((one) => key === "__proto__" || one.toLowerCase() === folded);
    if (meant.length === 0) continue;
    throw invalidField(
      pathText([...at, key]),
      `a server could read this key in place of ${meant.map(quote).join(" or ")}`,
    );
  }
}

/** Throws for a message that its receiver could read differently. */
export function readMessage(value: Json, sender: "client" | "server"): McpMessage {
  if (Array.isArray(value)) throw new ShieldError("invalid_request", "A batch is refused; send one message at a time");
  if (!isObject(value) || value.jsonrpc !== "2.0") throw invalidField("jsonrpc", 'expected "2.0"');
  refuseLookAlikes(value, ENVELOPE_KEYS, []);
  const { id, method, params = null, result, error } = value;
  if (params !== null && !isObject(params)) throw invalidField("params", "expected an object");
  const isResponse = result !== undefined || error !== undefined;
  if (isResponse ? method !== undefined : typeof method !== "string") {
    throw invalidField("method", "a message has a `method`, or else a `result` or an `error`");
  }
  if (sender === "client" && typeof method === "string") {
    refuseLookAlikes(params ?? {}, PARAMS_KEYS, ["params"]);
    // A server that rounds the id 1.5 would answer under the id of another request.
    if (id !== undefined && typeof id !== "string" && !Number.isInteger(id)) {
      throw invalidField("id", "expected a string or a whole number");
    }
    if (method.startsWith("notifications/") !== (id === undefined)) {
      throw invalidField("id", "a request has an id, and a notification has none");
    }
  }
  return {
    id: messageIdOf(value),
    method: method as string | undefined,
    params: params ?? {},
    result,
    error: error ?? undefined,
  };
}

/** The policy's name for a server's tool, or for a method that is decided as one. */
export function policyNameOf(server: string | undefined, name: string): string {
  return server === undefined || server === NO_PREFIX ? name : `${server}/${name}`;
}

/** Says why the policy's name for this tool could also name something else, if it could. */
export function nameClash(server: string | undefined, name: string): string | undefined {
  if (methodKind(name) === "read") return "the tool has the name of an MCP method, and would get its policy";
  const isAmbiguous = name.includes("/") && policyNameOf(server, name) === name;
  return isAmbiguous ? `${SLASH_CLASH}; give the proxy \`--server\`` : undefined;
}

/** The tool that a `tools/call` names, as the server and as the policy know it. Throws if the params are malformed. */
export function calledTool(params: JsonObject, server: string | undefined): { name: string; tool: string } {
  const { name, arguments: given = null } = params;
  if (typeof name !== "string" || name === "") throw invalidField("params.name", "expected the tool's name");
  if (given !== null && !isObject(given)) throw invalidField("params.arguments", "expected an object");
  const tool = policyNameOf(server, name);
  const isTooLong = tool.length > MAX_NAME_LENGTH;
  const fault = isTooLong
    ? `with the server's name, it has more than ${MAX_NAME_LENGTH} characters`
    : nameClash(server, name);
  if (fault) throw invalidField("params.name", fault);
  return { name, tool };
}

export function isLaterRound({ requestState, inputResponses }: JsonObject): boolean {
  return (requestState ?? inputResponses ?? null) !== null;
}

/** What a request of MCP 2026-07-28 says that its client can do. It is undefined in the earlier revisions. */
export function clientCapabilitiesIn({ _meta }: JsonObject): Json | undefined {
  return isObject(_meta) ? _meta["io.modelcontextprotocol/clientCapabilities"] : undefined;
}

function roundIn(params: JsonObject): Round {
  if (isLaterRound(params)) return "later";
  const capabilities = clientCapabilitiesIn(params);
  return isObject(capabilities) && INPUT_CAPABILITIES.some((name) => capabilities[name]) ? "first" : "only";
}

/** The tool call in an MCP message, or undefined if the message needs no decision. Any other message throws. */
export function toolCallIn(body: Json, server: string): ToolCall | undefined {
  const { method, params } = readMessage(body, "client");
  const unknown = Object.keys(body as JsonObject).find((key) => !ENVELOPE_KEYS.includes(key));
  if (unknown !== undefined) throw invalidField(pathText([unknown]), "unknown key");
  if (method === undefined) return undefined;
  const kind = methodKind(method);
  // A task was decided as the call that started it, and only its id reaches it.
  if (kind === "housekeeping" || kind === "list" || kind === "task") return undefined;
  if (kind !== "call") {
    throw new ShieldError("forbidden", `The method ${quote(method)} is refused, because no policy covers it`);
  }
  if (typeof params.name === "string" && params.name.includes("/")) throw invalidField("params.name", SLASH_CLASH);
  const { tool } = calledTool(params, server);
  return { tool, arguments: (params.arguments ?? {}) as JsonObject, round: roundIn(params) };
}

/** The error for a call that is denied, or that waits for an approval. */
export function decisionError(id: MessageId | undefined, decided: DecisionReply): McpError {
  const { decision_id, decision, action_digest, approval, reason } = decided;
  // Many clients show the model nothing but the message.
  const sentences = [
    reason.message.replace(/\.$/, ""),
    decision === "approval_required" && `Repeat the same call once a person has approved ${approval?.id}`,
    reason.hint && `Hint: ${reason.hint}`,
  ];
  const data = { decision_id, decision, action_digest, reason, approval };
  return { jsonrpc: "2.0", id, error: { code: 403, message: sentences.filter(Boolean).join(". "), data } };
}

/** The error for a request that got no decision. It is never a 5xx, on which a gateway may be set to fail open. */
export function problemError(id: MessageId | undefined, { status, code, detail: message }: Problem): McpError {
  const sent = status < 500 ? status : status === 503 ? 429 : 403;
  return { jsonrpc: "2.0", id, error: { code: sent, message, data: { reason: { code, message } } } };
}

/** For the resource `https://host/mcp`, RFC 9728 puts the metadata at `https://host` + this path + `/mcp`. */
export const RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource";

export const ResourceMetadata = z
  .object({
    resource: z.string().describe("The MCP server's URL"),
    authorization_servers: z.array(z.string()).describe("The issuers whose tokens are trusted for it"),
    bearer_methods_supported: z.array(z.literal("header")),
    scopes_supported: z.array(z.string()).optional().describe("The scopes that a client should ask for"),
  })
  .meta({ id: "ResourceMetadata", description: "Where an MCP client signs in (RFC 9728)" });
export type ResourceMetadata = z.infer<typeof ResourceMetadata>;
