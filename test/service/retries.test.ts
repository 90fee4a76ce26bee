import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openDatabase } from "../../src/store/database.js";
import { startProvider } from "../http/gateways/provider.js";
import { atOnce, update } from "../support/calls.js";
import { DATABASES, inspect, newDatabaseUrl, sweepAt } from "../support/databases.js";
import { startService, tempDir, until } from "../support/service.js";
import { openQuietState, settleCall, tenantPolicy, verifyCall } from "../support/state.js";

const tools = {
  free: { effect: "read" },
  page: { effect: "read", count: { limit: "limit" } },
  write: { effect: "write", reversible: true },
  delete: { effect: "delete", reversible: true },
};
const pages = { id: "pages", match: { tool: "page" }, max_items: 1, clamp: true, decision: "allow" };
const budgets = [{ id: "two", match: { tool: ["write", "page"] }, per: "subject", max_items: 2, window_seconds: 3600 }];
const policyWith = (...rules) => tenantPolicy({ tools, budgets, rules: [...rules, pages] });
const POLICY = policyWith();

describe.each(DATABASES)("on %s", (kind) => {
  let url;
  let replicas;
  beforeAll(async () => {
    url = await newDatabaseUrl(kind);
    const keyFile = join(tempDir(), "signing.pem");
    writeFileSync(keyFile, generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }));
    // The two replicas sign with different keys.
    replicas = [await openQuietState({ SHIELD_DATABASE_URL: url })];
    replicas.push(await openQuietState({ SHIELD_DATABASE_URL: url, SHIELD_SIGNING_KEY_FILE: keyFile }));
  });
  afterAll(() => Promise.all(replicas.map((state) => state.close())));

  /** A caller whose requests all have one `call_id`, unless told otherwise. */
  function caller(subject, tool) {
    const callOf = ({ args = {}, tenant = "t" } = {}) => ({ tenant, subject, tool, arguments: args });
    function ask({ at = 0, after = 0, policy = POLICY, args, tenant, ...options } = {}) {
      const given = { keyName: "gateway", callId: subject, issueToken: false, now: Date.now() + after * 1000 };
      return settleCall(replicas[at], policy, callOf({ args, tenant }), { ...given, ...options });
    }
    /** How many more calls the subject's budget takes. It spends them. */
    async function left() {
      const replies = await atOnce(2, () => ask({ callId: undefined, args: { limit: 1 } }));
      return replies.filter(({ decision }) => decision === "allow").length;
    }
    return { ask, left, verify: (token, policy = POLICY) => verifyCall(replicas[1], policy, callOf(), token) };
  }

  test("requests that race on two replicas get one decision, token, charge and record", async () => {
    const { ask, left, verify } = caller("race", "write");
    const replies = await atOnce(12, (n) => ask({ at: n % 2, issueToken: true }));
    expect(replies).toEqual(Array(12).fill({ ...replies[0], decision: "allow", token: expect.stringMatching(/^ey/) }));
    expect(new Set(replies.map(({ token }) => token)).size).toBe(1);
    const records = await replicas[0].audit.search({ filters: { subject: "race" }, limit: 10 });
    expect(records.items).toHaveLength(1);
    expect([await verify(replies[0].token), await verify((await ask()).token)]).toEqual(["valid", "already_used"]);
    expect(await left()).toBe(1);
  });

  test("the retry of the call that emptied a budget is allowed, until the allow expires", async () => {
    const { ask } = caller("last", "write");
    await ask({ callId: undefined });
    const first = await ask();
    expect(await ask({ after: first.ttl_seconds - 10 })).toEqual(first);
    expect((await ask({ after: first.ttl_seconds })).reason.code).toBe("budget_exceeded");
  });

  test("an id is one call's, for one key in one tenant", async () => {
    const { ask } = caller("scope", "write");
    const { decision_id, ttl_seconds } = await ask();
    await expect(ask({ args: { other: true } })).rejects.toMatchObject({ code: "call_id_reused" });
    expect((await ask({ tenant: "other" })).decision).toBe("allow");
    expect((await ask({ keyName: undefined })).decision_id).not.toBe(decision_id);
    expect((await ask({ keyName: "other" })).reason.code).toBe("budget_exceeded");
    const later = { args: { other: true }, after: 3600 + ttl_seconds };
    expect(await ask(later)).toEqual({ ...(await ask(later)), decision: "allow" });
  });

  test("one id goes from pending to allowed, and its approval buys one run", async () => {
    const { ask, verify } = caller("approved", "delete");
    const { approval, action_digest } = await ask();
    expect((await ask({ at: 1 })).approval).toEqual(approval);
    await expect(ask({ args: { other: true } })).rejects.toMatchObject({ code: "call_id_reused" });
    const verdict = { status: "approved", actionDigest: action_digest, comment: null };
    await replicas[0].approvals.decide(approval.id, { tenant: "*" }, verdict);
    const allowed = await ask();
    expect(allowed).toMatchObject({ decision: "allow", approval: { id: approval.id, status: "used" } });
    expect(await verify(allowed.token)).toBe("valid");
    expect(await ask({ at: 1 })).toEqual(allowed);
    expect(await verify(allowed.token)).toBe("already_used");
    expect((await ask({ callId: "another" })).decision).toBe("approval_required");
  });

  test("a retry is told to clamp, even if the first request did not need to", async () => {
    const { ask, left } = caller("clamp", "page");
    const { decision_id } = await ask({ args: { limit: 1 } });
    const retry = await ask({ args: { limit: 500 } });
    expect(retry.decision_id).toBe(decision_id);
    expect(retry.obligations).toContainEqual({ type: "rewrite_arguments", arguments: { limit: 1 } });
    expect(await left()).toBe(1);
  });

  test("a retry gets no more than the policy in force gives", async () => {
    const { ask, verify } = caller("edited", "write");
    const first = await ask({ issueToken: true });
    const edited = policyWith({ id: "other", match: { tool: "free" }, decision: "deny" });
    expect(await ask({ policy: edited })).toEqual(first);
    expect(await verify(first.token, edited)).toBe("policy_changed");
    for (const decision of ["deny", "approval_required"]) {
      expect((await ask({ policy: policyWith({ id: "all", decision }) })).decision).toBe(decision);
    }
  });

  test("a dry run ignores the id, and a decision with no state does not wait", async () => {
    const { ask } = caller("dry", "write");
    await ask({ dryRun: true, args: { other: true } });
    const { decision_id } = await ask({ issueToken: true });
    const dry = await ask({ dryRun: true });
    expect([dry.decision_id === decision_id, dry.token, dry.expires_at]).toEqual([false, undefined, null]);
    expect(caller("dry", "free").ask()).toMatchObject({ decision: "allow" });
  });

  test("a caller who has gone is not charged, and the rest of its batch is", async () => {
    const { ask, left } = caller("gone", "write");
    const ends = await Promise.allSettled(
      [true, true, false].map((gone) => ask({ callId: undefined, hasGone: () => gone })),
    );
    expect(ends.map(({ value, reason }) => value?.decision ?? reason.code)).toEqual([
      "caller_gone",
      "caller_gone",
      "allow",
    ]);
    expect(await left()).toBe(1);
  });

  test("the sweep removes what has expired", async ({ onTestFinished }) => {
    const database = await openDatabase(url);
    onTestFinished(() => database.close());
    await caller("swept", "write").ask();
    const isEmptyAfter = async (ms) => {
      await sweepAt(database, Date.now() + ms, 1);
      return (await inspect(url, "select call_key from kept_decisions")).length === 0;
    };
    expect([await isEmptyAfter(0), await isEmptyAfter(3 * 3_600_000)]).toEqual([false, true]);
  });
});

describe("over HTTP", () => {
  let service;
  let provider;
  beforeAll(async () => {
    provider = await startProvider();
    const issuers = [{ ...provider.entry, tools_ask_for_input: false, handled_obligations: ["sanitize_output"] }];
    service = await startService({ keys: [{ name: "gateway", scopes: ["decide", "metrics"] }], issuers });
  });
  afterAll(() => service.stop().then(provider.close));
  const as = "gateway";

  test("a retry gets the same reply, and another call a 409", async () => {
    const ask = (id, call_id = "c-1") => service.post("/decide", update("http", id, { call_id }), { as });
    const first = await ask(1);
    expect((await ask(1)).body).toEqual({ ...first.body, decision: "allow" });
    expect((await ask(2)).body).toMatchObject({ status: 409, code: "call_id_reused" });
    expect((await ask(2, "")).body).toMatchObject({ status: 400, errors: [{ path: "call_id" }] });
  });

  const call = update("gone", 1);
  const evaluation = {
    subject: { type: "user", id: call.subject, properties: { role: call.role } },
    action: { name: "tools/call", properties: { arguments: call.arguments } },
    resource: { type: "tool", id: call.tool },
    context: { tenant: call.tenant },
  };
  test.each([
    ["/decide", call],
    ["/access/v1/evaluation", evaluation],
    ["/access/v1/evaluations", { evaluations: [evaluation] }],
    [
      "/forward-auth/acme/-",
      { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: call.tool, arguments: call.arguments } },
    ],
  ])("%s commits nothing for a caller who hangs up while the database is busy", async (path, request) => {
    const url = join(service.dir, "data/shield.db");
    const authorization = `Bearer ${path.startsWith("/forward-auth") ? await provider.sign() : "key-gateway"}`;
    expect((await service.post(path, request, { headers: { authorization } })).status).toBe(200);
    const gone = async () => /code="caller_gone".* (\d+)/.exec((await service.get("/metrics", { as })).text)?.[1];
    const [goneBefore, charges] = [await gone(), await inspect(url, "select * from budgets")];
    const database = await openDatabase(url);
    await database.write(async (db) => {
      // The first query takes the lock.
      await db.selectFrom("budgets").selectAll().execute();
      const body = JSON.stringify(request);
      const socket = connect(Number(new URL(service.url).port), "127.0.0.1").resume();
      const headers = `host: localhost\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`;
      socket.write(`POST ${path} HTTP/1.1\r\n${headers}\r\nauthorization: ${authorization}\r\n\r\n${body}`);
      // The service must have read the request before its sender hangs up.
      await service.get("/healthz").then(() => sleep(50));
      await once(socket.end(), "close");
    }, 10_000);
    await database.close();
    await until(async () => (await gone()) !== goneBefore);
    expect(await inspect(url, "select * from budgets")).toEqual(charges);
  });
});
