// Each block of the audit gets a link in a hash chain, in the transaction that stores the block. A chain's head is kept
// in the database and belongs to no process, so a rollback, a crash or a lost reply cannot leave a chain broken.
import { hash, randomBytes } from "node:crypto";
import { crc32 } from "node:zlib";
import { CompiledQuery } from "kysely";
import type { QueryRunner } from "../driver.js";
import { inserter } from "../inserts.js";
import type { BlockRow, ChainHead, LinkRow } from "../tables.js";

type Unlinked = BlockRow & Pick<LinkRow, "manifest" | "facets" | "dropped">;

export function chainDigest(text: string): string {
  return hash("sha256", text, "base64url");
}

/**
 * A record's line in its block's manifest. The block's digest is what detects a change. The checksum only tells which
 * record changed, and costs far less than a digest for each.
 */
export function manifestLine(id: string, line: string, evidence?: string): string {
  const entry = `${id} ${crc32(line)}`;
  return evidence === undefined ? entry : `${entry} ${chainDigest(evidence)}`;
}

export interface ManifestEntry {
  id: string;
  checksum: number;
  /** The digest of the record's full evidence, if it has any. */
  evidence: string | undefined;
}

export function readManifest(manifest: string): ManifestEntry[] {
  return manifest.split("\n").map((line) => {
    const [id = "", checksum, evidence] = line.split(" ");
    return { id, checksum: Number(checksum), evidence };
  });
}

/** The fields and their order are part of the stored format. */
export function hashOfLink(link: Omit<LinkRow, "hash">): string {
  const { chain, position, previous, newest_before, second, first_id, last_id, dropped, digest } = link;
  const fields = [chain, position, previous, newest_before, second, first_id, last_id, dropped, digest];
  return chainDigest(`${JSON.stringify(fields)}\n${link.facets}\n${link.manifest}`);
}

/** The head of a chain that has no link yet. */
export function emptyHead(chain: string): ChainHead {
  return { chain, position: 0, hash: "", newest: 0 };
}

export function headAt({ chain, position, hash, newest_before, second }: LinkRow): ChainHead {
  return { chain, position, hash, newest: Math.max(newest_before, second) };
}

const FIRST_CHAIN = "select chain, position, hash, newest from audit_chains order by chain limit 1";
// These run with each commit, and building a query costs more than running it.
const STATEMENTS = {
  sqlite: { take: FIRST_CHAIN, move: "update audit_chains set position = ?, hash = ?, newest = ? where chain = ?" },
  postgres: {
    take: `${FIRST_CHAIN} for update skip locked`,
    move: "update audit_chains set position = $1, hash = $2, newest = $3 where chain = $4",
  },
};

/**
 * Locks a chain that no other transaction is using, or starts one, so that no writer waits for another. There are only
 * as many chains as transactions have ever written at the same moment. On SQLite that is one.
 */
async function takeChain(db: QueryRunner): Promise<ChainHead> {
  const { rows } = await db.executeQuery<ChainHead>(CompiledQuery.raw(STATEMENTS[db.dialect].take));
  if (rows[0]) return rows[0];
  const head = emptyHead(randomBytes(6).toString("hex"));
  await db.insertInto("audit_chains").values(head).execute();
  return head;
}

const insertLinks = inserter("audit_links", [
  "chain",
  "position",
  "previous",
  "newest_before",
  "hash",
  "second",
  "first_id",
  "last_id",
  "digest",
  "manifest",
  "facets",
  "dropped",
]);

/** Links these blocks into a chain. The caller stores them in the same transaction. */
export async function extendChain(db: QueryRunner, blocks: readonly Unlinked[]): Promise<void> {
  let head = await takeChain(db);
  const links = blocks.map(({ second, first_id, last_id, records, manifest, facets, dropped }) => {
    const { chain, position, hash: previous, newest: newest_before } = head;
    const block = { second, first_id, last_id, digest: chainDigest(records), manifest, facets, dropped };
    const link = { chain, position: position + 1, previous, newest_before, hash: "", ...block };
    link.hash = hashOfLink(link);
    head = headAt(link);
    return link;
  });
  const values = [head.position, head.hash, head.newest, head.chain];
  await db.send(STATEMENTS[db.dialect].move, values);
  await insertLinks(db, links);
}

export function chainHeads(db: QueryRunner): Promise<ChainHead[]> {
  return db.selectFrom("audit_chains").selectAll().orderBy("chain").execute();
}
