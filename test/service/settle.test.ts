// The service and a replay call the same `settle`, so the policy in force must explain every decision that it made.
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { Replay } from "../../src/authoring/replay/replay.js";
import { ShieldClient } from "../../src/client/client.js";
import { runCli } from "../support/cli.js";
import { DATABASES, newDatabaseUrl } from "../support/databases.js";
import { startService, tempDir, writeDocument } from "../support/service.js";
import { tenantPolicy } from "../support/state.js";

const write = { effect: "write", reversible: true };
const budget = (tool, more) => ({
  id: tool,
  match: { tool },
  per: "subject",
  max_items: 1,
  window_seconds: 50,
  ...more,
});
const POLICY = {
  record_requests: true,
  confirm: true,
  tools: {
    secret: { effect: "read", sensitivity: "high" },
    login: { effect: "read", remember: { user: { value: "result.user" } } },
    ...Object.fromEntries(["send", "once", "own", "hard", "soft", "drop"].map((name) => [name, write])),
  },
  rules: [
    { id: "leak", match: { tool: "send", after: { sensitivity: "high" } }, decision: "deny" },
    { id: "once", match: { tool: "once", after: { tool: "once" } }, decision: "deny" },
    { id: "own", match: { tool: "own" }, when: "task.user != arguments.n", decision: "deny" },
    { id: "drop", match: { tool: "drop" }, decision: "approval_required" },
  ],
  budgets: [
    budget("hard"),
    budget("soft", { over: "approval_required" }),
    budget("drop", { max_items: 2 }),
    budget("send", { max_items: 3 }),
  ],
};

const some = (...values) => fc.constantFrom(...values);
const step = fc.record({
  tool: some(...Object.keys(POLICY.tools)),
  n: some(1, 2),
  task_id: some("a", "a", "b"),
  waitSeconds: some(0, 0, 0, 1, 20, 45, 130),
  /** Sends again the request that came this many steps earlier, with its `call_id`. */
  retries: some(0, 0, 0, 1, 1, 2),
  as: some("one", "one", "two"),
  flags: some({}, {}, {}, { asks_user: true }, { cannot_meet: ["approval", "remember"] }, { dry_run: true }),
  verdict: some("approve", "approve", "reject", undefined),
});
const keys = [
  ...["one", "two"].map((name) => ({ name, scopes: ["decide"] })),
  { name: "boss", scopes: ["approve", "audit"] },
];

afterEach(() => vi.useRealTimers());

test.each(DATABASES)("on %s, replaying the policy in force on generated traffic changes nothing", async (kind) => {
  const env = { SHIELD_DATABASE_URL: await newDatabaseUrl(kind), SHIELD_TASK_TTL_SECONDS: "60" };
  const service = await startService({ policies: { "t.json": POLICY }, keys, env });
  vi.useFakeTimers({ toFake: ["Date"] });
  const seen = new Set();
  const chats = fc.sample(fc.array(step, { minLength: 24, maxLength: 24 }), { seed: 2026, numRuns: 20 });
  for (const [chat, steps] of chats.entries()) {
    const sent = [];
    for (const { tool, n, task_id, waitSeconds, retries, as, flags, verdict } of steps) {
      vi.setSystemTime(Date.now() + waitSeconds * 1000);
      const fresh = { tenant: "t", subject: `u${chat}`, task_id, tool, arguments: { n } };
      const [call, more] = (retries && sent.at(-retries)) || [fresh, { ...flags, call_id: `${chat} ${sent.length}` }];
      sent.push([call, more]);
      const ask = async () => (await service.post("/decide", { ...call, ...more }, { as })).body;
      const { reason, approval, action_digest, decision, dry_run } = await ask();
      seen.add(reason.code);
      if (decision === "allow" && !dry_run) await service.post("/remember", { ...call, result: { user: n } }, { as });
      if (approval?.status !== "pending" || !verdict) continue;
      await service.post(`/approvals/${approval.id}/${verdict}`, { action_digest }, { as: "boss" });
      seen.add((await ask()).reason.code);
    }
  }
  vi.useRealTimers();

  const client = new ShieldClient({ url: service.url, key: "key-boss" });
  const replay = new Replay(tenantPolicy(POLICY));
  for (let cursor; cursor !== null; ) {
    const page = await client.listRecordedRequests({ tenant: "t", cursor, limit: 200 });
    for (const record of page.requests) replay.add(record);
    cursor = page.next_cursor;
  }
  await service.stop();
  expect(replay.tally.report()).toMatchObject({ changes: [], skipped: 0 });
  expect(replay.tally.replayed).toBeGreaterThan(400);
  const codes = ["approved", "approval_rejected", "user_asked", "budget_exceeded", "unenforceable", "condition_error"];
  expect([...seen]).toEqual(expect.arrayContaining(codes));
});

/** Sends each step's call, or its `result`, after its `waitMs`. Gives the decisions and what was recorded. */
async function record(policy, steps) {
  const service = await startService({ policies: { "t.json": policy }, keys, env: { SHIELD_TASK_TTL_SECONDS: "60" } });
  vi.useFakeTimers({ toFake: ["Date"] });
  const decisions = [];
  for (const { waitMs = 0, ...step } of steps) {
    vi.setSystemTime(Date.now() + waitMs);
    const body = { tenant: "t", subject: "u", task_id: "k", arguments: { n: 1 }, ...step };
    decisions.push((await service.post(step.result ? "/remember" : "/decide", body, { as: "one" })).body.decision);
  }
  const client = new ShieldClient({ url: service.url, key: "key-boss" });
  const { requests } = await client.listRecordedRequests({ tenant: "t" });
  vi.useRealTimers();
  await service.stop();
  return { decisions, requests };
}

function replayed(policy, requests) {
  const replay = new Replay(tenantPolicy(policy));
  for (const request of requests) replay.add(request);
  return replay.tally.report();
}

test("a replay keeps a task alive from its last result, as the service does", async () => {
  const { decisions, requests } = await record(POLICY, [
    { tool: "login" },
    { tool: "login", result: { user: 1 }, waitMs: 45_000 },
    { tool: "own", waitMs: 45_000 },
  ]);
  expect(decisions).toEqual(["allow", undefined, "allow"]);
  expect(replayed(POLICY, requests)).toMatchObject({ replayed: 2, changes: [], skipped: 0 });
});

test("a trusted result keeps a task alive in a replay, even if it holds nothing", async () => {
  const tools = { ...POLICY.tools, find: { effect: "read", trusts: "all" }, mail: { ...write, targets: ["to"] } };
  const policy = { ...POLICY, tools };
  const { decisions, requests } = await record(policy, [
    { tool: "secret" },
    { tool: "find" },
    { tool: "find", result: [], waitMs: 45_000 },
    { tool: "send", waitMs: 45_000 },
  ]);
  expect(decisions.at(-1)).toBe("deny");
  expect(replayed(policy, requests)).toMatchObject({ replayed: 3, changes: [], skipped: 0 });
});

test("a replay keeps a task that the service still had because its commit was slow", async () => {
  const { decisions, requests } = await record(POLICY, [{ tool: "secret" }, { tool: "send", waitMs: 60_500 }]);
  expect(decisions).toEqual(["allow", "deny"]);
  requests[0].time = new Date(Date.parse(requests[0].time) - 500).toISOString();
  expect(replayed(POLICY, requests)).toMatchObject({ replayed: 2, changes: [], skipped: 0 });
});

test("a replay does not bring back a task that a call has found expired", async () => {
  const { decisions, requests } = await record(POLICY, [
    { tool: "secret" },
    { tool: "drop", waitMs: 61_000 },
    { tool: "send" },
  ]);
  expect(decisions).toEqual(["allow", "approval_required", "allow"]);
  // A verdict on targets would have started a new history, and is not recorded.
  requests[2].task_revision = 1;
  expect(replayed(POLICY, requests)).toMatchObject({ replayed: 3, changes: [], skipped: 0 });
});

test("`replay --file` and `test` end a task after `SHIELD_TASK_TTL_SECONDS`", async () => {
  const [dir, old] = [tempDir(), `${tempDir()}/old.json`];
  const call = (tool) => ({ tenant: "t", subject: "u", task_id: "k", tool, arguments: {} });
  const steps = [
    ["secret", "2026-05-01T10:00:00Z"],
    ["send", "2026-05-01T10:05:00Z"],
  ];
  writeDocument(`${dir}/t.json`, POLICY);
  writeDocument(old, { tools: POLICY.tools });
  writeDocument(`${dir}/calls.jsonl`, steps.map(([tool, time]) => JSON.stringify({ ...call(tool), time })).join("\n"));
  const args = ["replay", `${dir}/t.json`, "--file", `${dir}/calls.jsonl`, "--against", old, "--fail-on-change"];
  const cases = [
    { name: "late", steps: steps.map(([tool, now]) => ({ now, request: call(tool), expect: { decision: "allow" } })) },
  ];
  writeDocument(`${dir}/t.test.yaml`, { cases });
  for (const command of [args, ["test", dir]]) {
    const runs = [await runCli(command), await runCli(command, { env: { SHIELD_TASK_TTL_SECONDS: "60" } })];
    expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual([
      [1, ""],
      [0, ""],
    ]);
  }
});
