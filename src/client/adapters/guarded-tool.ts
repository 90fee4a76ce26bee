// What the adapters share: one tool's guard, split around the framework's pause, the user's words for `prompt`, and
// the tools' definitions as `shield-pdp import` reads them.

import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";
import type { DecisionReply } from "../../api/decisions.js";
import { GuardError, ServiceError } from "../errors.js";
import { guard, refuseUnknownOptions } from "../guard/guard.js";
import {
  type ConfirmRequest,
  type DecisionService,
  type GuardOptions,
  type Permit,
  withDecide,
} from "../guard/options.js";
import { copyResult, isRecord } from "../json.js";
import { newestWords } from "../requests.js";

/** What differs from tool to tool. `tool` is its name in the policy, by default its name in the agent. */
export type ToolOptions = Partial<
  Pick<GuardOptions<never, never>, "tool" | "audience" | "countItems" | "resultToRemember">
>;

export interface AdapterOptions<Context>
  extends Pick<GuardOptions<Context>, "caller" | "judge" | "judgeTimeoutMs" | "approvalWaitSeconds" | "onApproval"> {
  /** Options for single tools, by their names in the agent. `false` leaves a tool unguarded. */
  tools?: Record<string, ToolOptions | false> | undefined;
}

/** What to show the user while the run is paused. */
export type Question = Omit<ConfirmRequest, "signal">;

export interface AgentCall<Context> {
  /** The arguments, as the framework has parsed them. */
  input: unknown;
  context: Context;
  /** The text of the user's own messages, oldest first. */
  userTexts: string[];
  signal?: AbortSignal | undefined;
  /** A random id for one run of the tool. Its dry run and its decision share it, so the service judges the call once. */
  id?: string | undefined;
}

interface Execution {
  execute(input: unknown, permit: Permit): unknown;
  /** Gives the user's answer, or pauses. Without it, a call that needs approval waits for an approver. */
  confirm?: ((question: Question) => boolean | undefined) | undefined;
  /** Set when a pause has just been answered. The answer then counts only if these very arguments were asked about. */
  isResumed?: boolean;
  addNotice(result: unknown, notice: string): unknown;
}

const STALE_ANSWER =
  "The tool did not run. The user's answer has expired, has been used, or was for other arguments. Repeat the call to ask again";

/** Set while a guarded tool runs. An agent that the tool starts gets the model's text in the user's role. */
const outerCall = new AsyncLocalStorage<{ userTexts: string[] }>();

/** The text of a message's content. Attached files are left out, since the user may not have written them. */
export function textsOf(content: unknown): string[] {
  if (typeof content === "string") return [content];
  const parts = Array.isArray(content) ? content : [];
  const isText = (part: unknown): boolean => isRecord(part) && ["text", "input_text"].includes(part.type as string);
  return parts.filter((part) => isText(part) && typeof part.text === "string").map(({ text }) => text);
}

/** Whether a partial result may be shown at once. Only the last one is ever checked by the service. */
export function mayShow(
  partial: unknown,
  { checksOutput, maxItems = Infinity, remembers, isReportOptional }: Permit,
): boolean {
  return (
    !checksOutput && (!remembers || isReportOptional === true) && !(Array.isArray(partial) && partial.length > maxItems)
  );
}

/** A schema may have made a `Date` of what the model wrote. The policy sees its JSON. */
function argumentsOf(input: unknown): unknown {
  try {
    return copyResult(isRecord(input) ? input : { input });
  } catch {
    // The guard refuses these, and says why.
    return input;
  }
}

/** The parsed input, with whatever a clamp or a judge has changed. */
function inputAsDecided(input: unknown, asked: unknown, decided: Record<string, unknown>): unknown {
  if (isDeepStrictEqual(asked, decided)) return input;
  if (!isRecord(input)) return decided.input;
  const entries = Object.entries(decided);
  const isKept = (key: string, value: unknown): boolean => isDeepStrictEqual(Object(asked)[key], value);
  return Object.fromEntries(entries.map(([key, value]) => [key, isKept(key, value) ? input[key] : value]));
}

/** Gives the guard's first decision, and its retry, this `call_id` in place of the guard's own. */
function withFirstCallId(service: DecisionService, id: string | undefined): DecisionService {
  if (id === undefined) return service;
  let first: unknown;
  return withDecide(service, (request, options) => {
    first ??= request.call_id;
    return service.decide(request.call_id === first ? { ...request, call_id: id } : request, options);
  });
}

const OPTION_NAMES = ["caller", "judge", "judgeTimeoutMs", "approvalWaitSeconds", "onApproval", "tools"];

/** A wrong set-up fails when the agent is built, and not at its first call. */
export function checkOptions(service: DecisionService, options: AdapterOptions<never>, extra: string[] = []): void {
  if (typeof service?.decide !== "function") throw new TypeError("The first argument must be a `ShieldClient`");
  if (typeof options?.caller !== "function") throw new TypeError("The options need a `caller` function");
  refuseUnknownOptions("The adapter", options, [...OPTION_NAMES, ...extra]);
}

export class GuardedTool<Context> {
  readonly #service: DecisionService;
  readonly #options: GuardOptions<Context>;

  /** Undefined for a tool that the options leave unguarded. */
  static of<Context>(
    service: DecisionService,
    name: string,
    { tools = {}, caller, judge, judgeTimeoutMs, approvalWaitSeconds, onApproval }: AdapterOptions<Context>,
  ): GuardedTool<Context> | undefined {
    const own = Object.hasOwn(tools, name) ? tools[name] : undefined;
    if (own === false) return undefined;
    const shared = { caller, judge, judgeTimeoutMs, approvalWaitSeconds, onApproval };
    return new GuardedTool(service, { ...shared, ...(own as object), tool: own?.tool ?? name });
  }

  private constructor(service: DecisionService, options: GuardOptions<Context>) {
    // This throws for a wrong option.
    guard<object, Context, unknown>(service, () => {}, options);
    this.#service = service;
    this.#options = options;
  }

  #optionsFor({ userTexts }: AgentCall<Context>): GuardOptions<Context> {
    const fromMessages = (outerCall.getStore()?.userTexts ?? userTexts).join("\n") || undefined;
    const { caller } = this.#options;
    return {
      ...this.#options,
      async caller(context) {
        const given = await caller(context);
        const { prompt = fromMessages } = given;
        return { ...given, prompt: typeof prompt === "string" ? newestWords(prompt) : prompt };
      },
    };
  }

  /** A dry run. It charges and opens nothing, and names the approval that is open for these arguments. */
  async preview(call: AgentCall<Context>): Promise<DecisionReply | undefined> {
    const { caller, tool } = this.#optionsFor(call);
    try {
      const request = { ...(await caller(call.context)), tool, arguments: argumentsOf(call.input) as object };
      return await this.#service.decide({ ...request, dry_run: true, call_id: call.id }, { signal: call.signal });
    } catch {
      // The call still needs its real decision, which reports the failure.
      return undefined;
    }
  }

  /** Opens the call's approval, if it needs one, and returns the question if the user's own yes is enough. */
  async question(call: AgentCall<Context>): Promise<Question | undefined> {
    if ((await this.preview(call))?.decision !== "approval_required") return undefined;
    let asked: Question | undefined;
    const open = guard(this.#service, () => Promise.reject(), {
      ...this.#optionsFor(call),
      approvalWaitSeconds: 0,
      onApproval: undefined,
      confirm({ signal: _, ...question }) {
        asked = question;
        return "declined";
      },
    });
    // It always ends in a refusal. If there is no question, `run` decides again and tells the agent why.
    await open(argumentsOf(call.input), call.context, call).catch(() => {});
    return asked;
  }

  /** Records a no that the framework has kept to itself, so that no approver can release the call. */
  async reject(approvalId: string): Promise<void> {
    try {
      const { action_digest, subject } = await this.#service.getApproval(approvalId, { signal: undefined });
      await this.#service.reject(approvalId, { action_digest, on_behalf_of: subject }, { signal: undefined });
    } catch (error) {
      // The framework has refused the call already, and an approval that is left open expires.
      if (!(error instanceof ServiceError)) throw error;
    }
  }

  /** The whole guarded call. A refusal is thrown as a `GuardError`. */
  async run(call: AgentCall<Context>, { execute, confirm, isResumed, addNotice }: Execution): Promise<unknown> {
    const earlier = isResumed ? await this.preview(call) : undefined;
    // Refusing before the real decision opens no approval, which the same answer could otherwise settle if sent again.
    if (earlier?.decision === "approval_required" && !earlier.approval) {
      throw new GuardError("approval_expired", STALE_ANSWER, { reason: earlier.reason });
    }
    const asked = argumentsOf(call.input);
    const running = { userTexts: outerCall.getStore()?.userTexts ?? call.userTexts };
    const handler = (decided: unknown, _context: Context, permit: Permit): unknown =>
      outerCall.run(running, execute, inputAsDecided(call.input, asked, decided as Record<string, unknown>), permit);
    const guarded = guard(withFirstCallId(this.#service, call.id), handler, {
      ...this.#optionsFor(call),
      addNotice: (result, notice) => addNotice(result, `Shield PDP: ${notice}`),
      confirm({ signal: _, ...question }) {
        const answer = confirm?.(question);
        return isResumed && answer && question.approval.id !== earlier?.approval?.id ? undefined : answer;
      },
    });
    try {
      return await guarded(asked, call.context, call);
    } finally {
      // Whatever the tool has left running may go on to serve another user.
      running.userTexts = [];
    }
  }
}

export interface ToolDefinition {
  name: string;
  description?: string | undefined;
  inputSchema?: unknown;
}

/** A schema may be JSON Schema, a Standard Schema such as Zod's, the Vercel AI SDK's wrapper, or a function that gives one. */
function jsonSchemaOf(name: string, schema: unknown): unknown {
  const { "~standard": standard, jsonSchema } = Object(schema);
  if (standard?.jsonSchema) {
    return standard.jsonSchema.input({ target: "draft-07", libraryOptions: { unrepresentable: "any" } });
  }
  if (standard) throw new TypeError(`The schema of ${JSON.stringify(name)} cannot give JSON Schema, as Zod 4's can`);
  return typeof schema === "function" ? jsonSchemaOf(name, schema()) : (jsonSchema ?? schema);
}

/** Takes a list of tools, or a map from names to tools. A provider's own tools have no schema, and are left out. */
export async function toolDefinitions(tools: object): Promise<ToolDefinition[]> {
  const described = Object.entries(tools).flatMap(([key, tool]) => {
    const schema = isRecord(tool) && (tool.inputSchema ?? tool.parameters ?? tool.schema);
    if (!schema || tool.type === "provider") return [];
    const description = typeof tool.description === "string" ? tool.description : undefined;
    return { name: Array.isArray(tools) ? String(tool.name) : key, description, schema };
  });
  return Promise.all(
    described.map(async ({ schema, ...tool }) => ({ ...tool, inputSchema: await jsonSchemaOf(tool.name, schema) })),
  );
}
