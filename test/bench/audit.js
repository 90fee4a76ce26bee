// The audit at a million records against ten thousand, and decisions during a sweep against decisions at rest.
// Usage: node test/bench/audit.js [sqlite|postgres] [RECORDS] [RECORDS A SECOND]
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { newId } from "../../dist/base/ids.js";
import { startPostgres } from "../support/postgres.js";
import { spawnService, tempDir } from "../support/service.js";
import { fill, quantile, timed } from "./audit-records.js";

const [kind = "sqlite", records = "1000000", rate = "0.25"] = process.argv.slice(2);
const SMALL = 10_000;
const ROUNDS = 25;
const DAY = 86_400_000;
const START = Date.now() - 60 * DAY;
const timeAt = (n) => START + Math.floor((n / rate) * 1000);
const FILLER = "x".repeat(500);

/** Twenty of the oldest records are rare in every way, so that a search with no index would read all the others. */
function rowAt(n) {
  const rare = n < 20;
  return {
    id: newId(timeAt(n)),
    kind: "decision",
    tenant: rare ? "rare" : `tenant-${n % 10}`,
    subject: rare ? "rare" : `user-${(n * 7919) % 5000}`,
    role: rare ? "rare" : `role-${n % 7}`,
    tool: rare ? "rare" : `tool-${n % 53}`,
    task_id: rare ? "rare" : `task-${Math.floor(n / 25)}`,
    decision: rare ? "deny" : "allow",
    policy_role_match: rare ? "none" : "exact",
    policy_version: "0123456789abcdef01234567",
    reason: FILLER,
  };
}

const compare = (name, base, other) =>
  console.log(`${name.padEnd(44)} ${base.toFixed(2)} ms → ${other.toFixed(2)} ms  ×${(other / base).toFixed(2)}`);

async function compareReads([small, large]) {
  const halfway = new Date(timeAt(SMALL / 2)).toISOString();
  const filters = ["tenant", "subject", "role", "tool", "task_id"].map((name) => `${name}=rare`);
  filters.push("decision=deny", "policy_role_match=none", "tenant=tenant-3", `until=${halfway}`, "cursor=ID");
  console.log(`Median of a read at ${SMALL} records → at ${records}`);
  for (const path of ["/decisions/ID", ...filters.map((filter) => `/decisions?limit=20&${filter}`)]) {
    const times = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, { service, middle }] of [small, large].entries()) {
        times[index].push(await timed(() => service.get(path.replace("ID", middle))));
      }
    }
    compare(path.slice(0, 44), quantile(times[0], 0.5), quantile(times[1], 0.5));
  }
}

async function compareDecisions(resting, sweeping) {
  const isSweeping = async () => (await sweeping.get("/decisions?tenant=tenant-3&limit=1")).body.decisions.length > 0;
  const times = { query: [[], []], update: [[], []] };
  for (let round = 0; round < 2000 && (round % 50 > 0 || (await isSweeping())); round++) {
    for (const [op, lists] of Object.entries(times)) {
      const call = { tenant: "acme", subject: `u${round}`, tool: "records", arguments: { op, table: "t", ids: [1] } };
      for (const [index, service] of [resting, sweeping].entries()) {
        lists[index].push(await timed(() => service.post("/decide", call)));
      }
    }
  }
  console.log(`\nA decision at rest → during the sweep (${times.query[0].length} of each)`);
  for (const [name, lists] of Object.entries({ "with no state": times.query, "charging budgets": times.update })) {
    for (const share of lists[0].length > 0 ? [0.5, 0.99] : []) {
      compare(`${name}, p${share * 100}`, ...lists.map((list) => quantile(list, share)));
    }
  }
  while (await isSweeping()) await sleep(500);
}

const dir = tempDir();
const cluster = kind === "postgres" ? await startPostgres({ durable: true }) : undefined;
const services = [];
async function serve(url, env) {
  services.push(await spawnService({ env: { SHIELD_DATABASE_URL: url, ...env } }));
  return services.at(-1);
}
try {
  const sizes = [];
  for (const count of [SMALL, Number(records)]) {
    const url = (await cluster?.createDatabase()) ?? join(dir, `${count}.db`);
    sizes.push({ url, middle: await fill(url, count, rowAt), service: await serve(url) });
  }
  await compareReads(sizes);
  await Promise.all(services.map((service) => service.stop()));
  const resting = await serve(sizes[0].url);
  const sweeping = await serve(sizes[1].url, { SHIELD_AUDIT_RETENTION_DAYS: "1" });
  const started = performance.now();
  await compareDecisions(resting, sweeping);
  console.log(`The sweep removed ${Math.round(records / ((performance.now() - started) / 1000))} records a second`);
} finally {
  for (const service of services) await service.stop().then(service.remove);
  await cluster?.remove();
  rmSync(dir, { recursive: true });
}
