import { sql } from "kysely";
import type { Origin } from "../api/audit.js";
import { newId, timeOfId } from "../base/ids.js";
import type { CheckedPolicy } from "../policy/compile.js";
import type { Audit } from "./audit/audit.js";
import { type Database, SLOW_TIMEOUT_MS } from "./database.js";
import type { QueryRunner } from "./driver.js";
import { NAMED_AT_LAG_MS } from "./sweep.js";

export type VersionedPolicy = CheckedPolicy & { version: string };

/** A tenant's current revision. The number goes up with every change, including a removal. */
export interface Head {
  tenant: string;
  revision: number;
  version: string;
}

interface HistoryEntry {
  revision: number;
  /** Null for a removal. */
  version: string | null;
  author: string;
  changed_at: number;
}

export interface StoredPolicy extends VersionedPolicy {
  /** The text as it was last submitted; null for a version that only ever came from a file. */
  source: string | null;
}

export interface Change {
  /** The audit record's id, which also gives the time. */
  id: string;
  tenant: string;
  author: string;
  keyId?: string;
  origin?: Origin;
  /** Undefined for a removal. */
  policy: VersionedPolicy | undefined;
  /** The YAML of a policy that was saved through the API. */
  source?: string | null;
}

type LastEntry = Pick<HistoryEntry, "revision" | "version">;

/** Stores a policy version if it is new, and marks it as in use so that retention does not delete it. */
async function retainVersion(db: QueryRunner, policy: VersionedPolicy, now: number): Promise<void> {
  const { tenant, version, canonical, wildcards } = policy;
  if (await touchVersion(db, tenant, version, now)) return;
  await db
    .insertInto("policy_versions")
    .values({ tenant, version, named_at: now, wildcards: Number(wildcards), canonical })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

async function touchVersion(db: QueryRunner, tenant: string, version: string, now: number): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable("policy_versions")
    .set({ named_at: now })
    .where((where) => where.and({ tenant, version }))
    .executeTakeFirstOrThrow();
  return numUpdatedRows > 0n;
}

function changesOf(db: QueryRunner, tenant: string) {
  return db.selectFrom("policy_changes").where("tenant", "=", tenant).orderBy("revision", "desc");
}

/** Locks the tenant's history and returns its last entry. */
async function lockHistory(db: QueryRunner, tenant: string): Promise<LastEntry> {
  await db.lock(`policy ${tenant}`);
  const last = await changesOf(db, tenant).select(["revision", "version"]).limit(1).executeTakeFirst();
  return last ?? { revision: 0, version: null };
}

async function addChange(db: QueryRunner, audit: Audit, change: Change, last: LastEntry): Promise<number> {
  const { id, tenant, author, policy, source = null } = change;
  const [changed_at, revision] = [timeOfId(id), last.revision + 1];
  const version = policy?.version ?? null;
  if (policy) await retainVersion(db, policy, changed_at);
  if (last.version) await touchVersion(db, tenant, last.version, changed_at);
  await db.insertInto("policy_changes").values({ tenant, revision, version, author, changed_at, source }).execute();
  const record = {
    kind: "policy_change",
    id,
    tenant,
    policy_version: version,
    previous_version: last.version,
    author,
    key_id: change.keyId,
    request_id: change.origin?.requestId,
    trace_id: change.origin?.traceId,
  };
  await audit.write(db, [record]);
  return revision;
}

function headOf(db: QueryRunner, tenant: string): Promise<Head | undefined> {
  return db.selectFrom("policies").selectAll().where("tenant", "=", tenant).executeTakeFirst();
}

async function findVersion(db: QueryRunner, tenant: string, version: string): Promise<StoredPolicy | undefined> {
  const found = await db
    .selectFrom("policy_versions")
    .select(["canonical", "wildcards"])
    .where((where) => where.and({ tenant, version }))
    .executeTakeFirst();
  if (!found) return undefined;
  const saved = await changesOf(db, tenant)
    .select("source")
    .where("version", "=", version)
    .where("source", "is not", null)
    .limit(1)
    .executeTakeFirst();
  const { canonical, wildcards } = found;
  return { tenant, version, canonical, wildcards: wildcards === 1, source: saved?.source ?? null };
}

/** Stores the policies saved through the API, and the history of both these and policy files. */
export class PolicyStore {
  readonly #database: Database;
  readonly #audit: Audit;
  readonly #retainedAt = new WeakMap<VersionedPolicy, number>();

  constructor(database: Database, audit: Audit) {
    this.#database = database;
    this.#audit = audit;
  }

  /** In the background, adds a policy file's new version or its removal to the history and the audit. */
  addFileChange(tenant: string, policy: VersionedPolicy | undefined, now = Date.now()): void {
    this.#audit.defer(async (db) => {
      // Each try has its own id, since an earlier one may have been stored unconfirmed.
      const change = { id: newId(now), tenant, policy, author: "file" };
      const last = await lockHistory(db, tenant);
      if (last.version !== (policy?.version ?? null)) await addChange(db, this.#audit, change, last);
    });
  }

  /** In the background, marks a version as named by a record, so that retention does not delete it. */
  retainVersion(policy: VersionedPolicy, now: number): void {
    if (now - (this.#retainedAt.get(policy) ?? 0) < NAMED_AT_LAG_MS) return;
    if (this.#audit.defer((db) => retainVersion(db, policy, now))) this.#retainedAt.set(policy, now);
  }

  /** Every tenant's head, without the documents. Cheap enough to poll. */
  heads(): Promise<Head[]> {
    return this.#database.read((db) => db.selectFrom("policies").selectAll().execute());
  }

  /** The tenants whose history does not end in a removal, whether their policies came from files or from the API. */
  async tenantsInHistory(): Promise<string[]> {
    const { rows } = await this.#database.read(
      (db) =>
        sql<{ tenant: string }>`select tenant from policy_changes group by tenant
          having max(revision) = max(case when version is not null then revision end)`.execute(db),
      SLOW_TIMEOUT_MS,
    );
    return rows.map(({ tenant }) => tenant);
  }

  current(tenant: string): Promise<(StoredPolicy & Head) | undefined> {
    return this.#database.read(async (db) => {
      const head = await headOf(db, tenant);
      const stored = head && (await findVersion(db, tenant, head.version));
      return stored && { ...stored, ...head };
    }, SLOW_TIMEOUT_MS);
  }

  version(tenant: string, version: string): Promise<StoredPolicy | undefined> {
    return this.#database.read((db) => findVersion(db, tenant, version), SLOW_TIMEOUT_MS);
  }

  /** One revision's policy, with the text of that very save. Undefined for a removal. */
  revision(
    tenant: string,
    revision: number,
  ): Promise<Pick<StoredPolicy, "version" | "canonical" | "source"> | undefined> {
    return this.#database.read(
      (db) =>
        db
          .selectFrom("policy_changes as change")
          .innerJoin("policy_versions as stored", (join) =>
            join.onRef("stored.tenant", "=", "change.tenant").onRef("stored.version", "=", "change.version"),
          )
          .select(["stored.version", "canonical", "source"])
          .where("change.tenant", "=", tenant)
          .where("revision", "=", revision)
          .executeTakeFirst(),
      SLOW_TIMEOUT_MS,
    );
  }

  /** The revisions below `before`, newest first. */
  history(tenant: string, limit: number, before = Number.MAX_SAFE_INTEGER): Promise<HistoryEntry[]> {
    return this.#database.read((db) =>
      changesOf(db, tenant)
        .select(["revision", "version", "author", "changed_at"])
        .where("revision", "<", before)
        .limit(limit)
        .execute(),
    );
  }

  /**
   * Saves or removes a policy, with its audit record, if the current revision is `expected` (undefined for none).
   * Returns the new revision, or undefined if another change came first.
   */
  swap(change: Change, expected: number | undefined): Promise<number | undefined> {
    const { tenant, policy } = change;
    return this.#database.write(async (db) => {
      const last = await lockHistory(db, tenant);
      if ((await headOf(db, tenant))?.revision !== expected) return undefined;
      const revision = await addChange(db, this.#audit, change, last);
      await db.deleteFrom("policies").where("tenant", "=", tenant).execute();
      if (!policy) return revision;
      await db.insertInto("policies").values({ tenant, revision, version: policy.version }).execute();
      return revision;
    }, SLOW_TIMEOUT_MS);
  }
}
