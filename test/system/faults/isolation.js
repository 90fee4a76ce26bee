// One tenant sends something costly, while another tenant's small calls are timed.
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { COSTLY } from "./bad-input.js";
import { bystander, CALL, count, KEYS, keepDoing, MIB, times, withService } from "./load.js";

export const CHEAP_POLICY = { tools: { cheap: { effect: "read", sensitivity: "low", count: 1 } } };
const QUIET_CALL = { tenant: "quiet", subject: "u", tool: "cheap", arguments: {} };
/** With no pause between them, the small calls would take the cores from the work that they are to wait for. */
const PAUSE_MS = 2;

/** The CPU time that a process's main thread has used, where the system says. */
function mainThreadMs({ pid }) {
  const file = `/proc/${pid}/schedstat`;
  return existsSync(file) ? Number.parseInt(readFileSync(file, "utf8"), 10) / 1e6 : Number.NaN;
}

/**
 * Runs each case in turn. Gives its outcome, its time, and the longest wait of the other tenant. `worstBlockMs` is the
 * most CPU time that the main thread used during one such wait, which other programs on the machine affect far less.
 */
export async function besideSmallCalls({ client, service }, cases) {
  for (let warmUp = 0; warmUp < 200; warmUp++) await client.decide(QUIET_CALL);
  const results = {};
  for (const [name, send] of Object.entries(cases)) {
    let [wait, block] = [0, 0];
    const stop = keepDoing(1, async () => {
      const [sentAt, usedBefore] = [performance.now(), mainThreadMs(service.child)];
      const { outcome } = await client.decide(QUIET_CALL);
      if (outcome !== "200 allow") throw new Error(`Beside ${name}, a small call got ${outcome}`);
      wait = Math.max(wait, performance.now() - sentAt);
      block = Math.max(block, mainThreadMs(service.child) - usedBefore);
      await sleep(PAUSE_MS);
    });
    const started = performance.now();
    const { outcome } = await send();
    const tookMs = Math.round(performance.now() - started);
    await stop();
    results[name] = { outcome, tookMs, otherTenantWorstMs: Math.round(wait), worstBlockMs: Math.round(block) };
  }
  return results;
}

export function manyGlobs(globs, names) {
  const tools = {
    read: { effect: "read", count: 1, resource: "{folders}/{files}" },
    send: { effect: "send", destination: "internal", count: 1 },
  };
  const entries = (glob) => times(globs, (index) => ({ match: glob(index), sensitivity: "high" }));
  const within = [...times(globs, (index) => `**/*.ext${index}`), "**/*.txt"];
  const noisy = {
    extensions: { tools, resources: entries((index) => `**/*.ext${index}`) },
    // Every one of these is tested in full, so a fifth of them keeps the run short.
    "no-fixed-end": { tools, resources: entries((index) => `**/*secret${index}*`).slice(0, globs / 5) },
    within: { tools, rules: [{ id: "own", match: { resources_within: within }, decision: "allow" }] },
  };
  const earlier = { resources_within: times(globs / 5, (index) => `**/*secret${index}*`) };
  const after = { tools, rules: [{ id: "no-leak", match: { tool: "send", after: earlier }, decision: "deny" }] };
  const policies = Object.fromEntries(
    Object.entries({ ...noisy, after, quiet: CHEAP_POLICY }).map(([name, one]) => [`${name}.json`, one]),
  );
  // The two lists multiply, so the request itself is small.
  const side = Math.floor(Math.sqrt(names));
  const args = { folders: times(side, (index) => `src/part${index}`), files: times(side, (index) => `f${index}.txt`) };
  return withService({ policies }, (world) => {
    const send = (tenant, task_id, tool = "read") =>
      world.client.decide({ tenant, subject: "u", task_id, tool, arguments: args });
    return besideSmallCalls(world, {
      ...Object.fromEntries(Object.keys(noisy).map((name) => [name, () => send(name)])),
      // The second call is the one whose rule reads the names of the first.
      after: () => send("after", "t").then(() => send("after", "t", "send")),
      "after, with no task": () => send("after"),
    });
  });
}

export function nestedPolicy() {
  const body = Buffer.from(`{"tools":${COSTLY.nesting()}}`);
  return withService({ env: { SHIELD_POLICY_SOURCE: "database" } }, async (world) => {
    const { client } = world;
    await client.ask("PUT", "/policies/quiet", CHEAP_POLICY);
    return besideSmallCalls(world, {
      [`${Math.round(body.length / MIB)} MiB`]: () => client.ask("PUT", "/policies/noisy?dry_run=true", body),
    });
  });
}

/** One key sends as fast as it is answered, far over its `rate_limit`. */
export function limitedKey(rate, connections, seconds) {
  const keys = [...KEYS, { name: "limited", scopes: ["decide"], rate_limit: rate }];
  return withService({ keys }, async ({ client }) => {
    const limited = {};

    const headers = { authorization: "Bearer key-limited" };
    const stop = keepDoing(connections, async () => count(limited, (await client.decide(CALL, headers)).outcome));
    const others = bystander(client);
    await sleep(seconds * 1000);
    await stop();
    return { limited, otherKey: await others() };
  });
}
