// Reads the whole audit from oldest to newest, a few blocks at a time.
import type { SqlBool } from "kysely";
import { sql } from "kysely";
import { DatabaseFailure, type QueryRunner } from "../driver.js";
import { appliedMigrations } from "../migrations.js";
import type { BlockRow, LinkRow } from "../tables.js";

const SCAN_BLOCKS = 64;
/** The migration that brought the chain. */
const CHAIN_MIGRATION = 2;

export type BlockKey = Pick<BlockRow, "second" | "last_id">;

/** A key that is below that of every block. */
export const BEFORE_ALL: BlockKey = { second: Number.MIN_SAFE_INTEGER, last_id: "" };

export interface ScannedBlock extends BlockRow {
  /** Undefined if the block is in no chain. */
  link: LinkRow | undefined;
}

/** False for a database that only the first release has used. Throws if it is not one of Shield PDP's. */
export async function hasChains(db: QueryRunner): Promise<boolean> {
  const applied = await appliedMigrations(db);
  if (applied === 0) throw new DatabaseFailure("it has no audit; name the one that the service uses");
  return applied >= CHAIN_MIGRATION;
}

/** A condition that selects the rows whose key is above `after` and, with `last`, not above that. */
export function keysAfter(after: BlockKey, last?: BlockKey) {
  const above = sql<SqlBool>`(second, last_id) > (${after.second}, ${after.last_id})`;
  return last ? sql<SqlBool>`${above} and (second, last_id) <= (${last.second}, ${last.last_id})` : above;
}

/** The next blocks in the order of their keys; none at the end. */
export async function blocksAfter(db: QueryRunner, after: BlockKey, isChained: boolean): Promise<ScannedBlock[]> {
  const blocks = await db
    .selectFrom("audit")
    .selectAll()
    .where(keysAfter(after))
    .orderBy("second")
    .orderBy("last_id")
    .limit(SCAN_BLOCKS)
    .execute();
  const last = blocks.at(-1);
  // The ids are listed too, because the range could hold any number of links whose blocks are gone.
  const ids = blocks.map(({ last_id }) => last_id);
  const query = db.selectFrom("audit_links").selectAll().where(keysAfter(after, last));
  const links = last && isChained ? await query.where("last_id", "in", ids).execute() : [];
  return blocks.map((block) => ({
    ...block,
    link: links.find(({ second, last_id }) => second === block.second && last_id === block.last_id),
  }));
}
