// Decides a series of calls as a service would, with budgets and tasks' histories in memory and no approvals.
// Each call brings its own time, and the times must not go backwards.

import type { Json } from "../base/json.js";
import { type Bucket, checkBudgets, keyCharges } from "../engine/budgets.js";
import { actionDigest, type Call } from "../engine/call.js";
import { decide } from "../engine/decide.js";
import { memoryFull } from "../engine/history/reader.js";
import { checkRoom, recordCall } from "../engine/history/record.js";
import { type Extraction, extractValues, rememberValues } from "../engine/history/remember.js";
import { TaskHistory, taskKey } from "../engine/history/task-history.js";
import type { Policy } from "../engine/model.js";
import { enforceable, goesToUser, isLeftToUser } from "../engine/obligations.js";
import { denied, type Obligation, type Outcome, Refusal } from "../engine/ruling.js";

export const DEFAULT_TASK_TTL_SECONDS = 86_400;
const MIN_ENTRIES_TO_SWEEP = 1024;

/** Drops its expired entries each time it has doubled in size, so it holds at most twice as many as were live. */
export class ExpiringMap<Value extends { expires_at: number }> extends Map<string, Value> {
  #sweepAt = MIN_ENTRIES_TO_SWEEP;

  live(key: string, now: number): Value | undefined {
    const value = this.get(key);
    return value && value.expires_at > now ? value : undefined;
  }

  keep(key: string, value: Value, now: number): void {
    if (this.set(key, value).size < this.#sweepAt) return;
    for (const [old, { expires_at }] of this) if (expires_at <= now) this.delete(old);
    this.#sweepAt = Math.max(2 * this.size, MIN_ENTRIES_TO_SWEEP);
  }
}

export interface SimulateOptions {
  /** Milliseconds since 1970. */
  now: number;
  explain?: boolean;
  dryRun?: boolean;
  /** If the call needs approval, it is taken to get it: it is charged and joins its task's history. */
  approved?: boolean;
  /** A call that repeats an allowed one, with the same id, gets the same outcome at no charge. */
  callId?: string;
  /** The gateway asks its user where the subject's own yes is enough. The call is then charged, and may have run. */
  asksUser?: boolean;
  /** Whether the gateway can meet an obligation. By default it meets all. */
  meets?: (obligation: Obligation) => boolean;
}

/** Whether a call with this outcome is charged and joins its task's history. */
export function wouldRun(outcome: Outcome, options: SimulateOptions): boolean {
  const { decision } = outcome.ruling;
  if (decision !== "approval_required") return decision === "allow";
  return options.approved === true || goesToUser(outcome, options);
}

export class Simulator {
  readonly #taskTtlMs: number;
  readonly #buckets = new ExpiringMap<Bucket>();
  readonly #tasks = new ExpiringMap<{ history: TaskHistory; expires_at: number }>();
  readonly #allows = new ExpiringMap<{ outcome: Outcome; expires_at: number }>();

  constructor(taskTtlSeconds = DEFAULT_TASK_TTL_SECONDS) {
    this.#taskTtlMs = taskTtlSeconds * 1000;
  }

  /** How many buckets, tasks and allows it holds. */
  get size(): number {
    return this.#buckets.size + this.#tasks.size + this.#allows.size;
  }

  /** The outcome after budgets. A call that needs approval keeps that decision, even if it is `approved`. */
  decide(policy: Policy, call: Call, options: SimulateOptions): Outcome {
    const { now, explain, dryRun, approved, callId, meets } = options;
    const atGateway = (outcome: Outcome): Outcome => (meets ? enforceable(outcome, meets) : outcome);
    const callKey = callId === undefined || dryRun ? undefined : JSON.stringify([callId, actionDigest(call)]);
    const earlier = callKey && this.#allows.live(callKey, now);
    if (earlier) return earlier.outcome;

    const history = this.#historyOf(policy, call, now, dryRun);
    const ruled = atGateway(decide(policy, call, explain, { now, history }));
    const noRoom = history && checkRoom(history, ruled, { now });
    if (noRoom) return { ...ruled, ruling: denied(ruled.ruling, noRoom) };
    const { outcome: budgeted, charged } = checkBudgets(ruled, keyCharges(ruled), this.#buckets, now);
    const outcome = atGateway(budgeted);
    if (dryRun || !wouldRun(outcome, options)) return outcome;

    for (const bucket of charged) this.#buckets.keep(bucket.bucket_key, bucket, now);
    if (history) recordCall(history, outcome, { now, asked: isLeftToUser(outcome, options, approved === true) });
    if (callKey && (history || charged.length > 0)) {
      this.#allows.keep(callKey, { outcome, expires_at: now + outcome.ruling.ttl_seconds * 1000 }, now);
    }
    return outcome;
  }

  /** Takes in what was spent of a budget before the first call, unless it already counts that bucket. */
  startFrom(bucket: Bucket, now: number): void {
    if (!this.#buckets.live(bucket.bucket_key, now)) this.#buckets.keep(bucket.bucket_key, bucket, now);
  }

  /** Keeps what the policy wants of a call's result. Throws a `Refusal` where the service answers with an error. */
  remember(policy: Policy, call: Call, result: Json, now: number): Extraction {
    const extraction = extractValues(policy, call, result, now);
    if (extraction.values.length + extraction.skipped.length === 0) return extraction;
    const history = this.#historyOf(policy, call, now);
    if (!history) throw new Refusal("task_id_required", "The policy remembers this result, so it needs a `task_id`");
    if (!rememberValues(history, extraction.values)) throw memoryFull();
    return extraction;
  }

  /** Undefined if the policy keeps no history or the call has no task. Any call but a dry run keeps its task alive. */
  #historyOf(policy: Policy, call: Call, now: number, dryRun = false): TaskHistory | undefined {
    if (!policy.history || call.task_id === "") return undefined;
    const key = taskKey(call);
    const history = this.#tasks.live(key, now)?.history ?? new TaskHistory();
    if (!dryRun) this.#tasks.keep(key, { history, expires_at: now + this.#taskTtlMs }, now);
    return history;
  }
}
