import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ShieldClient } from "../../../src/client/index.js";
import { replyChecker } from "../../support/openapi.js";
import { startService, until } from "../../support/service.js";

const remove = { effect: "delete", reversible: true };
const POLICY = {
  data_policies: {
    profile: {
      sanitization_rules: [
        { pattern_id: "passport", regex: "P\\d{7}" },
        { pattern_id: "pin", field: "pin", action: "block" },
      ],
    },
    summary: { role_policies: [{ role: "*", action: "allow", output_rules: ["No salaries"] }] },
  },
  tools: {
    search: { effect: "read" },
    profile: { effect: "read" },
    summary: { effect: "read" },
    metered: { effect: "read" },
    order: { effect: "read", remember: { status: { value: "result.status" } } },
    page: { effect: "read", count: { limit: "limit" } },
    sign_in: { effect: "read" },
    browse: { effect: "read", count: { limit: "limit" } },
    remove,
    own_remove: remove,
    transfer: { effect: "execute", audience: "bank" },
  },
  rules: [
    { id: "pages", match: { tool: "page" }, max_items: 3, clamp: true, decision: "allow" },
    {
      id: "first",
      match: { tool: "browse", not_after: { tool: "browse" } },
      max_items: 2,
      clamp: true,
      decision: "allow",
    },
    { id: "second", match: { tool: "browse", after: { tool: "sign_in" } }, max_items: 1, decision: "allow" },
    { id: "later", match: { tool: "browse" }, max_items: 9, decision: "allow" },
    { id: "own", match: { tool: "own_remove" }, decision: "approval_required", confirm: true },
    { id: "transfers", match: { tool: "transfer" }, decision: "allow" },
  ],
  budgets: [
    { id: "one", match: { tool: "metered" }, per: "subject", max_items: 1, window_seconds: 3600 },
    { id: "nine", match: { tool: "transfer" }, per: "subject", max_items: 9, window_seconds: 3600 },
  ],
};
const SET_UP = {
  policies: { "shop.json": POLICY, "trial.json": { ...POLICY, mode: "observe" } },
  keys: [
    { name: "gateway", scopes: ["decide"] },
    { name: "other", tenant: "trial", scopes: ["decide"] },
    { name: "manager", scopes: ["approve", "audit"] },
  ],
};

let service, check, manager;
beforeAll(async () => {
  service = await startService(SET_UP);
  check = await replyChecker(service);
  manager = new ShieldClient({ url: service.url, key: "key-manager" });
});
afterAll(() => service.stop());

const callTo = (tool, more) => ({ tenant: "shop", subject: randomUUID(), role: "user", tool, arguments: {}, ...more });
const route = (path) => async (body) => {
  const reply = await service.post(path, body, { as: "gateway" });
  check("POST", path, reply);
  return reply.body;
};
const [before, after] = [route("/guard/before"), route("/guard/after")];
const pendingFor = ({ subject }) => until(async () => (await manager.listApprovals({ subject })).approvals[0]);
const approve = ({ id, action_digest }) => manager.approve(id, { action_digest });

describe("before", () => {
  test("gives the arguments to run, clamped, also when they came as a string", async () => {
    expect(await before(callTo("search", { arguments: '{"q": 1}' }))).toMatchObject({
      run: true,
      arguments: { q: 1 },
      checks_result: false,
      decision_id: expect.any(String),
      action_digest: expect.stringMatching(/^sha256:/),
    });
    const clamped = await before(callTo("page", { arguments: { limit: 50 } }));
    expect(clamped).toMatchObject({ run: true, arguments: { limit: 3 }, max_items: 3 });
    for (const tool of ["profile", "order"])
      expect((await before(callTo(tool, { task_id: "t" }))).checks_result).toBe(true);
  });

  test.each([
    ["nothing", {}, "denied"],
    ["summary", {}, "unenforceable"],
    ["search", { dry_run: true }, "unenforceable"],
    ["transfer", { audience: "shop" }, "not_verified"],
    ["remove", {}, "approval_pending"],
    ["remove", { can_confirm: true }, "approval_pending"],
  ])("refuses %s with %j, and gives no arguments", async (tool, more, code) => {
    const reply = await before(callTo(tool, more));
    expect(reply).toMatchObject({ run: false, code, message: expect.stringMatching(/^The tool did not run\. /) });
    expect([reply.arguments, reply.confirm]).toEqual([undefined, undefined]);
  });

  test("charges a budget once for one `call_id`", async () => {
    const call = callTo("metered", { call_id: "a" });
    expect([(await before(call)).run, (await before(call)).run]).toEqual([true, true]);
    expect(await before({ ...call, call_id: "b" })).toMatchObject({ run: false, reason: { code: "budget_exceeded" } });
  });

  test("runs a call that needs a token once for each `call_id`, and audits each check", async () => {
    const call = callTo("transfer");
    const runs = [];
    for (const call_id of [undefined, undefined, "same", "same"]) runs.push((await before({ ...call, call_id })).run);
    expect(runs).toEqual([true, true, true, false]);
    const { body } = await service.get(`/audit?kind=verification&subject=${call.subject}`, { as: "manager" });
    expect(body.records.map(({ reason }) => reason?.code).sort()).toEqual(["already_used", ...Array(3)]);
  });

  test.each([undefined, "one"])("waits for an approver, whose yes runs one call (call_id: %s)", async (call_id) => {
    const call = callTo("remove");
    const waiting = before({ ...call, call_id, wait_seconds: 20 });
    await approve(await pendingFor(call));
    expect(await waiting).toMatchObject({ run: true, reason: { code: "approved" } });
    expect(await before(call)).toMatchObject({ run: false, approval: { status: "pending" } });
  });

  test("a caller that hangs up leaves its approval unused", async () => {
    const call = callTo("remove", { wait_seconds: 20 });
    const gone = new AbortController();
    const gateway = new ShieldClient({ url: service.url, key: "key-gateway" });
    const waiting = gateway.guardBefore(call, { signal: gone.signal }).catch(() => "gone");
    const approval = await pendingFor(call);
    gone.abort();
    expect(await waiting).toBe("gone");
    await sleep(100);
    await approve(approval);
    await sleep(300);
    expect((await manager.getApproval(approval.id)).status).toBe("approved");
    expect((await before(call)).run).toBe(true);
  });

  test("a service that stops answers a wait at once", async () => {
    const own = await startService(SET_UP);
    const gateway = new ShieldClient({ url: own.url, key: "key-gateway" });
    const waiting = gateway.guardBefore(callTo("remove", { wait_seconds: 600 }));
    await until(async () => (await own.get("/approvals", { as: "manager" })).body.approvals[0]);
    const [reply] = await Promise.all([waiting, own.stop()]);
    expect(reply).toMatchObject({ run: false, code: "approval_pending" });
  });

  test.each([
    [true, { run: true }, "used"],
    [false, { run: false, code: "approval_rejected" }, "rejected"],
  ])("asks the subject, and takes the answer %s", async (allow, expected, status) => {
    const call = callTo("own_remove", { arguments: { id: 1 }, can_confirm: true, wait_seconds: 600 });
    const { run, confirm, approval } = await before(call);
    expect({ run, confirm }).toMatchObject({ run: false, confirm: { arguments: { id: 1 }, action: remove } });
    const confirmation = { approval_id: approval.id, allow };
    const other = await before({ ...call, arguments: { id: 2 }, confirmation });
    expect(other).toMatchObject({ run: false, confirm: { arguments: { id: 2 } } });
    expect(await before({ ...call, confirmation })).toMatchObject(expected);
    expect(await manager.getApproval(approval.id)).toMatchObject({ status, decided_by: call.subject });
    expect((await before({ ...call, confirmation })).run).toBe(false);
  });

  test("a confirmation does not stand in for an approver", async () => {
    const call = callTo("remove");
    const confirmation = { approval_id: (await before(call)).approval.id, allow: true };
    expect(await before({ ...call, confirmation })).toMatchObject({ run: false, code: "approval_pending" });
  });
});

describe("after", () => {
  test("sanitizes, with a notice, and rounds no number", async () => {
    const body = `${JSON.stringify(callTo("profile")).slice(0, -1)},"result":{"id":9007199254740993,"n":"P1234567"}}`;
    const reply = await service.post("/guard/after", body, { as: "gateway" });
    expect(reply.text).toContain('"result":{"id":9007199254740993,"n":"[REDACTED]"}');
    expect(reply.body).toMatchObject({ withheld: false, notice: expect.stringContaining("hidden by policy") });
  });

  test.each([10, 100_000])("an MCP result of %i characters ends with the notice", async (length) => {
    const text = `${"x".repeat(length)} P1234567`;
    const { result } = await after(callTo("profile", { result: { content: [{ type: "text", text }] } }));
    expect(result.content.map((item) => item.text.slice(-10))).toEqual(["[REDACTED]", "around it."]);
  });

  test.each([[null], ["text"], [[1, 2, 3]]])("hands on the clean result %j", async (result) => {
    const call = callTo("page", { arguments: { limit: 3 }, result, error: null });
    expect(await after(call)).toEqual({ withheld: false, result });
  });

  test.each([
    ["profile", { result: { pin: "secret" } }, "blocked"],
    ["nothing", { result: "secret" }, "blocked"],
    ["summary", { result: "secret" }, "unenforceable"],
    ["page", { arguments: { limit: 3 }, result: [1, 2, 3, "secret"] }, "too_many_items"],
    ["profile", { error: "secret" }, "handler_failed"],
    ["order", { result: { status: "secret" } }, "service_error"],
  ])("withholds %s with %j", async (tool, more, code) => {
    const message = expect.stringMatching(/^The tool ran, but its result is withheld\. (?!.*secret)/);
    expect(await after(callTo(tool, more))).toEqual({ withheld: true, code, message });
  });

  test("counts against the limit that the call was allowed with, though the task has gone on", async () => {
    const call = callTo("browse", { task_id: "t", arguments: { limit: 5 } });
    const allowed = await before(call);
    expect(allowed.max_items).toBe(2);
    const ran = { ...call, arguments: allowed.arguments };
    expect((await after({ ...ran, result: [1, 2, 3] })).code).toBe("too_many_items");
    await before({ ...call, tool: "sign_in" });
    expect(await after({ ...ran, result: [1, 2] })).toEqual({ withheld: false, result: [1, 2] });
  });

  test("hands on an error that no rule covers, and anything while the policy observes", async () => {
    expect(await after(callTo("search", { error: "no", result: null }))).toEqual({ withheld: false, error: "no" });
    const observed = callTo("profile", { tenant: "trial", result: { pin: 1 } });
    expect(await after(observed)).toEqual({ withheld: false, result: { pin: 1 } });
  });

  test("remembers, and decides nothing", async () => {
    const { tenant, subject, task_id, ...rest } = callTo("order", { task_id: "t", result: { status: "open" } });
    await after({ tenant, subject, task_id, ...rest });
    const { values } = await manager.getTaskMemory({ tenant, subject, task_id });
    expect(values).toEqual([{ name: "status", value: "open" }]);
    expect((await manager.listDecisions({ subject })).decisions).toEqual([]);
  });

  test.each([[{}], [{ result: 1, error: "e" }], [{ result: 1, obligations: [] }]])("refuses %j", async (more) => {
    expect(await after(callTo("profile", more))).toMatchObject({ status: 400, code: "invalid_request" });
  });
});

test.each([
  ["/guard/before", {}],
  ["/guard/after", { error: "e" }],
])("%s needs the scope `decide` for a tenant that exists", async (path, more) => {
  const statusFor = async (as, tenant) =>
    (await service.post(path, callTo("search", { ...more, tenant }), { as })).status;
  const asked = [statusFor("manager", "shop"), statusFor("other", "shop"), statusFor("gateway", "none")];
  expect(await Promise.all(asked)).toEqual([403, 403, 404]);
});
