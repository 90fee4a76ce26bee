// What follows a ruling: retries, budgets, the task's memory and approvals. The service's transaction, `test` and
// `replay` all call `settle`, and differ only in where they keep the state.
import { ShieldError } from "../base/errors.js";
import { canonicalJson, sha256 } from "../base/json.js";
import { expiryOf, timeOfExpiry, timeText } from "../base/times.js";
import { type ApprovalStatus, type ApprovalTerms, acceptsVerdict, areSameTerms } from "./approvers.js";
import { type Bucket, checkBudgets } from "./budgets.js";
import { memoryFull } from "./history/reader.js";
import { addsToHistory, newCallEntry } from "./history/record.js";
import type { Attempt, CallEntry, TaskHistory, VouchEntry } from "./history/task-history.js";
import { enforceable } from "./obligations.js";
import { type DecisionReply, denied, type ObligationType, type Outcome, type Ruling } from "./ruling.js";
import { vouchingEntry } from "./targets/trusted.js";

/** How a gateway wants its call handled. No digest covers any of it. */
export interface Handling {
  /** The gateway's id for this call, which makes the request safe to send again. */
  callId?: string;
  explain?: boolean;
  dryRun?: boolean;
  issueToken?: boolean;
  /** The gateway puts a `confirm` approval to the user itself, with no way to pass the answer on. */
  asksUser?: boolean;
  /** A call that would have one of these obligations is denied. */
  cannotMeet?: readonly ObligationType[];
  /** The gateway asks at the moment of the call, so its allows need no token. */
  inline?: boolean;
}

/** The approval that is open for a call. It may have expired. */
export interface OpenApproval {
  id: string;
  status: ApprovalStatus;
  expires_at: number;
  facts_digest: string;
  terms: ApprovalTerms;
  /** Whether its card said that the call is over a budget's cap. */
  isOverCap: boolean;
  decided_by: string | null;
}

/** What ties a `call_id` to its call, until its allow or its pending approval expires. */
export interface KeptDecision {
  action_digest: string;
  expires_at: number;
  /**
   * Null while the call waits for approval. It leaves out the facts and obligations: they can hold arguments, and of
   * two requests with one digest only one may need a clamp.
   */
  allow: Pick<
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
  > | null;
}

/** The stored state that bears on one call. A part that is absent has no say, and gets no write. */
export interface CallState {
  buckets?: Pick<ReadonlyMap<string, Bucket>, "get">;
  task?: { history: TaskHistory; attempt?: Attempt };
  retry?: { kept: KeptDecision | undefined };
  /** `next` is what a new approval would get. Only a call that turns out to need approval reads this. */
  approvals?: { open: OpenApproval | undefined; next: Pick<OpenApproval, "id" | "expires_at"> };
}

export type ApprovalWrite =
  | { kind: "open_approval"; approval: OpenApproval }
  | { kind: "await_approval" | "use_approval" }
  /** The open approval has expired, or has facts, history or approvers that this decision does not have. */
  | { kind: "close_approval" };

export type Write =
  | ApprovalWrite
  | { kind: "charge"; buckets: Bucket[] }
  | { kind: "add_to_history"; id: string; entry: CallEntry | VouchEntry }
  | { kind: "keep_for_retry"; kept: KeptDecision };

export interface Settlement {
  reply: DecisionReply;
  /** Store all of them before the reply is sent, or none. */
  writes: readonly Write[];
  /** Set if the reply is the one that this `call_id` was given before. */
  isRepeat?: true;
}

/** A decision's id and its time, in milliseconds since 1970. */
export interface Moment {
  id: string;
  now: number;
}

/** Whether the decision needs an approval, or will if it turns out to be over a cap. */
export function mayNeedApproval({ ruling, budgets }: Outcome): boolean {
  return ruling.decision === "approval_required" || budgets.some(({ over }) => over === "approval_required");
}

/** Whether a budget, an approval or a new entry in the task's history has a part in the decision. */
export function needsState(outcome: Outcome, task: CallState["task"]): boolean {
  if (outcome.ruling.decision === "approval_required" || outcome.budgets.length > 0) return true;
  return task !== undefined && addsToHistory(outcome, task.history, task.attempt);
}

/** Whether the call is allowed or handed to the user. It is then charged, and joins its task's history. */
export function mayRun({ decision, reason }: Pick<Ruling, "decision" | "reason">): boolean {
  return decision === "allow" || reason.code === "user_asked";
}

/** The ruling with an id and an expiry. */
export function toReply(ruling: Ruling, { id, now }: Moment, dryRun = false): DecisionReply {
  const reply = Object.assign({ decision_id: id }, ruling) as DecisionReply;
  reply.expires_at = dryRun ? null : expiryOf(now, ruling.ttl_seconds);
  if (dryRun) reply.dry_run = true;
  return reply;
}

/** Throws `call_id_reused` if the call's id is that of another call. */
export function settle(ruled: Outcome, handling: Handling, state: CallState, moment: Moment): Settlement {
  const { dryRun, asksUser, cannotMeet } = handling;
  const { now } = moment;
  const first = toReply(ruled.ruling, moment, dryRun);
  if (first.decision === "deny") return { reply: first, writes: [] };
  const earlier = state.retry?.kept && earlierAllow(ruled, first, handling, state.retry.kept, now);
  if (earlier) return { reply: earlier, writes: [], isRepeat: true };

  // Budgets and the task's memory come first, so that a call that they deny neither opens an approval nor uses one up.
  const { outcome: budgeted, charged } = checkBudgets(ruled, state.buckets, now);
  // A call over a cap may have gained the `approval` obligation, which not every gateway can meet.
  const outcome = budgeted === ruled ? ruled : enforceable(budgeted, cannotMeet);
  const asked = outcome === ruled ? first : toReply(outcome.ruling, moment, dryRun);
  if (asked.decision === "deny") return { reply: asked, writes: [] };

  const approved = asked.decision === "allow" ? undefined : applyApproval(outcome, asked, handling, state, now);
  const reply = approved?.reply ?? asked;
  // A gateway that asks its user also shows them a clamped call, so nobody else knows whether that one ran either.
  const isLeftToUser =
    reply.reason.code === "user_asked" ||
    (asksUser === true && reply.obligations.some(({ type }) => type === "rewrite_arguments"));
  const { task } = state;
  const added = task && newCallEntry(outcome, task.history, task.attempt, asked, now, isLeftToUser);
  if (added && !task.history.hasRoomFor(added.id, added.entry)) {
    return { reply: toReply(denied(outcome.ruling, memoryFull().reason), moment, dryRun), writes: [] };
  }
  if (reply.decision === "deny") return { reply: { ...reply, expires_at: dryRun ? null : timeText(now) }, writes: [] };
  if (reply.decision === "approval_required" && outcome.targets?.unknown.length)
    reply.unknown_targets = outcome.targets.unknown;
  if (dryRun) return { reply, writes: [] };

  const writes: Write[] = [...(approved?.writes ?? [])];
  if (mayRun(reply)) {
    if (charged.length > 0) writes.push({ kind: "charge", buckets: charged });
    if (added) writes.push({ kind: "add_to_history", ...added });
  }
  if (reply.reason.code === "approved" && task && outcome.targets) {
    const covered = vouchingEntry(task.history, outcome.targets.coveredByYes, "person");
    if (covered) writes.push({ kind: "add_to_history", ...covered });
  }
  if (state.retry) writes.push({ kind: "keep_for_retry", kept: toKept(reply) });
  return { reply, writes };
}

// Approvals

/** Whether the gateway asks its user in place of an approval. The rule must say that the user's own yes is enough. */
function goesToUser({ approvalTerms }: Outcome, { asksUser }: Handling): boolean {
  return asksUser === true && approvalTerms?.confirm === true;
}

/** The decision stays `approval_required`, since nobody is known to have agreed. It has no approval and no token. */
function handedToUser(reply: DecisionReply): DecisionReply {
  const message = `${reply.reason.message.replace(/\.$/, "")}. The user is asked to confirm it`;
  return {
    ...reply,
    reason: { ...reply.reason, code: "user_asked", message },
    obligations: reply.obligations.filter(({ type }) => type !== "approval" && type !== "verify"),
  };
}

function withoutApprovalObligation(reply: DecisionReply): DecisionReply {
  return { ...reply, obligations: reply.obligations.filter(({ type }) => type !== "approval") };
}

function allowedByPerson(reply: DecisionReply): DecisionReply {
  const { rule, budget } = reply.reason;
  return {
    ...withoutApprovalObligation(reply),
    decision: "allow",
    reason: { code: "approved", rule, ...(budget && { budget }), message: "A person approved this call" },
  };
}

/** An approval is for what its card showed: the call's facts, and what the rules found in the task's history. */
function factsDigest({ ruling, task }: Outcome): string {
  // The person says yes to the targets themselves, so it does not matter who has named them since.
  const { targets, ...action } = ruling.action ?? {};
  const found = task?.evidence.filter((read) => read.kind !== "call" || read.call !== null) ?? [];
  return sha256(canonicalJson(found.length === 0 ? action : [action, found]));
}

/** Whether an open approval agrees with this decision on the facts, on who may approve, and on passing a cap. */
function stillFits(open: OpenApproval, wanted: OpenApproval, subject: string): boolean {
  if (open.facts_digest !== wanted.facts_digest || (wanted.isOverCap && !open.isOverCap)) return false;
  if (open.decided_by === null) return areSameTerms(open.terms, wanted.terms);
  return acceptsVerdict(wanted.terms, { confirm: open.terms.confirm, subject }, open.decided_by);
}

/** Uses, reports or opens the call's approval. */
function applyApproval(
  outcome: Outcome,
  reply: DecisionReply,
  handling: Handling,
  { approvals }: CallState,
  now: number,
): Settlement {
  const toUser = goesToUser(outcome, handling);
  if (!approvals) return { reply: toUser ? handedToUser(reply) : reply, writes: [] };
  const { open, next } = approvals;
  const terms = outcome.approvalTerms ?? {};
  function naming(given: DecisionReply, { id, expires_at }: OpenApproval, status: ApprovalStatus): DecisionReply {
    const approval = {
      id,
      status,
      expires_at: timeText(expires_at),
      ...(terms.confirm && { confirm: terms.confirm }),
    };
    return { ...given, approval };
  }

  const live = open && open.expires_at > now ? open : undefined;
  if (live?.status === "rejected") {
    const reason = { code: "approval_rejected", message: "A person rejected this call" } as const;
    return { reply: naming(denied(reply, reason), live, "rejected"), writes: [] };
  }
  const wanted: OpenApproval = {
    ...next,
    status: "pending",
    facts_digest: factsDigest(outcome),
    terms,
    isOverCap: reply.reason.budget !== undefined,
    decided_by: null,
  };
  const fitting = live && stillFits(live, wanted, outcome.call.subject) ? live : undefined;
  if (fitting?.status === "approved") {
    const status = handling.dryRun ? "approved" : "used";
    return { reply: naming(allowedByPerson(reply), fitting, status), writes: [{ kind: "use_approval" }] };
  }
  if (toUser) return { reply: handedToUser(reply), writes: [] };
  if (fitting) return { reply: naming(reply, fitting, "pending"), writes: [{ kind: "await_approval" }] };
  if (handling.dryRun) return { reply, writes: [] };
  const opening: Write = { kind: "open_approval", approval: wanted };
  return { reply: naming(reply, wanted, "pending"), writes: open ? [{ kind: "close_approval" }, opening] : [opening] };
}

// Retries

/** Where a call is kept for its retry. Each key's name has its own ids in each tenant. */
export function retryKey(tenant: string, keyName: string | undefined, callId: string, observing = false): string {
  // What was kept while observing must not answer a retry once the policy enforces.
  return sha256(JSON.stringify([tenant, keyName ?? null, callId, ...(observing ? ["observe"] : [])]));
}

function toKept(reply: DecisionReply): KeptDecision {
  const { decision_id, decision, ttl_seconds, expires_at, reason, policy_version, approval, evidence } = reply;
  const allow = mayRun(reply)
    ? { decision_id, decision, ttl_seconds, expires_at, reason, policy_version, approval, evidence }
    : null;
  const until = allow || !approval ? expires_at : approval.expires_at;
  return { action_digest: reply.action_digest, expires_at: timeOfExpiry(until as string), allow };
}

/** The allow that this request has already been given, if it still holds. A retry gets it again, at no charge. */
function earlierAllow(
  outcome: Outcome,
  reply: DecisionReply,
  handling: Handling,
  { action_digest, expires_at, allow }: KeptDecision,
  now: number,
): DecisionReply | undefined {
  if (expires_at <= now) return undefined;
  if (action_digest !== reply.action_digest) {
    throw new ShieldError("call_id_reused", "This `call_id` belongs to another call; use a new one for each call");
  }
  if (allow === null) return undefined;
  if (allow.reason.code === "user_asked") {
    // Budgets are not checked again, so a call that went to the user for being over a cap looks allowed here.
    const stillGoes =
      reply.decision === "allow" ? handling.asksUser && allow.reason.budget : goesToUser(outcome, handling);
    return stillGoes ? { ...handedToUser(reply), ...allow } : undefined;
  }
  // The policy or the context has changed, and the call needs an approval that the first allow did not have.
  if (reply.decision === "approval_required" && !allow.approval) return undefined;
  return { ...withoutApprovalObligation(reply), ...allow };
}
