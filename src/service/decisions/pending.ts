import type { Origin } from "../../api/audit.js";
import { type DecisionReply, toReply } from "../../api/decisions.js";
import type { DecisionBasis } from "../../api/fields.js";
import type { RecordedDecide } from "../../api/replay.js";
import { sha256 } from "../../base/json.js";
import { jsonText } from "../../base/json-slices.js";
import { type KeyedCharge, keyCharges } from "../../engine/budgets.js";
import type { Obligation, Outcome } from "../../engine/ruling.js";
import { addsToHistory, type DecidedTask } from "../tasks/commit.js";

export type OpenBuckets = RecordedDecide["buckets"];

export interface DecideOptions extends Origin {
  /** The name of the key that asked. Undefined when the service has no auth file. */
  keyName: string | undefined;
  keyId?: string;
  /** The caller's id for this call, which makes the request safe to send again. */
  callId?: string;
  /** Whether the caller has stopped waiting for the reply. */
  hasGone?: () => boolean;
  /** Told what the call finds spent of its budgets. Set by `decideCall` if the policy records requests. */
  onBuckets?: (buckets: OpenBuckets) => void;
  explain?: boolean;
  dryRun?: boolean;
  issueToken?: boolean;
  /** Set by `decideCall` if the policy only observes. No approval is then opened or used. */
  observing?: boolean;
  /** Whether the gateway puts a `confirm` approval to the user itself, with no way to pass the answer on. */
  asksUser?: boolean;
  /**
   * Whether the gateway can meet an obligation, `approval` included. Only a gateway that asks at the moment
   * of the call sets this, so its allows need no token.
   */
  meets?: (obligation: Obligation) => boolean;
}

/** The engine's result, before budgets and approvals are applied. */
export interface PendingDecision {
  outcome: Outcome;
  options: DecideOptions;
  now: number;
  /** The reply as it stands if no budget or approval changes it. */
  reply: DecisionReply;
  charges: KeyedCharge[];
  /** The keys of all the buckets in `charges`. */
  bucketKeys: string[];
  /** The key under which the decision is kept for a retry. Undefined without a `call_id`, or if it needs no state. */
  callKey: string | undefined;
  /** The call's arguments as JSON, if they may have to be kept as evidence. */
  exactArguments: string | null;
  /** What else the rules read, as JSON, if that may have to be kept too. */
  basis: string | null;
  task: DecidedTask | undefined;
  /** Whether a budget, an approval or a new entry in the task's history has a part in the decision. */
  needsState: boolean;
  approvalTtlSeconds: number;
}

/** Whether the decision needs an approval, or will if it turns out to be over a cap. */
export function mayNeedApproval({ ruling, budgets }: Outcome): boolean {
  return ruling.decision === "approval_required" || budgets.some(({ over }) => over === "approval_required");
}

function basisOf({ call: { context }, task }: Outcome): string | null {
  const basis: DecisionBasis = { context, history: task?.evidence.length ? task.evidence : undefined };
  return basis.context || basis.history ? jsonText(basis) : null;
}

/** Each key's name has its own ids in each tenant. With no auth file, a tenant's callers share them. */
function callKeyOf(outcome: Outcome, { callId, keyName, observing }: DecideOptions): string | undefined {
  if (callId === undefined) return undefined;
  // What was kept while observing must not answer a retry once the policy enforces.
  const mode = observing ? ["observe"] : [];
  return sha256(JSON.stringify([outcome.call.tenant, keyName ?? null, callId, ...mode]));
}

/** Does the hashing and serializing that a commit needs, so that none of it happens while a lock is held. */
export function toPending(
  outcome: Outcome,
  options: DecideOptions,
  now: number,
  approvalTtlSeconds: number,
  task?: DecidedTask,
): PendingDecision {
  const { ruling, call } = outcome;
  const reply = toReply(ruling, now, options.dryRun === true);
  const charges = keyCharges(outcome);
  const bucketKeys = charges.flatMap(({ keys }) => keys);
  const mayKeepEvidence = ruling.evidence === "full" || mayNeedApproval(outcome);
  const exactArguments = mayKeepEvidence && !options.dryRun ? jsonText(call.arguments) : null;
  const basis = exactArguments && basisOf(outcome);
  const needsState = ruling.decision === "approval_required" || charges.length > 0 || addsToHistory(outcome, task);
  const callKey = needsState ? callKeyOf(outcome, options) : undefined;
  return {
    outcome,
    options,
    now,
    reply,
    charges,
    bucketKeys,
    callKey,
    exactArguments,
    basis,
    task,
    needsState,
    approvalTtlSeconds,
  };
}
