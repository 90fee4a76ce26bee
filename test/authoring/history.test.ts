import { expect, test } from "vitest";
import { accessMatrix, usableTools } from "../../src/authoring/access/matrix.js";
import { diffPolicies } from "../../src/authoring/diff/diff.js";
import { compiled, rulingOn } from "../support/policies.js";

const read = { effect: "read" };
const remembering = (value) => ({ ...read, remember: { user: { value } } });
const policyWith = (rule, login = read) =>
  compiled({
    tools: { login, x: read },
    rules: rule ? [{ id: "r", decision: "deny", ...rule, match: { tool: "x", ...rule.match } }] : [],
  });
const after = (tool) => ({ match: { after: { tool } } });
const notAfter = { match: { not_after: { tool: "login" } } };

test.each([after("login"), notAfter, { when: "task.user != subject" }])(
  "under %j the tool stays usable, and the matrix says that it depends on the history",
  (rule) => {
    const policy = policyWith(rule, remembering("result"));
    const { rows, cells } = accessMatrix(policy);
    const cell = cells[rows.find(({ tool }) => tool === "x").cells[0]];
    expect(cell).toMatchObject({ decision: "allow", depends_on: ["history"] });
    expect(cell.outcomes.map(({ rule }) => rule)).toContain("r");
    expect(usableTools({ roles: [""], actor: "", task_type: "", tools: ["x"] }, policy)).toEqual(["x"]);
  },
);

test.each([
  ["adding an `after` deny", [undefined], [after("login")], ["narrows"]],
  ["removing a `not_after` deny", [notAfter], [undefined], ["widens"]],
  ["adding `after` to a deny", [{}], [after("login")], ["widens", "narrows"]],
  ["editing an `after`", [after("login")], [after("x")], ["widens", "may_widen", "may_narrow"]],
  ["turning `after` into `not_after`", [after("login")], [notAfter], ["may_widen", "may_narrow"]],
  ["editing what is remembered", [{}, remembering("result.a")], [{}, remembering("result.b")], ["may_widen"]],
])("the diff of %s", (_, from, to, directions) => {
  const { changes } = diffPolicies(policyWith(...from), policyWith(...to));
  expect([...new Set(changes.map(({ direction }) => direction))]).toEqual(directions);
});

const textsOf = (from, to, tool) =>
  diffPolicies(from, to).changes.flatMap((change) =>
    change.tool === tool ? `${change.direction}: ${change.text}` : [],
  );

test.each([
  ["fits an `after`", [after("login")], "login"],
  ["is tested by an `after`", [after("login")], "x"],
  ["has a condition on the task", [{ when: "has(task.user)" }], "x"],
  ["remembers", [undefined, remembering("result")], "login"],
])("the diff says that a tool which %s needs a `task_id`", (_, edited, tool) => {
  const [without, using] = [policyWith(), policyWith(...edited)];
  expect(textsOf(without, using, tool)).toContain(`narrows: everyone: ${tool} read, needs a \`task_id\``);
  expect(textsOf(using, without, tool)).toContain(`widens: everyone: ${tool} read, can run with no \`task_id\``);
});

test.each([
  ["after", "medium", /^may_widen: .* stops fitting the `after`/],
  ["after", "high", /^may_narrow: .* starts fitting the `after`/],
  ["not_after", "high", /^may_widen: .* starts fitting the `not_after`/],
])("the diff says what a raised sensitivity does to `%s: %s`", (key, sensitivity, expected) => {
  const rule = { match: { [key]: { sensitivity } } };
  const [from, to] = ["medium", "high"].map((level) => policyWith(rule, { ...read, sensitivity: level }));
  expect(textsOf(from, to, "login")).toContainEqual(expect.stringMatching(expected));
});

test.each([
  ["deny", ["login"]],
  ["approval_required", ["login", "x"]],
  ["allow", ["login", "x"]],
])("`or_no_task` on a rule that says %s changes only which calls need a `task_id`", (decision, tools) => {
  const [absent, off, on] = [undefined, false, true].map((or_no_task) =>
    policyWith({ decision, match: { after: { tool: "login", or_no_task } } }),
  );
  const texts = (from, to) => diffPolicies(from, to).changes.map(({ direction, text }) => `${direction}: ${text}`);
  expect([...texts(absent, off), ...texts(off, absent)]).toEqual([]);
  expect(texts(absent, on)).toEqual(tools.map((tool) => `widens: everyone: ${tool} read, can run with no \`task_id\``));
  expect(texts(on, off)).toEqual(tools.map((tool) => `narrows: everyone: ${tool} read, needs a \`task_id\``));
});

test("a later rule that needs a `task_id` does not hide that `or_no_task` lets a call past it", () => {
  const [off, on] = [false, true].map((or_no_task) =>
    compiled({
      tools: { x: read },
      rules: [
        { id: "first", decision: "allow", match: { after: { tool: "login", or_no_task } } },
        { id: "second", decision: "deny", match: { after: { tool: "logout" } } },
      ],
    }),
  );
  expect(textsOf(off, on, "x")).toEqual(["may_widen: everyone: x read, can run with no `task_id`"]);
  expect(diffPolicies(on, off).widens).toBe(false);
});

const reading = { id: "reading", decision: "allow", match: { role: "ann", after: { tool: "login" } } };
const plain = (more) => ({ id: "plain", decision: "allow", ...more });
const small = (limit) => plain({ when: `arguments.n < ${limit}` });

test.each([
  ["moved", [reading, plain()], [plain(), reading], true],
  ["added", [reading], [plain({ max_items: 20 }), reading], true],
  ["added for another role", [reading], [plain({ match: { role: "bob" } }), reading], false],
  ["added for other calls", [reading], [plain({ match: { sensitivity: "high" } }), reading], false],
  ["renamed", [plain(), reading], [plain({ id: "other" }), reading], false],
  ["narrowed", [plain(), reading], [plain({ match: { role: "ann" } }), reading], false],
  ["widened by its match", [plain({ match: { actor: "bot" } }), reading], [plain(), reading], true],
  ["widened by its condition", [small(5), reading], [small(50), reading], true],
  ["narrowed by its condition", [small(50), reading], [small(5), reading], false],
  ["renamed and widened", [small(5), reading], [{ ...small(50), id: "other" }, reading], true],
  ["widened by its cap", [plain({ max_items: 2 }), reading], [plain({ max_items: 5 }), reading], true],
])("the diff knows if a rule that is %s takes calls before one that needs a `task_id`", (_, before, after, gains) => {
  const [from, to] = [before, after].map((rules) =>
    compiled({ tools: { x: { ...read, count: { items: "ids" } } }, rules }),
  );
  const call = { tool: "x", role: "ann", arguments: { n: 10, ids: [1, 2, 3] } };
  const runs = (policy) => rulingOn(policy, call).decision === "allow";
  expect(!runs(from) && runs(to)).toBe(gains);
  expect(textsOf(from, to, "x").includes("may_widen: everyone: x read, can run with no `task_id`")).toBe(gains);
});

test("a role that only an `after` names cannot be spelled another way", () => {
  const policy = policyWith({ match: { after: { role: "admin" } } });
  expect(rulingOn(policy, { tool: "login", role: "Admin", task_id: "k" }).reason.code).toBe("role_near_miss");
});
