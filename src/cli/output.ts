import { styleText } from "node:util";
import { type Fault, faultText, ShieldError } from "../base/errors.js";
import { fileErrorText } from "../base/files.js";
import { printable, printableJson, quote } from "../base/text.js";

export const EXIT_FAILED_CHECK = 1;
export const EXIT_BAD_INPUT = 2;

export const DECISION_STYLES = { allow: "green", approval_required: "yellow", deny: "red" } as const;

export const OBSERVING_NOTE = "The policy only observes, so every call is allowed. This is what it would enforce:";

export type Style = Parameters<typeof styleText>[0];

/** Colours the text if the stream is a terminal with colours. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}

/** Escapes nothing: the caller must pass users' text through `printable`. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(""));
}

export function printJson(value: unknown): void {
  print(printableJson(JSON.stringify(value, null, 2)));
}

export function faultLine(level: "error" | "warning", fault: Fault, stream?: NodeJS.WriteStream): string {
  return `${paint(level === "error" ? "red" : "yellow", level, stream)}: ${printable(faultText(fault))}`;
}

/** Prints a fault, or a message alone, on standard error. */
export function printFault(level: "error" | "warning", given: Fault | string): void {
  const fault = typeof given === "string" ? { path: "", message: given } : given;
  process.stderr.write(`${faultLine(level, fault, process.stderr)}\n`);
}

/** Ends the command with exit code 2. */
export function badInput(message: string, faults: Fault[] = []): ShieldError {
  return new ShieldError("invalid_request", message, faults);
}

export function cannotRead(path: string, error: unknown): ShieldError {
  return badInput(`Cannot read ${quote(path)}: ${fileErrorText(error)}`);
}

export type Cell = string | { text: string; style: Style };

/** Rows as lines with aligned columns. Each cell is made printable. */
export function table(rows: readonly (readonly Cell[])[]): string[] {
  const texts = rows.map((row) => row.map((cell) => printable(typeof cell === "string" ? cell : cell.text)));
  const widths: number[] = [];
  for (const row of texts)
    for (const [column, text] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, text.length);
  return rows.map((row, index) => {
    const cells = row.map((cell, column) => {
      const text = texts[index]?.[column] ?? "";
      return (
        (typeof cell === "string" ? text : paint(cell.style, text)) + " ".repeat((widths[column] ?? 0) - text.length)
      );
    });
    return cells.join("  ").trimEnd();
  });
}
