import { methodKind } from "../../api/mcp.js";
import { isObject } from "../../base/json.js";
import { type DocumentPath, quote } from "../../base/text.js";
import { parsePath } from "../../engine/classify/argument-paths.js";
import { baseArgument, parseTemplate } from "../../engine/classify/resources.js";
import { isInTable } from "../../engine/classify/shell/commands.js";
import type { ArgumentPath } from "../../engine/model.js";
import { compileCaseCondition, compileOperationName } from "../cel/conditions.js";
import { compileInputSchema } from "../input-schema.js";
import { leadingWords, programKey, type ShellDocument } from "../programs.js";
import { ANY_TOOL, GLOBAL, type OperationDocument, type PolicyDocument, type ToolDocument } from "../schema.js";
import { operationDocuments } from "../tools.js";
import type { Reporter } from "./reporter.js";

type Schema = ToolDocument["input_schema"];

/** Quotes, expansions, operators and a leading assignment, none of which is left in the words that a key is matched with. */
const SHELL_SYNTAX = /["'`$\\*?[\]{};&|<>()]|^\s*\w+=/;
/** Programs that run whatever they are given. */
const RUNS_ANYTHING = /^(?:(?:ba|z|da)?sh|python[\d.]*|node|perl|ruby|eval|exec|source|sudo|ssh|npx)(?: -[ce])?$/;

/** Checks the keys of a shell tool's `programs`. */
function checkProgramKeys({ programs = {} }: ShellDocument, report: Reporter): void {
  const seen = new Set<string>();
  for (const [key, { effect }] of Object.entries(programs)) {
    const words = leadingWords(key);
    const text = words.join(" ");
    const at = ["programs", key];
    if (text === "" || SHELL_SYNTAX.test(key)) {
      report.error(at, "must be a command's leading words, such as `npm test`, with no quotes, patterns or operators");
    } else if (seen.has(text)) {
      report.error(at, `describes ${quote(text)} a second time`);
    } else if (effect === "read" && isInTable(words)) {
      report.warn(at, `cannot lower the effect of ${quote(text)}, whose flags and operands are always read`);
    } else if (effect !== "execute" && RUNS_ANYTHING.test(text)) {
      report.warn(at, `${quote(text)} can run any code, which would pass as a \`${effect}\`; add the words after it`);
    }
    seen.add(text);
  }
}

/** Warns of a path that no call can have. The count would silently take its default, or a recipient be missed. */
function checkReachable(
  at: DocumentPath,
  { text, steps: [first] }: ArgumentPath,
  schema: Schema,
  report: Reporter,
): void {
  if (typeof first !== "object" || (isObject(schema?.properties) && Object.hasOwn(schema.properties, first.key)))
    return;
  const [, rest] = /^(?:arguments|\$)\.(.+)/.exec(text) ?? [];
  if (rest) {
    report.warn(
      at,
      `a path starts inside the arguments, so this reads one named ${quote(first.key)}; write ${quote(rest)}`,
    );
  } else if (schema?.additionalProperties === false && !schema.patternProperties) {
    report.warn(at, `\`input_schema\` allows no argument ${quote(first.key)}, so ${quote(text)} is always absent`);
  }
}

/** Returns the path, unless it has an error. */
export function checkPath(at: DocumentPath, text: string, schema: Schema, report: Reporter): ArgumentPath | undefined {
  const path = report.attempt(at, () => parsePath(text));
  if (path) checkReachable(at, path, schema, report);
  return path;
}

function checkTemplate(template: string, schema: Schema, report: Reporter): void {
  for (const part of report.attempt(["resource"], () => parseTemplate(template)) ?? []) {
    if (typeof part === "object") checkReachable(["resource"], part.path, schema, report);
  }
  if (template.includes("${")) report.warn(["resource"], "`$` is part of the name here; write `{path}` without it");
}

function checkSinglePath(at: DocumentPath, path: string, schema: Schema, report: Reporter): void {
  if (checkPath(at, path, schema, report)?.steps.includes("each")) {
    report.error(at, "names one value, so it cannot hold `[]`");
  }
}

function checkRequiredFacts({ effect, reversible, destination }: OperationDocument, report: Reporter): void {
  if ((effect === "write" || effect === "delete") && reversible === undefined) {
    report.error([], `a \`${effect}\` needs \`reversible\`: true or false`);
  }
  if (effect === "send" && destination === undefined) report.error([], "a `send` needs `destination`");
}

function checkSql(sql: NonNullable<OperationDocument["sql"]>, schema: Schema, report: Reporter): void {
  checkSinglePath(["argument"], sql.argument, schema, report);
  if (sql.dialect === "sqlite" && sql.schema)
    report.warn(["schema"], "has no effect: SQLite's tables are named without one");
  for (const [index, name] of (sql.functions ?? []).entries()) {
    const isOperator = /^(?:\w+\.)?[-+*/<>=~!@#%^&|`?]{2,}$/.test(name);
    if (/[\s()*"]/.test(name) && !isOperator)
      report.error(["functions", index], `${quote(name)} is not a name such as \`slugify\` or \`app.slugify\``);
  }
}

function checkShell(shell: ShellDocument, schema: Schema, report: Reporter): void {
  checkSinglePath(["argument"], shell.argument, schema, report);
  if (shell.cwd) checkSinglePath(["cwd"], shell.cwd, schema, report);
  for (const [key, facts] of Object.entries(shell.programs ?? {}))
    checkRequiredFacts(facts, report.under("programs", key));
  checkProgramKeys(shell, report);
}

function checkBase(base: string, schema: Schema, report: Reporter): void {
  const argument = baseArgument(base);
  if (argument !== undefined) checkSinglePath(["resource_base"], argument, schema, report);
  else if (/\{[\w.]+\}/.test(base)) {
    report.warn(["resource_base"], "the braces are part of the name here; only a whole `{path}` names an argument");
  }
}

/** Checks the keys written directly on a tool or on one of its operations. */
function checkKeys(
  { sql, shell, resource_base, count, destination, resource, cases }: OperationDocument,
  schema: Schema,
  report: Reporter,
): void {
  if (sql) checkSql(sql, schema, report.under("sql"));
  if (shell) checkShell(shell, schema, report.under("shell"));
  if (resource_base) checkBase(resource_base, schema, report);
  if (typeof count === "object") {
    if (!count.items && !count.limit)
      report.error(["count"], "needs `items` or `limit`; for a fixed count, write the number");
    if (count.limit) checkSinglePath(["count", "limit"], count.limit, schema, report);
    for (const path of count.items ?? []) {
      if (checkPath(["count", "items"], path, schema, report)?.steps.at(-1) === "each") {
        report.warn(
          ["count", "items"],
          `${quote(path)} is unbounded unless each element is a list; drop the last \`[]\``,
        );
      }
    }
  }
  if (typeof destination === "object") {
    const paths = [...(destination.emails ?? []), ...(destination.urls ?? [])];
    if (paths.length === 0) report.error(["destination"], "needs `emails` or `urls`");
    for (const path of paths) checkPath(["destination"], path, schema, report);
  }
  for (const template of resource ?? []) checkTemplate(template, schema, report);
  for (const [index, { when, set }] of (cases ?? []).entries()) {
    report.attempt(["cases", index, "when"], () => compileCaseCondition(when));
    checkRequiredFacts(set, report.under("cases", index, "set"));
    if (Object.keys(set).length === 0) report.warn(["cases", index, "set"], "raises no fact");
  }
}

/** Checks an operation together with the keys that it inherits from its tool. */
function checkOperation(operation: OperationDocument, report: Reporter): void {
  const readsText = programKey(operation) !== undefined;
  if (!operation.effect && !readsText)
    report.error([], "needs `effect`: one of `read`, `write`, `send`, `delete`, `execute`");
  if (operation.sql && operation.shell) report.error([], "can have `sql` or `shell`, but not both");
  checkRequiredFacts(operation, report);
  if (operation.resource_base?.startsWith("~")) report.error([], "`resource_base` cannot start with `~`");
  if (!operation.resource && !readsText && (operation.resource_base || operation.recursive)) {
    report.warn([], "`resource_base` and `recursive` have no effect without `resource`");
  }
}

function checkTool(tool: ToolDocument, report: Reporter): void {
  const { input_schema, operation, operations } = tool;
  const schema = input_schema && report.attempt(["input_schema"], () => compileInputSchema(input_schema));
  for (const note of schema?.ignored ?? []) report.warn(["input_schema"], `checks less than it says: ${note}`);
  if (typeof operation === "string") checkSinglePath(["operation"], operation, input_schema, report);
  else if (operation) report.attempt(["operation", "cel"], () => compileOperationName(operation.cel));
  if (operations && !operation) report.error(["operations"], "needs `operation`: the argument that names one of them");
  if (operation && Object.keys(operations ?? {}).length === 0) {
    report.error(["operation"], "needs `operations`: what each value of it does");
    return;
  }
  if (!operations && tool.effect === "read" && tool.reversible === false && !tool.cases && !programKey(tool)) {
    report.warn(["reversible"], "has no effect: a read is always reversible");
  }
  checkKeys(tool, input_schema, report);
  for (const [name, keys] of Object.entries(operations ?? {}))
    checkKeys(keys, input_schema, report.under("operations", name));
  for (const [name, keys] of operationDocuments(tool)) {
    checkOperation(keys, operations ? report.under("operations", name) : report);
  }
}

export function checkTools({ tools = {} }: PolicyDocument, report: Reporter): void {
  for (const [name, tool] of Object.entries(tools)) {
    const here = report.under("tools", name);
    if (name === GLOBAL) here.error([], `\`${GLOBAL}\` is never a tool's name; "*" covers tools with no entry`);
    else if (name === "" || name !== name.trim())
      here.error([], `the tool name ${quote(name)} is empty or has outer spaces`);
    else if (name !== ANY_TOOL && name.includes("*")) here.warn([], `${quote(name)} is one tool's name, not a pattern`);
    if (tool.pin && (name === ANY_TOOL || methodKind(name.split("/").slice(-2).join("/")) === "read"))
      here.warn(["pin"], "has no effect: only a tool that a server lists by this name can be pinned");
    checkTool(tool, here);
  }
}
