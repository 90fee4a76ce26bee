import { groupBy } from "../../base/collections.js";
import { type Fault, faultText, messageOf, ShieldError } from "../../base/errors.js";
import { canonicalJson, isObject, type Json } from "../../base/json.js";
import { pathText } from "../../base/text.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { GLOBAL } from "../../policy/schema.js";
import { Simulator } from "../simulator.js";
import type { TestCase, TestStep } from "./file.js";
import { type Reply, ROUTES } from "./routes.js";

export interface StepResult {
  step: TestStep;
  /** The policy that answered, if there is a local copy of it. */
  policy?: CompiledPolicy;
  reply?: Reply;
  /** Why the request got no answer. */
  error?: string;
  mismatches: Mismatch[];
}

export interface TestResult {
  test: TestCase;
  /** The steps that ran. A case stops at its first failure, and a skipped one runs none. */
  steps: StepResult[];
  status: "passed" | "failed" | "skipped";
}

interface Mismatch {
  path: string;
  expected: Json;
  /** Undefined when the reply has no such key. */
  actual: Json | undefined;
}

/** Whether each expected element can be paired with a different actual one. This is bipartite matching. */
function pairsOff(expected: readonly Json[], actual: readonly Json[]): boolean {
  const holders = new Map<number, Json>();
  function place(wanted: Json, tried: Set<number>): boolean {
    const free = actual.findIndex((value, at) => !holders.has(at) && matches(wanted, value));
    const taken =
      free >= 0
        ? free
        : actual.findIndex((value, at) => {
            if (tried.has(at) || !matches(wanted, value)) return false;
            return place(holders.get(at) as Json, tried.add(at));
          });
    if (taken >= 0) holders.set(taken, wanted);
    return taken >= 0;
  }
  return expected.every((wanted) => place(wanted, new Set()));
}

function listMatches(expected: readonly Json[], actual: Json | undefined): boolean {
  if (!Array.isArray(actual) || actual.length !== expected.length) return false;
  const isPlain = (value: Json): boolean => typeof value !== "object" || value === null;
  // Plain values match only their equals, so sorting pairs off a long list of names quickly.
  const plain = (list: readonly Json[]): string => list.filter(isPlain).map(canonicalJson).sort().join();
  const nested = (list: readonly Json[]): Json[] => list.filter((value) => !isPlain(value));
  return plain(expected) === plain(actual) && pairsOff(nested(expected), nested(actual));
}

function matches(expected: Json, actual: Json): boolean {
  return findMismatches(expected, actual).length === 0;
}

/** An expected object may leave out keys, but `{}` matches only an empty object. Lists match in any order. */
function findMismatches(expected: Json, actual: Json | undefined, path: string[] = []): Mismatch[] {
  let same = expected === actual;
  if (Array.isArray(expected)) same = listMatches(expected, actual);
  if (isObject(expected) && isObject(actual)) {
    const members = Object.entries(expected);
    const own = (key: string): Json | undefined => (Object.hasOwn(actual, key) ? actual[key] : undefined);
    if (members.length > 0) return members.flatMap(([key, value]) => findMismatches(value, own(key), [...path, key]));
    same = Object.keys(actual).length === 0;
  }
  return same ? [] : [{ path: pathText(path), expected, actual }];
}

function hasFailed({ error, mismatches }: StepResult): boolean {
  return error !== undefined || mismatches.length > 0;
}

export function caseResult(test: TestCase, steps: StepResult[]): TestResult {
  if (steps.length === 0) return { test, steps, status: "skipped" };
  return { test, steps, status: steps.some(hasFailed) ? "failed" : "passed" };
}

/** The step at which a case failed, if it did. */
export function failedStep({ steps }: TestResult): StepResult | undefined {
  return steps.find(hasFailed);
}

/** Runs a step through `ask`. An error with faults in the request fails only this step, and any other is thrown. */
export async function runStep(
  step: TestStep,
  ask: () => Reply | Promise<Reply>,
  requestFaultsOf?: (error: unknown) => Fault[] | undefined,
): Promise<StepResult> {
  try {
    const reply = await ask();
    return { step, reply, mismatches: step.expect ? findMismatches(step.expect, reply as unknown as Json) : [] };
  } catch (error) {
    const faults = error instanceof ShieldError && error.faults.length > 0 ? error.faults : requestFaultsOf?.(error);
    if (!faults) throw error;
    return { step, error: faults.map(faultText).join("; ") || messageOf(error), mismatches: [] };
  }
}

/** Each case starts with no history and nothing spent. Its clock stands still, unless a step moves it. */
export async function runOffline(
  test: TestCase,
  policyFor: (step: TestStep) => Promise<CompiledPolicy>,
  taskTtlSeconds?: number,
): Promise<TestResult> {
  const simulator = new Simulator(taskTtlSeconds);
  const results: StepResult[] = [];
  let now = Date.now();
  for (const step of test.steps) {
    now = step.now ?? now;
    const policy = await policyFor(step);
    const context = { simulator, now, approved: step.approved, dryRun: test.steps.length === 1 };
    const result = await runStep(step, () => ROUTES[step.route].answer(policy, step.request, context));
    results.push({ ...result, policy });
    if (hasFailed(result)) break;
  }
  return caseResult(test, results);
}

export interface Coverage {
  tenant: string;
  cases: number;
  /** Null when the policy that answered has no local copy. */
  unreached: { rules: string[]; role_entries: { data_policy: string; index: number; role: string }[] } | null;
}

/** A rule is reached when it decides a case, and a role entry when it is the caller's entry in its layer. */
function unreached({ document }: CompiledPolicy, results: readonly StepResult[]): Coverage["unreached"] {
  const rules = new Set(results.map(({ reply }) => reply?.reason?.code === "rule" && reply.reason.rule));
  const entries = new Set(
    results.flatMap(({ step, reply }) =>
      (reply?.role_entries ?? []).map(
        ({ layer, index }) => `${index} ${layer === "global" ? GLOBAL : step.request.tool}`,
      ),
    ),
  );
  return {
    rules: (document.rules ?? []).map(({ id }) => id).filter((id) => !rules.has(id)),
    role_entries: Object.entries(document.data_policies ?? {})
      .flatMap(([name, layer]) =>
        (layer.role_policies ?? []).map(({ role }, index) => ({ data_policy: name, index, role })),
      )
      .filter(({ data_policy, index }) => !entries.has(`${index} ${data_policy}`)),
  };
}

/** For each policy that answered a case, and each of the `given` ones that has none. */
export function measureCoverage(results: readonly TestResult[], given: readonly CompiledPolicy[]): Coverage[] {
  const answered = results.flatMap(({ test, steps }) =>
    steps.filter(({ reply }) => reply?.policy_version).map((result) => ({ test, ...result })),
  );
  const tested = groupBy(answered, ({ step, reply }) => `${reply?.policy_version} ${step.request.tenant}`).map(
    (group) => {
      const policy = group.find((result) => result.policy)?.policy;
      return {
        tenant: group[0].step.request.tenant,
        cases: new Set(group.map(({ test }) => test)).size,
        unreached: policy ? unreached(policy, group) : null,
      };
    },
  );
  const asked = new Set(results.flatMap(({ test }) => test.steps.map(({ request }) => request.tenant)));
  const untested = given.filter(({ tenant }) => !asked.has(tenant));
  return [
    ...tested,
    ...untested.map((policy) => ({ tenant: policy.tenant, cases: 0, unreached: unreached(policy, []) })),
  ];
}
