import type { Fault } from "../../base/errors.js";
import { isObject, type Json, type JsonObject } from "../../base/json.js";
import { type DocumentPath, quote } from "../../base/text.js";
import { type ParsedDocument, parseDocumentFile } from "../../base/yaml/document.js";
import { isDataPolicy } from "../../policy/check.js";
import { isAmbiguousBlock } from "../../policy/lint/data-policies.js";
import { GLOBAL, PolicyDocument, type RolePolicyDocument } from "../../policy/schema.js";
import { cannotImport, type Draft, writeDraft } from "./draft.js";

export type BlockWhen = NonNullable<RolePolicyDocument["block_when"]>;

/** Describes the parts of an export that are left out, so that the user can decide whether they matter. */
const OTHER_PARTS = new Map([
  ["policies", "content policies that a model judges; restate them as `sanitization_rules` or prose rules"],
  ["custom_policies", "guardrails that a model judges; restate them as prose rules"],
  ["tenant_guardrails", "guardrails on prompts and replies, which are not tool calls"],
  ["agent_configs", "the tools that each agent may call; restate them as `rules` that match `actor`"],
  ["tool_policies", "restrictions on tool calls; restate them as `rules`"],
  ...["version", "exported_at", "success", "count"].map((key) => [key, "it only describes the export"] as const),
]);

/** The input in the shape of a tenant file. `origin` maps a path in that file back to the path in the input. */
interface Reshaped {
  document: JsonObject;
  origin(path: DocumentPath): DocumentPath;
  warning?: string;
}

function holdsPolicies(value: Json | undefined): value is JsonObject {
  return isObject(value) && Object.values(value).some(isDataPolicy);
}

/** Moves the policies found at `base` in the input under `data_policies`. */
function reshape(policies: JsonObject, rest: JsonObject, base: DocumentPath, skipped: number): Reshaped {
  return {
    document: { ...rest, data_policies: policies },
    origin: (path) => (path[0] === "data_policies" ? [...base, ...path.slice(skipped)] : path),
  };
}

function onePolicy(policy: JsonObject, { tool_name, ...rest }: JsonObject, base: DocumentPath): Reshaped {
  const name = policy.tool_name || tool_name;
  if (name) return reshape({ [String(name).trim()]: policy }, rest, base, 2);
  const warning = `the policy has no \`tool_name\`, so it became \`${GLOBAL}\` and applies to every tool`;
  return { ...reshape({ [GLOBAL]: policy }, rest, base, 2), warning };
}

function findPolicies(input: unknown): Reshaped {
  const value = isObject(input) ? input : {};
  if (isObject(value.data_policies)) return { document: value, origin: (path) => path };
  // LLM Shield's API wraps one policy in `policy`, and a map of them in `policies`.
  const { policy, policies, ...rest } = value;
  if (isDataPolicy(policy) && "tenant_id" in value) return onePolicy(policy, rest, ["policy"]);
  if (holdsPolicies(policies)) return reshape(policies, rest, ["policies"], 1);
  if (isDataPolicy(value)) return onePolicy(value, {}, []);
  if (holdsPolicies(value)) {
    const part = (wanted: boolean): JsonObject =>
      Object.fromEntries(
        Object.entries<Json>(value).filter(
          ([key, member]) => (isDataPolicy(member) || (isObject(member) && !OTHER_PARTS.has(key))) === wanted,
        ),
      );
    return reshape(part(true), part(false), [], 1);
  }
  throw cannotImport(
    "The input holds no LLM Shield data policy: expected a bundle with `data_policies`, a map from tools to policies, " +
      "or one policy. Loose patterns belong in a policy's `sanitization_rules`",
  );
}

function objectAt(document: JsonObject, path: DocumentPath): JsonObject {
  return path.reduce((holder, step) => holder[step] as JsonObject, document);
}

/** Removes the keys that a tenant file cannot hold, and lists them. */
function leaveOutUnknown({ document, origin }: Reshaped, parsed: ParsedDocument): Fault[] {
  const issues = PolicyDocument.safeParse(document).error?.issues ?? [];
  return issues.flatMap((issue) => {
    const base = issue.path as DocumentPath;
    // Anywhere else, the key is a mistake in one of our own parts, which the final check reports.
    if (issue.code !== "unrecognized_keys" || (base.length > 0 && base[0] !== "data_policies")) return [];
    const holder = objectAt(document, base);
    return issue.keys.map((key) => {
      const empty = /^(?:null|""|\[\]|\{\})$/.test(JSON.stringify(holder[key]));
      delete holder[key];
      const known = base.length === 0 ? OTHER_PARTS.get(key) : undefined;
      const message = empty ? "it is empty" : (known ?? "a tenant file has no such key, so it is not enforced");
      return parsed.faultAt(origin([...base, key]), message);
    });
  });
}

/** The places of the `block` entries that could mean either "always" or "if the prose rules are broken". */
function ambiguousBlocks(document: JsonObject): DocumentPath[] {
  const policies = Object.entries(PolicyDocument.safeParse(document).data?.data_policies ?? {});
  return policies.flatMap(([tool, { role_policies = [] }]) =>
    role_policies.flatMap((entry, index) =>
      isAmbiguousBlock(entry) ? [["data_policies", tool, "role_policies", index]] : [],
    ),
  );
}

/** A tenant file from an LLM Shield bundle, map of policies or single policy. */
export function convertShield(source: Uint8Array, tenant: string, blockWhen?: BlockWhen): Draft {
  const parsed = parseDocumentFile(source);
  if (parsed.faults.length > 0) throw cannotImport("The input cannot be read", parsed.faults);
  // Copy the value, so that entries that share a YAML alias can be changed separately.
  const input = findPolicies(JSON.parse(JSON.stringify(parsed.value)));
  const leftOut = leaveOutUnknown(input, parsed).sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const { tenant_id, format, ...parts } = input.document;
  if (Object.keys(parts.data_policies ?? {}).length === 0)
    throw cannotImport("The input holds no data policy", leftOut);

  const blocks = ambiguousBlocks(input.document);
  if (blocks.length > 0 && !blockWhen) {
    throw cannotImport(
      "Say what `block` means beside prose rules: `--block-when always` denies the role every call, " +
        "and `--block-when rules_broken` lets its calls through to a judge of the rules",
      blocks.map((path) =>
        parsed.faultAt(
          input.origin(path),
          `the role ${quote(String(objectAt(parts, path).role))} has \`block\` and prose rules`,
        ),
      ),
    );
  }
  for (const path of blocks) {
    const { role, action, block_when, ...rest } = objectAt(parts, path);
    const entries = objectAt(parts, path.slice(0, -1));
    entries[path.at(-1) ?? 0] = { role, action, block_when: blockWhen, ...rest } as JsonObject;
  }

  const heading = [
    "Converted by `shield-pdp import shield`. A call is denied until its tool has an entry under `tools`.",
    ...leftOut.map(({ path, message }) => `Left out: ${path}: ${message}`),
  ];
  const draft = writeDraft({ format: 1, tenant_id: tenant, ...parts }, heading, (path) => ({
    inline: path.at(-1) === "data_scope",
    spaced: path.length === 1 && path[0] === "data_policies",
  }));
  if (input.warning) draft.warnings.unshift({ path: "", message: input.warning });
  if (typeof tenant_id === "string" && tenant_id !== tenant) {
    draft.warnings.unshift({ path: "tenant_id", message: `was ${quote(tenant_id)}, and is now ${quote(tenant)}` });
  }
  return { ...draft, left_out: leftOut };
}
