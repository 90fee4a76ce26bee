import type { parse } from "@bufbuild/cel";
import { quote, unknownName } from "../../base/text.js";
import { ReportedAction } from "../../engine/ruling.js";
import { cel } from "./values.js";

type Expr = ReturnType<typeof parse>["expr"];

const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const NAMESPACES = ["strings", "google"];
const FACTS = [...Object.keys(ReportedAction.shape), "programs"].filter((fact) => fact !== "resource_set_digest");
/** Functions that are slow, or whose running time can grow faster than their input. */
const COSTLY_FUNCTIONS = ["matches", "replace", "indexOf", "lastIndexOf", "split", "join", "format"];

/** A condition's test of whether `action[fact]` equals a constant. */
export interface Comparison {
  fact: string;
  value: unknown;
}

export interface Inspection {
  costly: boolean;
  comparisons: Comparison[];
  /** The variables that it reads. */
  reads: ReadonlySet<string>;
  /** Each `NAME` that it reads as `task.NAME`. */
  remembered: ReadonlySet<string>;
}

/** Where the variables that only some expressions have can be used. */
const SEEN_BY: Record<string, string> = {
  action: "a rule's condition",
  task: "a rule's condition",
  now: "a rule's condition or `remember`",
  result: "`remember`",
};

function comparisonsIn(operator: string, [left, right]: readonly Expr[]): Comparison[] {
  const between = (read: Expr | undefined, others: readonly (Expr | undefined)[]): Comparison[] => {
    if (read?.exprKind.case !== "selectExpr") return [];
    const { operand, field, testOnly } = read.exprKind.value;
    if (testOnly || !isName(operand, "action")) return [];
    return others.flatMap((other) =>
      other?.exprKind.case === "constExpr" ? [{ fact: field, value: other.exprKind.value.constantKind.value }] : [],
    );
  };
  if (operator === "_==_" || operator === "_!=_") return [...between(left, [right]), ...between(right, [left])];
  return operator === "@in" && right?.exprKind.case === "listExpr" ? between(left, right.exprKind.value.elements) : [];
}

function isName(expr: Expr | undefined, name: string): boolean {
  return expr?.exprKind.case === "identExpr" && expr.exprKind.value.name === name;
}

function checkPattern(pattern: Expr | undefined): void {
  const { env, isCelError, parse, plan } = cel();
  if (pattern?.exprKind.case !== "constExpr") return;
  const { value } = pattern.exprKind.value.constantKind;
  if (typeof value === "string" && isCelError(plan(env, parse("''.matches(pattern)"))({ pattern: value }))) {
    throw new Error(`${quote(value)} is not an RE2 pattern`);
  }
}

/**
 * Throws on an unknown name, and says what the expression reads and whether it needs a deadline. The library
 * has no type checker, and `has(typo.x)` is simply false, which would silently disable a deny rule.
 */
export function inspectExpression(root: Expr, variables: readonly string[]): Inspection {
  const { env } = cel();
  let costly = false;
  const reads = new Set<string>();
  const remembered = new Set<string>();
  const comparisons: Comparison[] = [];

  function visit(expr: Expr | undefined, scope: readonly string[]): void {
    const kind = expr?.exprKind;
    const shadowed = scope.lastIndexOf("action") >= variables.length;
    if (kind?.case === "identExpr") {
      const { name } = kind.value;
      if (![...scope, ...TYPE_NAMES, ...NAMESPACES].includes(name)) {
        throw new Error(
          Object.hasOwn(SEEN_BY, name)
            ? `only ${SEEN_BY[name]} sees ${quote(name)}`
            : unknownName("name", name, variables),
        );
      }
      // A macro's own variable may have the same name, as in `roles.exists(role, …)`.
      if (scope.lastIndexOf(name) < variables.length) reads.add(name);
    } else if (kind?.case === "selectExpr") {
      const { operand, field } = kind.value;
      visit(operand, scope);
      if (isName(operand, "task") && scope.lastIndexOf("task") < variables.length) remembered.add(field);
      if (isName(operand, "action") && !shadowed && !FACTS.includes(field))
        throw new Error(unknownName("fact", field, FACTS));
    } else if (kind?.case === "callExpr") {
      const { function: name, target, args } = kind.value;
      if (/^[a-z]/i.test(name) && !env.funcs.find(name) && !env.funcs.find(`strings.${name}`)) {
        throw new Error(`unknown function ${quote(name)}`);
      }
      if (!shadowed) comparisons.push(...comparisonsIn(name, args));
      if (name === "matches") checkPattern(args.at(-1));
      costly ||= COSTLY_FUNCTIONS.includes(name) || (name === "contains" && args[0]?.exprKind.case !== "constExpr");
      for (const part of [target, ...args]) visit(part, scope);
    } else if (kind?.case === "listExpr") {
      for (const element of kind.value.elements) visit(element, scope);
    } else if (kind?.case === "structExpr") {
      for (const { keyKind, value } of kind.value.entries) {
        if (keyKind.case === "mapKey") visit(keyKind.value, scope);
        visit(value, scope);
      }
    } else if (kind?.case === "comprehensionExpr") {
      const loop = kind.value;
      costly = true;
      visit(loop.iterRange, scope);
      visit(loop.loopStep, [...scope, loop.iterVar, loop.iterVar2, loop.accuVar]);
    }
  }

  visit(root, variables);
  return { costly, comparisons, reads, remembered };
}
