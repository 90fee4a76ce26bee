// What a walk over a SQL text has found so far. Both dialects report here, so they count and name alike.
import { EFFECTS, type Effect, escalate, type Facts } from "../../facts.js";
import type { ProgramReader, ProgramReading } from "../program-reader.js";

/** A syntax tree that is deeper than this is an `execute`, whatever the size of the thread's stack. */
export const MAX_SQL_DEPTH = 1000;

export interface SqlSettings {
  /** The schema of a PostgreSQL table that is written without one. */
  schema: string;
  /** The most rows that the tool returns for one statement. */
  maxRows: number;
  /** The functions that the policy says are pure, in lower case. */
  functions: ReadonlySet<string>;
}

/** The common table expressions that a part of a query can see. */
export type IsCte = (name: string) => boolean;

export const NO_CTES: IsCte = () => false;

export const UNKNOWN_FUNCTION = "a function that is not known to be pure";

/** Writes as `%2F` and the like whatever would make a quoted name pass for a path, or for another name. */
function escapeName(name: string, special: RegExp): string {
  return name.replace(special, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);
}

export class SqlFindings {
  /** Set while the statement is only planned, as under `EXPLAIN`. Planning changes no rows, but may call functions. */
  isOnlyPlanned = false;
  #facts: Facts = { effect: "read", reversible: true, sensitivity: "low", destination: "none", count: 0 };
  #cause = "only reads";
  #changedRows = 0;
  #statements = 0;
  #hasUnknownTables = false;
  readonly #tables = new Set<string>();

  constructor(readonly settings: SqlSettings) {}

  /** New rows or a new object, which can be removed again. */
  adds(cause: string, rows = 1): void {
    this.#raise("write", true, cause, rows);
  }

  overwrites(cause: string, rows = Infinity): void {
    this.#raise("write", false, cause, rows);
  }

  deletes(cause: string): void {
    this.#raise("delete", false, cause, Infinity);
  }

  executes(cause: string): void {
    this.#raise("execute", false, cause, Infinity);
  }

  touches(table: string, schema?: string): void {
    const name = escapeName(table, /[%/\\]|^[.~]/g);
    this.#tables.add(schema === undefined ? name : `${escapeName(schema, /[%/\\.]|^~/g)}.${name}`);
  }

  touchesUnknownTables(): void {
    this.#hasUnknownTables = true;
  }

  /** A statement counts the rows that it changes or those that it returns, whichever are more. */
  endStatement(returnedRows: number): void {
    this.#facts.count += Math.max(this.#changedRows, Math.min(returnedRows, this.settings.maxRows));
    this.#changedRows = 0;
    this.#statements++;
    this.isOnlyPlanned = false;
  }

  toReading(): ProgramReading {
    if (this.#statements === 0) this.executes("no statement");
    const { effect, reversible, count } = this.#facts;
    const isBounded = effect !== "execute" && Number.isSafeInteger(count);
    return {
      facts: { effect, reversible, count: isBounded ? count : Infinity },
      cause: this.#cause,
      resources: [...this.#tables].sort().map((name) => ({ name, recursive: false })),
      hasUnknownResources: this.#hasUnknownTables,
      hosts: [],
      programs: [],
      howToShrink: effect === "read" ? howToLimit : undefined,
    };
  }

  #raise(effect: Effect, reversible: boolean, cause: string, rows: number): void {
    if (this.isOnlyPlanned && effect !== "execute") return;
    const isGraver = EFFECTS.indexOf(effect) > EFFECTS.indexOf(this.#facts.effect);
    if (isGraver || (this.#facts.reversible && !reversible)) this.#cause = cause;
    this.#facts = escalate(this.#facts, [{ effect, reversible }]);
    this.#changedRows += rows;
  }
}

function howToLimit(size: number): string {
  return `send one \`SELECT\` that ends with \`LIMIT ${size}\`${size === 1 ? "" : " or less"}`;
}

const POSSIBLE_FACTS: ProgramReader["possibleFacts"] = [
  { effect: "write" },
  { effect: "write", reversible: false },
  { effect: "delete", reversible: false, count: Infinity },
  { effect: "execute", reversible: false, count: Infinity },
];

/** `walk` parses a text in one dialect, and reports all that it does. */
export function sqlReader(settings: SqlSettings, walk: (text: string, findings: SqlFindings) => void): ProgramReader {
  function read(text: string): ProgramReading {
    const findings = new SqlFindings(settings);
    walk(text, findings);
    return findings.toReading();
  }
  return { language: "SQL", possibleFacts: POSSIBLE_FACTS, reachesHosts: false, read };
}
