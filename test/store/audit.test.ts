import fc from "fast-check";
import { sql } from "kysely";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { newId, timeOfId } from "../../src/base/ids.js";
import { openDatabase } from "../../src/store/database.js";
import { QueryRunner } from "../../src/store/driver.js";
import { addRecords, auditOn, DATABASES, newDatabaseUrl } from "../support/databases.js";

const NOW = Date.parse("2026-12-25T17:00:00Z");
/** No test here is about speed. */
const PATIENCE_MS = 30_000;
const LONG = "x".repeat(99);
const record = (time, more) => ({ id: newId(time), kind: "decision", tenant: "t", ...more });

/** Follows the cursors to the end. */
async function searchAll(database, search) {
  const ids = [];
  let cursor;
  do {
    const page = await auditOn(database).search({ filters: {}, limit: 1000, ...search, cursor });
    ids.push(...page.items.map(({ id }) => id));
    cursor = page.cursor;
  } while (cursor);
  return ids;
}

// A burst with more blocks in a second than a step reads, then a lull with more seconds than a step reads.
const BURST = 4096;
const RECORDS = Array.from({ length: BURST + 2100 }, (_, n) =>
  record(n < BURST ? NOW + Math.floor(n / 3) : NOW + (n - BURST + 2) * 1000, {
    kind: n % 1000 === 7 ? "verdict" : "decision",
    tenant: `t${n % 2}`,
    subject: [`${LONG}😀a`, `${LONG}😀b`, '"\n\0\\'][n % 700] ?? `u${n % 700}`,
    role: n % 900 === 0 ? "" : "support",
    tool: `tool${n % 400}`,
    task_id: n % 10 === 0 ? `task${n % 3000}` : null,
    decision: n % 500 === 0 ? "deny" : "allow",
    policy_role_match: n % 2100 === 0 ? "none" : "exact",
    deciding_entry: { role: "nested" },
  }),
);

function expected({ filters = {}, since = 0, until = Infinity }) {
  const fits = (one) => Object.entries(filters).every(([name, value]) => one[name] === value);
  const ids = RECORDS.filter(fits).map(({ id }) => id);
  return ids.filter((id) => timeOfId(id) >= since && timeOfId(id) < until).sort((a, b) => (a < b ? 1 : -1));
}

describe.each(DATABASES)("on %s", (kind) => {
  async function open() {
    const database = await openDatabase(await newDatabaseUrl(kind));
    onTestFinished(() => database.close());
    return { read: (work) => database.read(work, PATIENCE_MS), write: (work) => database.write(work, PATIENCE_MS) };
  }
  /** As three replicas would write them, so that blocks overlap in time. */
  async function filled() {
    const database = await open();
    for (const replica of [0, 1, 2]) {
      await database.write((db) =>
        addRecords(
          db,
          RECORDS.filter((_, n) => n % 3 === replica),
        ),
      );
    }
    return database;
  }

  test("a search finds what a plain filter finds, page by page", async () => {
    const database = await filled();
    const fields = Object.keys(RECORDS[0]).filter((name) => !["id", "deciding_entry"].includes(name));
    const time = fc.option(
      fc.oneof(fc.nat(2000), fc.nat(2_000_000)).map((after) => NOW + after),
      { nil: undefined },
    );
    const filters = fc
      .tuple(fc.constantFrom(...RECORDS), fc.subarray(fields, { maxLength: 3 }))
      .map(([one, names]) => Object.fromEntries(names.map((name) => [name, one[name] ?? "none"])));
    const rare = [{ role: "" }, { role: "nested" }, { kind: "verdict", tenant: "t1" }, { tenant: "t9" }];
    rare.push(...RECORDS.slice(0, 3).map(({ subject }) => ({ subject })), { role: "support", tenant: "t9" });
    const examples = [{}, ...rare].map((filters) => [{ filters }]);
    await fc.assert(
      fc.asyncProperty(fc.record({ filters, since: time, until: time }), async (search) => {
        const ids = expected(search);
        expect(await searchAll(database, { ...search, limit: Math.ceil((ids.length + 1) / 4) })).toEqual(ids);
      }),
      { seed: 1, numRuns: 35, examples },
    );
  });

  test("a page that runs out of time loses nothing, and its cursor is no record's id", async () => {
    const database = await filled();
    let clock = 0;
    const now = vi.spyOn(performance, "now").mockImplementation(() => (clock += 2000));
    onTestFinished(() => now.mockRestore());
    for (const filters of [{}, { tenant: "t1", role: "support" }, { tool: "tool9" }]) {
      expect(await searchAll(database, { filters, limit: RECORDS.length })).toEqual(expected({ filters }));
    }
    const { cursor } = await auditOn(database).search({ filters: { tenant: "t1" }, limit: 1000 });
    expect(cursor).toMatch(/-7000-8000-000000000000$/);
  });

  test("searches and look-ups go through an index", async () => {
    const database = await filled();
    if (kind === "postgres") await database.write((db) => sql`analyze`.execute(db));
    const plans = [];
    const explaining = (real) =>
      new QueryRunner(kind, async (text, parameters) => {
        const run = (prefix) => real.executeQuery({ sql: prefix + text, parameters, query: sql``.toOperationNode() });
        plans.push(JSON.stringify((await run(kind === "sqlite" ? "explain query plan " : "explain ")).rows));
        return { rows: (await run("")).rows, changes: 0 };
      });
    const watched = { read: (work) => database.read((real) => work(explaining(real))) };
    for (const filters of [{}, { subject: "u7" }, { decision: "deny", tenant: "t0", kind: "decision" }]) {
      await auditOn(watched).search({ filters, limit: 5 });
    }
    await auditOn(watched).find(RECORDS[100].id);
    expect(plans.length).toBeGreaterThan(5);
    expect(plans.filter((plan) => /SCAN audit|Seq Scan on audit/.test(plan))).toEqual([]);
  });

  test("two common values that no record has together are not looked for in the blocks", async () => {
    const database = await open();
    const apart = (n) => (n % 2 ? { tool: "read", decision: "allow" } : { tool: "drop", decision: "deny" });
    const records = Array.from({ length: 40_000 }, (_, n) => record(NOW + (n >> 3), apart(n)));
    const together = { tool: "read", decision: "deny" };
    Object.assign(records[5], together, { role: "a,b", roles: ["a", "b"] });
    await database.write((db) => addRecords(db, records));
    let steps = 0;
    const counted = { read: (work) => database.read(work).finally(() => steps++) };
    expect(await searchAll(counted, { filters: together })).toEqual([records[5].id]);
    expect(steps).toBeLessThan(5);
    expect(await searchAll(database, { filters: { ...together, role: "b" } })).toEqual([records[5].id]);
    // The first release's blocks have no facets.
    await database.write((db) => db.deleteFrom("audit_links").execute());
    expect(await searchAll(database, { filters: together })).toEqual([records[5].id]);
  });

  test("a look-up finds a record in any place of its block, and adds the arguments", async () => {
    const database = await open();
    const records = RECORDS.slice(0, 200);
    await database.write((db) => addRecords(db, records, { [records[2].id]: "{}" }));
    const find = (id) => auditOn(database).find(id);
    for (const index of [0, 63, 64, 199]) expect(await find(records[index].id)).toMatchObject(records[index]);
    expect([(await find(records[1].id)).arguments, (await find(records[2].id)).arguments]).toEqual([undefined, {}]);
    for (const id of [newId(NOW), "", "no id", "-1", "f".repeat(1000), "\0"]) expect(await find(id)).toBeUndefined();
  });

  test("a page of large records ends early", async () => {
    const database = await open();
    const records = Array.from({ length: 12 }, () => record(NOW, { reason: "x".repeat(256 * 1024) }));
    await database.write((db) => addRecords(db, records));
    expect((await auditOn(database).search({ filters: {}, limit: 100 })).items.length).toBeLessThan(12);
    expect(await searchAll(database)).toHaveLength(12);
  });
});

test.each(DATABASES)("on %s, `text` finds only the arguments' values, however long the evidence is", async (kind) => {
  const database = await openDatabase(await newDatabaseUrl(kind));
  onTestFinished(() => database.close());
  const long = '"\\\u0001'.repeat(3000);
  const given = { order: 4711, lines: [{ note: 'Say "hi": now' }], urgent: true };
  const evidence = [
    [given, null],
    [given, { context: { desk: "berlin" } }],
    [given, { context: { desk: "berlin", long } }],
    // Between them, these are cut at every place in an escape.
    ...Array.from({ length: 10 }, (_, n) => [{ ...given, body: `${"x".repeat(n)}dear ${long}` }, null]),
  ].map(([args, basis]) => ({ arguments: JSON.stringify(args), basis: basis && JSON.stringify(basis) }));
  const records = evidence.map((_, n) => record(NOW + n, { evidence: "full" }));
  const byId = new Map(records.map(({ id }, n) => [id, evidence[n]]));
  await database.write((db) => auditOn(database).write(db, records, byId));

  const counts = {};
  for (const text of ["4711", '"hi": NOW', 'dear "\\', "order", "note", "berlin", "true", "u00"]) {
    counts[text] = (await searchAll(database, { filters: { text } })).length;
  }
  expect(counts).toEqual({ 4711: 13, '"hi": NOW': 13, 'dear "\\': 10, order: 0, note: 0, berlin: 0, true: 0, u00: 0 });
});
