import { type Finding, NO_TOOL, type SanitizeReply } from "../api/sanitize.js";
import { EVALUATION_DEADLINE_MS, withDeadline } from "../base/deadline.js";
import type { Json, JsonObject } from "../base/json.js";
import { isLarge } from "../base/large.js";
import { quote } from "../base/text.js";
import type { Roles } from "../engine/caller-roles.js";
import type { Layer } from "../engine/model.js";
import { judgeObligations } from "../engine/obligations.js";
import { type Resolution, resolveRoles, roleRefusal } from "../engine/roles.js";
import { Refusal } from "../engine/ruling.js";
import { loadDetector } from "./detectors/detectors.js";
import { whyUnfinished } from "./limits.js";
import { DEFAULT_REPLACEMENT, rewrite } from "./rewrite.js";
import type { SanitizingLayer, SanitizingPolicy, ScanRule } from "./rules.js";
import { type Scan, scan } from "./scan.js";

/** A scan may take this long, and as long again for each MiB of output. */
const SCAN_DEADLINE_MS = 1000;

const RECORD_DEADLINE_MS = 250;

const SECRETS_RULE: ScanRule = { id: "secrets", detector: loadDetector("secrets") };

export interface ToolOutput<Output = Json> {
  tool: string;
  roles: Roles;
  output: Output;
  /** Overrides the deadline that the output's size gives. */
  deadlineMs?: number;
}

/** A reply whose `output` is JSON text. */
export type TextReply = SanitizeReply & { output: string };
type Reason = NonNullable<SanitizeReply["reason"]>;
type SanitizeResult = Pick<TextReply, "result" | "output" | "reason" | "findings">;

interface LayerRules {
  thresholds: SanitizingLayer["thresholds"];
  rules: ScanRule[];
  /** The action of a rule that names none. */
  fallback: Finding["action"];
}

/** Whether a scan is sure to be quick. It then needs no deadline and no worker, which each cost more than it does. */
export function isQuickScan(layers: readonly Pick<Layer, "hasPatterns">[], length: number): boolean {
  return !isLarge(length, "detectedLength") && !layers.some(({ hasPatterns }) => hasPatterns);
}

function blocked(reason: Reason, findings: Finding[] = []): SanitizeResult {
  return { result: "blocked", output: "null", reason, findings };
}

function layerRules(layers: readonly SanitizingLayer[], resolution: Resolution): LayerRules[] {
  return layers.map(({ scanRules, thresholds }, index) => {
    const masks =
      resolution.layers[index]?.resolved?.entry.rank === "mask" && resolution.deciding?.entry.rank === "mask";
    return { thresholds, rules: scanRules(resolution.roles), fallback: masks ? "mask" : "redact" };
  });
}

/** The rules that matched more often than a threshold allows, each with that threshold. */
function overThreshold(layers: LayerRules[], counts: Map<ScanRule, number>): Map<ScanRule, number> {
  const over = new Map<ScanRule, number>();
  for (const { pattern_id, max_count } of layers.flatMap(({ thresholds }) => thresholds)) {
    // Layers are counted apart, since both may hold the same rule.
    for (const { rules } of layers) {
      const named = rules.filter((rule) => rule.id === pattern_id && counts.has(rule));
      const total = named.reduce((sum, rule) => sum + (counts.get(rule) ?? 0), 0);
      if (total > max_count) for (const rule of named) over.set(rule, max_count);
    }
  }
  return over;
}

function applyRules(layers: LayerRules[], json: string): SanitizeResult {
  const allRules = layers.flatMap(({ rules }) => rules);
  const scanned = scan(json, allRules, { sparesMedia: true });
  const over = overThreshold(layers, scanned.counts);
  const actions = new Map<ScanRule, Finding["action"]>();
  const findings: Finding[] = [];
  let reason: Reason | undefined;
  for (const { rules, fallback } of layers) {
    for (const rule of rules) {
      const action = over.has(rule) ? "block" : (rule.action ?? fallback);
      actions.set(rule, action);
      const count = scanned.counts.get(rule);
      if (!count) continue;
      findings.push({ pattern_id: rule.id, action, count });
      if (action !== "block") continue;
      reason ??= over.has(rule)
        ? {
            code: "threshold_exceeded",
            message: `The rule ${quote(rule.id)} matched more often than its \`max_count\` of ${over.get(rule)}`,
          }
        : { code: "rule", message: `The rule ${quote(rule.id)} matched, and blocks the result` };
    }
  }
  if (reason) return blocked(reason, findings);
  if (findings.every(({ action }) => action === "detect")) return { result: "clean", output: json, findings };
  return { result: "sanitized", output: rewrite(scanned, actions), findings };
}

function sanitizeResult(policy: SanitizingPolicy, resolution: Resolution, given: ToolOutput<string>): SanitizeResult {
  const { tool, output, deadlineMs = Math.round(SCAN_DEADLINE_MS * (1 + output.length / 2 ** 20)) } = given;
  const refusal = roleRefusal(resolution, tool);
  if (refusal) return blocked(refusal as Reason);
  if (tool !== NO_TOOL && policy.isUnknownTool(tool)) {
    return blocked({
      code: "unknown_tool",
      message: "The policy has no entry under `tools` or `data_policies` for this tool",
    });
  }
  const layers = layerRules(policy.layersFor(tool), resolution);
  if (layers.every(({ rules }) => rules.length === 0)) return { result: "clean", output, findings: [] };
  try {
    if (isQuickScan(policy.layersFor(tool), output.length)) return applyRules(layers, output);
    return withDeadline(deadlineMs, () => applyRules(layers, output));
  } catch (error) {
    return blocked({ code: "scan_incomplete", message: `The scan stopped because ${whyUnfinished(error)}` });
  }
}

/** Sanitizes an output that is given as JSON text, and returns it as text. */
export function sanitizeText(policy: SanitizingPolicy, given: ToolOutput<string>): TextReply {
  const resolution = resolveRoles(policy, given.tool, given.roles);
  const sanitized = sanitizeResult(policy, resolution, given);
  const obligations = sanitized.result === "blocked" ? [] : judgeObligations(resolution, "output");
  return { ...sanitized, obligations, ...resolution.fields };
}

/** What a caller may see of a tool's output. It blocks its thread until the scan ends or reaches its deadline. */
export function sanitize(policy: SanitizingPolicy, { tool, roles, output }: ToolOutput): SanitizeReply {
  const reply = sanitizeText(policy, { tool, roles, output: JSON.stringify(output) });
  return { ...reply, output: reply.result === "clean" ? output : JSON.parse(reply.output) };
}

/** Returns the id of the first `scan_arguments` rule that matches a call's arguments, if any does. */
export function scanArguments(
  args: JsonObject,
  allRules: ScanRule[],
  layer: Pick<Layer, "hasPatterns">,
): string | undefined {
  const rules = allRules.filter(({ scansArguments }) => scansArguments);
  if (rules.length === 0) return undefined;
  try {
    const json = JSON.stringify(args);
    // The model writes the arguments, and could label anything as an image.
    const work = (): Scan => scan(json, rules, { sparesMedia: false });
    const { counts } = isQuickScan([layer], json.length) ? work() : withDeadline(EVALUATION_DEADLINE_MS, work);
    return rules.find((rule) => counts.has(rule))?.id;
  } catch (error) {
    throw new Refusal("unclassifiable", `The scan of the arguments stopped because ${whyUnfinished(error)}`);
  }
}

/**
 * Hides what the `secrets` detector and the given rules find in a short value, whatever their actions. For records.
 * If they find nothing, the value itself is returned.
 */
export function redactForRecord(value: Json, rules: readonly ScanRule[] = [], deadlineMs = RECORD_DEADLINE_MS): Json {
  const json = JSON.stringify(value);
  function work(): Json {
    const scanned = scan(json, [SECRETS_RULE, ...rules], { sparesMedia: false });
    return scanned.hits.size === 0 ? value : JSON.parse(rewrite(scanned));
  }
  const hasPatterns = rules.some(({ pattern, allowlist }) => pattern ?? allowlist);
  try {
    return isQuickScan([{ hasPatterns }], json.length) ? work() : withDeadline(deadlineMs, work);
  } catch {
    return DEFAULT_REPLACEMENT;
  }
}
