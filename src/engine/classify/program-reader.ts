// What the engine asks of a reader of program text, such as SQL. `program.ts` merges the answer into a call's facts.
import type { JsonObject } from "../../base/json.js";
import type { Act, Facts, Touch } from "../facts.js";

export interface ProgramReader {
  /** For messages, as in "the SQL in `query`". */
  language: string;
  /** Each way in which some text can raise the facts of a read, apart from its count. `matrix` and `diff` try them all. */
  possibleFacts: readonly Partial<Facts>[];
  /** Whether some text has `hosts`. */
  reachesHosts: boolean;
  /** At most how many characters its parser scans again, which can make even a short text slow to read. */
  rescannedLength?: (text: string) => number;
  /** It must be pure. If it throws anything but a `Refusal`, the call is an `execute`. */
  read(text: string, args: JsonObject, base: string | undefined, surveys?: boolean): ProgramReading;
}

export interface ProgramResource {
  /** Absolute, or from `resource_base`. A name that `resourceName` refuses counts as unknown. */
  name: string;
  /** Whether all that lies under it is touched too. */
  recursive: boolean;
  /** It may be touched by way of another resource. It meets `resources` entries, but is not listed. */
  implied?: boolean;
  /** Its name starts with `~`, for a home folder that could be anywhere. */
  inHome?: boolean;
}

/** What one text does. */
export interface ProgramReading {
  /** These can only raise the tool's own facts. An unbounded count is `Infinity`. */
  facts: Pick<Facts, "effect" | "reversible" | "count"> & Partial<Facts>;
  /** The part that made the effect, as a noun phrase: "a `DELETE`". It never repeats a name or a value from the text. */
  cause: string;
  resources: readonly ProgramResource[];
  /** How it uses each file, if its resources are files. */
  touches?: readonly Touch[];
  /** With `surveys`: what it most likely does, whether or not all of it is understood. */
  survey?: { touches: readonly Touch[]; does: readonly Act[] };
  /** Whether it also touches something that the text does not name. */
  hasUnknownResources: boolean;
  /** The hosts that it reaches. For one that cannot be known, set `facts.destination` to `external`. */
  hosts: readonly string[];
  /** The programs that it runs, which conditions read as `action.programs`. */
  programs: readonly string[];
  /** How to rewrite the text so that it counts `size` at most, if there is a simple way. */
  howToShrink?: (size: number) => string;
}
