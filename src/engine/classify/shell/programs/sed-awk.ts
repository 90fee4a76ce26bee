// `sed` and `awk`, whose first operand is a small program of its own.
import { wordSet } from "../../../../base/collections.js";
import type { Access } from "../../../facts.js";
import type { Invocation } from "../invocation.js";
import { CommandLine, filesAmong, withFlags } from "../invocation.js";
import { type Argument, literal } from "../words.js";

const SED_FLAGS = `-Enrsuz -e= -i=? --expression= --in-place=? --quiet --silent --regexp-extended --null-data --separate
  --posix`;

/** A pattern up to its delimiter. Versions disagree on a delimiter inside brackets, so that is not understood. */
function patternUntil(delimiter: string): string {
  const inBrackets = String.raw`\[:[a-z]+:\]|(?!${delimiter}|\[[:.=])[^\]\n]`;
  return String.raw`(?:\\.|\[\^?(?!\^)(?:\]|${inBrackets})(?:${inBrackets})*\]|(?!${delimiter})[^\\[\n])*${delimiter}`;
}

const ADDRESS = String.raw`(?:\d+(?:~\d+)?|\$|/${patternUntil("/")}I?)`;
const ADDRESSES = new RegExp(String.raw`[\s;]*(?:${ADDRESS}(?: *, *(?:${ADDRESS}|[+~]\d+))?)?[ \t]*(?:![ \t]*)?`, "y");
const END = String.raw`[ \t]*(?=[;}\n]|$)`;
const REPLACEMENT = String.raw`(?:\\[^]|(?!\k<mark>)[^\\\n])*\k<mark>`;
const FILE = String.raw`[ \t]*(?<file>[^\s;][^\n;]*)(?=\n|$)`;

/** The commands that are understood, with what each does to the file that it names. `e` runs a shell, and is not here. */
const SED_COMMANDS = (
  [
    [String.raw`\{|(?:[}=dDgGhHlnNpPxz]|[qQ]\d*)${END}|$`],
    [String.raw`[:btT] *\w*(?=[;\n]|$)`],
    [String.raw`[aic](?:\\[^]|[^\\\n])*(?=\n|$)`],
    [`y(?<mark>[/|,])${REPLACEMENT}${REPLACEMENT}${END}`],
    [
      String.raw`s(?<mark>[/|#,@!%~_+=:])${patternUntil(String.raw`\k<mark>`)}${REPLACEMENT}[gpiImM\d]*(?:${END}|w${FILE})`,
      "write",
    ],
    [`[wW]${FILE}`, "write"],
    [`[rR]${FILE}`, "read"],
  ] as [string, Access?][]
).map(([source, access = "read"]) => ({ pattern: new RegExp(source, "y"), access }));

/** Reports each file that a script names. Returns false if it has a command that is not understood. */
function readSedScript(script: string, onFile: (path: Argument, access: Access) => void): boolean {
  for (let position = 0; position < script.length; ) {
    ADDRESSES.lastIndex = position;
    const start = position + (ADDRESSES.exec(script)?.[0].length ?? 0);
    const isUnderstood = SED_COMMANDS.some(({ pattern, access }) => {
      pattern.lastIndex = start;
      const found = pattern.exec(script);
      if (found) position = pattern.lastIndex;
      if (found?.groups?.file) onFile(literal(found.groups.file), access);
      return found !== null;
    });
    if (!isUnderstood) return false;
  }
  return true;
}

/** Joins BSD's `-i ''` and `-i .bak` into one word, as GNU writes them. */
function withGnuSuffix(args: readonly Argument[]): readonly Argument[] {
  const at = args.findIndex(({ text }) => /^-[Enr]*i$/.test(text));
  const [flag, suffix] = [args[at], args[at + 1]];
  if (flag?.kind !== "literal" || suffix?.kind !== "literal" || !/^(?:\.\w+)?$/.test(suffix.text)) return args;
  return [...args.slice(0, at), literal(flag.text + suffix.text), ...args.slice(at + 2)];
}

export function sed(args: readonly Argument[], run: Invocation): void {
  const line = new CommandLine(withGnuSuffix(args), { flags: SED_FLAGS }, run);
  const given = line.values("-e --expression");
  const scripts = given.length > 0 ? given : line.operands.slice(0, 1);
  const files = given.length > 0 ? line.operands : line.operands.slice(1);
  const touch = (path: Argument, access: Access): void => run.touch([path], access);
  // Each is read alone, since versions disagree on whether one may continue the text of another.
  if (!scripts.every(({ kind, text }) => kind === "literal" && readSedScript(text, touch))) {
    run.notUnderstood("the script");
  }
  if (!line.has("-i --in-place")) {
    run.touch(filesAmong(files), "read");
    return;
  }
  run.raise("write");
  run.touch(files, "write");
  // BSD takes the word after a bare `-i` for the suffix, so it reads the first of several files as the script.
  readSedScript(given.length === 0 && files.length > 1 ? (files[0]?.text ?? "") : "", (path, access) =>
    run.touch([path], access, { implied: !/^\/|\.\./.test(path.text) }),
  );
  for (const suffix of line.values("-i --in-place")) {
    if (suffix.kind !== "literal" || !/^[\w.~-]*$/.test(suffix.text)) run.notUnderstood("the backup's suffix");
    const backups = files.map(({ kind, text }) => ({ kind, text: text + suffix.text }));
    run.touch(backups, "write");
  }
}

const AWK_CALLS = wordSet(`if for while in print printf length substr index split sub gsub match sprintf tolower toupper
  int sqrt exp log BEGIN END NR NF FNR`);
/** The words with which awk starts a program or picks files to read. They need no parentheses. */
const AWK_INPUT = /getline|system|ARGV|SYMTAB|@|\\\r?\n/;

/**
 * Whether an awk program only computes and prints. Its strings and patterns are checked as if they were code, since
 * versions disagree on where a pattern ends. `>` and `|` can redirect only after a `print`.
 */
function onlyPrints(program: string): boolean {
  const calls = [...program.matchAll(/\b([a-z_]\w*)\s*\(/gi)];
  const [, ...afterPrint] = program.split("print");
  return (
    calls.every(([, name = ""]) => AWK_CALLS.has(name)) && !AWK_INPUT.test(program) && !/[>|]/.test(afterPrint.join(""))
  );
}

export const awk = withFlags({ flags: "-Fv=", order: "first" }, ({ operands: [program, ...files] }, run) => {
  if (program?.kind !== "literal" || !onlyPrints(program.text)) run.notUnderstood("the program");
  // GNU awk opens a connection for a file under `/inet`.
  const mayBeSocket = files.some(
    ({ kind, text }) => (kind !== "literal" && kind !== "glob") || text.startsWith("/inet"),
  );
  if (mayBeSocket) run.notUnderstood("an operand");
  run.touch(filesAmong(files), "read");
});
