import { setImmediate } from "node:timers/promises";
import { type Fault, messageOf, ShieldError } from "../base/errors.js";
import { FileWatch, fileErrorText, MISSING, POLL_MS, policyFilesIn, signatureOf, stemOf } from "../base/files.js";
import { quote } from "../base/text.js";
import { type Checker, checkPolicy, checkPolicyFile, sharedTenantFault } from "../policy/check.js";
import { compilePolicy, policyVersion } from "../policy/compile.js";
import type { LoadedPolicy, PolicySource, SourceEvents, Tenant } from "./source.js";

/** Loads that finish within this time of each other are published together. */
const PUBLISH_MS = 20;

class PolicyFile extends FileWatch {
  readonly path: string;
  loading = false;
  lastGood: LoadedPolicy | undefined;
  errors: Fault[] = [];

  constructor(path: string) {
    super(path);
    this.path = path;
  }
}

interface FileSourceOptions {
  folder: string;
  /** If set, this one file is served, and the folder is not read. */
  file?: string | undefined;
  wildcards: boolean;
  /** Checks a changed file off the main thread. */
  check: Checker;
  events: SourceEvents;
}

function tenantsOf(files: Iterable<PolicyFile>, before: ReadonlyMap<string, Tenant>): Map<string, Tenant> {
  const filesByTenant = new Map<string, PolicyFile[]>();
  let unread = false;
  for (const file of files) {
    const name = file.lastGood?.policy.tenant ?? stemOf(file.path);
    if (file.read) filesByTenant.set(name, [...(filesByTenant.get(name) ?? []), file]);
    else unread = true;
  }
  // An unread file may be a renamed one, so no tenant is removed until it has been read.
  const tenants = new Map(unread ? before : []);
  for (const [name, tenantFiles] of filesByTenant) {
    const valid = tenantFiles.filter((file) => file.lastGood);
    const errors = tenantFiles.flatMap((file) => file.errors);
    const paths = valid.map(({ path }) => path);
    if (paths.length > 1) errors.push(sharedTenantFault(name, paths));
    tenants.set(name, { name, errors, loaded: valid.length === 1 ? valid[0]?.lastGood : before.get(name)?.loaded });
  }
  return tenants;
}

/** Serves a folder with one policy file per tenant. A changed file is reloaded once two polls find it the same. */
class FileSource implements PolicySource {
  readonly #options: FileSourceOptions;
  readonly #files = new Map<string, PolicyFile>();
  #tenants = new Map<string, Tenant>();
  #folderError: string | undefined;
  #polling: NodeJS.Timeout | undefined;
  #publishing: NodeJS.Timeout | undefined;
  #nextStart: Promise<void> = Promise.resolve();
  #refreshing: Promise<void> | undefined;
  #closed = false;

  constructor(options: FileSourceOptions) {
    this.#options = options;
  }

  tenants(): ReadonlyMap<string, Tenant> {
    return this.#tenants;
  }

  isStale(): boolean {
    return false;
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#polling);
    clearTimeout(this.#publishing);
  }

  async start(): Promise<void> {
    const { folder } = this.#options;
    try {
      this.#findNewFiles();
    } catch (error) {
      const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
      const hint = isMissing ? "; `shield-pdp init` writes a first policy" : "";
      const fault = { path: "SHIELD_POLICY_DIR", message: `${quote(folder)}: ${fileErrorText(error)}${hint}` };
      throw new ShieldError("invalid_setting", "The policy folder cannot be read", [fault]);
    }
    for (const file of this.#files.values()) {
      do {
        file.seen = signatureOf(file.path);
        await this.#load(file, file.seen, checkPolicy);
      } while (file.read !== file.seen);
    }
    const errors = [...tenantsOf(this.#files.values(), this.#tenants).values()].flatMap((tenant) => tenant.errors);
    if (errors.length > 0) throw new ShieldError("invalid_policy", "A policy is not valid", errors);
    this.#publish();
    if (this.#options.file === undefined) this.#polling = setInterval(() => this.#poll(), POLL_MS).unref();
  }

  async refresh(): Promise<boolean> {
    for (const file of this.#files.values()) {
      for (let now = signatureOf(file.path); now !== file.read; now = signatureOf(file.path)) {
        if (now === MISSING) return false;
        this.#refreshing ??= this.#load(file, now, checkPolicy).then(() => {
          this.#refreshing = undefined;
          this.#publish();
        });
        await this.#refreshing;
      }
    }
    return true;
  }

  #findNewFiles(): void {
    const { folder, file } = this.#options;
    for (const path of file === undefined ? policyFilesIn(folder) : [file]) {
      if (!this.#files.has(path)) this.#files.set(path, new PolicyFile(path));
    }
  }

  #poll(): void {
    try {
      this.#findNewFiles();
      this.#folderError = undefined;
    } catch (error) {
      // Keep the current policies: an unmounted volume must not remove every tenant.
      const message = fileErrorText(error);
      if (message !== this.#folderError)
        this.#options.events.failed(undefined, [{ file: this.#options.folder, path: "", message }]);
      this.#folderError = message;
      return;
    }
    for (const file of this.#files.values()) {
      if (!file.isDue() || file.loading) continue;
      if (file.seen === MISSING) {
        this.#files.delete(file.path);
        this.#publishSoon();
      } else {
        void this.#reload(file);
      }
    }
  }

  /** Starts one file per turn of the event loop, so that decisions go on while a whole folder is replaced. */
  async #reload(file: PolicyFile): Promise<void> {
    const signature = file.seen;
    file.loading = true;
    this.#nextStart = this.#nextStart.then(() => setImmediate());
    await this.#nextStart;
    if (!this.#closed) await this.#load(file, signature, this.#options.check);
    file.loading = false;
    if (!this.#closed) this.#publishSoon();
  }

  async #load(file: PolicyFile, signature: string, check: Checker): Promise<void> {
    let source: Uint8Array | undefined;
    file.retry = true;
    try {
      const { policy, errors, warnings } = await checkPolicyFile(file.path, this.#options.wildcards, (text) => {
        file.retry = false;
        source = text.source as Uint8Array;
        return check(text);
      });
      if (signatureOf(file.path) !== signature) return;
      if (policy) {
        const current = file.lastGood?.policy;
        const same = current?.tenant === policy.tenant && current.version === policyVersion(policy);
        file.lastGood = {
          policy: same ? current : compilePolicy(policy),
          warnings,
          loadedAt: Date.now(),
          text: source,
        };
      }
      file.errors = errors;
    } catch (error) {
      // With every worker busy, the next poll tries again.
      if (error instanceof ShieldError && error.code === "overloaded") return;
      file.errors = [{ file: file.path, path: "", message: messageOf(error) }];
    }
    file.read = signature;
  }

  #publishSoon(): void {
    this.#publishing ??= setTimeout(() => this.#publish(), PUBLISH_MS).unref();
  }

  #publish(): void {
    const { events } = this.#options;
    const before = this.#tenants;
    this.#publishing = undefined;
    this.#tenants = tenantsOf(this.#files.values(), before);
    for (const name of before.keys()) if (!this.#tenants.has(name)) events.removed(name);
    for (const { name, loaded, errors } of this.#tenants.values()) {
      const previous = before.get(name);
      if (loaded && loaded.policy !== previous?.loaded?.policy) events.loaded(loaded);
      if (errors.length > 0 && JSON.stringify(errors) !== JSON.stringify(previous?.errors)) events.failed(name, errors);
    }
  }
}

/** Throws, with every fault, if a policy is broken at the start. */
export async function openFileSource(options: FileSourceOptions): Promise<PolicySource> {
  const source = new FileSource(options);
  await source.start();
  return source;
}
