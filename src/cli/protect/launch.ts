// Starts an entry's server as its client would, and keeps the entry's secrets off the screen and out of the policy.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import { parse as parseEnv } from "dotenv";
import { type Catalog, liveCatalog } from "../../authoring/import/catalog.js";
import { messageOf } from "../../base/errors.js";
import { fileErrorText } from "../../base/files.js";
import { isObject, type Json, type JsonObject } from "../../base/json.js";
import { quote, shellWord } from "../../base/text.js";
import { redactForRecord } from "../../sanitize/sanitize.js";
import { listServer } from "../list-server.js";
import type { ClientConfig, Entry } from "./config.js";

const VARIABLE = /\$\{([^{}]+)\}/g;
const SECRET_NAME = /key|token|secret|pass|pwd|auth|cred|cookie|dsn|(?:^|[_-])pat$/i;
const HIDDEN = "[REDACTED]";
/** A shorter value would hide ordinary words. */
const MIN_SECRET_LENGTH = 6;
/** Most servers list their tools before they try their token. */
const STAND_IN = "unset";

interface Launch {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** Every value that the entry takes from `env`, a file or a variable, by its name. */
  values: [name: string, value: string][];
  /** The environment variables that would fill what is still unknown. */
  unset: Set<string>;
}

function prepareLaunch(config: ClientConfig, { settings, words, project }: Entry): Launch {
  const folder = project ?? config.folder;
  const [values, unset]: [Launch["values"], Set<string>] = [[], new Set()];
  const places = new Map(
    Object.entries({
      workspaceFolder: folder,
      workspaceFolderBasename: basename(folder),
      userHome: homedir(),
      pathSeparator: sep,
      "/": sep,
    }),
  );
  const inputs = [config.settings.inputs].flat().filter(isObject);
  function lookUp(reference: string): string | undefined {
    const [, kind, id = "", fallback] = /^(?:(env|input):(?!-))?(.*?)(?::-(.*))?$/s.exec(reference) ?? [];
    // Only VS Code knows what was typed for an input, so `${input:api-key}` is read from `API_KEY`.
    const name = kind === "input" ? id.replace(/\W/g, "_").toUpperCase() : id;
    const preset = kind === "input" ? inputs.find((input) => input.id === id)?.default?.toString() : fallback;
    const value = process.env[name] || preset;
    if (value === undefined) unset.add(name);
    else values.push([name, value]);
    return value;
  }
  const expands = basename(config.file) !== "claude_desktop_config.json";
  const expand = (text: Json, standIn?: string): string =>
    String(text).replace(VARIABLE, (whole, name) =>
      expands ? (places.get(name) ?? lookUp(name) ?? standIn ?? whole) : whole,
    );
  const pathOf = (text: Json): string => resolve(folder, expand(text).replace(/^~(?=$|[\\/])/, homedir));

  const env: Record<string, string> = {};
  try {
    if (typeof settings.envFile === "string") Object.assign(env, parseEnv(readFileSync(pathOf(settings.envFile))));
  } catch (error) {
    throw new Error(`its \`envFile\` cannot be read: ${fileErrorText(error)}`);
  }
  for (const [name, value] of Object.entries(isObject(settings.env) ? settings.env : {})) {
    if (typeof value !== "object") env[name] = expand(value, STAND_IN);
  }
  const cwd = pathOf(typeof settings.cwd === "string" ? settings.cwd : ".");
  if (!existsSync(cwd)) throw new Error("the folder that it starts in does not exist");
  const [command = "", ...args] = words.map((word) => expand(word));
  return { command, args, cwd, env, values: [...values, ...Object.entries(env), ...labelledValues(args)], unset };
}

/** The values in `--token VALUE`, `--token=VALUE`, `TOKEN=VALUE`, `Token: VALUE` and `scheme://user:VALUE@host`. */
function labelledValues(words: string[]): Launch["values"] {
  return words.flatMap((word, index): Launch["values"] => {
    const password = /^[\w+]+:\/\/[^/:@]*:([^/]+)@/.exec(word)?.[1];
    if (password) return [["password", password]];
    const pairs = [...word.matchAll(/(?:^|[\s?&])([\w-]+)(?:=|: ?(?:Bearer |Basic )?)([^\s&]+)/g)];
    const flag = /^--?[\w-]+$/.exec(words[index - 1] ?? "")?.[0];
    const labelled = [
      ...pairs.map(([, name = "", value = ""]) => [name, value]),
      [flag ?? "", word],
    ] as Launch["values"];
    return labelled.filter(([name, value]) => SECRET_NAME.test(name) && /^[^\s-]\S*$/.test(value));
  });
}

function hide(text: string, values: Launch["values"]): string {
  return values
    .map(([, value]) => value)
    .filter((value) => value.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length)
    .reduce((hidden, value) => hidden.replaceAll(value, HIDDEN), text);
}

/** The entry's command as it is written, for the person who must agree to run it. Of `env`, only the names are shown. */
export function commandLine({ words, settings: { env, envFile } }: Entry): string {
  const given = Object.entries(isObject(env) ? env : {}).map(([name, value]): [string, string] => [
    name,
    String(value),
  ]);
  // Text that could be a command is never hidden, whatever it is labelled as.
  const secrets = [...labelledValues(words), ...given.filter(([name]) => SECRET_NAME.test(name))].filter(
    ([, value]) => !/\s|\$[({]|`/.test(value),
  );
  return [
    ...given.map(([name]) => `${name}=…`),
    ...words.map((word) => shellWord(String(redactForRecord(hide(word, secrets))))),
    ...(typeof envFile === "string" ? [`(with the variables in ${envFile})`] : []),
  ].join(" ");
}

/** A server may quote its settings in a description, or as an argument's default. */
function withoutSecrets(catalog: Catalog, { values }: Launch): Catalog {
  const secrets = values.filter(([name]) => SECRET_NAME.test(name));
  function clean(key: string, value: unknown): unknown {
    if (typeof value !== "string") return value;
    return key === "default" && hide(value, values) !== value ? undefined : hide(value, secrets);
  }
  for (const tool of catalog.tools.values()) {
    tool.description = hide(tool.description, values);
    tool.schema &&= JSON.parse(JSON.stringify(tool.schema), clean);
  }
  return catalog;
}

export interface Listing {
  catalog: Catalog;
  /** A definition as it may be shown. */
  shown(definition: JsonObject): JsonObject;
}

/** Throws, with the cause and no secret, if the server does not list its tools. */
export async function listEntry(config: ClientConfig, entry: Entry, server: string, seconds: number): Promise<Listing> {
  const launch = prepareLaunch(config, entry);
  const { command, args, cwd, env, values, unset } = launch;
  try {
    const listing = await listServer({ command, args, cwd, env, stderr: "ignore" }, seconds);
    // A sentence is no secret, and the reviewer must see it.
    const secrets = values.filter(([name, value]) => SECRET_NAME.test(name) || !/\s/.test(value));
    const clean = (_key: string, value: unknown): unknown => (typeof value === "string" ? hide(value, secrets) : value);
    return {
      catalog: withoutSecrets(liveCatalog(listing, server), launch),
      shown: (definition) => JSON.parse(JSON.stringify(definition), clean),
    };
  } catch (error) {
    const hint = unset.size > 0 ? `; set ${[...unset].map(quote).join(", ")} and run this again` : "";
    throw new Error(`${redactForRecord(hide(messageOf(error), values))}${hint}`);
  }
}
