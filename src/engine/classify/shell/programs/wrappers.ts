// Programs that start another program, which is then read in its turn.

import { type KnownProgram, withFlags } from "../invocation.js";
import { ANY_WORDS, type Argument, isOneWord, knownStart, literal } from "../words.js";

/** `PROGRAM [FLAGS] COMMAND…` */
function wrapper(flags: string): KnownProgram {
  return withFlags({ flags, order: "first" }, ({ operands }, run) => run.start(operands));
}

const env = withFlags({ flags: "-0i -u= --ignore-environment --unset=", order: "first" }, ({ operands }, run) => {
  let at = 0;
  for (let word = operands[0]; word && isOneWord(word) && word.text.includes("="); word = operands[++at]) {
    run.findings.checkExported(word.text.slice(0, word.text.indexOf("=")));
  }
  run.start(operands.slice(at));
});

const timeout = withFlags(
  { flags: "-v -k=number -s= --kill-after=number --signal= --foreground --preserve-status", order: "first" },
  ({ operands: [duration, ...command] }, run) => {
    if (duration && !isOneWord(duration)) run.notUnderstood("the duration");
    run.start(command);
  },
);

const command = withFlags({ flags: "-pvV", order: "first" }, (line, run) => {
  if (!line.has("-v -V")) run.start(line.operands);
});

/** What is known of a word once `xargs -I` has put a line of its input in place of `marker`. */
function withInput(word: Argument, marker: string): Argument {
  if (word.kind !== "literal") return ANY_WORDS;
  const at = word.text.indexOf(marker);
  return at < 0 ? word : { kind: "unknown", text: word.text.slice(0, at) };
}

export const XARGS_FLAGS =
  "-0rtx -LnP=number -dI= -a=read --null --no-run-if-empty --max-args=number --max-procs=number --delimiter=";

const xargs = withFlags({ flags: XARGS_FLAGS, order: "first" }, (line, run) => {
  const [marker, ...moreMarkers] = line.values("-I");
  if (marker && (marker.kind !== "literal" || moreMarkers.length > 0)) run.notUnderstood("a flag's value");
  const given = line.operands.length > 0 ? line.operands : [literal("echo")];
  const words = marker ? given.map((word) => withInput(word, knownStart(marker))) : given;
  // A later `-n` or `-L` cancels `-I`, and the input then goes at the end.
  const appends = !marker || line.has("-n -L --max-args");
  run.start(appends ? [...words, ANY_WORDS] : words);
});

export const WRAPPERS: Record<string, KnownProgram> = {
  env,
  timeout,
  command,
  xargs,
  nice: wrapper("-n=number"),
  time: wrapper("-p"),
  stdbuf: wrapper("-eio="),
};
