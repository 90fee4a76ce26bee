import { firstRowsWithin } from "../base/collections.js";
import { idBound, timeOfId } from "../base/ids.js";
import type { QueryRunner } from "./driver.js";
import { inserter } from "./inserts.js";
import type { Tables } from "./tables.js";

/** A request is recorded within this long of its decision. */
const MAX_DELAY_MS = 30_000;

export type RequestRow = Tables["recorded_requests"];

export interface RequestRange {
  tenant: string;
  since?: number;
  until?: number;
  /** Only the request that got this decision. */
  decisionId?: string;
  /** Only ids above this. */
  cursor?: string;
  /** A page ends at this many rows, or with the row that takes it past this many bytes. */
  limit: number;
  maxBytes: number;
  /** Take the page from the end of the range. It is still returned oldest first. */
  newest?: boolean;
}

export interface RequestPage {
  /** Each is a `RecordedRequest` as JSON. */
  records: string[];
  /** The last id on the page, if the range holds more than the page. */
  cursor: string | null;
}

export const addRequests = inserter("recorded_requests", ["id", "tenant", "bytes", "record"]);

/** Reads the sizes first, so that a page of large requests is never loaded whole. */
export async function findRequests(db: QueryRunner, range: RequestRange): Promise<RequestPage> {
  const { tenant, since = 0, until = 2 ** 48 - 1, cursor = idBound(0), limit, maxBytes, newest } = range;
  let ofTenant = db.selectFrom("recorded_requests").where("tenant", "=", tenant);
  if (range.decisionId) {
    const decidedAt = timeOfId(range.decisionId);
    ofTenant = ofTenant
      .where("id", ">=", idBound(decidedAt))
      .where("id", "<", idBound(decidedAt + MAX_DELAY_MS))
      .where("record", "like", `%"decision_id":"${range.decisionId}","decision":%`);
  }
  const sizes = await ofTenant
    .select(["id", "bytes"])
    .where("id", ">", timeOfId(cursor) >= since ? cursor : idBound(since))
    .where("id", "<", idBound(until))
    .orderBy("id", newest ? "desc" : "asc")
    .limit(limit + 1)
    .execute();
  const ids = firstRowsWithin(sizes.slice(0, limit), maxBytes).map(({ id }) => id);
  if (newest) ids.reverse();
  const [first, last] = [ids[0], ids.at(-1)];
  if (!first || !last) return { records: [], cursor: null };
  const rows = await ofTenant.select("record").where("id", ">=", first).where("id", "<=", last).orderBy("id").execute();
  return { records: rows.map(({ record }) => record), cursor: ids.length < sizes.length ? last : null };
}
