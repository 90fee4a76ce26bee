import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { type AuthFile, watchAuthFile } from "../auth/auth-file.js";
import { OperatorKey } from "../auth/operator-key.js";
import { faultText } from "../base/errors.js";
import type { PolicySource } from "../sources/source.js";
import { Judge } from "./judge/judge.js";
import { openPolicySource } from "./policies/source.js";
import type { Settings } from "./settings.js";
import { openState, type State } from "./state.js";
import type { Log } from "./telemetry/log.js";
import { createTelemetry, type Telemetry } from "./telemetry/telemetry.js";
import { Workers } from "./workers/pool.js";

const MAX_RUNNING_CALLS = 20_000;

/** Everything that a running service holds, apart from HTTP. */
export interface Service {
  settings: Settings;
  logger: Logger;
  telemetry: Telemetry;
  workers: Workers;
  state: State;
  policies: PolicySource;
  /** Undefined when `SHIELD_AUTH_FILE` is unset. */
  auth: AuthFile | undefined;
  /** Undefined when there is an auth file. */
  operator: OperatorKey | undefined;
  /** Undefined when `SHIELD_JUDGE_URL` is unset. */
  judge: Judge | undefined;
  /** Set for a policy file's background service, which gains nothing from a worker thread for each small result. */
  hasFewCallers?: boolean;
  /** The `max_items` of the calls that `/guard/before` has lately allowed, by digest. Once a call has run, other rules may fit it. */
  allowedItems: LRUCache<string, number>;
  /** Aborted when shutdown begins, so that long waits end early. */
  stopping: AbortController;
  close(): Promise<void>;
}

function openAuth(file: string, logger: Logger): AuthFile {
  return watchAuthFile(file, (keys, errors) => {
    if (errors.length === 0) logger.info({ keys }, "auth file loaded");
    else logger.error({ errors: errors.map(faultText) }, "auth file not loaded; nobody gets in until it is mended");
  });
}

/** With `policyFile`, that file is served in place of `SHIELD_POLICY_DIR`. */
export async function openService(settings: Settings, log: Log, policyFile?: string): Promise<Service> {
  const { logger } = log;
  const telemetry = createTelemetry(log, () => policies.tenants().values());
  const workers = new Workers();
  const state = await openState({ settings, logger, registry: telemetry.registry, workers });
  const policies: PolicySource = await openPolicySource({
    settings,
    logger,
    telemetry,
    workers,
    state,
    policyFile,
  }).catch(async (error: unknown) => {
    await Promise.all([workers.close(), state.close()]);
    throw error;
  });
  const auth = settings.SHIELD_AUTH_FILE ? openAuth(settings.SHIELD_AUTH_FILE, logger) : undefined;
  const operator = auth ? undefined : new OperatorKey();
  const { SHIELD_JUDGE_URL: url, SHIELD_JUDGE_MODEL: model } = settings;
  const judge =
    url && model ? new Judge({ settings, logger, registry: telemetry.registry, workers }, url, model) : undefined;

  async function close(): Promise<void> {
    policies.close();
    auth?.close();
    // The audit's last records may need a worker.
    await Promise.all([state.close().finally(() => workers.close()), judge?.close()]);
  }
  return {
    settings,
    logger,
    telemetry,
    workers,
    state,
    policies,
    auth,
    operator,
    judge,
    allowedItems: new LRUCache({ maxSize: MAX_RUNNING_CALLS, sizeCalculation: () => 1 }),
    stopping: new AbortController(),
    close,
  };
}
