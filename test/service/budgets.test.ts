import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { MAX_RESOURCE_NAMES } from "../../src/engine/classify/resources.js";
import { atOnce, tally } from "../support/calls.js";
import { DATABASES, startReplicas } from "../support/databases.js";
import { until, writeDocument } from "../support/service.js";
import { openQuietState, settleCall, tenantPolicy } from "../support/state.js";

const write = { effect: "write", reversible: true };
const document = {
  tools: { refund: write, ship: { ...write, count: { items: "ids" }, resource: "orders/{ids}" } },
  rules: [{ id: "all", decision: "allow" }],
  budgets: [
    { id: "once", match: { tool: "ship" }, per: "resource", max_items: 1 },
    { id: "refunds", match: { tool: "refund" }, per: "subject", sum: "amount", max: 1, over: "approval_required" },
  ].map((budget) => ({ ...budget, window_seconds: 600 })),
};

describe.each(DATABASES)("on %s", (kind) => {
  let replicas;
  let turn = 0;
  beforeAll(async () => {
    replicas = await startReplicas(kind, {
      policies: {
        "t.json": document,
        "own.json": { ...document, confirm: true },
        "edited.json": { ...document, confirm: true },
        "asks.json": { ...document, rules: [{ id: "all", decision: "approval_required" }] },
      },
    });
  });
  afterAll(() => replicas.stop());

  const post = async (path, body) => (await replicas.at(turn++).post(path, body)).body;
  const get = async (path) => (await replicas.at(turn++).get(path)).body;
  const ask = (subject, tool, args, more) => post("/decide", { tenant: "t", subject, tool, arguments: args, ...more });
  const refund = (subject, amount, more) => ask(subject, "refund", { amount }, more);
  const approve = ({ approval, action_digest }, on_behalf_of) =>
    post(`/approvals/${approval.id}/approve`, { action_digest, on_behalf_of });

  test("an approval that was given under the cap does not lift it", async () => {
    const [first, second] = [0.6, 0.7].map((amount) => () => refund("a", amount, { tenant: "asks" }));
    for (const call of [first, second]) await approve(await call());
    expect((await first()).decision).toBe("allow");
    const again = await second();
    expect(again).toMatchObject({ decision: "approval_required", reason: { budget: "refunds" } });
    await approve(again);
    expect((await second()).decision).toBe("allow");
  });

  test("once a budget loses `confirm`, the subject's yes does not lift its cap, whenever it was given", async () => {
    const over = (amount, more) => refund("w", amount, { tenant: "edited", ...more });
    const [answered, open, repeated] = [await over(2), await over(3), await over(4)];
    expect(repeated.approval.confirm).toBe(true);
    expect((await approve(answered, "w")).status).toBe("approved");
    for (const replica of replicas.all) {
      writeDocument(`${replica.policyDir}/edited.json`, document);
      const preview = { tenant: "edited", subject: "w", tool: "refund", arguments: { amount: 0 }, dry_run: true };
      await until(async () => (await replica.post("/decide", preview)).body.policy_version !== open.policy_version);
    }
    expect((await approve(open, "w")).code).toBe("forbidden");
    expect((await over(2)).approval).toMatchObject({ status: "pending" });
    expect((await approve(open, "boss")).status).toBe("approved");
    // The card that offered the subject a say is replaced when its call comes again.
    expect((await over(4)).approval.id).not.toBe(repeated.approval.id);
  });

  test("a call over the cap waits for approval, and is then charged past it", async () => {
    expect(await refund("a", 0.7)).toMatchObject({ decision: "allow", evidence: "summary" });
    const preview = await refund("a", 0.4, { dry_run: true });
    expect([preview.decision, preview.approval]).toEqual(["approval_required", undefined]);

    const waiting = await refund("a", 0.4, { call_id: "c" });
    const message = "The budget `refunds` has 0.3 of its 1 in `amount` left for this subject";
    const reason = { code: "budget_exceeded", budget: "refunds", message };
    expect(waiting).toMatchObject({ reason, obligations: [{ type: "approval" }], evidence: "full" });
    expect(await get(`/approvals/${waiting.approval.id}`)).toMatchObject({ reason, arguments: { amount: 0.4 } });
    expect((await refund("a", 0.3, { dry_run: true })).decision).toBe("allow");
    expect((await approve(waiting, "a")).code).toBe("self_approval");
    await approve(waiting, "boss");

    const allowed = await refund("a", 0.4, { call_id: "c" });
    expect(allowed).toMatchObject({
      decision: "allow",
      reason: { code: "approved", budget: "refunds" },
      obligations: [],
    });
    expect(await refund("a", 0.4, { call_id: "c" })).toEqual(allowed);
    expect(await get(`/decisions/${allowed.decision_id}`)).toMatchObject({ arguments: { amount: 0.4 } });
    expect((await refund("a", 0.01)).decision).toBe("approval_required");
  });

  test("a call within the cap keeps no arguments, and its retry is not over the cap", async () => {
    const first = await refund("b", 1, { call_id: "d" });
    expect(await refund("b", 1, { call_id: "d" })).toEqual(first);
    expect(await get(`/decisions/${first.decision_id}`)).toSatisfy((record) => record.id && !record.arguments);
  });

  test("under the policy's `confirm`, the subject may approve", async () => {
    const waiting = await refund("c", 2, { tenant: "own" });
    expect((await approve(waiting, "c")).status).toBe("approved");
  });

  test("racing calls fill a sum exactly, and open one approval", async () => {
    const replies = await atOnce(30, () => refund("d", 0.1));
    expect(tally(replies.map(({ decision }) => decision))).toEqual({ allow: 10, approval_required: 20 });
    expect(new Set(replies.flatMap(({ approval }) => approval?.id ?? [])).size).toBe(1);
  });

  test("of racing calls that share a resource, one is allowed", async () => {
    const replies = await atOnce(20, (n) => ask(`u${n}`, "ship", { ids: [`own-${n}`, "shared"] }));
    expect(tally(replies.map(({ decision }) => decision))).toEqual({ allow: 1, deny: 19 });
  });

  test("a call may name as many resources as the limit allows", async () => {
    const ids = Array.from({ length: MAX_RESOURCE_NAMES }, (_, index) => index);
    expect((await ask("e", "ship", { ids })).decision).toBe("allow");
    expect((await ask("f", "ship", { ids: ids.slice(-1) })).reason.budget).toBe("once");
  });

  test("AuthZEN reports the approval, and allows the call once it is given", async () => {
    const evaluation = {
      subject: { type: "user", id: "g" },
      action: { name: "tools/call", properties: { arguments: { amount: 2 } } },
      resource: { type: "tool", id: "refund" },
      context: { tenant: "t" },
    };
    const { decision, context } = await post("/access/v1/evaluation", evaluation);
    expect([decision, context.reason.budget]).toEqual([false, "refunds"]);
    await approve(context, "boss");
    expect((await post("/access/v1/evaluation", evaluation)).decision).toBe(true);
  });

  test("a gateway that cannot wait for an approval gets `unenforceable`, and one that asks its user pays", async ({
    onTestFinished,
  }) => {
    const state = await openQuietState({ SHIELD_DATABASE_URL: replicas.url });
    onTestFinished(() => state.close());
    const policy = tenantPolicy({ ...document, confirm: true });
    const commit = (amount, options) =>
      settleCall(state, policy, { tenant: "t", subject: "u", tool: "refund", arguments: { amount } }, options);
    const cannotMeet = ["approval"];
    expect(await commit(2, { cannotMeet })).toMatchObject({ decision: "deny", reason: { code: "unenforceable" } });
    expect((await commit(0.5, { cannotMeet })).decision).toBe("allow");

    const asked = await commit(2, { asksUser: true, callId: "e" });
    expect(asked.reason).toMatchObject({ code: "user_asked", budget: "refunds" });
    expect((await commit(2, { asksUser: true, callId: "e" })).decision_id).toBe(asked.decision_id);
    expect((await commit(0.1, {})).decision).toBe("approval_required");
  });
});
