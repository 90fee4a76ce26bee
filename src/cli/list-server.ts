// Asks a live MCP server for its tools, through the official client. Only `import mcp` and `protect` load this file.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve, sep } from "node:path";
import { Readable } from "node:stream";
import {
  Client,
  type FetchLike,
  ProtocolError,
  SdkErrorCode,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport, type StdioServerParameters } from "@modelcontextprotocol/client/stdio";
import { z } from "zod";
import type { ServerListing } from "../authoring/import/catalog.js";
import { messageOf } from "../base/errors.js";
import { fileErrorText, MAX_DOCUMENT_BYTES } from "../base/files.js";
import { VERSION } from "../base/package.js";
import { quote } from "../base/text.js";
import { within } from "../client/deadline.js";
import { Upstream, type UpstreamServer } from "../enforce/proxy/http/upstream.js";
import { badInput } from "./output.js";

const MAX_PAGES = 1000;
const END_SESSION_MS = 1000;
const MAX_QUOTED_ERROR = 300;

export type Server = Pick<StdioServerParameters, "command" | "args" | "cwd" | "env" | "stderr"> | UpstreamServer;

/** The folders among a command's arguments, as in `files-server ~/notes` or `--root=notes`. */
function foldersOf(server: Server): string[] {
  if ("url" in server) return [];
  const { args = [], cwd = "" } = server;
  const words = args.map((word) => word.replace(/^--[\w-]+=/, "").replace(/^~(?=$|[/\\])/, homedir));
  const paths = words.filter((word) => word !== "").map((word) => resolve(cwd, word));
  return [...new Set(paths)].filter((path) => existsSync(`${path}${sep}.`));
}

/** The client's own schema would refuse a whole page for one odd tool. The catalogue checks each. */
const Page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

/** Sends the client's requests as the proxy does, so that a server which can be imported can also be guarded. */
function fetchFrom(upstream: Upstream): FetchLike {
  return async (_url, { method = "GET", headers, body, signal } = {}) => {
    const given = Object.fromEntries(new Headers(headers));
    const reply = await upstream.send({ method, headers: given, body: body?.toString(), signal: signal ?? undefined });
    const stream = [204, 205].includes(reply.status) ? null : (Readable.toWeb(reply.body) as ReadableStream);
    return new Response(stream, { status: reply.status, headers: reply.headers as Record<string, string> });
  };
}

function transportTo(server: Server): Transport {
  if ("url" in server) return new StreamableHTTPClientTransport(server.url, { fetch: fetchFrom(new Upstream(server)) });
  const env = Object.entries({ ...process.env, ...server.env }).filter(([name]) => !/^SHIELD_/i.test(name)) as [
    string,
    string,
  ][];
  return new StdioClientTransport({ ...server, env: Object.fromEntries(env), maxBufferSize: MAX_DOCUMENT_BYTES });
}

async function listTools(client: Client, options: { signal: AbortSignal; timeout: number }): Promise<unknown[]> {
  const pages: unknown[][] = [];
  const cursors = new Set<string>();
  let params = {};
  let bytes = 0;
  while (pages.length < MAX_PAGES) {
    const { tools, nextCursor: cursor } = await client.request({ method: "tools/list", params }, Page, options);
    pages.push(tools);
    bytes += Buffer.byteLength(JSON.stringify(tools));
    if (bytes > MAX_DOCUMENT_BYTES) throw new Error(`the list is over ${MAX_DOCUMENT_BYTES / 1024 / 1024} MiB`);
    if (typeof cursor !== "string") return pages.flat();
    if (cursors.has(cursor)) throw new Error("it repeats a cursor, so its list would never end");
    cursors.add(cursor);
    params = { cursor };
  }
  throw new Error(`the list has over ${MAX_PAGES} pages`);
}

/** Whether the server answered the handshake with a refusal, as one that speaks only 2026-07-28 does. */
function refusesHandshake(error: unknown): boolean {
  return error instanceof ProtocolError || (error instanceof SdkHttpError && [400, 404].includes(error.status));
}

function causeOf(error: unknown): string {
  const { code, cause, syscall } = Object(error) as NodeJS.ErrnoException;
  if (syscall?.startsWith("spawn")) return `it cannot be started: ${fileErrorText(error)}`;
  if (code === SdkErrorCode.ConnectionClosed) return "it ended before it had answered";
  if (error instanceof SdkHttpError) {
    const hint = [401, 403].includes(error.status)
      ? "; give it a token with `--token-env`, or a header with `--header-env`"
      : "";
    return `it answered with HTTP status ${error.status}${hint}`;
  }
  const message = messageOf(error instanceof TypeError ? (cause ?? error) : error).slice(0, MAX_QUOTED_ERROR);
  return error instanceof ProtocolError ? `it answered with an error: ${message}` : message;
}

/** A session that the server is slow to end is left to expire. */
async function end(transport: Transport): Promise<void> {
  if (transport instanceof StreamableHTTPClientTransport) {
    await within({ signal: AbortSignal.timeout(END_SESSION_MS) }, () => transport.terminateSession()).catch(() => {});
  }
  await transport.close();
}

/** Lists every tool within `seconds`, and then ends the server's process or session. It calls no tool. */
export async function listServer(server: Server, seconds: number): Promise<ServerListing> {
  const ms = seconds * 1000;
  const transports: Transport[] = [];

  async function connect(mode: "legacy" | "auto", signal: AbortSignal): Promise<Client> {
    signal.throwIfAborted();
    // Some tools are listed only for a client that offers these. A request for a form or a model gets an error.
    const capabilities = { roots: {}, elicitation: { form: {} }, sampling: {} };
    const client = new Client({ name: "shield-pdp", version: VERSION }, { versionNegotiation: { mode }, capabilities });
    client.setRequestHandler("roots/list", () => ({ roots: [] }));
    const transport = transportTo(server);
    transports.push(transport);
    await client.connect(transport, { signal, timeout: ms });
    return client;
  }

  const error = (): Error => new Error(`it did not finish within ${seconds} s; raise \`--timeout\` if it is just slow`);
  try {
    return await within({ signal: undefined, timeout: { ms, error } }, async (signal) => {
      // The handshake comes first: `auto` starts a command twice, and waits long for a server that ignores its probe.
      const client = await connect("legacy", signal).catch((refusal: unknown) =>
        refusesHandshake(refusal) ? connect("auto", signal) : Promise.reject(refusal),
      );
      const capabilities = client.getServerCapabilities() ?? {};
      const tools = capabilities.tools ? await listTools(client, { signal, timeout: ms }) : [];
      return { tools, capabilities, folders: foldersOf(server) };
    });
  } catch (thrown) {
    // A command's arguments and the rest of a URL may hold a secret.
    const name = quote("url" in server ? server.url.origin : server.command);
    throw badInput(`Cannot list the tools of ${name}: ${causeOf(thrown)}`);
  } finally {
    await Promise.all(transports.map(end));
  }
}
