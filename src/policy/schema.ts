import { z } from "zod";
import { named, oneOrMore, section, word } from "../base/forms.js";
import {
  ACTS,
  DECISIONS,
  DESTINATIONS,
  EFFECTS,
  FILE_ACCESSES,
  RISK_TIERS,
  ROLE_ACTIONS,
  SENSITIVITIES,
  TARGET_STANDINGS,
} from "../engine/facts.js";
import { FILE_KINDS } from "../engine/file-kinds.js";
import { DETECTOR_NAMES } from "../sanitize/detectors/detectors.js";

// The shape of a policy document. It fills in no defaults, because `policy_version` is a hash of the parsed document
// and a new default must not change it.

const MAX_SECONDS = 10 * 366 * 86_400;

const name = z.string().trim().min(1, { error: "must not be empty", abort: true });
const texts = z.array(z.string());
const positive = z.int().min(1, "must be 1 or more");
const seconds = positive.max(MAX_SECONDS, "must be ten years or less");
const effect = word(EFFECTS);
const sensitivity = word(SENSITIVITIES);
const destination = word(DESTINATIONS);
const plainCount = z.union([positive, word(["unbounded"])]);
const path = name.describe("An argument: keys joined by dots, with `[]` for every element of a list");
const condition = name.describe("A CEL expression that gives true or false");
const ignored = z
  .unknown()
  .optional()
  .meta({ deprecated: true, description: "Not enforced. It is accepted so that LLM Shield's files load" });
const note = "A note for people, which has no effect";

const RolePolicy = section({
  role: z.string().describe('A role, `*` for every role with no entry of its own, or `""` for a caller with no role'),
  action: word(ROLE_ACTIONS),
  block_when: word(["always", "rules_broken"]).optional(),
  intended: z
    .boolean()
    .optional()
    .describe(
      "True silences the warnings that this entry blocks everyone, is exempt, or has a key that is not enforced",
    ),
  data_scope: texts
    .optional()
    .describe("Not enforced: it hides nothing. A label for `role_entries` and the rendered policy"),
  redaction_level: z
    .string()
    .trim()
    .toLowerCase()
    .optional()
    .describe("Not enforced: it hides nothing. A label for `role_entries`"),
  input_rules: texts.optional().describe("Prose for the model that judges the call's input"),
  output_rules: texts.optional().describe("Prose for the model that judges the call's result"),
});

const SanitizationRule = section({
  pattern_id: name,
  detector: word(DETECTOR_NAMES).optional().describe("A built-in detector, in place of `regex` or `field`"),
  regex: z.string().optional(),
  field: z.string().trim().optional().describe("A key, at any depth and in any letter case, whose whole value goes"),
  replacement: z.string().optional(),
  description: z.string().optional().describe("What the rendered policy calls the rule"),
  enabled: z.boolean().optional(),
  severity: word(["low", "medium", "high", "critical"])
    .optional()
    .describe("`critical` blocks the result. The other values are only labels"),
  action: word(["detect", "mask", "redact", "block", ""]).optional(),
  exempt_roles: texts.optional(),
  scan_arguments: z.boolean().optional().describe("A match in the arguments of an external call makes it sensitive"),
});

const DataPolicy = section({
  role_policies: z.array(RolePolicy).optional(),
  sanitization_rules: z.array(SanitizationRule).optional(),
  allowlist: z
    .array(
      section({
        value: z.string().optional(),
        regex: z.string().optional(),
        description: z.string().optional().describe(note),
      }),
    )
    .optional(),
  thresholds: z.array(section({ pattern_id: name, max_count: z.int().min(0) })).optional(),
  compliance_framework: z
    .string()
    .optional()
    .describe("Not enforced: it turns on no rule. A label for the rendered policy"),
  audit_required: z.boolean().optional().describe("Keep the arguments of every call that is not denied"),
  enabled: z.boolean().optional().describe("On `__global__`, false leaves the global layer out"),
  inherit_global: z.boolean().optional().describe("On a tool, false leaves the global layer out"),
  tool_name: z.string().optional().describe(note),
  created_at: z.union([z.string(), z.number()]).optional().describe(note),
  updated_at: z.union([z.string(), z.number()]).optional().describe(note),
  sanitization_intent: ignored,
  sanitization_mode: ignored,
  exact_match: ignored,
  scope_mappings: ignored,
  fail_closed: ignored,
  retention_days: ignored,
});

const plainFacts = {
  effect: effect.optional(),
  reversible: z.boolean().optional(),
  sensitivity: sensitivity.optional(),
  destination: destination.optional(),
  count: plainCount.optional(),
};

const Case = section({ when: condition, set: section(plainFacts) });

const Remember = section({
  key: name.optional().describe("A CEL expression that gives a string or a number; without it, the name has one value"),
  value: name.describe("A CEL expression over `arguments` and `result`"),
  when: condition.optional(),
});

const Sql = section({
  argument: path.describe("The argument that holds the SQL"),
  dialect: word(["postgresql", "sqlite"]),
  schema: name
    .optional()
    .describe("For PostgreSQL: the schema of a table that is written without one; by default `public`"),
  max_rows: positive.optional().describe("The most rows that the tool itself returns for one statement"),
  functions: z.array(name).optional().describe("More functions that are known to be pure"),
});

const Shell = section({
  argument: path.describe("The argument that holds the bash command"),
  cwd: path.optional().describe("The argument that holds the folder in which the command starts"),
  programs: named(section({ ...plainFacts, effect }))
    .optional()
    .describe("What more programs do, by a command's leading words"),
});

const behaviour = {
  sql: Sql.optional().describe("Read the call's effect, count and tables from its SQL"),
  shell: Shell.optional().describe("Read the call's effect, count, paths and hosts from its shell command"),
  effect: effect.optional(),
  reversible: z.boolean().optional().describe("Required for `write` and `delete`"),
  sensitivity: sensitivity.optional(),
  count: z
    .union([
      ...plainCount.options,
      section({ items: oneOrMore(path).optional(), limit: path.optional(), default: plainCount.optional() }),
    ])
    .optional(),
  destination: z
    .union([destination, section({ emails: oneOrMore(path).optional(), urls: oneOrMore(path).optional() })])
    .optional()
    .describe("Required for `send`"),
  resource: oneOrMore(name).optional().describe("A name template, such as `db/{table}`"),
  resource_base: name
    .optional()
    .describe("The folder that relative names start from, or an argument that holds it, as `{cwd}`"),
  recursive: z.boolean().optional().describe("Whether the call also reaches all that lies under a name"),
  cases: z.array(Case).optional().describe("Each true condition raises the facts in its `set`"),
  audience: name.optional().describe("The token's audience; by default the tool's name"),
  remember: named(Remember).optional().describe("Values to keep from the result, which conditions read as `task.NAME`"),
  targets: z
    .union([z.array(path), path.transform((one) => [one])])
    .optional()
    .describe("The arguments that aim a call. Unless it is a read, the links in its other arguments are targets too"),
  trusts: z
    .union([word(["all"]), z.array(name), name.transform((one) => [one])])
    .optional()
    .describe("The fields of the result, at any depth, that an outsider cannot choose; or `all`"),
};

const Operation = section(behaviour);

const Tool = section({
  input_schema: z.record(z.string(), z.unknown()).optional().describe("JSON Schema, draft-07 or 2020-12"),
  pin: z
    .string()
    .trim()
    .toLowerCase()
    .regex(/^[0-9a-f]{40}-[0-9a-f]{6}$/, "expected a pin as `shield-pdp import mcp` writes it")
    .optional()
    .describe("A digest of the tool's description and schemas. The MCP proxy refuses the tool if they change"),
  operation: z.union([path, section({ cel: name })]).optional(),
  operations: named(Operation).optional(),
  ...behaviour,
});

const callKeys = {
  tool: oneOrMore(name).optional().describe("`*` is any run of characters"),
  operation: oneOrMore(name).optional(),
  role: oneOrMore(z.string()).optional().describe("`*` is every role"),
  actor: oneOrMore(z.string().trim()).optional(),
  task_type: oneOrMore(z.string().trim()).optional().describe("The request's label for the kind of work"),
  effect: oneOrMore(effect).optional(),
  reversible: oneOrMore(z.boolean()).optional(),
  sensitivity: oneOrMore(sensitivity).optional(),
  destination: oneOrMore(destination).optional(),
  risk_tier: oneOrMore(word(RISK_TIERS)).optional(),
  targets: oneOrMore(word(TARGET_STANDINGS)).optional().describe("The standing of the call's worst target"),
  resources_within: oneOrMore(name).optional(),
  resources_outside: oneOrMore(name).optional(),
};

const CallMatch = section(callKeys);

const Match = section({
  ...callKeys,
  touches: section({
    access: oneOrMore(word(FILE_ACCESSES)).optional(),
    kind: oneOrMore(word(FILE_KINDS)).optional().describe("A built-in list of file names"),
    within: oneOrMore(name).optional(),
    outside: oneOrMore(name).optional(),
  })
    .optional()
    .describe("Holds if any one of the call's paths fits all of these keys"),
  does: oneOrMore(word(ACTS))
    .optional()
    .describe("Holds if a part of the call's shell command is seen to do any of these"),
  after: section({
    ...callKeys,
    or_no_task: z.boolean().optional().describe("Holds too for a call with no `task_id`, which is otherwise denied"),
  })
    .optional()
    .describe("Holds if an earlier allowed call with the same `task_id` fitted this match"),
  not_after: CallMatch.optional().describe(
    "Holds if no earlier allowed call with the same `task_id` fitted this match",
  ),
});

const Rule = section({
  id: name,
  decision: word(DECISIONS),
  match: Match.optional(),
  when: condition.optional(),
  max_items: positive.optional(),
  clamp: z.boolean().optional().describe("Lower the call's `limit` argument to `max_items` instead of passing it by"),
  ttl_seconds: seconds.optional(),
  approvers: oneOrMore(name).optional().describe("For `approval_required`: the only approvers who may settle it"),
  confirm: z.boolean().optional().describe("For `approval_required`: the subject's own yes is enough"),
  message: z.string().optional(),
});

const Budget = section({
  id: name,
  match: Match.optional(),
  per: word(["subject", "actor", "task", "resource"]).describe(
    "Who or what has a cap of its own; `task` is a subject's `task_id`",
  ),
  max_items: positive.optional().describe("The cap on items; required unless there is a `sum`"),
  sum: path.optional().describe("The argument to add up, in place of counting items"),
  max: z.number().positive("must be over 0").optional().describe("The cap on `sum`"),
  window_seconds: seconds,
  over: word(["deny", "approval_required"]).optional().describe("What a call over the cap gets; by default `deny`"),
});

export const PolicyDocument = section({
  $schema: z.string().optional().describe("For editors"),
  format: z.literal(1).optional(),
  tenant_id: name.optional().describe("By default the file's name without its ending"),
  mode: word(["enforce", "observe"])
    .optional()
    .describe("With `observe`, calls are decided and audited, and all are allowed"),
  record_requests: z
    .boolean()
    .optional()
    .describe("Keep each request, with its raw arguments, for `replay`; by default only while observing"),
  record_causes: z
    .boolean()
    .optional()
    .describe("False keeps argument values and the task's history out of the record of a deny"),
  data_policies: named(DataPolicy).optional().describe("By tool name; `__global__` applies to every tool"),
  tools: named(Tool).optional().describe("What each tool's calls do; `*` covers tools with no entry of their own"),
  resources: z
    .array(
      section({
        match: z.union([name, section({ kind: word(FILE_KINDS) })]),
        sensitivity: sensitivity.optional(),
        reversible: z.boolean().optional(),
      }),
    )
    .optional(),
  internal_domains: z.array(name.toLowerCase()).optional(),
  tasks: named(section({ effects: z.array(effect).optional(), tools: z.array(name).optional() }))
    .optional()
    .describe("What each `task_type` may do. It is unrelated to a task's history"),
  require_task: z
    .boolean()
    .optional()
    .describe("Deny a call with no `task_type`; by default true if there are `tasks`"),
  rules: z.array(Rule).optional().describe("The first rule that fits decides"),
  confirm: z
    .boolean()
    .optional()
    .describe("The default `confirm` of every budget, and of every rule with no `approvers`, built-in or not"),
  baseline: z.boolean().optional().describe("False turns off the built-in rules that follow the tenant's"),
  egress_guard: z.boolean().optional().describe("False turns off the built-in `sensitive-egress` rule"),
  placeholder_guard: z
    .boolean()
    .optional()
    .describe("False lets a write hold a redaction's placeholder with no approval"),
  tier_ttl: section({
    low: seconds.optional(),
    medium: seconds.optional(),
    high: seconds.optional(),
    critical: seconds.optional(),
  }).optional(),
  budgets: z.array(Budget).optional(),
});

export type PolicyDocument = z.output<typeof PolicyDocument>;
export type DataPolicyDocument = z.output<typeof DataPolicy>;
export type RolePolicyDocument = z.output<typeof RolePolicy>;
export type SanitizationRuleDocument = z.output<typeof SanitizationRule>;
export type ToolDocument = z.output<typeof Tool>;
export type OperationDocument = z.output<typeof Operation>;
export type RememberDocument = z.output<typeof Remember>;
export type CallMatchDocument = z.output<typeof CallMatch>;
export type MatchDocument = z.output<typeof Match>;
export type BudgetDocument = z.output<typeof Budget>;
export type RuleDocument = z.output<typeof Rule>;

export const GLOBAL = "__global__";
export const ANY_TOOL = "*";

export function toCount(written: number | "unbounded"): number {
  return written === "unbounded" ? Infinity : written;
}
