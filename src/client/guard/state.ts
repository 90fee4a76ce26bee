// What the steps of one guarded call share: its state, the application's callbacks, and the error that ends it.
import type { DecisionReply, Stage } from "../../api/decisions.js";
import { within } from "../deadline.js";
import { GuardError, ServiceError } from "../errors.js";
import { copyArguments, copyResult } from "../json.js";
import { isGraphControl } from "./frameworks.js";
import type { DecisionService, GuardOptions } from "./options.js";

export interface GuardState<Context = unknown, Result = unknown> {
  service: DecisionService;
  options: GuardOptions<Context, Result> & { judgeTimeoutMs: number; approvalWaitSeconds: number };
  context: Context;
  signal: AbortSignal | undefined;
  /** The latest decision. */
  decision?: DecisionReply;
  /** Whether the handler has been started. */
  ran: boolean;
}

/** The agent sees the message of these statuses, since it can fix them by changing its call or by waiting. */
export const FIXABLE_STATUSES = [400, 413, 429];

function describeFailure(thrown: unknown, { signal, ran }: GuardState): GuardError {
  if (signal?.aborted) return new GuardError("aborted", "The call was cancelled", { cause: signal.reason });
  if (thrown instanceof GuardError) return thrown;
  const { code, status = 0, message } = thrown instanceof ServiceError ? thrown : new ServiceError("bad_reply", "");
  if (ran && status === 413) {
    const limit = code === "body_too_large" ? `${message}. ` : "";
    const advice = "Ask for less, such as a smaller page, range or file";
    return new GuardError("service_error", `It is too large to check. ${limit}${advice}`, { cause: thrown });
  }
  // A fault's path would quote the result's keys, and other messages name the service's address.
  const shown = !ran && code !== "bad_reply" && FIXABLE_STATUSES.includes(status);
  return new GuardError("service_error", shown ? message : `The policy check failed (${code})`, { cause: thrown });
}

/** The error that the guarded function throws. It starts by telling the agent whether the call had any effect. */
export function toGuardError(thrown: unknown, state: GuardState): GuardError {
  const { ran, decision } = state;
  const { code, message, cause } = describeFailure(thrown, state);
  const outcome = ran ? "The tool ran, but its result is withheld" : "The tool did not run";
  return new GuardError(code, `${outcome}. ${message}`, {
    ran,
    reason: decision?.reason,
    decisionId: decision?.decision_id,
    approvalId: decision?.approval?.id,
    ...(cause !== undefined && { cause }),
  });
}

/** Runs one of the application's callbacks. What it throws may hold anything, so it stays out of the message. */
export function runCallback<Value>(
  name: keyof GuardOptions,
  { signal, timeoutMs }: { signal: AbortSignal | undefined; timeoutMs?: number },
  callback: (signal: AbortSignal) => Value | PromiseLike<Value>,
): Promise<Value> {
  const error = (): Error => new Error(`It did not answer within ${timeoutMs} ms`);
  const timeout = timeoutMs === undefined ? undefined : { ms: timeoutMs, error };
  return within({ signal, timeout }, callback).catch((cause: unknown) => {
    if (isGraphControl(cause)) throw cause;
    throw new GuardError("callback_failed", `The guard's \`${name}\` failed`, { cause });
  });
}

/** Returns the content that the judge lets through. The judge gets a copy, so only a `redact` changes anything. */
export async function applyJudge(state: GuardState, stage: Stage, texts: string[], given: unknown): Promise<unknown> {
  const { options, signal } = state;
  let content = given;
  for (const policyText of new Set(texts)) {
    const judgement = await runCallback("judge", { signal, timeoutMs: options.judgeTimeoutMs }, async (stop) => {
      const answer = await options.judge?.({ stage, policyText, content: structuredClone(content), signal: stop });
      if (answer?.action === "pass" || answer?.action === "block") return answer;
      if (answer?.action === "redact" && answer.content !== undefined) return answer;
      throw new TypeError("A judge returns the `action` pass or block, or redact with a `content`");
    });
    if (judgement.action === "block") {
      throw new GuardError(
        "blocked",
        `The ${stage === "input" ? "arguments break" : "result breaks"} the policy's rules`,
      );
    }
    if (judgement.action === "redact") content = (stage === "input" ? copyArguments : copyResult)(judgement.content);
  }
  return content;
}
