// Audit records in order of time, and the page that shows one task's.
import type { ComponentChild, JSX } from "preact";
import type { AuditList, AuditRecord, DecisionRecord } from "../../api/audit.js";
import type { TaskQuery } from "../../api/queries.js";
import type { TaskMemory } from "../../api/remember.js";
import { api } from "../api.js";
import { useLoad } from "../load.js";
import { CallName, DecidedBy, ReasonCode, ReasonText } from "../parts/call.js";
import { ExpandableList, LoadOlder, usePages } from "../parts/lists.js";
import { ObservingBanner, PolicyDecision } from "../parts/observing.js";
import { Heading, Pairs, Section, Time } from "../parts/page.js";
import { Await, Badge, Notice } from "../parts/states.js";
import { Aside, Code, Message, Text } from "../parts/text.js";
import { Json } from "../parts/value.js";
import { BackLink, hrefTo, Link, type Route } from "../router.js";

/** It stands in the URL where a decision's id would. */
export const TASK_PAGE = "task";

export function TaskLink({ task: { tenant, subject, task_id } }: { task: TaskQuery }): JSX.Element {
  return (
    <Link href={hrefTo(`decisions/${TASK_PAGE}`, { tenant, subject, task_id })}>
      <Text>{task_id}</Text>
    </Link>
  );
}

interface EventProps {
  /** What to say of a decision, after its outcome. */
  describe(decision: DecisionRecord): ComponentChild;
}

function Event({ record, describe }: EventProps & { record: AuditRecord }): JSX.Element | null {
  switch (record.kind) {
    case "decision":
      return (
        <>
          <PolicyDecision decision={record.decision} observed={record.observed} /> {describe(record)}
        </>
      );
    case "verdict":
      return (
        <>
          <Badge tone={record.status === "approved" ? "good" : "bad"}>{record.status}</Badge> by{" "}
          <DecidedBy name={record.decided_by} relayedBy={record.relayed_by} />
          {record.comment && (
            <>
              : “<Text>{record.comment}</Text>”
            </>
          )}
        </>
      );
    case "verification":
      return (
        <>
          <Badge tone={record.valid ? "good" : "bad"}>Token {record.valid ? "verified" : "refused"}</Badge>{" "}
          {record.reason && <Message>{record.reason.message}</Message>}
        </>
      );
    case "sanitization":
      return (
        <>
          <Badge tone={record.result === "blocked" ? "bad" : "info"}>
            Result {record.result === "blocked" ? "withheld" : "redacted"}
          </Badge>{" "}
          <Text>{record.tool}</Text>
          {record.observed && <Aside>only observed</Aside>}
          {record.reason && <Aside>{record.reason.code}</Aside>}
          {record.findings.map(({ pattern_id, count }, index) => (
            <Aside key={index}>
              <Code>{pattern_id}</Code> × {count}
            </Aside>
          ))}
        </>
      );
    default:
      return null;
  }
}

/** Audit records, one on each line with its time. */
export function Events({ records, describe }: EventProps & { records: AuditRecord[] }): JSX.Element {
  return (
    <ol class="events">
      {records.map((record) => (
        <li key={record.id}>
          <Time>{record.time}</Time>
          <div class="event">
            <Event record={record} describe={describe} />
          </div>
        </li>
      ))}
    </ol>
  );
}

const LISTED_RESOURCES = 3;

function resourcesText(names: string[], omitted = 0): string {
  const more = Math.max(0, names.length - LISTED_RESOURCES) + omitted;
  return names.slice(0, LISTED_RESOURCES).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

function describeCall({ id, tool, action, resources_omitted, decision, reason }: DecisionRecord): JSX.Element {
  return (
    <>
      <Link href={hrefTo(`decisions/${id}`)}>
        <CallName tool={tool} operation={action?.operation} />
      </Link>
      {action && action.resources.length > 0 && (
        <>
          {" on "}
          <Text>{resourcesText(action.resources, resources_omitted)}</Text>
        </>
      )}
      <Aside>
        <ReasonCode reason={reason} />
      </Aside>
      {decision !== "allow" && <ReasonText reason={reason} />}
    </>
  );
}

function Timeline({ task }: { task: TaskQuery }): JSX.Element {
  const pages = usePages<AuditList>("/audit", task, { keep: true });
  return (
    <Await loaded={pages} what="the task’s calls">
      {(loaded) => {
        const records = loaded.flatMap((page) => page.records).reverse();
        return (
          <>
            <LoadOlder pages={pages} />
            {records.length === 0 && !pages.loadMore && <p class="muted">The audit has no call of this task.</p>}
            <Events records={records} describe={describeCall} />
          </>
        );
      }}
    </Await>
  );
}

function drawValue({ name, key, value }: TaskMemory["values"][number]): JSX.Element {
  return (
    <li class="plain">
      <Code>{`task.${name}${key === undefined ? "" : `[${JSON.stringify(key)}]`}`}</Code>
      <Json value={value} />
    </li>
  );
}

function Memory({ task }: { task: TaskQuery }): JSX.Element {
  const memory = useLoad((signal) => api<TaskMemory>("/task-memory", { query: task, signal }), Object.values(task));
  return (
    <Await loaded={memory} what="what the task remembers">
      {({ values, lost }) => (
        <>
          {lost.map((name) => (
            <Notice key={name} tone="warn">
              <p>
                The task was full, so <Code>{`task.${name}`}</Code> has lost a value.
              </p>
            </Notice>
          ))}
          {values.length === 0 && <p class="muted">Nothing. No result was remembered, or the task has expired.</p>}
          <ExpandableList items={values} draw={drawValue} />
        </>
      )}
    </Await>
  );
}

export function TaskPage({ query: { tenant = "", subject = "", task_id = "" } }: Pick<Route, "query">): JSX.Element {
  const task = { tenant, subject, task_id };
  return (
    <>
      <ObservingBanner tenants={[tenant]} />
      <Heading title="Task" about={<BackLink view="decisions">All decisions</BackLink>} />
      <article class="panel padded halves">
        <Section title="Its calls, oldest first">
          <Timeline task={task} />
        </Section>
        <div class="stack">
          <Pairs
            pairs={{ Task: <Text>{task_id}</Text>, Subject: <Text>{subject}</Text>, Tenant: <Text>{tenant}</Text> }}
          />
          <Section title="What it remembers now">
            <Memory task={task} />
          </Section>
        </div>
      </article>
    </>
  );
}
