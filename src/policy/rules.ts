import { canonicalJson } from "../base/json.js";
import { quote } from "../base/text.js";
import type { ApprovalTerms } from "../engine/approvers.js";
import type { Call } from "../engine/call.js";
import { hasAnyRole } from "../engine/caller-roles.js";
import { parsePath } from "../engine/classify/argument-paths.js";
import type { Action, Decision } from "../engine/facts.js";
import { FILES, KindGlob } from "../engine/file-kinds.js";
import { Glob, starPattern } from "../engine/glob.js";
import { type EarlierMatch, entryId } from "../engine/history/task-history.js";
import { type Match, type TouchMatch, touchesAny } from "../engine/match.js";
import type { Budget, Rule } from "../engine/model.js";
import { isReallyWithin } from "../engine/readings.js";
import { WILDCARD } from "../engine/roles.js";
import { compileRuleCondition } from "./cel/conditions.js";
import type { BudgetDocument, MatchDocument, PolicyDocument, RuleDocument } from "./schema.js";

const NOT_EXTERNAL: MatchDocument["destination"] = ["none", "internal"];

// The built-in rules. Changing one would need a new policy `format`.
const EGRESS_GUARD: RuleDocument = {
  id: "sensitive-egress",
  match: { destination: ["external"], sensitivity: ["high"] },
  decision: "deny",
  message: "Highly sensitive data may not go to an external destination",
};

const BASELINE: RuleDocument[] = (
  [
    ["small-read", { effect: ["read"], destination: NOT_EXTERNAL }, 20, "allow", 300],
    ["single-write", { effect: ["write"], reversible: [true], destination: NOT_EXTERNAL }, 1, "allow", 120],
    ["internal-send", { effect: ["send"], destination: NOT_EXTERNAL }, 20, "allow", 120],
    ["external-transfer", { effect: ["read", "send"] }, 20, "approval_required", 60],
    ["risky-write", { effect: ["write"] }, 1, "approval_required", 60],
    ["single-delete", { effect: ["delete"], reversible: [true] }, 1, "approval_required", 60],
  ] satisfies [string, MatchDocument, number, Decision, number][]
).map(([id, match, max_items, decision, ttl_seconds]) => ({ id, match, max_items, decision, ttl_seconds }));

const VERBS: Record<Decision, string> = { allow: "allows", approval_required: "requires approval for", deny: "denies" };

/** The file's `confirm` leaves out a rule with `approvers`, whose author wants one of them to decide. */
function confirmedByDefault(rule: RuleDocument): RuleDocument {
  return rule.decision === "approval_required" && !rule.approvers ? { confirm: true, ...rule } : rule;
}

/** All the rules that run for a policy, in order. */
export function rulesInForce({ egress_guard, rules = [], baseline, confirm }: PolicyDocument): RuleDocument[] {
  const all = [...(egress_guard === false ? [] : [EGRESS_GUARD]), ...rules, ...(baseline === false ? [] : BASELINE)];
  return confirm ? all.map(confirmedByDefault) : all;
}

/** Returns a test of whether a tool's name matches one of the patterns, in which `*` is any run of characters. */
export function toolTest(patterns: readonly string[]): (tool: string) => boolean {
  const names = new Set(patterns);
  const tests = patterns.filter((pattern) => pattern.includes("*")).map(starPattern);
  return (tool) => names.has(tool) || tests.some((test) => test(tool));
}

function withinTest(globs: readonly Glob[], ifUnsure: boolean): (action: Action) => boolean {
  return ({ resources, links }) =>
    resources.length > 0 && resources.every((name) => isReallyWithin(name, globs, ifUnsure, links));
}

/** Where a resource's name can be read in two ways, a rule that `allows` must fit both. Any other match needs only one. */
export function compileMatch(match: MatchDocument = {}, allows = false): Match {
  const tests: Match["tests"][number][] = [];
  const roles = match.role?.includes(WILDCARD) ? undefined : match.role;
  if (match.tool) {
    const covers = toolTest(match.tool);
    tests.push({ key: "tool", holds: (call) => covers(call.tool) });
  }
  if (roles) {
    const names = new Set(roles);
    tests.push({ key: "role", holds: (call) => hasAnyRole(call.roles, names) });
  }
  for (const key of ["actor", "task_type"] as const) {
    const values = new Set(match[key]);
    if (values.size > 0) tests.push({ key, holds: (call) => values.has(call[key]) });
  }
  for (const key of ["operation", "effect", "reversible", "sensitivity", "destination", "risk_tier"] as const) {
    const values = new Set<unknown>(match[key]);
    if (values.size > 0) tests.push({ key, holds: (_, action) => values.has(action[key]) });
  }
  const { targets } = match;
  if (targets) tests.push({ key: "targets", holds: (_, action) => targets.includes(action.targets ?? "none") });
  let globCost = 0;
  for (const key of ["resources_within", "resources_outside"] as const) {
    const wanted = key === "resources_within";
    const globs = match[key]?.map((source) => new Glob(source, { anyCase: false }));
    if (!globs) continue;
    for (const { cost } of globs) globCost += cost;
    const within = withinTest(globs, allows ? !wanted : wanted);
    tests.push({ key, holds: (_, action) => (!action.resources_incomplete && within(action)) === wanted });
  }
  const { does, touches } = match;
  if (does) tests.push({ key: "does", holds: (_, action) => does.some((act) => action.does?.includes(act)) });
  if (touches) {
    const compiled: TouchMatch = {
      access: touches.access,
      kinds: touches.kind?.map((kind) => FILES[kind]),
      within: touches.within?.map((source) => new Glob(source, { anyCase: true })),
      outside: touches.outside?.map((source) => new Glob(source, { anyCase: false })),
    };
    const kinds = touches.kind?.map((kind) => new KindGlob(kind)) ?? [];
    for (const { cost } of [...kinds, ...(compiled.within ?? []), ...(compiled.outside ?? [])]) globCost += cost;
    tests.push({ key: "touches", holds: (call, action) => touchesAny(compiled, call, action) });
  }
  const earlier = (["after", "not_after"] as const).flatMap((key) =>
    match[key] ? [compileEarlier(key, match[key], allows)] : [],
  );
  const tools = match.tool?.some((pattern) => pattern.includes("*")) ? undefined : match.tool;
  return { tools, roles, tests, earlier, globCost };
}

/**
 * A doubt about an earlier call is settled the strict way. Where a fit restricts the later call, it is enough that the
 * earlier one was handed to the user, or that one of its resources fits. Where a fit permits it, neither is enough.
 */
function compileEarlier(
  key: EarlierMatch["key"],
  given: NonNullable<MatchDocument["after"]>,
  allows: boolean,
): EarlierMatch {
  const { or_no_task: orNoTask = false, ...written } = given;
  const permits = allows === (key === "after");
  const { tests, globCost } = compileMatch(written, permits);
  const text = canonicalJson(given);
  // The facts of an earlier call have every field that a test reads, of the call and of its action.
  const holds = (facts: object): boolean => tests.every((test) => test.holds(facts as Call, facts as Action));
  function fits(call: Parameters<EarlierMatch["fits"]>[0]): boolean {
    if (call.unrecorded) return !permits;
    if (permits) return !call.asked && holds(call);
    if (holds(call) || (call.real && fits({ ...call, ...call.real, real: undefined }))) return true;
    const fitsAlone = (name: string): boolean => holds({ ...call, resources: [name], resources_incomplete: false });
    return !!written.resources_within && call.resources.some(fitsAlone);
  }
  return { key, id: entryId("match", text, permits), text, tools: written.tool, globCost, orNoTask, fits };
}

function compileApprovalTerms({ approvers, confirm }: RuleDocument): ApprovalTerms | undefined {
  return approvers || confirm ? { ...(approvers && { approvers }), ...(confirm && { confirm }) } : undefined;
}

export function compileRule(rule: RuleDocument): Rule {
  return {
    id: rule.id,
    decision: rule.decision,
    match: compileMatch(rule.match, rule.decision === "allow"),
    when: rule.when === undefined ? undefined : compileRuleCondition(rule.when),
    maxItems: rule.max_items,
    clamp: rule.clamp ?? false,
    ttlSeconds: rule.ttl_seconds ?? Infinity,
    approvalTerms: compileApprovalTerms(rule),
    message: rule.message || `The rule ${quote(rule.id)} ${VERBS[rule.decision]} this call`,
  };
}

export function compileBudget(budget: BudgetDocument, { confirm = false }: PolicyDocument): Budget {
  const { id, per, sum, window_seconds, over = "deny" } = budget;
  const max = (budget.max ?? budget.max_items) as number;
  return {
    match: compileMatch(budget.match),
    limit: { id, per, sum, max, window_seconds, over, confirm },
    sum: sum === undefined ? undefined : parsePath(sum),
  };
}
