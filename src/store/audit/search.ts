// Searches the audit from newest to oldest in short steps: the index gives the seconds, and then their blocks are read.

import type { SqlBool } from "kysely";
import { sql } from "kysely";
import type { AuditRecord } from "../../api/audit.js";
import { indexReaching } from "../../base/collections.js";
import { idBound, timeOfId } from "../../base/ids.js";
import { pacer } from "../../base/json-slices.js";
import { type Database, MAX_PAGE_BYTES, type Page, STORE_TIMEOUT_MS } from "../database.js";
import type { QueryRunner } from "../driver.js";
import { facetPattern, secondOf, termOf } from "./blocks.js";
import { type Filters, Matcher } from "./filters.js";
import { fromLine, INDEXED, type IndexedField, type StoredRecord, toRecord } from "./records.js";
import { type Counts, countsReader, IS_CURRENT, TALLIED } from "./tallies.js";

/** A step reads at most this much, so that decisions never wait long for the database or for this thread. */
const STEP_ROWS = 512;
const STEP_BYTES = 512 * 1024;
const STEP_EVIDENCE = 64;
const STEP_TALLIES = 24;
/** Parsing gives way to other work after this long. */
const PARSING_MS = 2;
/** A search starts with this many rows, which often fill a page, and takes more while its blocks are small. */
const MIN_STEP_ROWS = 32;
/** A page ends early, with a cursor, once it has taken this long. */
const SEARCH_MS = 1000;
const END_OF_TIME = idBound(2 ** 48 - 1);

type Wanted = [IndexedField, string][];

export interface Search {
  filters: Filters;
  /** Leaves out the records that have a `mode`. The index cannot find a field by its absence. */
  enforcedOnly?: boolean;
  since?: number;
  until?: number;
  /** Only ids below this. */
  cursor?: string;
}

interface Range {
  wanted: Wanted;
  facets: RegExp | undefined;
  matcher: Matcher;
  /** The range of ids: `from` is included and `to` is not. */
  from: string;
  to: string;
}

/** How far a search has come: blocks whose `last_id` is below this are unread. Undefined when it is finished. */
type Position = string | undefined;

/** The first millisecond in which every id is at or above this position. */
function timeAbove(position: string): number {
  const time = timeOfId(position);
  return position > idBound(time) ? time + 1 : time;
}

function positionAfter(second: number): string {
  return idBound(Math.min((second + 1) * 1000, timeOfId(END_OF_TIME)));
}

/** The newest seconds in which every wanted value appears, and the position to continue from. */
async function nextSeconds(
  db: QueryRunner,
  { wanted, from }: Range,
  newest: number,
  rows: number,
): Promise<{ seconds: number[]; rest: Position }> {
  const [first = "", ...others] = wanted.map(([field, value]) => termOf(field, value));
  const present = others.map(
    // PostgreSQL may answer `exists` by reading all of a term's entries.
    (term) => sql`(select 1 from audit_terms other
      where other.term = ${term} and other.second = audit_terms.second limit 1) is not null`,
  );
  const entries = await db
    .selectFrom("audit_terms")
    .select(["second", sql<SqlBool>`${sql.join([sql`true`, ...present], sql` and `)}`.as("fits")])
    .where("term", "=", first)
    .where("second", "<=", newest)
    .where("second", ">=", secondOf(timeOfId(from)))
    .orderBy("second", "desc")
    .limit(rows)
    .execute();
  const seconds = [...new Set(entries.filter(({ fits }) => fits).map(({ second }) => second))];
  const oldest = entries[rows - 1]?.second;
  return { seconds, rest: oldest === undefined ? undefined : idBound(oldest * 1000) };
}

/** Reads the next blocks that may hold a wanted record, and returns them and the position to continue from. */
async function step(
  db: QueryRunner,
  range: Range,
  below: string,
  rows: number,
): Promise<{ blocks: string[]; position: Position; isFull?: boolean }> {
  const { wanted, facets, matcher, from, to } = range;
  const newest = secondOf(timeAbove(below) - 1);
  const index = wanted.length > 0 ? await nextSeconds(db, range, newest, rows) : undefined;
  if (index?.seconds.length === 0) return { blocks: [], position: index.rest };

  const unread = db
    .selectFrom("audit")
    .where(index ? sql<SqlBool>`second in (${sql.join(index.seconds)})` : sql<SqlBool>`second <= ${newest}`)
    .where("last_id", "<", below);
  const linked = sql<string | null>`(select facets from audit_links link
    where link.second = audit.second and link.last_id = audit.last_id)`;
  const listed = await unread
    .select(["second", "last_id", sql<number>`octet_length(records)`.as("bytes")])
    .select((facets ? linked : sql<null>`null`).as("codes"))
    .where("second", ">=", secondOf(timeOfId(from)))
    .orderBy("second", "desc")
    .orderBy("last_id", "desc")
    .limit(rows)
    .execute();
  const likely = listed.filter(({ codes }) => codes === null || facets?.test(codes));
  const full = indexReaching(likely, STEP_BYTES, ({ bytes }) => bytes);
  const position = (likely[full] ?? listed[rows - 1])?.last_id ?? index?.rest;
  const last = likely.at(full);
  if (!last) return { blocks: [], position };

  const ids = likely.filter(({ last_id }) => last_id >= last.last_id).map(({ last_id }) => last_id);
  // Joining the id to nothing keeps the database from looking up every id in every second.
  const isLikely = facets ? sql`last_id || '' in (${sql.join(ids)})` : sql`true`;
  const blocks = await unread
    .select("records")
    .where("second", ">=", last.second)
    .where("last_id", ">=", last.last_id)
    .where("first_id", "<", to)
    .where(sql<SqlBool>`case when ${isLikely} then ${matcher.mayFit(db.dialect)} else false end`)
    .execute();
  return { blocks: blocks.map(({ records }) => records), position, isFull: full !== -1 };
}

function wantedBy(filters: Filters): Wanted {
  const wanted = INDEXED.flatMap((field): Wanted => (filters[field] === undefined ? [] : [[field, filters[field]]]));
  // Records other than decisions are rare, so such a `kind` is the most selective term and goes first.
  const isRare = ([field, value]: Wanted[number]): number => Number(field === "kind" && value !== "decision");
  return wanted.sort((a, b) => isRare(b) - isRare(a));
}

export interface Progress {
  /** Newest first, and older than those of the steps before. */
  records: StoredRecord[];
  /** Wanted decisions that are only counted, if the walk is for a summary. */
  counts?: Counts[];
  /** Every wanted record from this id on has now been given. Undefined after the last step. */
  complete: string | undefined;
}

/** Reads the wanted records from their blocks. */
async function* walkBlocks(
  database: Database,
  { filters, enforcedOnly, since = 0, until, cursor = END_OF_TIME }: Search,
  firstTimeoutMs: number,
): AsyncGenerator<Progress> {
  const to = until !== undefined && idBound(until) < cursor ? idBound(until) : cursor;
  const [matcher, from] = [new Matcher(filters), idBound(since)];
  const range = { wanted: wantedBy(filters), facets: facetPattern(filters), matcher, from, to };
  // Replicas' blocks overlap in time, so a record is held back until no unread block can contain a newer one.
  let waiting: StoredRecord[] = [];
  let below = positionAfter(secondOf(timeOfId(to)));
  let rows = MIN_STEP_ROWS;
  for (let isFirst = true; ; isFirst = false) {
    const { blocks, position, isFull } = await database.read(
      (db) => step(db, range, below, rows),
      isFirst ? firstTimeoutMs : STORE_TIMEOUT_MS,
    );
    rows = isFull ? Math.max(rows / 2, MIN_STEP_ROWS) : Math.min(rows * 4, STEP_ROWS);
    const doubtful: StoredRecord[] = [];
    const giveWay = pacer(PARSING_MS);
    for (const block of blocks) {
      matcher.read(block, waiting, doubtful);
      await giveWay();
    }
    while (doubtful.length > 0) {
      const some = doubtful.splice(0, STEP_EVIDENCE);
      waiting.push(...(await database.read((db) => matcher.inEvidence(db, some))));
    }
    waiting = waiting.filter(({ id, mode }) => id >= from && id < to && !(enforcedOnly && mode));
    // The position may be the id of another tenant's record, so only its time goes into a cursor.
    const complete = position === undefined ? "" : idBound(timeAbove(position));
    const records = waiting.filter(({ id }) => id >= complete).sort((a, b) => (a.id < b.id ? 1 : -1));
    if (complete < to) yield { records, complete: complete || undefined };
    if (position === undefined) return;
    waiting = waiting.filter(({ id }) => id < complete);
    below = position;
  }
}

/** The newest tallies that start before `below` and end after `from`, in seconds. */
async function nextTallies(db: QueryRunner, matcher: Matcher, from: number, below: number) {
  const mayFit = matcher.mayBeTallied(db.dialect);
  const rows = await db
    .selectFrom("audit_tallies")
    .select(["since", "until", IS_CURRENT.as("is_current"), sql<SqlBool>`${mayFit ?? sql`false`}`.as("may_fit")])
    .select(sql<string>`${sql.raw(mayFit ? "''" : "counts")}`.as("counts"))
    .where("since", "<", below)
    .orderBy("since", "desc")
    .limit(STEP_TALLIES)
    .execute();
  return rows.filter(({ until }) => until > from);
}

/** Tells whether full evidence between two seconds may hold the text. It must be asked from newest to oldest. */
function evidenceScan(database: Database, matcher: Matcher): (from: number, to: number) => Promise<boolean> {
  let [unread, hits] = [END_OF_TIME, [] as string[]];
  return async (from, to) => {
    const [first, end] = [idBound(from * 1000), idBound(to * 1000)];
    if (end < unread) unread = end;
    hits = hits.filter((id) => id < end);
    while (unread > first && hits.length === 0) {
      const rows = await database.read((db) => matcher.evidenceBelow(db, unread, STEP_ROWS));
      hits = rows.filter(({ may_fit }) => may_fit).map(({ id }) => id);
      unread = rows[STEP_ROWS - 1]?.id ?? "";
    }
    return hits.some((id) => id >= first);
  };
}

interface Walk {
  /** The decisions need only be counted. */
  isCounting?: boolean;
  /** Told of seconds among the tallies that have none that holds. */
  onGap?(since: number, until: number): void;
}

/** Gives the wanted records a step at a time. Other work has the database and this thread between the steps. */
export async function* walkRecords(
  database: Database,
  search: Search,
  timeoutMs: number,
  { isCounting, onGap }: Walk = {},
): AsyncGenerator<Progress> {
  const { filters, enforcedOnly, since = 0, cursor = END_OF_TIME } = search;
  const given = Object.entries(filters).flatMap(([name, value]) => (value === undefined ? [] : [name]));
  const isTallied = isCounting && given.every((name) => TALLIED.includes(name));
  if (!isTallied && filters.text === undefined && filters.resource === undefined)
    return yield* walkBlocks(database, search, timeoutMs);

  const matcher = new Matcher(filters);
  /** The records from this time on have been given. */
  let until = Math.min(search.until ?? Infinity, timeAbove(cursor), timeOfId(END_OF_TIME));
  async function* readDownTo(time: number): AsyncGenerator<Progress> {
    if (time >= until) return;
    for await (const { records, complete } of walkBlocks(database, { ...search, since: time, until }, timeoutMs))
      yield { records, complete: complete ?? (time > since ? idBound(time) : undefined) };
    until = time;
  }
  const inEvidence = filters.text === undefined ? undefined : evidenceScan(database, matcher);
  const readCounts = countsReader((sort) => matcher.fits(sort) && !(enforcedOnly && sort.mode));
  const first = Math.ceil(since / 1000);
  /** Where the last tally that holds begins. */
  let tallied: number | undefined;
  for (let below = secondOf(Math.min(timeOfId(cursor), until)), isLast = false; !isLast; ) {
    const end = below;
    const tallies = await database.read((db) => nextTallies(db, matcher, first, end), timeoutMs);
    isLast = tallies.length < STEP_TALLIES;
    const giveWay = pacer(PARSING_MS);
    for (const tally of tallies) {
      await giveWay();
      if (!tally.is_current) onGap?.(tally.since, tally.until);
      else if (tallied !== undefined && tally.until < tallied) onGap?.(tally.until, tallied);
      // A tally gives whole seconds only.
      const [from, to] = [Math.max(tally.since, first), Math.min(tally.until, below)];
      [below, tallied] = [tally.since, tally.since];
      const standsIn = tally.is_current && !tally.may_fit && !(await inEvidence?.(from, to));
      yield* readDownTo(Math.max((standsIn ? to : from) * 1000, since));
      if (!standsIn || from >= to) continue;
      const counts = readCounts(tally, from, to);
      until = from * 1000;
      yield { records: [], counts, complete: until > since ? idBound(until) : undefined };
    }
  }
  if (tallied !== undefined && tallied > first) onGap?.(first, tallied);
  yield* readDownTo(since);
}

/** Newest first. A page may be short, or empty, and still have a cursor. */
export async function firstPage(walk: AsyncIterable<Progress>, limit: number): Promise<Page<StoredRecord>> {
  const endsAt = performance.now() + SEARCH_MS;
  const items: StoredRecord[] = [];
  let bytes = 0;
  for await (const { records, complete } of walk) {
    for (const record of records) {
      if (items.length === limit || bytes > MAX_PAGE_BYTES) return { items, cursor: items.at(-1)?.id ?? null };
      items.push(record);
      bytes += Buffer.byteLength(JSON.stringify(record));
    }
    if (complete && performance.now() > endsAt) return { items, cursor: complete };
  }
  return { items, cursor: null };
}

/** Finds a record by id, with its evidence if that was kept. */
export async function findRecord(db: QueryRunner, id: string): Promise<AuditRecord | undefined> {
  const blocks = await db
    .selectFrom("audit")
    .select("records")
    .where("second", "=", secondOf(timeOfId(id)) || 0)
    .where("last_id", ">=", id)
    .where("first_id", "<=", id)
    .execute();
  const lines = blocks.flatMap(({ records }) => records.split("\n")).filter((line) => line.includes(id));
  const record = lines.map(fromLine).find((one) => one.id === id);
  if (!record) return undefined;
  const evidence = await db.selectFrom("evidence").select("arguments").where("id", "=", id).executeTakeFirst();
  return toRecord(record, evidence?.arguments);
}
