// Finds the blocking `*` role entries that an edit puts to work, and counts whom they stop, for the author to confirm.
import type { BlockingWildcard } from "../api/policies.js";
import { nearestName, plural, quote, quoteSome } from "../base/text.js";
import type { Entry } from "../engine/model.js";
import { WILDCARD } from "../engine/roles.js";
import type { CompiledPolicy } from "../policy/compile.js";
import { GLOBAL } from "../policy/schema.js";
import type { SanitizingLayer } from "../sanitize/rules.js";
import { ANY_OTHER, coveredRoles, coveredTools } from "./access/names.js";

const MAX_LISTED_NAMES = 30;

function blockingWildcardIn(
  policy: CompiledPolicy | undefined,
  name: string,
): { layer: SanitizingLayer; entry: Entry } | undefined {
  if (!policy?.wildcards || policy.observing) return undefined;
  const layer = policy.layersFor(name).find((one) => one.name === name);
  const entry = layer?.byRole.get(WILDCARD);
  return layer && entry?.rank === "block" ? { layer, entry } : undefined;
}

function namedRolesText(roles: readonly string[]): string {
  return `${plural(roles.length, "named role")} (${quoteSome(roles, MAX_LISTED_NAMES)})`;
}

function stoppedCallersText(roles: readonly string[], noRole: boolean): string {
  const some = [roles.length > 0 && namedRolesText(roles), noRole && "callers with no role"].filter(Boolean);
  const rest = "every role that the policy does not name";
  return some.length > 0 ? `${some.join(", for ")} and for ${rest}` : rest;
}

/** A name that `tools` lacks may be a slip, which leaves the tool that was meant open. */
function unlistedToolText(name: string, listed: readonly string[]): string {
  if (name === GLOBAL || listed.length === 0 || listed.includes(name)) return "";
  const nearest = nearestName(name, listed);
  const slip = nearest === undefined ? "" : `; if you meant ${quote(nearest)}, this does not block it`;
  return `. \`tools\` has no entry for ${quote(name)}${slip}`;
}

/**
 * The wildcards that block a tool in `to` and did not in `from`, which is undefined for a new tenant. While a policy
 * only observes, none of its wildcards blocks.
 */
export function newBlockingWildcards(from: CompiledPolicy | undefined, to: CompiledPolicy): BlockingWildcard[] {
  // Roles that only the old policy names count too, since callers may still have them.
  const named = coveredRoles(from ? [from, to] : [to]).filter((role) => role !== "" && role !== ANY_OTHER);
  const listed = Object.keys(to.document.tools ?? {});
  return Object.keys(to.document.data_policies ?? {}).flatMap((name) => {
    const block = blockingWildcardIn(to, name);
    if (!block) return [];
    const { layer, entry } = block;
    const earlier = blockingWildcardIn(from, name)?.layer;
    const reached = name === GLOBAL ? coveredTools([to]).filter((tool) => to.layersFor(tool).includes(layer)) : [name];
    const covered = reached.filter((tool) => !earlier || !from?.layersFor(tool).includes(earlier));
    if (earlier && covered.length === 0) return [];
    // A policy with no `tools` serves only `/sanitize`, where every name is a tool.
    const tools = covered.filter((tool) => listed.length === 0 || to.tool(tool)).length;
    const roles = named.filter((role) => !layer.byRole.has(role));
    const who = stoppedCallersText(roles, !layer.byRole.has(""));
    const what = earlier
      ? `${plural(tools, "more tool")} (${quoteSome(covered, MAX_LISTED_NAMES)})`
      : plural(tools, "tool");
    const effect = tools > 0 ? `will stop ${what} for ${who}` : "stops none of the policy's tools";
    const text = `The wildcard in ${quote(name)} ${effect}${unlistedToolText(name, listed)}`;
    return [{ data_policy: name, index: entry.reported.index, tools, roles: roles.length, text }];
  });
}
