// Feeds a replay from a running service or from a file. Neither holds more than two pages or one line at a time.
import { createReadStream } from "node:fs";
import { MAX_PAGE_ITEMS } from "../../api/queries.js";
import type { RecordedRequestList } from "../../api/replay.js";
import type { FileReplay } from "../../authoring/replay/file.js";
import type { Replay } from "../../authoring/replay/replay.js";
import type { Tally } from "../../authoring/replay/tally.js";
import { faultText, ShieldError } from "../../base/errors.js";
import { fileErrorText } from "../../base/files.js";
import { splitLines } from "../../base/lines.js";
import { MAX_BODY_BYTES } from "../../base/strict-json.js";
import { quote } from "../../base/text.js";
import { badInput } from "../input.js";
import { faultLine } from "../output.js";
import { askService } from "../service-client.js";

const MAX_EXPLAINED_LINES = 10;
const PROGRESS_MS = 200;
const CLEAR_LINE = "\r\x1b[K";

/** Does the work while a terminal shows how many calls have been counted. */
export async function withProgress(tally: Tally, work: () => Promise<void>): Promise<void> {
  const { stderr } = process;
  if (!stderr.isTTY) return work();
  const show = (): boolean => stderr.write(`${CLEAR_LINE}Replaying: ${tally.replayed + tally.skipped} calls\r`);
  const timer = setInterval(show, PROGRESS_MS);
  show();
  try {
    await work();
  } finally {
    clearInterval(timer);
    stderr.write(CLEAR_LINE);
  }
}

export function feedFromService(replay: Replay, url: string, tenant: string, since: number): Promise<void> {
  return askService(url, async (client) => {
    const query = { tenant, since: new Date(since), limit: MAX_PAGE_ITEMS };
    let next: Promise<RecordedRequestList> | undefined = client.listRecordedRequests(query);
    while (next) {
      const { requests, next_cursor: cursor }: RecordedRequestList = await next;
      // The service reads the next page while this one is decided. The pause lets the request go out.
      next = cursor ? client.listRecordedRequests({ ...query, cursor }) : undefined;
      await Promise.race([next, new Promise(setImmediate)]);
      for (const record of requests) replay.add(record);
    }
  });
}

async function* bytesOf(file: string): AsyncGenerator<Buffer> {
  try {
    yield* file === "-" ? process.stdin : createReadStream(file);
  } catch (error) {
    throw badInput(`Cannot read ${quote(file)}: ${fileErrorText(error)}`);
  }
}

/** A bad line is counted as not judged. The first few are explained on standard error. */
export async function feedFromFile(replay: FileReplay, file: string): Promise<void> {
  let [number, explained] = [0, 0];
  for await (const line of splitLines(bytesOf(file), MAX_BODY_BYTES)) {
    number++;
    try {
      if ("head" in line) throw badInput(`The line is over the limit of ${MAX_BODY_BYTES / 1024 / 1024} MiB`);
      if (line.toString().trim() !== "") replay.add(line, number);
    } catch (error) {
      if (!(error instanceof ShieldError)) throw error;
      replay.tally.skip("invalid_request", number);
      if (++explained > MAX_EXPLAINED_LINES) continue;
      const message = error.faults.map(faultText).join("; ") || error.message;
      process.stderr.write(`${faultLine("warning", { path: `line ${number}`, message }, process.stderr)}\n`);
    }
  }
}
