import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { readTestFile, type TestCase, type TestStep } from "../authoring/tests/file.js";
import type { Reply } from "../authoring/tests/routes.js";
import { caseResult, measureCoverage, runOffline, runStep, type TestResult } from "../authoring/tests/run.js";
import type { Fault } from "../base/errors.js";
import { fileErrorText, policyFilesIn } from "../base/files.js";
import { quote } from "../base/text.js";
import { ServiceError } from "../client/errors.js";
import type { CompiledPolicy } from "../policy/compile.js";
import { taskTtlSeconds } from "../service/settings.js";
import { loadPolicies } from "./input.js";
import { badInput, cannotRead, EXIT_FAILED_CHECK, print, printFault, printJson } from "./output.js";
import { askService } from "./service-client.js";
import { isSuccess, junitReport, reportJson, reportText } from "./test-report.js";

const TEST_FILE = /^[^.].*\.test\.(?:ya?ml|json)$/i;

function testFilesIn(folder: string): string[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return TEST_FILE.test(entry.name) ? [path] : [];
    return /^\.|^node_modules$/.test(entry.name) ? [] : testFilesIn(path);
  });
}

function testFilesAt(path: string): string[] {
  try {
    if (statSync(path).isDirectory()) return testFilesIn(path);
  } catch (error) {
    throw cannotRead(path, error);
  }
  return TEST_FILE.test(basename(path)) ? [path] : [];
}

/** The test files and the policies that the command's paths lead to. */
class Sources {
  readonly testFiles: string[];
  /** Paths that hold no test, and so were given for their policies alone. */
  readonly #policyPaths: string[];
  readonly #paths: string[];
  readonly #loaded = new Map<string, Promise<Map<string, CompiledPolicy>>>();

  constructor(paths: string[]) {
    const found = paths.map(testFilesAt);
    this.testFiles = [...new Map(found.flat().map((file) => [resolve(file), file])).values()];
    this.#policyPaths = paths.filter((_, index) => found[index]?.length === 0);
    this.#paths = paths.filter((path) => !this.testFiles.includes(path));
  }

  /** The policy that a file's cases for a tenant run against. Throws if a policy on the way is broken. */
  async policyFor(testFile: string, tenant: string): Promise<CompiledPolicy | undefined> {
    for (const places of [this.#policyPaths, [dirname(testFile)], this.#paths]) {
      const holders = new Map<CompiledPolicy, string>();
      for (const place of places) {
        const policy = (await this.#policiesAt(place)).get(tenant);
        if (policy) holders.set(policy, place);
      }
      if (new Set([...holders.keys()].map(({ version }) => version)).size > 1) {
        const where = [...holders.values()].map(quote).join(" and ");
        throw badInput(`The tenant ${quote(tenant)} has different policies in ${where}; give only one of them`);
      }
      if (holders.size > 0) return holders.keys().next().value;
    }
    return undefined;
  }

  /** The policies loaded so far from the command's paths, without those that were only found beside a test file. */
  async givenPolicies(): Promise<CompiledPolicy[]> {
    const read = await Promise.allSettled(this.#paths.flatMap((path) => this.#loaded.get(resolve(path)) ?? []));
    return read.flatMap((result) => (result.status === "fulfilled" ? [...result.value.values()] : []));
  }

  async #policiesAt(path: string): Promise<Map<string, CompiledPolicy>> {
    const key = resolve(path);
    if (!this.#loaded.has(key)) {
      const hasNoPolicies = statSync(path).isDirectory() && policyFilesIn(path).length === 0;
      this.#loaded.set(key, hasNoPolicies ? Promise.resolve(new Map()) : loadPolicies(path));
    }
    return (await this.#loaded.get(key)) ?? new Map();
  }
}

const CLIENT_METHODS = { decide: "decide", "render-policy": "renderPolicy", sanitize: "sanitize" } as const;

/** The faults of an error that concerns one case. Undefined for one that every case would hit, such as a wrong key. */
function faultsOfCase(error: unknown): Fault[] | undefined {
  if (!(error instanceof ServiceError)) return undefined;
  return error.status === 400 || error.status === 413 || error.code === "unknown_tenant" ? error.errors : undefined;
}

/** A test is of what the policy says, and not of the allow that an observing service sends in its place. */
function asPolicySaid(reply: Reply & { observed?: object }): Reply {
  return { ...reply, ...reply.observed };
}

/** A case that needs a history or a time of its own is skipped, since a test must not change a running service. */
async function runLive(test: TestCase, sources: Sources, url: string): Promise<TestResult> {
  const { file, steps } = test;
  const [step] = steps;
  if (!step || steps.length > 1 || step.now !== undefined || step.route === "remember") return caseResult(test, []);
  const { route, request } = step;
  // The service checks the request's shape, so it is sent as it was written.
  const body = { role: null, ...request, ...(route === "decide" && { dry_run: true }) } as never;
  const send = (): Promise<Reply> =>
    askService<Reply>(url, (client) => client[CLIENT_METHODS[route]](body)).then(asPolicySaid);
  const result = await runStep(step, send, faultsOfCase);
  // The service's policy is the one under test. A local copy is used only to report coverage.
  const local = await sources.policyFor(file, request.tenant).catch(() => undefined);
  return caseResult(test, [local?.version === result.reply?.policy_version ? { ...result, policy: local } : result]);
}

function writeReport(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  } catch (error) {
    throw badInput(`Cannot write ${quote(path)}: ${fileErrorText(error)}`);
  }
}

async function policyOfStep(file: string, { line, request }: TestStep, sources: Sources): Promise<CompiledPolicy> {
  const policy = await sources.policyFor(file, request.tenant);
  if (policy) return policy;
  const message = "put its policy beside this file, or add the policy's file or folder to the command";
  throw badInput(`No policy was found for the tenant ${quote(request.tenant)}`, [{ file, line, path: "", message }]);
}

async function test(
  paths: string[],
  { url, junit, json }: { url?: string; junit?: string; json?: true },
): Promise<void> {
  // With `--junit policies/*`, the shell would make the first policy the file to write.
  if (junit !== undefined && /\.(?:ya?ml|json)$/i.test(junit)) {
    throw badInput(`--junit would write XML over ${quote(junit)}; name a file such as \`report.xml\``);
  }
  const sources = new Sources(paths);
  const files = sources.testFiles.map(readTestFile);
  const faults = files.flatMap((file) => file.faults);
  if (faults.length > 0) throw badInput("A test file is not valid", faults);

  const results: TestResult[] = [];
  for (const one of files.flatMap(({ cases }) => cases)) {
    results.push(
      await (url === undefined
        ? runOffline(one, (step) => policyOfStep(one.file, step, sources), taskTtlSeconds(process.env))
        : runLive(one, sources, url)),
    );
  }
  const coverage = measureCoverage(results, await sources.givenPolicies());
  if (!isSuccess(results)) process.exitCode = EXIT_FAILED_CHECK;
  if (json) printJson(reportJson(results, coverage));
  else if (results.length > 0) print(reportText(results, coverage));
  if (results.length === 0) {
    const message = `No case was found in ${paths.map(quote).join(", ")}; a test file's name ends in .test.yaml`;
    printFault("error", message);
  }
  if (junit !== undefined) writeReport(junit, junitReport(results));
}

export function addTest(program: Command): void {
  program
    .command("test")
    .description("run the cases in *.test.yaml files, and list the rules and role entries that none reached")
    .argument("<path...>", "test files and policy files, or folders of them")
    .option("--url <url>", "send the cases to a running service, as dry runs; skips those with steps or `now`")
    .option("--junit <file>", "also write a JUnit XML report")
    .option("--json", "print JSON")
    .addHelpText("after", "\nIf the service needs a key, put it in SHIELD_KEY.")
    .action(test);
}
