// Deletes expired state and old records. How long records are kept, and the time that their age is counted from, are in
// the database, so that neither a process with default settings nor a wrong clock can delete records early.
import { setTimeout as sleep } from "node:timers/promises";
import { type RawBuilder, sql } from "kysely";
import type { Logger } from "pino";
import { idBound, timeOfId } from "../base/ids.js";
import { DAY_MS } from "../base/times.js";
import { MAX_CLOCK_DRIFT_MS } from "../engine/budgets.js";
import { secondOf } from "./audit/blocks.js";
import type { Database, Work } from "./database.js";
import type { DatabaseFailure, QueryRunner } from "./driver.js";
import type { Tables } from "./tables.js";

/** The longest retention that can be set. */
export const MAX_RETENTION_DAYS = 36_500;
const DEFAULT_DAYS = { audit: 90, requests: 7 };
const MAX_DOUBT_MS = 7 * DAY_MS;

/** A sweep deletes this many rows, or about this many bytes, per transaction, so that other work can run in between. */
const SWEEP_ROWS = 500;
const SWEEP_BYTES = 4 * 1024 * 1024;
/** A policy version's `named_at` can be up to this much older than the newest record that refers to it. */
export const NAMED_AT_LAG_MS = 3_600_000;

/** Longer than the usual timeout, because a step that always timed out would never make progress. */
const SWEEP_TIMEOUT_MS = 30_000;

type Sql = RawBuilder<unknown>;
interface Step {
  /** Builds a statement that changes up to this many rows. */
  statement(rows: number): Sql;
  removesFrom?: keyof Tables;
}

/** The condition is repeated because PostgreSQL rechecks only the outer one on a row that has just changed. */
function remove(table: keyof Tables, key: string, condition: Sql): Step {
  const [from, columns] = [sql.table(table), sql.raw(key)];
  const statement = (rows: number): Sql => sql`delete from ${from}
    where (${columns}) in (select ${columns} from ${from} where ${condition} limit ${rows}) and ${condition}`;
  return { statement, removesFrom: table };
}

/** The tables with large rows, each with its largest column. */
const LARGE_COLUMN = {
  audit: "records",
  audit_tallies: "words",
  evidence: "arguments",
  approvals: "arguments",
  recorded_requests: "record",
  task_entries: "entry",
};

/** A condition that selects the first rows of such a table, up to `rows` or about `SWEEP_BYTES`. */
function firstRows(table: keyof typeof LARGE_COLUMN, key: string, order: string, condition: Sql, rows: number): Sql {
  const columns = sql.raw(key);
  const sizes = sql`select ${columns}, octet_length(${sql.ref(LARGE_COLUMN[table])}) as size from ${sql.table(table)}
    where ${condition} order by ${sql.raw(order)} limit ${rows}`;
  const totals = sql`select ${columns}, sum(size) over (order by ${columns}) - size as ahead from (${sizes}) sizes`;
  return sql`(${columns}) in (select ${columns} from (${totals}) totals where ahead < ${SWEEP_BYTES})`;
}

function removeLarge(table: keyof typeof LARGE_COLUMN, key: string, condition: Sql): Step {
  const statement = (rows: number): Sql =>
    sql`delete from ${sql.table(table)} where ${firstRows(table, key, key, condition, rows)}`;
  return { statement, removesFrom: table };
}

function steps(now: number, { auditDays, requestDays }: Retention): Step[] {
  // Expired state is kept a while longer, in case another replica's clock is behind.
  const [expired, old] = [now - MAX_CLOCK_DRIFT_MS, now - auditDays * DAY_MS];
  const isSuperseded = sql`exists (select 1 from policy_changes later
    where later.tenant = policy_changes.tenant and later.revision > policy_changes.revision)`;
  const sameVersion = (table: keyof Tables, other: keyof Tables): Sql =>
    sql.raw(`select 1 from ${table} where ${table}.tenant = ${other}.tenant
      and ${table}.version = ${other}.version`);
  const expiredBefore = sql`(select max(second) + 1 from audit where second < ${secondOf(old)})`;
  const sweptBefore = sql`(select swept_before from audit_bounds)`;
  const isSwept = sql`second < ${secondOf(old)} and second < ${sweptBefore}`;
  const isGone = (table: keyof Tables): Sql => sql`${isSwept} and (select 1 from audit
    where audit.second = ${sql.table(table)}.second and audit.last_id = ${sql.table(table)}.last_id) is null`;
  return [
    {
      statement: (rows) => sql`update approvals
      set open_digest = null, status = case status when 'rejected' then status else 'expired' end
      where ${firstRows("approvals", "id", "expires_at", sql`open_digest is not null and expires_at <= ${now}`, rows)}
      and status <> 'used'`,
    },
    removeLarge("approvals", "id", sql`id < ${idBound(old)} and expires_at < ${old}`),
    remove("budgets", "bucket_key", sql`expires_at < ${expired}`),
    remove("webhooks", "id", sql`needed_until < ${expired}`),
    remove("webhook_deliveries", "webhook_id, approval_id, event", sql`due_at < ${old}`),
    remove("used_tokens", "id", sql`expires_at < ${expired}`),
    remove("kept_decisions", "call_key", sql`expires_at < ${expired}`),
    removeLarge(
      "task_entries",
      "history_id, entry_id",
      sql`history_id in (select history_id from tasks where expires_at < ${expired})`,
    ),
    remove(
      "tasks",
      "history_id",
      sql`expires_at < ${expired} and not exists (select 1 from task_entries where history_id = tasks.history_id)`,
    ),
    removeLarge("recorded_requests", "id", sql`id < ${idBound(now - requestDays * DAY_MS)}`),
    remove("signing_keys", "kid", sql`needed_until < ${expired}`),
    // What the audit is about to lose is noted first, so that `audit verify` can tell it from a removal.
    {
      statement: () =>
        sql`update audit_bounds set swept_before = ${expiredBefore} where swept_before < ${expiredBefore}`,
    },
    removeLarge("audit_tallies", "since", sql`since < ${sweptBefore}`),
    removeLarge("audit", "second, last_id", isSwept),
    removeLarge("evidence", "id", sql`id < ${idBound(secondOf(old) * 1000)}`),
    remove("audit_terms", "term, second, last_id", isSwept),
    remove("audit_links", "chain, position", sql`${isGone("audit_links")} and newest_before < ${sweptBefore}`),
    remove("audit_unchained", "second, last_id", isGone("audit_unchained")),
    remove(
      "policy_versions",
      "tenant, version",
      sql`named_at < ${old - NAMED_AT_LAG_MS - MAX_CLOCK_DRIFT_MS}
        and not exists (${sameVersion("policies", "policy_versions")})
        and not exists (${sameVersion("policy_changes", "policy_versions")} and not ${isSuperseded})`,
    ),
    remove(
      "policy_changes",
      "tenant, revision",
      sql`changed_at < ${old} and ${isSuperseded} and not exists (${sameVersion("policy_versions", "policy_changes")})`,
    ),
  ];
}

/**
 * Repeats each step until it changes nothing, and yields what it changed. A transaction ends at its first change, so a
 * sweep with nothing to do takes one. The pause after each is as long as it took.
 */
async function* runSteps(database: Database, left: Step[], stop?: AbortSignal): AsyncGenerator<[Step, number]> {
  let rows = SWEEP_ROWS;
  function skip(): void {
    left.shift();
    rows = SWEEP_ROWS;
  }
  async function untilChange(db: QueryRunner): Promise<number> {
    for (; left[0]; skip()) {
      const { numAffectedRows } = await left[0].statement(rows).execute(db);
      if (numAffectedRows) return Number(numAffectedRows);
    }
    return 0;
  }
  while (left.length > 0 && !stop?.aborted) {
    const started = performance.now();
    try {
      const changed = await locked(database, untilChange);
      if (!left[0]) return;
      yield [left[0], changed];
    } catch (error) {
      if (((error as Error).cause as DatabaseFailure | undefined)?.condition !== "full") throw error;
      // Fewer rows need less space in SQLite's log. If not even one fits, a later step may still free some.
      rows = Math.floor(rows / 4);
      if (rows === 0) skip();
    }
    await sleep(performance.now() - started);
  }
}

function locked<Result>(database: Database, work: Work<Result>): Promise<Result> {
  return database.write((db) => db.lock("sweep").then(() => work(db)), SWEEP_TIMEOUT_MS);
}

interface Retention {
  auditDays: number;
  requestDays: number;
}

type Clock = Pick<Tables["retention"], "trusted_at" | "leapt_at" | "seen_at">;

/** A wrong date looks like time spent switched off. So a leap is believed once it has stood for its own length, or a week. */
function advance({ trusted_at, leapt_at, seen_at }: Clock, now: number): Clock {
  const isNear = (time: number): boolean => Math.abs(now - time) <= MAX_CLOCK_DRIFT_MS;
  const believing = (time: number): Clock => ({ trusted_at: time, leapt_at: now, seen_at: now });
  if (isNear(trusted_at)) return believing(now);
  const leap = Math.abs(leapt_at - trusted_at);
  // This leap is new, or the clock has gone back or leapt much further since the one that was waiting.
  const isNew = leap === 0 || (!isNear(seen_at) && (now < seen_at || now - seen_at > 5 * MAX_DOUBT_MS));
  if (isNew) return believing(trusted_at);
  if (now - leapt_at < Math.min(leap, MAX_DOUBT_MS)) return { trusted_at, leapt_at, seen_at: now };
  return believing(isNear(seen_at) ? now : seen_at);
}

/**
 * The retention of a database that was never given one. If it holds more than the default would have left, some process
 * was set to keep more, and all is kept until that process says how much.
 */
async function firstDays(db: QueryRunner, kind: keyof typeof DEFAULT_DAYS, newest: number): Promise<number> {
  const [oldest] =
    kind === "audit"
      ? await db.selectFrom("audit").select("first_id as id").orderBy("second").limit(1).execute()
      : await db.selectFrom("recorded_requests").select("id").orderBy("id").limit(1).execute();
  const days = DEFAULT_DAYS[kind];
  return oldest && newest - timeOfId(oldest.id) > (days + 1) * DAY_MS ? MAX_RETENTION_DAYS : days;
}

export function findRetention(db: QueryRunner): Promise<Tables["retention"]> {
  return db.selectFrom("retention").selectAll().executeTakeFirstOrThrow();
}

/** Stores the settings that this process was given and the time that it sees. Returns the row before and after. */
async function updateRetention(db: QueryRunner, given: Partial<Retention>, now: number) {
  const before = await findRetention(db);
  const after = {
    audit_days: given.auditDays ?? before.audit_days ?? (await firstDays(db, "audit", before.trusted_at)),
    request_days: given.requestDays ?? before.request_days ?? (await firstDays(db, "requests", before.trusted_at)),
    ...advance(before, now),
  };
  await db.updateTable("retention").set(after).execute();
  return { before, after };
}

/** Returns the retention in force and the time to go by, and logs what is new in either. */
async function prepare(database: Database, logger: Logger, given: Partial<Retention>, now: number) {
  const { before, after } = await locked(database, async (db) => {
    // A window that a slightly fast clock opened is moved back to now. The engine ignores one that is further ahead.
    await sql`update budgets set expires_at = expires_at - opened_at + ${now}, opened_at = ${now}
      where opened_at > ${now} and opened_at <= ${now + MAX_CLOCK_DRIFT_MS}`.execute(db);
    return updateRetention(db, given, now);
  });
  const { audit_days, request_days, trusted_at, leapt_at } = after;
  const hasChanged = (name: "audit_days" | "request_days"): boolean => (before[name] ?? after[name]) !== after[name];
  if (hasChanged("audit_days") || hasChanged("request_days")) {
    const previous = { audit_days: before.audit_days, request_days: before.request_days };
    logger.warn({ audit_days, request_days, previous }, "retention changed");
  }
  if (before.audit_days === null) {
    const keepsAll = [audit_days, request_days].includes(MAX_RETENTION_DAYS);
    logger[keepsAll ? "warn" : "info"]({ audit_days, request_days }, "retention set");
  }
  if (trusted_at !== now && leapt_at === now) {
    // A shorter leap is an ordinary night or weekend with nothing running.
    const level = Math.abs(now - trusted_at) > 3 * DAY_MS ? "warn" : "info";
    logger[level]({ trusted_time: new Date(trusted_at) }, "the clock has leapt; nothing is removed by its time yet");
  }
  return { time: Math.min(now, trusted_at), retention: { auditDays: audit_days, requestDays: request_days } };
}

interface SweepOptions {
  logger: Logger;
  /** The settings that this process was given. They replace those in the database. */
  given: Partial<Retention>;
  now: number;
  stop?: AbortSignal;
}

/** Deletes expired state and old records, and logs how many rows each table lost, even if it ends early. */
export async function sweep(database: Database, { logger, given, now, stop }: SweepOptions): Promise<void> {
  const { time, retention } = await prepare(database, logger, given, now);
  const removed: Partial<Record<keyof Tables, number>> = {};
  try {
    for await (const [{ removesFrom }, rows] of runSteps(database, steps(time, retention), stop)) {
      if (removesFrom) removed[removesFrom] = (removed[removesFrom] ?? 0) + rows;
    }
  } finally {
    const [retention_days, records_before] = [retention.auditDays, new Date(time - retention.auditDays * DAY_MS)];
    if (Object.keys(removed).length > 0) logger.info({ removed, retention_days, records_before }, "sweep removed rows");
  }
}
