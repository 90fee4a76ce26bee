// A tally stands for some thousands of records in a row: how many decisions of each sort fell in each second, and the
// values that a search by text looks in. A summary adds tallies up, and a search passes over those that lack its text.
// Tallies are made afterwards, so no decision waits for one, and a reader takes the blocks wherever there is none.
import { setTimeout as sleep } from "node:timers/promises";
import { type SqlBool, sql } from "kysely";
import { LRUCache } from "lru-cache";
import type { DecisionRecord } from "../../api/audit.js";
import { getOrInsert, indexReaching } from "../../base/collections.js";
import type { Database } from "../database.js";
import type { QueryRunner } from "../driver.js";
import { inserter } from "../inserts.js";
import type { TallyRow } from "../tables.js";
import { searchedValues, tallyText } from "./filters.js";
import { fromLine, type StoredRecord } from "./records.js";
import { BEFORE_ALL, type BlockKey, keysAfter } from "./scan.js";

/** A tally ends with the second in which it reaches either of these. */
const TALLY_BYTES = 2 * 1024 * 1024;
const TALLY_BLOCKS = 2048;
/** A step lists this many blocks, and parses about this much of them. */
const STEP_BLOCKS = 128;
const STEP_BYTES = 128 * 1024;
/** By this many seconds after its end, a second has nearly always had all its blocks. */
const SETTLE_SECONDS = 1;
/** After storing this many records, a process looks whether a tally is due. */
const LOOK_RECORDS = 1024;
const LOOK_MS = 1000;

/** What a summary reads of a decision. */
export type Counted = StoredRecord & Pick<DecisionRecord, "decision" | "reason" | "tool" | "deciding_entry">;

/** Decisions of one sort. `times` has pairs of a second and a number of decisions. */
export interface Counts {
  sort: Counted;
  times: number[];
}

/** The filters that a tally's counts can answer. */
export const TALLIED = ["kind", "tenant", "tool", "decision", "mode", "policy_role_match", "rule", "reason"];

/** These fields and their order are part of the stored format. */
function sortKey({ tenant, tool, decision, mode, policy_role_match, reason, deciding_entry }: Counted): string {
  const entry = reason?.code === "role_blocked" ? deciding_entry : undefined;
  const why = [reason?.code, reason?.rule, reason?.budget, entry?.layer, entry?.index];
  return JSON.stringify([tenant, tool, decision, mode, policy_role_match, why]);
}

function readSort(key: string): Counted {
  const [tenant, tool, decision, mode, policy_role_match, [code, rule, budget, layer, index]] = JSON.parse(key);
  const reason = { code, rule: rule ?? undefined, budget: budget ?? undefined };
  const deciding_entry = layer ? { layer, index } : null;
  return { kind: "decision", tenant, tool, decision, mode, policy_role_match, reason, deciding_entry } as Counted;
}

/**
 * Returns what reads the wanted counts in a tally's seconds from `from` to before `to`. A tally has a line for each
 * sort: its key, a tab and its `times`, whose seconds count from `since`.
 * The same sorts come in tally after tally, so each is parsed once.
 */
export function countsReader(isWanted: (sort: Counted) => boolean) {
  const sorts = new Map<string, Counted | null>();
  function wanted(key: string): Counted | null {
    const sort = readSort(key);
    return isWanted(sort) ? sort : null;
  }
  return ({ counts, since }: Pick<TallyRow, "counts" | "since">, from: number, to: number): Counts[] => {
    const found: Counts[] = [];
    for (const line of counts ? counts.split("\n") : []) {
      const key = line.slice(0, line.indexOf("\t"));
      let sort = sorts.get(key);
      if (sort === undefined) {
        sort = wanted(key);
        sorts.set(key, sort);
      }
      if (!sort) continue;
      const all: number[] = JSON.parse(line.slice(key.length));
      const times: number[] = [];
      for (let index = 0; index < all.length; index += 2) {
        const second = since + (all[index] as number);
        if (second >= from && second < to) times.push(second, all[index + 1] as number);
      }
      if (times.length > 0) found.push({ sort, times });
    }
    return found;
  };
}

/** What one block adds to a tally. */
export interface Share {
  counts: Map<string, number>;
  words: string;
}

export function blockShare(records: readonly StoredRecord[]): Share {
  const [counts, values] = [new Map<string, number>(), new Set<string>()];
  for (const record of records) {
    searchedValues(record, values);
    if (record.kind !== "decision") continue;
    const key = sortKey(record as Counted);
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return { counts, words: tallyText([...values].join("\n")) };
}

/** A tally holds only while its seconds have as many blocks as it counted, since a block can be stored late. */
export const IS_CURRENT = sql<SqlBool>`blocks =
  (select count(*) from audit where second >= audit_tallies.since and second < audit_tallies.until)`;

type Read = <Result>(work: (db: QueryRunner) => Promise<Result>) => Promise<Result>;

/** Tallies these seconds. Blocks whose shares are `known`, by their last ids, are not read. */
export async function countBlocks(
  read: Read,
  since: number,
  until: number,
  known?: LRUCache<string, Share>,
): Promise<TallyRow> {
  const [sorts, words] = [new Map<string, number[]>(), [] as string[]];
  function add(second: number, share: Share): void {
    words.push(share.words);
    for (const [key, count] of share.counts) {
      const times = getOrInsert(sorts, key, () => []);
      times.push(second - since, count + (times.at(-2) === second - since ? (times.splice(-2)[1] as number) : 0));
    }
  }
  async function step(db: QueryRunner, after: BlockKey) {
    const rest = db.selectFrom("audit").where(keysAfter(after)).where("second", "<", until);
    const listed = await rest
      .select(["second", "last_id", sql<number>`octet_length(records)`.as("bytes")])
      .orderBy("second")
      .orderBy("last_id")
      .limit(STEP_BLOCKS)
      .execute();
    let room = STEP_BYTES;
    const blocks = [];
    for (const { second, last_id, bytes } of listed) {
      const share = known?.get(last_id);
      blocks.push({ second, last_id, share });
      if (!share) room -= bytes;
      if (room <= 0) break;
    }
    const ids = blocks.filter(({ share }) => !share).map(({ last_id }) => last_id);
    // Joining the id to nothing keeps the database from looking up every id in every second.
    const unknown = db
      .selectFrom("audit")
      .where(keysAfter(after, blocks.at(-1)))
      .select(["last_id", "records"]);
    const rows = ids[0] ? await unknown.where(sql<SqlBool>`last_id || '' in (${sql.join(ids)})`).execute() : [];
    return { blocks, texts: new Map(rows.map(({ last_id, records }) => [last_id, records])) };
  }
  for (let after: BlockKey | undefined = { ...BEFORE_ALL, second: since }; after; ) {
    const from: BlockKey = after;
    const { blocks, texts } = await read((db) => step(db, from));
    for (const { second, last_id, share } of blocks) {
      add(second, share ?? blockShare(texts.get(last_id)?.split("\n").map(fromLine) ?? []));
      known?.delete(last_id);
    }
    after = blocks.at(-1);
  }
  const counts = [...sorts].map(([key, times]) => `${key}\t[${times}]`).join("\n");
  return { since, until, blocks: words.length, counts, words: words.join("\n") };
}

/** The seconds of the next tally from `from` on, if enough blocks lie before `settled`. */
async function nextSpan(db: QueryRunner, from: number, settled: number): Promise<[number, number] | undefined> {
  const blocks = await db
    .selectFrom("audit")
    .select(["second", sql<number>`octet_length(records)`.as("bytes")])
    .where("second", ">=", from)
    .where("second", "<", settled)
    .orderBy("second")
    .limit(TALLY_BLOCKS)
    .execute();
  const last = blocks[indexReaching(blocks, TALLY_BYTES, ({ bytes }) => bytes)] ?? blocks[TALLY_BLOCKS - 1];
  return last && [blocks[0]?.second ?? from, last.second + 1];
}

const saveTallies = inserter("audit_tallies", ["since", "until", "blocks", "counts", "words"], "since");

/** Makes the tallies that are due, one at a time. Replicas may make tallies that overlap, which readers allow for. */
export class Tallier {
  readonly #database: Database;
  /** The second of the oldest block that this process has yet to store. */
  readonly #oldestQueued: () => number;
  /** The shares of the blocks that this process has stored, which spare it from reading them back. */
  readonly #known = new LRUCache<string, Share>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: ({ counts, words }) => 256 * (counts.size + 1) + words.length,
  });
  /** Seconds among the tallies for which a reader found none that holds: where each run starts, and where it ends. */
  readonly #gaps = new Map<number, number>();
  #stored = 0;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> = Promise.resolve();
  #isClosed = false;

  constructor(database: Database, oldestQueued: () => number) {
    this.#database = database;
    this.#oldestQueued = oldestQueued;
  }

  noteBlock(lastId: string, share: Share, records: number): void {
    this.#known.set(lastId, share);
    this.#stored += records;
    if (this.#stored >= LOOK_RECORDS) this.#runIn(LOOK_MS);
  }

  noteGap(since: number, until: number): void {
    this.#gaps.set(since, until);
    this.#runIn(0);
  }

  /** Never rejects: without a tally a read is only slower, and the next run tries again. */
  run(): Promise<void> {
    this.#running = this.#running.then(() => this.#catchUp()).catch(() => {});
    return this.#running;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #runIn(ms: number): void {
    this.#timer ??= setTimeout(async () => {
      const isBusy = this.#stored >= LOOK_RECORDS;
      this.#stored = 0;
      await this.run();
      this.#timer = undefined;
      // The last seconds of a burst had not settled yet.
      if (isBusy || this.#gaps.size > 0) this.#runIn(LOOK_MS);
    }, ms).unref();
  }

  async #catchUp(): Promise<void> {
    for (const [since, until] of this.#gaps) {
      this.#gaps.delete(since);
      await this.#fill(since, until);
    }
    if (this.#isClosed) return;
    const newest = await this.#database.read((db) =>
      db.selectFrom("audit_tallies").select("until").orderBy("since", "desc").limit(1).executeTakeFirst(),
    );
    await this.#fill(newest?.until ?? 0, Infinity);
  }

  async #fill(from: number, to: number): Promise<void> {
    while (from < to && !this.#isClosed) {
      const started = performance.now();
      const settled = Math.min(Math.floor(Date.now() / 1000) - SETTLE_SECONDS, this.#oldestQueued());
      const span = await this.#database.read((db) => nextSpan(db, from, settled));
      if (!span || span[0] >= to) return;
      const tally = await countBlocks((work) => this.#database.read(work), ...span, this.#known);
      await this.#database.write(async (db) => {
        const covered = db.deleteFrom("audit_tallies").where("since", ">=", from).where("since", "<", tally.until);
        await covered.where(sql<SqlBool>`not ${IS_CURRENT}`).execute();
        await saveTallies(db, [tally]);
      });
      from = tally.until;
      // A long audit that has no tallies yet leaves decisions a share of the thread and of the database.
      await sleep((performance.now() - started) / 4);
    }
  }
}
