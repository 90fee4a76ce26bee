import type { Approval, VerdictRequest } from "../../api/approvals.js";
import type { DecisionReply, Reason, ReportedAction, Stage } from "../../api/decisions.js";
import type { RememberReply } from "../../api/remember.js";
import type { SanitizeReply } from "../../api/sanitize.js";
import type { VerifyReply } from "../../api/tokens.js";
import type { Caller, DecideRequest, RememberRequest, SanitizeRequest, VerifyRequest, WithRoles } from "../requests.js";

type Cancellable = { signal: AbortSignal | undefined };

/** The calls that the guard makes. One that fails throws a `ServiceError`. */
export interface DecisionService {
  decide(request: WithRoles<DecideRequest>, options: Cancellable): Promise<DecisionReply>;
  verify(request: WithRoles<VerifyRequest>, options: Cancellable): Promise<VerifyReply>;
  remember(request: WithRoles<RememberRequest>, options: Cancellable): Promise<RememberReply>;
  sanitize(request: WithRoles<SanitizeRequest>, options: Cancellable): Promise<SanitizeReply>;
  /** `wait` is how many seconds to wait for a verdict. */
  getApproval(id: string, options: Cancellable & { wait?: number }): Promise<Approval>;
  approve(id: string, verdict: VerdictRequest, options: Cancellable): Promise<Approval>;
  reject(id: string, verdict: VerdictRequest, options: Cancellable): Promise<Approval>;
}

/** The same service, with another `decide`. */
export function withDecide<Service extends DecisionService>(
  service: Service,
  decide: DecisionService["decide"],
): Service {
  return new Proxy(service, { get: (own, name) => (name === "decide" ? decide : Object(own)[name]?.bind(own)) });
}

export type PendingApproval = NonNullable<DecisionReply["approval"]>;

/** What to show a user who is asked to confirm their own call. */
export interface ConfirmRequest {
  tool: string;
  /** What the call does, by the policy. */
  action: ReportedAction;
  /** A copy of exactly what would run. A misled agent may have written it. */
  arguments: Record<string, unknown>;
  /** Why the call needs approval. */
  reason: Reason;
  /** The recipients, accounts or links that neither the user nor a trusted source gave, if there are any. */
  unknownTargets?: string[];
  /** Set with `unknownTargets`: one printable line that names them, and says what a yes covers. Show it first. */
  warning?: string;
  approval: PendingApproval;
  signal: AbortSignal;
}

/**
 * True for the user's yes, false for their no, and undefined if they could not be asked. `declined` is a no that their
 * program may have given without asking them: the call ends at once, and its approval stays open.
 */
export type ConfirmAnswer = boolean | "declined" | undefined;

export interface JudgeRequest {
  stage: Stage;
  /** The rules, as text for a model's prompt. */
  policyText: string;
  /** A copy of the arguments, or of the sanitized result. A misled agent or a stranger may have written it. */
  content: unknown;
  signal: AbortSignal;
}

export type Judgement = { action: "pass" } | { action: "redact"; content: unknown } | { action: "block" };
export type Judge = (request: JudgeRequest) => Judgement | PromiseLike<Judgement>;

/** What a handler is told of the decision that lets it run. */
export interface Permit {
  decisionId: string;
  /** The most items that it may touch and return, if the rule has a limit. */
  maxItems: number | undefined;
  /** Set if the guard will sanitize or judge its result. Anything else that it sends the agent is not checked. */
  checksOutput?: true;
  /** Set if the policy keeps values from its result. */
  remembers?: true;
  /** Set with `remembers` if only `trusts` wants the result, so that a report which fails withholds nothing. */
  isReportOptional?: true;
  /** Only with `handlerAsksUser`. If it is set, the call must not run unless the user says yes. */
  askUser?: Pick<ConfirmRequest, "action" | "reason" | "unknownTargets" | "warning">;
}

export type Handler<Args, Context, Result> = (
  args: Args,
  context: Context,
  permit: Permit,
) => Result | PromiseLike<Result>;

export interface GuardOptions<Context = void, Result = unknown> {
  /** The tool's name in the policy. */
  tool: string;
  /** Who is calling, from the guarded function's second argument. */
  caller: (context: Context) => WithRoles<Caller> | PromiseLike<WithRoles<Caller>>;
  /** Applies prose rules. Without it, a call that has any does not run. */
  judge?: Judge | undefined;
  /** By default 30 s. */
  judgeTimeoutMs?: number | undefined;
  /** By default 50, since MCP clients commonly give up after 60. `Infinity` waits until the approval expires. */
  approvalWaitSeconds?: number | undefined;
  /** Asks the subject, if their own yes is enough. Without it or its answer, the call waits for an approver. */
  confirm?: ((request: ConfirmRequest, context: Context) => ConfirmAnswer | PromiseLike<ConfirmAnswer>) | undefined;
  /** In place of `confirm`, for a handler that passes the call to a host which asks the user and never tells the answer. */
  handlerAsksUser?: boolean | undefined;
  /** Called before the wait, to tell someone. */
  onApproval?: ((approval: PendingApproval, context: Context) => unknown) | undefined;
  /** How many items a result holds, to check it against `max_items`. By default only a result that is an array is counted. */
  countItems?: ((result: Result) => number) | undefined;
  /** What the policy's `remember` sees as the result; by default all of it. Undefined remembers nothing. */
  resultToRemember?: ((result: Result) => unknown) | undefined;
  /** Tells the agent that parts of a result were hidden. By default only an MCP result gets the notice, as a last item. */
  addNotice?: ((result: Result, notice: string) => Result) | undefined;
  /** If given, a token must be for this audience. */
  audience?: string | undefined;
}
