import type { ReportedAction } from "../../api/decisions.js";
import { checkDuration } from "../deadline.js";
import { GuardError } from "../errors.js";
import { copyArguments } from "../json.js";
import { type DecideRequest, newestWords, type WithRoles, withRole } from "../requests.js";
import { checkResult, checksOutput } from "./after-call.js";
import { type Authorization, aboutTargets, authorize } from "./before-call.js";
import { isGraphControl, isOpenAiAgents, isVercelStream, lastValue, signalOf } from "./frameworks.js";
import { isHandedToUser } from "./obligations.js";
import type { DecisionService, GuardOptions, Handler, Permit } from "./options.js";
import { type GuardState, runCallback, toGuardError } from "./state.js";

const DEFAULT_JUDGE_TIMEOUT_MS = 30_000;
/** MCP clients commonly give up after 60 s. */
export const DEFAULT_APPROVAL_WAIT_SECONDS = 50;

const OPTION_NAMES = Object.keys({
  tool: true,
  caller: true,
  judge: true,
  judgeTimeoutMs: true,
  approvalWaitSeconds: true,
  confirm: true,
  handlerAsksUser: true,
  onApproval: true,
  countItems: true,
  resultToRemember: true,
  addNotice: true,
  audience: true,
} satisfies Record<keyof GuardOptions, true>);

/** An ignored option could be a safeguard that the caller relies on, such as `dry_run` or a misspelt `audience`. */
export function refuseUnknownOptions(owner: string, options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new TypeError(`${owner} has no option \`${unknown}\`; its options are ${known.join(", ")}`);
}

/** Builds the request from copies, so that later changes to the arguments or the caller cannot affect it. */
async function requestFor({ options, context, signal }: GuardState, args: unknown): Promise<WithRoles<DecideRequest>> {
  const copy = copyArguments(args);
  const caller = await runCallback("caller", { signal }, async () =>
    withRole(JSON.parse(JSON.stringify(await options.caller(context)))),
  );
  if (typeof caller.prompt === "string") caller.prompt = newestWords(caller.prompt);
  return {
    ...caller,
    tool: options.tool,
    arguments: copy,
    asks_user: options.handlerAsksUser || undefined,
    // The service must know, or it would charge and audit as an allow what is then refused here.
    cannot_meet: options.judge ? undefined : ["judge"],
  };
}

/** A refusal as a tool's result. Any other error is thrown again, and so is a cancel. */
export function refusalText(error: unknown): string {
  if (error instanceof GuardError && error.code !== "aborted") return error.message;
  throw error;
}

/** The enforcement loop: authorizes a call, runs the handler, and checks its result. */
export function guard<Args, Context, Result>(
  service: DecisionService,
  handler: Handler<Args, Context, Result>,
  given: GuardOptions<Context, Result>,
): (args: Args, context: Context, details?: unknown) => Promise<Result> {
  if (typeof handler !== "function" || typeof given?.tool !== "string" || typeof given.caller !== "function") {
    throw new TypeError("`guard` takes a handler, and options with a `tool` name and a `caller` function");
  }
  refuseUnknownOptions("`guard`", given, OPTION_NAMES);
  const { judgeTimeoutMs = DEFAULT_JUDGE_TIMEOUT_MS, approvalWaitSeconds = DEFAULT_APPROVAL_WAIT_SECONDS } = given;
  const options = {
    ...(given as GuardOptions<unknown>),
    judgeTimeoutMs: checkDuration("judgeTimeoutMs", judgeTimeoutMs),
    approvalWaitSeconds: checkDuration("approvalWaitSeconds", approvalWaitSeconds),
  };

  async function run(args: Args, context: Context, details: unknown): Promise<Result> {
    const state: GuardState = { service, options, context, signal: signalOf(context, details), ran: false };
    let authorization: Authorization;
    try {
      authorization = await authorize(state, await requestFor(state, args));
      // Nothing is awaited between these checks and the handler.
      state.signal?.throwIfAborted();
      if (authorization.hasExpired())
        throw new GuardError("expired", "The decision expired before the tool could start");
    } catch (thrown) {
      throw isGraphControl(thrown) ? thrown : toGuardError(thrown, state);
    }

    const { call, decision, obligations } = authorization;
    const permit: Permit = { decisionId: decision.decision_id, maxItems: obligations.maxItems };
    if (checksOutput(obligations)) permit.checksOutput = true;
    if (obligations.remember) permit.remembers = true;
    if (obligations.remember === "optional") permit.isReportOptional = true;
    if (isHandedToUser(decision))
      permit.askUser = {
        action: decision.action as ReportedAction,
        reason: decision.reason,
        ...aboutTargets(decision, false),
      };
    let result: Result;
    state.ran = true;
    try {
      result = await handler(call.arguments as Args, context, permit);
      if (isVercelStream(result, context)) result = (await lastValue(result)) as Result;
    } catch (cause) {
      if (!checksOutput(obligations) || isGraphControl(cause)) throw cause;
      // An error can quote any value in any form, so rules that were written for results cannot be trusted with it.
      throw toGuardError(new GuardError("handler_failed", "It failed with an error", { cause }), state);
    }

    try {
      return (await checkResult(state, authorization, result)) as Result;
    } catch (thrown) {
      throw toGuardError(thrown, state);
    }
  }

  return (args, context, details) => {
    const result = run(args, context, details);
    return isOpenAiAgents(details) ? (result.catch(refusalText) as Promise<Result>) : result;
  };
}
