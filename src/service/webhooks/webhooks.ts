// Follows the auth file's webhooks: keeps them listed in the database, and has their events sent.

import { z } from "zod";
import { ALL_TENANTS } from "../../api/operations.js";
import { type AuthFile, SECRET_PREFIX, type Webhook } from "../../auth/auth-file.js";
import { uniqueBy } from "../../base/collections.js";
import { type Fault, faultText, ShieldError } from "../../base/errors.js";
import { isLoopback, quote } from "../../base/text.js";
import { START_TIMEOUT_MS } from "../../store/database.js";
import type { Service } from "../service.js";
import { publicBaseUrl, unusableDatabase } from "../settings.js";
import { repeat } from "../state.js";
import { Deliveries, GIVE_UP_MS, type Target } from "./deliveries.js";

const POLL_MS = 250;
/** A listing lasts `GIVE_UP_MS` and is renewed this often, so a webhook that no replica has any more drops off the list. */
const RENEW_MS = 60_000;
const MIN_SECRET_BYTES = 16;

/** The key that signs a webhook's requests, or why there is none. A Slack webhook may have neither. */
function readSecret({ secret_env: name }: Webhook, env: NodeJS.ProcessEnv): { key?: Buffer; fault?: string } {
  if (name === undefined) return {};
  const secret = env[name]?.trim();
  if (!secret) return { fault: `the variable ${quote(name)} is not set` };
  const encoded = secret.startsWith(SECRET_PREFIX) ? secret.slice(SECRET_PREFIX.length) : secret;
  const key = Buffer.from(encoded, "base64");
  if (z.base64().safeParse(encoded).success && key.length >= MIN_SECRET_BYTES) return { key };
  return { fault: `${quote(name)} must hold \`${SECRET_PREFIX}\` and the base64 of ${MIN_SECRET_BYTES} bytes or more` };
}

export class Webhooks {
  readonly #service: Service;
  readonly #auth: AuthFile;
  readonly #env: NodeJS.ProcessEnv;
  readonly #deliveries: Deliveries;
  readonly #closing = new AbortController();
  /** Those of the last good auth file. */
  #targets: Target[] = [];
  #listedIds: string[] = [];
  #listing: Promise<void> = Promise.resolve();
  #renewAt = 0;

  constructor(service: Service, auth: AuthFile, env: NodeJS.ProcessEnv) {
    this.#service = service;
    this.#auth = auth;
    this.#env = env;
    this.#deliveries = new Deliveries(service.state.outbox, service.logger, service.telemetry.registry);
  }

  /** Call it before the first request, so that no approval is missed. Throws if a secret is missing or malformed. */
  async open(): Promise<void> {
    const faults = this.#load();
    if (faults.length > 0) throw new ShieldError("invalid_setting", "A webhook's secret is not valid", faults);
    this.#auth.onChange(() => this.#reload());
    await this.#list(START_TIMEOUT_MS).catch(unusableDatabase);
  }

  /** Starts sending. */
  start(listeningUrl: string): void {
    const { settings } = this.#service;
    // The address that the service listens on is known to work only if it is on loopback.
    this.#deliveries.serviceUrl =
      publicBaseUrl(settings) ?? (isLoopback(settings.SHIELD_HOST) ? listeningUrl : undefined);
    const poll = async (): Promise<void> => {
      // The database logs its own failures, and a listing that failed is tried again on the next round.
      if (Date.now() >= this.#renewAt) await this.#list().catch(() => {});
      await this.#deliveries.sendDue();
    };
    void repeat(poll, this.#closing.signal, 0, POLL_MS);
  }

  close(): Promise<void> {
    this.#closing.abort();
    this.#auth.onChange(() => {});
    return this.#deliveries.close();
  }

  /** While the file is broken, events are queued and not sent, since the edit may have been meant to remove an address. */
  #load(): Fault[] {
    const { logger, settings, policies } = this.#service;
    const targets = this.#auth.webhooks()?.map((webhook) => ({ ...webhook, ...readSecret(webhook, this.#env) }));
    if (targets) this.#targets = uniqueBy(targets, ({ id }) => id);
    this.#deliveries.setTargets(targets ? this.#targets : []);
    if (!targets?.length) return [];
    logger.info({ webhooks: targets.map(({ id, tenant, format }) => ({ id, tenant, format })) }, "webhooks loaded");
    if (!settings.SHIELD_PUBLIC_URL) logger.warn("set SHIELD_PUBLIC_URL for webhooks' links to work on other machines");
    for (const { id, tenant } of targets) {
      if (tenant === ALL_TENANTS || policies.tenants().has(tenant)) continue;
      logger.warn({ webhook: id, tenant }, "a webhook names a tenant that has no policy here");
    }
    return targets.flatMap(({ fault }, index) =>
      fault ? [{ file: settings.SHIELD_AUTH_FILE, path: `webhooks[${index}].secret_env`, message: fault }] : [],
    );
  }

  /** A process cannot be given a new variable, so a missing secret must not lock callers out as a broken file does. */
  #reload(): void {
    const errors = this.#load().map(faultText);
    if (errors.length > 0) {
      this.#service.logger.error({ errors }, "a webhook's secret is not valid; its events wait for a restart");
    }
    this.#list().catch(() => {});
  }

  /** Listings run one at a time, so that a slow one cannot undo a later one. */
  #list(timeoutMs?: number): Promise<void> {
    const write = async (): Promise<void> => {
      this.#renewAt = 0;
      const rows = this.#targets.map(({ id, tenant }) => ({ id, tenant, needed_until: Date.now() + GIVE_UP_MS }));
      const removedIds = this.#listedIds.filter((id) => !rows.some((row) => row.id === id));
      if (rows.length + removedIds.length > 0) await this.#service.state.outbox.register(rows, removedIds, timeoutMs);
      this.#listedIds = rows.map(({ id }) => id);
      this.#renewAt = Date.now() + RENEW_MS;
    };
    this.#listing = this.#listing.then(write, write);
    return this.#listing;
  }
}
