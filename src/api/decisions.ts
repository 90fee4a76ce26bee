import { z } from "zod";
import { expiryOf } from "../base/times.js";
import type { Policy } from "../engine/model.js";
import { renderPolicy } from "../engine/render.js";
import { resolveRoles } from "../engine/roles.js";
import { DecisionReply, type Outcome, RoleFields } from "../engine/ruling.js";
import { mayRun } from "../engine/settle.js";
import { type RenderRequest, toRoles } from "./requests.js";

// The engine's types that appear in replies, for the client and the console.
export type { Decision, RiskTier } from "../engine/facts.js";
export type { Obligation, Reason, ReportedAction, RoleEntry, Stage, TraceStep } from "../engine/ruling.js";
export { DecisionReply };

/** Short, so that a gateway that keeps an observed allow soon asks again. */
const OBSERVED_TTL_SECONDS = 10;

const OBSERVING = { code: "observing", message: "The policy only observes, so every call is allowed" } as const;

/** Turns the policy's reply into an allow of the call as it was sent. */
export function toObservedAllow(said: DecisionReply, { asSent }: Outcome, now: number): DecisionReply {
  const { decision, reason } = said;
  const counts = mayRun(said);
  return {
    ...said,
    ...asSent,
    decision: "allow",
    reason: OBSERVING,
    observed: { decision, reason },
    ttl_seconds: OBSERVED_TTL_SECONDS,
    expires_at: said.dry_run ? null : expiryOf(now, OBSERVED_TTL_SECONDS),
    // Only `remember` stays. It changes nothing of the call, and later decisions need what it stores.
    obligations: said.obligations.filter(({ type }) => counts && type === "remember"),
  };
}

export const RenderReply = z
  .object({
    text: z.string(),
    ...RoleFields.shape,
    warnings: z.array(z.string()),
    observed: z
      .object({ text: z.string() })
      .optional()
      .describe("The text, if the policy only observes; `text` is then empty"),
  })
  .meta({ id: "RenderedPolicy" });
export type RenderReply = z.infer<typeof RenderReply>;

export function render(policy: Policy, request: RenderRequest): RenderReply {
  const { tool, stage, view } = request;
  const resolution = resolveRoles(policy, tool, toRoles(request, policy.wildcards));
  return {
    text: renderPolicy(resolution, view ?? (policy.wildcards ? "resolved" : "all"), stage ?? undefined),
    ...resolution.fields,
    warnings: resolution.nearMiss ? [resolution.nearMiss] : [],
  };
}

/** A judge blocks by the text that it is given, so a policy that only observes gives it none. */
export function toObservedRendering(rendered: RenderReply): RenderReply {
  return { ...rendered, text: "", observed: { text: rendered.text } };
}
