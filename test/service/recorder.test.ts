import { describe, expect, test } from "vitest";
import { Replay } from "../../src/authoring/replay/replay.js";
import { Recorder } from "../../src/service/recorder.js";
import { openDatabase } from "../../src/store/database.js";
import { DATABASES, newDatabaseUrl, sweepAt } from "../support/databases.js";
import { tenantPolicy } from "../support/state.js";

const POLICY = tenantPolicy({ tools: { read: { effect: "read" } } });

function add(recorder, args, tenant = "t") {
  const request = { tenant, subject: "u", tool: "read", arguments: args };
  recorder.add(tenant, (id) => JSON.stringify({ kind: "decide", id, request }));
}

async function open(kind) {
  const database = await openDatabase(await newDatabaseUrl(kind));
  const drops = [];
  const recorder = new Recorder(database, (tenant) => drops.push(tenant));
  async function list(range) {
    const { records, cursor } = await recorder.list({ tenant: "t", limit: 5000, maxBytes: Infinity, ...range });
    return { records: records.map((text) => JSON.parse(text)), cursor };
  }
  return { database, recorder, drops, list };
}

describe.each(DATABASES)("on %s", (kind) => {
  test("requests of one millisecond keep their order, pages keep to their size, and the sweep ends them", async () => {
    const { database, recorder, list } = await open(kind);
    const numbers = [...Array(600).keys()];
    for (const n of numbers) add(recorder, { n, text: "\0" });
    expect(await recorder.close()).toBe(0);
    const listed = async (range) => (await list(range)).records.map(({ request }) => request.arguments.n);
    expect(await listed()).toEqual(numbers);
    expect(await listed({ maxBytes: 1 })).toEqual([0]);
    expect(await listed({ limit: 2, newest: true })).toEqual([598, 599]);
    await sweepAt(database, Date.now() + 86_340_000, 1);
    expect(await listed()).toHaveLength(600);
    await sweepAt(database, Date.now() + 86_401_000, 1);
    expect(await listed()).toEqual([]);
    await database.close();
  });
});

test("requests past the queue's limit are counted, and a replay reports them as not judged", async () => {
  const { database, recorder, drops, list } = await open("sqlite");
  const text = "x".repeat(4 * 1024 * 1024);
  for (let n = 0; n < 8; n++) add(recorder, { text }, "large");
  for (let n = 0; n < 3; n++) add(recorder, {});
  expect(drops).toEqual(["t", "t", "t"]);
  await recorder.close();
  const replay = new Replay(POLICY);
  for (const record of (await list()).records) replay.add(record);
  expect(replay.tally.report()).toMatchObject({
    replayed: 0,
    skipped: 3,
    not_judged: [{ cause: "dropped", count: 3 }],
  });
  await database.close();
});
