// Compares one caller's decisions on one operation. For each scenario and range of counts, it builds both policies'
// decision lists, and compares every pair of branches that a single call could take.
import { groupBy, uniqueBy } from "../../base/collections.js";
import { quote } from "../../base/text.js";
import { type ApprovalTerms, approversBeyond, approversText } from "../../engine/approvers.js";
import { ttlFor } from "../../engine/decide.js";
import { type Action, DECISIONS } from "../../engine/facts.js";
import { isHighRisk } from "../../engine/obligations.js";
import { type Branch, budgetsCharged, type DecisionList, decisionList } from "../access/branches.js";
import { type CountRange, countedRange, countRanges, mergeRanges, rangeText } from "../access/counts.js";
import { combineScenarios, type Escalation, type Scenario } from "../access/escalations.js";
import {
  areComparable,
  editedTopics,
  implies,
  isPossible,
  type Predicate,
  parseThreshold,
  type Qualifier,
} from "../access/predicates.js";
import type { CallerView } from "../access/views.js";
import {
  asUncertain,
  type Change,
  definiteChange,
  mayWiden,
  quoteInFull,
  safeguardChanges,
  valueChanges,
} from "./change.js";

/** Comparing two lists of branches takes cubic time. Each condition makes two branches. */
const MAX_BRANCHES = 100;

export interface QualifiedChange extends Change {
  when: Qualifier[];
}

interface BranchChange extends QualifiedChange {
  /** Set for a changed decision, whose message is written once the ranges of counts have been merged. */
  counts?: { range: CountRange; messageFor: (range: CountRange) => string };
}

/** One policy's decision list, with the inputs that produced it. */
interface PolicySide extends DecisionList {
  view: CallerView;
  escalations: Escalation[];
  range: CountRange;
}

/** The counts that the old and the new policy give the same call. */
interface CallSize {
  from: CountRange;
  to: CountRange;
  listed: number | undefined;
  when: Qualifier[];
}

/** The sizes of call to try: each range, each again with a list too long to clamp, and the default count. */
function callSizes(from: CallerView, to: CallerView, scenario: Scenario): CallSize[] {
  const [oldEscalations = [], newEscalations = []] = scenario.escalations;
  const size = (a: CountRange, b: CountRange, listed?: number, when: Qualifier[] = []): CallSize => ({
    from: countedRange(from, oldEscalations, a),
    to: countedRange(to, newEscalations, b),
    listed,
    when,
  });
  const [a, b] = [from, to]
    .map(({ operationView }) => operationView.operation?.counter)
    .map((one) => typeof one === "object" && one);
  const clamps = [from, to].flatMap(({ candidates }) => candidates.rules).filter(({ source }) => source.clamp);
  const clampsOnLists = (a && a.items.length > 0) || (b && b.items.length > 0) ? clamps : [];
  const sizes = countRanges([from, to]).flatMap((range) => [
    size(range, range),
    ...clampsOnLists.flatMap(({ source: { maxItems = 0 } }) =>
      range.max > maxItems ? size(range, range, maxItems + 1) : [],
    ),
  ]);
  if (a && b && a.fallback !== b.fallback) {
    const exactly = (count: number): CountRange => ({ min: count, max: count });
    const when: Qualifier = { topic: "condition", text: "the call gives no list or limit" };
    sizes.push(size(exactly(a.fallback), exactly(b.fallback), undefined, [when]));
  }
  return uniqueBy(sizes, (one) => `${one.from.max} ${one.to.max} ${one.listed} ${one.when.length}`);
}

/** Compares which budgets the call is charged to. keys.ts reports a budget that is itself added or removed. */
function chargeChanges(from: CallerView, to: CallerView, before: Action, after: Action): Change[] {
  const charges = (view: CallerView, action: Action): Map<string, Predicate[]> =>
    new Map(budgetsCharged(view, action).map(({ id, predicates }) => [id, predicates]));
  const [was, is] = [charges(from, before), charges(to, after)];
  const dropped = (these: typeof was, those: typeof was, { policy }: CallerView): string[] =>
    [...these]
      .filter(([id]) => policy.budgets.all.some(({ limit }) => limit.id === id))
      .filter(
        ([id, predicates]) =>
          !those.get(id)?.every((predicate) => predicates.some((known) => implies(known, predicate))),
      )
      .map(([id]) => `${those.has(id) ? "the whole of " : ""}its charge to the budget ${quote(id)}`);
  return safeguardChanges(dropped(was, is, to), dropped(is, was, from));
}

/** It widens when someone gains the right to approve, and narrows when someone loses it. */
function approverChanges(from: ApprovalTerms = {}, to: ApprovalTerms = {}): Change[] {
  const admitsMore = (a: ApprovalTerms, b: ApprovalTerms): boolean =>
    Boolean((a.confirm && !b.confirm) || (!a.approvers && b.approvers)) || approversBeyond(a, b).length > 0;
  const widens = admitsMore(to, from);
  if (!widens && !admitsMore(from, to)) return [];
  return [definiteChange(widens, `approval by ${approversText(from)} → by ${approversText(to)}`)];
}

/** Compares the cap, TTL, approvers, obligations and budgets of a call that neither policy denies. */
function termChanges(from: PolicySide, to: PolicySide, a: Branch, b: Branch): Change[] {
  const [before, after] = [from.action, to.action];
  if (!a.rule || !b.rule || !before || !after || a.decision === "deny" || b.decision === "deny") return [];
  const cap = valueChanges("max_items", a.rule.maxItems ?? Infinity, b.rule.maxItems ?? Infinity, Number);
  if (a.clamped && !b.clamped)
    return b.decision === "allow" ? cap : [definiteChange(true, "may run unclamped, with approval")];
  // A clamped call runs as a smaller call, and that size is compared separately.
  if (b.clamped) {
    const atOldCap =
      a.clamped && cap.length > 0 && decisionList(from.view, from.escalations, a.rule.maxItems ?? 0).branches;
    const sure = !atOldCap || atOldCap.every(({ decision }) => decision === "allow");
    return a.decision !== "allow" ? [] : [...cap, ...(sure ? [] : [mayWiden("a clamped call may meet other rules")])];
  }
  const budgets = chargeChanges(from.view, to.view, before, after);
  if (a.decision !== b.decision) return budgets;
  const ttls = [ttlFor(from.view.policy, a.rule, before), ttlFor(to.view.policy, b.rule, after)];
  const verify = (action: Action): string[] => (isHighRisk(action) ? ["the `verify` obligation"] : []);
  return [
    ...cap,
    ...valueChanges("TTL", `${ttls[0]} s`, `${ttls[1]} s`, Number.parseInt),
    ...approverChanges(a.rule.approvalTerms, b.rule.approvalTerms),
    ...safeguardChanges(verify(before), verify(after)),
    ...budgets,
  ];
}

function predicatesKey(branches: readonly Branch[]): string {
  return JSON.stringify(branches.map(({ predicates }) => predicates));
}

/** The pairs of an old and a new branch that one call could take, or undefined if there are too many to compare. */
function branchPairs(from: readonly Branch[], to: readonly Branch[]): [Branch, Branch][] | undefined {
  const earlier = (branches: readonly Branch[], index: number): Predicate[][] =>
    branches.slice(0, index).map(({ predicates }) => predicates);
  const alike = from.length === to.length && predicatesKey(from) === predicatesKey(to);
  if (!alike && Math.max(from.length, to.length) > MAX_BRANCHES) return undefined;
  return from.flatMap((a, i) =>
    to.flatMap((b, j): [Branch, Branch][] => {
      if (alike && i !== j) return [];
      return isPossible([...a.predicates, ...b.predicates], [...earlier(from, i), ...earlier(to, j)]) ? [[a, b]] : [];
    }),
  );
}

function policySide(view: CallerView, escalations: Escalation[] = [], range: CountRange, listed?: number): PolicySide {
  return { view, escalations, range, ...decisionList(view, escalations, range.max, listed) };
}

/** What changes for the calls that take branch `a` of the old policy and `b` of the new one. */
function branchChanges(from: PolicySide, to: PolicySide, a: Branch, b: Branch, when: Qualifier[]): BranchChange[] {
  const changes = termChanges(from, to, a, b).map((change) => ({ ...change, when }));
  if (a.decision === b.decision) return changes;
  const widens = DECISIONS.indexOf(b.decision) < DECISIONS.indexOf(a.decision);
  // A new condition denies the malformed calls on which it fails. That is not worth reporting.
  if (b.code === "condition_error") return [];
  const after = b.clamped ? `${b.decision} (clamped to ${b.rule?.maxItems})` : b.decision;
  // The counts are written beside the milder decision, since they are its limit.
  const messageFor = (range: CountRange): string =>
    widens ? `${a.decision} → ${after} ${rangeText(range)}` : `${a.decision} ${rangeText(range)} → ${after}`;
  const counts = { range: widens ? to.range : from.range, messageFor };
  return [...changes, { ...definiteChange(widens, `${a.decision} → ${after}`), when, counts }];
}

/** Shows the old and new text of each rule's condition that was edited in a way that cannot be ranked. */
export function unrankedEdits(from: CallerView, to: CallerView): QualifiedChange[] {
  const conditions = new Map(from.candidates.rules.map(({ source }) => [source.id, source.when?.source]));
  return to.candidates.rules.flatMap(({ source: { id, when } }) => {
    const [before, after] = [conditions.get(id), when?.source];
    if (!before || !after || before === after || areComparable(parseThreshold(before), parseThreshold(after)))
      return [];
    const edit = `the condition of ${quote(id)} goes from ${quoteInFull(before)} to ${quoteInFull(after)}`;
    return { ...mayWiden(`${edit}; which is stricter is unknown`), when: [] };
  });
}

export function decisionChanges(oldView: CallerView, newView: CallerView): QualifiedChange[] {
  const changes: BranchChange[] = [];
  const editedEscalations = editedTopics(oldView.escalations, newView.escalations);
  const allPredicates = ({ branches }: PolicySide): Predicate[] => branches.flatMap((one) => one.predicates);
  for (const scenario of combineScenarios([oldView.escalations, newView.escalations])) {
    for (const size of callSizes(oldView, newView, scenario)) {
      const from = policySide(oldView, scenario.escalations[0], size.from, size.listed);
      const to = policySide(newView, scenario.escalations[1], size.to, size.listed);
      const pairs = branchPairs(from.branches, to.branches);
      if (!pairs) return [{ ...mayWiden("has too many rules with conditions to compare"), when: [] }];
      const edited = [...editedEscalations, ...editedTopics(allPredicates(from), allPredicates(to))];
      for (const [a, b] of pairs) {
        const when = uniqueBy([...scenario.when, ...size.when, ...a.predicates, ...b.predicates], ({ text }) => text);
        const uncertain = a.code === "condition_error" || when.some(({ topic }) => edited.includes(topic));
        for (const change of branchChanges(from, to, a, b, when)) {
          changes.push(uncertain ? { ...change, ...asUncertain(change) } : change);
        }
      }
    }
  }
  if (changes.some(({ direction }) => direction === "may_widen")) changes.push(...unrankedEdits(oldView, newView));
  return groupBy(changes, ({ direction, message, when }) => JSON.stringify([direction, message, when])).flatMap(
    ([{ counts, ...first }, ...rest]) => {
      if (!counts) return first;
      const ranges = mergeRanges([counts.range, ...rest.flatMap((one) => one.counts?.range ?? [])]);
      return ranges.map((range) => ({ ...first, message: counts.messageFor(range) }));
    },
  );
}
