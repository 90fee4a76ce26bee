// Tries one policy on past calls. It knows when it lacks something that a decision needs, and then gives no decision.
import type { NotJudged, RecordedDecide } from "../../api/replay.js";
import { ShieldError } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { actionDigest, type Call } from "../../engine/call.js";
import type { Decision } from "../../engine/facts.js";
import { entryId, nextExpiry, taskKey } from "../../engine/history/task-history.js";
import type { Policy } from "../../engine/model.js";
import { type Outcome, type Reason, Refusal, type Ruling } from "../../engine/ruling.js";
import { ExpiringMap, type SimulatedCall, Simulator } from "../simulator.js";

/** What is known of a past call. */
export interface Past
  extends SimulatedCall,
    Pick<RecordedDecide, "buckets" | "task_revision" | "task_ttl_seconds" | "remembers"> {
  /** Whether it was let through. Only then is its result taken back if this policy refuses it. */
  ran: boolean;
}

/** Where a task's replayed history may differ from the true one. The sets hold calls' digests. */
interface TaskGaps {
  beganEarlier: boolean;
  /** Calls that this policy allows and wants the result of, which has not been seen. */
  withoutResult: Set<string>;
  /** Calls that this policy refuses, so that they would have had no result. */
  refused: Set<string>;
  expires_at: number;
}

/** What a policy says of a call, whatever a person then says. */
export type Said = Pick<Ruling, "decision" | "reason">;

/** A person's verdict is no part of the policy, which said only that the call needs one. */
export function policySaid(decision: Decision, code: Reason["code"]): Decision {
  return code === "approved" || code === "approval_rejected" ? "approval_required" : decision;
}

export class Trial {
  readonly #policy: Policy;
  readonly #simulator: Simulator;
  readonly #tasks = new ExpiringMap<TaskGaps>();
  /** Every call of a tool that remembers reads these marks of a full memory. They are not a rule's reads. */
  readonly #lostMarks: Set<string>;
  readonly #wantsResults: boolean;
  #startedAt: number | undefined;

  constructor(policy: Policy, taskTtlSeconds?: number) {
    this.#simulator = new Simulator(taskTtlSeconds);
    this.#policy = policy;
    this.#lostMarks = new Set([...(policy.history?.names.keys() ?? [])].map((name) => entryId("lost", name)));
    this.#wantsResults = this.#lostMarks.size > 0 || !!policy.history?.trusting.length;
  }

  /** What the policy would enforce, whatever its `mode`; or why that cannot be known. */
  decide(call: Call, past: Past): Said | NotJudged["cause"] {
    this.#startedAt ??= past.now;
    for (const bucket of past.buckets ?? []) {
      if (bucket.opened_at < this.#startedAt) this.#simulator.startFrom(bucket, past.now);
    }
    if (past.task_ttl_seconds) this.#simulator.taskTtlSeconds = past.task_ttl_seconds;
    let simulated: ReturnType<Simulator["decide"]>;
    try {
      simulated = this.#simulator.decide(this.#policy, call, past);
    } catch (error) {
      if (error instanceof ShieldError && error.code === "call_id_reused") return "invalid_request";
      throw error;
    }
    const { outcome, reply, runs } = simulated;
    const said = { decision: policySaid(reply.decision, reply.reason.code), reason: reply.reason };
    if (!outcome.task) return said;

    const gaps = this.#gapsOf(call, past);
    const cause = this.#whyUnknown(outcome, gaps);
    if (this.#wantsResults && !past.dryRun) noteResult(gaps, actionDigest(call), runs && reply, past);
    return cause ?? said;
  }

  remember(call: Call, result: Json, now: number): void {
    if (!this.#wantsResults) return;
    const [gaps, digest] = [this.#tasks.live(taskKey(call), now), actionDigest(call)];
    if (gaps?.refused.delete(digest)) return;
    gaps?.withoutResult.delete(digest);
    // A result keeps its task alive, as a call does.
    if (gaps) this.#renew(call, gaps, now);
    try {
      this.#simulator.remember(this.#policy, call, result, now);
    } catch (error) {
      // The service would have refused the result too, and later decisions show what follows from that.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  #gapsOf(call: Call, { now, task_revision = 0, graceMs = 0 }: Past): TaskGaps {
    const gaps = this.#tasks.live(taskKey(call), now - graceMs) ?? {
      beganEarlier: task_revision > 0,
      withoutResult: new Set<string>(),
      refused: new Set<string>(),
      expires_at: 0,
    };
    this.#renew(call, gaps, now);
    return gaps;
  }

  #renew(call: Call, gaps: TaskGaps, now: number): void {
    gaps.expires_at = nextExpiry(gaps, now, this.#simulator.taskTtlSeconds * 1000);
    this.#tasks.keep(taskKey(call), gaps, now);
  }

  #whyUnknown({ task, targets }: Outcome, { beganEarlier, withoutResult }: TaskGaps): NotJudged["cause"] | undefined {
    const byRules = task?.read.filter((id) => !this.#lostMarks.has(id)) ?? [];
    // What is missing may have vouched for a target.
    const hasUnknown = !!targets?.unknown.length;
    if (beganEarlier && (hasUnknown || byRules.length > 0)) return "task_began_earlier";
    const readsValues = hasUnknown || byRules.some((id) => !this.#policy.history?.matches.has(id));
    return readsValues && withoutResult.size > 0 ? "result_not_recorded" : undefined;
  }
}

function noteResult({ refused, withoutResult }: TaskGaps, digest: string, running: Ruling | false, past: Past): void {
  if (running) {
    refused.delete(digest);
    if (!past.remembers && running.obligations.some(({ type }) => type === "remember")) withoutResult.add(digest);
  } else if (past.ran) refused.add(digest);
}
