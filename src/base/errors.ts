// Every command loads this file, so it takes only the type, and not zod with it.
import type { Fault } from "./schema-faults.js";

export type { Fault };

/** Stable codes for a request that gets no answer. A denial is an answer, not an error. */
export type ErrorCode =
  | "invalid_request"
  | "invalid_json"
  | "too_deep"
  | "body_too_large"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "unknown_tenant"
  | "self_approval"
  | "digest_mismatch"
  | "approval_settled"
  | "call_id_reused"
  | "task_id_required"
  | "task_memory_full"
  | "caller_gone"
  | "too_many_approvals"
  | "policies_read_only"
  | "invalid_policy"
  | "blocking_wildcard"
  | "version_required"
  | "version_mismatch"
  | "policies_stale"
  | "store_unavailable"
  | "issuer_unavailable"
  | "overloaded"
  | "rate_limited"
  | "invalid_setting"
  | "internal_error";

/** The one class of expected errors. The HTTP layer widens `Code` with the codes that only it can raise. */
export class ShieldError<Code extends string = ErrorCode> extends Error {
  readonly code: Code;
  readonly faults: Fault[];

  constructor(code: NoInfer<Code>, message: string, faults: Fault[] = [], options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.faults = faults;
  }
}

/** A fault on one line, as in `acme.yaml:3:5: tools.refund: is required`. */
export function faultText({ file, line, column, path, message }: Fault): string {
  return [[file, line, column].filter(Boolean).join(":"), path, message].filter(Boolean).join(": ");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** What `read` gives, or undefined if it throws. */
export function orNothing<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
