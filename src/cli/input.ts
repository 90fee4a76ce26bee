import { createReadStream, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { getOrInsert } from "../base/collections.js";
import { ShieldError } from "../base/errors.js";
import { MAX_DOCUMENT_BYTES, policyFilesIn, readAtMost } from "../base/files.js";
import { quote } from "../base/text.js";
import { checkPolicy, checkPolicyFile, type PolicyCheck, sharedTenantFault } from "../policy/check.js";
import { type CompiledPolicy, compilePolicy } from "../policy/compile.js";
import { wildcardsEnabled } from "../service/settings.js";
import { badInput, cannotRead } from "./output.js";

/** A file's bytes, or those of standard input for `-`. */
export async function readInput(path: string, maxBytes: number): Promise<Buffer> {
  try {
    const bytes = await readAtMost(path === "-" ? process.stdin : createReadStream(path), maxBytes);
    if (!bytes) throw new Error(`it is over the limit of ${maxBytes / 1024 / 1024} MiB`);
    return bytes;
  } catch (error) {
    throw cannotRead(path, error);
  }
}

function policyFilesAt(path: string): string[] {
  let files: string[];
  try {
    files = statSync(path).isDirectory() ? policyFilesIn(path) : [path];
  } catch (error) {
    throw cannotRead(path, error);
  }
  if (files.length === 0) throw badInput(`${quote(path)} holds no .yaml, .yml or .json policy`);
  return files;
}

/** Checks policy files, and each one in a folder, as the service would. Within a folder, a tenant may have one file. */
export async function checkPolicies(paths: string[]): Promise<(PolicyCheck & { file: string })[]> {
  const wildcards = wildcardsEnabled(process.env);
  const firstFiles = new Map<string, string>();
  const checks = [];
  for (const [path, file] of new Map(paths.flatMap(policyFilesAt).map((one) => [resolve(one), one]))) {
    const check = await checkPolicyFile(file, wildcards);
    if (check.policy) {
      const { tenant } = check.policy;
      const first = getOrInsert(firstFiles, JSON.stringify([dirname(path), tenant]), () => file);
      if (first !== file) check.errors.push(sharedTenantFault(tenant, [first, file]));
    }
    checks.push({ file, ...check });
  }
  return checks;
}

/** The policies of a file or folder, by tenant. Throws, with every fault, if one is broken. */
export async function loadPolicies(path: string): Promise<Map<string, CompiledPolicy>> {
  const checks = await checkPolicies([path]);
  const errors = checks.flatMap((check) => check.errors);
  if (errors.length > 0) throw new ShieldError("invalid_policy", "A policy is not valid", errors);
  return new Map(checks.flatMap(({ policy }) => (policy ? [[policy.tenant, compilePolicy(policy)]] : [])));
}

/** One policy of the tenant `name`. It reads the file as a stream, so that `git show` can supply it through a pipe. */
export async function loadVersion(file: string, name: string): Promise<CompiledPolicy> {
  const source = await readInput(file, MAX_DOCUMENT_BYTES);
  const { policy, errors } = checkPolicy({ source, name, wildcards: wildcardsEnabled(process.env) });
  if (policy) return compilePolicy(policy);
  throw new ShieldError(
    "invalid_policy",
    "A policy is not valid",
    errors.map((fault) => ({ file, ...fault })),
  );
}

export function tenantIn(policies: ReadonlyMap<string, CompiledPolicy>, tenant: string): CompiledPolicy {
  const policy = policies.get(tenant);
  if (policy) return policy;
  const known = [...policies.keys()].slice(0, 10).map(quote).join(", ");
  throw new ShieldError("unknown_tenant", `No policy is loaded for the tenant ${quote(tenant)}; there is ${known}`);
}
