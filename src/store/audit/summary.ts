// Counts the decisions that a search finds, from the newest back, for as long as there is time.
import { setTimeout as sleep } from "node:timers/promises";
import { type DecisionSummary, MAX_RANKED } from "../../api/audit.js";
import { getOrInsert } from "../../base/collections.js";
import { timeOfId } from "../../base/ids.js";
import { entryPlace } from "../../engine/roles.js";
import type { Reason } from "../../engine/ruling.js";
import { secondOf } from "./blocks.js";
import type { Progress } from "./search.js";
import type { Counted } from "./tallies.js";

const MAX_INTERVALS = 60;
const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
/** In seconds. Each divides the next, so that counts can move to a wider interval. */
const WIDTHS = [
  1,
  5,
  10,
  30,
  MINUTE,
  300,
  600,
  1800,
  HOUR,
  3 * HOUR,
  6 * HOUR,
  12 * HOUR,
  DAY,
  7 * DAY,
  28 * DAY,
  364 * DAY,
];

type Outcomes = DecisionSummary["outcomes"];

const noOutcomes = (): Outcomes => ({ allow: 0, approval_required: 0, deny: 0 });

/** Counts by a name, and reports each name's fields with its count. */
class Ranking<Fields> {
  readonly #entries = new Map<string, Fields & { count: number }>();

  add(name: string, fields: Fields, count: number): void {
    getOrInsert(this.#entries, name, () => ({ ...fields, count: 0 })).count += count;
  }

  top(): (Fields & { count: number })[] {
    return [...this.#entries.values()].sort((a, b) => b.count - a.count).slice(0, MAX_RANKED);
  }
}

/** The rule, budget or role entry that denied a call, if one did. */
function denier({ reason, deciding_entry, tool }: Counted): string | undefined {
  if (reason.code === "role_blocked" && deciding_entry) return entryPlace(deciding_entry, tool);
  return reason.budget ?? reason.rule;
}

class Timeline {
  seconds = 1;
  /** By the second in which each starts. */
  #intervals = new Map<number, Outcomes>();
  #newest = -Infinity;
  #oldest = Infinity;

  add(second: number, decision: keyof Outcomes, count: number): void {
    if (second > this.#newest) this.#newest = second;
    if (second < this.#oldest) this.#oldest = second;
    while (this.#newest - this.#oldest >= this.seconds * (MAX_INTERVALS - 1) && this.#widen());
    this.#at(second)[decision] += count;
  }

  list(): DecisionSummary["over_time"] {
    const list: DecisionSummary["over_time"] = [];
    for (let start = Math.min(...this.#intervals.keys()); start <= this.#newest; start += this.seconds) {
      list.push({ start: new Date(start * 1000).toISOString(), ...this.#at(start) });
    }
    return list;
  }

  #at(second: number): Outcomes {
    return getOrInsert(this.#intervals, Math.floor(second / this.seconds) * this.seconds, noOutcomes);
  }

  #widen(): boolean {
    const wider = WIDTHS.find((width) => width > this.seconds);
    if (!wider) return false;
    const narrow = this.#intervals;
    [this.seconds, this.#intervals] = [wider, new Map()];
    for (const [start, counts] of narrow) {
      for (const [decision, count] of Object.entries(counts)) this.#at(start)[decision as keyof Outcomes] += count;
    }
    return true;
  }
}

/** Gives the first step, and then those that end before `endsAt`. */
async function* stepsUntil(walk: AsyncIterator<Progress>, endsAt: number): AsyncGenerator<Progress> {
  const late = sleep(Math.max(0, endsAt - performance.now()), undefined, { ref: false });
  let next: IteratorResult<Progress> | undefined = await walk.next();
  while (next && !next.done) {
    yield next.value;
    next = performance.now() < endsAt ? await Promise.race([walk.next(), late]) : undefined;
  }
}

/** `endsAt` is a time of `performance.now()`. */
export async function summarize(walk: AsyncIterator<Progress>, endsAt: number): Promise<DecisionSummary> {
  const [outcomes, timeline] = [noOutcomes(), new Timeline()];
  const rules = new Ranking<{ rule: string }>();
  const tools = new Ranking<{ tool: string }>();
  const reasons = new Ranking<{ reason: Reason["code"] }>();
  const deniers = new Ranking<{ tenant: string; reason: Reason["code"]; name?: string }>();
  const deniedTools = new Ranking<{ tenant: string; tool: string }>();
  let [total, observed] = [0, 0];
  let reached: string | undefined;
  function add(record: Counted, count: number): void {
    const { tenant, decision, reason, tool, mode } = record;
    total += count;
    if (mode) observed += count;
    outcomes[decision] += count;
    const { code, rule } = reason;
    if (rule !== undefined) rules.add(rule, { rule }, count);
    tools.add(tool, { tool }, count);
    reasons.add(code, { reason: code }, count);
    if (decision !== "deny") return;
    const name = denier(record);
    // A tenant's name has no control character.
    deniers.add(`${tenant}\0${code}\0${name}`, { tenant, reason: code, name }, count);
    deniedTools.add(`${tenant}\0${tool}`, { tenant, tool }, count);
  }
  const sorts = new Map<Counted, number>();
  for await (const { records, counts = [], complete } of stepsUntil(walk, endsAt)) {
    for (const record of records as Counted[]) {
      timeline.add(secondOf(timeOfId(record.id)), record.decision, 1);
      add(record, 1);
    }
    for (const { sort, times } of counts) {
      let count = sorts.get(sort) ?? 0;
      for (let index = 0; index < times.length; index += 2) {
        timeline.add(times[index] as number, sort.decision, times[index + 1] as number);
        count += times[index + 1] as number;
      }
      sorts.set(sort, count);
    }
    reached = complete;
  }
  for (const [sort, count] of sorts) add(sort, count);
  return {
    total,
    partial: reached !== undefined,
    counted_since: reached && new Date(timeOfId(reached)).toISOString(),
    outcomes,
    observed,
    interval_seconds: timeline.seconds,
    over_time: timeline.list(),
    rules: rules.top(),
    tools: tools.top(),
    reasons: reasons.top(),
    denied_by: deniers.top(),
    denied_tools: deniedTools.top(),
  };
}
