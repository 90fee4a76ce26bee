// The slow work on a policy that was sent, which runs on a worker thread: checking it, and comparing it with the policy
// in force or with recorded traffic.
import type { BlockingWildcard, SavedPolicy } from "../../api/policies.js";
import type { RecordedRequest, ReplayReport } from "../../api/replay.js";
import { newBlockingWildcards } from "../../authoring/blocking-wildcards.js";
import { diffPolicies } from "../../authoring/diff/diff.js";
import { Replay } from "../../authoring/replay/replay.js";
import { type Fault, ShieldError } from "../../base/errors.js";
import { MAX_DOCUMENT_BYTES, TOO_LARGE } from "../../base/files.js";
import { isJsonText, isObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import { type ParsedDocument, parseDocumentFile } from "../../base/yaml/document.js";
import { checkDocument, MAX_FAULTS, type PolicyText } from "../../policy/check.js";
import { type CheckedPolicy, compilePolicy } from "../../policy/compile.js";
import type { VersionedPolicy } from "../../store/policies.js";

interface ProposedPolicy extends PolicyText {
  source: Uint8Array;
  inForce: CheckedPolicy | undefined;
  dryRun: boolean;
}

interface Review {
  policy: VersionedPolicy;
  /** The YAML as it was sent. Null for JSON, which has no comments to keep. */
  text: string | null;
  warnings: Fault[];
  /** The wildcards that start to block, each as a fault at its line. */
  blockingFaults: Fault[];
  /** A `SavedPolicy`. Its diff can be large, and JSON text crosses threads far faster than a value. */
  reply: string;
}

function otherTenantFaults({ value, faultAt }: ParsedDocument, tenant: string): Fault[] {
  const named = isObject(value) ? value.tenant_id : undefined;
  if (typeof named !== "string" || named.trim() === tenant) return [];
  return [faultAt(["tenant_id"], `names the tenant ${quote(named)}, but the URL names ${quote(tenant)}`)];
}

function invalidPolicy(faults: Fault[]): ShieldError {
  const shown = faults.length > MAX_FAULTS ? `; these are the first ${MAX_FAULTS} of ${faults.length} faults` : "";
  return new ShieldError("invalid_policy", `The policy is not valid${shown}`, faults.slice(0, MAX_FAULTS));
}

/** Checks a policy that was sent for the tenant `name`. Throws `invalid_policy` if it has errors. */
function checkProposal(
  parsed: ParsedDocument,
  name: string,
  wildcards: boolean,
): { policy: CheckedPolicy; warnings: Fault[] } {
  const check = checkDocument(parsed, name, wildcards);
  const errors = [...otherTenantFaults(parsed, name), ...check.errors];
  if (!check.policy || errors.length > 0) throw invalidPolicy(errors);
  // Otherwise a client could read the policy as JSON but not save that JSON again.
  if (Buffer.byteLength(check.policy.canonical) > MAX_DOCUMENT_BYTES) {
    throw invalidPolicy([{ path: "", message: `written as JSON, ${TOO_LARGE}` }]);
  }
  return { policy: check.policy, warnings: check.warnings };
}

export function reviewPolicy({ source, name, wildcards, inForce, dryRun }: ProposedPolicy): Review {
  const parsed = parseDocumentFile(source);
  const check = checkProposal(parsed, name, wildcards);
  const [from, to] = [inForce && compilePolicy(inForce), compilePolicy(check.policy)];
  const blocking = newBlockingWildcards(from, to).slice(0, MAX_FAULTS);
  const atEntry = ({ data_policy, index, text }: BlockingWildcard): Fault =>
    parsed.faultAt(["data_policies", data_policy, "role_policies", index], text);
  const warnings = check.warnings.slice(0, MAX_FAULTS);
  const reply: SavedPolicy = {
    tenant: name,
    policy_version: to.version,
    warnings,
    blocking_wildcards: blocking,
    starts_enforcing: (from?.observing && !to.observing) || undefined,
    ...(dryRun && { mode: to.observing ? "observe" : "enforce", dry_run: true, diff: diffPolicies(from, to) }),
  };
  const text = new TextDecoder().decode(source);
  return {
    policy: { ...check.policy, version: to.version },
    text: isJsonText(text) ? null : text,
    warnings,
    blockingFaults: blocking.map(atEntry),
    reply: JSON.stringify(reply),
  };
}

/** Calls that are left after this long are not judged, so that a slow draft frees its thread. */
const MAX_REPLAY_MS = 3000;

interface ReplayInput {
  draft: PolicyText;
  records: string[];
  /** Whether the policy in force only observes. */
  observing: boolean;
}

/** Each record is a `RecordedRequest` as JSON. */
export function replayRecords({ draft, records, observing }: ReplayInput): ReplayReport {
  const { policy } = checkProposal(parseDocumentFile(draft.source), draft.name, draft.wildcards);
  const compiled = compilePolicy(policy);
  const replay = new Replay(compiled);
  const deadline = performance.now() + MAX_REPLAY_MS;
  for (const text of records) {
    const record: RecordedRequest = JSON.parse(text);
    if (record.kind !== "dropped" && performance.now() > deadline) {
      if (record.kind === "decide") replay.tally.skip("out_of_time", record.decision_id);
    } else replay.add(record);
  }
  return replay.tally.report(observing && !compiled.observing);
}
