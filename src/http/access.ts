import type { FastifyInstance, FastifyRequest, onRequestHookHandler } from "fastify";
import type { Logger } from "pino";
import { ALL_TENANTS, SCOPES, type Scope } from "../api/operations.js";
import type { ProblemCode } from "../api/problems.js";
import { isExpired, type Key } from "../auth/auth-file.js";
import { RateLimiter } from "../auth/rate-limit.js";
import { ShieldError } from "../base/errors.js";
import { isLoopback, quote } from "../base/text.js";
import { LOCAL_APPROVER } from "../service/approvals/authority.js";
import { type Asker, checkTenant } from "../service/asker.js";
import type { Service } from "../service/service.js";
import { hangUpTest, originOf, type Routes } from "./plugin.js";
import { problemResponse } from "./problems.js";
import { logRefusals } from "./refusals.js";

declare module "fastify" {
  interface FastifyRequest {
    key: Key;
  }
  interface FastifyContextConfig {
    /** A key needs one of these scopes. Every route behind `requireKeys` must list them. */
    scopes?: readonly Scope[];
    /** A scope that the key needs as well. */
    secondScope?: Scope;
  }
}

/** What the person who runs the service on their own machine may do. Each key is new, since `isListed` goes by identity. */
export function operatorRights(): Key {
  return { id: LOCAL_APPROVER, name: LOCAL_APPROVER, tenant: ALL_TENANTS, scopes: [...SCOPES] };
}

/** With no auth file, a request has one of these two: the first if it holds the operator key, and else the second. */
const OPERATOR: Key = operatorRights();
const ANYONE: Key = { ...OPERATOR, scopes: ["decide", "metrics"] };

function isListed(key: Key): boolean {
  return key !== OPERATOR && key !== ANYONE;
}

/** Whether the request holds a key that the service knows. */
export function isAuthenticated({ key }: FastifyRequest): boolean {
  return key !== ANYONE;
}

export function bearerOf(request: FastifyRequest): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
}

/** The key's public id; undefined when there is no auth file. */
export function keyIdOf({ key }: FastifyRequest): string | undefined {
  return isListed(key) ? key.id : undefined;
}

export function requireTenant({ key }: FastifyRequest, tenant: string): void {
  checkTenant(key, tenant);
}

/** The tenant that a list is limited to, or undefined for all tenants. */
export function listedTenant(request: FastifyRequest, asked: string | undefined): string | undefined {
  if (asked !== undefined) requireTenant(request, asked);
  return asked ?? (request.key.tenant === ALL_TENANTS ? undefined : request.key.tenant);
}

const USE_LOG_INTERVAL_MS = 60_000;
const useLoggedAt = new WeakMap<Key, number>();

/** Logs each key's use once a minute. Many routes leave no audit record, so only this shows every key that is in use. */
function logUse(logger: Logger, key: Key, expired: boolean): void {
  const now = Date.now();
  if (now - (useLoggedAt.get(key) ?? 0) < USE_LOG_INTERVAL_MS) return;
  useLoggedAt.set(key, now);
  const fields = { key_id: key.id, key_name: key.name, expires_at: key.expires_at };
  if (expired) logger.warn(fields, "expired key refused");
  else logger.info(fields, "key in use");
}

function needsOperator(cause: string): ShieldError {
  const advice = "Send the operator key, which `shield-pdp keys operator` prints, as `Authorization: Bearer KEY`";
  return new ShieldError("unauthorized", `${cause}. ${advice}`);
}

/** Throws unless the key has one of the scopes. */
function requireScope(key: Key, scopes: readonly Scope[]): void {
  if (scopes.some((scope) => key.scopes.includes(scope))) return;
  const needed = `the scope ${scopes.map(quote).join(" or ")}`;
  throw key === ANYONE
    ? needsOperator(`This needs ${needed}`)
    : new ShieldError("forbidden", `This key lacks ${needed}`);
}

function keyCheck(
  { auth, operator, logger }: Service,
  limiter: RateLimiter,
  scopes: readonly Scope[],
  secondScope: Scope | undefined,
): onRequestHookHandler {
  return (request, _reply, done) => {
    const bearer = bearerOf(request);
    const key = auth ? bearer && auth.keyFor(bearer) : bearer && operator?.matches(bearer) ? OPERATOR : ANYONE;
    if (!key) {
      throw new ShieldError(
        "unauthorized",
        bearer ? "The key is not known" : "Send a key as `Authorization: Bearer KEY`",
      );
    }
    const expired = isExpired(key);
    if (auth) logUse(logger, key, expired);
    if (expired) {
      const fault = { path: "expires_at", message: "is in the past" };
      throw new ShieldError("unauthorized", `The key ${quote(key.id)} expired at ${key.expires_at}`, [fault]);
    }
    request.key = key;
    if (key.rate_limit) limiter.admit(key.id, key.rate_limit, { key_id: key.id });
    requireScope(key, scopes);
    if (secondScope) requireScope(key, [secondScope]);
    done();
  };
}

/** Puts every route of a plugin scope behind a key, checked before the body is read. */
export function requireKeys(scope: FastifyInstance, service: Service): void {
  const limiter = new RateLimiter();
  scope.decorateRequest("key");
  logRefusals(scope, service.logger);
  // What is forbidden to a caller with no key, such as another person's verdict, is for the operator.
  scope.setErrorHandler((error, { key }) => {
    throw key === ANYONE && error instanceof ShieldError && error.code === "forbidden"
      ? needsOperator(error.message)
      : error;
  });
  scope.addHook("onRoute", (route) => {
    const { scopes, secondScope } = route.config ?? {};
    if (!scopes?.length) throw new Error(`${route.url} does not say which scope it needs`);
    route.onRequest = [keyCheck(service, limiter, scopes, secondScope), ...[route.onRequest ?? []].flat()];
    route.schema = {
      ...route.schema,
      // Any one entry will do, and each needs all the scopes that it lists.
      security: scopes.map((name) => ({ key: secondScope ? [name, secondScope] : [name] })),
      response: { default: problemResponse, ...(route.schema?.response as object) },
    };
  });
}

/** The console trades the code of a sign-in link for the operator key. */
export const signInRoutes: Routes = (app, { operator }) => {
  app.post("/console/sign-in", { schema: { hide: true } }, (request, reply) => {
    const key = operator?.redeem(bearerOf(request) ?? "");
    if (!key) throw new ShieldError("unauthorized", "This link has been used, or is from before the service started");
    return reply.header("cache-control", "no-store").send({ key });
  });
};

/** With no auth file, this stops DNS rebinding, where a web page points its own host name at loopback. */
export const requireLoopbackHost: onRequestHookHandler = (request, _reply, done) => {
  if (!isLoopback((request.headers.host ?? "").replace(/:\d*$/, ""))) {
    throw new ShieldError<ProblemCode>(
      "bad_host",
      "With no `SHIELD_AUTH_FILE`, the service answers only loopback `Host` names",
    );
  }
  done();
};

/** Who sent a request to a route that is behind `requireKeys`. */
export function askerOf(request: FastifyRequest): Asker {
  const { tenant, scopes } = request.key;
  const { requestId, traceId } = originOf(request);
  return {
    tenant,
    scopes,
    keyName: isListed(request.key) ? request.key.name : undefined,
    keyId: keyIdOf(request),
    requestId,
    traceId,
    hasGone: hangUpTest(request),
    stepAside: () => request.server.largeBodies.stepAside(request),
  };
}
