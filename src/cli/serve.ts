import type { AddressInfo } from "node:net";
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import type { OperatorKey } from "../auth/operator-key.js";
import { messageOf } from "../base/errors.js";
import { unknownName } from "../base/text.js";
import type { Service } from "../service/service.js";
import { invalidSetting, readSettings, SETTING_NAMES } from "../service/settings.js";
import type { LogOutput } from "../service/telemetry/log.js";
import { loadEnvFile } from "./env-file.js";

/** How long the process waits after shutdown for a slow reader to take the rest of the log. */
const LOG_FLUSH_MS = 2000;
/** The sign-in link waits for the start's log lines, which would push it off the screen. */
const LINK_DELAY_MS = 150;
const SMALL_HEAP_BYTES = 96 * 1024 * 1024;
/** Other commands read these variables, so they are not mistyped settings. */
const OTHER_VARIABLES = /^SHIELD_(?:URL|KEY|TEST_.*)$/;

export interface RunningServer {
  url: string;
  /** Undefined when there is an auth file. */
  operator: OperatorKey | undefined;
  /** Answers the requests that are under way, and then closes the service. */
  stop(): Promise<void>;
}

/** Decisions need no key, so a user with no home folder can still serve them. */
function saveOperatorKey({ operator, logger }: Service, addresses: AddressInfo[]): void {
  if (!operator) return;
  try {
    const file = operator.save(addresses);
    logger.info({ file }, "SHIELD_AUTH_FILE is unset: all but deciding and metrics needs the operator key");
  } catch (error) {
    const message = "operator key not saved, so no command can use it; set XDG_STATE_HOME or SHIELD_AUTH_FILE";
    logger.error({ error: messageOf(error) }, message);
  }
}

/** Opens the service and listens. Signals and the process's exit are left to the caller. */
export async function startServer(env: NodeJS.ProcessEnv, logOutput?: LogOutput): Promise<RunningServer> {
  const settings = readSettings(env);
  // Imported here, so that `--help` starts without the server's code.
  const [{ openLog }, { openService }, { Webhooks }] = await Promise.all([
    import("../service/telemetry/log.js"),
    import("../service/service.js"),
    import("../service/webhooks/webhooks.js"),
  ]);
  const opening = openService(settings, openLog(settings.SHIELD_LOG_LEVEL, logOutput));
  // The HTTP code loads while the service waits for its database, and while SQLite's thread starts.
  const http = Promise.all([
    import("../http/app.js"),
    import("../http/transport/connections.js"),
    import("../http/openapi.js"),
  ]);
  const service = await opening;
  const { logger, auth, operator } = service;
  const webhooks = auth && new Webhooks(service, auth, env);
  async function close(): Promise<void> {
    await webhooks?.close();
    await service.close();
  }
  try {
    await webhooks?.open();
    const [{ buildApp }, { BACKLOG, drain }] = await http;
    const app = await buildApp(service);
    const { SHIELD_HOST: host, SHIELD_PORT: port } = settings;
    await app.listen({ host, port, backlog: BACKLOG }).catch((error: NodeJS.ErrnoException) => {
      const isPort = error.code === "EADDRINUSE" || error.code === "EACCES";
      throw invalidSetting(isPort ? "SHIELD_PORT" : "SHIELD_HOST", `cannot listen: ${messageOf(error)}`);
    });

    const secretNames = auth?.webhooks()?.map(({ secret_env }) => secret_env) ?? [];
    for (const name of Object.keys(env).filter((name) => !secretNames.includes(name))) {
      if (!name.startsWith("SHIELD_") || SETTING_NAMES.includes(name) || OTHER_VARIABLES.test(name)) continue;
      logger.warn(unknownName("setting", name, SETTING_NAMES));
    }
    saveOperatorKey(service, app.addresses() as AddressInfo[]);
    const url = app.listeningOrigin.replace(/^http:/, settings.SHIELD_TLS_CERT_FILE ? "https:" : "http:");
    webhooks?.start(url);
    logger.info({ url, tenants: service.policies.tenants().size }, `listening at ${url}`);

    async function stop(): Promise<void> {
      service.stopping.abort();
      logger.info("shutting down");
      try {
        operator?.removeFiles();
        await drain(app.server);
        await app.close();
      } finally {
        await close();
      }
    }
    return { url, operator, stop };
  } catch (error) {
    await close();
    throw error;
  }
}

async function serve(): Promise<void> {
  // Keep deciding if the log's reader goes away. The logger counts the lines that are lost.
  process.stdout.removeAllListeners("error").on("error", () => {});
  loadEnvFile();
  const server = await startServer(process.env);
  // The link is a secret, so it never goes to a file or a pipe.
  const terminal = [process.stderr, process.stdout].find(({ isTTY }) => isTTY);
  const show = (link: string): void => void terminal?.write(`\nSign in to the console: ${link}\n\n`);
  if (terminal) setTimeout(() => server.operator?.offerSignIn(server.url, show), LINK_DELAY_MS).unref();
  // On a machine with much memory, V8 would let garbage grow to three times the live heap before collecting it.
  // A small heap may double, or it would be collected every few seconds under load.
  // This comes after the start, because a changed flag makes Node compile its own modules again as it loads them.
  setFlagsFromString(`--heap-growing-percent=${getHeapStatistics().used_heap_size < SMALL_HEAP_BYTES ? 100 : 30}`);
  // After one stall, V8 would take queued audit records for lasting objects, and make all later ones in the old heap.
  setFlagsFromString("--no-allocation-site-pretenuring");
  await new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  await server.stop();
  setTimeout(() => process.exit(), LOG_FLUSH_MS).unref();
}

export function addServe(program: Command): void {
  program
    .command("serve")
    .description("run the service")
    .addHelpText(
      "after",
      `\nSettings come from the environment, and then from .env:\n${SETTING_NAMES.map((name) => `  ${name}`).join("\n")}`,
    )
    .action(serve);
}
