// Turns the server's JSON into what the sanitizer reads, and back. The guard sanitizes a call's own result; the functions
// at the end do the same for output that comes by another road.

import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { NO_TOOL } from "../../api/sanitize.js";
import { MAX_LISTED_TOOLS } from "../../api/usable-tools.js";
import { isObject, type Json } from "../../base/json.js";
import { entriesOf, isObjectText, itemsOf, memberAt, objectText, withMembers } from "../../base/json-members.js";
import { parseJson } from "../../base/strict-json.js";
import { GuardError } from "../../client/errors.js";
import { noticeItems, sanitizeOutput } from "../../client/guard/after-call.js";
import { documentTokens } from "../../sanitize/tokens.js";
import { base64Values } from "../../sanitize/values.js";
import { ERROR_CODES, errorText, idTextOf, type Message, responseText } from "./messages.js";
import type { Channel, ClientRequest } from "./request.js";
import type { McpSession } from "./session.js";

const LARGE_MEDIA_LENGTH = 16 * 1024;
/** The start of a stand-in for media, in base64. The zeros mark it as binary, and 0xff as no UTF-8. */
const STAND_IN_START = Buffer.concat([Buffer.alloc(47), Buffer.of(0xff)]).toString("base64");
const STAND_IN = new RegExp(`${STAND_IN_START}[\\w+/]{32}`, "g");

/** The members that steer the protocol. They are not scanned, since a rule for five digits would break an error's code. */
export interface ProtocolFields {
  [key: string]: true | ProtocolFields;
}

export function fields(...keys: string[]): ProtocolFields {
  return Object.fromEntries(keys.map((key) => [key, true]));
}

export const TASK_FIELDS = fields(
  ...["taskId", "status", "createdAt", "lastUpdatedAt", "ttl", "ttlMs", "pollInterval", "pollIntervalMs"],
);
export const META_FIELDS = fields(
  ...["related-task", "subscriptionId", "serverInfo"].map((name) => `io.modelcontextprotocol/${name}`),
  "progressToken",
);
export const RESULT_FIELDS: ProtocolFields = {
  ...fields("resultType", "isError", "cacheScope", "ttlMs"),
  _meta: META_FIELDS,
};
const ERROR_FIELDS = fields("code");
const TASK_STATUSES: unknown[] = ["working", "input_required", "completed", "failed", "cancelled"];

/** A tool's own `status` or `task` is output like any other. */
function resultFields(result: Json | undefined): ProtocolFields {
  const isTask = (value: Json | undefined): boolean => isObject(value) && TASK_STATUSES.includes(value.status);
  if (isTask(result)) return { ...RESULT_FIELDS, ...TASK_FIELDS };
  return isObject(result) && isTask(result.task) ? { ...RESULT_FIELDS, task: TASK_FIELDS } : RESULT_FIELDS;
}

/** Gives `json` the protocol fields that `source` has. From an empty source, that removes them. */
function withFieldsFrom(source: string, json: string, protocol: ProtocolFields): string {
  const members = new Map<string, string | undefined>(entriesOf(json));
  const sources = new Map(entriesOf(source));
  for (const [key, inner] of Object.entries(protocol)) {
    const member = members.get(key);
    if (inner === true) members.set(key, sources.get(key));
    else if (isObjectText(member)) members.set(key, withFieldsFrom(sources.get(key) ?? "{}", member, inner));
  }
  return objectText(members);
}

/** An object as the sanitizer's input, and the function that makes JSON text of the sanitizer's output. */
export interface Scannable<Text = string> {
  input: unknown;
  textOf(output: unknown): Text;
}

/**
 * Puts a few random bytes in place of each large image, sound or binary file, so that it does not count toward the
 * sanitizer's limit. The sanitizer runs no pattern over either, and a `field` rule removes the one as it would the other.
 */
function withoutMedia(json: string): { text: string; restore(sanitized: string): string } {
  const tokens = json.length > LARGE_MEDIA_LENGTH ? documentTokens(json) : undefined;
  const media = new Map<string, string>();
  let [text, at] = ["", 0];
  for (const [{ start, end }, { opaque, decoded }] of tokens ? base64Values(json, tokens) : []) {
    if (!opaque || decoded || end - start < LARGE_MEDIA_LENGTH) continue;
    const standIn = STAND_IN_START + randomBytes(24).toString("base64");
    media.set(standIn, json.slice(start, end));
    text += json.slice(at, start) + standIn;
    at = end;
  }
  const restore = (sanitized: string): string =>
    media.size === 0 ? sanitized : sanitized.replace(STAND_IN, (standIn) => media.get(standIn) ?? standIn);
  return { text: text + json.slice(at), restore };
}

export function scannable(given: string, protocol: ProtocolFields): Scannable {
  const { text: json, restore } = withoutMedia(given);
  const scanned = withFieldsFrom("{}", json, protocol);
  let input: unknown;
  try {
    input = parseJson(scanned, { at: "output", lenient: true });
  } catch {
    // Parsing would change it, as by rounding a number. The sanitizer reads JSON inside a string digit for digit.
    input = scanned;
  }
  function textOf(output: unknown): string {
    // A rule may have replaced the whole string, so this throws unless it is still JSON.
    if (typeof output === "string") JSON.parse(output);
    return restore(withFieldsFrom(json, typeof output === "string" ? output : JSON.stringify(output), protocol));
  }
  return { input, textOf };
}

/** For the list in a tool's result, in a resource and in a prompt, the item that carries a text. */
const TEXT_ITEMS: Record<string, (text: string) => object> = {
  content: (text) => ({ type: "text", text }),
  contents: (text) => ({ uri: "shield-pdp:notice", mimeType: "text/plain", text }),
  messages: (text) => ({ role: "user", content: { type: "text", text } }),
};

/** Tells the agent that a result was changed. A finished task holds its result as a member. */
function withNotice(result: string): string {
  for (const path of [[], ["result"]]) {
    for (const [key, toItem] of Object.entries(TEXT_ITEMS)) {
      const list = memberAt(result, ...path, key);
      if (!list?.startsWith("[")) continue;
      const items = itemsOf(list);
      const notices = noticeItems(items.length > 0, memberAt(result, ...path, "structuredContent"));
      const added = notices.map(({ text }) => JSON.stringify(toItem(text)));
      return withMembers(result, path, { [key]: `[${[...items, ...added].join(",")}]` });
    }
  }
  return result;
}

/** A response's result or error. The new response has no other member, since the sanitizer would not have seen it. */
export function scannableResponse(response: Message): Scannable {
  const part = isObject(response.error) ? "error" : "result";
  const json = memberAt(response.text, part) ?? "null";
  const { input, textOf } = scannable(json, part === "error" ? ERROR_FIELDS : resultFields(response.result));
  const shown = (output: unknown): string =>
    isDeepStrictEqual(output, input) ? textOf(output) : withNotice(textOf(output));
  return { input, textOf: (output) => responseText(idTextOf(response), part, shown(output)) };
}

/** One name past the limit is kept, which shows that the set is incomplete. */
export function noteRun({ toolsRun }: McpSession, tool: string): void {
  if (toolsRun.size <= MAX_LISTED_TOOLS) toolsRun.add(tool);
}

/**
 * The tools whose rules apply to a message that names no tool: all that have run, since a tool can log after it returns.
 * Before the first call, only the global rules apply.
 */
export function toolsThatMaySpeak({ toolsRun }: McpSession): string[] {
  if (toolsRun.size > MAX_LISTED_TOOLS) throw new GuardError("unenforceable", "Too many different tools have run");
  return toolsRun.size > 0 ? [...toolsRun] : [NO_TOOL];
}

/** Applies the rules of each tool in turn. It gives undefined if none has any, and throws if the output is withheld. */
export async function sanitizeAs<Text>(
  { proxy }: McpSession,
  { caller, onJudge }: Channel,
  tools: string[],
  prepare: () => Scannable<Text>,
): Promise<Text | undefined> {
  const { service } = proxy.backend;
  const { sanitized, asks_judge } = await service.usableTools({ ...caller, tools });
  if (sanitized.length === 0) return undefined;
  if (asks_judge) onJudge?.();
  const { input, textOf } = prepare();
  let output = input;
  for (const tool of sanitized) ({ output } = await sanitizeOutput(service, { ...caller, tool }, output));
  return textOf(output);
}

export async function sanitizeResponse(
  session: McpSession,
  channel: Channel,
  tools: string[],
  response: Message,
): Promise<string> {
  return (await sanitizeAs(session, channel, tools, () => scannableResponse(response))) ?? response.text;
}

/** The response to a request that ran no tool. If it cannot be sanitized, only its error's code is passed on. */
export async function sanitizeWithoutTool(
  session: McpSession,
  request: ClientRequest,
  response: Message,
): Promise<string> {
  try {
    return await sanitizeResponse(session, request.channel, toolsThatMaySpeak(session), response);
  } catch {
    const code = isObject(response.error) ? Number(response.error.code) : ERROR_CODES.internal;
    return errorText(request.id, code, "The server answered with an error, whose text is withheld");
  }
}

/** Tries each half of a batch that was refused, so that only the guilty items are lost. */
export async function inHalves<Item, Shown>(
  items: Item[],
  check: (half: Item[]) => Promise<Shown[]>,
): Promise<Shown[]> {
  const middle = items.length / 2;
  return [...(await check(items.slice(0, middle))), ...(await check(items.slice(middle)))];
}

export const DESCRIPTION_KEYS = ["instructions", "title", "description", "default"];
/** A resource's name and URI are data, such as the title of a note. A tool's or a prompt's name is how it is called. */
export const RESOURCE_KEYS = [...DESCRIPTION_KEYS, "name", "uri", "uriTemplate"];

const WITHHELD = "[REDACTED]";

/** A string that the rules block is replaced, so that it does not take the rest of a list with it. */
async function sanitizeStrings(
  session: McpSession,
  channel: Channel,
  tool: string,
  texts: string[],
): Promise<string[]> {
  try {
    // Prose rules are about results. Connecting and listing the tools must not wait for a model.
    const call = { ...channel.caller, tool, skip_judge: tool === NO_TOOL || undefined };
    const { output } = await sanitizeOutput(session.proxy.backend.service, call, texts);
    return output as string[];
  } catch (error) {
    if (!(error instanceof GuardError)) throw error;
    if (texts.length === 1 || error.code !== "blocked" || error.cause) return texts.map(() => WITHHELD);
    return inHalves(texts, (half) => sanitizeStrings(session, channel, tool, half));
  }
}

/**
 * Sanitizes the text in which a server describes things: the strings under `keys`, at any depth. Only strings are scanned,
 * since a rule for the field `password` would break a schema with such a property. JSON that is left alone keeps its text.
 */
export async function sanitizeDescriptions(
  session: McpSession,
  channel: Channel,
  tools: string[],
  json: string,
  keys = DESCRIPTION_KEYS,
): Promise<string> {
  const isScanned = (key: string, value: unknown): value is string => typeof value === "string" && keys.includes(key);
  const found = new Set<string>();
  const parsed = JSON.parse(json, (key, value) => {
    if (isScanned(key, value)) found.add(value);
    return value;
  });
  if (found.size === 0) return json;

  const given = [...found];
  let texts = given;
  const { sanitized } = await session.proxy.backend.service.usableTools({ ...channel.caller, tools });
  for (const tool of sanitized) texts = await sanitizeStrings(session, channel, tool, texts);
  const changes = new Map(
    given.map((text, index) => [text, texts[index]] as const).filter(([from, to]) => from !== to),
  );
  if (changes.size === 0) return json;
  return JSON.stringify(parsed, (key, value) => {
    if (!isScanned(key, value) || !changes.has(value)) return value;
    // A redacted default would be sent back to the server as if it were the real value.
    return key === "default" ? undefined : changes.get(value);
  });
}
