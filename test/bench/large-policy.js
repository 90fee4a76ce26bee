// How long the command takes to start, and `validate`, `matrix` and `diff` take on 1,000 tools and 30 roles.
// Usage: node test/bench/large-policy.js [--tools N | --starts N] [the folder of another build, to compare with]
// With `--starts`, it times only the start-up, that many times for each build.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { stringify } from "yaml";
import { CLI, cleanEnv, ROOT, spawnService, tempDir, writeDocument } from "../support/service.js";

const { values, positionals } = parseArgs({
  options: { tools: { type: "string", default: "1000" }, starts: { type: "string" } },
  allowPositionals: true,
});
const [OTHER] = positionals;
const BUILDS = OTHER ? [CLI, resolve(OTHER, "dist/cli/main.js")] : [CLI];
/** The other build may be older, so both serve its examples. */
const EXAMPLE_POLICIES = resolve(OTHER ?? ROOT, "examples/policies");
const TOOLS = Number(values.tools);
const ROLES = Array.from({ length: 30 }, (_, n) => `role-${n}`);

/** Three operations, a schema, a condition and resources of its own, so that no two tools are alike. */
function tool(n) {
  return {
    operation: "op",
    resource: `db${n}/{table}`,
    input_schema: { type: "object", required: ["op", "table"], properties: { limit: { type: "integer", maximum: n } } },
    operations: {
      query: { effect: "read", count: { limit: "limit", default: 20 } },
      update: { effect: "write", reversible: true, count: { items: "ids" } },
      remove: {
        effect: "delete",
        reversible: true,
        count: { items: "ids" },
        cases: [{ when: `has(arguments.hard${n})`, set: { reversible: false } }],
      },
    },
  };
}

function dataPolicy(n) {
  const exact = [0, 7, 13].map((step) => ({
    role: ROLES[(n + step) % ROLES.length],
    action: step ? "allow" : "block",
  }));
  return { role_policies: [{ role: "*", action: "redact", output_rules: ["No personal data"] }, ...exact] };
}

/** Both edits touch every tool and every role. */
function policy(size, edited) {
  const numbers = Array.from({ length: size }, (_, n) => n);
  const byTool = (make) => Object.fromEntries(numbers.map((n) => [`tool-${n}`, make(n)]));
  const bulkDelete = (role, n) => ({
    id: `${role}-deletes`,
    match: { role, effect: "delete", reversible: true },
    max_items: 10 + n,
    decision: "approval_required",
  });
  const limit = (n) => ({
    id: `limit-${n}`,
    match: { tool: `tool-${n}` },
    when: "arguments.cost > 5",
    decision: "deny",
  });
  const pin = { pattern_id: "pin", field: "pin", action: edited ? "mask" : "redact" };
  return {
    tools: byTool(tool),
    data_policies: { __global__: { sanitization_rules: [pin] }, ...byTool(dataPolicy) },
    resources: numbers.map((n) => ({ match: `db${n}/ledger`, sensitivity: "high", reversible: false })),
    tasks: { lookup: { effects: ["read"] }, upkeep: {} },
    rules: [...numbers.filter((n) => n % 10 === 0).map(limit), ...ROLES.map(bulkDelete)],
    tier_ttl: { low: edited ? 200 : 300 },
  };
}

/** The median of a few runs of `run`. The builds take turns, so that a busy moment costs them alike. */
async function compare(rounds, run) {
  const runs = BUILDS.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, cli] of BUILDS.entries()) runs[index].push(await run(cli));
  }
  const [own, other] = runs.map((all) => all.sort((a, b) => a.seconds - b.seconds)[Math.floor(rounds / 2)]);
  const row = { "this build (s)": Number(own.seconds.toFixed(2)) };
  if (!other) return row;
  return {
    ...row,
    "the other (s)": Number(other.seconds.toFixed(2)),
    ratio: Number((own.seconds / other.seconds).toFixed(2)),
    ...(own.output !== undefined && { "same output": own.output === other.output }),
  };
}

function command(...args) {
  return (cli) => {
    const started = performance.now();
    const output = execFileSync(process.execPath, [cli, ...args], { env: cleanEnv(), maxBuffer: Infinity });
    return { seconds: (performance.now() - started) / 1000, output: output.toString() };
  };
}

/** Until it listens, with the example policies and a new database. */
async function serve(cli) {
  const started = performance.now();
  const service = await spawnService({ cli, env: { SHIELD_POLICY_DIR: EXAMPLE_POLICIES } });
  const seconds = (performance.now() - started) / 1000;
  await service.stop();
  service.remove();
  return { seconds };
}

async function startRows(rounds) {
  return {
    "--version": await compare(rounds, command("--version")),
    "serve, until ready": await compare(rounds, serve),
  };
}

async function policyRows() {
  const dir = tempDir();
  try {
    const [before, after] = [false, true].map((edited) => {
      const path = join(dir, `${edited ? "after" : "before"}.yaml`);
      writeDocument(path, stringify(policy(TOOLS, edited), { aliasDuplicateObjects: false }));
      return path;
    });
    return {
      [`validate, ${TOOLS} tools`]: await compare(1, command("validate", before)),
      [`matrix, ${TOOLS} tools`]: await compare(1, command("matrix", before)),
      [`diff, ${TOOLS} tools`]: await compare(1, command("diff", before, after)),
    };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

console.table(
  values.starts ? await startRows(Number(values.starts)) : { ...(await startRows(5)), ...(await policyRows()) },
);
