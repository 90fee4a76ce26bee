// Works out every outcome that a caller can get from an operation, and sums them up as a cell of the matrix.

import { type AccessCell, type AccessOutcome, Topic } from "../../api/access.js";
import { getOrInsert, groupBy, uniqueBy } from "../../base/collections.js";
import { quote } from "../../base/text.js";
import { itemsNameResources } from "../../engine/budgets.js";
import { DECISIONS } from "../../engine/facts.js";
import type { BudgetLimit } from "../../engine/ruling.js";
import { toCount } from "../../policy/schema.js";
import { type Branch, budgetsCharged, type DecisionList, decisionList, denial } from "./branches.js";
import { type CountRange, countedRange, countRanges, mergeRanges } from "./counts.js";
import { combineScenarios, type Scenario } from "./escalations.js";
import { isPossible, isSubset, type Predicate, type Qualifier } from "./predicates.js";
import type { Candidates } from "./rule-masks.js";
import type { CallerView } from "./views.js";

/** The outcomes of one scenario, for calls of every size. */
interface ScenarioResult {
  when: Qualifier[];
  outcomes: AccessOutcome[];
  /** Equal for two scenarios that give the same decisions at the same counts, even by different rules. */
  decisions: string;
  /** The topics of the predicates that change the decision within this scenario. */
  topics: Topic[];
}

export type AccessSummary = Pick<AccessCell, "decision" | "max_items" | "depends_on" | "outcomes">;

type BranchRange = CountRange & { branch: Branch };

function reportedCount(count: number): number | "unbounded" {
  return count === Infinity ? "unbounded" : count;
}

/** What makes a call of `count` items exceed the budget with nothing spent. It is undefined if nothing can. */
function exceedsWhen(view: CallerView, { per, sum, max }: BudgetLimit, count: number): Predicate[] | undefined {
  const when = (topic: Topic, text: string): Predicate[] => [{ topic, text, testKey: text, values: [], holds: true }];
  if (sum !== undefined) return when("condition", `${quote(sum)} is over ${max}`);
  if (count <= max) return undefined;
  const { operation } = view.operationView;
  const mayBeSpread = per === "resource" && count !== Infinity && operation && itemsNameResources(operation);
  return mayBeSpread ? when("resource", "the items are not all different resources") : [];
}

/** Adds a branch for each budget that the call exceeds by itself. Those that deny come first, as in the engine. */
function withBudgets(view: CallerView, { action, branches }: DecisionList): Branch[] {
  if (!action) return branches;
  const exceeded = budgetsCharged(view, action).flatMap((budget): Branch[] => {
    const when = exceedsWhen(view, budget, action.count);
    if (!when) return [];
    const branch = denial("budget_exceeded", [...budget.predicates, ...when]);
    if (budget.over === "deny") return [branch];
    return [{ ...branch, decision: budget.over, approvalTerms: budget.confirm ? { confirm: true } : {} }];
  });
  const strictness = ({ decision }: Branch): number => DECISIONS.indexOf(decision);
  exceeded.sort((a, b) => strictness(b) - strictness(a));
  return branches.flatMap((branch) => [
    ...exceeded
      .filter((over) => strictness(over) > strictness(branch))
      .map((over) => ({ ...over, predicates: [...branch.predicates, ...over.predicates] })),
    branch,
  ]);
}

function reachable(branches: readonly Branch[]): Branch[] {
  // The matrix leaves out malformed calls, which include those on which a condition cannot be evaluated.
  const wellFormed = branches.filter(({ code }) => code !== "condition_error");
  const predicates = wellFormed.map((branch) => branch.predicates);
  return wellFormed.filter((branch, index) => isPossible(branch.predicates, predicates.slice(0, index)));
}

function mergeBy(taken: readonly BranchRange[], keyOf: (branch: Branch) => unknown): BranchRange[] {
  return groupBy(taken, ({ branch }) => keyOf(branch)).flatMap((group) =>
    mergeRanges(group).map((range) => ({ ...range, branch: group[0].branch })),
  );
}

function scenarioResult(view: CallerView, ranges: readonly CountRange[], scenario: Scenario): ScenarioResult {
  const { when } = scenario;
  const [escalations = []] = scenario.escalations;
  const taken: BranchRange[] = [];
  const topics: Topic[] = [];
  const counted = ranges.map((range) => countedRange(view, escalations, range));
  for (const range of uniqueBy(counted, ({ max }) => max)) {
    // All items count as listed, so that no clamp applies and the outcome is that of a call of this size.
    const branches = reachable(withBudgets(view, decisionList(view, escalations, range.max, range.max)));
    taken.push(...branches.map((branch) => ({ ...range, branch })));
    if (branches.some(({ decision }) => decision !== branches[0]?.decision)) {
      topics.push(...branches.flatMap(({ predicates }) => predicates.map(({ topic }) => topic)));
    }
  }
  const counter = view.operationView.operation?.counter;
  const hasLimit = typeof counter === "object" && counter.limit !== undefined;
  const outcomes = mergeBy(taken, ({ rule, code, decision }) => rule ?? code + decision).map(
    ({ min, max, branch }) => ({
      decision: branch.decision,
      min_items: reportedCount(min),
      max_items: reportedCount(max),
      code: branch.code,
      ...(branch.rule && { rule: branch.rule.id }),
      ...(branch.rule?.clamp && hasLimit && { clamp: true as const }),
      ...(branch.rule ?? branch).approvalTerms,
      when: [...when, ...branch.predicates].map(({ text }) => text),
    }),
  );
  const decisions = mergeBy(taken, ({ decision }) => decision).map(
    ({ min, max, branch }) => `${branch.decision} ${min} ${max}`,
  );
  return { when, outcomes, decisions: decisions.sort().join(), topics };
}

export function scenarioResults(view: CallerView): ScenarioResult[] {
  const ranges = countRanges([view]);
  return combineScenarios([view.escalations]).map((scenario) => scenarioResult(view, ranges, scenario));
}

/** The same view, with each rule's position in place of its id. */
function withNumberedRules(view: CallerView): CallerView {
  const rules = view.candidates.rules.map((one, index) => ({ ...one, source: { ...one.source, id: String(index) } }));
  return { ...view, candidates: { ...view.candidates, rules } };
}

/** Returns a cached `scenarioResults`. Views with equal keys share results, so these name each rule by its position. */
export function scenarioResultCache(): (view: CallerView) => ScenarioResult[] {
  const byKey = new Map<string, ScenarioResult[]>();
  return (view) => getOrInsert(byKey, view.key, () => scenarioResults(withNumberedRules(view)));
}

/** One caller class's results from `scenarioResultCache`, with the rules that their positions refer to. */
interface CallerResults {
  when: Qualifier[];
  rules: Candidates["rules"];
  results: ScenarioResult[];
}

/** The first of each distinct outcome, with its rule's id and with the caller's part of `when`. */
function distinctOutcomes(all: readonly { caller: CallerResults; result: ScenarioResult }[]): AccessOutcome[] {
  const byKey = new Map<string, AccessOutcome>();
  for (const { caller, result } of all) {
    for (const outcome of result.outcomes) {
      const rule = outcome.rule && caller.rules[Number(outcome.rule)]?.source.id;
      const key = `${outcome.min_items} ${outcome.max_items} ${outcome.decision} ${outcome.code} ${rule}`;
      if (byKey.has(key)) continue;
      const when = [...caller.when.map(({ text }) => text), ...outcome.when];
      byKey.set(key, rule === undefined ? { ...outcome, when } : { ...outcome, rule, when });
    }
  }
  return [...byKey.values()];
}

function mostPermissiveFirst(a: AccessOutcome, b: AccessOutcome): number {
  const wider = a.max_items === b.max_items ? 0 : toCount(b.max_items) - toCount(a.max_items);
  return DECISIONS.indexOf(a.decision) - DECISIONS.indexOf(b.decision) || wider || a.when.length - b.when.length;
}

/** Merges the results of all caller classes. `depends_on` leaves out a topic if the same decisions arise without it. */
export function summariseAccess(callers: readonly CallerResults[]): AccessSummary {
  const all = callers
    .flatMap((caller) => caller.results.map((result) => ({ caller, result })))
    .sort((a, b) => a.caller.when.length + a.result.when.length - b.caller.when.length - b.result.when.length);
  const topics = new Set(all.flatMap(({ result }) => result.topics));
  for (const alike of groupBy(all, ({ result }) => result.decisions)) {
    const simplest: Topic[][] = [];
    for (const { caller, result } of alike) {
      const needed = [...caller.when, ...result.when].map(({ topic }) => topic);
      if (!simplest.some((fewer) => isSubset(fewer, needed))) simplest.push(needed);
    }
    for (const topic of simplest.flat()) topics.add(topic);
  }
  const outcomes = distinctOutcomes(all).sort(mostPermissiveFirst);
  const { decision = "deny", max_items = 0 } = outcomes[0] ?? {};
  return {
    decision,
    max_items: decision === "deny" ? 0 : max_items,
    depends_on: decision === "deny" ? [] : Topic.options.filter((topic) => topics.has(topic)),
    outcomes,
  };
}
