// What a call costs each budget that matches it, and whether that fits what has been spent. The caller keeps the
// buckets, in a database or in memory.
import { add, type Decimal, isGreater, remainder } from "../base/decimals.js";
import { type JsonObject, sha256 } from "../base/json.js";
import { fold, quote } from "../base/text.js";
import type { Call } from "./call.js";
import { readPath } from "./classify/argument-paths.js";
import type { Classified } from "./classify/classify.js";
import type { ArgumentPath, Budget, Operation, Template } from "./model.js";
import {
  type BudgetLimit,
  type Charge,
  denied,
  type Obligation,
  type Outcome,
  type Reason,
  Refusal,
  type TraceStep,
} from "./ruling.js";
import { countText } from "./trace.js";

/** The most amounts that one call may have at a path with `[]`. */
const MAX_AMOUNTS = 10_000;

/** What an unbounded count is charged. It is over every cap, since `max_items` is a safe integer. */
const UNBOUNDED = Number.MAX_SAFE_INTEGER + 1;

function sumAt(args: JsonObject, path: ArgumentPath, budget: string): Decimal {
  const refusal = (cause: string): Refusal =>
    new Refusal("unclassifiable", `The budget ${quote(budget)} sums the argument ${quote(path.text)}, which ${cause}`);
  // Many tools read a missing amount as "all of it", so one element of a list that lacks it is enough to refuse.
  const amounts = readPath(args, path, () => refusal("is absent"));
  if (amounts.length === 0) throw refusal("is absent");
  if (amounts.length > MAX_AMOUNTS) throw refusal(`has over ${MAX_AMOUNTS} values`);
  let total = "0";
  for (const amount of amounts) {
    if (typeof amount !== "number") throw refusal("is not a number");
    if (amount < 0) throw refusal("is negative");
    total = add(total, String(amount));
  }
  return total;
}

/** Whether each item that the operation counts names a resource, as with `items: ids` and `resource: orders/{ids}`. */
export function itemsNameResources({ counter, templates }: Operation): boolean {
  const lists = typeof counter === "object" ? counter.items : [];
  const readsList = (part: Template[number]): boolean =>
    typeof part === "object" && lists.some(({ text }) => `${part.path.text}[]`.startsWith(`${text}[]`));
  return templates.length > 0 && templates.every((template) => template.some(readsList));
}

/** Names that differ only in letter case, Unicode form or the kind of slash may be one resource, so they count as one. */
function distinctResources(names: readonly string[]): string[] {
  return [...new Set(names.map((name) => fold(name).replaceAll("\\", "/")))];
}

/** Calls that lack the actor, the task id or any resource share one bucket. */
function bucketKeys({ id, per, sum }: BudgetLimit, call: Call, resources: string[]): string[] {
  const { tenant, subject, actor, task_id } = call;
  const shared = { subject: [subject], actor: [actor], task: [subject, task_id], resource: [] }[per];
  const owners = resources.length > 0 ? resources.map((name) => [name]) : [shared];
  // The key of a sum includes its path, so that an edit to the budget never reads what was spent in another unit.
  const unit = sum === undefined ? [] : [{ sum }];
  return owners.map((owner) => sha256(JSON.stringify([tenant, id, per, ...owner, ...unit])));
}

export function chargeOf(
  { limit, sum }: Budget,
  call: Call,
  { action, operation }: Classified,
  trace?: TraceStep[],
): Charge {
  if (limit.per === "resource" && action.resources_incomplete) {
    const message = `The budget ${quote(limit.id)} counts each resource, and this call's resources are not all known`;
    throw new Refusal("unclassifiable", message);
  }
  const resources = limit.per === "resource" ? distinctResources(action.resources) : [];
  // Unless each item is a resource of its own, any one resource could take all of them.
  const count = resources.length === action.count && itemsNameResources(operation) ? 1 : action.count;
  const amount = sum ? sumAt(call.arguments ?? {}, sum, limit.id) : String(Math.min(count, UNBOUNDED));
  trace?.push({
    step: "budget",
    name: limit.id,
    message:
      `charges ${sum ? `the argument ${quote(sum.text)}` : `a count of ${countText(count)}`} to a cap of ${limit.max} ` +
      `for each ${limit.per} in ${limit.window_seconds} s; a call over it ` +
      (limit.over === "deny" ? "is denied" : "needs approval"),
  });
  return { amount, keys: bucketKeys(limit, call, resources), ...limit };
}

/** Clocks that are right, such as those of two replicas, differ by less than this. */
export const MAX_CLOCK_DRIFT_MS = 3_600_000;

/** What one owner has spent of a budget in its current window, and when that window opened and ends. */
export interface Bucket {
  bucket_key: string;
  items: number;
  /** The total of a budget with `sum`. It is null for one that counts items. */
  amount: Decimal | null;
  opened_at?: number | null;
  expires_at: number;
}

/** A window that opens far in the future was opened under a fast clock, and must not last until that date. */
function isOpen({ opened_at, expires_at }: Bucket, { window_seconds }: Charge, now: number): boolean {
  return expires_at > now && (opened_at ?? expires_at - window_seconds * 1000) <= now + MAX_CLOCK_DRIFT_MS;
}

function spentIn({ amount, items }: Bucket): Decimal {
  return amount ?? String(items);
}

function withCharge(bucket: Bucket, { sum, amount }: Charge): Bucket {
  if (sum !== undefined) return { ...bucket, amount: add(spentIn(bucket), amount) };
  return { ...bucket, items: Math.min(bucket.items + Number(amount), Number.MAX_SAFE_INTEGER) };
}

/** The reason names no resource and not the call's amount, since both come from its arguments. */
function exceeded(charge: Charge, bucket: Bucket, now: number): Reason {
  const { id, per, sum, max, window_seconds, amount, keys } = charge;
  const cap = sum === undefined ? `${max} items` : `${max} in ${quote(sum)}`;
  const owner = keys.length > 1 ? "one of these resources" : `this ${per}`;
  const reason: Reason = {
    code: "budget_exceeded",
    budget: id,
    message: `The budget ${quote(id)} has ${remainder(String(max), spentIn(bucket))} of its ${cap} left for ${owner}`,
  };
  if (charge.over !== "deny") return reason;
  reason.retry_after_seconds = Math.ceil(Math.min(bucket.expires_at - now, window_seconds * 1000) / 1000);
  if (isGreater(amount, String(max))) {
    reason.hint = `Waiting does not help a call of over ${cap}; ask for ${sum === undefined ? "fewer" : "less"}`;
  }
  return reason;
}

/** A budget that the call can never fit comes first, and then the one with the longest wait. */
function worstFirst(a: Reason, b: Reason): number {
  const rank = ({ hint, retry_after_seconds = 0 }: Reason): number =>
    hint ? Number.MAX_SAFE_INTEGER : retry_after_seconds;
  return rank(b) - rank(a);
}

/** If the call's rule needs approval too, one approval covers both. It keeps the rule's approvers. */
function needingApproval(outcome: Outcome, reasons: readonly Reason[], confirm: boolean): Outcome {
  const { ruling, approvalTerms = {} } = outcome;
  const byRule = ruling.decision === "approval_required";
  const messages = [...(byRule ? [ruling.reason] : []), ...reasons].map(({ message }) => message.replace(/\.$/, ""));
  const reason: Reason = {
    ...(byRule ? ruling.reason : { code: "budget_exceeded" }),
    budget: reasons[0]?.budget,
    message: messages.join(". "),
  };
  const obligations: Obligation[] = byRule ? ruling.obligations : [...ruling.obligations, { type: "approval" }];
  const { approvers } = approvalTerms;
  // The subject's own yes to a rule must not lift a cap that only another person may lift.
  const subjectMayConfirm = confirm && (!byRule || approvalTerms.confirm);
  return {
    ...outcome,
    ruling: { ...ruling, decision: "approval_required", reason, obligations, evidence: "full" },
    approvalTerms: { ...(approvers && { approvers }), ...(subjectMayConfirm && { confirm: true }) },
  };
}

/**
 * Returns the outcome itself if the call fits every budget, and otherwise one that is denied or needs approval.
 * `charged` holds the buckets to save if the call is allowed in the end.
 */
export function checkBudgets(
  outcome: Outcome,
  buckets: Pick<ReadonlyMap<string, Bucket>, "get"> | undefined,
  now: number,
): { outcome: Outcome; charged: Bucket[] } {
  const charged: Bucket[] = [];
  if (outcome.budgets.length === 0) return { outcome, charged };
  const reasons = { deny: [] as Reason[], approval_required: [] as Reason[] };
  for (const charge of outcome.budgets) {
    const unused = { items: 0, amount: null, opened_at: now, expires_at: now + charge.window_seconds * 1000 };
    let lastToReset: Bucket | undefined;
    for (const bucket_key of charge.keys) {
      const found = buckets?.get(bucket_key);
      const bucket = found && isOpen(found, charge, now) ? found : { bucket_key, ...unused };
      const isOver = isGreater(add(spentIn(bucket), charge.amount), String(charge.max));
      if (isOver && bucket.expires_at > (lastToReset?.expires_at ?? -Infinity)) lastToReset = bucket;
      charged.push(withCharge(bucket, charge));
    }
    if (lastToReset) reasons[charge.over].push(exceeded(charge, lastToReset, now));
  }
  const [refusal] = reasons.deny.sort(worstFirst);
  if (refusal) return { outcome: { ...outcome, ruling: denied(outcome.ruling, refusal) }, charged: [] };
  if (reasons.approval_required.length === 0) return { outcome, charged };
  const confirm = outcome.budgets.some((charge) => charge.confirm);
  return { outcome: needingApproval(outcome, reasons.approval_required, confirm), charged };
}
