// Prints the app's own route table, so that a new route is covered, even one that the OpenAPI document leaves out.
// It is a process of its own because zod keeps one registry of schemas: loading `dist/` beside `src/` would list each twice.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { buildApp } from "../../../dist/http/app.js";
import { describeApi } from "../../../dist/http/openapi.js";
import { openService } from "../../../dist/service/service.js";
import { readSettings } from "../../../dist/service/settings.js";
import { openLog } from "../../../dist/service/telemetry/log.js";
import { tempDir } from "../../support/service.js";

const dir = tempDir();
const settings = readSettings({ SHIELD_POLICY_DIR: dir, SHIELD_DATABASE_URL: join(dir, "routes.db") });
const service = await openService(settings, openLog("silent"));
const routes = [];
function listRoute({ method, url }) {
  for (const one of [method].flat()) routes.push({ method: one, url });
}
const app = await buildApp(service, (app) => describeApi(app.addHook("onRoute", listRoute)));
await app.close();
await service.close();
rmSync(dir, { recursive: true });
console.log(JSON.stringify(routes));
