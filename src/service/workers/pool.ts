import { Worker } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import { ShieldError } from "../../base/errors.js";
import { packageFile } from "../../base/package.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { FairQueue, MAX_WORKERS, type QueuedTask } from "./fair-queue.js";
import type { Job, JobName, JobReply, JobRequest } from "./jobs.js";

export const MAX_WAIT_MS = 3000;
/** Enough to check the largest policy file. A job that needs more ends its thread, and fails alone. */
const MAX_WORKER_HEAP_MIB = 1024;
/** A thread caches this many policy versions, with this much JSON in all. It drops the least recently used first. */
const MAX_CACHED_POLICIES = 1024;
const MAX_CACHED_CHARACTERS = 16 * 1024 * 1024;
/** A thread costs memory, so another starts only for a job that has waited this long. */
const SPAWN_AFTER_MS = 50;
const IDLE_MS = 30_000;

// The path goes through `dist`, so that it also works when tests import the TypeScript source.
const SCRIPT = packageFile("dist/service/workers/jobs.js");

/** `queue` separates a tenant's kinds of work; for a call it is the tool. `policy` is required if the job takes one. */
type JobOptions<Name extends JobName> = { tenant: string; queue: string } & (Parameters<Job<Name>>["length"] extends 2
  ? { policy: CompiledPolicy }
  : { policy?: undefined });

interface Task extends QueuedTask {
  policy?: CompiledPolicy;
  job: JobName;
  input: unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface Thread {
  worker: Worker;
  ready: boolean;
  task: Task | undefined;
  idleSince: number;
  /** The policy versions that the thread has cached, and those that it is yet to be told to drop. */
  cached: LRUCache<string, true>;
  evicted: string[];
}

function overloaded(): ShieldError {
  return new ShieldError("overloaded", "Too much slow work is waiting; try again shortly");
}

/** Runs work that may take long off the thread that answers requests. Threads start when needed and end when idle. */
export class Workers {
  readonly #threads = new Set<Thread>();
  readonly #waiting = new FairQueue<Task>();
  readonly #heapMib: number;
  #timer: NodeJS.Timeout | undefined;
  /** When a thread was last seen starting. Waiting for a start is not overload, so waits are timed from then. */
  #startingAt = 0;

  constructor(heapMib = MAX_WORKER_HEAP_MIB) {
    this.#heapMib = heapMib;
  }

  run<Name extends JobName>(
    job: Name,
    input: Parameters<Job<Name>>[0],
    options: JobOptions<Name>,
  ): Promise<ReturnType<Job<Name>>> {
    return new Promise((resolve, reject) => {
      const task = { ...options, job, input, queuedAt: performance.now(), resolve, reject };
      if (!this.#waiting.add(task)) return reject(overloaded());
      this.#timer ??= setInterval(() => this.#tick(), SPAWN_AFTER_MS).unref();
      this.#dispatch();
    });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    for (const task of this.#waiting.expire(Infinity)) task.reject(overloaded());
    await Promise.all([...this.#threads].map(({ worker }) => worker.terminate()));
  }

  #tick(): void {
    const now = performance.now();
    if ([...this.#threads].some(({ ready }) => !ready)) this.#startingAt = now;
    if (now - this.#startingAt > MAX_WAIT_MS) {
      for (const task of this.#waiting.expire(now - MAX_WAIT_MS)) task.reject(overloaded());
    }
    this.#dispatch();
    for (const thread of this.#threads) {
      if (thread.task || now - thread.idleSince < IDLE_MS) continue;
      this.#threads.delete(thread);
      void thread.worker.terminate();
    }
  }

  #dispatch(): void {
    const threads = [...this.#threads];
    for (;;) {
      const free = threads.find(({ ready, task }) => ready && !task);
      if (!free && (threads.length === MAX_WORKERS || threads.some(({ ready }) => !ready))) return;
      const next = this.#waiting.next(threads.flatMap(({ task }) => task ?? []));
      if (!next) return;
      if (!free) {
        if (threads.length === 0 || performance.now() - Math.max(next.queuedAt, this.#startingAt) > SPAWN_AFTER_MS)
          this.#spawn();
        return;
      }
      this.#waiting.take(next);
      this.#assign(free, next);
    }
  }

  #assign(thread: Thread, task: Task): void {
    const { job, input, tenant, policy } = task;
    const request: JobRequest = { job, input, tenant };
    if (policy) {
      const { version, canonical, wildcards } = policy;
      request.version = version;
      if (!thread.cached.get(version)) {
        thread.cached.set(version, true, { size: Math.min(canonical.length, MAX_CACHED_CHARACTERS) });
        request.policy = { tenant, canonical, wildcards };
        request.evict = thread.evicted.splice(0);
      }
    }
    thread.task = task;
    thread.worker.postMessage(request);
  }

  #spawn(): void {
    const worker = new Worker(SCRIPT, { resourceLimits: { maxOldGenerationSizeMb: this.#heapMib } });
    const evicted: string[] = [];
    const cached = new LRUCache<string, true>({
      max: MAX_CACHED_POLICIES,
      maxSize: MAX_CACHED_CHARACTERS,
      dispose: (_, version) => void evicted.push(version),
    });
    const thread: Thread = { worker, ready: false, task: undefined, idleSince: performance.now(), cached, evicted };
    this.#threads.add(thread);
    worker.on("message", (reply: JobReply | "ready") => {
      const { task } = thread;
      Object.assign(thread, { ready: true, task: undefined, idleSince: performance.now() });
      this.#dispatch();
      if (reply === "ready") return;
      if ("result" in reply) return task?.resolve(reply.result);
      const { code, message, faults } = reply.error;
      task?.reject(code ? new ShieldError(code, message, faults) : new Error(message));
    });
    worker.on("error", (error: NodeJS.ErrnoException) => {
      this.#threads.delete(thread);
      // This is not `overloaded`, because a retry of the same request would fail too.
      const tooLarge = new ShieldError("body_too_large", "The work needs more memory than a worker thread has");
      thread.task?.reject(error.code === "ERR_WORKER_OUT_OF_MEMORY" ? tooLarge : error);
      if (!thread.ready) for (const task of this.#waiting.expire(Infinity)) task.reject(overloaded());
    });
    worker.on("exit", () => {
      this.#threads.delete(thread);
      thread.task?.reject(overloaded());
    });
  }
}
