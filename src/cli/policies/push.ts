// `shield-pdp policies push`: has the service review every file, shows the diffs, and only then saves.

import type { SavedPolicy } from "../../api/policies.js";
import { ShieldError } from "../../base/errors.js";
import { isJsonText } from "../../base/json.js";
import { plural, printable, quote, quoteSome } from "../../base/text.js";
import type { ShieldClient } from "../../client/client.js";
import { ServiceError } from "../../client/errors.js";
import { diffLines } from "../diff.js";
import { checkPolicies } from "../input.js";
import { badInput, EXIT_FAILED_CHECK, faultLine, print } from "../output.js";
import { askService } from "../service-client.js";
import { type CopyOptions, isSameText, ONLY_COMMENTS, readText } from "./files.js";

interface PushOptions extends CopyOptions {
  confirmBlockingWildcard?: boolean;
}

interface PolicyFile {
  file: string;
  tenant: string;
  text: string;
}

interface Change extends PolicyFile {
  /** That of the policy which the file replaces. Undefined for a new tenant. */
  etag: string | undefined;
  review: SavedPolicy;
}

async function policyFiles(folder: string, only: string | undefined): Promise<PolicyFile[]> {
  const checks = await checkPolicies(folder);
  const errors = checks.flatMap((check) => check.errors);
  if (errors.length > 0) throw new ShieldError("invalid_policy", "A policy is not valid; nothing was saved", errors);
  const files = checks.flatMap(({ file, policy }) =>
    policy && (only ?? policy.tenant) === policy.tenant ? [{ file, tenant: policy.tenant, text: readText(file) }] : [],
  );
  if (only !== undefined && files.length === 0) throw badInput(`${quote(folder)} has no policy for ${quote(only)}`);
  return files;
}

/** Adds the file's name to the service's refusal, and throws it. */
function failIn(file: string, error: unknown): never {
  if (error instanceof ServiceError) error.message = `${quote(file)} was not saved: ${error.message}`;
  throw error;
}

/** The `ETag` is read before the diff is made, so a save cannot replace a change that the diff did not show. */
async function changeOf(client: ShieldClient, local: PolicyFile): Promise<Change | undefined> {
  const { tenant, text } = local;
  const current = await client.getPolicy(tenant, { asText: true }).catch((error: unknown) => {
    if (error instanceof ServiceError && error.code === "unknown_tenant") return undefined;
    throw error;
  });
  const review = await client.putPolicy(tenant, { policy: text, etag: current?.etag, dry_run: true });
  const isSameVersion = review.diff?.old_version === review.policy_version;
  // The service keeps no text of a policy in JSON, so its version is all there is to compare.
  if (current && isSameVersion && (isJsonText(text) || isSameText(text, current.policy))) return undefined;
  return { ...local, etag: current?.etag, review };
}

function show({ file, tenant, review: { diff, warnings, blocking_wildcards } }: Change): void {
  for (const warning of warnings) print(faultLine("warning", { ...warning, file }));
  for (const { text } of blocking_wildcards) print(faultLine("warning", { file, path: "", message: text }));
  if (diff) print(...diffLines({ tenant, ...diff }, ONLY_COMMENTS));
}

async function pushWith(client: ShieldClient, files: PolicyFile[], options: PushOptions): Promise<void> {
  const { policies } = await client.listPolicies();
  const changes: Change[] = [];
  for (const local of files) {
    const change = await changeOf(client, local).catch((error) => failIn(local.file, error));
    if (change) changes.push(change);
  }
  changes.forEach(show);
  const pushed = new Set(files.map(({ tenant }) => tenant));
  const others = policies.map(({ tenant }) => tenant).filter((tenant) => !pushed.has(tenant));
  if (others.length > 0 && !options.tenant) print(`The service also has ${quoteSome(others)}; nothing is removed.`);

  const [changed, unchanged] = [plural(changes.length, "policy", "policies"), files.length - changes.length];
  const confirmed = options.confirmBlockingWildcard;
  const isUnconfirmed = !confirmed && changes.some(({ review }) => review.blocking_wildcards.length > 0);
  const advice = "A wildcard starts to block; to save it, add --confirm-blocking-wildcard";
  if (options.dryRun) {
    print(...(isUnconfirmed ? [`${advice}.`] : []), `Dry run: ${changed} to save, ${unchanged} unchanged`);
  } else if (isUnconfirmed) {
    process.stderr.write(
      `${faultLine("error", { path: "", message: `${advice}. Nothing was saved` }, process.stderr)}\n`,
    );
    process.exitCode = EXIT_FAILED_CHECK;
  } else {
    for (const { file, tenant, text, etag } of changes) {
      const edit = { policy: text, etag, confirm_blocking_wildcard: confirmed };
      const saved = await client.putPolicy(tenant, edit).catch((error) => failIn(file, error));
      print(`saved ${printable(tenant)} as ${printable(saved.policy_version)}`);
    }
    print(`${changed} saved, ${unchanged} unchanged`);
  }
}

export async function push(folder: string, options: PushOptions): Promise<void> {
  const files = await policyFiles(folder, options.tenant);
  await askService(options.url, (client) => pushWith(client, files, options));
}
