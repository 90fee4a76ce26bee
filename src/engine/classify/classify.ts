import type { JsonObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import type { Call } from "../call.js";
import { type Action, accessFor, escalate, type Facts, type Touch, toAction } from "../facts.js";
import type { Operation, Policy, Tool } from "../model.js";
import { Refusal, type TargetsOutcome, type TraceStep } from "../ruling.js";
import { type Escalation, PINNED, traceFacts } from "../trace.js";
import { readPath } from "./argument-paths.js";
import { countItems, type ItemCount } from "./count.js";
import { readRecipients } from "./destination.js";
import { type ClassifiedProgram, classifyProgram, underBase } from "./program.js";
import { localPathsIn } from "./resource-name.js";
import { resourceBaseOf, resourceNames } from "./resources.js";

const MAX_LISTED_OPERATIONS = 20;

export interface Classified {
  action: Action;
  operation: Operation;
  /** The resources that its templates name. */
  named: readonly string[];
  /** Those of its paths that have `..`, each with its name. */
  climbing?: ReadonlyMap<string, string>;
  counted: ItemCount | undefined;
  program?: ClassifiedProgram;
  targets?: TargetsOutcome;
  /** The lowest count that a shorter list or a lower limit can give. */
  leastCount: number;
}

export function selectOperation({ selector, operations }: Tool, call: Call, args: JsonObject): Operation {
  const name = selector && ("steps" in selector ? readPath(args, selector)[0] : selector.evaluate(call));
  const operation = selector ? typeof name === "string" && operations.get(name) : operations.values().next().value;
  if (operation) return operation;
  const source = selector && "steps" in selector ? `The argument ${quote(selector.text)}` : "The operation";
  const known =
    operations.size > MAX_LISTED_OPERATIONS ? "the tool's operations" : [...operations.keys()].map(quote).join(", ");
  throw new Refusal(
    "unknown_operation",
    `${source} is ${name === undefined ? "absent; it must be" : "not"} one of ${known}`,
  );
}

/** Works out what a call does, from the policy and the arguments alone. Throws a `Refusal` when it cannot. */
export function classify(policy: Policy, call: Call, trace?: TraceStep[]): Classified {
  const tool = policy.tool(call.tool);
  if (!tool) throw new Refusal("unknown_tool", "The policy has no entry under `tools` for this tool");
  if (tool.isPinned) trace?.push(PINNED);
  const args = call.arguments;
  if (args === null) throw new Refusal("unclassifiable", "The request does not carry the call's arguments");
  const fault = tool.validate?.(args);
  if (fault) throw new Refusal("invalid_arguments", `The arguments do not fit the tool's schema: ${fault}`);

  const operation = selectOperation(tool, call, args);
  const counted = typeof operation.counter === "object" ? countItems(operation.counter, args) : undefined;
  const recipients = operation.recipients && readRecipients(operation.recipients, args, policy.internalDomains);
  const local = localPathsIn(call);
  const named = resourceNames(operation, args, local);
  const program =
    operation.program &&
    classifyProgram(policy, operation.program, args, resourceBaseOf(operation, args), operation.recursive);
  const { effect, reversible, sensitivity, destination, count } = operation.facts;
  const stated: Facts = {
    effect,
    reversible,
    sensitivity,
    destination: recipients?.internal === false ? "external" : destination,
    count: (operation.counter === "addresses" ? recipients?.addresses : counted?.count) ?? count,
  };

  const escalations: Escalation[] = operation.cases.filter(({ when }) => when.evaluate(call));
  if (named.length > 0) escalations.push(...policy.resources.touchedBy(named, operation.recursive));
  if (program) escalations.unshift(program, ...program.touched);
  const sets = escalations.map(({ set }) => set);
  let facts = escalate(stated, sets);
  if (facts.destination === "external" && facts.sensitivity !== "high") {
    for (const layer of policy.layersFor(call.tool)) {
      const pattern = layer.scanArguments?.(args, call.roles);
      if (pattern === undefined) continue;
      escalations.push({ pattern, set: { sensitivity: "high" } });
      facts = { ...facts, sensitivity: "high" };
    }
  }

  const action = toAction(facts, {
    tool: call.tool,
    operation: operation.name,
    resources: program ? [...new Set([...named, ...program.resources])] : named,
    resources_incomplete: program !== undefined && (program.hasUnknownResources || facts.effect === "execute"),
    programs: program?.reading.programs ?? [],
  });
  if (policy.surveys) {
    const access = accessFor(facts.effect);
    const survey = program?.reading.survey;
    const own = survey ? named : action.resources;
    action.touches = [
      ...own.map(
        (name): Touch => ({
          name,
          path: name,
          matches: /[*?]/.test(name) ? name : undefined,
          access,
          recursive: operation.recursive,
        }),
      ),
      ...(survey?.touches ?? []).map((touch) => underBase(touch, resourceBaseOf(operation, args))),
    ];
    action.does = survey?.does;
  }
  trace?.push(...traceFacts(action, operation, stated, counted, escalations));
  // A clamp lowers an argument and cannot rewrite text, so with a `counter` the text's own count stays.
  const shrinkable = !operation.counter && program?.reading.howToShrink ? program.set : undefined;
  const leastCount = sets.reduce((least, set) => (set === shrinkable ? least : Math.max(least, set.count ?? 0)), count);
  return { action, operation, named, climbing: local?.climbing, counted, program, leastCount };
}
