import { expect, test } from "vitest";
import { usableTools } from "../../src/authoring/access/matrix.js";
import { decide } from "../../src/engine/decide.js";
import { callOf, compiled } from "../support/policies.js";
import { load, picker, randomCall, randomHistory, randomPolicy } from "./random.js";

const POLICIES = Number(process.env.PROPERTY_RUNS ?? 150);

test("no tool is hidden that some call gets allowed or approved for", () => {
  const pick = picker(13);
  const tools = ["db", "mail", "git/push", "git/pull", "svn/push", "else"];
  const seen = { hidden: 0, permitted: 0 };
  for (let run = 0; run < POLICIES; run++) {
    const { document } = randomPolicy(pick);
    const policy = load(document);
    for (let callers = 0; callers < 4; callers++) {
      const { role, ...call } = randomCall(pick);
      const caller = callOf({ ...call, roles: [role, ...pick([[], [], ["ann"], ["bob"], ["abe", "bob"]])] });
      const usable = usableTools({ ...caller, tools }, policy);
      seen.hidden += tools.filter((tool) => policy.tool(tool) && !usable.includes(tool)).length;
      for (let calls = 0; calls < 40; calls++) {
        const { tool, arguments: given } = randomCall(pick);
        const asked = { ...caller, tool, arguments: given };
        const { ruling, budgets } = decide(policy, asked, false, { history: randomHistory(pick) });
        const neverFits = ({ sum, over, amount, max }) => !sum && over === "deny" && Number(amount) > max;
        if (ruling.decision === "deny" || budgets.some(neverFits)) continue;
        seen.permitted++;
        if (!usable.includes(tool)) expect.fail(JSON.stringify({ document, asked, ruling }));
      }
    }
  }
  expect(Math.min(seen.hidden, seen.permitted)).toBeGreaterThan(POLICIES);
});

const policy = compiled({
  tools: {
    read: { effect: "read" },
    remove: { effect: "delete", reversible: true },
    run: { effect: "execute" },
    deploy: { effect: "execute" },
  },
  require_task: false,
  tasks: { lookup: { effects: ["read"] } },
  rules: [
    { id: "ops", decision: "allow", match: { tool: "deploy", role: "ops" }, when: "arguments.env == 'test'" },
    { id: "bot", decision: "deny", match: { tool: "read", actor: "bot" } },
  ],
  data_policies: { remove: { role_policies: [{ role: "guest", action: "block" }] } },
});

test.each([
  [{}, ["read", "remove"]],
  [{ roles: ["dev", "ops"] }, ["read", "remove", "deploy"]],
  [{ roles: ["guest", "ops"] }, ["read", "deploy"]],
  [{ roles: ["Ops"] }, []],
  [{ actor: "bot" }, ["remove"]],
  [{ task_type: "lookup" }, ["read"]],
  [{ task_type: "other" }, []],
])("%j can use %j", (caller, expected) => {
  const tools = ["read", "remove", "run", "deploy", "unknown"];
  expect(usableTools({ ...callOf(caller), tools }, policy)).toEqual(expected);
});
