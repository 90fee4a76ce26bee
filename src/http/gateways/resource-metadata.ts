import type { FastifyReply, FastifyRequest, FastifySchema } from "fastify";
import { z } from "zod";
import { RESOURCE_METADATA_PATH, ResourceMetadata } from "../../api/mcp.js";
import { coversTenant } from "../../api/operations.js";
import { challengeFor, metadataFor } from "../../auth/protected-resources.js";
import { ShieldError } from "../../base/errors.js";
import type { Service } from "../../service/service.js";
import type { Routes } from "../plugin.js";
import { problemResponse } from "../problems.js";

// The routes and the challenge through which an MCP client finds where to sign in.

const documented: FastifySchema = {
  tags: ["Gateways"],
  description: "For MCP clients. The gateway routes this path here from the MCP server's own host.",
  response: { 200: ResourceMetadata, default: problemResponse },
};

/** The host that the client called. Traefik names it in a header, and Envoy leaves it in `Host`. */
function clientHostOf({ raw, host }: FastifyRequest): string {
  return raw.headersDistinct["x-forwarded-host"]?.[0] ?? host;
}

function withoutQuery(url: string): string {
  return url.split("?", 1)[0] ?? "";
}

/** The `WWW-Authenticate` header for a forwarded request that has no good token. */
export function signInChallenge({ auth }: Service, request: FastifyRequest, cause: unknown): string {
  const { tenant, "*": rest = "" } = request.params as { tenant: string; "*"?: string };
  const issuers = auth?.issuers().filter((issuer) => coversTenant(issuer, tenant)) ?? [];
  // Traefik names the client's path in a header, and Envoy appends it to the route.
  const path = withoutQuery(request.raw.headersDistinct["x-forwarded-uri"]?.[0] ?? `/${rest}`);
  return challengeFor(issuers, clientHostOf(request), path, cause);
}

export const resourceMetadataRoutes: Routes = (app, { auth }) => {
  function describe(request: FastifyRequest): ResourceMetadata {
    const path = withoutQuery(request.url).slice(RESOURCE_METADATA_PATH.length);
    const metadata = metadataFor(auth?.issuers() ?? [], clientHostOf(request), path);
    if (metadata) return metadata;
    throw new ShieldError("not_found", "No issuer has a URL with this path as its `audience` or `resource`");
  }
  function allowPreflight(_request: FastifyRequest, reply: FastifyReply): FastifyReply {
    return reply.header("access-control-allow-headers", "*").code(204).send();
  }

  // The metadata is public, and a client in a browser reads it from another origin.
  app.addHook("onRequest", (_request, reply, done) => {
    reply.header("access-control-allow-origin", "*");
    done();
  });
  app.get(
    RESOURCE_METADATA_PATH,
    { schema: { ...documented, operationId: "rootResourceMetadata", summary: "Where to sign in, for a whole host" } },
    describe,
  );
  app.get(
    `${RESOURCE_METADATA_PATH}/*`,
    {
      schema: {
        ...documented,
        operationId: "resourceMetadata",
        summary: "Where to sign in, for the MCP server at a path",
        params: z.object({ "*": z.string().describe("The path of the MCP server's URL, such as `mcp`") }),
      },
    },
    describe,
  );
  for (const path of [RESOURCE_METADATA_PATH, `${RESOURCE_METADATA_PATH}/*`]) {
    app.options(path, { schema: { hide: true } }, allowPreflight);
  }
};
