import { printableJson, quote } from "../base/text.js";
import { chargeOf } from "./budgets.js";
import { actionDigest, type Call, resourceSetDigest } from "./call.js";
import { writePath } from "./classify/argument-paths.js";
import { type Classified, classify } from "./classify/classify.js";
import { pathsToLookUp, throughLinks } from "./classify/links.js";
import type { Action } from "./facts.js";
import { hintFor, howToLower } from "./hint.js";
import { type Circumstances, callFirst, TaskReader } from "./history/reader.js";
import { factsToRecord } from "./history/record.js";
import { takesTrusted } from "./history/remember.js";
import { failedKey, isSurveying } from "./match.js";
import type { Policy, Rule } from "./model.js";
import { enforceable, isHighRisk, obligationsFor, withOwnJudge } from "./obligations.js";
import { type Resolution, resolveRoles, roleRefusal } from "./roles.js";
import { firstRule, guardPlaceholders } from "./rules.js";
import {
  type CallFacts,
  type Charge,
  type Outcome,
  type Reason,
  Refusal,
  type ReportedAction,
  type TraceStep,
} from "./ruling.js";
import { withTargets } from "./targets/targets.js";
import { countText, traceRole } from "./trace.js";

/** The result of classifying a call and running the rules. A step that was not reached leaves its field undefined. */
interface Evaluation {
  call: Call;
  classified: Classified | undefined;
  rule: Rule | undefined;
  reason: Reason;
  clampHint?: string;
  /** After a clamp, the facts of the call as it was sent. */
  unclamped?: Classified;
  /** These two are set for a call that is not denied. */
  budgets?: Charge[];
  facts?: CallFacts;
  /** The paths that the gateway must look up before the call can be decided. */
  lookUp?: string[];
}

/** The decision, as a pure function of the policy, the call, the time and the task's history. Any failure gives a deny. */
export function decide(compiled: Policy, requested: Call, explain = false, given: Circumstances = {}): Outcome {
  const policy = given.hasJudge && compiled.prose ? { ...compiled, ...compiled.prose } : compiled;
  const resolution = resolveRoles(policy, requested.tool, requested.roles);
  const trace = explain ? traceRole(resolution, requested.tool) : undefined;
  if (trace && requested.context) {
    trace.push({ step: "context", name: "context", message: printableJson(JSON.stringify(requested.context)) });
  }
  const task =
    policy.history || policy.readsNow ? new TaskReader(policy.history, requested.task_id, given, trace) : undefined;
  const asWritten = evaluate(policy, requested, resolution, task, true, trace);
  const evaluation =
    requested.links || requested.looksUp ? onRealPaths(policy, asWritten, resolution, task, trace) : asWritten;
  const { call, classified, rule, reason, clampHint, budgets = [], facts } = evaluation;

  // Here and in `reportedAction`, fields are written out: a spread beside other fields costs ten times as much.
  const { fields } = resolution;
  const outcome: Outcome = {
    ruling: {
      decision: "deny",
      ttl_seconds: 0,
      reason,
      obligations: [],
      action: classified ? reportedAction(classified) : null,
      action_digest: actionDigest(call),
      evidence: "summary",
      policy_role_match: fields.policy_role_match,
      policy_source: fields.policy_source,
      policy_version: fields.policy_version,
      role_entries: fields.role_entries,
    },
    call,
    decidingEntry: resolution.deciding?.reported,
    audience: classified?.operation.audience ?? call.tool,
    budgets,
    clampHint,
  };
  const { ruling } = outcome;
  if (trace) ruling.trace = trace;
  if (!policy.recordsCauses)
    trace?.push({ step: "record", name: "record_causes", message: "off, so a deny keeps no cause" });
  if (classified?.targets) outcome.targets = classified.targets;
  if (evaluation.lookUp) ruling.look_up = evaluation.lookUp;
  if (policy.observing && evaluation.unclamped) {
    outcome.asSent = { action: reportedAction(evaluation.unclamped), action_digest: actionDigest(requested) };
  }
  if (task && policy.history && call.task_id !== "") {
    const evidence = [...task.reads.values()].filter((read) => read !== undefined);
    outcome.task = { revision: task.history.revision, read: [...task.reads.keys()], evidence, facts };
  }
  if (!classified || !rule || rule.decision === "deny") return outcome;

  const { action } = classified;
  const audited = resolution.layers.some(({ layer }) => layer.auditRequired);
  ruling.decision = rule.decision;
  ruling.ttl_seconds = ttlFor(policy, rule, action);
  if (rule.approvalTerms) outcome.approvalTerms = rule.approvalTerms;
  // A gateway that cannot report results is not asked to. Its targets just stay unknown.
  const reports = takesTrusted(policy, call) && !given.cannotMeet?.includes("remember");
  ruling.obligations = obligationsFor(
    rule,
    classified,
    resolution,
    call === requested ? null : call.arguments,
    reports,
  );
  if (audited || rule.decision === "approval_required" || isHighRisk(action)) ruling.evidence = "full";
  return enforceable(given.hasJudge ? withOwnJudge(outcome) : outcome, given.cannotMeet);
}

export function ttlFor({ tierTtl }: Policy, { ttlSeconds }: Rule, { risk_tier }: Action): number {
  return Math.min(ttlSeconds, tierTtl[risk_tier]);
}

/** After clamping a limit it runs once more, on the rewritten call, with `mayClamp` off. */
function evaluate(
  policy: Policy,
  call: Call,
  resolution: Resolution,
  task: TaskReader | undefined,
  mayClamp: boolean,
  trace?: TraceStep[],
  view: (classified: Classified) => Classified = (classified) => classified,
): Evaluation {
  const refusedRole = roleRefusal(resolution, call.tool);
  let classified: Classified | undefined;
  try {
    // A refused role's call is still classified, so that the audit shows what it tried.
    classified = view(classify(policy, call, trace));
    if (policy.history?.hasTargets) classified = withTargets(policy, call, classified, task?.history, trace);
    if (refusedRole) return { call, classified, rule: undefined, reason: refusedRole };
    checkTask(policy, call, classified.action, trace);

    const { action, operation } = classified;
    const rules = trace ? policy.rules.all : policy.rules.candidates(call.tool, call.roles);
    let rule = firstRule(rules, call, action, task, mayClamp ? classified : undefined, trace);
    const limit = typeof operation.counter === "object" && operation.counter.limit;
    if (limit && rule?.maxItems !== undefined && action.count > rule.maxItems) {
      trace?.push({ step: "clamp", name: rule.id, message: `${quote(limit.text)} is set to ${rule.maxItems}` });
      const rewritten = { ...call, arguments: writePath(call.arguments ?? {}, limit.steps, rule.maxItems) };
      return {
        ...evaluate(policy, rewritten, resolution, task, false, trace, view),
        clampHint: howToLower(limit, rule.maxItems),
        unclamped: classified,
      };
    }

    // No other rule would let a placeholder through, so there is nothing to hint at.
    const needsHint = rule?.decision !== "allow";
    if (rule && policy.placeholders) rule = guardPlaceholders(rule, policy.placeholders, call, action, trace);
    const reason: Reason = rule
      ? { code: "rule", rule: rule.id, message: rule.message }
      : { code: "no_rule", message: `No rule covers this call: ${summary(action)}` };
    // A rule on `touches` or `does` is not about the effect or the count, of which a hint speaks.
    if (needsHint && !(rule && isSurveying(rule.match))) {
      const awaited = rule?.match.earlier.find(({ key }) => key === "not_after");
      const hint =
        callFirst(awaited?.tools) ??
        (rule && task?.doubtAbout(rule.match.earlier)) ??
        hintFor(rules, call, classified, rule?.decision ?? "deny", task);
      if (hint) reason.hint = hint;
    }
    if (!rule || rule.decision === "deny") return { call, classified, rule, reason };

    const budgets: Charge[] = [];
    for (const budget of policy.budgets.candidates(call.tool, call.roles)) {
      if (!failedKey(budget.match, call, action, task)) budgets.push(chargeOf(budget, call, classified, trace));
    }
    const facts = task && policy.history && factsToRecord(policy.history, call, classified, task);
    return { call, classified, rule, reason, budgets, facts };
  } catch (error) {
    const { reason } =
      error instanceof Refusal ? error : new Refusal("unclassifiable", "The call could not be evaluated");
    return { call, classified, rule: undefined, reason: refusedRole ?? reason };
  }
}

const LINKS_NEEDED: Reason = { code: "links_needed", message: "Look up the paths in `look_up`, and ask again" };
const THROUGH_A_LINK = "a path goes through a symbolic link, and this answer is for where it leads";

/** From an allow, through ever fewer people who may approve, to a deny. */
function strictness({ decision, approvalTerms }: Rule): number {
  const approvers = approvalTerms?.confirm ? 0 : approvalTerms?.approvers ? 2 : 1;
  return { allow: 0, approval_required: 1 + approvers, deny: 4 }[decision];
}

/** Decides again on the real paths, and keeps the stricter of each part. So `links` can never loosen a decision. */
function onRealPaths(
  policy: Policy,
  written: Evaluation,
  resolution: Resolution,
  task: TaskReader | undefined,
  trace?: TraceStep[],
): Evaluation {
  const { call, classified, rule } = written;
  if (!classified || !rule || rule.decision === "deny") return written;
  const lookUp = call.looksUp ? pathsToLookUp(call, classified) : [];
  if (lookUp.length > 0) return { call, classified, rule: undefined, reason: LINKS_NEEDED, lookUp };
  if (!call.links?.some(({ leads_to }) => leads_to.length > 0)) return written;

  const steps: TraceStep[] | undefined = trace && [];
  const view = (asWritten: Classified): Classified => throughLinks(policy, call, asWritten) ?? asWritten;
  const real = evaluate(policy, call, resolution, task, true, steps, view);
  if (real.classified && !real.classified.action.links) return written;
  trace?.push({ step: "link", name: "links", message: "the rules run again, on the real paths" });
  trace?.push(...(steps ?? []).filter(({ step }) => step !== "fact"));
  const { action } = real.classified ?? classified;
  const resources = [...new Set([...classified.action.resources, ...action.resources])];
  const both = { ...(real.classified ?? classified), action: { ...action, resources } };
  const realReason = { ...real.reason, hint: THROUGH_A_LINK };
  if (!real.rule || real.rule.decision === "deny") return { ...real, classified: both, reason: realReason };

  const isStricter = strictness(real.rule) > strictness(rule);
  const maxItems = Math.min(rule.maxItems ?? Infinity, real.rule.maxItems ?? Infinity);
  const budgets = new Map(written.budgets?.map((charge) => [charge.id, charge]));
  for (const charge of real.budgets ?? []) {
    const first = budgets.get(charge.id) ?? charge;
    budgets.set(charge.id, { ...first, keys: [...new Set([...first.keys, ...charge.keys])] });
  }
  const { effect, reversible, sensitivity, risk_tier, links = [] } = action;
  const realFacts = { effect, reversible, sensitivity, risk_tier, resources: action.resources, links: [...links] };
  return {
    ...written,
    ...real,
    classified: both,
    rule: {
      ...(isStricter ? real.rule : rule),
      maxItems: maxItems === Infinity ? undefined : maxItems,
      ttlSeconds: Math.min(rule.ttlSeconds, real.rule.ttlSeconds),
    },
    reason: isStricter ? realReason : written.reason,
    budgets: [...budgets.values()],
    facts: written.facts && { ...written.facts, real: realFacts },
  };
}

/** Throws a `Refusal` if the call is outside its task. */
export function checkTask(
  { tasks, requireTask }: Policy,
  { task_type, tool }: Call,
  action: Action,
  trace?: TraceStep[],
): void {
  if (task_type === "" && requireTask) throw new Refusal("outside_task", "The policy requires a `task_type`");
  if (task_type === "" || !tasks) return;
  const task = tasks.get(task_type);
  const name = `The task type ${quote(task_type)}`;
  if (!task) throw new Refusal("outside_task", `${name} is not in the policy`);
  if (task.effects?.includes(action.effect) === false) {
    throw new Refusal("outside_task", `${name} does not list the effect \`${action.effect}\``);
  }
  if (task.coversTool?.(tool) === false) throw new Refusal("outside_task", `${name} does not list this tool`);
  trace?.push({ step: "task", name: task_type, message: "this task type covers the effect and the tool" });
}

function summary({ effect, count, reversible, sensitivity, destination }: Action): string {
  const kind = effect === "read" || reversible ? effect : `irreversible ${effect}`;
  return `${kind}, count ${countText(count)}, ${sensitivity} sensitivity, destination ${destination}`;
}

function reportedAction({ action, counted }: Classified): ReportedAction {
  const reported: ReportedAction = {
    tool: action.tool,
    operation: action.operation,
    effect: action.effect,
    count: action.count === Infinity ? "unbounded" : action.count,
    bulk: action.bulk,
    reversible: action.reversible,
    sensitivity: action.sensitivity,
    destination: action.destination,
    resources: action.resources,
    risk_tier: action.risk_tier,
    resource_set_digest: resourceSetDigest(action.resources, counted?.items ?? []),
  };
  if (action.targets) reported.targets = action.targets;
  if (action.resources_incomplete) reported.resources_incomplete = true;
  return reported;
}
