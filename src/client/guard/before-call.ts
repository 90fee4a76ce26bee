// The steps before the handler: the decision, the judge, a person's answer and the token.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { ApprovalStatus } from "../../api/approvals.js";
import type { DecisionReply, ReportedAction } from "../../api/decisions.js";
import { GuardError, ServiceError } from "../errors.js";
import { callerAndTool, type DecideRequest, type WithRoles } from "../requests.js";
import { checkDecision, expectReply, isHandedToUser, type Obligations } from "./obligations.js";
import type { ConfirmAnswer, ConfirmRequest, PendingApproval } from "./options.js";
import { applyJudge, type GuardState, runCallback } from "./state.js";

/** What a load balancer answers when it has lost the service's reply. */
const GATEWAY_FAILURES = [502, 504];
/** The longest that the service holds a reply. */
const MAX_WAIT_SECONDS = 30;
/** A replica that is shutting down answers at once, and must not be asked in a tight loop. */
const PAUSE_MS = 100;
/** What could hide part of a target, or break its line. */
const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

function isLostReply(error: unknown): boolean {
  if (!(error instanceof ServiceError)) return false;
  return error.code === "unreachable" || error.code === "timeout" || GATEWAY_FAILURES.includes(error.status ?? 0);
}

export interface Authorization {
  /** The call, with exactly the arguments that were decided. */
  call: WithRoles<DecideRequest>;
  decision: DecisionReply;
  obligations: Obligations;
  hasExpired(): boolean;
}

/** Asks for a decision, and once more if the reply is lost. Both requests have one `call_id`, so only one is charged. */
async function decideWithRetry(
  { service, signal }: GuardState,
  request: WithRoles<DecideRequest>,
): Promise<DecisionReply> {
  const call_id = randomUUID();
  const ask = (): Promise<DecisionReply> => service.decide({ ...request, call_id }, { signal });
  try {
    return await ask();
  } catch (error) {
    if (isLostReply(error)) return ask();
    throw error;
  }
}

/**
 * Measures the seconds since just before the request, so the service's clock need not agree with ours. It reads both
 * local clocks, since the wall clock can be set back and the monotonic clock stops while the machine sleeps.
 */
function stopwatch(): () => number {
  const [wall, steady] = [Date.now(), performance.now()];
  return () => Math.max(Date.now() - wall, performance.now() - steady) / 1000;
}

async function decide(state: GuardState, asked: WithRoles<DecideRequest>): Promise<Authorization> {
  const elapsed = stopwatch();
  const decision = await decideWithRetry(state, asked);
  state.decision = decision;
  const obligations = checkDecision(decision, state.options.judge !== undefined);
  const call = { ...asked, arguments: obligations.rewritten ?? asked.arguments };
  return { call, decision, obligations, hasExpired: () => elapsed() >= decision.ttl_seconds };
}

async function verify({ service, options, signal }: GuardState, { call, decision }: Authorization): Promise<void> {
  const { token, decision_id } = decision;
  if (token === undefined) return;
  const covered = { ...callerAndTool(call), arguments: call.arguments };
  const reply = await service.verify({ ...covered, token, audience: options.audience }, { signal });
  if (reply.valid === false) throw new GuardError("not_verified", reply.reason.message);
  expectReply(reply.valid === true && reply.decision_id === decision_id, "valid");
}

export function notApproved(id: string, status: Exclude<ApprovalStatus, "approved">): GuardError {
  const messages = {
    pending: `It needs approval. Repeat the same call once a person has approved ${id}`,
    rejected: "A person rejected this call",
    expired: "Its approval expired",
    used: "An identical call has used its approval",
  };
  expectReply(Object.hasOwn(messages, status), "status");
  return new GuardError(`approval_${status}`, messages[status]);
}

/** Returns only when the approval has been given. */
async function awaitApproval({ service, options, signal }: GuardState, id: string): Promise<void> {
  const deadline = performance.now() + options.approvalWaitSeconds * 1000;
  for (let left = options.approvalWaitSeconds; left > 0; left = (deadline - performance.now()) / 1000) {
    const { status } = await service.getApproval(id, { wait: Math.min(Math.ceil(left), MAX_WAIT_SECONDS), signal });
    if (status === "approved") return;
    if (status !== "pending") throw notApproved(id, status);
    await sleep(PAUSE_MS, undefined, { signal });
  }
  throw notApproved(id, "pending");
}

/** What a question says of the call's unknown targets. A yes is kept only if the call has a task and the service hears it. */
export function aboutTargets(
  { unknown_targets: unknownTargets }: DecisionReply,
  isYesKept: boolean,
): Pick<ConfirmRequest, "unknownTargets" | "warning"> {
  if (!unknownTargets?.length) return {};
  const quoted = unknownTargets.map((target) => JSON.stringify(target)).join(", ");
  const listed = quoted.replace(HIDDEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
  const them = unknownTargets.length === 1 ? "it" : "them";
  const covers = isYesKept ? `${them} for this tool until the task ends` : "this call only";
  const origin = `The agent may have taken ${them} from a stranger's text`;
  return {
    unknownTargets,
    warning: `As far as the policy can tell, you did not write ${listed}. ${origin}. A yes covers ${covers}.`,
  };
}

function askSubject(
  { options, context, signal }: GuardState,
  call: WithRoles<DecideRequest>,
  decision: DecisionReply,
): Promise<ConfirmAnswer> {
  // The callback gets copies, so that it cannot change what runs.
  const shown = structuredClone({
    tool: call.tool,
    arguments: call.arguments as Record<string, unknown>,
    action: decision.action as ReportedAction,
    reason: decision.reason,
    ...aboutTargets(decision, !!call.task_id),
    approval: decision.approval as PendingApproval,
  });
  return runCallback("confirm", { signal }, async (stop) => {
    const answer = await options.confirm?.({ ...shown, signal: stop }, context);
    if (answer === undefined || answer === "declined" || typeof answer === "boolean") return answer;
    throw new TypeError("It must return true, false, `declined`, or undefined if the user could not be asked");
  });
}

/** Returns true if the call is approved, and false if it must wait for an approver. Throws if the subject says no. */
async function confirmWithSubject(
  state: GuardState,
  call: WithRoles<DecideRequest>,
  decision: DecisionReply,
): Promise<boolean> {
  const { service, options, signal } = state;
  const { approval, action_digest } = decision;
  if (approval?.confirm !== true || !options.confirm) return false;
  const answer = await askSubject(state, call, decision);
  if (answer === undefined) return false;
  if (answer === "declined") {
    const advice = `Do not repeat the call unless you are told that ${approval.id} is approved`;
    throw new GuardError("approval_pending", `It needs approval, and the client declined the question. ${advice}`);
  }

  const verdict = { action_digest, on_behalf_of: call.subject };
  const refusal = await service[answer ? "approve" : "reject"](approval.id, verdict, { signal }).then(
    () => undefined,
    (error: unknown) => {
      // While the subject was thinking, the approval may have been settled, or its rule may have lost `confirm`.
      if (error instanceof ServiceError && ["approval_settled", "forbidden"].includes(error.code)) return error;
      throw error;
    },
  );
  if (!answer) throw notApproved(approval.id, "rejected");
  if (!refusal) return true;
  const { status } = await service.getApproval(approval.id, { signal });
  if (status === "approved" || status === "pending") return status === "approved";
  throw notApproved(approval.id, status);
}

/** Returns once the call may run. It asks for a new decision at most twice: after a judge's edit, and after approval. */
export async function authorize(state: GuardState, first: WithRoles<DecideRequest>): Promise<Authorization> {
  const { service, options, context, signal } = state;
  let asked = first;
  let lastJudged: unknown;
  let edited = false;
  let awaitedId: string | undefined;
  for (;;) {
    const authorization = await decide(state, asked);
    const { call, decision, obligations } = authorization;

    // The judge runs before the wait, so that no approval is spent on arguments that it then blocks or changes.
    const texts = obligations.judge.input;
    if (texts.length > 0 && !isDeepStrictEqual(lastJudged, [texts, call.arguments])) {
      const content = (await applyJudge(state, "input", texts, call.arguments)) as object;
      lastJudged = [texts, content];
      if (!isDeepStrictEqual(content, call.arguments)) {
        if (edited) throw new GuardError("unenforceable", "The judge changed the arguments a second time");
        edited = true;
        asked = { ...asked, arguments: content };
        continue;
      }
    }

    if (decision.decision === "allow") {
      await verify(state, authorization);
      return authorization;
    }
    if (isHandedToUser(decision)) {
      expectReply(options.handlerAsksUser, "approval");
      return authorization;
    }
    const approval = decision.approval as PendingApproval;
    // An identical call has used the approval. Pointing the agent to the new one would make the action run twice.
    if (awaitedId && (await service.getApproval(awaitedId, { signal })).status === "used")
      throw notApproved(awaitedId, "used");
    if (!awaitedId && (await confirmWithSubject(state, call, decision))) {
      awaitedId = approval.id;
      continue;
    }
    await runCallback("onApproval", { signal }, () => options.onApproval?.({ ...approval }, context));
    if (awaitedId) throw notApproved(approval.id, "pending");
    awaitedId = approval.id;
    await awaitApproval(state, approval.id);
  }
}
