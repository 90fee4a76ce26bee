import { addBlocks } from "../../store/audit.js";
import { Packer, type StoredRecord } from "../../store/audit-blocks.js";
import { toLine } from "../../store/audit-lines.js";
import type { Database, Work } from "../../store/database.js";
import { POLICY_TIMEOUT_MS } from "../../store/policies.js";

/** Summary records past this size, in characters, are dropped and counted. */
export const MAX_QUEUED_SIZE = 16 * 1024 * 1024;
export const MAX_QUEUED_TASKS = 10_000;
/** A record waits this long for others to join its batch, or until `BATCH_BLOCKS` are full. */
export const FLUSH_MS = 200;
/** Each batch is a transaction, so larger ones cost less for each record, but hold up requests for longer. */
const BATCH_BLOCKS = 8;
const MAX_BATCH_BLOCKS = 32;
const BATCH_TASKS = 10;
const RETRY_MS = 500;

/** Writes summary records, and tasks such as recording a policy change, in the background. Failed writes are retried. */
export class WriteBehind {
  readonly #database: Database;
  readonly #onDrop: () => void;
  readonly #packer = new Packer();
  readonly #tasks: Work<void>[] = [];
  #records = 0;
  #size = 0;
  #written = { records: 0, tasks: 0 };
  #writing: Promise<boolean> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #failing = false;

  constructor(database: Database, onDrop: () => void) {
    this.#database = database;
    this.#onDrop = onDrop;
  }

  get length(): number {
    return this.#records + this.#tasks.length;
  }

  add(record: StoredRecord): void {
    const line = toLine(record);
    const size = line.length + 1;
    if (this.#size + size > MAX_QUEUED_SIZE) {
      // A full queue holds many batches, so its newest block has not been sent yet.
      this.#packer.noteDropped();
      this.#onDrop();
      return;
    }
    this.#size += size;
    this.#records++;
    this.#packer.add(record, line);
    this.#schedule();
  }

  /** The task must be safe to run twice. Returns false if the queue is full. */
  addTask(task: Work<void>): boolean {
    if (this.#tasks.length >= MAX_QUEUED_TASKS) return false;
    this.#tasks.push(task);
    this.#schedule();
    return true;
  }

  /** Writes what is queued now, and says whether that worked. */
  async flush(): Promise<boolean> {
    const records = this.#written.records + this.#records;
    const tasks = this.#written.tasks + this.#tasks.length;
    while (this.#written.records < records || this.#written.tasks < tasks) if (!(await this.#write())) return false;
    return true;
  }

  #schedule(): void {
    if (this.#writing || this.length === 0) return;
    const isDue = this.#packer.blocks.length >= BATCH_BLOCKS || this.#tasks.length > 0;
    if (isDue && !this.#failing) void this.#write();
    else this.#timer ??= setTimeout(() => this.#write(), this.#failing ? RETRY_MS : FLUSH_MS).unref();
  }

  #write(): Promise<boolean> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // A task that keeps failing must not hold up the records.
    this.#writing ??= this.#writeTasks()
      .finally(() => this.#writeBlocks())
      .then(
        () => true,
        () => false,
      )
      .then((worked) => {
        this.#failing = !worked;
        this.#writing = undefined;
        this.#schedule();
        return worked;
      });
    return this.#writing;
  }

  async #writeTasks(): Promise<void> {
    // Each task has its own transaction, because two replicas that held several tenants' locks at once could deadlock.
    for (const task of this.#tasks.slice(0, BATCH_TASKS)) {
      await this.#database.write(task, POLICY_TIMEOUT_MS);
      this.#tasks.shift();
      this.#written.tasks++;
    }
  }

  async #writeBlocks(): Promise<void> {
    const { blocks } = this.#packer;
    if (blocks.length < BATCH_BLOCKS) this.#packer.seal();
    const batch = blocks.slice(0, MAX_BATCH_BLOCKS);
    if (batch.length === 0) return;
    await this.#database.write((session) => addBlocks(session, batch));
    for (const { count, records } of blocks.splice(0, batch.length)) {
      this.#size -= records.length + 1;
      this.#records -= count;
      this.#written.records += count;
    }
  }
}
