// Verifies a caller's JWT, and reads the caller from its claims.
import type { JWTPayload, JWTVerifyGetKey } from "jose";
import { JOSEError, JWTClaimValidationFailed } from "jose/errors";
import { decodeJwt } from "jose/jwt/decode";
import { jwtVerify } from "jose/jwt/verify";
import type { Logger } from "pino";
import { coversTenant } from "../api/operations.js";
import { MAX_NAME_LENGTH } from "../api/requests.js";
import { getOrInsert } from "../base/collections.js";
import { ShieldError } from "../base/errors.js";
import { isObject, sha256 } from "../base/json.js";
import { quote } from "../base/text.js";
import type { Call } from "../engine/call.js";
import { MAX_ROLES, normalRoles, type Roles } from "../engine/caller-roles.js";
import { roleFault } from "../engine/roles.js";
import type { AuthFile, Issuer } from "./auth-file.js";
import { remoteKeySet } from "./key-set.js";
import { MissingScopes } from "./protected-resources.js";
import { RateLimiter } from "./rate-limit.js";

/** Public-key signatures only: with a shared secret, whoever can check a token can also make one. */
const ALGORITHMS = ["RS", "PS", "ES"]
  .flatMap((family) => [256, 384, 512].map((bits) => family + bits))
  .concat("EdDSA", "Ed25519");

/** How far an issuer's clock may be ahead of this one. */
const CLOCK_SKEW_SECONDS = 30;

const EXPIRED = "The token has expired";
// These replace jose's own messages, which can quote the token.
const TOKEN_FAULTS: Record<string, string> = {
  ERR_JWT_INVALID: "The bearer token is not a JWT",
  ERR_JWT_EXPIRED: EXPIRED,
  ERR_JOSE_ALG_NOT_ALLOWED: "The token is not signed with a public-key algorithm",
  ERR_JWKS_NO_MATCHING_KEY: "The token's issuer publishes no key that fits it",
  ERR_JWKS_MULTIPLE_MATCHING_KEYS: "The token needs a `kid` to say which of its issuer's keys signed it",
};

type TokenCaller = Pick<Call, "subject" | "roles" | "actor" | "task_id" | "task_type">;

export interface AuthenticatedCaller {
  caller: TokenCaller;
  issuer: Issuer;
}

/** With no `role_claim`, the roles of both count, so that neither hides a blocked role in the other. */
const DEFAULT_ROLE_CLAIMS = ["role", "roles"];

function badClaim(name: string, fault: string): ShieldError {
  return new ShieldError("forbidden", `The token's claim ${quote(name)} is refused: ${fault}`);
}

/**
 * Reads a claim by its whole name, or else by a dotted path. A step may hold dots itself, as a URL or a client's id
 * does. A claim that is absent or null is undefined.
 */
function claimAt(holder: unknown, name: string, path = name): unknown {
  if (holder === null) return undefined;
  if (!isObject(holder)) throw badClaim(name, "its path leads through something other than an object");
  if (Object.hasOwn(holder, path)) return holder[path] ?? undefined;
  for (const { index } of path.matchAll(/\./g)) {
    const step = path.slice(0, index);
    const value = Object.hasOwn(holder, step) ? claimAt(holder[step], name, path.slice(index + 1)) : undefined;
    if (value !== undefined) return value;
  }
  return undefined;
}

/** An absent claim is `""`. */
function textClaim(payload: JWTPayload, name: string): string {
  const value = claimAt(payload, name) ?? "";
  if (typeof value !== "string" || !value.isWellFormed()) throw badClaim(name, "it must be one string");
  if (value.length > MAX_NAME_LENGTH) throw badClaim(name, `it has more than ${MAX_NAME_LENGTH} characters`);
  return value;
}

/** Entra leaves out a list of groups that is too long, and says so. Such a caller must not pass as having no role. */
function refuseOverage({ _claim_names: elsewhere, hasgroups }: JWTPayload, name: string): void {
  if ((isObject(elsewhere) && Object.hasOwn(elsewhere, name)) || (name === "groups" && hasgroups)) {
    throw badClaim(name, "the issuer left its values out (a group overage); use app roles, or send fewer groups");
  }
}

function rolesClaim(payload: JWTPayload, name: string, wildcards: boolean): string[] {
  refuseOverage(payload, name);
  const value = claimAt(payload, name) ?? [];
  const roles: unknown[] = Array.isArray(value) ? value : [value];
  if (!roles.every((role) => typeof role === "string"))
    throw badClaim(name, "it must be a string or a list of strings");
  for (const role of roles) {
    const fault = roleFault(role, wildcards);
    if (fault) throw badClaim(name, `it has ${quote(role)}, and ${fault}`);
  }
  return roles;
}

function claimedRoles(payload: JWTPayload, { role_claim }: Issuer, wildcards: boolean): Roles {
  const names = role_claim ? [role_claim] : DEFAULT_ROLE_CLAIMS;
  const roles = normalRoles(names.flatMap((name) => rolesClaim(payload, name, wildcards)));
  if (roles.length > MAX_ROLES) throw badClaim(role_claim ?? "roles", `it has more than ${MAX_ROLES} roles`);
  return roles;
}

/** Providers put scopes in `scope` or `scp`, as a list or with spaces between them. */
function requireScopes({ scope, scp }: JWTPayload, issuer: Issuer): void {
  if (!issuer.required_scopes) return;
  const granted = [scope, scp].flat().flatMap((one) => (typeof one === "string" ? one.split(" ") : []));
  // A client asks Entra for `RESOURCE/NAME`, and the token then holds only `NAME`.
  const prefix = `${(issuer.resource ?? issuer.audience).replace(/\/$/, "")}/`;
  const missing = issuer.required_scopes.filter(
    (name) => !granted.some((one) => name === one || name === prefix + one),
  );
  if (missing.length > 0) throw new MissingScopes(issuer, missing);
}

function claimedCaller(payload: JWTPayload, issuer: Issuer, wildcards: boolean): TokenCaller {
  const { subject_claim = "sub" } = issuer;
  const subject = textClaim(payload, subject_claim);
  if (subject === "") throw badClaim(subject_claim, "it is missing or empty");
  return {
    subject,
    roles: claimedRoles(payload, issuer, wildcards),
    actor: textClaim(payload, issuer.actor_claim),
    task_id: textClaim(payload, issuer.task_id_claim),
    task_type: textClaim(payload, issuer.task_type_claim),
  };
}

function notValidYet(claim: string): ShieldError {
  const fault = `is more than ${CLOCK_SKEW_SECONDS} s in the future; compare the issuer's clock with this service's`;
  return new ShieldError("unauthorized", `The token's claim ${quote(claim)} ${fault}`);
}

function badToken(error: unknown): ShieldError {
  if (error instanceof ShieldError) return error;
  if (error instanceof JWTClaimValidationFailed) {
    if (error.claim === "nbf" && error.reason === "check_failed") return notValidYet("nbf");
    const fault = error.reason === "missing" ? "is missing" : "does not hold";
    return new ShieldError("unauthorized", `The token's claim ${quote(error.claim)} ${fault}`);
  }
  const message = error instanceof JOSEError ? TOKEN_FAULTS[error.code] : undefined;
  return new ShieldError("unauthorized", message ?? "The token's signature cannot be verified");
}

/** The claims are not verified yet. They only choose whose keys will verify them. */
function issuerFor({ iss, aud }: JWTPayload, issuers: readonly Issuer[], tenant: string): Issuer {
  const byName = issuers.filter(({ issuer }) => issuer === iss);
  const forAudience = byName.filter(({ audience }) => [aud].flat().includes(audience));
  const issuer = forAudience.find((one) => coversTenant(one, tenant)) ?? forAudience[0];
  if (issuer) return issuer;
  const claim = byName.length > 0 ? "audience" : "issuer";
  throw new ShieldError("unauthorized", `The token's ${claim} is not among the auth file's \`issuers\``);
}

/** The clock tolerance that jose is given covers `exp` too, and jose does not check `iat`. */
function checkTimes({ exp = 0, iat = 0 }: JWTPayload): void {
  const now = Date.now() / 1000;
  if (exp <= now) throw new ShieldError("unauthorized", EXPIRED);
  if (iat > now + CLOCK_SKEW_SECONDS) throw notValidYet("iat");
}

/** Returns a function that verifies a JWT, reads the caller from its claims and applies the rate limit, or throws. */
export function createAuthenticator(
  auth: AuthFile | undefined,
  logger: Logger,
  wildcards: boolean,
): (token: string, tenant: string) => Promise<AuthenticatedCaller> {
  const keySets = new Map<string, JWTVerifyGetKey>();
  const limiter = new RateLimiter();

  async function verify(token: string, tenant: string): Promise<{ payload: JWTPayload; issuer: Issuer }> {
    const issuer = issuerFor(decodeJwt(token), auth?.issuers() ?? [], tenant);
    const keys = getOrInsert(keySets, issuer.jwks_url, (url) => remoteKeySet(url, logger));
    const { payload } = await jwtVerify(token, keys, {
      algorithms: ALGORITHMS,
      issuer: issuer.issuer,
      audience: issuer.audience,
      requiredClaims: ["exp", "sub"],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    checkTimes(payload);
    return { payload, issuer };
  }

  return async (token, tenant) => {
    const { payload, issuer } = await verify(token, tenant).catch((error: unknown) => Promise.reject(badToken(error)));
    if (!coversTenant(issuer, tenant))
      throw new ShieldError("forbidden", `This token is not for the tenant ${quote(tenant)}`);
    requireScopes(payload, issuer);
    const caller = claimedCaller(payload, issuer, wildcards);
    if (issuer.rate_limit) {
      // Hashed, so that a long subject takes no more memory than a short one.
      const id = sha256(JSON.stringify([issuer.issuer, issuer.audience, issuer.tenant, caller.subject]));
      limiter.admit(id, issuer.rate_limit, { issuer: issuer.issuer });
    }
    return { caller, issuer };
  };
}
