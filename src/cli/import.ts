import { statSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { type Catalog, liveCatalog, prefixOf, readCatalog } from "../authoring/import/catalog.js";
import type { Draft } from "../authoring/import/draft.js";
import { findDrift, type ToolChange } from "../authoring/import/drift.js";
import { draftTools, type McpDraft } from "../authoring/import/mcp.js";
import { mergeTools } from "../authoring/import/merge.js";
import { type BlockWhen, convertShield } from "../authoring/import/shield.js";
import { faultText } from "../base/errors.js";
import { MAX_DOCUMENT_BYTES } from "../base/files.js";
import { plural, printable, quote } from "../base/text.js";
import { replaceIfUnchanged } from "./edit-file.js";
import { loadPolicies, readInput } from "./input.js";
import type { Server } from "./list-server.js";
import { badInput, type Cell, EXIT_FAILED_CHECK, faultLine, paint, print, printJson, table } from "./output.js";
import { agrees, reviewLines } from "./review.js";
import {
  type ServerOptions,
  upstreamServer,
  withServerOptions,
  withTimeout,
  wordsAfterDashes,
} from "./server-options.js";

interface SourceOptions extends ServerOptions {
  timeout: number;
}

function withSource(command: Command): Command {
  return withTimeout(withServerOptions(command))
    .usage("[options] (-- COMMAND… | --upstream URL | FILE)")
    .argument("[source...]", "the server's command after --, or the result as JSON; - reads standard input");
}

/** A lone word after `--` still names a saved list if it is a file that cannot be run. */
function isSavedList([word = "", ...others]: string[]): boolean {
  const stats = statSync(word, { throwIfNoEntry: false });
  return others.length === 0 && (word === "-" || (stats?.isFile() === true && (stats.mode & 0o111) === 0));
}

/** The saved list, or the live server, that the command line names. `words` are its operands. */
function chooseSource(words: string[], afterDashes: string[], options: SourceOptions): string | Server {
  const upstream = upstreamServer(options);
  const [first, ...args] = words;
  if (upstream && first === undefined) return upstream;
  if (!upstream && first) {
    if (afterDashes.length === words.length && !isSavedList(words)) return { command: first, args };
    if (args.length === 0) return first;
  }
  throw badInput("Give one of `-- COMMAND…`, `--upstream URL` and a file that holds a `tools/list` result");
}

async function loadCatalog(program: Command, words: string[], options: SourceOptions): Promise<Catalog> {
  const { server, timeout } = options;
  const source = chooseSource(words, wordsAfterDashes(program), options);
  if (typeof source === "string") return readCatalog(await readInput(source, MAX_DOCUMENT_BYTES), server);
  // A wrong name is refused before the server is started.
  prefixOf(server);
  const { listServer } = await import("./list-server.js");
  return liveCatalog(await listServer(source, timeout), server);
}

const CHANGE_STYLES = { added: "green", removed: "red", changed: "yellow" } as const;

interface McpOptions extends SourceOptions {
  check?: string;
  merge?: string;
  yes?: boolean;
  json?: boolean;
}

/** Notes go to standard error, so that standard output is the policy and nothing else. */
function note(line: string): void {
  process.stderr.write(`${line}\n`);
}

function noteLeftOut(faults: Draft["left_out"]): void {
  for (const { path, message } of faults) {
    note(`${paint("yellow", "left out", process.stderr)}: ${printable(faultText({ path, message }))}`);
  }
}

function noteFaults({ left_out, warnings }: Draft): void {
  noteLeftOut(left_out);
  for (const fault of warnings) note(faultLine("warning", fault, process.stderr));
}

function printDraft(draft: Draft): void {
  process.stdout.write(draft.text);
  noteFaults(draft);
}

function changeTable(changes: readonly ToolChange[], coloured: boolean): string[] {
  return table(
    changes.map(({ tool, change, details }): Cell[] => [
      coloured ? { text: change, style: CHANGE_STYLES[change] } : change,
      tool,
      details.join("; "),
    ]),
  );
}

async function check(catalog: Catalog, path: string, json: boolean | undefined): Promise<void> {
  const [policy, ...others] = (await loadPolicies(path)).values();
  if (!policy || others.length > 0) throw badInput(`${quote(path)} holds several tenants; name the file of one`);
  const { changes, not_compared } = findDrift(catalog, policy.document);
  if (changes.length > 0) process.exitCode = EXIT_FAILED_CHECK;
  if (json) return printJson({ ok: changes.length === 0, changes, not_compared, left_out: catalog.leftOut });
  noteLeftOut(catalog.leftOut);
  for (const tool of not_compared) {
    note(faultLine("warning", { path: tool, message: "has no `input_schema` to compare" }, process.stderr));
  }
  const counts = Object.keys(CHANGE_STYLES).map(
    (kind) => `${changes.filter(({ change }) => change === kind).length} ${kind}`,
  );
  print(
    [...changeTable(changes, true), `${plural(catalog.tools.size, "tool")} listed: ${counts.join(", ")}`].join("\n"),
  );
}

function reviewAdvice({ guesses }: McpDraft): string {
  const unsure = new Set(guesses.filter((guess) => guess.unsure).map(({ tool }) => tool)).size;
  return `Review each${unsure > 0 ? `, starting with the ${unsure} marked UNSURE` : ""}.`;
}

async function merge(catalog: Catalog, file: string, { json, yes }: McpOptions): Promise<void> {
  const source = await readInput(file, MAX_DOCUMENT_BYTES);
  let merged = mergeTools(catalog, file, source, { accept: true });
  const changed = plural(merged.review.length, "changed tool");
  for (const line of reviewLines(merged)) note(line);
  const accepts = merged.review.length > 0 && (await agrees(`Accept ${changed}?`, yes));
  if (merged.review.length > 0 && !accepts) merged = mergeTools(catalog, file, source);
  const added = merged.changes.filter(({ change }) => change === "added").length;
  const isFile = file !== "-" && statSync(file).isFile();
  if (isFile && (added > 0 || accepts)) replaceIfUnchanged(file, source, merged.text);
  if (json) return printJson(merged);
  // Redirected output is always the whole policy, so that moving it over the file loses nothing.
  if (isFile && process.stdout.isTTY) noteFaults(merged);
  else printDraft(merged);
  for (const line of changeTable(merged.changes, false)) note(line);
  const target = isFile ? quote(file) : "the printed policy";
  note(added > 0 ? `Added ${plural(added, "tool")} to ${target}. ${reviewAdvice(merged)}` : "No tool is new.");
  if (accepts) note(`Accepted ${changed}.`);
  else if (merged.review.length > 0)
    note(`The proxy refuses ${changed}. To accept, answer yes in a terminal, or add --yes.`);
}

async function importMcp(catalog: Catalog, options: McpOptions): Promise<void> {
  if (options.check !== undefined) return check(catalog, options.check, options.json);
  if (options.merge !== undefined) return merge(catalog, options.merge, options);
  const draft = draftTools(catalog);
  if (options.json) return printJson(draft);
  printDraft(draft);
  note(`Drafted ${plural(catalog.tools.size, "tool")}. ${reviewAdvice(draft)}`);
}

async function importShield(
  file: string,
  options: { tenant: string; blockWhen?: BlockWhen; json?: boolean },
): Promise<void> {
  const draft = convertShield(await readInput(file, MAX_DOCUMENT_BYTES), options.tenant.trim(), options.blockWhen);
  if (options.json) return printJson(draft);
  printDraft(draft);
  if (draft.left_out.length === 0) note("Nothing was left out.");
}

function readBlockWhen(text: string): BlockWhen {
  const word = text.trim().toLowerCase();
  if (word === "always" || word === "rules_broken") return word;
  throw new InvalidArgumentError("Use `always` or `rules_broken`.");
}

export function addImport(program: Command): void {
  const command = program
    .command("import")
    .description("draft a policy from an MCP server's or an agent's tools, or LLM Shield's data");
  withSource(command.command("mcp").alias("tools"))
    .description(
      "draft `tools` from an MCP server, its saved tools/list result or an agent's tool definitions, on standard output",
    )
    .option("--check <path>", "instead of drafting, list the tools that differ from this policy's; exit 1 if any do")
    .addOption(
      new Option(
        "--merge <file>",
        "add new tools to this policy file, and review changed ones; - reads standard input and only prints",
      ).conflicts("check"),
    )
    .option("-y, --yes", "with --merge, accept the changed tools that it shows")
    .option("--json", "print JSON")
    .action(async (words: string[], options: McpOptions) =>
      importMcp(await loadCatalog(program, words, options), options),
    );
  command
    .command("shield")
    .description("turn an LLM Shield bundle, map of policies or single policy into a tenant file, on standard output")
    .argument("<file>", "the data, as JSON or YAML; - reads standard input")
    .requiredOption("--tenant <name>", "the tenant that the file is for")
    .option("--block-when <when>", "what `block` means beside prose rules: always, or rules_broken", readBlockWhen)
    .option("--json", "print JSON")
    .action(importShield);
}
