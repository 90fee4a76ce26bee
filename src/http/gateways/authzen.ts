// The AuthZEN routes. Each evaluation becomes a tool call, and its decision an AuthZEN reply.
import type { FastifyError, FastifyRequest } from "fastify";
import { z } from "zod";
import {
  AuthzenBatchReply,
  AuthzenBatchRequest,
  AuthzenConfiguration,
  AuthzenReply,
  AuthzenRequest,
} from "../../api/authzen.js";
import { ALL_TENANTS } from "../../api/operations.js";
import { callFields, invalidField, requestReader, toArguments, toRoles } from "../../api/requests.js";
import { ShieldError } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { fromSlices } from "../../base/json-slices.js";
import { isLarge } from "../../base/large.js";
import type { Call } from "../../engine/call.js";
import { listedRoles, normalRoles } from "../../engine/caller-roles.js";
import { unmetInline } from "../../engine/obligations.js";
import { decideCall } from "../../service/decisions/decide.js";
import type { Service } from "../../service/service.js";
import { publicBaseUrl } from "../../service/settings.js";
import { askerOf, requireTenant } from "../access.js";
import type { Routes } from "../plugin.js";
import { problemResponse, reportError } from "../problems.js";
import { evaluateBatch } from "./authzen-batch.js";

const TOOL_CALL = "tools/call";
const EVALUATION_PATH = "/access/v1/evaluation";
const EVALUATIONS_PATH = "/access/v1/evaluations";
const DISCOVERY_PATH = "/.well-known/authzen-configuration";

const shared = { subject: { type: "user", id: "u-17", properties: { role: "support" } }, context: { tenant: "acme" } };
const query = {
  action: { name: "tools/call", properties: { arguments: { op: "query", table: "notes", limit: 5 } } },
  resource: { type: "tool", id: "records" },
};

function defaultTenant({ policies }: Service, { key }: FastifyRequest): string {
  if (key.tenant !== ALL_TENANTS) return key.tenant;
  // A tenant whose file is broken counts too, or its calls would be decided by the other tenant's policy.
  const [only, another] = policies.tenants().keys();
  if (only !== undefined && another === undefined) return only;
  throw invalidField("context.tenant", "is required, unless the key is for one tenant or the service has only one");
}

/** The digest covers the arguments, so the order and repeats of roles must not show in them. */
function withSortedRoles(subject: AuthzenRequest["subject"]): AuthzenRequest["subject"] {
  const { properties } = subject;
  if (!properties?.roles) return subject;
  return { ...subject, properties: { ...properties, roles: listedRoles(normalRoles(properties.roles)) } };
}

async function readArguments(
  { workers }: Service,
  { subject, action, resource }: AuthzenRequest,
  tenant: string,
): Promise<JsonObject | null> {
  if (action.name !== TOOL_CALL) return { subject: withSortedRoles(subject), action, resource } as JsonObject;
  const given = action.properties?.arguments ?? null;
  if (given === null) return null;
  const read = callFields.arguments.safeParse(given);
  if (!read.success)
    throw invalidField("action.properties.arguments", "expected an object, or a string that holds one");
  if (typeof read.data !== "string" || !isLarge(read.data.length, "queuedBytes")) return toArguments(read.data);
  return (await fromSlices(await workers.run("sliceArguments", read.data, { tenant, queue: "bodies" }))) as JsonObject;
}

async function readCall(service: Service, evaluation: AuthzenRequest, tenant: string): Promise<Call> {
  const { subject, action, resource, context } = evaluation;
  return {
    tenant,
    subject: subject.id,
    roles: toRoles(subject.properties ?? {}, service.settings.SHIELD_WILDCARD_ROLE_POLICY, "subject.properties."),
    actor: context?.agent ?? "",
    task_id: context?.task_id ?? "",
    task_type: context?.task_type ?? "",
    tool: action.name === TOOL_CALL ? resource.id : resource.type,
    arguments: await readArguments(service, evaluation, tenant),
    context: (context ?? undefined) as JsonObject | undefined,
  };
}

async function evaluate(service: Service, request: FastifyRequest, evaluation: AuthzenRequest): Promise<AuthzenReply> {
  const tenant = evaluation.context?.tenant ?? defaultTenant(service, request);
  requireTenant(request, tenant);
  const takesObligations = evaluation.context?.supported_obligations?.includes("custom") === true;
  // AuthZEN has no way to send a result back.
  const cannotMeet = takesObligations ? (["remember"] as const) : unmetInline([]);
  const call = await readCall(service, evaluation, tenant);
  const decided = await decideCall(service, call, { inline: true, cannotMeet }, askerOf(request));

  const { decision_id, reason, ttl_seconds, action_digest, policy_role_match, approval, observed } = decided;
  const reply: AuthzenReply = {
    decision: decided.decision === "allow",
    context: { decision_id, reason, ttl_seconds, action_digest, policy_role_match, approval, observed },
  };
  if (reply.decision && takesObligations) {
    // This decision is the check that `verify` asks for, so there is no token to present.
    reply.context.obligations = decided.obligations
      .filter(({ type }) => type !== "verify")
      .map((properties, index) => ({ id: String(index + 1), type: "custom", properties }));
  }
  return reply;
}

export const authzenDiscoveryRoutes: Routes = (app, { settings }) => {
  const base = publicBaseUrl(settings);

  function describe(): AuthzenConfiguration {
    // The URL never comes from `Host`, since a cache could then serve one caller's forged endpoints to others.
    if (!base) throw new ShieldError("not_found", "Set `SHIELD_PUBLIC_URL` to publish the AuthZEN configuration");
    return {
      policy_decision_point: base,
      access_evaluation_endpoint: base + EVALUATION_PATH,
      access_evaluations_endpoint: base + EVALUATIONS_PATH,
      supported_obligations: ["custom"],
    };
  }

  const schema = {
    operationId: "authzenConfiguration",
    tags: ["Gateways"],
    summary: "Where the AuthZEN endpoints are",
    response: { 200: AuthzenConfiguration, default: problemResponse },
  };
  app.get(DISCOVERY_PATH, { schema }, describe);
  // For a service under a path, the standard puts that path after the well-known name.
  const prefix = base?.slice(new URL(base).origin.length);
  if (prefix) app.get(DISCOVERY_PATH + prefix, { schema: { hide: true } }, describe);
};

export const authzenRoutes: Routes = (app, service) => {
  const readEvaluation = requestReader(AuthzenRequest);

  // AuthZEN defines no status 415, so a wrong content type is a 400.
  app.setErrorHandler((error: FastifyError) => {
    throw error.statusCode === 415
      ? new ShieldError("invalid_request", "Send `Content-Type: application/json`")
      : error;
  });

  app.post(
    EVALUATION_PATH,
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "authzenEvaluation",
        tags: ["Gateways"],
        summary: "One decision, in AuthZEN's words",
        body: AuthzenRequest.meta({ examples: [{ ...shared, ...query }] }),
        response: { 200: AuthzenReply },
      },
    },
    (request) => evaluate(service, request, request.body),
  );

  app.post(
    EVALUATIONS_PATH,
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "authzenEvaluations",
        tags: ["Gateways"],
        summary: "Several AuthZEN decisions, in order",
        body: AuthzenBatchRequest.meta({ examples: [{ ...shared, evaluations: [query] }] }),
        response: { 200: z.union([AuthzenBatchReply, AuthzenReply]) },
      },
    },
    (request) => {
      const { body } = request;
      const evaluateOne = (given: unknown) => evaluate(service, request, readEvaluation(given));
      if (!body.evaluations?.length) return evaluateOne(body);
      return evaluateBatch(body, evaluateOne, (thrown) => reportError(service, thrown));
    },
  );
};
