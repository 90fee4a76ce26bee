import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { AccessMatrix, MatrixQuery } from "../../api/access.js";
import { PolicyHistory, SavedPolicy } from "../../api/policies.js";
import { DEFAULT_PAGE_ITEMS, HistoryQuery, ReplayQuery, Revision, SaveQuery, timeRangeOf } from "../../api/queries.js";
import { ReplayReport } from "../../api/replay.js";
import { fixedKeys } from "../../base/forms.js";
import { type Edit, removePolicy, savePolicy, writableSource } from "../../service/policies/changes.js";
import {
  currentPolicy,
  historyOf,
  matrixOf,
  policyAt,
  policyAtRevision,
  replayNewest,
  unknownTenant,
} from "../../service/policies/reads.js";
import { keyIdOf, requireScope, requireTenant } from "../access.js";
import { JSON_TYPE, originOf, type Routes } from "../plugin.js";
import {
  acceptDocuments,
  documentResponse,
  PolicyBody,
  TenantParams as params,
  sendDocument,
  sendText,
  YAML_TYPE,
} from "./policy-documents.js";

const tags = ["Policies"];
const config = { scopes: ["admin"] } as const;

const Version = z.string().regex(/^[\w-]+$/, "expected a `policy_version`");
const headers = z.looseObject({ "if-match": z.string().optional().describe("The `ETag` of the policy that was read") });

function tenantOf(request: FastifyRequest): string {
  return (request.params as z.output<typeof params>).tenant;
}

function editOf(request: FastifyRequest): Edit {
  return {
    tenant: tenantOf(request),
    author: request.key.name,
    keyId: keyIdOf(request),
    origin: originOf(request),
    ifMatch: request.headers["if-match"],
  };
}

export const policyRoutes: Routes = (app, service) => {
  acceptDocuments(app);
  // This hook runs after the key is checked, and before the body is read.
  app.addHook("preParsing", async (request) => {
    requireTenant(request, tenantOf(request));
    if (request.method === "PUT" || request.method === "DELETE") writableSource(service);
  });

  app.get(
    "/policies/:tenant",
    {
      config,
      schema: {
        operationId: "getPolicy",
        tags,
        summary: "A tenant's policy, as JSON or as the text that was written",
        params,
        response: { 200: documentResponse },
        replyHeaders: { 200: ["ETag"] },
      },
    },
    async ({ params: { tenant } }, reply) => {
      const found = await currentPolicy(service, tenant);
      if (!found) throw unknownTenant(tenant);
      return sendDocument(service, reply, tenant, found);
    },
  );

  app.put(
    "/policies/:tenant",
    {
      config,
      schema: {
        operationId: "putPolicy",
        tags,
        summary: "Save a policy, or see what saving it would change",
        description: "Replacing a policy needs `If-Match`. To roll back, save an old revision.",
        consumes: [JSON_TYPE, YAML_TYPE],
        params,
        headers,
        querystring: SaveQuery,
        body: PolicyBody,
        response: { 200: SavedPolicy, 201: SavedPolicy },
        replyHeaders: { 200: ["ETag"], 201: ["ETag"] },
      },
    },
    async (request, reply) => {
      const saved = await savePolicy(service, {
        ...editOf(request),
        source: request.body,
        dryRun: request.query.dry_run === "true",
        confirmed: request.query.confirm_blocking_wildcard === "true",
      });
      if (saved.tag) reply.header("etag", saved.tag);
      return sendText(reply.code(saved.created ? 201 : 200), JSON_TYPE, saved.reply);
    },
  );

  app.delete(
    "/policies/:tenant",
    {
      config,
      schema: {
        operationId: "deletePolicy",
        tags,
        summary: "Remove a tenant; its history stays",
        params,
        headers,
        querystring: fixedKeys({}),
        response: { 204: z.undefined().describe("Removed") },
      },
    },
    async (request, reply) => {
      await removePolicy(service, editOf(request));
      return reply.code(204).send();
    },
  );

  app.get(
    "/policies/:tenant/versions",
    {
      config,
      schema: {
        operationId: "listPolicyVersions",
        tags,
        summary: "Who changed the policy, and when",
        params,
        querystring: HistoryQuery,
        response: { 200: PolicyHistory },
      },
    },
    ({ params: { tenant }, query }) => historyOf(service, tenant, query.limit ?? DEFAULT_PAGE_ITEMS, query.cursor),
  );

  app.get(
    "/policies/:tenant/versions/:version",
    {
      config,
      schema: {
        operationId: "getPolicyVersion",
        tags,
        summary: "The policy that a `policy_version` stands for",
        params: params.extend({ version: Version }),
        response: { 200: documentResponse },
        replyHeaders: { 200: ["ETag"] },
      },
    },
    async ({ params: { tenant, version } }, reply) =>
      sendDocument(service, reply, tenant, await policyAt(service, tenant, version)),
  );

  app.get(
    "/policies/:tenant/revisions/:revision",
    {
      config,
      schema: {
        operationId: "getPolicyRevision",
        tags,
        summary: "The policy of one revision, with that revision's own text",
        params: params.extend({ revision: Revision }),
        response: { 200: documentResponse },
        replyHeaders: { 200: ["ETag"] },
      },
    },
    async ({ params: { tenant, revision } }, reply) =>
      sendDocument(service, reply, tenant, await policyAtRevision(service, tenant, revision)),
  );

  app.get(
    "/policies/:tenant/matrix",
    {
      config,
      schema: {
        operationId: "getPolicyMatrix",
        tags,
        summary: "What each role can get from each operation",
        params,
        querystring: MatrixQuery,
        response: { 200: AccessMatrix },
      },
    },
    async ({ params: { tenant }, query }, reply) => sendText(reply, JSON_TYPE, await matrixOf(service, tenant, query)),
  );

  app.post(
    "/policies/:tenant/replay",
    {
      config,
      // A draft's conditions can test any recorded argument, so the report tells as much as the requests do.
      preParsing: async (request) => requireScope(request.key, ["audit"]),
      schema: {
        operationId: "replayPolicy",
        tags,
        summary: "What a draft would have changed",
        secondScope: "audit",
        description: "Decides the newest recorded calls again, and changes nothing. The key needs both scopes.",
        consumes: [JSON_TYPE, YAML_TYPE],
        params,
        querystring: ReplayQuery,
        body: PolicyBody,
        response: { 200: ReplayReport },
      },
    },
    ({ params: { tenant }, query, body }) => replayNewest(service, body, { tenant, ...timeRangeOf(query) }),
  );
};
