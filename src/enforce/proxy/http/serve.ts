// The Streamable HTTP form: it checks who is calling, finds their session, and relays the request to the server.
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { RESOURCE_METADATA_PATH } from "../../../api/mcp.js";
import { type ProblemCode, toProblem } from "../../../api/problems.js";
import { challengeFor, metadataFor } from "../../../auth/protected-resources.js";
import { RateLimited } from "../../../auth/rate-limit.js";
import { messageOf, ShieldError } from "../../../base/errors.js";
import { readAtMost } from "../../../base/files.js";
import { Dispatcher } from "../dispatcher.js";
import {
  ERROR_CODES,
  errorText,
  idTextOf,
  MAX_MESSAGE_BYTES,
  type Message,
  malformedText,
  readClientMessage,
  TOO_LARGE,
} from "../messages.js";
import { type McpProxy, McpSession } from "../session.js";
import type { Callers } from "./callers.js";
import { contradictingHeader, type Headers } from "./headers.js";
import { Relay } from "./relay.js";
import { Reply } from "./reply.js";
import { type HttpSession, SessionTable } from "./sessions.js";
import { Upstream, type UpstreamServer } from "./upstream.js";

const MCP_PATH = "/mcp";
const METHODS = ["POST", "GET", "DELETE"];
const SESSION_HEADER = "mcp-session-id";
/** How long requests that are under way may take to finish, once the proxy is asked to stop. */
const SHUTDOWN_WAIT_MS = 2000;

interface HttpOptions {
  host: string;
  port: number;
  upstream: UpstreamServer;
  callers: Callers;
}

interface Context {
  proxy: McpProxy;
  callers: Callers;
  upstream: Upstream;
  sessions: SessionTable;
}

function sendMetadata({ callers }: Context, { method, headers }: IncomingMessage, path: string, reply: Reply): void {
  // The metadata is public, and a client in a browser reads it from another origin.
  reply.headers = { "access-control-allow-origin": "*", "access-control-allow-headers": "*" };
  const metadata = metadataFor(callers.issuers(), headers.host, path.slice(RESOURCE_METADATA_PATH.length));
  if (!metadata)
    throw new ShieldError("not_found", "No issuer has a URL with this path as its `audience` or `resource`");
  reply.end(method === "OPTIONS" ? undefined : JSON.stringify(metadata));
}

/** Gives undefined after it has refused the message. */
async function readBody(incoming: IncomingMessage, reply: Reply): Promise<Message | undefined> {
  if (!/^application\/json\s*(?:;|$)/i.test(incoming.headers["content-type"] ?? "")) {
    throw new ShieldError<ProblemCode>("unsupported_media_type", "Send `Content-Type: application/json`");
  }
  const bytes = await readAtMost(incoming.iterator({ destroyOnReturn: false }), MAX_MESSAGE_BYTES);
  if (!bytes) throw new ShieldError("body_too_large", `The message ${TOO_LARGE}`);
  let refusal: string;
  try {
    const message = readClientMessage(bytes);
    const header = contradictingHeader(incoming.headers, message);
    if (!header) return message;
    refusal = errorText(
      idTextOf(message),
      ERROR_CODES.headerMismatch,
      `The header \`${header}\` differs from the body`,
    );
  } catch (error) {
    refusal = malformedText(bytes, error);
  }
  reply.status = 400;
  reply.end(refusal);
  return undefined;
}

/** The dispatcher for a request, and what the server's reply means for the table of sessions. */
function sessionFor(
  { proxy, sessions }: Context,
  { method, headers }: IncomingMessage,
  owner: string,
  message: Message | undefined,
): { dispatcher: Dispatcher; onServerReply(status: number, headers: Headers): void } {
  const id = headers[SESSION_HEADER]?.toString();
  const create = (): HttpSession => sessions.add({ owner, id, dispatcher: new Dispatcher(new McpSession(proxy)) });
  const found = sessions.find(owner, id) ?? (id === undefined ? create() : undefined);
  if (!found) throw new ShieldError("not_found", "There is no such session; start a new one");
  if (id !== undefined) {
    const hasEnded = (status: number): boolean => status === 404 || (method === "DELETE" && status < 300);
    return { dispatcher: found.dispatcher, onServerReply: (status) => hasEnded(status) && sessions.remove(found) };
  }
  const shared = found.dispatcher.session;
  if (message?.method !== "initialize") return { dispatcher: new Dispatcher(shared), onServerReply: () => {} };

  const dispatcher = new Dispatcher(new McpSession(proxy));
  function onServerReply(status: number, { [SESSION_HEADER]: given }: Headers): void {
    if (status === 200 && typeof given === "string") sessions.add({ owner, id: given, dispatcher });
    // This server keeps no sessions, so the client's later requests use the shared one.
    else Object.assign(shared, { canElicit: dispatcher.session.canElicit, hasTools: true });
  }
  return { dispatcher, onServerReply };
}

async function handle(context: Context, incoming: IncomingMessage, reply: Reply): Promise<void> {
  const [path = ""] = (incoming.url ?? "").split("?", 1);
  if (path.startsWith(RESOURCE_METADATA_PATH)) return sendMetadata(context, incoming, path, reply);
  if (path !== MCP_PATH && path !== `${MCP_PATH}/`) throw new ShieldError("not_found", `MCP is served at ${MCP_PATH}`);
  const { caller, owner } = await context.callers.identify(incoming);
  if (!METHODS.includes(incoming.method ?? "")) {
    return Object.assign(reply, { status: 405, headers: { allow: METHODS.join(", ") } }).end();
  }
  const message = incoming.method === "POST" ? await readBody(incoming, reply) : undefined;
  if (!reply.isOpen) return;
  const session = sessionFor(context, incoming, owner, message);
  new Relay({ incoming, reply, caller, upstream: context.upstream, ...session }).start(message);
}

function refuse({ proxy, callers }: Context, incoming: IncomingMessage, reply: Reply, thrown: unknown): void {
  // The rest of the body is dropped, so that a client which is still sending gets the reply.
  incoming.resume();
  if (!reply.isOpen) return;
  if (!(thrown instanceof ShieldError)) proxy.logger.error({ error: (thrown as Error).name }, "request failed");
  const { status, detail } = toProblem(
    thrown instanceof ShieldError ? thrown : new ShieldError("internal_error", "The request failed inside the proxy"),
  );
  if (status === 401) {
    reply.headers = { "www-authenticate": challengeFor(callers.issuers(), incoming.headers.host, MCP_PATH, thrown) };
  }
  if (thrown instanceof RateLimited) reply.headers = { "retry-after": String(thrown.retryAfterSeconds) };
  reply.status = status;
  reply.end(errorText(undefined, status, detail));
}

export async function serveHttp(
  proxy: McpProxy,
  options: HttpOptions,
): Promise<{ url: string; stop(): Promise<void> }> {
  const { host, port, callers } = options;
  const upstream = new Upstream(options.upstream);
  // A server that does not hear of a session's end is left to expire it.
  const sessions = new SessionTable(
    ({ id }) => id && upstream.tell({ method: "DELETE", headers: { [SESSION_HEADER]: id } }),
  );
  const context = { proxy, callers, upstream, sessions };
  const server = createServer((incoming, response) => {
    const reply = new Reply(response);
    handle(context, incoming, reply).catch((error: unknown) => refuse(context, incoming, reply, error));
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new ShieldError("invalid_setting", `Cannot listen: ${messageOf(error)}`);
  });

  async function stop(): Promise<void> {
    const timer = setTimeout(() => server.closeAllConnections(), SHUTDOWN_WAIT_MS);
    await once(server.close(), "close");
    clearTimeout(timer);
    await upstream.close();
  }
  const shownHost = host.includes(":") ? `[${host}]` : host;
  return { url: `http://${shownHost}:${(server.address() as AddressInfo).port}${MCP_PATH}`, stop };
}
