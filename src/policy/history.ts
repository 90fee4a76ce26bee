import { getOrInsert } from "../base/collections.js";
import type { HistoryUse } from "../engine/history/reader.js";
import type { Budget, Rule } from "../engine/model.js";
import type { PolicyDocument, RememberDocument, ToolDocument } from "./schema.js";

/** One `remember` entry of a policy, with the tool that has it and its place in the document. */
export interface Writer {
  name: string;
  tool: string;
  document: RememberDocument;
  path: string[];
}

export function writersOf({ tools = {} }: PolicyDocument): Writer[] {
  const writers: Writer[] = [];
  function collect(tool: string, remember: Record<string, RememberDocument>, at: string[]): void {
    for (const [name, document] of Object.entries(remember)) {
      writers.push({ name, tool, document, path: ["tools", tool, ...at, "remember", name] });
    }
  }
  for (const [tool, { remember, operations = {} }] of Object.entries(tools)) {
    if (remember) collect(tool, remember, []);
    for (const [name, keys] of Object.entries(operations)) {
      if (keys.remember) collect(tool, keys.remember, ["operations", name]);
    }
  }
  return writers;
}

function hasKey(tool: ToolDocument, key: "targets" | "trusts"): boolean {
  return tool[key] !== undefined || (!!tool.operations && Object.values(tool.operations).some((keys) => keys[key]));
}

/** Undefined for a policy with no `after`, `not_after`, `remember` or `targets`, and no condition that reads `task`. */
export function compileHistoryUse(document: PolicyDocument, rules: Rule[], budgets: Budget[]): HistoryUse | undefined {
  const earlier = [...rules, ...budgets].flatMap(({ match }) => match.earlier);
  const names = new Map<string, { keyed: boolean; tools: string[] }>();
  for (const { name, tool, document: written } of writersOf(document)) {
    const { tools } = getOrInsert(names, name, () => ({ keyed: written.key !== undefined, tools: [] as string[] }));
    if (tools.at(-1) !== tool) tools.push(tool);
  }
  const isRead = earlier.length > 0 || rules.some(({ when }) => when?.readsTask);
  const recordsCalls = isRead || names.size > 0;
  const tools = Object.entries(document.tools ?? {});
  const hasTargets = tools.some(([, tool]) => hasKey(tool, "targets"));
  if (!recordsCalls && !hasTargets) return undefined;
  const trusting = hasTargets ? tools.filter(([, tool]) => hasKey(tool, "trusts")).map(([name]) => name) : [];
  const matches = new Map(earlier.map((match) => [match.id, match]));
  const withGlobs = [...matches.values()].filter(({ globCost }) => globCost > 0);
  return { matches, withGlobs, names, isRead, recordsCalls, hasTargets, trusting };
}

/** Whether this document's tasks are sure to have had histories. It needs no compiling, and so ignores conditions. */
export function keepsHistory(document: PolicyDocument): boolean {
  const { rules = [], budgets = [] } = document;
  return [...rules, ...budgets].some(({ match }) => match?.after || match?.not_after) || writersOf(document).length > 0;
}
