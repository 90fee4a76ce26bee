// Tools that a policy treats alike are analysed once. Each must still be reported with its own rules and role entries.
import { expect, it } from "vitest";
import { accessMatrix } from "../../src/authoring/access/matrix.js";
import { diffPolicies } from "../../src/authoring/diff/diff.js";
import { load } from "./random.js";

const TOOLS = ["a", "b"];

function denying(when) {
  return load({
    tools: Object.fromEntries(TOOLS.map((tool) => [tool, { effect: "read" }])),
    rules: TOOLS.map((tool) => ({ id: `no-${tool}`, match: { tool }, when, decision: "deny" })),
  });
}

it("names each tool's own rule in the matrix", () => {
  const { rows, cells } = accessMatrix(denying("has(arguments.x)"));
  const rulesOf = (row) => cells[row.cells[0]].outcomes.map(({ rule }) => rule).filter((id) => id?.startsWith("no-"));
  expect(rows.map(rulesOf)).toEqual([["no-a"], ["no-b"]]);
});

it("names each tool's own rule in the diff", () => {
  const { changes } = diffPolicies(denying("has(arguments.x)"), denying("has(arguments.y)"));
  const named = changes.flatMap(({ tool, text }) => text.match(/no-\w/g)?.map((id) => [tool, id]) ?? []);
  expect(named).toEqual([
    ["a", "no-a"],
    ["b", "no-b"],
  ]);
});

const reads = (...tools) => Object.fromEntries(tools.map((tool) => [tool, { effect: "read" }]));
const blocking = (role) => ({ role_policies: [{ role, action: "block" }] });

it("shares a row only between tools that have the same data policy", () => {
  const data_policies = { a: blocking("ann"), b: blocking("bob"), c: blocking("ann") };
  const { roles, rows, cells } = accessMatrix(load({ tools: reads("a", "b", "c", "d"), data_policies }));
  const denied = (row) => roles.filter((_, column) => cells[row.cells[column]].decision === "deny");
  expect(rows.map(denied)).toEqual([["ann"], ["bob"], ["ann"], []]);
});

it("shares changes only between tools that have the same data policy before and after", () => {
  const tools = reads("a", "b", "c", "d");
  const from = load({ tools, data_policies: { a: blocking("ann"), b: blocking("ann"), c: blocking("ann") } });
  const to = load({ tools, data_policies: { b: blocking("ann") } });
  const widened = diffPolicies(from, to).changes.filter(({ direction }) => direction === "widens");
  expect([...new Set(widened.map(({ roles, tool }) => `${roles} ${tool}`))]).toEqual(["ann a", "ann c"]);
});

it("tells tools that no rule names apart by the patterns that they fit", () => {
  const rules = ["git/*", "*/push", "db/get"].map((tool, n) => ({ id: `r${n}`, match: { tool }, decision: "deny" }));
  const { rows, cells } = accessMatrix(load({ tools: reads("db/get", "db/list", "git/log", "hg/push"), rules }));
  const ruleOf = (row) => cells[row.cells[0]].outcomes[0].rule;
  expect(rows.map(ruleOf)).toEqual(["r2", expect.not.stringMatching(/^r\d/), "r0", "r1"]);
});

it.each([
  ["resources", [{ match: "db/pay", sensitivity: "high" }], "sensitivity medium → high"],
  ["internal_domains", ["in.example"], "destination external → internal"],
])("compares the facts of an unedited tool when `%s` is edited", (key, value, change) => {
  const tools = { a: { effect: "send", resource: "db/{table}", destination: { emails: "to" } } };
  const { changes } = diffPolicies(load({ tools }), load({ tools, [key]: value }));
  expect(changes.map(({ text }) => text)).toContainEqual(expect.stringContaining(change));
});
