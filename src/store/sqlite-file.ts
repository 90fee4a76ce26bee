// Two things that SQLite does not do for itself: notice that its file is gone, and leave room to delete rows.
import { realpathSync, statfsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, orNothing } from "../base/errors.js";
import { DatabaseFailure, type Query } from "./driver.js";

export const PAGE_BYTES = 16_384;
/** With less free space than this, the database's growth is limited. It is well above what one transaction writes. */
const LOW_DISK_BYTES = 128 * 1024 * 1024;
/** The database leaves this much of its disk free, or a quarter of a very small disk. */
const RESERVE_BYTES = 8 * 1024 * 1024;
/** SQLite's own limit. */
const MAX_PAGES = 4_294_967_294;

/** Tells one file from another of the same name. Undefined if the name leads to no file. */
function identityOf(path: string): string | undefined {
  const stats = orNothing(() => statSync(path, { bigint: true }));
  return stats && `${stats.dev} ${stats.ino}`;
}

/** The size and the free space of a folder's disk, in bytes. */
function diskOf(folder: string): { size: number; free: number } {
  try {
    const { bsize, blocks, bavail } = statfsSync(folder);
    return { size: blocks * bsize, free: bavail * bsize };
  } catch (error) {
    throw new DatabaseFailure(messageOf(error));
  }
}

/** The files of an open SQLite connection, whose write-ahead log must exist already. */
export class SqliteFile {
  readonly #query: Query;
  readonly #folder: string;
  readonly #identities: Map<string, string | undefined>;
  #isLimited = false;

  constructor(path: string, query: Query) {
    // SQLite follows a link, and keeps its other files beside the target.
    const target = realpathSync(path);
    this.#query = query;
    this.#folder = dirname(target);
    const names = [resolve(path), `${target}-wal`, `${target}-shm`];
    this.#identities = new Map(names.map((name) => [name, identityOf(name)]));
  }

  /** Throws if a file was removed or replaced. SQLite would go on writing to it, and the next start would not see that. */
  async requireInPlace(): Promise<void> {
    for (const [name, identity] of this.#identities) {
      if (identityOf(name) === identity) continue;
      // This saves the changes in a removed log, and keeps an old log from being applied to a replacement file.
      await this.#query("pragma wal_checkpoint(truncate)").catch(() => {});
      const advice =
        "move that same file back, or stop the service, restore a backup if the database is gone, and start it";
      throw new DatabaseFailure(`the file \`${name}\` was removed or replaced while in use; ${advice}`, "lost");
    }
  }

  /**
   * Call this before each transaction. Deleting rows writes to the log too, so a database that took the disk's last
   * byte could never be swept. On a low disk, this makes a write fail with "disk is full" while some space is still free.
   */
  async limitGrowth(): Promise<void> {
    const { size, free } = diskOf(this.#folder);
    // Some file systems report no size at all.
    const isLow = size > 0 && free < LOW_DISK_BYTES;
    if (!isLow && !this.#isLimited) return;
    await this.#query(`pragma max_page_count = ${isLow ? await this.#pagesThatFit() : MAX_PAGES}`);
    this.#isLimited = isLow;
  }

  async #pagesThatFit(): Promise<number> {
    // After a checkpoint the main file has all its pages, and the log starts over in the space that it already holds.
    await this.#query("pragma wal_checkpoint(passive)").catch(() => {});
    const { size, free } = diskOf(this.#folder);
    const spare = Math.max(0, free - Math.min(RESERVE_BYTES, size / 4));
    const { rows } = await this.#query("select page_count from pragma_page_count", []);
    // A new page is written twice: to the log, and then to the main file.
    return Number(rows[0]?.page_count) + Math.floor(spare / (2 * PAGE_BYTES));
  }
}
