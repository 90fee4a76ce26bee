// Reads the program that a call carries as text, and turns the reading into facts and resource names.
import type { JsonObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import type { Facts, Touch } from "../facts.js";
import { normalName } from "../glob.js";
import type { Policy, Program } from "../model.js";
import type { ResourceEntry } from "../resource-index.js";
import { Refusal } from "../ruling.js";
import { readPath } from "./argument-paths.js";
import { isInternalHost } from "./destination.js";
import type { ProgramReading, ProgramResource } from "./program-reader.js";
import { resourceName } from "./resource-name.js";
import { MAX_RESOURCE_NAMES, MAX_RESOURCE_TEXT } from "./resources.js";

/** Longer text is not read, and is an `execute`. */
const MAX_PROGRAM_LENGTH = 100_000;

export interface ClassifiedProgram {
  /** For messages: "the SQL in `query`". */
  place: string;
  reading: ProgramReading;
  /** The reading's facts, with the destination that its hosts give. */
  set: Partial<Facts>;
  resources: string[];
  touches: readonly Touch[];
  hasUnknownResources: boolean;
  /** The policy's `resources` entries that it touches. An unknown resource could be any, so it touches them all. */
  touched: readonly ResourceEntry[];
}

/** The reading of a text of which nothing is understood. */
function notUnderstood(cause: string): ProgramReading {
  const facts = { effect: "execute", reversible: false, count: Infinity } as const;
  const survey = { touches: [], does: ["run_unseen"] } as const;
  return { facts, cause, survey, resources: [], hasUnknownResources: false, hosts: [], programs: [] };
}

function read(
  { argument, reader }: Program,
  args: JsonObject,
  base: string | undefined,
  surveys: boolean,
): ProgramReading {
  const [text] = readPath(args, argument);
  if (typeof text !== "string") {
    const fault = text === undefined ? "absent" : "not a string";
    throw new Refusal("unclassifiable", `The argument ${quote(argument.text)} is ${fault}`);
  }
  if (text.length > MAX_PROGRAM_LENGTH) return notUnderstood(`over ${MAX_PROGRAM_LENGTH} characters`);
  // The tool may stop at a NUL or skip it, so it could run another program than the one that is read here.
  if (text.includes("\0")) return notUnderstood("a NUL character");
  try {
    return reader.read(text, args, base, surveys);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    return notUnderstood("text that could not be parsed");
  }
}

/** The reading's resources under their full names. */
function nameResources(
  reading: ProgramReading,
  base: string | undefined,
): { named: ProgramResource[]; hasUnknown: boolean } {
  const named: ProgramResource[] = [];
  let hasUnknown = reading.hasUnknownResources;
  let length = 0;
  for (const resource of reading.resources) {
    length += resource.name.length;
    if (named.length >= MAX_RESOURCE_NAMES || length > MAX_RESOURCE_TEXT) return { named, hasUnknown: true };
    try {
      named.push(resource.inHome ? resource : { ...resource, name: resourceName(resource.name, base) });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      hasUnknown = true;
    }
  }
  return { named, hasUnknown };
}

/** A reader leaves its paths relative if the base is. */
export function underBase(touch: Touch, base: string | undefined): Touch {
  if (base === undefined || touch.isUnknown || /^(?:[/~]|[a-z]:)/i.test(touch.name)) return touch;
  const [name, path] = [normalName(`${base}/${touch.name}`), `${base}/${touch.path}`];
  const [pattern, matches] = [touch.pattern, touch.matches].map((text) => text && `${base}/${text}`);
  return { ...touch, name, path, pattern, matches };
}

function distinctNames(resources: readonly ProgramResource[]): string[] {
  return [...new Set(resources.map(({ name }) => name))];
}

function entriesTouched({ resources }: Policy, named: readonly ProgramResource[], recursive: boolean): ResourceEntry[] {
  const folders = named.filter((resource) => recursive || resource.recursive);
  // Any entry that starts with a fixed folder could be about the home folder.
  const fixed = named.some(({ inHome }) => inHome) ? resources.all.filter(({ glob }) => glob.prefix.length > 0) : [];
  return [
    ...resources.touchedBy(distinctNames(named), false),
    ...resources.touchedBy(distinctNames(folders), true),
    ...fixed,
  ];
}

/** `base` and `recursive` are the operation's `resource_base` and `recursive`. */
export function classifyProgram(
  policy: Policy,
  program: Program,
  args: JsonObject,
  base: string | undefined,
  recursive: boolean,
): ClassifiedProgram {
  const reading = read(program, args, base, policy.surveys);
  const { named, hasUnknown } = nameResources(reading, base);
  const resources = distinctNames(named.filter(({ implied }) => !implied));
  const touched = hasUnknown ? policy.resources.all : entriesTouched(policy, named, recursive);
  const hasUnknownResources = hasUnknown || named.some(({ inHome }) => inHome);

  const set: Partial<Facts> = { ...reading.facts };
  if (reading.hosts.length > 0 && set.destination !== "external") {
    const isInternal = reading.hosts.every((host) => isInternalHost(host, policy.internalDomains));
    set.destination = isInternal ? "internal" : "external";
  }
  const place = `the ${program.reader.language} in ${quote(program.argument.text)}`;
  const touches = (reading.touches ?? []).map((touch) => underBase(touch, base));
  return { place, reading, set, resources, touches, hasUnknownResources, touched };
}
