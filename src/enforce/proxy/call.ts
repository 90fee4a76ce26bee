// Runs a tool call or a read through the guard. The guard's handler is the trip to the server.

import { randomUUID } from "node:crypto";
import { calledTool, clientCapabilitiesIn, policyNameOf } from "../../api/mcp.js";
import { toProblem } from "../../api/problems.js";
import { messageOf, ShieldError } from "../../base/errors.js";
import { isObject, type JsonObject } from "../../base/json.js";
import { type MemberChanges, memberAt, withMembers } from "../../base/json-members.js";
import { parseJson } from "../../base/strict-json.js";
import { GuardError, ServiceError } from "../../client/errors.js";
import { guard } from "../../client/guard/guard.js";
import type { Permit } from "../../client/guard/options.js";
import { FIXABLE_STATUSES } from "../../client/guard/state.js";
import { confirmCall } from "./confirm.js";
import { fitOutputSchema } from "./lists.js";
import { ERROR_CODES, type Message, notificationText, responseText } from "./messages.js";
import { pinRefusal } from "./pins.js";
import { Cancelled, type ClientRequest } from "./request.js";
import { Rounds, takeRound } from "./rounds.js";
import { noteRun, type Scannable, sanitizeAs, sanitizeDescriptions, scannableResponse } from "./sanitizing.js";
import { scannableInputRequests } from "./server-messages.js";
import type { McpSession } from "./session.js";
import { noteTask, resultToRemember } from "./tasks.js";

const UNKNOWN_ROUND =
  "The tool did not run. No call is waiting for this input; repeat the call without `requestState` and `inputResponses`";

/** The agent is told to start a new task, which only the operator can do. */
const MEMORY_FULL =
  "the task's memory is full, so its new calls are refused; to start a new task, stop every proxy of this policy (quit the client, if it starts them) and start them again, with another `--task-id` or task in the token if one is set";

/** The params of a read that steer the protocol. The others are its arguments. */
const NO_PROTOCOL_PARAMS = { _meta: undefined, task: undefined, requestState: undefined, inputResponses: undefined };

interface McpCall {
  /** The server's name for the tool. For a read, such as `resources/read`, it is the method. */
  name: string;
  /** The policy's name for it. */
  tool: string;
  arguments: JsonObject;
}

function isToolCall({ method }: Message): boolean {
  return method === "tools/call";
}

/** Throws if the params are malformed. */
function callIn(message: Message, server: string | undefined): Omit<McpCall, "arguments"> {
  const { method = "", params } = message;
  return isToolCall(message) ? calledTool(params, server) : { name: method, tool: policyNameOf(server, method) };
}

/** Throws for arguments that parsing would change, as by rounding a number, since those cannot be decided. */
function argumentsIn(message: Message): JsonObject {
  const params = memberAt(message.text, "params") ?? "null";
  if (params === "null") return {};
  const json = isToolCall(message) ? memberAt(params, "arguments") : withMembers(params, [], NO_PROTOCOL_PARAMS);
  return (parseJson(json ?? "null", { at: "arguments" }) ?? {}) as JsonObject;
}

/** The arguments are written from the decided values, so the server sees no digit that the decision did not. */
function decidedText(message: Message, decided: JsonObject, round: MemberChanges): string {
  const entries = Object.entries(decided);
  const written = isToolCall(message)
    ? entries.length > 0 && { arguments: JSON.stringify(decided) }
    : Object.fromEntries(entries.map(([key, value]) => [key, JSON.stringify(value)]));
  return withMembers(message.text, ["params"], { ...written, ...round });
}

/** A tool call is refused with a result, which the model reads. Other requests have no such result, and get an error. */
function refuse(request: ClientRequest, text: string, details: object): void {
  const { message } = request;
  if (!isToolCall(message) || message.params.task !== undefined) {
    request.fail(ERROR_CODES.refused, text, details);
    return;
  }
  const result = {
    resultType: clientCapabilitiesIn(message.params) === undefined ? undefined : "complete",
    content: [{ type: "text", text }],
    isError: true,
    _meta: { "shield-pdp/refusal": details },
  };
  request.answer(responseText(request.id, "result", JSON.stringify(result)));
}

function isMemoryFull({ reason, cause }: GuardError): boolean {
  return (cause instanceof ServiceError ? cause.code : reason?.code) === "task_memory_full";
}

function reportFailure({ proxy }: McpSession, request: ClientRequest, thrown: unknown): void {
  if (thrown instanceof GuardError) {
    const { code, message, ran, decisionId, approvalId, cause } = thrown;
    if (code === "service_error") proxy.logger.error({ error: messageOf(cause) }, "the policy check failed");
    if (isMemoryFull(thrown)) proxy.logger.error({ task_id: request.channel.caller.task_id }, MEMORY_FULL);
    const { local } = proxy.backend;
    // Desktop clients hide the proxy's log, and nobody else runs this service.
    const isFault = code === "service_error" && !ran && !FIXABLE_STATUSES.includes(Object(cause).status);
    const advice = code === "approval_pending" ? local?.howToApprove : isFault && local?.howToMend;
    refuse(request, advice ? `${message}. ${advice}` : message, {
      code,
      ran,
      decision_id: decisionId,
      approval_id: approvalId,
    });
  } else if (thrown instanceof ShieldError) {
    refuse(request, `The tool did not run. ${toProblem(thrown).detail}`, { code: thrown.code, ran: false });
  } else request.fail(ERROR_CODES.internal, "The server's response cannot be checked");
}

/** Forwards each round of an allowed call, and gives the server's last response. */
async function runRounds(
  session: McpSession,
  rounds: Rounds,
  call: McpCall,
  decided: JsonObject,
  { checksOutput }: Permit,
): Promise<Message> {
  // The input of a round that asked for a confirmation was for the proxy alone.
  let round: MemberChanges = rounds.hasAsked ? { requestState: undefined, inputResponses: undefined } : {};
  noteRun(session, call.tool);
  for (;;) {
    const { request } = rounds;
    const text = decidedText(request.message, decided, round);
    const response = await request.forward(text, { name: call.name, given: call.arguments, decided });
    if (!isObject(response.result) || response.result.resultType !== "input_required") return response;

    const result = memberAt(response.text, "result") as string;
    round = { requestState: memberAt(result, "requestState") };
    const sanitized =
      checksOutput && (await sanitizeAs(session, request.channel, [call.tool], () => scannableInputRequests(result)));
    if (sanitized) {
      // The server's state may quote its output and cannot be redacted, so the client gets a stand-in.
      const standIn = randomUUID();
      const shown = await sanitizeDescriptions(session, request.channel, [call.tool], sanitized);
      await rounds.askForInput(withMembers(shown, [], { requestState: JSON.stringify(standIn) }), standIn);
    } else await rounds.askForInput(result, response.result.requestState);
  }
}

/** Ends a call of a tool that differs from its pin. */
async function checkPin(session: McpSession, { request }: Rounds, call: McpCall): Promise<void> {
  const refusal = isToolCall(request.message) && (await pinRefusal(session, request, call));
  if (refusal) refuse(request, refusal.text, { code: refusal.code, ran: false });
  if (request.phase === "done") throw new Cancelled();
}

/** Tells the user at once, in each way that the client has asked for. A client may show neither, nor the proxy's log. */
function announceWait(
  session: McpSession,
  { message, channel }: ClientRequest,
  id: string,
  howToApprove: string,
): void {
  const text = `A call waits for approval. ${howToApprove}`;
  session.proxy.logger.warn({ approval_id: id }, text);
  if (session.proxy.approvalWaitSeconds === 0) return;
  const notify = (method: string, params: object): void => channel.toClient(notificationText(method, params));
  const { progressToken, "io.modelcontextprotocol/logLevel": level = session.logLevel } = Object(message.params._meta);
  if (progressToken !== undefined) notify("notifications/progress", { progressToken, progress: 0, message: text });
  if (["debug", "info", "notice", "warning"].includes(level)) {
    notify("notifications/message", { level: "warning", logger: "shield-pdp", data: text });
  }
}

/** Gives the response that the client may see. */
async function runGuarded(session: McpSession, rounds: Rounds, call: McpCall): Promise<string> {
  const { backend, approvalWaitSeconds } = session.proxy;
  let response!: Message;
  let scanned: Scannable | undefined;
  async function handler(decided: JsonObject, _context: Rounds, permit: Permit): Promise<unknown> {
    // The tool may have changed while the call waited for a person.
    await checkPin(session, rounds, call);
    response = await runRounds(session, rounds, call, decided, permit);
    const { name, tool } = call;
    const remembersAs = permit.remembers && { ...rounds.request.channel.caller, tool, arguments: decided };
    noteTask(session, response, { name, tool, remembersAs, remembers: permit.isReportOptional && "optional" });
    scanned = permit.checksOutput ? scannableResponse(response) : undefined;
    return scanned?.input;
  }
  const output = await guard(backend.service, handler, {
    tool: call.tool,
    caller: () => rounds.request.channel.caller,
    approvalWaitSeconds,
    resultToRemember: () => resultToRemember(response.result),
    // `scanned.textOf` adds it, also to a result that went to the sanitizer as a string.
    addNotice: (output) => output,
    confirm: (shown) => confirmCall(session, rounds, shown),
    onApproval({ id }) {
      if (backend.local) announceWait(session, rounds.request, id, backend.local.howToApprove);
      rounds.request.markDispatched();
    },
  })(call.arguments, rounds);
  return scanned ? fitOutputSchema(session, call.name, scanned.textOf(output)) : response.text;
}

export async function guardCall(session: McpSession, request: ClientRequest): Promise<void> {
  const names = callIn(request.message, session.proxy.server);
  let rounds: Rounds | undefined;
  try {
    const call = { ...names, arguments: argumentsIn(request.message) };
    const round = takeRound(session, request, call);
    if (round === "unknown")
      request.fail(ERROR_CODES.invalidParams, UNKNOWN_ROUND, { code: "unknown_round", ran: false });
    if (round !== "first") return;
    rounds = new Rounds(session, request, call);
    await checkPin(session, rounds, call);
    const text = await runGuarded(session, rounds, call);
    rounds.request.answer(text);
  } catch (thrown) {
    reportFailure(session, rounds?.request ?? request, thrown);
  }
}
