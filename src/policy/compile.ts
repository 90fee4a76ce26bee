import { domainToASCII } from "node:url";
import { memoize } from "../base/collections.js";
import { sha256 } from "../base/json.js";
import { fold } from "../base/text.js";
import { KindGlob } from "../engine/file-kinds.js";
import { Glob } from "../engine/glob.js";
import { isSurveying, MatchIndex } from "../engine/match.js";
import type { Task } from "../engine/model.js";
import { ResourceIndex } from "../engine/resource-index.js";
import { WILDCARD } from "../engine/roles.js";
import { Spellings } from "../engine/spellings.js";
import type { SanitizingPolicy } from "../sanitize/rules.js";
import { compileHistoryUse } from "./history.js";
import { compileLayer, compilePlaceholders, compileProse, dataPolicyRoles } from "./layers.js";
import { compileBudget, compileRule, rulesInForce, toolTest } from "./rules.js";
import { ANY_TOOL, GLOBAL, type PolicyDocument } from "./schema.js";
import { compileTool } from "./tools.js";

const DEFAULT_TIER_TTL = { low: 300, medium: 120, high: 60, critical: 60 };

/** A policy that has passed `checkPolicy`. It is plain data, so it can be sent to a worker thread. */
export interface CheckedPolicy {
  tenant: string;
  /** The parsed document as canonical JSON. */
  canonical: string;
  wildcards: boolean;
}

export interface CompiledPolicy extends SanitizingPolicy, CheckedPolicy {
  document: PolicyDocument;
}

export function policyVersion({ canonical, wildcards }: Omit<CheckedPolicy, "tenant">): string {
  return sha256(`${wildcards}\n${canonical}`).slice("sha256:".length).slice(0, 24);
}

/** Normalizes a domain for comparing with host names. Returns `""` if it is not a valid domain. */
export function normalDomain(domain: string): string {
  return /[\s/\\?#@*%]|^\./.test(domain) ? "" : domainToASCII(domain).replace(/\.$/, "");
}

/** Compiles each entry on first use, so that loading a large policy does not delay other requests. */
function onDemand<Source, Compiled>(
  sources: Record<string, Source> = {},
  compile: (source: Source, name: string) => Compiled,
): (name: string) => Compiled | undefined {
  const compiled = memoize((name: string) => compile(sources[name] as Source, name));
  return (name) => (Object.hasOwn(sources, name) ? compiled(name) : undefined);
}

function compileLayers({ data_policies }: PolicyDocument): SanitizingPolicy["layersFor"] {
  const global = data_policies?.[GLOBAL];
  const shared = global && global.enabled !== false ? [compileLayer(GLOBAL, global)] : [];
  const own = onDemand(data_policies, (layer, name) =>
    (layer.inherit_global === false ? [] : shared).concat(compileLayer(name, layer)),
  );
  return (tool) => (tool === GLOBAL ? shared : (own(tool) ?? shared));
}

/**
 * A mistyped name would escape the tool's sanitization rules, so a name must be under `tools` or `data_policies`. A
 * tenant with no `tools` only sanitizes, and may leave any tool to its global layer.
 */
function unknownToolTest({ tools = {}, data_policies = {} }: PolicyDocument): SanitizingPolicy["isUnknownTool"] {
  if (Object.hasOwn(tools, ANY_TOOL) || Object.keys(tools).length === 0) return () => false;
  return (name) => !Object.hasOwn(tools, name) && (name === GLOBAL || !Object.hasOwn(data_policies, name));
}

/** Every list of roles in a rule or a budget, those under `after` and `not_after` included. */
function matchedRoles({ rules = [], budgets = [] }: PolicyDocument): string[][] {
  const matches = [...rules, ...budgets].flatMap(({ match }) => [match, match?.after, match?.not_after]);
  return matches.flatMap((match) => (match?.role ? [match.role] : []));
}

function foldedRoles(document: PolicyDocument): Set<string> {
  const roles = [...matchedRoles(document).flat(), ...dataPolicyRoles(document)];
  return new Set(roles.map(fold).filter((role) => role !== ""));
}

export function compilePolicy({ tenant, canonical, wildcards }: CheckedPolicy): CompiledPolicy {
  const document: PolicyDocument = JSON.parse(canonical);
  const tool = onDemand(document.tools, compileTool);
  const rules = rulesInForce(document).map(compileRule);
  const budgets = (document.budgets ?? []).map((budget) => compileBudget(budget, document));
  const tasks = Object.entries(document.tasks ?? {}).map(([type, { effects, tools }]): [string, Task] => [
    type,
    { effects, coversTool: tools && toolTest(tools) },
  ]);
  return {
    tenant,
    canonical,
    wildcards,
    document,
    version: policyVersion({ canonical, wildcards }),
    observing: document.mode === "observe",
    recordsRequests: document.record_requests ?? document.mode === "observe",
    recordsCauses: document.record_causes ?? true,
    layersFor: compileLayers(document),
    tool: (name) => (name === GLOBAL ? undefined : (tool(name) ?? tool(ANY_TOOL))),
    isUnknownTool: unknownToolTest(document),
    resources: new ResourceIndex(
      (document.resources ?? []).map(({ match, ...set }) => ({
        glob: typeof match === "string" ? new Glob(match, { anyCase: true }) : new KindGlob(match.kind),
        set,
      })),
    ),
    internalDomains: new Set(document.internal_domains?.map(normalDomain)),
    tasks: tasks.length > 0 ? new Map(tasks) : undefined,
    requireTask: document.require_task ?? tasks.length > 0,
    rules: new MatchIndex(rules),
    budgets: new MatchIndex(budgets),
    spellings: new Spellings(matchedRoles(document).filter((roles) => !roles.includes(WILDCARD))),
    writtenRoles: memoize(() => foldedRoles(document)),
    placeholders: compilePlaceholders(document),
    prose: compileProse(document),
    tierTtl: { ...DEFAULT_TIER_TTL, ...document.tier_ttl },
    history: compileHistoryUse(document, rules, budgets),
    surveys: [...rules, ...budgets].some(({ match }) => isSurveying(match)),
    readsNow: rules.some(({ when }) => when?.readsNow),
  };
}
