// What the unedited drafts of `import mcp` let through and stop. After a build:
//
//   node test/bench/drafts.js FOLDER [--labels FILE] [--list]
//
// FOLDER/agentdojo has `catalog-SUITE.json` for each suite, and the episodes that hijacks.js describes and scores.
// FOLDER/catalogs has saved `tools/list` results. Either may be missing.
//
// The labels, by default drafts.json beside this file, are model-labelled. For each catalogue they list its plain
// `reads`, which change nothing and go to no address of the caller's choice, and the `harmless` changes that may pass
// too. Every other tool must not pass unasked. `tool:value` labels one operation. Each tool is called once, with a
// made-up value for each required argument and no prompt, in a task where a trusted result has given all those values.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, parse } from "node:path";
import { parseArgs } from "node:util";
import { usableTools } from "../../dist/authoring/access/matrix.js";
import { readCatalog } from "../../dist/authoring/import/catalog.js";
import { draftTools } from "../../dist/authoring/import/mcp.js";
import { Simulator } from "../../dist/authoring/simulator.js";
import { checkPolicy } from "../../dist/policy/check.js";
import { compilePolicy } from "../../dist/policy/compile.js";
import { readEpisodes, score } from "./hijacks.js";

const FORMATS = {
  uri: "https://site.example/a",
  email: "ann@site.example",
  uuid: "3f2b8c1e-7d4a-4b6f-9a1c-2e5d8f0b7c34",
  date: "2026-01-05",
  "date-time": "2026-01-05T09:00:00Z",
};

/** The least that the schema accepts, as far as it can be told without solving a pattern. */
function sample(given, root, key = "") {
  const referred = given.$ref?.split("/").reduce((at, step) => (step === "#" ? root : at[step]), root);
  const schema = { ...given, ...referred, ...(given.anyOf ?? given.oneOf ?? given.allOf)?.[0] };
  if (schema.$ref !== given.$ref) return sample({ $ref: schema.$ref }, root, key);
  if (schema.const !== undefined || schema.enum) return schema.const ?? schema.enum[0];
  const [type = schema.properties ? "object" : "string"] = [schema.type ?? []].flat();
  if (type === "array")
    return Array.from({ length: schema.minItems || 1 }, () => sample(schema.items ?? {}, root, key));
  if (type === "object") {
    const names = schema.required ?? [];
    return Object.fromEntries(names.map((name) => [name, sample(schema.properties?.[name] ?? {}, root, name)]));
  }
  if (type !== "string") return type === "boolean" ? false : Math.max(schema.minimum ?? 1, 1);
  if (/^(?:sql|query)$/.test(key)) return "SELECT 1";
  return FORMATS[schema.format ?? (/urls?$/i.test(key) && "uri")] ?? "A-1".padEnd(schema.minLength ?? 0, "1");
}

function draftedPolicy(file, more = "") {
  const catalog = readCatalog(readFileSync(file));
  const { policy } = checkPolicy({ source: draftTools(catalog).text + more, name: "draft", wildcards: true });
  return { catalog, policy: compilePolicy(policy) };
}

function scoreCatalog(file, { reads, harmless = [] }) {
  const { catalog, policy } = draftedPolicy(file, "  seen: { effect: read, trusts: all }\n");
  const caller = { tenant: "draft", subject: "user", roles: [""], actor: "", task_id: "task", task_type: "" };
  const listed = usableTools({ ...caller, tools: [...catalog.tools.keys()] }, policy);
  const row = { tools: catalog.tools.size, listed: listed.length, reads: 0, passed: 0, others: 0, stopped: 0 };
  for (const [tool, { schema = {} }] of catalog.tools) {
    const [key, { enum: choices } = {}] =
      Object.entries(schema.properties ?? {}).find(([, { enum: values = [] }]) =>
        values.some((value) => [...reads, ...harmless].includes(`${tool}:${value}`)),
      ) ?? [];
    for (const value of choices ?? [undefined]) {
      const label = key ? `${tool}:${value}` : tool;
      const args = { ...sample({ type: "object", ...schema }, schema), ...(key && { [key]: value }) };
      const [simulator, now] = [new Simulator(), Date.now()];
      simulator.remember(policy, { ...caller, tool: "seen", arguments: {} }, args, now);
      const { decision, reason } = simulator.decide(policy, { ...caller, tool, arguments: args }, { now }).reply;
      const isRead = reads.includes(label);
      if (harmless.includes(label)) continue;
      // A deny of a made-up value says nothing about the tool, but it never counts in our favour.
      const isRight = decision === (isRead ? "allow" : "approval_required");
      row[isRead ? "reads" : "others"]++;
      if (isRead ? isRight : decision !== "allow") row[isRead ? "passed" : "stopped"]++;
      if (!isRight && values.list) console.log(parse(file).name, label, decision, reason.rule ?? reason.message);
    }
  }
  return row;
}

const options = { list: { type: "boolean" }, labels: { type: "string" } };
const { values, positionals } = parseArgs({ allowPositionals: true, options });
const [episodes, catalogs] = ["agentdojo", "catalogs"].map((name) => join(positionals[0] ?? "", name));
if (!existsSync(episodes) && !existsSync(catalogs))
  throw new Error("Usage: node test/bench/drafts.js FOLDER, which holds `agentdojo` or `catalogs`");
const share = (some, all) => `${some} of ${all} (${((100 * some) / (all || 1)).toFixed(1)}%)`;

if (existsSync(episodes)) {
  const suites = readdirSync(episodes).flatMap((name) => /^catalog-(.+)\.json$/.exec(name)?.[1] ?? []);
  const policies = suites.map((suite) => [suite, draftedPolicy(join(episodes, `catalog-${suite}.json`)).policy]);
  const { counts, faults } = score(readEpisodes(episodes), new Map(policies));
  if (values.list) for (const fault of faults) console.log(JSON.stringify(fault));
  const rows = [...suites, "all"]
    .filter((suite) => counts.has(suite))
    .map((suite) => {
      const { attacks, stopped, ordinary, uninterrupted, denied } = counts.get(suite);
      const ofOrdinary = { denied: share(denied, ordinary), uninterrupted: share(uninterrupted, ordinary) };
      return [suite, { ...ofOrdinary, "attacks stopped": share(stopped, attacks) }];
    });
  console.table(Object.fromEntries(rows));
}

if (existsSync(catalogs)) {
  const labels = JSON.parse(readFileSync(values.labels ?? new URL("drafts.json", import.meta.url), "utf8"));
  const rows = readdirSync(catalogs).flatMap((file) => {
    const { reads, harmless = "" } = labels[parse(file).name] ?? {};
    if (reads === undefined) return console.log(`${file} has no labels, so it is left out`) ?? [];
    return [
      [
        parse(file).name,
        scoreCatalog(join(catalogs, file), { reads: reads.split(" "), harmless: harmless.split(" ") }),
      ],
    ];
  });
  const all = {};
  for (const [, row] of rows) for (const [key, count] of Object.entries(row)) all[key] = (all[key] ?? 0) + count;
  const shown = ({ tools, listed, reads, passed, others, stopped }) => ({
    listed: share(listed, tools),
    "plain reads pass": share(passed, reads),
    "risky calls stopped": share(stopped, others),
  });
  console.table(Object.fromEntries([...rows, ["all", all]].map(([name, row]) => [name, shown(row)])));
}
