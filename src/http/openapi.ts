// Makes the OpenAPI document from the routes' schemas, and serves it.
import swagger, { type SwaggerTransform } from "@fastify/swagger";
import swaggerUi from "@fastify/swagger-ui";
import type { FastifyInstance, FastifySchema } from "fastify";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import type { z } from "zod";
import { isObject } from "../base/json.js";
import { VERSION } from "../base/package.js";

/** The headers that replies carry. A route's `replyHeaders` names those of its own. */
const REPLY_HEADERS = {
  ETag: { type: "string", description: "Send it as `If-Match` to replace or remove this policy" },
  "Retry-After": { type: "integer", description: "The seconds to wait, if waiting can help" },
  "WWW-Authenticate": { type: "string", description: "With a 401, how to authenticate" },
  "X-Request-ID": { type: "string", description: "The request's own `X-Request-ID`, if it had one" },
  "X-Shield-Action-Digest": { type: "string", description: "The `action_digest` of a tool call" },
  "X-Shield-Decision-Id": { type: "string", description: "The `decision_id` of a tool call" },
};
type ReplyHeader = keyof typeof REPLY_HEADERS;

declare module "fastify" {
  interface FastifySchema {
    /** The headers of each status, beyond those that every reply or every error may have. */
    replyHeaders?: Partial<Record<number | "default", ReplyHeader[]>>;
    /** The body of a route whose handler reads it. It is described, but Fastify does not validate it. */
    documentedBody?: z.ZodType;
  }
}

/** Turns a route's zod schemas into JSON Schema, and adds its security and the headers of its replies. */
const describeRoute: SwaggerTransform = ({ schema: given, ...route }) => {
  const { replyHeaders = {}, documentedBody, security = [], ...rest }: FastifySchema = given ?? {};
  const { schema, url } = jsonSchemaTransform({ ...route, schema: { body: documentedBody, security, ...rest } });
  // Zod drops the examples of any schema that has a transform somewhere inside it.
  const examples = (rest.body as z.ZodType | undefined)?.meta()?.examples;
  if (examples && schema.body) Object.assign(schema.body, { examples });
  for (const [status, response] of Object.entries(schema.response ?? {})) {
    const names: ReplyHeader[] = ["X-Request-ID", ...(replyHeaders[status as "default"] ?? [])];
    if (status === "default") names.push("Retry-After", "WWW-Authenticate");
    response.headers = Object.fromEntries(names.map((name) => [name, REPLY_HEADERS[name]]));
  }
  return { schema, url };
};

/**
 * Gives `additionalProperties: true` to each object schema that takes any members. JSON Schema means that by default,
 * but a client generator would make it a type with no members at all.
 */
function markFreeObjects(part: unknown): void {
  if (Array.isArray(part)) for (const item of part) markFreeObjects(item);
  if (!isObject(part)) return;
  const { type, properties, additionalProperties = {} } = part;
  const isEmpty = (value: unknown): boolean => isObject(value) && Object.keys(value).length === 0;
  if ([type].flat().includes("object") && isEmpty(properties ?? {}) && isEmpty(additionalProperties)) {
    part.additionalProperties = true;
  }
  for (const [key, child] of Object.entries(part)) if (!key.startsWith("example")) markFreeObjects(child);
}

/** A schema can mark itself with `allowEmptyValue`, but OpenAPI wants that said of its parameter. */
function liftEmptyValues(document: object): void {
  type Operation = { parameters?: { allowEmptyValue?: true; schema: { allowEmptyValue?: true } }[] };
  const { paths } = document as { paths: Record<string, Record<string, Operation>> };
  for (const { parameters = [] } of Object.values(paths).flatMap((path) => Object.values(path))) {
    for (const parameter of parameters) {
      const { allowEmptyValue, ...schema } = parameter.schema;
      if (allowEmptyValue) Object.assign(parameter, { allowEmptyValue, schema });
    }
  }
}

/** Drops the schemas that no route refers to. Each is generated as an input and as an output, but few are both. */
function withoutUnusedSchemas<Document extends object>(document: Document): Document {
  const { paths, components } = document as { paths: unknown; components: { schemas: Record<string, unknown> } };
  const used: Record<string, unknown> = {};
  const reached = [paths];
  for (const part of reached) {
    for (const [, name = ""] of JSON.stringify(part).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
      if (name in used) continue;
      used[name] = components.schemas[name];
      reached.push(used[name]);
    }
  }
  return { ...document, components: { ...components, schemas: used } };
}

/** Serves `/openapi.json` and `/docs`, which describe every route that is added after this call. */
export async function describeApi(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Shield PDP", version: VERSION, description: "Decides whether an AI agent's tool call may run." },
      servers: [
        { url: "/", description: "The service that serves this document" },
        { url: "http://127.0.0.1:8080", description: "A local service with the default settings" },
      ],
      security: [{ key: [] }],
      components: {
        securitySchemes: {
          key: {
            type: "http",
            scheme: "bearer",
            description: "A key from `shield-pdp keys add` or, with no auth file, `shield-pdp keys operator`",
          },
          callerToken: { type: "http", scheme: "bearer", bearerFormat: "JWT", description: "The caller's own token" },
        },
      },
    },
    transform: describeRoute,
    transformObject: (source) => {
      const document = withoutUnusedSchemas(jsonSchemaTransformObject(source));
      markFreeObjects(document);
      liftEmptyValues(document);
      return document;
    },
  });
  app.register(swaggerUi, { routePrefix: "/docs", staticCSP: true, theme: { title: "Shield PDP API" } });
  app.get("/openapi.json", { schema: { hide: true } }, () => app.swagger());
}
