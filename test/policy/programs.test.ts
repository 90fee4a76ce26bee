import { expect, it, vi } from "vitest";
import { withDeadline } from "../../src/base/deadline.js";
import { toolUnder } from "../support/policies.js";

vi.mock("../../src/base/deadline.js", { spy: true });

it("denies a long shell command that is not read by the deadline, and reads the next one", () => {
  const ruling = toolUnder({ shell: { argument: "command" } });
  const command = "cat notes.txt | sort; ".repeat(200);
  // No known text takes the reader as long as the deadline, so the first reading is replaced by one that never ends.
  withDeadline.mockImplementationOnce((ms) =>
    withDeadline(ms, () => {
      for (;;);
    }),
  );
  expect(ruling({ command })).toMatchObject({
    decision: "deny",
    reason: { code: "unclassifiable", message: expect.stringContaining("did not finish") },
  });
  expect(ruling({ command }).action.effect).toBe("read");
});
