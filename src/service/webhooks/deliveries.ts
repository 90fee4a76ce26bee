import { createHmac } from "node:crypto";
import { setMaxListeners } from "node:events";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Logger } from "pino";
import { Counter, type Registry } from "prom-client";
import { ApprovalEvent } from "../../api/approvals.js";
import type { Webhook } from "../../auth/auth-file.js";
import { messageOf, ShieldError } from "../../base/errors.js";
import { timeOfId } from "../../base/ids.js";
import { VERSION } from "../../base/package.js";
import { timeText } from "../../base/times.js";
import type { Delivery, Outbox } from "../../store/webhooks.js";
import { storedRoles } from "../audit-records.js";
import { slackMessage } from "./slack.js";

/** An event that has not been delivered this long after it happened is dropped. */
export const GIVE_UP_MS = 86_400_000;
const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 600_000;
/** From the start of an attempt to the reply's headers. */
const ATTEMPT_TIMEOUT_MS = 10_000;
/** Long enough to take an event, attempt it and record the result. */
const LEASE_MS = ATTEMPT_TIMEOUT_MS + 5000;
/** A receiver that answers with one of these is overloaded, as Standard Webhooks has it. */
const BUSY_STATUSES = [429, 502, 503, 504];
/** The most requests that a replica has under way to one webhook. */
const MAX_IN_FLIGHT = 8;
/** At shutdown, a request that is under way gets this long, so that a quick receiver is not sent its event twice. */
const SHUTDOWN_GRACE_MS = 1000;
const GONE = "its receiver answered 410 Gone, so remove or change the entry";

/** A webhook with its signing key, or the reason why that could not be read. */
export type Target = Webhook & { key?: Buffer; fault?: string };

type StoredApproval = NonNullable<Delivery["approval"]>;

/** How the approval stopped being pending. An approved one may have been used, or have expired, since. */
function settledStatus({ status, decided_by }: StoredApproval): ApprovalEvent["data"]["status"] {
  if (decided_by === null) return "expired";
  return status === "rejected" ? "rejected" : "approved";
}

/** Describes the approval as it was at the event, so that every attempt sends the same body. */
function describeEvent(delivery: Delivery, approval: StoredApproval, serviceUrl: string | undefined): ApprovalEvent {
  const detail = JSON.parse(approval.detail);
  const state =
    delivery.event === "approval.opened"
      ? { status: "pending", decided_by: null, relayed_by: undefined }
      : { status: settledStatus(approval) };
  // Parsing drops every field that the schema does not list.
  return ApprovalEvent.parse({
    type: delivery.event,
    timestamp: new Date(delivery.occurred_at).toISOString(),
    data: {
      ...approval,
      ...detail,
      ...state,
      roles: storedRoles(detail),
      rule: detail.reason.rule,
      created_at: new Date(timeOfId(approval.id)).toISOString(),
      expires_at: timeText(approval.expires_at),
      console_url: serviceUrl ? `${serviceUrl}/console/approvals/${approval.id}` : null,
    },
  });
}

interface Failure {
  /** It holds no part of the URL or of the reply's body, so it is safe to log. */
  cause: string;
  status?: number;
  retryAfterMs?: number;
}

/** Signs a body as Standard Webhooks specifies. */
function signatureHeaders({ type, data }: ApprovalEvent, body: string, key: Buffer): Record<string, string> {
  // By this id a receiver knows a repeat. The standard allows no full stop in it.
  const id = `msg_${data.id}_${type.replace("approval.", "")}`;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
}

/** `Retry-After` holds seconds or a date. */
function askedWaitMs(header = ""): number | undefined {
  const ms = Number.isNaN(Number(header)) ? Date.parse(header) - Date.now() : Number(header) * 1000;
  return ms > 0 ? Math.ceil(ms) : undefined;
}

/** Resolves to undefined on a 2xx. It follows no redirect and reads no body, so an endless reply costs nothing. */
async function post(target: Target, event: ApprovalEvent, signal: AbortSignal): Promise<Failure | undefined> {
  if (target.fault) return { cause: target.fault };
  const body = JSON.stringify(target.format === "slack" ? slackMessage(event) : event);
  const url = new URL(target.url);
  const send = url.protocol === "https:" ? httpsRequest : httpRequest;
  const headers = {
    "content-type": "application/json",
    "user-agent": `shield-pdp/${VERSION}`,
    ...(target.key && signatureHeaders(event, body, target.key)),
  };
  return new Promise((resolve) => {
    const request = send(url, { method: "POST", headers, signal, agent: false });
    const timer = setTimeout(() => finish({ cause: `no answer in ${ATTEMPT_TIMEOUT_MS} ms` }), ATTEMPT_TIMEOUT_MS);
    function finish(failure?: Failure): void {
      clearTimeout(timer);
      resolve(failure);
      request.destroy();
    }
    request.on("error", ({ code }: NodeJS.ErrnoException) => finish({ cause: code ?? "the request failed" }));
    request.on("response", ({ statusCode: status = 0, headers }) => {
      if (status >= 200 && status < 300) finish();
      else finish({ cause: `status ${status}`, status, retryAfterMs: askedWaitMs(headers["retry-after"]) });
    });
    request.end(body);
  });
}

/** Sends the outbox's events. Each webhook is served on its own, so a slow receiver delays no other. */
export class Deliveries {
  /** Where the events' links lead. */
  serviceUrl: string | undefined;
  readonly #outbox: Outbox;
  readonly #logger: Logger;
  readonly #counters: Record<"delivered" | "failed" | "dropped", Counter>;
  readonly #running = new Map<string, Promise<void>>();
  /** The webhooks that have answered 410, which asks for no more events. */
  readonly #gone = new Set<string>();
  readonly #cutOff = new AbortController();
  #targets: ReadonlyMap<string, Target> = new Map();

  constructor(outbox: Outbox, logger: Logger, registry: Registry) {
    this.#outbox = outbox;
    this.#logger = logger;
    const counter = (name: string, help: string): Counter =>
      new Counter({ name, help, labelNames: ["webhook", "tenant"], registers: [registry] });
    this.#counters = {
      delivered: counter("shield_webhook_deliveries_total", "Events that a webhook accepted"),
      failed: counter("shield_webhook_failures_total", "Attempts to deliver an event that failed"),
      dropped: counter("shield_webhook_events_dropped_total", "Events that were given up on"),
    };
    setMaxListeners(0, this.#cutOff.signal);
  }

  setTargets(targets: Target[]): void {
    this.#targets = new Map(targets.map((target) => [target.id, target]));
    this.#gone.clear();
    // A counter starts at zero, so that an alert on its increase sees the first failure.
    for (const { id, tenant } of targets) {
      for (const counter of Object.values(this.#counters)) counter.inc({ webhook: id, tenant }, 0);
    }
  }

  /** Starts sending to each webhook that has events due, and does not wait for the receivers. */
  async sendDue(): Promise<void> {
    const idle = [...this.#targets.keys()].filter((id) => !this.#running.has(id));
    if (idle.length === 0) return;
    for (const id of await this.#outbox.withDueEvents(idle, Date.now())) {
      const run = this.#drain(id).catch((error: unknown) => this.#report(error));
      this.#running.set(
        id,
        run.finally(() => this.#running.delete(id)),
      );
    }
  }

  async close(): Promise<void> {
    this.setTargets([]);
    const timer = setTimeout(() => this.#cutOff.abort(), SHUTDOWN_GRACE_MS);
    await Promise.all(this.#running.values());
    clearTimeout(timer);
  }

  /**
   * Starts with one event, so that a receiver can ask for a pause before it gets a burst, and takes more while all go
   * well. Stops at a failure, so that a dead receiver's backlog cannot keep the database busy.
   */
  async #drain(id: string): Promise<void> {
    for (let size = 1; ; size = Math.min(2 * size, MAX_IN_FLIGHT)) {
      const target = this.#targets.get(id);
      if (!target) return;
      const now = Date.now();
      // Slack takes about one message a second.
      const batch = await this.#outbox.lease(id, target.format === "slack" ? 1 : size, now, now + LEASE_MS);
      const done = await Promise.all(
        batch.map((delivery) => this.#deliver(target, delivery).catch((error) => this.#report(error))),
      );
      if (batch.length === 0 || !done.every(Boolean)) return;
    }
  }

  /** Makes one attempt and records its result. Returns whether the event has left the outbox. */
  async #deliver(target: Target, delivery: Delivery): Promise<boolean> {
    const { approval, approval_id, attempts } = delivery;
    const labels = { webhook: target.id, tenant: target.tenant };
    const about = { ...labels, approval_id, event: delivery.event };
    const drop = async (why: string): Promise<boolean> => {
      await this.#outbox.remove(delivery);
      this.#counters.dropped.inc(labels);
      this.#logger.error(about, `webhook event dropped; ${why}`);
      return true;
    };
    if (this.#gone.has(target.id)) return drop(GONE);
    if (!approval || Date.now() - delivery.occurred_at > GIVE_UP_MS) return drop("it could not be delivered in time");

    const event = describeEvent(delivery, approval, this.serviceUrl);
    const failure = await post(target, event, this.#cutOff.signal);
    if (!failure) {
      this.#counters.delivered.inc(labels);
      await this.#outbox.remove(delivery);
      return true;
    }
    if (this.#cutOff.signal.aborted) {
      await this.#outbox.retryAt(delivery, Date.now());
      return false;
    }

    const { cause, status = 0, retryAfterMs = BUSY_STATUSES.includes(status) ? FIRST_RETRY_MS : 0 } = failure;
    this.#counters.failed.inc(labels);
    if (status === 410) {
      this.#gone.add(target.id);
      return drop(GONE);
    }
    this.#logger.warn({ ...about, attempts, cause }, "webhook not delivered; it will be tried again");
    const after = (ms: number): number => Date.now() + Math.min(ms, MAX_RETRY_MS);
    if (retryAfterMs > 0) await this.#outbox.pause(target.id, after(retryAfterMs));
    await this.#outbox.retryAt(delivery, after(Math.max(FIRST_RETRY_MS * 2 ** (attempts - 1), retryAfterMs)));
    return false;
  }

  /** The database logs its own failures. After any error, the event is due again when its lease ends. */
  #report(error: unknown): void {
    if (!(error instanceof ShieldError)) this.#logger.error({ cause: messageOf(error) }, "webhook not sent");
  }
}
