import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { MAX_DOCUMENT_BYTES } from "../../src/base/files.js";
import { DATABASES, newDatabaseUrl } from "../support/databases.js";
import { largePolicyText } from "../support/large-policy.js";
import { replyChecker } from "../support/openapi.js";
import { CONFIRM, KEYS, policyApi, policyWith, startReplica, YAML } from "../support/policy-api.js";
import { EXAMPLES, startService, until, writeDocument } from "../support/service.js";

const ACME = readFileSync(join(EXAMPLES, "acme.yaml"), "utf8");
const ONE = "/policies/{tenant}";
const outcome = ({ status, body }) => [status, body.code];

describe("with the database as the source", () => {
  let api;
  let described;
  beforeAll(async () => {
    api = await startReplica();
    described = await replyChecker(api.service);
  });
  afterAll(() => api.service.stop());

  test("each reply is as the OpenAPI document describes it", async () => {
    const saved = await api.put("acme", ACME, { rest: CONFIRM });
    const { policy_version } = saved.body;
    expect([saved.status, saved.headers.etag]).toEqual([201, `"${policy_version}"`]);
    described("PUT", ONE, saved);
    described("PUT", ONE, await api.put("acme", policyWith(1), { rest: "?dry_run=true" }));
    described("PUT", ONE, await api.put("acme", "tools: 3"));
    described("GET", ONE, await api.read("acme"));
    described("GET", ONE, await api.text("acme"));
    described("GET", `${ONE}/versions`, await api.read("acme", "/versions"));
    described("GET", `${ONE}/versions/{version}`, await api.read("acme", `/versions/${policy_version}`));
    described("GET", `${ONE}/revisions/{revision}`, await api.read("acme", "/revisions/1"));
    const matrix = await api.read("acme", "/matrix");
    described("GET", `${ONE}/matrix`, matrix);
    expect(matrix.body).toMatchObject({ policy_version, roles: ["admin", "compliance", "contractor", "", null] });
  });

  test("the document can be sent back as it is, which changes nothing and keeps the comments", async () => {
    const { headers } = await api.put("round", ACME, { rest: CONFIRM });
    const read = await api.read("round");
    expect(read.headers.etag).toBe(headers.etag);
    const again = await api.put("round", read.body, { tag: read.headers.etag });
    expect([again.status, again.headers.etag]).toEqual([200, headers.etag]);
    expect((await api.text("round")).text).toBe(ACME);
    expect((await api.read("round", "/versions")).body.versions).toHaveLength(1);
  });

  test("a policy that came as JSON is served as YAML with the same version", async () => {
    const awkward = { id: "no", decision: "deny", match: { role: ["*", "", "1e3", "null"] }, message: "a: b\n # c " };
    const input_schema = { type: "object", properties: { yes: { type: "string" }, 7: { const: null } } };
    const saved = await api.put("json", { tools: { "*": { effect: "read", input_schema } }, rules: [awkward] });
    const { text, headers } = await api.text("json");
    expect(text).toContain("decision: deny");
    expect((await api.put("json", text, { tag: headers.etag })).body.policy_version).toBe(saved.body.policy_version);
  });

  test.each([
    [undefined, "application/json"],
    ["*/*", "application/json"],
    ["application/json, application/yaml", "application/json"],
    ["application/yaml, application/json", "application/json"],
    ["application/yaml;q=0", "application/json"],
    ["application/json;q=0.5, Application/YAML", YAML],
    ["text/yaml", YAML],
  ])("Accept: %s gives %s", async (accept, type) => {
    const { headers } = await api.read("json", "", { headers: { accept } });
    expect([headers["content-type"].split(";")[0], headers.vary]).toEqual([type, "accept"]);
  });

  test("replacing needs the tag of the policy in force", async () => {
    expect(outcome(await api.put("tags", policyWith(1), { tag: "*" }))).toEqual([412, "version_mismatch"]);
    const first = (await api.put("tags", policyWith(1))).headers.etag;
    expect(outcome(await api.put("tags", policyWith(2)))).toEqual([428, "version_required"]);
    for (const tag of ['"other"', "", '"*"']) {
      expect(outcome(await api.put("tags", policyWith(2), { tag })), tag).toEqual([412, "version_mismatch"]);
    }
    let tag = first;
    const forms = [(one) => `W/${one}`, (one) => one.slice(1, -1), (one) => `"other", ${one}`, () => "*"];
    for (const [index, form] of forms.entries()) {
      const saved = await api.put("tags", policyWith(index + 2), { tag: form(tag) });
      expect(saved.status, form(tag)).toBe(200);
      tag = saved.headers.etag;
    }
    expect(outcome(await api.remove("tags", { tag: first }))).toEqual([412, "version_mismatch"]);
    expect((await api.remove("tags", { tag })).status).toBe(204);
    for (const reply of [await api.remove("tags"), await api.read("tags"), await api.read("tags", "/matrix")]) {
      expect(outcome(reply)).toEqual([404, "unknown_tenant"]);
    }
  });

  test("an invalid policy gets every fault at its line, and is not saved", async () => {
    const text = "tenant_id: other\ntools:\n  a: { efect: read }\n  b: { effect: peek }\n";
    const { status, body } = await api.put("faulty", text);
    expect([status, body.code]).toEqual([422, "invalid_policy"]);
    expect(body.errors.map(({ line }) => line)).toEqual([1, 3, 4]);
    const json = await api.put("faulty", Buffer.from('{"tools": {},\n "tools": {}}'));
    expect(json.body.errors).toMatchObject([{ line: 2, message: expect.stringContaining("repeated") }]);
    for (const source of [{ tenant_id: "other" }, " ", "[]", Buffer.from("tools: {}", "utf16le")]) {
      expect(outcome(await api.put("faulty", source))).toEqual([422, "invalid_policy"]);
    }
    expect(outcome(await api.put("faulty"))).toEqual([400, "invalid_request"]);
    expect(outcome(await api.read("faulty", "/versions"))).toEqual([404, "unknown_tenant"]);
  });

  test("a byte order mark and CRLF do not change the version", async () => {
    const saved = await api.put("windows", `\uFEFF${ACME.replaceAll("\n", "\r\n")}`, { rest: CONFIRM });
    expect(saved.headers.etag).toBe((await api.read("acme")).headers.etag);
  });

  test("content types that a browser sends without asking are refused", async () => {
    const types = ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded", undefined];
    for (const type of [...types, "multipart/form-data; boundary=x"]) {
      const reply = await api.put("typed", "{}", { headers: { "content-type": type } });
      expect([reply.status, reply.body.detail], type).toEqual([415, expect.stringContaining(YAML)]);
    }
  });

  test("a body may be 16 MiB, and a larger one is refused before it is sent", async () => {
    const full = "tools: {}\n#".padEnd(MAX_DOCUMENT_BYTES, "x");
    expect((await api.put("full", full)).status).toBe(201);
    const headers = { authorization: "Bearer key-ana", "content-type": YAML, "content-length": full.length + 1 };
    const over = request(`${api.service.url}/policies/over`, { method: "PUT", headers }).on("error", () => {});
    over.flushHeaders();
    const [response] = await once(over, "response");
    expect([response.statusCode, (await response.toArray()).join("")]).toEqual([
      413,
      expect.stringContaining("16 MiB"),
    ]);
    over.destroy();
  });

  test("a dry run gives the warnings, the diff and what a new wildcard stops, and saves nothing", async () => {
    const { headers } = await api.put("dry", policyWith(1));
    const role_policies = [
      { role: "admin", action: "allow" },
      { role: "*", action: "block" },
    ];
    const next = policyWith(1, { data_policies: { __global__: { role_policies } } });
    const { status, body, headers: replied } = await api.put("dry", next, { rest: "?dry_run=true" });
    expect([status, body.dry_run, replied.etag]).toEqual([200, true, undefined]);
    expect(body.warnings.map(({ message }) => message).join()).toMatch(/exempt.*blocks every tool/);
    expect(body.diff.changes.map(({ text }) => text).join()).toMatch(/search.*→ deny/);
    expect(body.blocking_wildcards).toMatchObject([{ data_policy: "__global__", index: 1, tools: 1, roles: 0 }]);
    expect((await api.read("dry")).headers.etag).toBe(headers.etag);

    const refused = await api.put("dry", next, { tag: headers.etag });
    expect(outcome(refused)).toEqual([409, "blocking_wildcard"]);
    expect(refused.body.detail).toContain(body.blocking_wildcards[0].text);
    expect(refused.body.errors).toMatchObject([{ path: "data_policies.__global__.role_policies[1]", line: 1 }]);
  });

  test.each(["?dry_run", "?dry_run=1", "?dryrun=true", "?dry_run=true&dry_run=false"])(
    "%s neither saves nor removes",
    async (rest) => {
      expect((await api.put("dry", policyWith(9), { rest, tag: "*" })).status).toBe(400);
      expect((await api.remove("dry", { rest })).status).toBe(400);
      expect((await api.read("dry", "/versions")).body.versions).toHaveLength(1);
    },
  );

  test("a tenant's name may hold any allowed character", async () => {
    const names = [
      "a/b",
      "a b?c#d%2F;e",
      "versions",
      "__proto__",
      'Åsa\'s "café" \\',
      "/".repeat(256),
      "😀".repeat(256),
    ];
    for (const name of names) {
      const { status, body } = await api.put(name, policyWith(1));
      expect([status, body.tenant]).toEqual([201, name]);
      expect((await api.decide(name)).body.decision).toBe("allow");
      expect((await api.read(name, `/versions/${body.policy_version}`)).body).toEqual(policyWith(1));
      expect((await api.remove(name)).status).toBe(204);
    }
    for (const name of ["*", "a\0b", "a\u202Eb", "x".repeat(257)]) {
      expect(outcome(await api.put(name, policyWith(1)))).toEqual([400, "invalid_request"]);
    }
  });

  test("a key changes only its own tenant", async () => {
    expect((await api.put("narrow", policyWith(1), { as: "narrow" })).status).toBe(201);
    expect((await api.put("acme", policyWith(1), { as: "narrow", tag: "*" })).status).toBe(403);
    expect((await api.remove("acme", { as: "narrow" })).status).toBe(403);
    const { policy_version } = await api.status("acme");
    expect((await api.read("narrow", `/versions/${policy_version}`, { as: "narrow" })).status).toBe(404);
  });

  test("the history comes in pages", async () => {
    const first = (await api.read("tags", "/versions?limit=4")).body;
    const second = (await api.read("tags", `/versions?limit=4&cursor=${first.next_cursor}`)).body;
    expect([...first.versions, ...second.versions].map(({ revision }) => revision)).toEqual([6, 5, 4, 3, 2, 1]);
    expect([first.versions[0].policy_version, second.next_cursor]).toEqual([null, null]);
  });

  test("another tenant's decisions are answered while a large policy is being saved", async () => {
    const headers = { authorization: "Bearer key-ana", "content-type": YAML };
    const saving = request(`${api.service.url}/policies/large`, { method: "PUT", headers });
    const events = [];
    const saved = once(saving, "response").then(([response]) => events.push(response.resume().statusCode));
    await once(saving.end(largePolicyText()), "finish");
    for (let count = 0; count < 30; count++) events.push((await api.decide("narrow")).body.decision);
    await saved;
    expect(events).toEqual([...Array(30).fill("allow"), 201]);
  }, 120_000);
});

test.for(DATABASES)("on %s, each revision keeps its own text, even after the tenant is removed", async (kind) => {
  const api = await startReplica({ SHIELD_DATABASE_URL: await newDatabaseUrl(kind) });
  onTestFinished(api.service.stop);
  const texts = ["# first", "# second"].map((comment) => `${comment}\r\n${JSON.stringify(policyWith(1))}\n`);
  await api.put("other", texts[1]);
  await api.put("shop", texts[0]);
  for (const policy of [texts[1], policyWith(2), policyWith(1)]) await api.put("shop", policy, { tag: "*" });
  await api.remove("shop");

  const textAt = async (revision) => (await api.text("shop", `/revisions/${revision}`)).text;
  expect([await textAt(1), await textAt(2)]).toEqual(texts);
  expect((await api.read("shop", "/revisions/3")).body).toEqual(policyWith(2));
  // This revision was saved as JSON, so it has no comments, although its version is that of the first two.
  expect(await textAt(4)).not.toContain("#");
  expect(parse(await textAt(4))).toEqual(policyWith(1));

  const statusOf = async (revision, as) => (await api.read("shop", `/revisions/${revision}`, { as })).status;
  const refused = [5, 6, 2 ** 40, 0, "latest"].map((revision) => statusOf(revision, "ana"));
  expect(await Promise.all([...refused, statusOf(1, "narrow")])).toEqual([404, 404, 404, 400, 400, 403]);
});

describe("with files as the source", () => {
  let api;
  beforeAll(async () => {
    api = policyApi(await startService({ keys: KEYS }));
  });
  afterAll(() => api.service.stop());

  test("the writing routes answer 409", async () => {
    const replies = [api.put("acme", ACME, { tag: "*" }), api.put("new", "{}", { rest: "?dry_run=true" })];
    for (const reply of await Promise.all([...replies, api.remove("acme")])) {
      expect(outcome(reply)).toEqual([409, "policies_read_only"]);
    }
  });

  test("the document, its text, the matrix and the history can be read", async () => {
    const { policy_version } = await api.status("acme");
    const { body, headers } = await api.read("acme");
    expect(headers.etag).toBe(`"${policy_version}"`);
    expect((await api.read("acme", `/versions/${policy_version}`)).body).toEqual(body);
    expect((await api.text("acme")).text).toBe(ACME);
    expect((await api.read("acme", "/matrix")).body.policy_version).toBe(policy_version);

    writeDocument(join(api.service.policyDir, "acme.yaml"), policyWith(1));
    const history = async () => (await api.read("acme", "/versions")).body.versions;
    await until(async () => (await history()).length === 2);
    expect((await history())[1]).toMatchObject({ policy_version, author: "file" });
    expect(parse((await api.text("acme", `/versions/${policy_version}`)).text)).toEqual(body);
  });
});
