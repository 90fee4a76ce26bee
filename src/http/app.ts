import { type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from "fastify";
import type { z } from "zod";
import type { ProblemCode } from "../api/problems.js";
import { MAX_NAME_LENGTH, requestReader } from "../api/requests.js";
import { ShieldError } from "../base/errors.js";
import { MAX_BODY_BYTES } from "../base/strict-json.js";
import type { Service } from "../service/service.js";
import { requireKeys, requireLoopbackHost, signInRoutes } from "./access.js";
import { authzenDiscoveryRoutes, authzenRoutes } from "./gateways/authzen.js";
import { forwardAuthRoutes } from "./gateways/forward-auth.js";
import { resourceMetadataRoutes } from "./gateways/resource-metadata.js";
import type { App, Routes } from "./plugin.js";
import { reportError, sendProblem } from "./problems.js";
import { approvalRoutes } from "./routes/approvals.js";
import { auditRoutes } from "./routes/audit.js";
import { consoleRoutes } from "./routes/console.js";
import { decisionRoutes, guardRoutes } from "./routes/decisions.js";
import { healthRoutes, jwksRoutes, operationRoutes } from "./routes/operations.js";
import { policyRoutes } from "./routes/policies.js";
import { LargeBodies } from "./transport/large-bodies.js";
import { shedLoad } from "./transport/overload.js";
import { answerClientError, createHttpServer } from "./transport/server.js";

/** These need no key. Forward auth checks the caller's JWT instead. */
const OPEN_ROUTES = [
  healthRoutes,
  jwksRoutes,
  authzenDiscoveryRoutes,
  resourceMetadataRoutes,
  consoleRoutes,
  signInRoutes,
  forwardAuthRoutes,
];
const KEYED_ROUTES = [
  guardRoutes,
  decisionRoutes,
  approvalRoutes,
  auditRoutes,
  policyRoutes,
  authzenRoutes,
  operationRoutes,
];

function addRoutes(scope: FastifyInstance, groups: Routes[], service: Service): void {
  for (const routes of groups) scope.register(async (own) => routes(own as App, service));
}

function notFound({ method, url, server }: FastifyRequest, reply: FastifyReply): never {
  const allowed = server.supportedMethods.filter((other) => server.findRoute({ method: other, url }));
  // A static file that is missing has a route.
  if (allowed.length > 0 && !allowed.includes(method)) {
    reply.header("allow", allowed.join(", "));
    throw new ShieldError<ProblemCode>("method_not_allowed", `This path takes ${allowed.join(", ")}, not ${method}`);
  }
  throw new ShieldError("not_found", `No route takes ${method} at this path; \`/docs\` lists the routes`);
}

/** Stands in for Fastify's own schema compilers, which are slow to load and which `useJson` replaces. */
function noDefaultCompiler(): never {
  throw new Error("A route's schemas must be zod schemas");
}

function useJson(app: App): void {
  // Only JSON is read: a browser sends a form or plain text to any origin with no CORS preflight.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (request: FastifyRequest, body: Buffer) =>
    app.largeBodies.parse(request, body),
  );
  app.setValidatorCompiler<z.ZodType>(({ schema }) => {
    const read = requestReader(schema);
    return (value) => ({ value: read(value) });
  });
  // Replies are typed by their schemas, and the tests check them; checking each again would slow every decision.
  app.setSerializerCompiler(() => JSON.stringify);
}

async function addApiDocs(app: App): Promise<void> {
  await (await import("./openapi.js")).describeApi(app);
}

/** Builds the app without starting to listen. `extend` is called before any route is added. */
export async function buildApp(
  service: Service,
  extend: (app: App) => void | Promise<void> = addApiDocs,
): Promise<App> {
  const app: App = fastify({
    serverFactory: (handler) => createHttpServer(service, handler),
    bodyLimit: MAX_BODY_BYTES,
    schemaController: { compilersFactory: { buildValidator: noDefaultCompiler, buildSerializer: noDefaultCompiler } },
    routerOptions: { maxParamLength: MAX_NAME_LENGTH },
    // A request that reaches us during shutdown is still answered.
    return503OnClosing: false,
    clientErrorHandler: (error, socket) => answerClientError(service.telemetry, error, socket),
    frameworkErrors: (error, _request, reply) => sendProblem(reply, reportError(service, error)),
  });
  useJson(app);
  app.setErrorHandler((error, _request, reply) => sendProblem(reply, reportError(service, error)));
  app.setNotFoundHandler(notFound);
  app.addHook("onRequest", ({ headers }, reply, done) => {
    if (headers["x-request-id"]) reply.header("x-request-id", headers["x-request-id"]);
    done();
  });
  if (!service.auth) app.addHook("onRequest", requireLoopbackHost);
  app.addHook("onRequest", shedLoad);
  app.decorate("largeBodies", new LargeBodies(service.workers));
  app.decorateRequest("payload");
  // This runs after the key is checked, so that an unauthenticated body uses no quota and is never parsed.
  app.addHook("preParsing", (request, reply, _payload, done) => {
    if (request.is404) notFound(request, reply);
    request.payload = app.largeBodies.reserve(request, reply);
    done(null, request.payload);
  });

  await extend(app);
  addRoutes(app, OPEN_ROUTES, service);
  app.register(async (keyed) => {
    requireKeys(keyed, service);
    addRoutes(keyed, KEYED_ROUTES, service);
  });
  await app.ready();
  return app;
}
