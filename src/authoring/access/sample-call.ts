// Makes up a small call, so that a person can try a cell of the matrix without reading the policy.

import type { SampleCall } from "../../api/access.js";
import { isObject, type Json, type JsonObject } from "../../base/json.js";
import type { Call } from "../../engine/call.js";
import { parsePath, writePath } from "../../engine/classify/argument-paths.js";
import { baseArgument } from "../../engine/classify/resources.js";
import { decide } from "../../engine/decide.js";
import { DECISIONS, type Decision } from "../../engine/facts.js";
import type { ArgumentPath, Operation } from "../../engine/model.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { ANY_OTHER, coveredValues } from "./names.js";

const TEXT = "example";
const FOLDER = "/example";
const BY_TYPE = new Map<unknown, Json>([
  ["integer", 1],
  ["number", 1],
  ["boolean", false],
  ["array", [TEXT]],
]);
const PROGRAMS = ["ls", "touch example", "SELECT 1", "INSERT INTO example VALUES (1)"];
const MAX_TRIES = 3000;
/** A path that a condition reads, which ends before any method, and the literals that the condition holds. */
const READ_PATH = /\b(?:arguments|context)(?:\.[a-z_]\w*\b(?!\())+/gi;
const LITERAL = /'([^'\\]*)'|"([^"\\]*)"|(?<![\w.])-?\d+(?:\.\d+)?/g;

/** A value of the type that a JSON Schema names. An object gets its required members only. */
function sampleValue(schema: unknown): Json {
  if (!isObject(schema)) return TEXT;
  const { type, required, properties } = schema;
  if (Array.isArray(schema.enum)) return schema.enum[0] ?? null;
  if (!Array.isArray(required)) return type === "object" ? {} : (BY_TYPE.get(type) ?? TEXT);
  return Object.fromEntries(
    required.map((name) => [name, sampleValue(isObject(properties) && properties[String(name)])]),
  );
}

function valueAt(args: JsonObject, { steps }: ArgumentPath): Json | undefined {
  let value: Json | undefined = args;
  for (const step of steps) value = isObject(value) && step !== "each" ? value[step.key] : undefined;
  return value;
}

function withValue(args: JsonObject, path: ArgumentPath | undefined, value: Json | undefined): JsonObject {
  return path && value !== undefined && !path.steps.includes("each") ? writePath(args, path.steps, value) : args;
}

/**
 * Names the operation, one item, a resource and an internal recipient, and has what the tool's schema requires. It is
 * undefined if a call needs none of these.
 */
export function sampleArguments(policy: CompiledPolicy, tool: string, operation: Operation): JsonObject | undefined {
  let sample: JsonObject = {};
  function set(path: ArgumentPath | undefined, value: Json): void {
    sample = withValue(sample, path, value);
  }

  /** Keeps the list that the schema or the count has put there. */
  function setRecipient(path: ArgumentPath | undefined, recipient: string): void {
    set(path, path && Array.isArray(valueAt(sample, path)) ? [recipient] : recipient);
  }

  const { counter, templates, recipients, name } = operation;
  for (const part of templates.flat()) if (typeof part === "object" && !part.optional) set(part.path, TEXT);
  if (typeof counter === "object") set(counter.limit ?? counter.items[0], counter.limit ? 1 : [TEXT]);
  const required = sampleValue(policy.document.tools?.[tool]?.input_schema);
  if (isObject(required)) sample = { ...sample, ...required };
  const base = baseArgument(operation.resourceBase);
  if (base) set(parsePath(base), FOLDER);
  const [domain = "example.com"] = policy.internalDomains;
  setRecipient(recipients?.emails[0], `${TEXT}@${domain}`);
  setRecipient(recipients?.urls[0], `https://${domain}/`);
  const selector = policy.tool(tool)?.selector;
  if (selector && "steps" in selector) set(selector, name);
  return Object.keys(sample).length > 0 ? sample : undefined;
}

/** The values that are worth a try in each field of a call, by its path. `undefined` leaves the field as it is. */
function choicesFor(
  policy: CompiledPolicy,
  tool: string,
  role: string,
  operation: Operation,
): Map<string, (Json | undefined)[]> {
  const choices = new Map<string, (Json | undefined)[]>();
  function offer(path: string, values: (Json | undefined)[]): void {
    choices.set(path, [...new Set([...(choices.get(path) ?? [undefined]), ...values])]);
  }
  for (const key of ["actor", "task_type"] as const) {
    offer(
      key,
      coveredValues([policy], key)
        .filter(Boolean)
        .map((name) => (name === ANY_OTHER ? TEXT : name)),
    );
  }

  const rules = policy.rules.candidates(tool, [role]);
  const { selector } = policy.tool(tool) ?? {};
  const expressions = [...[...rules, ...operation.cases].map(({ when }) => when), selector];
  const clauses = expressions.flatMap((one) => (one && "source" in one ? one.source.split(/&&|\|\|/) : []));
  for (const clause of clauses) {
    const literals = [...clause.matchAll(LITERAL)].flatMap(([text, single, double]): Json[] => {
      const word = single ?? double;
      return word === undefined ? [1, Number(text) - 1, Number(text), Number(text) + 1] : [word, [word], TEXT];
    });
    const others = literals.length === 0 || clause.includes("size(") ? [1, true, false, TEXT, [TEXT]] : [];
    for (const [path] of clause.matchAll(READ_PATH)) offer(path, [...literals, ...others]);
  }

  const ids = new Set(rules.map(({ id }) => id));
  const globs = (policy.document.rules ?? [])
    .filter(({ id }) => ids.has(id))
    .flatMap(({ match = {} }) => [...(match.resources_within ?? []), ...(match.resources_outside ?? [])]);
  const names = globs.map((glob) => glob.replace(/\*+/g, TEXT));
  for (const [start, part] of operation.templates) {
    if (typeof start !== "string" || typeof part !== "object") continue;
    offer(
      `arguments.${part.path.text}`,
      names.flatMap((name) => (name.startsWith(start) ? [name.slice(start.length)] : [])),
    );
  }
  const shellFolder = policy.document.tools?.[tool]?.shell?.cwd;
  for (const path of [baseArgument(operation.resourceBase), shellFolder]) {
    if (path) offer(`arguments.${path}`, [FOLDER, ...names.filter((name) => name.startsWith("/"))]);
  }
  if (operation.program) offer(`arguments.${operation.program.argument.text}`, PROGRAMS);
  return choices;
}

/**
 * Looks for a call that gets the `wanted` decision, by deciding calls made of the values that the policy mentions.
 * If there is none, as when a rule needs an earlier call, it returns the one that came closest.
 */
export function sampleCall(
  policy: CompiledPolicy,
  tool: string,
  role: string,
  operation: Operation,
  wanted: Decision,
): SampleCall {
  let args = sampleArguments(policy, tool, operation) ?? {};
  for (const { sum } of policy.budgets.candidates(tool, [role])) args = withValue(args, sum, 1);
  const start = { arguments: args, ...(policy.history && { task_id: TEXT }) };
  const choices = [...choicesFor(policy, tool, role, operation)].map(([path, values]) => ({
    path: parsePath(path),
    values,
  }));
  const callWith = (picks: (Json | undefined)[]): SampleCall =>
    choices.reduce<JsonObject>((call, { path }, index) => withValue(call, path, picks[index]), start) as SampleCall;

  /** 0 for a call to this operation that is well formed and gets what is wanted. */
  function distance(picks: (Json | undefined)[]): number {
    const caller = {
      tenant: policy.tenant,
      subject: TEXT,
      roles: [role] as const,
      actor: "",
      task_id: "",
      task_type: "",
    };
    const { ruling } = decide(policy, { ...caller, tool, ...callWith(picks) } as Call, false, { now: Date.now() });
    if (ruling.action?.operation !== operation.name) return DECISIONS.length + 1;
    if (!["rule", "no_rule", "role_blocked"].includes(ruling.reason.code)) return DECISIONS.length;
    return Math.abs(DECISIONS.indexOf(ruling.decision) - DECISIONS.indexOf(wanted));
  }

  // A seeded search: each try changes all or some of the fields of the best call so far.
  let seed = 1;
  function below(limit: number): number {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % limit;
  }
  let best: (Json | undefined)[] = choices.map(() => undefined);
  let least = distance(best);
  for (let tries = 0; least > 0 && tries < MAX_TRIES; tries++) {
    const picks = choices.map(({ values }, at) =>
      below(1 + (tries % 4)) === 0 ? values[below(values.length)] : best[at],
    );
    const found = distance(picks);
    if (found <= least) [best, least] = [picks, found];
  }
  // Each value that the outcome does not need is taken out again.
  for (const index of best.keys()) {
    const fewer = best.map((value, at) => (at === index ? undefined : value));
    if (distance(fewer) <= least) best = fewer;
  }
  return callWith(best);
}
