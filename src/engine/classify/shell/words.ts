// Works out as much of a word's value as the text shows, and finds the commands that expanding it would run.
import type { ParameterExpansionPart, ParsedScript, Word, WordPart } from "unbash";

/** A word after expansion, as a program receives it. */
export interface Argument {
  /** A `glob` is any number of paths that fit it. `unknown` is one word, and `words` is any number of any words. */
  kind: "literal" | "glob" | "unknown" | "words";
  /** The value, the glob's pattern, or the known start of an unknown word. A leading `~` is the home folder. */
  text: string;
  /** The known end of an unknown word. */
  ending?: string;
  /** Whether it holds a variable from the environment that may be a secret. Only a survey sets this. */
  mayBeSecret?: boolean;
}

export interface Expander {
  /** Reads the script of a substitution. */
  substitute(script: ParsedScript | undefined): void;
  notUnderstood(part: string): void;
  /** Counts one step of work against the limit. */
  step(): void;
  /** In a survey, the likely values of a variable, and of a substitution that has just been read. */
  likely?: Record<"variable" | "output", (text: string) => readonly Argument[]>;
}

export const UNKNOWN: Argument = { kind: "unknown", text: "" };
export const ANY_WORDS: Argument = { kind: "words", text: "" };

const MAX_BRACE_WORDS = 64;
const PLAIN_BRACES = /^\{[\w./+=@:-]*(?:,[\w./+=@:-]*)+\}$/;
const SIMPLE_ESCAPES = /^\$'(?:[^\\]|\\[ntr\\'"])*'$/;
/** Bash evaluates the value of a variable in arithmetic as more arithmetic, which can run a command. */
const CONSTANT_ARITHMETIC = /^\$\(\([\d\s+*/%()<>=!&|^-]*\)\)$/;

export function literal(text: string): Argument {
  return { kind: "literal", text };
}

/** The text that every value of the argument starts with. */
export function knownStart({ kind, text }: Argument): string {
  return kind === "glob" ? (text.split(/[*?[]/, 1)[0] ?? "") : text;
}

/** The words joined by spaces, with a line break for each that is not literal. */
export function literalText(words: readonly Argument[]): string {
  return words.map(({ kind, text }) => (kind === "literal" ? text : "\n")).join(" ");
}

export function isOneWord({ kind }: Argument): boolean {
  return kind === "literal" || kind === "unknown";
}

/** Whether an expansion could turn into a flag, as `*` does in a folder that has a file named `-rf`. */
export function mayExpandToFlag(argument: Argument): boolean {
  return argument.kind !== "literal" && /^(?:-|$)/.test(knownStart(argument));
}

function join(left: Argument, right: Argument): Argument {
  const joined = joinStarts(left, right);
  if (joined.kind === "literal" || joined.kind === "glob") return joined;
  const ending = right.kind === "literal" || right.kind === "glob" ? (left.ending ?? "") + right.text : right.ending;
  return { ...joined, ending, mayBeSecret: left.mayBeSecret || right.mayBeSecret };
}

/** Unless it is quoted, a value is split at its spaces. */
function split(values: readonly Argument[], quoted: boolean): Argument[] {
  return values.flatMap((value) =>
    quoted || value.kind !== "literal" ? [value] : value.text.trim().split(/\s+/).map(literal),
  );
}

function joinStarts(left: Argument, right: Argument): Argument {
  const kinds = [left.kind, right.kind];
  if (kinds.includes("words") || (kinds.includes("glob") && kinds.includes("unknown"))) return ANY_WORDS;
  if (left.kind === "unknown") return left;
  return { kind: right.kind === "literal" ? left.kind : right.kind, text: left.text + right.text };
}

/** The words inside `${…}`, or undefined if it can assign a variable or evaluate one as code. */
function innerWords({ prefix, index, operation }: ParameterExpansionPart): (Word | undefined)[] | undefined {
  if (prefix === "!" || (index && !/^(?:[@*]|\d+)$/.test(index.text))) return undefined;
  switch (operation?.type) {
    case undefined:
      return [];
    case "Default":
      return operation.operator.endsWith("=") ? undefined : [operation.operand];
    case "Remove":
    case "CaseModification":
      return [operation.operand];
    case "Replace":
      return [operation.pattern, operation.replacement];
    case "Slice":
      return /^[\d -]*$/.test(operation.offset.text + (operation.length?.text ?? "")) ? [] : undefined;
    default:
      return undefined;
  }
}

/** The words of a short, rising range such as `{1..5}`. */
function numbersIn(braces: string): Argument[] | undefined {
  const [, from, to] = /^\{(0|[1-9]\d{0,8})\.\.([1-9]\d{0,8})\}$/.exec(braces) ?? [];
  const length = Number(to) - Number(from) + 1;
  if (!(length > 0 && length <= MAX_BRACE_WORDS)) return undefined;
  return Array.from({ length }, (_, index) => literal(String(Number(from) + index)));
}

/** The values of one part of a word. Only braces give more than one. */
function expandPart(part: WordPart, quoted: boolean, expander: Expander): Argument[] {
  const { likely } = expander;
  const result = quoted || likely ? UNKNOWN : ANY_WORDS;
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
      return [literal(part.value)];
    case "AnsiCQuoted":
      return [SIMPLE_ESCAPES.test(part.text) ? literal(part.value) : UNKNOWN];
    case "DoubleQuoted":
      return expandParts(part.parts, true, expander);
    case "Glob": {
      const isPlain = expandParts(part.parts ?? [], false, expander).every(({ kind }) => kind === "literal");
      return [isPlain ? { kind: "glob", text: part.value } : ANY_WORDS];
    }
    case "BraceExpansion": {
      if (PLAIN_BRACES.test(part.text)) return part.text.slice(1, -1).split(",").map(literal);
      expandParts(part.parts ?? [], false, expander);
      return numbersIn(part.text) ?? [ANY_WORDS];
    }
    case "SimpleExpansion":
      if (likely) return split(likely.variable(part.text.slice(1)), quoted);
      return [part.text === "$@" ? ANY_WORDS : result];
    case "ParameterExpansion": {
      const inner = innerWords(part);
      if (!inner) expander.notUnderstood("a parameter expansion that can assign a variable or run code");
      for (const word of inner ?? []) if (word) expandWord(word, expander);
      const hidesValue =
        part.prefix === "#" || (part.operation?.type === "Default" && part.operation.operator.endsWith("+"));
      if (likely && !hidesValue) return split(likely.variable(part.parameter), quoted);
      return [part.text.includes("@") ? ANY_WORDS : result];
    }
    case "CommandExpansion":
      if (part.text.startsWith("${")) expander.notUnderstood("a substitution that runs in the shell itself");
      expander.substitute(part.script);
      return likely ? [...likely.output(part.text)] : [result];
    case "ProcessSubstitution":
      expander.substitute(part.script);
      return [UNKNOWN];
    case "ArithmeticExpansion":
      if (!CONSTANT_ARITHMETIC.test(part.text)) expander.notUnderstood("arithmetic on more than numbers");
      return [result];
    default:
      expander.notUnderstood("an expansion that is not understood");
      return [ANY_WORDS];
  }
}

export function expandParts(parts: readonly WordPart[], quoted: boolean, expander: Expander): Argument[] {
  let values = [literal("")];
  for (const part of parts) {
    const endings = expandPart(part, quoted, expander);
    for (const _ of endings) expander.step();
    if (values.length * endings.length > MAX_BRACE_WORDS) values = [ANY_WORDS];
    else values = values.flatMap((value) => endings.map((ending) => join(value, ending)));
  }
  return values;
}

/** The parts with a leading `$HOME` written as `~`. A command that assigns `HOME` is not understood. */
function withHomeAsTilde(parts: readonly WordPart[]): readonly WordPart[] {
  const [first, ...rest] = parts;
  if (first?.type === "DoubleQuoted") {
    return [{ ...first, parts: withHomeAsTilde(first.parts) as typeof first.parts }, ...rest];
  }
  const isHome = first && first.type !== "Literal" && /^\$(?:HOME|\{HOME\})$/.test(first.text);
  return isHome ? [{ ...first, type: "Literal", value: "~" }, ...rest] : parts;
}

export function expandWord(word: Word, expander: Expander): Argument[] {
  const { parts } = word;
  const values = parts ? expandParts(withHomeAsTilde(parts), false, expander) : [literal(word.value)];
  const [first] = parts ?? [];
  if (first?.type === "ProcessSubstitution" && parts?.length === 1) {
    return [literal(first.operator === "<" ? "/dev/stdin" : "/dev/stdout")];
  }
  // The shell drops an empty word that braces make, which moves the words after it.
  return values.length > 1 && values.some(({ text }) => text === "") ? [ANY_WORDS] : values;
}
