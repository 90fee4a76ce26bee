// The server's own notifications and requests. They pass, with their text sanitized.

import { entriesOf, memberAt, objectText } from "../../base/json-members.js";
import { GuardError } from "../../client/errors.js";
import { ERROR_CODES, errorText, idTextOf, type Message } from "./messages.js";
import type { Channel } from "./request.js";
import {
  fields,
  inHalves,
  META_FIELDS,
  type ProtocolFields,
  RESULT_FIELDS,
  type Scannable,
  sanitizeAs,
  sanitizeDescriptions,
  scannable,
  TASK_FIELDS,
  toolsThatMaySpeak,
} from "./sanitizing.js";
import type { McpSession } from "./session.js";
import { isTaskNotice, takeTaskNotice } from "./tasks.js";

/** These hold only ids, and names that the client or a list has given. */
const UNSCANNED_METHODS = new Set([
  "ping",
  "roots/list",
  "tasks/get",
  "tasks/result",
  "tasks/list",
  "tasks/cancel",
  "notifications/cancelled",
  "notifications/elicitation/complete",
  "notifications/resources/updated",
  "notifications/resources/list_changed",
  "notifications/prompts/list_changed",
  "notifications/tools/list_changed",
]);

const NOTIFICATION_FIELDS = { ...fields("progressToken", "progress", "total", "level"), _meta: META_FIELDS };
/** A form's schema and a sign-in URL would not work once redacted. The form's descriptions are sanitized apart. */
const REQUEST_FIELDS = fields("maxTokens", "temperature", "task", "mode", "requestedSchema", "url", "elicitationId");

/** An `input_required` result, whose requests keep the same fields as requests that the server sends itself. */
export function scannableInputRequests(result: string): Scannable {
  const requests = [...entriesOf(memberAt(result, "inputRequests") ?? "{}")];
  const each: ProtocolFields = { method: true, params: REQUEST_FIELDS };
  const inputRequests = Object.fromEntries(requests.map(([key]) => [key, each]));
  return scannable(result, { ...RESULT_FIELDS, requestState: true, inputRequests });
}

function hasText({ params }: Message, protocol: ProtocolFields): boolean {
  return Object.keys(params).some((key) => key === "_meta" || !Object.hasOwn(protocol, key));
}

/** The new message has no other member, since the sanitizer would not have seen it. */
function withParams(message: Message, params: string): string {
  return objectText(
    Object.entries({ jsonrpc: '"2.0"', id: idTextOf(message), method: JSON.stringify(message.method), params }),
  );
}

/** A log line or a report of progress. A server may send thousands at once. */
export function isReport(message: Message): boolean {
  const { id, method } = message;
  const isOne = method === "notifications/message" || method === "notifications/progress";
  return isOne && id === undefined && hasText(message, NOTIFICATION_FIELDS);
}

/** What the client may see of each of several messages, in their order. */
export type Shown = (string | undefined)[];

/** Sanitizes many reports in one request. */
export async function checkReports(session: McpSession, reports: Message[], channel: Channel): Promise<Shown> {
  if (reports.length === 1) return [await checkServerMessage(session, reports[0] as Message, channel)];
  function prepare(): Scannable<string[]> {
    const each = reports.map(({ text }) => scannable(memberAt(text, "params") ?? "{}", NOTIFICATION_FIELDS));
    return {
      input: each.map(({ input }) => input),
      textOf: (output) =>
        each.map(({ textOf }, at) => withParams(reports[at] as Message, textOf((output as unknown[])[at]))),
    };
  }
  try {
    return (await sanitizeAs(session, channel, toolsThatMaySpeak(session), prepare)) ?? reports.map(({ text }) => text);
  } catch (error) {
    // A judge that failed would fail for each half too, and as slowly.
    if (error instanceof GuardError && error.cause) return reports.map(() => undefined);
    return inHalves(reports, (half) => checkReports(session, half, channel));
  }
}

/** Past this many checks that wait for the judge, the server's output waits too. */
const MAX_JUDGED = 64;

/** Lets a server's other messages pass those that wait for the judge. For a stream that many calls share. */
export class JudgedMessages {
  readonly #session: McpSession;
  readonly #deliveries: Promise<void>[] = [];

  constructor(session: McpSession) {
    this.#session = session;
  }

  /** Gives what the check gives, unless that needs the judge. Its messages are then sent when they are ready, in order. */
  async unlessJudged(channel: Channel, check: (channel: Channel) => Promise<Shown>): Promise<Shown> {
    let checked!: Promise<Shown>;
    const shown = await new Promise<Shown | undefined>((resolve, reject) => {
      checked = check({ ...channel, onJudge: () => resolve(undefined) });
      checked.then(resolve, reject);
    });
    if (shown) return shown;
    this.#deliveries.push(
      Promise.all([checked.catch(() => []), this.#deliveries.at(-1)]).then(([texts]) => {
        for (const text of texts) if (text !== undefined && !this.#isLateProgress(text)) channel.toClient(text);
        this.#deliveries.shift();
      }),
    );
    if (this.#deliveries.length >= MAX_JUDGED) await this.#deliveries[0];
    return [];
  }

  /** MCP forbids a report of progress on a request that has been answered. */
  #isLateProgress(text: string): boolean {
    if (memberAt(text, "method") !== '"notifications/progress"') return false;
    const token = JSON.parse(memberAt(text, "params", "progressToken") ?? "null");
    return ![...this.#session.openRequests].some(({ message }) => Object(message.params._meta).progressToken === token);
  }
}

/** Gives the message that the client may see. A request that is withheld is answered with an error. */
export async function checkServerMessage(
  session: McpSession,
  message: Message,
  channel: Channel,
): Promise<string | undefined> {
  const { method = "", text } = message;
  const id = idTextOf(message);
  const isOfTask = isTaskNotice(message);
  const ownFields = isOfTask ? TASK_FIELDS : id === undefined ? NOTIFICATION_FIELDS : REQUEST_FIELDS;
  const protocol = { ...ownFields, _meta: META_FIELDS };
  if (!isOfTask && (!hasText(message, protocol) || UNSCANNED_METHODS.has(method))) return text;
  try {
    const prepare = (): Scannable => scannable(memberAt(text, "params") ?? "{}", protocol);
    const tools = isOfTask ? await takeTaskNotice(session, message) : toolsThatMaySpeak(session);
    if (!tools) return undefined;
    let params = await sanitizeAs(session, channel, tools, prepare);
    if (params === undefined) return text;
    if (method === "elicitation/create") params = await sanitizeDescriptions(session, channel, tools, params);
    return withParams(message, params);
  } catch {
    session.proxy.logger.warn({ method }, "withheld a message of the server, which is blocked or cannot be sanitized");
    if (id !== undefined) channel.toServer(errorText(id, ERROR_CODES.refused, "The policy withholds this request"));
    return undefined;
  }
}
