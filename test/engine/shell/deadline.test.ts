import { expect, it, vi } from "vitest";
import { toolUnder } from "../../support/policies.js";

// The slowest text that is known takes less than the real deadline, so the deadline is made shorter.
vi.mock("../../../src/base/deadline.js", async (original) => ({ ...(await original()), EVALUATION_DEADLINE_MS: 5 }));

it("denies a command that is not read by the deadline, and reads the next one", () => {
  const run = toolUnder({ shell: { argument: "command" } }, { rules: [{ id: "all", decision: "allow" }] });
  expect(run({ command: `echo ${'"$('.repeat(60)}${"a ".repeat(49_000)}` })).toMatchObject({
    decision: "deny",
    reason: { code: "unclassifiable", message: expect.stringContaining("did not finish") },
  });
  expect(run({ command: "ls $(pwd)" })).toMatchObject({ decision: "allow", action: { effect: "read" } });
});
