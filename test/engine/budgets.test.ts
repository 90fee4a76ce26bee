import { describe, expect, test } from "vitest";
import { accessMatrix, usableTools } from "../../src/authoring/access/matrix.js";
import { diffPolicies } from "../../src/authoring/diff/diff.js";
import { Simulator } from "../../src/authoring/simulator.js";
import { add, remainder } from "../../src/base/decimals.js";
import { faultText } from "../../src/base/errors.js";
import { checkBudgets } from "../../src/engine/budgets.js";
import { decide } from "../../src/engine/decide.js";
import { callOf, checked, compiled, rulingOn } from "../support/policies.js";

const write = { effect: "write", reversible: true };
const tools = {
  x: write,
  rows: { ...write, count: { items: "ids" }, resource: "db/{table}" },
  orders: { ...write, count: { items: "ids" }, resource: "orders/{ids}" },
  file: { ...write, resource: "{path?}" },
};
const allowAll = [{ id: "all", decision: "allow" }];
const documentOf = (budget, more) => ({
  tools,
  rules: allowAll,
  budgets: [budget].flat().map((one, index) => ({ id: `b${index}`, per: "subject", window_seconds: 60, ...one })),
  ...more,
});
const policyOf = (budget, more) => compiled(documentOf(budget, more));

/** A function from a call's arguments to its outcome, in which each call sees what the earlier ones spent. */
function spender(budget, tool = "x", more = {}) {
  const [policy, simulator] = [policyOf(budget, more), new Simulator()];
  return (args, { approved, now = 0, ...fields } = {}) =>
    simulator.decide(policy, callOf({ tool, arguments: args, ...fields }), {
      now,
      verdict: approved ? "approved" : undefined,
    });
}
const decisionsOf = (ask, calls) => calls.map((args) => ask(args).reply.decision).join(" ");

describe("a sum", () => {
  test.each([
    [0.1, 0.2, "0.3"],
    [1e21, 1e-7, "1000000000000000000000.0000001"],
    [1.5e-7, 0, "0.00000015"],
    [99.95, 0.05, "100"],
    [0, 0, "0"],
    [5e-324, 1, `1.${"0".repeat(323)}5`],
    [999_999_999_999_999, 999_999_999_999_999, "1999999999999998"],
    [Number.MAX_SAFE_INTEGER, 2, "9007199254740993"],
  ])("of %s and %s is exact", (a, b, total) => {
    expect(add(String(a), String(b))).toBe(total);
    expect(Number(remainder(total, String(a)))).toBe(b);
  });

  test("fits 0.1 and 0.2 under 0.3, and nothing more", () => {
    const calls = [0.1, 0.2, 1e-300, 0].map((amount) => ({ amount }));
    expect(decisionsOf(spender({ sum: "amount", max: 0.3 }), calls)).toBe("allow allow deny allow");
  });

  test("adds up a list, and says what is left without the call's amount", () => {
    const ask = spender({ sum: "lines[].price", max: 10 });
    ask({ lines: [{ price: 1.1 }, { price: 2.2 }] });
    expect(ask({ lines: [{ price: 77 }] }).reply.reason).toEqual({
      code: "budget_exceeded",
      budget: "b0",
      message: "The budget `b0` has 6.7 of its 10 in `lines[].price` left for this subject",
      hint: "Waiting does not help a call of over 10 in `lines[].price`; ask for less",
      retry_after_seconds: 60,
    });
  });

  test.each([
    ["amount", {}, "is absent"],
    ["amount", { amount: null }, "is absent"],
    ["amount", { amount: -0.01 }, "is negative"],
    ["amount", { amount: "5" }, "is not a number"],
    ["amount", { amount: [5] }, "is not a number"],
    ["amount", { amount: 1, Amount: 900 }, "another spelling"],
    ["a[]", { a: [] }, "is absent"],
    ["a[]", { a: [1, null] }, "is absent"],
    ["a[]", { a: [9, -9] }, "is negative"],
    ["a[].b", { a: [{ b: 1 }, {}] }, "is absent"],
    ["a[]", { a: Array(10_000 + 1).fill(0) }, "has over 10000 values"],
  ])("of %s is unclassifiable in case %#", (sum, args, cause) => {
    expect(spender({ sum, max: 10 })(args).reply).toMatchObject({
      decision: "deny",
      reason: { code: "unclassifiable", message: expect.stringContaining(cause) },
    });
  });

  test("has other buckets than a count, or a sum of another argument", () => {
    const call = callOf({ arguments: { a: 1, b: 1 } });
    const budgets = [{ max_items: 5 }, { sum: "a", max: 5 }, { sum: "b", max: 5 }, { sum: "b", max: 9 }];
    const keys = budgets.map((budget) => decide(policyOf(budget), call).budgets[0].keys[0]);
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 1, 2, 2]);
  });
});

describe("a budget for each resource", () => {
  const once = { per: "resource", max_items: 1 };

  test("charges one item to each resource that a list names, or charges none", () => {
    const calls = [[1, 2], [3, 2], [3], [4, 4]].map((ids) => ({ ids }));
    expect(decisionsOf(spender(once, "orders"), calls)).toBe("allow deny allow deny");
  });

  test("charges the whole count to a resource that holds the items", () => {
    const calls = ["a", "b", "a"].map((table) => ({ table, ids: [1, 2] }));
    expect(decisionsOf(spender({ ...once, max_items: 3 }, "rows"), calls)).toBe("allow allow deny");
  });

  test("holds across callers and tasks, until its window ends", () => {
    const ask = spender(once, "orders");
    const others = [{}, { subject: "v", actor: "a", task_id: "t" }, { tenant: "other" }, { now: 60_000 }];
    const decisions = others.map((fields) => ask({ ids: [1] }, fields).reply.decision);
    expect(decisions).toEqual(["allow", "deny", "allow", "allow"]);
  });

  test.each(["a//café/", "./a/café", "A/CAFÉ", "a/cafe\u0301", "a\\café"])("takes %s for a/café", (path) => {
    expect(decisionsOf(spender(once, "file"), [{ path: "a/café" }, { path }])).toBe("allow deny");
  });

  test("counts the tables of SQL, unless they are not all known", () => {
    const ask = spender(once, "db", { tools: { db: { sql: { argument: "q", dialect: "sqlite" } } } });
    const codes = ["select * from a limit 1", "select * from A limit 1", "select mystery()"].map(
      (q) => ask({ q }).reply.reason.code,
    );
    expect(codes).toEqual(["rule", "budget_exceeded", "unclassifiable"]);
  });

  test("gives calls with no resource one bucket", () => {
    expect(decisionsOf(spender(once, "file"), [{}, { path: "a" }, {}])).toBe("allow allow deny");
  });
});

describe("a call over a cap that needs approval", () => {
  const soft = { sum: "n", max: 5, over: "approval_required" };

  test("is denied by another budget all the same", () => {
    const { reason, decision } = spender([soft, { sum: "n", max: 8 }])({ n: 9 }, { approved: true }).reply;
    expect([decision, reason.budget]).toEqual(["deny", "b1"]);
  });

  test("fills the budget if its count is unbounded", () => {
    const ask = spender({ max_items: 5, over: "approval_required" }, "rows");
    expect(ask({ table: "a", ids: [] }, { approved: true }).reply.decision).toBe("approval_required");
    expect(ask({ table: "a", ids: [1] }).reply.reason.message).toContain("has 0 of its 5 items");
  });

  test.each([
    [{}, { decision: "allow" }, {}],
    [{ confirm: true }, { decision: "allow" }, { confirm: true }],
    [{}, { decision: "approval_required", confirm: true }, {}],
    [{ confirm: true }, { decision: "approval_required" }, { confirm: true }],
    [{ confirm: true }, { decision: "approval_required", approvers: "ana" }, { approvers: ["ana"] }],
  ])("under %j and the rule %j has the terms %j", (top, rule, terms) => {
    const { outcome, reply } = spender(soft, "x", { ...top, rules: [{ id: "r", ...rule }] })({ n: 6 });
    const { approvalTerms } = checkBudgets(outcome, undefined, 0).outcome;
    expect([approvalTerms, reply.reason.budget, reply.obligations]).toEqual([terms, "b0", [{ type: "approval" }]]);
  });
});

describe("for an author", () => {
  const x = { match: { tool: "x" } };

  test("`explain` names each budget", () => {
    const { trace } = rulingOn(
      policyOf({ sum: "n", max: 5, over: "approval_required" }),
      { arguments: { n: 3 } },
      true,
    );
    expect(trace.at(-1)).toEqual({
      step: "budget",
      name: "b0",
      message: "charges the argument `n` to a cap of 5 for each subject in 60 s; a call over it needs approval",
    });
  });

  test.each([
    ["errors", {}, "needs `max_items`, or `sum` and `max`"],
    ["errors", { sum: "n" }, "needs `max`"],
    ["errors", { max: 5 }, "needs `sum`"],
    ["errors", { sum: "n", max: 5, max_items: 5 }, "cannot go with `sum`"],
    ["errors", { sum: "n", max: 0 }, "must be over 0"],
    ["errors", { sum: "n[0]", max: 5 }, "is not an argument path"],
    ["warnings", { ...x, sum: "arguments.n", max: 5 }, "write `n`"],
    ["warnings", { sum: "n", max: 5 }, "a call of any tool is denied unless it has `n`"],
    ["warnings", { ...x, per: "resource", max_items: 1 }, "the calls of `x` name no `resource`"],
    ["warnings", { match: { tool: "tree" }, per: "resource", max_items: 1 }, "a recursive call of `tree`"],
  ])("the %s of %j say: %s", (kind, budget, message) => {
    const withTree = { ...tools, tree: { ...tools.file, recursive: true } };
    const faults = checked(documentOf(budget, { tools: withTree }))[kind];
    expect(faults.map(faultText)).toEqual([expect.stringContaining(message)]);
  });

  test.each([
    ["x", { sum: "n", max: 5 }, ["allow 1", "deny 1 `n` is over 5"]],
    ["rows", { max_items: 2, over: "approval_required" }, ["allow 2", "approval_required unbounded"]],
    ["rows", { per: "resource", max_items: 2 }, ["allow 2", "deny unbounded"]],
  ])("the matrix of %s under %j", (tool, budget, expected) => {
    const { rows, cells } = accessMatrix(policyOf(budget));
    const { outcomes } = cells[rows.find((row) => row.tool === tool).cells[0]];
    expect(outcomes.map(({ decision, max_items, when }) => [decision, max_items, ...when].join(" "))).toEqual(expected);
  });

  test("a tool whose every call is over a cap is usable only if it can be approved", () => {
    const question = { roles: [""], actor: "", task_type: "", tools: ["x"] };
    const usable = (over) =>
      usableTools(question, policyOf({ max_items: 1, over }, { tools: { x: { ...write, count: 2 } } }));
    expect([usable("deny"), usable("approval_required")]).toEqual([[], ["x"]]);
  });

  const sum = { sum: "n", max: 5 };
  const soft = { ...sum, over: "approval_required" };
  test.each([
    [sum, { ...sum, max: 5.5 }, {}, "widens", "max 5 → 5.5"],
    [sum, soft, {}, "widens", "over deny → approval_required"],
    [soft, sum, {}, "narrows", "over approval_required → deny"],
    [{ max_items: 5 }, sum, {}, "may_widen", "counts items → `n`"],
    [soft, soft, { confirm: true }, "widens", "confirm false → true"],
  ])("the diff of %j and %j", (from, to, more, direction, text) => {
    const { changes } = diffPolicies(policyOf(from), policyOf(to, more));
    expect(changes).toMatchObject([{ direction, text: expect.stringContaining(text) }]);
  });
});
