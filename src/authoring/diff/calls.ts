// Compares the calls of a tool under two policies, for each operation and each class of caller.

import { getOrInsert, groupBy } from "../../base/collections.js";
import type { Operation, Tool } from "../../engine/model.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { ANY_TOOL, type ToolDocument } from "../../policy/schema.js";
import { findEscalations, generaliseShared } from "../access/escalations.js";
import { coveredValues } from "../access/names.js";
import { RuleMasks } from "../access/rule-masks.js";
import { type CallerView, OperationView, resultsByRole } from "../access/views.js";
import { type Change, isSame } from "./change.js";
import { decisionChanges, type QualifiedChange, unrankedEdits } from "./decisions.js";
import { factChanges, toolChanges } from "./facts.js";
import { historyComparer } from "./history.js";

const MAX_LISTED_WAYS = 3;

interface OperationChanges {
  /** Null for the tool as a whole. */
  operation: string | null;
  forAllRoles: Change[];
  byRole: Change[][];
}

/** Pairs the old and new operations by name. A tool with no selector has one operation, which pairs with each. */
function operationPairs(from: Tool | undefined, to: Tool | undefined): [string, Operation?, Operation?][] {
  const selecting = [from, to].filter((tool) => tool?.selector);
  const named = selecting.length > 0 ? selecting : [to ?? from];
  const pick = (tool: Tool | undefined, name: string): Operation | undefined =>
    tool?.selector ? tool.operations.get(name) : tool?.operations.values().next().value;
  const names = new Set(named.flatMap((tool) => [...(tool?.operations.keys() ?? [])]));
  return [...names].map((name) => [name, pick(from, name), pick(to, name)]);
}

/**
 * Reports each change once, and appends the simplest ways in which it shows. A definite change hides the
 * same change marked as uncertain.
 */
function summarise(changes: readonly QualifiedChange[]): Change[] {
  const reported = new Set(changes.map(({ direction, message }) => `${direction} ${message}`));
  const needed = changes.filter(
    ({ direction, message }) => !reported.has(`${direction.replace("may_", "")}s ${message}`),
  );
  return groupBy(needed, ({ direction, message }) => `${direction} ${message}`).map((group) => {
    const fewest = group.reduce((min, { when }) => Math.min(min, when.length), Infinity);
    const simplest = group.filter(({ when }) => when.length === fewest);
    const ways = [...new Set(simplest.map(({ when }) => when.map(({ text }) => text).join(" and ")))];
    const listed = [...ways.slice(0, MAX_LISTED_WAYS), ...(ways.length > MAX_LISTED_WAYS ? ["in other ways"] : [])];
    const { direction, message } = group[0];
    return { direction, message: fewest === 0 ? message : `${message}, when ${listed.join(", or ")}` };
  });
}

function toolDocument({ document: { tools = {} } }: CompiledPolicy, tool: string): ToolDocument | undefined {
  return Object.hasOwn(tools, tool) ? tools[tool] : tools[ANY_TOOL];
}

/** Equal for two pairs of views that differ in the same way. Only an unranked edit is reported with a rule's id. */
function pairKey(was: CallerView, is: CallerView): string {
  return `${was.key}\n${is.key}\n${JSON.stringify(unrankedEdits(was, is))}`;
}

/** Returns a function that compares one tool. It caches results across tools. */
export function callComparer(
  from: CompiledPolicy,
  to: CompiledPolicy,
  roles: readonly string[],
): (tool: string) => OperationChanges[] {
  const masks = [new RuleMasks(from), new RuleMasks(to)] as const;
  const domains = [...new Set([...from.internalDomains, ...to.internalDomains])];
  const historyChanges = historyComparer(from, to);
  const byCallerViews = new Map<string, QualifiedChange[]>();
  const sameResourcesAndDomains =
    isSame(from.document.resources, to.document.resources) &&
    isSame(from.document.internal_domains, to.document.internal_domains);

  const changesByRole = resultsByRole([from, to], roles, coveredValues([from, to], "task_type"), (callers) =>
    summarise(
      callers.flatMap(({ when, views: [was, is] }) => {
        if (was.key === is.key) return [];
        const changes = getOrInsert(byCallerViews, pairKey(was, is), () => decisionChanges(was, is));
        return changes.map((change) => ({ ...change, when: [...when, ...change.when] }));
      }),
    ),
  );

  return (tool) => {
    const [before, after] = [toolDocument(from, tool), toolDocument(to, tool)];
    // Most edits leave most tools alone. Both policies give such a tool's calls the same facts, so one is enough to read.
    const sameFacts = sameResourcesAndDomains && isSame(before, after);
    const operations = operationPairs(from.tool(tool), (sameFacts ? from : to).tool(tool)).map(
      ([operation, was, is]) => {
        const sides = [findEscalations(from, was, domains), ...(sameFacts ? [] : [findEscalations(to, is, domains)])];
        const [oldEscalations, newEscalations = oldEscalations] = generaliseShared(sides);
        const a = new OperationView(masks[0], tool, was, oldEscalations);
        const b = new OperationView(masks[1], tool, is, newEscalations);
        const forAllRoles = summarise([...(sameFacts ? [] : factChanges(a, b)), ...historyChanges(a, b)]);
        return { operation, forAllRoles, byRole: changesByRole([a, b]) };
      },
    );
    const forAllRoles = before && after && !sameFacts ? toolChanges(before, after) : [];
    return [{ operation: null, forAllRoles, byRole: [] }, ...operations];
  };
}
