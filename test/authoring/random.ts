import { rememberValues } from "../../src/engine/history/remember.js";
import { TaskHistory } from "../../src/engine/history/task-history.js";
import { checkPolicy } from "../../src/policy/check.js";
import { compilePolicy } from "../../src/policy/compile.js";

/** Gives a function that picks from a list, the same way for the same seed. */
export function picker(seed) {
  let state = seed;
  return (options) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return options[Math.floor((state / 2 ** 32) * options.length)];
  };
}

export function load(document, wildcards = true) {
  const source = typeof document === "string" ? document : JSON.stringify(document);
  const { policy, errors } = checkPolicy({ source, name: "t", wildcards });
  if (!policy) throw new Error(JSON.stringify(errors));
  return compilePolicy(policy);
}

const _ = undefined;
const rarely = (...options) => [...options, ...Array(options.length * 9).fill(_)];
const CONDITIONS = ["arguments.amount > 5", "arguments.amount > 50", "has(arguments.hard)", "role == 'ann'"];
const TASK_CONDITIONS = ["has(task.seen)", "task.seen > 5"];
const EARLIER = [{ tool: "db" }, { tool: "git/*" }, { sensitivity: "high" }, { effect: "write", role: "ann" }];
const GLOBS = [["db/**"], ["db/notes"], ["db/notes", "db/pay"]];
const SCHEMAS = [
  { required: ["table"] },
  { required: ["table", "amount"] },
  { properties: { amount: { maximum: 20 } } },
  { properties: { amount: { maximum: 5 }, table: { enum: ["notes"] } } },
];

function operation(choose) {
  const effect = choose("effect", ["read", "read", "write", "write", "send", "delete", "execute"]);
  const counted = {
    items: choose("items", [["ids"], ["ids", "to"], _]),
    limit: "limit",
    default: choose("default", [_, 1, 9, 30]),
  };
  const destination = choose("destination", [
    _,
    _,
    "none",
    "internal",
    "external",
    { emails: ["to"] },
    { emails: ["to", "cc"] },
  ]);
  const resource = choose("resource", [
    _,
    "db/{table}",
    "db/{table}",
    "{table}",
    "db/pay",
    ["db/{table}", "db/{other?}"],
  ]);
  const sets = [{ sensitivity: "high" }, { reversible: false }, { effect: "delete", reversible: true }, { count: 7 }];
  const when = choose("when", [_, _, _, _, ...CONDITIONS]);
  return {
    effect,
    reversible: effect === "read" ? _ : choose("reversible", [true, true, false]),
    sensitivity: choose("sensitivity", [_, "low", "high"]),
    count: choose("count", [_, _, 3, "unbounded", { items: ["ids"] }, counted, counted, counted]),
    destination: destination ?? (effect === "send" ? "internal" : _),
    resource,
    resource_base: resource && choose("resource_base", rarely("db")),
    recursive: resource && choose("recursive", [_, _, true]),
    cases: when && [{ when, set: choose("set", [...sets, { destination: "external" }]) }],
    targets: choose("targets", [_, _, [], ["to"], ["to", "cc"]]),
    audience: choose("audience", rarely("api")),
    remember: choose("remember", rarely({ seen: { value: "result" } })),
  };
}

function tool(choose) {
  const input_schema = choose("input_schema", rarely(...SCHEMAS));
  const selector = choose("operation", [_, _, "op", "op", "kind"]);
  if (!selector) return { input_schema, ...operation(choose.under("a")) };
  const names = choose("operations", [["a"], ["a", "b"], ["a", "b"]]);
  const operations = Object.fromEntries(names.map((name) => [name, operation(choose.under(name))]));
  return { input_schema, operation: selector, operations };
}

function match(choose) {
  const after = choose("after", rarely(...EARLIER));
  return {
    tool: choose("tool", [_, _, _, _, _, _, _, "db", "db", "git/*", "*/push", ["db", "mail"], "git/pull"]),
    operation: choose("operation", rarely("a", "read")),
    role: choose("role", [_, _, _, _, _, _, _, _, "ann", ["ann", "bob"], "", "*"]),
    actor: choose("actor", rarely("bot", "")),
    task_type: choose("task_type", rarely("lookup")),
    effect: choose("effect", rarely("read", ["write", "delete"])),
    reversible: choose("reversible", rarely(true, false)),
    sensitivity: choose("sensitivity", rarely("high", ["low", "medium"])),
    destination: choose("destination", rarely("external", "none")),
    risk_tier: choose("risk_tier", rarely("medium", ["high", "critical"])),
    targets: choose("targets", rarely("unknown", "known", ["none", "named"])),
    resources_within: choose("resources_within", rarely(...GLOBS)),
    resources_outside: choose("resources_outside", rarely(...GLOBS)),
    after: after && { ...after, or_no_task: choose("or_no_task", [_, true]) },
    not_after: choose("not_after", rarely(...EARLIER)),
  };
}

function rule(id, choose) {
  const decision = choose("decision", ["allow", "allow", "approval_required", "deny"]);
  const when = choose("when", [
    ...Array(12).fill(_),
    ...CONDITIONS,
    ...TASK_CONDITIONS,
    "action.count > 4",
    "action.risk_tier == 'low'",
  ]);
  const max_items = decision === "deny" ? _ : choose("max_items", [_, 2, 8, 40]);
  const clamp = decision === "allow" && max_items && !when ? choose("clamp", [_, true, true]) : _;
  const ttl_seconds = decision === "deny" ? _ : choose("ttl_seconds", [_, 30, 200]);
  return { id, decision, match: match(choose), when, max_items, clamp, ttl_seconds };
}

function budget(id, choose) {
  return {
    id,
    match: match(choose),
    per: choose("per", ["subject", "task", "resource"]),
    max_items: choose("max_items", [2, 6, 100]),
    window_seconds: choose("window_seconds", [60, 3600]),
    over: choose("over", [_, _, "approval_required"]),
  };
}

function entry(role, choose) {
  const action = choose("action", ["allow", "allow", "mask", "redact", "block"]);
  return {
    role,
    action,
    block_when: action === "block" ? choose("block_when", ["always", "rules_broken"]) : _,
    data_scope: choose("data_scope", [_, _, ["x"], ["x", "y"]]),
    redaction_level: choose("redaction_level", [_, "partial", "full"]),
    input_rules: choose("input_rules", rarely(["Be brief"])),
    output_rules: choose("output_rules", [_, _, ["No pay"], ["No pay", "No ids"]]),
  };
}

function sanitizationRule(pattern_id, choose) {
  const field = choose("field", [_, _, "pin"]);
  return {
    pattern_id,
    field,
    regex: field ? _ : choose("regex", ["S\\d{5}", "S1\\d{4}"]),
    enabled: choose("enabled", rarely(false)),
    severity: choose("severity", rarely("critical", "low")),
    action: choose("action", [_, _, "detect", "mask", "redact", "block"]),
    exempt_roles: choose("exempt_roles", rarely(["ann"], ["bob"])),
    scan_arguments: choose("scan_arguments", [_, true]),
  };
}

/** Some of the named parts, each made by `make`. */
function some(choose, key, lists, make) {
  return choose(key, lists).map((name) => make(name, choose.under(`${key}.${name}`)));
}

function layer(name, choose) {
  return {
    role_policies: some(choose, "role_policies", [[], ["*"], ["*", "ann"], ["bob"], ["ann", ""]], entry),
    sanitization_rules: some(choose, "sanitization_rules", [[], [], ["p"], ["p", "q"]], sanitizationRule),
    allowlist: choose("allowlist", [_, _, [{ value: "S12345" }], [{ regex: "S2\\d+" }]]),
    thresholds: choose("thresholds", [_, _, [{ pattern_id: "p", max_count: 1 }], [{ pattern_id: "p", max_count: 2 }]]),
    compliance_framework: choose("compliance_framework", rarely("gdpr")),
    audit_required: choose("audit_required", [_, _, true]),
    ...(name === "__global__"
      ? { enabled: choose("enabled", rarely(false)) }
      : { inherit_global: choose("inherit_global", rarely(false)) }),
  };
}

function document(choose) {
  const named = (key, lists, make) =>
    Object.fromEntries(some(choose, key, lists, (name, inner) => [name, make(name, inner)]));
  const task = (_name, inner) => ({
    effects: inner("effects", [_, ["read"], ["read", "write", "send"]]),
    tools: inner("tools", [_, _, ["db"], ["db", "git/*"]]),
  });
  const resource = (name, inner) => ({
    match: inner("match", [name, name, `${name}/**`]),
    sensitivity: inner("sensitivity", ["medium", "high"]),
    reversible: inner("reversible", [_, false]),
  });
  return {
    tools: named("tools", [["db"], ["db", "mail"], ["db", "*"]], (_name, inner) => tool(inner)),
    data_policies: named("data_policies", [[], ["db"], ["__global__"], ["__global__", "db"]], layer),
    resources: some(choose, "resources", [[], ["db/pay"], ["db/pay", "db/notes/x"]], resource),
    internal_domains: choose("internal_domains", [_, ["in.example"], ["hr.in.example"], ["in.example", "b.example"]]),
    tasks: named("tasks", [[], [], ["lookup"], ["lookup", "fix"]], task),
    require_task: choose("require_task", [_, false, false]),
    rules: some(choose, "rules", [[], ["r"], ["r", "s"], ["s", "r"], ["r", "s", "t"], ["r", "t", "s"]], rule),
    baseline: choose("baseline", rarely(false)),
    egress_guard: choose("egress_guard", [_, _, false]),
    tier_ttl: choose("tier_ttl", [_, _, { low: 600 }, { medium: 20, critical: 500 }]),
    budgets: some(choose, "budgets", [[], [], ["b"], ["b", "c"]], budget),
  };
}

/** A policy made of choices, each under a label, so that one choice can be made again and the rest kept. */
export function randomPolicy(pick, earlier = new Map()) {
  const choices = new Map();
  const chooser = (prefix) => {
    const choose = (key, options) => {
      const kept = earlier.get(prefix + key);
      const index = kept?.index ?? pick([...options.keys()]);
      choices.set(prefix + key, { index, options });
      return options[index];
    };
    return Object.assign(choose, { under: (name) => chooser(`${prefix}${name}/`) });
  };
  return { document: JSON.parse(JSON.stringify(document(chooser("")))), choices };
}

/** The same policy with another choice under one label. */
export function mutated(pick, { choices }, label) {
  const { index, options } = choices.get(label);
  const other = pick([...options.keys()].filter((at) => options[at] !== options[index]));
  return randomPolicy(pick, new Map(choices).set(label, { index: other }));
}

/** What a task may have done and remembered, under any policy. */
export function randomHistory(pick) {
  const history = new TaskHistory();
  for (const id of pick([[], ["a"], ["a", "b", "c"]])) {
    const call = {
      tool: pick(["db", "mail", "git/push"]),
      roles: [pick(["ann", "bob"])],
      effect: pick(["read", "write"]),
      sensitivity: pick(["low", "high"]),
      resources: [],
    };
    history.add(id, { kind: "call", call });
  }
  rememberValues(history, pick([[], [{ name: "seen", value: 1 }], [{ name: "seen", value: 9 }]]));
  return history;
}

export function randomCall(pick) {
  const addresses = [
    _,
    "a@in.example",
    "a@hr.in.example",
    "a@b.example",
    "a@out.example",
    ["a@in.example", "b@in.example", "c@in.example"],
  ];
  const size = pick([_, _, _, _, _, 1, 1, 1, 2, 3, 7, 9, 21, 41]);
  const args = {
    op: pick(["a", "b"]),
    kind: pick(["a", "b"]),
    table: pick(["notes", "notes", "pay", "pay/2", "notes/x", "db", "else", _]),
    other: pick([_, _, "pay"]),
    ids: size && Array(size).fill("i"),
    limit: pick([_, _, _, 1, 1, 2, 5, 8, 20, 30, 200, 0]),
    amount: pick([1, 1, 10, 10, 100, 100, _]),
    hard: pick([_, _, true]),
    to: pick(addresses),
    cc: pick([_, _, _, ...addresses]),
    note: pick([_, _, "S12345", "S22222"]),
  };
  return {
    tenant: "t",
    subject: "u",
    role: pick(["ann", "bob", "", "zed"]),
    actor: pick(["", "bot", "other"]),
    prompt: pick([_, "Write to a@out.example"]),
    task_id: pick(["", "k", "k", "k"]),
    task_type: pick(["", "", "", "", "lookup", "lookup", "fix", "odd"]),
    tool: pick(["db", "db", "db", "db", "mail", "git/push", "git/pull", "svn/push", "else"]),
    arguments: JSON.parse(JSON.stringify(args)),
  };
}
