// `shield-pdp policies pull`: writes each tenant's text to its file, unless that would lose a local edit.

import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { diffPolicies } from "../../authoring/diff/diff.js";
import { fileErrorText, isTestFile, policyFilesIn, stemOf } from "../../base/files.js";
import { isJsonText, isObject, sha256 } from "../../base/json.js";
import { plural, printable, quote } from "../../base/text.js";
import { parseDocumentFile } from "../../base/yaml/document.js";
import type { ShieldClient } from "../../client/client.js";
import { checkPolicy } from "../../policy/check.js";
import { type CompiledPolicy, compilePolicy } from "../../policy/compile.js";
import { wildcardsEnabled } from "../../service/settings.js";
import { diffLines } from "../diff.js";
import { badInput, cannotRead, EXIT_FAILED_CHECK, print, printFault } from "../output.js";
import { askService } from "../service-client.js";
import { type CopyOptions, isSameText, ONLY_COMMENTS, readText } from "./files.js";

/** How far back a tenant's history is searched for a local file's text. */
const MAX_REVISIONS = 1000;
/** A name that is one path segment on every system, is not hidden, and fits a file name's 255 bytes. */
const PLAIN_NAME = /^[^\s./\\:*?"<>|][^/\\:*?"<>|]*$/;
const MAX_NAME_BYTES = 240;

interface PullOptions extends CopyOptions {
  force?: boolean;
}

interface PolicyFile {
  file: string;
  text: string;
}

/** Why a tenant's file was not written. The other tenants are still pulled. */
class Skipped extends Error {}

/** It does not check the policy, so that a file with a mistake in it is still known as its tenant's. */
function tenantOf({ file, text }: PolicyFile): string {
  const { value } = parseDocumentFile(text);
  return isObject(value) && typeof value.tenant_id === "string" ? value.tenant_id.trim() : stemOf(file);
}

function compiled({ file, text }: PolicyFile): CompiledPolicy | undefined {
  const { policy } = checkPolicy({ source: text, name: stemOf(file), wildcards: wildcardsEnabled(process.env) });
  return policy && compilePolicy(policy);
}

function localFiles(folder: string): (PolicyFile & { tenant: string })[] {
  let path = folder;
  try {
    return (existsSync(folder) ? policyFilesIn(folder) : []).map((file) => {
      path = file;
      const text = readText(file);
      return { file, text, tenant: tenantOf({ file, text }) };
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
  if (tenantOf({ file, text }) !== tenant)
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
async function changeOf(
  client: ShieldClient,
  tenant: string,
  { folder, local, force }: { folder: string; local: PolicyFile | undefined; force: boolean | undefined },
): Promise<PolicyFile | undefined> {
  let { policy: text } = await client.getPolicy(tenant, { asText: true });
  if (local && /\.json$/i.test(local.file) && !isJsonText(text)) {
    text = `${JSON.stringify(parseDocumentFile(text).value, null, 2)}\n`;
  }
  if (local && isSameText(local.text, text)) return undefined;
  const remote = { file: local?.file ?? newFile(folder, tenant, text), text };
  if (tenantOf(remote) !== tenant) throw new Skipped(`the policy has no \`tenant_id\`; rename ${quote(remote.file)}`);

  const [from, to] = [local && compiled(local), compiled(remote)];
  if (from && from.version === to?.version && isJsonText(local?.text ?? "") && isJsonText(text)) return undefined;
  if (to && (from || !local)) print(...diffLines({ tenant, ...diffPolicies(from, to) }, ONLY_COMMENTS));
  if (!local || force) return remote;
  const isKnown = from && (await isInHistory(client, tenant, local.text, from.version));
  if (isKnown && readText(local.file) === local.text) return remote;
  throw new Skipped(`${quote(local.file)} may have local edits; push them, or add --force to replace the file`);
}

async function pullWith(client: ShieldClient, folder: string, options: PullOptions): Promise<void> {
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
      const change = await changeOf(client, tenant, { folder, local, force: options.force });
      if (change) written++;
      else unchanged++;
      if (!change || options.dryRun) continue;
      write(change);
      print(`wrote ${printable(change.file)}`);
    } catch (error) {
      if (!(error instanceof Skipped)) throw error;
      const fault = { path: "", message: `${quote(tenant)} was not pulled: ${error.message}` };
      printFault("error", fault);
      process.exitCode = EXIT_FAILED_CHECK;
    }
  }
  const count = plural(written, "file");
  print(`${options.dryRun ? `Dry run: ${count} to write` : `${count} written`}, ${unchanged} unchanged`);
}

export function pull(folder: string, options: PullOptions): Promise<void> {
  return askService(options.url, (client) => pullWith(client, folder, options));
}
