import { Argument, type Command } from "commander";
import { printableJson } from "../base/text.js";
import { type HookSetup, runHook } from "../enforce/hook/hook.js";
import { backendOptionsOf, callerFromFlags, type EnforceOptions, withEnforceOptions } from "./enforce-options.js";
import { EXIT_BAD_INPUT } from "./output.js";

/** Node's default for each of these ends the process with a code that the agent takes for no objection. */
const STOP_SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"] as const;

function write(stream: NodeJS.WriteStream, line: string | undefined): Promise<unknown> {
  return new Promise((resolve) => (line === undefined ? resolve(undefined) : stream.write(`${line}\n`, resolve)));
}

/** Answers the event on standard input, and ends the process. */
async function answerAndExit(setUp: () => HookSetup): Promise<never> {
  // Whatever else may end the process, it ends as a fault.
  process.exitCode = EXIT_BAD_INPUT;
  const stop = new AbortController();
  for (const name of STOP_SIGNALS) process.on(name, () => stop.abort(new Error(`The hook was stopped by ${name}`)));
  process.on("uncaughtException", (error) => stop.abort(error));

  const tell = (line: string): void => void write(process.stderr, line);
  const { reply, fault } = await runHook({ input: process.stdin, setUp, tell, signal: stop.signal });
  const [unwritten] = await Promise.all([
    write(process.stdout, reply && printableJson(JSON.stringify(reply))),
    write(process.stderr, fault),
  ]);
  process.exit(fault === undefined && !unwritten ? 0 : EXIT_BAD_INPUT);
}

/** A wrong command line is a fault like any other, and must withhold the result of a tool that has run. */
export async function answerWrongUsage(): Promise<void> {
  if (process.stdin.isTTY) return;
  await answerAndExit(() => {
    throw new Error("The hook's command line is wrong; see `shield-pdp hook --help`");
  });
}

export function addHook(program: Command): void {
  const command = program
    .command("hook")
    .description("guard a coding agent, as its hook before and after each tool")
    .addArgument(new Argument("<agent>", "the agent that runs the hook").choices(["claude-code"]))
    .addHelpText("after", "\nIt reads one event from standard input. Every fault exits with 2, which stops the tool.");
  withEnforceOptions(command).action((_agent: string, options: EnforceOptions) =>
    answerAndExit(() => ({
      backend: backendOptionsOf(options),
      approvalWaitSeconds: options.approvalWait,
      caller: (tenant, sessionId) => callerFromFlags(options, tenant, sessionId),
    })),
  );
}
