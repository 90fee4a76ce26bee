// The script of a worker thread, which runs one job at a time as the pool asks. An entry of `JOBS` loads its job's
// function, so a thread loads only what it uses.
// A function's input and result cross threads and must be plain data. Its second parameter, if any, is the policy.

import { parentPort } from "node:worker_threads";
import { type ErrorCode, type Fault, messageOf, ShieldError } from "../../base/errors.js";
import type { Call } from "../../engine/call.js";
import type { Circumstances } from "../../engine/history/reader.js";
import type { EarlierMatch, Entry } from "../../engine/history/task-history.js";
import { type CheckedPolicy, type CompiledPolicy, compilePolicy } from "../../policy/compile.js";
import type { ToolOutput } from "../../sanitize/sanitize.js";

/** A `Call` as JSON, made by `jsonText`. Large arguments cross threads far faster as text. */
type CallText = string;

interface DecideInput {
  call: CallText;
  explain: boolean;
  given: Omit<Circumstances, "history">;
  /** An excerpt of the task's history. */
  entries?: Entry[];
}

const JOBS = {
  checkPolicy: async () => (await import("../../policy/check.js")).checkPolicy,
  checkStoredPolicy: async () => (await import("../../policy/check.js")).checkStoredPolicy,
  reviewPolicy: async () => (await import("../policies/review.js")).reviewPolicy,
  replay: async () => (await import("../policies/review.js")).replayRecords,
  async sanitize() {
    const { sanitizeText } = await import("../../sanitize/sanitize.js");
    return (output: ToolOutput<string>, policy: CompiledPolicy) => sanitizeText(policy, output);
  },
  piecesToJudge: async () => (await import("../../sanitize/quotes.js")).piecesToJudge,
  hideQuotes: async () => (await import("../../sanitize/quotes.js")).hideQuotes,
  scanCauses: async () => (await import("../audit/cause.js")).scanCauses,
  async decide() {
    const { decide } = await import("../../engine/decide.js");
    const { TaskHistory } = await import("../../engine/history/task-history.js");
    return ({ call: text, explain, given, entries }: DecideInput, policy: CompiledPolicy) => {
      const call: Call = JSON.parse(text);
      const history = entries && new TaskHistory().load(entries);
      const outcome = decide(policy, call, explain, { ...given, history });
      // The call may be large, so it is copied back only if a clamp has changed it.
      return { ...outcome, call: outcome.call === call ? undefined : outcome.call };
    };
  },
  async actionDigest() {
    const { actionDigest } = await import("../../engine/call.js");
    return (call: CallText) => actionDigest(JSON.parse(call));
  },
  /** For each match, given by its id, returns the ids of the first entries that fit it. */
  async searchHistory() {
    const { TaskHistory } = await import("../../engine/history/task-history.js");
    return (searches: { id: string; entries: Entry[] }[], policy: CompiledPolicy) =>
      searches.map(({ id, entries }) => {
        const fits = new TaskHistory().load(entries).search(policy.history?.matches.get(id) as EarlierMatch);
        return fits.map((entry) => entry.id);
      });
  },
  sliceLargeBody: async () => (await import("../../api/large-body.js")).sliceLargeBody,
  sliceArguments: async () => (await import("../../api/large-body.js")).sliceArguments,
  async extractValues() {
    const { extractValues } = await import("../../engine/history/remember.js");
    return ({ call, result, now }: { call: CallText; result: string; now: number }, policy: CompiledPolicy) =>
      extractValues(policy, JSON.parse(call), JSON.parse(result), now);
  },
  usableTools: async () => (await import("../../authoring/access/matrix.js")).usableTools,
  /** Returns JSON text, which crosses threads far faster than the value does. */
  async accessMatrix() {
    const { accessMatrix, cellsToTry } = await import("../../authoring/access/matrix.js");
    return ({ tool, role = "" }: { tool?: string; role?: string }, policy: CompiledPolicy) =>
      JSON.stringify(tool === undefined ? accessMatrix(policy) : cellsToTry(policy, tool, role));
  },
  /** `compat` quotes the key `<<`, which would otherwise be read back as a merge. */
  async jsonToYaml() {
    const { stringify } = await import("yaml");
    return (json: string) =>
      stringify(JSON.parse(json), { aliasDuplicateObjects: false, lineWidth: 0, compat: "yaml-1.1" });
  },
};

export type JobName = keyof typeof JOBS;
export type Job<Name extends JobName> = Awaited<ReturnType<(typeof JOBS)[Name]>>;

export interface JobRequest {
  job: JobName;
  input: unknown;
  tenant: string;
  /** The version of the job's policy, if it takes one. */
  version?: string;
  /** Sent only when the thread has not cached that version. */
  policy?: CheckedPolicy;
  /** The versions to drop from the thread's cache. */
  evict?: string[];
}

export type JobReply = { result: unknown } | { error: { code?: ErrorCode; message: string; faults?: Fault[] } };

const policies = new Map<string | undefined, CompiledPolicy>();
const jobs: { [Name in JobName]?: (input: never, policy: never) => unknown } = {};

async function runJob({ job, input, tenant, version, policy, evict = [] }: JobRequest): Promise<JobReply> {
  try {
    for (const old of evict) policies.delete(old);
    if (policy) policies.set(version, compilePolicy(policy));
    const cached = policies.get(version);
    jobs[job] ??= await JOBS[job]();
    // `Workers.run` has checked the types. A version covers all of a policy but its tenant, so tenants may share one.
    return { result: jobs[job](input as never, (cached && { ...cached, tenant }) as never) };
  } catch (error) {
    const known = error instanceof ShieldError ? { code: error.code, faults: error.faults } : {};
    return { error: { ...known, message: messageOf(error) } };
  }
}

parentPort?.on("message", async (request: JobRequest) => parentPort?.postMessage(await runJob(request)));
parentPort?.postMessage("ready");
