// Reaches a service: one at a URL, or the background service of a policy file, which is started whenever it is not there.

import { closeSync, openSync, statSync } from "node:fs";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { type ErrorCode, type Fault, messageOf, ShieldError } from "../base/errors.js";
import { fileErrorText } from "../base/files.js";
import { quote } from "../base/text.js";
import { ShieldClient } from "../client/client.js";
import type { ClientOptions, Exchange } from "../client/transport.js";
import {
  type Contact,
  isListening,
  isOwn,
  type LocalStatus,
  makeFolder,
  type Place,
  placeFor,
  readContact,
  SERVICE_SCRIPT,
} from "./local/place.js";

/** Only errors show this address. */
const URL_OF_SOCKET = "http://shield-pdp.localhost";
/** A request may have to start the service, and to wait for a judge. */
const TIMEOUT_MS = 60_000;
/** A service that is being killed still takes connections for a moment. */
const MAX_TRIES = 4;
const PAUSE_MS = 100;

/** The one line that a starting service writes: nothing when a service listens, or why none does. */
export type StartReport = { code?: ErrorCode; message?: string; faults?: Fault[] };

type KeyName = "gatewayKey" | "operatorKey";

/** Uses Node's own client, since undici takes longer to load than Node takes to start. */
function sendRequest(
  url: string,
  { body, ...options }: RequestOptions & { body?: string | Buffer },
): Promise<IncomingMessage> {
  // An `import` of these modules would also load Node's own copy of undici.
  const { request } = process.getBuiltinModule(
    url.startsWith("https:") ? "node:https" : "node:http",
  ) as typeof import("node:http");
  const headers = Object.fromEntries(Object.entries(options.headers ?? {}).filter(([, value]) => value !== undefined));
  return new Promise((resolve, reject) => {
    request(url, { ...options, headers }, resolve)
      .on("error", reject)
      .end(body);
  });
}

function readReply(reply: IncomingMessage): ReturnType<Exchange> {
  return new Promise((resolve, reject) => {
    const { statusCode: status = 0, headers } = reply;
    let text = "";
    reply.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
    });
    reply.on("error", reject).on("end", () => resolve({ status, headers, text }));
  });
}

/** Makes a client from what was typed for a command, and throws if the URL or `SHIELD_KEY` cannot be right. */
export function clientFor(options: ClientOptions): ShieldClient {
  if (/[^!-~]/.test(options.key ?? ""))
    throw new ShieldError("invalid_setting", "`SHIELD_KEY` holds a character that no key has");
  try {
    return new ShieldClient(options);
  } catch {
    const message = "The service's URL must start with http:// or https://, and hold no user name, password or query";
    throw new ShieldError("invalid_setting", message);
  }
}

export function connectTo(url: string, key: string | undefined): ShieldClient {
  return clientFor({ url, key, exchange: async (to, sent) => readReply(await sendRequest(to, sent)) });
}

async function start(place: Place): Promise<Contact> {
  const { env, ...paths } = place;
  const { spawn } = process.getBuiltinModule("node:child_process");
  let log: number;
  try {
    makeFolder(place);
    log = openSync(place.logFile, "a", 0o600);
  } catch (error) {
    throw new ShieldError("invalid_setting", `Cannot use the state folder: ${messageOf(error)}; set XDG_STATE_HOME`);
  }
  // It shares no stream with this process, since an agent waits until its hook's streams are closed.
  const child = spawn(process.execPath, [SERVICE_SCRIPT, JSON.stringify(paths)], {
    cwd: place.folder,
    env,
    detached: true,
    windowsHide: true,
    stdio: ["ignore", "pipe", log],
  });
  closeSync(log);
  child.on("error", (error) => child.stdout?.destroy(error)).unref();
  let line = "";
  for await (const chunk of child.stdout?.setEncoding("utf8") ?? []) {
    line += chunk;
    if (line.endsWith("\n")) break;
  }
  const { code, message = "", faults }: StartReport = line.endsWith("\n") ? JSON.parse(line) : {};
  if (code) throw new ShieldError(code, message, faults);
  const contact = line && readContact(place);
  if (contact) return contact;
  throw new ShieldError("internal_error", `The policy's service ended as it started; see ${quote(place.logFile)}`);
}

export class LocalConnection {
  readonly place: Place;
  #contact: Contact | undefined;
  #finding: Promise<Contact> | undefined;

  constructor(place: Place) {
    this.place = place;
    this.#contact = readContact(place);
  }

  /** Throws unless the file exists, so that a mistyped path leaves nothing in the state folder. */
  static async to(file: string, env: NodeJS.ProcessEnv): Promise<LocalConnection> {
    try {
      if (!statSync(file).isFile()) throw new Error("this is not a regular file");
    } catch (error) {
      throw new ShieldError("invalid_policy", `Cannot read ${quote(file)}: ${fileErrorText(error)}`);
    }
    return new LocalConnection(placeFor(file, env));
  }

  /**
   * Sends a request, and again to a new service if this one has ended. That is safe for all that is sent here: a
   * decision has a `call_id`, and a token or an approval is used only once.
   */
  async send(
    path: string,
    key: KeyName | undefined,
    sent: { method?: string; headers?: OutgoingHttpHeaders; body?: string | Buffer; signal?: AbortSignal },
  ): Promise<IncomingMessage> {
    let contact = this.#contact && isOwn(this.#contact) ? this.#contact : await this.#find();
    for (let tries = 1; ; tries++) {
      try {
        const headers = { ...sent.headers, authorization: key && `Bearer ${contact[key]}` };
        // With no `servername`, Node tests the host against its pattern for IPv6, which takes milliseconds to compile.
        return await sendRequest(URL_OF_SOCKET, { ...sent, path, headers, socketPath: contact.socket, servername: "" });
      } catch (error) {
        if (sent.signal?.aborted || tries === MAX_TRIES) throw error;
      }
      await sleep((tries - 1) * PAUSE_MS);
      contact = await this.#find();
    }
  }

  client(key: KeyName): ShieldClient {
    const exchange: Exchange = async (url, sent) =>
      readReply(await this.send(url.slice(URL_OF_SOCKET.length), key, sent));
    return new ShieldClient({ url: URL_OF_SOCKET, exchange, timeoutMs: TIMEOUT_MS });
  }

  /** Throws, with every fault, if the service cannot start. */
  async status(): Promise<LocalStatus> {
    const reply = await this.send("/local/status", "gatewayKey", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const body = JSON.parse((await readReply(reply)).text);
    if (reply.statusCode !== 200) throw new ShieldError(body.code, body.detail);
    return body;
  }

  /** Requests that fail together share one start. */
  #find(): Promise<Contact> {
    const find = async (): Promise<Contact> => {
      const written = readContact(this.place);
      this.#contact = written && (await isListening(written)) ? written : await start(this.place);
      return this.#contact;
    };
    this.#finding ??= find().finally(() => {
      this.#finding = undefined;
    });
    return this.#finding;
  }
}
