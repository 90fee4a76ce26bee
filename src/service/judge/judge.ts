// Applies prose rules with the operator's model. Whatever goes wrong, the answer is a refusal.
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { Counter, Histogram, type Registry } from "prom-client";
import type { DecisionReply } from "../../api/decisions.js";
import { sha256 } from "../../base/json.js";
import { jsonText } from "../../base/json-slices.js";
import { isLarge } from "../../base/large.js";
import { ifSeveral, roleText } from "../../engine/caller-roles.js";
import type { Outcome, RoleFields } from "../../engine/ruling.js";
import { hideQuotes, JUDGE_RULE, type OrFailure, piecesToJudge } from "../../sanitize/quotes.js";
import type { TextReply } from "../../sanitize/sanitize.js";
import type { Asker } from "../asker.js";
import type { Settings } from "../settings.js";
import { FairQueue, type QueuedTask } from "../workers/fair-queue.js";
import type { Workers } from "../workers/pool.js";
import { type Answer, JudgeFailure, Model, type Question } from "./model.js";

/** How many requests may be at the model at once. */
const LIMITS = { all: 32, perTenant: 16, perQueue: 16 };
/** How many of them may be for one text. */
const PIECES_AT_ONCE = 4;
/** All the pieces of a result may take this many time-outs together. */
const TIMEOUTS_PER_RESULT = 4;
const RETRY_MS = 60_000;
const MAX_KEPT = 10_000;
const TOO_MANY = "too many others are waiting for the model";

/** Why the judge refuses a call or a result. */
export interface Objection {
  code: "judge_blocked" | "judge_failed";
  message: string;
}

interface Case extends Question, Pick<RoleFields, "policy_role_match" | "policy_version"> {
  tenant: string;
  tool: string;
  asker: Asker;
}

interface Judgement {
  outcome: Answer["action"] | "error";
  cause?: string;
  hidden?: { output: string; count: number };
}

interface Turn extends QueuedTask {
  start(): void;
}

interface JudgeParts {
  settings: Settings;
  logger: Logger;
  registry: Registry;
  workers: Workers;
}

function orThrow<Value extends object>(result: OrFailure<Value>): Value {
  if ("failure" in result) throw new JudgeFailure(result.failure);
  return result;
}

function objectionTo({ outcome, cause }: Judgement, what: string, breaks: string): Objection {
  return outcome === "error"
    ? { code: "judge_failed", message: `The ${what} could not be judged, because ${cause}` }
    : { code: "judge_blocked", message: `The judge found that the ${what} ${breaks} the policy's rules` };
}

/** Identifies a call and the rules for its arguments. */
export function caseKey({ inputRules, ruling }: Outcome): string {
  return sha256(`${ruling.action_digest}${inputRules}`);
}

export class Judge {
  readonly #parts: JudgeParts;
  readonly #model: Model;
  readonly #timeoutMs: number;
  readonly #outcomes: Counter;
  readonly #durations: Histogram;
  readonly #waiting = new FairQueue<Turn>(LIMITS);
  readonly #running = new Set<Turn>();
  /** By `call_id`. A retry gets its first attempt's judgement, even one that is still under way. */
  readonly #attempts = new LRUCache<string, Promise<Objection | undefined>>({ max: MAX_KEPT, ttl: RETRY_MS });
  /** The calls that have passed and wait for an approver. Their repeats are not judged again. */
  readonly #awaitingApproval: LRUCache<string, true>;

  constructor(parts: JudgeParts, url: string, model: string) {
    const { settings, registry } = parts;
    this.#parts = parts;
    this.#model = new Model(url, model, settings.SHIELD_JUDGE_KEY);
    this.#timeoutMs = settings.SHIELD_JUDGE_TIMEOUT_SECONDS * 1000;
    this.#awaitingApproval = new LRUCache({ max: MAX_KEPT, ttl: settings.SHIELD_APPROVAL_TTL_SECONDS * 1000 });
    this.#outcomes = new Counter({
      name: "shield_judgements_total",
      help: "Arguments and results that went to the judge",
      labelNames: ["tenant", "stage", "outcome", "policy_role_match"],
      registers: [registry],
    });
    this.#durations = new Histogram({
      name: "shield_judge_duration_seconds",
      help: "Time to judge one call's arguments or result, waiting included",
      labelNames: ["stage"],
      buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60],
      registers: [registry],
    });
  }

  /** Judges an outcome that has `inputRules`. Anything but a pass is an objection. */
  checkArguments(outcome: Outcome, callId: string | undefined, asker: Asker): Promise<Objection | undefined> {
    const key = caseKey(outcome);
    if (this.#awaitingApproval.has(key)) return Promise.resolve(undefined);
    const attempt = callId === undefined ? undefined : JSON.stringify([key, asker.keyName, callId]);
    const earlier = attempt && this.#attempts.get(attempt);
    if (earlier) {
      if (asker.stepAside?.() !== false) return earlier;
      return Promise.resolve(objectionTo({ outcome: "error", cause: TOO_MANY }, "arguments", "break"));
    }

    const { call, ruling, inputRules: rules = "" } = outcome;
    const given: Case = { ...call, ...ruling, stage: "input", rules, asker };
    // A caller that gave a `call_id` and hung up may be about to ask again.
    const hasGone = attempt ? undefined : asker.hasGone;
    const objection = this.#judge(given, jsonText(call.arguments), this.#timeoutMs, hasGone).then((judgement) => {
      if (attempt && judgement.outcome === "error") this.#attempts.delete(attempt);
      return judgement.outcome === "pass" ? undefined : objectionTo(judgement, "arguments", "break");
    });
    if (attempt) this.#attempts.set(attempt, objection);
    return objection;
  }

  /** Takes note of what became of a call that was judged. */
  settled(outcome: Outcome, { approval, dry_run }: DecisionReply): void {
    if (dry_run) return;
    if (approval?.status === "pending") this.#awaitingApproval.set(caseKey(outcome), true, { noUpdateTTL: true });
    else this.#awaitingApproval.delete(caseKey(outcome));
  }

  /** Meets the `judge` obligation of what the patterns have left of a result. */
  async checkResult(
    scanned: TextReply,
    call: Pick<Case, "tenant" | "tool" | "roles" | "asker">,
    observing: boolean,
  ): Promise<TextReply> {
    const rules = scanned.obligations.find((obligation) => obligation.type === "judge")?.policy_text;
    if (rules === undefined) return scanned;
    // A policy that only observes must not make a client give up.
    const ms = this.#timeoutMs * (observing ? 1 : TIMEOUTS_PER_RESULT);
    const given: Case = { ...scanned, ...call, stage: "output", rules };
    const judgement = await this.#judge(given, scanned.output, ms, call.asker.hasGone);

    const reply = { ...scanned, obligations: [] };
    const { outcome, hidden } = judgement;
    if (outcome === "pass") return reply;
    if (!hidden) {
      return { ...reply, result: "blocked", output: "null", reason: objectionTo(judgement, "result", "breaks") };
    }
    const finding = { pattern_id: JUDGE_RULE.id, action: "redact", count: hidden.count } as const;
    return { ...reply, result: "sanitized", output: hidden.output, findings: [...reply.findings, finding] };
  }

  close(): Promise<void> {
    return this.#model.close();
  }

  /** Never throws. It counts and logs the outcome. */
  async #judge(given: Case, json: string, ms: number, hasGone: Asker["hasGone"]): Promise<Judgement> {
    const { workers, logger } = this.#parts;
    const { tenant, tool, roles, stage, policy_role_match, policy_version, asker } = given;
    const started = performance.now();
    const queue = isLarge(json.length, "detectedLength") ? { tenant, queue: "judge" } : undefined;
    let judgement: Judgement;
    let pieces: string[] = [];
    try {
      if (asker.stepAside?.() === false) throw new JudgeFailure(TOO_MANY);
      const text = { json, sparesMedia: stage === "output" };
      pieces = orThrow(queue ? await workers.run("piecesToJudge", text, queue) : piecesToJudge(text));
      const { action, spans } = await this.#askOfEach(given, pieces, ms, hasGone);
      judgement = { outcome: action };
      if (action === "redact" && stage === "output") {
        const quoted = { json, quotes: spans };
        judgement.hidden = orThrow(queue ? await workers.run("hideQuotes", quoted, queue) : hideQuotes(quoted));
      }
    } catch (error) {
      judgement = {
        outcome: "error",
        cause: error instanceof JudgeFailure ? error.message : "no worker could read it",
      };
    }

    const { outcome, cause } = judgement;
    const duration_ms = Math.round(performance.now() - started);
    this.#outcomes.inc({ tenant, stage, outcome, policy_role_match });
    this.#durations.observe({ stage }, duration_ms / 1000);
    const caller = { request_id: asker.requestId, tenant, role: roleText(roles), roles: ifSeveral(roles), tool };
    logger[cause ? "warn" : "info"](
      { ...caller, stage, outcome, cause, duration_ms, pieces: pieces.length, policy_role_match, policy_version },
      "judge",
    );
    return judgement;
  }

  /** The strictest answer over all the pieces. The first block or failure ends the requests for the others. */
  async #askOfEach(given: Case, pieces: string[], ms: number, hasGone: Asker["hasGone"]): Promise<Answer> {
    const ended = new AbortController();
    const endAfter = (wait: number, what: string): NodeJS.Timeout =>
      setTimeout(() => ended.abort(new JudgeFailure(`the model did not ${what} within ${wait / 1000} s`)), wait);
    const whole = endAfter(ms, pieces.length > 1 ? `read all ${pieces.length} pieces` : "answer");
    const spans = new Set<string>();
    const unread = pieces.values();

    const readOn = async (): Promise<void> => {
      for (const piece of unread) {
        const timer = endAfter(this.#timeoutMs, "answer");
        const answer = await this.#inTurn(given, ended.signal, () => {
          if (hasGone?.()) throw new JudgeFailure("the caller left");
          return this.#model.ask(given, piece, ended.signal);
        }).finally(() => clearTimeout(timer));
        if (answer.action === "block" || (answer.action === "redact" && given.stage === "input")) ended.abort(answer);
        ended.signal.throwIfAborted();
        for (const span of answer.spans) spans.add(span);
      }
    };
    await Promise.all(Array.from({ length: PIECES_AT_ONCE }, () => readOn().catch((error) => ended.abort(error))));
    clearTimeout(whole);
    const { aborted, reason } = ended.signal;
    if (reason instanceof Error) throw reason;
    return aborted ? reason : { action: spans.size > 0 ? "redact" : "pass", spans: [...spans] };
  }

  /** Runs the work when the model has room for it. Tenants take turns, and so do each one's arguments and results. */
  async #inTurn<Value>({ tenant, stage }: Case, signal: AbortSignal, work: () => Promise<Value>): Promise<Value> {
    const turn: Turn = { tenant, queue: stage, queuedAt: performance.now(), start: () => {} };
    try {
      await new Promise<void>((resolve, reject) => {
        const giveUp = (): void => reject(signal.reason);
        turn.start = () => {
          signal.removeEventListener("abort", giveUp);
          if (signal.aborted) return giveUp();
          this.#running.add(turn);
          resolve();
        };
        if (!this.#waiting.add(turn)) throw new JudgeFailure(TOO_MANY);
        signal.addEventListener("abort", giveUp);
        this.#startNext();
      });
      return await work();
    } finally {
      this.#running.delete(turn);
      this.#startNext();
    }
  }

  #startNext(): void {
    while (this.#running.size < LIMITS.all) {
      const turn = this.#waiting.next([...this.#running]);
      if (!turn) return;
      this.#waiting.take(turn);
      turn.start();
    }
  }
}
