import type { RememberReply } from "../../api/remember.js";
import { ShieldError } from "../../base/errors.js";
import { jsonText } from "../../base/json-slices.js";
import { isLarge } from "../../base/large.js";
import type { Call } from "../../engine/call.js";
import { memoryFull } from "../../engine/history/reader.js";
import { type Extraction, extractValues, type Wanted, wantedOfResult } from "../../engine/history/remember.js";
import { type Obligation, Refusal } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { policyOf } from "../../sources/source.js";
import { rememberRecord } from "../recorder.js";
import type { Service } from "../service.js";
import { hasManyValues } from "../workers/cost.js";

function wantedOf(policy: CompiledPolicy, call: Call): Wanted {
  try {
    return wantedOfResult(policy, call);
  } catch (error) {
    throw error instanceof Refusal ? new ShieldError("invalid_request", error.reason.message) : error;
  }
}

async function storeValues(
  { state, workers, logger }: Service,
  policy: CompiledPolicy,
  call: Call,
  result: string,
  requestId?: string,
): Promise<RememberReply> {
  const { tenant, tool, task_id } = call;
  const { remembers, trusts } = wantedOf(policy, call);
  if (remembers.length === 0 && !trusts) return { remembered: [], skipped: [], policy_version: policy.version };
  if (!task_id) throw new ShieldError("task_id_required", "The policy remembers this result, so it needs a `task_id`");

  const now = Date.now();
  const { values, trusted, skipped }: Extraction =
    isLarge(result.length, "evaluatedBytes") || hasManyValues(call) || remembers.some(({ costly }) => costly)
      ? await workers.run("extractValues", { call: jsonText(call), result, now }, { tenant, queue: "remember", policy })
      : extractValues(policy, call, JSON.parse(result), now);
  const fitted = await state.tasks.remember(call, values, trusted);
  const remembered = values.map(({ name }) => name);
  const line = { request_id: requestId, tenant, task_id, tool, remembered, skipped, policy_version: policy.version };
  if (!fitted) {
    logger.warn(line, "task memory full");
    throw new ShieldError("task_memory_full", `${memoryFull().reason.message}; start a new task`);
  }
  logger.info(line, "remember");
  return { remembered, skipped, policy_version: policy.version };
}

/** The policy causes these errors, and each would make a gateway withhold the result. */
const POLICY_REFUSALS = ["invalid_request", "task_id_required", "task_memory_full"];

/** Keeps what the policy wants of a result, which is JSON text. It is committed before this returns. */
export async function rememberResult(
  service: Service,
  call: Call,
  result: string,
  requestId?: string,
): Promise<RememberReply> {
  const policy = policyOf(service.policies, call.tenant);
  try {
    return await storeValues(service, policy, call, result, requestId);
  } catch (error) {
    if (!(policy.observing && error instanceof ShieldError && POLICY_REFUSALS.includes(error.code))) throw error;
    const { code, message } = error;
    return { remembered: [], skipped: [], policy_version: policy.version, observed: { code, message } };
  } finally {
    // It is recorded last, as a decision is, so that a replay does not see it before the calls that did not.
    if (policy.recordsRequests && call.task_id !== "") {
      service.state.requests.add(call.tenant, (id) => rememberRecord(id, call, result));
    }
  }
}

/** The `remember` obligation that a decision on this call has, if any. */
export function rememberObligations(policy: CompiledPolicy, call: Call): Obligation[] {
  try {
    const { remembers, trusts } = wantedOfResult(policy, call);
    if (remembers.length > 0) return [{ type: "remember" }];
    return trusts ? [{ type: "remember", optional: true }] : [];
  } catch (error) {
    // A call that names no operation has nothing that could be kept, and `rememberResult` says so.
    if (error instanceof Refusal) return [{ type: "remember" }];
    throw error;
  }
}
