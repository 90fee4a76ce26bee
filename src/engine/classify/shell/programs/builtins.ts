// The shell's own commands, and small programs that open no file. `cd` is in `script.ts`.
import type { Invocation } from "../invocation.js";
import { type KnownProgram, withFlags } from "../invocation.js";
import { type Argument, isOneWord } from "../words.js";

/** A program that changes nothing, whatever its arguments are. */
function anyArguments(): void {}

/** A program whose operands are text, not paths. */
function onText(flags: string): KnownProgram {
  return withFlags({ flags, anyFlagIsSafe: true, order: "anywhere" });
}

/** A program that only reports, as long as each operand fits `form`. With others, `date` and `hostname` set a value. */
function reporter(flags: string, form?: RegExp): KnownProgram {
  return withFlags({ flags, order: "anywhere" }, ({ operands }, run) => {
    if (!operands.every(({ kind, text }) => kind === "literal" && form?.test(text))) run.notUnderstood("an operand");
  });
}

/** `printf -v` and the format `%n` both assign a variable. */
const printf = withFlags({ order: "first" }, ({ operands: [format] }, run) => {
  const conversions = format?.text.replace(/%(?:%|[\d #+*.'-]*[bcdeEfgGiqosuxX])/g, "");
  if (format?.kind !== "literal" || conversions?.includes("%")) run.notUnderstood("the format");
});

export const FILE_TEST = /^-[defhLprsSwx]$/;
const OTHER_OPERATOR = /^(?:[!()]|==?|!=|-(?:[anoz]|eq|ne|[lg][te]))$/;

/** `test -v` evaluates a subscript, which can run a command. So an expansion must stand where no operator can. */
function test(args: readonly Argument[], run: Invocation): void {
  const isOperator = (word: Argument | undefined): boolean =>
    word?.kind === "literal" && (FILE_TEST.test(word.text) || OTHER_OPERATOR.test(word.text));
  for (const [at, word] of args.entries()) {
    const mayBeUnary = word.kind === "literal" ? /^-\D/.test(word.text) && !isOperator(word) : true;
    const next = args[at + 1];
    if (!isOneWord(word) || (mayBeUnary && next && !isOperator(next))) run.notUnderstood("an operator");
    if (next && FILE_TEST.test(word.text)) run.touch([next], "read");
  }
}

const read = withFlags({ flags: "-r -d=", order: "first" }, ({ operands }, run) => {
  for (const { kind, text } of operands) run.findings.checkAssigned(kind === "literal" ? text : "");
});

function exportVariables(args: readonly Argument[], run: Invocation): void {
  for (const word of args) {
    const isNamed = word.kind === "literal" || (word.kind === "unknown" && word.text.includes("="));
    run.findings.checkExported(isNamed ? (word.text.split("=", 1)[0] ?? "") : "");
  }
}

function set(args: readonly Argument[], run: Invocation): void {
  const option = /^(?:[+-][eux]*o?|pipefail|errexit|nounset|xtrace)$/;
  if (!args.every(({ kind, text }) => kind === "literal" && option.test(text))) run.notUnderstood("an option");
}

export const BUILTINS: Record<string, KnownProgram> = {
  ":": anyArguments,
  true: anyArguments,
  false: anyArguments,
  echo: anyArguments,
  exit: anyArguments,
  break: anyArguments,
  continue: anyArguments,
  printf,
  test,
  "[": (args, run) => test(args.slice(0, -1), run),
  read,
  export: exportVariables,
  set,
  pwd: onText("-LP"),
  type: onText("-apPt"),
  which: onText("-as"),
  basename: onText("-a -s="),
  dirname: onText(""),
  tr: onText("-cCdst --delete --squeeze-repeats"),
  seq: onText("-w -fs="),
  sleep: onText(""),
  printenv: onText("-0"),
  whoami: onText(""),
  id: onText("-gGnru"),
  groups: onText(""),
  uname: onText("-aimnoprsv --all"),
  nproc: onText("--all"),
  uptime: onText("-ps"),
  free: onText("-bghkm"),
  ps: onText("-aAefFlwx -opu= --sort="),
  hostname: reporter("-fiIs"),
  date: reporter("-Ru -I=? -d= -r=read --utc --date= --iso-8601=?", /^\+/),
};
