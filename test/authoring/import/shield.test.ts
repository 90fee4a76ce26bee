import { expect, test } from "vitest";
import { convertShield } from "../../../src/authoring/import/shield.js";
import { compiled } from "../../support/policies.js";
import { bytes, ruling } from "./support.js";

const policy = {
  role_policies: [{ role: "*", action: "redact", output_rules: ["# Hide\nbaseline: false \x1b[2J"] }],
  sanitization_rules: [{ pattern_id: "pin", regex: "\\b\\d{4}\\b", replacement: "[PIN]" }],
};
const convert = (input, blockWhen?) => convertShield(bytes(input), "acme", blockWhen);

test.each([
  ["a bundle", { version: "1.0", tenant_id: "acme", data_policies: { count: policy } }],
  ["a bare map", { count: policy }],
  ["one policy", { ...policy, tool_name: "count" }],
  ["the API's map", { success: true, tenant_id: "acme", policies: { count: policy }, count: 1 }],
  ["the API's one policy", { success: true, tenant_id: "acme", tool_name: "count", policy }],
])("%s becomes a tenant file", (_, input) => {
  const { text } = convert(input);
  const { tenant, document } = compiled(text);
  expect(tenant).toBe("acme");
  expect(Object.keys(document.data_policies)).toEqual(["count"]);
  expect(document.data_policies.count).toMatchObject(policy);
  expect(text).not.toContain("\x1b");
});

test("a policy with no tool is the global one, with a warning", () => {
  const { text, warnings } = convert(policy);
  expect(compiled(text).document.data_policies).toEqual({ __global__: policy });
  expect(warnings[0].message).toContain("applies to every tool");
});

test("everything that is left out is named, in the file too", () => {
  const role_policies = [{ role: "clerk", action: "allow", record_limits: { max_records: 1 } }];
  const { left_out, text, warnings } = convert({
    tenant_id: "old",
    policies: [],
    agent_configs: { bot: { tools: ["a"] } },
    data_policies: { lookup: { role_policies, retention_days: 9 } },
    rules: [{ id: "no", decision: "deny" }],
  });
  const paths = ["policies", "agent_configs", "data_policies.lookup.role_policies[0].record_limits"];
  expect(left_out.map(({ path }) => path).sort()).toEqual(paths.toSorted());
  for (const path of paths) expect(text).toContain(`# Left out: ${path}: `);
  expect(warnings.map(({ path }) => path)).toEqual(
    expect.arrayContaining(["tenant_id", "data_policies.lookup.retention_days"]),
  );
  expect(compiled(text).document.rules).toHaveLength(1);
});

const blocks = {
  tool_name: "mail",
  role_policies: [
    { role: "clerk", action: " Block", input_rules: ["No card numbers"] },
    { role: "guest", action: "block", input_rules: [" "] },
    { role: "temp", action: "block", block_when: "always", input_rules: ["Nothing"] },
  ],
};

test("a block with prose rules must be explained", () => {
  const faults = [expect.objectContaining({ path: "role_policies[0]", line: 1 })];
  expect(() => convert(blocks)).toThrow(
    expect.objectContaining({ faults, message: expect.stringContaining("--block-when") }),
  );
});

test.each([
  ["always", ["deny", "deny", "deny"]],
  ["rules_broken", ["allow", "deny", "deny"]],
])("--block-when %s changes only those blocks", (blockWhen, decisions) => {
  const loaded = compiled(`${convert(blocks, blockWhen).text}tools: { mail: { effect: read } }`);
  expect(["clerk", "guest", "temp"].map((role) => ruling(loaded, "mail", {}, role).decision)).toEqual(decisions);
});

test.each([
  [{ presets: { pin: { regex: "\\d{4}" } } }, "no LLM Shield data policy"],
  [{ data_policies: {}, agent_configs: {} }, "no data policy"],
  [{ lookup: { role_policies: [{ role: "a", action: "forbid" }] } }, "not be a valid policy"],
  [{ "*": policy }, "not be a valid policy"],
  ["{", "cannot be read"],
])("%j is refused", (input, message) => {
  expect(() => convert(input)).toThrow(message);
});
