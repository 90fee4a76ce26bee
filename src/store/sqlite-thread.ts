// SQLite blocks its thread while it waits for a lock or the disk, so it has a thread of its own.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { LRUCache } from "lru-cache";
import { getOrInsert } from "../base/collections.js";
import type { Row } from "./driver.js";

/** With no parameters, `sql` may be several statements, and gives no rows. */
export type Statement = { sql: string; parameters?: unknown[] };
/** The answer is the last statement's, or that of the first to fail. `waitMs` limits the wait for a lock. */
export type Request = { inOrder: Statement[]; waitMs: number };
/** `code` is SQLite's primary result code. */
export type Answer = { rows: Row[]; changes: number } | { failure: string; code?: number };

interface Prepared {
  statement: StatementSyncInstance;
  givesRows: boolean;
}

const SQLITE_BUSY = 5;

const port = parentPort as MessagePort;
const { location, readOnly } = workerData as { location: string; readOnly: boolean };
const statements = new LRUCache<string, Prepared>({ max: 512 });
const neverSet = new Int32Array(new SharedArrayBuffer(4));
let database: DatabaseSyncInstance | undefined;

function run({ sql, parameters }: Statement): Answer {
  database ??= new DatabaseSync(location, { readOnly });
  if (!parameters) {
    database.exec(sql);
    return { rows: [], changes: 0 };
  }
  const prepared = getOrInsert<string, Prepared>(statements, sql, () => {
    const statement = (database as DatabaseSyncInstance).prepare(sql);
    return { statement, givesRows: statement.columns().length > 0 };
  });
  const values = parameters.map((value) => value ?? null);
  if (prepared.givesRows) return { rows: prepared.statement.all(...values), changes: 0 };
  return { rows: [], changes: prepared.statement.run(...values).changes };
}

/**
 * Asks for a lock every millisecond. SQLite's own wait backs off to ten tries a second, so a process that has waited
 * keeps losing to busier ones, and it does not wait at all while a new file changes to its write-ahead log.
 */
function runOrWait(statement: Statement, waitMs: number): Answer {
  const givesUpAt = performance.now() + waitMs;
  for (;;) {
    try {
      return run(statement);
    } catch (error) {
      const { message, errcode = 0 } = error as Error & { errcode?: number };
      const code = errcode & 0xff;
      if (code !== SQLITE_BUSY || performance.now() >= givesUpAt) return { failure: message, code };
    }
    Atomics.wait(neverSet, 0, 0, 1);
  }
}

port.on("message", ({ inOrder, waitMs }: Request) => {
  let answer: Answer | undefined;
  for (const statement of inOrder) {
    answer = runOrWait(statement, waitMs);
    if ("failure" in answer) break;
  }
  port.postMessage(answer);
});
