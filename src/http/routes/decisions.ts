import { z } from "zod";
import { DecisionReply, RenderReply, render, toObservedRendering } from "../../api/decisions.js";
import { DecideRequest, RenderRequest, toCall } from "../../api/requests.js";
import { UsableToolsReply, UsableToolsRequest } from "../../api/usable-tools.js";
import { decideCall } from "../../service/decisions/decide.js";
import { findUsableTools } from "../../service/decisions/usable-tools.js";
import { policyOf } from "../../sources/source.js";
import { keyIdOf, keyNameOf, requireTenant } from "../access.js";
import { hangUpTest, originOf, prefersOverJson, type Routes } from "../plugin.js";

const caller = { tenant: "acme", role: "support" };
const query = { op: "query", table: "notes", limit: 5 };

export const decisionRoutes: Routes = (app, service) => {
  const wildcards = service.settings.SHIELD_WILDCARD_ROLE_POLICY;

  app.post(
    "/decide",
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "decide",
        tags: ["Decisions"],
        summary: "May this tool call run?",
        description: "Every decision is a 200, a deny too. Run the call only on `allow`, and meet its obligations.",
        body: DecideRequest.meta({ examples: [{ ...caller, subject: "u-17", tool: "records", arguments: query }] }),
        response: { 200: DecisionReply },
      },
    },
    (request) => {
      const { body } = request;
      requireTenant(request, body.tenant);
      const { requestId, traceId } = originOf(request);
      return decideCall(service, toCall(body, wildcards), {
        keyName: keyNameOf(request),
        keyId: keyIdOf(request),
        requestId,
        traceId,
        callId: body.call_id ?? undefined,
        hasGone: hangUpTest(request),
        explain: body.explain === true,
        dryRun: body.dry_run === true,
        issueToken: body.issue_token === true,
        asksUser: body.asks_user === true,
      });
    },
  );

  app.post(
    "/usable-tools",
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "usableTools",
        tags: ["Decisions"],
        summary: "Which of these tools can this caller ever use?",
        description: "For a shorter list of tools. It permits nothing: each call still needs a decision.",
        body: UsableToolsRequest.meta({ examples: [{ ...caller, tools: ["records", "no_such_tool"] }] }),
        response: { 200: UsableToolsReply },
      },
    },
    (request) => {
      requireTenant(request, request.body.tenant);
      return findUsableTools(service, request.body);
    },
  );

  app.post(
    "/render-policy",
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "renderPolicy",
        tags: ["Decisions"],
        summary: "A tool's data policy as text for a model that judges content",
        body: RenderRequest.meta({ examples: [{ ...caller, tool: "customer_profile_get", stage: "output" }] }),
        response: {
          200: {
            description: "The text and how the role resolved; with `Accept: text/plain`, the text alone",
            content: { "application/json": { schema: RenderReply }, "text/plain": { schema: z.string() } },
          },
        },
      },
    },
    (request) => {
      requireTenant(request, request.body.tenant);
      const policy = policyOf(service.policies, request.body.tenant);
      const written = render(policy, request.body);
      const rendered = policy.observing ? toObservedRendering(written) : written;
      return prefersOverJson(request, ["text/plain"]) ? rendered.text : rendered;
    },
  );
};
