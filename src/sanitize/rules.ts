// A policy as the sanitizer reads it. `policy/` compiles these from the document.
import type { Finding } from "../api/sanitize.js";
import { byPosition, firstIndex, type Span } from "../base/spans.js";
import type { Roles } from "../engine/caller-roles.js";
import type { Layer, Policy } from "../engine/model.js";
import type { Detector } from "./detectors/detector.js";
import { differencesInText } from "./regex/characters.js";
import { Pattern } from "./regex/pattern.js";

export interface ScanRule {
  id: string;
  pattern?: Pattern;
  detector?: Detector;
  /** A key's name, with its letter case folded. */
  field?: string;
  /** The allowlist of the rule's own layer. */
  allowlist?: Allowlist;
  /** Undefined if the caller's role entry chooses the action. */
  action?: Finding["action"];
  replacement?: string;
  scansArguments?: boolean;
}

export interface SanitizingLayer extends Layer {
  /** The enabled rules that exempt none of the roles. */
  scanRules(roles: Roles): ScanRule[];
  thresholds: readonly { pattern_id: string; max_count: number }[];
}

export interface SanitizingPolicy extends Policy {
  layersFor(tool: string): readonly SanitizingLayer[];
  /** Whether a result from this tool is blocked as `unknown_tool`. */
  isUnknownTool(name: string): boolean;
}

/** Text that a layer's rules leave alone, such as a company's own email address. */
export class Allowlist {
  readonly #values: string[];
  readonly #patterns: Pattern[];

  constructor(entries: { value?: string; regex?: string }[]) {
    this.#values = entries.flatMap(({ value }) => value || []);
    this.#patterns = entries.flatMap(({ regex }) => (regex ? new Pattern(regex) : []));
  }

  /** Returns a test of whether a span of the text lies inside one occurrence of one entry. */
  within(text: string): (span: Span) => boolean {
    const found: Span[] = [];
    for (const value of this.#values) {
      for (let start = text.indexOf(value); start !== -1; start = text.indexOf(value, start + 1)) {
        found.push({ start, end: start + value.length });
      }
    }
    // Only Python's dialect is used, since adding JavaScript's could only leave more text unhidden.
    const differences = this.#patterns.length > 0 ? differencesInText(text) : 0;
    for (const pattern of this.#patterns) pattern.search(differences)(text, (start, end) => found.push({ start, end }));

    const outermost: Span[] = [];
    for (const span of found.sort(byPosition)) if (span.end > (outermost.at(-1)?.end ?? 0)) outermost.push(span);
    return ({ start, end }) => {
      const reaching = outermost[firstIndex(outermost.length, (index) => (outermost[index] as Span).end >= end)];
      return reaching !== undefined && reaching.start <= start;
    };
  }
}
