// The stdio form: the client is on this process's standard input and output, and the server is a child process.

import type { ChildProcessByStdio } from "node:child_process";
import { once } from "node:events";
import { constants, homedir } from "node:os";
import { resolve } from "node:path";
import type { Readable, Writable } from "node:stream";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import spawn from "cross-spawn";
import { orNothing, ShieldError } from "../../base/errors.js";
import { drained, fileErrorText } from "../../base/files.js";
import { isObject } from "../../base/json.js";
import { type LineEnds, linesByChunk, splitLines } from "../../base/lines.js";
import { quote } from "../../base/text.js";
import { Dispatcher } from "./dispatcher.js";
import { announceChanges } from "./housekeeping.js";
import {
  ERROR_CODES,
  errorText,
  MAX_MESSAGE_BYTES,
  type Message,
  malformedText,
  readClientMessage,
  TOO_LARGE,
} from "./messages.js";
import type { Channel, ClientRequest } from "./request.js";
import { JudgedMessages } from "./server-messages.js";
import { type McpProxy, McpSession } from "./session.js";

/** No more input is read while this many requests are being decided. */
const MAX_UNDECIDED = 32;
/** How long the server may take to exit once its input has ended. It gets longer if it has requests to answer. */
const EXIT_WAIT_MS = { idle: 2000, busy: 5000 };
/** Logs are a flood when one read brings this many characters of them. Past `maxLength`, the server has to wait. */
const FLOOD = { startsAt: 16 * 1024, maxLength: 8 * 1024 * 1024, logsPerTurn: 200 };
const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;
const HAS_GROUPS = process.platform !== "win32";
/** Clients kill the proxy 2 s after they ask it to stop, so the server must be gone sooner. */
const KILL_AFTER_MS = 1000;
/** A shell reports a death by signal as this plus the signal's number. */
const SIGNAL_EXIT_BASE = 128;

const ID = String.raw`"id"\s*:\s*(-?(?:0|[1-9]\d*)|"[\w .:-]*")`;
const SHORT_MEMBERS = String.raw`(?:"(?:jsonrpc|method)"\s*:\s*"[\w./]*"\s*,?\s*)*`;
const LEADING_ID = new RegExp(String.raw`^\s*\{\s*${SHORT_MEMBERS}${ID}`);
const TRAILING_ID = new RegExp(String.raw`,\s*${ID}\s*,?\s*${SHORT_MEMBERS}\}\s*$`);

interface Child {
  stdin: Writable;
  stdout: Readable;
  /** Gives the exit code. */
  exited: Promise<number>;
  /** Sends the signal to the whole group, and kills what is left of it a moment later. */
  stop(signal: NodeJS.Signals): void;
}

/**
 * Starts the server, or throws. It leads a process group of its own, since a launcher such as `npx` starts the real
 * server as a grandchild and does not always pass signals on.
 */
async function startChild([command = "", ...args]: string[], env: NodeJS.ProcessEnv): Promise<Child> {
  // As in the official clients, cross-spawn finds `npx.cmd` on Windows.
  const child = spawn(command, args, {
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !/^SHIELD_/i.test(name))),
    stdio: ["pipe", "pipe", "inherit"],
    detached: HAS_GROUPS,
  }) as ChildProcessByStdio<Writable, Readable, null>;
  await once(child, "spawn").catch((error: unknown) => {
    throw new ShieldError("invalid_setting", `Cannot start ${quote(command)}: ${fileErrorText(error)}`);
  });
  // A server that has exited cannot be written to, and its exit is what gets reported.
  child.stdin.on("error", () => {});

  /** Returns whether any process was left to get the signal. */
  function send(signal: NodeJS.Signals): boolean {
    try {
      return HAS_GROUPS ? process.kill(-(child.pid as number), signal) : child.kill(signal);
    } catch {
      return false;
    }
  }
  const kill = (): boolean => send("SIGKILL");
  let killing: NodeJS.Timeout | undefined;
  function stop(signal: NodeJS.Signals): void {
    if (send(signal)) killing ??= setTimeout(kill, KILL_AFTER_MS);
    else clearTimeout(killing);
  }

  // This covers a crash of the proxy.
  process.once("exit", kill);
  const exited = once(child, "exit").then(([code, signal]) => {
    process.off("exit", kill);
    stop("SIGTERM");
    return code ?? SIGNAL_EXIT_BASE + constants.signals[signal as NodeJS.Signals];
  });
  return { stdin: child.stdin, stdout: child.stdout, exited, stop };
}

/** The id of a line over the limit, as JSON text. It is known if it stands at either end, where the SDKs write it. */
function idAtEnds({ head, tail }: LineEnds): string | undefined {
  return (LEADING_ID.exec(head) ?? TRAILING_ID.exec(tail))?.[1];
}

function isBlank(line: Buffer | LineEnds): boolean {
  return Buffer.isBuffer(line) && line.every((byte) => byte <= 0x20);
}

function writeLine(stream: Writable, text: string | undefined): void {
  if (text !== undefined && stream.writable) stream.write(`${text}\n`);
}

interface Pipes {
  dispatcher: Dispatcher;
  channel: Channel;
  child: Child;
  input: Readable;
  output: Writable;
  roots: Set<string>;
}

/** A root is never forgotten, since the server may still be using it. */
function noteRoots({ result, params }: Message, roots: Set<string>): void {
  for (const answer of [result, ...Object.values(isObject(params.inputResponses) ? params.inputResponses : {})]) {
    for (const root of isObject(answer) && Array.isArray(answer.roots) ? answer.roots : []) {
      const uri = String(isObject(root) && root.uri);
      // MCP wants a `file:` URL, but servers take a plain path too.
      const plain = uri.replace(/^file:\/\//, "").replace(/^~(?=$|\/)/, homedir);
      roots.add(orNothing(() => fileURLToPath(uri)) ?? resolve(plain));
    }
  }
}

/** Returns when the input has ended, and every request in it is forwarded, refused or waiting for a person. */
async function readClient({ dispatcher, channel, child, input, output, roots }: Pipes): Promise<void> {
  const undecided = new Set<Promise<unknown>>();
  for await (const line of splitLines(input, MAX_MESSAGE_BYTES)) {
    if (isBlank(line)) continue;
    let message: Message | undefined;
    if (!Buffer.isBuffer(line))
      channel.finish(errorText(idAtEnds(line), ERROR_CODES.invalidRequest, `The message ${TOO_LARGE}`));
    else {
      try {
        message = readClientMessage(line);
      } catch (error) {
        channel.finish(malformedText(line, error));
      }
    }
    if (message) noteRoots(message, roots);
    const request = message && dispatcher.fromClient(message, channel);
    if (request?.phase === "held") {
      const deciding: Promise<unknown> = request.dispatched.then(() => undecided.delete(deciding));
      undecided.add(deciding);
    }
    if (undecided.size >= MAX_UNDECIDED) await Promise.race(undecided);
    await drained(child.stdin);
    await drained(output);
  }
  await Promise.all(undecided);
}

/** It only chooses a queue. Every message is still read in full. */
function looksLikeLog(text: string): boolean {
  return /^\{(?:"jsonrpc": ?"2\.0", ?)?"method": ?"notifications\/message"/.test(text);
}

function totalLength(texts: string[]): number {
  return texts.reduce((sum, text) => sum + text.length, 0);
}

async function readServer({ dispatcher, channel, child, output }: Pipes): Promise<void> {
  const lineText = (line: Buffer | LineEnds): string =>
    Buffer.isBuffer(line)
      ? line.toString()
      : errorText(idAtEnds(line), ERROR_CODES.internal, `The server's response ${TOO_LARGE}. Ask for less`);
  const judged = new JudgedMessages(dispatcher.session);
  async function pass(texts: string[]): Promise<void> {
    for await (const shown of dispatcher.fromServer(texts, channel, judged)) {
      writeLine(output, shown.filter((text) => text !== undefined).join("\n") || undefined);
      await drained(output);
    }
  }
  // A flood of logs is checked aside, in order and in short turns, and the server's other messages pass it.
  let [flood, floodLength] = [Promise.resolve(), 0];
  for await (const lines of linesByChunk(child.stdout, MAX_MESSAGE_BYTES)) {
    const texts = lines.filter((line) => !isBlank(line)).map(lineText);
    const logs = texts.filter(looksLikeLog);
    const isFlood = floodLength > 0 || (logs.length > 1 && totalLength(logs) > FLOOD.startsAt);
    for (let at = 0; isFlood && at < logs.length; at += FLOOD.logsPerTurn) {
      const turn = logs.slice(at, at + FLOOD.logsPerTurn);
      floodLength += totalLength(turn);
      flood = flood.then(async () => {
        await setImmediate();
        await pass(turn);
        floodLength -= totalLength(turn);
      });
      // A failure is thrown where the flood is awaited.
      flood.catch(() => {});
    }
    await pass(isFlood ? texts.filter((text) => !looksLikeLog(text)) : texts);
    if (floodLength > FLOOD.maxLength) await flood;
  }
  await flood;
}

/** Ends the server as MCP says a client should: by closing its input, and by signals if it stays. */
async function endServer({ dispatcher: { session }, child }: Pipes): Promise<void> {
  session.cancelWaiting();
  child.stdin.end();
  const wait = EXIT_WAIT_MS[session.openRequests.size > 0 ? "busy" : "idle"];
  const timer = setTimeout(() => child.stop("SIGTERM"), wait);
  await child.exited;
  clearTimeout(timer);
}

/** Tells the client that the server has exited, and whether the request had reached it. */
function failOnExit(request: ClientRequest): void {
  const fate = request.phase === "held" ? "this request was not sent to it" : "it may have carried out this request";
  request.cancel(errorText(request.id, ERROR_CODES.internal, `The MCP server has exited; ${fate}`));
}

/** Runs until the server exits, and gives its exit code. `roots` gains each folder that the client gives the server. */
export async function serveStdio(
  proxy: McpProxy,
  caller: Channel["caller"],
  command: string[],
  roots: Set<string>,
): Promise<number> {
  const { stdin: input, stdout: output } = process;
  const child = await startChild(command, process.env);
  const session = new McpSession(proxy);
  const toClient = (text: string | undefined): void => writeLine(output, text);
  const channel: Channel = { caller, toClient, finish: toClient, toServer: (text) => writeLine(child.stdin, text) };
  const pipes: Pipes = { dispatcher: new Dispatcher(session), channel, child, input, output, roots };
  announceChanges(session, channel);

  function stop(signal: NodeJS.Signals): void {
    session.cancelWaiting();
    child.stop(signal);
  }
  for (const signal of SIGNALS) process.on(signal, stop);
  output.on("error", () => stop("SIGTERM"));

  // A pipe that breaks or is destroyed ends its loop, just as its end does.
  const end = (): Promise<void> => endServer(pipes);
  void readClient(pipes).then(end, end);
  let isRead = false;
  const reading = readServer(pipes)
    .catch(() => stop("SIGTERM"))
    .then(() => (isRead = true));

  const code = await child.exited;
  for (const request of session.openRequests) if (request.phase === "held") failOnExit(request);
  session.cancelWaiting();
  input.destroy();
  // The server's last messages are passed on, unless a process that left its group holds the pipe open with none.
  const isBusy = (): boolean =>
    output.writableNeedDrain || [...session.openRequests].some(({ phase }) => phase === "checking");
  do await Promise.race([reading, sleep(2 * KILL_AFTER_MS, undefined, { ref: false })]);
  while (!isRead && isBusy());
  child.stdout.destroy();
  for (const request of session.openRequests) failOnExit(request);
  for (const signal of SIGNALS) process.off(signal, stop);
  return code;
}
