import { randomBytes } from "node:crypto";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { afterAll, beforeAll, expect, test } from "vitest";
import { until, writeDocument } from "../../support/service.js";
import { ALLOW_ALL, NOTICE, openProxy, openSession, REDACT, SECRET, said, saidWithNotice, textOf } from "./support.js";

const vaultRules = [
  ...REDACT.sanitization_rules,
  { pattern_id: "digits", regex: "\\b\\d{5}\\b|\\b4\\d{18}\\b" },
  { pattern_id: "private", field: "private" },
  { pattern_id: "stop", regex: "TOP SECRET", action: "block" },
];
const policy = {
  ...ALLOW_ALL,
  data_policies: {
    vault: { sanitization_rules: vaultRules },
    "resources/read": REDACT,
    "prompts/get": REDACT,
    "completion/complete": REDACT,
  },
};
const VAULT = { name: "vault" };
const hidden = (value) => JSON.parse(JSON.stringify(value).replaceAll(SECRET, "[REDACTED]"));

let proxy;
beforeAll(async () => {
  proxy = await openProxy(policy);
});
afterAll(() => proxy.backend.close());

test.each([
  ["text", "tools/call", { result: { ...said(SECRET), isError: true } }],
  ["structured content", "tools/call", { result: { content: [], structuredContent: { a: [SECRET] } } }],
  ["a resource", "tools/call", { result: { content: [{ type: "resource", resource: { uri: "a:b", text: SECRET } }] } }],
  ["metadata", "tools/call", { result: { content: [], _meta: { a: SECRET }, other: SECRET, ttlMs: 60000 } }],
  ["a key that a task also has", "tools/call", { result: { content: [], status: SECRET, task: { taskId: SECRET } } }],
  ["an error", "tools/call", { error: { code: -32602, message: SECRET, data: { a: SECRET } } }],
  ["a read", "resources/read", { result: { contents: [{ uri: "a:b", text: SECRET }] } }],
  ["a prompt", "prompts/get", { result: { messages: [{ role: "user", content: { type: "text", text: SECRET } }] } }],
  ["a completion", "completion/complete", { result: { completion: { values: [SECRET] } } }],
])("a secret in %s is redacted, and the rest stays", async (_name, method, response) => {
  const answer = await openSession(proxy).ask(method, VAULT, { ...response, beside: SECRET });
  const expected = hidden(response);
  const { content, structuredContent, contents, messages } = expected.result ?? {};
  if (structuredContent) content.push({ type: "text", text: JSON.stringify(structuredContent) });
  content?.push(NOTICE);
  contents?.push({ uri: "shield-pdp:notice", mimeType: "text/plain", text: NOTICE.text });
  messages?.push({ role: "user", content: NOTICE });
  expect(answer).toEqual({ jsonrpc: "2.0", id: 1, ...expected });
});

test("a large number is scanned with all its digits, and one that is clean keeps them", async () => {
  const session = openSession(proxy);
  session.send("tools/call", VAULT);
  await session.atServer();
  const structured = (card) => `"structuredContent":{"card":${card},"n":12345678901234567891}`;
  await session.server(`{"jsonrpc":"2.0","id":1,"result":{"content":[],${structured("4111111111111111111")}}}`);
  expect(session.toClient[0]).toContain(structured('"[REDACTED]"'));
});

test("a blocked result, and one too large to check, are withheld; a large one with no rules passes", async () => {
  const session = openSession(proxy);
  const large = { result: said("x".repeat(6 * 1024 * 1024)) };
  const blocked = await session.ask("tools/call", VAULT, { result: said("TOP SECRET") });
  expect(textOf(blocked.result)).toMatch(/^The tool ran, but its result is withheld.*`stop`/);
  expect(textOf((await session.ask("tools/call", VAULT, large)).result)).toContain("too large to check");
  expect(textOf((await session.ask("tools/call", { name: "plain" }, large)).result)).toHaveLength(6 * 1024 * 1024);
});

test("a large screenshot passes beside redacted text, unless a field rule hides it or it is really text", async () => {
  const image = { type: "image", mimeType: "image/png", data: randomBytes(5 * 1024 * 1024).toString("base64") };
  const asImage = (text) => ({ ...image, data: Buffer.from(text.padEnd(100_000)).toString("base64") });
  const result = { content: [image, ...said(SECRET).content, asImage(SECRET)], structuredContent: { private: image } };
  const shown = (await openSession(proxy).ask("tools/call", VAULT, { result })).result;
  expect(shown.content[0].data === image.data).toBe(true);
  expect([shown.content[1].text, atob(shown.content[2].data).trim(), shown.structuredContent]).toEqual([
    "[REDACTED]",
    "[REDACTED]",
    { private: "[REDACTED]" },
  ]);
});

test("each of many images comes back in its own place", async () => {
  const image = () => ({ type: "image", mimeType: "image/png", data: randomBytes(13_000).toString("base64") });
  const result = { content: Array.from({ length: 500 }, image) };
  const shown = (await openSession(proxy).ask("tools/call", VAULT, { result })).result;
  expect(JSON.stringify(shown) === JSON.stringify(result)).toBe(true);
});

test("logs that arrive together keep their order, and only the one that is blocked is dropped", async () => {
  const session = openSession(proxy);
  const id = session.send("tools/call", VAULT);
  await session.atServer();
  const log = (data) => ({ jsonrpc: "2.0", method: "notifications/message", params: { level: "info", data } });
  const sent = [log("a"), log(SECRET), log("TOP SECRET"), log({ b: SECRET }), log("c")];
  sent.push({ jsonrpc: "2.0", id, result: said(SECRET) }, log(SECRET), log("d"));
  await session.server(...sent);
  sent[5].result.content.push(NOTICE);
  expect(session.toClient.map((text) => JSON.parse(text))).toEqual(hidden(sent.toSpliced(2, 1)));
});

test("progress, logs and the server's requests get the rules of every tool that has run", async () => {
  const session = openSession(proxy);
  await session.ask("tools/call", VAULT, { result: said("") });
  session.send("tools/call", { name: "plain", _meta: { progressToken: 12345 } });
  await session.atServer();
  for (const message of [
    { method: "notifications/progress", params: { progressToken: 12345, progress: 54321, message: SECRET } },
    { method: "notifications/message", params: { level: "info", data: { a: SECRET } } },
    { method: "notifications/custom", params: { a: SECRET, status: SECRET } },
    { id: 1, method: "sampling/createMessage", params: { maxTokens: 10000, systemPrompt: SECRET } },
    {
      id: 2,
      method: "elicitation/create",
      params: { message: SECRET, requestedSchema: { properties: { private: {} } } },
    },
  ]) {
    await session.server(message);
    expect(await session.atClient()).toEqual({ jsonrpc: "2.0", ...hidden(message) });
  }
  const failed = await session.ask("resources/subscribe", { uri: "a:b" }, { error: { code: -32002, message: SECRET } });
  expect(failed.error).toEqual({ code: -32002, message: "[REDACTED]" });

  await session.server({ method: "notifications/message", params: { level: "info", data: "TOP SECRET" } });
  await session.server({ id: 3, method: "sampling/createMessage", params: { systemPrompt: "TOP SECRET" } });
  expect([session.toClient, await session.atServer()]).toMatchObject([[], { id: 3, error: { code: 403 } }]);
});

test.each([
  [
    "redacted by the global rules",
    { tools: { a: { effect: "read" } }, data_policies: { __global__: REDACT } },
    ["[REDACTED]"],
  ],
  ["passed if there are none", { tools: { a: { effect: "read" } } }, [SECRET]],
])("before any call, a log message is %s", async (_name, document, expected) => {
  const own = await openProxy(document);
  const session = openSession(own);
  await session.server({ method: "notifications/message", params: { level: "info", data: SECRET } });
  expect(session.toClient.map((text) => JSON.parse(text).params.data)).toEqual(expected);
  own.backend.close();
});

test("a task's output gets its tool's rules, and only its own session reaches it", async () => {
  const [session, stranger] = [openSession(proxy), openSession(proxy)];
  const task = { taskId: "12345", status: "working", ttl: 60000, statusMessage: SECRET };
  const ours = { taskId: task.taskId };
  expect((await session.ask("tools/call", { ...VAULT, task: {} }, { result: { task } })).result).toEqual(
    hidden({ task }),
  );
  expect((await session.ask("tasks/get", ours, { result: task })).result).toEqual(hidden(task));
  expect((await session.ask("tasks/result", ours, { result: said(SECRET) })).result).toEqual(
    saidWithNotice("[REDACTED]"),
  );
  const listed = { result: { tasks: [task, { taskId: "another's" }] } };
  expect((await session.ask("tasks/list", {}, listed)).result.tasks).toEqual([hidden(task)]);
  expect((await stranger.ask("tasks/result", ours)).error.message).toContain("no call of this session");
});

test("a subscription reaches only its own session's tasks, and their notices get their tool's rules", async () => {
  const [session, stranger] = [openSession(proxy), openSession(proxy)];
  const task = { taskId: "12345", status: "working" };
  await session.ask("tools/call", VAULT, { result: { resultType: "task", ...task } });
  const done = { method: "notifications/tasks", params: { ...task, status: "completed", result: said(SECRET) } };
  for (const [one, taskIds] of [
    [session, [task.taskId]],
    [stranger, []],
  ]) {
    one.send("subscriptions/listen", { notifications: { taskIds: [task.taskId, "another's"] } });
    expect((await one.atServer()).params.notifications).toEqual({ taskIds });
    await one.server(done);
  }
  await stranger.server({ method: "notifications/tasks/status", params: task });
  expect([await session.atClient(), stranger.toClient]).toEqual([{ jsonrpc: "2.0", ...hidden(done) }, []]);
});

const outputSchema = {
  type: "object",
  properties: {
    key: { type: "string", pattern: "^tok_", description: "The key" },
    link: { type: "string", format: "uri" },
    kind: { enum: [SECRET] },
    zip: { type: "integer", minimum: 1 },
    private: { $ref: "#/$defs/person" },
    byKey: { type: "object", required: [SECRET], propertyNames: { pattern: "^tok_" } },
    either: { type: "array", items: { oneOf: [{ type: "number" }, { type: "boolean" }] } },
    name: { type: "string" },
  },
  $defs: { person: { type: "object", required: ["age"] } },
  required: ["key", "name"],
  additionalProperties: false,
};
const structuredContent = {
  ...{ key: SECRET, link: `https://example.com/${SECRET}`, kind: SECRET, zip: 12345, private: { age: 3 } },
  ...{ byKey: { [SECRET]: 1 }, either: [12345, true], name: "Ada" },
};
const listing = { result: { tools: ["vault", "plain"].map((name) => ({ name, outputSchema })) } };
const fits = (schema, value) => new AjvJsonSchemaValidator().getValidator(schema)(value).valid;

test("a redacted result fits the schema that was listed, even on another connection", async () => {
  const [vault, plain] = (await openSession(proxy).ask("tools/list", {}, listing)).result.tools;
  const { result } = await openSession(proxy).ask("tools/call", VAULT, { result: { content: [], structuredContent } });
  expect(result).toEqual({
    ...saidWithNotice(JSON.stringify(result.structuredContent)),
    structuredContent: expect.objectContaining({ zip: "[REDACTED]", name: "Ada" }),
  });
  expect([fits(outputSchema, structuredContent), fits(outputSchema, result.structuredContent)]).toEqual([true, false]);
  expect(fits(vault.outputSchema, result.structuredContent)).toBe(true);
  expect(vault.outputSchema.properties.key).toEqual({ type: "string", description: "The key" });
  expect(plain.outputSchema).toEqual(outputSchema);
});

test("a client that listed a tool before its rules were added still gets the text", async () => {
  const own = await openProxy(ALLOW_ALL);
  const session = openSession(own);
  await session.ask("tools/list", {}, listing);
  let changed = false;
  own.policyListeners.add(() => (changed = true));
  writeDocument(own.file, policy);
  await until(() => changed);

  const call = async (value) =>
    (await session.ask("tools/call", VAULT, { result: { content: [], structuredContent: value } })).result;
  const broken = await call(structuredContent);
  expect([broken.isError, broken.structuredContent, textOf(broken)]).toEqual([
    true,
    undefined,
    expect.stringContaining("Ada"),
  ]);
  expect(textOf(broken)).not.toContain(SECRET);
  await session.ask("tools/list", {}, listing);
  expect((await call(structuredContent)).structuredContent.name).toBe("Ada");
  own.backend.close();
});
