import { randomUUID } from "node:crypto";
import { afterAll, afterEach, beforeAll, vi } from "vitest";
import { ShieldClient } from "../../src/client/index.js";
import { startService } from "../support/service.js";
import { startRelay } from "./relay.js";

const prose = (rules) => ({ role_policies: [{ role: "*", action: "allow", ...rules }] });
const remove = { effect: "delete", reversible: true, count: { items: ["ids"] } };
const page = { effect: "read", count: { limit: "limit" } };

const POLICY = {
  data_policies: {
    profile: {
      sanitization_rules: [
        { pattern_id: "passport", regex: "P\\d{7}" },
        { pattern_id: "pin", field: "pin", action: "block" },
      ],
    },
    report: {
      sanitization_rules: [{ pattern_id: "passport", regex: "P\\d{7}" }],
      ...prose({ input_rules: ["No names"], output_rules: ["No salaries"] }),
    },
    summary: prose({ output_rules: ["No salaries"] }),
    judged_remove: prose({ input_rules: ["No names"] }),
    judged_page: prose({ input_rules: ["No names"] }),
  },
  tools: {
    "*": { effect: "read" },
    remove,
    judged_remove: remove,
    own_remove: remove,
    page,
    judged_page: page,
    transfer: { effect: "execute", audience: "bank" },
  },
  rules: [
    { id: "pages", match: { tool: "*page" }, max_items: 3, clamp: true, decision: "allow" },
    { id: "own", match: { tool: "own_remove" }, decision: "approval_required", confirm: true },
    { id: "transfers", match: { tool: "transfer" }, decision: "allow" },
    { id: "forbidden", when: "has(arguments.forbidden) || has(context.forbidden)", decision: "deny" },
  ],
  budgets: [{ id: "one", match: { tool: "metered" }, per: "subject", max_items: 1, window_seconds: 3600 }],
};

/** A real service behind a relay, for the file's tests. Each guarded tool has a subject of its own. */
export function useGuards() {
  const parts = {
    tool(tool, options = {}, result = () => "done") {
      const handler = vi.fn(result);
      const who = { tenant: "shop", subject: randomUUID(), role: "user" };
      const { url = parts.relay.url, timeoutMs = 30_000, ...rest } = options;
      const client = new ShieldClient({ url, key: "key-gateway", timeoutMs });
      return { handler, who, call: client.guard(handler, { tool, caller: () => who, ...rest }) };
    },
    /** An `onApproval` that gives the verdict. */
    verdict: (action) => async (approval) => {
      const { action_digest } = await parts.manager.getApproval(approval.id);
      await parts.manager[action](approval.id, { action_digest });
    },
  };
  beforeAll(async () => {
    const keys = [
      { name: "gateway", scopes: ["decide"] },
      { name: "manager", scopes: ["approve", "audit"] },
    ];
    parts.service = await startService({ policies: { "shop.json": POLICY }, keys });
    parts.relay = await startRelay(parts.service);
    parts.manager = new ShieldClient({ url: parts.service.url, key: "key-manager", timeoutMs: 30_000 });
  });
  afterEach(() => {
    parts.relay.reset();
    vi.restoreAllMocks();
  });
  afterAll(async () => {
    parts.relay.close();
    await parts.service.stop();
  });
  return parts;
}
