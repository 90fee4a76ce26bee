import type { Logger } from "pino";
import { isLarge } from "../../base/large.js";
import { checkPolicy, checkStoredPolicy } from "../../policy/check.js";
import { DatabaseSource } from "../../sources/database.js";
import { openFileSource } from "../../sources/files.js";
import type { PolicySource } from "../../sources/source.js";
import type { Settings } from "../settings.js";
import type { State } from "../state.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Workers } from "../workers/pool.js";

const queue = "policy check";

interface Dependencies {
  settings: Settings;
  logger: Logger;
  telemetry: Telemetry;
  workers: Workers;
  state: State;
  /** The one policy file to serve, in place of the folder. */
  policyFile?: string | undefined;
}

function openFiles({ settings, telemetry, workers, state, policyFile }: Dependencies): Promise<PolicySource> {
  return openFileSource({
    folder: settings.SHIELD_POLICY_DIR,
    file: policyFile,
    wildcards: settings.SHIELD_WILDCARD_ROLE_POLICY,
    check: (text) =>
      isLarge(text.source.length, "evaluatedBytes")
        ? workers.run("checkPolicy", text, { tenant: text.name, queue })
        : checkPolicy(text),
    events: {
      loaded(loaded) {
        telemetry.loaded(loaded);
        state.policies.addFileChange(loaded.policy.tenant, loaded.policy);
      },
      removed(tenant) {
        telemetry.removed(tenant);
        state.policies.addFileChange(tenant, undefined);
      },
      failed: telemetry.failed,
    },
  });
}

async function openSaved({ settings, logger, telemetry, workers, state }: Dependencies): Promise<PolicySource> {
  let started = false;
  const source = new DatabaseSource({
    store: state.policies,
    maxStaleMs: settings.SHIELD_POLICY_MAX_STALE_SECONDS * 1000,
    events: telemetry,
    check(tenant, canonical) {
      const stored = { tenant, canonical, wildcards: settings.SHIELD_WILDCARD_ROLE_POLICY };
      // During start-up, a check on the main thread delays no decision.
      return started && isLarge(canonical.length, "evaluatedBytes")
        ? workers.run("checkStoredPolicy", stored, { tenant, queue })
        : checkStoredPolicy(stored);
    },
  });
  // Read first, so that a policy which is saved during the start is not waited for.
  const earlier = await state.policies.tenantsInHistory();
  await source.start();
  started = true;
  if (source.tenants().size > 0) return source;

  // With no policy saved, the earlier tenants came from files. Their callers must not be told that they are unknown.
  for (const tenant of earlier) source.awaited.add(tenant);
  logger.warn("the database holds no policy; save one with `PUT /policies/{tenant}` or `shield-pdp policies push`");
  if (earlier.length > 0) logger.error({ tenants: earlier }, "not ready until these tenants' policy files are pushed");
  return source;
}

export function openPolicySource(dependencies: Dependencies): Promise<PolicySource> {
  return dependencies.settings.SHIELD_POLICY_SOURCE === "database" ? openSaved(dependencies) : openFiles(dependencies);
}
