import { printParseErrorCode, visit } from "jsonc-parser";
import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { asChoices, bindFields, Input, Select, submitting, TextArea } from "../parts/fields.js";
import { ObservingBanner } from "../parts/observing.js";
import { Heading } from "../parts/page.js";
import { Await, Empty } from "../parts/states.js";
import { useNames } from "../policies.js";
import { entryState, navigate, type Route, useKept } from "../router.js";
import { useTenants } from "../session.js";
import { Result } from "./result.js";
import { linkTo, type Trial, trialAt } from "./trial.js";

/** A browser's own message often has no position, so the text is read again by a parser that gives one. */
function syntaxFault(text: string): string | undefined {
  let fault: string | undefined;
  visit(
    text,
    {
      onError(code, _offset, _length, line, column) {
        const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
        fault ??= `Not JSON at line ${line + 1}, column ${column + 1}: ${cause.toLowerCase()}`;
      },
    },
    { disallowComments: true },
  );
  return fault;
}

/** Why a field's text is not a JSON object, if it is not. A blank field has no fault. */
function jsonFault(text: string): string | undefined {
  if (text.trim() === "") return undefined;
  try {
    const value: unknown = JSON.parse(text);
    const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
    return isObject ? undefined : "Write a JSON object, in braces";
  } catch (error) {
    return syntaxFault(text) ?? `Not JSON: ${(error as Error).message}`;
  }
}

interface Props {
  trial: Trial;
  tenants: string[];
  onChange(trial: Trial): void;
  onDecide(): void;
}

function TrialForm({ trial, tenants, onChange, onDecide }: Props): JSX.Element {
  const names = useNames(trial.tenant);
  const field = bindFields(trial, onChange);
  const compares = trial.versus !== undefined;
  const details = useRef<HTMLDetailsElement>(null);
  // Half-typed JSON is not pointed out until the user has tried to send it.
  const [wasRefused, setRefused] = useState(false);
  const faultIn = (text: string): string | undefined => (wasRefused ? jsonFault(text) : undefined);

  function submit(): void {
    const contextFault = jsonFault(trial.context);
    if (contextFault && details.current) details.current.open = true;
    const isFaulty = Boolean(contextFault ?? jsonFault(trial.arguments));
    setRefused(isFaulty);
    if (!isFaulty) onDecide();
  }

  return (
    <form class="panel padded stack" aria-label="Call" onSubmit={submitting(submit)}>
      <Select label="Tenant" choices={asChoices(tenants)} {...field("tenant")} />
      <Input label="Tool" required suggestions={names?.tools} {...field("tool")} />
      <Input label="Role" placeholder="No role" suggestions={names?.roles} {...field("role")} />
      <label class="check">
        <input
          type="checkbox"
          checked={compares}
          onChange={() => onChange({ ...trial, versus: compares ? undefined : "" })}
        />
        Compare with another role
      </label>
      {compares && <Input label="Second role" placeholder="No role" suggestions={names?.roles} {...field("versus")} />}
      <TextArea label="Also has (one role on each line)" rows={2} {...field("moreRoles")} />
      <TextArea label="Arguments (JSON)" rows={8} fault={faultIn(trial.arguments)} {...field("arguments")} />
      <details ref={details}>
        <summary>Subject, agent, task and context</summary>
        <div class="stack">
          <Input label="Subject" {...field("subject")} />
          <Input label="Agent" {...field("actor")} />
          <Input label="Task id" {...field("task_id")} />
          <Input label="Task type" {...field("task_type")} />
          <TextArea label="Context (JSON)" rows={3} fault={faultIn(trial.context)} {...field("context")} />
        </div>
      </details>
      <button type="submit" class="primary">
        Decide
      </button>
    </form>
  );
}

function TrialPanel({ query, tenants }: { query: Route["query"]; tenants: string[] }): JSX.Element {
  const [firstTenant = ""] = tenants;
  const linked = useMemo(() => trialAt(query, firstTenant), [entryState()]);
  const asked = linked.tool ? linked : undefined;
  const [draft, setDraft] = useKept<Trial | undefined>("call", undefined);
  const trial = draft ?? linked;

  function decide(): void {
    const { href, state } = linkTo(trial);
    navigate(href, { state, replace: true });
    setDraft(() => undefined);
  }

  return (
    <>
      <ObservingBanner tenants={[(asked ?? trial).tenant]} />
      <div class="try">
        <TrialForm
          trial={trial}
          tenants={tenants}
          onChange={(changed) => setDraft(() => ({ ...changed, cell: undefined }))}
          onDecide={decide}
        />
        {asked ? (
          <div class={`results ${asked === trial ? "" : "outdated"}`}>
            <Result trial={asked} role={asked.role} />
            {asked.versus !== undefined && <Result trial={asked} role={asked.versus} />}
            {asked !== trial && (
              <p class="outdated-note" role="status">
                The call has changed. Decide again to update this.
              </p>
            )}
          </div>
        ) : (
          <Empty title="Describe a call">
            You get its decision, the trace that led to it and the policy as a judge would read it.
          </Empty>
        )}
      </div>
    </>
  );
}

export function TryView({ query }: Route): JSX.Element {
  return (
    <>
      <Heading
        title="Try it"
        about="A dry run against the policy in force. It opens no approval and spends no budget."
      />
      <Await loaded={useTenants()} what="the tenants">
        {(tenants) =>
          tenants.length > 0 ? (
            <TrialPanel query={query} tenants={tenants} />
          ) : (
            <Empty title="No policy is loaded">There is nothing to try a call against.</Empty>
          )
        }
      </Await>
    </>
  );
}
