import type { JSX } from "preact";
import type { AuditList, DecisionRecord } from "../../api/audit.js";
import type { Reason } from "../../api/decisions.js";
import type { RecordedRequestList } from "../../api/replay.js";
import { api } from "../api.js";
import { useLoad } from "../load.js";
import { Basis, CallName, callerPairs, EntryText, Facts, ReasonCode, ReasonText } from "../parts/call.js";
import { LoadOlder, usePages } from "../parts/lists.js";
import { ObservingBanner, PolicyDecision } from "../parts/observing.js";
import { Heading, Pairs, Section, Time } from "../parts/page.js";
import { Await, TierBadge } from "../parts/states.js";
import { Code, Optional } from "../parts/text.js";
import { Json } from "../parts/value.js";
import { BackLink, hrefTo, Link } from "../router.js";
import { useScope } from "../session.js";
import { linkToRetry } from "../try/trial.js";
import { Events, TaskLink } from "./timeline.js";

/** Each is followed by the name of the rule or the budget, if the reason has one. */
const DECIDERS: Record<Reason["code"], string> = {
  role_blocked: "A role entry that blocks",
  role_near_miss: "The check of the role’s spelling, which comes before any entry or rule",
  unknown_tool: "The policy’s list of tools, which lacks this one",
  invalid_arguments: "The tool’s input schema",
  unknown_operation: "The tool’s list of operations, which lacks this one",
  unclassifiable: "The arguments, which do not show what the call does",
  links_needed: "Paths to look up",
  condition_error: "An expression that could not be evaluated",
  outside_task: "The limits of the task type",
  task_id_required: "The lack of a task id",
  task_memory_full: "The limit on what a task remembers",
  rule: "The rule",
  no_rule: "The default: a call that no rule fits is denied",
  budget_exceeded: "The budget",
  approved: "A person’s approval",
  user_asked: "A rule that lets the gateway ask its user",
  approval_rejected: "A person’s rejection",
  unenforceable: "An obligation that the gateway cannot meet",
  judge_blocked: "The judge, by the prose rules",
  judge_failed: "A judge that gave no usable answer",
  observing: "The policy’s mode, which only observes",
};

/** What made a decision. The record names the caller's strictest role entry even when that let the call go on. */
function Decider({ record: { reason, deciding_entry: entry } }: { record: DecisionRecord }): JSX.Element {
  const name = reason.budget ?? reason.rule;
  const isByEntry = reason.code === "role_blocked";
  return (
    <>
      <Section title="What decided">
        <p>
          {DECIDERS[reason.code]} {name && <Code>{name}</Code>}
        </p>
        {isByEntry && entry && <EntryText entry={entry} />}
      </Section>
      {!isByEntry && reason.code !== "role_near_miss" && (
        <Section title="Role entry, which did not decide" absent="No entry applies to this caller.">
          {entry && <EntryText entry={entry} />}
        </Section>
      )}
    </>
  );
}

/** The other audit records of the same call: its approval, retries and token checks. */
function Related({ decision: { id, approval_id } }: { decision: DecisionRecord }): JSX.Element {
  const pages = usePages<AuditList>(
    "/audit",
    approval_id ? { approval_id } : { decision_id: id, kind: "verification" },
  );
  return (
    <Await loaded={pages} what="related records">
      {(loaded) => (
        <>
          {loaded[0]?.records.length === 0 && <p class="muted">No approval and no token check.</p>}
          <Events
            records={loaded.flatMap(({ records }) => records)}
            describe={(other) =>
              other.id === id ? "this decision" : <Link href={hrefTo(`decisions/${other.id}`)}>the same call</Link>
            }
          />
          <LoadOlder pages={pages} />
        </>
      )}
    </Await>
  );
}

/** The arguments as they were sent, if anything kept them, and otherwise a deny's short values. */
function KeptArguments({ record: { arguments: exact, cause } }: { record: DecisionRecord }): JSX.Element {
  if (exact || !cause) {
    return (
      <Section title="Exact arguments" absent="Not kept: this record is a summary.">
        {exact && <Json value={exact} />}
      </Section>
    );
  }
  return (
    <Section title="Its arguments, without secrets or long values" absent="None were kept.">
      {cause.arguments && <Json value={cause.arguments} />}
    </Section>
  );
}

function Detail({ record }: { record: DecisionRecord }): JSX.Element {
  const { action, approval_id } = record;
  const mayApprove = useScope("approve");
  const approval = approval_id && <Code>{approval_id}</Code>;
  const pairs = {
    Time: <Time>{record.time}</Time>,
    ...callerPairs(record),
    Timeline: record.task_id && <TaskLink task={record} />,
    Key: <Optional>{record.requested_by}</Optional>,
    "Decided by": <ReasonCode reason={record.reason} />,
    "Policy version": <Code>{record.policy_version}</Code>,
    TTL: `${record.ttl_seconds} s`,
    Obligations: <Optional>{record.obligations.join(", ")}</Optional>,
    Approval: approval && mayApprove ? <Link href={hrefTo(`approvals/${approval_id}`)}>{approval}</Link> : approval,
    "Decision id": <Code>{record.id}</Code>,
    "Request id": record.request_id && <Code>{record.request_id}</Code>,
    "Trace id": record.trace_id && <Code>{record.trace_id}</Code>,
    Digest: <Code>{record.action_digest}</Code>,
  };
  return (
    <article class="panel">
      <header>
        <h2>
          <CallName tool={record.tool} operation={action?.operation} />
        </h2>
        <PolicyDecision decision={record.decision} observed={record.observed} />
        {action && <TierBadge tier={action.risk_tier} />}
      </header>
      <div class="padded halves">
        <div class="stack">
          <Section title="Reason">
            <ReasonText reason={record.reason} />
          </Section>
          <Decider record={record} />
          <Section title="What it does" absent="The call was not classified.">
            {action && <Facts action={action} omitted={record.resources_omitted} />}
          </Section>
          <KeptArguments record={record} />
          <Basis context={record.context} history={record.history ?? record.cause?.history} />
          {record.cause?.incomplete && <p class="muted">Part of the cause was not kept.</p>}
          <Section title="Related records">
            <Related decision={record} />
          </Section>
        </div>
        <Pairs pairs={pairs} />
      </div>
    </article>
  );
}

/** Only full evidence has the exact arguments, but the tenant's recorded requests may have them too. */
async function readDecision(id: string, signal: AbortSignal): Promise<DecisionRecord> {
  const record = await api<DecisionRecord>(`/decisions/${id}`, { signal });
  if (record.arguments) return record;
  const query = { tenant: record.tenant, decision_id: id };
  const { requests } = await api<RecordedRequestList>("/requests", { query, signal });
  const recorded = requests.find((one) => one.kind === "decide" && one.decision_id === id);
  if (recorded?.kind !== "decide") return record;
  return { ...record, arguments: recorded.request.arguments ?? undefined, context: recorded.request.context };
}

function trialLabel(record: DecisionRecord): string {
  if (record.arguments) return "Try this call";
  return record.cause?.arguments ? "Try it, with the kept arguments" : "Try it, without its arguments";
}

export function DecisionPage({ id }: { id: string }): JSX.Element {
  const loaded = useLoad((signal) => readDecision(id, signal), [id]);
  const mayTry = useScope("decide");
  return (
    <>
      {loaded.value?.observed && <ObservingBanner tenants={[loaded.value.tenant]} />}
      <Heading title="Decision" about={<BackLink view="decisions">All decisions</BackLink>}>
        {mayTry && loaded.value && (
          <Link class="button" {...linkToRetry(loaded.value)}>
            {trialLabel(loaded.value)}
          </Link>
        )}
      </Heading>
      <Await loaded={loaded} what="the decision">
        {(record) => <Detail record={record} />}
      </Await>
    </>
  );
}
