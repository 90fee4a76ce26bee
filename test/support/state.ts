import { pino } from "pino";
import { Registry } from "prom-client";
import { expect } from "vitest";
import { toCall } from "../../src/api/requests.js";
import { decide } from "../../src/engine/decide.js";
import { checkPolicy } from "../../src/policy/check.js";
import { compilePolicy } from "../../src/policy/compile.js";
import { readSettings } from "../../src/service/settings.js";
import { openState } from "../../src/service/state.js";
import { Workers } from "../../src/service/workers/pool.js";

// State with the engine in front of it and no HTTP, so that a test can choose each decision's time.

export function openQuietState(env, logger = pino({ level: "silent" })) {
  return openState({ settings: readSettings(env), logger, registry: new Registry(), workers: new Workers() });
}

/** The policy of the tenant `t`. */
export function tenantPolicy(document) {
  const { policy, errors } = checkPolicy({ name: "t", source: Buffer.from(JSON.stringify(document)), wildcards: true });
  expect(errors).toEqual([]);
  return compilePolicy(policy);
}

export function settleCall(state, policy, request, { now = Date.now(), dryRun = false, immediate = false } = {}) {
  const outcome = decide(policy, toCall(request, true));
  const options = { dryRun, issueToken: true, meets: immediate ? () => true : undefined };
  return state.commit(policy, outcome, options, now);
}

/** `valid`, or the code of the reason. */
export async function verifyCall(state, policy, request, token) {
  return (await state.verify({ call: toCall(request, true), token, policy })).reason?.code ?? "valid";
}
