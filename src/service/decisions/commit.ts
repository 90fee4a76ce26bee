import type { DecisionReply } from "../../api/decisions.js";
import { expiryOf } from "../../base/ids.js";
import type { Outcome } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { Packer } from "../../store/audit-blocks.js";
import { inBatches } from "../../store/batches.js";
import type { Database } from "../../store/database.js";
import type { Audit } from "../audit/audit.js";
import { decisionRecord } from "../audit/records.js";
import type { Settings } from "../settings.js";
import type { DecidedTask } from "../tasks/commit.js";
import type { Keyring } from "../tokens/keyring.js";
import { signToken } from "../tokens/tokens.js";
import { type DecideOptions, type PendingDecision, toPending } from "./pending.js";
import { commitBatch, previewCommit } from "./transaction.js";

/** A transaction is full at this many decisions and buckets together, or at this many characters of arguments. */
const BATCH_ROWS = 128;
const BATCH_ARGUMENTS = 2 * 1024 * 1024;

/** Applies budgets and approvals, adds to the history, audits and signs. It returns a promise only if it needs the database. */
export type Commit = (
  policy: CompiledPolicy,
  outcome: Outcome,
  options: DecideOptions,
  now: number,
  task?: DecidedTask,
) => DecisionReply | Promise<DecisionReply>;

export function createCommit(settings: Settings, database: Database, audit: Audit, keyring: Keyring): Commit {
  // With one packer for all transactions, a busy subject is indexed once in each second, and not in each transaction.
  let packer = new Packer();
  const commitInBatch = inBatches(database, {
    run: (session, decisions: PendingDecision[]) =>
      commitBatch(session, decisions, withToken, settings.SHIELD_TASK_TTL_SECONDS * 1000, packer),
    share: ({ bucketKeys, exactArguments, basis }) =>
      (1 + bucketKeys.length) / BATCH_ROWS + ((exactArguments?.length ?? 0) + (basis?.length ?? 0)) / BATCH_ARGUMENTS,
    onFailure() {
      packer = new Packer();
    },
  });

  function withToken({ outcome, options, now, task }: PendingDecision, reply: DecisionReply): DecisionReply {
    if (reply.decision !== "allow" || options.meets || options.observing) return reply;
    if (options.issueToken || reply.approval || reply.obligations.some(({ type }) => type === "verify")) {
      reply.token = signToken(keyring, settings, outcome, reply, now, task);
    }
    return reply;
  }

  async function commitDurably(decision: PendingDecision): Promise<DecisionReply> {
    const reply = await commitInBatch(decision);
    // A decision that is kept for a retry was signed in the transaction, so that its token is kept with it.
    if (reply.decision !== "deny") return decision.callKey ? reply : withToken(decision, reply);
    // A deny changes no state, so the transaction leaves its record to the queue.
    audit.add(decisionRecord(decision, reply));
    return { ...reply, expires_at: expiryOf(decision.now, 0) };
  }

  return (policy, outcome, options, now, task) => {
    const decision = toPending(outcome, options, now, settings.SHIELD_APPROVAL_TTL_SECONDS, task);
    const { reply, needsState } = decision;
    if (reply.dry_run) return needsState ? database.read((session) => previewCommit(session, decision)) : reply;
    audit.retainVersion(policy, now);
    if (needsState || reply.evidence === "full") return commitDurably(decision);
    audit.add(decisionRecord(decision, reply));
    return withToken(decision, reply);
  };
}
