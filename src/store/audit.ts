import { timeOfId } from "../base/ids.js";
import { type Block, Packer, type StoredRecord, secondOf, unpack } from "./audit-blocks.js";
import { type BlockSummary, digestOf, extendChain } from "./audit-chain.js";
import { toLine } from "./audit-lines.js";
import { inserter } from "./inserts.js";
import type { Session } from "./session.js";
import type { Tables } from "./tables.js";

const insertBlocks = inserter("audit", ["second", "last_id", "first_id", "records"]);
const insertTerms = inserter("audit_terms", ["term", "second", "last_id"]);
const insertEvidence = inserter("evidence", ["id", "arguments"]);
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

async function withoutLinked(session: Session, blocks: readonly Block[]): Promise<Block[]> {
  const [seconds, ids] = [blocks.map(({ second }) => second), blocks.map(({ last_id }) => last_id)];
  const links = session.selectFrom("audit_links").select("last_id");
  const linked = await links.where("second", "in", seconds).where("last_id", "in", ids).execute();
  return blocks.filter((block) => !linked.some(({ last_id }) => last_id === block.last_id));
}

function summaryOf({ second, first_id, last_id, records, manifest, facets, dropped }: Block): BlockSummary {
  return { second, first_id, last_id, digest: digestOf(records), manifest, facets, dropped };
}

/** Skips blocks that are already stored, so a batch can be sent again if its commit was never confirmed. */
export async function addBlocks(session: Session, blocks: readonly Block[]): Promise<void> {
  const terms = blocks.flatMap(({ second, last_id, terms }) => terms.map((term) => ({ term, second, last_id })));
  // If an earlier try is still committing, this insert waits for it, so its links are visible afterwards.
  const added = await insertBlocks(session, blocks);
  if (added === 0) return;
  await insertTerms(session, terms);
  const unlinked = added === blocks.length ? blocks : await withoutLinked(session, blocks);
  await insertLinks(session, await extendChain(session, unlinked.map(summaryOf)));
}

/**
 * Stores records in this transaction, with the full evidence of those that have any. A `packer` that was used before
 * leaves out the index terms that it has already given, so all its earlier transactions must have committed.
 */
export async function addRecords(
  session: Session,
  records: readonly StoredRecord[],
  evidence: readonly Tables["evidence"][] = [],
  packer = new Packer(),
): Promise<void> {
  const argumentsById = new Map(evidence.map((row) => [row.id, row.arguments]));
  for (const record of records) {
    packer.add(record, toLine(record), argumentsById.get(record.id));
    session.addedRecords.push(record);
  }
  packer.seal();
  await insertEvidence(session, evidence);
  await addBlocks(session, packer.blocks.splice(0));
}

/** Finds a record by id, together with its arguments as JSON if they were kept. */
export async function findRecord(
  session: Session,
  id: string,
): Promise<{ record: StoredRecord; arguments: string | undefined } | undefined> {
  const blocks = await session
    .selectFrom("audit")
    .select("records")
    .where("second", "=", secondOf(timeOfId(id)) || 0)
    .where("last_id", ">=", id)
    .where("first_id", "<=", id)
    .execute();
  const [record] = blocks.flatMap(({ records }) => unpack(records, [["id", id]]));
  if (!record) return undefined;
  const evidence = await session.selectFrom("evidence").select("arguments").where("id", "=", id).executeTakeFirst();
  return { record, arguments: evidence?.arguments };
}
