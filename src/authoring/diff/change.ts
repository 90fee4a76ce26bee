// The result of every comparison in a diff, and helpers that build it.
import type { Direction } from "../../api/access.js";
import { printable } from "../../base/text.js";

/** One difference between two policies. diff.ts adds the roles and the tool that it applies to. */
export interface Change {
  direction: Direction;
  message: string;
}

export function definiteChange(widens: boolean, message: string): Change {
  return { direction: widens ? "widens" : "narrows", message };
}

export function mayWiden(message: string): Change {
  return { direction: "may_widen", message };
}

/** Turns "widens" into "may widen", and "narrows" into "may narrow". */
export function asUncertain({ direction, message }: Change): Change {
  return { direction: isWidening({ direction }) ? "may_widen" : "may_narrow", message };
}

export function isWidening({ direction }: Pick<Change, "direction">): boolean {
  return direction === "widens" || direction === "may_widen";
}

/** Compares parts of two compiled policies' documents. Those are read from canonical JSON, so their keys are in one order. */
export function isSame(from: unknown, to: unknown): boolean {
  return JSON.stringify(from) === JSON.stringify(to);
}

/** Like `quote`, but never shortened, so that the result can be compared. */
export function quoteInFull(text: string): string {
  return `\`${text}\``;
}

/** Reports a changed value. `rank` is higher for a value that permits more. */
export function valueChanges<Value>(name: string, from: Value, to: Value, rank: (value: Value) => number): Change[] {
  if (rank(from) === rank(to)) return [];
  const text = (value: Value): string => (value === Infinity ? "unbounded" : printable(String(value)));
  return [definiteChange(rank(to) > rank(from), `${name} ${text(from)} → ${text(to)}`)];
}

/** The `rank` for a scale that is ordered from the mildest value to the strictest. */
export function mildness(scale: readonly unknown[]): (value: unknown) => number {
  return (value) => -scale.indexOf(value);
}

/**
 * Reports each lost safeguard as widening, and each new one as narrowing. With `mayBeReworded`, a loss only
 * "may widen" if there is also a gain, which could be the same safeguard in other words.
 */
export function safeguardChanges(from: readonly string[], to: readonly string[], mayBeReworded = false): Change[] {
  const [before, after] = [new Set(from), new Set(to)];
  const gained = [...after].filter((one) => !before.has(one)).map((one) => definiteChange(false, `gains ${one}`));
  const lost = [...before].filter((one) => !after.has(one)).map((one) => `loses ${one}`);
  return [
    ...lost.map((text) => (mayBeReworded && gained.length > 0 ? mayWiden(text) : definiteChange(true, text))),
    ...gained,
  ];
}
