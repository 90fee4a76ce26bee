// `shield-pdp protect`: puts the stdio servers of an MCP client's configuration behind the proxy, under one policy.

import { cpSync, existsSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { messageOf } from "../base/errors.js";
import { canonicalJson } from "../base/json.js";
import { packageFile, VERSION } from "../base/package.js";
import { stateFolder } from "../base/state-folder.js";
import { plural, printable, quote, shellWord } from "../base/text.js";
import { replaceIfUnchanged } from "./edit-file.js";
import { badInput, type Cell, EXIT_FAILED_CHECK, print, table } from "./output.js";
import {
  type ClientConfig,
  type Entry,
  findConfigs,
  MARK,
  optionOf,
  readConfig,
  slug,
  spliced,
  unwrap,
  wrap,
} from "./protect/config.js";
import type { Listing } from "./protect/launch.js";
import { ClientPolicy, policyFor } from "./protect/policy.js";
import { agrees } from "./review.js";
import { withTimeout } from "./server-options.js";

const STARTED_AT_ONCE = 4;
/** The packages that `npx`, `pnpm dlx` or `bunx` has fetched, and may delete at any time. */
const CACHED_PACKAGES = /^.*?[\\/](?:_npx|dlx|bunx-[^\\/]+)[\\/](?:.*?[\\/])??node_modules(?=[\\/])/;

interface Options {
  yes?: boolean;
  undo?: boolean;
  policy?: string;
  timeout: number;
}

function say(...lines: string[]): void {
  print(...lines.map(printable));
}

function label({ name, project }: Entry): string {
  return project === undefined ? name : `${name} (in ${project})`;
}

/** Each server's prefix in the policy. No two share one, and a guarded server keeps the one that it has. */
function serverNames(entries: Entry[]): Map<Entry, string> {
  const [names, taken] = [new Map<Entry, string>(), new Set<string>()];
  const rank = (entry: Entry): number => (entry.proxy ? 0 : slug(entry.name) === entry.name ? 1 : 2);
  for (const entry of entries.toSorted((a, b) => rank(a) - rank(b))) {
    const [plain, kept] = [slug(entry.name), optionOf(entry, "--server")];
    const wanted = [kept, plain, entry.project && `${plain}@${slug(basename(entry.project))}`];
    let name = wanted.find((one) => one && !/[\s/*]/.test(one) && !taken.has(one));
    for (let count = 2; !name; count++) if (!taken.has(`${plain}-${count}`)) name = `${plain}-${count}`;
    taken.add(name);
    names.set(entry, name);
  }
  return names;
}

function findOnPath(command: string): string | undefined {
  const files = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, command));
  // npm puts its own folders first while it runs a command, and fnm has one for each shell.
  return files
    .filter((file) => /^(?:\/|\w:)/.test(file) && !/node_modules[\\/]\.bin|fnm_multishells/.test(file))
    .find((file) => existsSync(file) && statSync(file).isFile());
}

/** A link such as /opt/homebrew/bin/node outlives the version that it leads to. */
function nodePath(): string {
  const found = findOnPath("node");
  return found && realpathSync(found) === process.execPath ? found : process.execPath;
}

/** The folders that the client's PATH may lack for this command: its own, and Node's, which a script such as npx needs. */
function foldersFor(command: string): string[] {
  const found = /[\\/]/.test(command) ? undefined : findOnPath(command);
  return [...new Set([found ?? nodePath(), nodePath()].map((file) => dirname(file)))];
}

/** This program's entry point. If it lies in a cache, `install` first copies it to where `main` says. */
function locateProgram(): { main: string; install?: () => void } {
  const main = fileURLToPath(packageFile("dist/cli/main.js"));
  const cache = CACHED_PACKAGES.exec(main)?.[0];
  if (!cache) return { main };
  const copy = join(stateFolder(), "versions", VERSION, "node_modules");
  function install(): void {
    if (existsSync(copy)) return;
    const partial = `${copy}.partial`;
    rmSync(partial, { recursive: true, force: true });
    cpSync(cache as string, partial, { recursive: true, verbatimSymlinks: true });
    renameSync(partial, copy);
  }
  return { main: copy + main.slice(cache.length), install };
}

/**
 * How the client starts the proxy. A desktop client has a short PATH, so each path is absolute, and meant to last.
 * An entry that is already ours keeps the options that its owner has added.
 */
function proxyWords(config: ClientConfig, entry: Entry, main: string, policy: string, server: string): string[] {
  const folders = foldersFor(entry.words[0] ?? "").join(delimiter);
  const ours = { "--policy": policy, "--server": server, [MARK]: config.file, "--path": folders };
  const isOurs = (word = ""): boolean => Object.hasOwn(ours, word);
  const others = (entry.proxy ?? []).slice(3).filter((word, at, all) => !isOurs(word) && !isOurs(all[at - 1]));
  return [nodePath(), main, "proxy", ...Object.entries(ours).flat(), ...others];
}

function listConfigs(): void {
  const found = findConfigs();
  if (found.length === 0) throw badInput("No MCP client's configuration was found; give its path");
  function contents(file: string): string {
    try {
      const { entries } = readConfig(file);
      return `${plural(entries.length, "server")}, ${entries.filter(({ proxy }) => proxy).length} guarded`;
    } catch (error) {
      return messageOf(error);
    }
  }
  print(...table(found.map(({ client, file }) => [client, file, contents(file)])));
}

function undo(config: ClientConfig): void {
  const ours = config.entries.filter(({ proxy }) => proxy);
  if (ours.length === 0) {
    say(`No server in ${config.file} is guarded by \`protect\`.`);
    return;
  }
  const splices = ours.flatMap((entry) => unwrap(config, entry));
  replaceIfUnchanged(config.file, config.source, spliced(config, splices));
  say(`Restored ${ours.map(label).join(", ")}. Restart the client.`, `The policy is kept in ${policyFor(config)}`);
}

/** A running client writes to its file at any time, so the file is read again, and only the entries must be the same. */
function rewrite(config: ClientConfig, proxies: Map<Entry, string[]>): void {
  const fresh = readConfig(config.file);
  const identity = ({ project, name, settings }: Entry): string => canonicalJson([project ?? null, name, settings]);
  const splices = [...proxies].flatMap(([entry, words]) => {
    const same = fresh.entries.filter((one) => identity(one) === identity(entry));
    const twins = config.entries.filter((one) => identity(one) === identity(entry));
    const match = same[twins.indexOf(entry)];
    if (match) return wrap(fresh, match, words);
    throw badInput(`The entry ${quote(entry.name)} has changed meanwhile, so no entry is changed; run this again`);
  });
  replaceIfUnchanged(fresh.file, fresh.source, spliced(fresh, splices));
}

function report(outcomes: Map<Entry, string>, guarded: Set<Entry>): void {
  const status = (entry: Entry): Cell =>
    guarded.has(entry) ? { text: "guarded", style: "green" } : { text: "NOT guarded", style: "red" };
  print(...table([...outcomes].map(([entry, text]) => [status(entry), label(entry), text])));
  if (guarded.size === 0) process.exitCode = EXIT_FAILED_CHECK;
}

async function protect(config: ClientConfig, options: Options): Promise<void> {
  const { entries } = config;
  if (entries.length === 0) throw badInput(`${quote(config.file)} has no server under \`mcpServers\` or \`servers\``);
  const outcomes = new Map(entries.map((entry) => [entry, entry.obstacle ?? ""]));
  const guarded = new Set(entries.filter(({ proxy }) => proxy));
  const startable = entries.filter(({ obstacle }) => !obstacle);
  if (startable.length === 0) return report(outcomes, guarded);

  const { commandLine, listEntry } = await import("./protect/launch.js");
  const policy = await ClientPolicy.open(config, resolve(options.policy ?? policyFor(config)));
  const { main, install } = locateProgram();
  say("This runs these commands, with your rights, to list their tools:");
  print(...table(startable.map((entry) => ["", label(entry), commandLine(entry)])));
  say(
    `It then ${policy.text === undefined ? "drafts" : "adds what is new to"} the policy ${policy.file}`,
    ...(install ? [`It copies itself out of the package cache, to ${main}`] : []),
    `In ${config.file}, each of those commands will start with:`,
    `  ${[nodePath(), main, "proxy", "--policy", policy.file].map(shellWord).join(" ")} … --`,
    ...entries.flatMap((entry) => (entry.obstacle ? `It leaves out ${label(entry)}, since ${entry.obstacle}.` : [])),
  );
  if (!(await agrees("Go ahead?", options.yes))) {
    if (!process.stdin.isTTY) throw badInput("Nothing was run or changed. With no terminal to ask in, add `--yes`");
    process.exitCode = EXIT_FAILED_CHECK;
    return say("Nothing was run or changed.");
  }

  const names = serverNames(entries);
  const listings = new Map<Entry, Promise<Listing>>();
  const queue = startable.values();
  async function listQueued(): Promise<void> {
    for (const entry of queue) {
      const listing = listEntry(config, entry, names.get(entry) as string, options.timeout);
      listings.set(entry, listing);
      await Promise.allSettled([listing]);
    }
  }
  await Promise.all(Array.from({ length: STARTED_AT_ONCE }, listQueued));

  const proxies = new Map<Entry, string[]>();
  for (const entry of startable) {
    try {
      outcomes.set(entry, await policy.add((await listings.get(entry)) as Listing, options.yes));
      guarded.add(entry);
    } catch (error) {
      outcomes.set(entry, messageOf(error));
    }
    const words = proxyWords(config, entry, main, policy.file, names.get(entry) as string);
    const isDue = guarded.has(entry) && policy.text !== undefined && words.join("\0") !== entry.proxy?.join("\0");
    if (isDue) proxies.set(entry, words);
  }
  // The policy and the program come first, so that no entry ever names a file that is missing.
  policy.save();
  if (guarded.size > 0) install?.();
  if (proxies.size > 0) rewrite(config, proxies);
  print("");
  report(outcomes, guarded);
  if (policy.text !== undefined) say("", `Read the policy, and edit it as you like: ${policy.file}`);
  if (proxies.size > 0) say(`Restart the client. To go back: shield-pdp protect --undo ${shellWord(config.file)}`);
}

export function addProtect(program: Command): void {
  withTimeout(program.command("protect"))
    .description("put an MCP client's servers behind the proxy, under one drafted policy")
    .argument("[config]", "the client's configuration file; without it, list those that are found")
    .option("-y, --yes", "ask nothing: run the servers, change the file and accept changed tools")
    .option("--undo", "restore the servers' entries")
    .option("--policy <file>", "keep the policy here, and not in your configuration folder")
    .action((file: string | undefined, options: Options) => {
      if (file !== undefined) return (options.undo ? undo : protect)(readConfig(file), options);
      listConfigs();
      say(`Name one of them: shield-pdp protect ${options.undo ? "--undo " : ""}FILE`);
      if (options.yes || options.undo) throw badInput("Nothing was changed, since no file was named");
    });
}
