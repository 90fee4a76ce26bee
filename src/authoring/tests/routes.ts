import type { z } from "zod";
import { DecisionReply, RenderReply, render } from "../../api/decisions.js";
import { RememberReply, RememberRequest } from "../../api/remember.js";
import { DecideRequest, invalidField, RenderRequest, toCall, toHandling, toRoles } from "../../api/requests.js";
import { SanitizeReply, SanitizeRequest } from "../../api/sanitize.js";
import { ShieldError } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { parseJson } from "../../base/strict-json.js";
import { Refusal, type RoleFields } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { sanitize } from "../../sanitize/sanitize.js";
import type { Simulator } from "../simulator.js";

export const ROUTE_NAMES = ["decide", "remember", "render-policy", "sanitize"] as const;
export type RouteName = (typeof ROUTE_NAMES)[number];

/** What the runner itself reads of any route's reply. */
export type Reply = Partial<RoleFields> & { reason?: { code: string; rule?: string; message: string } };

/** What the steps of one case share, and how this step is run. */
interface StepContext {
  simulator: Simulator;
  now: number;
  approved: boolean;
  /** A case of one step is a dry run, as it is against a service. */
  dryRun: boolean;
}

interface Route {
  request: z.ZodObject;
  reply: z.ZodObject;
  /** What a service with this policy, and only the earlier steps in its database, answers. */
  answer(policy: CompiledPolicy, request: JsonObject, context: StepContext): Reply;
}

export const ROUTES: Record<RouteName, Route> = {
  decide: {
    request: DecideRequest,
    reply: DecisionReply,
    answer(policy, written, { simulator, now, approved, dryRun }) {
      const request = DecideRequest.parse(parseJson(JSON.stringify(written)));
      const verdict = approved ? ("approved" as const) : undefined;
      const given = { ...toHandling(request), now, verdict, dryRun: dryRun || request.dry_run === true };
      try {
        return simulator.decide(policy, toCall(request, policy.wildcards), given).reply;
      } catch (error) {
        throw error instanceof ShieldError && error.code === "call_id_reused"
          ? invalidField("call_id", error.message)
          : error;
      }
    },
  },
  remember: {
    request: RememberRequest,
    reply: RememberReply,
    answer(policy, written, { simulator, now }): RememberReply {
      const request = RememberRequest.parse(parseJson(JSON.stringify(written), { lenient: true }));
      try {
        const { values, skipped } = simulator.remember(policy, toCall(request, policy.wildcards), request.result, now);
        return { remembered: values.map(({ name }) => name), skipped, policy_version: policy.version };
      } catch (error) {
        throw error instanceof Refusal ? invalidField("request", error.reason.message) : error;
      }
    },
  },
  "render-policy": {
    request: RenderRequest,
    reply: RenderReply,
    answer: (policy, written) => render(policy, RenderRequest.parse(written)),
  },
  sanitize: {
    request: SanitizeRequest,
    reply: SanitizeReply,
    answer(policy, written) {
      const { tool, output, ...caller } = SanitizeRequest.parse(written);
      return sanitize(policy, { tool, roles: toRoles(caller, policy.wildcards), output });
    },
  },
};
