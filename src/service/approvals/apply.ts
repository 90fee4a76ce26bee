import type { DecisionReply } from "../../api/decisions.js";
import { ShieldError } from "../../base/errors.js";
import { expiryOf, newId } from "../../base/ids.js";
import { canonicalJson, sha256 } from "../../base/json.js";
import { type ApprovalTerms, areSameTerms } from "../../engine/approvers.js";
import { goesToUser } from "../../engine/obligations.js";
import { denied } from "../../engine/ruling.js";
import {
  addApproval,
  approvalOfCall,
  changeApproval,
  type OpenApproval,
  openApprovalTotals,
  type Status,
} from "../../store/approvals.js";
import type { Session } from "../../store/session.js";
import { queueOpened, queueSettled } from "../../store/webhooks.js";
import { callerOf } from "../audit/records.js";
import type { PendingDecision } from "../decisions/pending.js";
import { acceptsVerdict } from "./authority.js";

export const MAX_OPEN_PER_SUBJECT = 100;
export const MAX_OPEN_PER_TENANT = 5000;
export const MAX_OPEN_BYTES_PER_TENANT = 512 * 1024 * 1024;

type ApprovalRef = Pick<OpenApproval, "id" | "expires_at">;

function withApproval(
  reply: DecisionReply,
  approval: ApprovalRef,
  status: Status,
  terms?: ApprovalTerms,
): DecisionReply {
  const expires_at = expiryOf(approval.expires_at, 0);
  return { ...reply, approval: { id: approval.id, status, expires_at, ...(terms?.confirm && { confirm: true }) } };
}

export function withoutApprovalObligation(reply: DecisionReply): DecisionReply {
  return { ...reply, obligations: reply.obligations.filter(({ type }) => type !== "approval") };
}

function allowed(reply: DecisionReply): DecisionReply {
  const { rule, budget } = reply.reason;
  return {
    ...withoutApprovalObligation(reply),
    decision: "allow",
    reason: { code: "approved", rule, ...(budget && { budget }), message: "A person approved this call" },
  };
}

/** The decision stays `approval_required`, since nobody is known to have agreed. It has no approval and no token. */
export function handedToUser(reply: DecisionReply): DecisionReply {
  const message = `${reply.reason.message.replace(/\.$/, "")}. The user is asked to confirm it`;
  return {
    ...reply,
    reason: { ...reply.reason, code: "user_asked", message },
    obligations: reply.obligations.filter(({ type }) => type !== "approval" && type !== "verify"),
  };
}

/** Whether the call was handed to the user. It may have run, or it may not. */
export function wasUserAsked({ reason }: Pick<DecisionReply, "reason">): boolean {
  return reason.code === "user_asked";
}

function tooMany(whose: string, limit: string): ShieldError {
  const message = `This ${whose} is at the limit of ${limit} open approvals; some must be used, rejected or expire`;
  return new ShieldError("too_many_approvals", message);
}

async function openApproval(session: Session, decision: PendingDecision, factsDigest: string): Promise<ApprovalRef> {
  const { outcome, options, reply, now } = decision;
  const { tenant, subject, ...caller } = callerOf(outcome.call);
  const { action, action_digest, reason, policy_version, decision_id } = reply;
  const shown = { action, reason, policy_version, decision_id, ...JSON.parse(decision.basis ?? "{}") };
  const detail = JSON.stringify({ ...caller, ...shown, ...outcome.approvalTerms });
  const exactArguments = decision.exactArguments as string;
  const bytes = Buffer.byteLength(tenant + subject + detail) + Buffer.byteLength(exactArguments);

  const load = await openApprovalTotals(session, tenant, subject, now);
  if (load.ofSubject >= MAX_OPEN_PER_SUBJECT) throw tooMany("subject", `${MAX_OPEN_PER_SUBJECT}`);
  if (load.count >= MAX_OPEN_PER_TENANT) throw tooMany("tenant", `${MAX_OPEN_PER_TENANT}`);
  if (load.bytes + bytes > MAX_OPEN_BYTES_PER_TENANT) {
    throw tooMany("tenant", `${MAX_OPEN_BYTES_PER_TENANT / 1024 / 1024} MiB of`);
  }

  const approval = { id: newId(now), expires_at: now + decision.approvalTtlSeconds * 1000 };
  await addApproval(session, {
    ...approval,
    tenant,
    subject,
    action_digest,
    open_digest: action_digest,
    facts_digest: factsDigest,
    status: "pending",
    requested_by: JSON.stringify(options.keyName === undefined ? [] : [options.keyName]),
    decided_by: null,
    decided_at: null,
    comment: null,
    bytes,
    detail,
    arguments: exactArguments,
  });
  await queueOpened(session, { ...approval, tenant }, now);
  return approval;
}

/** Records each key that asks for the call, because none of them may approve it. */
async function addRequester(session: Session, { id, requested_by }: OpenApproval, keyName: string): Promise<void> {
  const names: string[] = JSON.parse(requested_by);
  if (!names.includes(keyName))
    await changeApproval(session, id, { requested_by: JSON.stringify([...names, keyName]) });
}

/** Whether an open approval agrees with this decision on who may approve, and on whether it passes a budget's cap. */
function meetsTerms({ detail, decided_by }: OpenApproval, { outcome, reply }: PendingDecision): boolean {
  const { approvalTerms = {}, call } = outcome;
  const opened: ApprovalTerms & Pick<DecisionReply, "reason"> = JSON.parse(detail);
  if (reply.reason.budget && !opened.reason.budget) return false;
  if (decided_by === null) return areSameTerms(opened, approvalTerms);
  return acceptsVerdict(approvalTerms, { confirm: opened.confirm, subject: call.subject }, decided_by);
}

/** An approval is for what its card showed: the call's facts, and what the rules found in the task's history. */
function factsDigestOf({ reply: { action }, outcome: { task } }: PendingDecision): string {
  const found = task?.evidence.filter((read) => read.kind !== "call" || read.call !== null) ?? [];
  return sha256(canonicalJson(found.length === 0 ? action : [action, found]));
}

/** Uses, reports or opens the call's approval, and returns the reply. The tenant's approvals must be locked. */
export async function applyApproval(session: Session, decision: PendingDecision): Promise<DecisionReply> {
  const { outcome, options, reply, now } = decision;
  const { keyName, dryRun, observing } = options;
  if (observing) return goesToUser(outcome, options) ? handedToUser(reply) : reply;
  const { approvalTerms } = outcome;
  const factsDigest = factsDigestOf(decision);
  const found = await approvalOfCall(session, reply.action_digest);
  const current = found && found.expires_at > now ? found : undefined;

  if (current?.status === "rejected") {
    const reason = { code: "approval_rejected", message: "A person rejected this call" } as const;
    return withApproval(denied(reply, reason), current, "rejected", approvalTerms);
  }
  const stillFits = current?.facts_digest === factsDigest && meetsTerms(current, decision);
  if (stillFits && current.status === "approved") {
    if (!dryRun) await changeApproval(session, current.id, { status: "used", open_digest: null });
    return withApproval(allowed(reply), current, dryRun ? "approved" : "used", approvalTerms);
  }
  if (goesToUser(outcome, options)) return handedToUser(reply);
  if (stillFits) {
    if (!dryRun && keyName !== undefined) await addRequester(session, current, keyName);
    return withApproval(reply, current, "pending", approvalTerms);
  }
  if (dryRun) return reply;
  // An earlier approval has expired, or has facts, history or approvers that this decision does not have.
  if (found) {
    const status = found.status === "rejected" ? "rejected" : "expired";
    await changeApproval(session, found.id, { status, open_digest: null });
    if (current?.status === "pending") await queueSettled(session, { id: found.id, tenant: outcome.call.tenant }, now);
  }
  return withApproval(reply, await openApproval(session, decision, factsDigest), "pending", approvalTerms);
}
