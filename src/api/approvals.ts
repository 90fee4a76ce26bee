import { z } from "zod";
import { fixedKeys } from "../base/forms.js";
import { ApprovalStatus, ApprovalTerms } from "../engine/approvers.js";
import { Reason, ReportedAction } from "../engine/ruling.js";
import { Arguments, caller, DecisionBasis, nextCursor, time } from "./fields.js";
import { Name } from "./requests.js";

export { ApprovalStatus };

export const relayedBy = z.string().optional().describe("The key that passed on the answer of `decided_by`");

export const Approval = z
  .object({
    id: z.string(),
    status: ApprovalStatus,
    created_at: time,
    expires_at: time,
    ...caller,
    action: ReportedAction,
    action_digest: z.string().describe("A verdict must quote it"),
    arguments: Arguments.optional().describe("Exactly what would run. Only the scopes `approve` and `relay` see them"),
    ...DecisionBasis.shape,
    reason: Reason.describe("Why the call needs approval"),
    policy_version: z.string(),
    decision_id: z.string().describe("The decision that opened it"),
    ...ApprovalTerms.shape,
    requested_by: z.array(z.string()).describe("The names of the keys that asked"),
    decided_by: z.string().nullable(),
    relayed_by: relayedBy,
    decided_at: time.nullable(),
    comment: z.string().nullable(),
  })
  .meta({ id: "Approval" });
export type Approval = z.infer<typeof Approval>;

/** An approval as it is shown to a caller who may not review it. */
export function withoutEvidence({ arguments: _, context, history, unknown_targets, ...approval }: Approval): Approval {
  return approval;
}

export const ApprovalList = z
  .object({ approvals: z.array(Approval), next_cursor: nextCursor })
  .meta({ id: "ApprovalList" });
export type ApprovalList = z.infer<typeof ApprovalList>;

const MAX_COMMENT_LENGTH = 2000;

export const VerdictRequest = fixedKeys({
  action_digest: z.string().describe("That of the approval on show, so that the verdict is for what was seen"),
  comment: z.string().max(MAX_COMMENT_LENGTH, `has more than ${MAX_COMMENT_LENGTH} characters`).nullish(),
  on_behalf_of: z.string().trim().pipe(Name).nullish().describe("The person whose answer this key passes on"),
}).meta({
  examples: [
    { action_digest: "sha256:5d0c6f1e8b7a4c39d2e6f0a1b3c5d7e9f1a2b4c6d8e0f1a3b5c7d9e1f2a4b6c8", comment: "Checked" },
  ],
});
export type VerdictRequest = z.output<typeof VerdictRequest>;

// `ApprovalEvent` is a webhook's body in the standard format. It lists what may leave the service, so a new field of an
// approval stays out until it is added here. Resources' names, messages and comments can quote arguments, and are left out.

const Facts = ReportedAction.pick({
  tool: true,
  operation: true,
  effect: true,
  count: true,
  bulk: true,
  reversible: true,
  sensitivity: true,
  destination: true,
  risk_tier: true,
});

const ApprovalSummary = Approval.pick({
  id: true,
  created_at: true,
  expires_at: true,
  action_digest: true,
  policy_version: true,
  decision_id: true,
  approvers: true,
  confirm: true,
  decided_by: true,
  relayed_by: true,
}).extend({
  ...caller,
  status: z.enum(["pending", "approved", "rejected", "expired"]),
  action: Facts,
  rule: z.string().optional(),
  console_url: z.string().nullable(),
});

export const ApprovalEvent = z.object({
  type: z.enum(["approval.opened", "approval.settled"]),
  timestamp: time,
  data: ApprovalSummary,
});
export type ApprovalEvent = z.infer<typeof ApprovalEvent>;
