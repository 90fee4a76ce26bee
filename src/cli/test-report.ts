import { type Coverage, failedStep, type StepResult, type TestResult } from "../authoring/tests/run.js";
import { groupBy } from "../base/collections.js";
import type { Json } from "../base/json.js";
import { plural, printable, quote } from "../base/text.js";
import { entryPlace } from "../engine/roles.js";
import { paint, table } from "./output.js";

const MAX_SHOWN_LENGTH = 2000;

function countCases(results: readonly TestResult[], wanted: TestResult["status"]): number {
  return results.filter(({ status }) => status === wanted).length;
}

/** A run in which no case passed is a failure too. */
export function isSuccess(results: readonly TestResult[]): boolean {
  return countCases(results, "failed") === 0 && countCases(results, "passed") > 0;
}

function shown(value: Json | undefined): string {
  const text = value === undefined ? "nothing: the reply has no such key" : JSON.stringify(value);
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}… (--json has all of it)` : text;
}

/** What went wrong with a case, and what in the policy decided it. */
function failureLines({ step, reply, error, mismatches }: StepResult): string[] {
  if (!reply) return table([["refused", error ?? ""]]);
  const { reason, role_entries = [] } = reply;
  const entries = role_entries.map(
    (entry) => `${entry.match} ${quote(entry.role)}, ${entry.action}: ${entryPlace(entry, step.request.tool)}`,
  );
  return table([
    ...mismatches.flatMap(({ path, expected, actual }) => [
      [path, `expected ${shown(expected)}`],
      ["", `actual   ${shown(actual)}`],
    ]),
    ...(reason ? [["decided by", `${[reason.code, reason.rule ?? []].flat().join(" ")}: ${reason.message}`]] : []),
    ...(entries.length > 0 ? entries : ["none"]).map((text) => ["role entry", text]),
  ]);
}

function failedCaseLines(result: TestResult): string[] {
  const failure = failedStep(result);
  if (!failure) return [];
  const { file, name, steps } = result.test;
  const which = steps.length > 1 ? `, step ${result.steps.length} of ${steps.length}` : "";
  return [
    `${paint("red", "FAIL")}  ${printable(`${file}:${failure.step.line}: ${name}`)}${which}`,
    ...failureLines(failure).map((line) => `      ${line}`),
  ];
}

function fileLines(results: [TestResult, ...TestResult[]]): string[] {
  const file = printable(results[0].test.file);
  const skipped = countCases(results, "skipped");
  const lines = isSuccess(results)
    ? [`${paint("green", "ok")}    ${file}: ${plural(results.length - skipped, "case")}`]
    : results.flatMap(failedCaseLines);
  if (skipped > 0) lines.push(`skip  ${file}: ${plural(skipped, "case")} with steps or \`now\`; run without --url`);
  return lines;
}

function coverageLines({ tenant, cases, unreached }: Coverage): string[] {
  if (cases === 0) return [`No case is for the tenant ${quote(tenant)}.`];
  if (!unreached) return [`To see what no case reached in ${quote(tenant)}, add the policy that the service runs.`];
  const missed = [
    ...unreached.rules.map((id) => `the rule ${quote(id)}`),
    ...unreached.role_entries.map(
      ({ data_policy, index, role }) =>
        `the role entry ${role ? quote(role) : "for no role"}: role_policies[${index}] of ${quote(data_policy)}`,
    ),
  ];
  return missed.length > 0 ? [`In ${quote(tenant)}, no case reached:`, ...missed.map((text) => `  ${text}`)] : [];
}

export function reportText(results: readonly TestResult[], coverage: readonly Coverage[]): string {
  const skipped = countCases(results, "skipped");
  const counts = `${countCases(results, "passed")} passed, ${countCases(results, "failed")} failed`;
  const parts = [
    groupBy(results, ({ test }) => test.file).flatMap(fileLines),
    coverage.flatMap(coverageLines),
    [`${plural(results.length, "case")}: ${counts}${skipped > 0 ? `, ${skipped} skipped` : ""}`],
  ];
  return parts
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

export function reportJson(results: readonly TestResult[], coverage: readonly Coverage[]): object {
  const cases = results.map((result) => {
    const { test, steps, status } = result;
    const { error, mismatches, reply } = failedStep(result) ?? {};
    return {
      file: test.file,
      line: test.line,
      name: test.name,
      passed: status === "passed",
      ...(status === "skipped" && { skipped: true }),
      ...(status === "failed" && { ...(test.steps.length > 1 && { step: steps.length }), error, mismatches, reply }),
    };
  });
  const [passed, failed, skipped] = (["passed", "failed", "skipped"] as const).map((one) => countCases(results, one));
  return { ok: isSuccess(results), passed, failed, ...(skipped && { skipped }), cases, coverage };
}

function xml(text: string): string {
  // XML has no way to write U+FFFE and U+FFFF.
  const legal = printable(text).replace(/[\ufffe\uffff]/g, "\ufffd");
  return legal.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function counts(results: readonly TestResult[]): string {
  return `tests="${results.length}" failures="${countCases(results, "failed")}"`;
}

function testCase(result: TestResult): string {
  const { name, file, line } = result.test;
  const tag = `<testcase name="${xml(name)}" classname="${xml(file)}" file="${xml(file)}" line="${line}"`;
  if (result.status === "skipped") return `    ${tag}><skipped/></testcase>`;
  const failed = failedStep(result);
  if (!failed) return `    ${tag}/>`;
  const which = result.test.steps.length > 1 ? ` in step ${result.steps.length}` : "";
  const message = failed.error ?? `Not as expected${which}: ${failed.mismatches.map(({ path }) => path).join(", ")}`;
  const failure = `<failure message="${xml(message)}">${failureLines(failed).map(xml).join("\n")}</failure>`;
  return `    ${tag}>\n      ${failure}\n    </testcase>`;
}

export function junitReport(results: readonly TestResult[]): string {
  const suites = groupBy(results, ({ test }) => test.file).flatMap((suite) => [
    `  <testsuite name="${xml(suite[0].test.file)}" ${counts(suite)}>`,
    ...suite.map(testCase),
    "  </testsuite>",
  ]);
  const head = ['<?xml version="1.0" encoding="UTF-8"?>', `<testsuites ${counts(results)}>`];
  return [...head, ...suites, "</testsuites>", ""].join("\n");
}
