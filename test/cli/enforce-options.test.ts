import { userInfo } from "node:os";
import { Command } from "commander";
import { expect, test } from "vitest";
import { backendOptionsOf, callerFromFlags, withEnforceOptions } from "../../src/cli/enforce-options.js";

function parsed(...args) {
  const command = new Command().exitOverride().configureOutput({ writeErr() {} });
  return withEnforceOptions(command).parse(args, { from: "user" }).opts();
}

test("--policy beats SHIELD_URL, and --url does too", () => {
  const env = { SHIELD_URL: "http://a", SHIELD_KEY: "k\n" };
  expect(backendOptionsOf(parsed("--policy", "p.yaml"), env)).toEqual({ policy: "p.yaml", env });
  expect(backendOptionsOf(parsed("--url", "http://b"), env)).toEqual({ url: "http://b", key: "k" });
  expect(backendOptionsOf(parsed("--tenant", "t"), env)).toEqual({ url: "http://a", key: "k", tenant: "t" });
});

test.each([
  [[], "Give `--policy FILE`"],
  [["--policy", "p.yaml", "--url", "http://a"], "not both"],
  [["--role", ""], "must not be empty"],
  [["--approval-wait", "soon"], "number of seconds"],
])("%j is refused", (args, message) => {
  expect(() => backendOptionsOf(parsed(...args), { SHIELD_URL: " " })).toThrow(message);
});

test("the caller comes from the flags", () => {
  expect(callerFromFlags(parsed(), "t", "run")).toEqual({
    tenant: "t",
    subject: userInfo().username,
    roles: [],
    task_id: "run",
  });
  const options = parsed(..."--subject s --role a --role b --actor c --task-type d --task-id e".split(" "));
  const caller = { tenant: "t", subject: "s", roles: ["a", "b"], actor: "c", task_type: "d", task_id: "e" };
  expect(callerFromFlags(options, "t", "run")).toEqual(caller);
});
