// A second reading of a command, for a policy that matches on `touches` or `does`. The first reading proves what it can,
// and calls all else an `execute`. This one notes what each part most likely does, whatever stands beside it: it follows
// the script's own variables, and reads on through `sudo`, `bash -c` and the like. It cannot see into a script's file.
import { posix } from "node:path";
import type { ParsedScript } from "unbash";
import type { Access, Act, FileAccess } from "../../../facts.js";
import { FileNames } from "../../../file-kinds.js";
import { normalName } from "../../../glob.js";
import { isWindowsBase } from "../../resource-name.js";
import { Findings, isStream, type Manner, type Surveying } from "../findings.js";
import { type Folders, hasExtension, locate, type Place, spelledPath } from "../paths.js";
import { type Argument, knownStart, literal, UNKNOWN } from "../words.js";

/** What a build or a test run makes again, so that deleting all of it loses nothing. */
const REGENERATED = new FileNames(
  `node_modules/ build/ _build/ dist/ out/ target/ obj/ coverage/ .coverage* htmlcov/ tmp/ temp/ .tmp/ tmp.*/ logs/ .cache/ cache/
  .*cache/ __pycache__/ *.egg-info/ .eggs/ .tox/ .nox/ .venv/ venv/ .next/ .nuxt/ .turbo/ .svelte-kit/ .vite/ .gradle/
  .nyc_output/ .terraform/ .hypothesis/ .ipynb_checkpoints/ pods/ deriveddata/ cmake-build-*/ test-results/ playwright-report/
  generated/ __snapshots__/ *.pyc *.pyo *.o *.obj *.class *.so *.log *.tmp *.bak *.orig *.rej *.swp *~ *.tsbuildinfo *.map .ds_store`,
);
/** The variables that hold a place, a name or a mode, and no secret. */
const HARMLESS_VARIABLE =
  /^(?:[^A-Z_].*|_|CI|TZ|LC_\w+|OSTYPE|RANDOM|SECONDS|LINENO|PIPESTATUS|BASH\w*|SHLVL|COLUMNS|DEBUG|DISPLAY|EDITOR|[A-Z]*FLAGS|\w*(?:PATH|HOME|DIR|ROOT|ENV|VERSION|PREFIX|SHELL|USER|NAME|LANG|TERM|PORT|PID|UID|LEVEL|MODULE|PROFILE|REGION|OPTIONS)|(?:OLD)?PWD)$/;
/** A version manager's command whose output, given to `eval`, only puts its programs on the path. */
const SETS_UP_SHELL =
  /^\W*(?:(?:py|rb|nod|go|j)env init|(?:fnm|opam) env|mise activate|brew shellenv|conda shell\.\w+ hook)[\w =-]*[)`]?$/;
const MAX_VALUES = 16;
/** Stands at the start of a name whose folder cannot be known. */
const SOMEWHERE = "?";

export function mayHoldSecret(variable: string): boolean {
  return !HARMLESS_VARIABLE.test(variable);
}

export function hasWord(args: readonly Argument[], form: RegExp): boolean {
  return args.some(({ text }) => form.test(text));
}

/** The words that are no flag, and do not follow one that fits `valued`. */
export function operandsAmong(args: readonly Argument[], valued?: RegExp): Argument[] {
  return args.filter(({ text }, at) => !text.startsWith("-") && !valued?.test(args[at - 1]?.text ?? ""));
}

export class Survey extends Findings {
  override readonly survey: Surveying = this;
  readonly acts = new Set<Act>();
  /** How the program that is being read uses its paths, where that differs from what its effect says. */
  uses: Partial<Record<Access, FileAccess>> = {};
  /** What the last command wrote, if it was a list of paths. */
  listed: readonly Argument[] | undefined;
  /** The text that the command being read gets from a here-document. */
  input: Argument | undefined;
  /** Whether an earlier part has fetched something from another machine. */
  hasFetched = false;
  /** How many scripts, such as that of `bash -c`, lie around the command that is being read. */
  openScripts = 0;
  readonly #variables = new Map<string, Argument[]>();

  constructor(
    readonly start: Place,
    /** The top of the project, as far as it is known. */
    readonly top: Place,
    readonly parse: (text: string) => ParsedScript,
  ) {
    super();
  }

  /** Either branch of an `if` may have run, so a variable keeps its earlier values. */
  assign(name: string, values: readonly Argument[]): void {
    const all = [...(this.#variables.get(name) ?? []), ...values];
    this.#variables.set(name, all.slice(-MAX_VALUES));
  }

  variable(name: string, folders: Folders): readonly Argument[] {
    const own = this.#variables.get(name);
    if (own?.length) return own;
    if (name === "PWD") return this.#places(folders);
    if (name === "CLAUDE_PROJECT_DIR") return this.#places([this.top]);
    if (name === "TMPDIR") return [literal("/tmp")];
    return [{ ...UNKNOWN, mayBeSecret: mayHoldSecret(name) }];
  }

  /** The value of a substitution that has just been read. */
  output(text: string, folders: Folders): readonly Argument[] {
    if (/^\W*pwd\b/.test(text)) return this.#places(folders);
    if (/^\W*git rev-parse --show-toplevel\b/.test(text)) return this.#places([this.top]);
    if (/^\W*mktemp\b/.test(text)) return [literal("/tmp/tmp.new")];
    if (SETS_UP_SHELL.test(text)) return [literal("true")];
    return this.listed ?? [UNKNOWN];
  }

  #places(folders: Folders): Argument[] {
    return folders.map((folder) => (folder === undefined ? UNKNOWN : literal(folder)));
  }

  /** On Windows the shell is Git Bash, which has the drives under its root. */
  override locate(path: Argument, folder: Place): Place {
    const isRooted = /^(?:[/~]|[a-z]:[/\\])/i.test(path.text);
    if (!isWindowsBase(this.start ?? "") || path.kind === "unknown" || path.kind === "words")
      return locate(path, folder);
    if (!isRooted && folder === undefined) return undefined;
    const whole = (isRooted ? path.text : `${folder}/${path.text}`)
      .replaceAll("\\", "/")
      .replace(/^\/(?:cygdrive\/)?([a-z])(?:\/|$)/i, (_, drive: string) => `${drive.toUpperCase()}:/`);
    const text = /^[a-z]:/i.test(whole) ? whole.slice(0, 2) + posix.normalize(whole.slice(2) || "/") : whole;
    return locate({ ...path, text }, /^[a-z]:/i.test(text) ? this.start : "/");
  }

  override touch(path: Argument, folders: Folders, access: Access, by: string, how: Manner = {}): void {
    // A target with an extension is a file, so nothing is put under it.
    if (how.implied && access === "write" && hasExtension(posix.dirname(path.text))) return;
    const isIntoFolder = access === "write" && !how.recursive && /(?:^\.|\/)$/.test(path.text);
    this.note([path], folders, isIntoFolder || by === "`[[`" ? "list" : (this.uses[access] ?? access), how.recursive);
  }

  /** Notes code that the text does not show, such as what comes through a pipe. */
  runsUnseen(): void {
    this.acts.add(this.hasFetched ? "run_download" : "run_unseen");
  }

  note(paths: readonly Argument[], folders: Folders, access: FileAccess, recursive = false): void {
    for (const path of paths) this.#note(path, folders, access, recursive);
  }

  #note(given: Argument, folders: Folders, access: FileAccess, recursive: boolean): void {
    if (isStream(given, access === "write" ? "write" : "read") || /^\/dev\/(?:tty|fd\/\d+)$/.test(given.text)) return;
    // `backup-$(date).txt` is as good as the pattern `backup-*.txt`.
    const isPartlyKnown = given.kind === "unknown" && given.text !== "";
    const path: Argument = isPartlyKnown ? { kind: "glob", text: `${given.text}*${given.ending ?? ""}` } : given;
    for (const folder of folders.length > 0 ? folders : [undefined]) {
      this.step();
      const name = this.locate(path, folder);
      if (name === undefined) {
        if (access === "list") continue;
        const ending = normalName(`${SOMEWHERE}/${path.ending ?? path.text}`);
        this.touches.push({ name: ending, path: ending, access, recursive, isUnknown: true });
        continue;
      }
      const start = knownStart(path);
      const matches =
        path.kind === "glob" ? normalName(`${name}/${path.text.slice(start.lastIndexOf("/") + 1)}`) : undefined;
      const isSpelled = !matches && /\.\.|\/$/.test(path.text) && !isWindowsBase(name);
      const opened = isSpelled ? spelledPath(path, folder) : name;
      // Listing or deleting the matches of a pattern does not open the links among them.
      const pattern = access === "list" || access === "delete" ? undefined : matches;
      this.touches.push({ name, path: opened, pattern, matches, access, recursive });
      if (access === "delete" && this.#isWholesale(matches ?? name, recursive)) this.acts.add("bulk_delete");
    }
  }

  #isWholesale(name: string, recursive: boolean): boolean {
    const last = posix.basename(name);
    // A name such as `[id].tsx` is one file.
    const takesAll = /^(?:[*?]|\.[*?[]|\[.*\*)/.test(last) || name.includes("/**/*");
    if (!takesAll && (!recursive || hasExtension(last))) return false;
    const top = [this.top, this.start, "/tmp"].find((folder) => name.startsWith(`${folder}/`));
    if (name === "/tmp" || `${this.top}/`.startsWith(`${name}/`)) return true;
    // A folder in the temporary one is scratch, unless projects are kept there.
    if (/^\/tmp\/[^*?[/]+(?:\/|$)/.test(name) && !`${this.top}`.startsWith("/tmp/")) return false;
    return !REGENERATED.has(name.slice(top?.length).toLowerCase().split("/"));
  }
}
