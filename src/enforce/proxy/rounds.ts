// Under MCP 2026-07-28 a call can take several requests. One is answered with `input_required`, and the client repeats it
// with the input. These rounds belong to one run of the guard, so the call is decided and charged once.
import { isLaterRound } from "../../api/mcp.js";
import { canonicalJson, type Json, sha256 } from "../../base/json.js";
import { responseText } from "./messages.js";
import { Cancelled, type ClientRequest } from "./request.js";
import type { McpSession, WaitingCall } from "./session.js";

/** How long a user has to give their input. */
export const INPUT_TIMEOUT_MS = 10 * 60_000;
/** Past this many in a session, the call that has waited longest is given up. */
const MAX_WAITING_CALLS = 1000;

/** What every round of a call must repeat. */
interface SameCall {
  tool: string;
  arguments: Json;
}

function roundKey({ channel }: ClientRequest, call: SameCall, requestState: Json | undefined): string {
  return sha256(canonicalJson([channel.caller, call.tool, call.arguments, requestState ?? null]));
}

/** Hands a later round to the call that waits for it. A forged, changed or repeated round is `unknown`. */
export function takeRound(
  { waitingCalls }: McpSession,
  request: ClientRequest,
  call: SameCall,
): "first" | "later" | "unknown" {
  const { params } = request.message;
  if (!isLaterRound(params)) return "first";
  const key = roundKey(request, call, params.requestState);
  const ofTool = [...waitingCalls].filter(({ tool }) => tool === call.tool);
  const waiting = ofTool.find((one) => one.key === key);
  waiting?.resume(request);
  if (waiting) return "later";
  // Input that nobody asked for, and that claims no state, is part of a new call.
  return ofTool.length === 0 && (params.requestState ?? null) === null ? "first" : "unknown";
}

export class Rounds {
  /** The request that the call's next answer goes to. */
  request: ClientRequest;
  hasAsked = false;
  readonly #session: McpSession;
  readonly #call: SameCall;
  readonly #controller = new AbortController();
  /** Aborted when the client cancels a round, or does not come back with its input. */
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(session: McpSession, first: ClientRequest, call: SameCall) {
    this.#session = session;
    this.#call = call;
    this.request = first;
    first.onCancel = () => this.#controller.abort();
  }

  /** Answers the current round with an `input_required` result that holds this state, and waits for the next round. */
  askForInput(result: string, requestState: Json | undefined): Promise<void> {
    const { waitingCalls } = this.#session;
    const { request } = this;
    this.hasAsked = true;
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      const stopWaiting = (): void => {
        clearTimeout(timer);
        waitingCalls.delete(waiting);
      };
      const waiting: WaitingCall = {
        tool: this.#call.tool,
        key: roundKey(request, this.#call, requestState),
        resume: (next) => {
          stopWaiting();
          this.request = next;
          next.onCancel = request.onCancel;
          resolve();
        },
        abandon: () => {
          stopWaiting();
          this.#controller.abort();
          reject(new Cancelled());
        },
      };
      const timer = setTimeout(waiting.abandon, INPUT_TIMEOUT_MS).unref();
      waitingCalls.add(waiting);
      if (waitingCalls.size > MAX_WAITING_CALLS) waitingCalls.values().next().value?.abandon();
      request.answer(responseText(request.id, "result", result));
    });
  }
}
