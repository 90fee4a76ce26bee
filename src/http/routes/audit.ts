import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { AuditList, DecisionList, DecisionRecord, DecisionSummary } from "../../api/audit.js";
import { coversTenant } from "../../api/operations.js";
import {
  AuditQuery,
  DEFAULT_PAGE_ITEMS,
  DecisionQuery,
  RecordId,
  RequestQuery,
  SummaryQuery,
  TaskQuery,
  timeRangeOf,
} from "../../api/queries.js";
import { TaskMemory } from "../../api/remember.js";
import { RecordedRequestList } from "../../api/replay.js";
import { invalidField } from "../../api/requests.js";
import { ShieldError } from "../../base/errors.js";
import { quote } from "../../base/text.js";
import type { Search } from "../../store/audit/audit.js";
import { MAX_PAGE_BYTES } from "../../store/database.js";
import { listedTenant, requireTenant } from "../access.js";
import { JSON_TYPE, type Routes } from "../plugin.js";

const tags = ["Audit"];
const description = "Newest first. A page may be short, or empty, and still have a `next_cursor`.";

function toSearch(request: FastifyRequest, query: DecisionQuery & AuditQuery): Search & { limit: number } {
  const { tenant, since, until, cursor, observed, text, trace_id, limit = DEFAULT_PAGE_ITEMS, ...exact } = query;
  return {
    filters: {
      ...exact,
      tenant: listedTenant(request, tenant),
      mode: observed === "true" ? "observe" : undefined,
      text: text?.trim() || undefined,
      trace_id: trace_id?.toLowerCase(),
    },
    enforcedOnly: observed === "false",
    ...timeRangeOf({ since, until }),
    cursor,
    limit,
  };
}

export const auditRoutes: Routes = (app, { state: { audit, requests, tasks } }) => {
  const config = { scopes: ["audit"] } as const;

  app.get(
    "/decisions",
    {
      config,
      schema: {
        operationId: "listDecisions",
        tags,
        summary: "Past decisions, with the cause of each deny",
        description,
        querystring: DecisionQuery,
        response: { 200: DecisionList },
      },
    },
    async (request) => {
      const { items, cursor } = await audit.search(toSearch(request, { ...request.query, kind: "decision" }));
      return { decisions: items as DecisionRecord[], next_cursor: cursor };
    },
  );

  app.get(
    "/decisions/summary",
    {
      config,
      schema: {
        operationId: "summarizeDecisions",
        tags,
        summary: "Counts of the decisions that match",
        description:
          "It counts from the newest back, and answers within 2 s. If that was not enough, it sets `partial`.",
        querystring: SummaryQuery,
        response: { 200: DecisionSummary },
      },
    },
    (request) => audit.summarize(toSearch(request, { ...request.query, kind: "decision" })),
  );

  app.get(
    "/decisions/:decision_id",
    {
      config,
      schema: {
        operationId: "getDecision",
        tags,
        summary: "One decision, with its arguments if its evidence is full",
        params: z.object({ decision_id: RecordId }),
        response: { 200: DecisionRecord },
      },
    },
    async ({ key, params: { decision_id } }) => {
      const record = await audit.find(decision_id);
      if (record?.kind === "decision" && coversTenant(key, record.tenant)) return record;
      throw new ShieldError("not_found", `There is no decision ${quote(decision_id)}`);
    },
  );

  app.get(
    "/audit",
    {
      config,
      schema: {
        operationId: "listAuditRecords",
        tags,
        summary: "The records of every kind together",
        description,
        querystring: AuditQuery,
        response: { 200: AuditList },
      },
    },
    async (request) => {
      const { items, cursor } = await audit.search(toSearch(request, request.query));
      return { records: items, next_cursor: cursor };
    },
  );

  app.get<{ Querystring: RequestQuery; Reply: string }>(
    "/requests",
    {
      config,
      schema: {
        operationId: "listRecordedRequests",
        tags,
        summary: "The requests that a policy recorded, with their raw arguments",
        description: "Oldest first. A page may be short and still have a `next_cursor`.",
        querystring: RequestQuery,
        response: { 200: RecordedRequestList },
      },
    },
    async (request, reply) => {
      const { query } = request;
      const tenant = listedTenant(request, query.tenant);
      if (tenant === undefined) throw invalidField("tenant", "is required, unless the key is for one tenant");
      const page = {
        cursor: query.cursor?.toLowerCase(),
        decisionId: query.decision_id?.toLowerCase(),
        limit: query.limit ?? DEFAULT_PAGE_ITEMS,
        maxBytes: MAX_PAGE_BYTES,
      };
      const { records, cursor } = await requests.list({ tenant, ...timeRangeOf(query), ...page });
      // The records are JSON text already, so the reply is written as text.
      const text = `{"requests":[${records.join(",")}],"next_cursor":${JSON.stringify(cursor)}}`;
      return reply.header("cache-control", "no-store").type(JSON_TYPE).send(text);
    },
  );

  app.get(
    "/task-memory",
    {
      config,
      schema: {
        operationId: "getTaskMemory",
        tags,
        summary: "What a task remembers",
        querystring: TaskQuery,
        response: { 200: TaskMemory },
      },
    },
    (request) => {
      requireTenant(request, request.query.tenant);
      return tasks.memoryOf(request.query);
    },
  );
};
