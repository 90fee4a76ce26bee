// Where the background service of a policy file is found. Its clients and the service itself work this out alike.

import { createHash } from "node:crypto";
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { connect } from "node:net";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Fault, orNothing } from "../../base/errors.js";
import { packageFile, VERSION } from "../../base/package.js";
import { defaultStateFolder, stateFolder } from "../../base/state-folder.js";

export const SERVICE_SCRIPT = fileURLToPath(packageFile("dist/cli/local-service.js"));

/** These are for a service that listens on a port, or for its clients. Every other `SHIELD_` variable is a setting here. */
const NOT_SETTINGS = /^SHIELD_(?:URL|KEY|HOST|PORT|PUBLIC_URL|AUTH_FILE|TLS_.*|POLICY_.*|TEST_.*)$/;
/** The libraries read these, to reach a database or a judge. */
const LIBRARY_SETTINGS = /^(?:PG[A-Z_]+|NODE_EXTRA_CA_CERTS)$/;

export interface Place {
  /** The policy file's full path. */
  policy: string;
  /** Holds the database and the log. The policies of one folder share it, as the tenants of one service do. */
  folder: string;
  /** The service's whole environment. */
  env: NodeJS.ProcessEnv;
  /** The service holds this file's lock for as long as it lives. */
  lockFile: string;
  contactFile: string;
  logFile: string;
  /** It is used unless `SHIELD_DATABASE_URL` is set. */
  databaseFile: string;
}

/** What a running service writes to its `contactFile`. All of it is new at each start. */
export interface Contact {
  pid: number;
  socket: string;
  /** Has the scope `decide`. A request with no key could confirm an agent's own call. */
  gatewayKey: string;
  operatorKey: string;
}

export interface LocalStatus {
  tenant: string;
  policy_version: string;
  /** Why the file, as it is now saved, is not in force. */
  faults: Fault[];
  warnings: string[];
}

export function shortHash(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
}

/** A path is made absolute, since the service has a working folder of its own. */
function settingValue(name: string, value: string): string {
  const isPath =
    name.endsWith("_FILE") || (name === "SHIELD_DATABASE_URL" && !/^\w{2,}:|^:memory:$|\bhost=/i.test(value));
  return isPath ? resolve(value) : value;
}

/** Holds the path of the state folder in which a policy folder's files are, if that is not the default one. */
function pointerFile(name: string): string {
  return join(defaultStateFolder(), "local", `${name}.path`);
}

/** Commands with and without `XDG_STATE_HOME` must share one database, so each looks where the other may have put it. */
function stateFolderWith(name: string): string {
  const [own, usual] = [stateFolder(), defaultStateFolder()];
  const first = own === usual && existsSync(pointerFile(name)) ? readFileSync(pointerFile(name), "utf8") : own;
  return [first, usual].find((state) => state && existsSync(join(state, "local", name))) ?? own;
}

/** Writes by a rename, so that no other process reads half of it. */
export function writePrivateFile(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, text, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}

/** Makes the folder, and says where it is to commands that have no `XDG_STATE_HOME`. */
export function makeFolder({ folder }: Place): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const [state, pointer] = [dirname(dirname(folder)), pointerFile(basename(folder))];
  if (state === defaultStateFolder()) return;
  try {
    writePrivateFile(pointer, state);
  } catch {
    // The home folder is read-only, so a command with no `XDG_STATE_HOME` fails, and says to set it.
  }
}

/** Throws if the file's folder does not exist. */
export function placeFor(file: string, given: NodeJS.ProcessEnv): Place {
  const policyFolder = realpathSync.native(dirname(resolve(file)));
  const policy = join(policyFolder, basename(file));
  const env: NodeJS.ProcessEnv = {};
  const settings: string[] = [];
  for (const [name, value = ""] of Object.entries(given)) {
    if (!name.startsWith("SHIELD_")) env[name] = value;
    else if (value.trim() && !NOT_SETTINGS.test(name)) env[name] = settingValue(name, value.trim());
    if (env[name] && (name.startsWith("SHIELD_") || LIBRARY_SETTINGS.test(name))) settings.push(`${name}=${env[name]}`);
  }
  // The script's time tells two builds of one version apart.
  const id = shortHash(policy, settings.sort(), VERSION, SERVICE_SCRIPT, statSync(SERVICE_SCRIPT).mtimeMs);
  const name = shortHash(policyFolder);
  const state = stateFolderWith(name);
  const folder = join(state, "local", name);
  return {
    policy,
    folder,
    env,
    lockFile: join(folder, `${id}.lock`),
    contactFile: join(state, "operator-keys", `local-${id}`),
    logFile: join(folder, "service.log"),
    databaseFile: join(folder, "shield.db"),
  };
}

/** The contact as it was last written. Its service may have been killed since. */
export function readContact({ contactFile }: Place): Contact | undefined {
  return orNothing(() => JSON.parse(readFileSync(contactFile, "utf8")));
}

/** Another user could take over the name of a killed service's socket or pipe, and then answer in its place. */
export function isOwn({ pid, socket }: Contact): boolean {
  try {
    process.kill(pid, 0);
    // After a plain stat of a socket, Node's loader stops following links, and breaks libraries that are installed
    // behind one, as pnpm's are. A `bigint` stat does not share the buffer that the loader reads.
    return process.platform === "win32" || Number(lstatSync(socket, { bigint: true }).uid) === process.getuid?.();
  } catch {
    return false;
  }
}

export function isListening(contact: Contact | undefined): Promise<boolean> {
  if (!contact || !isOwn(contact)) return Promise.resolve(false);
  return new Promise((resolve) => {
    const socket = connect(contact.socket, () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });
}
