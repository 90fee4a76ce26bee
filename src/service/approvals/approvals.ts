import type { Approval, ApprovalList } from "../../api/approvals.js";
import type { Origin, VerdictRecord } from "../../api/audit.js";
import { coversTenant } from "../../api/operations.js";
import { ShieldError } from "../../base/errors.js";
import { newId, timeOfId } from "../../base/ids.js";
import { quote } from "../../base/text.js";
import { timeText } from "../../base/times.js";
import type { Policy } from "../../engine/model.js";
import { verdictDigest } from "../../engine/targets/spelling.js";
import {
  type ApprovalSearch,
  approvalsLock,
  changeApproval,
  findApproval,
  listApprovals,
  statusAt,
  stillPending,
} from "../../store/approvals.js";
import type { Audit } from "../../store/audit/audit.js";
import type { Database } from "../../store/database.js";
import type { QueryRunner } from "../../store/driver.js";
import type { ApprovalRow } from "../../store/tables.js";
import { queueSettled } from "../../store/webhooks.js";
import type { Asker } from "../asker.js";
import { callerOf, type Stored, storedRoles } from "../audit-records.js";
import type { Tasks } from "../tasks/tasks.js";
import { approverOf, checkAuthority, LOCAL_APPROVER, type VerdictGiver } from "./authority.js";

/** A person's answer to an approval. */
interface Verdict extends VerdictGiver, Origin {
  status: "approved" | "rejected";
  actionDigest: string;
  comment: string | null;
  keyId?: string;
}

type Viewer = Pick<Asker, "tenant">;

function toApproval(row: ApprovalRow, now: number): Approval {
  const { covers: _, ...detail } = JSON.parse(row.detail);
  return {
    id: row.id,
    status: statusAt(row, now),
    created_at: new Date(timeOfId(row.id)).toISOString(),
    expires_at: timeText(row.expires_at),
    tenant: row.tenant,
    subject: row.subject,
    ...detail,
    roles: storedRoles(detail),
    action_digest: row.action_digest,
    arguments: JSON.parse(row.arguments),
    requested_by: JSON.parse(row.requested_by),
    decided_by: row.decided_by,
    decided_at: row.decided_at === null ? null : new Date(row.decided_at).toISOString(),
    comment: row.comment,
  };
}

/** Another tenant's approval gets the same error as one that does not exist. */
async function visibleRow(db: QueryRunner, id: string, viewer: Viewer): Promise<ApprovalRow> {
  const row = await findApproval(db, id);
  if (!row || !coversTenant(viewer, row.tenant))
    throw new ShieldError("not_found", `There is no approval ${quote(id)}`);
  return row;
}

function checkVerdict(approval: Approval, { actionDigest }: Verdict): void {
  if (actionDigest !== approval.action_digest) {
    throw new ShieldError("digest_mismatch", "`action_digest` is not that of this approval's call");
  }
  if (approval.status !== "pending")
    throw new ShieldError("approval_settled", `The approval is already ${approval.status}`);
}

/** How soon a verdict given on another replica is seen. */
const POLL_MS = 200;
const IDS_PER_QUERY = 1000;

interface Waiter {
  id: string;
  endsAt: number;
  stop: AbortSignal;
  resolve(): void;
  reject(error: unknown): void;
}

/** Lets requests wait for verdicts. One polling loop checks the database for all of them. */
class VerdictWatch {
  readonly #database: Database;
  readonly #waiters = new Set<Waiter>();
  #timer: NodeJS.Timeout | undefined;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Ends when the approval is no longer pending, when the time is up, or on `stop`. */
  wait(id: string, seconds: number, stop: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiters.add({ id, endsAt: Date.now() + seconds * 1000, stop, resolve, reject });
      this.#timer ??= setTimeout(() => this.#poll(), POLL_MS);
    });
  }

  /** Ends the waits at once when the verdict is given on this replica. */
  wake(id: string): void {
    for (const waiter of this.#waiters) if (waiter.id === id && this.#waiters.delete(waiter)) waiter.resolve();
  }

  async #poll(): Promise<void> {
    const all = [...this.#waiters];
    for (let start = 0; start < all.length; start += IDS_PER_QUERY) {
      const waiters = all.slice(start, start + IDS_PER_QUERY);
      const ids = waiters.map(({ id }) => id);
      try {
        const pending = new Set(await this.#database.read((db) => stillPending(db, ids, Date.now())));
        for (const waiter of waiters) {
          const keepsWaiting = pending.has(waiter.id) && Date.now() < waiter.endsAt && !waiter.stop.aborted;
          if (!keepsWaiting && this.#waiters.delete(waiter)) waiter.resolve();
        }
      } catch (error) {
        for (const waiter of this.#waiters) waiter.reject(error);
        this.#waiters.clear();
        break;
      }
    }
    this.#timer = this.#waiters.size > 0 ? setTimeout(() => this.#poll(), POLL_MS) : undefined;
  }
}

/** Lists approvals, records verdicts on them, and lets gateways wait for those verdicts. */
export class Approvals {
  readonly #database: Database;
  readonly #audit: Audit;
  readonly #tasks: Tasks;
  readonly #watch: VerdictWatch;

  constructor(database: Database, audit: Audit, tasks: Tasks) {
    this.#tasks = tasks;
    this.#audit = audit;
    this.#database = database;
    this.#watch = new VerdictWatch(database);
  }

  async list(search: ApprovalSearch): Promise<ApprovalList> {
    const now = Date.now();
    const { items, cursor } = await this.#database.read((db) => listApprovals(db, search, now));
    return { approvals: items.map((row) => toApproval(row, now)), next_cursor: cursor };
  }

  find(id: string, viewer: Viewer): Promise<Approval> {
    return this.#database.read(async (db) => toApproval(await visibleRow(db, id, viewer), Date.now()));
  }

  /** Waits for a verdict or the time limit. The approval is read twice, to keep its arguments out of memory meanwhile. */
  async awaitVerdict(id: string, viewer: Viewer, seconds: number, stop: AbortSignal): Promise<Approval> {
    const isPending = await this.find(id, viewer).then(({ status }) => status === "pending");
    if (isPending) await this.#watch.wait(id, seconds, stop);
    return this.find(id, viewer);
  }

  async decide(
    id: string,
    viewer: Viewer,
    verdict: Verdict,
    policyOf?: (tenant: string) => Policy | undefined,
  ): Promise<Approval> {
    const { status, comment, onBehalfOf, keyName = LOCAL_APPROVER } = verdict;
    const relayed = onBehalfOf === undefined ? undefined : { relayed_by: keyName };
    const { decided, covers = [] } = await this.#database.write(async (db) => {
      await db.lock(approvalsLock((await visibleRow(db, id, viewer)).tenant));
      const row = await visibleRow(db, id, viewer);
      const now = Date.now();
      const approval = toApproval(row, now);
      checkAuthority(approval, verdict, policyOf?.(approval.tenant));
      checkVerdict(approval, verdict);
      const given = { status, decided_by: approverOf(verdict), comment };
      const detail = relayed && JSON.stringify({ ...JSON.parse(row.detail), ...relayed });
      await changeApproval(db, id, { ...given, decided_at: now, detail });
      await queueSettled(db, row, now);
      const about = { ...callerOf(approval), approval_id: id, action_digest: approval.action_digest };
      const record: Stored<VerdictRecord> = {
        kind: "verdict",
        id: newId(now),
        key_id: verdict.keyId,
        request_id: verdict.requestId,
        trace_id: verdict.traceId,
        ...about,
        ...given,
        ...relayed,
      };
      await this.#audit.write(db, [record]);
      return {
        decided: { ...approval, ...given, ...relayed, decided_at: new Date(now).toISOString() },
        covers: JSON.parse(row.detail).covers as string[] | undefined,
      };
    });
    if (status === "approved" && covers.length > 0) {
      const digests = covers.flatMap((one) => [verdictDigest(one, decided.action_digest), verdictDigest(one)]);
      // The verdict stands if this fails. Its targets are then named once its call runs.
      await this.#tasks.remember(decided, [], digests).catch(() => {});
    }
    this.#watch.wake(id);
    return decided;
  }
}
