// The interface that SQLite and PostgreSQL both implement, and the query builder that runs on top of it.
import {
  type DatabaseConnection,
  type Dialect,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  sql,
} from "kysely";
import type { Tables } from "./tables.js";

export type DialectName = "sqlite" | "postgres";
export type Row = Record<string, unknown>;
export type Query = (sql: string, parameters?: unknown[]) => Promise<{ rows: Row[]; changes: number }>;
/** Runs a statement before the transaction's next query or its commit. If it fails, so does the transaction. */
export type Send = (sql: string, parameters: unknown[]) => unknown;

export interface UnitOfWork<Result> {
  /** If true, the work runs in one transaction, which is rolled back if it throws. */
  writes: boolean;
  work(query: Query, send?: Send): Promise<Result>;
  timeoutMs: number;
  /** Aborted at the timeout. Nothing is committed after that, unless the commit had already been sent. */
  signal: AbortSignal;
  /** The driver calls this as it sends the commit. */
  committing(): void;
}

/** Each unit of work runs on one connection. */
export interface Driver {
  dialect: DialectName;
  run<Result>(unit: UnitOfWork<Result>): Promise<Result>;
  /** Set if the database can be lost without any query failing. It is then checked this often, even when idle. */
  probeMs?: number;
  close(): Promise<void>;
}

/** A state that a rightly named database can be in. `lost` means that SQLite's file was removed or replaced. */
export type Condition = "full" | "locked" | "read_only" | "failing" | "lost";

/** An error from the database itself, and not from the work that was run. Its message is safe to log. */
export class DatabaseFailure extends Error {
  readonly condition: Condition | undefined;
  /** PostgreSQL's code for the error. */
  readonly code: string | undefined;

  constructor(message: string, condition?: Condition, code?: string) {
    super(message);
    this.condition = condition;
    this.code = code;
  }
}

const DIALECTS = {
  sqlite: { Adapter: SqliteAdapter, Compiler: SqliteQueryCompiler, Introspector: SqliteIntrospector },
  postgres: { Adapter: PostgresAdapter, Compiler: PostgresQueryCompiler, Introspector: PostgresIntrospector },
};

// PostgreSQL refuses NUL in text and SQLite stops at it, so it is stored as U+0001 `0`, and U+0001 as U+0001 `1`.
function escapeNul(value: unknown): unknown {
  if (typeof value !== "string" || !(value.includes("\0") || value.includes("\x01"))) return value;
  return value.replaceAll("\x01", "\x011").replaceAll("\0", "\x010");
}

function unescapeNul(row: Row): void {
  for (const [column, value] of Object.entries(row)) {
    if (typeof value !== "string" || !value.includes("\x01")) continue;
    row[column] = value.replaceAll("\x010", "\0").replaceAll("\x011", "\x01");
  }
}

function dialectOver(name: DialectName, query: Query): Dialect {
  const { Adapter, Compiler, Introspector } = DIALECTS[name];
  const connection: DatabaseConnection = {
    async executeQuery<Result>(compiled: { sql: string; parameters: readonly unknown[] }) {
      const { rows, changes } = await query(compiled.sql, compiled.parameters.map(escapeNul));
      rows.forEach(unescapeNul);
      return { rows, numAffectedRows: BigInt(changes) } as QueryResult<Result>;
    },
    streamQuery() {
      throw new Error("Queries are not streamed");
    },
  };
  return {
    createAdapter: () => new Adapter(),
    createQueryCompiler: () => new Compiler(),
    createIntrospector: (kysely) => new Introspector(kysely),
    createDriver: () => Object.assign(new DummyDriver(), { acquireConnection: async () => connection }),
  };
}

/** Builds and runs the queries of one unit of work. */
export class QueryRunner extends Kysely<Tables> {
  readonly dialect: DialectName;
  /** These are called if the transaction commits. */
  readonly afterCommit: (() => void)[];
  readonly #send: Send;

  constructor(dialect: DialectName, query: Query, afterCommit: (() => void)[] = [], send: Send = query) {
    super({ dialect: dialectOver(dialect, query) });
    this.dialect = dialect;
    this.afterCommit = afterCommit;
    this.#send = send;
  }

  /** For a write whose result is not needed. It may run later, but always before the next query and the commit. */
  async send(text: string, parameters: unknown[]): Promise<void> {
    await this.#send(text, parameters.map(escapeNul));
  }

  /** Takes named locks until this transaction ends. Other transactions wait for them, on every replica. */
  async lock(...names: string[]): Promise<void> {
    // From its first statement on, a SQLite transaction is the only writer.
    if (this.dialect === "sqlite" || names.length === 0) return;
    const locks = names.toSorted().map((name) => sql`pg_advisory_xact_lock(hashtextextended(${name}, 0))`);
    await sql`select ${sql.join(locks)}`.execute(this);
  }
}
