import { fold, quote } from "../base/text.js";
import type { Roles } from "./caller-roles.js";
import { ROLE_ACTIONS } from "./facts.js";
import type { Layer, Policy, ResolvedEntry } from "./model.js";
import type { Reason, RoleEntry, RoleFields } from "./ruling.js";
import { joinedRole } from "./spellings.js";

export const WILDCARD = "*";
const MAX_ROLE_LENGTH = 128;

export interface ResolvedLayer {
  layer: Layer;
  /** The entries that name one of the caller's roles, in the file's order. If none does, the wildcard. */
  applied: readonly ResolvedEntry[];
  /** The strictest of them; the first on a tie. */
  resolved: ResolvedEntry | undefined;
}

/** The role entries that apply to one caller and one tool. */
export interface Resolution {
  roles: Roles;
  /** Each layer in force, the global one first. */
  layers: ResolvedLayer[];
  /** The strictest entry; the tool's on a tie. */
  deciding: ResolvedEntry | undefined;
  /** A message that says so, if the policy spells one of the roles differently or one is a list of roles. */
  nearMiss: string | undefined;
  fields: RoleFields;
}

/** Why a caller cannot have this role, if it cannot. A role ends up between quotes in a model's prompt. */
export function roleFault(role: string, wildcards: boolean): string | undefined {
  if (role === WILDCARD && !wildcards) return undefined;
  if (role.length > MAX_ROLE_LENGTH && [...role.slice(0, 2 * MAX_ROLE_LENGTH + 1)].length > MAX_ROLE_LENGTH) {
    return `a role has at most ${MAX_ROLE_LENGTH} characters`;
  }
  if (/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}'*]/u.test(role)) {
    return "a role cannot hold `'`, `*`, or a control, line-separator or invisible character";
  }
  return undefined;
}

function strictness({ entry }: ResolvedEntry): number {
  return ROLE_ACTIONS.indexOf(entry.rank);
}

function stricter(first: ResolvedEntry, second: ResolvedEntry): ResolvedEntry {
  return strictness(second) > strictness(first) ? second : first;
}

function layerWithOne(layer: Layer, resolved: ResolvedEntry | undefined): ResolvedLayer {
  return { layer, applied: resolved ? [resolved] : [], resolved };
}

function resolveLayer(layer: Layer, roles: Roles, wildcards: boolean): ResolvedLayer {
  const wildcard = wildcards ? layer.wildcard : undefined;
  // Most callers have one role, which needs no sorting or comparing.
  if (roles.length === 1) {
    const entry = layer.byRole.get(roles[0]);
    return layerWithOne(layer, entry ? { entry, reported: entry.reported } : wildcard);
  }
  const exact: ResolvedEntry[] = [];
  for (const role of roles) {
    const entry = layer.byRole.get(role);
    if (entry) exact.push({ entry, reported: entry.reported });
  }
  if (exact.length === 0) return layerWithOne(layer, wildcard);
  exact.sort((a, b) => a.reported.index - b.reported.index);
  return { layer, applied: exact, resolved: exact.reduce(stricter) };
}

function nearMissOf(policy: Policy, layers: readonly ResolvedLayer[], role: string): string | undefined {
  const folded = fold(role);
  let written = policy.spellings.nearMiss(role, folded);
  for (const { layer } of layers) written ??= layer.spellings.nearMiss(role, folded);
  if (written !== undefined) {
    return `The role ${quote(role)} differs from the policy's ${quote(written)} only by case, spaces or Unicode form`;
  }
  const item = joinedRole(role, policy.writtenRoles);
  return (
    item &&
    `The role ${quote(role)} looks like a list that holds ${quote(item)}; send each role as an item of \`roles\``
  );
}

/** Finds the caller's entries in each layer. Decisions, rendering and sanitizing all use it. */
export function resolveRoles(policy: Policy, tool: string, roles: Roles): Resolution {
  const layers: ResolvedLayer[] = [];
  const entries: RoleEntry[] = [];
  let source: RoleFields["policy_source"] = "none";
  let deciding: ResolvedEntry | undefined;
  for (const layer of policy.layersFor(tool)) {
    const found = resolveLayer(layer, roles, policy.wildcards);
    layers.push(found);
    if (!found.resolved) continue;
    for (const { reported } of found.applied) entries.push(reported);
    source = deciding ? "both" : layer.kind;
    deciding = deciding ? stricter(found.resolved, deciding) : found.resolved;
  }
  let nearMiss: string | undefined;
  for (const role of roles) nearMiss ??= nearMissOf(policy, layers, role);
  return {
    roles,
    layers,
    deciding,
    nearMiss,
    fields: {
      policy_role_match: deciding?.reported.match ?? "none",
      policy_source: source,
      policy_version: policy.version,
      role_entries: entries,
    },
  };
}

/** The same for a caller with one role, which is what the matrix and the diff describe. */
export function resolveRole(policy: Policy, tool: string, role: string): Resolution {
  return resolveRoles(policy, tool, [role]);
}

/** Where an entry is in the policy file. */
export function entryPlace({ layer, index }: RoleEntry, tool: string): string {
  return `role_policies[${index}] of ${layer === "global" ? "`__global__`" : quote(tool)}`;
}

function blockedText(roles: Roles, entry: RoleEntry): string {
  if (entry.match === "wildcard" && roles.length > 1) return `Each of the caller's ${roles.length} roles`;
  const role = entry.match === "exact" ? entry.role : roles[0];
  return role ? `The role ${quote(role)}` : "A caller with no role";
}

/** Why the caller may not use the tool at all, if it may not. */
export function roleRefusal({ roles, nearMiss, deciding }: Resolution, tool: string): Reason | undefined {
  if (nearMiss) return { code: "role_near_miss", message: nearMiss };
  if (deciding?.entry.rank !== "block") return undefined;
  const caller = blockedText(roles, deciding.reported);
  const entry = `the ${deciding.reported.match} entry ${entryPlace(deciding.reported, tool)}`;
  return { code: "role_blocked", message: `${caller} is blocked by ${entry}` };
}
