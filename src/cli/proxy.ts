import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { delimiter, resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { type Command, InvalidArgumentError, Option } from "commander";
import { isLoopback, shellWord } from "../base/text.js";
import { ServiceError } from "../client/errors.js";
import { SET_A_JUDGE } from "../client/guard/obligations.js";
import type { Caller, WithRoles } from "../client/requests.js";
import type { UpstreamServer } from "../enforce/proxy/http/upstream.js";
import type { McpProxy } from "../enforce/proxy/session.js";
import { readSettings, type Settings } from "../service/settings.js";
import { backendOptionsOf, callerFromFlags, type EnforceOptions, withEnforceOptions } from "./enforce-options.js";
import { badInput } from "./output.js";
import { type ServerOptions, upstreamServer, withServerOptions, wordsAfterDashes } from "./server-options.js";

const USAGE = "[options] (-- COMMAND… | --listen HOST:PORT --upstream URL)";
const CALLER_FLAGS = ["subject", "role", "actor", "taskType", "taskId"] as const;
const MAX_PORT = 65_535;
const OWN_TASK_WARNING =
  "the policy reads a task's history, and this proxy starts a task of its own; give all of an agent's proxies one --task-id";

interface Address {
  host: string;
  port: number;
}

interface Options extends EnforceOptions, ServerOptions {
  listen?: Address;
  protects?: string;
  path?: string;
}

function readAddress(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:/]+)):(\d+)$/.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  if (host && Number(port) <= MAX_PORT) return { host, port: Number(port) };
  throw new InvalidArgumentError("Expected HOST:PORT, such as 127.0.0.1:8931.");
}

function checkUsage(words: string[], afterDashes: string[], { listen, upstream, server }: Options): void {
  // Without `--`, an option of the server such as `--role` would be taken for the proxy's.
  if (words.length > afterDashes.length) throw badInput("Put `--` before the server's command");
  if (words.length > 0 ? listen || upstream : !listen || !upstream) {
    throw badInput("Give either `-- COMMAND…`, or both `--listen HOST:PORT` and `--upstream URL`");
  }
  if (server === "" || server?.includes("/")) throw badInput("`--server` must be a name with no `/`");
}

/** Throws if the service refuses the key, the tenant or the caller. One that is away may come back, so that is only logged. */
async function checkService({ backend, logger }: McpProxy, roles: string[], startsOwnTask: boolean): Promise<void> {
  try {
    const { reads_history, needs_judge } = await backend.service.usableTools({
      tenant: backend.tenant,
      roles,
      tools: [],
    });
    if (needs_judge) logger.warn(`calls that have prose rules will be refused. ${SET_A_JUDGE}`);
    if (reads_history && startsOwnTask) logger.warn(OWN_TASK_WARNING);
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    if (error.code !== "unreachable" && error.code !== "timeout" && (error.status ?? 0) < 500) throw error;
    logger.error({ error: error.message }, "the service does not answer; no call runs until it does");
  }
}

async function runHttp(
  proxy: McpProxy,
  settings: Settings,
  options: Options,
  upstream: UpstreamServer,
  flagCaller: () => WithRoles<Caller>,
): Promise<void> {
  const { listen } = options as Required<Options>;
  const [{ openCallers }, { serveHttp }] = await Promise.all([
    import("../enforce/proxy/http/callers.js"),
    import("../enforce/proxy/http/serve.js"),
  ]);
  const callers = openCallers(proxy, settings, flagCaller);
  try {
    if (!callers.needToken && !isLoopback(listen.host)) {
      throw badInput("With no issuer in `SHIELD_AUTH_FILE`, the proxy listens on loopback only");
    }
    if (callers.needToken && CALLER_FLAGS.some((flag) => options[flag] !== undefined)) {
      throw badInput(
        "Each caller comes from their token, so leave out `--subject`, `--role`, `--actor` and `--task-…`",
      );
    }
    const { url, stop } = await serveHttp(proxy, { ...listen, upstream, callers });
    proxy.logger.info({ url }, `listening at ${url}`);
    await Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
    await stop();
  } finally {
    callers.close();
  }
}

/** The agent is shown it, so it leaves out the server's command and URL, which may hold a secret. */
function reviewCommand({ protects, policy, server, upstream }: Options): string {
  if (protects) return `shield-pdp protect ${shellWord(protects)}`;
  const source = `${server ? `--server ${shellWord(server)} ` : ""}${upstream ? "--upstream URL" : "-- COMMAND"}`;
  return `shield-pdp import mcp --merge ${policy ? shellWord(resolve(policy)) : "POLICY"} ${source}`;
}

async function runProxy(words: string[], options: Options): Promise<void> {
  const upstream = upstreamServer(options);
  // A client runs one stdio proxy for each server. V8 would let each hold 40 MiB of garbage before collecting it.
  if (!upstream) for (const flag of ["--semi-space-growth-factor=1", "--optimize-for-size"]) setFlagsFromString(flag);
  const { SHIELD_LOG_LEVEL, SHIELD_AUTH_FILE, SHIELD_WILDCARD_ROLE_POLICY } = process.env;
  const settings = readSettings({ SHIELD_LOG_LEVEL, SHIELD_AUTH_FILE, SHIELD_WILDCARD_ROLE_POLICY });
  const [{ openBackend }, { createProxy }, { openLog }] = await Promise.all([
    import("../enforce/backend.js"),
    import("../enforce/proxy/session.js"),
    import("../service/telemetry/log.js"),
  ]);
  // Standard output carries only the protocol. The proxy keeps working if the log's reader goes away.
  const { stderr } = process;
  stderr.on("error", () => {});
  const { logger } = openLog(settings.SHIELD_LOG_LEVEL, (text, done) => stderr.write(text, done));
  const backend = await openBackend(backendOptionsOf(options));
  const roots = new Set<string>();
  // A server behind `--upstream` may have other files than this machine.
  if (!options.listen) backend.service = (await import("../enforce/links.js")).followingLinks(backend.service, roots);
  try {
    const proxy = createProxy({
      backend,
      logger,
      server: options.server,
      approvalWaitSeconds: options.approvalWait,
      reviewCommand: reviewCommand(options),
    });
    // Over HTTP with an auth file, each caller's token names their task.
    const startsOwnTask =
      options.taskId === undefined && !backend.local && !(options.listen && settings.SHIELD_AUTH_FILE);
    await checkService(proxy, options.role ?? [], startsOwnTask);
    const locks = backend.local && options.taskId === undefined && (await import("../enforce/local/locks.js"));
    function flagCaller(): WithRoles<Caller> {
      const caller = callerFromFlags(options, backend.tenant, randomUUID());
      if (!locks || !backend.local) return caller;
      const { id, leave } = locks.joinTask(backend.local.place, caller.subject);
      // A client that restarts does not wait for its old servers to exit.
      if (!upstream) process.stdin.once("end", leave);
      process.once("SIGTERM", leave);
      return { ...caller, task_id: id };
    }
    if (upstream) return await runHttp(proxy, settings, options, upstream, flagCaller);
    const { serveStdio } = await import("../enforce/proxy/stdio.js");
    if (options.path) process.env.PATH = `${process.env.PATH ?? "/usr/bin:/bin"}${delimiter}${options.path}`;
    process.exitCode = await serveStdio(proxy, flagCaller(), words, roots);
  } finally {
    backend.close();
  }
}

export function addProxy(program: Command): void {
  withServerOptions(withEnforceOptions(program.command("proxy")))
    .description("guard an MCP server, unchanged")
    .usage(USAGE)
    .argument("[command...]", "a server that speaks stdio, after --")
    .option("--listen <host:port>", "serve Streamable HTTP at /mcp, in front of --upstream", readAddress)
    .option("--path <folders>", "add these to the end of the server's PATH")
    .option("--protects <config>", "the client's configuration, if `protect` wrote this command into it")
    // It tells `protect --undo` to take `args` out of the entry.
    .addOption(new Option("--had-no-args").hideHelp())
    .showHelpAfterError(`Usage: shield-pdp proxy ${USAGE}`)
    .action((words: string[], options: Options) => {
      checkUsage(words, wordsAfterDashes(program), options);
      return runProxy(words, options);
    });
}
