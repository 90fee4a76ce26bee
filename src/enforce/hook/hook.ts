// Answers one event of Claude Code. The agent runs a tool when its hook fails, unless the hook exits with 2. After the
// tool even that hides nothing, so a fault there also replaces the result with a blank one.

import { isDeepStrictEqual } from "node:util";
import { faultText, messageOf, ShieldError } from "../../base/errors.js";
import { printable } from "../../base/text.js";
import { within } from "../../client/deadline.js";
import { GuardError, type GuardErrorCode, ServiceError } from "../../client/errors.js";
import { REDACTION_NOTICE } from "../../client/guard/after-call.js";
import { guard } from "../../client/guard/guard.js";
import { SET_A_JUDGE } from "../../client/guard/obligations.js";
import type { Permit } from "../../client/guard/options.js";
import type { Caller, WithRoles } from "../../client/requests.js";
import { type BackendOptions, openBackend } from "../backend.js";
import { followingLinks } from "../links.js";
import {
  type HookEvent,
  hasCopilotResult,
  hookCall,
  isAfterTool,
  isSessionStart,
  isSkillCommand,
  readEvent,
  toolInput,
  toolResultIn,
} from "./event.js";
import { blankResult, checkOutput, fittedResult, type ResultCheck } from "./result.js";

/** How long the hook may take, not counting a wait for an approver. */
export const DEADLINE_SECONDS = 20;
/** The agent cuts a reason at 10,000 characters. This leaves room for its own words. */
const MAX_REASON_LENGTH = 9000;

const NOT_RUN = "The tool did not run";
const WITHHELD = "The tool ran, but its result is withheld";

/** These are the policy's or an approver's answer. Any other error of the guard is a fault. */
const REFUSALS: GuardErrorCode[] = [
  "denied",
  "unenforceable",
  "approval_pending",
  "approval_rejected",
  "approval_expired",
  "approval_used",
];

export interface HookSetup {
  backend: BackendOptions;
  approvalWaitSeconds: number;
  caller(tenant: string, sessionId: string): WithRoles<Caller>;
}

interface HookRun {
  input: AsyncIterable<Uint8Array>;
  /** May throw. It is called once the event is read, so that a wrong set-up withholds a result too. */
  setUp(): HookSetup;
  /** Takes a line for the user while the hook still runs. */
  tell?(line: string): void;
  /** Ends the run as a fault, with the signal's reason. */
  signal: AbortSignal;
  deadlineSeconds?: number;
}

interface HookAnswer {
  /** The JSON for standard output, if there is any. */
  reply?: object;
  /** The reason for standard error. If there is one, the process must exit with 2. */
  fault?: string;
}

/** One line that names its source. It cannot pass for the agent's own words, or move a terminal's cursor. */
function forAgent(text: string): string {
  const line = `Shield PDP: ${printable(text)}`;
  return line.length > MAX_REASON_LENGTH ? `${printable(line.slice(0, MAX_REASON_LENGTH))}…` : line;
}

/** Stops a call, or has the agent ask the user. `rewritten` holds the arguments to run in its place, after a clamp. */
function objection(
  event: HookEvent,
  decision: "deny" | "ask",
  sentences: unknown[],
  { rewritten, systemMessage }: { rewritten?: Record<string, unknown>; systemMessage?: string } = {},
): HookAnswer {
  const reason = forAgent(sentences.filter(Boolean).join(". "));
  // This event can only be stopped, and the exit code does that whatever reply the agent's version expects.
  if (isSkillCommand(event)) return { fault: reason };
  const hookSpecificOutput = {
    hookEventName: "PreToolUse",
    permissionDecision: decision,
    permissionDecisionReason: reason,
    updatedInput: rewritten && toolInput(event, rewritten),
  };
  return { reply: { hookSpecificOutput, systemMessage } };
}

function replyAfter(event: HookEvent, check: ResultCheck): object {
  if (check.is === "clean") return {};
  if (hasCopilotResult(event)) {
    const textResultForLlm = check.is === "sanitized" ? check.output : forAgent(`${WITHHELD}. ${check.reason}`);
    const additionalContext = check.is === "sanitized" ? forAgent(REDACTION_NOTICE) : undefined;
    return { modifiedResult: { resultType: "success", textResultForLlm }, additionalContext };
  }
  const hookEventName = "PostToolUse";
  if (check.is === "sanitized") {
    const updatedToolOutput = fittedResult(event, check.output);
    return { hookSpecificOutput: { hookEventName, updatedToolOutput, additionalContext: forAgent(REDACTION_NOTICE) } };
  }
  const notice = forAgent(`${WITHHELD}. ${check.reason}`);
  return {
    hookSpecificOutput: { hookEventName, updatedToolOutput: blankResult(event, notice), additionalContext: notice },
  };
}

/** Unlike the guard's messages, this names the cause: a hook has no log, so the user learns of it only here. */
function causeText(thrown: unknown, isAfter: boolean): string {
  const error = thrown instanceof GuardError && thrown.cause instanceof Error ? thrown.cause : thrown;
  // The paths in such a refusal could quote the result's keys.
  if (isAfter && error instanceof ServiceError && error.status === 400) return `The service refused it (${error.code})`;
  const faults = error instanceof ShieldError ? error.faults.map(faultText) : [];
  return [messageOf(error).replace(`${NOT_RUN}. `, ""), ...faults].join("; ");
}

function tellUser(text: string): HookAnswer {
  return { reply: { systemMessage: forAgent(text) } };
}

function faultAnswer(event: HookEvent | undefined, thrown: unknown): HookAnswer {
  if (event && isSessionStart(event))
    return tellUser(`No tool will run until this is mended. ${causeText(thrown, false)}`);
  if (!event || !isAfterTool(event)) return { fault: forAgent(`${NOT_RUN}. ${causeText(thrown, false)}`) };
  const reason = causeText(thrown, true);
  return { reply: replyAfter(event, { is: "withheld", reason }), fault: forAgent(`${WITHHELD}. ${reason}`) };
}

/** Nothing runs yet, so this only tells the user of a set-up that will refuse their calls. */
async function answerAtStart(setup: HookSetup): Promise<HookAnswer> {
  const { service, tenant } = await openBackend(setup.backend);
  const { needs_judge } = await service.usableTools({ tenant, roles: [], tools: [] });
  return needs_judge ? tellUser(`Calls that have prose rules will be refused. ${SET_A_JUDGE}`) : { reply: {} };
}

async function answerTo(
  event: HookEvent,
  setup: HookSetup,
  signal: AbortSignal,
  onWait: (notice: string | undefined) => void,
): Promise<HookAnswer> {
  const { tool, sessionId, arguments: args, context } = hookCall(event);
  const { service, tenant, local } = await openBackend(setup.backend);
  const caller = { ...setup.caller(tenant, sessionId), context };
  if (isAfterTool(event)) {
    const check = await checkOutput(service, { ...caller, tool, arguments: args }, toolResultIn(event), signal);
    return { reply: replyAfter(event, check) };
  }
  // The agent shows no prompt for a skill's command, so the user would wait and not know why.
  const handlerAsksUser = !isSkillCommand(event);
  const approvalWaitSeconds = handlerAsksUser ? setup.approvalWaitSeconds : 0;
  const notice = local && forAgent(`A call waits for approval. ${local.howToApprove}`);
  const onApproval = (): void => onWait(approvalWaitSeconds > 0 ? notice : undefined);
  // An allow is `{}`, since the agent's own `allow` would skip the user's prompts.
  let answer: HookAnswer = { reply: {} };

  /** The guard's handler only takes note of its permit, since it is the agent that runs the tool. */
  function takeNote(decided: Record<string, unknown>, _context: object, { askUser }: Permit): void {
    const rewritten = isDeepStrictEqual(args, decided) ? undefined : decided;
    const lowered = rewritten && "The policy has lowered the limit of this call";
    const sentences = [askUser?.warning?.slice(0, -1), askUser?.reason.message, lowered];
    // The agent promises to use a new input only with `ask` or `allow`.
    if (askUser || rewritten) answer = objection(event, "ask", sentences, { rewritten });
  }
  try {
    const options = { tool, caller: () => caller, handlerAsksUser, approvalWaitSeconds, onApproval };
    await guard(followingLinks(service), takeNote, options)(args, { signal });
    return answer;
  } catch (error) {
    if (!(error instanceof GuardError && REFUSALS.includes(error.code))) throw error;
    if (error.code !== "approval_pending") return objection(event, "deny", [error.message]);
    const reason = handlerAsksUser ? error.message : `${error.message}, or run it with the Bash tool`;
    // The agent shows a `systemMessage` to the user, and the reason to the model.
    return objection(event, "deny", [reason, local?.howToApprove], { systemMessage: notice });
  }
}

/** Always answers, within the deadline. After a fault, work may still be under way, so the caller must end the process. */
export async function runHook({
  input,
  setUp,
  tell,
  signal,
  deadlineSeconds = DEADLINE_SECONDS,
}: HookRun): Promise<HookAnswer> {
  let event: HookEvent | undefined;
  let timer: NodeJS.Timeout | undefined;
  const overdue = new AbortController();
  function allow(seconds: number): void {
    const what = (): string => (event ? "The policy check" : "The hook's standard input");
    clearTimeout(timer);
    timer = setTimeout(() => overdue.abort(new Error(`${what()} did not end within ${seconds} s`)), seconds * 1000);
  }

  allow(deadlineSeconds);
  try {
    return await within({ signal: AbortSignal.any([signal, overdue.signal]) }, async (stop) => {
      event = await readEvent(input);
      const setup = setUp();
      if (isSessionStart(event)) return answerAtStart(setup);
      return answerTo(event, setup, stop, (notice) => {
        allow(setup.approvalWaitSeconds + deadlineSeconds);
        if (notice) tell?.(notice);
      });
    });
  } catch (thrown) {
    return faultAnswer(event, thrown);
  } finally {
    clearTimeout(timer);
  }
}
