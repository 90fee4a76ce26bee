// Finds the values in a labelled column of a table: CSV and its relatives, Markdown, and what SQL shells print.
import { matchEnd } from "../../base/json-text.js";
import type { Span } from "../../base/spans.js";
import { type Found, type Labels, matchAt, type ValueFinder } from "./detector.js";

const { raw } = String;

/** Matches a cell and what ends it. A quoted cell may hold the delimiter and line breaks. */
function cellExpression(delimiter: string, plain = raw`[^${delimiter}\r\n\0]*`): RegExp {
  return new RegExp(raw`(?: ?"([^"\0]*(?:""[^"\0]*){0,1000})" ?|(${plain}))(?:(${delimiter})|(?![^\r\n\0]))`, "y");
}

const COMMAS = cellExpression(",");
const PIPES = cellExpression("[|│]", raw`[^|│\r\n\0]*(?:(?<=\\)\|[^|│\r\n\0]*){0,100}`);
const SPACES = cellExpression(" {2,}", raw` {0,80}(?:[^ \r\n\0]| (?! )){0,4000}`);
/** Each way to part cells, after a sign that a line may use it. A line with no delimiter heads a single column. */
const DIALECTS: [sign: RegExp, cell: RegExp][] = [
  [/[|│]/, PIPES],
  [/,/, COMMAS],
  [/;/, cellExpression(";")],
  [/\t/, cellExpression("\t")],
  [/^(?!\t| {9}).*\S {2}/, SPACES],
  [/^[^,]*$/, COMMAS],
];
/** What `cat -n`, grep and diff put before a line. A number and a tab may also be the first cell. */
const LINE_PREFIX =
  / {1,8}\d+\t|\d+\t(?![^\t\n\0]*\t)(?=[^\n\0]*[,;|])| {0,8}\d+→|(?:[\w./-]{1,200}:)?\d+:(?!\d\d\b)|[+-](?=[a-z"|])/iy;
const REST_OF_LINE = /[^\n\0]*/y;
const HEADING_END = /[\p{L}\d _.#()/*`"-]{0,40}?(?:[,;|│\t\r\n]| {2})/uy;
/** Code, data or a sentence, which no line of headings is. */
const NO_HEADINGS =
  /[={}]|\b\d{5}|\|['"]\s*$|(?:[;(]|\|\|)\s*$|\);\s|^\t.*\||^\s*(?:\/\/|\*)|^[+-]?(?:\s*\d+[\t→])?\s[^|]*(?:, |,\s*$)|^[^|]*, (?:and|or|\w+ \w+ \w+ )/;
const HEADING = /^\p{L}[\p{L}\d_.#/-]{0,60}(?: [\p{L}\d_.#/-]{1,30}){0,4}(?: ?\([^()]{1,30}\))?$/u;
const NUMBER = /^\d|\d{3}/;
const DELIMITER = /[,;|│\t]|\S {2}/;
/** The line below the heading of a single column is a rule, or has a digit. */
const SINGLE_VALUE = /\n[^\n\0\d-]{0,40}[\d-]/y;
const RULE = /^[\s|+:=─-╿-]+$/;
const PADDING = /[\s*`]/;
/** A table ends after this many lines that are not its rows. */
const MAX_GAP = 2;

interface Cell extends Span {
  text: string;
}

interface Table {
  dialect: RegExp;
  /** One for each column. It is undefined for a column with no label. */
  finders: (ValueFinder | undefined)[];
}

/** The cells of the row that starts at an offset, without their padding, and where the last of them ends. */
function readRow(text: string, from: number, dialect: RegExp): { cells: Cell[]; end: number } {
  const cells: Cell[] = [];
  let at = matchEnd(LINE_PREFIX, text, from) || from;
  for (let match = matchAt(dialect, text, at); match; match = match[3] ? matchAt(dialect, text, at) : null) {
    let start = match[1] === undefined ? at : text.indexOf('"', at) + 1;
    let end = start + (match[1] ?? match[2] ?? "").length;
    while (start < end && PADDING.test(text.charAt(start))) start++;
    while (start < end && PADDING.test(text.charAt(end - 1))) end--;
    cells.push({ start, end, text: text.slice(start, end) });
    at += match[0].length;
  }
  return { cells, end: at };
}

function tableHeadedBy(line: string, labels: Labels): Table | undefined {
  if (NO_HEADINGS.test(line)) return undefined;
  for (const [sign, dialect] of DIALECTS) {
    if (!sign.test(line)) continue;
    const { cells } = readRow(line, 0, dialect);
    // One word among empty cells is a line of a program.
    if (cells.length > 1 && !line.startsWith("|") && cells.filter((cell) => cell.text).length === 1) continue;
    const finders = cells.map(({ text }) => (HEADING.test(text) ? labels.finderFor(text) : undefined));
    if (finders.some(Boolean)) return { dialect, finders };
  }
  return undefined;
}

function lineStart(text: string, from: number): number {
  let start = from;
  while (start > 0 && text[start - 1] !== "\n" && text[start - 1] !== "\0") start--;
  return start;
}

function lineEnd(text: string, from: number): number {
  return text[from] === "\n" ? from : matchEnd(REST_OF_LINE, text, from);
}

/** Whether a line only names a label in the middle of a table, as a list of options does with `password`. */
function isInsideTable(text: string, { start, end }: Span, { dialect, finders }: Table): boolean {
  if (text[start - 1] !== "\n" || finders.length === 1 || (dialect !== PIPES && !finders[0])) return false;
  const previous = lineStart(text, start - 1);
  if (RULE.test(text.slice(previous, start - 1)) || RULE.test(text.slice(end + 1, lineEnd(text, end + 1))))
    return false;
  return readRow(text, previous, dialect).cells.length === finders.length;
}

/** Returns a function that reads the table, if there is one, whose headings have a hint that ends at an offset. */
export function tableReader(text: string, labels: Labels, found: Found): (hintEnd: number) => void {
  // A line is tried as headings when it is the first row of a table, and again for its own hint.
  let tried: { line: string; table: Table | undefined } | undefined;
  function headedBy(line: string): Table | undefined {
    if (tried?.line !== line) tried = { line, table: tableHeadedBy(line, labels) };
    return tried.table;
  }

  /** Returns whether the row has a value. */
  function findInRow(cells: Cell[], { dialect, finders }: Table): boolean {
    // Without delimiters, any list of words looks like a table.
    const isDoubtful = finders.length === 1 || dialect === SPACES;
    let hasValue = false;
    for (const [index, { start, text: value }] of cells.entries()) {
      const span = finders[index]?.(value);
      if (!span || (isDoubtful && (span.end - span.start < value.length || !/\d/.test(value)))) continue;
      found(start + span.start, start + span.end);
      hasValue = true;
    }
    return hasValue;
  }

  /** Reads the rows after the line that ends at `from`, and returns where the last of them ends. */
  function readRows(from: number, table: Table): number {
    const width = table.finders.length;
    let last = from;
    for (let at = from, gap = 0; text[at] === "\n" && gap <= MAX_GAP; ) {
      const { cells, end } = readRow(text, at + 1, table.dialect);
      const line = text.slice(at + 1, lineEnd(text, end));
      at += 1 + line.length;
      if (line.startsWith("```")) break;
      if (RULE.test(line) && line.trim()) continue;
      const hasNumber = (): boolean => cells.some((cell) => NUMBER.test(cell.text));
      if (gap > 0 && cells.length > 1 && !hasNumber() && !NO_HEADINGS.test(line)) break;
      const isRow = cells.length === width || (gap === 0 && cells.length > 1 && width > 1);
      const hasValue = isRow && findInRow(cells, table);
      // What was taken for headings may have been a title, with the real ones below it.
      if (!hasValue && last === from && !hasNumber() && headedBy(line)) break;
      if (width > 1 ? isRow : hasValue) [gap, last] = [0, at];
      else if (width > 1) gap++;
      else break;
    }
    return last;
  }

  let read = 0;
  return (hintEnd) => {
    if (hintEnd <= read || !matchEnd(HEADING_END, text, hintEnd)) return;
    const line = { start: lineStart(text, hintEnd), end: lineEnd(text, hintEnd) };
    read = line.end;
    const headings = text.slice(line.start, read);
    const hasRow = text[read] === "\n" && (DELIMITER.test(headings) || matchEnd(SINGLE_VALUE, text, read) > 0);
    const table = hasRow && headedBy(headings);
    if (table && !isInsideTable(text, line, table)) read = readRows(read, table);
  };
}
