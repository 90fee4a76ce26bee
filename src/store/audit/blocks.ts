// Audit records are stored in blocks, because writing an indexed row for each would cost more than the decision. The
// index only says in which seconds each subject, tool and so on appears.

import { crc32 } from "node:zlib";
import { timeOfId } from "../../base/ids.js";
import type { BlockRow, LinkRow } from "../tables.js";
import { manifestLine } from "./chain.js";
import { INDEXED, type IndexedField, type StoredRecord, severalRoles, toLine } from "./records.js";
import { blockShare, type Share } from "./tallies.js";

export const BLOCK_RECORDS = 64;
/** A block is full at this many characters. */
const BLOCK_LENGTH = 64 * 1024;
/** Only this many characters at the start of a value are indexed. */
const INDEXED_LENGTH = 100;

interface Entry {
  record: StoredRecord;
  line: string;
}

export interface Block extends BlockRow, Pick<LinkRow, "manifest" | "facets" | "dropped"> {
  count: number;
  terms: string[];
  share: Share;
}

export function secondOf(time: number): number {
  return Math.floor(time / 1000);
}

export function termOf(field: IndexedField, value: string): string {
  return `${field}:${value.slice(0, INDEXED_LENGTH).toWellFormed()}`;
}

/** Every index term under which a search must find these records. */
export function indexTerms(records: readonly StoredRecord[]): string[] {
  const terms: string[] = [];
  for (const field of INDEXED) {
    const values = new Set<string | null | undefined>();
    for (const record of records) {
      const roles = severalRoles(record, field);
      if (roles) for (const role of roles) values.add(role);
      else values.add(record[field]);
    }
    for (const value of values) if (typeof value === "string") terms.push(termOf(field, value));
  }
  return terms;
}

// The index says that two values appear in the same second, but not whether one record has both. So each block's link
// has a line of short codes for each record, its facets, which let a search pass over a block without reading it.
// These fields and their order are part of the stored format.
const FACETS = ["task_id", "subject", "key_id", "decision", "tool", "role", "policy_role_match", "tenant"] as const;
const NO_VALUE = "--";
/** Stands for several roles, and fits a search for any role. */
const ANY_VALUE = "__";

type Values = Partial<Record<(typeof FACETS)[number], string | null>>;

/** Two values may share a code. A search then reads a block that it did not need. */
function facetCode(value: string): string {
  return (crc32(value) % 36 ** 2).toString(36).padStart(2, "0");
}

function facetLine(record: StoredRecord): string {
  let codes = "";
  for (const field of FACETS) {
    const value = record[field];
    if (severalRoles(record, field)) codes += ANY_VALUE;
    else codes += typeof value === "string" ? facetCode(value) : NO_VALUE;
  }
  return codes;
}

/** Matches the facets of a block in which one record may have all these values. Undefined if the index alone can tell. */
export function facetPattern(wanted: Values): RegExp | undefined {
  const values = FACETS.map((field) => wanted[field]);
  if (values.filter((value) => typeof value === "string").length < 2) return undefined;
  const codes = values.map((value) => (typeof value === "string" ? `(?:${facetCode(value)}|${ANY_VALUE})` : ".."));
  return new RegExp(`^${codes.join("")}`, "m");
}

function toBlock(second: number, entries: Entry[], evidence?: ReadonlyMap<string, string>): Block {
  const records = entries.map(({ record }) => record);
  const ids = records.map(({ id }) => id).sort();
  return {
    second,
    first_id: ids[0] as string,
    last_id: ids.at(-1) as string,
    records: entries.map(({ line }) => line).join("\n"),
    manifest: entries.map(({ record: { id }, line }) => manifestLine(id, line, evidence?.get(id))).join("\n"),
    facets: records.map(facetLine).join("\n"),
    dropped: 0,
    count: entries.length,
    terms: indexTerms(records),
    share: blockShare(records),
  };
}

/**
 * A block ends when it is full, and at the end of its second. `evidence` is what is stored beside the records, by their
 * ids, which the chain then covers too.
 */
export function pack(records: readonly StoredRecord[], evidence?: ReadonlyMap<string, string>): Block[] {
  const entries = records.map((record) => ({ record, line: toLine(record) }));
  const blocks: Block[] = [];
  const seconds = records.map(({ id }) => secondOf(timeOfId(id)));
  let [start, length] = [0, 0];
  for (const [index, { line }] of entries.entries()) {
    const [second = 0, end] = [seconds[index], index + 1];
    length += line.length;
    if (end - start < BLOCK_RECORDS && length < BLOCK_LENGTH && seconds[end] === second) continue;
    blocks.push(toBlock(second, entries.slice(start, end), evidence));
    [start, length] = [end, 0];
  }
  return blocks;
}
