// Who is calling over HTTP: the holder of a JWT, or with no issuer whoever can reach loopback.
import type { IncomingMessage } from "node:http";
import { coversTenant } from "../../../api/operations.js";
import { type AuthFile, type Issuer, watchAuthFile } from "../../../auth/auth-file.js";
import { createAuthenticator } from "../../../auth/caller-tokens.js";
import { type Fault, faultText, ShieldError } from "../../../base/errors.js";
import { isLoopback, quote } from "../../../base/text.js";
import type { Settings } from "../../../service/settings.js";
import type { Channel } from "../request.js";
import type { McpProxy } from "../session.js";

interface Identified {
  caller: Channel["caller"];
  /** Whom a session belongs to. It stays the same when a token is renewed. */
  owner: string;
}

export interface Callers {
  /** Fixed at the start, so that an auth file which breaks or is emptied lets nobody in. */
  needToken: boolean;
  issuers(): Issuer[];
  /** Throws `unauthorized` or `forbidden` for a request that may not pass. */
  identify(request: IncomingMessage): Promise<Identified>;
  close(): void;
}

/** Throws if the file is broken at the start. */
function openAuthFile(file: string, { logger }: McpProxy): AuthFile {
  let faults: Fault[] | undefined;
  const auth = watchAuthFile(file, (_keys, errors) => {
    if (faults && errors.length > 0) logger.error({ errors: errors.map(faultText) }, "auth file not loaded");
    faults = errors;
  });
  if (!faults?.length) return auth;
  auth.close();
  throw new ShieldError("invalid_setting", "The auth file is not valid", faults);
}

/** Stops a web page from calling the proxy, also one that has pointed its own host name at loopback. */
function checkOrigin({ headers: { host = "", origin } }: IncomingMessage, needToken: boolean, issuers: Issuer[]): void {
  if (!needToken && !isLoopback(host.replace(/:\d*$/, ""))) {
    throw new ShieldError("forbidden", "With no issuer, the proxy answers only loopback `Host` names");
  }
  if (origin === undefined || isLoopback(URL.parse(origin)?.hostname ?? "")) return;
  if (origin !== "null" && issuers.some(({ resource, audience }) => URL.parse(resource ?? audience)?.origin === origin))
    return;
  throw new ShieldError("forbidden", "A web page of another origin may not call the proxy");
}

export function openCallers(proxy: McpProxy, settings: Settings, flagCaller: () => Channel["caller"]): Callers {
  const { tenant } = proxy.backend;
  const auth = settings.SHIELD_AUTH_FILE ? openAuthFile(settings.SHIELD_AUTH_FILE, proxy) : undefined;
  const issuers = (): Issuer[] => auth?.issuers().filter((issuer) => coversTenant(issuer, tenant)) ?? [];
  const needToken = Boolean(auth?.issuers().length);
  if (needToken && issuers().length === 0) {
    throw new ShieldError("invalid_setting", `No issuer in the auth file is for the tenant ${quote(tenant)}`);
  }
  const local = needToken ? undefined : { caller: flagCaller(), owner: "" };
  const authenticate = createAuthenticator(auth, proxy.logger, settings.SHIELD_WILDCARD_ROLE_POLICY);

  async function identify(request: IncomingMessage): Promise<Identified> {
    checkOrigin(request, needToken, issuers());
    if (local) return local;
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!token) throw new ShieldError("unauthorized", "Send the caller's JWT as `Authorization: Bearer`");
    const { caller, issuer } = await authenticate(token, tenant);
    return { caller: { tenant, ...caller }, owner: JSON.stringify([issuer.issuer, caller.subject, caller.actor]) };
  }
  return { needToken, issuers, identify, close: () => auth?.close() };
}
