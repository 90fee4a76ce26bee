import { expect, it } from "vitest";
import { withReadDeadline } from "../../src/policy/programs.js";

// No known text takes a real reader as long as the deadline, so this one never ends on the text `hang`.
const reader = withReadDeadline({
  language: "shell command",
  isSlow: () => true,
  read(text) {
    while (text === "hang");
    return { cause: text };
  },
});

it("refuses a text that is not read by the deadline, and reads the next one", () => {
  expect(() => reader.read("hang", {})).toThrow(
    expect.objectContaining({ reason: { code: "unclassifiable", message: expect.stringContaining("did not finish") } }),
  );
  expect(reader.read("ls", {})).toEqual({ cause: "ls" });
});
