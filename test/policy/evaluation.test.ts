import { describe, expect, it } from "vitest";
import { compiled, rulingOn, toolUnder } from "../support/policies.js";

describe("a condition", () => {
  function outcome(when, args, fields) {
    const { reason } = toolUnder({ effect: "read" }, { rules: [{ id: "r", decision: "deny", when }] })(args, fields);
    return reason.code === "rule" ? reason.rule === "r" : reason.code;
  }

  it.each([
    ["arguments.n > 500", { n: 500.01 }, true],
    ["arguments.n == 5 && arguments.n + 1.0 == 6", { n: 5 }, true],
    ["arguments.n > 500", { n: "600" }, "condition_error"],
    ["arguments.n > 500", { n: [600] }, "condition_error"],
    ["arguments.n > 500", { n: null }, "condition_error"],
    ["arguments.n > 500", {}, "condition_error"],
    ["arguments.n", { n: "true" }, "condition_error"],
    ["has(arguments.n)", { n: null }, false],
    ["arguments.n == true", { n: "true" }, false],
    ["arguments.n * 2 > 1", { n: 1 }, "condition_error"],
    ["has(arguments.constructor) || 'toString' in arguments", {}, false],
    ["arguments.a.n == 1", { constructor: 1, a: { n: 1, constructor: null, $typeName: "x" } }, true],
    ["arguments.a[0][0].constructor == 1", { a: [[{ constructor: 1 }]] }, true],
    ["arguments.a.exists(x, x.constructor == 1)", { a: [{ constructor: 2 }, { constructor: 1 }] }, true],
    ["arguments.a == arguments.b", { a: { x: [{ constructor: 1 }] }, b: { x: [{ constructor: 1 }] } }, true],
    ["'a' in arguments.list && size(arguments.list + ['b']) == 3", { list: ["a", null] }, true],
    ["has(arguments.hard)", JSON.parse('{"__proto__": {"hard": true}}'), false],
    ["has(arguments.hard)", { HARD: true }, "unclassifiable"],
    ["arguments.dryRun", { dryRun: false, dryrun: true }, "unclassifiable"],
    ["arguments.a.exists(x, has(x.hard))", { a: [{ Hard: true }] }, "unclassifiable"],
    ["has(arguments.hard)", { Other: 1, other: 2 }, false],
    ["arguments.q.lowerAscii().matches('^(a+)+$')", { q: `${"A".repeat(100)}!` }, false],
    ["action.count == 1 && action.effect == 'read' && size(action.resources) == 0", {}, true],
  ])("%s on %j is %s", (when, args, expected) => expect(outcome(when, args)).toBe(expected));

  it("sees the caller and the context", () => {
    const fields = { subject: "s", role: "r", actor: "a", task_id: "i", task_type: "t", context: { mfa: true } };
    expect(outcome("subject + role + actor + task_id + task_type == 'srait' && context.mfa", {}, fields)).toBe(true);
  });

  it("is stopped at its deadline", () => {
    const ids = Array.from({ length: 100_000 }, (_, index) => index);
    expect(outcome("arguments.ids.all(a, arguments.ids.all(b, a + b >= 0))", { ids })).toBe("condition_error");
  });
});

describe("an input schema", () => {
  const under = (input_schema, args) => toolUnder({ effect: "read", input_schema })(args).reason;

  it.each([
    [{ properties: { n: { type: "integer" } } }, { n: "5" }, "`n` must be integer"],
    [{ required: ["n"], properties: { n: { default: 1 } } }, {}, "required property 'n'"],
    [{ required: ["constructor"] }, {}, "required property 'constructor'"],
    [{ additionalProperties: { type: "string" } }, { secret: 1 }, "`*` must be string"],
    [{ additionalProperties: { type: "string" } }, { 4111: 1 }, "`*` must be string"],
    [{ properties: { a: { prefixItems: [{ const: 1 }] } } }, { a: [2] }, "`a.0` must be equal"],
    [{ properties: { a: { items: [{ const: 1 }] } } }, { a: [2] }, "`a.0` must be equal"],
    [{ properties: { a: { $ref: "#/$defs/a" } }, $defs: { a: { format: "uuid" } } }, { a: "x" }, "must match format"],
    [{ properties: { a: { pattern: "^(?!x)[\\w\\-\\:]+$" } } }, { a: "x" }, "must match pattern"],
    [{ properties: { a: { pattern: "^(a+)+$" } } }, { a: `${"a".repeat(60)}!` }, "did not finish"],
  ])("%j refuses its arguments", (schema, args, cause) => {
    expect(under(schema, args)).toEqual({ code: "invalid_arguments", message: expect.stringContaining(cause) });
  });

  it("shares no `$id` with another", () => {
    const tool = (type) => ({ effect: "read", input_schema: { $id: "args", properties: { a: { type } } } });
    const policy = compiled({ tools: { x: tool("string"), y: tool("number") } });
    const decisions = ["x", "y"].map((name) => rulingOn(policy, { tool: name, arguments: { a: 1 } }).decision);
    expect(decisions).toEqual(["deny", "allow"]);
  });
});

it("tenants with equal entries share what is compiled, and each keeps its own names and rules", () => {
  const entry = { effect: "read", resource: "db/{table}", input_schema: { required: ["table"] } };
  const layer = { role_policies: [{ role: "guest", action: "block" }] };
  const [open, closed] = [
    compiled({ tools: { a: entry }, data_policies: { a: layer } }),
    compiled({ tools: { b: entry }, data_policies: { b: layer }, rules: [{ id: "no", decision: "deny" }] }),
  ];
  expect(open.tool("a").operations.get("read")).toBe(closed.tool("b").operations.get("read"));
  expect(open.layersFor("a")[0].entries).toBe(closed.layersFor("b")[0].entries);
  expect([open.layersFor("a")[0].name, closed.layersFor("b")[0].name]).toEqual(["a", "b"]);
  expect(rulingOn(open, { tool: "a", arguments: { table: "t" } }).decision).toBe("allow");
  expect(rulingOn(closed, { tool: "b", arguments: { table: "t" } }).reason.rule).toBe("no");
});
