// The adapter for LangChain and LangGraph. It guards a tool from the inside, so that callbacks, traces and streams see
// only the checked result, and LangChain itself builds each message.
import type { ShieldClient } from "../client.js";
import { GuardError } from "../errors.js";
import {
  addToAnswer,
  appendNotice,
  isAsyncIterable,
  isEnvelope,
  isGraphControl,
  MESSAGE,
} from "../guard/frameworks.js";
import type { Permit } from "../guard/options.js";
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

/** What LangChain passes to a tool beside its input. */
export interface Runtime<Context = unknown> {
  context: Context;
  configurable?: Record<string, unknown>;
  signal?: AbortSignal;
}

export type Options<Context = unknown> = AdapterOptions<Runtime<Context>>;

interface Message {
  type?: string;
  content?: unknown;
  status?: string;
  additional_kwargs?: { lc_source?: string };
  lc_kwargs?: { status?: string };
}

interface Config extends Runtime {
  toolCall?: { id?: string };
  state?: { messages?: Message[] } | Message[];
  interrupt?(value: unknown): unknown;
}

/** LangGraph's record of one task: the answers that it has been resumed with, and how many it has read. */
interface Scratchpad {
  resume: unknown[];
  nullResume?: unknown;
  interruptCounter: number;
}

type Events = { handleToolEvent(event: unknown): Promise<void> } | undefined;

interface Tool {
  name: string;
  responseFormat?: string;
  invoke(input: unknown, config?: Config): Promise<unknown>;
  _call(input: unknown, events: Events, config: Config): unknown;
}

const SHARED_TASK = "The tool did not run. It needs the user's confirmation, so call it on its own, with no other tool";
const WRONG_ANSWER = "The tool did not run. Its pause was not answered with `{ confirmed: true }`";

const guardedTools = new WeakSet<object>();
/** The ids of each task's calls. A resume runs a whole task again, so only a call that has one to itself may pause. */
const callsOfTask = new WeakMap<Scratchpad, Set<unknown>>();

function scratchpadOf(config: Config | undefined): Scratchpad | undefined {
  return config?.configurable?.__pregel_scratchpad as Scratchpad | undefined;
}

function userTextsOf({ state, configurable }: Config): string[] {
  // An agent that a tool has started gets the model's text in the user's role, and so does a summary.
  if (/(?:^|\|)tools:[^|]*\|/.test(`${configurable?.checkpoint_ns}`)) return [];
  const messages = (Array.isArray(state) ? state : state?.messages) ?? [];
  const own = messages.filter(({ type, additional_kwargs }) => type === "human" && !additional_kwargs?.lc_source);
  return own.flatMap(({ content }) => textsOf(content));
}

/** Reads the answer to this call's pause, if the task is being resumed with one. */
async function takeAnswer(guarded: GuardedTool<Runtime>, call: AgentCall<Config>): Promise<boolean | undefined> {
  const task = scratchpadOf(call.context);
  if (!task || callsOfTask.get(task)?.size !== 1) return undefined;
  const addressed = task.resume[task.interruptCounter + 1];
  const { confirmed } = Object(addressed ?? task.nullResume);
  if (typeof confirmed !== "boolean") return undefined;
  if (!addressed || !confirmed) {
    const { decision, approval } = (await guarded.preview(call)) ?? {};
    // An answer that names no interrupt may be for an agent that this tool has started.
    if (!addressed && decision === "allow" && !approval) return undefined;
    if (!confirmed && approval) await guarded.reject(approval.id);
  }
  call.context.interrupt?.(undefined);
  return confirmed;
}

/** A further answer is to a pause inside the tool, so an earlier pass has checked the first answer and run the tool. */
function isPastFirstPause(task: Scratchpad | undefined): boolean {
  return task !== undefined && (task.resume.length > task.interruptCounter + 1 || task.nullResume !== undefined);
}

/** Pauses by throwing. It returns only outside a graph, where the call must wait for an approver. */
function pauseFor(question: Question, config: Config): undefined {
  const task = scratchpadOf(config);
  if (!task || !config.interrupt) return undefined;
  if (callsOfTask.get(task)?.size !== 1) throw new GuardError("approval_pending", SHARED_TASK);
  config.interrupt(question);
  throw new GuardError("approval_pending", WRONG_ANSWER);
}

/** A streaming tool yields events, and returns its result. */
async function resultOf(output: unknown, events: Events, permit: Permit): Promise<unknown> {
  if (!isAsyncIterable(output)) return output;
  const iterator = output[Symbol.asyncIterator]();
  for (;;) {
    const { done, value } = await iterator.next();
    if (done) return value;
    if (mayShow(value, permit)) await events?.handleToolEvent(value);
  }
}

function withNotice(result: unknown, text: string): unknown {
  if (isEnvelope(result)) return addToAnswer(result, text);
  const isContent = Array.isArray(result) && result.every((item) => "type" in Object(item));
  return isContent ? [...result, { type: "text", text }] : appendNotice(result, text);
}

/** Stands for a tool's content and artifact while they are checked, so that only the content is counted and remembered. */
class Pair {
  readonly [MESSAGE] = true;
  readonly tool_call_id = "";
  content: unknown;
  artifact: unknown;

  constructor({ content, artifact }: { content: unknown; artifact: unknown }) {
    this.content = content;
    this.artifact = artifact;
  }
}

async function callGuarded(
  tool: Tool,
  guarded: GuardedTool<Runtime>,
  input: unknown,
  events: Events,
  config: Config,
): Promise<unknown> {
  const call = { input, context: config, userTexts: userTextsOf(config), signal: config.signal };
  const answer = await takeAnswer(guarded, call);
  if (answer === false) throw new GuardError("approval_rejected", "The tool did not run. A person rejected this call");
  const result = await guarded.run(call, {
    isResumed: answer === true && !isPastFirstPause(scratchpadOf(config)),
    confirm: (question) => answer ?? pauseFor(question, config),
    async execute(decided, permit) {
      const output = await resultOf(await tool._call(decided, events, config), events, permit);
      const isPair = tool.responseFormat === "content_and_artifact" && Array.isArray(output) && output.length === 2;
      return isPair ? new Pair({ content: output[0], artifact: output[1] }) : output;
    },
    addNotice: withNotice,
  });
  return result instanceof Pair ? [result.content, result.artifact] : result;
}

/** What the model is told of an error. It throws what is not the model's to hear. */
function refusalOf(error: unknown, tellsErrors: boolean): string {
  if (!(error instanceof GuardError)) {
    if (!tellsErrors || isGraphControl(error)) throw error;
    return `${error}\n Please fix your mistakes.`;
  }
  if (error.code === "aborted") throw error;
  if (Object(error.cause).lc_error_code === "MISSING_CHECKPOINTER") throw error.cause;
  return error.cause instanceof GuardError ? error.cause.message : error.message;
}

function guardTool(shield: ShieldClient, given: object, options: Options<never>, tellsErrors: boolean): object {
  const tool = given as Tool;
  // A provider's own tool is only a definition.
  if (guardedTools.has(tool) || typeof tool.invoke !== "function") return tool;
  const guarded = GuardedTool.of(shield, tool.name, options as Options);
  if (!guarded) return tool;
  if (typeof tool._call !== "function") {
    throw new TypeError(`The tool ${JSON.stringify(tool.name)} cannot be guarded. Make it with LangChain's \`tool\``);
  }
  const refused = new WeakSet<object>();
  const changes: Pick<Tool, "invoke" | "_call"> = {
    async invoke(input, config) {
      const task = scratchpadOf(config);
      if (task) callsOfTask.set(task, (callsOfTask.get(task) ?? new Set()).add(Object(input).id));
      const output = (await tool.invoke.call(copy, input, config)) as Message;
      if (refused.delete(Object(input)) && output.lc_kwargs) output.status = output.lc_kwargs.status = "error";
      return output;
    },
    async _call(input, events, config) {
      try {
        return await callGuarded(tool, guarded, input, events, config);
      } catch (error) {
        if (!config.toolCall || config.signal?.aborted) throw error;
        // It is returned, since a thrown error ends the run of an agent that has any middleware around its tools.
        const text = refusalOf(error, tellsErrors);
        refused.add(config.toolCall);
        return tool.responseFormat === "content_and_artifact" ? [text, undefined] : text;
      }
    },
  };
  const copy = Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, changes);
  guardedTools.add(copy);
  return copy;
}

/** Returns guarded copies of the tools, for a graph of your own with a `ToolNode`. */
export function guardTools<const Tools extends readonly object[], Context = unknown>(
  shield: ShieldClient,
  tools: Tools,
  options: Options<Context>,
): [...Tools] {
  checkOptions(shield, options);
  return tools.map((tool) => guardTool(shield, tool, options, false)) as [...Tools];
}

export interface Middleware {
  name: string;
  wrapToolCall<Request extends { tool?: object | undefined }, Result>(
    request: Request,
    handler: (request: Request) => Result,
  ): Result;
}

/** Guards every tool of a `createAgent`, including those that other middleware brings. Put it last in the list. */
export function guardMiddleware<Context = unknown>(shield: ShieldClient, options: Options<Context>): Middleware {
  checkOptions(shield, options);
  return {
    name: "ShieldPDP",
    // An agent with no such middleware tells the model of a tool's error, and adding this one must not change that.
    wrapToolCall: (request, handler) =>
      handler({ ...request, tool: request.tool && guardTool(shield, request.tool, options, true) }),
  };
}
