// The diff of two policies: who gains access and who loses it. It compares what the policies do, not their text.
//
//   calls.ts          splits calls into classes as the matrix does (see ../access/matrix.ts), and compares each
//                     class's facts and decisions under both policies
//   data-policies.ts  compares each role's entries and sanitization rules
//   keys.ts           lists every policy key, says which of those two covers it, and compares the rest
//
// A diff must never miss a widening, so an edit whose effect cannot be worked out is reported as "may widen".
import { Direction, type PolicyChange, type PolicyDiff } from "../../api/access.js";
import { getOrInsert, groupBy } from "../../base/collections.js";
import { printable, quote } from "../../base/text.js";
import { type CompiledPolicy, compilePolicy } from "../../policy/compile.js";
import {
  ANY_OTHER,
  coveredRoles,
  coveredTools,
  dataPolicyKey,
  ownDataPolicy,
  reportedRole,
  reportedTool,
  rolesLabel,
} from "../access/names.js";
import { callComparer } from "./calls.js";
import { type Change, isWidening, mayWiden } from "./change.js";
import { dataPolicyChanges, unknownToolChanges } from "./data-policies.js";
import { keyChanges } from "./keys.js";

type Target = Pick<PolicyChange, "tool" | "operation">;

const ALL_TOOLS: Target = { tool: null, operation: null };

function toPolicyChange(
  { direction, message }: Change,
  target: Target,
  roles?: PolicyChange["roles"],
  who = "everyone",
): PolicyChange {
  const subject = target.tool === null ? "all tools" : [target.tool, target.operation ?? []].flat().join(" ");
  return { direction, roles: roles ?? null, ...target, text: printable(`${who}: ${subject}, ${message}`) };
}

/** Reports each change once, with all the roles that it applies to. */
function roleChanges(byRole: readonly Change[][], roles: readonly string[], target: Target): PolicyChange[] {
  if (byRole.every((changes) => changes.length === 0)) return [];
  const all = roles.map(reportedRole);
  const pairs = byRole.flatMap((changes, index) => changes.map((change) => ({ change, role: all[index] ?? null })));
  return groupBy(pairs, ({ change }) => change.direction + change.message).map((group) => {
    const some = [...new Set(group.map(({ role }) => role))];
    return toPolicyChange(group[0].change, target, some.length < all.length ? some : null, rolesLabel(some, all));
  });
}

function callChanges(from: CompiledPolicy, to: CompiledPolicy, roles: string[]): PolicyChange[] {
  const compare = callComparer(from, to, roles);
  return coveredTools([from, to]).flatMap((tool) =>
    compare(tool).flatMap(({ operation, forAllRoles, byRole }) => {
      const target = { tool: reportedTool(tool), operation };
      return [...forAllRoles.map((change) => toPolicyChange(change, target)), ...roleChanges(byRole, roles, target)];
    }),
  );
}

function dataChanges(from: CompiledPolicy, to: CompiledPolicy, roles: string[]): PolicyChange[] {
  const shared = dataPolicyChanges(from, to, ANY_OTHER, roles);
  // A change in the global layer is reported once for all tools, and is not repeated for each.
  const ownChanges = (tool: string): Change[][] =>
    dataPolicyChanges(from, to, tool, roles).map((changes, index) =>
      changes.filter(({ message, direction }) =>
        (shared[index] ?? []).every((global) => global.message !== message || global.direction !== direction),
      ),
    );
  const byDataPolicy = new Map<string, Change[][]>();
  const tools = coveredTools([from, to]);
  const own = tools
    .filter((tool) => ownDataPolicy(from, tool) || ownDataPolicy(to, tool))
    .flatMap((tool) => {
      const byRole = getOrInsert(byDataPolicy, dataPolicyKey([from, to], tool), () => ownChanges(tool));
      return roleChanges(byRole, roles, { tool, operation: null });
    });
  const unknown = [...new Set([...tools, ANY_OTHER])].flatMap((tool) =>
    roleChanges(unknownToolChanges(from, to, tool, roles), roles, { tool: reportedTool(tool), operation: null }),
  );
  return [...roleChanges(shared, roles, ALL_TOOLS), ...own, ...unknown];
}

function changesBetween(from: CompiledPolicy, to: CompiledPolicy): PolicyChange[] {
  const roles = coveredRoles([from, to]);
  const renamed = from.tenant !== to.tenant;
  const general = [
    ...(renamed ? [mayWiden(`tenant ${quote(from.tenant)} → ${quote(to.tenant)}`)] : []),
    ...keyChanges(from.document, to.document),
  ];
  return [
    ...general.map((change) => toPolicyChange(change, ALL_TOOLS)),
    ...dataChanges(from, to, roles),
    ...callChanges(from, to, roles),
  ];
}

/** An undefined policy is a tenant that does not exist, so every call is refused. The result is plain data. */
export function diffPolicies(from: CompiledPolicy | undefined, to: CompiledPolicy | undefined): PolicyDiff {
  let changes: PolicyChange[] = [];
  const either = from ?? to;
  if (from && to) {
    if (from.version !== to.version) changes = changesBetween(from, to);
  } else if (either) {
    const emptyPolicy = compilePolicy({ tenant: either.tenant, wildcards: either.wildcards, canonical: "{}" });
    changes = callChanges(from ?? emptyPolicy, to ?? emptyPolicy, coveredRoles([either]));
  }
  changes.sort((a, b) => Direction.options.indexOf(a.direction) - Direction.options.indexOf(b.direction));
  const versions = { old_version: from?.version ?? null, new_version: to?.version ?? null };
  return { ...versions, widens: changes.some(isWidening), changes };
}
