// The part that a task's history has in committing a decision. The engine reads the history with no lock held, so the
// transaction checks that nothing which it read has changed, and the call is decided again if it has.
import type { DecisionReply } from "../../api/decisions.js";
import { ShieldError } from "../../base/errors.js";
import { type HistoryUse, hasChanged } from "../../engine/history/reader.js";
import { callEntryId, type Stamp } from "../../engine/history/record.js";
import { type Attempt, isOwn } from "../../engine/history/task-history.js";
import type { Outcome } from "../../engine/ruling.js";
import type { Draft, TaskState } from "./drafts.js";
import { isCostlySearch } from "./search.js";

/** The history that a decision was made on. */
export interface DecidedTask extends TaskState {
  use: HistoryUse;
  attempt: Attempt | undefined;
}

/** It reaches the caller only if it happens at every try. */
export class HistoryChanged extends ShieldError {
  constructor() {
    super("overloaded", "The task's history kept changing while this call was decided; send it again");
  }
}

/** Whether the call is new to the history, or is the retry of one that was, and so needs a transaction. */
export function addsToHistory({ task: taken }: Outcome, task: DecidedTask | undefined): boolean {
  if (!task || !taken?.facts) return false;
  const entry = task.history.get(callEntryId(taken.facts));
  // An entry that came after the engine's read may be one that the ruling should have seen.
  return entry?.kind !== "call" || entry.revision > taken.revision || isOwn(entry, task.attempt);
}

export function requireUnchanged({ task: taken }: Outcome, task: DecidedTask, { row, history }: Draft): void {
  const isSameHistory = task.id === undefined || task.id === row.history_id;
  if (!isSameHistory) throw new HistoryChanged();
  if (!taken || taken.revision === history.revision) return;
  // A costly search must not run in the transaction. Deciding again moves it to a worker.
  const searched = task.use.withGlobs.filter(({ id }) => taken.read.includes(id));
  if (isCostlySearch(searched, history) || hasChanged(task.use, history, taken, task.attempt))
    throw new HistoryChanged();
}

export function stampOf({ attempt }: DecidedTask, reply: DecisionReply, now: number, asked: boolean): Stamp {
  const retry = attempt && { key: attempt.key, until: Date.parse(reply.expires_at as string) };
  return { now, decisionId: reply.decision_id, asked, retry };
}
