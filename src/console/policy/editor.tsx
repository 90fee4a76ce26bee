import { merge } from "node-diff3";
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { PolicyRevision } from "../../api/policies.js";
import type { Fault } from "../../api/problems.js";
import { hasCode } from "../api.js";
import { useAction, useLoad } from "../load.js";
import { Confirm } from "../parts/dialog.js";
import { ErrorNotice, Notice } from "../parts/states.js";
import { dryRun, type PolicyText, readText } from "../policies.js";
import { changeDraft, type Draft, readNewest, rebase, saveDraft, useDraft } from "./draft.js";
import { History } from "./history.js";
import { ConfirmSave, Review, TextDiff } from "./review.js";
import { RoleForm } from "./role-form.js";
import { invisibleFaults, Source } from "./source.js";

/** The time to merge grows faster than the text, and the page stands still meanwhile. */
const MAX_MERGED_LINES = 10_000;

/** The pause in typing after which the text is checked. A long text costs the service more, so it waits longer. */
const checkDelayMs = (text: string): number => Math.min(3000, 400 + text.length / 200);

/** One fault for each overlap of a merge whose markers are still in the text. */
function overlapFaults(text: string): Fault[] {
  const message = "Both edits changed these lines. Keep what you want, and delete the three marker lines.";
  return text
    .split("\n")
    .flatMap((line, index) => (line === "<<<<<<< yours" ? [{ path: "", line: index + 1, message }] : []));
}

function statusText({ base, text, note, newer, attempt }: Draft): string {
  if (attempt && !attempt.error) return "Saving…";
  if (newer) return "Out of date";
  if (note?.about === text) return note.says;
  if (text !== base.text) return "Unsaved changes";
  return base.tag ? "No changes" : "This tenant has no policy: write one and save";
}

interface ConflictProps {
  tenant: string;
  draft: Draft;
  newer: PolicyText;
  onLoad(): void;
}

/** Takes the review's place when the policy has been saved or removed somewhere else. */
function Conflict({ tenant, draft: { base, text, note }, newer, onLoad }: ConflictProps): JSX.Element {
  const [yours = [], ancestor = [], theirs = []] = [text, base.text, newer.text].map((one) => one.split("\n"));
  const isRollback = note?.about === text && note.isRollback;
  const mayMerge =
    newer.tag && !isRollback && Math.max(yours.length, ancestor.length, theirs.length) <= MAX_MERGED_LINES;

  function mergeBoth(): void {
    const { result, conflict } = merge(yours, ancestor, theirs, { label: { a: "yours", b: "theirs" } });
    const says = conflict ? "The edits overlap: choose between them" : "Merged: review, then save";
    rebase(tenant, newer, result.join("\n"), says);
  }
  const keep = (): void => rebase(tenant, newer, text, "Saving undoes their change: review it first", isRollback);

  return (
    <>
      <Notice tone="bad">
        {newer.tag
          ? "Someone else has changed this policy. Saving your text would undo their change."
          : "This tenant has been removed. Saving your text would bring it back."}
      </Notice>
      {mayMerge && (
        <button type="button" class="primary" onClick={mergeBoth}>
          Merge both edits
        </button>
      )}
      <button type="button" onClick={keep}>
        Keep my text{newer.tag && ", and compare it with theirs"}
      </button>
      {newer.tag && (
        <>
          <button type="button" onClick={onLoad}>
            Load their text
          </button>
          <TextDiff title="Their changes" from={base.text} to={newer.text} />
        </>
      )}
    </>
  );
}

export function Editor({ tenant, saved }: { tenant: string; saved: PolicyText }): JSX.Element {
  const draft = useDraft(tenant, saved);
  const { base, text, newer, attempt } = draft;
  const [dialog, setDialog] = useState<"role" | "save" | { discard(): void }>();
  const [target, setTarget] = useState<{ line: number }>();
  const rollback = useAction();
  const changed = text !== base.text;
  const check = useLoad((signal) => dryRun(tenant, text, signal), [text, base], changed ? checkDelayMs(text) : 0);
  const review = check.value;
  const overlaps = useMemo(() => overlapFaults(text), [text]);
  const faults = overlaps.length === 0 && hasCode(check.error, "invalid_policy") ? check.error.faults : overlaps;
  const warnings = useMemo(() => (review ? [...invisibleFaults(text), ...review.warnings] : []), [review]);
  const saving = attempt && !attempt.error;
  // The text can be saved only once its review is shown.
  const maySave = changed && review && faults.length === 0 && !newer && !saving && !rollback.busy;
  const close = (): void => setDialog(undefined);

  /** Asks first if there are changes to lose. */
  function discarding(act: () => void): void {
    function discard(): void {
      close();
      act();
    }
    if (changed) setDialog({ discard });
    else act();
  }

  function save(confirmed: boolean): void {
    if (!maySave) return;
    const asks = !confirmed && (review.blocking_wildcards.length > 0 || review.starts_enforcing);
    setDialog(asks ? "save" : undefined);
    if (!asks) saveDraft(tenant, review.policy_version, confirmed);
  }

  function showChange(next: string): void {
    const lines = text.split("\n");
    setTarget({ line: next.split("\n").findIndex((line, index) => line !== lines[index]) + 1 });
  }

  function addEntry(added: string): void {
    close();
    changeDraft(tenant, { text: added });
    showChange(added);
  }

  /** A rollback replaces the newest revision, whoever saved it and whether or not this page has seen it. */
  function rollBack({ revision }: PolicyRevision): void {
    rollback.run(async () => {
      const [old, newest] = await Promise.all([readText(tenant, revision), readNewest(tenant)]);
      const says =
        old.text === newest.text
          ? `Revision ${revision} is the same as the one in force`
          : `Review revision ${revision}, then save to roll back`;
      rebase(tenant, newest, old.text, says, true);
      showChange(old.text);
    });
  }

  const load = (policy: PolicyText): void => discarding(() => rebase(tenant, policy, policy.text));

  return (
    <div class="policy">
      <div class="panel">
        <header>
          <p role="status" class="grows">
            {statusText(draft)}
          </p>
          <button type="button" onClick={() => setDialog("role")}>
            Add a role entry
          </button>
          <button type="button" aria-disabled={!changed} onClick={() => changed && load(newer ?? base)}>
            Discard
          </button>
          <button type="button" class="primary" aria-disabled={!maySave} onClick={() => save(false)}>
            Save
          </button>
        </header>
        <Source
          key={draft.epoch}
          text={text}
          faults={faults}
          warnings={warnings}
          target={target}
          onChange={(typed) => changeDraft(tenant, { text: typed })}
        />
      </div>
      <aside class="stack">
        <div class="panel padded stack" aria-live="polite">
          <ErrorNotice error={rollback.error} />
          {newer ? (
            <Conflict tenant={tenant} draft={draft} newer={newer} onLoad={() => load(newer)} />
          ) : (
            <>
              {attempt?.text === text && <ErrorNotice error={attempt.error} />}
              <Review
                draft={draft}
                check={check}
                faults={faults}
                warnings={warnings}
                onLine={(line) => setTarget({ line })}
              />
            </>
          )}
        </div>
        <History key={(newer ?? base).tag} tenant={tenant} onRollBack={(to) => discarding(() => rollBack(to))} />
      </aside>
      {dialog === "role" && <RoleForm tenant={tenant} text={text} onAdd={addEntry} onClose={close} />}
      {dialog === "save" && maySave && (
        <ConfirmSave review={review} text={text} onConfirm={() => save(true)} onClose={close} />
      )}
      {typeof dialog === "object" && (
        <Confirm title="Discard your changes?" action="Discard changes" onConfirm={dialog.discard} onClose={close}>
          <p>They have not been saved.</p>
        </Confirm>
      )}
    </div>
  );
}
