// Which calls a task's history keeps. It keeps their facts, and not which match they fitted, so that a match that is
// written later sees them too. Calls with equal facts share one entry.
import { timeOfExpiry, timeText } from "../../base/times.js";
import type { Call } from "../call.js";
import type { Classified } from "../classify/classify.js";
import type { Action } from "../facts.js";
import type { CallFacts, DecisionReply, Outcome } from "../ruling.js";
import { type HistoryUse, memoryFull, type TaskReader } from "./reader.js";
import { type Attempt, type CallEntry, entryId, isOwn, type TaskHistory } from "./task-history.js";

function factsOf({ tool, roles, actor, task_type }: Call, action: Action): CallFacts {
  const { operation, effect, reversible, sensitivity, destination, risk_tier, resources } = action;
  return {
    tool,
    operation,
    roles: [...roles],
    actor,
    task_type,
    effect,
    reversible,
    sensitivity,
    destination,
    risk_tier,
    resources,
    ...(action.targets && { targets: action.targets }),
    ...(action.resources_incomplete && { resources_incomplete: true }),
  };
}

/**
 * The facts to record if this call runs. A call with no `task_id` has no history to join, so it is refused if its
 * tool remembers or if a rule could later ask about it.
 */
export function factsToRecord(
  { matches, recordsCalls }: HistoryUse,
  call: Call,
  { action, operation }: Classified,
  task: TaskReader,
): CallFacts | undefined {
  if (!recordsCalls) return undefined;
  const facts = factsOf(call, action);
  if (call.task_id === "") {
    if (operation.remembers.length > 0 || [...matches.values()].some((match) => !match.orNoTask && match.fits(facts)))
      task.requireId();
    return undefined;
  }
  if (operation.remembers.some(({ name }) => task.isLost(name))) throw memoryFull();
  return facts;
}

/** The id of the one entry that stands for all the calls which ran while the policy kept no history. */
export const UNRECORDED = entryId("unrecorded");

function callEntryId(facts: CallFacts, asked: boolean): string {
  return entryId("call", facts, asked);
}

/** Whether the call is new to the history, or is the retry of one that was. */
export function addsToHistory({ task }: Outcome, history: TaskHistory, attempt: Attempt | undefined): boolean {
  if (!task?.facts) return false;
  const entry = history.get(callEntryId(task.facts, false));
  // An entry that came after the engine's read may be one that the ruling should have seen.
  return entry?.kind !== "call" || entry.revision > task.revision || isOwn(entry, attempt);
}

/** What the history gains if the call may run. `asked` means that only the user will know whether it did. */
export function newCallEntry(
  { task }: Outcome,
  history: TaskHistory,
  attempt: Attempt | undefined,
  { decision_id, expires_at }: DecisionReply,
  now: number,
  asked: boolean,
): { id: string; entry: CallEntry } | undefined {
  if (!task?.facts) return undefined;
  const id = callEntryId(task.facts, asked);
  if (history.get(id)) return undefined;
  const call = { ...task.facts, time: timeText(now), decision_id, ...(asked && { asked }) };
  const retry = attempt && { key: attempt.key, until: timeOfExpiry(expires_at as string) };
  return { id, entry: { kind: "call", call, retry } };
}
