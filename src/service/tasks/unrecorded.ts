// A policy that keeps no history records nothing of a task. When its successor does, the audit shows which tasks were
// already running, and their histories are marked as in doubt.
import { LRUCache } from "lru-cache";
import type { DecisionRecord } from "../../api/audit.js";
import { getOrInsert } from "../../base/collections.js";
import type { Call } from "../../engine/call.js";
import { UNRECORDED } from "../../engine/history/record.js";
import { taskKey } from "../../engine/history/task-history.js";
import type { EarlierCall } from "../../engine/ruling.js";
import { mayRun } from "../../engine/settle.js";
import { keepsHistory } from "../../policy/history.js";
import { NAMED_AT_LAG_MS } from "../../store/sweep.js";
import type { Service } from "../service.js";

/** For this long after a policy is loaded, other replicas may still use the one before, or hold its records. */
const HANDOVER_MS = 10_000;
const MAX_CLEARED_TASKS = 100_000;
const PAGE_RECORDS = 200;

/** The tenant's recent versions that kept no history. */
interface Gap {
  versions: Set<string>;
  /** After this time, every task that they saw has expired or has been marked. */
  until: number;
  /** The keys of the tasks that the audit has been asked about. */
  cleared: LRUCache<string, true>;
}

/** By each load of a policy, since a rollback can put a version in force twice. */
const gaps = new WeakMap<object, Promise<Gap>>();

async function findGap({ state }: Service, tenant: string, inForce: string, ttlMs: number): Promise<Gap> {
  const cleared = new LRUCache<string, true>({ maxSize: MAX_CLEARED_TASKS, sizeCalculation: () => 1 });
  const gap: Gap = { versions: new Set(), until: 0, cleared };
  for (const { version, named_at } of await state.tasks.versionsInUse(tenant, Date.now() - ttlMs - NAMED_AT_LAG_MS)) {
    const stored = version === inForce ? undefined : await state.policies.version(tenant, version);
    if (!stored || keepsHistory(JSON.parse(stored.canonical))) continue;
    gap.versions.add(version);
    gap.until = Math.max(gap.until, named_at + NAMED_AT_LAG_MS + ttlMs);
  }
  return gap;
}

/** The task's last call that ran under one of these versions. */
async function findUnrecorded(
  { state }: Service,
  { tenant, subject, task_id }: Call,
  versions: Set<string>,
  since: number,
): Promise<EarlierCall | undefined> {
  const search = { filters: { kind: "decision", tenant, subject, task_id }, since, limit: PAGE_RECORDS };
  for (let cursor: string | undefined | null; cursor !== null; ) {
    const page = await state.audit.search({ ...search, cursor });
    for (const record of page.items as DecisionRecord[]) {
      const { action, roles, actor, task_type, time, decision_id } = record;
      if (!action || !versions.has(record.policy_version) || !(mayRun(record) || record.observed)) continue;
      const { tool, operation, effect, reversible, sensitivity, destination, risk_tier, resources } = action;
      const facts = { tool, operation, effect, reversible, sensitivity, destination, risk_tier, resources };
      return { ...facts, roles, actor, task_type, time, decision_id, unrecorded: true };
    }
    cursor = page.cursor;
  }
  return undefined;
}

/** Call it before a decision reads the task's history. It costs one query for each load, unless there was such a policy. */
export async function markIfUnrecorded(service: Service, call: Call): Promise<void> {
  const loaded = service.policies.tenants().get(call.tenant)?.loaded;
  if (!loaded) return;
  const ttlMs = service.settings.SHIELD_TASK_TTL_SECONDS * 1000;
  const { versions, until, cleared } = await getOrInsert(gaps, loaded, () =>
    findGap(service, call.tenant, loaded.policy.version, ttlMs).catch((error: unknown) => {
      gaps.delete(loaded);
      throw error;
    }),
  );
  const now = Date.now();
  if (now > until || cleared.get(taskKey(call))) return;

  const { tasks } = service.state;
  if ((await tasks.read(call, false)).history.get(UNRECORDED)) return;
  const earlier = await findUnrecorded(service, call, versions, now - ttlMs);
  if (earlier) await tasks.markUnrecorded(call, earlier);
  else if (now - loaded.loadedAt > HANDOVER_MS) cleared.set(taskKey(call), true);
}
