// Reads the state that a decision needs, has the engine settle it, and stores the writes with the audit record.
import type { DecisionReply } from "../../api/decisions.js";
import type { DecisionBasis } from "../../api/fields.js";
import { ShieldError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import { jsonText } from "../../base/json-slices.js";
import type { Bucket } from "../../engine/budgets.js";
import type { HistoryUse } from "../../engine/history/reader.js";
import type { Outcome } from "../../engine/ruling.js";
import {
  type CallState,
  type Handling,
  type KeptDecision,
  type Moment,
  mayNeedApproval,
  needsState,
  retryKey,
  type Settlement,
  settle,
} from "../../engine/settle.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { approvalsLock } from "../../store/approvals.js";
import type { Audit, Evidence, StoredRecord } from "../../store/audit/audit.js";
import { type CauseAndNames, setCause } from "../../store/audit/records.js";
import { inBatches } from "../../store/batches.js";
import { findBuckets, findKeptDecisions, saveBuckets, saveKeptDecisions } from "../../store/call-state.js";
import type { Database } from "../../store/database.js";
import type { QueryRunner } from "../../store/driver.js";
import type { PolicyStore } from "../../store/policies.js";
import { readOpenApproval, writeApproval } from "../approvals/apply.js";
import type { Asker } from "../asker.js";
import { type CauseQueue, needsScan } from "../audit/cause-queue.js";
import { decisionRecord } from "../audit-records.js";
import type { Settings } from "../settings.js";
import { type DecidedTask, type Draft, openDrafts, requireUnchanged, saveDrafts } from "../tasks/drafts.js";
import type { Keyring } from "../tokens/keyring.js";
import { signToken } from "../tokens/tokens.js";

/** A transaction is full at this many decisions and buckets together, or at this many characters of arguments. */
const BATCH_ROWS = 128;
const BATCH_ARGUMENTS = 2 * 1024 * 1024;

/** A call that the engine has ruled on. */
export interface RuledCall {
  policy: CompiledPolicy;
  outcome: Outcome;
  handling: Handling;
  asker: Asker;
  task?: DecidedTask;
  now: number;
}

export interface Committed {
  reply: DecisionReply;
  /** What the call found spent of its budgets. */
  found?: (Bucket | undefined)[];
}

/** It returns a promise only if it needs the database. */
export type Commit = (ruled: RuledCall) => Committed | Promise<Committed>;

/** A call that waits for its transaction. The hashing and serializing are done, so that no lock is held for them. */
interface Queued extends RuledCall, Moment {
  bucketKeys: string[];
  callKey: string | undefined;
  /** The arguments and what else the rules read, as JSON, if they may have to be kept. */
  evidence: Evidence | undefined;
  /** Set ahead if a deny would only be observed, since its record is then written in the transaction. */
  cause?: CauseAndNames;
}

/** What a transaction has read, with its own changes, and what it has yet to write. */
interface Batch {
  db: QueryRunner;
  buckets: Map<string, Bucket>;
  kept: Map<string, KeptDecision>;
  drafts: Map<string, Draft>;
  charged: Map<string, Bucket>;
  newlyKept: Map<string, KeptDecision>;
  records: StoredRecord[];
  evidence: Map<string, Evidence>;
}

function toQueued(ruled: RuledCall, hasState: boolean): Queued {
  const { policy, outcome, handling, asker, task, now } = ruled;
  const { call, ruling, budgets } = outcome;
  const { callId, dryRun } = handling;
  let evidence: Evidence | undefined;
  if (!dryRun && (ruling.evidence === "full" || mayNeedApproval(outcome))) {
    const history = outcome.task?.evidence.length ? outcome.task.evidence : undefined;
    const unknown_targets = outcome.targets?.unknown.length ? outcome.targets.unknown : undefined;
    const basis: DecisionBasis = { context: call.context, history, unknown_targets };
    const hasBasis = call.context || history || unknown_targets;
    evidence = { arguments: jsonText(call.arguments), basis: hasBasis ? jsonText(basis) : null };
  }
  const isKept = hasState && callId !== undefined;
  const callKey = isKept ? retryKey(call.tenant, asker.keyName, callId, policy.observing) : undefined;
  const bucketKeys = budgets.flatMap(({ keys }) => keys);
  return { policy, outcome, handling, asker, task, now, id: newId(now), bucketKeys, callKey, evidence };
}

/** Whether the call runs, or may, and is not known to be a read. A crash must not lose the record of such a call. */
function mayChangeThings({ policy, outcome: { ruling } }: RuledCall, { decision }: Pick<DecisionReply, "decision">) {
  return (decision !== "deny" || policy.observing) && ruling.action?.effect !== "read";
}

function locksFor({ outcome, task, callKey }: Queued): string[] {
  const { tenant } = outcome.call;
  // A budget `per: resource` is locked whole, since PostgreSQL has too few locks to give each resource its own.
  const locks = outcome.budgets.flatMap(({ id, per, keys }) =>
    per === "resource" ? JSON.stringify(["budget", tenant, id]) : keys,
  );
  if (task) locks.push(task.key);
  if (callKey) locks.push(callKey);
  if (mayNeedApproval(outcome)) locks.push(approvalsLock(tenant));
  return locks;
}

export function createCommit(
  settings: Settings,
  database: Database,
  audit: Audit,
  causes: CauseQueue,
  policies: PolicyStore,
  keyring: Keyring,
): Commit {
  const commitInBatch = inBatches(database, {
    run: commitBatch,
    share: ({ bucketKeys, evidence }) =>
      (1 + bucketKeys.length) / BATCH_ROWS +
      (evidence ? evidence.arguments.length + (evidence.basis?.length ?? 0) : 0) / BATCH_ARGUMENTS,
  });

  /** `history` is the task's history with this call in it, for which the token then stands. */
  function withToken(
    ruled: RuledCall,
    reply: DecisionReply,
    history?: { id: string; revision: number },
  ): DecisionReply {
    const { policy, outcome, handling, task, now } = ruled;
    if (reply.decision !== "allow" || handling.inline || policy.observing) return reply;
    if (!handling.issueToken && !reply.approval && !reply.obligations.some(({ type }) => type === "verify"))
      return reply;
    const standsFor = history ?? (outcome.task && { id: task?.id, revision: outcome.task.revision });
    return { ...reply, token: signToken(keyring, settings, outcome, reply, now, standsFor) };
  }

  function queueRecord({ policy, outcome }: RuledCall, record: StoredRecord): void {
    if (record.decision === "deny" && needsScan(policy, outcome)) causes.add(policy, outcome, record);
    else audit.add(record);
  }

  async function commitDurably(queued: Queued, hasState: boolean): Promise<Committed> {
    const { policy, outcome } = queued;
    const mayBeDenied = hasState || outcome.ruling.decision === "deny";
    if (mayBeDenied && needsScan(policy, outcome) && mayChangeThings(queued, { decision: "deny" })) {
      queued.cause = await causes.scanNow(policy, outcome);
    }
    return (await commitInBatch(queued))();
  }

  /** Most calls that might need an approval are under their cap, so the open one is read only for those that do. */
  async function settleStored(db: QueryRunner, queued: Queued, state: CallState) {
    const { policy, outcome, handling, now } = queued;
    const first = settle(outcome, handling, state, queued);
    // A policy that only observes opens no approval, and uses none.
    if (first.reply.decision !== "approval_required" || first.isRepeat || policy.observing) return { settled: first };
    const open = await readOpenApproval(db, first.reply.action_digest);
    const next = { id: newId(now), expires_at: now + settings.SHIELD_APPROVAL_TTL_SECONDS * 1000 };
    return { settled: settle(outcome, handling, { ...state, approvals: { open, next } }, queued), open };
  }

  /** Adds one decision to the transaction. Returns what finishes it once that has committed. */
  async function commitOne(batch: Batch, queued: Queued): Promise<() => Committed> {
    const { policy, outcome, asker, task, callKey, evidence, bucketKeys } = queued;
    const draft = task && batch.drafts.get(task.key);
    if (draft) requireUnchanged(policy.history as HistoryUse, outcome, task, draft);
    const found = bucketKeys.map((key) => batch.buckets.get(key));
    const { settled, open } = await settleStored(batch.db, queued, {
      buckets: batch.buckets,
      task: draft && { history: draft.history, attempt: task.attempt },
      retry: callKey === undefined ? undefined : { kept: batch.kept.get(callKey) },
    });
    if (asker.hasGone?.()) throw new ShieldError("caller_gone", "The caller left before its decision was made");
    const { reply, writes, isRepeat } = settled;
    if (isRepeat) return () => ({ reply, found });

    let kept: KeptDecision | undefined;
    // The writes to approvals come first, and only they can refuse the call.
    for (const write of writes) {
      if (write.kind === "charge") {
        for (const bucket of write.buckets)
          for (const map of [batch.buckets, batch.charged]) map.set(bucket.bucket_key, bucket);
      } else if (write.kind === "add_to_history") draft?.history.add(write.id, write.entry);
      else if (write.kind === "keep_for_retry") kept = write.kept;
      else await writeApproval(batch.db, write, open, queued, reply);
    }

    const record = decisionRecord(outcome, reply, asker, policy.observing);
    // A deny changes no state, so its record can wait in the queue and spare the disk a flush.
    const isQueued = reply.decision === "deny" && !mayChangeThings(queued, reply);
    if (reply.decision === "deny" && queued.cause) setCause(record, queued.cause, policy.recordsCauses);
    if (!isQueued) batch.records.push(record);
    if (evidence && reply.evidence === "full") batch.evidence.set(reply.decision_id, evidence);

    const history = draft?.history.revision
      ? { id: draft.row.history_id, revision: draft.history.revision }
      : undefined;
    if (!kept || !callKey) {
      return () => {
        if (isQueued) queueRecord(queued, record);
        return { reply: withToken(queued, reply, history), found };
      };
    }
    // The token is kept for a retry too, since another replica may sign with another key.
    const signed = withToken(queued, reply, history);
    const withItsToken = { ...kept, allow: kept.allow && { ...kept.allow, token: signed.token } };
    for (const map of [batch.kept, batch.newlyKept]) map.set(callKey, withItsToken);
    return () => ({ reply: signed, found });
  }

  /** Settles the calls in order, in one transaction. */
  async function commitBatch(db: QueryRunner, calls: Queued[]): Promise<((() => Committed) | Error)[]> {
    await db.lock(...new Set(calls.flatMap(locksFor)));
    const buckets = await findBuckets(db, [...new Set(calls.flatMap(({ bucketKeys }) => bucketKeys))]);
    const kept = await findKeptDecisions(db, [...new Set(calls.flatMap(({ callKey }) => callKey ?? []))]);
    const lockedAt = Date.now();
    const tasks = calls.flatMap(({ task }) => task ?? []);
    const drafts = await openDrafts(db, tasks, lockedAt);
    const batch: Batch = {
      db,
      buckets,
      kept,
      drafts,
      charged: new Map(),
      newlyKept: new Map(),
      records: [],
      evidence: new Map(),
    };

    const results: ((() => Committed) | Error)[] = [];
    for (const queued of calls) {
      try {
        results.push(await commitOne(batch, queued));
      } catch (error) {
        if (!(error instanceof ShieldError)) throw error;
        results.push(error);
      }
    }
    await saveBuckets(db, [...batch.charged.values()]);
    await saveDrafts(db, drafts.values(), lockedAt, settings.SHIELD_TASK_TTL_SECONDS * 1000);
    await saveKeptDecisions(db, batch.newlyKept);
    await audit.write(db, batch.records, batch.evidence);
    return results;
  }

  /** A dry run reads budgets and approvals, and changes neither. */
  async function preview(db: QueryRunner, queued: Queued): Promise<Settlement> {
    const buckets = await findBuckets(db, queued.bucketKeys);
    return (await settleStored(db, queued, { buckets, task: queued.task })).settled;
  }

  return (ruled) => {
    const { policy, outcome, handling, asker, task, now } = ruled;
    const { ruling } = outcome;
    const hasState = needsState(outcome, task);
    if (handling.dryRun) {
      if (hasState) return database.read((db) => preview(db, toQueued(ruled, false)));
      return settle(outcome, handling, {}, { id: newId(now), now });
    }
    policies.retainVersion(policy, now);
    if (hasState || ruling.evidence === "full" || mayChangeThings(ruled, ruling)) {
      return commitDurably(toQueued(ruled, hasState), hasState);
    }
    const { reply } = settle(outcome, handling, {}, { id: newId(now), now });
    queueRecord(ruled, decisionRecord(outcome, reply, asker, policy.observing));
    return { reply: withToken(ruled, reply) };
  };
}
