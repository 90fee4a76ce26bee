import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Approval, ApprovalList } from "../../api/approvals.js";
import { api } from "../api.js";
import { numberText, spellInvisible } from "../format.js";
import { useLoad, usePolling } from "../load.js";
import { bindFields, Input, Select, submitting } from "../parts/fields.js";
import { LoadOlder, usePages } from "../parts/lists.js";
import { ObservingBanner } from "../parts/observing.js";
import { Heading, TenantFilter } from "../parts/page.js";
import { Await, Empty, Failure, Loading, Notice } from "../parts/states.js";
import { BackLink, entryState, hrefTo, navigate, type Route } from "../router.js";
import { ApprovalCard, STATUSES } from "./card.js";
import { type Filters, isOpen, isPending, lookUp, useQueue, withVerdict } from "./queue.js";

const ABOUT = "Calls that wait for a person. An approval lets exactly this call run once.";

/** Puts the pending count in the title, where a background tab shows it. */
function useTitleCount(count: number): void {
  useLayoutEffect(() => {
    if (count > 0) document.title = `(${count}) ${document.title}`;
    return () => {
      document.title = document.title.replace(/^\(\d+\) /, "");
    };
  }, [count]);
}

function Pending({ filters }: { filters: Filters }): JSX.Element {
  const { cards, waiting, truncated, ready, error, update, showMore, clearSettled } = useQueue(filters);
  const settled = cards.filter((card) => !isPending(card)).length;
  const pending = cards.length - settled + waiting.length;
  useTitleCount(pending);
  if (!ready) return error ? <Failure what="approvals" error={error} /> : <Loading what="approvals" />;
  return (
    <>
      <div class="queue-bar">
        <p role="status" class={error ? "stale" : "live"} title={error && spellInvisible(error.message)}>
          {error ? (
            <strong>Not updating: {spellInvisible(error.message)}</strong>
          ) : (
            <>
              <strong>
                {numberText(pending)}
                {truncated && "+"} pending
              </strong>{" "}
              · new ones join at the end
            </>
          )}
        </p>
        {settled > 0 && (
          <button type="button" class="small" onClick={clearSettled}>
            Clear {settled} settled
          </button>
        )}
      </div>
      {cards.length === 0 && (
        <Empty title={filters.subject || filters.tool ? "Nothing that matches is waiting" : "Nothing is waiting"}>
          A call that needs approval appears here by itself.
        </Empty>
      )}
      {cards.map((card) => (
        <ApprovalCard key={card.id} approval={card} offline={Boolean(error)} onVerdict={update} />
      ))}
      {waiting.length > 0 && (
        <button type="button" class="centred" onClick={showMore}>
          Show more ({numberText(waiting.length)} not shown)
        </button>
      )}
      {truncated && (
        <Notice tone="warn">Older approvals are pending too. Use a filter, or settle these, to reach them.</Notice>
      )}
    </>
  );
}

function Past({ filters, status }: { filters: Filters; status: string }): JSX.Element {
  const pages = usePages<ApprovalList>("/approvals", { ...filters, status, limit: 20 }, { keep: true });
  return (
    <Await loaded={pages} what="approvals">
      {(loaded) => (
        <>
          {loaded[0]?.approvals.length === 0 && <Empty title="No approval matches" />}
          {loaded.flatMap(({ approvals }) => approvals.map((one) => <Watched key={one.id} first={one} />))}
          <LoadOlder pages={pages} />
        </>
      )}
    </Await>
  );
}

/** A card outside the queue, which follows its approval for as long as that can change. */
function Watched({ first }: { first: Approval }): JSX.Element {
  const [approval, setApproval] = useState(first);
  const update = (fresh: Approval): void => setApproval((old) => withVerdict(old, fresh));
  const error = usePolling(async (signal) => {
    if (isOpen(approval)) update(await lookUp(approval, signal));
  });
  return (
    <>
      {error && <Notice tone="bad">Not updating: {spellInvisible(error.message)}</Notice>}
      <ApprovalCard approval={approval} offline={Boolean(error)} onVerdict={isPending(first) ? update : undefined} />
    </>
  );
}

function ApprovalPage({ id }: { id: string }): JSX.Element {
  const loaded = useLoad((signal) => api<Approval>(`/approvals/${id}`, { signal }), [id]);
  return (
    <>
      <Heading title="Approval" about={<BackLink view="approvals">All approvals</BackLink>} />
      <Await loaded={loaded} what="the approval">
        {(first) => <Watched key={first.id} first={first} />}
      </Await>
    </>
  );
}

function FilterForm({ query }: Pick<Route, "query">): JSX.Element {
  const [draft, setDraft] = useState(query);
  useLayoutEffect(() => setDraft(query), [JSON.stringify(query)]);
  function apply({ tenant, status, subject, tool }: Route["query"]): void {
    const names = { subject: subject?.trim() || undefined, tool: tool?.trim() || undefined };
    navigate(hrefTo("approvals", { tenant, status, ...names }));
  }
  const typed = bindFields(draft, setDraft);
  const statuses = Object.entries(STATUSES).map(([value, { label }]) => [value, label] as const);
  return (
    <form class="controls" aria-label="Filters" onSubmit={submitting(() => apply(draft))}>
      <TenantFilter value={draft.tenant} onChange={(tenant) => apply({ ...draft, tenant })} />
      <Select
        label="Status"
        value={draft.status ?? "pending"}
        choices={statuses}
        onChange={(status) => apply({ ...draft, status })}
      />
      <Input label="Subject" {...typed("subject")} />
      <Input label="Tool" {...typed("tool")} />
      <button type="submit">Search</button>
    </form>
  );
}

export function ApprovalsView({ id, query }: Route): JSX.Element {
  const { tenant, subject, tool, status = "pending", approval_id } = query;
  const chosen = id ?? (approval_id && encodeURIComponent(approval_id));
  if (chosen) return <ApprovalPage id={chosen} />;
  const filters = { tenant, subject, tool };
  return (
    <>
      <ObservingBanner tenants={tenant ? [tenant] : undefined} />
      <Heading title="Approvals" about={ABOUT}>
        <FilterForm query={query} />
      </Heading>
      {status === "pending" ? (
        <Pending key={entryState().id} filters={filters} />
      ) : (
        <Past filters={filters} status={status} />
      )}
    </>
  );
}
