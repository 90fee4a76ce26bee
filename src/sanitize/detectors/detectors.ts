// The detectors that a rule can name.
import { memoize } from "../../base/collections.js";
import { joinOverlaps, type Span } from "../../base/spans.js";
import { limitMatches } from "../limits.js";
import { type Detector, type Found, type Labels, matchAt } from "./detector.js";
import { card, email, iban, nationalId, passport, phone } from "./personal-data.js";
import { secrets } from "./secrets.js";
import { tableReader } from "./tables.js";

export const DETECTOR_NAMES = ["secrets", "card", "iban", "email", "phone", "national_id", "passport"] as const;
type DetectorName = (typeof DETECTOR_NAMES)[number];

const MAKERS = { secrets: () => secrets, card, iban, email, phone, national_id: nationalId, passport };

/** A detector loads its library here, when a policy first uses it. */
export const loadDetector = memoize((name: DetectorName): Detector => MAKERS[name]());

/** The search for hints costs more than all that follows it, so running text and tables share one. */
function findLabelled(text: string, labels: Labels, found: Found): void {
  const { hint, findAfter } = labels;
  const readTable = tableReader(text, labels, found);
  for (let at = 0, read = 0, match = matchAt(hint, text, 0); match; match = matchAt(hint, text, at)) {
    at = match.index + match[0].length;
    if (findAfter && match.index >= read) read = findAfter(text, match, read, found);
    readTable(at);
  }
}

/** What a detector finds in a text, in order and without overlaps. */
export function detect({ find, labels }: Detector, text: string): Span[] {
  const spans: Span[] = [];
  const found = (start: number, end: number): void => limitMatches(spans.push({ start, end }));
  find(text, found);
  if (labels) findLabelled(text, labels, found);
  return joinOverlaps(spans);
}
