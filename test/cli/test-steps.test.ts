import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { ExpiringMap, Simulator } from "../../src/authoring/simulator.js";
import { runCli } from "../support/cli.js";
import { callOf, compiled } from "../support/policies.js";
import { startService, tempDir } from "../support/service.js";

const policy = {
  tools: { x: { effect: "read" } },
  budgets: [{ id: "once", per: "task", max_items: 1, window_seconds: 60 }],
};
const step = (decision, more, request) => ({ request: { tool: "x", ...request }, expect: { decision }, ...more });
const cases = [
  { name: "alone", ...step("allow") },
  {
    name: "a window",
    now: "2026-01-01T01:00:00+01:00",
    steps: [step("allow"), step("deny"), step("allow", { now: "2026-01-01T00:01:00Z" })],
  },
  { name: "a dry run", steps: [step("allow", {}, { dry_run: true }), step("allow")] },
  { name: "a retry", steps: [step("allow", {}, { call_id: "a" }), step("allow", {}, { call_id: "a" }), step("deny")] },
  { name: "wrong", steps: [step("allow"), step("allow"), step("allow")] },
];
const cwd = tempDir();
writeFileSync(join(cwd, "t.json"), JSON.stringify(policy));
writeFileSync(
  join(cwd, "t.test.json"),
  JSON.stringify({ defaults: { tenant: "t", subject: "u", arguments: {} }, cases }),
);

test("steps share budgets, cases do not, and a failure names its step", async () => {
  const { code, stdout } = await runCli(["test", "."], { cwd });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/wrong, step 2 of 3\n.*5 cases: 4 passed, 1 failed\n$/s)]);
});

test("against a service, a case with steps is reported as skipped", async ({ onTestFinished }) => {
  const service = await startService({ policies: { "t.json": policy } });
  onTestFinished(() => service.stop());
  const { code, stdout } = await runCli(["test", ".", "--url", service.url, "--junit", "out.xml"], { cwd });
  expect([code, stdout]).toEqual([0, expect.stringContaining("5 cases: 1 passed, 0 failed, 4 skipped")]);
  expect(readFileSync(join(cwd, "out.xml"), "utf8").match(/<skipped\/>/g)).toHaveLength(4);
});

test("the simulator drops what has expired, and nothing else", () => {
  const rules = [{ id: "again", match: { after: { tool: "x" } }, decision: "deny" }];
  const [inForce, simulator] = [compiled({ ...policy, rules }), new Simulator(60)];
  const keep = vi.spyOn(ExpiringMap.prototype, "keep");
  onTestFinished(() => keep.mockRestore());
  const ask = (task, second) =>
    simulator.decide(inForce, callOf({ task_id: `t${task}` }), { now: second * 1000 }).reply.reason.rule;
  for (let second = 0; second < 5000; second++) {
    expect(ask(second, second)).toBe("small-read");
    if (second >= 59) expect(ask(second - 59, second)).toBe("again");
  }
  const maps = [...new Set(keep.mock.contexts)];
  expect(maps).toHaveLength(2);
  expect(maps[0].size + maps[1].size).toBeLessThan(2 * 1024);
  expect(ask(4999, 6000)).toBe("small-read");
});
