import { setTimeout as sleep } from "node:timers/promises";
import type { Database, Work } from "./database.js";

/**
 * An item waits this long for others to join its batch, or until a quarter of a batch is there. With a longer wait it
 * would reach the old heap, whose collection holds up every request.
 */
const GATHER_MS = 25;
const RETRY_MS = 500;
/** A shutdown gives up when the database has taken nothing for this long. */
const DRAIN_MS = 3000;

interface Options<Item> {
  /** The queue is full, and a batch is, when their items' sizes add up to this. */
  maxSize: number;
  batchSize: number;
  size(item: Item): number;
  /** Called once for each batch. The work must be safe to run twice, since a commit can succeed unconfirmed. */
  prepare(batch: Item[]): Work<unknown>;
  timeoutMs?: number;
}

/** A queue that is written in the background, in order. A batch that fails is tried again until it is stored. */
export class WriteBehind<Item> {
  readonly #database: Database;
  readonly #options: Options<Item>;
  readonly #items: Item[] = [];
  #size = 0;
  #written = 0;
  /** The batch at the front of the queue, once it has been tried. */
  #batch: { count: number; size: number; work: Work<unknown> } | undefined;
  #writing: Promise<boolean> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(database: Database, options: Options<Item>) {
    this.#database = database;
    this.#options = options;
  }

  get length(): number {
    return this.#items.length;
  }

  /** The caller decides what to drop when this is true. */
  get isFull(): boolean {
    return this.#size >= this.#options.maxSize;
  }

  get items(): readonly Item[] {
    return this.#items;
  }

  add(item: Item): void {
    this.#items.push(item);
    this.#size += this.#options.size(item);
    this.#schedule();
  }

  /** Writes what is queued now, until that is done, a write fails or the time is up. */
  async flush(timeoutMs: number): Promise<void> {
    if (this.length === 0) return;
    const end = this.#written + this.length;
    const write = async (): Promise<void> => {
      while (this.#written < end && (await this.#write()));
    };
    await Promise.race([write(), sleep(timeoutMs, undefined, { ref: false })]);
  }

  /** Writes the queue at shutdown. What is then left in it is lost. */
  async close(): Promise<void> {
    for (let givesUpAt = performance.now() + DRAIN_MS; this.length > 0 && performance.now() < givesUpAt; ) {
      const written = this.#written;
      await this.flush(givesUpAt - performance.now());
      if (this.#written > written) givesUpAt = performance.now() + DRAIN_MS;
      else await sleep(100);
    }
    this.#isClosed = true;
  }

  #schedule(): void {
    if (this.#writing || this.#isClosed || this.length === 0) return;
    if (!this.#batch && this.#size >= this.#options.batchSize / 4) void this.#write();
    else this.#timer ??= setTimeout(() => this.#write(), this.#batch ? RETRY_MS : GATHER_MS).unref();
  }

  #write(): Promise<boolean> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // The database reports its own failures.
    this.#writing ??= this.#writeBatch()
      .catch(() => false)
      .finally(() => {
        this.#writing = undefined;
        this.#schedule();
      });
    return this.#writing;
  }

  async #writeBatch(): Promise<true> {
    if (!this.#batch) {
      let [count, size] = [0, 0];
      while (count < this.length && size < this.#options.batchSize)
        size += this.#options.size(this.#items[count++] as Item);
      this.#batch = { count, size, work: this.#options.prepare(this.#items.slice(0, count)) };
    }
    const { count, size, work } = this.#batch;
    await this.#database.write(work, this.#options.timeoutMs);
    this.#items.splice(0, count);
    this.#size -= size;
    this.#written += count;
    this.#batch = undefined;
    return true;
  }
}
