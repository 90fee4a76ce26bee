// Compares how two policies classify a call: which arguments they read, and which facts they give it.
import { canonicalJson, isObject, type Json, type JsonObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import { DESTINATIONS, EFFECTS, type Facts, SENSITIVITIES } from "../../engine/facts.js";
import type { ArgumentPath, Operation, Trusts } from "../../engine/model.js";
import type { ToolDocument } from "../../policy/schema.js";
import { combineScenarios, escalatedFacts } from "../access/escalations.js";
import { editedTopics, isSubset } from "../access/predicates.js";
import type { OperationView } from "../access/views.js";
import {
  asUncertain,
  type Change,
  definiteChange,
  isSame,
  mayWiden,
  mildness,
  safeguardChanges,
  valueChanges,
} from "./change.js";
import type { QualifiedChange } from "./decisions.js";

const ANNOTATIONS = ["title", "description", "examples", "default", "deprecated", "$comment"];
/** Keywords that can only reject more arguments when added, whatever other keywords the schema has. */
const RESTRICTING_KEYWORDS =
  /^(type|const|enum|required|pattern|format|uniqueItems|additionalProperties|items|(min|max)(imum|Length|Items|Properties))$/;

function canonicalItems(list: Json | undefined): string[] {
  return [list ?? []].flat().map(canonicalJson);
}

function keywordNarrows(key: string, from: JsonObject, to: JsonObject): boolean {
  const [before, after] = [from[key], to[key]];
  if (ANNOTATIONS.includes(key) || isSame(before, after)) return true;
  if (key === "properties") {
    const [known, now] = [new Map(Object.entries(before ?? {})), new Map(Object.entries(after ?? {}))];
    const closed = from.additionalProperties !== undefined;
    return [...new Set([...known.keys(), ...now.keys()])].every((name) =>
      known.has(name) ? now.has(name) && narrows(known.get(name), now.get(name)) : !closed,
    );
  }
  if (!RESTRICTING_KEYWORDS.test(key) || after === undefined) return false;
  if (before === undefined) return true;
  if (key === "required") return isSubset(canonicalItems(before), canonicalItems(after));
  if (key === "enum" || key === "type") return isSubset(canonicalItems(after), canonicalItems(before));
  if (key === "items" || key === "additionalProperties") return narrows(before, after);
  return key.startsWith("max")
    ? Number(after) < Number(before)
    : key.startsWith("min") && Number(after) > Number(before);
}

function narrows(from: Json | undefined, to: Json | undefined): boolean {
  if (from === undefined || from === true || to === false || isSame(from, to)) return true;
  if (!isObject(from) || !isObject(to)) return false;
  return Object.keys({ ...from, ...to }).every((key) => keywordNarrows(key, from, to));
}

/** True only if the `input_schema` `to` certainly accepts no arguments that `from` rejects. */
function acceptsNoMore(from: object | undefined, to: object | undefined): boolean {
  // These keywords make one part of a schema depend on others, so the parts cannot be compared one by one.
  const hasCrossReferences = /"(\$ref|\$dynamicRef|unevaluated\w+)":/.test(JSON.stringify(from ?? {}));
  return hasCrossReferences ? isSame(from, to) : narrows(from as Json, to as Json);
}

/** Compares the steps that come before the operation is known: the input schema and the operation's selector. */
export function toolChanges(from: ToolDocument, to: ToolDocument): Change[] {
  const changes: Change[] = [];
  if (!acceptsNoMore(from.input_schema, to.input_schema)) {
    changes.push(
      to.input_schema ? mayWiden("`input_schema` is edited") : definiteChange(true, "loses its `input_schema`"),
    );
  } else if (!acceptsNoMore(to.input_schema, from.input_schema)) {
    changes.push(definiteChange(false, "`input_schema` is stricter"));
  }
  if (from.pin !== to.pin) {
    const isOnOneSide = !from.pin || !to.pin;
    changes.push(
      isOnOneSide
        ? definiteChange(!to.pin, `${to.pin ? "gains a" : "loses its"} \`pin\``)
        : mayWiden("its `pin` accepts another description or schema"),
    );
  }
  if (from.operation && canonicalJson(from.operation) !== canonicalJson(to.operation)) {
    changes.push(mayWiden("its `operation` is chosen another way"));
  }
  return changes;
}

function pathsKey(...lists: (readonly ArgumentPath[] | undefined)[]): string {
  return JSON.stringify(lists.map((paths) => paths?.map(({ text }) => text).sort()));
}

function counterKey({ counter }: Operation): string | undefined {
  return typeof counter === "object" ? pathsKey(counter.items, counter.limit && [counter.limit]) : counter;
}

/** Reading other arguments may widen: a call may get milder facts, or a malformed one may pass. */
function argumentChanges(from: Operation, to: Operation, tool: string): Change[] {
  const templates = ({ templates }: Operation): string[] => templates.map((one) => JSON.stringify(one));
  const recipients = ({ recipients }: Operation): string => pathsKey(recipients?.emails, recipients?.urls);
  const conditions = to.cases.map(({ when }) => when.source);
  const edits = [
    from.counter && counterKey(from) !== counterKey(to) && "its items are counted another way",
    from.recipients && recipients(from) !== recipients(to) && "its recipients are read another way",
    (!isSubset(templates(from), templates(to)) ||
      ((from.templates.length > 0 || from.program) && from.resourceBase !== to.resourceBase) ||
      (from.program && from.recursive && !to.recursive)) &&
      "its resources are named another way",
    (from.audience ?? tool) !== (to.audience ?? tool) && "its tokens have another audience",
    ...from.cases.map(
      ({ when }) => !conditions.includes(when.source) && `the case ${quote(when.source)} is edited or gone`,
    ),
  ];
  const changes = edits.flatMap((edit) => (edit ? [mayWiden(edit)] : []));
  if (typeof from.counter === "object" && typeof to.counter === "object") {
    changes.push(...valueChanges("default count", from.counter.fallback, to.counter.fallback, (count) => -count));
  }
  return changes;
}

/** Each value that stops being a target, or starts being known, lets a stranger's text aim more calls. */
function targetChanges(from: OperationView, to: OperationView): Change[] {
  const checked = ({ operation }: OperationView): string[] => {
    if (!operation?.targets) return [];
    const links = operation.facts.effect === "read" ? [] : ["the links in its arguments as targets"];
    return [...operation.targets.map(({ text }) => `the target ${quote(text)}`), ...links];
  };
  const [was, is] = [from.operation?.trusts, to.operation?.trusts];
  const [oldDomains, newDomains] = [from.masks.policy.internalDomains, to.masks.policy.internalDomains];
  const onlyIn = (these: Trusts | undefined, those: Trusts | undefined): string[] => {
    if (those === "all") return [];
    return these === "all" ? ["every value"] : [...(these ?? [])].filter((one) => !those?.has(one)).map(quote);
  };
  const changes = [
    ...safeguardChanges(checked(from), checked(to)),
    ...onlyIn(is, was).map((what) => definiteChange(true, `trusts ${what} in its result`)),
    ...onlyIn(was, is).map((what) => definiteChange(false, `no longer trusts ${what} in its result`)),
  ];
  if (!from.operation?.targets || !to.operation?.targets) return changes;
  // A new path can turn `none` into `named`, which some rules treat more mildly.
  const disfavoursNone = to.masks.policy.document.rules?.some(
    ({ decision, match }) => match?.targets?.includes("none") === (decision !== "allow"),
  );
  if (disfavoursNone && !isSubset(checked(to), checked(from)))
    changes.push(mayWiden("more of its calls have a target"));
  return [
    ...changes,
    ...onlyIn(newDomains, oldDomains).map((domain) => definiteChange(true, `its targets in ${domain} are known`)),
    ...onlyIn(oldDomains, newDomains).map((domain) => definiteChange(false, `its targets in ${domain} may be unknown`)),
  ];
}

function compareFacts(from: Facts, to: Facts): Change[] {
  const reversibility = ({ reversible }: Facts): string => (reversible ? "reversible" : "irreversible");
  return [
    ...valueChanges("effect", from.effect, to.effect, mildness(EFFECTS)),
    ...(reversibility(from) === reversibility(to)
      ? []
      : [definiteChange(to.reversible, `${reversibility(from)} → ${reversibility(to)}`)]),
    ...valueChanges("sensitivity", from.sensitivity, to.sensitivity, mildness(SENSITIVITIES)),
    ...valueChanges("destination", from.destination, to.destination, mildness(DESTINATIONS)),
    ...valueChanges("count", from.count, to.count, (count) => -count),
  ];
}

/** A milder fact counts as widening even if no decision changes, since a later rule may rely on it. */
export function factChanges(from: OperationView, to: OperationView): QualifiedChange[] {
  const [before, after] = [from.operation, to.operation];
  if (!before || !after) return [];
  const edited = editedTopics(from.escalations, to.escalations);
  const byScenario = combineScenarios([from.escalations, to.escalations]).flatMap(
    ({ escalations: [a = [], b = []], when }) =>
      compareFacts(escalatedFacts(before.facts, a), escalatedFacts(after.facts, b)).map((change) => ({
        ...(when.some(({ topic }) => edited.includes(topic)) ? asUncertain(change) : change),
        when,
      })),
  );
  const forAllCalls = [...argumentChanges(before, after, from.tool), ...targetChanges(from, to)];
  return [...forAllCalls.map((change) => ({ ...change, when: [] })), ...byScenario];
}
