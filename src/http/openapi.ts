import type { RouteOptions } from "fastify";
import { addOnDemand } from "./on-demand.js";
import type { App } from "./plugin.js";

/** Serves `/openapi.json` and `/docs`, which describe every route that is added after this call. */
export function describeApi(app: App): void {
  const routes: RouteOptions[] = [];
  app.addHook("onRoute", (route) => void routes.push(route));
  addOnDemand(app, ["/openapi.json", "/docs", "/docs/*"], async (docs) => {
    const page = { routePrefix: "/docs", staticCSP: true, theme: { title: "Shield PDP API" } };
    await (await import("./openapi-document.js")).addDocument(docs, routes);
    await docs.register(import("@fastify/swagger-ui"), page);
    docs.get("/openapi.json", { schema: { hide: true } }, () => docs.swagger());
  });
}
