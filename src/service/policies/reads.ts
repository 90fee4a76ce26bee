import type { MatrixQuery } from "../../api/access.js";
import type { PolicyHistory } from "../../api/policies.js";
import type { ReplayReport } from "../../api/replay.js";
import { ShieldError } from "../../base/errors.js";
import { quote } from "../../base/text.js";
import { policyVersion } from "../../policy/compile.js";
import { DatabaseSource } from "../../sources/database.js";
import { policyOf } from "../../sources/source.js";
import type { RequestRange } from "../../store/recorded-requests.js";
import type { Service } from "../service.js";

const queue = "policy read";

export interface FoundPolicy {
  version: string;
  canonical: string;
  /** The author's own text, with its comments, if it was kept. */
  text: string | Uint8Array | null;
  /** Set only for the current policy in the database. */
  revision?: number;
}

export function unknownTenant(tenant: string): ShieldError {
  return new ShieldError("unknown_tenant", `There is no policy for the tenant ${quote(tenant)}`);
}

/** Reads the database, if that is the source, so that an edit starts from the newest save of any replica. */
export async function currentPolicy(service: Service, tenant: string): Promise<FoundPolicy | undefined> {
  if (!(service.policies instanceof DatabaseSource)) {
    const loaded = service.policies.tenants().get(tenant)?.loaded;
    return loaded && { version: loaded.policy.version, canonical: loaded.policy.canonical, text: loaded.text ?? null };
  }
  const stored = await service.state.policies.current(tenant);
  if (!stored) return undefined;
  const { canonical, source: text, revision } = stored;
  const wildcards = service.settings.SHIELD_WILDCARD_ROLE_POLICY;
  const version = stored.wildcards === wildcards ? stored.version : policyVersion({ canonical, wildcards });
  return { version, canonical, text, revision };
}

export async function policyAt(service: Service, tenant: string, version: string): Promise<FoundPolicy> {
  // The version in force may not be stored: files are recorded in the background, and the wildcard flag may have changed.
  if (service.policies.tenants().get(tenant)?.loaded?.policy.version === version) {
    const current = await currentPolicy(service, tenant);
    if (current?.version === version) return { ...current, revision: undefined };
  }
  const stored = await service.state.policies.version(tenant, version);
  if (!stored) {
    const hint = "give a whole `policy_version` from its history, or read a revision number at `/revisions/`";
    throw new ShieldError("not_found", `The tenant ${quote(tenant)} has no version ${quote(version)}; ${hint}`);
  }
  return { version, canonical: stored.canonical, text: stored.source };
}

export async function policyAtRevision({ state }: Service, tenant: string, revision: number): Promise<FoundPolicy> {
  const stored = await state.policies.revision(tenant, revision);
  if (!stored) {
    const hint = "give a `revision` from its history that is not a removal";
    throw new ShieldError("not_found", `The tenant ${quote(tenant)} has no policy at revision ${revision}; ${hint}`);
  }
  return { version: stored.version, canonical: stored.canonical, text: stored.source };
}

export async function policyYaml(
  { workers }: Service,
  tenant: string,
  found: FoundPolicy,
): Promise<string | Uint8Array> {
  return found.text ?? workers.run("jsonToYaml", found.canonical, { tenant, queue });
}

/** An `AccessMatrix`, as JSON text. */
export function matrixJson({ workers, policies }: Service, tenant: string, query: MatrixQuery): Promise<string> {
  return workers.run("accessMatrix", query, { tenant, queue, policy: policyOf(policies, tenant) });
}

export async function policyHistory(
  { state, policies }: Service,
  tenant: string,
  limit: number,
  before: number | undefined,
): Promise<PolicyHistory> {
  const entries = await state.policies.history(tenant, limit + 1, before);
  if (entries.length === 0 && before === undefined && !policies.tenants().has(tenant)) throw unknownTenant(tenant);
  const versions = entries.slice(0, limit).map(({ revision, version, author, changed_at }) => ({
    revision,
    policy_version: version,
    author,
    changed_at: new Date(changed_at).toISOString(),
  }));
  return { versions, next_cursor: entries.length > limit ? String(versions.at(-1)?.revision) : null };
}

const MAX_REPLAYED = 10_000;
const MAX_REPLAYED_BYTES = 8 * 1024 * 1024;

/** Replays a bounded number of the newest requests, on a worker thread. Throws `invalid_policy` if the draft has errors. */
export async function replayNewest(
  { state, workers, settings, policies }: Service,
  source: Uint8Array,
  range: Pick<RequestRange, "tenant" | "since" | "until">,
): Promise<ReplayReport> {
  const { tenant } = range;
  const page = await state.requests.list({ ...range, limit: MAX_REPLAYED, maxBytes: MAX_REPLAYED_BYTES, newest: true });
  const draft = { source, name: tenant, wildcards: settings.SHIELD_WILDCARD_ROLE_POLICY };
  const observing = policies.tenants().get(tenant)?.loaded?.policy.observing === true;
  const report = await workers.run("replay", { draft, records: page.records, observing }, { tenant, queue: "replay" });
  return page.cursor === null ? report : { ...report, cut_at: JSON.parse(page.records[0] as string).time };
}
