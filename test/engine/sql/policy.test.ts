import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { accessMatrix, usableTools } from "../../../src/authoring/access/matrix.js";
import { diffPolicies } from "../../../src/authoring/diff/diff.js";
import { isCostly } from "../../../src/service/workers/cost.js";
import { callOf, checked, compiled, rulingOn, toolUnder } from "../../support/policies.js";
import { ROOT, startService } from "../../support/service.js";

const QUERY = { sql: { argument: "sql", dialect: "postgresql" }, resource_base: "db" };
const messages = (faults) => faults.map(({ path, message }) => `${path}: ${message}`);

test("the built-in rules allow a small read and one new row, and the hint says why not more", () => {
  const ask = (sql) => toolUnder(QUERY)({ sql });
  expect(ask("SELECT * FROM t LIMIT 20")).toMatchObject({
    decision: "allow",
    action: { operation: "sql", resources: ["db/public.t"] },
  });
  expect(ask("INSERT INTO t VALUES (1)").decision).toBe("allow");
  expect(ask("SELECT * FROM t").reason.hint).toBe("send one `SELECT` that ends with `LIMIT 20` or less");
  expect(ask("SELECT 1; DELETE FROM t").reason.hint).toBe(
    "the effect is `delete` because the SQL in `sql` has a `DELETE`",
  );
});

test("`explain` names the part that made the effect, and repeats nothing from the text", () => {
  const policy = compiled({ tools: { x: QUERY } });
  const explained = (sql) => rulingOn(policy, { arguments: { sql } }, true);
  expect(explained("SELECT hush('hush') FROM hush").trace).toContainEqual({
    step: "fact",
    name: "effect",
    message: "execute, from the SQL in `sql`, which has a function that is not known to be pure",
  });
  for (const sql of ["SELECT hush('hush') FROM hush", "hush hush"]) {
    const { trace, reason } = explained(sql);
    expect(JSON.stringify([trace, reason])).not.toContain("hush");
  }
});

test("a call with no text is unclassifiable", () => {
  for (const args of [{}, { sql: ["SELECT 1"] }, { sql: "SELECT 1", SQL: "DROP TABLE t" }])
    expect(toolUnder(QUERY)(args).reason.code).toBe("unclassifiable");
});

test("the tool's other keys and `resources` raise what the text gives, and never lower it", () => {
  const tool = {
    ...QUERY,
    effect: "write",
    reversible: true,
    cases: [{ when: "has(arguments.all)", set: { count: 50 } }],
  };
  const ask = toolUnder(tool, { resources: [{ match: "db/public.pay", sensitivity: "high" }] });
  expect(ask({ sql: "SELECT 1", all: true }).action).toMatchObject({
    effect: "write",
    count: 50,
    sensitivity: "medium",
  });
  expect(ask({ sql: "DELETE FROM pay" }).action).toMatchObject({
    effect: "delete",
    reversible: false,
    sensitivity: "high",
  });
  expect(ask({ sql: "TRUNCATE notes CASCADE" }).action.sensitivity).toBe("high");
});

test("a clamp cannot lower the count that the text gives", () => {
  const rules = [{ id: "cap", decision: "allow", max_items: 5, clamp: true }];
  expect(toolUnder({ ...QUERY, count: { limit: "limit" } }, { rules })({ sql: "DELETE FROM t" }).decision).toBe("deny");
  // The next rule gets the call as it was sent, and not one that was rewritten in vain.
  const ask = toolUnder(
    { ...QUERY, count: { limit: "limit" } },
    { rules: [...rules, { id: "rest", decision: "allow" }] },
  );
  const { reason, obligations } = ask({ sql: "DELETE FROM t", limit: 50 });
  expect([reason.rule, obligations]).toEqual(["rest", [{ type: "verify" }]]);
});

test("`resources_within` never holds for an execute or an unknown table, unless the tool reads no text", () => {
  const rules = [
    { id: "within", decision: "allow", match: { resources_within: "db/**" } },
    { id: "outside", decision: "deny", match: { resources_outside: "db/**" } },
  ];
  const ask = toolUnder(QUERY, { rules });
  expect(ask({ sql: "DROP TABLE t" }).reason.rule).toBe("within");
  for (const sql of ["SELECT mine() FROM t", "DROP TABLE t CASCADE"])
    expect(ask({ sql })).toMatchObject({
      reason: { rule: "outside" },
      action: { resources: ["db/public.t"], resources_incomplete: true },
    });
  expect(toolUnder({ effect: "execute", resource: "db/t" }, { rules })({}).reason.rule).toBe("within");
});

test("a condition can read `action.programs`, which SQL leaves empty", () => {
  const rules = [{ id: "none", decision: "deny", when: "size(action.programs) == 0" }];
  expect(toolUnder(QUERY, { rules })({ sql: "SELECT 1" }).reason).toMatchObject({ code: "rule", rule: "none" });
});

test("another dialect is an error, and a `resources` entry that no table can fit is a warning", () => {
  expect(messages(checked({ tools: { x: { sql: { argument: "sql", dialect: "mysql" } } } }).errors)).toEqual([
    "tools.x.sql.dialect: `mysql` is not one of `postgresql`, `sqlite`",
  ]);
  const { warnings } = checked({
    tools: { x: QUERY },
    resources: ["db/public.pay", "public.pay"].map((match) => ({ match, sensitivity: "high" })),
    rules: [{ id: "r", decision: "allow", match: { effect: "delete", resources_within: "db/**" } }],
  });
  expect(warnings.map(({ path }) => path)).toEqual(["resources[1].match"]);
});

test("the matrix, the usable tools and the diff know that the text gives the effect", () => {
  const allowing = (match) =>
    compiled({ tools: { x: QUERY }, baseline: false, rules: [{ id: "r", decision: "allow", match }] });
  const usable = (match) => usableTools({ roles: [""], actor: "", task_type: "", tools: ["x"] }, allowing(match));
  expect(usable({ effect: "delete" })).toEqual(["x"]);
  expect(usable({ effect: "execute", resources_within: "db/**" })).toEqual([]);
  const { rows, cells } = accessMatrix(allowing({ effect: "delete" }));
  expect(rows).toMatchObject([{ operation: "sql", effect: null }]);
  expect(cells).toMatchObject([{ decision: "allow", depends_on: ["program"] }]);
  expect(diffPolicies(allowing({ effect: "read" }), allowing({ effect: ["read", "delete"] })).widens).toBe(true);
  expect(diffPolicies(allowing({ effect: ["read", "delete"] }), allowing({ effect: "read" })).widens).toBe(false);
  const trusting = { ...QUERY, sql: { ...QUERY.sql, functions: ["mine"] } };
  expect(diffPolicies(compiled({ tools: { x: QUERY } }), compiled({ tools: { x: trusting } })).widens).toBe(true);
});

test("long text is read on a worker, with the same result as short text", async () => {
  const texts = [0, 2001].map((length) => "DELETE FROM t".padEnd(length));
  const document = { tools: { x: QUERY } };
  expect(texts.map((sql) => isCostly(compiled(document), callOf({ arguments: { sql } })))).toEqual([false, true]);
  const service = await startService({ policies: { "t.json": document } });
  try {
    for (const sql of texts) {
      const { body } = await service.post("/decide", { tenant: "t", subject: "u", tool: "x", arguments: { sql } });
      expect(body.action).toMatchObject({ effect: "delete", resources: ["db/public.t"] });
    }
  } finally {
    await service.stop();
  }
});

test("a parser is loaded only for a tool that needs it", () => {
  const script = `
    import { createRequire } from "node:module";
    import { compilePolicy } from "./dist/policy/compile.js";
    const canonical = JSON.stringify({ tools: { plain: { effect: "read" }, x: ${JSON.stringify(QUERY)} } });
    const policy = compilePolicy({ tenant: "t", wildcards: true, canonical });
    for (const tool of ["plain", "x"]) {
      policy.tool(tool);
      console.log(/libpg-query/.test(Object.keys(createRequire(import.meta.url).cache)));
    }`;
  expect(
    execFileSync(process.execPath, ["--input-type=module", "-e", script], {
      cwd: ROOT,
      encoding: "utf8",
      stdio: "pipe",
    }),
  ).toBe("false\ntrue\n");
});
