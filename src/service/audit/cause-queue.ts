// Has the causes of denies scanned in batches, so that no reply waits for a scan and no slow pattern holds up this thread.
import { getOrInsert } from "../../base/collections.js";
import { isLarge, TURN_MS } from "../../base/large.js";
import type { Outcome } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { countPatterns } from "../../policy/layers.js";
import type { Audit, StoredRecord } from "../../store/audit/audit.js";
import type { CauseAndNames } from "../../store/audit/records.js";
import { withFirstResources } from "../audit-records.js";
import type { Workers } from "../workers/pool.js";
import { draftCause, tryScan } from "./cause.js";

/** A cause waits this long for others, or until there are this many. */
const GATHER_MS = 50;
const BATCH_CAUSES = 64;
/** Most scans take less than handing them to a worker would, so each is first tried here. */
const QUICK_TRY_MS = 2 * TURN_MS;
/** A policy's scans may take this share of the thread, and run this far ahead of it. The rest go to a worker. */
const THREAD_SHARE = 0.1;
const AHEAD_MS = 3 * QUICK_TRY_MS;

interface Batch {
  drafts: CauseAndNames[];
  records: StoredRecord[];
  resolve(causes: Promise<CauseAndNames[]>): void;
}

/** Whether a deny's record would keep anything that must be scanned first. */
export function needsScan(policy: CompiledPolicy, { ruling }: Outcome): boolean {
  return policy.recordsCauses || Boolean(ruling.action?.resources.length);
}

function draftFor({ recordsCauses }: CompiledPolicy, { call, task, ruling }: Outcome): CauseAndNames {
  const draft: CauseAndNames = draftCause(call.arguments, recordsCauses ? task?.evidence : []);
  if (ruling.action?.resources.length) draft.resources = withFirstResources(ruling.action).resources;
  return draft;
}

export class CauseQueue {
  readonly #workers: Workers;
  readonly #audit: Audit;
  readonly #batches = new Map<CompiledPolicy, Batch>();
  /** The time by which each policy's share will have made up for its scans on this thread. */
  readonly #evenAt = new WeakMap<CompiledPolicy, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(workers: Workers, audit: Audit) {
    this.#workers = workers;
    this.#audit = audit;
  }

  /** The cause is taken now, and the record is queued once that has been scanned. */
  add(policy: CompiledPolicy, outcome: Outcome, record: StoredRecord): void {
    const batch = this.#batches.get(policy) ?? this.#newBatch(policy);
    batch.drafts.push(draftFor(policy, outcome));
    if (batch.records.push(record) === BATCH_CAUSES) this.#scanBatch(policy, batch);
  }

  /** For a record that cannot wait for others. */
  async scanNow(policy: CompiledPolicy, outcome: Outcome): Promise<CauseAndNames> {
    return (await this.#scan(policy, [draftFor(policy, outcome)]))[0] ?? { incomplete: true };
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [policy, batch] of this.#batches) this.#scanBatch(policy, batch);
  }

  #newBatch(policy: CompiledPolicy): Batch {
    const records: StoredRecord[] = [];
    const causes = new Promise<CauseAndNames[]>((resolve) => {
      this.#batches.set(policy, { drafts: [], records, resolve });
    });
    this.#audit.addWithCauses(records, causes, policy.recordsCauses);
    this.#timer ??= setTimeout(() => this.flush(), GATHER_MS).unref();
    return this.#batches.get(policy) as Batch;
  }

  #scanBatch(policy: CompiledPolicy, { drafts, resolve }: Batch): void {
    this.#batches.delete(policy);
    resolve(this.#scan(policy, drafts));
  }

  #quickTry(policy: CompiledPolicy, drafts: CauseAndNames[]): CauseAndNames[] | undefined {
    const started = performance.now();
    const evenAt = getOrInsert(this.#evenAt, policy, () =>
      isLarge(countPatterns(policy.document), "patterns") ? Infinity : 0,
    );
    if ((evenAt - started) * THREAD_SHARE > AHEAD_MS) return undefined;
    const causes = tryScan(drafts, policy, QUICK_TRY_MS);
    // The first scan also loads the detectors, which is not held against it.
    const spent = Math.min(performance.now() - started, QUICK_TRY_MS);
    this.#evenAt.set(policy, Math.max(evenAt, started) + spent / THREAD_SHARE);
    return causes;
  }

  async #scan(policy: CompiledPolicy, drafts: CauseAndNames[]): Promise<CauseAndNames[]> {
    try {
      const options = { tenant: policy.tenant, queue: "causes", policy };
      return this.#quickTry(policy, drafts) ?? (await this.#workers.run("scanCauses", drafts, options));
    } catch {
      // The workers are overloaded. The records are still stored, and say that their causes are missing.
      return [];
    }
  }
}
