import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { STORE_TIMEOUT_MS } from "../../src/store/database.js";
import { atOnce, tally } from "../support/calls.js";
import { DATABASES, inspect, newDatabaseUrl } from "../support/databases.js";
import { tempDir } from "../support/service.js";
import { openQuietState, settleCall, tenantPolicy, verifyCall } from "../support/state.js";

// The limits that the manual states.
const [MAX_OPEN_PER_SUBJECT, MAX_OPEN_PER_TENANT, MAX_OPEN_BYTES_PER_TENANT] = [100, 5000, 512 * 1024 * 1024];

const count = { items: ["ids"] };
const tools = {
  read: { effect: "read", count, resource: "{names?}" },
  write: { effect: "write", reversible: true, count },
  delete: { effect: "delete", reversible: true, count },
};
const rules = [{ id: "writes", match: { tool: "write" }, decision: "allow" }];
const budget = (more) => ({ id: "cap", per: "subject", max_items: 3, window_seconds: 60, ...more });
const everyone = { tenant: "*" };
const policyOf = (more) => tenantPolicy({ tools, rules, ...more });

function keyFile(type = "ed25519") {
  const file = join(tempDir(), "signing.pem");
  writeFileSync(file, generateKeyPairSync(type).privateKey.export({ type: "pkcs8", format: "pem" }));
  return file;
}

test("a slow start is not reported as an outage of the database", async ({ onTestFinished }) => {
  const logger = { info: vi.fn(), error: vi.fn() };
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const state = await openQuietState({ SHIELD_DATABASE_URL: join(tempDir(), "shield.db") }, logger);
  vi.advanceTimersByTime(STORE_TIMEOUT_MS);
  vi.useRealTimers();
  await state.close();
  expect(logger.error).not.toHaveBeenCalled();
});

describe.each(DATABASES)("on %s", (kind) => {
  const opened = [];
  afterEach(() => Promise.all(opened.splice(0).map((state) => state.close())));

  async function open(document, env = {}) {
    const url = env.SHIELD_DATABASE_URL ?? (await newDatabaseUrl(kind));
    const state = await openQuietState({ ...env, SHIELD_DATABASE_URL: url });
    opened.push(state);
    const start = Date.now();
    const inForce = policyOf(document);
    const callOf = (tool, { ids = [1], names, ...more }) => ({
      tenant: "t",
      subject: "u",
      tool,
      arguments: { ids, ...(names && { names }) },
      ...more,
    });
    return {
      url,
      state,
      /** `after` is in seconds from the start of the test. */
      ask: (tool, { after = 0, policy = inForce, dryRun, immediate, ...more } = {}) =>
        settleCall(state, policy, callOf(tool, more), { now: start + after * 1000, dryRun, immediate }),
      give: (status, { approval, action_digest }) =>
        state.approvals.decide(approval.id, everyone, { status, actionDigest: action_digest, comment: null }),
      verify: (tool, token, policy = inForce) => verifyCall(state, policy, callOf(tool, {}), token),
      statusOf: async ({ approval }) => (await state.approvals.find(approval.id, everyone)).status,
    };
  }

  test("only a decision that needs state waits", async () => {
    const { ask, state } = await open();
    expect(ask("read")).toMatchObject({ decision: "allow", token: expect.any(String) });
    await expect(ask("write")).resolves.toMatchObject({ decision: "allow" });
    expect(ask("unknown")).toMatchObject({ decision: "deny" });
    const audited = ask("read", { policy: policyOf({ data_policies: { read: { audit_required: true } } }) });
    expect(audited).toBeInstanceOf(Promise);
    expect((await state.audit.find((await audited).decision_id)).arguments).toEqual({ ids: [1] });
    expect(await state.audit.find(ask("read").decision_id)).not.toHaveProperty("arguments");
    expect(await ask("write", { immediate: true })).not.toHaveProperty("token");
  });

  test("a budget's window opens with the first charge", async () => {
    const { ask } = await open({ budgets: [budget()] });
    expect((await ask("write", { ids: [1, 2], after: 10 })).decision).toBe("allow");
    const { reason } = await ask("write", { ids: [1, 2], after: 25 });
    expect(reason).toMatchObject({ code: "budget_exceeded", retry_after_seconds: 45 });
    expect((await ask("write", { after: 30 })).decision).toBe("allow");
    expect((await ask("write", { after: 69.9 })).reason.retry_after_seconds).toBe(1);
    expect((await ask("write", { ids: [1, 2, 3], after: 70 })).decision).toBe("allow");
    expect((await ask("write", { ids: "all", subject: "new" })).reason.hint).toMatch(/Waiting does not help/);
  });

  test("an allow charges every matching budget or none", async () => {
    const { ask } = await open({ budgets: [budget(), budget({ id: "task", per: "task", max_items: 1 })] });
    const budgets = [];
    for (const task_id of "aaabcd") budgets.push((await ask("write", { task_id })).reason.budget);
    expect(budgets).toEqual([undefined, "task", "task", undefined, undefined, "cap"]);
  });

  test("calls with no actor share a bucket, and a task's bucket is its subject's", async () => {
    const { ask } = await open({ budgets: [budget({ per: "actor", max_items: 1 })] });
    const policy = policyOf({ budgets: [budget({ per: "task", max_items: 1 })] });
    const calls = [{ subject: "a" }, { subject: "b" }, { actor: "x" }];
    calls.push(...["a", "b", "b"].map((subject) => ({ policy, subject, task_id: "same" })));
    const decisions = [];
    for (const call of calls) decisions.push((await ask("write", call)).decision);
    expect(decisions).toEqual(["allow", "deny", "allow", "allow", "allow", "deny"]);
  });

  test("a call over a cap opens no approval and uses none up", async () => {
    const { ask, give, statusOf, state } = await open({ budgets: [budget({ max_items: 1 })] });
    const asked = await ask("delete");
    await give("approved", asked);
    expect((await ask("write")).decision).toBe("allow");
    for (const ids of [[1], [2]]) expect((await ask("delete", { ids })).reason.code).toBe("budget_exceeded");
    expect((await state.approvals.list({ limit: 10 })).approvals).toHaveLength(1);
    expect(await statusOf(asked)).toBe("approved");
    expect((await ask("delete", { after: 61 })).reason.code).toBe("approved");
    expect((await ask("write", { after: 62 })).reason.code).toBe("budget_exceeded");
  });

  test("a dry run reads state and changes none", async () => {
    const { ask, give, statusOf, state } = await open({ budgets: [budget({ max_items: 1 })] });
    const dryRun = true;
    expect(await ask("delete", { dryRun })).not.toHaveProperty("approval");
    const asked = await ask("delete");
    await give("approved", asked);
    for (const tool of ["delete", "delete", "write", "write"]) {
      const reply = await ask(tool, { dryRun });
      expect(reply).toMatchObject({ decision: "allow", expires_at: null });
      expect(reply).not.toHaveProperty("token");
    }
    expect(await statusOf(asked)).toBe("approved");
    await ask("write");
    expect(await ask("write", { dryRun })).toMatchObject({ decision: "deny", expires_at: null });
    expect((await state.audit.search({ filters: { kind: "decision" }, limit: 10 })).items).toHaveLength(2);
  });

  test("approvals and rejections run out", async () => {
    const { ask, give, statusOf, state } = await open({}, { SHIELD_APPROVAL_TTL_SECONDS: "100" });
    const stale = await ask("delete", { ids: [0], after: -100 });
    await expect(give("approved", stale)).rejects.toMatchObject({ code: "approval_settled" });
    const listed = async (status) => (await state.approvals.list({ status, limit: 10 })).approvals.length;
    expect([await listed("pending"), await listed("expired")]).toEqual([0, 1]);

    for (const [status, then] of Object.entries({ approved: "expired", rejected: "rejected" })) {
      const asked = await ask("delete", { subject: status });
      await give(status, asked);
      expect((await ask("delete", { subject: status, after: 100 })).approval.status).toBe("pending");
      expect(await statusOf(asked)).toBe(then);
    }
  });

  test("an approval holds only while the policy still asks for it and the facts are the same", async () => {
    const { ask, give, statusOf } = await open();
    const asked = await ask("delete");
    await give("approved", asked);
    expect(ask("delete", { policy: policyOf({ rules: [{ id: "no", decision: "deny" }] }) }).decision).toBe("deny");
    const policy = policyOf({ tools: { delete: { ...tools.delete, sensitivity: "high" } } });
    const again = await ask("delete", { policy });
    expect([again.approval.status, await statusOf(asked)]).toEqual(["pending", "expired"]);
    await give("approved", again);
    const edited = policyOf({ tools: policy.document.tools, internal_domains: ["a.example"] });
    expect((await ask("delete", { policy: edited })).reason.code).toBe("approved");
  });

  test("open approvals are capped by subject, and by tenant in number and bytes", async () => {
    const { ask, url } = await open();
    const codeOf = (call) =>
      ask("delete", call).then(
        ({ decision }) => decision,
        ({ code }) => code,
      );
    const codes = [];
    for (let from = 0; from < 105; from += 15) codes.push(...(await atOnce(15, (n) => codeOf({ ids: [from + n] }))));
    expect(tally(codes)).toEqual({ approval_required: MAX_OPEN_PER_SUBJECT, too_many_approvals: 5 });
    expect([await codeOf({ ids: [0] }), await codeOf({ subject: "v" })]).toEqual(Array(2).fill("approval_required"));

    await inspect(url, `update approvals set bytes = ${MAX_OPEN_BYTES_PER_TENANT} where subject = 'v'`);
    await expect(ask("delete", { subject: "w" })).rejects.toThrow(/512 MiB/);
    await inspect(url, "delete from approvals where subject = 'v'");
    await inspect(
      url,
      `with recursive copies (n) as (select 2 union all select n + 1 from copies where n < ${MAX_OPEN_PER_TENANT / 100})
      insert into approvals select id || n, tenant, 'x', action_digest, null, facts_digest, status, expires_at,
      requested_by, null, null, null, bytes, detail, arguments from approvals, copies`,
    );
    await expect(ask("delete", { subject: "w" })).rejects.toThrow(/tenant is at the limit of 5000/);
    expect(await codeOf({ subject: "w", after: 900 })).toBe("approval_required");
  });

  test("large calls shorten a page of approvals, and the resources in a record", async () => {
    const { ask, state } = await open();
    for (const letter of "abc") await ask("delete", { ids: [letter.repeat(1_100_000)] });
    const first = await state.approvals.list({ limit: 100 });
    const second = await state.approvals.list({ limit: 100, cursor: first.next_cursor });
    expect([first.approvals.length, second.approvals.length, second.next_cursor]).toEqual([2, 1, null]);

    const names = Array.from({ length: 5000 }, (_, index) => `name-${index}`);
    const { action, resources_omitted } = await state.audit.find(ask("read", { names }).decision_id);
    expect(action.resources.length).toBeLessThan(300);
    expect(action.resources.length + resources_omitted).toBe(5000);
  });

  test("a token ends with its time or its policy, and a read that was charged works once", async () => {
    const { ask, verify } = await open();
    expect(await verify("write", (await ask("write", { after: -120 })).token)).toBe("expired");
    const { token } = await ask("write");
    const policy = policyOf({ budgets: [budget()] });
    expect([await verify("write", token, policy), await verify("write", token)]).toEqual(["policy_changed", "valid"]);
    const read = (await ask("read", { policy })).token;
    expect([await verify("read", read, policy), await verify("read", read, policy)]).toEqual(["valid", "already_used"]);
  });

  test("tokens outlive a change of key, until the old key is removed", async () => {
    const old = await open();
    const env = { SHIELD_DATABASE_URL: old.url, SHIELD_SIGNING_KEY_FILE: keyFile() };
    const { token } = old.ask("read");
    const [{ kid }] = (await old.state.keySet()).keys;
    const rotated = await open({}, env);
    expect(await rotated.verify("read", token)).toBe("valid");
    expect(await old.verify("read", rotated.ask("read").token)).toBe("valid");
    expect((await rotated.state.keySet()).keys).toHaveLength(2);
    expect(await (await open()).verify("read", token)).toBe("bad_token");

    await opened.shift().close();
    await inspect(old.url, `delete from signing_keys where kid = '${kid}'`);
    expect(await (await open({}, env)).verify("read", token)).toBe("bad_token");
  });

  test.runIf(kind === "sqlite")("a signing key that cannot be used stops the start", async () => {
    const junk = join(tempDir(), "junk.pem");
    writeFileSync(junk, "not a key");
    const faults = { [keyFile("ed448")]: "must be Ed25519", [junk]: "not an unencrypted PEM", [`${junk}x`]: "ENOENT" };
    for (const [file, cause] of Object.entries(faults)) {
      await expect(open({}, { SHIELD_SIGNING_KEY_FILE: file })).rejects.toMatchObject({
        faults: [{ path: "SHIELD_SIGNING_KEY_FILE", message: expect.stringContaining(cause) }],
      });
    }
  });
});
