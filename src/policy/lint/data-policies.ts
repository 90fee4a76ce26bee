import { groupBy } from "../../base/collections.js";
import { DeadlineExceeded, EVALUATION_DEADLINE_MS, withDeadline } from "../../base/deadline.js";
import { type DocumentPath, quote, quoteSome } from "../../base/text.js";
import { ROLE_ACTIONS } from "../../engine/facts.js";
import { WILDCARD } from "../../engine/roles.js";
import { Pattern } from "../../sanitize/regex/pattern.js";
import { enabledRules, rankOf } from "../layers.js";
import {
  ANY_TOOL,
  type DataPolicyDocument,
  GLOBAL,
  type PolicyDocument,
  type RolePolicyDocument,
  type SanitizationRuleDocument,
} from "../schema.js";
import { Reporter } from "./reporter.js";

/** LLM Shield's keys that are ignored here. The listed values match what happens anyway, so they get no warning. */
const IGNORED_KEYS = {
  sanitization_intent: [],
  sanitization_mode: ["regex"],
  exact_match: [false],
  scope_mappings: [],
  fail_closed: [true],
  retention_days: [],
} satisfies Partial<Record<keyof DataPolicyDocument, unknown[]>>;

const IF_MEANT = "if you mean that, add `intended: true`";

interface LayerWarning {
  layer: string;
  path: DocumentPath;
  message: string;
  cause: string;
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

function hasProse({ input_rules = [], output_rules = [] }: RolePolicyDocument): boolean {
  return [...input_rules, ...output_rules].some((rule) => rule.trim() !== "");
}

/** A `block` with prose rules and no `block_when` could mean "always" or "if the prose rules are broken". */
export function isAmbiguousBlock(entry: RolePolicyDocument): boolean {
  return entry.action === "block" && !entry.block_when && hasProse(entry);
}

function strictness(entry: RolePolicyDocument): number {
  return ROLE_ACTIONS.indexOf(rankOf(entry));
}

/** These keys read like limits on what a role sees, but are only passed on. Each is reported once for a layer. */
function checkLabels(entries: RolePolicyDocument[], report: Reporter): void {
  const advice = "write a sanitization rule, or add `intended: true` if your gateway acts on it";
  for (const key of ["data_scope", "redaction_level"] as const) {
    const index = entries.findIndex((entry) => !entry.intended && !isEmpty(entry[key]) && entry[key] !== "none");
    if (index >= 0) report.warn(["role_policies", index, key], `is not enforced, and hides nothing; ${advice}`);
  }
}

function checkEntry(entry: RolePolicyDocument, canSanitize: boolean, report: Reporter): void {
  const { action, block_when } = entry;
  report.roleName(["role"], entry.role);
  if (isAmbiguousBlock(entry)) {
    const choice = "set `block_when` to `always`, or to `rules_broken` to have them judged";
    report.warn(["action"], `\`block\` denies every call, whatever the prose rules say; ${choice}`);
  }
  if (action !== "block" && block_when) report.warn(["block_when"], "has no effect unless `action` is `block`");
  if (action === "block" && block_when === "rules_broken" && !hasProse(entry)) {
    report.warn(["block_when"], "there are no prose rules to break, so this entry allows every call");
  }
  if ((action === "mask" || action === "redact") && !canSanitize && !entry.output_rules?.some((rule) => rule.trim())) {
    report.warn(
      ["action"],
      `nothing can ${action} the result: no sanitization rule changes it for this role, and there is no output rule`,
    );
  }
}

function checkEntries(layers: DataPolicyDocument[], name: string, wildcards: boolean, report: Reporter): void {
  const entries = layers[0]?.role_policies ?? [];
  const wildcard = wildcards ? entries.find(({ role }) => role === WILDCARD) : undefined;
  const rewritingRules = layers
    .flatMap(enabledRules)
    .filter(({ action, severity }) => action !== "detect" || severity === "critical");
  checkLabels(entries, report);
  const seen = new Set<string>();
  for (const [index, entry] of entries.entries()) {
    const here = report.under("role_policies", index);
    const canSanitize = rewritingRules.some(({ exempt_roles }) => !exempt_roles?.includes(entry.role));
    checkEntry(entry, canSanitize, here);
    const intended = entry.intended ?? wildcard?.intended;
    if (seen.has(entry.role)) {
      here.warn(["role"], `the role ${quote(entry.role)} is repeated; only its first entry counts`);
    } else if (entry === wildcard && rankOf(entry) === "block") {
      const tools = name === GLOBAL ? "every tool" : quote(name);
      const message = `this wildcard blocks ${tools} for every role that has no entry here; ${IF_MEANT}`;
      if (!intended) here.warn(["role"], message, "blocking wildcard");
    } else if (wildcard && strictness(entry) < strictness(wildcard)) {
      const milder = `its \`${rankOf(entry)}\` is milder than the wildcard's \`${wildcard.action}\``;
      if (!intended) here.warn(["role"], `the role ${quote(entry.role)} is exempt from the wildcard: ${milder}`);
    } else if (!wildcards && entry.role === WILDCARD) {
      here.warn(["role"], "with wildcards off, `*` is a literal role name and governs nobody else");
    }
    seen.add(entry.role);
  }
}

/** Patterns that compile, but that their writer is unlikely to have meant. */
const LIKELY_MISTAKES: [symptom: RegExp, message: string][] = [
  [
    /[\b]/,
    "holds a backspace, which is what `\\b` is between double quotes; write `\\\\b`, or use single quotes in YAML",
  ],
  [/^(?!\s*\(\?[a-z]*x)(?:\s|.*(?<!\\)\s$)/s, "starts or ends with white space, which the text must then have too"],
  [/^\/.+\/[gimsu]*$/s, "the slashes around it are matched as text; leave them out, and write flags as `(?i)`"],
];

function checkRegex(regex: string | undefined, report: Reporter): void {
  if (!regex) return;
  report.attempt(["regex"], () => {
    const pattern = new Pattern(regex);
    try {
      // V8 compiles a regular expression only when it first runs.
      withDeadline(EVALUATION_DEADLINE_MS, () => pattern.spans("", 0, false));
    } catch (error) {
      if (!(error instanceof DeadlineExceeded)) throw new Error("the pattern is too large to run");
      report.warn(["regex"], "is too slow even on an empty text, so every result will be blocked");
    }
  });
  for (const [symptom, message] of LIKELY_MISTAKES) if (symptom.test(regex)) report.warn(["regex"], message);
}

function checkSanitizationRule(rule: SanitizationRuleDocument, report: Reporter): void {
  const { detector, regex, field, action, severity, exempt_roles = [] } = rule;
  if (!detector && !regex && !field) report.error([], "needs a `detector`, a `regex` or a `field`");
  if (detector && (regex || field)) {
    report.error(["detector"], `stands in place of \`${regex ? "regex" : "field"}\`; give each a rule of its own`);
  }
  checkRegex(regex, report);
  if (field && /\.|\[\]|\*/.test(field)) {
    report.warn(["field"], `is one key's name, not a path or a pattern: only a key spelt ${quote(field)} is found`);
  }
  if (severity === "critical" && action && action !== "block") {
    report.warn(["action"], "has no effect: `critical` severity blocks the result");
  }
  for (const [index, role] of exempt_roles.entries()) {
    if (role === WILDCARD)
      report.warn(["exempt_roles", index], "`*` is no wildcard here; to exempt every role, set `enabled: false`");
    report.roleName(["exempt_roles", index], role);
  }
}

/** Checks a layer's sanitization rules. Its thresholds may also count matches of the rules in `otherLayers`. */
function checkSanitization(layer: DataPolicyDocument, otherLayers: DataPolicyDocument[], report: Reporter): void {
  const { sanitization_rules: rules = [], allowlist = [], thresholds = [] } = layer;
  for (const [index, rule] of rules.entries()) checkSanitizationRule(rule, report.under("sanitization_rules", index));

  for (const [index, { value, regex }] of allowlist.entries()) {
    if (!value && !regex) report.error(["allowlist", index], "needs a `value` or a `regex`");
    checkRegex(regex, report.under("allowlist", index));
  }
  if (allowlist.length > 0 && rules.length === 0) {
    report.warn(["allowlist"], "has no effect: it spares only matches of its own layer's rules, and there are none");
  }

  for (const [index, { pattern_id }] of thresholds.entries()) {
    const counted = (one: DataPolicyDocument): boolean =>
      enabledRules(one).some((rule) => rule.pattern_id === pattern_id);
    if (counted(layer) || otherLayers.some(counted)) continue;
    report.warn(["thresholds", index, "pattern_id"], `has no effect: no enabled rule has the id ${quote(pattern_id)}`);
  }
}

function checkSwitches(name: string, layer: DataPolicyDocument, report: Reporter): void {
  for (const [key, harmless] of Object.entries<unknown[]>(IGNORED_KEYS)) {
    const value = layer[key as keyof DataPolicyDocument];
    if (!isEmpty(value) && !harmless.includes(value)) report.warn([key], "is accepted, but has no effect");
  }
  if (layer.compliance_framework) report.warn(["compliance_framework"], "is not enforced, and turns on no rule");
  if (name === GLOBAL && layer.inherit_global === false)
    report.warn(["inherit_global"], "has no effect on `__global__`");
  if (name !== GLOBAL && layer.enabled === false) {
    report.warn(["enabled"], "acts only on `__global__`; this tool's policy stays in force");
  }
}

/** A warning that several tools share is given at the first of them, and names the others. */
function reportOncePerCause(warnings: readonly LayerWarning[], report: Reporter): void {
  for (const group of groupBy(warnings, ({ layer, path, cause }) =>
    JSON.stringify([layer === GLOBAL, path.at(-1), cause]),
  )) {
    const [first, ...others] = new Set(group.map(({ layer }) => layer));
    const suffix = others.length > 0 ? ` (likewise in ${quoteSome(others)})` : "";
    for (const { layer, path, message } of group) {
      if (layer === first) report.warn(["data_policies", layer, ...path], message + suffix);
    }
  }
}

export function checkDataPolicies(document: PolicyDocument, wildcards: boolean, report: Reporter): void {
  const { data_policies = {}, tools = {} } = document;
  const global = data_policies[GLOBAL]?.enabled === false ? undefined : data_policies[GLOBAL];
  const globalBlocks = global?.role_policies?.some((entry) => rankOf(entry) === "block");
  const hasStar = (layer: DataPolicyDocument): boolean =>
    layer.role_policies?.some(({ role }) => role === WILDCARD) ?? false;
  // This warning is placed on the first line, because the service logs only the first few.
  if (!wildcards && Object.values(data_policies).some(hasStar)) {
    report.warn([], "SHIELD_WILDCARD_ROLE_POLICY is off, so this tenant's `*` role entries are not wildcards");
  }
  // A client shows a tool without the prefix that `protect` gives it.
  const withServer = new Map(Object.keys(tools).map((tool) => [tool.slice(tool.indexOf("/") + 1), tool]));
  const warnings: LayerWarning[] = [];
  for (const [name, layer] of Object.entries(data_policies)) {
    const { error } = report.under("data_policies", name);
    const here = new Reporter(error, (path, message, cause = message) =>
      warnings.push({ layer: name, path, message, cause }),
    );
    const inherited = global && name !== GLOBAL && layer.inherit_global !== false ? [global] : [];
    // Warnings about entries do not apply while their layer is disabled.
    const entries = name === GLOBAL && !global ? new Reporter(here.error, () => {}) : here;
    checkEntries([layer, ...inherited], name, wildcards, entries);
    checkSwitches(name, layer, here);
    checkSanitization(layer, name === GLOBAL ? Object.values(data_policies) : inherited, here);
    if (name === GLOBAL) continue;
    if (name.trim().toLowerCase() === GLOBAL || name === ANY_TOOL) {
      here.error([], `${quote(name)} would be one tool's name; write \`${GLOBAL}\` for every tool`);
    } else if (name !== name.trim()) {
      here.error([], `the tool name ${quote(name)} has outer spaces`);
    } else if (!Object.hasOwn(tools, name) && withServer.has(name)) {
      here.warn([], `this does not apply to ${quote(withServer.get(name) as string)}; write the tool's full name`);
    } else if (!Object.hasOwn(tools, name)) {
      const result = Object.hasOwn(tools, ANY_TOOL)
        ? "`*` classifies its calls"
        : "its calls are denied as `unknown_tool`";
      here.warn([], `\`tools\` has no entry for ${quote(name)}, so ${result}`, "no entry");
    }
    if (layer.inherit_global === false && globalBlocks) {
      here.warn(["inherit_global"], "roles that `__global__` blocks are not blocked from this tool");
    }
  }
  reportOncePerCause(warnings, report);
}
