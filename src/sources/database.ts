import { type Fault, messageOf, ShieldError } from "../base/errors.js";
import type { PolicyCheck } from "../policy/check.js";
import { compilePolicy } from "../policy/compile.js";
import type { PolicySource, SourceEvents, Tenant } from "./source.js";

const POLL_MS = 400;
/** Loads run in parallel so that a large policy does not delay the rest, but not so many as to flood the database. */
const MAX_CONCURRENT_LOADS = 8;

/** A tenant's current revision. The version is compared too, since a restored backup reuses revision numbers. */
interface Head {
  revision: number;
  version: string;
}

interface DatabaseSourceOptions {
  store: {
    heads(): Promise<(Head & { tenant: string })[]>;
    current(tenant: string): Promise<(Head & { canonical: string }) | undefined>;
  };
  /** Checks a stored document off the main thread. Another release may have saved it. */
  check(tenant: string, canonical: string): PolicyCheck | Promise<PolicyCheck>;
  maxStaleMs: number;
  events: SourceEvents;
}

/** A tenant's newest revision and the result of checking it. Undefined if the tenant was removed. */
export type Newest = { head: Head; check: PolicyCheck } | undefined;

function sameHead(a: Head | undefined, b: Head | undefined): boolean {
  return a?.revision === b?.revision && a?.version === b?.version;
}

/** Serves the policies saved through the API. It polls their revisions, and fetches only those that changed. */
export class DatabaseSource implements PolicySource {
  readonly awaited = new Set<string>();
  readonly #options: DatabaseSourceOptions;
  readonly #tenants = new Map<string, Tenant>();
  readonly #heads = new Map<string, Head>();
  /** Tenants with a change that is not loaded yet, and when each was last known to be current. */
  readonly #behind = new Map<string, number>();
  readonly #toLoad = new Set<string>();
  /** A tenant's loads and saves run one at a time, so that a slow read cannot undo a later save. */
  readonly #queues = new Map<string, Promise<unknown>>();
  #loaders = 0;
  #confirmedAt = performance.now();
  #polling: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(options: DatabaseSourceOptions) {
    this.#options = options;
  }

  tenants(): ReadonlyMap<string, Tenant> {
    return this.#tenants;
  }

  isStale(tenant?: string): boolean {
    const behindSince = tenant === undefined ? undefined : this.#behind.get(tenant);
    return performance.now() - (behindSince ?? this.#confirmedAt) > this.#options.maxStaleMs;
  }

  close(): void {
    this.#closed = true;
    this.#toLoad.clear();
    clearTimeout(this.#polling);
  }

  /** A broken policy does not stop the start, because it can only be fixed through a running service. */
  async start(): Promise<void> {
    await this.#findChanges();
    await this.#loadAll();
    await this.#poll();
  }

  /** Loads the tenant's policy, unless this revision is already in force. */
  catchUp(tenant: string, head: Head | undefined): Promise<void> {
    return this.#enqueue(tenant, async () => {
      if (!sameHead(head, this.#heads.get(tenant))) await this.#load(tenant);
    });
  }

  /** Runs a change to the database, and puts its result in force before this resolves. */
  change<Result extends Newest>(tenant: string, commit: () => Promise<Result>): Promise<Result> {
    return this.#enqueue(tenant, async () => {
      const newest = await commit();
      this.#publish(tenant, newest);
      return newest;
    });
  }

  #enqueue<Result>(tenant: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#queues.get(tenant) ?? Promise.resolve()).then(work);
    const dequeue = (): unknown => this.#queues.get(tenant) === tail && this.#queues.delete(tenant);
    const tail: Promise<unknown> = result.then(dequeue, dequeue);
    this.#queues.set(tenant, tail);
    return result;
  }

  async #poll(): Promise<void> {
    // The database logs its own failures. If they go on, `isStale` becomes true.
    await this.#findChanges().catch(() => {});
    if (this.#closed) return;
    void this.#loadAll();
    this.#polling = setTimeout(() => this.#poll(), POLL_MS).unref();
  }

  async #findChanges(): Promise<void> {
    const askedAt = performance.now();
    const heads = new Map((await this.#options.store.heads()).map((head) => [head.tenant, head]));
    for (const tenant of new Set([...heads.keys(), ...this.#tenants.keys()])) {
      if (sameHead(heads.get(tenant), this.#heads.get(tenant))) continue;
      if (!this.#behind.has(tenant)) this.#behind.set(tenant, this.#confirmedAt);
    }
    for (const tenant of this.#behind.keys()) if (!this.#queues.has(tenant)) this.#toLoad.add(tenant);
    this.#confirmedAt = askedAt;
  }

  async #loadAll(): Promise<void> {
    const loader = async (): Promise<void> => {
      this.#loaders++;
      for (const tenant of this.#toLoad) {
        this.#toLoad.delete(tenant);
        await this.#enqueue(tenant, () => this.#load(tenant)).catch((error) => this.#noteFailure(tenant, error));
      }
      this.#loaders--;
    };
    await Promise.all(Array.from({ length: MAX_CONCURRENT_LOADS - this.#loaders }, loader));
  }

  async #load(tenant: string): Promise<void> {
    const stored = await this.#options.store.current(tenant);
    if (!stored) return this.#publish(tenant, undefined);
    const { revision, version, canonical } = stored;
    const loaded = this.#tenants.get(tenant)?.loaded;
    const check =
      loaded?.policy.canonical === canonical
        ? { policy: loaded.policy, warnings: loaded.warnings, errors: [] }
        : await this.#options.check(tenant, canonical);
    this.#publish(tenant, { head: { revision, version }, check });
  }

  /** The tenant stays in `#behind`, so the next poll tries again. */
  #noteFailure(name: string, error: unknown): void {
    if (error instanceof ShieldError && error.code === "overloaded") return;
    const errors: Fault[] = [{ path: "", message: `the saved policy could not be read: ${messageOf(error)}` }];
    const previous = this.#tenants.get(name);
    this.#tenants.set(name, { name, loaded: previous?.loaded, errors });
    if (previous?.errors[0]?.message !== errors[0]?.message) this.#options.events.failed(name, errors);
  }

  #publish(name: string, newest: Newest): void {
    const { events } = this.#options;
    let loaded = this.#tenants.get(name)?.loaded;
    if (newest) {
      const { policy, warnings, errors } = newest.check;
      if (policy && policy.canonical !== loaded?.policy.canonical) {
        loaded = { policy: compilePolicy(policy), warnings, loadedAt: Date.now() };
        events.loaded(loaded);
      }
      if (errors.length > 0) events.failed(name, errors);
      this.#tenants.set(name, { name, loaded, errors });
      this.#heads.set(name, newest.head);
      this.awaited.delete(name);
    } else {
      if (this.#tenants.delete(name)) events.removed(name);
      this.#heads.delete(name);
    }
    this.#behind.delete(name);
  }
}
