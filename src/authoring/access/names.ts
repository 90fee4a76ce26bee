// The roles, tools, actors and task types that a matrix or a diff covers, and how they are written in its output.

import { printable, quote } from "../../base/text.js";
import { roleFault } from "../../engine/roles.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { dataPolicyRoles } from "../../policy/layers.js";
import { ANY_TOOL, type DataPolicyDocument, GLOBAL, type MatchDocument } from "../../policy/schema.js";

/** Stands for every name that the policies do not mention. It is a lone surrogate, which no document can hold. */
export const ANY_OTHER = "\ud800";

const MAX_LISTED_NAMES = 5;

function writtenMatches({ document }: CompiledPolicy): MatchDocument[] {
  return [...(document.rules ?? []), ...(document.budgets ?? [])].map(({ match = {} }) => match);
}

function sorted(names: readonly string[]): string[] {
  return [...new Set(names)].sort();
}

/** The valid roles that the policies name, then `""` for a caller with no role, then `ANY_OTHER`. */
export function coveredRoles(policies: readonly CompiledPolicy[]): string[] {
  const named = policies.flatMap((policy) =>
    [...writtenMatches(policy).flatMap(({ role = [] }) => role), ...dataPolicyRoles(policy.document)].filter(
      (role) => role !== "" && !roleFault(role, policy.wildcards),
    ),
  );
  return [...sorted(named), "", ANY_OTHER];
}

/** `""` for a call with no such field, then the values that the policies name, then `ANY_OTHER`. */
export function coveredValues(policies: readonly CompiledPolicy[], key: "actor" | "task_type"): string[] {
  const named = policies.flatMap((policy) => [
    ...writtenMatches(policy).flatMap((match) => match[key] ?? []),
    ...(key === "task_type" ? Object.keys(policy.document.tasks ?? {}) : []),
  ]);
  return [...sorted(["", ...named]), ANY_OTHER];
}

/** The tools that the policies name, then `ANY_OTHER` if one of them has a `*` tool. */
export function coveredTools(policies: readonly CompiledPolicy[]): string[] {
  const coversAll = policies.some((policy) => policy.tool(ANY_OTHER));
  const described = policies.flatMap(({ document }) => [
    ...Object.keys(document.tools ?? {}).filter((name) => name !== ANY_TOOL),
    ...Object.keys(document.data_policies ?? {}).filter((name) => name !== GLOBAL),
  ]);
  if (!coversAll) return sorted(described);
  const mentioned = policies.flatMap((policy) => [
    ...writtenMatches(policy).flatMap(({ tool = [] }) => tool),
    ...Object.values(policy.document.tasks ?? {}).flatMap(({ tools = [] }) => tools),
  ]);
  return [...sorted([...described, ...mentioned.filter((name) => !name.includes("*"))]), ANY_OTHER];
}

export function ownDataPolicy({ document }: CompiledPolicy, tool: string): DataPolicyDocument | undefined {
  const { data_policies = {} } = document;
  return tool !== GLOBAL && Object.hasOwn(data_policies, tool) ? data_policies[tool] : undefined;
}

/** Equal for two tools that give each role the same entries and sanitization rules, in each of the policies. */
export function dataPolicyKey(policies: readonly CompiledPolicy[], tool: string): string {
  return JSON.stringify(policies.map((policy) => ownDataPolicy(policy, tool)));
}

export function reportedRole(role: string): string | null {
  return role === ANY_OTHER ? null : role;
}

export function reportedTool(tool: string): string {
  return tool === ANY_OTHER ? ANY_TOOL : tool;
}

function roleLabel(role: string | null): string {
  if (role === null) return "any other role";
  if (role === "") return "no role";
  // A name with a space or a comma could pass for two names, or for one of our own phrases.
  return /[\s,]/.test(role) ? quote(role) : printable(role);
}

/** Lists the roles, or says "everyone except" the rest of `all` if that is shorter. */
export function rolesLabel(roles: readonly (string | null)[], all: readonly (string | null)[]): string {
  const chosen = new Set(roles);
  const rest = all.filter((role) => !chosen.has(role));
  if (!chosen.has(null) || rest.length >= roles.length) return roles.map(roleLabel).join(", ");
  return rest.length === 0 ? "everyone" : `everyone except ${rest.map(roleLabel).join(", ")}`;
}

/** Joins names with "or", and cuts a long list short. */
export function anyOf(names: readonly string[]): string {
  const words = names
    .slice(0, MAX_LISTED_NAMES)
    .map((name) => (name === ANY_OTHER ? "any other" : name === "" ? "absent" : quote(name)));
  return [...words, ...(names.length > words.length ? [`${names.length - words.length} more`] : [])].join(" or ");
}
