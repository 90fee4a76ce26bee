// What the proxy remembers: once for the whole process, and for each client's session.
import type { Logger } from "pino";
import type { JsonObject } from "../../base/json.js";
import type { DecideRequest, WithRoles } from "../../client/requests.js";
import type { Backend } from "../backend.js";
import type { Message } from "./messages.js";
import type { ClientRequest } from "./request.js";

interface ProxyOptions {
  backend: Backend;
  logger: Logger;
  /** The prefix of the tools' names in the policy. */
  server: string | undefined;
  approvalWaitSeconds: number;
  /** The command that reviews and accepts a tool which differs from its pin. */
  reviewCommand?: string;
}

export interface McpProxy extends ProxyOptions {
  /** Each tool as the server last listed it, by its own name. */
  definitions: Map<string, JsonObject>;
  pins?: Promise<Map<string, string>> | undefined;
  /** The signature that the policy file had when `pins` were asked for. */
  pinsSignature?: string | undefined;
  /** These are called after each change of policy. */
  policyListeners: Set<() => void>;
}

export function createProxy(options: ProxyOptions): McpProxy {
  const proxy: McpProxy = { ...options, definitions: new Map(), policyListeners: new Set() };
  function changed(): void {
    proxy.pins = undefined;
    for (const listener of proxy.policyListeners) listener();
  }
  options.backend.watchPolicy({ changed, logger: options.logger });
  return proxy;
}

/** The digests of the definitions that a server has listed under each name. */
export type ListedDigests = Map<string, Set<string>>;

/** A call of MCP 2026-07-28 that has asked the client for input, and waits for the request that brings it. */
export interface WaitingCall {
  tool: string;
  /** A digest of the caller, the call and the `requestState` that the client was given. */
  key: string;
  resume(request: ClientRequest): void;
  abandon(): void;
}

/** An MCP task, with the tool that started it by the server's name and the policy's. */
export interface StartedTask {
  name: string;
  tool: string;
  /** The call, for as long as its output has still to be remembered. */
  remembersAs?: WithRoles<DecideRequest> | undefined;
  remembers?: "required" | "optional" | undefined;
}

/** A session is a stdio connection or an HTTP session. Over HTTP, a caller's requests with no session share one. */
export class McpSession {
  readonly proxy: McpProxy;
  /** From `initialize`: whether the client can show a form, and whether the server has tools. */
  canElicit = false;
  hasTools = false;
  /** The lowest level of log that the client wants. Undefined unless the server has declared that it logs. */
  logLevel: unknown;
  readonly openRequests = new Set<ClientRequest>();
  /** The oldest comes first. */
  readonly waitingCalls = new Set<WaitingCall>();
  /** The proxy's own requests to the client, by id, each with the function that takes its response. */
  readonly questions = new Map<string, (response: Message) => void>();
  /** The policy's names for the tools that have run. Their rules apply to a message that names no tool. */
  readonly toolsRun = new Set<string>();
  /** By the server's id for each. */
  readonly tasks = new Map<string, StartedTask>();
  /** The tools that this client was shown with the server's own `outputSchema`. */
  readonly strictlyListed = new Set<string>();
  /** It starts afresh with each list, and when the server announces a change. */
  listed: ListedDigests = new Map();
  /** The proxy's own list of the tools while it is under way, and its requests to the server, as in `questions`. */
  ownListing: Promise<ListedDigests | undefined> | undefined;
  readonly ownRequests = new Map<unknown, (response: Message) => void>();

  constructor(proxy: McpProxy) {
    this.proxy = proxy;
  }

  /** Cancels every call that has not reached the server, or that is between two rounds. */
  cancelWaiting(): void {
    for (const request of this.openRequests) if (request.phase === "held") request.cancel();
    for (const call of this.waitingCalls) call.abandon();
  }
}
