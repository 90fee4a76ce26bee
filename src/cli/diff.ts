// `shield-pdp diff`: prints who gains and who loses between two policy files or folders.

import { statSync } from "node:fs";
import type { Command } from "commander";
import type { Direction, PolicyDiff } from "../api/access.js";
import { diffPolicies } from "../authoring/diff/diff.js";
import { stemOf } from "../base/files.js";
import { printable } from "../base/text.js";
import { loadPolicies, loadVersion } from "./input.js";
import { badInput, EXIT_FAILED_CHECK, paint, print, printJson, type Style, table } from "./output.js";

type TenantDiff = PolicyDiff & { tenant: string };

const LABELS: Record<Direction, { text: string; style: Style }> = {
  widens: { text: "widens", style: "red" },
  may_widen: { text: "may widen", style: "yellow" },
  narrows: { text: "narrows", style: "green" },
  may_narrow: { text: "may narrow", style: "green" },
  neutral: { text: "note", style: "dim" },
};

/** Two files are two versions of one tenant, whatever their names. In folders, tenants are paired by name. */
async function diffPaths(oldPath: string, newPath: string): Promise<TenantDiff[]> {
  const [oldIsFolder, newIsFolder] = [oldPath, newPath].map((path) =>
    statSync(path, { throwIfNoEntry: false })?.isDirectory(),
  );
  if (!oldIsFolder && !newIsFolder) {
    const name = stemOf(newPath);
    const [from, to] = [await loadVersion(oldPath, name), await loadVersion(newPath, name)];
    return [{ tenant: to.tenant, ...diffPolicies(from, to) }];
  }
  const [from, to] = [await loadPolicies(oldPath), await loadPolicies(newPath)];
  if (oldIsFolder !== newIsFolder) throw badInput("Compare two files or two folders, not one of each");
  const tenants = [...new Set([...from.keys(), ...to.keys()])].sort();
  return tenants.map((tenant) => ({ tenant, ...diffPolicies(from.get(tenant), to.get(tenant)) }));
}

/** One tenant's changes, under its name. If its version is the same, the line `ifSame` stands for them. */
export function diffLines({ tenant, old_version, new_version, changes }: TenantDiff, ifSame?: string): string[] {
  const isSame = old_version === new_version;
  if (isSame && !ifSame) return [];
  const state = old_version === null ? " (new)" : new_version === null ? " (removed)" : "";
  const lines = changes.map(({ direction, text }) => [LABELS[direction], text]);
  const body =
    lines.length > 0 ? table(lines) : [(isSame && ifSame) || "The policy differs, but nobody gains or loses."];
  return [paint("bold", `tenant ${printable(tenant)}${state}`), ...body, ""];
}

function conclusion(tenants: readonly TenantDiff[]): string {
  const directions = tenants.flatMap(({ changes }) => changes.map(({ direction }) => direction));
  const count = (...wanted: Direction[]): number => directions.filter((one) => wanted.includes(one)).length;
  if (count("widens", "may_widen", "narrows", "may_narrow") === 0) return "No change in access.";
  return `${count("widens")} widening, ${count("may_widen")} possibly widening, ${count("narrows", "may_narrow")} narrowing`;
}

async function diff(oldPath: string, newPath: string, options: { failOnWiden?: true; json?: true }): Promise<void> {
  const tenants = await diffPaths(oldPath, newPath);
  const widens = tenants.some((tenant) => tenant.widens);
  if (widens && options.failOnWiden) process.exitCode = EXIT_FAILED_CHECK;
  if (options.json) return printJson({ widens, tenants });
  print([...tenants.flatMap((tenant) => diffLines(tenant)), conclusion(tenants)].join("\n"));
}

export function addDiff(program: Command): void {
  program
    .command("diff")
    .description("say who gains and who loses by a change of policy")
    .argument("<old>", "the policy file, or folder of them, before the change; - reads standard input")
    .argument("<new>", "the same after it")
    .option("--fail-on-widen", "exit with 1 if the change widens access, or may")
    .option("--json", "print JSON")
    .action(diff);
}
