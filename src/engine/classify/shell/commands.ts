// Reads one simple command, by the table of programs and the owner's `programs`.

import { quote } from "../../../base/text.js";
import type { Facts } from "../../facts.js";
import type { Findings } from "./findings.js";
import { HERE, Invocation, type KnownProgram, type ReadCommand } from "./invocation.js";
import type { Folders } from "./paths.js";
import { BUILTINS } from "./programs/builtins.js";
import { FILE_PROGRAMS } from "./programs/files.js";
import { find } from "./programs/find.js";
import { GIT_SUBCOMMANDS, git } from "./programs/git.js";
import { NETWORK_PROGRAMS } from "./programs/network.js";
import { awk, sed } from "./programs/sed-awk.js";
import { TEXT_PROGRAMS } from "./programs/text.js";
import { WRAPPERS } from "./programs/wrappers.js";
import type { Argument } from "./words.js";

/**
 * Every program that is understood. To add one, give it an entry in the file of its kind. List a flag only if it means
 * the same on GNU and BSD, or fails on one of them.
 */
export const PROGRAMS: ReadonlyMap<string, KnownProgram> = new Map(
  Object.entries({
    ...BUILTINS,
    ...TEXT_PROGRAMS,
    ...FILE_PROGRAMS,
    ...NETWORK_PROGRAMS,
    ...WRAPPERS,
    awk,
    find,
    git,
    sed,
  }),
);

/** Whether the table reads commands that start with these words. An owner's entry can then only raise their facts. */
export function isInTable([name = "", subcommand]: readonly string[]): boolean {
  if (name !== "git" || subcommand === undefined) return PROGRAMS.has(name);
  return subcommand.startsWith("-") || GIT_SUBCOMMANDS.has(subcommand);
}

/** An entry of a tool's `programs`. */
export interface DescribedProgram {
  words: readonly string[];
  facts: Partial<Facts> & Pick<Facts, "effect">;
}

/** The entries by their first word, with the longest first. */
export type DescribedPrograms = ReadonlyMap<string, readonly DescribedProgram[]>;

/** How deep wrappers such as `env` and `xargs` may nest. */
export const MAX_WRAPPERS = 8;
const SYSTEM_FOLDER = /^(?:\/usr)?\/s?bin\/(?=[^/]+$)/;
const LOOKS_LIKE_PATH = /^(?!-|\w+:\/\/)(?=.*[./~])\S+$/;

/** Drops the folder from a path such as `/usr/bin/ls`. */
export function programName(word: string): string {
  return word.replace(SYSTEM_FOLDER, "");
}

/** The arguments of a program outside the table that may be paths, with `--file=a.txt` read as `a.txt`. */
export function possiblePaths(args: readonly Argument[]): Argument[] {
  return args
    .map((word) => ({ ...word, text: word.text.replace(/^(?:--?[\w-]+=|-[a-z](?=[./~]))?@?/i, "") }))
    .filter(({ kind, text }) => kind !== "literal" || LOOKS_LIKE_PATH.test(text));
}

/** An entry does not say which paths the program uses. They are taken to be its folder and those that it is given. */
function readDescribed(
  { words, facts }: DescribedProgram,
  args: readonly Argument[],
  folders: Folders,
  findings: Findings,
): void {
  const cause = `the \`programs\` entry ${quote(words.join(" "))}`;
  findings.raise(facts.effect, cause, facts.reversible);
  findings.described.push(facts);
  if (isInTable(words)) return;
  const access = facts.effect === "write" || facts.effect === "delete" ? facts.effect : "read";
  if (access !== "read") findings.countChange();
  findings.touch(HERE, folders, "read", cause);
  for (const path of possiblePaths(args.slice(words.length - 1))) {
    findings.touch(path, folders, "read", cause);
    findings.touch(path, folders, access, cause, { implied: true, reversible: facts.reversible });
  }
}

export function commandReader(described: DescribedPrograms, findings: Findings, depth = 0): ReadCommand {
  return ([program, ...args], folders) => {
    if (!program) return;
    findings.step();
    const name = program.kind === "literal" ? programName(program.text) : "?";
    findings.programs.add(name);
    const entry = described
      .get(name)
      ?.find(({ words }) => words.slice(1).every((word, at) => args[at]?.kind === "literal" && args[at].text === word));
    const known = PROGRAMS.get(name);
    if (entry) readDescribed(entry, args, folders, findings);
    if (entry && !isInTable(entry.words)) return;

    if (depth > MAX_WRAPPERS) {
      findings.notUnderstood(`a command inside more than ${MAX_WRAPPERS} others`);
    } else if (known) {
      known(args, new Invocation(name, folders, findings, commandReader(described, findings, depth + 1)));
    } else {
      const cause = program.kind === "literal" ? "a program that is not known" : "a program named by an expansion";
      findings.notUnderstood(cause);
      for (const path of possiblePaths(args)) if (path.kind === "literal") findings.touch(path, folders, "read", cause);
    }
  };
}
