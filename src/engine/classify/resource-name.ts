// Gives one resource its name. A POSIX path, a table or a key is normalized as a POSIX path. A Windows path is written
// with forward slashes, as `C:/shop/a.txt` or `//nas/team/a.txt`.

import { posix, win32 } from "node:path";
import { isObject } from "../../base/json.js";
import type { Call } from "../call.js";
import { normalName } from "../glob.js";
import { decodeFileUrl } from "../readings.js";
import { Refusal } from "../ruling.js";

export const MAX_RESOURCE_NAME_LENGTH = 4096;

const PARENT_SEGMENT = /(?:^|^[a-z]:|[/\\])\.\.(?:[/\\]|$)/i;
/** Office's lock files and temporary files start with `~`, but name no home folder. */
const OFFICE_FILE = /^~(?:\$[^/\\]*\.\w+|[^/\\]*\.tmp)$/i;
/** A drive, a device prefix before a drive, or a share that is written with a backslash. */
const WINDOWS_START = /^(?:(?:\/\/[?.]\/)?[a-z]:[/\\]|[/\\]{2}(?=.*\\)|\\[/\\]|\/\\|\\\?\?\\)/i;
/** `\\?\`, `\\.\` or `\??\`, once its slashes are turned. */
const DEVICE_PREFIX = /^\/(?:\/[?.]|\?\?)(?:\/|$)/;
const WINDOWS_ROOT = /^(?:[a-z]:(?=\/|$)|\/\/[^/]+(?:\/+[^/]+)?)/i;

/** Segments with which Windows opens something other than the file of that name. */
const WINDOWS_ALIASES: [segment: RegExp, cause: string][] = [
  [/:/, "a colon that is not in `C:\\`"],
  [/[. ]$/, "a segment that ends with a dot or a space"],
  [/^(?=[^.]{3,8}(?:\.[^.]{1,3})?$)[^. ]+~\d+(?:\.|$)/, "a short name such as `PROGRA~1`"],
  [/^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\.|$)/i, "a device name such as `NUL`"],
];

export function cannotName(cause: string): Refusal {
  return new Refusal("unclassifiable", `The call's resources cannot be named: ${cause}`);
}

export function isWindowsBase(base: string): boolean {
  return WINDOWS_START.test(base) || /^(?:[a-z]:$|\/\/[^/])/i.test(base);
}

export function isAbsolute(path: string): boolean {
  return path.startsWith("/") || isWindowsBase(path);
}

/** Turns the slashes, and drops a device prefix from before a drive or a share. */
function plainWindowsPath(path: string): string {
  const turned = path.replaceAll("\\", "/");
  if (!DEVICE_PREFIX.test(turned)) return turned;
  const rest = turned.replace(DEVICE_PREFIX, "");
  if (/^[a-z]:\//i.test(rest)) return rest;
  if (/^unc\//i.test(rest)) return `/${rest.slice("unc".length)}`;
  throw cannotName("a Windows path names a device, not a drive or a share");
}

/** `base` is a Windows folder, or is empty if the name is absolute. */
function windowsName(name: string, base: string): string {
  const folder = plainWindowsPath(base);
  let path = plainWindowsPath(name);
  if (!/^(?:[a-z]:\/|\/\/)/i.test(path)) {
    // A POSIX tool would take both for local paths, so the name could be outside the share.
    if (name.startsWith("/") && folder.startsWith("//"))
      throw cannotName("one starts with `/`, but `resource_base` is a share");
    path = path.startsWith("/") ? `${WINDOWS_ROOT.exec(folder)?.[0]}${path}` : `${folder}/${path}`;
  }
  const share = path.startsWith("//");
  if (!WINDOWS_ROOT.test(path)) throw cannotName("a Windows path names no drive or server");
  const normal = normalName(path);
  // The base is taken as it is written, since a folder such as `%TEMP%` often has a short name in it.
  const trusted = normalName(folder).split("/");
  for (const [depth, segment] of normal.split("/").entries()) {
    const alias = depth > 0 && segment !== trusted[depth] && WINDOWS_ALIASES.find(([form]) => form.test(segment));
    if (alias) throw cannotName(`a Windows path has ${alias[1]}`);
  }
  return share ? `/${normal}` : normal;
}

/** The name of the resource that `name` leads to from the folder `base`. Throws a `Refusal` if that is uncertain. */
export function resourceName(name: string, base: string | undefined): string {
  if (name.length > MAX_RESOURCE_NAME_LENGTH) throw cannotName(`one has over ${MAX_RESOURCE_NAME_LENGTH} characters`);
  if (PARENT_SEGMENT.test(decodeFileUrl(name))) throw cannotName("one has a `..` segment");
  if (name.trimStart().startsWith("~") && !OFFICE_FILE.test(name)) throw cannotName("one starts with `~`");
  if (/[\p{Cc}\p{Zl}\p{Zp}]/u.test(name)) throw cannotName("one has a control character");

  if (base !== undefined && isWindowsBase(base)) return windowsName(name, base);
  if (base?.startsWith("/")) {
    // Each of these is a file inside the base to one tool, and a file outside it to another.
    if (/^(?:\\|[a-z]:[/\\]|file:[/\\])/i.test(name)) {
      throw cannotName("one is a Windows path or a `file:` URL, but `resource_base` is a POSIX folder");
    }
  } else if (WINDOWS_START.test(name)) {
    return windowsName(name, "");
  }
  if (base === undefined || name.startsWith("/")) return normalName(name);
  if (name.startsWith("\\")) throw cannotName("one starts with a backslash, but `resource_base` is no Windows folder");
  return normalName(`${base}/${name}`);
}

// Tools disagree on what `~` and `..` mean, so such a name is refused, unless a gateway that runs beside the tool says
// in `context.local_paths` where it starts. The call then has every name that its path could have.

export interface LocalPaths {
  home: string | undefined;
  /** The folders that an MCP client has given the server, which may use one in place of `resource_base`. */
  roots: string[];
  /** Gains each path that has `..`, with its name. After a link, the system and the text disagree on where it leads. */
  climbing: Map<string, string>;
}

export function localPathsIn({ context }: Call): LocalPaths | undefined {
  if (!isObject(context?.local_paths)) return undefined;
  const { home, roots } = context.local_paths;
  const isFolder = (path: unknown): path is string => typeof path === "string" && isAbsolute(path);
  return {
    home: isFolder(home) ? home : undefined,
    roots: Array.isArray(roots) ? roots.filter(isFolder) : [],
    climbing: new Map(),
  };
}

function nameFrom(path: string, base: string | undefined, { climbing }: LocalPaths): string {
  const isWindows = isWindowsBase(base ?? path);
  const level = path.replace(isWindows ? /(?<=^|[/\\])\.\.(?=[/\\]|$)/g : /(?<=^|\/)\.\.(?=\/|$)/g, "up");
  // With no folder to start from, it may be a path in a URL, which must not climb out of its place there.
  const leaves = !base?.startsWith("/") && !isWindows && /^\.\.(?:\/|$)/.test(posix.join(".", path));
  if (level === path || leaves || /^\w{2,}:/.test(path)) return resourceName(path, base);
  // This refuses what is wrong with the segments that `..` would take away.
  resourceName(level, base);
  const paths = isWindows ? win32 : posix;
  const whole = base === undefined || paths.isAbsolute(path) ? path : `${base}/${path}`;
  const name = resourceName(paths.normalize(whole), paths.isAbsolute(whole) ? base : undefined);
  if (!isWindows) climbing.set(whole, name);
  return name;
}

export function localNames(path: string, base: string | undefined, local: LocalPaths): string[] {
  // To a tool that takes `~` for a folder's name, `~/..` is the base.
  if (local.home && /^~(?:$|[/\\])/.test(path) && !/[/\\]\.\.(?:[/\\]|$)/.test(path)) {
    return [resourceName(local.home + path.slice(1), base)];
  }
  const isRelative = !isAbsolute(path) && !/^\w{2,}:/.test(path);
  return [base, ...(isRelative ? local.roots : [])].map((folder) => nameFrom(path, folder, local));
}
