import type { Command } from "commander";
import { quote } from "../base/text.js";
import { timeText } from "../base/times.js";
import { existingDatabaseUrl, unusableDatabase } from "../service/settings.js";
import { openDatabase, START_TIMEOUT_MS } from "../store/database.js";
import type { QueryRunner } from "../store/driver.js";
import { publicKeys, revokedKeys, revokeKey } from "../store/tokens.js";
import { badInput, print, printJson, table } from "./output.js";

/** Runs one transaction on the service's database. */
async function inDatabase<Result>(work: (db: QueryRunner) => Promise<Result>): Promise<Result> {
  const database = await openDatabase(existingDatabaseUrl(process.env)).catch(unusableDatabase);
  return database
    .write(work, START_TIMEOUT_MS)
    .catch(unusableDatabase)
    .finally(() => database.close());
}

async function list({ json }: { json?: boolean }): Promise<void> {
  const keys = await inDatabase(async (db) => [
    ...(await publicKeys(db, Date.now())).map(({ kid, is_stored, needed_until }) => ({
      kid,
      private_key_in: is_stored ? "database" : "replicas",
      accepted_until: timeText(needed_until),
      revoked_at: null,
    })),
    ...(await revokedKeys(db)).map(({ kid, revoked_at }) => ({
      kid,
      private_key_in: null,
      accepted_until: null,
      revoked_at: timeText(revoked_at),
    })),
  ]);
  if (json) return printJson({ signing_keys: keys });
  const rows = keys.map((key) => Object.values(key).map((value) => value ?? "-"));
  print(...table([["KID", "PRIVATE KEY IN", "ACCEPTED UNTIL", "REVOKED"], ...rows]));
}

async function revoke(given: string): Promise<void> {
  const kid = given.trim();
  if (!(await inDatabase((db) => revokeKey(db, kid, Date.now())))) {
    throw badInput(`The database has no signing key ${quote(kid)}; \`shield-pdp signing-keys list\` shows them`);
  }
  print(`Revoked ${quote(kid)}. If SHIELD_SIGNING_KEY_FILE holds this key, replace the file before the next restart.`);
}

export function addSigningKeys(program: Command): void {
  const command = program
    .command("signing-keys")
    .description("manage the keys that sign tokens")
    .addHelpText("after", "\nSet SHIELD_DATABASE_URL as it is set for the service.");
  command
    .command("list")
    .description("show the accepted and the revoked keys")
    .option("--json", "print JSON")
    .action(list);
  command
    .command("revoke")
    .description("make every replica refuse a key's tokens and stop signing with it, for good")
    .argument("<kid>", "the key's id, as in a token's header")
    // A `kid` can start with a dash.
    .allowUnknownOption()
    .action(revoke);
}
