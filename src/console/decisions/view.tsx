import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { DecisionList, DecisionRecord, DecisionSummary } from "../../api/audit.js";
import type { Loaded } from "../load.js";
import { CallName, ReasonCode } from "../parts/call.js";
import {
  asChoices,
  bindFields,
  type Choice,
  Field,
  type FieldProps,
  Input,
  Select,
  submitting,
} from "../parts/fields.js";
import { LoadOlder, usePages } from "../parts/lists.js";
import { ObservingBanner, PolicyDecision } from "../parts/observing.js";
import { Heading, Table, TenantFilter, Time } from "../parts/page.js";
import { Await, DECISIONS, Empty } from "../parts/states.js";
import { RoleNames, Text } from "../parts/text.js";
import { hrefTo, Link, navigate, type Route } from "../router.js";
import { DecisionPage } from "./detail.js";
import { Summary } from "./summary.js";
import { TASK_PAGE, TaskLink, TaskPage } from "./timeline.js";

const PAGE_RECORDS = 200;
const LISTED_CHARACTERS = 80;
const COLUMNS = ["Time", "Decision", "Tool", "Subject", "Role", "Role match", "Reason", "Risk", "Task", "Tenant"];

type Filters = Route["query"];

/** These have a box only while they are in use, as after a link. */
const LINKED = Object.entries({
  rule: "Rule",
  reason: "Reason",
  actor: "Agent",
  resource: "Resource",
  key_id: "Key id",
  request_id: "Request id",
  trace_id: "Trace id",
});
const NAMES = [
  ...["text", "tenant", "decision", "policy_role_match", "subject", "role", "tool", "task_id", "approval_id"],
  ...["observed", "since", "until", ...LINKED.map(([name]) => name)],
];
const ANY: Choice = ["", "Any"];
const MODES: Choice[] = [ANY, ["false", "Enforced"], ["true", "Only observed"]];
/** How a policy writes "no role". An empty box means any role. */
const NO_ROLE = '""';

/** The view's URL takes the same parameters as `GET /decisions`. */
function filtersIn(query: Filters): Filters {
  return Object.fromEntries(Object.entries(query).filter(([name]) => NAMES.includes(name)));
}

function TimeInput({ label, value, onChange }: FieldProps): JSX.Element {
  const time = new Date(value);
  const local = Number.isNaN(+time)
    ? ""
    : new Date(+time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  // The input is uncontrolled: a half-typed time has no value, and setting that would clear it.
  return (
    <Field label={label}>
      {(id) => (
        <input
          id={id}
          type="datetime-local"
          max="9999-12-31T23:59"
          defaultValue={local}
          onChange={({ currentTarget }) => onChange(new Date(currentTarget.value).toJSON() ?? "")}
        />
      )}
    </Field>
  );
}

function FilterForm({ filters, onApply }: { filters: Filters; onApply(filters: Filters): void }): JSX.Element {
  const initial = { ...filters, role: filters.role === "" ? NO_ROLE : filters.role };
  const [draft, setDraft] = useState<Filters>(initial);
  useLayoutEffect(() => setDraft(initial), [JSON.stringify(filters)]);

  function apply(given: Filters): void {
    const filled = Object.entries(given).filter(([, value]) => value?.trim());
    onApply(
      Object.fromEntries(
        filled.map(([name, value]) => [name, name === "role" && value === NO_ROLE ? "" : value?.trim()]),
      ),
    );
  }
  const typed = bindFields(draft, setDraft);
  const chosen = bindFields(draft, apply);
  const decisions = Object.entries(DECISIONS).map(([value, { label }]): Choice => [value, label]);

  return (
    <form class="panel padded filters" aria-label="Filters" onSubmit={submitting(() => apply(draft))}>
      <div class="search">
        <Input label="Find a value" placeholder="An order number, an address or a file’s name" {...typed("text")} />
      </div>
      <TenantFilter value={draft.tenant} onChange={(tenant) => apply({ ...draft, tenant })} />
      <Select label="Decision" choices={[ANY, ...decisions]} {...chosen("decision")} />
      <Select
        label="Role match"
        choices={[ANY, ...asChoices(["exact", "wildcard", "none"])]}
        {...chosen("policy_role_match")}
      />
      <Select label="Mode" choices={MODES} {...chosen("observed")} />
      <TimeInput key={`since ${filters.since}`} label="From" {...typed("since")} value={filters.since ?? ""} />
      <TimeInput key={`until ${filters.until}`} label="Before" {...typed("until")} value={filters.until ?? ""} />
      <Input label="Subject" {...typed("subject")} />
      <Input label="Role" placeholder={`${NO_ROLE} for no role`} {...typed("role")} />
      <Input label="Tool" {...typed("tool")} />
      <Input label="Task id" {...typed("task_id")} />
      <Input label="Approval id" {...typed("approval_id")} />
      {LINKED.map(([name, label]) => filters[name] && <Input key={name} label={label} {...typed(name)} />)}
      <div class="controls">
        <button type="submit" class="primary">
          Search
        </button>
        <button
          type="button"
          onClick={({ currentTarget }) => {
            currentTarget.form?.reset();
            setDraft({});
            apply({});
          }}
        >
          Clear
        </button>
      </div>
    </form>
  );
}

/** Enough of a deny's arguments to tell it from the next. */
function valuesText(values: object): string {
  const pairs = Object.entries(values).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  const text = pairs.join(", ");
  return text.length > LISTED_CHARACTERS ? `${text.slice(0, LISTED_CHARACTERS)}…` : text;
}

function Records({ records }: { records: DecisionRecord[] }): JSX.Element {
  return (
    <Table label="Decisions" columns={COLUMNS}>
      {records.map((record) => (
        <tr key={record.id}>
          <td>
            <Link href={hrefTo(`decisions/${record.id}`)}>
              <Time>{record.time}</Time>
            </Link>
          </td>
          <td>
            <PolicyDecision decision={record.decision} observed={record.observed} />
          </td>
          <td>
            <CallName tool={record.tool} operation={record.action?.operation} />
            {record.cause?.arguments && (
              <small class="values">
                <Text>{valuesText(record.cause.arguments)}</Text>
              </small>
            )}
          </td>
          <td>
            <Text>{record.subject}</Text>
          </td>
          <td>
            <RoleNames roles={record.roles} limit={3} />
          </td>
          <td class="muted minor">{record.policy_role_match}</td>
          <td>
            <ReasonCode reason={record.reason} />
          </td>
          <td class="muted minor">{record.action?.risk_tier ?? "–"}</td>
          <td>{record.task_id && <TaskLink task={record} />}</td>
          <td class="muted">
            <Text>{record.tenant}</Text>
          </td>
        </tr>
      ))}
    </Table>
  );
}

interface ResultsProps {
  pages: DecisionList[];
  summary: Loaded<DecisionSummary[]>;
  filters: Filters;
}

function Results({ pages, summary, filters }: ResultsProps): JSX.Element {
  const records = pages.flatMap(({ decisions }) => decisions);
  if (records.length > 0)
    return (
      <>
        <div class="summary">
          <Await loaded={summary} what="the counts">
            {([counts]) => <Summary summary={counts as DecisionSummary} filters={filters} />}
          </Await>
        </div>
        <div class="records">
          <Records records={records} />
        </div>
      </>
    );
  if (pages.at(-1)?.next_cursor) return <Empty title="No match so far">Older records are being searched.</Empty>;
  if (Object.keys(filters).length === 0) {
    return <Empty title="No decisions yet">Each one that a gateway asks for is recorded here.</Empty>;
  }
  return (
    <Empty title="No decision matches">
      {filters.text
        ? "Search for the value alone, such as 123. Most allowed calls keep no arguments, only their resources."
        : "Names must match exactly, letter case included."}
    </Empty>
  );
}

function DecisionSearch({ query }: Pick<Route, "query">): JSX.Element {
  const filters = filtersIn(query);
  const pages = usePages<DecisionList>("/decisions", { ...filters, limit: PAGE_RECORDS }, { keep: true });
  const summary = usePages<DecisionSummary>("/decisions/summary", filters, { keep: true });
  // A page of a long audit can end before its first match.
  useEffect(() => {
    if (pages.value?.every(({ decisions }) => decisions.length === 0)) pages.loadMore?.();
  }, [pages.value]);
  function apply(to: Filters): void {
    const href = hrefTo("decisions", to);
    if (href === hrefTo("decisions", filters)) for (const loaded of [pages, summary]) loaded.reload();
    else navigate(href);
  }
  const listed = new Set(pages.value?.flatMap(({ decisions }) => decisions.map(({ tenant }) => tenant)));
  return (
    <>
      <ObservingBanner tenants={query.tenant ? [query.tenant] : [...listed]} />
      <Heading
        title="Decisions"
        about="What was asked and answered, newest first. Times are in this browser’s time zone."
      />
      <FilterForm filters={filters} onApply={apply} />
      <Await loaded={pages} what="decisions">
        {(loaded) => <Results pages={loaded} summary={summary} filters={filters} />}
      </Await>
      <LoadOlder pages={pages} />
    </>
  );
}

export function DecisionsView({ id, query }: Route): JSX.Element {
  if (id === TASK_PAGE) return <TaskPage query={query} />;
  return id ? <DecisionPage id={id} /> : <DecisionSearch query={query} />;
}
