// What a detector is. Each one takes time in proportion to its text, so none needs a deadline.
import type { Span } from "../../base/spans.js";

export type Found = (start: number, end: number) => void;

/** Finds the part to hide in a value that a label has vouched for. */
export type ValueFinder = (value: string) => Span | undefined;

/** The keys, column headings and words that mark a detector's values. */
export interface Labels {
  /** A global expression that matches somewhere in every label. Text without it is not read for labels. */
  hint: RegExp;
  /** Finds the value that follows a hint in running text, and returns how far it has read. `from` is where it last did. */
  findAfter?(text: string, hint: RegExpExecArray, from: number, found: Found): number;
  finderFor(label: string): ValueFinder | undefined;
  /** The keys that hold the value when the label is elsewhere, as `number` in `passport: {number: …}`. */
  valueKey: RegExp;
}

export interface Detector {
  /** Finds values by their form. Many texts come joined by NUL, which no span may cross. */
  find(text: string, found: Found): void;
  labels?: Labels;
}

/** Visits each match of a global expression. `matchAll` copies the expression, which costs more than a short search. */
export function eachMatch(
  expression: RegExp,
  text: string,
  visit: (match: RegExpExecArray, end: number) => void,
): void {
  expression.lastIndex = 0;
  for (let match = expression.exec(text); match; match = expression.exec(text)) visit(match, expression.lastIndex);
}

/** The match of a sticky expression at an offset. */
export function matchAt(expression: RegExp, text: string, at: number): RegExpExecArray | null {
  expression.lastIndex = at;
  return expression.exec(text);
}
