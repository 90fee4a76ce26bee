// How a diff treats each key of a policy. The tables are typed against the schema, so a new key does not compile
// until it has a row. When in doubt, write "may widen".
import { quote } from "../../base/text.js";
import { DECISIONS } from "../../engine/facts.js";
import type {
  BudgetDocument,
  CallMatchDocument,
  DataPolicyDocument,
  MatchDocument,
  OperationDocument,
  PolicyDocument,
} from "../../policy/schema.js";
import { type Change, definiteChange, isSame, mayWiden, mildness, safeguardChanges, valueChanges } from "./change.js";

/**
 * A row is one of these:
 * - "calls" or "data": calls.ts or data-policies.ts works out the key's effect. A key that changes a call's facts,
 *   or which calls a rule matches, needs this, since it also changes what an edit to other keys does.
 * - "ignored": the key does not change who may do what.
 * - "may widen": its effect is not worked out, so every edit to it is reported.
 * - A function, which is given the old and the new value when they differ.
 * - A table for the key's own keys. In brackets, it applies to each entry of a map, or each position of a list.
 */
type Row<Value> = "calls" | "data" | "ignored" | "may widen" | Compare<Value> | Nested<Extract<Value, object>>;
type Compare<Value> = (from: Value, to: Value, key: string) => Change[];
type Nested<Value> = Value extends (infer Item)[]
  ? [Table<Item>]
  : string extends keyof Value
    ? [Table<Value[keyof Value]>]
    : Table<Value>;
type Table<Section> = { [Key in keyof Required<Section>]: Row<Section[Key] | undefined> };

const CALL_MATCH: Table<CallMatchDocument> = {
  tool: "calls",
  operation: "calls",
  role: "calls",
  actor: "calls",
  task_type: "calls",
  effect: "calls",
  reversible: "calls",
  sensitivity: "calls",
  destination: "calls",
  risk_tier: "calls",
  targets: "calls",
  resources_within: "calls",
  resources_outside: "calls",
};

const MATCH: Table<MatchDocument> = {
  ...CALL_MATCH,
  touches: "calls",
  does: "calls",
  after: { ...CALL_MATCH, or_no_task: "calls" },
  not_after: CALL_MATCH,
};

const FACTS = { effect: "calls", reversible: "calls", sensitivity: "calls" } as const;

const OPERATION: Table<OperationDocument> = {
  sql: "may widen",
  shell: "may widen",
  ...FACTS,
  count: { items: "calls", limit: "calls", default: "calls" },
  destination: { emails: "calls", urls: "calls" },
  resource: "calls",
  resource_base: "calls",
  recursive: "calls",
  cases: [{ when: "calls", set: { ...FACTS, destination: "calls", count: "calls" } }],
  audience: "calls",
  remember: "may widen",
  targets: "calls",
  trusts: "calls",
};

const DATA_POLICY: Table<DataPolicyDocument> = {
  role_policies: [
    {
      role: "data",
      action: "data",
      block_when: "data",
      intended: "ignored",
      data_scope: "data",
      redaction_level: "data",
      input_rules: "data",
      output_rules: "data",
    },
  ],
  sanitization_rules: [
    {
      pattern_id: "data",
      detector: "data",
      regex: "data",
      field: "data",
      replacement: "ignored",
      description: "ignored",
      enabled: "data",
      severity: "data",
      action: "data",
      exempt_roles: "data",
      scan_arguments: "data",
    },
  ],
  allowlist: [{ value: "data", regex: "data", description: "ignored" }],
  thresholds: [{ pattern_id: "data", max_count: "data" }],
  compliance_framework: "data",
  audit_required: "data",
  enabled: "data",
  inherit_global: "data",
  tool_name: "ignored",
  created_at: "ignored",
  updated_at: "ignored",
  sanitization_intent: "ignored",
  sanitization_mode: "ignored",
  exact_match: "ignored",
  scope_mappings: "ignored",
  fail_closed: "ignored",
  retention_days: "ignored",
};

/** A cap that is absent on one side goes with an edit to `sum`, which is reported. */
function capChanges(from: number | undefined, to: number | undefined, key: string): Change[] {
  return from === undefined || to === undefined ? [] : valueChanges(key, from, to, Number);
}

const BUDGET: Table<BudgetDocument> = {
  id: "calls",
  match: MATCH,
  max_items: capChanges,
  sum: (from, to) => [mayWiden(`counts ${from ? quote(from) : "items"} → ${to ? quote(to) : "items"}`)],
  max: capChanges,
  window_seconds: (from, to, key) => valueChanges(key, from, to, (seconds) => -Number(seconds)),
  per: (from, to, key) => [mayWiden(`${key} ${from} → ${to}`)],
  over: (from, to, key) => valueChanges(key, from ?? "deny", to ?? "deny", mildness(DECISIONS)),
};

const POLICY: Table<PolicyDocument> = {
  $schema: "ignored",
  format: "ignored",
  // diff.ts compares the tenant's name, since it can also come from the file's name.
  tenant_id: "ignored",
  mode: modeChanges,
  record_requests: "ignored",
  record_causes: switchChanges,
  data_policies: [DATA_POLICY],
  tools: [{ input_schema: "calls", pin: "calls", operation: { cel: "calls" }, operations: [OPERATION], ...OPERATION }],
  resources: [{ match: "calls", sensitivity: "calls", reversible: "calls" }],
  internal_domains: "calls",
  tasks: [{ effects: "calls", tools: "calls" }],
  require_task: "calls",
  rules: [
    {
      id: "ignored",
      decision: "calls",
      match: MATCH,
      when: "calls",
      max_items: "calls",
      clamp: "calls",
      ttl_seconds: "calls",
      approvers: "calls",
      confirm: "calls",
      message: "ignored",
    },
  ],
  confirm: "calls",
  baseline: "calls",
  egress_guard: "calls",
  placeholder_guard: switchChanges,
  tier_ttl: { low: "calls", medium: "calls", high: "calls", critical: "calls" },
  budgets: budgetChanges,
};

/** For a safeguard that is on by default. */
function switchChanges(from: boolean | undefined, to: boolean | undefined, key: string): Change[] {
  return valueChanges(key, from ?? true, to ?? true, (isOn) => -Number(isOn));
}

function modeChanges(from: PolicyDocument["mode"] = "enforce", to: PolicyDocument["mode"] = "enforce"): Change[] {
  if (from === to) return [];
  const effect = to === "observe" ? "every call is allowed, and no result is sanitized" : "the policy takes effect";
  return [definiteChange(to === "observe", `mode ${from} → ${to}: ${effect}`)];
}

/** Budgets are paired by id and not by position, since spending is kept under the id. */
function budgetChanges(from: BudgetDocument[] = [], to: BudgetDocument[] = []): Change[] {
  const nameOf = ({ id }: BudgetDocument): string => `the budget ${quote(id)}`;
  const byId = new Map(to.map((budget) => [budget.id, budget]));
  const edits = from.flatMap((budget) =>
    applyRow(BUDGET, budget, byId.get(budget.id) ?? budget, "").map(({ direction, message }) => ({
      direction,
      message: `${nameOf(budget)}: ${message}`,
    })),
  );
  return [...safeguardChanges(from.map(nameOf), to.map(nameOf), true), ...edits];
}

/** The policy's `confirm` also says who may approve a call that is over a budget's cap. */
function budgetConfirmChanges(from: PolicyDocument, to: PolicyDocument): Change[] {
  const asks = ({ over }: BudgetDocument): boolean => over === "approval_required";
  const asked = new Set(from.budgets?.filter(asks).map(({ id }) => id));
  return (to.budgets ?? [])
    .filter((budget) => asks(budget) && asked.has(budget.id))
    .flatMap(({ id }) => valueChanges(`the budget ${quote(id)}: confirm`, !!from.confirm, !!to.confirm, Number));
}

function membersOf(value: unknown): Map<string, unknown> {
  return new Map(typeof value === "object" ? Object.entries(value ?? {}) : []);
}

function applyRow(row: unknown, from: unknown, to: unknown, path: string): Change[] {
  if (isSame(from, to)) return [];
  if (row === "may widen") return [mayWiden(`${quote(path)} is edited`)];
  if (typeof row === "string") return [];
  if (typeof row === "function") return row(from, to, path);
  const [rows, before, after] = [membersOf(row), membersOf(from), membersOf(to)];
  return [...new Set([...rows.keys(), ...before.keys(), ...after.keys()])].flatMap((key) => {
    const inner = Array.isArray(row) ? row[0] : (rows.get(key) ?? "may widen");
    return applyRow(inner, before.get(key), after.get(key), path ? `${path}.${key}` : key);
  });
}

/** The changes that the tables report themselves: those in keys that are not marked "calls" or "data". */
export function keyChanges(from: PolicyDocument, to: PolicyDocument): Change[] {
  return [...applyRow(POLICY, from, to, ""), ...budgetConfirmChanges(from, to)];
}
