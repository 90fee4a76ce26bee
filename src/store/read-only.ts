// Opens a database for the commands that must not create, migrate or change it.

import { isPostgresUrl, type Work } from "./database.js";
import { sql } from "./kysely.js";
import { Session } from "./session.js";
import { connectSqlite } from "./sqlite-connection.js";

/** A snapshot stays open while a whole audit is checked, so this limits only one statement or one pause. */
const STATEMENT_TIMEOUT_MS = 600_000;

export interface ReadOnlyDatabase {
  /** The work sees the database as it was at its first query, whatever is written meanwhile. Run one at a time. */
  snapshot<Result>(work: Work<Result>): Promise<Result>;
  close(): Promise<void>;
}

async function readPostgres(url: string): Promise<ReadOnlyDatabase> {
  const backend = await (await import("./postgres.js")).openPostgres(url);
  return {
    snapshot: (work) =>
      backend.run({
        writes: false,
        timeoutMs: STATEMENT_TIMEOUT_MS,
        signal: new AbortController().signal,
        committing() {},
        async work(query) {
          const session = new Session("postgres", query);
          await sql`set transaction isolation level repeatable read, read only`.execute(session);
          return work(session);
        },
      }),
    close: backend.close,
  };
}

async function readSqlite(path: string): Promise<ReadOnlyDatabase> {
  const { query, close } = connectSqlite(path, { readOnly: true });
  return {
    async snapshot(work) {
      await query("pragma busy_timeout = 5000; begin");
      try {
        return await work(new Session("sqlite", query));
      } finally {
        await query("rollback").catch(() => {});
      }
    },
    close,
  };
}

export function openReadOnly(url: string): Promise<ReadOnlyDatabase> {
  return isPostgresUrl(url) ? readPostgres(url) : readSqlite(url);
}
