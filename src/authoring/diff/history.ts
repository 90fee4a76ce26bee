// Compares the part that an operation's calls have in their task's history: whether they need a `task_id`, and which
// `after` and `not_after` they fit. decisions.ts compares what the rules then do with a history.

import { isDeepStrictEqual } from "node:util";
import { canonicalJson } from "../../base/json.js";
import { quote } from "../../base/text.js";
import type { Action } from "../../engine/facts.js";
import type { Match } from "../../engine/match.js";
import type { Rule } from "../../engine/model.js";
import { WILDCARD } from "../../engine/roles.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { compileMatch } from "../../policy/rules.js";
import type { CallMatchDocument, MatchDocument } from "../../policy/schema.js";
import { combineScenarios, type Escalation, escalatedFacts } from "../access/escalations.js";
import { ANY_OTHER } from "../access/names.js";
import { areComparable, isSubset, isWithin, parseThreshold } from "../access/predicates.js";
import { BLANK_CALL, type Candidate } from "../access/rule-masks.js";
import type { OperationView } from "../access/views.js";
import { asUncertain, type Change, definiteChange, mayWiden } from "./change.js";
import type { QualifiedChange } from "./decisions.js";

/** The keys of a match that can be tested without a real call. Any other key is taken to hold. */
const KNOWN_KEYS = ["tool", "operation", "effect", "reversible", "sensitivity", "destination"];

/** Stands for every call of the operation, in a `TaskNeed`. */
const EVERY_CALL = "{}";

/** An `after`, a `not_after`, or the rest of the match of a rule or budget that reads the history. */
interface HistoryMatch {
  key: "after" | "not_after" | "match";
  text: string;
  written: CallMatchDocument;
  tests: Match["tests"];
  /** It belongs to a budget or to a rule that denies, so it can only stop calls. */
  restricts: boolean;
  /** Up to how many items a call that fits it is denied if it has no `task_id`. */
  needsTaskUpTo: number;
  /** Set for the `match` of a rule. */
  ruleId: string | undefined;
}

/** Calls that are denied if they have no `task_id`. */
interface TaskNeed {
  calls: string;
  upTo: number;
  /** A rule stops only the calls that reach it. These earlier rules may let some of them through. */
  unless: Candidate<Rule>[];
}

function historyMatches({ document: { rules = [], budgets = [] }, rules: compiled }: CompiledPolicy): HistoryMatch[] {
  const readingTask = new Set(compiled.all.filter(({ when }) => when?.readsTask).map(({ id }) => id));
  return [...rules, ...budgets].flatMap((owner) => {
    const { after, not_after, ...match } = owner.match ?? {};
    const isRule = "decision" in owner;
    const readsTask = isRule && readingTask.has(owner.id);
    if (!after && !not_after && !readsTask) return [];
    const { or_no_task = false, ...earlier } = after ?? {};
    const denies = isRule && owner.decision === "deny";
    // A plain deny stops such a call even with `or_no_task`. A condition is read only within the rule's `max_items`.
    const stopsAll = (after && !or_no_task) || not_after || (denies && !owner.when);
    const ownLimit = readsTask ? (owner.max_items ?? Infinity) : 0;
    const upTo = { match: stopsAll ? Infinity : ownLimit, after: or_no_task ? 0 : Infinity, not_after: Infinity };
    const parts = { match, after: after && earlier, not_after };
    return (["match", "after", "not_after"] as const).flatMap((key) => {
      const written = parts[key];
      if (!written) return [];
      const tests = compileMatch(written).tests;
      const text = canonicalJson(written);
      const ruleId = isRule && key === "match" ? owner.id : undefined;
      return { key, text, written, tests, restricts: !isRule || denies, needsTaskUpTo: upTo[key], ruleId };
    });
  });
}

/** Some of the tools that only `*` covers may fit a match's `tool`, and others not. */
function isTestable(key: string, { tool }: OperationView): boolean {
  return KNOWN_KEYS.includes(key) && (key !== "tool" || tool !== ANY_OTHER);
}

/** Returns a test of whether some call of the operation, with these escalations, may pass a match's tests. */
function mayPass(view: OperationView, escalations: Escalation[]): (tests: Match["tests"]) => boolean {
  const { operation, tool } = view;
  const call = { ...BLANK_CALL, tool };
  const action =
    operation && ({ ...escalatedFacts(operation.facts, escalations), operation: operation.name } as Action);
  return (tests) => !!action && tests.every(({ key, holds }) => !isTestable(key, view) || holds(call, action));
}

/** The matches that some call of the operation may fit. Each comes with what else decides whether a call does. */
function possibleFits(
  matches: HistoryMatch[],
  view: OperationView,
  escalations: Escalation[] = [],
): Map<HistoryMatch, string> {
  const { operation, tool, templatesKey } = view;
  const passes = mayPass(view, escalations);
  const fits = new Map<HistoryMatch, string>();
  for (const match of matches) {
    const { risk_tier, resources_within, resources_outside, tool: tools } = match.written;
    // Each tool that a rule or a budget names is compared by itself.
    const isForOthers = tool === ANY_OTHER && match.key === "match" && tools?.every((name) => !name.includes("*"));
    if (!operation || isForOthers || !passes(match.tests)) continue;
    const size = risk_tier && [escalatedFacts(operation.facts, escalations), operation.counter];
    fits.set(match, JSON.stringify([size, (resources_within || resources_outside) && templatesKey]));
  }
  return fits;
}

function shareCallers(a: CallMatchDocument, b: CallMatchDocument): boolean {
  return (["role", "actor", "task_type"] as const).every((key) => {
    const [these, those] = [a[key], b[key]];
    return !these || !those || [...these, ...those].includes(WILDCARD) || these.some((name) => those.includes(name));
  });
}

function taskNeeds(view: OperationView, escalations: Escalation[] = [], fits: Map<HistoryMatch, string>): TaskNeed[] {
  if (view.operation?.remembers.length) return [{ calls: EVERY_CALL, upTo: Infinity, unless: [] }];
  const needing = [...fits.keys()].filter(({ needsTaskUpTo }) => needsTaskUpTo > 0);
  const stopping = new Set(needing.flatMap((one) => (one.needsTaskUpTo === Infinity ? one.ruleId : [])));
  const passes = mayPass(view, escalations);
  const { rules } = view;
  const letThrough = new Set(
    rules.filter(({ source }) => source.decision !== "deny" && !stopping.has(source.id) && passes(source.match.tests)),
  );
  return needing.map(({ written, needsTaskUpTo: upTo, ruleId }) => {
    // Without the keys that all of these calls are known to fit, two matches that pick the same calls are equal.
    const unknown = Object.entries(written).filter(([key]) => !isTestable(key, view));
    const earlier = rules.slice(0, ruleId ? rules.findIndex(({ source }) => source.id === ruleId) : 0);
    const unless = earlier.filter((rule) => letThrough.has(rule) && shareCallers(rule.written, written));
    return { calls: canonicalJson(Object.fromEntries(unknown)), upTo, unless };
  });
}

/** Whether every call of the operation that has no `task_id`, and that `inner` takes, is sure to fit `outer` too. */
function takesNoMore(inner: Candidate<Rule>, outer: Candidate<Rule>, view: OperationView): boolean {
  const [a, b] = [inner.source, outer.source];
  const fitsKey = ([key, wide]: [string, unknown]): boolean => {
    // A rule that lets such a call through has `or_no_task`, so its `after` holds.
    if (key === "after" || isTestable(key, view) || (key === "role" && outer.written.role?.includes(WILDCARD)))
      return true;
    const narrow: unknown = inner.written[key as keyof MatchDocument];
    if (!Array.isArray(narrow) || !Array.isArray(wide)) return isDeepStrictEqual(narrow, wide);
    return key === "resources_outside" ? isSubset(wide, narrow) : isSubset(narrow, wide);
  };
  const [narrow, wide] = [a, b].map(({ when }) => when && parseThreshold(when.source));
  const fitsCondition =
    !b.when ||
    a.when?.source === b.when.source ||
    (narrow && wide && areComparable(narrow, wide) && isWithin(narrow, wide));
  const fitsCount = b.maxItems === undefined || ((a.maxItems ?? Infinity) <= b.maxItems && (b.clamp || !a.clamp));
  return !!fitsCondition && !!fitsCount && Object.entries(outer.written).every(fitsKey);
}

function covers(wide: TaskNeed, narrow: TaskNeed, view: OperationView): boolean {
  const hasCalls = wide.calls === EVERY_CALL || wide.calls === narrow.calls;
  const isExceptionOfBoth = (rule: Candidate<Rule>): boolean =>
    narrow.unless.some((other) => takesNoMore(rule, other, view));
  return hasCalls && wide.upTo >= narrow.upTo && wide.unless.every(isExceptionOfBoth);
}

function taskIdChanges(was: TaskNeed[], is: TaskNeed[], view: OperationView): Change[] {
  const lost = (these: TaskNeed[], those: TaskNeed[], widens: boolean, message: string): Change[] => {
    if (these.every((need) => those.some((other) => covers(other, need, view)))) return [];
    const change = definiteChange(widens, message);
    const isSure = those.length === 0 && these.some(({ calls }) => calls === EVERY_CALL);
    return [isSure ? change : asUncertain(change)];
  };
  return [...lost(was, is, true, "can run with no `task_id`"), ...lost(is, was, false, "needs a `task_id`")];
}

/** A call that starts or stops fitting an `after` or `not_after` changes what later calls may do, also of other tools. */
function fitChanges(match: HistoryMatch, was: string | undefined, is: string | undefined): Change[] {
  if (was === is) return [];
  const name = `the \`${match.key}\` ${quote(match.text)}`;
  if (was && is) return [mayWiden(`other calls may fit ${name}`)];
  const message = `${is ? "starts" : "stops"} fitting ${name}`;
  const widens = (is === undefined) === (match.key === "after");
  return [match.restricts ? asUncertain(definiteChange(widens, message)) : mayWiden(message)];
}

/** Returns a function that compares one operation. */
export function historyComparer(
  from: CompiledPolicy,
  to: CompiledPolicy,
): (a: OperationView, b: OperationView) => QualifiedChange[] {
  if (!from.history && !to.history) return () => [];
  const [oldMatches, newMatches] = [historyMatches(from), historyMatches(to)];
  const earlier = newMatches.filter(({ key }) => key !== "match");
  return (a, b) => {
    if (!a.operation || !b.operation) return [];
    return combineScenarios([a.escalations, b.escalations]).flatMap(({ escalations: [before, after], when }) => {
      const [was, is] = [possibleFits(oldMatches, a, before), possibleFits(newMatches, b, after)];
      const wouldHaveFitted = possibleFits(earlier, a, before);
      return [
        ...taskIdChanges(taskNeeds(a, before, was), taskNeeds(b, after, is), b),
        ...earlier.flatMap((match) => fitChanges(match, wouldHaveFitted.get(match), is.get(match))),
      ].map((change) => ({ ...change, when }));
    });
  };
}
