import { Worker } from "node:worker_threads";
import { messageOf } from "../base/errors.js";
import { packageFile } from "../base/package.js";
import { type Condition, DatabaseFailure, type Query } from "./driver.js";
import type { Answer, Request, Statement } from "./sqlite-thread.js";

const THREAD = packageFile("dist/store/sqlite-thread.js");
/** No statement waits longer than this for another process's lock. */
export const MAX_LOCK_WAIT_MS = 5000;

const NO_WRITING = "the file and its folder must be writable by this user, and not read-only";
/** What SQLite's result codes, and the system's, say of the database's state. */
const CONDITIONS = new Map<unknown, [Condition, string]>([
  [5, ["locked", "another process holds its lock"]],
  [10, ["failing", "check the disk, its free space and any quota"]],
  ...[13, "ENOSPC", "EDQUOT"].map((code): [unknown, [Condition, string]] => [
    code,
    ["full", "free some space on the disk, or lower `SHIELD_AUDIT_RETENTION_DAYS` and restart"],
  ]),
  ...[8, "EACCES", "EPERM", "EROFS"].map((code): [unknown, [Condition, string]] => [code, ["read_only", NO_WRITING]]),
]);

export function sqliteFailure(message: string, code: unknown): DatabaseFailure {
  const [condition, advice] = CONDITIONS.get(code) ?? [];
  return new DatabaseFailure(advice ? `${message}; ${advice}` : message, condition);
}

export interface SqliteConnection {
  query(sql: string, parameters?: unknown[], waitMs?: number): ReturnType<Query>;
  /** Hands the statements over together. It stops at the first that fails, and gives the last one's result. */
  queryAll(inOrder: Statement[], waitMs?: number): ReturnType<Query>;
  close(): Promise<void>;
}

/** `location` is a file's path, or a `file:` URL with SQLite's parameters. */
export function connectSqlite(location: string, { readOnly = false } = {}): SqliteConnection {
  const workerData = { location, readOnly };
  const thread = new Worker(THREAD, { workerData, resourceLimits: { maxYoungGenerationSizeMb: 3 } });
  // The thread answers in the order in which it is asked.
  const pending: ((answer: Answer) => void)[] = [];
  let ended: Answer | undefined;
  function end(failure: string): void {
    ended ??= { failure };
    for (const onAnswer of pending.splice(0)) onAnswer(ended);
  }
  thread.on("message", (answer: Answer) => pending.shift()?.(answer));
  thread.on("error", (error) => end(messageOf(error)));

  function queryAll(inOrder: Statement[], waitMs = MAX_LOCK_WAIT_MS): ReturnType<Query> {
    return new Promise((resolve, reject) => {
      const onAnswer = (answer: Answer): void =>
        "failure" in answer ? reject(sqliteFailure(answer.failure, answer.code)) : resolve(answer);
      if (ended) return onAnswer(ended);
      thread.postMessage({ inOrder, waitMs } satisfies Request);
      pending.push(onAnswer);
    });
  }

  return {
    query: (sql, parameters, waitMs) => queryAll([{ sql, parameters }], waitMs),
    queryAll,
    async close() {
      end("the database is closed");
      await thread.terminate();
    },
  };
}
