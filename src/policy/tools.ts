import { parsePath } from "../engine/classify/argument-paths.js";
import { parseTemplate } from "../engine/classify/resources.js";
import type { Facts } from "../engine/facts.js";
import type { Expression, Operation, Tool } from "../engine/model.js";
import { compileCaseCondition, compileOperationName, compileRemembering } from "./cel/conditions.js";
import { compileInputSchema } from "./input-schema.js";
import { interned } from "./interning.js";
import { compileProgram, programKey } from "./programs.js";
import { type OperationDocument, type ToolDocument, toCount } from "./schema.js";

type CaseFacts = NonNullable<OperationDocument["cases"]>[number]["set"];

const sharedPaths = interned((texts: string[] = []) => texts.map(parsePath));
const sharedPath = interned(parsePath);
const sharedTemplates = interned((texts: string[] = []) => texts.map(parseTemplate));
const sharedSchema = interned(compileInputSchema);
const sharedOperation = interned(compileOperation);

function caseFacts({ count, ...set }: CaseFacts): Partial<Facts> {
  const reversible = set.reversible ?? (set.effect && set.effect === "read");
  return { ...set, reversible, count: count && toCount(count) };
}

/** Each of a tool's operations by name, merged with the keys that it inherits from the tool. */
export function operationDocuments(tool: ToolDocument): [string, OperationDocument][] {
  const { input_schema, pin, operation, operations, ...own } = tool;
  if (!operations) return [[own.effect ?? programKey(own) ?? "", own]];
  return Object.entries(operations).map(([name, keys]) => [
    name,
    {
      ...own,
      ...keys,
      cases: [...(own.cases ?? []), ...(keys.cases ?? [])],
      remember: { ...own.remember, ...keys.remember },
    },
  ]);
}

/** It has passed the policy's check, so it compiles only when a call needs it. The matrix and the diff read just its source. */
function caseCondition(source: string): Expression<boolean> {
  let compiled: Expression<boolean> | undefined;
  const condition = (): Expression<boolean> => (compiled ??= compileCaseCondition(source));
  return {
    source,
    readsAction: false,
    readsTask: false,
    readsNow: false,
    get costly() {
      return condition().costly;
    },
    evaluate: (call) => condition().evaluate(call),
  };
}

function compileTrusts(trusts: OperationDocument["trusts"]): Operation["trusts"] {
  if (trusts === "all") return trusts;
  return trusts?.length ? new Set(trusts) : undefined;
}

function compileOperation(name: string, document: OperationDocument): Operation {
  const program = compileProgram(document);
  const { effect = program ? "read" : "execute", count, destination = "none" } = document;
  const recipients =
    typeof destination === "object"
      ? { emails: sharedPaths(destination.emails), urls: sharedPaths(destination.urls) }
      : undefined;
  let counter: Operation["counter"];
  if (typeof count === "object") {
    counter = {
      items: sharedPaths(count.items),
      limit: count.limit === undefined ? undefined : sharedPath(count.limit),
      fallback: toCount(count.default ?? "unbounded"),
    };
  } else if (count === undefined && recipients?.emails.length) {
    counter = "addresses";
  }
  return {
    name,
    facts: {
      effect,
      reversible: document.reversible ?? effect === "read",
      sensitivity: document.sensitivity ?? "medium",
      destination: typeof destination === "object" ? "internal" : destination,
      count: typeof count === "object" ? 1 : toCount(count ?? 1),
    },
    counter,
    recipients,
    program,
    templates: sharedTemplates(document.resource),
    resourceBase: document.resource_base,
    recursive: document.recursive ?? false,
    cases: document.cases?.map(({ when, set }) => ({ when: caseCondition(when), set: caseFacts(set) })) ?? [],
    audience: document.audience,
    targets: document.targets && sharedPaths(document.targets),
    trusts: compileTrusts(document.trusts),
    remembers: Object.entries(document.remember ?? {}).map(([name, keys]) => compileRemembering(name, keys)),
  };
}

function hasCostlyCase({ cases }: Operation): boolean {
  return cases.some(({ when }) => when.costly);
}

export function compileTool(document: ToolDocument): Tool {
  const { input_schema, operation } = document;
  const schema = input_schema && sharedSchema(input_schema);
  const named = typeof operation === "object" ? compileOperationName(operation.cel) : undefined;
  const operations = operationDocuments(document).map(([name, keys]) => sharedOperation(name, keys));
  let costly: boolean | undefined;
  return {
    validate: schema?.validate,
    isPinned: document.pin !== undefined,
    selector: typeof operation === "string" ? sharedPath(operation) : named,
    operations: new Map(operations.map((compiled) => [compiled.name, compiled])),
    programs: operations.flatMap(({ program }) => program ?? []),
    isCostly: () => (costly ??= !!(schema?.costly || named?.costly) || operations.some(hasCostlyCase)),
  };
}
