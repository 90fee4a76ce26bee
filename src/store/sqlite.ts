import { accessSync, constants, existsSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf } from "../base/errors.js";
import { DatabaseFailure, type Driver, type Query, type Send, type UnitOfWork } from "./driver.js";
import { connectSqlite, MAX_LOCK_WAIT_MS, sqliteFailure } from "./sqlite-connection.js";
import { PAGE_BYTES, SqliteFile } from "./sqlite-file.js";
import type { Statement } from "./sqlite-thread.js";

/** A write waits for another process's lock in turns of this length, and reads run between them. */
const LOCK_TURN_MS = 50;
/** Group commit: a transaction takes on more queued writes for this long, so that they share one flush to disk. */
const GROUP_MS = 20;
const PROBE_MS = 1000;
/**
 * Without `temp_store`, an insert of several rows would create a temporary file for its undo journal.
 * The read at the end makes SQLite create the write-ahead log.
 */
const SETUP = `pragma page_size = ${PAGE_BYTES}; pragma journal_mode = wal; pragma synchronous = full;
  pragma temp_store = memory; pragma journal_size_limit = ${32 * 1024 * 1024}; select count(*) from sqlite_master`;

interface QueuedWork extends UnitOfWork<unknown> {
  queuedAt: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Only the owner may read the file: it holds arguments and the signing key. SQLite's other files get the same mode. */
function createPrivately(path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: 0o600 });
    // SQLite would only say that it cannot open a file.
    const target = realpathSync(path);
    for (const name of [target, dirname(target)]) accessSync(name, constants.W_OK);
  } catch (error) {
    throw sqliteFailure(messageOf(error), (error as NodeJS.ErrnoException).code);
  }
}

/** Opens one connection, which runs work in the order in which it arrives. */
export async function openSqlite(path: string): Promise<Driver> {
  createPrivately(path);
  const { query, queryAll, close } = connectSqlite(resolve(path));
  await query(SETUP).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  const file = new SqliteFile(path, query);
  const waiting = new Set<QueuedWork>();
  let draining = false;
  let isFirstWrite = true;

  async function perform({ work, signal }: QueuedWork, run: Query, send?: Send): Promise<unknown> {
    const result = await work(async (sql, parameters) => {
      signal.throwIfAborted();
      return run(sql, parameters);
    }, send);
    signal.throwIfAborted();
    return result;
  }

  function read(unit: QueuedWork): Promise<void> {
    waiting.delete(unit);
    return file
      .requireInPlace()
      .then(() => perform(unit, query))
      .then(unit.resolve, unit.reject);
  }

  /** Runs a transaction's first statements. It gives up just before the work's own timeout, so that the failure names the lock. */
  async function begin({ queuedAt, timeoutMs }: QueuedWork, statements: Statement[]): ReturnType<Query> {
    const lastTurnAt = queuedAt + Math.min(timeoutMs, MAX_LOCK_WAIT_MS) - 2 * LOCK_TURN_MS;
    for (;;) {
      try {
        return await queryAll([{ sql: "begin immediate" }, ...statements], LOCK_TURN_MS);
      } catch (error) {
        if ((error as DatabaseFailure).condition !== "locked" || performance.now() > lastTurnAt) throw error;
      }
      for (const unit of [...waiting]) if (!unit.writes) await read(unit);
    }
  }

  async function commitGroup(first: QueuedWork): Promise<void> {
    waiting.delete(first);
    const group = [first];
    // A hand-over to SQLite's thread costs more than most statements, so one that gives no result goes with the next.
    const unsent: Statement[] = [];
    let begun: ReturnType<Query> | undefined;
    const send = (sql: string, parameters?: unknown[]): void => void unsent.push({ sql, parameters });
    const run: Query = (sql, parameters) => {
      const statements = [...unsent.splice(0), { sql, parameters }];
      if (begun) return begun.then(() => queryAll(statements));
      begun = begin(first, statements);
      return begun;
    };
    try {
      await file.requireInPlace();
      // The first write is the migration. It may use the reserve, so that a full database can be upgraded.
      if (!isFirstWrite) await file.limitGrowth();
      isFirstWrite = false;
      const results = new Map([[first, await perform(first, run, send)]]);
      const closesAt = performance.now() + GROUP_MS;
      for (const unit of waiting) {
        if (!unit.writes || performance.now() > closesAt) break;
        waiting.delete(unit);
        group.push(unit);
        send(group.length > 2 ? "release job; savepoint job" : "savepoint job");
        try {
          results.set(unit, await perform(unit, run, send));
        } catch (error) {
          // After a database error, SQLite may have rolled back the whole transaction.
          if (error instanceof DatabaseFailure && error !== unit.signal.reason) throw error;
          unit.reject(error);
          await run("rollback to job");
        }
      }
      for (const unit of results.keys()) unit.committing();
      await run("commit");
      // Nothing is acknowledged that went to a file which was removed during the transaction.
      await file.requireInPlace();
      for (const [unit, result] of results) unit.resolve(result);
    } catch (error) {
      for (const unit of group) unit.reject(error);
      await query("rollback").catch(() => {});
    }
  }

  async function drain(): Promise<void> {
    draining = true;
    for (const unit of waiting) await (unit.writes ? commitGroup(unit) : read(unit));
    draining = false;
  }

  return {
    dialect: "sqlite",
    probeMs: PROBE_MS,
    run: (given) =>
      new Promise((resolve, reject) => {
        const unit: QueuedWork = { queuedAt: performance.now(), resolve, reject, ...given };
        waiting.add(unit);
        unit.signal.addEventListener("abort", () => waiting.delete(unit));
        if (!draining) void drain();
      }),
    async close() {
      // Copies the log into the main file, so that this one file backs up a stopped service. It holds up no other process.
      await query("pragma wal_checkpoint(passive)", undefined, 0).catch(() => {});
      await close();
    },
  };
}
