// `shield-pdp policies`: copies policies between a folder and a running service.
import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import type { SavedPolicy } from "../api/policies.js";
import { diffPolicies } from "../authoring/diff/diff.js";
import { ShieldError } from "../base/errors.js";
import { fileErrorText, isTestFile, policyFilesIn, readDocumentFile, stemOf } from "../base/files.js";
import { isJsonText, isObject, sha256 } from "../base/json.js";
import { plural, printable, quote, quoteSome } from "../base/text.js";
import { parseDocumentFile } from "../base/yaml/document.js";
import type { ShieldClient } from "../client/client.js";
import { ServiceError } from "../client/errors.js";
import { checkPolicy } from "../policy/check.js";
import { type CompiledPolicy, compilePolicy } from "../policy/compile.js";
import { wildcardsEnabled } from "../service/settings.js";
import { diffLines } from "./diff.js";
import { checkPolicies } from "./input.js";
import { badInput, cannotRead, EXIT_FAILED_CHECK, faultLine, print, printFault } from "./output.js";
import { askService, withServiceUrl } from "./service-client.js";

/** How far back a tenant's history is searched for a local file's text. */
const MAX_REVISIONS = 1000;
/** A name that is one path segment on every system, is not hidden, and fits a file name's 255 bytes. */
const PLAIN_NAME = /^[^\s./\\:*?"<>|][^/\\:*?"<>|]*$/;
const MAX_NAME_BYTES = 240;
/** Says in a line how a tenant's text changed, for when its `policy_version` did not. */
const ONLY_COMMENTS = "Only comments or layout differ.";

interface Options {
  url: string;
  tenant?: string;
  dryRun?: boolean;
  confirmBlockingWildcard?: boolean;
  force?: boolean;
}

interface PolicyFile {
  file: string;
  tenant: string;
  text: string;
}

/** The file's text, without a byte order mark, as the service keeps it. */
function readText(file: string): string {
  return new TextDecoder().decode(readDocumentFile(file));
}

/** Line endings do not count, since git may change them on checkout. */
function isSameText(a: string, b: string): boolean {
  return a.replaceAll("\r\n", "\n") === b.replaceAll("\r\n", "\n");
}

interface Change extends PolicyFile {
  /** That of the policy which the file replaces. Undefined for a new tenant. */
  etag: string | undefined;
  review: SavedPolicy;
}

async function validFiles(folder: string, only: string | undefined): Promise<PolicyFile[]> {
  const checks = await checkPolicies([folder]);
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
async function reviewPush(client: ShieldClient, local: PolicyFile): Promise<Change | undefined> {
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

function showChange({ file, tenant, review: { diff, warnings, blocking_wildcards } }: Change): void {
  for (const warning of warnings) print(faultLine("warning", { ...warning, file }));
  for (const { text } of blocking_wildcards) print(faultLine("warning", { file, path: "", message: text }));
  if (diff) print(...diffLines({ tenant, ...diff }, ONLY_COMMENTS));
}

/** Has the service review every file, shows the diffs, and only then saves. */
async function push(client: ShieldClient, files: PolicyFile[], options: Options): Promise<void> {
  const { policies } = await client.listPolicies();
  const changes: Change[] = [];
  for (const local of files) {
    const change = await reviewPush(client, local).catch((error) => failIn(local.file, error));
    if (change) changes.push(change);
  }
  changes.forEach(showChange);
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
    printFault("error", `${advice}. Nothing was saved`);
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

/** Why a tenant's file was not written. The other tenants are still pulled. */
class Skipped extends Error {}

/** It does not check the policy, so that a file with a mistake in it is still known as its tenant's. */
function namedTenant(file: string, text: string): string {
  const { value } = parseDocumentFile(text);
  return isObject(value) && typeof value.tenant_id === "string" ? value.tenant_id.trim() : stemOf(file);
}

function compiled({ file, text }: PolicyFile): CompiledPolicy | undefined {
  const { policy } = checkPolicy({ source: text, name: stemOf(file), wildcards: wildcardsEnabled(process.env) });
  return policy && compilePolicy(policy);
}

function localFiles(folder: string): PolicyFile[] {
  let path = folder;
  try {
    return (existsSync(folder) ? policyFilesIn(folder) : []).map((file) => {
      path = file;
      const text = readText(file);
      return { file, text, tenant: namedTenant(file, text) };
    });
  } catch (error) {
    throw cannotRead(path, error);
  }
}

/** The file for a tenant that has none. The name comes from the service, so it must not lead out of the folder. */
function newFile(folder: string, tenant: string, text: string): string {
  const isPlain = PLAIN_NAME.test(tenant) && !isTestFile(`${tenant}.`) && Buffer.byteLength(tenant) <= MAX_NAME_BYTES;
  const stem = isPlain ? tenant : `tenant-${sha256(tenant).slice(-12)}`;
  const file = join(folder, `${stem}.${isJsonText(text) ? "json" : "yaml"}`);
  if (namedTenant(file, text) !== tenant)
    throw new Skipped("no file can have this name; give its policy a `tenant_id`");
  if (lstatSync(file, { throwIfNoEntry: false })) throw new Skipped(`${quote(file)} is another tenant's file`);
  return file;
}

/** Whether the service's history has the file's content, so that replacing the file loses nothing. */
async function isInHistory(client: ShieldClient, tenant: string, text: string, version: string): Promise<boolean> {
  const { versions } = await client.listPolicyVersions(tenant, { limit: MAX_REVISIONS });
  for (const { revision } of versions.filter(({ policy_version }) => policy_version === version)) {
    if (isJsonText(text)) return true;
    if (isSameText(text, await client.getPolicyRevision(tenant, revision, { asText: true }))) return true;
  }
  return false;
}

/** Writes by a rename, so that a service never reads half a file, and a link is replaced and not followed. */
function write({ file, text }: PolicyFile): void {
  const draft = join(dirname(file), `.${randomUUID()}`);
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(draft, text, { flag: "wx", mode: statSync(file, { throwIfNoEntry: false })?.mode });
    renameSync(draft, file);
  } catch (error) {
    throw badInput(`Cannot write ${quote(file)}: ${fileErrorText(error)}`);
  }
}

/** Shows what pulling the tenant changes, and returns the file to write, or undefined if it is up to date. */
async function reviewPull(
  client: ShieldClient,
  tenant: string,
  { folder, local, force }: { folder: string; local: PolicyFile | undefined; force: boolean | undefined },
): Promise<PolicyFile | undefined> {
  let { policy: text } = await client.getPolicy(tenant, { asText: true });
  if (local && /\.json$/i.test(local.file) && !isJsonText(text)) {
    text = `${JSON.stringify(parseDocumentFile(text).value, null, 2)}\n`;
  }
  if (local && isSameText(local.text, text)) return undefined;
  const file = local?.file ?? newFile(folder, tenant, text);
  const remote = { file, tenant, text };
  if (namedTenant(file, text) !== tenant) throw new Skipped(`the policy has no \`tenant_id\`; rename ${quote(file)}`);

  const [from, to] = [local && compiled(local), compiled(remote)];
  if (from && from.version === to?.version && isJsonText(local?.text ?? "") && isJsonText(text)) return undefined;
  if (to && (from || !local)) print(...diffLines({ tenant, ...diffPolicies(from, to) }, ONLY_COMMENTS));
  if (!local || force) return remote;
  const isKnown = from && (await isInHistory(client, tenant, local.text, from.version));
  if (isKnown && readText(local.file) === local.text) return remote;
  throw new Skipped(`${quote(local.file)} may have local edits; push them, or add --force to replace the file`);
}

/** Writes each tenant's text to its file, unless that would lose a local edit. */
async function pull(client: ShieldClient, folder: string, options: Options): Promise<void> {
  const files = localFiles(folder);
  const tenants = options.tenant
    ? [{ tenant: options.tenant, policy_version: undefined }]
    : (await client.listPolicies()).policies;
  let [written, unchanged] = [0, 0];
  for (const { tenant, policy_version } of tenants) {
    try {
      const [local, second] = files.filter((file) => file.tenant === tenant);
      if (second) throw new Skipped("it has more than one file here; keep one");
      if (policy_version === null) throw new Skipped("the service has no valid policy for it");
      const change = await reviewPull(client, tenant, { folder, local, force: options.force });
      if (change) written++;
      else unchanged++;
      if (!change || options.dryRun) continue;
      write(change);
      print(`wrote ${printable(change.file)}`);
    } catch (error) {
      if (!(error instanceof Skipped)) throw error;
      printFault("error", `${quote(tenant)} was not pulled: ${error.message}`);
      process.exitCode = EXIT_FAILED_CHECK;
    }
  }
  const count = plural(written, "file");
  print(`${options.dryRun ? `Dry run: ${count} to write` : `${count} written`}, ${unchanged} unchanged`);
}

export function addPolicies(program: Command): void {
  const policies = program.command("policies").description("copy policies between a folder and a running service");
  const copyCommand = (name: string, description: string): Command =>
    withServiceUrl(policies.command(name))
      .description(description)
      .argument("<dir>", "the folder of policy files")
      .option("--tenant <tenant>", "copy only this tenant's policy", (tenant) => tenant.trim())
      .option("--dry-run", "show what would change, and change nothing");

  copyCommand("push", "save a folder's changed policies in the service")
    .option("--confirm-blocking-wildcard", "save even if a `*` entry starts to block")
    .action(async (folder: string, options: Options) => {
      const files = await validFiles(folder, options.tenant);
      await askService(options.url, (client) => push(client, files, options));
    });
  copyCommand("pull", "write the service's policies to a folder, with their comments")
    .option("--force", "replace files that have local edits")
    .action((folder: string, options: Options) => askService(options.url, (client) => pull(client, folder, options)));
}
