// How `proxy` and `import mcp` name an MCP server: by its command after `--`, or by its URL.

import { type Command, InvalidArgumentError } from "commander";
import { quote } from "../base/text.js";
import type { UpstreamServer } from "../enforce/proxy/http/upstream.js";
import { badInput } from "./output.js";

const DEFAULT_TIMEOUT_SECONDS = 60;
const MAX_TIMEOUT_SECONDS = 3600;
const TOKEN = /^[!-~]+$/;
const HEADER_VALUE = /^[ -~]+$/;
const HEADER_PAIR = /^\s*([\w!#$%&'*+.^`|~-]+)\s*=(.+)$/;
const PROTOCOL_HEADER =
  /^(?:mcp-.*|content-.*|accept|accept-encoding|last-event-id|connection|keep-alive|transfer-encoding|upgrade|expect)$/;

export interface ServerOptions {
  server?: string;
  upstream?: URL;
  tokenEnv?: string;
  headerEnv?: string[];
}

/** Commander's own error would repeat the URL, which may hold a secret. */
function readUpstream(text: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw badInput("`--upstream` must start with http:// or https://, and hold no user name or password");
}

export function withServerOptions(command: Command): Command {
  return command
    .option("--upstream <url>", "a server that speaks Streamable HTTP", readUpstream)
    .option("--token-env <name>", "the environment variable that holds a bearer token for --upstream")
    .option(
      "--header-env <name=variable>",
      "send --upstream the header NAME, with the environment variable's value; may be repeated",
      (pair, earlier: string[] = []) => [...earlier, pair],
    )
    .option("--server <name>", "the policy names each tool NAME/TOOL");
}

function readTimeout(text: string): number {
  if (Number(text) > 0 && Number(text) <= MAX_TIMEOUT_SECONDS) return Number(text);
  throw new InvalidArgumentError(`Expected a number of seconds, above 0 and up to ${MAX_TIMEOUT_SECONDS}.`);
}

export function withTimeout(command: Command): Command {
  return command.option(
    "--timeout <seconds>",
    "how long a server may take in all",
    readTimeout,
    DEFAULT_TIMEOUT_SECONDS,
  );
}

/** The words after `--`. Commander's operands do not show where it stood. */
export function wordsAfterDashes(program: Command): string[] {
  const { rawArgs } = program as Command & { rawArgs: string[] };
  return rawArgs.includes("--") ? rawArgs.slice(rawArgs.indexOf("--") + 1) : [];
}

/** The message leaves out the variable's name, since people write the secret itself there by mistake. */
function secretIn(variable: string, allowed: RegExp, option: string): string {
  const value = process.env[variable.trim()]?.trim() ?? "";
  if (allowed.test(value)) return value;
  throw badInput(
    `${option} must name an environment variable that holds ${allowed === TOKEN ? "a token" : "one line of ASCII"}`,
  );
}

/** The server that `--upstream` names, with the headers that it wants. */
export function upstreamServer({ upstream: url, tokenEnv, headerEnv = [] }: ServerOptions): UpstreamServer | undefined {
  if (!url) {
    if (tokenEnv === undefined && headerEnv.length === 0) return undefined;
    throw badInput(`\`--${tokenEnv === undefined ? "header" : "token"}-env\` goes with \`--upstream\``);
  }
  const headers = new Map<string, string>();
  if (tokenEnv !== undefined) headers.set("authorization", `Bearer ${secretIn(tokenEnv, TOKEN, "`--token-env`")}`);
  for (const pair of headerEnv) {
    const [, given, variable = ""] = HEADER_PAIR.exec(pair) ?? [];
    if (!given) throw badInput("`--header-env` takes NAME=VARIABLE, such as X-API-Key=CRM_KEY");
    const name = given.toLowerCase();
    if (PROTOCOL_HEADER.test(name))
      throw badInput(`\`--header-env\` cannot set ${quote(given)}, which the protocol needs`);
    if (headers.has(name)) throw badInput(`The header ${quote(given)} is given twice`);
    headers.set(name, secretIn(variable, HEADER_VALUE, `\`--header-env\` for ${quote(given)}`));
  }
  return { url, headers: Object.fromEntries(headers) };
}
