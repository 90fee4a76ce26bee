import { type Command, InvalidArgumentError, Option } from "commander";
import { MAX_PAGE_ITEMS } from "../api/queries.js";
import { findOperatorKey } from "../auth/operator-key.js";
import { messageOf } from "../base/errors.js";
import { quote } from "../base/text.js";
import { parseDuration, parseTime } from "../base/times.js";
import type { ShieldClient } from "../client/client.js";
import { ServiceError } from "../client/errors.js";
import type { ApprovalQuery, DecisionQuery } from "../client/requests.js";
import type { ClientOptions } from "../client/transport.js";
import { clientFor, LocalConnection } from "../enforce/connection.js";
import { badInput, type Cell, print, printJson, table } from "./output.js";

// What the commands that talk to a running service share: their options, the client, and paged lists.

const TIMEOUT_MS = 35_000;
const DEFAULT_LIMIT = 50;
const LIST_METHODS = { approvals: "listApprovals", decisions: "listDecisions" } as const;

/** A running service, or the background service of a policy file. */
export interface ServiceOptions {
  url: string;
  policy?: string;
}

export interface ListOptions extends ServiceOptions {
  tenant?: string;
  limit: number;
  json?: boolean;
}

/** The key has no flag, since flags show in the process list and the shell's history. */
export function withServiceUrl(command: Command): Command {
  return command
    .addOption(new Option("--url <url>", "the running service").env("SHIELD_URL").default("http://127.0.0.1:8080"))
    .addHelpText("after", "\nIf the service has an auth file, put a key in SHIELD_KEY.");
}

export function withServiceOrPolicy(command: Command): Command {
  return withServiceUrl(command)
    .option("--policy <file>", "in place of --url: the policy file of a hook or proxy")
    .hook("preAction", () => {
      if (command.opts().policy !== undefined && command.getOptionValueSource("url") === "cli") {
        throw badInput("Give `--policy` or `--url`, not both");
      }
    });
}

/** The operator key if the service is this user's own and has one, and otherwise the key that was given. */
async function credentialsFor(url: string, key: string | undefined): Promise<ClientOptions> {
  const own = findOperatorKey(url);
  if (!own || !key) return own ?? { url, key };
  // Either may be left over: the variable from another service, or the file from one that was killed.
  const identity = await clientFor(own)
    .whoami()
    .catch(() => undefined);
  return identity?.authenticated ? own : { url, key };
}

/** Makes a request with the client. It throws a `ServiceError` only if the service itself refused the request. */
export async function askService<Reply>(url: string, ask: (client: ShieldClient) => Promise<Reply>): Promise<Reply> {
  const key = process.env.SHIELD_KEY?.trim();
  const given = url.replace(/\?.*/, "");
  const client = clientFor({ ...(await credentialsFor(given, key)), timeoutMs: TIMEOUT_MS });
  return ask(client).catch((error: unknown) => {
    if (!(error instanceof ServiceError)) throw error;
    const { code, status, cause } = error;
    const origin = quote(new URL(url).origin);
    if (status === undefined) throw badInput(`Cannot reach ${origin}: ${messageOf(cause ?? error)}`);
    if (code === "bad_reply") throw badInput(`${origin} answered ${status}, and not as Shield PDP does`);
    if (code === "unauthorized" && !key) error.message = "The service needs a key; put it in SHIELD_KEY";
    throw error;
  });
}

/** As `askService`. `tenant` is that of the policy file, if there is one. */
export async function askServiceOrPolicy<Reply>(
  { url, policy }: ServiceOptions,
  ask: (client: ShieldClient, tenant?: string) => Promise<Reply>,
): Promise<Reply> {
  if (policy === undefined) return askService(url, ask);
  const connection = await LocalConnection.to(policy, process.env);
  return ask(connection.client("operatorKey"), (await connection.status()).tenant);
}

function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text.trim())) throw new InvalidArgumentError("Expected a whole number from 1 up.");
  return Number(text);
}

/** A date alone is in UTC, as in the audit, and a time with no zone is local. A duration counts back from now. */
function readTime(text: string): string {
  const ago = parseDuration(text.replace(/ +ago\s*$/i, ""));
  const time = ago === undefined ? parseTime(text, "local") : Math.round(Date.now() - ago);
  if (time !== undefined) return new Date(Math.max(time, 0)).toISOString();
  throw new InvalidArgumentError(
    "Expected a duration such as 90m, 24h or 7d, a date, or a time such as 2026-12-25T17:00:00Z.",
  );
}

/** An option such as `--since`, whose value becomes an ISO 8601 time. */
export function timeOption(name: string, description: string): Option {
  return new Option(`${name} <time>`, `${description}, such as 90m, 7d or 2026-12-25`).argParser(readTime);
}

export function withListOptions(command: Command): Command {
  return withServiceOrPolicy(command)
    .option("--tenant <tenant>", "by default the file's, or every tenant that the key covers")
    .option("--limit <count>", "the most to show, newest first", positive, DEFAULT_LIMIT)
    .option("--json", "print JSON");
}

/** Follows the pages of a list up to the limit, and prints them as JSON or as a table. */
export async function printList<Item>(
  name: keyof typeof LIST_METHODS,
  filters: ApprovalQuery & DecisionQuery,
  { limit, json, ...service }: ListOptions,
  columns: Record<string, (item: Item) => Cell>,
): Promise<void> {
  const items: Item[] = [];
  let cursor: string | null | undefined;
  await askServiceOrPolicy(service, async (client, tenant) => {
    do {
      const page = { limit: Math.min(limit - items.length, MAX_PAGE_ITEMS), cursor };
      const reply = await client[LIST_METHODS[name]]({ ...filters, tenant: filters.tenant ?? tenant, ...page });
      items.push(...Object(reply)[name]);
      cursor = reply.next_cursor;
    } while (cursor && items.length < limit);
  });

  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item)));
  if (json) printJson({ [name]: items, next_cursor: cursor });
  else if (items.length === 0) print(`No ${name}.`);
  else for (const line of table([Object.keys(columns), ...rows])) print(line);
  if (cursor && !json) process.stderr.write("There are more; raise --limit to see them.\n");
}
