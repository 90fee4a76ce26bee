import { execFile } from "node:child_process";
import { join } from "node:path";
import { parseArgs, promisify } from "node:util";
import { ROOT, send } from "../../support/service.js";

const CONNECTIONS = 32;
let runs = 0;

export function exitWith(message) {
  console.error(message);
  process.exit(2);
}

const options = {
  rounds: { type: "string", default: "7" },
  seconds: { type: "string", default: "5" },
  "warm-up": { type: "string", default: "10" },
};
export const { values, positionals } = parseArgs({ allowPositionals: true, options });
for (const [name, value] of Object.entries(values)) {
  if (!/^[1-9]\d*$/.test(value)) exitWith(`--${name} takes a whole number above 0`);
}
/** How many rounds a race has, and the seconds of each round and of the warm-up. */
export const TIMING = {
  rounds: Number(values.rounds),
  seconds: Number(values.seconds),
  warmUp: Number(values["warm-up"]),
};

/** One call, with its placeholders filled in. */
export async function ask({ url, path, bodyOf }, call) {
  const reply = await send(url, "POST", path, JSON.stringify(bodyOf(call)).replace(/#[a-z]+/g, "0"), { as: "bench" });
  if (reply.status !== 200) throw new Error(`${url} answered ${reply.status}: ${reply.text}`);
  return reply.body;
}

/** Runs wrk on core 1, and gives the rate per second and the p99 in milliseconds. Any failed request is an error. */
export async function load({ server, calls, tenants = 1, tools = 1 }, seconds) {
  const script = join(ROOT, "test/bench/peers/load.lua");
  const wrk = [
    "wrk",
    "-t1",
    `-c${CONNECTIONS}`,
    `-d${seconds}s`,
    "--timeout=5s",
    "-s",
    script,
    server.url + server.path,
  ];
  const args = [++runs * 1e8, tenants, tools, ...calls.map((call) => JSON.stringify(server.bodyOf(call)))];
  const { stdout } = await promisify(execFile)("taskset", ["-c", "1", ...wrk, "--", ...args]);
  const result = JSON.parse(stdout.trim().split("\n").at(-1));
  if (result.errors > 0) throw new Error(`${result.errors} requests to ${server.url} failed`);
  await server.settle?.();
  return result;
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** Interleaved rounds after a warm-up. Prints each entry's medians, and `ratioOf(its round, the first entry's)`. */
export async function race(entries, ratioName, ratioOf, timing = TIMING) {
  const names = Object.keys(entries);
  const rounds = [];
  for (const name of names) await load(entries[name], timing.warmUp);
  for (let round = 0; round < timing.rounds; round++) {
    rounds.push({});
    for (const name of round % 2 ? names.toReversed() : names)
      rounds[round][name] = await load(entries[name], timing.seconds);
  }
  const rows = names.map((name) => {
    const ratios = rounds.map((round) => ratioOf(round[name].rate, round[names[0]].rate));
    const spread = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
    const row = {
      "requests/s": Math.round(median(rounds.map((round) => round[name].rate))),
      "p99 ms": Number(median(rounds.map((round) => round[name].p99)).toFixed(1)),
      [ratioName]: `${median(ratios).toFixed(2)} (${spread})`,
    };
    return [name, row];
  });
  console.table(Object.fromEntries(rows));
}
