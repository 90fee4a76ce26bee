import type { JSX } from "preact";
import type { PolicyHistory, PolicyRevision } from "../../api/policies.js";
import { hasCode } from "../api.js";
import { LoadOlder, usePages } from "../parts/lists.js";
import { Section, Time } from "../parts/page.js";
import { Await, Badge } from "../parts/states.js";
import { Code, Text } from "../parts/text.js";
import { policyPath } from "../policies.js";

type Props = { tenant: string; onRollBack?(to: PolicyRevision): void };

export function History({ tenant, onRollBack }: Props): JSX.Element | null {
  const pages = usePages<PolicyHistory>(`${policyPath(tenant)}/versions`, { limit: 10 });
  const versions = pages.value?.flatMap((page) => page.versions) ?? [];
  // A new tenant has no history, but a removed one has.
  if (hasCode(pages.error, "unknown_tenant")) return null;

  function draw(one: PolicyRevision): JSX.Element {
    const { revision, policy_version, author, changed_at } = one;
    const isEarlierPolicy = policy_version !== null && one !== versions[0];
    return (
      <li key={revision}>
        <div>
          <p>
            <strong>Revision {revision}</strong>{" "}
            {policy_version ? <Code>{policy_version.slice(0, 12)}</Code> : "removed"}
          </p>
          <p class="muted">
            <Text>{author}</Text> · <Time>{changed_at}</Time>
          </p>
        </div>
        {one === versions[0] && <Badge tone="plain">newest</Badge>}
        {isEarlierPolicy && onRollBack && (
          <button
            type="button"
            class="small"
            aria-label={`Roll back to revision ${revision}`}
            onClick={() => onRollBack(one)}
          >
            Roll back
          </button>
        )}
      </li>
    );
  }

  return (
    <div class="panel padded">
      <Section title="History">
        <Await loaded={pages} what="the history">
          {() => (
            <>
              {versions.length === 0 && <p class="muted">No change is recorded yet.</p>}
              <ol class="history">{versions.map(draw)}</ol>
              <LoadOlder pages={pages} />
            </>
          )}
        </Await>
      </Section>
    </div>
  );
}
