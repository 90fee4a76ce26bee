import { type StructuredPatchHunk, structuredPatch } from "diff";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Direction, PolicyChange, PolicyDiff } from "../../api/access.js";
import type { BlockingWildcard, SavedPolicy } from "../../api/policies.js";
import type { Fault } from "../../api/problems.js";
import type { ReplayChange, ReplayReport } from "../../api/replay.js";
import { counted, numberText } from "../format.js";
import { type Loaded, useLoad } from "../load.js";
import { Confirm } from "../parts/dialog.js";
import { ExpandableList, Faults } from "../parts/lists.js";
import { Section, Time } from "../parts/page.js";
import { Await, DECISIONS, Notice, type Tone } from "../parts/states.js";
import { Code, Message, marked } from "../parts/text.js";
import { replay } from "../policies.js";
import { hrefTo, Link } from "../router.js";
import { useScope } from "../session.js";
import type { Draft } from "./draft.js";

/** The time to compare two texts grows with the square of this. */
const MAX_CHANGED_LINES = 2000;

function drawLine(line: string): JSX.Element {
  if (line.startsWith("+")) return <ins class="good">{marked(line)}</ins>;
  if (line.startsWith("-")) return <del class="bad">{marked(line)}</del>;
  return <span>{marked(line)}</span>;
}

function drawHunk({ newStart, lines }: StructuredPatchHunk): JSX.Element {
  return (
    <li class="plain">
      <p class="muted">From line {newStart}</p>
      <pre class="hunk">{lines.map(drawLine)}</pre>
    </li>
  );
}

/** The lines that were removed and added, with their neighbours. */
export function TextDiff({ title, from, to }: { title: string; from: string; to: string }): JSX.Element {
  const patch = useMemo(
    () => structuredPatch("", "", from, to, "", "", { context: 2, maxEditLength: MAX_CHANGED_LINES }),
    [from, to],
  );
  const absent = patch ? "None." : `Over ${numberText(MAX_CHANGED_LINES)} lines differ, which is too many to show.`;
  return (
    <Section title={title} absent={absent}>
      {patch?.hunks[0] && <ExpandableList items={patch.hunks} draw={drawHunk} />}
    </Section>
  );
}

const DIRECTIONS: Record<Direction, { label: string; tone: Tone }> = {
  widens: { label: "Widens access", tone: "bad" },
  may_widen: { label: "May widen access", tone: "warn" },
  narrows: { label: "Narrows access", tone: "info" },
  may_narrow: { label: "May narrow access", tone: "info" },
  neutral: { label: "Neither widens nor narrows", tone: "plain" },
};

function Changes({ diff: { changes } }: { diff: PolicyDiff }): JSX.Element {
  if (changes.length === 0) return <p class="muted">Nobody gains or loses.</p>;
  const groups = Object.entries(DIRECTIONS).map(([direction, { label, tone }]) => {
    const items = changes.filter((change) => change.direction === direction);
    const draw = ({ text }: PolicyChange): JSX.Element => (
      <li>
        <Message>{text}</Message>
      </li>
    );
    return (
      items.length > 0 && (
        <section key={direction} class={`section ${tone}`} aria-label={label}>
          <h4 class="direction">
            {label} ({numberText(items.length)})
          </h4>
          <ExpandableList items={items} draw={draw} />
        </section>
      )
    );
  });
  return <>{groups}</>;
}

function drawChange({ tool, from, to, rule, count, error, decision_ids: [example] = [] }: ReplayChange): JSX.Element {
  return (
    <li class={DECISIONS[to].tone}>
      <p>
        {counted(count, "call")} to <Code>{tool}</Code>: {DECISIONS[from].label} →{" "}
        <strong>{DECISIONS[to].label}</strong>
      </p>
      {error && (
        <p>
          <strong>{error.code === "condition_error" ? "A condition failed." : "The call cannot be evaluated."}</strong>{" "}
          <Message>{error.message}</Message>
        </p>
      )}
      <p class="muted">
        {error ? "at" : "by"} <Code>{rule}</Code>{" "}
        {example && <Link href={hrefTo(`decisions/${example}`)}>See one</Link>}
      </p>
    </li>
  );
}

const total = (groups: ReplayChange[]): number => groups.reduce((sum, { count }) => sum + count, 0);

function Report({ replayed, skipped, changes, stops, not_judged = [], cut_at }: ReplayReport): JSX.Element {
  if (replayed + skipped === 0) {
    return (
      <p class="muted">
        No call is recorded. Calls are kept while the policy in force has <Code>record_requests: true</Code>.
      </p>
    );
  }
  const outOf = (groups: ReplayChange[]): string => `${numberText(total(groups))} of ${counted(replayed, "call")}`;
  return (
    <>
      {stops && (
        <>
          <p>
            <strong>{outOf(stops)} will stop running</strong>, by a deny or to wait for approval, once the policy is
            enforced.
          </p>
          <ExpandableList items={stops} draw={drawChange} />
        </>
      )}
      {(!stops || changes.length > 0) && <p>{outOf(changes)} would have had another decision.</p>}
      {cut_at && (
        <p class="muted">
          Only calls since <Time>{cut_at}</Time> are counted.
        </p>
      )}
      {changes.length > 0 && (
        <p class="muted">Each is compared with the decision that it got then, so edits saved since also count.</p>
      )}
      <ExpandableList items={changes} draw={drawChange} />
      {not_judged.map(({ cause, count, message }) => (
        <p key={cause} class="muted">
          {counted(count, "call")} not judged: <Message>{message}</Message>
        </p>
      ))}
    </>
  );
}

/** What the text would have changed in the tenant's newest recorded calls. */
function Traffic({ tenant, text }: { tenant: string; text: string }): JSX.Element {
  const mayReplay = useScope("audit");
  const report = useLoad(async (signal) => (mayReplay ? replay(tenant, text, signal) : undefined), [tenant, text]);
  return (
    <Section title="In recorded traffic" absent="A replay needs a key that also has the scope audit.">
      {mayReplay && (
        <Await loaded={report} what="the replay">
          {(value) => <Report {...(value as ReplayReport)} />}
        </Await>
      )}
    </Section>
  );
}

interface Props {
  warnings: Fault[];
  onLine(line: number): void;
}

interface ReviewProps extends Props {
  draft: Draft;
  check: Loaded<SavedPolicy>;
  faults: Fault[];
}

export function Warnings({ warnings, onLine }: Props): JSX.Element {
  return (
    <Section title={warnings.length > 0 ? counted(warnings.length, "warning") : "Warnings"} absent="None.">
      {warnings.length > 0 && <Faults faults={warnings} tone="warn" onLine={onLine} />}
    </Section>
  );
}

/** What a dry run says of the text, and how the text differs from the saved one. */
export function Review({ draft: { base, text }, check, faults, warnings, onLine }: ReviewProps): JSX.Element {
  const changed = text !== base.text;
  const textDiff = changed && <TextDiff title="Changed lines" from={base.text} to={text} />;
  if (faults.length > 0) {
    return (
      <>
        <Section title={counted(faults.length, "fault")}>
          <Faults faults={faults} tone="bad" onLine={onLine} />
        </Section>
        {textDiff}
      </>
    );
  }
  return (
    <Await loaded={check} what="the review">
      {({ tenant, diff, mode }) => (
        <>
          {changed && mode === "observe" && (
            <Notice tone="info">
              This text only observes, so it stops no call. The review shows what it would decide.
            </Notice>
          )}
          {changed && diff && (
            <Section title="What saving changes">
              <Changes diff={diff} />
            </Section>
          )}
          {changed && base.tag && <Traffic tenant={tenant} text={text} />}
          {textDiff}
          <Warnings warnings={warnings} onLine={onLine} />
        </>
      )}
    </Await>
  );
}

interface ConfirmProps {
  review: SavedPolicy;
  text: string;
  onConfirm(): void;
  onClose(): void;
}

/** Asks before a save that makes a wildcard block, or that ends observing. */
export function ConfirmSave({ review, text, ...handlers }: ConfirmProps): JSX.Element {
  const { tenant, blocking_wildcards: wildcards, starts_enforcing } = review;
  const blocks = wildcards.some(({ tools }) => tools > 0);
  const draw = ({ tools, text }: BlockingWildcard): JSX.Element => (
    <li class={tools > 0 ? "bad" : "warn"}>
      <Message>{text}</Message>
    </li>
  );
  const [title, action] = starts_enforcing
    ? ["Start to enforce this policy?", "Save and enforce"]
    : [blocks ? "Save a blocking wildcard?" : "Save a wildcard that stops no tool?", "Save anyway"];
  return (
    <Confirm title={title} action={blocks ? "Save and block" : action} {...handlers}>
      {starts_enforcing && <p>Until now every call has run. Once you save, only those that the policy allows will.</p>}
      <ExpandableList items={wildcards} draw={draw} />
      {blocks && <p class="muted">These calls are denied as soon as you save.</p>}
      {starts_enforcing && <Traffic tenant={tenant} text={text} />}
    </Confirm>
  );
}
