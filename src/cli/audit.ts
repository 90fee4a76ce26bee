import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import type { Command } from "commander";
import { ShieldError } from "../base/errors.js";
import { fileErrorText } from "../base/files.js";
import { plural, printable, printableJson, quote, shellWord } from "../base/text.js";
import { LocalConnection } from "../enforce/connection.js";
import { existingDatabaseUrl, unusableDatabase } from "../service/settings.js";
import { exportAudit } from "../store/audit/export.js";
import { HEAD_MESSAGE, HeadCollector, type LoggedHeads } from "../store/audit/heads.js";
import { type Findings, type Report, secondText, verifyAudit } from "../store/audit/verify.js";
import { openReadOnly, type ReadOnlyDatabase } from "../store/read-only.js";
import { badInput, cannotRead, EXIT_FAILED_CHECK, print } from "./output.js";

interface VerifyFlags {
  policy?: string;
  heads?: string[];
  retentionDays?: string;
}

const POLICY_OPTION = ["--policy <file>", "read the audit of the hooks and proxies that were given this file"] as const;

async function databaseUrl(policy: string | undefined): Promise<string> {
  if (policy === undefined || process.env.SHIELD_DATABASE_URL?.trim()) return existingDatabaseUrl(process.env);
  const { place } = await LocalConnection.to(policy, process.env);
  return existingDatabaseUrl({ SHIELD_DATABASE_URL: place.databaseFile });
}

async function withDatabase<Result>(
  policy: string | undefined,
  work: (database: ReadOnlyDatabase) => Promise<Result>,
): Promise<Result> {
  let database: ReadOnlyDatabase | undefined;
  try {
    database = await openReadOnly(await databaseUrl(policy));
    return await work(database);
  } catch (error) {
    if (error instanceof ShieldError) throw error;
    return unusableDatabase(error);
  } finally {
    await database?.close();
  }
}

async function readHeads(files: string[], retentionDays: string | undefined): Promise<LoggedHeads> {
  if (retentionDays !== undefined && !/^[1-9]\d*$/.test(retentionDays.trim())) {
    throw badInput("`--retention-days` expects a whole number from 1 up");
  }
  const collector = new HeadCollector();
  for (const file of files) {
    let hasHead = false;
    try {
      const input = file === "-" ? process.stdin : createReadStream(file);
      for await (const line of createInterface({ input })) if (collector.add(line)) hasHead = true;
    } catch (error) {
      throw cannotRead(file, error);
    }
    if (hasHead) continue;
    const advice = "the service logs them each minute at the level `info`, and the file must be uncompressed UTF-8";
    throw badInput(`${quote(file)} has no line ${quote(HEAD_MESSAGE)}; ${advice}`);
  }
  return collector.result(Date.now(), Number(retentionDays ?? Infinity));
}

function printFindings(label: string, { earliest, count }: Findings): void {
  print(...earliest.map(({ message }) => `${label}: ${printable(message)}`));
  if (count > earliest.length) print(`and ${plural(count - earliest.length, `more ${label}`)}`);
}

function printReport({ faults, gaps, chained, unchained, chains, sweptBefore }: Report, logged?: LoggedHeads): void {
  printFindings("fault", faults);
  printFindings("gap", gaps);
  if (unchained > 0) print(`unchained: ${plural(unchained, "record")} of the first release, which no hash covers`);
  if (sweptBefore > 0) print(`retention: the records before ${secondText(sweptBefore)} have expired`);
  const against = logged ? `, against ${plural(logged.heads.length, "logged head")}` : "";
  const checked = `Checked ${plural(chained, "record")} in ${plural(chains, "chain")}${against}`;
  print(`${checked}: ${faults.count === 0 ? "no faults" : plural(faults.count, "fault")}.`);
  if (!logged && chains > 0) print("Add `--heads LOGFILE` to catch a chain that was cut short or rewritten whole.");
}

async function verify(flags: VerifyFlags): Promise<void> {
  // The log is read first, so that none of its heads is newer than the snapshot.
  const logged = flags.heads && (await readHeads(flags.heads, flags.retentionDays));
  const report = await withDatabase(flags.policy, ({ snapshot }) =>
    snapshot((session) => verifyAudit(session, logged)),
  );
  printReport(report, logged);
  if (report.faults.count > 0) process.exitCode = EXIT_FAILED_CHECK;
}

/** Resolves once the lines are written, so that a slow reader slows the export and no cursor gets ahead of the output. */
function writeLines(records: object[]): Promise<void> {
  const text = printableJson(records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) => {
      if (error) reject(badInput(`The export stopped early, and has no cursor: ${fileErrorText(error)}`));
      else resolve();
    });
  });
}

async function exportRecords({ cursor, policy }: { cursor?: string; policy?: string }): Promise<void> {
  const next = await withDatabase(policy, (database) => exportAudit(database, cursor, writeLines));
  const source = policy === undefined ? "" : ` --policy ${shellWord(policy)}`;
  process.stderr.write(`To resume from here: shield-pdp audit export${source} --cursor ${next}\n`);
}

export function addAudit(program: Command): void {
  const command = program
    .command("audit")
    .description("check or export the audit, without changing the database")
    .addHelpText("after", "\nSet SHIELD_DATABASE_URL as it is set for the service, or give --policy.");
  command
    .command("verify")
    .description("name the records that were changed, removed or inserted")
    .option("--heads <logfile...>", "the service's logs, or - for standard input, to compare the chains with")
    .option("--retention-days <days>", "with --heads: a shorter retention that was in force before those logs")
    .option(...POLICY_OPTION)
    .action(verify);
  command
    .command("export")
    .description("print the records as JSON lines, oldest first, and a cursor on standard error")
    .option("--cursor <cursor>", "print only what was stored since the export that gave this cursor")
    .option(...POLICY_OPTION)
    .action(exportRecords);
}
