// The core of the proxy, which knows no transport. It sends each message to the code for its method, and pairs the
// server's responses with the client's requests.
import { randomUUID } from "node:crypto";
import { type MessageId, messageIdOf, methodKind } from "../../api/mcp.js";
import { toProblem } from "../../api/problems.js";
import { ShieldError } from "../../base/errors.js";
import { isObject } from "../../base/json.js";
import { withMembers } from "../../base/json-members.js";
import { quote } from "../../base/text.js";
import { GuardError, ServiceError } from "../../client/errors.js";
import { guardCall } from "./call.js";
import { isOwnQuestion } from "./confirm.js";
import { ACKNOWLEDGED, greet, LIST_CHANGED, listen, passRequest, subscriptionIn } from "./housekeeping.js";
import { listReadable, listTools } from "./lists.js";
import { ERROR_CODES, errorText, type Message, readServerMessage, salvageId } from "./messages.js";
import { Cancelled, type Channel, ClientRequest } from "./request.js";
import { checkReports, checkServerMessage, isReport, type JudgedMessages, type Shown } from "./server-messages.js";
import type { McpSession } from "./session.js";
import { listTasks, readTask } from "./tasks.js";

const MAX_OPEN_REQUESTS = 10_000;
const MAX_KEPT_ID_LENGTH = 100;

type Handler = (session: McpSession, request: ClientRequest) => Promise<void>;

const METHOD_HANDLERS = new Map<string, Handler>([
  ["initialize", greet],
  ["server/discover", greet],
  ["subscriptions/listen", listen],
  ["tools/list", listTools],
]);
const KIND_HANDLERS = {
  housekeeping: passRequest,
  list: listReadable,
  call: guardCall,
  read: guardCall,
  task: readTask,
  task_list: listTasks,
} satisfies Record<string, Handler>;

/**
 * Chooses the id that the server sees, so that no two requests ever share one. Otherwise a late, repeated or replayed
 * response would be checked by the rules of another request. An id is kept if it comes after all earlier ones, as a
 * counter's do, so no list of them is needed.
 */
class ServerIds {
  #lastNumber = Number.NEGATIVE_INFINITY;
  #lastText = "";

  next(id: MessageId): MessageId {
    // Some servers answer the id "7" as 7.
    const number = Number(id);
    const text = String(id).padStart(MAX_KEPT_ID_LENGTH);
    if (number > this.#lastNumber) this.#lastNumber = number;
    else if (Number.isNaN(number) && text > this.#lastText && text.length === MAX_KEPT_ID_LENGTH) this.#lastText = text;
    else return `proxied-${randomUUID()}`;
    return id;
  }
}

/** What the proxy passes on depends on the caller's role, so a shared cache must not serve it to another. */
function withPrivateCache(response: Message): Message {
  const { result, text } = response;
  if (!isObject(result) || result.cacheScope !== "public") return response;
  return { ...response, text: withMembers(text, ["result"], { cacheScope: '"private"' }) };
}

/** It serves one space of request ids: a stdio connection, an HTTP session, or a single HTTP request that has no session. */
export class Dispatcher {
  readonly session: McpSession;
  readonly #serverIds = new ServerIds();
  /** The open requests, by the client's id and by the server's. */
  readonly #requests = new Map<MessageId | undefined, ClientRequest>();
  readonly #byServerId = new Map<MessageId | undefined, ClientRequest>();
  /** The latest cancelled requests that the server has not answered. MCP forbids a client to use their ids again. */
  readonly #retiredIds = new Set<MessageId | undefined>();

  constructor(session: McpSession) {
    this.session = session;
  }

  /** Acts on a message of the client. For a request, it returns that request. */
  fromClient(message: Message, channel: Channel): ClientRequest | undefined {
    const { id, method } = message;
    if (method !== undefined && id !== undefined) return this.#open(message, id, method, channel);
    let forServer: string | undefined = message.text;
    if (method === "notifications/cancelled") forServer = this.#cancel(message);
    else if (isOwnQuestion(id)) {
      this.session.questions.get(id)?.(message);
      forServer = undefined;
    }
    if (forServer === undefined) channel.finish();
    else channel.toServer(forServer);
    return undefined;
  }

  /**
   * Takes messages of the server that arrived together, and gives what the client may see of each, if anything, in order
   * and as soon as it is known. Take all of that before passing more. With `judged`, none waits for the judge.
   */
  async *fromServer(texts: string[], channel: Channel, judged?: JudgedMessages): AsyncGenerator<Shown> {
    let reports: Message[] = [];
    const run = (check: (given: Channel) => Promise<Shown>): Promise<Shown> =>
      judged ? judged.unlessJudged(channel, check) : check(channel);
    for (const message of texts.map((text) => this.#read(text))) {
      if (message && isReport(message)) reports.push(message);
      else {
        if (reports.length > 0) yield await run((given) => checkReports(this.session, reports, given));
        reports = [];
        yield message ? await run(async (given) => [await this.#check(message, given)]) : [undefined];
      }
    }
    if (reports.length > 0) yield await run((given) => checkReports(this.session, reports, given));
  }

  #read(text: string): Message | undefined {
    try {
      return readServerMessage(text);
    } catch {
      this.session.proxy.logger.warn("dropped output of the server that is not one clear MCP message");
      const id = salvageId(text, "response");
      if (id === undefined) return undefined;
      return readServerMessage(errorText(id, ERROR_CODES.internal, "The server's response is malformed"));
    }
  }

  async #check(message: Message, channel: Channel): Promise<string | undefined> {
    if (message.method === ACKNOWLEDGED) {
      return this.#byServerId.get(subscriptionIn(message))?.onAcknowledged(message) ?? message.text;
    }
    if (message.method === LIST_CHANGED) this.session.listed = new Map();
    if (message.method !== undefined) return checkServerMessage(this.session, message, channel);
    this.session.ownRequests.get(message.id)?.(message);
    this.#retiredIds.delete(message.id);
    const request = this.#byServerId.get(message.id);
    // Any other response is a second one, or answers nothing that was sent, so no rules are known for it.
    return request?.phase === "forwarded" ? request.receive(withPrivateCache(message)) : undefined;
  }

  #open(message: Message, id: MessageId, method: string, channel: Channel): ClientRequest {
    const { openRequests } = this.session;
    const isReused = this.#requests.has(id) || this.#retiredIds.has(id);
    const newId = this.#serverIds.next(id);
    // The notices of a subscription quote its id, so that stays. Its response is sanitized, whatever it holds.
    const serverId = method === "subscriptions/listen" ? id : newId;
    const request = new ClientRequest(message, channel, serverId, (isUnanswered) => {
      if (isReused) return;
      this.#requests.delete(id);
      this.#byServerId.delete(serverId);
      openRequests.delete(request);
      if (isUnanswered && serverId === id) this.#retiredIds.add(id);
      // A server need never answer a cancelled request.
      if (this.#retiredIds.size > MAX_OPEN_REQUESTS) this.#retiredIds.delete(this.#retiredIds.values().next().value);
    });
    const kind = methodKind(method);
    if (isReused) {
      request.fail(ERROR_CODES.invalidRequest, "An earlier request with this id has not been answered; use a new id");
    } else if (openRequests.size >= MAX_OPEN_REQUESTS) {
      request.fail(ERROR_CODES.internal, `The server has left ${MAX_OPEN_REQUESTS} requests unanswered`);
    } else if (!kind) {
      request.fail(ERROR_CODES.unknownMethod, `The method ${quote(method)} is refused, because no policy covers it`);
    } else {
      this.#requests.set(id, request);
      this.#byServerId.set(serverId, request);
      openRequests.add(request);
      const handle = METHOD_HANDLERS.get(method) ?? KIND_HANDLERS[kind];
      handle(this.session, request).catch((error: unknown) => this.#report(request, error));
    }
    return request;
  }

  /** Gives the cancel for the server, unless the request has not reached it. */
  #cancel({ params, text }: Message): string | undefined {
    const id = messageIdOf({ id: params.requestId });
    // With no HTTP session, the cancel comes through another dispatcher than its request.
    const held = [...this.session.openRequests].filter(({ phase, message }) => phase === "held" && message.id === id);
    for (const request of held) request.cancel();
    const { serverId = id } = this.#requests.get(id) ?? {};
    this.#requests.get(id)?.cancel();
    if (held.length > 0) return undefined;
    return serverId === id ? text : withMembers(text, ["params"], { requestId: JSON.stringify(serverId) });
  }

  #report(request: ClientRequest, error: unknown): void {
    if (error instanceof Cancelled) return;
    if (error instanceof ShieldError) request.fail(ERROR_CODES.invalidParams, toProblem(error).detail);
    else if (error instanceof GuardError) request.fail(ERROR_CODES.refused, `The result is withheld. ${error.message}`);
    else {
      // Any other message could quote the server's output.
      const cause = error instanceof ServiceError ? error.message : (error as Error).name;
      this.session.proxy.logger.error({ method: request.message.method, error: cause }, "request failed");
      const isService = error instanceof ServiceError;
      const message = isService ? `The policy check failed (${error.code})` : "The server's response cannot be checked";
      request.fail(ERROR_CODES.internal, message);
    }
  }
}
