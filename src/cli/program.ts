import { Command, CommanderError } from "commander";
import { type Fault, messageOf, ShieldError } from "../base/errors.js";
import { VERSION } from "../base/package.js";
import { ServiceError } from "../client/errors.js";
import { EXIT_BAD_INPUT, EXIT_FAILED_CHECK, printFault } from "./output.js";

type CommandLoader = () => Promise<(program: Command) => void>;

/** Each command is loaded only when it is named, so that a hook does not wait for the engine to load. */
const COMMANDS: Record<string, CommandLoader> = {
  serve: async () => (await import("./serve.js")).addServe,
  protect: async () => (await import("./protect.js")).addProtect,
  proxy: async () => (await import("./proxy.js")).addProxy,
  hook: async () => (await import("./hook.js")).addHook,
  console: async () => (await import("./console.js")).addConsole,
  init: async () => (await import("./init.js")).addInit,
  validate: async () => (await import("./validate.js")).addValidate,
  decide: async () => (await import("./decide.js")).addDecide,
  test: async () => (await import("./test.js")).addTest,
  matrix: async () => (await import("./matrix.js")).addMatrix,
  diff: async () => (await import("./diff.js")).addDiff,
  replay: async () => (await import("./replay.js")).addReplay,
  import: async () => (await import("./import.js")).addImport,
  policies: async () => (await import("./policies.js")).addPolicies,
  keys: async () => (await import("./keys.js")).addKeys,
  "signing-keys": async () => (await import("./signing-keys.js")).addSigningKeys,
  approvals: async () => (await import("./approvals.js")).addApprovals,
  decisions: async () => (await import("./decisions.js")).addDecisions,
  audit: async () => (await import("./audit.js")).addAudit,
};

/** Help, and the suggestion for a mistyped command, need every command. The version needs none. */
function commandsFor(firstArgument: string | undefined): CommandLoader[] {
  if (firstArgument === "--version" || firstArgument === "-V") return [];
  const named = Object.entries(COMMANDS).find(([name]) => name === firstArgument)?.[1];
  return named ? [named] : Object.values(COMMANDS);
}

/** Commander keeps the last of two values, and drops the first unseen. An option that collects its values is left alone. */
function refuseRepeats(command: Command): void {
  for (const option of command.options.filter(({ required }) => required)) {
    let first: string | undefined;
    command.on(`option:${option.name()}`, (given: string) => {
      first ??= given;
      if (given === first || typeof command.getOptionValue(option.attributeName()) === "object") return;
      command.error(`error: ${option.long} takes one value, and was given two`);
    });
  }
  command.commands.forEach(refuseRepeats);
}

/** Prints the error, and returns the exit code. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  const faults = error instanceof ShieldError ? error.faults : error instanceof ServiceError ? error.errors : [];
  const summary = messageOf(error);
  // "The request is not JSON" has one fault, which says the same again for the programs that read only faults.
  const addsToSummary = (fault: Fault): boolean =>
    fault.file !== undefined || !summary.includes(fault.path) || !summary.endsWith(fault.message);
  for (const fault of [summary, ...faults.filter(addsToSummary)]) printFault("error", fault);
  return error instanceof ServiceError && error.status !== 400 ? EXIT_FAILED_CHECK : EXIT_BAD_INPUT;
}

/** Runs one command line. A failure is printed, and sets `process.exitCode`. */
export async function runProgram(args: string[]): Promise<void> {
  const program = new Command("shield-pdp")
    .description("Decides whether an AI agent's tool call may run.")
    .version(VERSION)
    // A signing key's id can start with `-V`, which must not be taken for `--version`. In a hook, that flag's exit
    // code of 0 would let the tool run.
    .enablePositionalOptions(args[0] === "signing-keys" || args[0] === "hook")
    .addHelpText("after", "\nExit codes: 0 fine, 1 a failed check, 2 wrong usage or unreadable input.")
    .exitOverride();
  for (const load of commandsFor(args[0])) (await load())(program);
  refuseRepeats(program);
  await program.parseAsync(args, { from: "user" }).catch(async (error: unknown) => {
    process.exitCode = report(error);
    if (args[0] === "hook" && process.exitCode !== 0) await (await import("./hook.js")).answerWrongUsage();
  });
}
