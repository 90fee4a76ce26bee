import { GuardError } from "../errors.js";
import { copyResult } from "../json.js";
import { callerAndTool, type DecideRequest, type SanitizeRequest, type WithRoles } from "../requests.js";
import type { Authorization } from "./before-call.js";
import { addToAnswer, carriedBy, contentOf, isEnvelope, refill } from "./frameworks.js";
import { expectReply, type Obligations, readObligations } from "./obligations.js";
import type { DecisionService } from "./options.js";
import { applyJudge, type GuardState, runCallback } from "./state.js";

export function isMcpItemType(type: string): boolean {
  return ["text", "image", "audio", "resource", "resource_link"].includes(type);
}

/** An agent that takes a placeholder for the real text may write it back, and so destroy what was hidden. */
export const REDACTION_NOTICE =
  "Parts of this result were hidden by policy, and placeholders stand in for them. The real values are still at the " +
  "source. Do not write a placeholder back; edit around it.";

/** The text items that tell the agent of a redaction, to follow the content of an MCP tool's result. */
export function noticeItems(hasContent: boolean, structured: string | undefined): { type: "text"; text: string }[] {
  // A client that finds any content may no longer show the structured form.
  const texts = hasContent || structured === undefined ? [] : [structured];
  return [...texts, `Shield PDP: ${REDACTION_NOTICE}`].map((text) => ({ type: "text", text }));
}

/** Only an MCP tool's result and a LangChain message have a place for a notice. Any other shape is its program's own. */
function withNotice(result: unknown): unknown {
  if (isEnvelope(result)) return addToAnswer(result, `Shield PDP: ${REDACTION_NOTICE}`);
  const { content, structuredContent } = Object(result) as { content?: unknown; structuredContent?: unknown };
  if (!Array.isArray(content) || !content.every((item) => isMcpItemType(item?.type))) return result;
  if (content.length === 0 && structuredContent === undefined) return result;
  const items = noticeItems(content.length > 0, JSON.stringify(structuredContent));
  return { ...(result as object), content: [...content, ...items] };
}

export function checksOutput({ sanitize, judge }: Obligations): boolean {
  return sanitize === true || judge.output.length > 0;
}

async function checkCount({ options: { countItems } }: GuardState, result: unknown, maxItems: number): Promise<void> {
  const count = await runCallback("countItems", { signal: undefined }, () => {
    const content = contentOf(result);
    if (!countItems) return Array.isArray(content) ? content.length : 0;
    const counted = countItems(result);
    if (!Number.isInteger(counted) || counted < 0) throw new TypeError("It must return a whole number, 0 or more");
    return counted;
  });
  if (count > maxItems) throw new GuardError("too_many_items", `It holds more items than the limit of ${maxItems}`);
}

/** It cannot be cancelled: the tool has run, and an older value must not stay in force in place of its result. */
export async function rememberResult(
  service: DecisionService,
  call: WithRoles<DecideRequest>,
  result: unknown,
  need: Obligations["remember"] = "required",
): Promise<void> {
  const sent = { ...callerAndTool(call), arguments: call.arguments, context: call.context };
  try {
    const reply = await service.remember({ ...sent, result: copyResult(result) }, { signal: undefined });
    expectReply(Array.isArray(reply.remembered), "remembered");
  } catch (error) {
    // The result's trusted values stay unknown, which is the safe side.
    if (need === "required") throw error;
  }
}

/** Gives what the caller may see of a tool's output, and the texts that it must still be judged against. */
export async function sanitizeOutput(
  service: DecisionService,
  call: WithRoles<Omit<SanitizeRequest, "output">>,
  output: unknown,
  { signal, hasJudge = false }: { signal?: AbortSignal | undefined; hasJudge?: boolean } = {},
): Promise<{ output: unknown; texts: string[]; isChanged: boolean }> {
  // The subject and the task change nothing, and put any record of a redaction beside its call's.
  const reply = await service.sanitize({ ...callerAndTool(call), output, skip_judge: call.skip_judge }, { signal });
  if (reply.result === "blocked") {
    const failure = reply.reason?.code === "judge_failed" ? { cause: reply.reason } : undefined;
    throw new GuardError("blocked", reply.reason?.message ?? "The policy blocks it", failure);
  }
  expectReply(reply.result === "clean" || reply.result === "sanitized", "result");
  expectReply(reply.output !== undefined, "output");
  const { judge } = readObligations(reply.obligations, hasJudge);
  expectReply(judge.output.length === reply.obligations.length, "obligations");
  return { output: reply.output, texts: judge.output, isChanged: reply.result === "sanitized" };
}

/** The steps after the handler: remember, count, sanitize and judge. Returns what the caller may see of the result. */
export async function checkResult(
  state: GuardState,
  authorization: Pick<Authorization, "call" | "obligations">,
  result: unknown,
): Promise<unknown> {
  const { service, options, signal } = state;
  const { call, obligations } = authorization;
  if (obligations.remember) {
    const { resultToRemember = contentOf } = options;
    const wanted = await runCallback("resultToRemember", { signal: undefined }, () => resultToRemember(result));
    if (wanted !== undefined) await rememberResult(service, call, wanted, obligations.remember);
  }
  if (obligations.maxItems !== undefined) await checkCount(state, result, obligations.maxItems);
  if (result === undefined || !checksOutput(obligations)) return result;
  const copy = copyResult(isEnvelope(result) ? carriedBy(result) : result);
  const { output, texts, isChanged } = obligations.sanitize
    ? await sanitizeOutput(service, call, copy, { signal, hasJudge: options.judge !== undefined })
    : { output: copy, texts: [], isChanged: false };
  // The two lists of texts differ only if the policy changed while the handler ran. Both then apply.
  const judged = await applyJudge(state, "output", [...obligations.judge.output, ...texts], output);
  const checked = isEnvelope(result) ? refill(result, judged) : judged;
  if (!isChanged && judged === output) return checked;
  const { addNotice = withNotice } = options;
  return runCallback("addNotice", { signal }, () => addNotice(checked, REDACTION_NOTICE));
}
