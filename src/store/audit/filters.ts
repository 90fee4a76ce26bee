// Tells which records a search wants. Some filters have no index, so that they find records of every age and cost a
// decision nothing. For those the database passes over the blocks that lack the value's text, and the rest are read.
import { type RawBuilder, type SqlBool, sql } from "kysely";
import { type DecisionRecord, NOT_KEPT } from "../../api/audit.js";
import { unescaped, valueEnd } from "../../base/json-text.js";
import { composed } from "../../base/text.js";
import type { DialectName, QueryRunner } from "../driver.js";
import { collectValues, fromLine, type IndexedField, type StoredRecord, severalRoles } from "./records.js";

/** The start of full evidence, in which `text` is looked for. */
const SEARCHED_EVIDENCE = `substr(arguments, 1, ${16 * 1024})`;
/** The line of a decision with full evidence has this in it. */
const FULL = '"full"';

type Fields = StoredRecord & Partial<Pick<DecisionRecord, "reason" | "action" | "evidence">>;
type Exact = IndexedField | "actor" | "trace_id" | "request_id" | "rule" | "reason" | "resource";
export type Filters = Partial<Record<Exact | "text", string>>;

function has(record: Fields, field: Exact, value: string): boolean {
  if (field === "rule") return record.reason?.rule === value;
  if (field === "reason") return record.reason?.code === value;
  if (field === "resource") return record.action?.resources.includes(value) === true;
  return severalRoles(record, field)?.includes(value) ?? record[field as IndexedField] === value;
}

function lowered(text: string): string {
  return composed(text).toLowerCase().replaceAll("ς", "σ");
}

/** Whether a string or a number in this value holds the text. Keys do not count. */
function holds(value: unknown, text: string): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).some((one) => holds(one, text));
  return (
    (typeof value === "string" || typeof value === "number") && value !== NOT_KEPT && lowered(`${value}`).includes(text)
  );
}

/** A number, or a string that may be a key or be cut short, even inside an escape. */
const SCALAR = /-?\d[\d.e+-]*|"((?:[^"\\]+|\\[^u]|\\u.{4})*)(?:"(:)?|.*)/g;

/** The strings and numbers of the arguments at the start of full evidence, which may end anywhere. */
function argumentValues(start: string): string[] {
  const json = start.startsWith("[") ? start.slice(1, valueEnd(start, 1)) : start;
  const values: string[] = [];
  for (const [number, raw, colon] of json.matchAll(SCALAR)) {
    if (!colon) values.push(raw === undefined ? number : unescaped(raw));
  }
  return values;
}

/** Adds the values of a record in which `text` is looked for, but for those in full evidence. */
export function searchedValues({ action, cause }: Fields, values: Set<string>): void {
  if (action?.resources) for (const name of action.resources) values.add(name);
  collectValues(cause?.arguments, values);
}

/** Text as a tally keeps it, in a form that both databases can hold. */
export function tallyText(text: string): string {
  return lowered(text).replaceAll("\0", " ").toWellFormed();
}

function contains(dialect: DialectName, column: string, text: string): RawBuilder<unknown> {
  return sql`${sql.raw(dialect === "sqlite" ? "instr" : "strpos")}(${sql.raw(column)}, ${text}) > 0`;
}

export class Matcher {
  readonly #exact: [Exact, string][];
  /** What a record's line must contain, to have those values. */
  readonly #quoted: string[];
  readonly #text: string | undefined;
  /** The runs of the text that JSON writes as they are, and whose letter case both databases know. */
  readonly #plainRuns: string[];

  constructor({ text, ...exact }: Filters) {
    this.#exact = (Object.entries(exact) as [Exact, string][]).filter(([, value]) => value !== undefined);
    this.#quoted = this.#exact.map(([, value]) => JSON.stringify(value));
    this.#text = text === undefined ? undefined : lowered(text);
    this.#plainRuns = this.#text?.match(/[ !#-[\]-~]+/g) ?? [];
  }

  /** A condition that holds for every block with a wanted record, and for few others. */
  mayFit(dialect: DialectName): RawBuilder<unknown> {
    const conditions = this.#quoted.map((quoted) => contains(dialect, "records", quoted));
    if (this.#text !== undefined)
      conditions.push(sql`(${contains(dialect, "records", FULL)} or ${this.#mayHoldText(dialect, "records")})`);
    return sql.join([sql`true`, ...conditions], sql` and `);
  }

  /** A condition on a tally, which is false if none of its records is wanted. Undefined if its words cannot tell. */
  mayBeTallied(dialect: DialectName): RawBuilder<unknown> | undefined {
    const text = this.#exact.find(([field]) => field === "resource")?.[1] ?? this.#text;
    return text === undefined ? undefined : contains(dialect, "words", tallyText(text));
  }

  /** The newest evidence below this id, and whether each may hold the text. */
  evidenceBelow(db: QueryRunner, id: string, rows: number): Promise<{ id: string; may_fit: SqlBool }[]> {
    const mayFit = this.#mayHoldText(db.dialect, SEARCHED_EVIDENCE);
    const newest = db.selectFrom("evidence").where("id", "<", id).orderBy("id", "desc").limit(rows);
    return newest.select(["id", sql<SqlBool>`${mayFit}`.as("may_fit")]).execute();
  }

  /** Whether the record passes every filter but `text`. */
  fits(record: Fields): boolean {
    return this.#exact.every(([field, value]) => has(record, field, value));
  }

  /** The records of a block that pass every filter. Those in `doubtful` do only if `inEvidence` says so. */
  read(block: string, found: StoredRecord[], doubtful: StoredRecord[]): void {
    const text = this.#text;
    for (const line of block.split("\n")) {
      if (!this.#quoted.every((quoted) => line.includes(quoted))) continue;
      const record: Fields = fromLine(line);
      if (!this.fits(record)) continue;
      if (text === undefined || holds([record.action?.resources, record.cause?.arguments], text)) found.push(record);
      else if (record.evidence === "full") doubtful.push(record);
    }
  }

  /** Those of the records whose exact arguments hold the text. */
  async inEvidence(db: QueryRunner, records: StoredRecord[]): Promise<StoredRecord[]> {
    const text = this.#text ?? "";
    const { rows } = await sql<{
      id: string;
      start: string;
    }>`select id, ${sql.raw(SEARCHED_EVIDENCE)} as start from evidence
      where id in (${sql.join(records.map(({ id }) => id))}) and ${this.#mayHoldText(db.dialect, SEARCHED_EVIDENCE)}`.execute(
      db,
    );
    const fitting = rows.filter(({ start }) => holds(argumentValues(start), text));
    return records.filter(({ id }) => fitting.some((row) => row.id === id));
  }

  /** A `%` or `_` in the text only lets more through here, and `holds` takes it as it is. */
  #mayHoldText(dialect: DialectName, column: string): RawBuilder<unknown> {
    const anyCase = sql.raw(dialect === "sqlite" ? column : `lower(${column} collate "C")`);
    return sql`${anyCase} like ${`%${this.#plainRuns.join("%")}%`}`;
  }
}
