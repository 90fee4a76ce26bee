// Decides a series of calls as a service would, with the state in memory. Each call brings its own time, and the times
// must not go backwards.
import { newId } from "../base/ids.js";
import type { Json } from "../base/json.js";
import type { Bucket } from "../engine/budgets.js";
import { actionDigest, type Call } from "../engine/call.js";
import { decide } from "../engine/decide.js";
import { memoryFull } from "../engine/history/reader.js";
import { type Extraction, extractValues, rememberValues, wantedOfResult } from "../engine/history/remember.js";
import { attemptAt, expiresEarly, nextExpiry, TaskHistory, taskKey } from "../engine/history/task-history.js";
import type { Policy } from "../engine/model.js";
import { overruled } from "../engine/obligations.js";
import { type DecisionReply, type Outcome, type Reason, Refusal } from "../engine/ruling.js";
import {
  type CallState,
  type Handling,
  type KeptDecision,
  mayRun,
  needsState,
  retryKey,
  settle,
} from "../engine/settle.js";
import { trustValues } from "../engine/targets/trusted.js";

const DEFAULT_TASK_TTL_SECONDS = 86_400;
/** No approval outlives its call here, so this only fills in a reply. */
const APPROVAL_TTL_MS = 900_000;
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

export interface SimulatedCall extends Handling {
  /** Milliseconds since 1970. */
  now: number;
  keyName?: string;
  hasJudge?: boolean;
  /** What that judge has against the arguments, if there are rules for them. By default they pass. */
  objection?: Reason;
  /** What a person says, if the call needs approval. It decides what is charged, and the reply still asks for it. */
  verdict?: "approved" | "rejected";
  /** Digests of the targets that a person has approved in calls that are yet to come. */
  namedByVerdict?: string[];
  /** A task that expired less than this long ago is still alive. */
  graceMs?: number;
}

interface Task {
  history: TaskHistory;
  expires_at: number;
}

export class Simulator {
  taskTtlSeconds: number;
  readonly #buckets = new ExpiringMap<Bucket>();
  readonly #tasks = new ExpiringMap<Task>();
  readonly #kept = new ExpiringMap<KeptDecision>();

  constructor(taskTtlSeconds = DEFAULT_TASK_TTL_SECONDS) {
    this.taskTtlSeconds = taskTtlSeconds;
  }

  /** `runs` says whether the call was charged and joined its task's history. Throws where the service would. */
  decide(policy: Policy, call: Call, given: SimulatedCall): { outcome: Outcome; reply: DecisionReply; runs: boolean } {
    const { now, explain, dryRun, cannotMeet, keyName, verdict, hasJudge, objection } = given;
    const callId = dryRun ? undefined : given.callId;
    const stored = this.#task(policy, call, now, given);
    const attempt = stored && callId !== undefined ? attemptAt(now, keyName, callId, actionDigest(call)) : undefined;
    const task = stored && { history: stored.history, attempt };
    const history = task && given.namedByVerdict ? new TaskHistory(task.history) : task?.history;
    if (history && given.namedByVerdict) trustValues(history, given.namedByVerdict);
    const ruled = decide(policy, call, explain, { now, history, attempt, cannotMeet, hasJudge });
    const outcome = ruled.inputRules && objection ? overruled(ruled, objection) : ruled;

    const key = callId !== undefined && needsState(outcome, task) ? retryKey(call.tenant, keyName, callId) : undefined;
    const moment = { id: newId(now), now };
    const next = { id: newId(now), expires_at: now + APPROVAL_TTL_MS };
    const retry = key === undefined ? undefined : { kept: this.#kept.get(key) };
    const state: CallState = { buckets: this.#buckets, task, retry, approvals: { open: undefined, next } };
    const unanswered = settle(outcome, given, state, moment);
    // The verdict is on the approval that the call opens where no user is asked in its place.
    const writes = verdict ? settle(outcome, { ...given, asksUser: false }, state, moment).writes : [];
    const opened = writes.find((write) => write.kind === "open_approval")?.approval;
    const answered =
      verdict && opened
        ? settle(outcome, given, { ...state, approvals: { open: { ...opened, status: verdict }, next } }, moment)
        : unanswered;

    for (const write of answered.writes) {
      if (write.kind === "charge")
        for (const bucket of write.buckets) this.#buckets.keep(bucket.bucket_key, bucket, now);
      if (write.kind === "keep_for_retry") this.#kept.keep(key as string, write.kept, now);
      if (write.kind === "add_to_history" && stored) {
        stored.history.add(write.id, write.entry);
        this.#renew(call, stored, now);
      }
    }
    return { outcome, reply: unanswered.reply, runs: mayRun(answered.reply) };
  }

  /** Takes in what was spent of a budget before the first call, unless it already counts that bucket. */
  startFrom(bucket: Bucket, now: number): void {
    if (!this.#buckets.live(bucket.bucket_key, now)) this.#buckets.keep(bucket.bucket_key, bucket, now);
  }

  /** Keeps what the policy wants of a call's result. Throws a `Refusal` where the service answers with an error. */
  remember(policy: Policy, call: Call, result: Json, now: number): Extraction {
    const extraction = extractValues(policy, call, result, now);
    const { remembers, trusts } = wantedOfResult(policy, call);
    if (remembers.length === 0 && !trusts) return extraction;
    const task = this.#task(policy, call, now);
    if (!task) throw new Refusal("task_id_required", "The policy remembers this result, so it needs a `task_id`");
    const { revision } = task.history;
    trustValues(task.history, extraction.trusted);
    const fitted = rememberValues(task.history, extraction.values);
    if (task.history.revision > revision) this.#renew(call, task, now);
    if (!fitted) throw memoryFull();
    return extraction;
  }

  /** Undefined if the policy keeps no history or the call has no task. Any call but a dry run keeps its task alive. */
  #task(
    policy: Policy,
    call: Call,
    now: number,
    { dryRun, graceMs = 0 }: Partial<SimulatedCall> = {},
  ): Task | undefined {
    if (!policy.history || call.task_id === "") return undefined;
    const task = this.#tasks.live(taskKey(call), now - graceMs);
    if (task)
      return !dryRun && expiresEarly(task, now, this.taskTtlSeconds * 1000) ? this.#renew(call, task, now) : task;
    // Once a call has found it gone, no later call's grace brings it back.
    this.#tasks.delete(taskKey(call));
    return { history: new TaskHistory(), expires_at: 0 };
  }

  #renew(call: Call, task: Task, now: number): Task {
    const renewed = { history: task.history, expires_at: nextExpiry(task, now, this.taskTtlSeconds * 1000) };
    this.#tasks.keep(taskKey(call), renewed, now);
    return renewed;
  }
}
