import { describe, expect, onTestFinished, test, vi } from "vitest";
import { newId } from "../../src/base/ids.js";
import { openDatabase } from "../../src/store/database.js";
import { sweep } from "../../src/store/sweep.js";
import { useToken } from "../../src/store/tokens.js";
import { addRecords, auditRecords, DATABASES, inspect, newDatabaseUrl } from "../support/databases.js";
import { startService, until } from "../support/service.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const NOW = Date.now();
const recordsAged = (...ages) => ages.map((age) => ({ kind: "verdict", id: newId(NOW - age * DAY), tenant: "t" }));

describe.each(DATABASES)("on %s", (kind) => {
  async function open() {
    const url = await newDatabaseUrl(kind);
    const database = await openDatabase(url);
    onTestFinished(database.close);
    const logs = [];
    const log = (level) => (fields, msg) => logs.push({ level, msg, ...fields });
    return {
      url,
      logs,
      write: (work) => database.write(work, 30_000),
      add: (...ages) => database.write((db) => addRecords(db, recordsAged(...ages)), 30_000),
      /** Sweeps at this offset from now, and gives how many records are left. */
      async left(offset, given = {}) {
        await sweep(database, { logger: { info: log("info"), warn: log("warn") }, given, now: NOW + offset });
        return (await auditRecords(url)).length;
      },
    };
  }

  test("a process that was given no retention keeps to the database's, and a sweep logs what it removes", async () => {
    const { url, add, left, logs } = await open();
    const env = { SHIELD_DATABASE_URL: url, SHIELD_AUDIT_RETENTION_DAYS: "365", SHIELD_REQUEST_RETENTION_DAYS: "30" };
    const first = await startService({ policies: {}, env });
    await until(() => first.logs.some(({ msg }) => msg === "retention set")).finally(first.stop);
    await add(400, 200, 20);
    const second = await startService({ policies: {}, env: { SHIELD_DATABASE_URL: url } });
    const line = await until(() => second.logs.find(({ removed }) => removed)).finally(second.stop);
    expect(line).toMatchObject({ removed: { audit: 1 }, retention_days: 365 });
    expect(second.logs.find(({ chain }) => chain).retention_days).toBe(365);

    expect([await left(0), await left(0, { auditDays: 30 })]).toEqual([2, 1]);
    expect(logs[0]).toMatchObject({ level: "warn", msg: "retention changed", audit_days: 30, request_days: 30 });
  });

  test("an upgraded database that outlived the default keeps all until it is given a retention", async () => {
    const [longer, usual] = [await open(), await open()];
    await longer.add(200, 0);
    await usual.add(90.5, 0);
    expect([await longer.left(0), await longer.left(0, { auditDays: 100 }), await usual.left(0)]).toEqual([2, 1, 1]);
  });

  test("starts under a wrong date remove nothing", async () => {
    const { url, add, write, left, logs } = await open();
    await add(89.9, 0);
    await write((db) => useToken(db, "used", NOW + HOUR));
    const offsets = [0, 400 * DAY, 400 * DAY + MINUTE, 402 * DAY, 800 * DAY, -NOW, 2 * HOUR, 5 * DAY, MINUTE];
    for (const offset of offsets) expect(await left(offset), `${offset}`).toBe(2);
    expect(await inspect(url, "select id from used_tokens")).toHaveLength(1);
    expect(logs).toContainEqual(expect.objectContaining({ level: "warn", msg: expect.stringContaining("leapt") }));
  });

  test.for([
    ["a service that was off for a day", [DAY, 2 * DAY - MINUTE], 2 * DAY],
    ["a machine that was off for a year", [365 * DAY, 371 * DAY], 372 * DAY],
    ["a job that runs once a week", [7 * DAY], 14 * DAY],
  ])("the sweep catches up with %s", async ([, doubted, believed]) => {
    const { add, left } = await open();
    await add(89.5);
    for (const offset of [0, ...doubted]) expect(await left(offset)).toBe(1);
    expect(await left(believed)).toBe(0);
  });

  test.for([
    ["a year", 365 * DAY, []],
    ["ten minutes", 10 * MINUTE, ["deny"]],
  ])("a budget charged under a clock that is %s fast refills within one window", async ([, fastBy, atOnce]) => {
    const policy = {
      tools: { send: { effect: "write", reversible: true, count: 1 } },
      budgets: [{ id: "cap", max_items: 1, per: "subject", window_seconds: 60 }],
    };
    const options = { policies: { "t.json": policy }, env: { SHIELD_DATABASE_URL: await newDatabaseUrl(kind) } };
    const call = { tenant: "t", subject: "u", tool: "send", arguments: {} };
    const decide = async (service) => (await service.post("/decide", call)).body.decision;
    vi.useFakeTimers({ toFake: ["Date"], now: NOW + fastBy, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    const fast = await startService(options);
    expect([await decide(fast), await decide(fast)]).toEqual(["allow", "deny"]);
    await fast.stop();

    vi.setSystemTime(NOW);
    const right = await startService(options);
    onTestFinished(right.stop);
    const seen = `select 1 from retention where seen_at < ${NOW + MINUTE}`;
    await until(async () => (await inspect(options.env.SHIELD_DATABASE_URL, seen)).length);
    for (const decision of atOnce) expect(await decide(right)).toBe(decision);
    vi.setSystemTime(Date.now() + MINUTE);
    expect([await decide(right), await decide(right)]).toEqual(["allow", "deny"]);
  });
});
