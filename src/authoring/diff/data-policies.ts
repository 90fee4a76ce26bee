// Compares the data policies that apply to each role and tool. These affect `/sanitize` and `/render-policy` too.
import { getOrInsert, groupBy } from "../../base/collections.js";
import { fold, quote } from "../../base/text.js";
import { ROLE_ACTIONS } from "../../engine/facts.js";
import type { ResolvedEntry } from "../../engine/model.js";
import { roleObligations } from "../../engine/obligations.js";
import { type Resolution, resolveRole } from "../../engine/roles.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import type { SanitizationRuleDocument } from "../../policy/schema.js";
import { ANY_OTHER } from "../access/names.js";
import { isSubset } from "../access/predicates.js";
import {
  type Change,
  definiteChange,
  isWidening,
  mayWiden,
  mildness,
  quoteInFull,
  safeguardChanges,
  valueChanges,
} from "./change.js";

const REDACTION_LEVELS = ["none", "partial", "full"];

/** The role action that is in force for the caller. */
function roleAction({ nearMiss, deciding }: Resolution): (typeof ROLE_ACTIONS)[number] {
  return nearMiss ? "block" : (deciding?.entry.rank ?? "allow");
}

function resolvedEntries({ layers }: Resolution): ResolvedEntry[] {
  return layers.flatMap(({ resolved }) => resolved ?? []);
}

function obligationNames(resolution: Resolution): string[] {
  return [
    ...roleObligations(resolution).map(
      (one) => `the \`${one.type}\` obligation${"stage" in one ? ` on ${one.stage}` : ""}`,
    ),
    ...(resolution.layers.some(({ layer }) => layer.auditRequired) ? ["`audit_required`"] : []),
  ];
}

/** Each prose rule for the judging model, with the position in `ROLE_ACTIONS` of its strictest action. */
function proseRules(resolution: Resolution): Map<string, number> {
  const prose = new Map<string, number>();
  const add = (text: string, action: number): unknown => prose.set(text, Math.max(prose.get(text) ?? 0, action));
  for (const { entry, reported } of resolvedEntries(resolution)) {
    const action = ROLE_ACTIONS.indexOf(reported.action);
    for (const rule of entry.inputRules) add(`the input rule ${quoteInFull(rule)}`, action);
    for (const rule of entry.outputRules) add(`the output rule ${quoteInFull(rule)}`, action);
  }
  return prose;
}

function proseChanges(from: Resolution, to: Resolution): Change[] {
  const [before, after] = [proseRules(from), proseRules(to)];
  const actions = [...before].flatMap(([text, action]) =>
    valueChanges(`${text}:`, ROLE_ACTIONS[action], ROLE_ACTIONS[after.get(text) ?? action], mildness(ROLE_ACTIONS)),
  );
  return [...safeguardChanges([...before.keys()], [...after.keys()], true), ...actions];
}

/** The `data_scope` names that all of the caller's entries grant, or undefined if they set no limit. */
function grantedScope(resolution: Resolution): string[] | undefined {
  const scopes = resolvedEntries(resolution).flatMap(({ reported }) =>
    reported.data_scope?.length ? [reported.data_scope] : [],
  );
  return scopes[0]?.filter((name) => scopes.every((granted) => granted.includes(name)));
}

function dataScopeChanges(from: Resolution, to: Resolution): Change[] {
  const [before, after] = [grantedScope(from), grantedScope(to)];
  const within = (some?: string[], all?: string[]): boolean => !all || (some !== undefined && isSubset(some, all));
  if (within(after, before) && within(before, after)) return [];
  const text = (granted?: string[]): string => (granted ? granted.map(quote).join(", ") || "none" : "all");
  return [definiteChange(!within(after, before), `data_scope ${text(before)} → ${text(after)}`)];
}

function redactionLevelChanges(from: Resolution, to: Resolution): Change[] {
  const [before = [], after = []] = [from, to].map((resolution) =>
    resolvedEntries(resolution).map(({ reported }) => reported.redaction_level || "none"),
  );
  const highest = (levels: string[]): string => REDACTION_LEVELS.findLast((level) => levels.includes(level)) ?? "none";
  const unranked = before.filter((level) => !REDACTION_LEVELS.includes(level) && !after.includes(level));
  return [
    ...valueChanges("redaction_level", highest(before), highest(after), mildness(REDACTION_LEVELS)),
    ...unranked.map((level) => mayWiden(`loses the redaction_level ${quote(level)}`)),
  ];
}

function frameworks({ layers }: Resolution): string[] {
  return layers.flatMap(({ layer }) => (layer.compliance ? `the framework ${quoteInFull(layer.compliance)}` : []));
}

/** Tightening a label protects nothing here. Loosening one may still widen access, if a gateway or a judge acts on it. */
function labelChanges(from: Resolution, to: Resolution): Change[] {
  return [
    ...dataScopeChanges(from, to),
    ...redactionLevelChanges(from, to),
    ...safeguardChanges(frameworks(from), frameworks(to)),
  ].map((change) => ({
    direction: isWidening(change) ? "may_widen" : "neutral",
    message: `${change.message} (a label, not enforced)`,
  }));
}

const RULE_ACTIONS = ["detect", "mask", "redact", "block"];

/** A sanitization rule, with the action, threshold and allowlist that it has for one role. */
interface AppliedRule {
  rule: SanitizationRuleDocument;
  /** Its detector, pattern and field. */
  searchKey: string;
  action: string;
  maxCount: number;
  /** Rules with the same key count their matches toward one threshold. */
  thresholdKey: string;
  allowlisted: string[];
}

function appliedRules({ document }: CompiledPolicy, { layers, deciding, roles: [role] }: Resolution): AppliedRule[] {
  const thresholds = layers.flatMap(({ layer }) => document.data_policies?.[layer.name]?.thresholds ?? []);
  return layers.flatMap(({ layer, resolved }) => {
    const { sanitization_rules = [], allowlist = [] } = document.data_policies?.[layer.name] ?? {};
    const fallback = resolved?.entry.rank === "mask" && deciding?.entry.rank === "mask" ? "mask" : "redact";
    const allowlisted = allowlist.flatMap(({ value, regex }) => [
      ...(value ? [quoteInFull(value)] : []),
      ...(regex ? [`the pattern ${quoteInFull(regex)}`] : []),
    ]);
    return sanitization_rules
      .filter(({ enabled, exempt_roles }) => enabled !== false && !exempt_roles?.includes(role))
      .map((rule) => ({
        rule,
        searchKey: JSON.stringify([rule.detector, rule.regex ?? "", fold(rule.field ?? "")]),
        action: rule.severity === "critical" ? "block" : rule.action || fallback,
        maxCount: Math.min(
          ...thresholds.filter(({ pattern_id }) => pattern_id === rule.pattern_id).map(({ max_count }) => max_count),
        ),
        thresholdKey: `${layer.kind} ${rule.pattern_id}`,
        allowlisted,
      }));
  });
}

function ruleName({ rule }: AppliedRule): string {
  return `the sanitization rule ${quote(rule.pattern_id)}`;
}

function ruleChanges(from: AppliedRule, to: AppliedRule): Change[] {
  const name = ruleName(from);
  const scan = ({ rule }: AppliedRule): string[] => (rule.scan_arguments ? [`\`scan_arguments\` on ${name}`] : []);
  const without = (these: string[], those: string[]): string[] => these.filter((one) => !those.includes(one));
  const bothHaveThresholds = from.maxCount !== Infinity && to.maxCount !== Infinity;
  return [
    ...(from.searchKey === to.searchKey ? [] : [mayWiden(`${name} looks for something else`)]),
    ...valueChanges(`${name}:`, from.action, to.action, mildness(RULE_ACTIONS)),
    ...valueChanges(`${name}: max_count`, from.maxCount, to.maxCount, Number),
    ...(bothHaveThresholds && from.thresholdKey !== to.thresholdKey
      ? [mayWiden(`${name} counts toward another threshold`)]
      : []),
    ...safeguardChanges(scan(from), scan(to)),
    ...without(to.allowlisted, from.allowlisted).map((text) => definiteChange(true, `${name} now spares ${text}`)),
    ...without(from.allowlisted, to.allowlisted).map((text) =>
      definiteChange(false, `${name} no longer spares ${text}`),
    ),
  ];
}

function sanitizationChanges(from: [CompiledPolicy, Resolution], to: [CompiledPolicy, Resolution]): Change[] {
  const unpaired = new Set(appliedRules(...to));
  const lost = new Set(appliedRules(...from));
  const changes: Change[] = [];
  // Old and new rules are paired by these keys, the closest first, so that a moved or renamed rule is not a loss.
  const pairingKeys: ((one: AppliedRule) => string)[] = [
    ({ rule, ...behaviour }) => JSON.stringify([behaviour, rule.scan_arguments]),
    ({ searchKey, thresholdKey }) => searchKey + thresholdKey,
    ({ searchKey }) => searchKey,
    ({ rule }) => rule.pattern_id,
  ];
  for (const keyOf of pairingKeys) {
    const alike = new Map(groupBy(unpaired, keyOf).map((group): [string, AppliedRule[]] => [keyOf(group[0]), group]));
    for (const before of lost) {
      const after = alike.get(keyOf(before))?.shift();
      if (!after) continue;
      changes.push(...ruleChanges(before, after));
      lost.delete(before);
      unpaired.delete(after);
    }
  }
  return [
    ...changes,
    ...safeguardChanges([...lost].map(ruleName), []),
    ...safeguardChanges([], [...unpaired].map(ruleName)),
  ];
}

function layersKey(policy: CompiledPolicy, tool: string): string {
  return JSON.stringify(policy.layersFor(tool).map(({ kind, name }) => [kind, policy.document.data_policies?.[name]]));
}

function exemptRoles(policy: CompiledPolicy, tool: string): string[] {
  return policy
    .layersFor(tool)
    .flatMap(({ name }) => policy.document.data_policies?.[name]?.sanitization_rules ?? [])
    .flatMap(({ exempt_roles = [] }) => exempt_roles);
}

function entriesKey({ fields }: Resolution): string {
  return fields.role_entries.map(({ layer, index }) => `${layer} ${index}`).join();
}

/** Returns a list of changes for each of the roles. */
export function dataPolicyChanges(from: CompiledPolicy, to: CompiledPolicy, tool: string, roles: string[]): Change[][] {
  const unchanged = from.wildcards === to.wildcards && layersKey(from, tool) === layersKey(to, tool);
  const exempt = new Set([from, to].flatMap((policy) => exemptRoles(policy, tool)));
  // Roles that have the same entries, and are exempt from no rule, share one comparison.
  const byEntries = new Map<string, Change[]>();
  return roles.map((role) => {
    const [before, after] = [resolveRole(from, tool, role), resolveRole(to, tool, role)];
    const actions = [roleAction(before), roleAction(after)] as const;
    const changes = valueChanges("role action", ...actions, mildness(ROLE_ACTIONS));
    if (actions.includes("block")) return changes;
    const deniesNearMisses = (policy: CompiledPolicy): unknown => resolveRole(policy, tool, `${role} `).nearMiss;
    if (role !== "" && role !== ANY_OTHER && deniesNearMisses(from) && !deniesNearMisses(to)) {
      changes.push({
        direction: "neutral",
        message: "is no longer named, so its other spellings count as any other role",
      });
    }
    if (unchanged) return changes;
    const key = `${entriesKey(before)}\n${entriesKey(after)}\n${exempt.has(role) ? `exempt ${role}` : ""}`;
    const terms = getOrInsert(byEntries, key, () => [
      ...safeguardChanges(obligationNames(before), obligationNames(after)),
      ...proseChanges(before, after),
      ...labelChanges(before, after),
      ...sanitizationChanges([from, before], [to, after]),
    ]);
    return [...changes, ...terms];
  });
}

/** For each of the roles, whether `/sanitize` stops or starts blocking the tool's output as `unknown_tool`. */
export function unknownToolChanges(
  from: CompiledPolicy,
  to: CompiledPolicy,
  tool: string,
  roles: string[],
): Change[][] {
  const lifted = from.isUnknownTool(tool);
  if (lifted === to.isUnknownTool(tool)) return [];
  const change = definiteChange(lifted, `${lifted ? "loses" : "gains"} the \`unknown_tool\` block on \`/sanitize\``);
  // A role that is blocked where the tool is known gets no output under either policy.
  return roles.map((role) => (roleAction(resolveRole(lifted ? to : from, tool, role)) === "block" ? [] : [change]));
}
