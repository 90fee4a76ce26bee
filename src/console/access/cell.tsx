import type { JSX } from "preact";
import type { AccessCell, AccessMatrix, AccessOutcome } from "../../api/access.js";
import { numberText } from "../format.js";
import { useLoad } from "../load.js";
import { Approvers, CallName, EntryText, ReasonCode } from "../parts/call.js";
import { Dialog } from "../parts/dialog.js";
import { Section, Table } from "../parts/page.js";
import { DecisionBadge, ErrorNotice } from "../parts/states.js";
import { Message, RoleName } from "../parts/text.js";
import { readMatrix } from "../policies.js";
import { Link } from "../router.js";
import { useScope } from "../session.js";
import { callTexts, linkTo } from "../try/trial.js";

export type Row = AccessMatrix["rows"][number];
export type Kind = "wildcard" | "exact" | "exempted";

export const KINDS: Record<Kind, string> = {
  wildcard: "falls under a * entry",
  exact: "has an entry of its own",
  exempted: "its entry spares it a stricter *",
};
const WORDS = { allow: "Allow", approval_required: "Approval", deny: "Deny" };

export function cellKind({ exempted, policy_role_match }: AccessCell): Kind | undefined {
  if (exempted) return "exempted";
  return policy_role_match === "none" ? undefined : policy_role_match;
}

export function KindTag({ kind }: { kind: Kind }): JSX.Element {
  return <span class={`kind ${kind}`}>{kind}</span>;
}

export function CellSummary({ cell }: { cell: AccessCell }): JSX.Element {
  const { decision, max_items, depends_on, entry } = cell;
  const topics = depends_on.map((topic) => (topic === "task" ? "task type" : topic));
  const kind = cellKind(cell);
  return (
    <>
      <span>
        <strong>{WORDS[decision]}</strong>
        {decision !== "deny" && (max_items === "unbounded" ? " any" : ` ≤ ${numberText(max_items)}`)}
        {depends_on.length > 0 && <abbr title={`Depends on: ${topics.join(", ")}`}> †</abbr>}
      </span>{" "}
      {kind && (
        <span class="entry">
          <KindTag kind={kind} /> {entry?.action !== "allow" && entry?.action}
        </span>
      )}
    </>
  );
}

function itemsText({ min_items, max_items }: AccessOutcome): string {
  if (min_items === "unbounded") return "unbounded";
  if (max_items === "unbounded") return `${numberText(min_items)} or more`;
  return min_items === max_items ? numberText(max_items) : `${numberText(min_items)} to ${numberText(max_items)}`;
}

export interface Picked {
  tenant: string;
  row: Row;
  role: string | null;
  cell: AccessCell;
}

/** Leads to a call that the service has made up to get the cell's decision. */
function TryLink({ tenant, row: { tool, operation }, role, cell }: Picked & { role: string }): JSX.Element | null {
  const { value, error } = useLoad((signal) => readMatrix(tenant, signal, { tool, role }), [tenant, tool, role]);
  if (!value) return <ErrorNotice error={error} />;
  const call = value.rows.find((row) => row.operation === operation)?.sample_call ?? {};
  const { decision, depends_on } = cell;
  return (
    <Link
      class="button"
      {...linkTo({ tenant, tool, role, ...call, ...callTexts(call), cell: { decision, depends_on } })}
    >
      Try it
    </Link>
  );
}

export function CellDialog({ tenant, row, role, cell, onClose }: Picked & { onClose(): void }): JSX.Element {
  const { entry, policy_role_match: match } = cell;
  const mayTry = useScope("decide") && role !== null && row.tool !== "*";
  return (
    <Dialog
      title={
        <>
          <RoleName role={role} /> · <CallName tool={row.tool} operation={row.operation} />
        </>
      }
      dismiss="Close"
      action={mayTry && <TryLink tenant={tenant} row={row} role={role} cell={cell} />}
      onClose={onClose}
    >
      <Section title="Role entry">
        {entry && match !== "none" ? (
          <EntryText entry={{ ...entry, match }} />
        ) : (
          <p class="muted">No entry applies to this role.</p>
        )}
        {cell.exempted_by && (
          <>
            <p>
              <KindTag kind="exempted" /> This entry spares this role a stricter wildcard:
            </p>
            <EntryText entry={{ ...cell.exempted_by, match: "exact", role: role ?? undefined }} />
          </>
        )}
      </Section>
      <Table label="Outcomes" columns={["Decision", "Items", "By", "When"]}>
        {cell.outcomes.map((outcome) => (
          <tr key={JSON.stringify(outcome)}>
            <td>
              <DecisionBadge decision={outcome.decision} />
              {(outcome.approvers || outcome.confirm) && (
                <>
                  {" from "}
                  <Approvers {...outcome} />
                </>
              )}
            </td>
            <td class="whole">
              {itemsText(outcome)}
              {outcome.clamp && ", clamped"}
            </td>
            <td>
              <ReasonCode reason={outcome} />
            </td>
            <td>
              <Message>{outcome.when.join(" and ") || "a plain call"}</Message>
            </td>
          </tr>
        ))}
      </Table>
    </Dialog>
  );
}
