// `shield-pdp matrix`: prints who may do what, as a table or as JSON.

import { type Command, Option } from "commander";
import type { AccessCell, AccessMatrix, AccessOutcome } from "../api/access.js";
import { toRole } from "../api/requests.js";
import { rangeText } from "../authoring/access/counts.js";
import { accessMatrix } from "../authoring/access/matrix.js";
import { rolesLabel } from "../authoring/access/names.js";
import { groupBy, memoize } from "../base/collections.js";
import { printable, quote } from "../base/text.js";
import { approversText } from "../engine/approvers.js";
import { DECISIONS, type Decision } from "../engine/facts.js";
import { toolTest } from "../policy/rules.js";
import { toCount } from "../policy/schema.js";
import { loadPolicies, tenantIn } from "./input.js";
import { badInput, type Cell, DECISION_STYLES, OBSERVING_NOTE, paint, print, printJson, table } from "./output.js";

const PLACEHOLDER_NOTE = "A write, delete or execute needs approval if it holds a placeholder for hidden text.";

interface Options {
  tenant?: string;
  role?: string[];
  tool?: string[];
  decision?: Decision;
  explain?: boolean;
  json?: boolean;
}

function outcomeText({ decision, min_items, max_items, clamp, approvers, confirm }: AccessOutcome): string {
  const text = `${decision} ${rangeText({ min: toCount(min_items), max: toCount(max_items) })}`;
  if (approvers || confirm) return `${text} (from ${approversText({ approvers, confirm })})`;
  return clamp ? `${text} (clamps)` : text;
}

/** The best outcome, followed by the one with approval if that permits more items. */
function summary({ decision, max_items, outcomes }: AccessCell): string {
  if (decision === "deny") return `deny (${[...new Set(outcomes.map(({ rule, code }) => rule ?? code))].join(", ")})`;
  const approved = outcomes.find((one) => one.decision === "approval_required");
  const larger = approved && toCount(approved.max_items) > toCount(max_items) ? [approved] : [];
  return [...outcomes.slice(0, 1), ...larger].map((one) => outcomeText({ ...one, min_items: 1 })).join("; ");
}

function entryText({ entry, policy_role_match, exempted }: AccessCell): string {
  if (!entry) return "-";
  const action = entry.block_when === "rules_broken" ? `${entry.action} if rules are broken` : entry.action;
  return `${policy_role_match} ${action}${entry.layer === "global" ? " (global)" : ""}${exempted ? ", exempted" : ""}`;
}

function cellRows(cell: AccessCell, explain: boolean): Cell[][] {
  const access = { text: summary(cell), style: DECISION_STYLES[cell.decision] };
  const entry: Cell = cell.exempted ? { text: entryText(cell), style: "magenta" } : entryText(cell);
  const outcomes = (explain ? cell.outcomes : []).map((outcome) => [
    `  ${outcomeText(outcome)}`,
    outcome.rule ?? outcome.code,
    outcome.when.join(" and "),
  ]);
  return [
    [access, entry, cell.depends_on.map((topic) => (topic === "task" ? "task type" : topic)).join(", ")],
    ...outcomes,
  ];
}

/** One line for each operation and each group of roles whose cells read the same. */
function lines({ roles, rows, cells }: AccessMatrix, { decision, explain = false }: Options): string[] {
  const shown = cells.map((cell) => cellRows(cell, explain));
  const cellKeys = shown.map((one) => JSON.stringify(one));
  // Rows that the policy treats alike share one `cells` list, so their roles are grouped once.
  const groupsOf = memoize((positions: number[]) => {
    const columns = positions.map((at, column) => ({ at, role: roles[column] ?? null }));
    const wanted = columns.filter(({ at }) => !decision || cells[at]?.decision === decision);
    return groupBy(wanted, ({ at }) => cellKeys[at]).map((group) => {
      const some = group.map(({ role }) => role);
      const [first = [], ...rest] = shown[group[0].at] ?? [];
      return { first: [rolesLabel(some, roles), ...first], rest };
    });
  });
  const body: Cell[][] = [];
  for (const row of rows) {
    for (const { first, rest } of groupsOf(row.cells)) {
      const shownFirst = row.pinned ? first.with(-1, [first.at(-1), "its pin"].filter(Boolean).join(", ")) : first;
      body.push([row.tool, row.operation ?? "-", ...shownFirst], ...rest.map((one) => ["", "", "", ...one]));
    }
  }
  const heading = ["TOOL", "OPERATION", "ROLES", "AT MOST", "ROLE ENTRY", "DEPENDS ON"];
  return table([heading.map((text): Cell => ({ text, style: "bold" })), ...body]);
}

async function matrix(path: string, options: Options): Promise<void> {
  const { tenant, role, tool, decision } = options;
  const policies = await loadPolicies(path);
  const matrices = (tenant === undefined ? [...policies.values()] : [tenantIn(policies, tenant)]).map((policy) =>
    accessMatrix(policy, {
      roles: role && [...new Set(role)].map((name) => toRole(name, policy.wildcards)),
      coversTool: tool && toolTest(tool),
      detailed: options.explain,
    }),
  );
  if (tool && matrices.every(({ rows }) => rows.length === 0)) {
    throw badInput(`No tool in the policy matches ${tool.map(quote).join(" or ")}; names are case-sensitive`);
  }
  const tenants = matrices.map(({ rows, ...rest }) => ({
    ...rest,
    rows: rows.filter((row) => !decision || row.cells.some((at) => rest.cells[at]?.decision === decision)),
  }));
  if (options.json) return printJson({ tenants });
  const sections = tenants.map((one) => [
    paint("bold", `tenant ${printable(one.tenant)}`),
    ...(policies.get(one.tenant)?.observing ? [OBSERVING_NOTE] : []),
    ...lines(one, options),
    ...(options.explain && one.placeholder_guard && one.rows.some(({ effect }) => effect !== "read")
      ? [PLACEHOLDER_NOTE]
      : []),
  ]);
  print(sections.map((section) => section.join("\n")).join("\n\n"));
}

export function addMatrix(program: Command): void {
  const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  program
    .command("matrix")
    .description("show who may do what, and up to how many items")
    .argument("<path>", "a policy file, or a folder of them")
    .option("--tenant <name>", "only this tenant")
    .option("--role <name>", 'only this role, named in the policy or not; "" is no role; may be repeated', collect)
    .option("--tool <pattern>", "only these tools, where * is any run of characters; may be repeated", collect)
    .addOption(new Option("--decision <decision>", "only where this is the most that a call gets").choices(DECISIONS))
    .option("--explain", "list every outcome, with its rule and the circumstances that lead to it")
    .option("--json", "print JSON")
    .action(matrix);
}
