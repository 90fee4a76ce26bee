// What an entry in the table of programs is written with: its run, its flags, and two common forms of entry.

import { memoize } from "../../../base/collections.js";
import { quote } from "../../../base/text.js";
import type { Access, Effect } from "../../facts.js";
import type { Findings, Manner } from "./findings.js";
import type { Folders } from "./paths.js";
import { type Argument, isOneWord, knownStart, literal, mayExpandToFlag } from "./words.js";

export const HERE = literal(".");

/** Reads one simple command, in each of the folders where it may run. */
export type ReadCommand = (words: readonly Argument[], folders: Folders) => void;

/** One run of a program from the table. The program's entry reports through it what the run does. */
export class Invocation {
  constructor(
    /** The program's name in the table, with its subcommand if it has one. */
    readonly name: string,
    readonly folders: Folders,
    readonly findings: Findings,
    private readonly readCommand: ReadCommand,
  ) {}

  /** Reads a command that this one starts. */
  start(words: readonly Argument[]): void {
    this.readCommand(words, this.folders);
  }

  touch(paths: readonly Argument[], access: Access, how?: Manner): void {
    for (const path of paths) this.findings.touch(path, this.folders, access, quote(this.name), how);
  }

  raise(effect: Effect): void {
    this.findings.raise(effect, quote(this.name));
  }

  /** Leave `url` out if the host cannot be known. */
  send(url = ""): void {
    this.raise("send");
    this.findings.urls.add(url);
  }

  /** `part` is a phrase such as "a flag". */
  notUnderstood(part: string): void {
    this.findings.notUnderstood(`${part} of ${quote(this.name)} that is not understood`);
  }

  subcommand(name: string): Invocation {
    return new Invocation(`${this.name} ${name}`, this.folders, this.findings, this.readCommand);
  }

  /** The same run after the program has changed its own folder, as `git -C` does. */
  inFolder(path: Argument): Invocation {
    const folders = this.folders.map((folder) =>
      path.kind === "literal" ? this.findings.locate(path, folder) : undefined,
    );
    return new Invocation(this.name, folders, this.findings, this.readCommand);
  }
}

interface Syntax {
  /**
   * The flags that are understood. A long one is understood only in full, since what an abbreviation means depends on
   * flags that are not listed.
   *
   *     -abc --all   flags with no value          -n=number   a flag whose value is a number
   *     -e=          a flag with any value        -f=read     a flag whose value is a path that is read
   *     --color=?    its value is optional        -o=write    a flag whose value is a path that is written
   *     --arg==      a flag with two values       --in==read  the second of the two is a path that is read
   */
  flags?: string;
  /** No flag of the program, listed or not, has a graver effect. So a glob or a variable may turn into one. */
  anyFlagIsSafe?: boolean;
  /** `anywhere` if flags may follow operands on BSD too; `first` if the first operand ends them on GNU too. */
  order?: "anywhere" | "first";
  /** For a survey: an expansion in a flag or after it, as in `-P$(nproc)`, is taken to be that flag's value. */
  guesses?: boolean;
}

const NUMBER = /^[+-]?\d[\da-fx,.]*[a-z]{0,3}$/i;

/** For each flag, what follows its first `=` in the list. It is null for a flag with no value. */
type FlagTable = ReadonlyMap<string, string | null>;

const flagTable = memoize((list: string): FlagTable => {
  const table = new Map<string, string | null>();
  for (const [, name = "", value = null] of list.matchAll(/([^\s=]+)(?:=(\S*))?/g)) {
    const flags = name.startsWith("--") ? [name] : [...name.slice(1)].map((letter) => `-${letter}`);
    for (const flag of flags) table.set(flag, value);
  }
  return table;
});

/** A program's arguments, split into flags and operands. */
export class CommandLine {
  readonly operands: Argument[] = [];
  /** How many operands came before `--`, if it was given. */
  dashesAt: number | undefined;
  /** Whether an expansion could add flags that the text does not show. */
  hasHiddenFlags = false;
  isUnderstood = true;
  readonly #given: { flag: string; value: Argument | undefined }[] = [];
  readonly #syntax: Syntax;
  readonly #table: FlagTable;
  readonly #run: Invocation;
  /** The arguments that are left, with the next one last. */
  readonly #pending: Argument[];

  /** Reads on past a flag that is not understood, so that the paths and hosts after it are still seen. */
  constructor(args: readonly Argument[], syntax: Syntax, run: Invocation) {
    this.#syntax = syntax;
    this.#table = flagTable(syntax.flags ?? "");
    this.#run = run;
    this.#pending = [...args].reverse();
    for (let next = this.#pending.pop(); next; next = this.#pending.pop()) {
      const start = knownStart(next);
      if (this.dashesAt !== undefined || (syntax.order === "first" && this.operands.length > 0)) {
        this.operands.push(next);
      } else if (next.kind === "literal" && start === "--") {
        this.dashesAt = this.operands.length;
      } else if (next.kind === "literal" || syntax.guesses ? /^-./s.test(start) : /^--[\w-]+=/.test(start)) {
        if (start.startsWith("--")) this.#readLongFlag(next);
        else this.#readShortFlags(next);
      } else {
        if (mayExpandToFlag(next)) this.#noteHiddenFlags();
        this.operands.push(next);
      }
    }
  }

  /** Whether any of these flags, which are separated by spaces, was given. */
  has(flags = ""): boolean {
    const names = flags.split(" ");
    return this.#given.some(({ flag }) => names.includes(flag));
  }

  values(flags: string): Argument[] {
    const names = flags.split(" ");
    return this.#given.flatMap(({ flag, value }) => (value && names.includes(flag) ? [value] : []));
  }

  #refuse(part: string): void {
    this.isUnderstood = false;
    this.#run.notUnderstood(part);
  }

  #noteHiddenFlags(): void {
    if (this.#run.findings.survey) return;
    this.hasHiddenFlags = true;
    if (!this.#syntax.anyFlagIsSafe) this.#refuse("a glob or a variable among the flags");
  }

  #readLongFlag({ kind, text }: Argument): void {
    const equals = text.indexOf("=");
    if (equals < 0) this.#readFlag(text, undefined);
    else this.#readFlag(text.slice(0, equals), { kind, text: text.slice(equals + 1) });
  }

  #readShortFlags({ kind, text }: Argument): void {
    for (let index = 1; index < text.length; index++) {
      const flag = `-${text[index]}`;
      const isLast = this.#table.get(flag) !== null;
      const hasValue = isLast && (index + 1 < text.length || kind !== "literal");
      this.#readFlag(flag, hasValue ? { kind, text: text.slice(index + 1) } : undefined);
      if (isLast) return;
    }
  }

  #readFlag(flag: string, attached: Argument | undefined): void {
    const role = this.#table.get(flag);
    if (role === undefined || (role === null && attached)) {
      this.#refuse("a flag");
      return;
    }
    let value = role === null || role === "?" ? attached : (attached ?? this.#nextValue());
    if (role?.startsWith("=")) value = this.#nextValue();
    this.#given.push({ flag, value });
    if (!value) return;
    if (role === "number" && value.kind === "literal" && !NUMBER.test(value.text)) this.#refuse("a flag's value");
    if (value.kind === "literal" && value.text === "-") return;
    if (role?.endsWith("read")) this.#run.touch([value], "read");
    if (role === "write") this.#run.touch([value], "write");
  }

  #nextValue(): Argument | undefined {
    const value = this.#pending.pop();
    if (!value || this.#syntax.guesses) return value;
    if (!isOneWord(value)) {
      // Only its first word is the flag's value.
      this.#noteHiddenFlags();
      this.operands.push(value);
    } else if (!this.#syntax.anyFlagIsSafe && /^-[a-z-]\S*$/i.test(value.text)) {
      // Another version of the program may give the flag no value, and take this word for a flag.
      this.#refuse("a flag's value");
    } else if (this.operands.length > 0 && !this.#syntax.order && !NUMBER.test(value.text)) {
      // BSD tools take every word after the first operand for an operand.
      this.#refuse("a flag after the operands");
    }
    return value;
  }
}

/** An entry in the table of programs. */
export type KnownProgram = (args: readonly Argument[], run: Invocation) => void;

interface PathSyntax extends Syntax {
  /** `true` if the program always descends into folders, or else the flags that make it. */
  recursive?: true | string;
  /** With no operand, it works on the current folder. */
  defaultsToHere?: boolean;
  reversible?: boolean;
}

/** A program whose flags are read by its list, and whose operands `read` makes sense of. */
export function withFlags(syntax: Syntax, read: (line: CommandLine, run: Invocation) => void = () => {}): KnownProgram {
  return (args, run) => read(new CommandLine(args, syntax, run), run);
}

/** Leaves out `-`, which stands for standard input. */
export function filesAmong(operands: readonly Argument[]): Argument[] {
  return operands.filter(({ kind, text }) => kind !== "literal" || text !== "-");
}

/** A program that does the same to each of its operands, which are paths. */
export function onPaths(access: Access, entry: PathSyntax): KnownProgram {
  return withFlags(entry, (line, run) => {
    const { reversible } = entry;
    const recursive =
      entry.recursive === true || (!!entry.recursive && (line.has(entry.recursive) || line.hasHiddenFlags));
    const paths = access === "read" ? filesAmong(line.operands) : line.operands;
    run.touch(paths.length === 0 && entry.defaultsToHere ? [HERE] : paths, access, { recursive, reversible });
    if (access === "delete") run.raise(access);
  });
}
