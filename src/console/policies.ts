import type { AccessMatrix, MatrixQuery } from "../api/access.js";
import type { PolicyList, SavedPolicy } from "../api/policies.js";
import type { ReplayReport } from "../api/replay.js";
import { api, type Query, type Request, send } from "./api.js";
import { useLoad } from "./load.js";
import { useScope } from "./session.js";

const YAML_TYPE = "application/yaml";
/** Checking or comparing a large policy takes a while. */
const timeoutMs = 120_000;

/** Emits `save` when a save from this page has ended. Even one that failed may have changed the policy. */
export const policyEvents = new EventTarget();

export type TenantStatus = PolicyList["policies"][number];

export interface PolicyText {
  text: string;
  /** The ETag of the revision that an edit starts from. Undefined for a new tenant. */
  tag: string | undefined;
}

export function policyPath(tenant: string): string {
  return `/policies/${encodeURIComponent(tenant)}`;
}

export function readMatrix(tenant: string, signal: AbortSignal, query?: MatrixQuery): Promise<AccessMatrix> {
  return api(`${policyPath(tenant)}/matrix`, { query, signal, timeoutMs });
}

/** A policy's tools and roles, to suggest. Only an admin may read them. Anyone can type them, so a failure is not shown. */
export function useNames(tenant: string): { tools: string[]; roles: string[] } | undefined {
  const isAdmin = useScope("admin");
  async function load(signal: AbortSignal) {
    if (!isAdmin) return undefined;
    const { rows, roles } = await readMatrix(tenant, signal);
    return {
      tools: [...new Set(rows.map(({ tool }) => tool))].filter((tool) => tool !== "*"),
      roles: roles.filter((role): role is string => Boolean(role)),
    };
  }
  return useLoad(load, [tenant]).value;
}

/** The policy in force, or an earlier revision, as it was written. */
export async function readText(tenant: string, revision?: number): Promise<PolicyText> {
  const path = policyPath(tenant) + (revision ? `/revisions/${revision}` : "");
  const response = await send(path, { headers: { accept: YAML_TYPE }, timeoutMs });
  // A text area uses only line feeds.
  return { text: (await response.text()).replaceAll("\r\n", "\n"), tag: response.headers.get("etag") ?? undefined };
}

function put({ text, tag }: PolicyText, query: Query): Request {
  const headers = { "content-type": YAML_TYPE, ...(tag && { "if-match": tag }) };
  return { method: "PUT", body: text, headers, query, timeoutMs };
}

export function dryRun(tenant: string, text: string, signal: AbortSignal): Promise<SavedPolicy> {
  return api(policyPath(tenant), { ...put({ text, tag: undefined }, { dry_run: true }), signal });
}

export function replay(tenant: string, text: string, signal: AbortSignal): Promise<ReplayReport> {
  return api(`${policyPath(tenant)}/replay`, { body: text, headers: { "content-type": YAML_TYPE }, signal, timeoutMs });
}

/** Returns the ETag for the next edit. */
export async function save(tenant: string, edit: PolicyText, confirmed: boolean): Promise<string | undefined> {
  const { headers } = await send(policyPath(tenant), put(edit, { confirm_blocking_wildcard: confirmed }));
  return headers.get("etag") ?? undefined;
}
