// A record can be stored long after its time, so a cursor is not a time. It holds the position that each chain had
// reached, and the next export takes the blocks that were linked since.

import { sql } from "kysely";
import { z } from "zod";
import type { AuditRecord } from "../../api/audit.js";
import { ShieldError } from "../../base/errors.js";
import { timeOfId } from "../../base/ids.js";
import type { QueryRunner } from "../driver.js";
import type { ReadOnlyDatabase } from "../read-only.js";
import { secondOf } from "./blocks.js";
import { chainHeads } from "./chain.js";
import { fromLine, type StoredRecord, toRecord } from "./records.js";
import { BEFORE_ALL, blocksAfter, hasChains, type ScannedBlock } from "./scan.js";

const Cursor = z.object({
  positions: z.record(z.string(), z.int()),
  /** The highest id that was seen. The first release's blocks have no position, so they are resumed by this. */
  last_id: z.string(),
});
type Cursor = z.infer<typeof Cursor>;

function readCursor(text: string): Cursor {
  try {
    return Cursor.parse(JSON.parse(Buffer.from(text.trim(), "base64url").toString()));
  } catch {
    throw new ShieldError("invalid_request", "The cursor is not one that `audit export` printed");
  }
}

/** The oldest second of the blocks that a chain has past this position. */
async function oldestSecondAfter(db: QueryRunner, chain: string, position: number): Promise<number | null> {
  const { oldest } = await db
    .selectFrom("audit_links")
    // Adding 0 keeps the database from walking the index on `second` from its start.
    .select(sql<number | null>`min(second + 0)`.as("oldest"))
    .where("chain", "=", chain)
    .where("position", ">", position)
    .executeTakeFirstOrThrow();
  return oldest;
}

/** The positions at which this export ends, and the first second that can hold a record for it. */
async function plan(db: QueryRunner, from: Cursor | undefined) {
  const isChained = await hasChains(db);
  const heads = isChained ? await chainHeads(db) : [];
  const positions = Object.fromEntries(heads.map(({ chain, position }) => [chain, position]));
  if (!from) return { isChained, positions, second: BEFORE_ALL.second };
  if (Object.entries(from.positions).some(([chain, position]) => position > (positions[chain] ?? 0))) {
    const advice = "it is another database's, or this one was restored or cut short; export without it";
    throw new ShieldError("invalid_request", `The cursor is ahead of the audit: ${advice}`);
  }
  let second = secondOf(timeOfId(from.last_id)) || 0;
  for (const { chain } of heads) {
    second = Math.min(second, (await oldestSecondAfter(db, chain, from.positions[chain] ?? 0)) ?? second);
  }
  return { isChained, positions, second };
}

function recordsIn({ records, first_id }: ScannedBlock): StoredRecord[] {
  try {
    return records.split("\n").map(fromLine);
  } catch {
    throw new ShieldError("invalid_request", `The block of record ${first_id} is damaged; run \`audit verify\``);
  }
}

/** Gives `write` the records past the cursor, oldest first and a second at a time. Returns the next cursor. */
export async function exportAudit(
  database: ReadOnlyDatabase,
  cursor: string | undefined,
  write: (records: AuditRecord[]) => Promise<void>,
): Promise<string> {
  const from = cursor === undefined ? undefined : readCursor(cursor);
  const { isChained, positions, second } = await database.snapshot((db) => plan(db, from));
  const next: Cursor = { positions, last_id: from?.last_id ?? "" };

  function isWanted({ link, last_id }: ScannedBlock): boolean {
    if (!link) return last_id > (from?.last_id ?? "");
    return link.position > (from?.positions[link.chain] ?? 0) && link.position <= (positions[link.chain] ?? 0);
  }
  // The blocks of one second overlap in time, so their records are sorted together.
  const held: StoredRecord[] = [];
  async function writeHeld(): Promise<void> {
    const records = held.splice(0).sort((a, b) => (a.id < b.id ? -1 : 1));
    if (records.length > 0) await write(records.map((record) => toRecord(record)));
  }

  let after = { second, last_id: "" };
  // Each page has a snapshot of its own, so that a slow reader of the output holds nothing in the database.
  const nextPage = (): Promise<ScannedBlock[]> => database.snapshot((db) => blocksAfter(db, after, isChained));
  for (let blocks = await nextPage(); blocks.length > 0; blocks = await nextPage()) {
    for (const block of blocks) {
      if (block.second !== after.second) await writeHeld();
      if (isWanted(block)) held.push(...recordsIn(block));
      if (block.last_id > next.last_id) next.last_id = block.last_id;
      after = block;
    }
  }
  await writeHeld();
  return Buffer.from(JSON.stringify(next)).toString("base64url");
}
