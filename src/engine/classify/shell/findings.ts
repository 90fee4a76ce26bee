// Collects what the parts of one command line do.
import { type Access, type Act, EFFECTS, type Effect, type Facts, type Touch } from "../../facts.js";
import { type Folders, locate, mayBeUnderGit, type Place, spelledPath } from "./paths.js";
import type { Argument } from "./words.js";

/** Limits the commands and paths that are read, which braces, loops and `cd` can multiply. */
const MAX_STEPS = 10_000;

const READABLE_STREAM = /^\/dev\/(?:null|stdin|zero|u?random)$/;
const WRITABLE_STREAM = /^\/dev\/(?:null|stdout|stderr)$/;
const KERNEL_FILE = /^\/(?:dev|proc|sys)(?:\/|$)/;

/** Variables that only change how programs format and split text. */
const FORMATTING = /^(?:LANG|LANGUAGE|LC_[A-Z]+|TZ|NO_COLOR|FORCE_COLOR|CLICOLOR|COLUMNS|LINES|IFS)$/;
/**
 * A script's own variables, such as `file` or `N`. Programs read names in capitals or with an underscore, such as
 * `http_proxy`, and zsh ties `path` and its like to `PATH`.
 */
const SCRIPT_VARIABLE = /^(?![a-z]*path$)(?:[a-z][a-z\d]*|[A-Z_])$/;

export interface Manner {
  /** Whether everything under the path is touched too. */
  recursive?: boolean;
  /** A path that is touched only if another turns out to be a folder. It meets `resources` entries, but is not listed. */
  implied?: boolean;
  reversible?: boolean;
}

/** Whether a path is a stream, such as `/dev/null`, and no file. */
export function isStream({ kind, text }: Argument, access: Access): boolean {
  return (
    kind === "literal" && access !== "delete" && (access === "read" ? READABLE_STREAM : WRITABLE_STREAM).test(text)
  );
}

/** What a survey follows that the first reading does not. */
export interface Surveying {
  readonly acts: Set<Act>;
  readonly start: Place;
  listed: readonly Argument[] | undefined;
  input: Argument | undefined;
  assign(name: string, values: readonly Argument[]): void;
  variable(name: string, folders: Folders): readonly Argument[];
  output(text: string, folders: Folders): readonly Argument[];
}

/** Stops the reading of a command. Its message names the limit. */
export class PastLimit extends Error {}

export class Findings {
  readonly survey: Surveying | undefined;
  effect: Effect = "read";
  /** The first of the gravest parts, in words that repeat nothing from the command but the names in our tables. */
  cause = "only parts that read";
  reversible = true;
  readonly programs = new Set<string>();
  readonly touches: Touch[] = [];
  /** Whether a path could be anywhere at all. */
  hasUnknownPath = false;
  /** Where data goes. A host that cannot be known is an empty string. */
  readonly urls = new Set<string>();
  /** The facts of each of the owner's `programs` entries that was used. */
  readonly described: Partial<Facts>[] = [];
  readonly #changed = new Set<string>();
  isUnbounded = false;
  #steps = 0;

  get count(): number {
    return this.isUnbounded ? Infinity : Math.max(this.#changed.size, 1);
  }

  step(): void {
    if (++this.#steps > MAX_STEPS) throw new PastLimit(`over ${MAX_STEPS} parts and paths`);
  }

  raise(effect: Effect, cause: string, reversible = false): void {
    if (effect !== "read") this.reversible &&= reversible;
    if (EFFECTS.indexOf(effect) <= EFFECTS.indexOf(this.effect)) return;
    this.effect = effect;
    this.cause = cause;
  }

  notUnderstood(part: string): void {
    this.raise("execute", part);
  }

  /** Checks a variable that is put in a program's environment. Most could change what it runs, loads or connects to. */
  checkExported(name: string): void {
    if (!FORMATTING.test(name)) this.notUnderstood("a variable that may change what a program does");
  }

  /** Checks a variable that is set in the shell. It reaches programs only if it is exported already. */
  checkAssigned(name: string): void {
    if (!SCRIPT_VARIABLE.test(name)) this.checkExported(name);
  }

  locate(path: Argument, folder: Place): Place {
    return locate(path, folder);
  }

  /** Records that `by`, which is a program or a redirect, uses a path. */
  touch(path: Argument, folders: Folders, access: Access, by: string, how: Manner = {}): void {
    if (isStream(path, access)) return;
    this.raise(access, by, how.reversible);
    const places = (folders.length > 0 ? folders : [undefined]).map((folder) => locate(path, folder));
    for (const [index, place] of places.entries()) {
      this.step();
      if (access === "write") this.#checkWrite(path, place, by);
      if (place === undefined) {
        this.hasUnknownPath = true;
        continue;
      }
      const spelled = spelledPath(path, folders[index]);
      this.touches.push({
        name: place,
        path: path.kind === "literal" && spelled.includes("..") ? spelled : place,
        pattern: path.kind === "glob" ? spelled : undefined,
        access,
        recursive: how.recursive ?? false,
        implied: how.implied,
      });
    }
    if (access === "read" || how.implied) return;
    if (how.recursive || path.kind === "glob" || places.includes(undefined)) this.isUnbounded = true;
    this.countChange(places.join("\0"));
  }

  /** Counts one changed thing. A `key` keeps the same thing from being counted twice. */
  countChange(key = `\0${this.#changed.size}`): void {
    this.#changed.add(key);
  }

  #checkWrite(path: Argument, place: string | undefined, by: string): void {
    if (place === undefined) this.notUnderstood(`a write by ${by} to a path that cannot be known`);
    else if (mayBeUnderGit(path, place)) this.notUnderstood(`a write by ${by} that may be under \`.git/\``);
    else if (KERNEL_FILE.test(place)) this.notUnderstood(`a write by ${by} to a device or to the kernel`);
  }
}
