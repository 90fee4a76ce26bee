import { expect, test } from "vitest";
import { DATABASES, inspect, newDatabaseUrl } from "../support/databases.js";
import { openQuietState, settleCall, tenantPolicy } from "../support/state.js";

const policy = tenantPolicy({
  tools: { ship: { effect: "write", reversible: true } },
  budgets: [{ id: "all", per: "subject", max_items: 100, window_seconds: 600 }],
});

test.each(DATABASES)(
  "on %s, a subject is indexed once in a second, though a transaction failed first",
  async (kind) => {
    const url = await newDatabaseUrl(kind);
    const state = await openQuietState({ SHIELD_DATABASE_URL: url });
    const now = Date.now();
    const ship = () => settleCall(state, policy, { tenant: "t", subject: "u", tool: "ship", arguments: {} }, { now });

    await inspect(url, "alter table audit_links rename to away");
    await expect(ship()).rejects.toMatchObject({ code: "store_unavailable" });
    await inspect(url, "alter table away rename to audit_links");
    const ids = [(await ship()).decision_id, (await ship()).decision_id];

    const { items } = await state.audit.search({ filters: { subject: "u" }, limit: 10 });
    expect(items.map(({ id }) => id).sort()).toEqual(ids.sort());
    expect(await inspect(url, "select term from audit_terms where term = 'subject:u'")).toHaveLength(1);
    await state.close();
  },
);
