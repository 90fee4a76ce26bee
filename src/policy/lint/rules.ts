import { groupBy } from "../../base/collections.js";
import { canonicalJson } from "../../base/json.js";
import { fold, quote, unknownName } from "../../base/text.js";
import { DESTINATIONS, EFFECTS, RISK_TIERS, SENSITIVITIES, TARGET_STANDINGS } from "../../engine/facts.js";
import { MatchIndex } from "../../engine/match.js";
import { WILDCARD } from "../../engine/roles.js";
import { compileResultExpression, compileRuleCondition } from "../cel/conditions.js";
import type { Comparison } from "../cel/inspect.js";
import { type Writer, writersOf } from "../history.js";
import { compileMatch, rulesInForce, toolTest } from "../rules.js";
import {
  ANY_TOOL,
  type BudgetDocument,
  type CallMatchDocument,
  type MatchDocument,
  type PolicyDocument,
  type RuleDocument,
} from "../schema.js";
import { operationDocuments } from "../tools.js";
import type { Reporter } from "./reporter.js";
import { checkPath } from "./tools.js";

/**
 * With up to 1,000 rules, each is compared with all earlier ones. With more, it is compared with only the first few.
 */
const MAX_COMPARISONS = 1_000_000;

/** The names that a rule can refer to. Undefined means that any name is possible. */
type KnownNames = Record<"tool" | "operation" | "task_type", ReadonlySet<string> | undefined>;

const VALUES: Record<string, readonly unknown[]> = {
  effect: EFFECTS,
  sensitivity: SENSITIVITIES,
  destination: DESTINATIONS,
  risk_tier: RISK_TIERS,
  targets: TARGET_STANDINGS,
  reversible: [true, false],
  bulk: [true, false],
  resources_incomplete: [true, false],
};

const FIELD_NAME = /^[a-z]\w*$/i;

function checkWriter({ name, document }: Writer, first: Writer, report: Reporter): void {
  if (!FIELD_NAME.test(name)) {
    report.error([], `conditions cannot read ${quote(`task.${name}`)}; use a letter, then letters, digits or \`_\``);
  }
  for (const key of ["key", "value", "when"] as const) {
    const source = document[key];
    if (source !== undefined) report.attempt([key], () => compileResultExpression(source));
  }
  if ((document.key === undefined) !== (first.document.key === undefined)) {
    const other = first.document.key === undefined ? "no" : "a";
    report.error([], `${quote(first.tool)} remembers this name with ${other} \`key\`; give all of them one, or none`);
  }
}

/** Checks every `remember`. `readers` has the names that each rule's condition reads as `task.NAME`. */
function checkRemembered(
  document: PolicyDocument,
  readers: readonly (ReadonlySet<string> | undefined)[],
  report: Reporter,
): void {
  const byName = groupBy(writersOf(document), ({ name }) => name);
  for (const writers of byName) {
    for (const writer of writers) checkWriter(writer, writers[0], report.under(...writer.path));
  }
  const names = byName.map(([{ name }]) => name);
  for (const [index, read = []] of readers.entries()) {
    for (const name of read) {
      if (names.includes(name)) continue;
      const advice = names.length > 0 ? ` (${unknownName("name", name, names)})` : "";
      report.warn(["rules", index, "when"], `no tool remembers ${quote(name)}, so it is never there${advice}`);
    }
  }
  // A condition such as `task['orders']` names none, and may read any.
  if (readers.some((read) => read?.size === 0)) return;
  const read = new Set(readers.flatMap((some) => [...(some ?? [])]));
  for (const [{ name, path }] of byName) {
    if (!read.has(name)) report.warn(path, `no rule's condition reads ${quote(`task.${name}`)}`);
  }
}

function literal(value: unknown): string {
  return quote(typeof value === "string" ? `'${value}'` : String(value));
}

function adviceOn({ fact, value }: Comparison, known: KnownNames): string | undefined {
  if (fact === "count") return typeof value === "string" ? "it is a number, and infinity when unbounded" : undefined;
  if (fact === "resources" || fact === "programs") return `it is a list; write \`'name' in action.${fact}\``;
  if (fact === "tool" || fact === "operation") {
    return known[fact]?.has(String(value)) === false ? `the policy has no such ${fact}` : undefined;
  }
  const values = VALUES[fact];
  if (!values || values.includes(value)) return undefined;
  const meant = values.find((one) => String(one) === fold(String(value)));
  return meant === undefined ? `it is one of ${values.map(literal).join(", ")}` : `write ${literal(meant)}`;
}

/** A warning if a condition compares a fact with a value that it never has. To CEL that is not an error, but false. */
function comparisonWarning(comparison: Comparison, known: KnownNames): string | undefined {
  const advice = adviceOn(comparison, known);
  return advice && `\`action.${comparison.fact}\` is never ${literal(comparison.value)}; ${advice}`;
}

function knownNames({ tools = {}, tasks = {} }: PolicyDocument): KnownNames {
  return {
    tool: Object.hasOwn(tools, ANY_TOOL) ? undefined : new Set(Object.keys(tools)),
    operation: new Set(Object.values(tools).flatMap((tool) => operationDocuments(tool).map(([name]) => name))),
    task_type: Object.keys(tasks).length > 0 ? new Set(["", ...Object.keys(tasks)]) : undefined,
  };
}

function checkMatch(match: MatchDocument, known: KnownNames, report: Reporter): void {
  for (const role of match.role ?? []) report.roleName(["role"], role);
  for (const key of ["tool", "operation", "task_type"] as const) {
    for (const name of match[key] ?? []) {
      if (known[key]?.has(name) === false && !(key === "tool" && name.includes("*"))) {
        report.warn([key], `the policy has no ${key} ${quote(name)}, so no call matches it`);
      } else if (key === "tool" && !known.tool?.has(name)) {
        report.oneName([key], key, name);
      }
    }
  }
  if (match.actor?.includes("*")) report.warn(["actor"], "`*` is one actor's name here; leave `actor` out for all");
  for (const actor of match.actor ?? []) report.oneName(["actor"], "actor", actor);
  for (const key of ["after", "not_after"] as const) if (match[key]) checkMatch(match[key], known, report.under(key));
}

function checkDeny({ match, max_items, ttl_seconds }: RuleDocument, report: Reporter): void {
  if (max_items !== undefined) {
    report.error(["max_items"], "on a deny it would let larger calls past; use `when: action.count > N`");
  }
  if (ttl_seconds !== undefined) report.warn(["ttl_seconds"], "has no effect: a deny's TTL is 0");
  const scales = { risk_tier: RISK_TIERS, sensitivity: SENSITIVITIES, destination: ["internal", "external"] };
  for (const [key, scale] of Object.entries<readonly string[]>(scales)) {
    const named: readonly string[] = match?.[key as keyof typeof scales] ?? [];
    const lowest = scale.findIndex((level) => named.includes(level));
    const spared = lowest < 0 ? [] : scale.slice(lowest).filter((level) => !named.includes(level));
    if (spared.length > 0)
      report.warn(["match", key], `denies \`${scale[lowest]}\` but not ${spared.map(quote).join(", ")}`);
  }
}

function checkApprovalTerms({ decision, approvers, confirm }: RuleDocument, report: Reporter): void {
  if (decision !== "approval_required") {
    const message = `is for \`approval_required\` rules; with \`${decision}\`, nobody is asked`;
    if (approvers) report.error(["approvers"], message);
    if (confirm) report.error(["confirm"], message);
  } else if (approvers && confirm) {
    report.warn(["confirm"], "lets the subject approve their own call without any of the `approvers`");
  }
  for (const name of approvers ?? []) {
    if (/[*,]/.test(name)) {
      report.warn(
        ["approvers"],
        `${quote(name)} is one approver's name; list each, or leave \`approvers\` out for all`,
      );
    }
  }
}

/** Returns the remembered names that the rule reads, if it reads `task`. */
function checkRule(rule: RuleDocument, known: KnownNames, report: Reporter): ReadonlySet<string> | undefined {
  const { when, decision, max_items, match } = rule;
  const condition = when === undefined ? undefined : report.attempt(["when"], () => compileRuleCondition(when));
  for (const warning of new Set(condition?.comparisons.map((one) => comparisonWarning(one, known)))) {
    if (warning) report.warn(["when"], warning);
  }
  if (decision === "deny") checkDeny(rule, report);
  checkApprovalTerms(rule, report);
  const blockList = decision === "deny" ? "resources_within" : decision === "allow" && "resources_outside";
  if (blockList && match?.[blockList]) {
    const advice = "list what is allowed, or deny `touches: { within: … }`";
    report.warn(["match", blockList], `a call gets past this by naming one other resource too; ${advice}`);
  }
  for (const key of ["touches", "does"] as const) {
    if (decision !== "allow" || !match?.[key]) continue;
    report.warn(["match", key], "holds if any one part of a call fits, so this allows whatever else the call does");
  }
  if (rule.clamp && (decision !== "allow" || max_items === undefined || when !== undefined)) {
    report.error(["clamp"], "is for allow rules with `max_items` and no `when`");
  }
  return condition?.readsTask ? condition.remembered : undefined;
}

function checkCap({ max_items, sum, max }: BudgetDocument, report: Reporter): void {
  if (sum !== undefined && max_items !== undefined) {
    report.error(["max_items"], "counts items, so it cannot go with `sum`; the cap of a sum is `max`");
  } else if (sum !== undefined && max === undefined) {
    report.error(["sum"], "needs `max`: the cap on the sum");
  } else if (sum === undefined && max !== undefined) {
    report.error(["max"], "needs `sum`: the argument to add up; the cap on items is `max_items`");
  } else if (sum === undefined && max_items === undefined) {
    report.error([], "needs `max_items`, or `sum` and `max`");
  }
}

function checkSum(sum: string, { match }: BudgetDocument, { tools = {} }: PolicyDocument, report: Reporter): void {
  const schemas = match?.tool?.map((tool) => (Object.hasOwn(tools, tool) ? tools[tool]?.input_schema : undefined));
  for (const schema of new Set(schemas ?? [undefined])) if (!checkPath(["sum"], sum, schema, report)) return;
  if (!match && Object.keys(tools).length > 1) {
    report.warn(["sum"], `with no \`match\`, a call of any tool is denied unless it has ${quote(sum)}`);
  }
}

/** Whether `earlier` is certain to match every call that `later` matches. */
function shadows(earlier: RuleDocument, later: RuleDocument): boolean {
  if (earlier.when !== undefined || (earlier.max_items ?? Infinity) < (later.max_items ?? Infinity)) return false;
  if (later.clamp && !earlier.clamp && earlier.max_items !== undefined) return false;
  const { after, not_after, touches, ...ofCall } = earlier.match ?? {};
  if (touches && canonicalJson(touches) !== canonicalJson(later.match?.touches)) return false;
  if (after && canonicalJson(after) !== canonicalJson(later.match?.after)) return false;
  if (not_after && canonicalJson(not_after) !== canonicalJson(later.match?.not_after)) return false;
  return Object.entries<unknown[]>(ofCall).every(([key, wide]) => {
    const narrow: unknown[] | undefined = later.match?.[key as keyof CallMatchDocument];
    if ((key === "role" || key === "tool") && wide.includes(WILDCARD)) return true;
    if (!narrow) return false;
    if (key === "tool") return (narrow as string[]).every(toolTest(wide as string[]));
    const [part, whole] = key === "resources_outside" ? [wide, narrow] : [narrow, wide];
    return part.every((value) => whole.includes(value));
  });
}

function checkShadowing(document: PolicyDocument, report: Reporter): void {
  const rules = rulesInForce({ ...document, baseline: false });
  const builtIn = rules.length - (document.rules?.length ?? 0);
  const indexed = rules.map((rule, position) => ({
    rule,
    position,
    match: compileMatch({ tool: rule.match?.tool, role: rule.match?.role }),
  }));
  const index = new MatchIndex(indexed.filter(({ rule }) => rule.when === undefined));
  for (const { rule, position, match } of indexed.slice(builtIn)) {
    const candidates = index.candidates(match.tools?.[0] ?? "", [match.roles?.[0] ?? ""]);
    const earlier = candidates
      .slice(0, Math.ceil(MAX_COMPARISONS / indexed.length))
      .find((other) => other.position < position && shadows(other.rule, rule));
    if (earlier) report.warn(["rules", position - builtIn], `is never reached: ${quote(earlier.rule.id)} fits first`);
  }
}

export function checkRules(document: PolicyDocument, report: Reporter): void {
  const known = knownNames(document);
  for (const section of ["rules", "budgets"] as const) {
    const ids = new Set<string>();
    for (const [index, { id, match = {} }] of (document[section] ?? []).entries()) {
      if (ids.has(id)) report.error([section, index, "id"], `the id ${quote(id)} is repeated`);
      ids.add(id);
      checkMatch(match, known, report.under(section, index, "match"));
    }
  }
  const builtIn = new Set(rulesInForce({ ...document, rules: [] }).map(({ id }) => id));
  const readers = (document.rules ?? []).map((rule, index) => {
    if (builtIn.has(rule.id)) report.warn(["rules", index, "id"], `${quote(rule.id)} is also a built-in rule's id`);
    return checkRule(rule, known, report.under("rules", index));
  });
  checkRemembered(document, readers, report);
  checkShadowing(document, report);
  for (const [index, budget] of (document.budgets ?? []).entries()) {
    checkCap(budget, report.under("budgets", index));
    if (budget.sum !== undefined) checkSum(budget.sum, budget, document, report.under("budgets", index));
  }
}
