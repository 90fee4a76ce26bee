// The routes that a gateway calls around a tool call: one for each operation, and the guard's two that join them.

import { z } from "zod";
import { DecisionReply, RenderReply } from "../../api/decisions.js";
import {
  GuardAfterReply,
  GuardAfterRequest,
  GuardBeforeReply,
  GuardBeforeRequest,
  type RawGuardAfterRequest,
} from "../../api/guard.js";
import { type RawRememberRequest, RememberReply, RememberRequest } from "../../api/remember.js";
import { DecideRequest, RenderRequest } from "../../api/requests.js";
import { type RawSanitizeRequest, SanitizeReply, SanitizeRequest } from "../../api/sanitize.js";
import { VerifyReply, VerifyRequest } from "../../api/tokens.js";
import { UsableToolsReply, UsableToolsRequest } from "../../api/usable-tools.js";
import * as operations from "../../service/operations.js";
import { askerOf } from "../access.js";
import { guardAfter, guardBefore } from "../gateways/guard.js";
import { JSON_TYPE, prefersOverJson, type Routes } from "../plugin.js";

const caller = { tenant: "acme", role: "support" };
const query = { op: "query", table: "notes", limit: 5 };
const guarded = {
  tenant: "acme",
  subject: "u-17",
  role: "support",
  tool: "records",
  arguments: { ...query, limit: 1 },
};
const call = { ...guarded, task_id: "chat-42" };
const profile = {
  tenant: "acme",
  role: "user",
  tool: "customer_profile_get",
  output: { name: "Ada", passport: "P1234567", national_id: "784-1990-1234567-1" },
};

export const decisionRoutes: Routes = (app, service) => {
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
    (request) => operations.decide(service, request.body, askerOf(request)),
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
    (request) => operations.usableTools(service, request.body, askerOf(request)),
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
      const rendered = operations.renderPolicy(service, request.body, askerOf(request));
      return prefersOverJson(request, ["text/plain"]) ? rendered.text : rendered;
    },
  );

  app.post(
    "/verify",
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "verify",
        tags: ["Tokens"],
        summary: "Is this the call that was allowed?",
        description: "Send the call as it is about to run. Every answer is a 200: run the call only on `valid: true`.",
        body: VerifyRequest,
        response: { 200: VerifyReply },
      },
    },
    (request) => operations.verify(service, request.body, askerOf(request)),
  );

  app.post<{ Body: RawRememberRequest }>(
    "/remember",
    {
      config: { scopes: ["decide"], resultBody: { member: "result" } },
      schema: {
        operationId: "remember",
        tags: ["Decisions"],
        summary: "Keep what the policy wants of a tool's result",
        description:
          "Meets the obligation `remember`. Unless that is `optional` or the answer is a 200, withhold the result from the agent.",
        body: RememberRequest.meta({ examples: [{ ...call, result: [{ id: 7, status: "open" }] }] }),
        response: { 200: RememberReply },
      },
    },
    (request) => operations.remember(service, request.body, askerOf(request)),
  );

  app.post<{ Body: RawSanitizeRequest; Reply: string }>(
    "/sanitize",
    {
      config: { scopes: ["decide"], resultBody: { member: "output", unread: ["arguments", "context"] } },
      schema: {
        operationId: "sanitize",
        tags: ["Decisions"],
        summary: "What may this caller see of a tool's result?",
        description: "Every result is a 200, `blocked` too. Pass on only the reply's `output`, never the original.",
        body: SanitizeRequest.meta({ examples: [profile] }),
        response: { 200: SanitizeReply },
      },
    },
    async (request, reply) => {
      const { result, output, ...rest } = await operations.sanitize(service, request.body, askerOf(request));
      // The output is JSON text already, so the reply is written as text.
      const text = `{"result":"${result}","output":${output},${JSON.stringify(rest).slice(1)}`;
      return reply.type(JSON_TYPE).send(text);
    },
  );
};

export const guardRoutes: Routes = (app, service) => {
  app.post(
    "/guard/before",
    {
      config: { scopes: ["decide"] },
      schema: {
        operationId: "guardBefore",
        tags: ["Guard"],
        summary: "May this call run, and with which arguments?",
        description: "Decides, clamps, judges, waits for an approver and verifies. A refusal is a 200 too.",
        body: GuardBeforeRequest.meta({ examples: [guarded] }),
        response: { 200: GuardBeforeReply },
      },
    },
    (request, reply) => {
      const hungUp = new AbortController();
      reply.raw.once("close", () => reply.raw.writableEnded || hungUp.abort());
      return guardBefore(service, request.body, askerOf(request), hungUp.signal);
    },
  );

  app.post<{ Body: RawGuardAfterRequest; Reply: string }>(
    "/guard/after",
    {
      config: { scopes: ["decide"], resultBody: { member: "result" } },
      schema: {
        operationId: "guardAfter",
        tags: ["Guard"],
        summary: "What may the agent see of this call's result?",
        description: "Remembers, counts, sanitizes and judges. Unless the answer is a 200, withhold the result.",
        body: GuardAfterRequest.meta({ examples: [{ ...guarded, result: [{ id: 7, status: "open" }] }] }),
        response: { 200: GuardAfterReply },
      },
    },
    async (request, reply) => {
      const { result, ...rest } = await guardAfter(service, request.body, askerOf(request));
      const text = JSON.stringify(rest);
      return reply.type(JSON_TYPE).send(result === undefined ? text : `${text.slice(0, -1)},"result":${result}}`);
    },
  );
};
