// Writes the chains' heads to the log, and reads them back for `audit verify`.
import type { Logger } from "pino";
import { z } from "zod";
import { DAY_MS } from "../../base/times.js";
import type { Database } from "../database.js";
import { findRetention, MAX_RETENTION_DAYS } from "../sweep.js";
import type { ChainHead } from "../tables.js";
import { secondOf } from "./blocks.js";
import { chainHeads } from "./chain.js";

export const HEAD_MESSAGE = "audit chain head";
/** Replicas' clocks, and that of whoever verifies, may differ by this much. */
const CLOCK_MARGIN_SECONDS = 300;

/** What the service's log says, which someone who can write to the database cannot change. Times are in seconds. */
export interface LoggedHeads {
  heads: ChainHead[];
  /** By this time the audit was being chained. */
  chainedBy: number;
  /** Retention cannot have removed a record from this time on. */
  keptFrom: number;
}

const HeadLine = z.object({
  msg: z.literal(HEAD_MESSAGE),
  time: z.int(),
  chain: z.string(),
  position: z.int(),
  hash: z.string(),
  newest: z.int(),
  retention_days: z.int(),
});
type HeadLine = z.infer<typeof HeadLine>;

/** Logs every chain's head, whoever wrote to it, so that a process that was killed or keeps no log is covered too. */
export async function logHeads(database: Database, logger: Logger): Promise<void> {
  if (!logger.isLevelEnabled("info")) return;
  const retention_days = (await database.read(findRetention)).audit_days ?? MAX_RETENTION_DAYS;
  for (const head of await database.read(chainHeads)) logger.info({ ...head, retention_days }, HEAD_MESSAGE);
}

/** The line is parsed and not searched, because a caller could put the text of a head in a name that is logged. */
function headIn(line: string): HeadLine | undefined {
  if (!line.includes(HEAD_MESSAGE)) return undefined;
  try {
    const value = JSON.parse(line.slice(line.indexOf('{"'), line.lastIndexOf("}") + 1));
    // Docker's own files and `journalctl -o json` wrap each line in JSON.
    const wrapped = value.log ?? value.MESSAGE;
    return typeof wrapped === "string" ? headIn(wrapped) : HeadLine.safeParse(value).data;
  } catch {
    return undefined;
  }
}

/** Gathers the distinct heads of any number of logs, in any order. */
export class HeadCollector {
  readonly #heads = new Map<string, ChainHead>();
  #firstTime = Infinity;
  #lastTime = 0;
  #retentionDays = Infinity;

  /** Returns whether the line is a head. */
  add(line: string): boolean {
    const found = headIn(line);
    if (!found) return false;
    const { chain, position, hash, newest, time, retention_days } = found;
    this.#heads.set(`${chain} ${position} ${hash}`, { chain, position, hash, newest });
    this.#firstTime = Math.min(this.#firstTime, time);
    this.#lastTime = Math.max(this.#lastTime, time);
    this.#retentionDays = Math.min(this.#retentionDays, retention_days);
    return true;
  }

  /** `retentionDays` is a setting that was in force at a time which the logs do not cover. */
  result(now: number, retentionDays = Infinity): LoggedHeads {
    const kept = Math.min(this.#retentionDays, retentionDays) * secondOf(DAY_MS);
    return {
      heads: [...this.#heads.values()],
      chainedBy: secondOf(this.#firstTime) + CLOCK_MARGIN_SECONDS,
      keptFrom: Math.max(0, secondOf(Math.max(now, this.#lastTime)) - kept + CLOCK_MARGIN_SECONDS),
    };
  }
}
