import type { JsonObject } from "../../base/json.js";
import { fold, quote } from "../../base/text.js";
import type { Glob } from "../glob.js";
import type { ArgumentPath, Operation, Template } from "../model.js";
import { isWindowsName, readingsOf } from "../readings.js";
import { parsePath, readPath } from "./argument-paths.js";
import { cannotName, isAbsolute, isWindowsBase, type LocalPaths, localNames, resourceName } from "./resource-name.js";

export const MAX_RESOURCE_NAMES = 10_000;
/** Two lists in one template multiply, so a small call could otherwise ask for a huge reply. */
export const MAX_RESOURCE_TEXT = 4 * 1024 * 1024;

/** Reads `db/{table}`. Throws an `Error` that says what is wrong with it. */
export function parseTemplate(text: string): Template {
  return text.split(/\{([^{}]*)\}/).map((part, index) => {
    if (index % 2 === 1)
      return { path: parsePath(part.trim().replace(/\?$/, "")), optional: part.trim().endsWith("?") };
    if (/[{}]/.test(part)) throw new Error(`${quote(text)} has a brace with no partner`);
    return part;
  });
}

function textsAt(args: JsonObject, path: ArgumentPath): string[] {
  const texts: string[] = [];
  for (const found of readPath(args, path)) {
    for (const value of Array.isArray(found) ? found : [found]) {
      if (typeof value !== "string" && typeof value !== "number") {
        throw cannotName(`${quote(path.text)} is not a string, a number or a list of them`);
      }
      texts.push(String(value));
    }
  }
  return texts;
}

function expand(template: Template, args: JsonObject): string[] {
  const choices: string[][] = [];
  let missing: ArgumentPath | undefined;
  for (const part of template) {
    const texts = typeof part === "string" ? [part] : textsAt(args, part.path);
    if (typeof part !== "string" && texts.length === 0) {
      if (part.optional) return [];
      missing ??= part.path;
    }
    choices.push(texts);
  }
  if (missing) throw cannotName(`the argument ${quote(missing.text)} is absent`);
  let names = [""];
  for (const texts of choices) {
    if (names.length * texts.length > MAX_RESOURCE_NAMES) throw cannotName(`there are over ${MAX_RESOURCE_NAMES}`);
    const longer: string[] = [];
    for (const name of names) for (const text of texts) longer.push(name + text);
    names = longer;
  }
  return names;
}

/** The path of the argument that a `resource_base` such as `{cwd}` names, if it is of that form. */
export function baseArgument(base: string | undefined): string | undefined {
  return base?.startsWith("{") ? /^\{([^{}]*)\}$/.exec(base)?.[1]?.trim() : undefined;
}

/** The folder that a call's relative names start from. One that the call gives is checked as any name is. */
export function resourceBaseOf({ resourceBase }: Operation, args: JsonObject): string | undefined {
  const path = baseArgument(resourceBase);
  if (path === undefined) return resourceBase;
  const [folder] = readPath(args, parsePath(path));
  if (typeof folder !== "string" || !isAbsolute(folder)) {
    throw cannotName(`the argument ${quote(path)} is ${folder === undefined ? "absent" : "not an absolute path"}`);
  }
  return resourceName(folder, undefined);
}

/** Whether a template is one argument and nothing else, as `{path}` is and `db/{table}` is not. */
export function isOneArgument(parts: Template): boolean {
  return parts.length === 3 && parts[0] === "" && parts[2] === "";
}

/** The distinct names of what a call touches. */
export function resourceNames(operation: Operation, args: JsonObject, local?: LocalPaths): string[] {
  const { templates } = operation;
  const resourceBase = resourceBaseOf(operation, args);
  const names = new Set<string>();
  let length = 0;
  for (const template of templates) {
    for (const name of expand(template, args)) {
      const all =
        local && isOneArgument(template) ? localNames(name, resourceBase, local) : [resourceName(name, resourceBase)];
      for (const one of all) names.add(one);
      length += name.length * all.length;
      if (length > MAX_RESOURCE_TEXT) throw cannotName(`together they have over ${MAX_RESOURCE_TEXT} characters`);
    }
    if (names.size > MAX_RESOURCE_NAMES) throw cannotName(`there are over ${MAX_RESOURCE_NAMES}`);
  }
  return [...names];
}

/** A template that starts like this leaves it to the arguments whether a name is absolute, and on which drive. */
const OPEN_START = /^(?:[a-z]:?|[/\\][/\\?.]*)?$/i;

/** Which globs could match a name from a template, or something under one. */
export interface TemplateReach {
  /** Every such name is under one of these folders. A folder with no segments is the root of all names. */
  folders: string[][];
  couldMatch(glob: Glob): boolean;
}

export function templateReach(template: Template, base: string | undefined): TemplateReach {
  const anywhere = (couldMatch: TemplateReach["couldMatch"]): TemplateReach => ({ folders: [[]], couldMatch });
  if (baseArgument(base) !== undefined) return anywhere(() => true);
  const start = typeof template[0] === "string" ? template[0] : "";
  const fixed = template.length === 1;
  if (!fixed && OPEN_START.test(start)) {
    if (base !== undefined && isWindowsBase(base)) {
      return anywhere(({ prefix: [root], isShare }) => root === undefined || isShare || isWindowsName(root));
    }
    return anywhere((glob) => !base?.startsWith("/") || glob.reaches([""]));
  }
  let sample: string;
  try {
    sample = resourceName(fixed ? start : `${start}x`, base);
  } catch {
    return anywhere(() => true);
  }
  const folders = readingsOf(sample).map((segments) => (fixed ? segments : segments.slice(0, -1)).map(fold));
  // A Windows name is also read as one segment with backslashes, which a glob with a fixed folder cannot match.
  const [oneSegment] = isWindowsName(sample) ? folders.splice(1) : [];
  const couldMatch = (glob: Glob): boolean =>
    folders.some((folder) => glob.reaches(folder)) ||
    (!!oneSegment && glob.prefix.length === 0 && glob.reaches(oneSegment));
  return { folders, couldMatch };
}
