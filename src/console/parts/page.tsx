import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { timeText } from "../format.js";
import { useIdentity, useTenants } from "../session.js";
import { asChoices, Select } from "./fields.js";

interface HeadingProps {
  title: string;
  about: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, about, children }: HeadingProps): JSX.Element {
  useLayoutEffect(() => {
    document.title = `${title} · Shield PDP`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        <p class="muted">{about}</p>
      </div>
      <div class="controls">{children}</div>
    </div>
  );
}

interface SectionProps {
  title: string;
  /** What the section says when it has no content. */
  absent?: string;
  children: ComponentChildren;
}

export function Section({ title, absent, children }: SectionProps): JSX.Element {
  return (
    <section class="section">
      <h3>{title}</h3>
      {children || <p class="muted">{absent}</p>}
    </section>
  );
}

/** Names with their values. A name with no value is left out. */
export function Pairs({ pairs }: { pairs: Record<string, ComponentChildren> }): JSX.Element {
  const given = Object.entries(pairs).filter(([, value]) => value);
  return <dl>{given.map(([name, value]) => [<dt key="name">{name}</dt>, <dd key="value">{value}</dd>])}</dl>;
}

interface TableProps {
  label: string;
  columns: string[];
  children: ComponentChildren;
}

export function Table({ label, columns, children }: TableProps): JSX.Element {
  const heading = (name: string): JSX.Element => <th scope="col">{name}</th>;
  return (
    <div class="panel scrolls">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Time({ children: time }: { children: string }): JSX.Element {
  return (
    <time dateTime={time} title={time}>
      {timeText(time)}
    </time>
  );
}

/** For a list, where no choice means every tenant that the key covers. */
export function TenantFilter({ value, onChange }: { value?: string; onChange(tenant?: string): void }): JSX.Element {
  const { tenant } = useIdentity();
  const tenants = useTenants().value ?? [];
  const choices = tenant === "*" ? [["", "All tenants"] as const, ...asChoices(tenants)] : [["", tenant] as const];
  return (
    <Select
      label="Tenant"
      value={value === tenant ? "" : (value ?? "")}
      choices={choices}
      onChange={(one) => onChange(one || undefined)}
    />
  );
}
