import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { FormDialog } from "../parts/dialog.js";
import { asChoices, bindFields, type Choice, Input, Select, TextArea } from "../parts/fields.js";
import { useNames } from "../policies.js";
import type { Entry } from "./role-entry.js";

const GLOBAL = "__global__";
const BLANK = {
  scope: "tool",
  tool: "",
  who: "named",
  role: "",
  action: "redact",
  block_when: "always",
  input_rules: "",
  output_rules: "",
};
const SCOPES: Choice[] = [
  ["tool", "One tool"],
  [GLOBAL, "Every tool"],
];
const WHO: Choice[] = [
  ["named", "One role"],
  ["*", "Every role with no entry (*)"],
  ["", "Callers with no role"],
];
const BLOCK_WHEN: Choice[] = [
  ["always", "Always"],
  ["rules_broken", "If a judge finds the rules broken"],
];

function toEntry(form: typeof BLANK): Entry {
  const entry: Entry = { role: form.who === "named" ? form.role.trim() : form.who, action: form.action };
  if (form.who === "named" && !entry.role) throw new Error("Name the role.");
  if (form.action === "block") entry.block_when = form.block_when;
  for (const name of ["input_rules", "output_rules"] as const) {
    const rules = form[name]
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    if (rules.length > 0) entry[name] = rules;
  }
  return entry;
}

interface Props {
  tenant: string;
  text: string;
  onAdd(text: string): void;
  onClose(): void;
}

export function RoleForm({ tenant, text, onAdd, onClose }: Props): JSX.Element {
  const [form, setForm] = useState(BLANK);
  const names = useNames(tenant);
  const field = bindFields(form, setForm);

  async function add(): Promise<void> {
    const tool = form.scope === GLOBAL ? GLOBAL : form.tool.trim();
    if (!tool) throw new Error("Name the tool.");
    // The YAML parser is larger than the rest of the console, and only this form needs it.
    const { withRoleEntry } = await import("./role-entry.js");
    onAdd(withRoleEntry(text, tool, toEntry(form)));
  }

  return (
    <FormDialog title="Add a role entry" action="Add to the text" onSubmit={add} onClose={onClose}>
      <div class="pair">
        <Select label="Applies to" choices={SCOPES} {...field("scope")} />
        {form.scope !== GLOBAL && <Input label="Tool" required suggestions={names?.tools} {...field("tool")} />}
      </div>
      <div class="pair">
        <Select label="Who" choices={WHO} {...field("who")} />
        {form.who === "named" && <Input label="Role" required suggestions={names?.roles} {...field("role")} />}
      </div>
      <div class="pair">
        <Select label="Action" choices={asChoices(["allow", "mask", "redact", "block"])} {...field("action")} />
        {form.action === "block" && <Select label="Block" choices={BLOCK_WHEN} {...field("block_when")} />}
      </div>
      <TextArea label="Input rules, one a line (optional)" rows={2} {...field("input_rules")} />
      <TextArea label="Output rules, one a line (optional)" rows={2} {...field("output_rules")} />
    </FormDialog>
  );
}
