// The background service of one policy file. `enforce/connection.ts` starts it; it is not a command.
// Many may start at once, so little is loaded until this one has the lock.

import { randomBytes } from "node:crypto";
import {
  chmodSync,
  closeSync,
  existsSync,
  fsyncSync,
  lstatSync,
  mkdtempSync,
  openSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  truncateSync,
  unlinkSync,
  writeFile,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { DatabaseSync } from "@photostructure/sqlite";
import { messageOf, ShieldError } from "../base/errors.js";
import { quote } from "../base/text.js";
import type { StartReport } from "../enforce/connection.js";
import { inTurn, tryLock, unlessBusy } from "../enforce/local/locks.js";
import { type Contact, isListening, type Place, readContact, writePrivateFile } from "../enforce/local/place.js";

const IDLE_MS = 10 * 60_000;
const CHECK_MS = 500;
/** How long to wait for another service that holds the lock, and is still starting or already ending. */
const LOCK_WAIT_MS = 30_000;
const LOCK_RETRY_MS = 25;
const COPY_WAIT_MS = 5000;
const MAX_LOG_BYTES = 16 * 1024 * 1024;
/** macOS allows 103 bytes, and Linux 107. A longer path is silently cut. */
const MAX_SOCKET_PATH_BYTES = 103;
const SOCKET_FOLDER = "/tmp/shield-pdp-";
/** Lets the last lines reach the log. */
const LOG_FLUSH_MS = 50;

/** False if another service listens. */
async function takeLock(place: Place): Promise<boolean> {
  for (const endsAt = Date.now() + LOCK_WAIT_MS; Date.now() < endsAt; await sleep(LOCK_RETRY_MS)) {
    if (tryLock(place.lockFile)) return true;
    if (await isListening(readContact(place))) return false;
  }
  throw new Error(`Another service holds ${quote(place.lockFile)}, and does not answer`);
}

/** A new name, in a folder that only this user can enter. On Windows, only a pipe's owner may write to it. */
function newSocketPath({ folder }: Place): string {
  if (process.platform === "win32") return `\\\\.\\pipe\\shield-pdp-${randomBytes(16).toString("hex")}`;
  const name = `${randomBytes(4).toString("hex")}.sock`;
  const fits = Buffer.byteLength(join(folder, name)) <= MAX_SOCKET_PATH_BYTES;
  return join(fits ? folder : mkdtempSync(SOCKET_FOLDER), name);
}

function removeSocket(socket: string): void {
  if (process.platform === "win32") return;
  try {
    // `rmSync` would stat the socket, with the effect that `isOwn` describes.
    if (existsSync(socket)) unlinkSync(socket);
    if (dirname(dirname(socket)) === dirname(SOCKET_FOLDER)) rmdirSync(dirname(socket));
  } catch {
    // It is gone already, or another user has taken its name.
  }
}

/** Copies the database with all that its write-ahead log holds. Returns whether no other process has it open. */
function copyDatabase(from: string, to: string): boolean {
  const partial = `${to}.partial`;
  rmSync(partial, { force: true });
  let source = new DatabaseSync(from);
  try {
    // In this mode the lock is kept, so nothing is written between the copy and the removal.
    const isUnused = unlessBusy(source, "pragma locking_mode = exclusive; begin exclusive; commit");
    if (!isUnused) {
      source.close();
      source = new DatabaseSync(from, { timeout: COPY_WAIT_MS });
    }
    source.prepare("vacuum into ?").run(partial);
    const written = openSync(partial, "r+");
    fsyncSync(written);
    closeSync(written);
    renameSync(partial, to);
    return isUnused;
  } finally {
    source.close();
  }
}

/** Whether the database is gone from the project. A link is left, since its target is kept elsewhere on purpose. */
function removeDatabase(file: string): boolean {
  try {
    if (lstatSync(file).isSymbolicLink() || lstatSync(dirname(file)).isSymbolicLink()) return false;
    for (const ending of ["", "-wal", "-shm"]) rmSync(file + ending, { force: true });
    rmdirSync(dirname(file));
  } catch {
    // The folder holds other files too, or may not be changed.
  }
  return !existsSync(file);
}

/**
 * The path of the database in the state folder. One that is beside the policy is first moved there: in a project, Git
 * takes it and the agent can read it.
 */
function localDatabase(place: Place, warn: (text: string) => void): string {
  const [beside, own] = [join(dirname(place.policy), "data", "shield.db"), place.databaseFile];
  if (existsSync(own) || !existsSync(beside)) return own;
  try {
    inTurn(place, () => {
      if (existsSync(own) || (copyDatabase(beside, own) && removeDatabase(beside))) return;
      warn(`${quote(beside)} was copied to ${quote(own)}; delete it once nothing else uses it`);
    });
  } catch (error) {
    throw new ShieldError("store_unavailable", `Cannot move ${quote(beside)} to ${quote(own)}: ${messageOf(error)}`);
  }
  return own;
}

/** Resolves once it listens, with the function that runs it to its end. */
async function listen(place: Place): Promise<() => Promise<void>> {
  const killed = readContact(place);
  if (killed) removeSocket(killed.socket);
  const [{ readSettings }, { openLog }, { openService }] = await Promise.all([
    import("../service/settings.js"),
    import("../service/telemetry/log.js"),
    import("../service/service.js"),
  ]);
  const settings = readSettings({ SHIELD_LOG_LEVEL: "warn", ...process.env });
  const log = openLog(settings.SHIELD_LOG_LEVEL, (text, done) => writeFile(process.stderr.fd, text, done));
  const notices: string[] = [];
  if (!process.env.SHIELD_DATABASE_URL)
    settings.SHIELD_DATABASE_URL = localDatabase(place, (text) => notices.push(text));
  for (const notice of notices) log.logger.warn(notice);
  // The HTTP code loads while SQLite's thread starts.
  const [service, { buildLocalApp }, { BACKLOG, drain }] = await Promise.all([
    openService(settings, log, place.policy),
    import("../http/local.js"),
    import("../http/transport/connections.js"),
  ]);
  const { app, keys, activity } = await buildLocalApp(service, place.policy, notices);
  const socket = newSocketPath(place);
  await app.listen({ path: socket, backlog: BACKLOG });
  if (process.platform !== "win32") chmodSync(socket, 0o600);
  writePrivateFile(place.contactFile, JSON.stringify({ pid: process.pid, socket, ...keys } satisfies Contact));

  const isPublished = (): boolean => readContact(place)?.socket === socket;
  function isWanted(): boolean {
    if ((statSync(place.logFile, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) truncateSync(place.logFile);
    const isReachable = isPublished() && (process.platform === "win32" || existsSync(socket));
    return isReachable && existsSync(place.policy) && Date.now() - activity.lastAt < IDLE_MS;
  }

  return async () => {
    // On a machine with much memory, V8 would let garbage grow to three times the live heap before collecting it.
    setFlagsFromString("--heap-growing-percent=30");
    const { stopping } = service;
    for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(name, () => stopping.abort());
    // It takes two checks in a row, since an editor may remove a file before it writes the new one.
    for (let misses = 0; misses < 2 && !stopping.signal.aborted; misses = isWanted() ? 0 : misses + 1) {
      await sleep(CHECK_MS, undefined, { signal: stopping.signal }).catch(() => {});
    }
    stopping.abort();
    if (isPublished()) rmSync(place.contactFile, { force: true });
    await drain(app.server);
    removeSocket(socket);
    await service.close();
    await sleep(LOG_FLUSH_MS);
  };
}

/** The starter may have gone by now. */
function report(outcome: StartReport): Promise<unknown> {
  return new Promise((resolve) => process.stdout.on("error", resolve).write(`${JSON.stringify(outcome)}\n`, resolve));
}

const place: Place = { ...JSON.parse(process.argv[2] as string), env: process.env };
process.umask(0o077);
let run: (() => Promise<void>) | undefined;
try {
  if (await takeLock(place)) run = await listen(place);
  await report({});
} catch (error) {
  const { code = "internal_error", faults } = error instanceof ShieldError ? error : {};
  await report({ code, message: messageOf(error), faults });
}
await run?.();
process.exit();
