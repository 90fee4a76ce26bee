// Compiles a pattern's tree into a search, avoiding two cases in which the native engine is slow.

import { joinOverlaps, type Span } from "../../base/spans.js";
import { limitMatches } from "../limits.js";
import {
  charactersOf,
  classCharacters,
  classSource,
  complement,
  differencesInEscape,
  differencesInNode,
  holds,
  LAST_BASIC,
  lineBreaks,
  matchedRanges,
  WORDS,
} from "./characters.js";
import { parsePattern } from "./parse.js";
import {
  allNodes,
  edgeSets,
  type Flags,
  flatSteps,
  type Node,
  type Range,
  takesOneCharacter,
  widthOf,
} from "./tree.js";

interface EmitOptions {
  /** A mask of the dialect differences that follow Python. The rest follow JavaScript. */
  python: number;
  /** Whether the text is many values with NUL between them. No match, look-around or anchor then sees past one. */
  joined: boolean;
  /** The groups that a back-reference names. No other needs to capture. */
  referenced: ReadonlySet<number>;
}

const NUL: Range = [0, 0];

function boundary(symbol: string, flags: Flags, { python }: EmitOptions): string {
  if (flags.has("a") || !(python & WORDS)) return symbol;
  const word = classSource(classCharacters("\\w", flags, python));
  const [afterWord, otherwise] = symbol === "\\b" ? "!=" : "=!";
  return `(?:(?<=${word})(?${afterWord}${word})|(?<!${word})(?${otherwise}${word}))`;
}

function anchor(symbol: string, flags: Flags, options: EmitOptions): string {
  if (differencesInEscape(symbol)) return boundary(symbol, flags, options);
  const lines = flags.has("m") && symbol.length === 1;
  const stops = [...(lines ? lineBreaks(options.python) : []), ...(options.joined ? [NUL] : [])];
  const orStop = stops.length > 0 ? `|${classSource(stops)}` : "";
  if (symbol === "^" || symbol === "\\A") return `(?<=^${orStop})`;
  return `(?=${symbol === "$" && !lines ? "\\n?" : ""}(?:$${orStop}))`;
}

/** Writes a tree as the source of a JavaScript expression with the `u` flag. */
function emit(node: Node, options: EmitOptions): string {
  switch (node.type) {
    case "set":
    case "dot": {
      const characters = charactersOf(node, options.python);
      return classSource(options.joined ? complement([NUL, ...complement(characters)]) : characters);
    }
    case "anchor":
      return anchor(node.symbol, node.flags, options);
    case "sequence":
      return node.items.map((item) => emit(item, options)).join("");
    case "choice":
      return `(?:${node.items.map((item) => emit(item, options)).join("|")})`;
    case "repeat": {
      const body = takesOneCharacter(node.body) ? emit(node.body, options) : `(?:${emit(node.body, options)})`;
      const lazy = node.lazy ? "?" : "";
      // Once V8 stops optimizing, as in a long-lived process, `a+` overflows its stack on a shorter run than `aa*` does.
      if (node.max === Infinity && takesOneCharacter(node.body)) return `${body}{${node.min}}${body}*${lazy}`;
      return `${body}{${node.min},${node.max === Infinity ? "" : node.max}}${lazy}`;
    }
    case "look":
      return `${node.opener}${emit(node.body, options)})`;
    case "group":
      return options.referenced.has(node.id) ? `(?<g${node.id}>${emit(node.body, options)})` : emit(node.body, options);
    case "atomic":
      // JavaScript has no atomic group, but it never backtracks into a look-ahead.
      return `(?=(?<a${node.id}>${emit(node.body, options)}))\\k<a${node.id}>`;
    case "reference":
      return `\\k<g${node.id}>`;
  }
}

/** A run shorter than this is cheaper to try again from each of its characters than to skip. */
const LONG_RUN = 64;

/** Calls `found` for each match that covers some text, from left to right. */
type Search = (text: string, found: (start: number, end: number) => void) => void;

/** The next match that starts at `from` or later. */
type Next = (text: string, from: number) => RegExpExecArray | null;

function nextMatch(source: string, flags: string): Next {
  const expression = new RegExp(source, flags);
  return (text, from) => {
    expression.lastIndex = from;
    return expression.exec(text);
  };
}

/**
 * A pattern such as `[a-z]+@…` is a prefix of fixed width, a run with no upper bound, and a rest. If it fails at one
 * place, it fails wherever else the prefix ends inside that run, since the rest is left with fewer of the same places
 * to start from. The engine would try them all, in quadratic time. This finds the same matches without doing so.
 */
function skippingRuns(tree: Node, options: EmitOptions): Next | undefined {
  if (options.referenced.size > 0) return undefined;
  const items = flatSteps(tree);
  const index = items.findIndex((item) => new Set(widthOf(item)).size > 1);
  const run = items[index];
  if (run?.type !== "repeat" || run.max !== Infinity || !takesOneCharacter(run.body)) return undefined;
  const prefix: Node = { type: "sequence", items: items.slice(0, index) };
  const fromRun = emit({ type: "sequence", items: items.slice(index) }, options);

  if (index === 0) {
    // Only the start of a run is worth trying, and the place where the last match ended.
    const here = nextMatch(fromRun, "uy");
    const later = nextMatch(`(?<!${emit(run.body, options)})${fromRun}`, "gu");
    return (text, from) => here(text, from) ?? later(text, from);
  }

  // A last alternative consumes a long run that failed, and the search resumes near the run's end.
  // The step back is doubled because a character takes up to two UTF-16 units.
  const stepBack = 2 * widthOf(prefix)[0];
  const failedRun = emit({ ...run, min: LONG_RUN + stepBack, lazy: false }, options);
  const next = nextMatch(`${emit(prefix, options)}(?:${fromRun}|(${failedRun}))`, "gu");
  return (text, from) => {
    let match = next(text, from);
    while (match && match.at(-1) !== undefined) match = next(text, match.index + match[0].length - stepBack);
    return match;
  };
}

/** Python's `\b` is slow to test, so a pattern that starts with it gets a look-ahead for its first character. */
function withFirstCharacterCheck(tree: Node, { python }: EmitOptions): Node {
  if (!(python & WORDS) || flatSteps(tree)[0]?.type !== "anchor" || widthOf(tree)[0] === 0) return tree;
  const guard: Node = { type: "look", opener: "(?=", body: { type: "choice", items: edgeSets(tree, "first") } };
  return { type: "sequence", items: [guard, tree] };
}

function compileSearch(parsed: Node, options: EmitOptions, anyCase: boolean): Search {
  const tree = options.referenced.size > 0 ? parsed : withFirstCharacterCheck(parsed, options);
  const next = skippingRuns(tree, options) ?? nextMatch(emit(tree, options), anyCase ? "giu" : "gu");
  return (text, found) => {
    for (let match = next(text, 0); match; ) {
      const end = match.index + match[0].length;
      if (end > match.index) found(match.index, end);
      match = next(text, end > match.index ? end : end + ((text.codePointAt(end) ?? 0) > LAST_BASIC ? 2 : 1));
    }
  };
}

const JSON_PUNCTUATION = [...Buffer.from('",:[]{}\\')];

/**
 * Whether word characters matter only to a `\b` at either end, next to an ASCII letter or digit. Python then finds just
 * what JavaScript finds, unless one of those matches has a character beyond ASCII beside it.
 */
function isAsciiWord(tree: Node): boolean {
  const steps = flatSteps(tree);
  const word = matchedRanges("\\w", 0x7f);
  const isAlphanumeric = ([from, to]: Range): boolean => word.some(([low, high]) => low <= from && to <= high);
  return (
    widthOf(tree)[0] > 0 &&
    allNodes(tree).every((node) => {
      if (!(differencesInNode(node) & WORDS)) return node.type !== "reference";
      const edge = node === steps[0] ? "first" : node === steps.at(-1) && "last";
      if (!edge || node.type !== "anchor" || node.symbol !== "\\b") return false;
      return edgeSets(tree, edge).every((set) => charactersOf(set, 0).every(isAlphanumeric));
    })
  );
}

/** A regular expression in Python's syntax, run by the native engine. */
export class Pattern {
  /** Whether it can match JSON's punctuation, and so find more in a JSON text than in that text's values. */
  readonly matchesPunctuation: boolean;
  readonly #tree: Node;
  readonly #referenced: Set<number>;
  readonly #anyCase: boolean;
  readonly #differences: number;
  readonly #isAsciiWord: boolean;
  readonly #searches: Search[] = [];

  /** Throws, with the cause, for a pattern that cannot be used. */
  constructor(source: string) {
    this.#tree = parsePattern(source);
    if (widthOf(this.#tree)[1] === 0) throw new Error("the pattern never covers any text, so it can hide nothing");
    const nodes = allNodes(this.#tree);
    const references = nodes.filter((node) => node.type === "reference");
    this.#referenced = new Set(references.map(({ id }) => id));
    this.#anyCase = references.some(({ flags }) => flags.has("i"));
    if (this.#anyCase && nodes.some((node) => "flags" in node && (!node.flags.has("i") || node.flags.has("a")))) {
      throw new Error("a back-reference can ignore case only if the whole pattern does, and without `(?a)`");
    }
    this.#differences = nodes.reduce((found, node) => found | differencesInNode(node), 0);
    this.#isAsciiWord = isAsciiWord(this.#tree);
    this.matchesPunctuation = nodes.filter(takesOneCharacter).some((node) => {
      const characters = charactersOf(node, 0);
      return JSON_PUNCTUATION.some((code) => holds(characters, code));
    });
  }

  /**
   * The spans that match in either dialect, Python's or JavaScript's, given the `differences` that affect the text.
   * `\bP\d{7}` finds `P١٢٣٤٥٦٧` in one, and `护照P1234567` only in the other.
   */
  spans(text: string, differences: number, joined: boolean): Span[] {
    const read = (python: number): Span[] => {
      const spans: Span[] = [];
      this.search(python, joined)(text, (start, end) => limitMatches(spans.push({ start, end })));
      return spans;
    };
    const plain = read(0);
    const relevant = differences & this.#differences;
    const touchesNonAscii = ({ start, end }: Span): boolean =>
      text.charCodeAt(start - 1) > 0x7f || text.charCodeAt(end) > 0x7f;
    if (relevant === 0 || (relevant === WORDS && this.#isAsciiWord && !plain.some(touchesNonAscii))) return plain;
    return joinOverlaps(plain.concat(read(differences)));
  }

  /** The search that follows Python on the differences in the mask `python`, and JavaScript on the others. */
  search(python: number, joined = false): Search {
    const key = 2 * (python & this.#differences) + Number(joined);
    this.#searches[key] ??= compileSearch(this.#tree, { python, joined, referenced: this.#referenced }, this.#anyCase);
    return this.#searches[key];
  }
}
