import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { AccessCell, AccessMatrix } from "../../api/access.js";
import { counted, numberText } from "../format.js";
import { useLoad } from "../load.js";
import { CallName, EntryText } from "../parts/call.js";
import { bindFields, type Choice, Input, Select } from "../parts/fields.js";
import { ExpandableList, Faults } from "../parts/lists.js";
import { Section } from "../parts/page.js";
import { Await, Empty } from "../parts/states.js";
import { type SelectedTenant, TenantPage } from "../parts/tenant-page.js";
import { RoleName, Text } from "../parts/text.js";
import { readMatrix } from "../policies.js";
import { hrefTo, Link, type Route, useKept } from "../router.js";
import { CellDialog, CellSummary, cellKind, KINDS, type Kind, KindTag, type Picked, type Row } from "./cell.js";

const MOVES: Record<string, [down: number, right: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** The table is one stop for Tab, and the arrow keys move within it. */
function move(event: KeyboardEvent): void {
  const [down, right] = MOVES[event.key] ?? [];
  const cell = (event.currentTarget as HTMLElement).closest("td");
  if (down === undefined || right === undefined || !cell || event.altKey) return;
  event.preventDefault();
  const { rowIndex } = cell.parentElement as HTMLTableRowElement;
  const next = cell.closest("table")?.rows[rowIndex + down]?.cells[cell.cellIndex + right]?.querySelector("button");
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function takeTabStop({ currentTarget }: FocusEvent): void {
  const button = currentTarget as HTMLButtonElement;
  button.closest("table")?.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
  button.tabIndex = 0;
}

interface Props {
  matrix: AccessMatrix;
  rows: Row[];
  /** Positions in `matrix.roles`. */
  columns: number[];
  onPick(picked: Picked): void;
}

function Grid({ matrix: { tenant, roles, cells }, rows, columns, onPick }: Props): JSX.Element {
  function drawCell(row: Row, column: number): JSX.Element {
    const cell = cells[row.cells[column] ?? -1];
    const isFirst = row === rows[0] && column === columns[0];
    return (
      <td key={column}>
        {cell && (
          <button
            type="button"
            class={cell.decision}
            tabIndex={isFirst ? 0 : -1}
            onFocus={takeTabStop}
            onKeyDown={move}
            onClick={() => onPick({ tenant, row, role: roles[column] ?? null, cell })}
          >
            <CellSummary cell={cell} />
          </button>
        )}
      </td>
    );
  }
  return (
    <div class="panel scrolls matrix">
      <table aria-label="Access by tool and role">
        <thead>
          <tr>
            <th scope="col">Tool and operation</th>
            {columns.map((column) => (
              <th key={column} scope="col">
                <RoleName role={roles[column] ?? null} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={JSON.stringify([row.tool, row.operation])}>
              <th scope="row">
                <Link href={hrefTo("access", { tenant, tool: row.tool })} tabIndex={-1}>
                  <CallName tool={row.tool === "*" ? "* (any other tool)" : row.tool} operation={row.operation} />
                </Link>
              </th>
              {columns.map((column) => drawCell(row, column))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

const GROUPS: [kind: Kind | undefined, title: string][] = [
  ["exempted", "Exempted"],
  ["exact", "Exact"],
  ["wildcard", "Wildcard"],
  [undefined, "No entry"],
];

/** One tool's roles, by their mark. Role entries are the same for all of a tool's operations, so any of its rows will do. */
function ToolRoles({ matrix: { roles, cells }, row }: { matrix: AccessMatrix; row: Row }): JSX.Element {
  const all = roles.flatMap((role, column) => {
    const cell = cells[row.cells[column] ?? -1];
    return cell ? [{ role, cell }] : [];
  });

  function draw({ role, cell: { entry, exempted_by, policy_role_match: match } }: (typeof all)[number]): JSX.Element {
    const decides = entry && match !== "none" && !(match === "exact" && entry.layer === exempted_by?.layer);
    return (
      <li class={entry?.action === "block" ? "bad" : "info"}>
        <RoleName role={role} />
        {exempted_by && <EntryText entry={{ ...exempted_by, match: "exact" }} />}
        {decides && <EntryText entry={{ ...entry, match }} />}
      </li>
    );
  }
  function drawGroup([kind, title]: (typeof GROUPS)[number]): JSX.Element | false {
    const members = all.filter(({ cell }) => cellKind(cell) === kind);
    return (
      members.length > 0 && (
        <Section key={title} title={`${title} (${members.length})`}>
          <ExpandableList items={members} draw={draw} />
        </Section>
      )
    );
  }

  return (
    <article class="panel padded stack tool-roles">
      <h2>
        Roles of <Text>{row.tool}</Text>
      </h2>
      {GROUPS.map(drawGroup)}
    </article>
  );
}

/** The most that is drawn at once, whatever the size of the policy. */
const PAGE_ROWS = 50;
const MAX_COLUMNS = 40;

const HAVING: Choice[] = [
  ["", "Any cell"],
  ["exempted", "An exempted cell"],
  ["exact", "An exact cell"],
  ["wildcard", "A wildcard cell"],
  ["allow", "An allow"],
  ["approval_required", "An approval"],
  ["deny", "A deny"],
];

/** Keeps the rows, and the roles, that have a cell of the kind that is asked for. */
function filterMatrix(
  { roles, rows, cells }: AccessMatrix,
  filter: Record<"tool" | "role" | "having", string>,
): { columns: number[]; rows: AccessMatrix["rows"] } {
  const holds = (name: string, part: string): boolean => name.toLowerCase().includes(part.trim().toLowerCase());
  const label = (role: string | null): string => (role === null ? "any other role" : role || "no role");
  const columns = roles.flatMap((role, column) => (holds(label(role), filter.role) ? [column] : []));
  const wanted = cells.map((cell: AccessCell) => ["", cellKind(cell), cell.decision].includes(filter.having));
  const isWanted = (row: Row, column: number): boolean | undefined => wanted[row.cells[column] ?? -1];
  const matching = rows.filter(
    (row) =>
      holds(`${row.tool} ${row.operation ?? ""}`, filter.tool) && columns.some((column) => isWanted(row, column)),
  );
  return { rows: matching, columns: columns.filter((column) => matching.some((row) => isWanted(row, column))) };
}

/** A row of the tool that the filter singles out, by its whole name or as the only one left. */
function singledOut(rows: Row[], name: string): Row | undefined {
  if (name.trim() === "") return undefined;
  const [first] = rows;
  return (
    rows.find(({ tool }) => tool === name.trim()) ??
    (rows.every(({ tool }) => tool === first?.tool) ? first : undefined)
  );
}

function Legend(): JSX.Element {
  return (
    <ul class="legend muted">
      {Object.entries(KINDS).map(([kind, meaning]) => (
        <li key={kind}>
          <KindTag kind={kind as Kind} />
          {meaning}
        </li>
      ))}
      <li>† depends on the call</li>
    </ul>
  );
}

function Matrix({ matrix, tool = "" }: { matrix: AccessMatrix; tool?: string }): JSX.Element {
  const initial = useMemo(() => ({ tool, role: "", having: "", from: 0 }), [tool]);
  const [filter, setFilter] = useKept("filter", initial);
  const [picked, setPicked] = useState<Picked>();
  const { rows, columns } = useMemo(() => filterMatrix(matrix, filter), [matrix, filter]);
  const { from } = filter;
  const single = singledOut(rows, filter.tool);
  const to = Math.min(rows.length, from + PAGE_ROWS);
  const shown = { rows: rows.slice(from, to), columns: columns.slice(0, MAX_COLUMNS) };
  const grid = useMemo(
    () => <Grid key={JSON.stringify(filter)} matrix={matrix} {...shown} onPick={setPicked} />,
    [rows],
  );
  const field = bindFields(filter, (changed) => setFilter(() => ({ ...changed, from: 0 })));
  const pageButton = (label: string, start: number): JSX.Element => {
    const exists = start >= 0 && start < rows.length;
    return (
      <button
        type="button"
        aria-disabled={!exists}
        onClick={() => exists && setFilter(() => ({ ...filter, from: start }))}
      >
        {label}
      </button>
    );
  };

  if (matrix.rows.length === 0) return <Empty title="This policy names no tool">Every call is denied.</Empty>;
  return (
    <>
      <div class="heading">
        <div class="controls">
          <Input label="Find a tool" {...field("tool")} />
          <Input label="Find a role" {...field("role")} />
          <Select label="Rows with" choices={HAVING} {...field("having")} />
        </div>
        <div class="controls pager">
          <p class="muted" role="status">
            {rows.length > PAGE_ROWS && `${numberText(from + 1)} to ${numberText(to)} of `}
            {counted(rows.length, "row")}
            {columns.length > MAX_COLUMNS && `, the first ${MAX_COLUMNS} of ${counted(columns.length, "role")}`}
          </p>
          {rows.length > PAGE_ROWS && [pageButton("Previous", from - PAGE_ROWS), pageButton("Next", to)]}
        </div>
      </div>
      {single && <ToolRoles matrix={matrix} row={single} />}
      <Legend />
      {rows.length > 0 ? grid : <Empty title="No row matches">Try a shorter name.</Empty>}
      {picked && <CellDialog {...picked} onClose={() => setPicked(undefined)} />}
    </>
  );
}

function Access({ tenant, status, tool }: SelectedTenant & { tool?: string }): JSX.Element {
  const matrix = useLoad((signal) => readMatrix(tenant, signal), [tenant]);
  const warnings = status?.warnings ?? [];
  return (
    <>
      {warnings.length > 0 && (
        <details class="panel warnings">
          <summary>This policy has {counted(warnings.length, "warning")}</summary>
          <Faults faults={warnings} tone="warn" />
        </details>
      )}
      <Await loaded={matrix} what="the matrix">
        {(value) => <Matrix matrix={value} tool={tool} />}
      </Await>
    </>
  );
}

export function AccessView(route: Route): JSX.Element {
  return (
    <TenantPage
      route={route}
      title="Access"
      about="The most that each role can get from each tool. Open a cell for every outcome."
    >
      {(chosen) => <Access key={chosen.tenant} {...chosen} tool={route.query.tool} />}
    </TenantPage>
  );
}
