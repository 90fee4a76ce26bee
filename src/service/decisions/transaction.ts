import type { DecisionReply } from "../../api/decisions.js";
import { ShieldError } from "../../base/errors.js";
import { type Bucket, checkBudgets } from "../../engine/budgets.js";
import { checkRoom, recordCall } from "../../engine/history/record.js";
import type { TaskHistory } from "../../engine/history/task-history.js";
import { enforceable, isLeftToUser } from "../../engine/obligations.js";
import { denied } from "../../engine/ruling.js";
import { approvalsLock } from "../../store/approvals.js";
import { addRecords } from "../../store/audit.js";
import type { Packer, StoredRecord } from "../../store/audit-blocks.js";
import { findBuckets, saveBuckets } from "../../store/budgets.js";
import { findKeptDecisions, type KeptDecision, saveKeptDecisions } from "../../store/kept-decisions.js";
import type { Session } from "../../store/session.js";
import type { Tables } from "../../store/tables.js";
import { applyApproval, wasUserAsked } from "../approvals/apply.js";
import { decisionRecord, evidenceText } from "../audit/records.js";
import { openBuckets } from "../replay/records.js";
import { requireUnchanged, stampOf } from "../tasks/commit.js";
import { openDrafts, saveDrafts } from "../tasks/drafts.js";
import { mayNeedApproval, type PendingDecision } from "./pending.js";
import { earlierAllow, toKeptDecision } from "./retries.js";

/** A budget `per: resource` is locked whole, since PostgreSQL has too few locks to give each resource its own. */
function budgetLocks({ charges, outcome }: PendingDecision): string[] {
  return charges.flatMap(({ charge: { id, per }, keys }) =>
    per === "resource" ? JSON.stringify(["budget", outcome.call.tenant, id]) : keys,
  );
}

function mayRun(reply: DecisionReply): boolean {
  return reply.decision === "allow" || wasUserAsked(reply);
}

function applyBudgets(
  decision: PendingDecision,
  buckets: ReadonlyMap<string, Bucket>,
): { budgeted: PendingDecision; charged: Bucket[] } {
  const { outcome: checked, charged } = checkBudgets(decision.outcome, decision.charges, buckets, decision.now);
  if (checked === decision.outcome) return { budgeted: decision, charged };
  // A call over a cap may have gained the `approval` obligation, which not every gateway can meet.
  const { meets } = decision.options;
  const outcome = meets ? enforceable(checked, meets) : checked;
  return { budgeted: { ...decision, outcome, reply: { ...decision.reply, ...outcome.ruling } }, charged };
}

/** Budgets and the task's memory come first, so that a call that they deny neither opens an approval nor uses one up. */
async function applyState(
  session: Session,
  decision: PendingDecision,
  buckets: ReadonlyMap<string, Bucket>,
  history: TaskHistory | undefined,
): Promise<{ reply: DecisionReply; charged: Bucket[]; asked?: boolean }> {
  const { budgeted, charged } = applyBudgets(decision, buckets);
  const { outcome, options, task, now } = budgeted;
  if (budgeted.reply.decision === "deny") return { reply: budgeted.reply, charged: [] };
  const needsApproval = budgeted.reply.decision === "approval_required";
  const stamp = task && stampOf(task, budgeted.reply, now, isLeftToUser(outcome, options, false));
  const noRoom = history && stamp && checkRoom(history, outcome, stamp);
  if (noRoom) return { reply: denied(budgeted.reply, noRoom), charged: [] };
  const reply = needsApproval ? await applyApproval(session, budgeted) : budgeted.reply;
  if (!mayRun(reply)) return { reply, charged: [] };
  return { reply, charged, asked: isLeftToUser(outcome, options, reply.decision === "allow") };
}

/** The reply to a dry run, which reads budgets and approvals and changes neither. */
export async function previewCommit(session: Session, decision: PendingDecision): Promise<DecisionReply> {
  const buckets = await findBuckets(session, decision.bucketKeys);
  return (await applyState(session, decision, buckets, decision.task?.history)).reply;
}

/** Applies decisions in order. Their approvals, budget charges, history, records and evidence are written in one transaction. */
export async function commitBatch(
  session: Session,
  decisions: PendingDecision[],
  withToken: (decision: PendingDecision, reply: DecisionReply) => DecisionReply,
  taskTtlMs: number,
  packer: Packer,
): Promise<(DecisionReply | Error)[]> {
  const keys = [...new Set(decisions.flatMap(({ bucketKeys }) => bucketKeys))];
  const tenants = new Set(decisions.flatMap(({ outcome }) => (mayNeedApproval(outcome) ? [outcome.call.tenant] : [])));
  const callKeys = [...new Set(decisions.flatMap(({ callKey }) => callKey ?? []))];
  const tasks = decisions.flatMap(({ task }) => task ?? []);
  const locks = new Set([...decisions.flatMap(budgetLocks), ...tasks.map(({ key }) => key)]);
  await session.lock(...locks, ...callKeys, ...[...tenants].map(approvalsLock));
  const buckets = await findBuckets(session, keys);
  const kept = await findKeptDecisions(session, callKeys);
  const lockedAt = Date.now();
  const drafts = await openDrafts(session, tasks, lockedAt);

  const changed = new Map<string, Bucket>();
  const newlyKept = new Map<string, KeptDecision>();
  const records: StoredRecord[] = [];
  const evidence: Tables["evidence"][] = [];

  async function commitOne(decision: PendingDecision): Promise<DecisionReply> {
    const { callKey, exactArguments, basis, options, outcome, task, now } = decision;
    if (options.hasGone?.()) throw new ShieldError("caller_gone", "The caller left before its decision was made");
    const earlier = callKey && earlierAllow(decision, newlyKept.get(callKey) ?? kept.get(callKey));
    if (earlier) return earlier;

    const draft = task && drafts.get(task.key);
    if (draft) requireUnchanged(outcome, task, draft);
    options.onBuckets?.(openBuckets(decision.charges, buckets, now));
    const { reply, charged, asked = false } = await applyState(session, decision, buckets, draft?.history);
    if (reply.decision === "deny") return reply;
    if (draft && mayRun(reply)) {
      recordCall(draft.history, outcome, stampOf(task, reply, now, asked));
      // A token stands for the history with this call in it.
      decision.task = { ...task, id: draft.row.history_id };
      if (outcome.task) outcome.task.revision = draft.history.revision;
    }
    for (const bucket of charged) for (const map of [buckets, changed]) map.set(bucket.bucket_key, bucket);
    records.push(decisionRecord(decision, reply));
    if (exactArguments && reply.evidence === "full")
      evidence.push({ id: reply.decision_id, arguments: evidenceText(exactArguments, basis) });
    if (!callKey) return reply;
    const signed = withToken(decision, reply);
    newlyKept.set(callKey, toKeptDecision(callKey, signed));
    return signed;
  }

  const results: (DecisionReply | Error)[] = [];
  for (const decision of decisions) {
    try {
      results.push(await commitOne(decision));
    } catch (error) {
      if (!(error instanceof ShieldError)) throw error;
      results.push(error);
    }
  }
  await saveBuckets(session, [...changed.values()]);
  await saveDrafts(session, drafts.values(), lockedAt, taskTtlMs);
  await saveKeptDecisions(session, [...newlyKept.values()]);
  await addRecords(session, records, evidence, packer);
  return results;
}
