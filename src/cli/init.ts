import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { type Command, Option } from "commander";
import { fileErrorText } from "../base/files.js";
import { packageFile } from "../base/package.js";
import { configFolder, defaultStateFolder, stateFolder } from "../base/state-folder.js";
import { printable, quote, shellWord } from "../base/text.js";
import { DEFAULT_APPROVAL_WAIT_SECONDS } from "../client/guard/guard.js";
import { HOOK_EVENTS } from "../enforce/hook/event.js";
import { DEADLINE_SECONDS } from "../enforce/hook/hook.js";
import { escapeGlob } from "../engine/glob.js";
import { badInput, print, printJson } from "./output.js";

/** The agent must never give up before the hook does. The hook has one deadline before an approval's wait, and one after. */
const TIMEOUT_SECONDS = 2 * DEADLINE_SECONDS + DEFAULT_APPROVAL_WAIT_SECONDS + 10;

/** An absolute path with forward slashes, as a resource is named. */
function resourcePath(path: string): string {
  return resolve(path).replaceAll(sep, "/").replace(/\/$/, "");
}

/** The project is the working folder. Each placeholder is inside double quotes, and may stand for several items of a list. */
function withPaths(template: string, policyFolder: string): string {
  const [project, policy] = [resourcePath("."), resourcePath(policyFolder)];
  const holdsProject = `${project}/`.startsWith(`${policy}/`);
  const policyGlob = escapeGlob(policy);
  const values: Record<string, string[]> = {
    "<project>": [project],
    "<project-glob>": [escapeGlob(project)],
    "<policy>": [policy],
    "<policy-files>": [`${policyGlob}/claude-code.*`, ...(holdsProject ? [] : [policyGlob, `${policyGlob}/data/**`])],
    "<own-folders>": [...new Set([stateFolder(), defaultStateFolder(), configFolder()])].map(
      (folder) => `${escapeGlob(resourcePath(folder))}/**`,
    ),
    // If the project is itself in the temporary folder, its neighbours there may be other projects.
    "<scratch>": [/^(?:\/private)?\/tmp\//.test(project) ? "*" : "*/**"],
  };
  const filled = (name: string): string | undefined => values[name]?.map((one) => JSON.stringify(one)).join(", ");
  return template.replace(/<[\w-]+>/g, (name) => filled(name)?.slice(1, -1) ?? name);
}

/** The command has absolute paths, since the agent runs it from any folder and with its own `PATH`. */
function hookSettings(policyFolder: string): object {
  const main = fileURLToPath(packageFile("dist/cli/main.js"));
  const policy = resolve(join(policyFolder, "claude-code.yaml"));
  const command = [process.execPath, main, "hook", "claude-code", "--policy", policy].map(shellWord).join(" ");
  const everyTool = [
    { matcher: "*", hooks: [{ type: "command", command, timeout: TIMEOUT_SECONDS, onFailure: "block" }] },
  ];
  return { hooks: Object.fromEntries(HOOK_EVENTS.map((event) => [event, everyTool])) };
}

/** Writes a tenant's policy and its tests from their templates, and returns their paths. It replaces no file. */
function writeFiles(folder: string, tenant: string, fill: (template: string) => string): string[] {
  const names = [`${tenant}.yaml`, `${tenant}.test.yaml`];
  const files = names.map((name) => join(folder, name));
  const taken = files.find((file) => existsSync(file));
  if (taken) throw badInput(`${quote(taken)} exists; nothing was written`);
  try {
    mkdirSync(folder, { recursive: true });
    for (const name of names) {
      const template = readFileSync(packageFile(`examples/${tenant}/${name}`), "utf8");
      writeFileSync(join(folder, name), fill(template), { flag: "wx" });
    }
  } catch (error) {
    throw badInput(`Cannot write to ${quote(folder)}: ${fileErrorText(error)}`);
  }
  return files;
}

function init(folder: string, { json, for: agent }: { json?: boolean; for?: string }): void {
  const tenant = agent ?? "starter";
  const files = writeFiles(folder, tenant, (template) => withPaths(template, folder));
  const settings = agent && hookSettings(folder);
  if (json) {
    printJson({ tenant, files, settings });
    return;
  }
  print(
    ...files.map((file) => `Wrote ${printable(file)}`),
    `The tenant is ${quote(tenant)}, after the file's name. Next: shield-pdp test ${printable(folder)}`,
  );
  if (!settings) return;
  print("Then add this to .claude/settings.local.json, and start the agent again:");
  printJson(settings);
}

export function addInit(program: Command): void {
  program
    .command("init")
    .description("write a starter policy and its test")
    .argument("[dir]", "the policy folder", "policies")
    .addOption(
      new Option("--for <agent>", "guard a coding agent in the current folder, and print its settings").choices([
        "claude-code",
      ]),
    )
    .option("--json", "print JSON")
    .action(init);
}
