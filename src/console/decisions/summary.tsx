import type { ComponentChild, JSX } from "preact";
import type { DecisionSummary } from "../../api/audit.js";
import type { Decision } from "../../api/decisions.js";
import { counted, numberText, timeText } from "../format.js";
import { Section } from "../parts/page.js";
import { DECISIONS } from "../parts/states.js";
import { Aside, Code, Message, Text } from "../parts/text.js";
import { hrefTo, Link, type Route } from "../router.js";

const RANKED = 5;
const UNITS = Object.entries({ day: 86_400, hour: 3600, minute: 60, second: 1 });
const KINDS = Object.keys(DECISIONS) as Decision[];

type Filters = Route["query"];

interface Rank {
  tenant: string;
  count: number;
  name: ComponentChild;
  /** What to add to the filters to list these denials. */
  narrowed: Filters;
}

function Ranking({ title, ranks, filters }: { title: string; ranks: Rank[]; filters: Filters }): JSX.Element {
  const mixesTenants = ranks.some(({ tenant }) => tenant !== ranks[0]?.tenant);
  return (
    <Section title={title}>
      <ol class="ranking" aria-label={title}>
        {ranks.slice(0, RANKED).map(({ tenant, count, name, narrowed }, index) => (
          <li key={index}>
            <strong>{numberText(count)}</strong>{" "}
            <Link href={hrefTo("decisions", { ...filters, tenant, decision: "deny", ...narrowed })}>{name}</Link>
            {mixesTenants && (
              <Aside>
                <Text>{tenant}</Text>
              </Aside>
            )}
          </li>
        ))}
      </ol>
    </Section>
  );
}

function rankOfDenier({ tenant, count, reason, name = "" }: DecisionSummary["denied_by"][number]): Rank {
  if (reason === "rule") return { tenant, count, name: <Code>{name}</Code>, narrowed: { rule: name } };
  const named = reason === "role_blocked" ? <Message>{name}</Message> : name && <Code>{name}</Code>;
  return { tenant, count, name: [<Code key="code">{reason}</Code>, " ", named], narrowed: { reason } };
}

function countsText(counts: DecisionSummary["outcomes"]): string {
  return KINDS.map((kind) => `${DECISIONS[kind].label} ${counts[kind]}`).join(", ");
}

export function Summary({ summary, filters }: { summary: DecisionSummary; filters: Filters }): JSX.Element {
  const { total, counted_since, outcomes, observed, interval_seconds, over_time, denied_by, denied_tools } = summary;
  const most = Math.max(1, ...over_time.map((bar) => bar.allow + bar.approval_required + bar.deny));
  const [unit, seconds] = UNITS.find(([, length]) => interval_seconds >= length) ?? ["second", 1];
  const [oldest, newest] = [over_time[0], over_time.at(-1)].map((bar) => bar && timeText(bar.start));
  const toolRanks = denied_tools.map(({ tool, ...rank }) => ({
    ...rank,
    name: <Text>{tool}</Text>,
    narrowed: { tool },
  }));
  return (
    <figure class="panel padded chart">
      <figcaption>
        <p>
          <strong>{counted(total, "decision")}</strong>{" "}
          <span class="muted">
            {counted_since
              ? `since ${timeText(counted_since)}. The count is partial: there was no time for older ones.`
              : "in all."}
            {observed > 0 && ` A policy only observed ${numberText(observed)} of these, with no effect on the call.`}
          </span>
        </p>
        <ul class="legend">
          {KINDS.map((kind) => (
            <li key={kind}>
              <span class={`swatch ${kind}`} />
              {DECISIONS[kind].label} <strong>{numberText(outcomes[kind])}</strong>
            </li>
          ))}
        </ul>
      </figcaption>
      <div class="bars" role="img" aria-label={`Decisions over time: ${countsText(outcomes)}`}>
        {over_time.map((bar) => (
          <div key={bar.start} title={`${timeText(bar.start)}: ${countsText(bar)}`}>
            {KINDS.map((kind) => (
              <span key={kind} class={kind} style={{ height: `${(100 * bar[kind]) / most}%` }} />
            ))}
          </div>
        ))}
      </div>
      <p class="axis">
        <span>{oldest}</span>
        <span>
          Each bar is {counted(interval_seconds / seconds, unit)}; the tallest is {numberText(most)}
        </span>
        <span>{newest}</span>
      </p>
      {outcomes.deny > 0 && (
        <div class="pair">
          <Ranking title="Rules that deny most" ranks={denied_by.map(rankOfDenier)} filters={filters} />
          <Ranking title="Tools denied most" ranks={toolRanks} filters={filters} />
        </div>
      )}
    </figure>
  );
}
