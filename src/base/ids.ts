import { randomUUID } from "node:crypto";

/** The time at the start of a version 7 UUID. */
export function timeOfId(id: string): number {
  return Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
}

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

/** A UUID's time and version, which its random digits follow. */
function idStart(time: number): string {
  return `${hex(Math.floor(time / 0x10000), 8)}-${hex(time & 0xffff, 4)}-7`;
}
const RANDOM_PART = idStart(0).length;

/** The lowest possible id for this time. */
export function idBound(time: number): string {
  return `${idStart(Math.max(time, 0))}000-8000-000000000000`;
}

/** A version 7 UUID. It starts with the time, so new records go at the end of an index. */
export function newId(now: number): string {
  return idStart(now) + randomUUID().slice(RANDOM_PART);
}

/** Returns a function like `newId` whose ids sort in the order in which they were made, even within a millisecond. */
export function orderedIds(): (now: number) => string {
  let [time, count] = [0, 0];
  return (now) => {
    count++;
    // The three digits after the version count the ids of one millisecond.
    if (now > time || count > 0xfff) [time, count] = [Math.max(now, time + 1), 0];
    return idStart(time) + hex(count, 3) + randomUUID().slice(RANDOM_PART + 3);
  };
}
