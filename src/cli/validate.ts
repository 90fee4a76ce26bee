import { statSync } from "node:fs";
import type { Command } from "commander";
import { isTestFile } from "../base/files.js";
import { plural } from "../base/text.js";
import { policyVersion } from "../policy/compile.js";
import { checkPolicies } from "./input.js";
import { badInput, EXIT_FAILED_CHECK, faultLine, print, printJson } from "./output.js";

async function validate(paths: string[], { strict, json }: { strict?: boolean; json?: boolean }): Promise<void> {
  // A shell expands `policies/*` to single files, tests included.
  const policies = paths.filter((path) => !isTestFile(path) || !statSync(path, { throwIfNoEntry: false })?.isFile());
  if (policies.length === 0) throw badInput("These are test files, not policies; run them with `shield-pdp test`");
  const files = (await checkPolicies(policies)).map(({ file, policy, errors, warnings }) => ({
    file,
    tenant: policy?.tenant ?? null,
    policy_version: policy ? policyVersion(policy) : null,
    errors,
    warnings,
  }));
  const errors = files.flatMap((file) => file.errors).length;
  const warnings = files.flatMap((file) => file.warnings).length;
  const ok = errors === 0 && !(strict && warnings > 0);
  if (!ok) process.exitCode = EXIT_FAILED_CHECK;
  if (json) return printJson({ ok, files });
  for (const file of files) {
    for (const fault of file.errors) print(faultLine("error", fault));
    for (const fault of file.warnings) print(faultLine("warning", fault));
  }
  print(`${plural(files.length, "policy", "policies")}: ${plural(errors, "error")}, ${plural(warnings, "warning")}`);
}

export function addValidate(program: Command): void {
  program
    .command("validate")
    .description("list every error and warning in policies, with file and line")
    .argument("<path...>", "policy files, or folders of them")
    .option("--strict", "fail on warnings too")
    .option("--json", "print JSON")
    .action(validate);
}
