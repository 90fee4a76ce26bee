// Changes a file that its owner also edits, and that a running service may be reading.

import {
  chmodSync,
  chownSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { ShieldError } from "../base/errors.js";
import { fileErrorText } from "../base/files.js";
import { quote } from "../base/text.js";
import { badInput } from "./output.js";

const GROUP_READ = 0o040;
const OTHERS_READ = 0o004;

/** Only root can keep another user as the owner. The group is kept if reading the file depends on it. */
function copyPermissions({ mode, uid, gid }: Stats, file: string): void {
  if (process.getuid?.() === 0) chownSync(file, uid, gid);
  else if (mode & GROUP_READ && !(mode & OTHERS_READ)) chownSync(file, -1, gid);
  chmodSync(file, mode);
}

/** Replaces the file by a rename, so that a service never reads half of it. The lock file keeps out a second edit. */
function replaceAtomically(given: string, edit: () => string): void {
  const before = statSync(given, { throwIfNoEntry: false });
  const file = before ? realpathSync(given) : given;
  const lock = `${file}.lock`;
  mkdirSync(dirname(file), { recursive: true });
  closeSync(openSync(lock, "wx", 0o600));
  try {
    writeFileSync(lock, edit(), { flush: true });
    if (before) copyPermissions(before, lock);
    renameSync(lock, file);
  } catch (error) {
    rmSync(lock);
    throw error;
  }
}

/** Replaces the file's text with what `edit` returns. If anything fails, the file is left as it is. */
export function editFile(file: string, edit: () => string): void {
  try {
    replaceAtomically(file, edit);
  } catch (error) {
    if (error instanceof ShieldError) throw error;
    const locked = (error as NodeJS.ErrnoException).code === "EEXIST";
    throw badInput(
      `Cannot write ${quote(file)}: ${locked ? "another edit is under way; if not, remove its .lock file" : fileErrorText(error)}`,
    );
  }
}

/** Writes `text`, unless someone else has changed the file since `source` was read from it. A new file has no source. */
export function replaceIfUnchanged(file: string, source: Buffer | undefined, text: string): void {
  editFile(file, () => {
    if (existsSync(file) ? source?.equals(readFileSync(file)) : !source) return text;
    throw badInput(`${quote(file)} has changed meanwhile, so it is left as it is; run the command again`);
  });
}
