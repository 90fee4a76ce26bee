// Recognises a tool that runs code. If that is SQL or a shell command, its calls can be classified by their text.
import { quote } from "../../base/text.js";
import type { CatalogTool } from "./catalog.js";
import type { Guess, ToolProfile } from "./effect.js";
import { type Field, holdsStrings, isText, nounOf } from "./fields.js";
import { oneOf, wordsOf } from "./words.js";

const isCodeName = oneOf("command cmd script sql statement javascript js cypher mutation");
const mayBeCode = oneOf("code function expression source program");
const QUERY_LANGUAGE = /\b(?:\w*(?<!no)sql(?:ite)?|graphql|cypher)\b/i;
const LANGUAGE = /\b(?:sql|javascript|python|shell|bash|to (?:run|execute|evaluate))\b|=>/i;
const isWorkload = oneOf(
  "job cronjob pipeline build run execution deployment workflow container pod instance vm sandbox manifest process terminal",
);

/** Whether an argument holds code, such as SQL or a shell command, which could do anything. */
export function holdsCode(field: Field, description: string): boolean {
  if (field.choices.length > 0 || !(isText(field) || field.types.has("array"))) return false;
  const noun = nounOf(field);
  const said = `${field.description} ${description.slice(0, 200)}`;
  if (noun === "query") return QUERY_LANGUAGE.test(said);
  if (noun === "image") return /\b(?:container|docker)/i.test(`${field.name} ${field.description}`);
  return isCodeName(noun) || (mayBeCode(noun) && LANGUAGE.test(said));
}

/** Why every call of a tool runs code, although its verb says less. */
export function whyRunsCode({ words, fields, description, effect }: ToolProfile): string | undefined {
  const own = fields.filter(({ parent }) => !parent);
  const code = own.find((field) => field.required && holdsCode(field, description));
  if (code) return `${quote(code.key)} seems to hold code`;
  if ((effect !== "write" && effect !== "send") || words.some(oneOf("stop cancel pause"))) return undefined;
  const workload = words.find(isWorkload) ?? own.map(nounOf).find((noun) => noun === "manifest");
  return workload && `a ${quote(workload)} runs code`;
}

const isCommandName = oneOf("command cmd script");
/** With one of these, the command's text is not all that decides what runs, or where. */
const isRunOption = oneOf("args arguments argv env environment stdin input shell interpreter host container pod");
const isFolderName = oneOf("cwd workdir working_dir working_directory directory dir");

const DIALECTS = { postgresql: /\b(?:postgres(?:ql)?|pg|psql)\b/i, sqlite: /\b(?:sqlite3?|libsql)\b/i };
const OTHER_DIALECT = /\b(?:mysql|mariadb|mssql|sql server|oracle|bigquery|snowflake|clickhouse|duckdb)\b/i;
const OTHER_SHELL = /\b(?:powershell|pwsh|windows|cmd\.exe)\b/i;

/** Either a key that can stand in for `effect`, or advice for the reviewer where too little is known to write one. */
type ProgramGuess = (Guess & { key: "sql" | "shell" }) | { advice: string };

function guessSql({ key, path, required }: Field, said: string): ProgramGuess | undefined {
  if (OTHER_DIALECT.test(said)) return undefined;
  const [dialect, another] = Object.entries(DIALECTS).flatMap(([name, words]) => (words.test(said) ? [name] : []));
  if (dialect && !another && required)
    return { key: "sql", value: { argument: path ?? key, dialect }, why: `${quote(key)} seems to hold SQL` };
  return {
    advice: `for PostgreSQL or SQLite, write \`sql: { argument: ${path}, dialect: postgresql }\` (or \`sqlite\`) instead`,
  };
}

function guessShell({ key, path, required }: Field, fields: readonly Field[], said: string): ProgramGuess | undefined {
  if (OTHER_SHELL.test(said)) return undefined;
  if (!required || !/\b(?:bash|shell|terminal)\b/i.test(said) || fields.some(({ words }) => words.some(isRunOption))) {
    return { advice: `if bash runs it just as it is written, write \`shell: { argument: ${path} }\` instead` };
  }
  const cwd = fields.find((field) => !field.parent && isFolderName(field.name))?.path;
  return {
    key: "shell",
    value: { argument: path ?? key, ...(cwd && { cwd }) },
    why: `${quote(key)} seems to hold a shell command`,
  };
}

/**
 * Only a tool with exactly one argument that holds code can be judged by that argument. An optional one gets advice,
 * since `sql` and `shell` deny a call that leaves it out.
 */
export function guessProgram({ name, description }: CatalogTool, fields: readonly Field[]): ProgramGuess | undefined {
  const [code, other] = fields.filter((field) => holdsCode(field, description));
  if (!code?.path || other || code.parent || !holdsStrings(code) || code.types.has("array")) return undefined;
  const said = `${wordsOf(name).join(" ")} ${name} ${code.words.join(" ")} ${code.description} ${description.slice(0, 500)}`;
  const isSql = /\b(?:sql|postgres(?:ql)?|sqlite3?)\b/i.test(said);
  if (isSql && !/\b(?:bash|shell|terminal)\b/i.test(said)) return guessSql(code, said);
  return isCommandName(code.words.at(-1)) ? guessShell(code, fields, said) : undefined;
}
