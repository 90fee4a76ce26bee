import { Script } from "node:vm";
import { expect, it, onTestFinished, vi } from "vitest";
import { toolUnder } from "../support/policies.js";

it("denies a long shell command that is not read by the deadline, and reads the next one", () => {
  const ruling = toolUnder({ shell: { argument: "command" } });
  const command = "cat notes.txt | sort; ".repeat(200);
  // No known text takes the reader as long as the deadline, so the first reading is replaced by one that never ends.
  const run = vi
    .spyOn(Script.prototype, "runInContext")
    .mockImplementationOnce((context, options) => new Script("for (;;);").runInContext(context, options));
  onTestFinished(() => run.mockRestore());
  expect(ruling({ command })).toMatchObject({
    decision: "deny",
    reason: { code: "unclassifiable", message: expect.stringContaining("did not finish") },
  });
  expect(ruling({ command }).action.effect).toBe("read");
});
