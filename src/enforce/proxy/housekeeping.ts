// The requests that need no decision: the greeting, and the notices that a client subscribes to. The proxy adds a notice
// of its own, which tells the client to list the tools again.
import { type MessageId, messageIdOf } from "../../api/mcp.js";
import { NO_TOOL } from "../../api/sanitize.js";
import { isObject, type JsonObject } from "../../base/json.js";
import { withMembers } from "../../base/json-members.js";
import { canShowForms } from "./confirm.js";
import { ERROR_CODES, type Message, notificationText } from "./messages.js";
import type { Channel, ClientRequest } from "./request.js";
import { sanitizeDescriptions, sanitizeWithoutTool } from "./sanitizing.js";
import type { McpSession } from "./session.js";

/** Forwards a request, and passes on its result as it is. An error is sanitized. */
export async function passRequest(session: McpSession, request: ClientRequest): Promise<void> {
  const { method, params } = request.message;
  if (method === "logging/setLevel" && session.logLevel !== undefined) session.logLevel = params.level;
  const response = await request.forward();
  request.answer(response.error === undefined ? response.text : await sanitizeWithoutTool(session, request, response));
}

/**
 * Answers `initialize` or `server/discover`. Instructions that cannot be sanitized are left out, so that a client can
 * connect while the service is away. An error passes, since a client reads the server's revisions from it.
 */
export async function greet(session: McpSession, request: ClientRequest): Promise<void> {
  const isInitialize = request.message.method === "initialize";
  if (isInitialize) session.canElicit = canShowForms(request.message.params.capabilities);
  const { text, result } = await request.forward();
  if (!isObject(result)) return request.answer(text);

  const shown = await sanitizeDescriptions(session, request.channel, [NO_TOOL], text, ["instructions"]).catch(() =>
    withMembers(text, ["result"], { instructions: undefined }),
  );
  const { tools, logging } = Object(result.capabilities);
  const hasTools = isObject(tools);
  if (isInitialize) session.hasTools = hasTools;
  if (isInitialize && logging) session.logLevel = "debug";
  // The list changes with the policy, even if the server's own list never does.
  request.answer(hasTools ? withMembers(shown, ["result", "capabilities", "tools"], { listChanged: "true" }) : shown);
}

export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
export const LIST_CHANGED = "notifications/tools/list_changed";
const SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId";

export function subscriptionIn({ params: { _meta } }: Message): MessageId | undefined {
  return messageIdOf({ id: isObject(_meta) ? _meta[SUBSCRIPTION_ID] : undefined });
}

function noticesIn({ params: { notifications } }: Message): JsonObject {
  return isObject(notifications) ? notifications : {};
}

/** Before MCP 2026-07-28, announces each change of policy on this channel. Returns the function that stops it. */
export function announceChanges(session: McpSession, channel: Channel): () => void {
  const { policyListeners } = session.proxy;
  const announce = (): void => {
    if (session.hasTools) channel.toClient(notificationText(LIST_CHANGED));
  };
  policyListeners.add(announce);
  return () => policyListeners.delete(announce);
}

/** The request without the tasks that this session did not start. The acknowledgement tells the client which are left. */
function withOwnTasks({ tasks }: McpSession, message: Message): string {
  const { taskIds } = noticesIn(message);
  if (!Array.isArray(taskIds)) return message.text;
  const own = taskIds.filter((id) => typeof id === "string" && tasks.has(id));
  return withMembers(message.text, ["params", "notifications"], { taskIds: JSON.stringify(own) });
}

/** From MCP 2026-07-28, a client asks for notices with a request that stays open. */
export async function listen(session: McpSession, request: ClientRequest): Promise<void> {
  const { policyListeners } = session.proxy;
  const { message, channel } = request;
  const _meta = { [SUBSCRIPTION_ID]: message.id };
  const announce = (): void => channel.toClient(notificationText(LIST_CHANGED, { _meta }));
  const wantsChanges = noticesIn(message).toolsListChanged === true;
  let promised: JsonObject | undefined;
  if (wantsChanges) {
    request.onAcknowledged = (acknowledgement) => {
      promised = noticesIn(acknowledgement);
      policyListeners.add(announce);
      return withMembers(acknowledgement.text, ["params", "notifications"], { toolsListChanged: "true" });
    };
  }
  try {
    const response = await request.forward(withOwnTasks(session, message));
    // A server with nothing to announce ends the subscription at once, or does not know the method.
    const hasNoNotices = promised
      ? Object.keys(promised).length === 0
      : isObject(response.error) && response.error.code === ERROR_CODES.unknownMethod;
    if (!wantsChanges || !hasNoNotices) return request.answer(await sanitizeWithoutTool(session, request, response));
    const kept = request.keepOpen();
    if (!promised)
      channel.toClient(notificationText(ACKNOWLEDGED, { _meta, notifications: { toolsListChanged: true } }));
    policyListeners.add(announce);
    await kept;
  } finally {
    policyListeners.delete(announce);
  }
}
