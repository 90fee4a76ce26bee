// Runs the engine: on this thread or, for a call that may be slow, on a worker.
import { jsonText } from "../../base/json-slices.js";
import { actionDigest, type Call } from "../../engine/call.js";
import { hasManyValues } from "../../engine/cost.js";
import { decide, isCostly } from "../../engine/decide.js";
import { excerptOf, leftOut } from "../../engine/history/excerpt.js";
import type { Outcome } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import type { DecidedTask } from "../tasks/commit.js";
import type { DecideInput } from "../workers/jobs.js";
import type { Workers } from "../workers/pool.js";

/** After this many excerpts that were too small, the worker gets every value. */
const MAX_EXCERPTS = 4;

/** The call's `action_digest`. A large call is hashed on a worker. */
export async function digestOf(workers: Workers, call: Call): Promise<string> {
  if (!hasManyValues(call)) return actionDigest(call);
  return workers.run("actionDigest", jsonText(call), { tenant: call.tenant, queue: "digests" });
}

export function evaluate(
  workers: Workers,
  policy: CompiledPolicy,
  call: Call,
  explain: boolean,
  task: DecidedTask | undefined,
): Outcome | Promise<Outcome> {
  const now = policy.readsNow ? Date.now() : undefined;
  if (!isCostly(policy, call))
    return decide(policy, call, explain, { now, history: task?.history, attempt: task?.attempt });

  const { tenant, tool } = call;
  const options = { tenant, queue: Object.hasOwn(policy.document.tools ?? {}, tool) ? tool : "*", policy };
  const input: DecideInput = { call: jsonText(call), explain, now };
  async function onWorker(excerpt?: Pick<DecideInput, "entries" | "attempt">): Promise<Outcome> {
    const outcome = await workers.run("decide", { ...input, ...excerpt }, options);
    return { ...outcome, call: outcome.call ?? call };
  }
  if (!task) return onWorker();

  const { use, history, attempt } = task;
  async function withExcerpt(wanted: string[], tries: number): Promise<Outcome> {
    const { revision } = history;
    const isLast = tries === MAX_EXCERPTS;
    const entries = excerptOf(use, history, isLast ? "all" : wanted, attempt);
    const outcome = await onWorker({ entries, attempt });
    const missing = isLast ? [] : leftOut(history, entries, outcome.task?.read ?? []);
    if (missing.length > 0) return withExcerpt([...wanted, ...missing], tries + 1);
    if (outcome.task) outcome.task.revision = revision;
    return outcome;
  }
  return withExcerpt([], 0);
}
