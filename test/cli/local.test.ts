import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "vitest";
import { runCli } from "../support/cli.js";
import { EXAMPLES, tempDir } from "../support/service.js";

function folderWith(files) {
  const cwd = tempDir();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return {
    cwd,
    run: (line, options) => runCli(line.split(" "), { cwd, ...options }),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
  };
}

it("init writes a policy with no warnings, and never overwrites", async ({ expect }) => {
  const { cwd, run, read } = folderWith({});
  expect((await run("init")).code).toBe(0);
  expect(await run("validate --strict policies")).toMatchObject({
    code: 0,
    stdout: "1 policy: 0 errors, 0 warnings\n",
  });
  writeFileSync(join(cwd, "policies/starter.yaml"), "mine");
  expect(await run("init")).toMatchObject({ code: 2, stderr: expect.stringContaining("nothing was written") });
  expect(read("policies/starter.yaml")).toBe("mine");
});

describe("validate", () => {
  const files = {
    "warn.yaml": "data_policies:\n  x: {}",
    "bad.yaml": 'format: 1\n"rule\\e[2J": []',
    "warn.json": "{}",
  };

  it("prints every file's faults at their lines, as plain text", async ({ expect }) => {
    const { code, stdout } = await folderWith(files).run("validate warn.yaml bad.yaml");
    expect([code, ...stdout.split("\n")]).toEqual([
      1,
      expect.stringMatching(/^warning: warn.yaml:2:3: data_policies.x: /),
      expect.stringMatching(/^error: bad.yaml:2:1: .*`rule\\u\{1b\}\[2J`/),
      "2 policies: 1 error, 1 warning",
      "",
    ]);
  });

  it("fails on a warning only with --strict", async ({ expect }) => {
    const { run } = folderWith(files);
    expect((await run("validate warn.yaml")).code).toBe(0);
    const { code, stdout } = await run("validate warn.yaml --strict --json");
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      { ok: false, files: [{ tenant: "warn", warnings: [{ line: 2 }] }] },
    ]);
  });

  it("reads a shell's `*` as it would the folder", async ({ expect }) => {
    const { run } = folderWith({ ...files, "warn.test.yaml": "cases: []" });
    const { stdout } = await run("validate warn.json warn.test.yaml warn.yaml");
    expect(stdout).toMatch(/more than one file.*2 policies: 1 error/s);
  });

  it("exits with 2 for a path that is not there", async ({ expect }) => {
    const result = await folderWith({}).run("validate gone");
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("`gone`: no such file") });
  });
});

describe("decide", () => {
  const request = { tenant: "acme", subject: "u", tool: "records", arguments: { op: "query", table: "t", limit: 50 } };
  const decide = (body, ...flags) => runCli(["decide", EXAMPLES, "-", ...flags], { input: JSON.stringify(body) });

  it("explains a deny, and exits with 0", async ({ expect }) => {
    const { code, stdout } = await decide(request, "--explain");
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^decision +deny\n.*20 or less.*rule +small-read /s)]);
  });

  it("prints the service's reply for a file saved on Windows, and leaves nothing behind", async ({ expect }) => {
    const { cwd } = folderWith({ "r.json": `\ufeff${JSON.stringify(request, null, 2).replaceAll("\n", "\r\n")}` });
    const { stdout } = await runCli(["decide", join(EXAMPLES, "acme.yaml"), "r.json", "--json"], { cwd });
    expect(JSON.parse(stdout)).toMatchObject({
      decision: "deny",
      action: { count: 50 },
      policy_role_match: "wildcard",
    });
    expect(existsSync(join(cwd, "data"))).toBe(false);
  });

  it.for([
    ["nope", "The request is not JSON"],
    [JSON.stringify({ ...request, arguments: "nope" }), "`arguments` is not JSON"],
  ])("says once that %s is not JSON", async ([input, message], { expect }) => {
    expect(await runCli(["decide", EXAMPLES, "-"], { input })).toMatchObject({
      code: 2,
      stderr: `error: ${message}\n`,
    });
  });

  it.for([
    [{ risk: "low" }, "unknown key `risk`"],
    [{ tenant: "Acme" }, "there is `acme`"],
  ])("exits with 2 for %j", async ([fields, cause], { expect }) => {
    const result = await decide({ ...request, ...fields });
    expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  });
});
