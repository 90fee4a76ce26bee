import type { JsonObject } from "../base/json.js";
import type { Classified } from "./classify/classify.js";
import type { Action } from "./facts.js";
import type { ResolvedEntry, Rule } from "./model.js";
import { renderPolicy } from "./render.js";
import type { Resolution } from "./roles.js";
import { denied, type Obligation, type Outcome, type Reason, type Stage } from "./ruling.js";

export function isHighRisk({ risk_tier }: Pick<Action, "risk_tier">): boolean {
  return risk_tier === "high" || risk_tier === "critical";
}

/** The `judge` obligation for a stage, or none if the caller's entries have no prose rules for it. */
export function judgeObligations(resolution: Resolution, stage: Stage): Obligation[] {
  const rules = stage === "input" ? "inputRules" : "outputRules";
  const hasProse = ({ entry }: ResolvedEntry): boolean => entry[rules].some((rule) => rule.trim() !== "");
  if (!resolution.layers.some(({ applied }) => applied.some(hasProse))) return [];
  return [{ type: "judge", stage, policy_text: renderPolicy(resolution, "resolved", stage) }];
}

/** The obligations that come from the data policies, whatever the call does. */
export function roleObligations(resolution: Resolution): Obligation[] {
  const rank = resolution.deciding?.entry.rank;
  const judges = [...judgeObligations(resolution, "input"), ...judgeObligations(resolution, "output")];
  const sanitized =
    rank === "mask" || rank === "redact" || resolution.layers.some(({ layer }) => layer.sanitizes.length > 0);
  return sanitized ? [{ type: "sanitize_output" }, ...judges] : judges;
}

/** What a gateway must do with a call that is not denied. */
export function obligationsFor(
  rule: Rule,
  { action, operation }: Classified,
  resolution: Resolution,
  rewritten: JsonObject | null,
): Obligation[] {
  const obligations: Obligation[] = [];
  if (rule.maxItems !== undefined) obligations.push({ type: "max_items", max: rule.maxItems });
  if (rewritten) obligations.push({ type: "rewrite_arguments", arguments: rewritten });
  if (rule.decision === "approval_required") obligations.push({ type: "approval" });
  if (isHighRisk(action)) obligations.push({ type: "verify" });
  if (operation.remembers.length > 0) obligations.push({ type: "remember" });
  obligations.push(...roleObligations(resolution));
  return obligations;
}

/** Turns the outcome into a deny if it has an obligation that the gateway cannot meet. */
export function enforceable(outcome: Outcome, meets: (obligation: Obligation) => boolean): Outcome {
  const unmet = new Set(outcome.ruling.obligations.filter((one) => !meets(one)).map(({ type }) => `\`${type}\``));
  if (unmet.size === 0) return outcome;
  const message = `This gateway cannot meet the call's obligations: ${[...unmet].join(", ")}`;
  const reason: Reason = { code: "unenforceable", message };
  if (unmet.size === 1 && unmet.has("`rewrite_arguments`")) reason.hint = outcome.clampHint;
  const task = outcome.task && { ...outcome.task, facts: undefined };
  return { ...outcome, ruling: denied(outcome.ruling, reason), budgets: [], task };
}

/**
 * Whether any gateway meets this obligation with no extra work. A gateway asks at the moment of the call, forwards
 * exactly the arguments that were counted, and forwards nothing while an approval is pending.
 */
export function gatewayAlwaysMeets({ type }: Obligation): boolean {
  return type === "max_items" || type === "verify" || type === "approval";
}

/** What a gateway says of itself. */
interface Gateway {
  asksUser?: boolean;
}

/** Whether the gateway asks its user in place of an approval. The rule must say that the user's own yes is enough. */
export function goesToUser({ approvalTerms }: Outcome, { asksUser }: Gateway): boolean {
  return asksUser === true && approvalTerms?.confirm === true;
}

/**
 * Whether the user has the last word on a call, so that nobody else can know that it ran. A gateway that asks its user
 * does so for a call that lacks an approval, and also shows them a clamped call.
 */
export function isLeftToUser(outcome: Outcome, gateway: Gateway, isApproved: boolean): boolean {
  const { decision, obligations } = outcome.ruling;
  if (decision === "approval_required" && !isApproved && goesToUser(outcome, gateway)) return true;
  return gateway.asksUser === true && obligations.some(({ type }) => type === "rewrite_arguments");
}
