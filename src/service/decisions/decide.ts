import { type DecisionReply, toObservedAllow } from "../../api/decisions.js";
import { newId } from "../../base/ids.js";
import type { Call } from "../../engine/call.js";
import { attemptAt } from "../../engine/history/task-history.js";
import { isHighRisk, overruled } from "../../engine/obligations.js";
import type { Outcome } from "../../engine/ruling.js";
import { type Handling, toReply } from "../../engine/settle.js";
import { policyOf } from "../../sources/source.js";
import type { Asker } from "../asker.js";
import { caseKey, type Objection } from "../judge/judge.js";
import { decideRecord } from "../recorder.js";
import type { Service } from "../service.js";
import { type DecidedTask, HistoryChanged } from "../tasks/drafts.js";
import { markIfUnrecorded } from "../tasks/unrecorded.js";
import { digestCall, evaluate } from "./evaluate.js";

/** How often a call is decided, if other calls of its task keep changing what it read. */
const MAX_TRIES = 10;

/** What the judge said of a call, under one text of its rules. */
interface Judged {
  key: string;
  objection: Objection | undefined;
}

/** Every route and gateway decides through here. */
export function decideCall(
  service: Service,
  call: Call,
  handling: Handling,
  asker: Asker,
  judged?: Judged,
): Promise<DecisionReply> {
  const { state, workers, telemetry, settings, judge } = service;
  const { callId, dryRun, explain = false, cannotMeet } = handling;
  const started = performance.now();

  // 1. Read the state that the engine needs: the policy and, if that keeps one, the task's history.
  const policy = policyOf(service.policies, call.tenant);
  return policy.history && call.task_id !== "" ? decideInTask() : evaluateAndCommit(undefined);

  async function decideInTask(): Promise<DecisionReply> {
    const isRetriable = callId !== undefined && !dryRun;
    const attempt = isRetriable
      ? attemptAt(Date.now(), asker.keyName, callId, await digestCall(workers, call))
      : undefined;
    const needsHistory = policy.history?.recordsCalls;
    if (needsHistory) await markIfUnrecorded(service, call);
    for (let tries = 1; ; tries++) {
      const task = await state.tasks.read(call, !dryRun).catch((error: unknown) => {
        if (needsHistory) throw error;
      });
      // A history that is kept only for targets can be done without. They are then unknown.
      if (!task) return evaluateAndCommit(undefined);
      const { key, id, history } = task;
      await history.searchAhead(workers, policy);
      try {
        return await evaluateAndCommit({ key, id, history, attempt });
      } catch (error) {
        if (!(error instanceof HistoryChanged) || tries === MAX_TRIES) throw error;
      }
    }
  }

  async function evaluateAndCommit(task: DecidedTask | undefined): Promise<DecisionReply> {
    // 2. Evaluate. This is pure and changes nothing, so a call that may be slow can go to a worker.
    const evaluated = await evaluate(workers, policy, call, explain, {
      now: policy.readsNow ? Date.now() : undefined,
      history: task?.history,
      attempt: task?.attempt,
      cannotMeet,
      hasJudge: judge !== undefined,
      hidesValues: !asker.scopes.includes("audit"),
    });
    const key = evaluated.inputRules && caseKey(evaluated);
    if (judge && key && key !== judged?.key) {
      const objection = await judge.checkArguments(evaluated, callId, asker);
      // A model is slow. The policy, the history or the time may have changed meanwhile, so the call is decided again.
      return decideCall(service, call, handling, asker, { key, objection });
    }
    const outcome = key && judged?.objection ? overruled(evaluated, judged.objection) : evaluated;
    // A request for look-ups decides nothing, so it is neither audited nor logged.
    const now = Date.now();
    if (outcome.ruling.look_up) return toReply(outcome.ruling, { id: newId(now), now }, dryRun);

    // 3. Commit: settle the outcome against the stored state, write what follows, audit, and sign the token.
    const ruled = { policy, outcome, handling, asker, task, now };
    const committed = await state.commit(ruled);
    const { reply } = committed;
    if (key) judge?.settled(evaluated, reply);
    telemetry.decided(outcome, reply, (performance.now() - started) / 1000, asker, policy.observing);
    if (policy.recordsRequests && !dryRun) {
      state.requests.add(call.tenant, (id) => decideRecord(id, call, ruled, committed, settings));
    }
    return policy.observing ? allowObserved(service, outcome, reply, handling) : reply;
  }
}

/** The allow that a policy which only observes sends in place of what it said. */
function allowObserved({ state }: Service, outcome: Outcome, said: DecisionReply, handling: Handling): DecisionReply {
  const now = Date.now();
  const reply = toObservedAllow(said, outcome, now);
  if (handling.dryRun || handling.inline) return reply;
  // A tool may insist on a token, so this has one wherever an enforced allow could. An unclassified call may be of any risk.
  const needsToken = handling.issueToken || said.decision !== "allow" || !reply.action || isHighRisk(reply.action);
  return needsToken ? { ...reply, token: state.sign(outcome, reply, now) } : reply;
}
