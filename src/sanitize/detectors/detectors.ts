// The detectors that a rule can name.
import { memoize } from "../../base/collections.js";
import { joinOverlaps, type Span } from "../../base/spans.js";
import { limitMatches } from "../limits.js";
import type { Detector } from "./detector.js";
import { card, email, iban, nationalId, passport, phone } from "./personal-data.js";
import { secrets } from "./secrets.js";
import { findInTables } from "./tables.js";

export const DETECTOR_NAMES = ["secrets", "card", "iban", "email", "phone", "national_id", "passport"] as const;
type DetectorName = (typeof DETECTOR_NAMES)[number];

const MAKERS = { secrets: () => secrets, card, iban, email, phone, national_id: nationalId, passport };

/** A detector loads its library here, when a policy first uses it. */
export const loadDetector = memoize((name: DetectorName): Detector => MAKERS[name]());

/** What a detector finds in a text, in order and without overlaps. */
export function detect({ find, labels }: Detector, text: string): Span[] {
  const spans: Span[] = [];
  const found = (start: number, end: number): void => limitMatches(spans.push({ start, end }));
  find(text, found);
  if (labels) findInTables(text, labels, found);
  return joinOverlaps(spans);
}
