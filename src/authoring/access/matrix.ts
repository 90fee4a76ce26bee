// The access matrix: what each role can get from each operation, worked out from the policy alone.
//
// There are too many possible calls to try, so they are split into classes that the policy treats alike:
//   callers    the roles, actors and task types that it names, and one that stands for all others (views.ts)
//   arguments  each combination of cases, resources and recipients that raises the facts (escalations.ts)
//   counts     the ranges between the limits that it states (counts.ts)
// The engine's own rule matching runs on one call of each class (branches.ts). A test that needs real arguments, such
// as a condition, is taken to go either way (predicates.ts). outcomes.ts sums the results up as one cell.
// Classes with the same cache key share one result, which keeps a large policy quick.

import type { AccessCell, AccessMatrix } from "../../api/access.js";
import { getOrInsert, memoize } from "../../base/collections.js";
import type { Call } from "../../engine/call.js";
import { ROLE_ACTIONS } from "../../engine/facts.js";
import { type Resolution, resolveRole, resolveRoles, WILDCARD } from "../../engine/roles.js";
import type { RoleEntry } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { ANY_TOOL } from "../../policy/schema.js";
import { findEscalations, generaliseShared } from "./escalations.js";
import { ANY_OTHER, coveredRoles, coveredTools, coveredValues, reportedRole, reportedTool } from "./names.js";
import { type AccessSummary, scenarioResultCache, scenarioResults, summariseAccess } from "./outcomes.js";
import { RuleMasks } from "./rule-masks.js";
import { sampleArguments, sampleCall } from "./sample-call.js";
import { type CallerView, OperationView, resultsByRole } from "./views.js";

interface MatrixOptions {
  /** The roles to show, whether or not the policy names them. By default, all. */
  roles?: readonly string[];
  coversTool?: (tool: string) => boolean;
  /** Whether outcomes quote each tool's own cases and resource globs. This is slower, as tools share fewer cells. */
  detailed?: boolean;
}

/** The role's own entry, if that stands in place of a wildcard entry that is stricter than what the role gets. */
function exemptingEntry({ layers, deciding }: Resolution): RoleEntry | undefined {
  const strictness = ROLE_ACTIONS.indexOf(deciding?.entry.rank ?? "allow");
  const spared = layers.findLast(
    ({ layer }) => ROLE_ACTIONS.indexOf(layer.byRole.get(WILDCARD)?.rank ?? "allow") > strictness,
  );
  return spared?.resolved?.reported;
}

function cellEntry({ layer, index, action, block_when }: RoleEntry): NonNullable<AccessCell["entry"]> {
  return { layer, index, action, ...(block_when && { block_when }) };
}

/** The part of a role's cells that is the same for every operation of a tool. */
type EntryFields = Omit<AccessCell, keyof AccessSummary>;

function roleEntryFields(policy: CompiledPolicy, tool: string, role: string): EntryFields {
  const resolution = resolveRole(policy, tool, role);
  const entry = resolution.deciding?.reported;
  const exempting = policy.wildcards && !resolution.nearMiss ? exemptingEntry(resolution) : undefined;
  return {
    policy_role_match: resolution.fields.policy_role_match,
    entry: entry ? cellEntry(entry) : null,
    exempted: exempting !== undefined,
    ...(exempting && { exempted_by: cellEntry(exempting) }),
  };
}

/** Assumes that no budget has been spent. The result is plain data, so it can cross threads. */
export function accessMatrix(policy: CompiledPolicy, options: MatrixOptions = {}): AccessMatrix {
  const { roles = coveredRoles([policy]), coversTool = () => true, detailed = false } = options;
  const masks = new RuleMasks(policy);
  // A task type that the policy lacks is denied everywhere, which would say nothing about any one cell.
  const taskTypes = coveredValues([policy], "task_type").filter((type) => type !== ANY_OTHER || !policy.tasks);

  const resultsFor = scenarioResultCache();
  const byContent = new Map<string, AccessSummary>();
  const summariesFor = resultsByRole([policy], roles, taskTypes, (callers) => {
    const access = summariseAccess(
      callers.map(({ when, views: [view] }) => ({ when, rules: view.candidates.rules, results: resultsFor(view) })),
    );
    return getOrInsert(byContent, JSON.stringify(access), () => access);
  });

  const cells: AccessCell[] = [];
  const positions = new Map<AccessSummary, Map<string, number>>();
  const rowCells = new Map<AccessSummary[], number[]>();
  /** For each role, the position of its cell in `cells`. Rows with the same summaries have the same role entries. */
  function cellPositions(summaries: AccessSummary[], entries: () => EntryFields[]): number[] {
    return getOrInsert(rowCells, summaries, () =>
      summaries.map((access, column) => {
        const entry = entries()[column] as EntryFields;
        const byEntry = getOrInsert(positions, access, () => new Map<string, number>());
        return getOrInsert(byEntry, JSON.stringify(entry), () => cells.push({ ...access, ...entry }) - 1);
      }),
    );
  }

  const tools = coveredTools([policy]).filter((tool) => tool !== ANY_TOOL && coversTool(reportedTool(tool)));
  const rows = tools.flatMap((tool) => {
    const entries = memoize(() => roles.map((role) => roleEntryFields(policy, tool, role)));
    return [...(policy.tool(tool)?.operations.values() ?? [undefined])].map((operation) => {
      const escalations = findEscalations(policy, operation);
      const described = detailed ? escalations : generaliseShared([escalations])[0];
      const view = new OperationView(masks, tool, operation, described);
      const sample = operation && sampleArguments(policy, tool, operation);
      return {
        tool: reportedTool(tool),
        operation: operation?.name ?? null,
        effect: operation && !operation.program ? operation.facts.effect : null,
        ...(policy.tool(tool)?.isPinned && { pinned: true as const }),
        ...(sample && { sample_arguments: sample }),
        cells: cellPositions(summariesFor([view]), entries),
      };
    });
  });
  const guarded = policy.placeholders && { placeholder_guard: true as const };
  return {
    tenant: policy.tenant,
    policy_version: policy.version,
    roles: roles.map(reportedRole),
    rows,
    cells,
    ...guarded,
  };
}

/** One role's cells for one tool, each with a call to try. */
export function cellsToTry(policy: CompiledPolicy, tool: string, role: string): AccessMatrix {
  const matrix = accessMatrix(policy, { roles: [role], coversTool: (name) => name === tool });
  const rows = matrix.rows.map((row) => {
    const operation = [...(policy.tool(tool)?.operations.values() ?? [])].find(({ name }) => name === row.operation);
    const cell = matrix.cells[row.cells[0] ?? -1];
    return operation && cell ? { ...row, sample_call: sampleCall(policy, tool, role, operation, cell.decision) } : row;
  });
  return { ...matrix, rows };
}

interface ToolQuestion extends Pick<Call, "roles" | "actor" | "task_type"> {
  tools: readonly string[];
}

function permitsSomeCall(view: CallerView): boolean {
  return scenarioResults(view).some(({ outcomes }) => outcomes.some(({ decision }) => decision !== "deny"));
}

/** Which of the tools one caller can ever use. It leaves a tool out only if every call to it is denied, even with no budget spent. */
export function usableTools({ roles, actor, task_type, tools }: ToolQuestion, policy: CompiledPolicy): string[] {
  const masks = new RuleMasks(policy);
  const permits = new Map<string, boolean>();
  return tools.filter((tool) => {
    const resolution = resolveRoles(policy, tool, roles);
    return [...(policy.tool(tool)?.operations.values() ?? [])].some((operation) => {
      const [escalations] = generaliseShared([findEscalations(policy, operation)]);
      const view = new OperationView(masks, tool, operation, escalations).forCaller(resolution, actor, task_type);
      return getOrInsert(permits, view.key, () => permitsSomeCall(view));
    });
  });
}
