// Checks a policy's text: first its shape against the schema, then its meaning with the checks in `lint/`.

import { type Fault, messageOf } from "../base/errors.js";
import { fileErrorText, readDocumentFile, stemOf } from "../base/files.js";
import { canonicalJson, isObject, type JsonObject } from "../base/json.js";
import { fold, pathText, quote } from "../base/text.js";
import { type ParsedDocument, parseDocumentFile, readAs } from "../base/yaml/document.js";
import { type CheckedPolicy, normalDomain } from "./compile.js";
import { checkDataPolicies } from "./lint/data-policies.js";
import { Reporter } from "./lint/reporter.js";
import { checkResources } from "./lint/resources.js";
import { checkRules } from "./lint/rules.js";
import { checkTargets } from "./lint/targets.js";
import { checkTools } from "./lint/tools.js";
import { ANY_TOOL, PolicyDocument } from "./schema.js";

export interface PolicyText {
  /** YAML or JSON. */
  source: Uint8Array | string;
  /** The tenant, unless the document has a `tenant_id`. */
  name: string;
  wildcards: boolean;
}

export interface PolicyCheck {
  /** Undefined when there are errors. */
  policy: CheckedPolicy | undefined;
  errors: Fault[];
  warnings: Fault[];
}

export const TENANT_NAME = /^[^\p{Cc}\p{Cf}*]{1,256}$/u;

const BUNDLE_KEYS = ["exported_at", "agent_configs", "tool_policies"];
const DATA_POLICY_KEYS = [
  "role_policies",
  "sanitization_rules",
  "sanitization_intent",
  "compliance_framework",
  "tool_name",
];

/** Recognizes one tool's policy in an LLM Shield export. */
export function isDataPolicy(value: unknown): value is JsonObject {
  return isObject(value) && DATA_POLICY_KEYS.some((key) => Object.hasOwn(value, key));
}

/** Recognizes an LLM Shield export: one tool's policy, a map of such policies, or a bundle. */
function isShieldExport(value: unknown): boolean {
  if (!isObject(value)) return false;
  if (BUNDLE_KEYS.some((key) => key in value)) return true;
  if ("data_policies" in value || "tools" in value) return false;
  return [value, ...Object.values(value)].some(isDataPolicy);
}

function checkOtherSections(document: PolicyDocument, report: Reporter): void {
  const { tools = {} } = document;
  if (document.mode === "observe") {
    report.warn(["mode"], "the policy only observes: every call is allowed, and no argument or result is changed");
  }
  if (document.record_causes === false && (document.record_requests ?? document.mode === "observe")) {
    const advice = "set `record_requests: false` to keep none";
    report.warn(["record_causes"], `the policy still records every request with its raw arguments; ${advice}`);
  }
  for (const [index, domain] of (document.internal_domains ?? []).entries()) {
    if (normalDomain(domain)) continue;
    report.error(
      ["internal_domains", index],
      `${quote(domain)} is not a domain; write \`example.com\`, which covers its subdomains`,
    );
  }
  for (const [type, task] of Object.entries(document.tasks ?? {})) {
    for (const key of ["effects", "tools"] as const) {
      if (task[key]?.length === 0)
        report.warn(["tasks", type, key], "the list is empty, so this task type may do nothing");
    }
    for (const tool of task.tools ?? []) {
      if (tool.includes("*") || Object.hasOwn(tools, tool) || Object.hasOwn(tools, ANY_TOOL)) continue;
      report.warn(["tasks", type, "tools"], `the policy has no tool ${quote(tool)}`);
    }
  }
}

/** A key with no value counts as absent, so a rule with a bare `role:` would allow every role. */
function checkBlankConditions(parsed: unknown, report: Reporter): void {
  const { rules } = parsed as { rules?: JsonObject[] | null };
  for (const [index, rule] of (rules ?? []).entries()) {
    if (fold(String(rule.decision)) === "deny") continue;
    const { match, when, max_items } = rule;
    const blanks = [
      ...Object.entries({ match, when, max_items }).flatMap(([key, value]) => (value === null ? [[key]] : [])),
      ...Object.entries(match ?? {}).flatMap(([key, value]) => (value === null ? [["match", key]] : [])),
      ...["after", "not_after"].flatMap((outer) =>
        Object.entries((match as JsonObject | null)?.[outer] ?? {}).flatMap(([key, value]) =>
          value === null ? [["match", outer, key]] : [],
        ),
      ),
    ];
    for (const path of blanks) report.warn(["rules", index, ...path], "has no value, so it does not narrow the rule");
  }
}

function byLine(a: Fault, b: Fault): number {
  return (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0);
}

/** Returns every error and warning in a policy, with its line. A policy with no errors can be compiled. */
export function checkPolicy({ source, name, wildcards }: PolicyText): PolicyCheck {
  return checkDocument(parseDocumentFile(source), name, wildcards);
}

/** Like `checkPolicy`, for a text that is already parsed. */
export function checkDocument(parsed: ParsedDocument, name: string, wildcards: boolean): PolicyCheck {
  if (parsed.faults.length === 0 && isShieldExport(parsed.value)) {
    const message =
      "this is LLM Shield data, not a tenant file; convert it with `shield-pdp import shield FILE --tenant NAME`";
    return { policy: undefined, errors: [parsed.faultAt([], message)], warnings: [] };
  }
  const { value, faults } = readAs(PolicyDocument, parsed);
  if (faults) return { policy: undefined, errors: faults.sort(byLine), warnings: [] };

  const { $schema, ...document } = value;
  const errors: Fault[] = [];
  const warnings: Fault[] = [];
  const report = new Reporter(
    (path, message) => errors.push(parsed.faultAt(path, message)),
    (path, message) => warnings.push(parsed.faultAt(path, message)),
  );
  const tenant = document.tenant_id ?? name;
  if (!TENANT_NAME.test(tenant)) {
    report.error(
      ["tenant_id"],
      `${quote(tenant)} cannot name a tenant: use up to 256 visible characters, and no \`*\``,
    );
  }
  checkDataPolicies(document, wildcards, report);
  checkTools(document, report);
  checkRules(document, report);
  checkTargets(document, report);
  checkResources(document, report);
  checkOtherSections(document, report);
  checkBlankConditions(parsed.value, report);
  return {
    policy: errors.length > 0 ? undefined : { tenant, canonical: canonicalJson(document), wildcards },
    errors: errors.sort(byLine),
    warnings: warnings.sort(byLine),
  };
}

export type Checker = (text: PolicyText) => PolicyCheck | Promise<PolicyCheck>;

/** Reads and checks one policy file. Each fault names the file. */
export async function checkPolicyFile(
  file: string,
  wildcards: boolean,
  check: Checker = checkPolicy,
): Promise<PolicyCheck> {
  let source: Buffer;
  try {
    source = readDocumentFile(file);
  } catch (error) {
    return { policy: undefined, errors: [{ file, path: "", message: fileErrorText(error) }], warnings: [] };
  }
  const { policy, errors, warnings } = await check({ source, name: stemOf(file), wildcards });
  const inFile = (fault: Fault): Fault => ({ file, ...fault });
  return { policy, errors: errors.map(inFile), warnings: warnings.map(inFile) };
}

export function sharedTenantFault(tenant: string, files: readonly string[]): Fault {
  const message = `the tenant ${quote(tenant)} has more than one file: ${files.map(quote).join(", ")}; keep one`;
  return { file: files.at(-1), path: "", message };
}

/** The most errors, and the most warnings, that are reported of one policy. Passing more between threads would delay decisions. */
export const MAX_FAULTS = 10_000;

/** A stored document is canonical JSON, so it skips the YAML parser, which takes most of a check's time. */
export function checkStoredPolicy({ tenant, canonical, wildcards }: CheckedPolicy): PolicyCheck {
  const faultAt: ParsedDocument["faultAt"] = (path, message) => ({ path: pathText(path), message });
  try {
    const check = checkDocument({ value: JSON.parse(canonical), faults: [], faultAt }, tenant, wildcards);
    return { ...check, errors: check.errors.slice(0, MAX_FAULTS), warnings: check.warnings.slice(0, MAX_FAULTS) };
  } catch (error) {
    return { policy: undefined, errors: [faultAt([], messageOf(error))], warnings: [] };
  }
}
