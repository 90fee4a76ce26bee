// Where the proxy and the hook get their decisions: from a policy file's background service, or from one at a URL.

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { faultText, messageOf, ShieldError } from "../base/errors.js";
import { watchFiles } from "../base/files.js";
import { quote, shellWord } from "../base/text.js";
import type { ShieldClient } from "../client/client.js";
import type { DecisionService } from "../client/guard/options.js";
import { connectTo, LocalConnection } from "./connection.js";
import type { LocalStatus, Place } from "./local/place.js";

/** How often a service at a URL is asked, while someone listens for a change. */
const POLL_MS = 2000;

export type BackendOptions =
  | { policy: string; tenant?: string | undefined; env: NodeJS.ProcessEnv }
  | { url: string; key?: string | undefined; tenant?: string | undefined };

/** The guard's calls, and the question behind a filtered list of tools. One that fails throws a `ServiceError`. */
export type EnforcementService = DecisionService & Pick<ShieldClient, "usableTools">;

interface PolicyListener {
  changed(): void;
  /** Takes what the owner of a policy file must hear of. A service at a URL has its own log for that. */
  logger: Record<"warn" | "error", (fields: object, message: string) => void>;
}

/** One tenant of a service. */
export interface Backend {
  service: EnforcementService;
  tenant: string;
  /** Only for a policy file. The sentences are for the user, about a call that waits for an approver or a failed check. */
  local?: { place: Place; howToApprove: string; howToMend: string };
  /** Tells the listener of each change of the tenant's policy, until `close`. It keeps no process alive. */
  watchPolicy(listener: PolicyListener): void;
  close(): void;
}

/** With a tenant it sends no request, so the service may be away at the start. */
async function openRemote(url: string, key: string | undefined, given: string | undefined): Promise<Backend> {
  const service = connectTo(url, key);
  const tenant = given ?? (await service.whoami()).tenant;
  if (given === undefined && tenant === "*") {
    throw new ShieldError("invalid_setting", "Give `--tenant`, or a `SHIELD_KEY` that is for one tenant");
  }
  const closing = new AbortController();
  const { signal } = closing;

  async function poll({ changed }: PolicyListener): Promise<void> {
    // The calls that fail for the same cause as a poll report it.
    const read = () => service.usableTools({ tenant, role: null, tools: [] }, { signal }).catch(() => undefined);
    let known = await read();
    while (await sleep(POLL_MS, true, { signal, ref: false }).catch(() => false)) {
      const latest = (await read()) ?? known;
      if (latest?.policy_version !== known?.policy_version) changed();
      known = latest;
    }
  }
  return { service, tenant, watchPolicy: (listener) => void poll(listener), close: () => closing.abort() };
}

/** Asks the service only when the file has changed, so that an idle service can end. Returns the function that stops it. */
function watchFile(connection: LocalConnection, first: LocalStatus, { changed, logger }: PolicyListener): () => void {
  const { policy } = connection.place;
  let known = first.policy_version;
  for (const warning of first.warnings) logger.warn({}, warning);

  async function check(): Promise<void> {
    try {
      if (!existsSync(policy)) throw new Error("the policy file is gone");
      const { tenant, policy_version, faults, warnings } = await connection.status();
      if (tenant !== first.tenant) throw new Error("the policy file names another tenant");
      const errors = faults.map(faultText);
      if (errors.length > 0) logger.error({ errors }, "policy not loaded; the last good one stays in force");
      if (policy_version === known) return;
      known = policy_version;
      for (const warning of warnings) logger.warn({}, warning);
      changed();
    } catch (error) {
      const errors = error instanceof ShieldError ? error.faults.map(faultText) : undefined;
      logger.error({ errors }, `${messageOf(error)}; no call runs`);
    }
  }
  let checks = Promise.resolve();
  return watchFiles([policy], () => {
    checks = checks.then(check);
    return true;
  });
}

async function openLocal(file: string, expected: string | undefined, env: NodeJS.ProcessEnv): Promise<Backend> {
  const connection = await LocalConnection.to(file, env);
  const status = await connection.status();
  const { tenant, faults } = status;
  if (faults.length > 0) throw new ShieldError("invalid_policy", "A policy is not valid", faults);
  if (expected !== undefined && expected !== tenant) {
    throw new ShieldError(
      "unknown_tenant",
      `${quote(file)} is the policy of ${quote(tenant)}, not of ${quote(expected)}`,
    );
  }
  const { place } = connection;
  // The setting's value may hold a password.
  const database = place.env.SHIELD_DATABASE_URL ? ", with the same SHIELD_DATABASE_URL," : "";
  const run = `the user runs this${database} in a terminal of their own: shield-pdp console --policy ${shellWord(place.policy)}`;
  let stopWatching: (() => void) | undefined;
  return {
    service: connection.client("gatewayKey"),
    tenant,
    local: { place, howToApprove: `To answer it, ${run}`, howToMend: `To see why, ${run}` },
    watchPolicy(listener) {
      stopWatching = watchFile(connection, status, listener);
    },
    close: () => stopWatching?.(),
  };
}

/** Throws if the set-up is wrong, or the policy file is broken. */
export function openBackend(options: BackendOptions): Promise<Backend> {
  return "policy" in options
    ? openLocal(options.policy, options.tenant, options.env)
    : openRemote(options.url, options.key, options.tenant);
}
