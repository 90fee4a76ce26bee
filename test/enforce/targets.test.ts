// Targets through the service and each enforcer.
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Replay } from "../../src/authoring/replay/replay.js";
import { ShieldClient } from "../../src/client/index.js";
import { DATABASES, startReplicas } from "../support/databases.js";
import { compiled } from "../support/policies.js";
import { startService, until } from "../support/service.js";
import { ALLOW, CALLER, openProxy, openSession, said } from "./proxy/support.js";

const policy = {
  confirm: true,
  tools: {
    mail: { effect: "send", destination: "external", targets: ["to"] },
    contacts: { effect: "read", trusts: ["email"] },
  },
  rules: [
    { id: "who", match: { targets: "unknown" }, decision: "approval_required" },
    { id: "rest", decision: "allow" },
  ],
};
const policies = { "shop.json": policy };
const keys = [
  { name: "gateway", scopes: ["decide"] },
  { name: "relay", scopes: ["decide", "relay"] },
  { name: "boss", scopes: ["approve", "audit"] },
];
const PROMPT = "Tell ann@shop.example about the marmalade";

describe.each(DATABASES)("on %s", (kind) => {
  let all;
  beforeAll(async () => ({ all } = await startReplicas(kind, { policies, keys })));
  afterAll(() => Promise.all(all.map(({ stop }) => stop())));
  let turn = 0;
  const post = (path, body, as = "gateway") => all[turn++ % all.length].post(path, body, { as });
  const get = async (path, as = "boss") => (await all[0].get(path, { as })).body;
  const mail = async (task_id, args, prompt = PROMPT) =>
    (await post("/decide", { ...CALLER, task_id, tool: "mail", arguments: args, prompt })).body;

  test("a trusted result counts in its own task, also for a call that is decided on a worker", async () => {
    const result = [{ email: "bo@shop.example", name: "eve@x.example" }];
    expect((await post("/remember", { ...CALLER, task_id: "a", tool: "contacts", arguments: {}, result })).status).toBe(
      200,
    );
    const padding = Array(20_000).fill(0);
    for (const more of [{}, { padding }]) {
      const standing = async (task, to) => (await mail(task, { to, ...more })).action.targets;
      expect(await standing("a", ["ann@shop.example", "bo@shop.example"])).toBe("known");
      expect([await standing("a", "eve@x.example"), await standing("b", "bo@shop.example")]).toEqual([
        "unknown",
        "unknown",
      ]);
    }
  });

  test("an approver sees the unknown targets and never the prompt, and a yes lasts", async () => {
    const args = { to: ["ann@shop.example", "eve@x.example"] };
    const { approval, action_digest, reason, decision_id } = await mail("c", args);
    expect(JSON.stringify([reason, await get(`/approvals/${approval.id}`, "gateway")])).not.toContain("eve@");
    const card = await get(`/approvals/${approval.id}`);
    expect(card.unknown_targets).toEqual(["eve@x.example"]);
    expect(JSON.stringify([card, await get(`/decisions/${decision_id}`)])).not.toContain("marmalade");

    await post(`/approvals/${approval.id}/approve`, { action_digest }, "boss");
    expect((await mail("c", args, `${PROMPT} and eve`)).reason.code).toBe("approved");
    expect(await mail("c", { to: "eve@x.example" })).toMatchObject({ decision: "allow", action: { targets: "named" } });
  });

  test("a yes names its targets at once, and the approved call still uses its approval", async () => {
    for (const [task, more] of Object.entries({ small: {}, large: { padding: Array(20_000).fill(0) } })) {
      const standing = async (to) => (await mail(task, { to, text: "Hi", ...more })).action.targets;
      for (const [to, verdict] of Object.entries({ "yes@x.example": "approve", "no@x.example": "reject" })) {
        const { approval, action_digest } = await mail(task, { to, ...more });
        const { body } = await post(`/approvals/${approval.id}/${verdict}`, { action_digest }, "boss");
        expect(body).not.toHaveProperty("covers");
      }
      expect([await standing("YES@x.example"), await standing("no@x.example")]).toEqual(["named", "unknown"]);
      const repeat = async () => (await mail(task, { to: "yes@x.example", ...more })).reason;
      expect([(await repeat()).code, (await repeat()).rule]).toEqual(["approved", "rest"]);
    }
  });

  test("a gateway that cannot report results is not denied, and its reply names no target", async () => {
    const evaluate = async (id, args) => {
      const subject = { type: "user", id: "sam", properties: { role: null } };
      const action = { name: "tools/call", properties: { arguments: args } };
      const request = { subject, action, resource: { type: "tool", id }, context: { tenant: "shop", task_id: "e" } };
      return (await post("/access/v1/evaluation", request)).body;
    };
    expect((await evaluate("contacts", {})).decision).toBe(true);
    const refused = await evaluate("mail", { to: "eve@x.example" });
    expect([refused.decision, JSON.stringify(refused).includes("eve@")]).toEqual([false, false]);
  });

  test("`/guard` takes the prompt and the result, and warns the subject", async () => {
    const call = { ...CALLER, task_id: "f", prompt: PROMPT, can_confirm: true };
    const lookUp = { ...call, tool: "contacts", arguments: {} };
    expect((await post("/guard/before", lookUp, "relay")).body).toMatchObject({ run: true, checks_result: true });
    await post("/guard/after", { ...lookUp, result: { email: "bo@shop.example" } }, "relay");
    const to = ["ann@shop.example", "bo@shop.example", "eve@x.example"];
    const { body } = await post("/guard/before", { ...call, tool: "mail", arguments: { to } }, "relay");
    expect(body.confirm.warning).toContain('did not write "eve@x.example".');
    expect(body.message).not.toContain("eve@");
  });

  test("a gateway may send the call with its prompt to every route that takes a call", async () => {
    const call = { ...CALLER, task_id: "g", tool: "contacts", arguments: {}, prompt: PROMPT };
    const { token } = (await post("/decide", { ...call, issue_token: true })).body;
    expect((await post("/verify", { ...call, token })).body.valid).toBe(true);
    await post("/remember", { ...call, result: { email: "bo@shop.example" } });
    expect((await mail("g", { to: "bo@shop.example" })).action.targets).toBe("known");
  });

  test("a prompt holds 64 KiB", async () => {
    expect((await mail("d", {}, "é".repeat(32 * 1024))).decision).toBe("allow");
    expect((await mail("d", {}, "é".repeat(32 * 1024 + 1))).errors).toMatchObject([{ path: "prompt" }]);
  });
});

test("the guard sends the prompt, warns of unknown targets, and gives a result that it could not report", async () => {
  const service = await startService({ policies });
  onTestFinished(() => service.stop());
  const client = new ShieldClient({ url: service.url, timeoutMs: 30_000 });
  const caller = () => ({ ...CALLER, prompt: PROMPT });
  const confirm = vi.fn(() => "declined");
  const mail = client.guard(() => "sent", { tool: "mail", caller, confirm });
  const contacts = client.guard(({ email }) => ({ email }), { tool: "contacts", caller });

  await contacts({ email: "bo@shop.example" });
  expect(await mail({ to: ["ann@shop.example", "bo@shop.example"] })).toBe("sent");
  client.remember = () => Promise.reject(new Error("away"));
  expect(await contacts({ email: "cy\u202e" })).toEqual({ email: "cy\u202e" });
  const error = await mail({ to: "cy\u202e", body: "evil.com" }).catch((thrown) => thrown);
  expect(error.message).not.toMatch(/cy\u202e|evil/);
  expect(confirm.mock.calls[0][0]).toMatchObject({
    unknownTargets: ["cy\u202e", "evil.com"],
    warning: expect.stringMatching(/did not write "cy\\u\{202e\}", "evil.com".*for this tool until the task ends/),
  });
});

test("the guard sends the newest words of a chat that has grown past the prompt's limit", async () => {
  const service = await startService({ policies });
  onTestFinished(() => service.stop());
  const prompt = `Tell bo@shop.example${" café".repeat(20_000)} ${PROMPT}`;
  const options = { tool: "mail", caller: () => ({ ...CALLER, prompt }), approvalWaitSeconds: 0 };
  const mail = new ShieldClient({ url: service.url, timeoutMs: 30_000 }).guard(() => "sent", options);
  expect(await mail({ to: "ann@shop.example" })).toBe("sent");
  await expect(mail({ to: "bo@shop.example" })).rejects.toMatchObject({ code: "approval_pending" });
});

test("the proxy trusts a task's output, and asks once about an unknown target", async () => {
  const proxy = await openProxy(policy);
  onTestFinished(() => proxy.backend.close());
  const session = openSession(proxy);
  const sent = { result: said("sent") };
  await session.ask("initialize", { capabilities: { elicitation: {} } }, { result: {} });
  await session.ask("tools/call", { name: "contacts", task: {} }, { result: { task: { taskId: "a" } } });
  await session.ask("tasks/result", { taskId: "a" }, { result: said('{"email":"bo@shop.example"}') });
  const call = (to) => ({ name: "mail", arguments: { to } });
  expect(await session.ask("tools/call", call("bo@shop.example"), sent)).toMatchObject(sent);

  const question = await session.ask("tools/call", call("eve@x.example"));
  expect(question.params.message).toMatch(/did not write "eve@x.example".*until the task ends/);
  session.client({ id: question.id, result: ALLOW });
  await session.server({ id: (await session.atServer()).id, ...sent });
  await session.atClient();
  expect(await session.ask("tools/call", call("eve@x.example"), sent)).toMatchObject(sent);
});

test("the proxy tells the operator of a task whose memory is full", async () => {
  const tools = { get: { effect: "read", remember: { text: { key: "arguments.id", value: "result" } } } };
  const proxy = await openProxy({ tools });
  onTestFinished(() => proxy.backend.close());
  const error = vi.spyOn(proxy.logger, "error");
  const session = openSession(proxy);
  const result = said("x".repeat(900_000));
  for (let id = 0; id < 10; id++) await session.ask("tools/call", { name: "get", arguments: { id } }, { result });
  expect(error).toHaveBeenCalledWith({ task_id: "t" }, expect.stringContaining("--task-id"));
});

test("only recorded requests keep the prompt, and a replay decides from it", async () => {
  const service = await startService({ policies: { "shop.json": { ...policy, record_requests: true } } });
  onTestFinished(() => service.stop());
  const lookUp = { ...CALLER, tool: "contacts", arguments: {} };
  await service.post("/decide", lookUp);
  await service.post("/remember", { ...lookUp, result: { email: "bo@shop.example" } });
  for (const to of ["ann@shop.example", "bo@shop.example"]) {
    await service.post("/decide", { ...CALLER, tool: "mail", arguments: { to }, prompt: PROMPT });
  }
  const toEve = { ...CALLER, tool: "mail", arguments: { to: "eve@x.example" } };
  const { approval, action_digest } = (await service.post("/decide", toEve)).body;
  await service.post(`/approvals/${approval.id}/approve`, { action_digest });
  await service.post("/decide", { ...toEve, arguments: { ...toEve.arguments, text: "Before the approved call" } });
  await service.post("/decide", toEve);
  const requests = await until(async () => {
    const { body } = await service.get("/requests?tenant=shop");
    return body.requests.length === 7 && body.requests;
  });
  const changesUnder = (draft) => {
    const replay = new Replay(compiled(draft));
    for (const record of requests.toSorted((a, b) => a.id.localeCompare(b.id))) replay.add(record);
    return replay.tally.report().changes;
  };
  expect(changesUnder(policy)).toEqual([]);
  const trustingNothing = { ...policy, tools: { ...policy.tools, contacts: { effect: "read" } } };
  expect(changesUnder(trustingNothing)).toMatchObject([{ tool: "mail", to: "approval_required", count: 1 }]);
  expect(JSON.stringify([service.logs, (await service.get("/audit")).body])).not.toContain("marmalade");
});
