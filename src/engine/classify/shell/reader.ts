// Works out what a bash command line does. Whatever is not listed as understood is an `execute`.

import type { ParsedScript } from "unbash";
import { groupBy, memoize } from "../../../base/collections.js";
import type { JsonObject } from "../../../base/json.js";
import { quote } from "../../../base/text.js";
import { escalate, type Facts } from "../../facts.js";
import type { ArgumentPath } from "../../model.js";
import { readPath } from "../argument-paths.js";
import { hostOfUrl } from "../destination.js";
import type { ProgramReader, ProgramReading } from "../program-reader.js";
import { cannotName, isAbsolute, isWindowsBase, resourceName } from "../resource-name.js";
import { commandReader, type DescribedPrograms } from "./commands.js";
import { Findings, PastLimit } from "./findings.js";
import type { ReadCommand } from "./invocation.js";
import { isInHome, locate, type Place } from "./paths.js";
import { ScriptReader } from "./script.js";
import { commandSurveyor } from "./survey/commands.js";
import { Survey } from "./survey/survey.js";
import { literal } from "./words.js";

interface ShellSettings {
  parse(text: string): ParsedScript;
  cwd: ArgumentPath | undefined;
  programs: DescribedPrograms;
}

/** The parser is slow on substitutions that are nested and never closed, so they are counted before it runs. */
const MAX_OPENINGS = 64;
const OPENING = /[$<>](?:\\\n)*\(/;

const EXPANSION = /[$<>](?:\\\n)*[({[]/;

const POSSIBLE_FACTS: Partial<Facts>[] = [
  { effect: "write", reversible: true },
  ...(["write", "send", "delete", "execute"] as const).map((effect) => ({ effect, reversible: false })),
];

/** The parser scans the text again for each expansion that is open, so its work is at most their number times the length. */
function rescannedLength(text: string): number {
  return (text.split(EXPANSION).length - 1) * text.length;
}

/** Where a command starts. `.` stands for a base that is relative or absent, and keeps names relative to it. */
function startingFolder(cwd: ArgumentPath | undefined, args: JsonObject, base: string | undefined): Place {
  const start = base !== undefined && isAbsolute(base) ? base : ".";
  const [given] = cwd ? readPath(args, cwd) : [];
  if (!cwd || given === undefined) return start;
  if (typeof given !== "string") throw cannotName(`the argument ${quote(cwd.text)} is not a string`);
  return isWindowsBase(given) ? resourceName(given, undefined) : locate(literal(given), start);
}

function toReading(findings: Findings): ProgramReading {
  const { effect, reversible, count, touches } = findings;
  const hosts = [...findings.urls].map(hostOfUrl);
  const destination = hosts.includes(undefined) ? "external" : "none";
  const facts = escalate({ effect, reversible, count, destination, sensitivity: "low" }, findings.described);
  const { sensitivity, destination: described, ...always } = facts;
  const listedFirst = [...touches.filter(({ implied }) => !implied), ...touches.filter(({ implied }) => implied)];
  return {
    facts: {
      ...always,
      ...(sensitivity !== "low" && { sensitivity }),
      ...(described !== "none" && { destination: described }),
    },
    cause: findings.cause,
    resources: groupBy(listedFirst, ({ name }) => name).map((uses) => ({
      name: uses[0].name,
      recursive: uses.some(({ recursive, pattern }) => recursive || pattern !== undefined),
      implied: uses.every(({ implied }) => implied),
      inHome: isInHome(uses[0].name),
    })),
    touches,
    hasUnknownResources: findings.hasUnknownPath,
    hosts: hosts.filter((host) => host !== undefined),
    programs: [...findings.programs],
  };
}

function walk(script: () => ParsedScript, folder: Place, readCommand: ReadCommand, findings: Findings): void {
  try {
    new ScriptReader(readCommand, findings).read(script(), [folder]);
  } catch (error) {
    if (!(error instanceof PastLimit)) throw error;
    // The part that was not read could run any program, on any path.
    findings.notUnderstood(error.message);
    findings.programs.add("?");
    findings.hasUnknownPath = true;
    findings.survey?.acts.add("run_unseen");
  }
}

export function shellReader({ parse, cwd, programs }: ShellSettings): ProgramReader {
  function read(text: string, args: JsonObject, base: string | undefined, surveys = false): ProgramReading {
    const folder = startingFolder(cwd, args, base);
    const script = memoize(() => {
      if (text.split(OPENING).length - 1 > MAX_OPENINGS) throw new PastLimit(`over ${MAX_OPENINGS} substitutions`);
      return parse(text);
    });
    const findings = new Findings();
    walk(script, folder, commandReader(programs, findings), findings);
    if (!surveys) return toReading(findings);
    // It walks the same tree, but apart: its guesses at variables and folders must not reach the findings above.
    const survey = new Survey(folder, base === undefined ? folder : startingFolder(undefined, args, base), parse);
    walk(script, folder, commandSurveyor(survey), survey);
    return { ...toReading(findings), survey: { touches: survey.touches, does: [...survey.acts] } };
  }
  const described = [...programs.values()].flat().map(({ facts }) => facts);
  return {
    language: "shell command",
    possibleFacts: [...POSSIBLE_FACTS, ...described],
    reachesHosts: true,
    rescannedLength,
    read,
  };
}
