import type { AuditRecord, DecisionRecord, SanitizationRecord } from "../api/audit.js";
import type { DecisionReply } from "../api/decisions.js";
import type { RawSanitizeRequest, SanitizeReply } from "../api/sanitize.js";
import { indexReaching } from "../base/collections.js";
import { newId } from "../base/ids.js";
import type { Call } from "../engine/call.js";
import { ifSeveral, listedRoles, type Roles, roleText } from "../engine/caller-roles.js";
import type { Outcome, ReportedAction } from "../engine/ruling.js";
import type { StoredRecord } from "../store/audit/audit.js";
import type { Asker } from "./asker.js";

/** A record keeps the first resource names, up to this many characters in all. The digest covers every one. */
const MAX_RECORDED_RESOURCES_LENGTH = 2048;

type Caller = Pick<
  DecisionRecord,
  "tenant" | "subject" | "role" | "roles" | "actor" | "task_id" | "task_type" | "tool"
>;

export function callerOf({ tenant, subject, roles, actor, task_id, task_type, tool }: Call | Caller): Caller {
  return { tenant, subject, role: roleText(roles), roles: listedRoles(roles), actor, task_id, task_type, tool };
}

/** The roles of a stored record or approval. One that has no `roles` has at most one role. */
export function storedRoles({ role, roles }: Pick<StoredRecord, "role" | "roles">): string[] {
  return listedRoles(roles ?? [role ?? ""]);
}

export function withFirstResources<Action extends Pick<ReportedAction, "resources">>(action: Action): Action {
  const end = indexReaching(action.resources, MAX_RECORDED_RESOURCES_LENGTH + 1, (name) => name.length + 1);
  return end === -1 ? action : { ...action, resources: action.resources.slice(0, end) };
}

/** A record as it is stored. Its time is read from its id, and `observed` from its `mode`, which can be indexed. */
export type Stored<Shape extends AuditRecord> = Omit<Shape, "time" | "observed"> & { mode?: "observe" };

/** Lists the fields that the audit keeps, so that a token, a trace or rewritten arguments never get in by default. */
export function decisionRecord(
  { call, decidingEntry }: Outcome,
  reply: DecisionReply,
  asker: Asker,
  observing: boolean,
): Omit<Stored<DecisionRecord>, "decision_id" | "roles"> & Pick<StoredRecord, "roles"> {
  const action = reply.action && withFirstResources(reply.action);
  return {
    kind: "decision",
    id: reply.decision_id,
    tenant: call.tenant,
    subject: call.subject,
    role: roleText(call.roles),
    roles: ifSeveral(call.roles),
    actor: call.actor,
    task_id: call.task_id,
    task_type: call.task_type,
    tool: call.tool,
    decision: reply.decision,
    ttl_seconds: reply.ttl_seconds,
    reason: reply.reason,
    obligations: reply.obligations.map(({ type }) => type),
    action,
    resources_omitted: (reply.action?.resources.length ?? 0) - (action?.resources.length ?? 0) || undefined,
    action_digest: reply.action_digest,
    evidence: reply.evidence,
    policy_role_match: reply.policy_role_match,
    policy_source: reply.policy_source,
    policy_version: reply.policy_version,
    deciding_entry: decidingEntry ?? null,
    approval_id: reply.approval?.id ?? null,
    requested_by: asker.keyName ?? null,
    key_id: asker.keyId,
    mode: observing ? "observe" : undefined,
    request_id: asker.requestId,
    trace_id: asker.traceId,
    cause: undefined,
  };
}

/** Says which rules changed or withheld a result. Of the reason it keeps the code, so that no text can get in. */
export function sanitizationRecord(
  { tenant, subject, actor, task_id, task_type, tool }: RawSanitizeRequest,
  roles: Roles,
  { result, reason, findings, policy_version }: SanitizeReply,
  asker: Asker,
  observing: boolean,
): Stored<SanitizationRecord> {
  return {
    kind: "sanitization",
    id: newId(Date.now()),
    tenant,
    subject: subject ?? "",
    role: roleText(roles),
    roles: listedRoles(roles),
    actor: actor ?? "",
    task_id: task_id ?? "",
    task_type: task_type ?? "",
    tool,
    result: result === "blocked" ? result : "sanitized",
    reason: reason ? { code: reason.code } : null,
    findings,
    policy_version,
    requested_by: asker.keyName ?? null,
    key_id: asker.keyId,
    mode: observing ? "observe" : undefined,
    request_id: asker.requestId,
    trace_id: asker.traceId,
  };
}
