import type { JSX } from "preact";
import { useId, useMemo, useRef, useState } from "preact/hooks";
import type { Approval, ApprovalStatus } from "../../api/approvals.js";
import { api, isRefusal, now } from "../api.js";
import { durationText } from "../format.js";
import { useAction, usePolling } from "../load.js";
import {
  Approvers,
  Basis,
  CallName,
  callerPairs,
  DecidedBy,
  Facts,
  ReasonText,
  UnknownTargets,
} from "../parts/call.js";
import { Pairs, Section, Time } from "../parts/page.js";
import { Badge, ErrorNotice, Notice, TierBadge, type Tone } from "../parts/states.js";
import { Aside, Optional, Text } from "../parts/text.js";
import { Json } from "../parts/value.js";
import { hrefTo, Link } from "../router.js";
import { useIdentity } from "../session.js";
import { isPending } from "./queue.js";

const MAX_COMMENT_LENGTH = 2000;
const CLOCK_ERROR_MS = 3000;

export const STATUSES: Record<ApprovalStatus, { label: string; tone: Tone }> = {
  pending: { label: "Pending", tone: "warn" },
  approved: { label: "Approved", tone: "good" },
  used: { label: "Approved and used", tone: "good" },
  rejected: { label: "Rejected", tone: "bad" },
  expired: { label: "Expired", tone: "plain" },
};

interface ApprovalProps {
  approval: Approval;
  /** The last refresh failed, so the status on show may be out of date. */
  offline?: boolean;
  onVerdict?(approval: Approval): void;
}

/** What the user typed and sent for each approval. It outlasts the card, which goes when its view is left. */
const answers = new Map<string, Answer>();

interface Answer {
  comment: string;
  /** The last verdict, if the service did not confirm it. */
  failed?: { verdict: "approve" | "reject"; error: Error };
}

function statusLabel({ status, decided_by, expires_at }: Approval): string {
  if (status !== "expired") return STATUSES[status].label;
  // The service ends an approval early when the call comes again with other facts or terms.
  if (Date.parse(expires_at) - now() > CLOCK_ERROR_MS) return "Voided";
  return decided_by === null ? "Expired" : "Expired unused";
}

function Outcome({ approval }: { approval: Approval }): JSX.Element {
  const { status, decided_by, relayed_by } = approval;
  return (
    <>
      <Badge tone={STATUSES[status].tone}>{statusLabel(approval)}</Badge>
      {decided_by && (
        <>
          {" "}
          {status === "expired" || status === "used" ? "verdict by" : "by"}{" "}
          <DecidedBy name={decided_by} relayedBy={relayed_by} />
        </>
      )}
    </>
  );
}

function PastVerdict({ approval }: { approval: Approval }): JSX.Element {
  return (
    <footer>
      <p>
        <Outcome approval={approval} />
        {approval.decided_at && (
          <Aside>
            <Time>{approval.decided_at}</Time>
          </Aside>
        )}
      </p>
      {approval.comment && (
        <p>
          “<Text>{approval.comment}</Text>”
        </p>
      )}
    </footer>
  );
}

/** Says what became of a verdict that the service did not confirm. If only the reply was lost, it was recorded. */
function FailedVerdict({ approval }: { approval: Approval }): JSX.Element | null {
  const { name } = useIdentity();
  const { comment, failed } = answers.get(approval.id) ?? {};
  if (!failed) return null;
  if (isPending(approval)) {
    if (isRefusal(failed.error)) return <ErrorNotice error={failed.error} />;
    return (
      <Notice tone="warn">The service did not confirm your verdict. If the call still waits, give it again.</Notice>
    );
  }
  const { status, decided_by } = approval;
  const [isRejection, wasRejected] = [failed.verdict === "reject", status === "rejected"];
  if (decided_by === name && isRejection === wasRejected) return null;
  return (
    <Notice tone={isRejection === wasRejected ? "warn" : "bad"}>
      <p>
        <strong>Your {isRejection ? "rejection" : "approval"} was not recorded.</strong>{" "}
        <Text>
          {decided_by
            ? `${decided_by} ${wasRejected ? "rejected" : "approved"} the call first.`
            : "The call no longer waited."}
        </Text>
        {status === "approved" && " It may still run."}
        {status === "used" && " It has been let through."}
        {comment && [" You wrote “", <Text key="comment">{comment}</Text>, "”."]}
      </p>
    </Notice>
  );
}

/** It keeps its size once the approval is settled. It is not a form, so Enter in the comment decides nothing. */
function VerdictControls({ approval, offline, onVerdict }: Required<ApprovalProps>): JSX.Element {
  const [, redraw] = useState({});
  const comment = answers.get(approval.id)?.comment ?? "";
  const outcome = useRef<HTMLParagraphElement>(null);
  const { busy, run } = useAction();
  const id = useId();
  const pending = isPending(approval);

  function change(part: Partial<Answer>): void {
    answers.set(approval.id, { comment: "", ...answers.get(approval.id), ...part });
    redraw({});
  }

  function give(verdict: "approve" | "reject"): void {
    if (offline) return;
    const json = { action_digest: approval.action_digest, comment: comment.trim() || undefined };
    run(async () => {
      try {
        onVerdict(await api<Approval>(`/approvals/${approval.id}/${verdict}`, { json }));
        answers.delete(approval.id);
      } catch (error) {
        return change({ failed: { verdict, error: error as Error } });
      }
      // The button is about to disappear, and the focus must not move to another approval's button.
      if (outcome.current?.parentElement?.contains(document.activeElement))
        outcome.current.focus({ preventScroll: true });
    });
  }

  return (
    <footer>
      <div class="verdict">
        <label for={id} class="muted">
          Comment
        </label>
        {pending ? (
          <input
            id={id}
            value={comment}
            placeholder="Optional, kept in the audit"
            maxLength={MAX_COMMENT_LENGTH}
            autocomplete="off"
            onInput={(event) => change({ comment: event.currentTarget.value })}
          />
        ) : (
          <output id={id} class="comment">
            <Optional>{approval.comment}</Optional>
          </output>
        )}
        <div class="verdict-buttons">
          {pending && (
            <>
              <button type="button" class="danger" aria-disabled={busy || offline} onClick={() => give("reject")}>
                Reject
              </button>
              <button type="button" class="primary" aria-disabled={busy || offline} onClick={() => give("approve")}>
                Approve
              </button>
            </>
          )}
          <p ref={outcome} tabIndex={-1} role="status">
            {!pending && <Outcome approval={approval} />}
          </p>
        </div>
      </div>
      <FailedVerdict approval={approval} />
    </footer>
  );
}

const URGENT_SECONDS = 60;

function TimeLeft({ seconds }: { seconds: number }): JSX.Element {
  return (
    <span role="timer" class={seconds < URGENT_SECONDS ? "urgent" : undefined}>
      <strong>{durationText(seconds)}</strong> left
    </span>
  );
}

function Body({ approval }: { approval: Approval }): JSX.Element {
  const asked = (
    <Link href={hrefTo(`approvals/${approval.id}`)}>
      <Time>{approval.created_at}</Time>
    </Link>
  );
  const approvers = (approval.approvers || approval.confirm) && <Approvers {...approval} />;
  return (
    <div class="approval-body">
      <Pairs
        pairs={{
          ...callerPairs(approval),
          Asked: asked,
          Why: <ReasonText reason={approval.reason} />,
          Approvers: approvers,
        }}
      />
      <div class="stack">
        {approval.unknown_targets && (
          <UnknownTargets targets={approval.unknown_targets} hasTask={approval.task_id !== ""} />
        )}
        <Section title="What it does">
          <Facts action={approval.action} />
        </Section>
        <Section title="Exact arguments">
          <Json value={approval.arguments} />
          <p class="digest">{approval.action_digest}</p>
        </Section>
        <Basis context={approval.context} history={approval.history} />
      </div>
    </div>
  );
}

/** With `onVerdict`, the card has buttons while the call waits, and keeps its size once it is settled. */
export function ApprovalCard({ approval: given, offline, onVerdict }: ApprovalProps): JSX.Element {
  const [, tick] = useState(0);
  usePolling(async () => tick(now()), 1000);
  const seconds = Math.max(0, Math.floor((Date.parse(given.expires_at) - now()) / 1000));
  // The buttons go when the time is up, without waiting for a refresh.
  const approval: Approval = seconds === 0 && isPending(given) ? { ...given, status: "expired" } : given;
  const id = useId();
  // The call never changes, and its arguments may be too long to draw again at each refresh.
  const body = useMemo(() => <Body approval={approval} />, [approval.id]);
  return (
    <article class={`panel approval ${onVerdict && !isPending(approval) ? "settled" : ""}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>
          <CallName tool={approval.tool} operation={approval.action.operation} />
        </h2>
        <TierBadge tier={approval.action.risk_tier} />
        <span class="time-left">{isPending(approval) && <TimeLeft seconds={seconds} />}</span>
      </header>
      {body}
      {onVerdict ? (
        <VerdictControls approval={approval} offline={Boolean(offline)} onVerdict={onVerdict} />
      ) : (
        <PastVerdict approval={approval} />
      )}
    </article>
  );
}
