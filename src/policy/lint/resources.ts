// Warns of `resources` entries, and of the keys of rules and budgets that read resources, that cannot do what they say.
import { getOrInsert, uniqueBy } from "../../base/collections.js";
import { quote, quoteSome } from "../../base/text.js";
import { parseTemplate, templateReach } from "../../engine/classify/resources.js";
import { Glob } from "../../engine/glob.js";
import { programKey } from "../programs.js";
import { toolTest } from "../rules.js";
import { ANY_TOOL, type MatchDocument, type OperationDocument, type PolicyDocument } from "../schema.js";
import { operationDocuments } from "../tools.js";
import type { Reporter } from "./reporter.js";

/** Past this many pairs of an entry and a template, entries are not compared with templates. */
const MAX_COMPARISONS = 1_000_000;
/** A backslash that was probably meant to separate folders: next to `**`, or before a dot or a star on a drive. */
const MISTAKEN_ESCAPE = /^(?!(?:[a-z]:)?\\).*(?:\*\*\\[^\\]|(?<!\\)\\\*\*)|^[a-z]:\/.*(?<!\\)\\[.*]/i;

const RESULTS = { resources_within: "never holds", resources_outside: "always holds" } as const;

type Operations = [name: string, keys: OperationDocument][];

function namesResources(operation: OperationDocument): boolean {
  return operation.resource !== undefined || programKey(operation) !== undefined;
}

function checkGlob(key: string, source: string, report: Reporter): Glob | undefined {
  const glob = report.attempt([key], () => new Glob(source, { anyCase: key === "match" }));
  if (glob && MISTAKEN_ESCAPE.test(source)) {
    report.warn([key], `in ${quote(source)}, a backslash escapes the next character; write \`/\` between folders`);
  }
  return glob;
}

/** For each distinct template, a test of whether a glob could match one of its names. */
function reachOf(operations: readonly OperationDocument[]): ((glob: Glob) => boolean)[] {
  // A shell command can name any path.
  if (operations.some(({ shell }) => shell)) return [() => true];
  // A table is always directly under the base.
  const templates = operations.flatMap(({ resource = [], sql, resource_base: base }) =>
    [...resource, ...(sql ? ["./{table}"] : [])].map((text) => ({ text, base })),
  );
  return uniqueBy(templates, (one) => JSON.stringify(one)).map(({ text, base }) => {
    try {
      return templateReach(parseTemplate(text), base).couldMatch;
    } catch {
      // The template's own check reports this error.
      return () => true;
    }
  });
}

function checkEntries({ resources = [] }: PolicyDocument, operations: OperationDocument[], report: Reporter): void {
  if (resources.length === 0) return;
  const reaches = reachOf(operations);
  const named = operations.some(namesResources);
  const comparable = named && reaches.length * resources.length <= MAX_COMPARISONS;
  // A kind is meant for whatever tools the policy comes to have.
  if (!named && resources.some(({ match }) => typeof match === "string"))
    report.warn(["resources"], "has no effect: no tool has a `resource` that names what its calls touch");
  for (const [index, { match, sensitivity, reversible }] of resources.entries()) {
    const here = report.under("resources", index);
    const glob = typeof match === "string" ? checkGlob("match", match, here) : undefined;
    if ((sensitivity ?? "low") === "low" && reversible !== false) {
      here.warn([], "has no effect: an entry can only raise sensitivity or set `reversible: false`");
    } else if (glob && comparable && !reaches.some((couldMatch) => couldMatch(glob))) {
      const advice = "a glob matches the whole name, `resource_base` included";
      here.warn(
        ["match"],
        `has no effect: no tool's \`resource\` gives a name that fits ${quote(glob.source)}; ${advice}`,
      );
    }
  }
}

/**
 * The tools whose calls under this `match` name no resource. A pattern may well cover tools of both kinds, so its tools
 * are listed only if none of them names one.
 */
function toolsWithNoResource(match: MatchDocument, tools: ReadonlyMap<string, Operations>): string[] {
  const matched = (tool: string): OperationDocument[] =>
    (tools.get(tool) ?? tools.get(ANY_TOOL) ?? [])
      .filter(([name]) => match.operation?.includes(name) !== false)
      .map(([, keys]) => keys)
      .filter((keys) => {
        if (programKey(keys)) return true;
        const { effect, cases = [] } = keys;
        const effects = [effect, ...cases.map(({ set }) => set.effect)];
        return match.effect?.some((one) => effects.includes(one)) !== false;
      });
  const lacksResource = (tool: string): boolean => matched(tool).length > 0 && !matched(tool).some(namesResources);

  const written = match.tool ?? [ANY_TOOL];
  const exact = written.filter((name) => !name.includes("*"));
  if (exact.length === written.length) return exact.filter(lacksResource);
  const covers = toolTest(written);
  const covered = [...new Set([...exact, ...[...tools.keys()].filter((tool) => tool === ANY_TOOL || covers(tool))])];
  return (covered.some((tool) => matched(tool).some(namesResources)) ? exact : covered).filter(lacksResource);
}

function checkSurveyKeys(match: MatchDocument, tools: ReadonlyMap<string, Operations>, report: Reporter): void {
  const { touches, does, tool } = match;
  if (touches) {
    for (const key of ["within", "outside"] as const) {
      for (const source of touches[key] ?? []) checkGlob(key, source, report.under("touches"));
    }
    const lacking = touches.kind && !tool ? [] : toolsWithNoResource(match, tools);
    if (lacking.length > 0)
      report.warn(["touches"], `never holds for ${quoteSome(lacking)}, whose calls name no \`resource\``);
  }
  if (!does) return;
  const covers = toolTest(tool ?? [ANY_TOOL]);
  const hasShell = [...tools].some(
    ([name, operations]) => (name === ANY_TOOL || covers(name)) && operations.some(([, { shell }]) => shell),
  );
  if (!hasShell) report.warn(["does"], "never holds: none of its tools has `shell`");
}

function checkResourceBudgets(
  { budgets = [] }: PolicyDocument,
  tools: ReadonlyMap<string, Operations>,
  report: Reporter,
): void {
  const recursive = [...tools].filter(([, all]) => all.some(([, keys]) => keys.recursive)).map(([name]) => name);
  for (const [index, { per, match = {} }] of budgets.entries()) {
    if (per !== "resource") continue;
    const at = ["budgets", index, "per"];
    const lacking = toolsWithNoResource(match, tools);
    if (lacking.length > 0) {
      report.warn(at, `the calls of ${quoteSome(lacking)} name no \`resource\`, so they all share one cap`);
    }
    const reaching = recursive.filter(toolTest(match.tool?.filter((name) => name !== ANY_TOOL) ?? []));
    if (reaching.length > 0) {
      report.warn(at, `a recursive call of ${quoteSome(reaching)} is charged to its name, not to those under it`);
    }
  }
}

export function checkResources(document: PolicyDocument, report: Reporter): void {
  const tools = new Map(Object.entries(document.tools ?? {}).map(([name, tool]) => [name, operationDocuments(tool)]));
  const operations = [...tools.values()].flat().map(([, keys]) => keys);
  checkEntries(document, operations, report);
  checkResourceBudgets(document, tools, report);

  const results = new Map<string, string[]>();
  function checkMatch(match: MatchDocument, here: Reporter): void {
    checkSurveyKeys(match, tools, here);
    for (const key of ["resources_within", "resources_outside"] as const) {
      if (!match[key]) continue;
      for (const source of match[key]) checkGlob(key, source, here);
      const scope = JSON.stringify([match.tool, match.operation, match.effect]);
      const lacking = getOrInsert(results, scope, () => toolsWithNoResource(match, tools));
      if (lacking.length > 0)
        here.warn([key], `${RESULTS[key]} for ${quoteSome(lacking)}, whose calls name no \`resource\``);
    }
    for (const key of ["after", "not_after"] as const) if (match[key]) checkMatch(match[key], here.under(key));
  }
  for (const section of ["rules", "budgets"] as const) {
    for (const [index, { match = {} }] of (document[section] ?? []).entries()) {
      checkMatch(match, report.under(section, index, "match"));
    }
  }
}
