import { RESOURCE_METADATA_PATH, type ResourceMetadata } from "../api/mcp.js";
import { ShieldError } from "../base/errors.js";
import { quote } from "../base/text.js";
import { type Issuer, isHttpUrl } from "./auth-file.js";

// Tells an MCP client where to sign in (RFC 9728). A request's host and path only choose among the URLs in the
// auth file, so a forged header cannot send a client anywhere else.

/** The challenge for this error names the scopes that its issuer requires. */
export class MissingScopes extends ShieldError {
  readonly issuer: Issuer;

  constructor(issuer: Issuer, missing: string[]) {
    super("unauthorized", `The token lacks the scope ${missing.map(quote).join(" and ")}`);
    this.issuer = issuer;
  }
}

/** An MCP server's URL, as the auth file spells it, and its parts. */
interface Resource {
  name: string;
  url: URL;
  /** It is empty for the root. */
  path: string;
}

function withoutLastSlash(path: string): string {
  return path.endsWith("/") ? path.slice(0, -1) : path;
}

function resourceName({ resource, audience }: Issuer): string {
  return resource ?? audience;
}

/** The issuers' resources. If some are on `host`, only those are returned. */
function resourcesAt(issuers: readonly Issuer[], host: string | undefined): Resource[] {
  const all = [...new Set(issuers.map(resourceName))].filter(isHttpUrl).map((name) => {
    const url = new URL(name);
    return { name, url, path: withoutLastSlash(url.pathname) };
  });
  const onHost = all.filter(({ url }) => url.host === URL.parse(`${url.protocol}//${host}`)?.host);
  return onHost.length > 0 ? onHost : all;
}

/** The `WWW-Authenticate` header of the 401 that answers a client's request to this host and path. */
export function challengeFor(
  issuers: readonly Issuer[],
  host: string | undefined,
  path: string,
  cause: unknown,
): string {
  const resources = resourcesAt(issuers, host);
  const enclosing = resources.filter((one) => `${path}/`.startsWith(`${one.path}/`));
  const nearest = enclosing.sort((a, b) => b.path.length - a.path.length)[0] ?? resources[0];
  const lacksScopes = cause instanceof MissingScopes;
  const issuer = lacksScopes
    ? cause.issuer
    : (issuers.find((one) => resourceName(one) === nearest?.name) ?? issuers[0]);
  const parameters = [
    lacksScopes && 'error="insufficient_scope"',
    nearest && `resource_metadata="${nearest.url.origin}${RESOURCE_METADATA_PATH}${nearest.path}"`,
    issuer?.required_scopes && `scope="${issuer.required_scopes.join(" ")}"`,
  ];
  return `Bearer ${parameters.filter(Boolean).join(", ")}`.trimEnd();
}

/** The metadata of the resource at exactly this path, if there is one. */
export function metadataFor(
  issuers: readonly Issuer[],
  host: string | undefined,
  path: string,
): ResourceMetadata | undefined {
  const resource = resourcesAt(issuers, host).find((one) => one.path === withoutLastSlash(path))?.name;
  if (resource === undefined) return undefined;
  const trusted = issuers.filter((issuer) => resourceName(issuer) === resource);
  return {
    resource,
    authorization_servers: [...new Set(trusted.map(({ issuer }) => issuer))],
    bearer_methods_supported: ["header"],
    // Clients sign in at the first server of the list, which may refuse another issuer's scopes.
    scopes_supported: trusted[0]?.scopes_supported ?? trusted[0]?.required_scopes,
  };
}
