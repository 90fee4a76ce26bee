import type { NotJudged, ReplayChange, ReplayReport } from "../../api/replay.js";
import { getOrInsert } from "../../base/collections.js";
import type { Decision } from "../../engine/facts.js";
import type { Ruling } from "../../engine/ruling.js";

const MAX_EXAMPLES = 3;
/** Callers choose tools' names, so past this many groups, new names share a group. */
const MAX_GROUPS = 10_000;
const OTHER_TOOLS = "(other tools)";

const MESSAGES: Record<NotJudged["cause"], string> = {
  dropped: "The service did not record them, because its queue was full",
  task_began_earlier: "A rule reads the task's history, and a part of that was not replayed",
  result_not_recorded: "A rule reads remembered values, and an earlier result of the task was not recorded",
  out_of_time: "The replay ran out of time; `shield-pdp replay` has no limit",
  other_tenant: "They are for another tenant",
  invalid_request: "They are not valid requests",
};

/** Where to find a call: its decision's id, or its line in a file. */
export type Place = string | number;

function addTo(group: ReplayChange | NotJudged, place: Place | undefined, count = 1): void {
  group.count += count;
  if (group.count > MAX_EXAMPLES) return;
  if (typeof place === "string") group.decision_ids = [...(group.decision_ids ?? []), place];
  if (typeof place === "number") group.lines = [...(group.lines ?? []), place];
}

function mostFrequentFirst<Group extends { count: number }>(groups: Map<unknown, Group>): Group[] {
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** Counts a replay's calls in groups. Its size does not depend on the number of calls. */
export class Tally {
  replayed = 0;
  skipped = 0;
  readonly #changes = new Map<string, ReplayChange>();
  readonly #notJudged = new Map<string, NotJudged>();

  compare(
    name: string,
    from: Decision,
    { decision: to, reason }: Pick<Ruling, "decision" | "reason">,
    place: Place,
  ): void {
    this.replayed++;
    if (from === to) return;
    const rule = reason.rule ?? reason.budget ?? reason.code;
    const keyOf = (tool: string): string => JSON.stringify([tool, from, to, rule]);
    const tool = this.#changes.size < MAX_GROUPS || this.#changes.has(keyOf(name)) ? name : OTHER_TOOLS;
    addTo(
      getOrInsert(this.#changes, keyOf(tool), () => ({ tool, from, to, rule, count: 0 })),
      place,
    );
  }

  skip(cause: NotJudged["cause"], place: Place | undefined, count = 1): void {
    this.skipped += count;
    addTo(
      getOrInsert(this.#notJudged, cause, () => ({ cause, message: MESSAGES[cause], count: 0 })),
      place,
      count,
    );
  }

  report(): ReplayReport {
    const { replayed, skipped } = this;
    const changes = mostFrequentFirst(this.#changes);
    return { replayed, skipped, changes, ...(skipped > 0 && { not_judged: mostFrequentFirst(this.#notJudged) }) };
  }
}
