import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Origin } from "../../api/audit.js";
import type { DecisionReply } from "../../api/decisions.js";
import type { ProblemCode } from "../../api/problems.js";
import type { SanitizeReply } from "../../api/sanitize.js";
import type { LimitOwner } from "../../auth/rate-limit.js";
import { faultText } from "../../base/errors.js";
import { ifSeveral, roleText } from "../../engine/caller-roles.js";
import type { Outcome } from "../../engine/ruling.js";
import type { SourceEvents, Tenant } from "../../sources/source.js";
import type { Log } from "./log.js";

const MAX_LOGGED_FAULTS = 20;

/** The log lines and metrics of decisions and policies. No label takes a value that a caller chose. */
export interface Telemetry extends SourceEvents {
  registry: Registry;
  decided(
    outcome: Outcome,
    reply: DecisionReply,
    seconds: number,
    asker: Origin & { keyId?: string },
    observing: boolean,
  ): void;
  sanitized(tenant: string, said: SanitizeReply, observing: boolean): void;
  refused(code: ProblemCode): void;
  rateLimited(owner: LimitOwner): void;
}

export function createTelemetry({ logger, writeInfo, onDrop }: Log, tenants: () => Iterable<Tenant>): Telemetry {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });

  function counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers });
  }
  function tenantGauge(name: string, help: string, measure: (tenant: Tenant) => number | undefined): void {
    const collect = function (this: Gauge): void {
      this.reset();
      for (const tenant of tenants()) {
        const value = measure(tenant);
        if (value !== undefined) this.set({ tenant: tenant.name }, value);
      }
    };
    new Gauge({ name, help, labelNames: ["tenant"], registers, collect });
  }

  const decisions = counter("shield_decisions_total", "Decisions, other than dry runs", [
    "tenant",
    "decision",
    "risk_tier",
    "policy_role_match",
    "policy_source",
  ]);
  const observedDecisions = counter("shield_observed_decisions_total", "What observing policies would have decided", [
    "tenant",
    "decision",
    "reason",
  ]);
  const latency = new Histogram({
    name: "shield_decision_duration_seconds",
    help: "Time from a parsed request to its decision",
    buckets: [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2],
    registers,
  });
  const results = counter("shield_sanitize_results_total", "Results that were passed, changed or withheld", [
    "tenant",
    "result",
    "reason",
    "policy_role_match",
  ]);
  const observedResults = counter(
    "shield_observed_sanitize_results_total",
    "What observing policies would have done with results",
    ["tenant", "result", "reason"],
  );
  const errors = counter("shield_request_errors_total", "Requests that got an error", ["code"]);
  const rateLimited = counter("shield_rate_limited_total", "Requests over a rate limit", ["key_id", "issuer"]);
  const reloadFailures = counter("shield_policy_reload_failures_total", "Changed policies that did not load", [
    "tenant",
  ]);
  const dropped = counter("shield_log_lines_dropped_total", "Log lines dropped because nothing was reading them");
  onDrop(() => dropped.inc());
  tenantGauge(
    "shield_policy_age_seconds",
    "Time since the policy in force was loaded",
    ({ loaded }) => loaded && (Date.now() - loaded.loadedAt) / 1000,
  );
  tenantGauge(
    "shield_policy_observing",
    "1 while the tenant's policy only observes",
    ({ loaded }) => loaded && Number(loaded.policy.observing),
  );
  tenantGauge("shield_policy_load_error", "1 while the tenant's newest policy is broken", (tenant) =>
    Math.min(tenant.errors.length, 1),
  );

  return {
    registry,
    refused: (code) => errors.inc({ code }),
    rateLimited: (owner) => rateLimited.inc(owner),

    decided({ call, decidingEntry }, reply, seconds, { requestId, traceId, keyId }, observing) {
      const { decision, action, policy_role_match, policy_source } = reply;
      const { tenant } = call;
      if (!reply.dry_run) {
        decisions.inc({
          tenant,
          decision: observing ? "allow" : decision,
          risk_tier: action?.risk_tier ?? "none",
          policy_role_match,
          policy_source,
        });
        if (observing) observedDecisions.inc({ tenant, decision, reason: reply.reason.code });
        latency.observe(seconds);
      }
      const line = {
        level: logger.levels.values.info as number,
        time: Date.now(),
        decision_id: reply.decision_id,
        request_id: requestId,
        trace_id: traceId,
        key_id: keyId,
        tenant,
        subject: call.subject,
        role: roleText(call.roles),
        roles: ifSeveral(call.roles),
        actor: call.actor,
        task_id: call.task_id,
        tool: call.tool,
        operation: action?.operation ?? null,
        decision,
        reason: reply.reason.code,
        rule: reply.reason.rule,
        risk_tier: action?.risk_tier ?? null,
        action_digest: reply.action_digest,
        resource_set_digest: action?.resource_set_digest ?? null,
        policy_role_match,
        policy_source,
        entry_layer: decidingEntry?.layer ?? null,
        entry_index: decidingEntry?.index ?? null,
        policy_version: reply.policy_version,
        approval_id: reply.approval?.id,
        dry_run: reply.dry_run,
        observed: observing || undefined,
        msg: "decision",
      };
      writeInfo(line);
    },

    sanitized(tenant, { result, reason, policy_role_match }, observing) {
      const said = { tenant, result, reason: reason?.code ?? "none" };
      results.inc({ ...said, ...(observing && { result: "clean", reason: "none" }), policy_role_match });
      if (observing) observedResults.inc(said);
    },

    loaded({ policy: { tenant, version, observing }, warnings }) {
      logger.info({ tenant, policy_version: version, warnings: warnings.length }, "policy loaded");
      // Apart from the warnings, since only the first of those are logged.
      if (observing) logger.warn({ tenant }, "observing: this tenant is not protected");
      for (const warning of warnings.slice(0, MAX_LOGGED_FAULTS)) logger.warn({ tenant }, faultText(warning));
    },
    removed: (tenant) => logger.info({ tenant }, "policy removed"),
    failed(tenant, faults) {
      reloadFailures.inc({ tenant: tenant ?? "" });
      const errors = faults.slice(0, MAX_LOGGED_FAULTS).map(faultText);
      logger.error({ tenant, errors }, "policy not loaded; the last good one stays in force");
    },
  };
}
