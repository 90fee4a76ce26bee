// Reasons about tests that only a real call can answer, such as a condition or a resource glob.
import type { Topic } from "../../api/access.js";
import { TARGET_STANDINGS } from "../../engine/facts.js";

// Recognises a condition that compares one value with a number, such as `arguments.amount > 500`. Two of these on the
// same value can be ranked without a call. Anything more is left alone: in `a && x > 500`, the number also decides
// whether an error in `a` counts.

const PATH = String.raw`(?:arguments|context|task)(?:\.\w+)+`;
const SUBJECT = String.raw`${PATH}(?:\.size\(\))?|size\(${PATH}\)|has\((?<tested>${PATH})\) ?&& ?\k<tested>`;
/** It has few enough digits for a JavaScript number to tell any two apart. */
const NUMBER = String.raw`-?\d{1,11}(?:\.\d{1,4})?`;
const COMPARISON = new RegExp(`^(?<subject>${SUBJECT}) ?(?<side>[<>])(?<equal>=?) ?(?<number>${NUMBER})$`);

interface Threshold {
  /** The text before the operator. It alone decides whether the condition can be evaluated. */
  subject: string;
  side: string;
  /** Negated for `<`, so that a higher bound always matches fewer calls. */
  bound: number;
  inclusive: boolean;
}

export function parseThreshold(condition: string): Threshold | undefined {
  const { subject, side, equal, number } = COMPARISON.exec(condition.trim().replace(/\s+/g, " "))?.groups ?? {};
  if (!subject || !side) return undefined;
  return { subject, side, bound: side === ">" ? Number(number) : -Number(number), inclusive: equal === "=" };
}

export function areComparable(a: Threshold | undefined, b: Threshold | undefined): boolean {
  return a !== undefined && a.subject === b?.subject && a.side === b.side;
}

/** Whether every call that passes `inner` also passes `outer`. The two must be comparable. */
export function isWithin(inner: Threshold, outer: Threshold): boolean {
  return inner.bound === outer.bound ? outer.inclusive || !inner.inclusive : inner.bound > outer.bound;
}

/** Describes which calls a result applies to. Its text is printed after "when". */
export interface Qualifier {
  topic: Topic;
  text: string;
}

/** States that a call does, or does not, match one of `values`. */
export interface Predicate extends Qualifier {
  /** Identifies what is tested, so that the same test in two policies has the same key. */
  testKey: string;
  values: readonly string[];
  holds: boolean;
  /** Set for a comparison with a number. Comparable ones share a `testKey`. */
  threshold?: Threshold;
}

export function isSubset<Value>(some: readonly Value[], all: readonly Value[]): boolean {
  return some.every((value) => all.includes(value));
}

export function implies(known: Predicate, { testKey, values, holds, threshold }: Predicate): boolean {
  if (known.testKey !== testKey || known.holds !== holds) return false;
  if (known.threshold && threshold)
    return holds ? isWithin(known.threshold, threshold) : isWithin(threshold, known.threshold);
  return holds ? isSubset(known.values, values) : isSubset(values, known.values);
}

function negated(predicate: Predicate): Predicate {
  return { ...predicate, holds: !predicate.holds };
}

/**
 * Whether one call could satisfy all of `required`, yet fail at least one predicate in each `excluded` list.
 * It returns false only when it finds a contradiction.
 */
export function isPossible(required: readonly Predicate[], excluded: readonly (readonly Predicate[])[]): boolean {
  const isOther = ({ topic }: Predicate): boolean => topic !== "target";
  if (required.every(isOther) && excluded.every((list) => list.every(isOther))) return isConsistent(required, excluded);
  // A call's worst target has exactly one standing, so each is tried in turn.
  return TARGET_STANDINGS.some((standing) => {
    const fits = (list: readonly Predicate[]): boolean =>
      list.every((one) => isOther(one) || one.values.includes(standing) === one.holds);
    const left = excluded.filter(fits).map((list) => list.filter(isOther));
    return fits(required) && isConsistent(required.filter(isOther), left);
  });
}

function isConsistent(required: readonly Predicate[], excluded: readonly (readonly Predicate[])[]): boolean {
  const known = new Map<string, Predicate[]>();
  const isImplied = (predicate: Predicate): boolean =>
    known.get(predicate.testKey)?.some((one) => implies(one, predicate)) ?? false;
  const assume = (predicate: Predicate): unknown =>
    known.set(predicate.testKey, [...(known.get(predicate.testKey) ?? []), predicate]);
  for (const predicate of required) {
    if (isImplied(negated(predicate))) return false;
    assume(predicate);
  }
  if (excluded.some((predicates) => predicates.every(isImplied))) return false;
  for (const predicates of excluded) {
    const [undecided, ...others] = predicates.filter((predicate) => !isImplied(predicate));
    if (!undecided) return false;
    if (others.length === 0) assume(negated(undecided));
  }
  return true;
}

type Test = Pick<Predicate, "topic"> & { testKey: string | undefined; values?: readonly string[] };

function topicsOnlyIn(these: readonly Test[], those: readonly Test[]): Topic[] {
  const keysOf = ({ testKey, values = [""] }: Test): string[] => values.map((value) => `${testKey} ${value}`);
  const shared = new Set(those.flatMap(keysOf));
  return these.filter((one) => keysOf(one).some((key) => !shared.has(key))).map(({ topic }) => topic);
}

/**
 * The topics in which one test was removed and another added. The new test may be a rewording of the old one,
 * so a change that depends on such a topic is uncertain.
 */
export function editedTopics(from: readonly Test[], to: readonly Test[]): Topic[] {
  if (from.length === 0 || to.length === 0) return [];
  const added = new Set(topicsOnlyIn(to, from));
  // A standing has only one spelling.
  added.delete("target");
  return topicsOnlyIn(from, to).filter((topic) => added.has(topic));
}
