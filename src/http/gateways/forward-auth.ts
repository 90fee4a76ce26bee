import type { FastifyReply, FastifyRequest, FastifySchema } from "fastify";
import { z } from "zod";
import type { DecisionReply } from "../../api/decisions.js";
import {
  decisionError,
  McpError,
  Message,
  messageIdOf,
  problemError,
  type ToolCall,
  toolCallIn,
} from "../../api/mcp.js";
import { Name } from "../../api/requests.js";
import { type AuthenticatedCaller, createAuthenticator } from "../../auth/caller-tokens.js";
import { ShieldError } from "../../base/errors.js";
import { unmetInline } from "../../engine/obligations.js";
import { decideCall } from "../../service/decisions/decide.js";
import type { Service } from "../../service/service.js";
import { policyOf } from "../../sources/source.js";
import { bearerOf } from "../access.js";
import { hangUpTest, originOf, type Routes } from "../plugin.js";
import { problemResponse, reportError, withErrorStatus } from "../problems.js";
import { tokenRefusalLog } from "../refusals.js";
import { forwardedBody, GATEWAYS, isPreflight, MissingBodyError } from "./forwarded-body.js";
import { signInChallenge } from "./resource-metadata.js";

// The route that a reverse proxy asks before it passes an MCP request on to the server.

const PATH = "/forward-auth/:tenant/:server";
const NAMED_PATH = "/forward-auth-:gateway/:tenant/:server";

const ROUNDS_HINT =
  "the call needs approval, and under MCP 2026-07-28 it may take several rounds, which forward auth cannot tie to " +
  "one approval; no approval was used for this request. Connect with MCP 2025-11-25, or without the `elicitation`, " +
  "`sampling` and `roots` capabilities";

/** These let a client in a browser read a refusal. It holds only what the caller's own token may see. */
const CORS_HEADERS = {
  "access-control-allow-origin": "*",
  "access-control-expose-headers": "www-authenticate, retry-after",
};

const Params = z.object({
  tenant: Name,
  server: Name.regex(/^[^/]*$/, "must not hold `/`").describe("The prefix of the server's tools; `-` for none"),
});
type ForwardedRequest = FastifyRequest<{ Params: z.infer<typeof Params> }>;

const documented: FastifySchema = {
  operationId: "forwardAuth",
  tags: ["Gateways"],
  summary: "May this MCP request pass?",
  description:
    "For Traefik, Envoy and agentgateway. The body is the MCP request, and `Authorization` holds the caller's JWT. " +
    "Every other HTTP method, and every path below this one, is answered alike. For a request with no body to pass, " +
    "the gateway must name itself: ask `/forward-auth-traefik`, `-envoy` or `-agentgateway` in place of `/forward-auth`.",
  security: [{ callerToken: [] }],
  params: Params,
  documentedBody: Message,
  response: {
    200: z.null().describe("It may"),
    default: {
      description: "It may not. An address that cannot be read gets a problem",
      content: { "application/json": { schema: McpError }, ...problemResponse.content },
    },
  },
  replyHeaders: {
    200: ["X-Shield-Decision-Id", "X-Shield-Action-Digest"],
    default: ["X-Shield-Decision-Id", "X-Shield-Action-Digest"],
  },
};

function tokenOf(request: FastifyRequest): string {
  const token = bearerOf(request);
  // With two headers, the MCP server could act on the token that was not checked.
  if (token && request.raw.headersDistinct.authorization?.length === 1) return token;
  throw new ShieldError("unauthorized", "Send the caller's JWT in one `Authorization: Bearer` header");
}

function sendError(reply: FastifyReply, message: McpError, challenge?: string, retryAfter?: number): FastifyReply {
  withErrorStatus(reply, message.error.code, retryAfter).headers(CORS_HEADERS);
  if (challenge) reply.header("www-authenticate", challenge);
  return reply.send(message);
}

/** Answers a request that got no decision. */
function refuse(service: Service, thrown: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const id = messageIdOf(request.body);
  const problem = reportError(service, thrown);
  if (thrown instanceof MissingBodyError) {
    const { tenant, server } = request.params as ForwardedRequest["params"];
    service.logger.error({ tenant, server, error: problem.detail }, "gateway sent no body");
    if (thrown.mayBeNginx) {
      const challenge = `Bearer error="invalid_request", error_description="${problem.detail}"`;
      return sendError(reply, problemError(id, { ...problem, status: 401 }), challenge);
    }
  }
  const challenge = problem.status === 401 ? signInChallenge(service, request, thrown) : undefined;
  return sendError(reply, problemError(id, problem), challenge, problem.retry_after_seconds);
}

/**
 * Forward auth sees no replies, so it cannot tell a call's next round from a replay, and decides each request anew.
 * An approval would be spent on a round that does not run the tool, so such a call is refused before that.
 */
async function decideRound(
  service: Service,
  request: ForwardedRequest,
  { caller, issuer }: AuthenticatedCaller,
  { round, ...toolCall }: ToolCall,
): Promise<DecisionReply> {
  const takesRounds = round === "later" || (round === "first" && issuer.tools_ask_for_input);
  const cannotMeet = [...unmetInline(issuer.handled_obligations), ...(takesRounds ? (["approval"] as const) : [])];
  const call = { tenant: request.params.tenant, ...caller, ...toolCall };
  // Forward auth uses no key, so only the subject and the actor are barred from approving the call.
  const asker = {
    tenant: call.tenant,
    scopes: [],
    keyName: undefined,
    ...originOf(request),
    hasGone: hangUpTest(request),
    stepAside: () => request.server.largeBodies.stepAside(request),
  };
  const decided = await decideCall(service, call, { inline: true, cannotMeet }, asker);
  const { reason } = decided;
  return reason.unmet?.includes("approval") ? { ...decided, reason: { ...reason, hint: ROUNDS_HINT } } : decided;
}

export const forwardAuthRoutes: Routes = (app, service) => {
  const authenticate = createAuthenticator(service.auth, service.logger, service.settings.SHIELD_WILDCARD_ROLE_POLICY);
  const logRefusal = tokenRefusalLog(app, service);

  async function authenticateCaller(request: ForwardedRequest): Promise<AuthenticatedCaller> {
    const { tenant } = request.params;
    try {
      return await authenticate(tokenOf(request), tenant);
    } catch (error) {
      logRefusal(request, tenant, error);
      throw error;
    }
  }

  async function handler(request: ForwardedRequest, reply: FastifyReply): Promise<FastifyReply> {
    const { tenant, server } = request.params;
    reply.header("cache-control", "no-store");
    if (isPreflight(request)) return reply.send();
    const authenticated = await authenticateCaller(request);
    const body = await forwardedBody(request);
    request.body = body;
    // This throws for an unknown tenant, so that a wrong gateway setting shows as soon as a client connects.
    policyOf(service.policies, tenant);
    const toolCall = body === undefined ? undefined : toolCallIn(body, server);
    if (!toolCall) return reply.send();

    const decided = await decideRound(service, request, authenticated, toolCall);
    reply.headers({ "x-shield-decision-id": decided.decision_id, "x-shield-action-digest": decided.action_digest });
    if (decided.decision === "allow") return reply.send();
    if (decided.reason.retry_after_seconds) reply.header("retry-after", decided.reason.retry_after_seconds);
    return sendError(reply, decisionError(messageIdOf(body), decided));
  }

  // The handler reads the body itself. Fastify would skip that of a GET, and read others before the token is checked.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _payload, done) => done(null));
  app.setErrorHandler((error, request, reply) => refuse(service, error, request, reply));

  const hidden = { hide: true, params: Params };
  const otherMethods = app.supportedMethods.filter((method) => method !== "POST");
  app.post(PATH, { schema: documented }, handler);
  app.route({ method: otherMethods, url: PATH, schema: hidden, handler });
  app.all(`${PATH}/*`, { schema: { ...hidden, params: Params.extend({ "*": z.string() }) } }, handler);
  const named = Params.extend({ gateway: z.enum(GATEWAYS), "*": z.string().optional() });
  for (const url of [NAMED_PATH, `${NAMED_PATH}/*`]) app.all(url, { schema: { hide: true, params: named } }, handler);
};
