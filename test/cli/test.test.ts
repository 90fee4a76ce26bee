import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readTestFile } from "../../src/authoring/tests/file.js";
import { faultText } from "../../src/base/errors.js";
import { runCli } from "../support/cli.js";
import { EXAMPLES, startService, tempDir, writeDocument } from "../support/service.js";

const ACME = readFileSync(join(EXAMPLES, "acme.yaml"), "utf8");
const DEFAULTS = "defaults: { tenant: acme, subject: u-1, role: support }\n";
const MIXED = `${DEFAULTS}cases:
  - name: "a <large> refund & \\e[2J"
    request: { tool: refund, arguments: { amount: 900 } }
    expect: { decision: allow }
  - name: payroll
    request: { tool: payroll_get, arguments: {} }
    expect: { reason: { cod: role_blocked } }
  - name: a role that is refused
    request: { role: "*", tool: refund, arguments: {} }
    expect: { decision: deny }
  - name: a passport
    route: " Sanitize"
    request: { tool: customer_profile_get, output: { note: see P1234567 } }
    expect: { result: sanitized, output: { note: "see [PASSPORT]" } }
  - name: a delete is only a dry run
    request: { tool: records, dry_run: false, arguments: { op: delete, table: notes, ids: [a] } }
    expect: { decision: approval_required, dry_run: true }
  - name: a call over a whole budget
    request: { tenant: small, tool: list, arguments: { limit: 6 } }
    expect: { decision: deny, reason: { code: budget_exceeded, budget: five } }
`;
const SMALL = {
  tools: { list: { effect: "read", count: { limit: "limit" } } },
  budgets: [{ id: "five", per: "subject", max_items: 5, window_seconds: 60 }],
};

function folder(files) {
  const dir = tempDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeDocument(join(dir, name), content);
  }
  return dir;
}

const cwd = folder({ "p/acme.yaml": ACME, "p/small.json": SMALL, "t/mixed.test.yaml": MIXED });

test("a failure shows expected against actual and what decided it, in the report and in JUnit", async () => {
  const { code, stdout } = await runCli(["test", "t", "p", "--junit", "out/report.xml"], { cwd });
  expect(code).toBe(1);
  expect(stdout).toContain(`FAIL  t/mixed.test.yaml:3: a <large> refund & \\u{1b}[2J
      decision    expected "allow"
                  actual   "deny"
      decided by  rule large-refund: Refunds over 500 go through finance.
      role entry  none
`);
  expect(stdout).toMatch(/reason.cod +expected "role_blocked"\n +actual +nothing: the reply has no such key/);
  expect(stdout).toContain("role entry  wildcard `*`, block: role_policies[0] of `payroll_get`");
  expect(stdout).toMatch(/refused +role: a role cannot hold/);
  expect(stdout).toContain("In `acme`, no case reached:\n  the rule `files-stay-in-srv`\n");
  expect(stdout).toContain("  the role entry `admin`: role_policies[1] of `payroll_get`\n");
  expect(stdout).not.toContain("the rule `large-refund`");
  expect(stdout).toMatch(/6 cases: 3 passed, 3 failed\n$/);

  const xml = readFileSync(join(cwd, "out/report.xml"), "utf8");
  expect(xml).toContain('<testsuite name="t/mixed.test.yaml" tests="6" failures="3">');
  expect(xml).toContain('<testcase name="a &#60;large&#62; refund &#38; \\u{1b}[2J"');
  expect(xml).toContain('<failure message="Not as expected: decision">');
});

describe("against a live service", () => {
  let service;
  beforeAll(async () => {
    const keys = [{ name: "ci", scopes: ["decide", "approve"] }];
    service = await startService({ policies: { "acme.yaml": ACME, "small.json": SMALL }, keys });
  });
  afterAll(() => service.stop());
  const live = (...args) => runCli(["test", ...args, "--url", service.url], { cwd, env: { SHIELD_KEY: "key-ci" } });

  test("the results are those of an offline run, and nothing is changed", async () => {
    const runs = await Promise.all([runCli(["test", "t", "p", "--json"], { cwd }), live("t", "p", "--json")]);
    const [offline, online] = runs.map(({ stdout }) => JSON.parse(stdout.replace(/"decision_id": ".*",/g, "")));
    expect(offline).toMatchObject({ ok: false, passed: 3, failed: 3 });
    expect(online).toEqual(offline);
    expect((await service.get("/approvals?tenant=acme", { as: "ci" })).body.approvals).toEqual([]);
  });

  test("it needs no local policy", async () => {
    const { stdout } = await live("t");
    expect(stdout).toContain("To see what no case reached in `acme`, add the policy that the service runs.");
    expect(stdout).toContain("6 cases: 3 passed, 3 failed");
  });

  test("a wrong URL ends the run, while an unknown tenant fails one case", async () => {
    const env = { SHIELD_KEY: "key-ci" };
    const wrong = await runCli(["test", "t", "--url", `${service.url}/decide`], { cwd, env });
    expect(wrong).toMatchObject({ stdout: "", stderr: expect.stringContaining("No route takes POST") });
    const stray = folder({ "x.test.yaml": MIXED.replace("tenant: small", "tenant: nobody") });
    const { passed, cases } = JSON.parse((await live(stray, "--json")).stdout);
    expect([passed, cases.at(-1).error]).toEqual([2, expect.stringContaining("`nobody`")]);
  });

  test("a missing key ends the run", async () => {
    const { code, stdout, stderr } = await runCli(["test", "t", "--url", service.url], { cwd });
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(/key/);
  });
});

test.each([
  ["no case", ["p"], 1, "No case was found in `p`"],
  ["no policy, even with SHIELD_URL set", ["t"], 2, "No policy was found for the tenant `acme`"],
  ["a report over a policy", ["--junit", "p/acme.yaml", "t"], 2, "--junit would write XML over `p/acme.yaml`"],
])("%s fails", async (_name, args, exit, message) => {
  const { code, stderr } = await runCli(["test", ...args], { cwd, env: { SHIELD_URL: "unused" } });
  expect([code, stderr]).toEqual([exit, expect.stringContaining(message)]);
});

describe("a test file", () => {
  const read = (text) => readTestFile(join(folder({ "a.test.yaml": text }), "a.test.yaml"));
  const withCase = (rest) => `${DEFAULTS}cases:\n  - name: a\n    request: { tool: t, arguments: {} }\n    ${rest}\n`;
  const withSteps = (...steps) => `${DEFAULTS}cases: [{ name: a, steps: [${steps}] }]`;
  const stepAt = (day) =>
    `{ now: 2026-01-${day}T00:00:00Z, request: { tool: t, arguments: {} }, expect: { decision: deny } }`;

  test.each([
    [withCase("expect: {}"), ":5:5: cases[0].expect: is empty, so the case could never fail"],
    [withCase("expect:"), "cases[0]: needs `expect`"],
    [withCase("expects: { decision: deny }"), "the nearest known key is `expect`"],
    [
      withCase("expect: { decison: deny }"),
      ":5:15: cases[0].expect.decison: unknown key `decison`; the nearest known key is `decision`",
    ],
    [withCase("expect: { text: a, decision: deny }"), "unknown key `text`"],
    [withCase("expect: { output: a }"), "cases[0]: it expects a reply of `/sanitize`; add `route: sanitize`"],
    [
      withCase("expect: { decision: deny }").replace("arguments: {}", "arguments: {}, stage: input"),
      "cases[0].request.stage: unknown key",
    ],
    [
      withCase("expect: { decision: deny }").replace("role:", "rol:"),
      "defaults.rol: unknown key `rol`; the nearest known key is `role`",
    ],
    [withCase("steps: [{ route: remember }]"), "has `steps`, so `request` belongs in a step"],
    [withCase("now: tomorrow"), "cases[0].now: expected a time such as"],
    [withSteps("{ request: { tool: t, arguments: {} } }"), "cases[0].steps[0]: needs `expect`"],
    [withSteps("{ route: remember, request: { tool: t, arguments: {}, result: 1 } }"), "could never fail"],
    [withSteps(stepAt("02"), stepAt("01")), "`now` goes backwards"],
    ["cases: []", "cases: the list is empty"],
    ["# nothing\n", "the file is empty"],
  ])("is refused with the cause: %#", (text, message) => {
    expect(read(text).faults.map(faultText).join("\n")).toContain(message);
  });

  test("reads the same with a byte order mark and CRLF", () => {
    const bare = ({ cases, faults }) => [faults, cases.map(({ file, ...rest }) => rest)];
    expect(bare(read(`\ufeff${MIXED.replaceAll("\n", "\r\n")}`))).toEqual(bare(read(MIXED)));
  });
});

describe("the paths", () => {
  // The one case passes under the first policy, and fails under the second.
  const [first, second] = [{ tools: { list: { effect: "read", count: 1 } } }, { tools: {} }];
  const request = { tenant: "x", subject: "u", role: "", tool: "list", arguments: {} };
  const cases = { cases: [{ name: "list", request, expect: { decision: "allow" } }] };
  const text = JSON.stringify(cases);
  const dir = folder({
    "a/x.json": first,
    "a/x.test.yaml": text,
    "a/deep/Y.TEST.YML": text,
    "a/node_modules/z.test.yaml": text,
    "a/.hidden/z.test.yaml": text,
    "b/x.json": second,
    "b/x.test.json": text,
    "c/x.json": second,
    "d/x.json": first,
  });
  const run = (...paths) => runCli(["test", ...paths, "--json"], { cwd: dir });
  const results = async (...paths) =>
    JSON.parse((await run(...paths)).stdout).cases.map(({ file, passed }) => `${file} ${passed ? "first" : "second"}`);

  test("give each test file once, from subfolders too", async () => {
    expect(await results("a", "a/x.test.yaml")).toEqual(["a/deep/Y.TEST.YML first", "a/x.test.yaml first"]);
    expect((await run("missing")).stderr).toMatch(/Cannot read .*no such file/);
  });

  test("give a named policy first, then the one beside the file", async () => {
    expect(await results("a", "c")).toEqual(["a/deep/Y.TEST.YML second", "a/x.test.yaml second"]);
    expect(await results("b", "a/x.test.yaml")).toEqual(["b/x.test.json second", "a/x.test.yaml first"]);
    expect((await run("a", "c", "d")).stderr).toContain("has different policies in");
  });
});
