import type { ComponentChild, JSX } from "preact";
import { useState } from "preact/hooks";
import { useLoad } from "../load.js";
import { FormDialog } from "../parts/dialog.js";
import { Input } from "../parts/fields.js";
import { Await, Badge, Notice } from "../parts/states.js";
import { type SelectedTenant, TenantPage } from "../parts/tenant-page.js";
import { Text } from "../parts/text.js";
import { readText } from "../policies.js";
import { hrefTo, Link, navigate, type Route } from "../router.js";
import { useIdentity } from "../session.js";
import { readNewest, useUnsaved } from "./draft.js";
import { Editor } from "./editor.js";
import { History } from "./history.js";
import { Warnings } from "./review.js";
import { Source } from "./source.js";

function NameForm({ onClose }: { onClose(): void }): JSX.Element {
  const { tenant: own } = useIdentity();
  const [name, setName] = useState(own === "*" ? "" : own);

  async function start(): Promise<void> {
    const tenant = name.trim();
    if (!tenant) throw new Error("Name the tenant.");
    if (tenant === "." || tenant === "..") throw new Error("A URL cannot hold this name. Choose another.");
    const { tag } = await readNewest(tenant);
    if (tag) throw new Error(`\`${tenant}\` has a policy already. Choose another name, or pick it under Tenant.`);
    navigate(hrefTo("policy", { tenant }));
    onClose();
  }

  return (
    <FormDialog title="New tenant" action="Write its policy" onSubmit={start} onClose={onClose}>
      <Input label="Name" required value={name} onChange={setName} />
    </FormDialog>
  );
}

function NewTenant(): JSX.Element {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        New tenant
      </button>
      {open && <NameForm onClose={() => setOpen(false)} />}
    </>
  );
}

function ReadOnly({ tenant, status, text }: SelectedTenant & { text: string }): JSX.Element {
  const [target, setTarget] = useState<{ line: number }>();
  const warnings = status?.warnings ?? [];
  return (
    <div class="policy">
      <div class="panel">
        <header>
          <Badge tone="plain">Read-only</Badge>
          <p class="muted">Policies come from files here. Edit the file to change this one.</p>
        </header>
        <Source text={text} faults={[]} warnings={warnings} target={target} />
      </div>
      <aside class="stack">
        <div class="panel padded">
          <Warnings warnings={warnings} onLine={(line) => setTarget({ line })} />
        </div>
        <History tenant={tenant} />
      </aside>
    </div>
  );
}

function Policy(chosen: SelectedTenant): JSX.Element {
  const { tenant, source } = chosen;
  const loaded = useLoad(() => (source === "files" ? readText(tenant) : readNewest(tenant)), [tenant]);
  return (
    <Await loaded={loaded} what="the policy">
      {(saved) =>
        source === "files" ? <ReadOnly {...chosen} text={saved.text} /> : <Editor tenant={tenant} saved={saved} />
      }
    </Await>
  );
}

export function PolicyView(route: Route): JSX.Element {
  const { tenant, tenants } = useIdentity();
  const mayAdd = tenant === "*" || tenants.length === 0;
  return (
    <TenantPage
      route={route}
      drafted={useUnsaved()}
      title="Policy"
      about="A tenant’s policy as it is written, with its warnings and history."
      controls={(source) => source === "database" && mayAdd && <NewTenant />}
    >
      {(chosen) => <Policy key={chosen.tenant} {...chosen} />}
    </TenantPage>
  );
}

/** Leads back to each unsaved draft that is not on show. */
export function UnsavedDrafts({ route: { view, query } }: { route: Route }): JSX.Element | null {
  const unsaved = useUnsaved();
  const away = unsaved.filter((tenant) => view !== "policy" || tenant !== (query.tenant || unsaved[0]));
  if (away.length === 0) return null;
  const link = (tenant: string, index: number): ComponentChild => [
    index > 0 && ", ",
    <Link key={tenant} href={hrefTo("policy", { tenant })}>
      <Text>{tenant}</Text>
    </Link>,
  ];
  return (
    <Notice tone="info">
      <p>This tab keeps your unsaved draft for {away.map(link)}.</p>
    </Notice>
  );
}
