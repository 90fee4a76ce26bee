// The adapter for the Vercel AI SDK, versions 6 and 7.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { ShieldClient } from "../client.js";
import { GuardError } from "../errors.js";
import { appendNotice, isAsyncIterable, lastValue } from "../guard/frameworks.js";
import {
  type AdapterOptions,
  type AgentCall,
  checkOptions,
  GuardedTool,
  mayShow,
  type Question,
  textsOf,
} from "./guarded-tool.js";

export { type Question, type ToolDefinition, type ToolOptions, toolDefinitions } from "./guarded-tool.js";

/** What the SDK passes to a tool beside its input. */
export interface CallOptions {
  toolCallId: string;
  messages: { role: string; content: unknown }[];
  abortSignal?: AbortSignal | undefined;
  /** Version 6. */
  experimental_context?: unknown;
  /** Version 7. */
  context?: unknown;
}

export interface Options extends AdapterOptions<CallOptions> {
  /** Is told why a run is about to pause, since the SDK's request for approval has no place for it. */
  onPause?: ((question: Question, call: CallOptions) => unknown) | undefined;
}

type ModelOutput = { type: string; value?: unknown };

const GUARD = Symbol("guard");

interface Tool {
  [GUARD]?: GuardedTool<CallOptions>;
  execute?(input: unknown, options: CallOptions): unknown;
  needsApproval?: boolean | ((input: unknown, options: CallOptions) => boolean | PromiseLike<boolean>);
  onInputAvailable?(options: CallOptions & { input: unknown }): unknown;
  toModelOutput?(options: { input: unknown; output: unknown }): ModelOutput | PromiseLike<ModelOutput>;
}

interface Part {
  type: string;
  toolCallId?: string;
  toolName?: string;
  input?: unknown;
  approvalId?: string;
  approved?: boolean;
  isAutomatic?: boolean;
}

function messageParts(messages: CallOptions["messages"]): Part[] {
  return messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
}

/** The ids of the tool calls that the user gave this answer to, in the messages from `start` on. */
function answered(approved: boolean, messages: CallOptions["messages"], start: number): (string | undefined)[] {
  const responses = messageParts(messages.slice(start)).filter((part) => part.type === "tool-approval-response");
  const ids = responses.filter((part) => part.approved === approved).map((part) => part.approvalId);
  if (ids.length === 0) return [];
  const requests = messageParts(messages).filter((part) => part.type === "tool-approval-request" && !part.isAutomatic);
  return requests.filter((part) => ids.includes(part.approvalId)).map((part) => part.toolCallId);
}

/** Whether the run is resuming with a yes to this call. Once the call has a result, its id may be another call's. */
function isApproved({ toolCallId, messages }: CallOptions): boolean {
  const hasResult = (part: Part): boolean => part.type === "tool-result" && part.toolCallId === toolCallId;
  return answered(true, messages, -1).includes(toolCallId) && !messageParts(messages.slice(-1)).some(hasResult);
}

/** The SDK tells a tool nothing of a no. It shows only in the history, when the model tries the same call again. */
function wasRejected(name: string, input: unknown, { messages }: CallOptions): boolean {
  const start = messages.findLastIndex(({ role }) => role === "user") + 1;
  const ids = answered(false, messages, start);
  const isSame = (part: Part): boolean => part.toolName === name && isDeepStrictEqual(part.input, input);
  return messageParts(messages.slice(start)).some((part) => ids.includes(part.toolCallId) && isSame(part));
}

function agentCall(input: unknown, options: CallOptions): AgentCall<CallOptions> {
  const userTexts = options.messages.filter(({ role }) => role === "user").flatMap(({ content }) => textsOf(content));
  return { input, context: options, userTexts, signal: options.abortSignal };
}

/** What the SDK shows the model if a tool has no `toModelOutput`. */
function plainOutput(output: unknown): ModelOutput {
  if (typeof output === "string") return { type: "text", value: output };
  return { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") };
}

function withNotice({ type, value, ...rest }: ModelOutput, text: string): ModelOutput {
  if (type === "content") return { ...rest, type, value: [...(value as unknown[]), { type: "text", text }] };
  return { ...rest, type: type.replace("json", "text"), value: appendNotice(value, text) };
}

function guardTool(name: string, tool: Tool, guarded: GuardedTool<CallOptions>, { onPause }: Options): Tool {
  // The SDK passes one input object to each of a call's hooks, while a call's id may come again in another run.
  const pauses = new WeakMap<object, Promise<boolean>>();
  const ids = new WeakMap<object, string>();
  const notices = new WeakMap<object, string>();

  async function ask(input: unknown, options: CallOptions): Promise<boolean> {
    if (wasRejected(name, input, options)) return false;
    const id = randomUUID();
    ids.set(Object(input), id);
    const question = await guarded.question({ ...agentCall(input, options), id });
    if (question) await onPause?.(question, options);
    return question !== undefined;
  }

  function askOnce(input: unknown, options: CallOptions): Promise<boolean> {
    const pause = pauses.get(Object(input)) ?? ask(input, options);
    pauses.set(Object(input), pause);
    return pause;
  }

  async function run(input: unknown, options: CallOptions, onPartial?: (value: unknown) => void): Promise<unknown> {
    const isResumed = isApproved(options);
    const call = { ...agentCall(input, options), id: ids.get(Object(input)) };
    ids.delete(Object(input));
    const isRejected = !isResumed && wasRejected(name, input, options);
    // An approver, who has not heard of the no, may have said yes.
    if (isRejected && (await guarded.preview(call))?.decision === "allow") {
      throw new GuardError("approval_rejected", "The tool did not run. A person rejected this call");
    }
    return guarded.run(call, {
      isResumed,
      confirm: () => isResumed || (isRejected ? false : undefined),
      execute(decided, permit) {
        const result = tool.execute?.(decided, options);
        if (!isAsyncIterable(result)) return result;
        return lastValue(result, (partial) => mayShow(partial, permit) && onPartial?.(partial));
      },
      addNotice(result, notice) {
        notices.set(Object(input), notice);
        return result;
      },
    });
  }

  function stream(input: unknown, options: CallOptions): ReadableStream {
    return new ReadableStream({
      async start(controller) {
        let hasStreamed = false;
        const result = await run(input, options, (partial) => {
          hasStreamed = true;
          controller.enqueue(partial);
        });
        if (!hasStreamed) controller.enqueue(result);
        controller.close();
      },
    });
  }

  return {
    ...tool,
    [GUARD]: guarded,
    // Version 7's `toolApproval` takes the place of `needsApproval`, and a pause of its making needs an open approval too.
    async onInputAvailable(options) {
      await tool.onInputAvailable?.(options);
      await askOnce(options.input, options);
    },
    async needsApproval(input, options) {
      const own =
        typeof tool.needsApproval === "function" ? await tool.needsApproval(input, options) : tool.needsApproval;
      if (!isApproved(options)) return (await askOnce(input, options)) || own === true;
      // On a resume, version 6 takes false to mean that the request for approval was made up.
      const preview = await guarded.preview(agentCall(input, options));
      return own === true || preview?.decision !== "allow" || preview.approval !== undefined;
    },
    execute:
      tool.execute?.constructor.name === "AsyncGeneratorFunction" ? stream : (input, options) => run(input, options),
    async toModelOutput(options) {
      const { input, output } = options;
      const shown = (await tool.toModelOutput?.(options)) ?? plainOutput(output);
      const notice = notices.get(Object(input));
      return notice ? withNotice(shown, notice) : shown;
    },
  };
}

/** Returns guarded copies of the tools. One with no `execute` runs in the browser or at the provider, and is left as it is. */
export function guardTools<Tools extends Record<string, object>>(
  shield: ShieldClient,
  tools: Tools,
  options: Options,
): Tools {
  checkOptions(shield, options, ["onPause"]);
  const entries = Object.entries(tools as Record<string, Tool>).map(([name, tool]) => {
    const guarded = tool.execute && GuardedTool.of(shield, name, options);
    return [name, guarded ? guardTool(name, tool, guarded, options) : tool];
  });
  return Object.fromEntries(entries);
}

/**
 * Closes the approvals that the user has refused in the last message. The SDK calls no hook of a tool on a no, so call
 * this before the run resumes. `context` is the run's own, for a `caller` that reads it.
 */
export async function recordRejections(
  tools: Record<string, object>,
  messages: CallOptions["messages"],
  context?: unknown,
): Promise<void> {
  for (const id of answered(false, messages, -1)) {
    const isCall = (part: Part): boolean => part.type === "tool-call" && part.toolCallId === id;
    const { toolCallId = "", toolName = "", input } = messageParts(messages).findLast(isCall) ?? {};
    const guarded = (tools[toolName] as Tool | undefined)?.[GUARD];
    const call = agentCall(input, { toolCallId, messages, context, experimental_context: context });
    const approval = (await guarded?.preview(call))?.approval;
    if (approval) await guarded?.reject(approval.id);
  }
}
