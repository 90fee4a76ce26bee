// A call can return the id of a task in place of its output. The output then comes from later requests, and is sanitized
// by the rules of the tool that started the task.

import { invalidField } from "../../api/requests.js";
import { isObject, type Json } from "../../base/json.js";
import { itemsOf, memberAt, withMembers } from "../../base/json-members.js";
import { rememberResult } from "../../client/guard/after-call.js";
import { fitOutputSchema } from "./lists.js";
import type { Message } from "./messages.js";
import type { ClientRequest } from "./request.js";
import { sanitizeAs, sanitizeResponse, sanitizeWithoutTool, scannable, TASK_FIELDS } from "./sanitizing.js";
import type { McpSession, StartedTask } from "./session.js";

/** Past this many in a session, the oldest task is forgotten, and can no longer be read. */
const MAX_TASKS = 10_000;

function taskIdIn(task: Json | undefined): string {
  return isObject(task) && typeof task.taskId === "string" ? task.taskId : "";
}

/** Remembers the task that a call's response starts, if it starts one. */
export function noteTask({ tasks }: McpSession, { result }: Message, task: StartedTask): void {
  // MCP 2025-11-25 puts the task under `task`, and the later extension makes it the result itself.
  const id = isObject(result) && taskIdIn(result.task ?? result);
  if (!id) return;
  tasks.set(id, task);
  if (tasks.size > MAX_TASKS) tasks.delete(tasks.keys().next().value as string);
}

/**
 * What `/remember` should see of a result. An error, or the start of a task, has nothing. A tool's result loses the
 * protocol's other fields, so that the service knows it for an MCP result.
 */
export function resultToRemember(result: Json | undefined): unknown {
  if (!isObject(result) || isObject(result.task) || "taskId" in result) return undefined;
  const { content, structuredContent, isError } = result;
  return (content ?? structuredContent) ? { content, structuredContent, isError } : result;
}

/** Remembers a task's output when it first arrives. Reading it again must not replace a newer value. */
async function rememberOutput({ proxy }: McpSession, task: StartedTask, output: Json | undefined): Promise<void> {
  const wanted = resultToRemember(output);
  if (!task.remembersAs || wanted === undefined) return;
  await rememberResult(proxy.backend.service, task.remembersAs, wanted, task.remembers);
  task.remembersAs = undefined;
}

export function isTaskNotice({ method = "" }: Message): boolean {
  return method === "notifications/tasks" || method.startsWith("notifications/tasks/");
}

/** A notice can carry the task's whole output, so it is treated as a read of the task. Gives the task's tool, if it is ours. */
export async function takeTaskNotice(session: McpSession, { params }: Message): Promise<[string] | undefined> {
  const task = session.tasks.get(taskIdIn(params));
  if (task) await rememberOutput(session, task, params.result);
  return task && [task.tool];
}

export async function readTask(session: McpSession, request: ClientRequest): Promise<void> {
  const task = session.tasks.get(taskIdIn(request.message.params));
  if (!task) throw invalidField("params.taskId", "no call of this session started such a task");
  const response = await request.forward();
  const { result } = response;
  // MCP 2025-11-25 gives the output for `tasks/result`, and the later extension puts it in the completed task.
  const output = request.message.method === "tasks/result" ? result : isObject(result) ? result.result : undefined;
  await rememberOutput(session, task, output);
  const text = await sanitizeResponse(session, request.channel, [task.tool], response);
  request.answer(text === response.text ? text : fitOutputSchema(session, task.name, text));
}

/** Lists only this session's tasks, since a server that cannot tell callers apart lists everyone's. */
export async function listTasks(session: McpSession, request: ClientRequest): Promise<void> {
  const response = await request.forward();
  if (response.error !== undefined) return request.answer(await sanitizeWithoutTool(session, request, response));
  const shown: string[] = [];
  for (const json of itemsOf(memberAt(response.text, "result", "tasks"))) {
    const task = session.tasks.get(taskIdIn(JSON.parse(json)));
    if (!task) continue;
    shown.push((await sanitizeAs(session, request.channel, [task.tool], () => scannable(json, TASK_FIELDS))) ?? json);
  }
  request.answer(withMembers(response.text, ["result"], { tasks: `[${shown.join(",")}]` }));
}
