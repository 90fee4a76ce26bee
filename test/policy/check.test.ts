import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { checked, compiled, rulingOn } from "../support/policies.js";
import { ROOT } from "../support/service.js";

// In each policy, the one fault is on the last line.
const tool = (keys) => `tools:\n  x:\n    ${keys}`;
const readWith = (keys) => tool(`effect: read\n    ${keys}`);
const rules = (...lines) => `${tool("effect: read")}\nrules:\n${lines.map((line) => `  - { ${line} }`).join("\n")}`;
const layer = (text) => `${tool("effect: read")}\ndata_policies:\n  x:\n    ${text}`;
const entries = (...lines) => layer(`role_policies:\n${lines.map((line) => `      - { ${line} }`).join("\n")}`);
const resources = (keys, entry) => `${readWith(keys)}\nresources:\n  - { sensitivity: high, match: '${entry}' }`;
const files = (...lines) => rules(...lines).replace("tools:", "tools:\n  file: { effect: read, resource: '{path}' }");
const denyWhen = (condition) => rules(`id: a, decision: deny, when: "${condition}"`);
const closedSchema = "input_schema: { additionalProperties: false, properties: { limit: {}, arguments: {} } }";
const onLastLine = (text, cause) =>
  expect.objectContaining({ line: text.split("\n").length, message: expect.stringContaining(cause) });

it.each([
  ["format: 1\nrulez: []", "unknown key `rulez`; the nearest known key is `rules`"],
  [rules("id: a, decision: deny, when: args.n > 1"), "unknown name `args`; the known names are arguments, "],
  ["extends: base", "unknown key `extends`; the known keys are $schema, "],
  [rules("id: a, decision: deny, if: b"), "the known keys are id, "],
  [readWith("resource_base_dir: a"), "the nearest known key is `resource_base`"],
  [readWith("Sensitivity: high"), "the nearest known key is `sensitivity`"],
  [readWith("count: { limt: n }"), "the nearest known key is `limit`"],
  [readWith("constructor: 1"), "unknown key `constructor`"],
  [rules("id: a, decision: deny, match: { roles: a }"), "the nearest known key is `role`"],
  ["format: 2", "`2` is not `1`"],
  ["- a", "expected keys and values, found a list"],
  ["baseline: no", "expected true or false"],
  ['tenant_id: "*"', "cannot name a tenant"],
  ["tier_ttl: { low: 0 }", "must be 1 or more"],
  [tool("effect: destroy"), "`destroy` is not one of `read`"],
  ["tools:\n  x: {}", "needs `effect`"],
  ["tools:\n  x: { effect: delete }", "needs `reversible`"],
  ["tools:\n  x: { effect: send }", "needs `destination`"],
  ["tools:\n  __global__: { effect: read }", "never a tool's name"],
  ['tools:\n  "x ": { effect: read }', "outer spaces"],
  [tool("operation: op"), "needs `operations`"],
  [tool("operations: { a: { effect: read } }"), "needs `operation`"],
  [tool("operation: op\n    operations:\n      a: { effect: write }"), "needs `reversible`"],
  [readWith("cases: [{ when: 'true', set: { effect: write } }]"), "needs `reversible`"],
  [readWith("cases: [{ when: action.bulk, set: { count: 2 } }]"), "only a rule's condition sees `action`"],
  [readWith("count: {}"), "needs `items` or `limit`"],
  [readWith("count: { items: 'a[0]' }"), "not an argument path"],
  [readWith("count: { limit: 'a[].n' }"), "names one value"],
  [readWith("destination: {}"), "needs `emails` or `urls`"],
  [readWith("resource: 'db/{table'"), "no partner"],
  [readWith("input_schema: { type: text }"), "not a draft-07 schema"],
  [readWith("input_schema: { $ref: 'https://schemas.example/a.json' }"), "does not compile"],
  [readWith("input_schema: { pattern: '(' }"), "does not compile"],
  [readWith("input_schema: { $async: true }"), "`$async`"],
  [readWith("input_schema: { $schema: 'http://json-schema.org/draft-04/schema#' }"), "not supported"],
  ["resources:\n  - { match: '!a', sensitivity: high }", "a glob cannot"],
  [rules("id: a, decision: deny, match: { after: { resources_within: ../a } }"), "a glob cannot"],
  [rules("id: a, decision: deny, match: { not_after: { resources_outside: '!a' } }"), "a glob cannot"],
  ["internal_domains:\n  - a.example\n  - '*.b.example'", "not a domain"],
  [rules("id: a"), "is required"],
  [rules("id: a, decision: deny, match: { role: [] }"), "the list is empty"],
  [rules("id: a, decision: deny, max_items: 5"), "would let larger calls past"],
  [rules("id: a, decision: allow, clamp: true"), "is for allow rules"],
  [rules("id: a, decision: approval_required, max_items: 5, clamp: true"), "is for allow rules"],
  [rules("id: a, decision: allow, max_items: 5, clamp: true, when: 'true'"), "is for allow rules"],
  [rules("id: a, decision: deny", "id: a, decision: deny"), "`a` is repeated"],
  [rules("id: a, decision: deny, when: 'a >'"), "not valid CEL"],
  [rules("id: a, decision: deny, when: has(args.x)"), "unknown name `args`"],
  [rules("id: a, decision: deny, when: action.cuont > 1"), "the nearest known fact is `count`"],
  [rules("id: a, decision: deny, when: role.lower() == 'a'"), "unknown function `lower`"],
  [rules(`id: a, decision: deny, when: "role.matches('(?=a)')"`), "not an RE2 pattern"],
  [entries("role: 7, action: block"), "put it in quotes"],
  [entries("role: '* ', action: block"), "not the wildcard"],
  ['data_policies:\n  "*": {}', "write `__global__`"],
  ["data_policies:\n  __GLOBAL__: {}", "write `__global__`"],
  ["role_policies: []", "import shield"],
  ["lookup: { role_policies: [] }", "import shield"],
  ["{ exported_at: 1, data_policies: {} }", "import shield"],
])("error %#: %s", (text, cause) => {
  expect(checked(text)).toMatchObject({ policy: undefined, errors: [onLastLine(text, cause)] });
});

it.each([
  [entries("role: '*', action: block"), "this wildcard blocks `x`"],
  [entries("role: '*', action: redact, output_rules: [No]", "role: a, action: allow"), "exempt from the wildcard"],
  [entries("role: a, action: allow", "role: a, action: block"), "`a` is repeated"],
  [entries("role: a, action: block, input_rules: [No]"), "set `block_when`"],
  [entries("role: a, action: block, block_when: rules_broken"), "allows every call"],
  [entries("role: a, action: allow, block_when: always"), "no effect"],
  [entries("role: a, action: mask"), "nothing can mask"],
  [
    layer(
      "sanitization_rules: [{ pattern_id: p, field: f, exempt_roles: [a] }]\n    role_policies: [{ role: a, action: redact }]",
    ),
    "nothing can redact",
  ],
  [entries("role: Any, action: block"), 'write "*"'],
  [entries("role: all, action: block"), 'write "*"'],
  [entries("role: 'a*', action: block"), "no caller can have"],
  [entries("role: 'a ', action: block"), "outer spaces"],
  ["data_policies:\n  y: {}", "denied as `unknown_tool`"],
  ["tools: { crm/get: { effect: read } }\ndata_policies:\n  get: {}", "does not apply to `crm/get`"],
  [
    `${tool("effect: read")}\ndata_policies:\n  __global__: { role_policies: [{ role: a, action: block }] }\n  x: { inherit_global: false }`,
    "are not blocked from this tool",
  ],
  [layer("enabled: false"), "stays in force"],
  [layer("compliance_framework: hipaa"), "is not enforced"],
  [entries("role: a, action: allow, data_scope: [contact]"), "is not enforced"],
  [entries("role: a, action: allow, redaction_level: full"), "is not enforced"],
  ...[
    "sanitization_intent: Hide ids",
    "sanitization_mode: ai",
    "exact_match: true",
    "scope_mappings: { a: [b] }",
    "fail_closed: false",
    "retention_days: 30",
  ].map((key) => [layer(key), "has no effect"]),
  [
    rules("id: a, decision: allow, match: { tool: '*' }", "id: b, decision: deny, match: { tool: x }"),
    "`a` fits first",
  ],
  [rules("id: a, decision: allow, match: { destination: external, sensitivity: high }"), "`sensitive-egress` fits"],
  [files("id: a, decision: deny, match: { resources_within: db/secret }"), "naming one other resource"],
  [files("id: a, decision: allow, match: { resources_outside: db/secret }"), "naming one other resource"],
  [rules("id: a, decision: deny, match: { risk_tier: high }"), "denies `high` but not `critical`"],
  [rules("id: a, decision: deny, match: { sensitivity: medium }"), "denies `medium` but not `high`"],
  [rules("id: a, decision: deny, match: { tool: X }"), "no tool `X`"],
  [rules("id: a, decision: deny, match: { operation: drop }"), "no operation `drop`"],
  [rules("id: a, decision: deny, ttl_seconds: 5"), "no effect"],
  [rules("id: small-read, decision: deny"), "built-in"],
  [rules("id: a, decision: allow, match: { role: }"), "does not narrow the rule"],
  [`${readWith("resource: a")}\nresources:\n  - { match: a, sensitivity: low }`, "can only raise"],
  [
    `${tool("effect: read")}\nresources: [{ match: a, sensitivity: high }, { match: b, sensitivity: high }]`,
    "no tool has a `resource`",
  ],
  [resources("resource: db/{table}", "customers"), "gives a name that fits `customers`"],
  [resources("resource: db/pay", "db/notes"), "gives a name that fits"],
  [resources("resource: '{path}'\n    resource_base: /srv", "*.pem"), "gives a name that fits"],
  [resources("resource: '{path}'\n    resource_base: C:/shop", "/shop/keys/**"), "gives a name that fits"],
  [resources("resource: '{path}'", "**\\.env"), "write `/` between folders"],
  [resources("resource: '{path}'", "C:/shop\\*"), "write `/` between folders"],
  [rules("id: a, decision: allow, match: { resources_within: a }"), "never holds for `x`"],
  [files("id: a, decision: deny, match: { tool: [file, x], resources_outside: a }"), "always holds for `x`,"],
  [files("id: a, decision: allow, match: { tool: 'x*', resources_within: a }"), "never holds for `x`"],
  [
    `${tool("operation: op\n    operations: { get: { effect: read, resource: a }, run: { effect: execute } }")}
budgets: [{ id: b, per: task, max_items: 1, window_seconds: 1, match: { effect: execute, resources_within: a } }]`,
    "never holds for `x`",
  ],
  [entries("role: 'a, b', action: block"), "is one role's name"],
  [rules("id: a, decision: deny, match: { role: 'a,b' }"), "is one role's name"],
  [rules("id: a, decision: deny, match: { actor: 'a, b' }"), "is one actor's name"],
  [rules("id: a, decision: deny, match: { tool: 'a*, b*' }"), "is one tool's name"],
  [denyWhen("action.effect == 'Write'"), "`action.effect` is never `'Write'`; write `'write'`"],
  [denyWhen("'secret' != action.sensitivity"), "it is one of `'low'`"],
  [denyWhen("action.risk_tier in ['high', 'Critical']"), "write `'critical'`"],
  [denyWhen("action.reversible == 'false'"), "write `false`"],
  [denyWhen("action.count == 'unbounded'"), "it is a number"],
  [denyWhen("action.tool == 'X'"), "no such tool"],
  [denyWhen("action.resources == 'a'"), "it is a list"],
  [entries("role: '*', action: block, intended: true", "role: a, action: allow, intended: false"), "is exempt"],
  [entries("role: a, action: allow, intended: true", "role: '*', action: block"), "add `intended: true`"],
  ["tasks:\n  t: { effects: [] }", "may do nothing"],
  ["tasks:\n  t: { tools: [y] }", "no tool `y`"],
  ["tools:\n  'git/*': { effect: read }", "not a pattern"],
  [readWith("count: { limit: arguments.limit, default: 5 }"), "write `limit`"],
  [readWith("destination: { emails: [to, $.cc] }"), "write `cc`"],
  [readWith("resource: db/{arguments.table?}"), "write `table`"],
  [readWith(`resource: db/$\{table}`), "`$` is part of the name"],
  [readWith(`${closedSchema}\n    count: { limit: limt, default: 5 }`), "allows no argument `limt`"],
  [readWith("reversible: false"), "always reversible"],
  [readWith("input_schema: { maxlength: 5 }"), "checks less than it says"],
])("warning %#: %s", (text, cause) => {
  expect(checked(text)).toMatchObject({ errors: [], warnings: [onLastLine(text, cause)] });
});

it.each([
  readFileSync(`${ROOT}examples/starter/starter.yaml`, "utf8"),
  "{}",
  readWith(`${closedSchema}\n    count: { limit: limit, items: [arguments.ids] }`),
  readWith("input_schema: { additionalProperties: false, patternProperties: { ^n: {} } }\n    count: { limit: n }"),
  layer("sanitization_mode: regex\n    fail_closed: true\n    exact_match: false\n    scope_mappings: {}"),
  rules("id: a, decision: allow, max_items: 5", "id: b, decision: deny"),
  rules("id: a, decision: allow, when: 'true'", "id: b, decision: deny"),
  rules("id: a, decision: deny, match: { risk_tier: [high, critical] }"),
  "data_policies:\n  __global__: { enabled: false, role_policies: [{ role: '*', action: block }] }",
  entries("role: '*', action: block, intended: true", "role: a, action: allow"),
  entries("role: a, action: allow, data_scope: [], redaction_level: None"),
  entries("role: a, action: allow, data_scope: [contact], intended: true"),
  entries("role: 'cn=ops,dc=acme', action: block"),
  files("id: a, decision: allow, match: { resources_within: ['C:\\shop\\**\\a', 'a\\*', 'C:/a/\\[id\\]'] }"),
  resources("resource: db/{table}", "DB/pay"),
  resources("resource: '{path}'\n    resource_base: /srv", "/etc/**"),
  resources("resource: '{path}'\n    resource_base: C:/shop", "D:/keys/**"),
  resources("resource: db\n    recursive: true", "db/pay"),
  denyWhen("action.effect in ['write'] && action.bulk == true && action.count != 1 && arguments.effect == 'Write'"),
  denyWhen("arguments.steps.exists(action, action.effect == 'Write')"),
])("nothing is wrong with %#", (text) => expect(checked(text)).toMatchObject({ errors: [], warnings: [] }));

it("gives one warning for a cause that many tools share", () => {
  const names = Array.from({ length: 100 }, (_, index) => `t${index}`);
  const each = (value) => Object.fromEntries(names.map((name) => [name, value(name)]));
  const { warnings } = checked({
    tools: each(() => ({ effect: "read" })),
    data_policies: each((name) => ({
      role_policies: [
        { role: "*", action: "block" },
        { role: name === "t7" ? "intern" : "admin", action: "allow" },
      ],
    })),
  });
  expect(warnings.map(({ message }) => message)).toEqual([
    expect.stringMatching(/blocks `t0` .*likewise in `t1`, `t2`, `t3`, `t4`, `t5` and 94 more/),
    expect.stringMatching(/`admin` is exempt.* and 93 more/),
    expect.stringMatching(/`intern` is exempt.*`block`$/),
  ]);
});

it("`intended` changes no reply", () => {
  const entriesOf = (more) => rulingOn(compiled(entries(`role: '*', action: block${more}`)), {}).role_entries;
  expect(entriesOf(", intended: true")).toEqual(entriesOf(""));
});

it("the manual's examples load", () => {
  const blocks = [...readFileSync(`${ROOT}docs/policies.md`, "utf8").matchAll(/^```yaml\n(.*?)^```/gms)];
  expect(blocks.length).toBeGreaterThan(2);
  expect(blocks.flatMap(([, text]) => checked(text).errors)).toEqual([]);
});

it("stops listing faults at a limit", () => {
  expect(checked({ rules: Array(10_001).fill(1) }).errors).toHaveLength(10_000);
});

it("lists every fault, in the order of their lines", () => {
  const { errors } = checked("rules: 1\ntools:\n  x: { efect: read, count: 0 }\nformat: 3");
  expect(errors.map(({ line, path }) => `${line} ${path}`)).toEqual([
    "1 rules",
    "3 tools.x.efect",
    "3 tools.x.count",
    "4 format",
  ]);
});

describe("the version", () => {
  const versionOf = (text) => compiled(text).version;
  const plain = versionOf("tools: { x: { effect: read, resource: [a] } }");

  it("ignores nulls, the case of enum values and the form of a single value", () => {
    expect(versionOf("rules:\ntools: { y: null, x: { effect: ' READ ', count: ~, resource: a } }")).toBe(plain);
  });

  it("follows the content", () => expect(versionOf("tools: { x: { effect: read, resource: b } }")).not.toBe(plain));

  // Tokens and stored policies carry it, so it must not change between releases.
  it("is fixed", () => expect(plain).toBe("90f7a132041bdcb9204122b7"));
});
