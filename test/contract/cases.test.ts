import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readTestFile } from "../../src/authoring/tests/file.js";
import { runStep } from "../../src/authoring/tests/run.js";
import { runCli } from "../support/cli.js";
import { replyChecker } from "../support/openapi.js";
import { EXAMPLES, ROOT, startService } from "../support/service.js";

const casesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.includes(".test."))
    .flatMap((name) => readTestFile(join(folder, name)).cases);
const cases = casesIn(EXAMPLES);

let service;
let checkReply;
beforeAll(async () => {
  service = await startService();
  checkReply = await replyChecker(service);
});
afterAll(() => service.stop());

describe("over a socket, and as the OpenAPI document describes", () => {
  test.each(cases.map(({ name, steps }) => ({ name, ...steps[0] })))(
    "$request.tenant: $name",
    async ({ route, request, expect: expected }) => {
      const reply = await service.post(`/${route}`, request);
      expect(reply.status).toBe(200);
      checkReply("POST", `/${route}`, reply);
      expect((await runStep({ expect: expected }, () => reply.body)).mismatches).toEqual([]);
    },
  );
});

describe("through `shield-pdp test`", () => {
  test("the examples and the starter pass offline", async () => {
    const total = cases.length + casesIn(join(ROOT, "examples/starter")).length;
    const { code, stdout } = await runCli(["test", "examples/policies", "examples/starter"], { cwd: ROOT });
    expect([code, stdout]).toEqual([0, expect.stringContaining(`${total} cases: ${total} passed`)]);
  });

  test("the shop passes offline, and reaches every rule", async () => {
    const { code, stdout } = await runCli(["test", "examples/shop"], { cwd: ROOT });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^ok .*\n\n10 cases: 10 passed, 0 failed\n$/)]);
  });

  test("the examples pass against the service", async () => {
    const { code, stdout } = await runCli(["test", EXAMPLES, "--url", service.url]);
    expect([code, stdout]).toEqual([0, expect.stringContaining(`${cases.length} cases: ${cases.length} passed`)]);
  });
});
