import { uniqueBy } from "../base/collections.js";
import { fold } from "../base/text.js";
import { hasAnyRole, type Roles } from "../engine/caller-roles.js";
import type { Entry, Placeholders, Policy } from "../engine/model.js";
import { WILDCARD } from "../engine/roles.js";
import { Spellings } from "../engine/spellings.js";
import { loadDetector } from "../sanitize/detectors/detectors.js";
import { Pattern } from "../sanitize/regex/pattern.js";
import { DEFAULT_REPLACEMENT } from "../sanitize/rewrite.js";
import { Allowlist, type SanitizingLayer, type ScanRule } from "../sanitize/rules.js";
import { scanArguments } from "../sanitize/sanitize.js";
import { interned } from "./interning.js";
import {
  type DataPolicyDocument,
  GLOBAL,
  type PolicyDocument,
  type RolePolicyDocument,
  type SanitizationRuleDocument,
} from "./schema.js";

/** The action by which entries are ranked. A block that is left to the judge ranks as `allow`. */
export function rankOf({ action, block_when }: RolePolicyDocument): Entry["rank"] {
  return action === "block" && block_when === "rules_broken" ? "allow" : action;
}

function compileScanRules(
  rules: SanitizationRuleDocument[],
  { allowlist: entries = [] }: DataPolicyDocument,
): ScanRule[] {
  const allowlist = entries.length > 0 ? new Allowlist(entries) : undefined;
  return rules.map(({ pattern_id, regex, detector, field, severity, action, replacement, scan_arguments }) => ({
    id: pattern_id,
    pattern: regex ? new Pattern(regex) : undefined,
    detector: detector && loadDetector(detector),
    field: field ? fold(field) : undefined,
    allowlist,
    action: severity === "critical" ? "block" : action || undefined,
    replacement,
    scansArguments: scan_arguments ?? false,
  }));
}

/** Every role that an entry or an exemption names. */
export function dataPolicyRoles({ data_policies = {} }: PolicyDocument): string[] {
  return Object.values(data_policies).flatMap(({ role_policies = [], sanitization_rules = [] }) => [
    ...role_policies.map(({ role }) => role),
    ...sanitization_rules.flatMap(({ exempt_roles = [] }) => exempt_roles),
  ]);
}

export function enabledRules({ sanitization_rules = [] }: DataPolicyDocument): SanitizationRuleDocument[] {
  return sanitization_rules.filter(({ enabled }) => enabled !== false);
}

function patternsIn(layer: DataPolicyDocument): string[] {
  return [...enabledRules(layer), ...(layer.allowlist ?? [])].flatMap(({ regex }) => regex || []);
}

export function countPatterns({ data_policies = {} }: PolicyDocument): number {
  return new Set(Object.values(data_policies).flatMap(patternsIn)).size;
}

/** The rules of every tool, each once and with no exemption. What one tool's result hides may be another's argument. */
export function everyScanRule({ data_policies = {} }: PolicyDocument): ScanRule[] {
  const all = Object.values(data_policies).flatMap((layer) => enabledRules(layer).map((rule) => ({ rule, layer })));
  const distinct = uniqueBy(all, ({ rule, layer }) =>
    JSON.stringify([rule.regex, rule.detector, rule.field, layer.allowlist]),
  );
  return distinct.flatMap(({ rule, layer }) => compileScanRules([rule], layer));
}

/** A shorter replacement, such as `-`, is in too many ordinary texts to be taken for a placeholder. */
const MIN_PLACEHOLDER_LENGTH = 3;

/** What one tool's result had hidden may be written by any other, so these are of the whole policy. */
export function compilePlaceholders(
  { data_policies = {}, placeholder_guard, confirm }: PolicyDocument,
  others: string[] = [],
): Placeholders | undefined {
  const texts = new Set(others);
  let masks = false;
  for (const { sanitization_rules = [], role_policies = [] } of Object.values(data_policies)) {
    for (const { enabled, severity, action, replacement = DEFAULT_REPLACEMENT } of sanitization_rules) {
      if (enabled === false || severity === "critical" || action === "block" || action === "detect") continue;
      masks ||= action ? action === "mask" : role_policies.some((entry) => entry.action === "mask");
      if (action !== "mask" && replacement.trim().length >= MIN_PLACEHOLDER_LENGTH) texts.add(replacement);
    }
  }
  if (placeholder_guard === false || (texts.size === 0 && !masks)) return undefined;
  // A rule has allowed the call, so the user's own yes is enough unless the policy says that it never is.
  return { texts: [...texts], masks, approvalTerms: confirm === false ? undefined : { confirm: true } };
}

export function compileProse(document: PolicyDocument): Policy["prose"] {
  const entries = Object.values(document.data_policies ?? {}).flatMap(({ role_policies = [] }) => role_policies);
  const has = (key: "input_rules" | "output_rules"): boolean =>
    entries.some((entry) => entry[key]?.some((rule) => rule.trim() !== ""));
  if (!has("input_rules") && !has("output_rules")) return undefined;
  return { placeholders: compilePlaceholders(document, has("output_rules") ? [DEFAULT_REPLACEMENT] : []) };
}

const sharedSpellings = interned((roleLists: string[][]) => new Spellings(roleLists));

function compileUnnamedLayer(kind: SanitizingLayer["kind"], document: DataPolicyDocument): SanitizingLayer {
  const entries = (document.role_policies ?? []).map((entry, index): Entry => {
    const { input_rules = [], output_rules = [], intended, ...reported } = entry;
    return {
      reported: { layer: kind, index, ...reported, match: "exact" },
      rank: rankOf(entry),
      inputRules: input_rules,
      outputRules: output_rules,
    };
  });
  const rules = enabledRules(document);
  const roles = entries.map(({ reported }) => reported.role).filter((role) => role !== WILDCARD);
  const wildcard = entries.find(({ reported }) => reported.role === WILDCARD);
  // Patterns are compiled on first use, which is normally on a worker thread.
  let compiled: ScanRule[] | undefined;
  const exemptions = rules.map(({ exempt_roles }) => exempt_roles && new Set(exempt_roles));
  function scanRules(callerRoles: Roles): ScanRule[] {
    compiled ??= compileScanRules(rules, document);
    return compiled.filter((_, index) => !(exemptions[index] && hasAnyRole(callerRoles, exemptions[index])));
  }
  const hasPatterns = patternsIn(document).length > 0;
  return {
    kind,
    name: "",
    entries,
    byRole: new Map(entries.toReversed().map((entry) => [entry.reported.role, entry])),
    wildcard: wildcard && { entry: wildcard, reported: { ...wildcard.reported, match: "wildcard" } },
    spellings: sharedSpellings([roles, ...rules.map(({ exempt_roles = [] }) => exempt_roles)]),
    sanitizes: rules.map(({ description, field, pattern_id, replacement }) => ({
      label: description || field || pattern_id,
      replacement,
    })),
    scanRules,
    thresholds: document.thresholds ?? [],
    scanArguments: rules.some((rule) => rule.scan_arguments)
      ? (args, callerRoles) => scanArguments(args, scanRules(callerRoles), { hasPatterns })
      : undefined,
    hasPatterns,
    compliance: document.compliance_framework,
    auditRequired: document.audit_required ?? false,
  };
}

const sharedLayer = interned(compileUnnamedLayer);

export function compileLayer(name: string, document: DataPolicyDocument): SanitizingLayer {
  return { ...sharedLayer(name === GLOBAL ? "global" : "tool", document), name };
}
