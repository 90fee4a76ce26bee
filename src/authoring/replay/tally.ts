import type { NotJudged, ReplayChange, ReplayReport } from "../../api/replay.js";
import { getOrInsert } from "../../base/collections.js";
import type { Decision } from "../../engine/facts.js";
import type { Ruling } from "../../engine/ruling.js";
import type { Said } from "./trial.js";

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

/** These say that a call could not be evaluated, where the rule's name alone would suggest that the rule refused it. */
const FAILURES: Ruling["reason"]["code"][] = [
  "condition_error",
  "unclassifiable",
  "invalid_arguments",
  "task_id_required",
];

/** Where to find a call: its decision's id, or its line in a file. */
type Place = string | number;

function addTo(group: ReplayChange | NotJudged, place: Place | undefined, count = 1): void {
  group.count += count;
  if (group.count > MAX_EXAMPLES) return;
  if (typeof place === "string") group.decision_ids = [...(group.decision_ids ?? []), place];
  if (typeof place === "number") group.lines = [...(group.lines ?? []), place];
}

function addChange(
  groups: Map<string, ReplayChange>,
  name: string,
  from: Decision,
  { decision: to, reason }: Said,
  place: Place,
): void {
  const { code, message } = reason;
  const rule = reason.rule ?? reason.budget ?? code;
  const error = FAILURES.includes(code) && { error: { code, message } };
  const keyOf = (tool: string): string => JSON.stringify([tool, from, to, rule, error && code]);
  const tool = groups.size < MAX_GROUPS || groups.has(keyOf(name)) ? name : OTHER_TOOLS;
  addTo(
    getOrInsert(groups, keyOf(tool), () => ({ tool, from, to, rule, count: 0, ...error })),
    place,
  );
}

function mostFrequentFirst<Group extends { count: number }>(groups: Map<unknown, Group>): Group[] {
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** Counts a replay's calls in groups. Its size does not depend on the number of calls. */
export class Tally {
  replayed = 0;
  skipped = 0;
  readonly #changes = new Map<string, ReplayChange>();
  readonly #stops = new Map<string, ReplayChange>();
  readonly #notJudged = new Map<string, NotJudged>();

  compare(tool: string, from: Decision, said: Said, place: Place): void {
    this.replayed++;
    if (said.decision !== from) addChange(this.#changes, tool, from, said, place);
    if (said.decision !== "allow") addChange(this.#stops, tool, "allow", said, place);
  }

  skip(cause: NotJudged["cause"], place: Place | undefined, count = 1): void {
    this.skipped += count;
    addTo(
      getOrInsert(this.#notJudged, cause, () => ({ cause, message: MESSAGES[cause], count: 0 })),
      place,
      count,
    );
  }

  /** `startsEnforcing` says that the draft enforces, and would replace a policy that lets every call run. */
  report(startsEnforcing = false): ReplayReport {
    const { replayed, skipped } = this;
    const changes = mostFrequentFirst(this.#changes);
    return {
      replayed,
      skipped,
      changes,
      ...(startsEnforcing && { stops: mostFrequentFirst(this.#stops) }),
      ...(skipped > 0 && { not_judged: mostFrequentFirst(this.#notJudged) }),
    };
  }
}
