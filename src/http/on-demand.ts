// Routes whose plugins are slow to load and seldom used, such as those that serve files. They load at their first request.
// Fastify takes no plugin once it listens, so they go on a second instance, to which the app hands those requests.
import { type FastifyInstance, fastify } from "fastify";
import { memoize } from "../base/collections.js";
import { ShieldError } from "../base/errors.js";
import type { App } from "./plugin.js";

/** Stands in for Fastify's schema compilers, which are slow to load. These routes have no input or reply to check. */
const noCompiler = (() => () => () => true) as never;

/** Answers a GET of each of `urls` with the routes that `setUp` adds. The app's own hooks run first, as for any route. */
export function addOnDemand(app: App, urls: string[], setUp: (inner: FastifyInstance) => Promise<void>): void {
  const openInner = memoize(async (): Promise<FastifyInstance> => {
    const inner = fastify({
      schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    });
    inner.setErrorHandler(app.errorHandler);
    inner.setNotFoundHandler(() => {
      throw new ShieldError("not_found", "There is no file at this path");
    });
    await setUp(inner);
    await inner.ready();
    return inner;
  });

  for (const url of urls) {
    app.get(url, { schema: { hide: true } }, async (request, reply) => {
      const inner = await openInner();
      // A hijacked reply would lose the headers that the hooks have set.
      for (const [name, value = ""] of Object.entries(reply.getHeaders())) reply.raw.setHeader(name, value);
      inner.routing(request.raw, reply.hijack().raw);
    });
  }
}
