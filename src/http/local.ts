// The app as a policy file's background service runs it: with two keys of its own, and no delay after an edit.
import { ALL_TENANTS } from "../api/operations.js";
import type { AuthFile, Key } from "../auth/auth-file.js";
import { hashKey, newKey } from "../auth/operator-key.js";
import { faultText, ShieldError } from "../base/errors.js";
import { quote } from "../base/text.js";
import type { Service } from "../service/service.js";
import type { Tenant } from "../sources/source.js";
import { unavailable } from "../store/database.js";
import { DatabaseFailure } from "../store/driver.js";
import { bearerOf, operatorRights } from "./access.js";
import { buildApp } from "./app.js";
import type { App } from "./plugin.js";

const GATEWAY: Key = { id: "in-process", name: "in-process", tenant: ALL_TENANTS, scopes: ["decide"] };
const MAX_WARNINGS = 20;

interface LocalApp {
  app: App;
  keys: { gatewayKey: string; operatorKey: string };
  /** When the last request came. A wait for an approver asks again twice a minute. */
  activity: { lastAt: number };
}

/** `notices` are for the file's owner, and are reported with the policy's warnings. */
export async function buildLocalApp(service: Service, file: string, notices: string[]): Promise<LocalApp> {
  const keys = { gatewayKey: newKey(), operatorKey: newKey() };
  const byHash = new Map([
    [hashKey(keys.gatewayKey), GATEWAY],
    [hashKey(keys.operatorKey), operatorRights()],
  ]);
  const auth: AuthFile = {
    keyFor: (bearer) => byHash.get(hashKey(bearer)),
    issuers: () => [],
    webhooks: () => [],
    onChange() {},
    close() {},
  };
  Object.assign(service, { auth, operator: undefined, hasFewCallers: true });
  const activity = { lastAt: Date.now() };

  const app = await buildApp(service, (app) => {
    app.addHook("onRequest", async () => {
      activity.lastAt = Date.now();
      if (await service.policies.refresh?.()) return;
      throw new ShieldError("unknown_tenant", `The policy file ${quote(file)} is gone`);
    });
    // Nobody watches this service's log, and its one user is the person who must mend the fault.
    app.addHook("onError", async (_request, _reply, error) => {
      const { cause } = error;
      if (!(cause instanceof DatabaseFailure)) return;
      // The calls of one transaction share their error, so the message is not added to.
      error.message = `${unavailable().message}: ${cause.message}`;
      if (cause.condition === "lost") service.stopping.abort();
    });
    app.get("/local/status", { schema: { hide: true } }, (request) => {
      if (!auth.keyFor(bearerOf(request) ?? "")) throw new ShieldError("unauthorized", "The key is not known");
      const [{ name, errors, loaded }] = [...service.policies.tenants().values()] as [Tenant];
      const observing = loaded?.policy.observing ? ["observing: this tenant is not protected"] : [];
      const warnings = [...notices, ...observing, ...(loaded?.warnings ?? []).slice(0, MAX_WARNINGS).map(faultText)];
      return { tenant: name, policy_version: loaded?.policy.version, faults: errors, warnings };
    });
  });
  return { app, keys, activity };
}
