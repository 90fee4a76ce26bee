import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { Counter, Gauge, type Registry } from "prom-client";
import type { DecisionReply } from "../api/decisions.js";
import type { KeySet, VerifyReply } from "../api/tokens.js";
import type { Outcome } from "../engine/ruling.js";
import { Audit } from "../store/audit/audit.js";
import { openDatabase } from "../store/database.js";
import { PolicyStore } from "../store/policies.js";
import { sweep } from "../store/sweep.js";
import { Outbox } from "../store/webhooks.js";
import { Approvals } from "./approvals/approvals.js";
import { CauseQueue } from "./audit/cause-queue.js";
import { type Commit, createCommit } from "./decisions/commit.js";
import { Recorder } from "./recorder.js";
import { type Settings, unusableDatabase } from "./settings.js";
import { Tasks } from "./tasks/tasks.js";
import { openKeyring, readSigningKey } from "./tokens/keyring.js";
import { signToken, type TokenCheck, verifyToken } from "./tokens/tokens.js";
import type { Workers } from "./workers/pool.js";

/** How often the signing key is renewed, expired state is swept, and the audit's heads are logged. */
const UPKEEP_MS = 60_000;
/** How often a replica looks for revoked signing keys. */
const KEY_REFRESH_MS = 1000;

/** The parts of the service that use the database. */
export interface State {
  commit: Commit;
  verify(check: TokenCheck): Promise<VerifyReply>;
  sign(outcome: Outcome, reply: DecisionReply, now: number): string;
  keySet(): Promise<KeySet>;
  approvals: Approvals;
  tasks: Tasks;
  audit: Pick<Audit, "add" | "find" | "search" | "summarize">;
  requests: Pick<Recorder, "add" | "list">;
  policies: PolicyStore;
  outbox: Outbox;
  close(): Promise<void>;
}

interface Options {
  settings: Settings;
  logger: Logger;
  registry: Registry;
  workers: Workers;
}

/** Runs the task after `waitMs`, then every `everyMs`. The database reports its own failures, and the next round tries again. */
export async function repeat(
  task: () => Promise<void>,
  stop: AbortSignal,
  waitMs = 0,
  everyMs = UPKEEP_MS,
): Promise<void> {
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal: stop, ref: false }).catch(() => {});
  if (waitMs > 0) await pause(waitMs);
  while (!stop.aborted) {
    await task().catch(() => {});
    await pause(everyMs);
  }
}

export async function openState({ settings, logger, registry, workers }: Options): Promise<State> {
  const registers = [registry];
  const up = new Gauge({
    name: "shield_store_up",
    help: "0 from a failure of the database until a write works",
    registers,
  });
  const dropped = new Counter({
    name: "shield_audit_records_dropped_total",
    help: "Audit records dropped because the queue was full",
    registers,
  });
  const droppedRequests = new Counter({
    name: "shield_recorded_requests_dropped_total",
    help: "Requests that were not kept for a replay",
    labelNames: ["tenant"],
    registers,
  });
  function onHealth(failure: string | undefined): void {
    up.set(failure ? 0 : 1);
    if (failure) logger.error({ cause: failure }, "database unavailable; requests that need it get 503");
    else logger.info("database available again");
  }

  const fileKey = settings.SHIELD_SIGNING_KEY_FILE ? readSigningKey(settings.SHIELD_SIGNING_KEY_FILE) : undefined;
  const database = await openDatabase(settings.SHIELD_DATABASE_URL, onHealth).catch(unusableDatabase);
  const keyring = await openKeyring(database, fileKey, logger).catch((error: unknown) =>
    database.close().then(() => unusableDatabase(error)),
  );
  const audit = new Audit(database, logger, () => dropped.inc());
  const causes = new CauseQueue(workers, audit);
  const policies = new PolicyStore(database, audit);
  const tasks = new Tasks(database, settings.SHIELD_TASK_TTL_SECONDS);
  const requests = new Recorder(database, (tenant) => droppedRequests.inc({ tenant }));
  up.set(1);
  new Gauge({
    name: "shield_audit_records_queued",
    help: "Audit records that wait to be written",
    registers,
    collect() {
      this.set(audit.queued);
    },
  });

  const closing = new AbortController();
  // The key was just renewed. Renewing it again during a slow start could time out and look like an outage.
  void repeat(() => keyring.renew(), closing.signal, UPKEEP_MS);
  void repeat(() => keyring.refresh(), closing.signal, KEY_REFRESH_MS, KEY_REFRESH_MS);
  void repeat(() => audit.logHeads(), closing.signal, UPKEEP_MS);
  void repeat(() => audit.tally(), closing.signal, UPKEEP_MS, 1000);
  const given = {
    auditDays: settings.SHIELD_AUDIT_RETENTION_DAYS,
    requestDays: settings.SHIELD_REQUEST_RETENTION_DAYS,
  };
  void repeat(() => sweep(database, { logger, given, now: Date.now(), stop: closing.signal }), closing.signal);

  return {
    commit: createCommit(settings, database, audit, causes, policies, keyring),
    verify: (check) => verifyToken({ database, audit, policies, keyring, tasks, workers }, check),
    sign: (outcome, reply, now) => signToken(keyring, settings, outcome, reply, now),
    keySet: keyring.keySet,
    approvals: new Approvals(database, audit, tasks),
    tasks,
    audit,
    requests,
    policies,
    outbox: new Outbox(database),
    async close() {
      closing.abort();
      causes.flush();
      const [lostRequests] = await Promise.all([requests.close(), audit.close(), keyring.renew().catch(() => {})]);
      if (lostRequests > 0) logger.error({ requests: lostRequests }, "recorded requests lost at shutdown");
      await database.close();
    },
  };
}
