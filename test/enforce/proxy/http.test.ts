import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from "node:zlib";
import { Client as ClientV2, StreamableHTTPClientTransport as HttpV2 } from "@modelcontextprotocol/client";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { discoverOAuthProtectedResourceMetadata } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { openCallers } from "../../../src/enforce/proxy/http/callers.js";
import { serveHttp } from "../../../src/enforce/proxy/http/serve.js";
import { SessionTable } from "../../../src/enforce/proxy/http/sessions.js";
import { readSettings } from "../../../src/service/settings.js";
import { startMcpServer } from "../../http/gateways/mcp-servers.js";
import { listen, startProvider } from "../../http/gateways/provider.js";
import { startModel } from "../../support/model.js";
import { CLI, cleanEnv, freePort, send, startService, tempDir, until, writeDocument } from "../../support/service.js";
import { modernServer } from "./modern-server.js";
import {
  ALLOW,
  ALLOW_ALL,
  CALLER,
  openProxy,
  policyFile,
  REDACT,
  SECRET,
  said,
  saidWithNotice,
  textOf,
} from "./support.js";

const policy = {
  tools: { "*": { effect: "read" }, page: { effect: "read", count: { limit: "limit", default: 100 } } },
  data_policies: { vault: REDACT, records: { role_policies: [{ role: "guest", action: "block" }] } },
  rules: [
    { id: "page", match: { tool: "page" }, max_items: 5, clamp: true, decision: "allow" },
    {
      id: "own",
      match: { tool: "records" },
      when: 'arguments.op == "delete"',
      decision: "approval_required",
      confirm: true,
    },
    { id: "held", match: { tool: "held" }, decision: "approval_required" },
    ...ALLOW_ALL.rules,
  ],
};
const IDENTITY = { name: "test", version: "1" };
const MODERN = { versionNegotiation: { mode: "auto" }, capabilities: { elicitation: { form: {} } } };
const rpc = (id, method, params) => ({ jsonrpc: "2.0", id, method, params });
const event = (message, id) => `id: ${id}\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`;
const STREAM = { "content-type": "text/event-stream" };

let proxy;
let provider;
beforeAll(async () => {
  [proxy, provider] = await Promise.all([openProxy(policy), startProvider()]);
});
afterAll(async () => {
  provider.close();
  proxy.backend.close();
});

function authFile(entry) {
  const file = join(tempDir(), "auth.json");
  writeDocument(file, { issuers: [{ ...provider.entry, tenant: "shop", ...entry }] });
  return file;
}

/** The HTTP form in this process, in front of a server or of a request handler. */
async function front(server, { env = {}, port = 0, path = "", on = { ...proxy, definitions: new Map() } } = {}) {
  const upstream = typeof server === "function" ? await listen(server) : server;
  const callers = openCallers(on, readSettings(env), () => CALLER);
  const { url, stop } = await serveHttp(on, {
    host: "127.0.0.1",
    port,
    upstream: { url: new URL(upstream.url + path), headers: {} },
    callers,
  });
  onTestFinished(() => {
    callers.close();
    upstream.close();
    void stop();
  });
  return { url, post: (message, headers) => send(url, "POST", "", message, { headers }) };
}

async function connect(Client, Transport, url, options, token) {
  const client = new Client(IDENTITY, options);
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  await client.connect(new Transport(new URL(url), { requestInit: { headers } }));
  onTestFinished(() => client.close());
  return client;
}

/** A server that gives `initialize` a session, and leaves each other request to `answer`. */
function scripted(answer) {
  return async (request, response) => {
    const message = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
    if (message.method !== "initialize") return answer(message, response, request);
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": "s1" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result: { capabilities: {} } }));
  };
}

test("the v1 client confirms a call, follows a task, and hears of a new policy", async () => {
  const server = await startMcpServer();
  const { url } = await front(server);
  const client = await connect(ClientV1, HttpV1, url, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ALLOW);
  expect(textOf(await client.callTool({ name: "records", arguments: { op: "delete", table: "a" } }))).toBe(
    "delete done",
  );

  await client.listTools();
  const steps = [];
  const call = { name: "tickets_list", arguments: { per_page: 1 } };
  for await (const step of client.experimental.tasks.callToolStream(call)) steps.push(step);
  expect(textOf(steps.at(-1).result)).toBe("list done");

  const heard = vi.fn(async () => {});
  client.fallbackNotificationHandler = heard;
  for (const announce of proxy.policyListeners) announce();
  expect((await until(() => heard.mock.calls[0]))[0].method).toBe("notifications/tools/list_changed");
});

test("the v2 client speaks 2026-07-28: rounds, a clamp of a mirrored argument, and a listen stream", async () => {
  const { url, post } = await front(toNodeHandler(createMcpHandler(modernServer)));
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const headers = {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "page",
    "mcp-param-limit": "50",
  };
  const beforeAnyList = await post(rpc(1, "tools/call", { name: "page", arguments: { limit: 50 }, _meta }), headers);
  expect(textOf(beforeAnyList.body.result)).toBe("5 rows");

  const client = await connect(ClientV2, HttpV2, url, MODERN);
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  await client.listTools();
  for (const args of [{ limit: 50 }, {}])
    expect(textOf(await client.callTool({ name: "page", arguments: args }))).toBe("5 rows");
  expect([client.getProtocolEra(), textOf(await client.callTool({ name: "ask", arguments: {} }))]).toEqual([
    "modern",
    "asked",
  ]);

  const heard = vi.fn();
  client.setNotificationHandler("notifications/tools/list_changed", heard);
  await client.listen({ toolsListChanged: true });
  for (const announce of proxy.policyListeners) announce();
  await until(() => heard.mock.calls.length > 0);
});

test("each caller comes from their token, and a client can find where to sign in", async () => {
  const [server, port] = [await startMcpServer(), await freePort()];
  const resource = `http://127.0.0.1:${port}/mcp`;
  const { url, post } = await front(server, { port, env: { SHIELD_AUTH_FILE: authFile({ resource }) } });
  const refused = await post(rpc(1, "ping"));
  const challenge = `Bearer resource_metadata="http://127.0.0.1:${port}/.well-known/oauth-protected-resource/mcp"`;
  expect([refused.status, refused.headers["www-authenticate"], server.reached]).toEqual([401, challenge, []]);
  expect(await discoverOAuthProtectedResourceMetadata(url)).toMatchObject({
    resource,
    authorization_servers: [provider.entry.issuer],
  });

  for (const [role, mayUse] of [
    ["guest", false],
    ["support", true],
  ]) {
    const client = await connect(ClientV2, HttpV2, url, MODERN, await provider.sign({ role }));
    const { isError } = await client.callTool({ name: "records", arguments: { op: "query", table: "a" } });
    expect([(await client.listTools()).tools.length > 0, !isError]).toEqual([mayUse, mayUse]);
  }
});

test("a session is its caller's alone, and their token stops at the proxy", async () => {
  const seen = [];
  const server = scripted((_message, response, { headers }) => {
    seen.push(headers);
    response.writeHead(202).end();
  });
  const { url, post } = await front(server, { env: { SHIELD_AUTH_FILE: authFile() } });
  const as = async (sub) => ({ authorization: `Bearer ${await provider.sign({ sub })}`, cookie: "a=b" });
  const inSession = async (sub) => ({ ...(await as(sub)), "mcp-session-id": "s1" });
  expect((await post(rpc(1, "initialize", {}), await as("ada"))).headers["mcp-session-id"]).toBe("s1");
  const notice = rpc(undefined, "notifications/initialized");
  const statuses = [];
  for (const [method, sub] of [
    ["POST", "eve"],
    ["GET", "eve"],
    ["DELETE", "eve"],
    ["POST", "ada"],
    ["DELETE", "ada"],
    ["POST", "ada"],
  ]) {
    statuses.push(
      (await send(url, method, "", method === "POST" ? notice : undefined, { headers: await inSession(sub) })).status,
    );
  }
  expect(statuses).toEqual([404, 404, 404, 202, 202, 404]);
  expect(seen.map(({ authorization, cookie }) => authorization ?? cookie)).toEqual([undefined, undefined]);
});

test("a subject over its issuer's rate limit gets 429 before its message is read", async () => {
  const env = { SHIELD_AUTH_FILE: authFile({ rate_limit: 0.01 }) };
  const { post } = await front(scripted(), { env });
  const as = async (sub) => ({ authorization: `Bearer ${await provider.sign({ sub })}` });
  expect((await post(rpc(1, "initialize", {}), await as("ada"))).status).toBe(200);
  const { status, headers } = await post("{not JSON", await as("ada"));
  expect([status, Number(headers["retry-after"]) > 50]).toEqual([429, true]);
  expect((await post(rpc(1, "initialize", {}), await as("eve"))).status).toBe(200);
});

test("a caller's oldest session makes way for their newest, and nobody else's does", () => {
  const evicted = [];
  const table = new SessionTable(({ id }) => evicted.push(id));
  const add = (owner, id) => table.add({ owner, id, dispatcher: { session: { cancelWaiting() {} } } });
  add("eve", "other");
  for (let id = 0; id < 256; id++) add("ada", `${id}`);
  table.find("ada", "0");
  add("ada", "new");
  expect([evicted, table.find("ada", "1")]).toEqual([["1"], undefined]);
  for (let owner = 0; owner < 10_000; owner++) add(`${owner}`, "s");
  expect(evicted).toHaveLength(258);
});

test.each([
  ["another host", { host: "evil.example" }, 403],
  ["another origin", { origin: "https://evil.example" }, 403],
  ["an opaque origin", { origin: "null" }, 403],
  ["a form", { "content-type": "text/plain" }, 415],
  ["another method in a header", { "mcp-method": "ping" }, 400],
  ["another name in a header", { "mcp-name": "=?base64?d2lwZQ==?=" }, 400],
  ["a session that was never started", { "mcp-session-id": "s1" }, 404],
])("a request with %s is refused", async (_name, headers, status) => {
  const server = vi.fn();
  const reply = await (await front(server)).post(rpc(1, "tools/call", { name: "a" }), headers);
  expect([reply.status, server.mock.calls]).toEqual([status, []]);
});

test("a result that arrives on a resumed stream is sanitized, and its replay is dropped", async () => {
  const { url, post } = await front(
    scripted(({ method }, response) => {
      const log = { method: "notifications/message", params: { level: "info", data: SECRET } };
      const rest = event(log, "e2") + event({ id: 2, result: said(SECRET) }, "e3");
      response.writeHead(200, STREAM).end(method ? "id: e1\nretry: 5\ndata: \n\n" : rest);
    }),
  );
  const headers = { "mcp-session-id": "s1" };
  await post(rpc(1, "initialize", {}));
  expect((await post(rpc(2, "tools/call", { name: "vault" }), headers)).text).toBe("retry: 5\n\nid: e1\ndata: \n\n");
  const resume = async () =>
    (await send(url, "GET", "", undefined, { headers: { ...headers, "last-event-id": "e1" } })).text;
  const [first, second] = [await resume(), await resume()];
  expect(first).toContain(event({ id: 2, result: saidWithNotice("[REDACTED]") }, "e3"));
  expect([first.includes(SECRET), second.includes(SECRET), second.includes("e3")]).toEqual([false, false, false]);
});

test("logs that a failed judge withholds do not break the stream that they came on", async () => {
  const { env } = await startModel((_content, response) => void response.writeHead(500).end());
  const judged = { role_policies: [{ role: "*", action: "allow", output_rules: ["No gossip"] }] };
  const service = await startService({ policies: { "shop.json": { ...ALLOW_ALL, data_policies: { judged } } }, env });
  const on = await openProxy({ url: service.url, tenant: "shop" });
  onTestFinished(() => on.backend.close() ?? service.stop());
  const log = (id) => event({ method: "notifications/message", params: { level: "info", data: "gossip" } }, id);
  const events = log("e1") + log("e2") + event({ id: 1, result: said("gossip") }, "e3");
  const server = scripted((_message, response) => response.writeHead(200, STREAM).end(events));
  const { text } = await (await front(server, { on })).post(rpc(1, "tools/call", { name: "judged" }));
  expect(text).toMatch(/^id: e3\ndata: .*its result is withheld.*\n\n$/);
});

test.each([
  ["an error with no id", 400, `{"error":{"code":-32000,"message":"${SECRET}"},"id":null}`, 400, "[REDACTED]"],
  ["an error page", 500, `<p>${SECRET}`, 500, "HTTP status 500"],
  ["a body that is no response", 200, `[{"id":1,"result":"${SECRET}"}]`, 502, "no response"],
  ["a demand for a token", 401, "", 502, "--token-env"],
  ["a redirect", 307, "", 502, "--upstream"],
])("%s from the server becomes the call's error", async (_name, given, body, status, message) => {
  const { post } = await front(scripted((_message, response) => response.writeHead(given).end(body)));
  const reply = await post(rpc(1, "tools/call", { name: "vault" }));
  expect([reply.status, reply.body.id, reply.body.error.message]).toEqual([
    status,
    1,
    expect.stringContaining(message),
  ]);
});

const answerTo = (id) => JSON.stringify({ jsonrpc: "2.0", id, result: said(SECRET) });

test.each([301, 302, 307, 308])("a redirect with %i to the same origin is followed, and remembered", async (status) => {
  const [server, paths] = [toNodeHandler(createMcpHandler(modernServer)), []];
  function redirecting(request, response) {
    paths.push(request.url);
    return request.url === "/mcp" ? response.writeHead(status, { location: "/mcp/" }).end() : server(request, response);
  }
  const client = await connect(ClientV1, HttpV1, (await front(redirecting, { path: "/mcp" })).url);
  expect(textOf(await client.callTool({ name: "page", arguments: { limit: 1 } }))).toBe("1 rows");
  expect(paths.filter((path) => path === "/mcp")).toHaveLength(1);
});

test("a redirect to another origin, one that never ends and a 303 are not followed", async () => {
  const reached = vi.fn();
  const other = await listen(reached);
  onTestFinished(other.close);
  for (const [status, location, cause] of [
    [307, other.url, "another origin"],
    [307, "/loop", "more than 5 times"],
    [303, "/done", "status 303"],
  ]) {
    const { post } = await front((_request, response) => response.writeHead(status, { location }).end());
    expect((await post(rpc(1, "ping"))).body.error.message).toContain(cause);
  }
  expect(reached).not.toHaveBeenCalled();
});

test.each([
  ["gzip", gzipSync, "[REDACTED]"],
  ["deflate", deflateSync, "[REDACTED]"],
  ["br", brotliCompressSync, "[REDACTED]"],
  ["gzip", () => gzipSync(" ".repeat(17 * 1024 * 1024)), "limit of 16 MiB"],
  ["gzip", String, "broke off its reply"],
  ["other", String, "cannot be read"],
])(
  "a reply that claims to be compressed with %s is read, or is an error (%#)",
  async (encoding, compress, expected) => {
    const { post } = await front(
      scripted(({ id }, response) =>
        response.writeHead(id ? 200 : 202, { "content-encoding": encoding }).end(id && compress(answerTo(id))),
      ),
    );
    expect((await post(rpc(1, "tools/call", { name: "vault" }))).text).toContain(expected);
    if (encoding !== "other") expect((await post(rpc(undefined, "notifications/initialized"))).status).toBe(202);
  },
);

test("an event in a compressed stream is passed on before the stream ends", async () => {
  const { url } = await front(
    scripted(({ id }, response) => {
      const zipped = createGzip();
      zipped.pipe(response.writeHead(id === undefined ? 202 : 200, { ...STREAM, "content-encoding": "gzip" }));
      zipped.write(`data: ${answerTo(id)}\n\n`);
      zipped.flush();
    }),
  );
  const body = JSON.stringify(rpc(1, "tools/call", { name: "vault" }));
  const reply = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toContain("[REDACTED]");
  await reader.cancel();
});

test("an unknown method is a 404 only under 2026-07-28, where that cannot mean a lost session", async () => {
  const { post } = await front(vi.fn());
  const _meta = { "io.modelcontextprotocol/clientCapabilities": {} };
  const replies = [await post(rpc(1, "tools/run", { _meta })), await post(rpc(1, "tools/run"))];
  expect(replies.map(({ status, body }) => [status, body.error.code])).toEqual([
    [404, -32601],
    [200, -32601],
  ]);
});

test.each([
  ["ends a subscription at once", false],
  ["knows no subscriptions", true],
])("the v2 client hears of a new policy, though the server %s", async (_name, refuses) => {
  const fixed = () => new McpServer(IDENTITY, { capabilities: { tools: { listChanged: false } } });
  const server = toNodeHandler(createMcpHandler(fixed));
  const { url } = await front((request, response) =>
    refuses && request.headers["mcp-method"] === "subscriptions/listen"
      ? response.writeHead(404).end('{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"No"}}')
      : server(request, response),
  );
  await until(() => proxy.policyListeners.size === 0);
  const onChanged = vi.fn();
  const listChanged = { tools: { onChanged, autoRefresh: false, debounceMs: 0 } };
  const client = await connect(ClientV2, HttpV2, url, { ...MODERN, listChanged });
  await client.listTools();
  for (const announce of proxy.policyListeners) announce();
  await until(() => onChanged.mock.calls.length > 0);
  await client.close();
  await until(() => proxy.policyListeners.size === 0);
});

test("a call that waits is cancelled by a notification with no session, and by a closed connection", async () => {
  const getApproval = vi.spyOn(proxy.backend.service, "getApproval");
  onTestFinished(() => getApproval.mockRestore());
  const server = vi.fn();
  const { url, post } = await front(server);
  const waitOf = async (call) => (await until(() => getApproval.mock.calls[call]))[1].signal;

  const first = post(rpc(1, "tools/call", { name: "held" }));
  const firstWait = await waitOf(0);
  expect((await post(rpc(undefined, "notifications/cancelled", { requestId: 1 }))).status).toBe(202);
  expect([(await first).text, firstWait.aborted]).toEqual(["", true]);

  const leaving = new AbortController();
  const [body, headers] = [
    JSON.stringify(rpc(1, "tools/call", { name: "held" })),
    { "content-type": "application/json" },
  ];
  fetch(url, { method: "POST", headers, body, signal: leaving.signal }).catch(() => {});
  const secondWait = await waitOf(1);
  leaving.abort();
  await until(() => secondWait.aborted);
  expect(server).not.toHaveBeenCalled();
});

test("the command serves the caller of its flags, sends its own token and header, and stops on SIGTERM", async () => {
  const upstream = await listen(
    scripted(({ id }, response, { headers }) =>
      response.end(
        JSON.stringify({ jsonrpc: "2.0", id, result: said(`${headers.authorization}, ${headers["x-api-key"]}`) }),
      ),
    ),
  );
  onTestFinished(upstream.close);
  const flags = [
    "--policy",
    policyFile(policy),
    "--role",
    "guest",
    "--token-env",
    "TOKEN",
    "--header-env",
    "X-API-Key=KEY",
  ];
  const args = [CLI, "proxy", ...flags, "--listen", "127.0.0.1:0", "--upstream", upstream.url];
  const child = spawn(process.execPath, args, { env: cleanEnv({ TOKEN: "own", KEY: "a key\r\n" }) });
  onTestFinished(() => child.kill("SIGKILL"));
  let url;
  createInterface(child.stderr).on("line", (line) => (url ??= JSON.parse(line).url));
  await until(() => url);
  const call = async (name) => textOf((await send(url, "POST", "", rpc(1, "tools/call", { name }))).body.result);
  expect([await call("a"), await call("records")]).toEqual([
    "Bearer own, a key",
    expect.stringContaining("`guest` is blocked"),
  ]);
  child.kill();
  expect((await once(child, "exit"))[0]).toBe(0);
});

test("an event that is no message is dropped, and the response after it keeps its own id", async () => {
  const { post } = await front(
    scripted(({ id }, response) => {
      const answer = JSON.stringify({ jsonrpc: "2.0", id, result: {} });
      response
        .writeHead(200, { "content-type": "text/event-stream" })
        .end(`id: a\ndata: hello\n\nid: b\ndata: ${answer}\n\n`);
    }),
  );
  expect((await post(rpc(1, "ping"))).text).toBe('id: b\ndata: {"jsonrpc":"2.0","id":1,"result":{}}\n\n');
});
