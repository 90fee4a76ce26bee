// What a gateway can ask of the service. Each operation takes a valid request and who is asking, and knows no transport.
import { type Approval, type VerdictRequest, withoutEvidence } from "../api/approvals.js";
import {
  type DecisionReply,
  type Obligation,
  type RenderReply,
  render,
  toObservedRendering,
} from "../api/decisions.js";
import type { Scope } from "../api/operations.js";
import type { RawRememberRequest, RememberReply } from "../api/remember.js";
import { type DecideRequest, Name, type RenderRequest, toCall, toHandling, toRoles } from "../api/requests.js";
import type { RawSanitizeRequest } from "../api/sanitize.js";
import type { VerifyReply, VerifyRequest } from "../api/tokens.js";
import type { UsableToolsReply, UsableToolsRequest } from "../api/usable-tools.js";
import { ShieldError } from "../base/errors.js";
import { quote } from "../base/text.js";
import type { Call } from "../engine/call.js";
import { judgeObligations, roleObligations } from "../engine/obligations.js";
import { resolveRoles } from "../engine/roles.js";
import type { CompiledPolicy } from "../policy/compile.js";
import { pinsOf } from "../policy/pin.js";
import type { TextReply } from "../sanitize/sanitize.js";
import { policyOf } from "../sources/source.js";
import { type Asker, checkTenant } from "./asker.js";
import { decideCall } from "./decisions/decide.js";
import { digestCall, evaluate } from "./decisions/evaluate.js";
import { sanitizeResult } from "./sanitizer.js";
import type { Service } from "./service.js";
import { rememberObligations, rememberResult } from "./tasks/remember.js";

/** The scopes that list approvals and see their arguments. */
export const REVIEWERS: Scope[] = ["approve", "relay"];

function hasAny({ scopes }: Asker, wanted: Scope[]): boolean {
  return wanted.some((scope) => scopes.includes(scope));
}

function shownTo(asker: Asker, approval: Approval): Approval {
  return hasAny(asker, REVIEWERS) ? approval : withoutEvidence(approval);
}

/** The request's call, if it is in the asker's tenant. */
function ownCall({ settings }: Service, request: DecideRequest, asker: Asker): Call {
  checkTenant(asker, request.tenant);
  return toCall(request, settings.SHIELD_WILDCARD_ROLE_POLICY);
}

export function decide(service: Service, request: DecideRequest, asker: Asker): Promise<DecisionReply> {
  return decideCall(service, ownCall(service, request, asker), toHandling(request), asker);
}

export function verify(service: Service, request: VerifyRequest, asker: Asker, isUnseen = false): Promise<VerifyReply> {
  return service.state.verify({
    call: ownCall(service, request, asker),
    token: request.token,
    isUnseen,
    audience: request.audience ?? undefined,
    policy: policyOf(service.policies, request.tenant),
    asker,
  });
}

export function remember(service: Service, request: RawRememberRequest, asker: Asker): Promise<RememberReply> {
  return rememberResult(service, ownCall(service, request, asker), request.result, asker.requestId);
}

export function sanitize(service: Service, request: RawSanitizeRequest, asker: Asker): Promise<TextReply> {
  checkTenant(asker, request.tenant);
  return sanitizeResult(service, request, asker);
}

/** The analysis runs on a worker, since a large policy can make it slow. */
export async function usableTools(
  service: Service,
  request: UsableToolsRequest,
  asker: Asker,
): Promise<UsableToolsReply> {
  const { tenant } = request;
  checkTenant(asker, tenant);
  const roles = toRoles(request, service.settings.SHIELD_WILDCARD_ROLE_POLICY);
  const policy = policyOf(service.policies, tenant);
  const ofPolicy = {
    remembering: [...new Set([...(policy.history?.names.values() ?? [])].flatMap((name) => name.tools))],
    trusting: policy.history?.trusting.length ? [...policy.history.trusting] : undefined,
    needs_judge: policy.prose && !policy.observing && !service.judge ? (true as const) : undefined,
    reads_history: policy.history?.isRead ?? false,
    policy_version: policy.version,
  };
  if (policy.observing) return { tools: request.tools, sanitized: [], ...ofPolicy };
  // `/decide` refuses any other name. One such tool must not spoil a server's whole list.
  const tools = request.tools.filter((tool) => Name.safeParse(tool).success);
  const question = { roles, actor: request.actor ?? "", task_type: request.task_type ?? "", tools };
  const options = { tenant, queue: "usable tools", policy };
  const isJudged = (tool: string): boolean =>
    service.judge !== undefined && judgeObligations(resolveRoles(policy, tool, roles), "output").length > 0;
  const isScanned = (tool: string): boolean =>
    roleObligations(resolveRoles(policy, tool, roles)).some(({ type }) => type === "sanitize_output");
  return {
    tools: tools.length === 0 ? [] : await service.workers.run("usableTools", question, options),
    ...(request.with_pins && { pins: pinsOf(policy.document) }),
    sanitized: tools.filter((tool) => isScanned(tool) || isJudged(tool)),
    asks_judge: tools.some(isJudged) || undefined,
    ...ofPolicy,
  };
}

export function renderPolicy({ policies }: Service, request: RenderRequest, asker: Asker): RenderReply {
  checkTenant(asker, request.tenant);
  const policy = policyOf(policies, request.tenant);
  const written = render(policy, request);
  return policy.observing ? toObservedRendering(written) : written;
}

/** `wait` is how many seconds to wait for a verdict. */
export async function getApproval(
  { state: { approvals }, stopping }: Service,
  { id, wait }: { id: string; wait?: number },
  asker: Asker,
): Promise<Approval> {
  return shownTo(
    asker,
    await (wait ? approvals.awaitVerdict(id, asker, wait, stopping.signal) : approvals.find(id, asker)),
  );
}

export async function giveVerdict(
  { state, policies }: Service,
  {
    id,
    status,
    action_digest,
    comment,
    on_behalf_of,
  }: VerdictRequest & { id: string; status: "approved" | "rejected" },
  asker: Asker,
): Promise<Approval> {
  // A key's own verdict needs `approve`. Passing on a person's needs `relay` or, for the subject's, `decide`.
  const needed: Scope[] = typeof on_behalf_of === "string" ? ["relay", "decide"] : ["approve"];
  if (!hasAny(asker, needed)) {
    throw new ShieldError("forbidden", `This key lacks the scope ${needed.map(quote).join(" or ")}`);
  }
  const verdict = {
    ...asker,
    status,
    actionDigest: action_digest,
    comment: comment ?? null,
    onBehalfOf: on_behalf_of ?? undefined,
    isRelay: asker.scopes.includes("relay"),
  };
  const inForce = (tenant: string) => policies.tenants().get(tenant)?.loaded?.policy;
  return shownTo(asker, await state.approvals.decide(id, asker, verdict, inForce));
}

/** The limit that the call was allowed with. If another replica allowed it, that of the rule that fits it now. */
async function itemLimits(service: Service, policy: CompiledPolicy, call: Call): Promise<Obligation[]> {
  const { state, workers, allowedItems } = service;
  const max = allowedItems.get(await digestCall(workers, call));
  if (max !== undefined) return max === Infinity ? [] : [{ type: "max_items", max }];
  if (!policy.rules.all.some(({ maxItems }) => maxItems !== undefined)) return [];
  const history = policy.history && call.task_id !== "" ? (await state.tasks.read(call, false)).history : undefined;
  await history?.searchAhead(workers, policy);
  const { ruling } = await evaluate(workers, policy, call, false, { now: Date.now(), history });
  return ruling.obligations.filter(({ type }) => type === "max_items");
}

/**
 * What the policy asks of a call's result, worked out from the call alone. It decides nothing, and is not audited.
 * Only a list can be counted, so the rules are not tried for any other result.
 */
export async function resultObligations(
  service: Service,
  request: DecideRequest,
  asker: Asker,
  isList: boolean,
): Promise<Obligation[]> {
  const call = ownCall(service, request, asker);
  const policy = policyOf(service.policies, call.tenant);
  const remembers = rememberObligations(policy, call);
  if (policy.observing) return remembers;
  const ofRole = roleObligations(resolveRoles(policy, call.tool, call.roles));
  return [...remembers, ...ofRole, ...(isList ? await itemLimits(service, policy, call) : [])];
}
