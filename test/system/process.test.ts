import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { spawnCli } from "../support/cli.js";
import { findProgram } from "../support/programs.js";
import { CLI, EXAMPLES, send, spawnService, startService, tempDir, until } from "../support/service.js";
import { openSocket, postHead } from "../support/socket.js";

const call = JSON.stringify({ tenant: "clinic", subject: "u", role: "nurse", tool: "opening_hours", arguments: {} });

test("on SIGTERM a request under way is answered and logged, and an idle connection holds nothing up", async () => {
  const service = await spawnService();
  const idle = await openSocket(service.url);
  idle.socket.write("GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n");
  await until(() => idle.received().includes("200 OK"));
  const { socket, answer, received } = await openSocket(service.url);
  socket.write(postHead("/decide", call.length, "Expect: 100-continue"));
  await until(() => received().includes("100 Continue"));

  const stopped = service.stop();
  await until(() => service.logs.some(({ msg }) => msg === "shutting down"));
  // If the idle connection were kept until the final cut-off, the request under way would be cut off with it.
  await idle.answer;
  socket.write(call);
  expect(await answer).toMatch(/200 OK.*"decision":"allow"/s);
  expect(await stopped).toBe(0);
  expect(service.logs.filter(({ msg }) => msg === "decision")).toHaveLength(1);
});

test("on SIGTERM every pipelined request that is decided is answered, and the last reply closes", async () => {
  const service = await spawnService();
  const { socket, answer, received } = await openSocket(service.url);
  socket.write(postHead("/decide", call.length, "Expect: 100-continue"));
  await until(() => received().includes("100 Continue"));

  const stopped = service.stop();
  await until(() =>
    send(service.url, "GET", "/healthz").then(
      () => false,
      () => true,
    ),
  );
  socket.write(call + (postHead("/decide", call.length) + call).repeat(4));
  const replies = (await answer).split("HTTP/1.1 200 OK").slice(1);
  expect(replies.at(-1)).toMatch(/connection: close/i);
  expect(await stopped).toBe(0);
  expect(service.logs.filter(({ msg }) => msg === "decision")).toHaveLength(replies.length);
});

test.skipIf(process.platform === "win32")("the built command runs by its path, as npx runs it in a clone", () => {
  expect(execFileSync(CLI, ["--version"], { encoding: "utf8" })).toMatch(/^\d+\.\d+\.\d+/);
});

test("a port in use stops the start with its cause, and a mistyped setting draws a warning", async () => {
  const service = await startService({ env: { SHIELD_AUTHFILE: "auth.yaml" } });
  onTestFinished(() => service.stop());
  expect(service.logs.map(({ msg }) => msg)).toContainEqual(expect.stringMatching(/SHIELD_AUTHFILE.*SHIELD_AUTH_FILE/));

  const env = { SHIELD_PORT: new URL(service.url).port, SHIELD_POLICY_DIR: EXAMPLES };
  const second = await spawnCli(["serve"], { env, cwd: tempDir() });
  expect(second).toMatchObject({ code: 2, stderr: expect.stringContaining("address already in use") });
});

test("a first start with no policy folder says how to make one", async () => {
  const started = await spawnCli(["serve"], { cwd: tempDir() });
  expect(started).toMatchObject({ code: 2, stderr: expect.stringMatching(/`.\/policies`.*`shield-pdp init`/) });
});

test("the built command reads standard input, and exits with 1 for a failed check", async () => {
  const acme = join(EXAMPLES, "acme.yaml");
  const { code, stdout } = await spawnCli(["diff", "-", acme, "--fail-on-widen", "--json"], {
    input: "tenant_id: acme",
  });
  expect([code, JSON.parse(stdout).widens]).toEqual([1, true]);
});

test.skipIf(!findProgram("openssl"))("with a certificate and its key, the service speaks HTTPS", async () => {
  const cwd = tempDir();
  const make =
    "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", make.split(" "), { cwd, stdio: "ignore" });
  const env = { SHIELD_TLS_CERT_FILE: join(cwd, "cert.pem"), SHIELD_TLS_KEY_FILE: join(cwd, "key.pem") };
  const service = await startService({ env });
  onTestFinished(() => service.stop());

  const dispatcher = new Agent({ connect: { ca: readFileSync(env.SHIELD_TLS_CERT_FILE) } });
  expect(service.url).toMatch(/^https:/);
  expect(await (await request(`${service.url}/healthz`, { dispatcher })).body.json()).toEqual({ status: "ok" });
});
