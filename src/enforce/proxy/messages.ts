// Reads JSON-RPC messages, and writes the proxy's own. A message keeps its text, and that text is what is passed on.

import { isUtf8 } from "node:buffer";
import { type McpMessage, messageIdOf, readMessage } from "../../api/mcp.js";
import { toProblem } from "../../api/problems.js";
import { invalidField } from "../../api/requests.js";
import { orNothing, ShieldError } from "../../base/errors.js";
import { entriesOf, memberAt, objectText } from "../../base/json-members.js";
import { parseJson } from "../../base/strict-json.js";

export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
export const TOO_LARGE = `is over the proxy's limit of ${MAX_MESSAGE_BYTES / 1024 / 1024} MiB`;

export const ERROR_CODES = {
  parse: -32700,
  invalidRequest: -32600,
  unknownMethod: -32601,
  invalidParams: -32602,
  internal: -32603,
  headerMismatch: -32020,
  /** The policy refuses the request. Forward auth uses the same code. */
  refused: 403,
} as const;

const utf8 = new TextDecoder();

export interface Message extends McpMessage {
  /** The whole message, on one line. */
  text: string;
}

/** In valid JSON a line break is only white space, but a reader of lines would find a second message after it. */
function oneLine(text: string): string {
  return text.replace(/[\r\n]/g, " ").trim();
}

/** Throws for a message that the server could read differently from the proxy. */
export function readClientMessage(bytes: Buffer): Message {
  if (!isUtf8(bytes)) throw new ShieldError("invalid_json", "The request is not UTF-8");
  const text = utf8.decode(bytes);
  return { text: oneLine(text), ...readMessage(parseJson(text, { lenient: true, anyNumber: true }), "client") };
}

/** Throws for a message whose kind or id the client could read differently from the proxy. */
export function readServerMessage(given: string): Message {
  const [text, value] = [oneLine(given), JSON.parse(given)];
  const { id, method, params, result, error } = readMessage(value, "server");
  if ([...entriesOf(text)].length > Object.keys(value).length) throw invalidField("", "a key is repeated");
  return { text, id, method, params, result, error };
}

/** The id as it was written, since parsing rounds one beyond 2^53. */
export function idTextOf({ id, text }: Pick<Message, "id" | "text">): string | undefined {
  return typeof id === "number" && !Number.isSafeInteger(id) ? memberAt(text, "id") : JSON.stringify(id);
}

/** The id of a request or a response that cannot be accepted, so that an error can still answer the request. */
export function salvageId(text: string, kind: "request" | "response"): string | undefined {
  const value = Object(orNothing(() => JSON.parse(text)));
  const isResponse = "result" in value || "error" in value;
  return isResponse === (kind === "response") ? idTextOf({ id: messageIdOf(value), text: text.trim() }) : undefined;
}

/** `id` and `json` are JSON text. */
export function responseText(id: string | undefined, part: "result" | "error", json: string): string {
  return objectText(Object.entries({ jsonrpc: '"2.0"', id, [part]: json }));
}

export function errorText(id: string | undefined, code: number, message: string, data?: object): string {
  return responseText(id, "error", JSON.stringify({ code, message, data }));
}

/** The error that answers a message which `readClientMessage` refused. */
export function malformedText(bytes: Buffer, thrown: unknown): string {
  if (!(thrown instanceof ShieldError)) throw thrown;
  const code = thrown.code === "invalid_json" ? ERROR_CODES.parse : ERROR_CODES.invalidRequest;
  return errorText(salvageId(bytes.toString(), "request"), code, toProblem(thrown).detail);
}

export function notificationText(method: string, params?: object): string {
  return JSON.stringify({ jsonrpc: "2.0", method, params });
}
