import { type Fault, ShieldError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import { policyVersion } from "../../policy/compile.js";
import { DatabaseSource } from "../../sources/database.js";
import type { Change, Head, StoredPolicy } from "../../store/policies.js";
import type { Service } from "../service.js";
import { unknownTenant } from "./reads.js";

const MAX_WILDCARDS_IN_DETAIL = 3;

export interface Edit extends Pick<Change, "tenant" | "author" | "keyId" | "origin"> {
  ifMatch: string | undefined;
}

interface Save extends Edit {
  /** YAML or JSON. */
  source: Uint8Array;
  dryRun: boolean;
  confirmed: boolean;
}

interface SaveResult {
  created: boolean;
  /** The `ETag` for the next edit: the text's if `If-Match` held one, else the document's. Undefined in a dry run. */
  tag: string | undefined;
  /** A `SavedPolicy`, as JSON text. */
  reply: string;
}

// A policy's `ETag` as JSON is its version. Comments do not change a version, so its `ETag` as text adds the revision.

export function entityTag(version: string, revision?: number): string {
  return revision === undefined ? `"${version}"` : `"${version}.${revision}"`;
}

function versionMismatch(message: string): ShieldError {
  return new ShieldError("version_mismatch", `${message}; read the policy again and redo the edit on that`);
}

/** Throws unless `If-Match` names the current policy. `byText` tells whether it held the text's `ETag`. */
function checkIfMatch(ifMatch: string, current: (StoredPolicy & Head) | undefined): { byText: boolean } {
  if (!current) throw new ShieldError("version_mismatch", "The tenant has no policy; to make one, send no `If-Match`");
  const { canonical, wildcards, version, revision } = current;
  // A proxy that compresses a reply marks its tag as weak, and a shell strips the quotes.
  const tags = ifMatch.split(",").map((tag) => tag.trim().replace(/^(?:W\/)?"(.*)"$/, "$1"));
  const match = (candidate: string): { byText: boolean } | undefined => {
    const byText = tags.includes(`${candidate}.${revision}`);
    return byText || tags.includes(candidate) || ifMatch.trim() === "*" ? { byText } : undefined;
  };
  // The tag may come from a replica with the other value of the wildcard flag.
  const found = match(version) ?? match(policyVersion({ canonical, wildcards: !wildcards }));
  if (!found) throw versionMismatch("The policy has changed since the version in `If-Match`");
  return found;
}

export function writableSource({ policies }: Service): DatabaseSource {
  if (policies instanceof DatabaseSource) return policies;
  const message = "Policies come from files here; edit the file, or run with `SHIELD_POLICY_SOURCE=database`";
  throw new ShieldError("policies_read_only", message);
}

function confirmationRequired(faults: Fault[]): ShieldError {
  const sentences = faults.slice(0, MAX_WILDCARDS_IN_DETAIL).map(({ message }) => message);
  if (faults.length > sentences.length) sentences.push(`\`errors\` lists ${faults.length - sentences.length} more`);
  sentences.push("To save it, add `?confirm_blocking_wildcard=true`");
  return new ShieldError("blocking_wildcard", sentences.join(". "), faults);
}

/** The database accepts the change only if `expected` is still the current revision, so one of two racing edits fails. */
async function commit({ state }: Service, change: Omit<Change, "id">, expected: number | undefined): Promise<number> {
  const revision = await state.policies.swap({ ...change, id: newId(Date.now()) }, expected);
  if (revision === undefined) throw versionMismatch("Another change came first");
  return revision;
}

export async function savePolicy(service: Service, { source, dryRun, confirmed, ...edit }: Save): Promise<SaveResult> {
  const { tenant, ifMatch } = edit;
  const policies = writableSource(service);
  const current = await service.state.policies.current(tenant);
  const byText = ifMatch !== undefined && checkIfMatch(ifMatch, current).byText;

  await policies.catchUp(tenant, current);
  const wildcards = service.settings.SHIELD_WILDCARD_ROLE_POLICY;
  const canonical = policies.tenants().get(tenant)?.loaded?.policy.canonical;
  const inForce = canonical === undefined ? undefined : { tenant, canonical, wildcards };
  const review = await service.workers.run(
    "reviewPolicy",
    { source, name: tenant, wildcards, inForce, dryRun },
    { tenant, queue: "policy save" },
  );
  const { policy, text, blockingFaults, reply } = review;
  if (dryRun) return { created: false, tag: undefined, reply };
  if (current && ifMatch === undefined) {
    throw new ShieldError("version_required", "The tenant has a policy; to replace it, send its `ETag` as `If-Match`");
  }
  if (blockingFaults.length > 0 && !confirmed) throw confirmationRequired(blockingFaults);

  let revision = current?.revision;
  const unchanged = current?.canonical === policy.canonical && (text === null || text === current.source);
  if (!unchanged) {
    // Line numbers are dropped, to match what other replicas report when they load the stored document.
    const warnings = review.warnings.map(({ path, message }) => ({ path, message }));
    const { head } = await policies.change(tenant, async () => {
      const saved = await commit(service, { ...edit, policy, source: text }, current?.revision);
      return { head: { revision: saved, version: policy.version }, check: { policy, warnings, errors: [] } };
    });
    revision = head.revision;
  }
  return { created: !current, tag: entityTag(policy.version, byText ? revision : undefined), reply };
}

export async function removePolicy(service: Service, edit: Edit): Promise<void> {
  const { tenant, ifMatch } = edit;
  await writableSource(service).change(tenant, async () => {
    const current = await service.state.policies.current(tenant);
    if (!current) throw unknownTenant(tenant);
    if (ifMatch !== undefined) checkIfMatch(ifMatch, current);
    await commit(service, { ...edit, policy: undefined }, current.revision);
    return undefined;
  });
}
