// The adapter for OpenAI Agents.
import { randomUUID } from "node:crypto";
import type { ShieldClient } from "../client.js";
import { appendNotice } from "../guard/frameworks.js";
import { refusalText } from "../guard/guard.js";
import { isRecord } from "../json.js";
import { newestWords } from "../requests.js";
import {
  type AdapterOptions,
  type AgentCall,
  checkOptions,
  GuardedTool,
  type Question,
  textsOf,
} from "./guarded-tool.js";

export { type Question, type ToolDefinition, type ToolOptions, toolDefinitions } from "./guarded-tool.js";

export interface Options<RunContext> extends AdapterOptions<RunContext> {
  /** Is told why a run is about to pause, since the SDK's interruption has no place for it. */
  onPause?: ((question: Question & { callId: string }, run: RunContext) => unknown) | undefined;
}

interface Run {
  usage: { requests: number };
  toolInput?: unknown;
  isToolApproved(call: { toolName: string; callId: string }): boolean | undefined;
}

interface Details {
  toolCall?: { callId: string };
  signal?: AbortSignal;
  /** Set when an agent that serves as a tool goes on after a pause of its own. */
  resumeState?: string;
}

interface Tool {
  type: string;
  name: string;
  outputSchema?: unknown;
  deferLoading?: boolean;
  /** A shell tool has one only if it runs on this machine. */
  shell?: unknown;
  needsApproval(run: Run, input: unknown, callId: string): Promise<boolean>;
  invoke(run: Run, input: string, details?: Details): Promise<unknown>;
}

interface Agent {
  name: string;
  tools: Tool[];
  handoffs: (Agent | { agent: Agent })[];
  getAllTools(run: Run, ...rest: unknown[]): Promise<Tool[]>;
  clone(config: unknown): Agent;
  on(
    event: "agent_start",
    listener: (run: Run, agent: Agent, input?: { role?: string; content?: unknown }[]) => void,
  ): void;
}

/** What a resume in another process needs. */
interface Notes {
  prompt: string;
  paused: { name: string; toolName: string; callId: string; approvalId: string }[];
}

const NOTES = "shield-pdp";
const guardedAgents = new WeakSet<Agent>();

/** The notes are in `toolInput`, the one part of a saved run that a tool can reach and that is not the application's. */
function notesOf(run: Run): Notes | undefined {
  return isRecord(run.toolInput) ? (run.toolInput[NOTES] as Notes | undefined) : undefined;
}

function startNotes(run: Run, _agent: Agent, input: { role?: string; content?: unknown }[] = []): void {
  // After the first request, an agent starts by a handoff or as a tool, where the user's role holds a model's text.
  if (run.usage.requests > 0 || run.toolInput !== undefined) return;
  const userTexts = input.filter(({ role }) => role === "user").flatMap(({ content }) => textsOf(content));
  const prompt = newestWords(userTexts.join("\n"));
  run.toolInput = { [NOTES]: { prompt, paused: [] } satisfies Notes };
}

function agentCall(input: unknown, run: Run, signal?: AbortSignal): AgentCall<Run> {
  return { input, context: run, userTexts: [notesOf(run)?.prompt ?? ""], signal };
}

/** The name that the SDK keeps a tool's approvals under. */
function approvalKey(tool: Tool): string {
  const key = Object.getOwnPropertySymbols(tool).find(({ description }) => description === "functionToolNamespace");
  if (key) return JSON.stringify(["namespaced", Reflect.get(tool, key), tool.name]);
  return tool.deferLoading ? JSON.stringify(["deferred_top_level", tool.name]) : tool.name;
}

function isApproved(run: Run, toolName: string, callId: string | undefined): boolean {
  if (callId === undefined || run.isToolApproved({ toolName, callId }) !== true) return false;
  // With `alwaysApprove`, the SDK says yes to calls that nobody was shown.
  const isStanding = run.isToolApproved({ toolName, callId: "" }) === true;
  return !isStanding || notesOf(run)?.paused.some((call) => call.callId === callId) === true;
}

function withNotice(result: unknown, text: string): unknown {
  const items = [result].flat();
  const isContent = items.length > 0 && items.every((item) => ["text", "image", "file"].includes(Object(item).type));
  return isContent ? [...items, { type: "text", text }] : appendNotice(result, text);
}

function guardTool(tool: Tool, guarded: GuardedTool<Run>, { onPause }: Options<Run>): Tool {
  const toolName = approvalKey(tool);
  const ids = new WeakMap<Run, Map<string | undefined, string>>();
  const changes: Pick<Tool, "needsApproval" | "invoke"> = {
    async needsApproval(run, input, callId) {
      const own = await tool.needsApproval(run, input, callId);
      // The SDK asks again on a resume, and ignores the answer.
      if (run.isToolApproved({ toolName, callId }) !== undefined) return true;
      const id = randomUUID();
      ids.set(run, (ids.get(run) ?? new Map()).set(callId, id));
      const question = await guarded.question({ ...agentCall(input, run), id });
      if (!question) return own;
      notesOf(run)?.paused.push({ name: tool.name, toolName, callId, approvalId: question.approval.id });
      await onPause?.({ ...question, callId }, run);
      return true;
    },
    async invoke(run, text, details) {
      const input: unknown = JSON.parse(text);
      const callId = details?.toolCall?.callId;
      const call = { ...agentCall(input, run, details?.signal), id: ids.get(run)?.get(callId) };
      ids.get(run)?.delete(callId);
      const hasYes = isApproved(run, toolName, callId);
      return guarded
        .run(call, {
          isResumed: hasYes && details?.resumeState === undefined,
          confirm: () => hasYes || undefined,
          execute: (decided) => tool.invoke(run, JSON.stringify(decided), details),
          // A program may read a result that has a schema, so that one keeps its shape.
          addNotice: (result, notice) => (tool.outputSchema ? result : withNotice(result, notice)),
        })
        .catch(refusalText);
    },
  };
  return { ...tool, ...changes };
}

function guardOne(shield: ShieldClient, agent: Agent, options: Options<Run>): void {
  const { getAllTools, clone } = Object.getPrototypeOf(agent) as Agent;
  const copies = new WeakMap<Tool, Tool>();

  function copyOf(tool: Tool): Tool {
    const guarded = GuardedTool.of(shield, tool.name, options);
    if (!guarded || tool.type === "hosted_tool" || (tool.type === "shell" && !tool.shell)) return tool;
    if (tool.type === "function") return guardTool(tool, guarded, options);
    throw new TypeError(
      `The ${tool.type} tool cannot be guarded. To run it unguarded, pass \`tools: { ${tool.name}: false }\``,
    );
  }

  function guardedCopy(tool: Tool): Tool {
    if (!copies.has(tool)) copies.set(tool, copyOf(tool));
    return copies.get(tool) as Tool;
  }

  function guardHandoffs(): void {
    const targets = agent.handoffs.map((target) => ("agent" in target ? target.agent : target));
    for (const target of targets) if (!guardedAgents.has(target)) guardOne(shield, target, options);
  }

  /** The SDK tells a tool nothing of a no, but it lists the tools before each turn. */
  async function recordRejections(run: Run): Promise<void> {
    const notes = notesOf(run);
    for (const call of notes?.paused.filter((paused) => run.isToolApproved(paused) === false) ?? []) {
      notes?.paused.splice(notes.paused.indexOf(call), 1);
      await GuardedTool.of(shield, call.name, options)?.reject(call.approvalId);
    }
  }

  agent.tools.forEach(guardedCopy);
  guardedAgents.add(agent);
  guardHandoffs();
  agent.on("agent_start", startNotes);
  agent.getAllTools = async (run, ...rest) => {
    guardHandoffs();
    await recordRejections(run);
    return (await getAllTools.call(agent, run, ...rest)).map(guardedCopy);
  };
  agent.clone = (config) => {
    const copy = clone.call(agent, config);
    guardOne(shield, copy, options);
    return copy;
  };
}

/** Guards an agent in place, and returns it: its tools, its MCP servers' tools, its clones and whom it hands off to. */
export function guardAgent<Given extends { getAllTools(run: never): unknown }>(
  shield: ShieldClient,
  agent: Given,
  options: Options<Parameters<Given["getAllTools"]>[0]>,
): Given {
  checkOptions(shield, options, ["onPause"]);
  const own = agent as unknown as Agent;
  if (typeof own?.getAllTools !== "function") throw new TypeError("The second argument must be an `Agent`");
  if (guardedAgents.has(own)) {
    throw new TypeError(`The agent ${JSON.stringify(own.name)} is guarded already, perhaps as another's handoff`);
  }
  guardOne(shield, own, options as unknown as Options<Run>);
  return agent;
}
