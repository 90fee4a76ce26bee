import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { AccessMatrix, MatrixQuery } from "../../api/access.js";
import { PolicyHistory, SavedPolicy } from "../../api/policies.js";
import type { ProblemCode } from "../../api/problems.js";
import { DEFAULT_PAGE_ITEMS, HistoryQuery, ReplayQuery, Revision, SaveQuery, timeRangeOf } from "../../api/queries.js";
import { ReplayReport } from "../../api/replay.js";
import { AnyObject } from "../../api/requests.js";
import { ShieldError } from "../../base/errors.js";
import { MAX_DOCUMENT_BYTES } from "../../base/files.js";
import { fixedKeys } from "../../base/forms.js";
import { TENANT_NAME } from "../../policy/check.js";
import { type Edit, entityTag, removePolicy, savePolicy, writableSource } from "../../service/policies/changes.js";
import {
  currentPolicy,
  type FoundPolicy,
  matrixJson,
  policyAt,
  policyAtRevision,
  policyHistory,
  policyYaml,
  replayNewest,
  unknownTenant,
} from "../../service/policies/reads.js";
import type { Service } from "../../service/service.js";
import { keyIdOf, requireTenant } from "../access.js";
import { type App, JSON_TYPE, originOf, prefersOverJson, type Routes } from "../plugin.js";

const tags = ["Policies"];
const config = { scopes: ["admin"] } as const;

const YAML_TYPE = "application/yaml";
/** The registered type and its older names. A browser needs a CORS preflight to send any of them. */
const YAML_TYPES = [YAML_TYPE, "application/x-yaml", "text/yaml", "text/x-yaml"];

const description = "A tenant's policy, as `policy.schema.json` describes it";

const params = z.object({
  tenant: z
    .string()
    .regex(TENANT_NAME, "expected up to 256 visible characters, and no `*`")
    .meta({ examples: ["acme"], pattern: undefined }),
});

const PolicyBody = z
  .custom<Buffer>(Buffer.isBuffer, "send the policy as the body, in JSON or YAML")
  .meta({ type: "object", description, examples: [{ tools: { search: { effect: "read", count: 1 } } }] });

const documentResponse = {
  description: "The `ETag` is for the `If-Match` of an edit",
  content: {
    [JSON_TYPE]: { schema: AnyObject.meta({ type: "object", description }) },
    [YAML_TYPE]: { schema: z.string().describe("The text as it was written, with its comments") },
  },
};

/** Makes this plugin scope keep each body as bytes, so that a worker can parse it. */
function acceptDocuments(app: App): void {
  app.removeAllContentTypeParsers();
  const options = { parseAs: "buffer", bodyLimit: MAX_DOCUMENT_BYTES } as const;
  app.addContentTypeParser([JSON_TYPE, ...YAML_TYPES], options, (_request, body, done) => done(null, body));
  app.setErrorHandler((error) => {
    const { statusCode } = error as { statusCode?: number };
    if (statusCode === 413) {
      throw new ShieldError("body_too_large", `The policy is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`);
    }
    if (statusCode === 415) {
      throw new ShieldError<ProblemCode>(
        "unsupported_media_type",
        `Send \`Content-Type: ${YAML_TYPE}\` or \`${JSON_TYPE}\``,
      );
    }
    throw error;
  });
}

/** Sends a body that is already serialised. */
function sendText(reply: FastifyReply, type: string, text: string | Uint8Array): FastifyReply {
  return reply.type(`${type}; charset=utf-8`).send(text);
}

async function sendDocument(
  service: Service,
  reply: FastifyReply,
  tenant: string,
  found: FoundPolicy,
): Promise<FastifyReply> {
  const asText = prefersOverJson(reply.request, YAML_TYPES);
  const body = asText ? await policyYaml(service, tenant, found) : found.canonical;
  const etag = entityTag(found.version, asText ? found.revision : undefined);
  reply.headers({ etag, vary: "accept", "cache-control": "no-store", "x-content-type-options": "nosniff" });
  return sendText(reply, asText ? YAML_TYPE : JSON_TYPE, body);
}

const Version = z.string().regex(/^[\w-]+$/, "expected a `policy_version`");
const headers = z.looseObject({ "if-match": z.string().optional().describe("The `ETag` of the policy that was read") });

function tenantInPath(request: FastifyRequest): string {
  return (request.params as z.output<typeof params>).tenant;
}

function toEdit(request: FastifyRequest): Edit {
  return {
    tenant: tenantInPath(request),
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
    requireTenant(request, tenantInPath(request));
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
        ...toEdit(request),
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
      await removePolicy(service, toEdit(request));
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
    ({ params: { tenant }, query }) => policyHistory(service, tenant, query.limit ?? DEFAULT_PAGE_ITEMS, query.cursor),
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
    async ({ params: { tenant }, query }, reply) =>
      sendText(reply, JSON_TYPE, await matrixJson(service, tenant, query)),
  );

  app.post(
    "/policies/:tenant/replay",
    {
      // A draft's conditions can test any recorded argument, so the report tells as much as the requests do.
      config: { ...config, secondScope: "audit" },
      schema: {
        operationId: "replayPolicy",
        tags,
        summary: "What a draft would have changed",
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
