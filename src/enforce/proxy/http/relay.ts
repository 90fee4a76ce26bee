// One HTTP request of the client, and the request to the server that it leads to.

import type { IncomingMessage } from "node:http";
import { clientCapabilitiesIn, methodKind } from "../../../api/mcp.js";
import { messageOf, orNothing, ShieldError } from "../../../base/errors.js";
import { readAtMost } from "../../../base/files.js";
import { isObject } from "../../../base/json.js";
import type { Dispatcher } from "../dispatcher.js";
import { announceChanges } from "../housekeeping.js";
import { ERROR_CODES, errorText, MAX_MESSAGE_BYTES, type Message, responseText, TOO_LARGE } from "../messages.js";
import type { Channel, ClientRequest, DecidedCall } from "../request.js";
import { clampedHeaders, type Headers, only, TO_CLIENT, TO_SERVER } from "./headers.js";
import { EVENT_STREAM, type Reply, streamParts } from "./reply.js";
import { badGateway, type Upstream, type UpstreamRequest } from "./upstream.js";

interface RelayOptions {
  incoming: IncomingMessage;
  reply: Reply;
  caller: Channel["caller"];
  dispatcher: Dispatcher;
  upstream: Upstream;
  /** Is told the server's status and headers before the client is. */
  onServerReply(status: number, headers: Headers): void;
}

/** Whether an error reply to this request could quote a tool's output, or leaves a subscription to the proxy. */
function needsReading(request: ClientRequest | undefined): boolean {
  const method = request?.message.method ?? "ping";
  return method === "subscriptions/listen" || !["housekeeping", "list"].includes(methodKind(method) ?? "");
}

function isStream(headers: Headers): boolean {
  return String(headers["content-type"]).toLowerCase().startsWith(EVENT_STREAM);
}

/** The JSON-RPC error in the body of an error reply, which often has no id, and may be a page for people. */
function errorIn(body: Buffer, status: number): string {
  const error = orNothing(() => JSON.parse(body.toString()).error);
  if (isObject(error)) return JSON.stringify(error);
  return JSON.stringify({ code: ERROR_CODES.internal, message: `The server answered with HTTP status ${status}` });
}

export class Relay implements Channel {
  readonly caller: Channel["caller"];
  readonly #options: RelayOptions;
  readonly #reply: Reply;
  readonly #closed = new AbortController();
  #message: Message | undefined;
  #request: ClientRequest | undefined;
  /** Whether the client can ask for the rest of this stream with a GET, on which the response would then arrive. */
  #isResumable = false;

  constructor(options: RelayOptions) {
    this.caller = options.caller;
    this.#options = options;
    this.#reply = options.reply;
  }

  /** `message` is the body of a POST. A GET or a DELETE has none. */
  start(message: Message | undefined): void {
    this.#message = message;
    if (message) this.#request = this.#options.dispatcher.fromClient(message, this);
    else this.toServer(undefined);
    this.#reply.onClose(() => {
      if (!this.#isResumable) this.#request?.cancel();
      this.#closed.abort();
    });
  }

  toClient(text: string): void {
    this.#reply.send({ event: "message", data: text });
  }

  finish(text?: string, errorCode?: number): void {
    // In the earlier revisions, a 404 would say that the session has ended.
    const isModern = clientCapabilitiesIn(this.#message?.params ?? {}) !== undefined;
    if (isModern && errorCode === ERROR_CODES.unknownMethod) this.#reply.status = 404;
    const isRequest = this.#message?.method !== undefined && this.#message.id !== undefined;
    if (!isRequest) this.#reply.status = 202;
    // A request must get JSON or a stream, and one that was cancelled gets no message.
    else if (text === undefined && this.#reply.isOpen) this.#reply.startStream();
    this.#reply.end(text);
  }

  toServer(text: string | undefined, call?: DecidedCall): void {
    this.#relay(text, call).catch((error: unknown) => {
      if (!this.#reply.isOpen) return;
      this.#options.dispatcher.session.proxy.logger.error({ error: messageOf(error) }, "the MCP server failed");
      const isKnown = error instanceof ShieldError;
      if (isKnown) this.#isResumable = false;
      const message = isKnown ? error.message : "The MCP server cannot be reached, or broke off its reply";
      this.#reply.status = 502;
      this.#reply.end(this.#isResumable ? undefined : errorText(this.#request?.id, ERROR_CODES.internal, message));
    });
  }

  async askForList(text: string, signal: AbortSignal): Promise<void> {
    const { dispatcher, upstream } = this.#options;
    const outgoing = this.#outgoing("POST", text);
    const kept = Object.entries(outgoing.headers ?? {}).filter(([name]) => !/^mcp-(?:name|param-.*)$/.test(name));
    const sent = Object.fromEntries(kept.map(([name, value]) => [name, name === "mcp-method" ? "tools/list" : value]));
    const { headers, body } = await upstream.send({ ...outgoing, headers: sent, signal });
    const take = async (texts: string[]): Promise<void> => {
      for await (const shown of dispatcher.fromServer(texts, this.#sideChannel())) {
        for (const message of shown) if (message !== undefined) this.toClient(message);
      }
    };
    if (isStream(headers)) {
      for await (const parts of streamParts(body)) await take(parts.flatMap(({ data }) => data || []));
    } else await take([new TextDecoder().decode(await readAtMost(body, MAX_MESSAGE_BYTES))]);
  }

  /** The same channel, for what the proxy sends the server on its own account while it reads this reply. */
  #sideChannel(): Channel {
    const toServer = (text: string): void => this.#options.upstream.tell(this.#outgoing("POST", text));
    return { caller: this.caller, toServer, toClient: (text) => this.toClient(text), finish: () => {} };
  }

  #outgoing(method: string, body: string | undefined, call?: DecidedCall): UpstreamRequest {
    const { incoming, dispatcher } = this.#options;
    const given = only(TO_SERVER, incoming.headers);
    const headers = {
      ...given,
      ...(call && clampedHeaders(given, call, dispatcher.session.proxy.definitions.get(call.name))),
      ...(body !== undefined && { "content-type": "application/json", accept: `application/json, ${EVENT_STREAM}` }),
    };
    return { method, headers, body, signal: this.#closed.signal };
  }

  async #relay(text: string | undefined, call: DecidedCall | undefined): Promise<void> {
    const { upstream, incoming } = this.#options;
    const { status, headers, body } = await upstream.send(this.#outgoing(incoming.method ?? "", text, call));
    // The client would take a 401 for the proxy's.
    if (status === 401) {
      body.destroy();
      throw badGateway("The MCP server answered with HTTP status 401; check `--token-env` and `--header-env`");
    }
    this.#options.onServerReply(status, headers);
    Object.assign(this.#reply, { status, headers: only(TO_CLIENT, headers) });
    if (status === 200 && isStream(headers)) return this.#relayStream(body);
    const bytes = await readAtMost(body, MAX_MESSAGE_BYTES);
    if (!bytes) throw badGateway(`The server's response ${TOO_LARGE}`);
    return this.#relayBody(status, bytes);
  }

  async #relayStream(body: AsyncIterable<Uint8Array>): Promise<void> {
    const { dispatcher, incoming } = this.#options;
    const channel = this.#sideChannel();
    this.#reply.startStream();
    if (incoming.method === "GET") this.#reply.onClose(announceChanges(dispatcher.session, this));
    for await (const parts of streamParts(body)) {
      const checked = dispatcher.fromServer(
        parts.flatMap(({ data }) => data || []),
        channel,
      );
      const shown: (string | undefined)[] = [];
      for (const part of parts) {
        if (part.data && shown.length === 0) shown.push(...(await checked.next()).value);
        // An event with no data only gives the client an id to resume from.
        const data = part.data && shown.shift();
        if (data !== undefined || part.data === undefined) this.#reply.send({ ...part, data });
        if (part.id && data !== undefined && incoming.headers["mcp-session-id"]) this.#isResumable = true;
      }
      await this.#reply.drained();
    }
    if (this.#request?.phase === "forwarded" && !this.#isResumable) throw badGateway("The MCP server sent no response");
    this.#end();
  }

  /** The server has no more to say. The proxy may still keep a subscription open. */
  #end(answer?: string): void {
    if (this.#request?.phase === "held") this.#reply.keepAlive();
    else this.#reply.end(answer);
  }

  async #relayBody(status: number, body: Buffer): Promise<void> {
    const request = this.#request;
    if (status >= 400 && status < 500 && !needsReading(request)) {
      // A client tells the server's revision from such a body.
      return this.#reply.endWith(
        request ? body.toString().replace(JSON.stringify(request.serverId), () => request.id ?? "null") : body,
      );
    }
    if (!request) return this.#reply.end();
    const text =
      status < 300
        ? new TextDecoder().decode(body)
        : responseText(JSON.stringify(request.serverId), "error", errorIn(body, status));
    const [answer] = (await this.#options.dispatcher.fromServer([text], this.#sideChannel()).next()).value;
    if (request.phase === "forwarded") throw badGateway("The MCP server sent no response");
    this.#end(answer);
  }
}
