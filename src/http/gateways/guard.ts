// Runs the two halves of the client's guard on the service's own operations, for a gateway that has no guard.
import type { GuardAfterReply, GuardBeforeReply, GuardBeforeRequest, RawGuardAfterRequest } from "../../api/guard.js";
import { type DecideRequest, invalidField, toArguments } from "../../api/requests.js";
import type { SanitizeRequest } from "../../api/sanitize.js";
import type { VerifyRequest } from "../../api/tokens.js";
import { ShieldError } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { itemsOf, memberAt, withMembers } from "../../base/json-members.js";
import { within } from "../../client/deadline.js";
import { GuardError, ServiceError } from "../../client/errors.js";
import { checkResult, checksOutput, isMcpItemType, noticeItems } from "../../client/guard/after-call.js";
import { authorize, notApproved } from "../../client/guard/before-call.js";
import { isHandedToUser, readObligations } from "../../client/guard/obligations.js";
import type { ConfirmAnswer, ConfirmRequest, DecisionService } from "../../client/guard/options.js";
import { type GuardState, toGuardError } from "../../client/guard/state.js";
import type * as Client from "../../client/requests.js";
import type { Asker } from "../../service/asker.js";
import * as operations from "../../service/operations.js";
import type { Service } from "../../service/service.js";

type Call = Client.WithRoles<Client.DecideRequest>;

/** The policy causes these, so the agent is told of them. Any other error of the service is an error reply. */
const WITHHOLDING_CODES = ["task_id_required", "task_memory_full"];

/** The guard's calls, as operations. A result stays the JSON text that was sent, all the way through the guard. */
function guardedService(service: Service, asker: Asker, { call_id }: DecideRequest): DecisionService {
  const verdict =
    (status: "approved" | "rejected"): DecisionService["approve"] =>
    (id, request) =>
      operations.giveVerdict(service, { ...request, id, status }, asker).catch((cause: unknown) => {
        throw cause instanceof ShieldError ? new ServiceError(cause.code, cause.message, { cause }) : cause;
      });
  return {
    // No reply is lost on the way here, so only the gateway's own `call_id` is worth keeping.
    decide: (request) => operations.decide(service, { ...request, call_id } as DecideRequest, asker),
    // The gateway is given no token, unless it asks `/decide` with the same `call_id`.
    verify: (request) => operations.verify(service, request as VerifyRequest, asker, typeof call_id !== "string"),
    remember: (request) => operations.remember(service, request as DecideRequest & { result: string }, asker),
    sanitize: (request) => operations.sanitize(service, request as SanitizeRequest & { output: string }, asker),
    getApproval(id, { wait, signal }) {
      if (wait && service.stopping.signal.aborted) throw notApproved(id, "pending");
      return within({ signal }, () => operations.getApproval(service, { id, wait }, asker));
    },
    approve: verdict("approved"),
    reject: verdict("rejected"),
  };
}

function newState(
  service: Service,
  asker: Asker,
  call: DecideRequest,
  signal: AbortSignal | undefined,
  options: Partial<GuardState["options"]>,
): GuardState {
  return {
    service: guardedService(service, asker, call),
    options: { tool: call.tool, caller: () => call as Call, judgeTimeoutMs: 0, approvalWaitSeconds: 0, ...options },
    context: undefined,
    signal,
    ran: false,
  };
}

/** What the agent is told of a refusal. Throws anything that is not one. */
function refusalFor(thrown: unknown, state: GuardState): { code: string; message: string } {
  if (state.signal?.aborted) throw new ShieldError("caller_gone", "The caller left before its decision was made");
  const error = thrown instanceof ServiceError ? (thrown.cause ?? thrown) : thrown;
  const withholds = state.ran && error instanceof ShieldError && WITHHOLDING_CODES.includes(error.code);
  if (!withholds && !(error instanceof GuardError)) throw error;
  const { code, message } = toGuardError(withholds ? new GuardError("service_error", error.message) : error, state);
  return { code, message };
}

/** `signal` says that the gateway has hung up. The wait then ends, and leaves its approval unused. */
export async function guardBefore(
  service: Service,
  { wait_seconds, can_confirm, confirmation, audience, ...request }: GuardBeforeRequest,
  asker: Asker,
  signal: AbortSignal,
): Promise<GuardBeforeReply> {
  let question: GuardBeforeReply["confirm"];
  function confirm({ approval, signal: _, ...shown }: ConfirmRequest): ConfirmAnswer {
    if (confirmation?.approval_id === approval.id) return confirmation.allow;
    question = shown;
    // This ends the call at once, and leaves the approval open for the answer.
    return "declined";
  }
  const state = newState(service, asker, request, signal, {
    approvalWaitSeconds: wait_seconds ?? 0,
    confirm: can_confirm || confirmation ? confirm : undefined,
    handlerAsksUser: request.asks_user === true,
    audience: audience ?? undefined,
  });

  async function run(): Promise<Partial<GuardBeforeReply>> {
    const cannot_meet = [...(request.cannot_meet ?? []), "judge"];
    const asked = { ...request, arguments: toArguments(request.arguments), cannot_meet } as Call;
    const { call, decision, obligations, hasExpired } = await authorize(state, asked);
    // An approver may have said yes while the subject was saying no.
    if (confirmation?.allow === false) throw notApproved(confirmation.approval_id, "rejected");
    if (hasExpired()) throw new GuardError("expired", "The decision expired before the tool could start");
    const { maxItems, remember } = obligations;
    service.allowedItems.set(decision.action_digest, maxItems ?? Infinity);
    const permit = {
      arguments: call.arguments as JsonObject,
      max_items: maxItems,
      checks_result: checksOutput(obligations) || remember !== undefined,
    };
    if (!isHandedToUser(decision)) return { run: true, ...permit };
    return { ...permit, code: "user_asked", message: `The tool did not run. ${decision.reason.message}` };
  }
  const outcome = await run().catch((thrown: unknown) => {
    const id = state.decision?.approval?.id;
    return { ...refusalFor(question && id ? notApproved(id, "pending") : thrown, state), confirm: question };
  });
  const { decision_id, reason, action_digest, approval, expires_at, look_up, trace, observed } =
    state.decision as NonNullable<GuardState["decision"]>;
  return { run: false, ...outcome, decision_id, reason, action_digest, approval, expires_at, look_up, trace, observed };
}

/** Adds the notice of a redaction to an MCP tool's result, as the guard does to a value. */
function withNotice(result: string): string {
  const content = memberAt(result, "content");
  if (!content?.startsWith("[")) return result;
  const [items, structured] = [itemsOf(content), memberAt(result, "structuredContent")];
  if (!items.every((item) => isMcpItemType(JSON.parse(memberAt(item, "type") ?? "null")))) return result;
  if (items.length === 0 && structured === undefined) return result;
  const added = noticeItems(items.length > 0, structured).map((item) => JSON.stringify(item));
  return withMembers(result, [], { content: `[${[...items, ...added].join(",")}]` });
}

/** The obligations come from the policy in force, and none from the gateway. The reply's `result` is JSON text. */
export async function guardAfter(
  service: Service,
  { result: given, error, ...request }: RawGuardAfterRequest,
  asker: Asker,
): Promise<GuardAfterReply & { result?: string }> {
  // Many languages write the one that is unset as null.
  const hasFailed = (error ?? null) !== null;
  if (hasFailed && (given ?? "null") !== "null") throw invalidField("error", "send `result` or `error`, not both");
  if (!hasFailed && given === undefined) throw invalidField("result", "is required, or `error` in its place");
  const result = hasFailed ? undefined : given;
  const isList = result?.startsWith("[") === true;
  const listed = await operations.resultObligations(service, request, asker, isList);
  let notice: string | undefined;
  const state = newState(service, asker, request, undefined, {
    countItems: (text) => itemsOf(text as string).length,
    addNotice(text, given) {
      notice = given;
      return withNotice(text as string);
    },
  });
  state.ran = true;
  try {
    const obligations = readObligations(listed, true);
    if (result === undefined) {
      if (checksOutput(obligations)) throw new GuardError("handler_failed", "It failed with an error");
      return { withheld: false, error };
    }
    // Every result goes to the sanitizer. That passes one with no rules, withholds one that the caller's role or tool
    // could never have had, and says which prose rules are still to be applied.
    const wanted = { ...obligations, sanitize: true as const, judge: { input: [], output: [] } };
    const checked = await checkResult(state, { call: request as Call, obligations: wanted }, result);
    return { withheld: false, result: checked as string, notice };
  } catch (thrown) {
    return { withheld: true, ...refusalFor(thrown, state) };
  }
}
