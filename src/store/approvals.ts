import { type Expression, type ExpressionBuilder, type SqlBool, sql, type Updateable } from "kysely";
import { firstRowsWithin } from "../base/collections.js";
import { MAX_PAGE_BYTES, type Page } from "./database.js";
import type { QueryRunner } from "./driver.js";
import type { ApprovalRow, Tables } from "./tables.js";

export type Status = ApprovalRow["status"];
type OpenApprovalRow = Pick<
  ApprovalRow,
  "id" | "status" | "facts_digest" | "expires_at" | "requested_by" | "decided_by" | "detail"
>;

/** The statuses that expire. The sweep updates rows only now and then, so readers must also check `expires_at`. */
const EXPIRING: Status[] = ["pending", "approved"];

export function statusAt({ status, expires_at }: Pick<ApprovalRow, "status" | "expires_at">, now: number): Status {
  return expires_at <= now && EXPIRING.includes(status) ? "expired" : status;
}

function hasStatus(where: ExpressionBuilder<Tables, "approvals">, status: Status, now: number): Expression<SqlBool> {
  if (EXPIRING.includes(status)) return where("status", "=", status).and("expires_at", ">", now);
  if (status !== "expired") return where("status", "=", status);
  return where("status", "=", status).or(where("status", "in", EXPIRING).and("expires_at", "<=", now));
}

/** Every change to a tenant's approvals is made under this lock. */
export function approvalsLock(tenant: string): string {
  return `approvals ${tenant}`;
}

/** The open approval for this call, if there is one. It may have expired. */
export function approvalOfCall(db: QueryRunner, actionDigest: string): Promise<OpenApprovalRow | undefined> {
  return db
    .selectFrom("approvals")
    .select(["id", "status", "facts_digest", "expires_at", "requested_by", "decided_by", "detail"])
    .where("open_digest", "=", actionDigest)
    .executeTakeFirst();
}

export function findApproval(db: QueryRunner, id: string): Promise<ApprovalRow | undefined> {
  return db.selectFrom("approvals").selectAll().where("id", "=", id).executeTakeFirst();
}

export async function addApproval(db: QueryRunner, row: ApprovalRow): Promise<void> {
  await db.insertInto("approvals").values(row).execute();
}

export async function changeApproval(db: QueryRunner, id: string, change: Updateable<ApprovalRow>): Promise<void> {
  await db.updateTable("approvals").set(change).where("id", "=", id).execute();
}

/** Counts the tenant's open approvals, their bytes, and how many of them belong to this subject. */
export function openApprovalTotals(
  db: QueryRunner,
  tenant: string,
  subject: string,
  now: number,
): Promise<Record<"count" | "bytes" | "ofSubject", number>> {
  return db
    .selectFrom("approvals")
    .select([
      sql<number>`count(*)`.as("count"),
      sql<number>`coalesce(sum(bytes), 0)`.as("bytes"),
      sql<number>`count(*) filter (where subject = ${subject})`.as("ofSubject"),
    ])
    .where("tenant", "=", tenant)
    .where("status", "in", EXPIRING)
    .where("expires_at", ">", now)
    .executeTakeFirstOrThrow();
}

export async function stillPending(db: QueryRunner, ids: string[], now: number): Promise<string[]> {
  const rows = await db.selectFrom("approvals").select(["id", "status", "expires_at"]).where("id", "in", ids).execute();
  return rows.filter((row) => statusAt(row, now) === "pending").map(({ id }) => id);
}

/**
 * The tool is the first member named `tool` in `detail`. It is compared as text, because PostgreSQL's JSON functions
 * refuse a document that holds a NUL anywhere.
 */
function hasTool({ dialect }: QueryRunner, tool: string): Expression<SqlBool> {
  const find = sql.raw(dialect === "postgres" ? "strpos" : "instr");
  const member = `"tool":${JSON.stringify(tool)}`;
  return sql<SqlBool>`${find}(detail, ${member}) = ${find}(detail, '"tool":')`;
}

export interface ApprovalSearch {
  tenant?: string;
  subject?: string;
  tool?: string;
  status?: Status;
  cursor?: string;
  limit: number;
}

/** Lists approvals, newest first. A page ends early once it passes `MAX_PAGE_BYTES`. */
export async function listApprovals(db: QueryRunner, search: ApprovalSearch, now: number): Promise<Page<ApprovalRow>> {
  const { tenant, subject, tool, status, cursor, limit } = search;
  const newest = db.selectFrom("approvals").orderBy("id", "desc");
  let sizes = newest.select(["id", "bytes"]).limit(limit + 1);
  if (tenant !== undefined) sizes = sizes.where("tenant", "=", tenant);
  if (subject !== undefined) sizes = sizes.where("subject", "=", subject);
  if (tool !== undefined) sizes = sizes.where(hasTool(db, tool));
  if (status) sizes = sizes.where((where) => hasStatus(where, status, now));
  if (cursor) sizes = sizes.where("id", "<", cursor);
  const found = await sizes.execute();
  const ids = firstRowsWithin(found.slice(0, limit), MAX_PAGE_BYTES).map(({ id }) => id);
  const items = ids.length > 0 ? await newest.selectAll().where("id", "in", ids).execute() : [];
  return { items, cursor: ids.length < found.length ? (ids.at(-1) ?? null) : null };
}
