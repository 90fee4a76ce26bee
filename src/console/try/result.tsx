import type { JSX } from "preact";
import type { DecisionReply, Obligation, Reason, RenderReply, TraceStep } from "../../api/decisions.js";
import { api, isRefusal } from "../api.js";
import { counted, visibleJson } from "../format.js";
import { useLoad } from "../load.js";
import { EntryText, Facts, ReasonText } from "../parts/call.js";
import { PolicyDecision } from "../parts/observing.js";
import { Section } from "../parts/page.js";
import { Await, DECISIONS, ErrorNotice, Notice, TierBadge } from "../parts/states.js";
import { Code, Lines, Message, RoleNames, Text } from "../parts/text.js";
import { type Trial, trialRequest, trialRoles } from "./trial.js";

/** The reasons that are about the form of the arguments, and say nothing of what the caller may do. */
const MALFORMED: Reason["code"][] = ["invalid_arguments", "unknown_operation", "unclassifiable"];

function obligationText(obligation: Obligation): string {
  switch (obligation.type) {
    case "max_items":
      return `touch at most ${counted(obligation.max, "item")}`;
    case "rewrite_arguments":
      return `run ${visibleJson(obligation.arguments)} instead`;
    case "approval":
      return "wait for a person’s approval";
    case "verify":
      return "check the call again right before it runs";
    case "remember":
      return "send the result to /remember";
    case "sanitize_output":
      return "pass the result through /sanitize";
    case "judge":
      return `have a model judge the ${obligation.stage}`;
  }
}

function Trace({ steps }: { steps: TraceStep[] }): JSX.Element {
  return (
    <ol class="trace">
      {steps.map(({ step, name, message, fits }) => (
        <li key={`${step} ${name} ${message}`} class={fits ? "fits" : undefined}>
          <span class="muted">{step}</span>
          <Code>{name}</Code>
          <Message>{message}</Message>
        </li>
      ))}
    </ol>
  );
}

/** A cell holds the most that any call can get, and a made-up call may get less. */
function CellNote({ decision, depends_on }: NonNullable<Trial["cell"]>): JSX.Element {
  return (
    <Notice tone="info">
      The cell’s “{DECISIONS[decision].label}” is the most that this role can get, and this made-up call does not get
      it.{" "}
      {depends_on.includes("history")
        ? "It depends on the task’s earlier calls, so give the id and the subject of a real task."
        : "Change the call to meet the reason above."}
    </Notice>
  );
}

function Answer({
  decision,
  rendered,
  cell,
}: {
  decision: DecisionReply;
  rendered: RenderReply;
  cell: Trial["cell"];
}): JSX.Element {
  const { action, obligations, role_entries, trace = [] } = decision;
  const { reason, decision: said } = decision.observed ?? decision;
  const { text: policyText } = rendered.observed ?? rendered;
  return (
    <>
      <Section title="Reason">
        <ReasonText reason={reason} />
        {cell && cell.decision !== said ? (
          <CellNote {...cell} />
        ) : (
          MALFORMED.includes(reason.code) && (
            <Notice tone="info">No rule was reached. Complete the arguments to see what this caller gets.</Notice>
          )
        )}
      </Section>
      <Section title="Role entries">
        {role_entries.length === 0 && <p class="muted">No entry applies to this caller.</p>}
        {role_entries.map((entry) => (
          <EntryText key={`${entry.layer} ${entry.index}`} entry={entry} />
        ))}
      </Section>
      <Section title="What it does" absent="The call was not classified.">
        {action && <Facts action={action} />}
      </Section>
      <Section title="The gateway must">
        {decision.decision === "deny" && <p class="muted">Not run the call.</p>}
        <ul class="obligations">
          {decision.decision === "allow" && <li>start the call within {decision.ttl_seconds} s</li>}
          {obligations.map(obligationText).map((text) => (
            <li key={text}>
              <Text>{text}</Text>
            </li>
          ))}
        </ul>
      </Section>
      <Section title="Rendered policy">
        {rendered.warnings.map((text) => (
          <Notice key={text} tone="warn">
            <Message>{text}</Message>
          </Notice>
        ))}
        {policyText ? <Lines>{policyText}</Lines> : <p class="muted">Nothing for this caller and tool.</p>}
      </Section>
      <Section title="Trace">
        <Trace steps={trace} />
        <p class="digest">Policy version {decision.policy_version}</p>
      </Section>
    </>
  );
}

export function Result({ trial, role }: { trial: Trial; role: string }): JSX.Element {
  const roles = trialRoles(trial, role);
  const loaded = useLoad(
    async (signal) => {
      const decision = await api<DecisionReply>("/decide", { json: trialRequest(trial, roles), signal });
      const json = { tenant: trial.tenant, tool: trial.tool, roles };
      return { decision, rendered: await api<RenderReply>("/render-policy", { json, signal }) };
    },
    [trial, role],
  );
  const decision = loaded.value?.decision;
  return (
    <article class="panel result">
      <header aria-live="polite">
        <h2>
          <RoleNames roles={roles} limit={3} />
        </h2>
        {decision && (
          <PolicyDecision decision={(decision.observed ?? decision).decision} observed={Boolean(decision.observed)} />
        )}
        {decision?.action && <TierBadge tier={decision.action.risk_tier} />}
      </header>
      {isRefusal(loaded.error) ? (
        <Section title="The service refuses this request">
          <ErrorNotice error={loaded.error} />
        </Section>
      ) : (
        <Await loaded={loaded} what="the decision">
          {(answer) => <Answer {...answer} cell={trial.cell} />}
        </Await>
      )}
    </article>
  );
}
