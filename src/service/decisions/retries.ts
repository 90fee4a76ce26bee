// A request with a `call_id` can be sent again when its reply is lost. The retry gets the first allow, at no charge.
import type { DecisionReply } from "../../api/decisions.js";
import { ShieldError } from "../../base/errors.js";
import { goesToUser } from "../../engine/obligations.js";
import type { KeptDecision } from "../../store/kept-decisions.js";
import { handedToUser, wasUserAsked, withoutApprovalObligation } from "../approvals/apply.js";
import type { PendingDecision } from "./pending.js";

/**
 * The part of an allow that is kept. It has the token, since another replica may sign with another key. It leaves out
 * the facts and obligations: they can hold arguments, and of two requests with one digest only one may need a clamp.
 */
type KeptAllow = Pick<
  DecisionReply,
  | "decision_id"
  | "decision"
  | "ttl_seconds"
  | "expires_at"
  | "reason"
  | "policy_version"
  | "approval"
  | "token"
  | "evidence"
>;

/** The row that ties a `call_id` to this call, until its allow or its pending approval expires. */
export function toKeptDecision(call_key: string, reply: DecisionReply): KeptDecision {
  const { decision_id, decision, ttl_seconds, expires_at, reason, policy_version, approval, token, evidence } = reply;
  const row = { call_key, action_digest: reply.action_digest };
  if (decision === "approval_required" && !wasUserAsked(reply)) {
    return { ...row, expires_at: Date.parse(approval?.expires_at ?? (expires_at as string)), allow: null };
  }
  const allow: KeptAllow = {
    decision_id,
    decision,
    ttl_seconds,
    expires_at,
    reason,
    policy_version,
    approval,
    token,
    evidence,
  };
  return { ...row, expires_at: Date.parse(expires_at as string), allow: JSON.stringify(allow) };
}

/** The allow that this request has already been given, if it still holds. Throws if its id is that of another call. */
export function earlierAllow(decision: PendingDecision, kept: KeptDecision | undefined): DecisionReply | undefined {
  const { reply, now } = decision;
  if (!kept || kept.expires_at <= now) return undefined;
  if (kept.action_digest !== reply.action_digest) {
    throw new ShieldError("call_id_reused", "This `call_id` belongs to another call; use a new one for each call");
  }
  if (kept.allow === null) return undefined;
  const allow: KeptAllow = JSON.parse(kept.allow);
  if (wasUserAsked(allow)) {
    // Budgets are not checked again, so a call that went to the user for being over a cap looks allowed here.
    const { outcome, options } = decision;
    const stillGoes =
      reply.decision === "allow" ? options.asksUser && allow.reason.budget : goesToUser(outcome, options);
    return stillGoes ? { ...handedToUser(reply), ...allow } : undefined;
  }
  // The policy or the context has changed, and the call needs an approval that the first allow did not have.
  if (reply.decision === "approval_required" && !allow.approval) return undefined;
  return { ...withoutApprovalObligation(reply), ...allow };
}
