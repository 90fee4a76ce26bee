import { createReadStream } from "node:fs";
import type { Command } from "commander";
import { MAX_PAGE_ITEMS } from "../api/queries.js";
import type { NotJudged, RecordedRequestList, ReplayChange, ReplayReport } from "../api/replay.js";
import { FileReplay, Replay } from "../authoring/replay/replay.js";
import type { Tally } from "../authoring/replay/tally.js";
import { faultText, ShieldError } from "../base/errors.js";
import { stemOf } from "../base/files.js";
import { splitLines } from "../base/lines.js";
import { MAX_BODY_BYTES } from "../base/strict-json.js";
import { plural, quote } from "../base/text.js";
import type { CompiledPolicy } from "../policy/compile.js";
import { taskTtlSeconds } from "../service/settings.js";
import { loadVersion } from "./input.js";
import {
  badInput,
  type Cell,
  cannotRead,
  DECISION_STYLES,
  EXIT_FAILED_CHECK,
  print,
  printFault,
  printJson,
  table,
} from "./output.js";
import { askService, timeOption, withServiceUrl } from "./service-client.js";

const MAX_EXPLAINED_LINES = 10;
const PROGRESS_MS = 200;
const CLEAR_LINE = "\r\x1b[K";

/** Does the work while a terminal shows how many calls have been counted. */
async function withProgress(tally: Tally, work: () => Promise<void>): Promise<void> {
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

/** It holds no more than two pages at a time. */
function feedFromService(replay: Replay, url: string, tenant: string, since: number): Promise<void> {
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
    throw cannotRead(file, error);
  }
}

/** A bad line is counted as not judged. The first few are explained on standard error. */
async function feedFromFile(replay: FileReplay, file: string): Promise<void> {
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
      printFault("warning", { path: `line ${number}`, message });
    }
  }
}

interface Options {
  url: string;
  tenant?: string;
  since?: string;
  file?: string;
  against?: string;
  json?: true;
  failOnChange?: true;
}

function warn(message: string): void {
  printFault("warning", message);
}

async function replayRecorded(draft: CompiledPolicy, options: Options): Promise<ReplayReport> {
  const { url, tenant = draft.tenant } = options;
  const since = options.since ? Date.parse(options.since) : 0;
  if (since > Date.now()) throw badInput("The time of `--since` is in the future");
  const replay = new Replay(draft, since);
  // A task that was under way at `since` needs its earlier calls.
  const leadMs = draft.history?.isRead || draft.history?.hasTargets ? taskTtlSeconds(process.env) * 1000 : 0;
  await withProgress(replay.tally, () => feedFromService(replay, url, tenant, Math.max(since - leadMs, 0)));
  const { observing = [] } = await askService(url, (client) => client.whoami());
  const report = replay.tally.report(observing.includes(tenant) && !draft.observing);
  if (report.replayed + report.skipped === 0) {
    warn(
      `${quote(tenant)} has no recorded call in that time; check \`--tenant\`, and the policy's \`record_requests\``,
    );
  }
  return report;
}

async function replayFile(
  draft: CompiledPolicy,
  file: string,
  against: string,
  options: Options,
): Promise<ReplayReport> {
  const old = await loadVersion(against, draft.tenant);
  const tenant = options.tenant ?? old.document.tenant_id ?? draft.document.tenant_id;
  const replay = new FileReplay(old, draft, tenant, taskTtlSeconds(process.env));
  await withProgress(replay.tally, () => feedFromFile(replay, file));
  const report = replay.tally.report(old.observing && !draft.observing);
  if (report.replayed + report.skipped === 0) warn(`${quote(file)} holds no call`);
  return report;
}

function examples({ decision_ids = [], lines = [] }: ReplayChange | NotJudged): string {
  return [...decision_ids, ...lines.map((line) => `line ${line}`)].join(", ");
}

function changeLines(changes: ReplayChange[]): string[] {
  if (changes.length === 0) return [];
  const rows = changes.map((change): Cell[] => [
    String(change.count),
    change.tool,
    { text: change.from, style: DECISION_STYLES[change.from] },
    { text: change.to, style: DECISION_STYLES[change.to] },
    change.error && change.error.code !== change.rule ? `${change.rule} (${change.error.code})` : change.rule,
    examples(change),
  ]);
  const errors = changes.flatMap(({ tool, error }) => (error ? [[tool, `${error.code}: ${error.message}`]] : []));
  return [
    ...table([["CALLS", "TOOL", "FROM", "TO", "RULE", "EXAMPLES"], ...rows]),
    "",
    ...(errors.length > 0 ? [...table(errors), ""] : []),
  ];
}

function reportLines({ replayed, skipped, changes, stops, not_judged = [] }: ReplayReport): string[] {
  const total = (groups: ReplayChange[]): number => groups.reduce((sum, { count }) => sum + count, 0);
  const skippedRows = not_judged.map((group) => [String(group.count), `not judged: ${group.message}`, examples(group)]);
  const outcome = stops
    ? `${total(stops)} will stop running, and the policy's own decision would change for ${total(changes)}`
    : `${total(changes)} would change`;
  const unknown = skipped > 0 ? ` ${skipped} more could not be judged.` : "";
  return [
    ...changeLines(changes),
    ...(stops?.length ? ["The draft ends observing, so these calls will stop running:", ...changeLines(stops)] : []),
    ...(skipped > 0 ? [...table(skippedRows), ""] : []),
    `Replayed ${plural(replayed, "call")}: ${outcome}.${unknown}`,
  ];
}

async function replay(path: string, options: Options): Promise<void> {
  const { file, against } = options;
  if (file !== undefined && !against)
    throw badInput("`--file` needs `--against`: the policy to compare the draft with");
  if (against !== undefined && !file)
    throw badInput("`--against` needs `--file`; recorded calls are compared with their own decisions");
  if ([path, file, against].filter((one) => one === "-").length > 1) throw badInput("Only one input can be `-`");
  const draft = await loadVersion(path, options.tenant ?? stemOf(path));
  const report =
    file && against ? await replayFile(draft, file, against, options) : await replayRecorded(draft, options);
  const isUnchanged = report.replayed > 0 && report.skipped === 0 && report.changes.length === 0;
  if (options.failOnChange && !isUnchanged) process.exitCode = EXIT_FAILED_CHECK;
  if (options.json) printJson(report);
  else print(reportLines(report).join("\n"));
}

export function addReplay(program: Command): void {
  withServiceUrl(program.command("replay"))
    .description("show which past calls a draft would have decided differently")
    .argument("<draft>", "a policy file; - reads standard input")
    .option("--tenant <tenant>", "whose calls; by default the draft's tenant")
    .addOption(timeOption("--since", "only from this time on").conflicts("file"))
    .option("--file <file>", "take JSON lines of /decide requests, and not a service's; - reads standard input")
    .option("--against <policy>", "with --file, the policy to compare with")
    .option("--fail-on-change", "exit with 1 if a decision changes, a call cannot be judged, or there is no call")
    .option("--json", "print JSON")
    .action(replay);
}
