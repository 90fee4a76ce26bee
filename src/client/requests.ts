import type * as Guard from "../api/guard.js";
import type * as Queries from "../api/queries.js";
import type * as Remember from "../api/remember.js";
import type * as Requests from "../api/requests.js";
import type * as Sanitize from "../api/sanitize.js";
import type * as Tokens from "../api/tokens.js";
import type * as UsableTools from "../api/usable-tools.js";

// The service's request types, adjusted for callers: `role` or `roles` is required, and any object may stand for JSON.

type Override<Shape, Fields> = Omit<Shape, keyof Fields> & Fields;
type Optional<Value> = Value | null | undefined;

interface WithRole {
  /** The caller's one role, or null for none. It is required, so that no call site can forget it. */
  role: string | null;
  roles?: undefined;
}

interface RoleList {
  /** The caller's roles, in place of `role`. An empty list is no role. */
  roles: readonly string[];
  role?: undefined;
}

/** A request as it is, with `role`, or the same request with `roles` in its place. */
export type WithRoles<Request extends WithRole> = Request | Override<Request, RoleList>;

interface CallFields extends WithRole {
  /** The model's arguments, or a string that holds them as JSON. */
  arguments: object | string;
}

export type DecideRequest = Override<Requests.DecideRequest, CallFields & { context?: Optional<object> }>;
export type GuardBeforeRequest = Override<Guard.GuardBeforeRequest, CallFields & { context?: Optional<object> }>;
export type GuardAfterRequest = GuardBeforeRequest & { result?: unknown; error?: unknown };
export type RememberRequest = Override<
  Remember.RememberRequest,
  CallFields & { context?: Optional<object>; result: unknown }
>;
export type VerifyRequest = Override<Tokens.VerifyRequest, CallFields>;
export type RenderRequest = Override<Requests.RenderRequest, WithRole>;
export type UsableToolsRequest = Override<UsableTools.UsableToolsRequest, WithRole & { tools: readonly string[] }>;
export type SanitizeRequest = Override<
  Sanitize.SanitizeRequest,
  WithRole & { output: unknown; arguments?: object | string; context?: Optional<object> }
>;

/** Who makes a call. Your own code must supply all of it; none of it may come from the model. */
export type Caller = Omit<
  DecideRequest,
  | "tool"
  | "arguments"
  | "links"
  | "looks_up"
  | "explain"
  | "dry_run"
  | "issue_token"
  | "call_id"
  | "asks_user"
  | "cannot_meet"
>;

export interface TaggedPolicy<Policy = Record<string, unknown>> {
  policy: Policy;
  /** Pass it to `putPolicy`, so that nobody's edit is overwritten. */
  etag: string;
}

export interface PolicyEdit {
  /** A document, or its text in YAML or JSON. */
  policy: object | string;
  /** The `etag` of the policy that is replaced. A new tenant has none. */
  etag?: string | undefined;
  dry_run?: boolean | undefined;
  confirm_blocking_wildcard?: boolean | undefined;
}

export interface Page {
  limit?: number | undefined;
  /** The `next_cursor` of the page before. */
  cursor?: Optional<string>;
}

interface RecordFilters extends Page {
  /** Null for callers with no role. Leave it out for every role. */
  role?: Optional<string>;
  observed?: boolean | undefined;
  since?: string | Date | undefined;
  until?: string | Date | undefined;
}

export type ApprovalQuery = Override<Queries.ApprovalQuery, Page>;
export type DecisionQuery = Override<Queries.DecisionQuery, RecordFilters>;
export type TimeRange = Pick<RecordFilters, "since" | "until">;
export type RequestQuery = Override<Queries.RequestQuery, Page & TimeRange>;
export type AuditQuery = Override<Queries.AuditQuery, RecordFilters>;

type Properties = Record<string, unknown>;

export interface AuthzenRequest {
  subject: { type: string; id: string; properties: Properties & (WithRole | RoleList) };
  /** For `tools/call`, the call's `arguments` go in `properties`. */
  action: { name: string; properties?: Properties };
  resource: { type: string; id: string; properties?: Properties };
  context?: Properties & {
    tenant?: string;
    agent?: string;
    task_id?: string;
    task_type?: string;
    supported_obligations?: string[];
  };
}

/** The top-level `subject`, `action`, `resource` and `context` are the defaults of each evaluation. */
export interface AuthzenBatchRequest extends Partial<AuthzenRequest> {
  evaluations: Partial<AuthzenRequest>[];
  options?: { evaluations_semantic?: "execute_all" | "deny_on_first_deny" | "permit_on_first_permit" };
}

/** Requires `role` or `roles` at run time too, for JavaScript callers and for a look-up that returned undefined. */
export function withRole<Request extends WithRole | RoleList>(request: Request): Request {
  if (request.role === undefined && !request.roles) {
    throw new TypeError("`role` is required, or `roles` in its place; it is null for a caller with no role");
  }
  return request;
}

type CallerAndTool<Call> = Pick<Call, keyof Call & ("tenant" | "subject" | "actor" | "task_id" | "task_type" | "tool")>;

/** Who called which tool, to pass on in another request. */
export function callerAndTool<Call extends WithRoles<Omit<SanitizeRequest, "output">>>(
  call: Call,
): CallerAndTool<Call> & (WithRole | RoleList) {
  const { tenant, subject, actor, task_id, task_type, tool } = call;
  return { tenant, subject, ...rolesOf(call), actor, task_id, task_type, tool } as ReturnType<
    typeof callerAndTool<Call>
  >;
}

/** A request's `role` or `roles` alone, to pass on in another request. */
export function rolesOf({ role, roles }: WithRole | RoleList): WithRole | RoleList {
  return roles ? { roles } : { role: role ?? null };
}

const MAX_PROMPT_BYTES = 64 * 1024;

/** The end of a prompt that fits. The cut is at a space, since half of a word could name what the user never wrote. */
export function newestWords(prompt: string): string {
  const text = prompt.toWellFormed();
  if (Buffer.byteLength(text) <= MAX_PROMPT_BYTES) return text;
  const newest = Buffer.from(text.slice(-MAX_PROMPT_BYTES)).subarray(-MAX_PROMPT_BYTES);
  return newest.toString().replace(/^\S*/, "");
}
