// The audit as the service sees it. `verify.ts` and `export.ts` are the other ways in, for the commands of those names.
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { AuditRecord, DecisionSummary } from "../../api/audit.js";
import { getOrInsert } from "../../base/collections.js";
import { type Database, type Page, SLOW_TIMEOUT_MS, STORE_TIMEOUT_MS, type Work } from "../database.js";
import type { QueryRunner } from "../driver.js";
import { inserter } from "../inserts.js";
import type { Tables } from "../tables.js";
import { WriteBehind } from "../write-behind.js";
import { BLOCK_RECORDS, type Block, pack } from "./blocks.js";
import { extendChain } from "./chain.js";
import { logHeads } from "./heads.js";
import { type CauseAndNames, type Evidence, evidenceText, type StoredRecord, setCause, toRecord } from "./records.js";
import { findRecord, firstPage, type Progress, type Search, walkRecords } from "./search.js";
import { summarize } from "./summary.js";
import { Tallier } from "./tallies.js";

export type { Evidence, Search, StoredRecord };

const MIB = 1024 * 1024;
/** A record waits this long for others to fill its block. */
const GATHER_MS = 200;
/** A read waits at most this long for queued records to be written, so that a full disk leaves the audit readable. */
const CATCH_UP_MS = 1200;
const MIN_READ_MS = 500;
/** A read or a shutdown waits this long for causes that are still being scanned. A worker may have to start first. */
const CAUSES_MS = 5000;
/** A summary counts for this long, which leaves time to answer within 2 s. */
const SUMMARY_MS = 1600;

/** The fields of a record that are logged. A verdict's comment is left out, since a person may paste anything there. */
const LOGGED_FIELDS = [
  "request_id",
  "trace_id",
  "key_id",
  "tenant",
  "subject",
  "role",
  "actor",
  "task_id",
  "tool",
  "valid",
  "status",
  "decided_by",
  "relayed_by",
  "requested_by",
  "author",
  "decision_id",
  "approval_id",
  "action_digest",
  "policy_version",
  "previous_version",
];

const insertBlocks = inserter("audit", ["second", "last_id", "first_id", "records"]);
const insertTerms = inserter("audit_terms", ["term", "second", "last_id"]);
const insertEvidence = inserter("evidence", ["id", "arguments"]);

export class Audit {
  readonly #database: Database;
  readonly #logger: Logger;
  readonly #onDrop: () => void;
  /** Records become blocks as soon as they fill one, since keeping them as objects costs much garbage collection. */
  readonly #gathered: StoredRecord[] = [];
  #timer: NodeJS.Timeout | undefined;
  /** The denies whose causes are still being scanned. */
  readonly #held = new Map<StoredRecord[], { released: Promise<void>; keepsCauses: boolean }>();
  readonly #blocks: WriteBehind<Block>;
  /** These have a queue of their own, so that one that keeps failing holds up no record. */
  readonly #deferred: WriteBehind<Work<void>>;
  /** The terms that are stored for the last few seconds, so that a busy subject is indexed once in each. */
  readonly #indexed = new LRUCache<number, Set<string>>({ max: 4 });
  readonly #tallier: Tallier;

  constructor(database: Database, logger: Logger, onDrop: () => void) {
    this.#database = database;
    this.#logger = logger;
    this.#onDrop = onDrop;
    this.#tallier = new Tallier(database, () => this.#blocks.items[0]?.second ?? Infinity);
    this.#blocks = new WriteBehind(database, {
      maxSize: 16 * MIB,
      batchSize: MIB,
      size: ({ records }) => records.length,
      // A batch is sent again unchanged if its commit was never confirmed, so its blocks are all stored already or all new.
      prepare: (blocks) => async (db) => {
        // If an earlier try is still committing, this insert waits for it.
        if ((await insertBlocks.counted(db, blocks)) > 0) await this.#indexAndChain(db, blocks);
      },
    });
    // Each has its own transaction, because two replicas that held several tenants' locks at once could deadlock.
    this.#deferred = new WriteBehind(database, {
      maxSize: 10_000,
      batchSize: 1,
      size: () => 1,
      prepare: ([work]) => work as Work<void>,
      timeoutMs: SLOW_TIMEOUT_MS,
    });
  }

  get queued(): number {
    const unpacked = [...this.#held.keys()].flat().length + this.#gathered.length + this.#deferred.length;
    return this.#blocks.items.reduce((sum, { count }) => sum + count, unpacked);
  }

  /** Stores new records in this transaction, with the evidence of those that have any, by their ids. */
  async write(
    db: QueryRunner,
    records: readonly StoredRecord[],
    evidence?: ReadonlyMap<string, Evidence>,
  ): Promise<void> {
    const texts = new Map([...(evidence ?? [])].map(([id, kept]) => [id, evidenceText(kept)]));
    const rows = [...texts].map(([id, text]) => ({ id, arguments: text }));
    await insertEvidence(db, rows);
    const blocks = pack(records, texts);
    await insertBlocks(db, blocks);
    if (blocks.length > 0) await this.#indexAndChain(db, blocks);
    db.afterCommit.push(() => {
      for (const record of records) this.#log(record);
    });
  }

  /** Queues a record that a crash may lose. */
  add(record: StoredRecord): void {
    this.#log(record);
    // A full queue holds many batches, so its newest block has not been sent yet.
    const newest = this.#blocks.isFull && this.#blocks.items.at(-1);
    if (newest) {
      newest.dropped++;
      this.#onDrop();
      return;
    }
    if (this.#gathered.push(record) === BLOCK_RECORDS) this.#queueGathered();
    else this.#timer ??= setTimeout(() => this.#catchUp(), GATHER_MS).unref();
  }

  /** Queues denies' records once they have their causes, which come in the same order. Until then, more may join them. */
  addWithCauses(records: StoredRecord[], causes: Promise<CauseAndNames[]>, keepsCauses: boolean): void {
    this.#held.set(records, { released: causes.then((scanned) => this.#release(records, scanned)), keepsCauses });
  }

  /** Queues a transaction that a read of the audit should see. It must be safe to run twice. False if it was dropped. */
  defer(work: Work<void>): boolean {
    const { isFull } = this.#deferred;
    if (isFull) this.#onDrop();
    else this.#deferred.add(work);
    return !isFull;
  }

  async find(id: string): Promise<AuditRecord | undefined> {
    await this.#awaitCauses({ id });
    return this.#database.read((db) => findRecord(db, id), await this.#catchUp());
  }

  async search(search: Search & { limit: number }): Promise<Page<AuditRecord>> {
    await this.#awaitCauses(search.filters);
    const { items, cursor } = await firstPage(await this.#walk(search, false), search.limit);
    return { items: items.map((record) => toRecord(record)), cursor };
  }

  /** The search must be for decisions only. */
  async summarize(search: Search): Promise<DecisionSummary> {
    const endsAt = performance.now() + SUMMARY_MS;
    await this.#awaitCauses(search.filters, SUMMARY_MS / 2);
    return summarize(await this.#walk(search, true), endsAt);
  }

  /** Makes the tallies that are due. It never rejects. */
  tally(): Promise<void> {
    return this.#tallier.run();
  }

  logHeads(): Promise<void> {
    return logHeads(this.#database, this.#logger);
  }

  async close(): Promise<void> {
    this.#tallier.close();
    await this.#awaitCauses({});
    for (const records of this.#held.keys()) this.#release(records, []);
    this.#queueGathered();
    await Promise.all([this.#deferred.close(), this.#blocks.close()]);
    // A database that did not take the queue would only delay the shutdown further.
    if (this.queued > 0) this.#logger.error({ records: this.queued }, "audit records lost at shutdown");
    else await this.logHeads().catch(() => {});
  }

  async #walk(search: Search, isCounting: boolean): Promise<AsyncGenerator<Progress>> {
    const onGap = (since: number, until: number): void => this.#tallier.noteGap(since, until);
    return walkRecords(this.#database, search, await this.#catchUp(), { isCounting, onGap });
  }

  #release(records: StoredRecord[], causes: CauseAndNames[]): void {
    const held = this.#held.get(records);
    if (!held) return;
    this.#held.delete(records);
    for (const [index, record] of records.entries()) {
      setCause(record, causes[index] ?? { incomplete: true }, held.keepsCauses);
      this.add(record);
    }
  }

  /** Waits only for the records that the reader may want, so that one tenant's slow pattern delays no other's read. */
  async #awaitCauses({ id, tenant }: { id?: string; tenant?: string }, ms = CAUSES_MS): Promise<void> {
    const wanted = [...this.#held].filter(([records]) =>
      records.some((one) => one.id === (id ?? one.id) && one.tenant === (tenant ?? one.tenant)),
    );
    if (wanted.length === 0) return;
    await Promise.race([Promise.all(wanted.map(([, { released }]) => released)), sleep(ms, undefined, { ref: false })]);
  }

  #queueGathered(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const block of pack(this.#gathered.splice(0))) this.#blocks.add(block);
  }

  /** Writes what this replica has queued, and returns the milliseconds left for the read. */
  async #catchUp(): Promise<number> {
    const started = performance.now();
    this.#queueGathered();
    await Promise.all([this.#deferred.flush(CATCH_UP_MS), this.#blocks.flush(CATCH_UP_MS)]);
    return Math.max(MIN_READ_MS, Math.round(STORE_TIMEOUT_MS - (performance.now() - started)));
  }

  async #indexAndChain(db: QueryRunner, blocks: readonly Block[]): Promise<void> {
    const indexed = new Map<number, Set<string>>();
    const rows: Tables["audit_terms"][] = [];
    for (const { second, last_id, terms } of blocks) {
      const [stored, own] = [this.#indexed.get(second), getOrInsert(indexed, second, () => new Set<string>())];
      for (const term of terms) {
        if (stored?.has(term) || own.has(term)) continue;
        own.add(term);
        rows.push({ term, second, last_id });
      }
    }
    await insertTerms(db, rows);
    await extendChain(db, blocks);
    db.afterCommit.push(() => {
      for (const { last_id, share, count } of blocks) this.#tallier.noteBlock(last_id, share, count);
      for (const [second, terms] of indexed) {
        const stored = this.#indexed.get(second);
        if (stored) for (const term of terms) stored.add(term);
        else this.#indexed.set(second, terms);
      }
    });
  }

  /** Logs a record under its `kind`. Decisions and sanitized results have lines of their own, also when they leave no record. */
  #log(record: StoredRecord & { reason?: { code: string } | null }): void {
    if (record.kind === "decision" || record.kind === "sanitization") return;
    const fields = Object.fromEntries(Object.entries(record).filter(([name]) => LOGGED_FIELDS.includes(name)));
    const observed = record.mode ? true : undefined;
    this.#logger.info({ record_id: record.id, ...fields, reason: record.reason?.code, observed }, record.kind);
  }
}
