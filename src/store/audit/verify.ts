// Checks the audit: each chain from its oldest link to its head and against the heads that were logged, then each block.

import { crc32 } from "node:zlib";
import { type SqlBool, sql } from "kysely";
import { idBound } from "../../base/ids.js";
import type { QueryRunner } from "../driver.js";
import { appliedMigrations } from "../migrations.js";
import type { ChainHead, LinkRow } from "../tables.js";
import { indexTerms } from "./blocks.js";
import { chainDigest, chainHeads, emptyHead, hashOfLink, headAt, type ManifestEntry, readManifest } from "./chain.js";
import type { LoggedHeads } from "./heads.js";
import { fromLine } from "./records.js";
import { BEFORE_ALL, blocksAfter, hasChains, keysAfter, type ScannedBlock } from "./scan.js";
import { countBlocks, IS_CURRENT } from "./tallies.js";

const SCAN_LINKS = 256;
/** One call's arguments can be megabytes, so only this many are read at once. */
const EVIDENCE_ROWS = 16;
/** Only this many faults, and this many gaps, are kept. The rest are counted. */
const MAX_LISTED = 20;
/** The migration that brought tallies. */
const TALLY_MIGRATION = 3;

interface Finding {
  /** A record's id, or the lowest id of a time. Findings are listed in its order. */
  at: string;
  message: string;
}

/** Keeps the earliest findings, so that memory stays flat however many there are. */
export class Findings {
  readonly earliest: Finding[] = [];
  count = 0;

  add(at: string, message: string): void {
    this.count++;
    const later = this.earliest.findIndex((finding) => finding.at > at);
    this.earliest.splice(later === -1 ? this.earliest.length : later, 0, { at, message });
    this.earliest.splice(MAX_LISTED);
  }

  /** `what` ends a sentence about the record, as in "was removed". */
  addRecord(id: string, what: string): void {
    this.add(id, `record ${id} ${what}`);
  }
}

export interface Report {
  faults: Findings;
  /** Where the service said that it dropped records. */
  gaps: Findings;
  chained: number;
  unchained: number;
  chains: number;
  /** Retention has removed the records before this second. It is 0 if it has removed none. */
  sweptBefore: number;
}

/** A second as ISO 8601 text. The database may hold any number, which is then shown as it is. */
export function secondText(second: number): string {
  return new Date(second * 1000).toJSON()?.replace(".000", "") ?? String(second);
}

type Link = LinkRow & { has_block: SqlBool };

async function* chainLinks(db: QueryRunner, chain: string): AsyncGenerator<Link> {
  // PostgreSQL may answer `exists` by reading every block.
  const hasBlock = sql<SqlBool>`(select 1 from audit
    where audit.second = audit_links.second and audit.last_id = audit_links.last_id) is not null`;
  const query = db.selectFrom("audit_links").selectAll().select(hasBlock.as("has_block"));
  for (let after: number | undefined = Number.MIN_SAFE_INTEGER; after !== undefined; ) {
    const page = query.where("chain", "=", chain).where("position", ">", after);
    const links: Link[] = await page.orderBy("position").limit(SCAN_LINKS).execute();
    yield* links;
    after = links[SCAN_LINKS - 1]?.position;
  }
}

/** Checks a link by itself and against the one before it. */
function checkLink(link: Link, before: Link | undefined, { faults, gaps, sweptBefore }: Report): void {
  const { chain, position, first_id, last_id, dropped } = link;
  const expected = before ? headAt(before) : emptyHead(chain);
  if (hashOfLink(link) !== link.hash) {
    faults.addRecord(
      first_id,
      `or a later one in its block was changed, along with link ${position} of chain ${chain}`,
    );
  } else if (position === expected.position + 1) {
    if (link.previous !== expected.hash) {
      faults.addRecord(before?.first_id ?? first_id, `is in a block that was rewritten: chain ${chain} breaks there`);
    }
  } else if (link.newest_before >= sweptBefore) {
    const where = `${before ? `after record ${before.last_id} and ` : ""}before record ${first_id}`;
    const links = `links ${expected.position + 1} to ${position - 1} of chain ${chain}`;
    faults.add(before?.last_id ?? "", `the records ${where} were removed, and not by retention (${links})`);
  }
  if (!link.has_block && link.second >= sweptBefore) {
    for (const { id } of readManifest(link.manifest)) faults.addRecord(id, "was removed");
  }
  if (dropped > 0) gaps.add(last_id, `the queue was full after record ${last_id}, and dropped ${dropped}`);
}

/** `stored` is the chain's head in the database, and `logged` are its heads in the log. */
async function checkChain(
  db: QueryRunner,
  stored: ChainHead,
  logged: readonly ChainHead[],
  report: Report,
): Promise<void> {
  const { chain } = stored;
  const { faults, sweptBefore } = report;
  const unmet = [...logged, stored].sort((a, b) => b.position - a.position);
  let last: Link | undefined;
  /** The first link since the last head that matched. */
  let unconfirmed: Link | undefined;
  let isRewritten = false;
  for await (const link of chainLinks(db, chain)) {
    checkLink(link, last, report);
    if (link.position > stored.position)
      faults.addRecord(link.first_id, `was inserted past the head of chain ${chain}`);
    last = link;
    unconfirmed ??= link;
    const { first_id } = unconfirmed;
    for (let head = unmet.at(-1); head && head.position <= link.position; head = unmet.at(-1)) {
      unmet.pop();
      if (head.position < link.position && head.newest < sweptBefore) continue;
      if (head.hash === link.hash) unconfirmed = undefined;
      // A head whose link is missing is reported only if the hole was not.
      else if (!isRewritten && (head.position === link.position || link.newest_before < sweptBefore)) {
        isRewritten = true;
        const source = head === stored ? "its head" : "the log";
        const message = `chain ${chain} was rewritten at or after record ${first_id}`;
        faults.add(link.last_id, `${message}: link ${head.position} does not match ${source}`);
      }
    }
  }
  const beyond = unmet.find(({ position, newest }) => position > 0 && newest >= sweptBefore);
  if (!beyond) return;
  const what = last ? `was cut short after record ${last.last_id}` : "is missing";
  const reach = `it reached link ${beyond.position}, with records up to ${secondText(beyond.newest)}`;
  faults.add(last?.last_id ?? idBound(beyond.newest * 1000), `chain ${chain} ${what}: ${reach}`);
}

async function checkChains(db: QueryRunner, logged: readonly ChainHead[], report: Report): Promise<void> {
  const stored = await chainHeads(db);
  const linked = await db.selectFrom("audit_links").select("chain").distinct().execute();
  const chains = new Set([...stored, ...linked, ...logged].map(({ chain }) => chain));
  report.chains = stored.length;
  for (const chain of chains) {
    const isOwn = (head: ChainHead): boolean => head.chain === chain;
    await checkChain(db, stored.find(isOwn) ?? emptyHead(chain), logged.filter(isOwn), report);
  }
}

/** Which blocks may be in no chain, in seconds. */
interface UnchainedLimits {
  /** Any block before this may. */
  anyBefore: number;
  /** A block that the upgrade listed may, if it is before this. */
  listedBefore: number;
}

/** The index terms of the seconds that are being checked. */
type Terms = Map<number, Set<string>>;

/** Forgets the seconds that are done, and reads those that are new. One second can span several pages. */
async function loadTerms(db: QueryRunner, terms: Terms, blocks: ScannedBlock[]): Promise<void> {
  const seconds = new Set(blocks.filter(({ link }) => link).map(({ second }) => second));
  for (const second of terms.keys()) if (!seconds.delete(second)) terms.delete(second);
  if (seconds.size === 0) return;
  for (const second of seconds) terms.set(second, new Set());
  const query = db.selectFrom("audit_terms").select(["term", "second"]);
  for (const { term, second } of await query.where("second", "in", [...seconds]).execute())
    terms.get(second)?.add(term);
}

function checkIndex({ records }: ScannedBlock, indexed: Set<string> | undefined, { faults }: Report): void {
  for (const line of records.split("\n")) {
    const record = fromLine(line);
    const missing = indexTerms([record]).find((term) => !indexed?.has(term));
    if (missing)
      faults.addRecord(record.id, `is hidden from a search by \`${missing.split(":")[0]}\`: the index was changed`);
  }
}

async function checkEvidence(db: QueryRunner, entries: ManifestEntry[], { faults }: Report): Promise<void> {
  if (entries.length === 0) return;
  const evidence = db.selectFrom("evidence");
  const ids = entries.map(({ id }) => id);
  const stored = new Set((await evidence.select("id").where("id", "in", ids).execute()).map(({ id }) => id));
  const digests = new Map<string, string>();
  for (const { id, evidence: digest } of entries) {
    if (digest && stored.has(id)) digests.set(id, digest);
    else if (digest) faults.addRecord(id, "had its evidence removed");
    else if (stored.has(id)) faults.addRecord(id, "had evidence inserted");
  }
  for (const unread = [...digests.keys()]; unread.length > 0; ) {
    for (const row of await evidence.selectAll().where("id", "in", unread.splice(0, EVIDENCE_ROWS)).execute()) {
      if (chainDigest(String(row.arguments)) !== digests.get(row.id))
        faults.addRecord(row.id, "had its evidence changed");
    }
  }
}

/** A record's id is the first UUID in its line. This finds it even if the line is no longer JSON. */
function idInLine(line: string): string | undefined {
  return /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/.exec(line)?.[0];
}

/** Names the records that differ in a block which does not match its digest. */
function nameDifferences(records: string, manifest: ManifestEntry[], faults: Findings): void {
  const [faultsBefore, firstId] = [faults.count, manifest[0]?.id ?? ""];
  const unseen = new Map(manifest.map(({ id, checksum }) => [id, checksum]));
  const order: string[] = [];
  for (const line of records === "" ? [] : records.split("\n")) {
    const id = idInLine(line);
    if (id === undefined) {
      faults.addRecord(order.at(-1) ?? firstId, "is next to a line that is not a record");
    } else if (unseen.has(id)) {
      if (unseen.get(id) !== crc32(line)) faults.addRecord(id, "was changed");
      unseen.delete(id);
      order.push(id);
    } else faults.addRecord(id, "was inserted");
  }
  for (const id of unseen.keys()) faults.addRecord(id, "was removed");

  const moved = manifest.filter(({ id }) => !unseen.has(id)).find(({ id }, index) => id !== order[index]);
  if (moved) faults.addRecord(moved.id, `was reordered: record ${order[order.indexOf(moved.id) - 1]} is before it`);
  // A checksum can be made to fit, though the digest cannot.
  if (faults.count === faultsBefore) faults.addRecord(firstId, "or a later one in its block was changed");
}

async function checkChained(db: QueryRunner, blocks: ScannedBlock[], terms: Terms, report: Report): Promise<void> {
  await loadTerms(db, terms, blocks);
  const entries: ManifestEntry[] = [];
  for (const block of blocks) {
    if (!block.link) continue;
    const manifest = readManifest(block.link.manifest);
    // The sweep may have taken the evidence and the index of a block that it has yet to take.
    const isKept = block.second >= report.sweptBefore;
    report.chained += manifest.length;
    if (isKept) entries.push(...manifest);
    if (chainDigest(block.records) !== block.link.digest) nameDifferences(block.records, manifest, report.faults);
    else if (block.first_id !== block.link.first_id) {
      report.faults.addRecord(block.link.first_id, "may be hidden from searches: its block's `first_id` was changed");
    } else if (isKept) checkIndex(block, terms.get(block.second), report);
  }
  await checkEvidence(db, entries, report);
}

async function checkUnchained(
  db: QueryRunner,
  blocks: ScannedBlock[],
  { anyBefore, listedBefore }: UnchainedLimits,
  report: Report,
): Promise<void> {
  const doubtful = blocks.filter(({ second }) => second >= anyBefore);
  const range = doubtful[0] && keysAfter({ ...doubtful[0], last_id: "" }, doubtful.at(-1));
  const listed = range ? await db.selectFrom("audit_unchained").selectAll().where(range).execute() : [];
  for (const { second, first_id, last_id, records } of blocks) {
    const lines = records.split("\n");
    const entry = listed.find((row) => row.second === second && row.last_id === last_id && second < listedBefore);
    if (second < anyBefore || entry?.bytes === Buffer.byteLength(records)) report.unchained += lines.length;
    else if (entry) report.faults.addRecord(first_id, "is in a block of the first release that was changed");
    else
      for (const line of lines) report.faults.addRecord(idInLine(line) ?? first_id, "was inserted: it is in no chain");
  }
}

/**
 * Checks each block against its link, along with its evidence and its entries in the index.
 * Without `limits`, the database has no chains, and its records are only counted.
 */
async function checkBlocks(db: QueryRunner, limits: UnchainedLimits | undefined, report: Report): Promise<void> {
  const terms: Terms = new Map();
  for (let after = BEFORE_ALL; ; ) {
    const blocks = await blocksAfter(db, after, limits !== undefined);
    const last = blocks.at(-1);
    if (!last) return;
    // SQLite lets a column of text hold bytes.
    for (const block of blocks) if (typeof block.records !== "string") block.records = "";
    await checkChained(db, blocks, terms, report);
    const unchained = blocks.filter(({ link }) => !link);
    await checkUnchained(db, unchained, limits ?? { anyBefore: Infinity, listedBefore: 0 }, report);
    after = last;
  }
}

/** Counts again each tally that a reader would use, since a changed one would falsify summaries and hide records. */
async function checkTallies(db: QueryRunner, { faults }: Report): Promise<void> {
  const tallies = db.selectFrom("audit_tallies");
  for (const { since } of await tallies.select("since").where(IS_CURRENT).execute()) {
    const stored = await tallies.selectAll().where("since", "=", since).executeTakeFirstOrThrow();
    const { counts, words } = await countBlocks((work) => work(db), since, stored.until);
    if (counts === stored.counts && words === stored.words) continue;
    const span = `from ${secondText(since)} to ${secondText(stored.until)}`;
    faults.add(idBound(since * 1000), `the records ${span} are miscounted or hidden: their tally was changed`);
  }
}

/** Checks the whole audit. `db` must be a snapshot, since the service may be writing and sweeping meanwhile. */
export async function verifyAudit(db: QueryRunner, logged?: LoggedHeads): Promise<Report> {
  const faults = new Findings();
  const report: Report = { faults, gaps: new Findings(), chained: 0, unchained: 0, chains: 0, sweptBefore: 0 };
  if (!(await hasChains(db))) {
    if (logged) faults.add("", "the log has heads, but the database has no chains");
    await checkBlocks(db, undefined, report);
    return report;
  }

  const bounds = await db.selectFrom("audit_bounds").selectAll().executeTakeFirst();
  const { swept_before = 0, unlisted_before = 0 } = bounds ?? {};
  const { heads = [], chainedBy = Infinity, keptFrom = Infinity } = logged ?? {};
  report.sweptBefore = swept_before;
  if (swept_before > keptFrom) {
    const limit = `the retention in the log explains only those before ${secondText(keptFrom)}`;
    faults.add("", `the records before ${secondText(swept_before)} were removed, but ${limit}`);
  }
  await checkChains(db, heads, report);
  const anyBefore = Math.min(unlisted_before, chainedBy);
  await checkBlocks(db, { anyBefore, listedBefore: chainedBy }, report);
  // A changed record would make its tally look changed too.
  if (faults.count === 0 && (await appliedMigrations(db)) >= TALLY_MIGRATION) await checkTallies(db, report);
  return report;
}
