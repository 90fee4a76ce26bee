import { writeFile } from "node:fs";
import { Socket } from "node:net";
import { type Logger, pino } from "pino";
import { printableJson } from "../../base/text.js";

/** If the log's reader stalls, lines past this many characters are dropped, so that decisions are not held up. */
const MAX_LOG_BACKLOG = 8 * 1024 * 1024;

export interface Log {
  logger: Logger;
  /**
   * For the line of each decision, which comes with pino's `level`, `time` and `msg`. Pino builds a line from a hundred
   * small strings, and collecting those costs more than the decision.
   */
  writeInfo(line: { level: number; time: number; msg: string }): void;
  onDrop(listener: () => void): void;
}

/** Lines wait this long for others, since a write costs as much as a decision. */
const BATCH_MS = 10;

/** Takes a batch of whole lines, and calls `done` when they are written. */
export type LogOutput = (text: string, done: (error?: Error | null) => void) => void;

/** Writes without blocking. `process.stdout` blocks when it is a file or a terminal. */
function writeToStdout(text: string, done: (error?: Error | null) => void): void {
  const { stdout } = process;
  if (stdout instanceof Socket && !stdout.isTTY) stdout.write(text, done);
  else writeFile(1, text, done);
}

/**
 * Writes lines in batches. Pino's own destination writes 16 KiB per turn of the event loop, too little for a
 * busy service. It also throws on a full disk, and at exit waits for ever on a full pipe.
 */
export function openLog(level: string, output: LogOutput = writeToStdout): Log {
  let waiting: string[] = [];
  let backlog = 0;
  let writing = false;
  let dropped = (): void => {};

  function flush(): void {
    const lines = waiting.length;
    const text = waiting.join("");
    const { length } = text;
    waiting = [];
    output(printableJson(text), (error) => {
      backlog -= length;
      if (error) for (let line = 0; line < lines; line++) dropped();
      writing = waiting.length > 0;
      if (writing) setTimeout(flush, BATCH_MS);
    });
  }

  function write(line: string): void {
    if (backlog + line.length > MAX_LOG_BACKLOG) {
      dropped();
      return;
    }
    backlog += line.length;
    waiting.push(line);
    if (!writing) setTimeout(flush, BATCH_MS);
    writing = true;
  }

  const logger = pino({ level, base: undefined }, { write });
  return {
    logger,
    writeInfo: logger.isLevelEnabled("info") ? (line) => write(`${JSON.stringify(line)}\n`) : () => {},
    onDrop(listener) {
      dropped = listener;
    },
  };
}
