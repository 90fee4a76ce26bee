import { existsSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDocument } from "yaml";
import { SCOPES } from "../api/operations.js";
import { isExpired, KeyEntry, newKeyId, parseAuthFile } from "../auth/auth-file.js";
import { editKeys, type KeyEdit } from "../auth/edit.js";
import { findOperatorKey, hashKey, newKey } from "../auth/operator-key.js";
import { ShieldError } from "../base/errors.js";
import { readDocumentFile } from "../base/files.js";
import { quote } from "../base/text.js";
import { parseDuration, parseTime, timeText } from "../base/times.js";
import { parseDocumentFile, readAs } from "../base/yaml/document.js";
import { editFile } from "./edit-file.js";
import { loadEnvFile } from "./env-file.js";
import { badInput, type Cell, cannotRead, print, printJson, table } from "./output.js";
import { withServiceUrl } from "./service-client.js";

const LATEST_EXPIRY = Date.UTC(10_000, 0) - 1;

interface FileOptions {
  file?: string;
  json?: boolean;
}

interface AddOptions extends FileOptions {
  tenant: string;
  scopes: string[];
  expires?: string;
  rateLimit?: number;
  rotate?: boolean;
}

function authFile({ file }: FileOptions): string {
  if (file === undefined) loadEnvFile();
  const named = file ?? process.env.SHIELD_AUTH_FILE?.trim();
  if (named) return named;
  throw badInput("Name the auth file with --file or `SHIELD_AUTH_FILE`, and give the service the same one");
}

/** The keys in a file's content. A file that is blank, or has only comments, has none. */
function keysIn(file: string, source: Buffer | string, problem: string): KeyEntry[] {
  const { contents, errors } = parseDocument(source.toString().replace(/\r/g, "\n"));
  if (contents === null && errors.length === 0) return [];
  const { value, faults = [] } = parseAuthFile(source);
  if (value) return value.keys ?? [];
  throw badInput(
    problem,
    faults.map((fault) => ({ file, ...fault })),
  );
}

function readKeys(file: string): KeyEntry[] {
  try {
    return keysIn(file, readDocumentFile(file), "The auth file is not valid");
  } catch (error) {
    throw error instanceof ShieldError ? error : cannotRead(file, error);
  }
}

/** Makes the edit that `choose` returns for the file's keys. The file must be valid both before and after it. */
function changeKeys(file: string, choose: (keys: KeyEntry[]) => KeyEdit): void {
  editFile(file, () => {
    const source = existsSync(file) ? readDocumentFile(file) : Buffer.alloc(0);
    const keys = keysIn(file, source, "The auth file is not valid, and was left as it is");
    const edited = editKeys(source.toString(), choose(keys), /\.json$/i.test(file));
    keysIn(file, edited, "The edit would break the auth file, which was left as it is; edit it by hand");
    return edited;
  });
}

function parseExpiry(text: string): string {
  const duration = parseDuration(text);
  // An expiry is kept in whole seconds. Rounding up lets the key last for all of the duration.
  const time = duration ? Math.ceil((Date.now() + duration) / 1000) * 1000 : parseTime(text);
  if (time === undefined) {
    throw new InvalidArgumentError(
      "Expected a duration such as 90d or 12h, a date such as 2030-06-01, or a time such as 2030-06-01T17:00:00Z.",
    );
  }
  if (time <= Date.now()) throw new InvalidArgumentError(`${timeText(time)} has already passed.`);
  if (time > LATEST_EXPIRY) throw new InvalidArgumentError("That is after the year 9999.");
  return timeText(time);
}

function parseRate(text: string): number {
  const rate = Number(text);
  if (Number.isFinite(rate) && rate > 0) return rate;
  throw new InvalidArgumentError("Expected a number of requests a second, such as 50 or 0.5.");
}

/** What the commands print of a key. The hash is left out. */
function shownFields({ id, name, tenant, scopes, rate_limit, created_at, expires_at }: KeyEntry): object {
  return { id, name, tenant, scopes, rate_limit, created_at: created_at ?? null, expires_at: expires_at ?? null };
}

/** When a key that replaces these expires: it lasts as long as the latest of them that had an end. */
function inheritedExpiry(older: KeyEntry[]): string | undefined {
  const key = older.findLast(({ expires_at }) => expires_at);
  if (!key?.expires_at) return undefined;
  const lifetime = Date.parse(key.expires_at) - (key.created_at ? Date.parse(key.created_at) : Date.now());
  if (lifetime > 0) return timeText(Math.min(Date.now() + lifetime, LATEST_EXPIRY));
  throw badInput("The old key has expired, and its entry does not show how long it lasted; give --expires");
}

function add(name: string, options: AddOptions): void {
  const file = authFile(options);
  const key = newKey();
  const given = {
    name,
    id: newKeyId(),
    sha256: hashKey(key),
    tenant: options.tenant,
    scopes: options.scopes.flatMap((list) => list.split(/[\s,]+/).filter(Boolean)),
    rate_limit: options.rateLimit,
    created_at: timeText(Date.now()),
    expires_at: options.expires,
  };
  const { value: entry, faults } = readAs(KeyEntry, parseDocumentFile(JSON.stringify(given)));
  if (faults) {
    throw badInput(
      "The key is not valid",
      faults.map(({ path, message }) => ({ path, message })),
    );
  }

  changeKeys(file, (keys) => {
    const older = keys.filter((other) => other.name === entry.name);
    if (older.length > 0 && !options.rotate) {
      throw badInput(
        `A key is already named ${quote(entry.name)}; choose another name, or give it a second key with --rotate`,
      );
    }
    entry.rate_limit ??= older.findLast(({ rate_limit }) => rate_limit)?.rate_limit;
    entry.expires_at ??= inheritedExpiry(older);
    return { add: entry };
  });
  if (options.json) printJson({ ...shownFields(entry), key });
  else print(key);
  process.stderr.write(`Added ${quote(entry.name)} to ${quote(file)}. The key is shown only this once.\n`);
  if (entry.expires_at) process.stderr.write(`It expires at ${entry.expires_at}.\n`);
}

function tableRow(key: KeyEntry): Cell[] {
  const { id, name, tenant, scopes, created_at = "-", expires_at = "never" } = key;
  const expiry: Cell = isExpired(key) ? { text: `${expires_at} (expired)`, style: "red" } : expires_at;
  return [id, name, tenant, scopes.join(","), created_at, expiry, ...(key.rate_limit ? [`${key.rate_limit}/s`] : [])];
}

function list(options: FileOptions): void {
  const keys = readKeys(authFile(options));
  const headings = ["ID", "NAME", "TENANT", "SCOPES", "CREATED", "EXPIRES"];
  if (keys.some(({ rate_limit }) => rate_limit)) headings.push("LIMIT");
  if (options.json) printJson({ keys: keys.map((key) => ({ ...shownFields(key), expired: isExpired(key) })) });
  else if (keys.length === 0) print("No keys.");
  else print(...table([headings, ...keys.map(tableRow)]));
}

/** The one entry that has this id, this key or this name. */
function findKey(keys: KeyEntry[], given: string): KeyEntry {
  const [id, sha256] = [given.toLowerCase(), hashKey(given)];
  const exact = keys.find((key) => key.id === id || key.sha256 === sha256);
  const [found, ...others] = exact ? [exact] : keys.filter(({ name }) => name === given);
  // The message does not repeat what was given, since that may be a key.
  if (!found) throw badInput("No key in the auth file has this id or name; `shield-pdp keys list` shows them");
  if (others.length === 0) return found;
  throw badInput(
    `Several keys are named ${quote(given)}; revoke one by its id`,
    [found, ...others].map(({ id, created_at }) => ({
      path: id,
      message: `created ${created_at ?? "at an unknown time"}`,
    })),
  );
}

function revoke(given: string, options: FileOptions): void {
  const file = authFile(options);
  const revoked = findKey(readKeys(file), given.trim());
  // The entry is looked up again under the lock, in case another edit has moved it.
  changeKeys(file, (keys) => ({ remove: keys.indexOf(findKey(keys, revoked.id)) }));
  if (options.json) printJson(shownFields(revoked));
  else print(`Revoked ${quote(revoked.name)} (${revoked.id}) in ${quote(file)}.`);
}

function printOperatorKey({ url }: { url: string }): void {
  const own = findOperatorKey(url);
  if (!own) throw badInput("You run no service without an auth file at this address; name the right one with --url");
  print(own.key);
}

export function addKeys(program: Command): void {
  const keys = program.command("keys").description("manage the keys in the auth file");
  keys
    .command("add")
    .description("print a new key once, and write its hash to the auth file")
    .argument("<name>", "who holds the key; approvals and the audit show it")
    .requiredOption("--tenant <tenant>", 'one tenant, or "*" for all')
    .requiredOption("--scopes <scopes...>", `some of ${SCOPES.join(",")}`)
    .option("--expires <when>", "a duration such as 90d, or a date or time; by default never", parseExpiry)
    .option("--rate-limit <requests>", "the most requests a second, on each replica; by default no limit", parseRate)
    .option("--rotate", "add a second key under a name that has one, by default with its rate limit and lifetime")
    .action(add);
  keys.command("list").description("show each key's id, name, scopes and dates").action(list);
  keys
    .command("revoke")
    .description("remove a key from the auth file")
    .argument("<id>", "the key's id, its name if no other key shares it, or a leaked key itself")
    .action(revoke);
  for (const command of keys.commands) {
    command
      .addOption(new Option("--file <file>", "the auth file").env("SHIELD_AUTH_FILE"))
      .option("--json", "print JSON");
  }
  withServiceUrl(keys.command("operator"))
    .description("print the key of your running service, if it has no auth file")
    .action(printOperatorKey);
}
