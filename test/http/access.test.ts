import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SCOPES } from "../../src/api/operations.js";
import { buildApp } from "../../src/http/app.js";
import { describeApi } from "../../src/http/openapi.js";
import { openService } from "../../src/service/service.js";
import { readSettings } from "../../src/service/settings.js";
import { openLog } from "../../src/service/telemetry/log.js";
import { EXAMPLES, keyEntry, send, tempDir, writeDocument } from "../support/service.js";

// Walks the app's own route table, so that a new route fails here until it is shown to keep tenants apart.

const OPEN =
  /^\/(|healthz|readyz|openapi\.json|docs(\/.*)?|console(\/.*)?|\.well-known\/(jwks\.json|authzen-configuration|oauth-protected-resource.*))$/;
const TENANT_SCOPES = SCOPES.filter((scope) => scope !== "metrics");
const keys = [
  { name: "root", scopes: SCOPES },
  { name: "acme", tenant: "acme", scopes: TENANT_SCOPES },
  { name: "approver", tenant: "acme", scopes: TENANT_SCOPES },
  { name: "clinic", tenant: "clinic", scopes: TENANT_SCOPES },
  ...SCOPES.map((scope) => ({ name: `only-${scope}`, scopes: [scope] })),
];
const caller = { tenant: "acme", role: "support", tool: "records" };
const call = { ...caller, subject: "acme-subject", arguments: { op: "delete", table: "notes", ids: ["acme-secret"] } };
const evaluation = {
  subject: { type: "user", id: "u" },
  action: { name: "tools/call", properties: { arguments: call.arguments } },
  resource: { type: "tool", id: "records" },
  context: { tenant: "acme" },
};

const routes = [];
let service;
let app;
let decision;
const ask = (method, path, body, options) => send(app.listeningOrigin, method, path, body, options);
const anyPath = (url) => url.replace(/:\w+|\*/g, "x");

beforeAll(async () => {
  const dir = tempDir();
  writeDocument(join(dir, "auth.json"), { keys: keys.map(keyEntry) });
  const env = {
    SHIELD_POLICY_DIR: EXAMPLES,
    SHIELD_AUTH_FILE: join(dir, "auth.json"),
    SHIELD_DATABASE_URL: join(dir, "shield.db"),
  };
  service = await openService(readSettings(env), openLog("silent"));
  function listRoute({ method, url, config }) {
    routes.push(...[method].flat().map((one) => ({ method: one, url, scopes: config?.scopes })));
  }
  app = await buildApp(service, (app) => describeApi(app.addHook("onRoute", listRoute)));
  await app.listen({ host: "127.0.0.1", port: 0 });
  decision = (await ask("POST", "/decide", call, { as: "root" })).body;
});
afterAll(async () => {
  await app.close();
  await service.close();
});

const keyed = () => routes.filter(({ url }) => !OPEN.test(url) && !url.startsWith("/forward-auth"));

test("no route but the open ones answers without a key, or with a wrong one", async () => {
  expect(keyed().length).toBeGreaterThan(15);
  for (const { method, url } of keyed()) {
    for (const as of [undefined, "wrong"]) {
      const { status, headers } = await ask(method, anyPath(url), undefined, { as });
      expect([status, headers["www-authenticate"]], `${method} ${url}`).toEqual([401, "Bearer"]);
    }
  }
});

test("a key with one scope gets into exactly the routes for which the OpenAPI document says that it is enough", async () => {
  const { paths } = (await ask("GET", "/openapi.json")).body;
  expect(paths["/policies/{tenant}/replay"].post.security).toEqual([{ key: ["admin", "audit"] }]);
  for (const { method, url } of keyed().filter(({ method }) => method !== "HEAD")) {
    const { security } = paths[url.replace(/:(\w+)/g, "{$1}")][method.toLowerCase()];
    for (const scope of SCOPES) {
      const { status } = await ask(method, anyPath(url), undefined, { as: `only-${scope}` });
      const isEnough = security.some(({ key }) => key.every((needed) => needed === scope));
      expect(status !== 403, `${method} ${url} with ${scope}`).toBe(isEnough);
    }
  }
});

test("forward auth lets nothing through without a JWT, even with a key", async () => {
  const forwarding = routes.filter(({ url }) => url.startsWith("/forward-auth"));
  expect(forwarding.length).toBeGreaterThan(0);
  for (const { method, url } of forwarding) {
    for (const as of [undefined, "root"]) {
      const { status } = await ask(method, anyPath(url.replace(":tenant", "acme")), undefined, { as });
      expect(Math.floor(status / 100), `${method} ${url}`).toBe(4);
    }
  }
});

test("no scope implies another", async () => {
  for (const { method, url, scopes } of keyed()) {
    for (const scope of SCOPES.filter((one) => !scopes.includes(one))) {
      const { status } = await ask(method, anyPath(url), undefined, { as: `only-${scope}` });
      expect(status, `${scope} on ${method} ${url}`).toBe(403);
    }
  }
});

/** For each route, requests that read or change acme's data. The verdicts come last. */
function probes() {
  const verdict = { action_digest: decision.action_digest };
  const approval = `/approvals/${decision.approval.id}`;
  return {
    "POST /decide": [["/decide", call]],
    "POST /guard/before": [["/guard/before", call]],
    "POST /guard/after": [["/guard/after", { ...call, result: {} }]],
    "POST /render-policy": [["/render-policy", caller]],
    "POST /usable-tools": [["/usable-tools", { tenant: caller.tenant, tools: [] }]],
    "POST /verify": [["/verify", { ...call, token: "x" }]],
    "POST /sanitize": [["/sanitize", { ...caller, output: "x" }]],
    "POST /remember": [["/remember", { ...call, result: {} }]],
    "POST /access/v1/evaluation": [["/access/v1/evaluation", evaluation]],
    "POST /access/v1/evaluations": [["/access/v1/evaluations", { evaluations: [evaluation] }]],
    "GET /metrics": [["/metrics"]],
    "GET /whoami": [["/whoami"]],
    "GET /policies": [["/policies"]],
    "GET /policies/:tenant": [["/policies/acme"]],
    "PUT /policies/:tenant": [["/policies/acme", {}]],
    "DELETE /policies/:tenant": [["/policies/acme"]],
    "GET /policies/:tenant/matrix": [["/policies/acme/matrix"]],
    "GET /policies/:tenant/revisions/:revision": [["/policies/acme/revisions/1"]],
    "GET /policies/:tenant/versions": [["/policies/acme/versions"]],
    "GET /policies/:tenant/versions/:version": [[`/policies/acme/versions/${decision.policy_version}`]],
    "GET /decisions": [["/decisions"], ["/decisions?tenant=acme"], ["/decisions?subject=acme-subject"]],
    "GET /decisions/summary": [["/decisions/summary"], ["/decisions/summary?tenant=acme"]],
    "GET /decisions/:decision_id": [[`/decisions/${decision.decision_id}`]],
    "GET /audit": [["/audit"], ["/audit?tenant=acme"], [`/audit?decision_id=${decision.decision_id}`]],
    "GET /requests": [["/requests?tenant=acme"]],
    "POST /policies/:tenant/replay": [["/policies/acme/replay", {}]],
    "GET /task-memory": [["/task-memory?tenant=acme&subject=acme-subject&task_id=t-1"]],
    "GET /approvals": [["/approvals"], ["/approvals?tenant=acme"]],
    "GET /approvals/:id": [[approval]],
    "POST /approvals/:id/approve": [[`${approval}/approve`, verdict]],
    "POST /approvals/:id/reject": [[`${approval}/reject`, verdict]],
  };
}

test("no key reads or changes another tenant's data", async () => {
  const names = new Set(keyed().map(({ method, url }) => `${method.replace("HEAD", "GET")} ${url}`));
  expect(Object.keys(probes()).sort()).toEqual([...names].sort());
  const leak = new RegExp(["acme", decision.policy_version, decision.decision_id, "single-delete"].join("|"));

  for (const [name, requests] of Object.entries(probes())) {
    for (const [path, body] of requests) {
      const { status, text } = await ask(name.split(" ")[0], path, body, { as: "clinic" });
      // A batch gives each item's refusal in a 200, and a refusal repeats the name that was asked for.
      if (status === 200) expect(text.replace("This key is not for the tenant `acme`", ""), name).not.toMatch(leak);
      else expect([403, 404], `${name}: ${text}`).toContain(status);
    }
  }
  expect((await ask("GET", `/approvals/${decision.approval.id}`, undefined, { as: "acme" })).body.status).toBe(
    "pending",
  );

  // The same requests do work for acme's own keys, so they were not refused for being malformed.
  for (const [name, requests] of Object.entries(probes()).filter(([name]) => name !== "GET /metrics")) {
    const as = name.startsWith("POST /approvals") ? "approver" : "acme";
    for (const [path, body] of requests) {
      const { status, text } = await ask(name.split(" ")[0], path, body, { as });
      expect([200, 409], `${name}: ${text}`).toContain(status);
    }
  }
});

test("a key cannot tell another tenant from one that does not exist", async () => {
  const statusFor = async (tenant) => (await ask("POST", "/decide", { ...call, tenant }, { as: "clinic" })).status;
  expect([await statusFor("acme"), await statusFor("nobody")]).toEqual([403, 403]);
});
