// Turns the rules that a class of calls can match into a decision list: "if this, deny; else if that, allow; …".

import { quote } from "../../base/text.js";
import type { ApprovalTerms } from "../../engine/approvers.js";
import {
  type Action,
  accessFor,
  type Decision,
  FILE_ACCESSES,
  TARGET_STANDINGS,
  toAction,
} from "../../engine/facts.js";
import { failedKey, type Match } from "../../engine/match.js";
import type { Expression, Rule } from "../../engine/model.js";
import { firstRule } from "../../engine/rules.js";
import type { BudgetLimit, Reason } from "../../engine/ruling.js";
import type { MatchDocument } from "../../policy/schema.js";
import { type Escalation, escalatedFacts } from "./escalations.js";
import { ANY_OTHER, anyOf } from "./names.js";
import { type Predicate, parseThreshold } from "./predicates.js";
import { BLANK_CALL, type Candidate } from "./rule-masks.js";
import type { CallerView, OperationView } from "./views.js";

/** The decision for a call that satisfies these predicates and takes no earlier branch. */
export interface Branch {
  predicates: Predicate[];
  decision: Decision;
  code: Reason["code"];
  rule?: Rule;
  clamped?: boolean;
  /** Set where a budget, and not the rule, asks for the approval. */
  approvalTerms?: ApprovalTerms;
}

export interface DecisionList {
  /** Undefined if the call is denied before it is classified. */
  action: Action | undefined;
  /** The last branch has no predicates, so every call takes one. */
  branches: Branch[];
}

export function denial(code: Reason["code"], predicates: Predicate[] = []): Branch {
  return { predicates, decision: "deny", code };
}

function toolPredicate(patterns: readonly string[], holds: boolean): Predicate {
  const text = `the tool ${holds ? "matches" : "does not match"} ${anyOf(patterns)}`;
  return { topic: "tool", text, testKey: "tool", values: patterns, holds };
}

/** Whether every call of this class gives the same answer to `resources_within`. */
function canTestResources({ fixedResources }: OperationView, action: Action): boolean {
  return fixedResources !== undefined || action.resources_incomplete;
}

/** The parts of a `match` that cannot be tested without a real call: its tool patterns, resource globs and history. */
function matchPredicates({ written, source }: Candidate, view: OperationView, action: Action): Predicate[] {
  const { tool, templatesKey } = view;
  const patterns = tool === ANY_OTHER ? written.tool?.filter((name) => name.includes("*")) : undefined;
  const predicates = patterns && !patterns.includes("*") ? [toolPredicate(patterns, true)] : [];
  for (const side of ["within", "outside"] as const) {
    const values = written[`resources_${side}`];
    if (!values || canTestResources(view, action)) continue;
    const text = `the resources are ${side} ${anyOf(values)}`;
    predicates.push({ topic: "resource", text, testKey: `within ${templatesKey}`, values, holds: side === "within" });
  }
  const { does, touches } = written;
  if (does) {
    const text = `the command is seen to ${anyOf(does)}`;
    predicates.push({ topic: "program", text, testKey: `does ${templatesKey}`, values: does, holds: true });
  }
  if (touches) {
    const { access, kind, within, outside } = touches;
    const parts = [
      access && `is used to ${anyOf(access)}`,
      kind && `is of the kind ${anyOf(kind)}`,
      within && `is within ${anyOf(within)}`,
      outside && `is outside ${anyOf(outside)}`,
    ];
    const text = `a path ${parts.filter(Boolean).join(" and ") || "is touched"}`;
    // Each pair of an access and a kind or a glob is one alternative, so that a longer list is seen to fit more calls.
    const values = (view.operation?.program ? (access ?? FILE_ACCESSES) : [accessFor(action.effect)]).flatMap((one) =>
      (kind ?? [""]).flatMap((name) => (within ?? [""]).map((glob) => JSON.stringify([one, name, glob, outside]))),
    );
    predicates.push({ topic: "resource", text, testKey: `touches ${templatesKey}`, values, holds: true });
  }
  const { targets } = written;
  if (targets && view.operation?.targets && !TARGET_STANDINGS.every((standing) => targets.includes(standing))) {
    const text = `its targets are ${anyOf(targets)}`;
    predicates.push({ topic: "target", text, testKey: "targets", values: targets, holds: true });
  }
  for (const { key, text: match } of source.match.earlier) {
    // `or_no_task` changes nothing for a call with a task. The diff compares the need for one separately.
    const { or_no_task, ...fit }: NonNullable<MatchDocument["after"]> = written[key] ?? {};
    // A doubtful earlier call fits only where that restricts the later one, so those are two tests.
    const permits = ("decision" in source && source.decision === "allow") === (key === "after");
    const values = [JSON.stringify([fit, permits])];
    const text = `${key === "after" ? "an" : "no"} earlier call fits ${quote(match)}`;
    predicates.push({ topic: "history", text, testKey: "earlier", values, holds: key === "after" });
  }
  return predicates;
}

const NEVER: Match = {
  tools: [],
  roles: [],
  tests: [{ key: "touches", holds: () => false }],
  earlier: [],
  globCost: 0,
};

/** The parts of a `match` that can be tested without a real call. */
function testableMatch(candidate: Candidate, view: OperationView, action: Action): Match {
  const { does, touches } = candidate.written;
  const { program, templates = [] } = view.operation ?? {};
  const mayTouch = templates.length > 0 && touches?.access?.includes(accessFor(action.effect)) !== false;
  if (!program && (does || (touches && !mayTouch))) return NEVER;
  if (!view.operation?.targets && candidate.written.targets?.includes("none") === false) return NEVER;
  return canTestResources(view, action) ? candidate.factsAndResources : candidate.facts;
}

/** The key includes the facts that the condition reads, since other facts can give it another result. */
function conditionPredicate(
  { source, readsTask }: Expression<boolean>,
  action: Action,
  view: OperationView,
  fails: boolean,
): Predicate {
  const facts: Record<string, unknown> = {
    ...action,
    resources: view.templatesKey,
    targets: !!view.operation?.targets,
  };
  const factsRead = [...source.matchAll(/\baction\b(?:\.(\w+))?/g)].map(([, key = ""]) => facts[key] ?? facts);
  const text = quote(source) + (fails ? " cannot be evaluated" : "");
  const comparison = parseThreshold(source);
  const tested = comparison?.subject ?? source;
  const threshold = fails ? undefined : comparison;
  const testKey = JSON.stringify([tested, comparison?.side, fails, factsRead]);
  return { topic: readsTask ? "history" : "condition", text, testKey, values: [tested], holds: true, threshold };
}

/** Runs the rules on a call of `count` items. `listed` of them are given in lists, which a clamp cannot shorten. */
export function decisionList(
  view: CallerView,
  escalations: readonly Escalation[],
  count: number,
  listed?: number,
): DecisionList {
  const { operationView, refusal, task, candidates } = view;
  const { operation } = operationView;
  if (refusal || !operation) return { action: undefined, branches: [denial(refusal ?? "unknown_tool")] };

  const escalated = escalatedFacts(operation.facts, escalations);
  // The tool's name is left out, so that similar tools can share a cached result.
  const named = {
    tool: "",
    operation: operation.name,
    resources: operationView.fixedResources ?? [],
    resources_incomplete: operation.program !== undefined && escalated.effect === "execute",
    programs: [],
  };
  const action = toAction({ ...escalated, count }, named);
  if (!task.effects.includes(action.effect)) return { action, branches: [denial("outside_task")] };

  const branches: Branch[] = [];
  if (task.patterns?.includes("*") === false)
    branches.push(denial("outside_task", [toolPredicate(task.patterns, false)]));
  const counted = { count, listed, limit: undefined, items: [] };
  const classified = { action, operation, named: [], counted, leastCount: escalated.count };
  for (const candidate of candidates.rules) {
    const rule = candidate.source;
    const testable = { ...rule, match: testableMatch(candidate, operationView, action), when: undefined };
    if (!firstRule([testable], BLANK_CALL, action, undefined, classified)) continue;
    const predicates = matchPredicates(candidate, operationView, action);
    if (rule.when) {
      const fails = conditionPredicate(rule.when, action, operationView, true);
      branches.push(denial("condition_error", [...predicates, fails]));
      predicates.push(conditionPredicate(rule.when, action, operationView, false));
    }
    const clamped = action.count > (rule.maxItems ?? Infinity);
    branches.push({ predicates, decision: rule.decision, code: "rule", rule, clamped });
    if (predicates.length === 0) return { action, branches };
  }
  return { action, branches: [...branches, denial("no_rule")] };
}

/** The budgets that the call may be charged to. Each applies if its predicates hold. */
export function budgetsCharged(
  { candidates, operationView }: CallerView,
  action: Action,
): (BudgetLimit & { predicates: Predicate[] })[] {
  return candidates.budgets
    .filter((candidate) => !failedKey(testableMatch(candidate, operationView, action), BLANK_CALL, action))
    .map((candidate) => ({ ...candidate.source.limit, predicates: matchPredicates(candidate, operationView, action) }));
}
