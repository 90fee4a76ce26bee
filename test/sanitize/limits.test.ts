import { setFlagsFromString } from "node:v8";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { MAX_EMBEDDED_TEXTS, MAX_EMBEDDING } from "../../src/sanitize/limits.js";
import { EMAIL, PIN, withRules } from "./support.js";

function expectUnfinished(reply, cause) {
  expect(reply).toMatchObject({ result: "blocked", output: null, reason: { code: "scan_incomplete" } });
  expect(reply.reason.message).toContain(String(cause));
}

it("withholds the output when a pattern does not finish, and then scans the next", () => {
  const run = withRules({ pattern_id: "slow", regex: "(x+x+)+y" });
  expectUnfinished(run("x".repeat(100)), "did not finish");
  expect(run("a xxy").output).toBe("a [REDACTED]");
});

it.each([
  ["an email", EMAIL.regex, "QUJD", "a@x.test"],
  ["an email between word boundaries", String.raw`\b[\w.-]+@\w+\.test\b`, "Qé-.", "a@x.test"],
  ["a token with a prefix", String.raw`(?i)(tok[a-z]{4,})\.\d+`, "tok", "tokabcd.1"],
  ["a possessive run", "[A-Z]++@x", "QUJD", "A@x"],
])("finds %s after an unbroken run that takes the engine minutes", (_, regex, unit, secret) => {
  const run = unit.repeat(200_000);
  expect(withRules({ pattern_id: "a", regex })(`${run} ${secret}`).output === `${run} [REDACTED]`).toBe(true);
});

it("reads JSON inside strings down to the limit, and withholds what lies deeper", () => {
  const embed = (value, levels) => {
    let text = JSON.stringify(value);
    for (let level = 1; level < levels; level++)
      text = `["${text.replaceAll("\\", "\\u005c").replaceAll('"', "\\u0022")}"]`;
    return text;
  };
  let { output } = withRules(PIN)(embed({ pin: 1 }, MAX_EMBEDDING));
  for (let level = 1; level < MAX_EMBEDDING; level++) [output] = JSON.parse(output);
  expect(output).toBe('{"pin":"[REDACTED]"}');
  expectUnfinished(withRules(PIN)(embed({ pin: 1 }, MAX_EMBEDDING + 1)), MAX_EMBEDDING);
});

// The padding buys time, since the deadline grows with the output: a busy machine must still meet the other limit first.
const padding = " ".repeat(16 * 2 ** 20);

it("withholds an output with too many strings that hold JSON", () => {
  expectUnfinished(withRules(PIN)([...Array(MAX_EMBEDDED_TEXTS + 1).fill("[1]"), padding]), MAX_EMBEDDED_TEXTS);
});

it("withholds an output with too many matches", () => {
  expectUnfinished(withRules({ pattern_id: "a", regex: "a" })("a".repeat(1_000_001) + padding), 1_000_000);
});

it("withholds an output that its replacements would blow up", () => {
  const replacement = "-".repeat(32 * 1024);
  expectUnfinished(withRules({ pattern_id: "a", regex: "a", replacement })("a".repeat(1025)), 32 * 1024 * 1024);
});

it("gives up quickly on a long `Basic` value that is nearly a credential", () => {
  const text = `Basic ${btoa(`${":".repeat(500_000)}\x01`)}`;
  expect(withRules({ pattern_id: "a", detector: "secrets" })(text).result).toBe("clean");
});

// V8 does this by itself in a process that has compiled many expressions. It then needs far more stack for a repeat.
describe("once V8 has stopped optimizing expressions", () => {
  beforeAll(() => setFlagsFromString("--no-regexp-optimization"));
  afterAll(() => setFlagsFromString("--regexp-optimization"));

  it("runs a pattern over an unbroken run of megabytes", () => {
    const { result } = withRules({ pattern_id: "a", regex: String.raw`\S+@x` })(`€ ${"QUJD".repeat(1_000_000)} a@x`);
    expect(result).toBe("sanitized");
  });

  it("knows a large image for one", () => {
    const image = { type: "image", data: Buffer.alloc(4 * 2 ** 20, "\0\xff", "latin1").toString("base64") };
    expect(withRules(EMAIL)(image).result).toBe("clean");
  });

  it("reads a token's prefix before megabytes of words", () => {
    expect(withRules({ pattern_id: "a", detector: "secrets" })(`sk-${"a-".repeat(2_000_000)}a`).reason).toBe(undefined);
  });
});
