// Finds the ways in which arguments can raise an operation's facts: its program text, its cases, the resources that a
// call names and the recipients that it sends to. Then it combines them into scenarios.

import { groupBy, uniqueBy } from "../../base/collections.js";
import { orNothing } from "../../base/errors.js";
import { quote } from "../../base/text.js";
import { resourceNames, templateReach } from "../../engine/classify/resources.js";
import { escalate, type Facts } from "../../engine/facts.js";
import type { Operation, Policy, Template } from "../../engine/model.js";
import { countText } from "../../engine/trace.js";
import type { Qualifier } from "./predicates.js";

/** One way in which a call's arguments raise its facts. */
export interface Escalation extends Qualifier {
  /** Identifies the calls that trigger it, in any policy. Undefined if every call does. */
  testKey: string | undefined;
  set: Partial<Facts>;
  /** Set for an argument scan, which applies only to a call with an external destination. */
  ifExternal?: true;
}

/** A combination of escalations that one call can trigger. */
export interface Scenario {
  /** One list for each policy: one in a matrix, and two in a diff. */
  escalations: Escalation[][];
  when: Qualifier[];
}

/** The resources that every call touches, or undefined if they depend on its arguments. */
export function fixedResourceNames(operation: Operation): string[] | undefined {
  if (operation.program || operation.templates.flat().some((part) => typeof part !== "string")) return undefined;
  return orNothing(() => resourceNames(operation, {}));
}

function resourceEscalations({ resources }: Policy, operation: Operation, template: Template): Escalation[] {
  const { resourceBase, recursive } = operation;
  const topic = "resource";
  const names = fixedResourceNames({ ...operation, program: undefined, templates: [template] });
  if (names) {
    const touched = [...resources.touchedBy(names, recursive)];
    return touched.map(({ set }) => ({ topic, text: "", testKey: undefined, set }));
  }
  const { folders, couldMatch } = templateReach(template, resourceBase);
  const templatesKey = JSON.stringify([template, resourceBase]);
  return resources
    .around(folders)
    .filter(({ glob }) => couldMatch(glob))
    .flatMap(({ glob, set }) =>
      (recursive ? ["matches", "holds"] : ["matches"]).map((verb): Escalation => {
        const text = `a resource ${verb} ${quote(glob.source)}`;
        return { topic, text, testKey: `${verb} ${templatesKey} ${glob.source}`, set };
      }),
    );
}

/** A text may touch what it does not name, so it can trigger any `resources` entry. */
function programEscalations({ resources }: Policy, { program }: Operation): Escalation[] {
  if (!program) return [];
  const { possibleFacts, reachesHosts } = program.reader;
  const sets: Partial<Facts>[] = [...possibleFacts, ...(reachesHosts ? [{ destination: "internal" } as const] : [])];
  return [
    ...sets.map((set) => generalised({ topic: "program", text: "", testKey: "program", set })),
    ...resources.all.map(({ glob, set }): Escalation => {
      const text = `the text touches ${quote(glob.source)}`;
      return { topic: "resource", text, testKey: `touches ${glob.source}`, set };
    }),
  ];
}

function destinationEscalations(policy: Policy, operation: Operation, domains: readonly string[]): Escalation[] {
  const { recipients, program } = operation;
  const inText = program?.reader.reachesHosts ? [program.argument] : [];
  if (!recipients && inText.length === 0) return [];
  const paths = JSON.stringify(
    [recipients?.emails ?? [], recipients?.urls ?? [], inText].map((all) => all.map(({ text }) => text).sort()),
  );
  const own = [...policy.internalDomains];
  const outside = domains.filter((domain) => !own.some((one) => `.${domain}`.endsWith(`.${one}`)));
  return ["", ...outside].map((domain) => ({
    topic: "destination",
    text: domain ? `a recipient is in ${quote(domain)}` : "a recipient is external",
    testKey: `destination ${paths} ${domain}`,
    set: { destination: "external" },
  }));
}

/** `domains` holds the internal domains of both policies in a diff, since one may be external to this policy. */
export function findEscalations(
  policy: Policy,
  operation: Operation | undefined,
  domains: readonly string[] = [],
): Escalation[] {
  if (!operation) return [];
  return [
    ...programEscalations(policy, operation),
    ...operation.cases.map(
      ({ when, set }): Escalation => ({
        topic: "condition",
        text: quote(when.source),
        testKey: `case ${when.source}`,
        set,
      }),
    ),
    ...operation.templates.flatMap((template) => resourceEscalations(policy, operation, template)),
    ...destinationEscalations(policy, operation, domains),
  ];
}

/**
 * Describes an escalation by its result instead of its condition or glob, so that tools which differ only in
 * those share a cached result.
 */
function generalised({ topic, testKey, set }: Escalation): Escalation {
  const { effect, reversible, sensitivity, destination, count } = set;
  const facts = [
    effect && `${effect === "execute" ? "an" : "a"} ${effect}`,
    reversible === false && "irreversible",
    sensitivity && `${sensitivity} in sensitivity`,
    destination,
    count && `count as ${countText(count)}`,
  ];
  const cause = topic === "resource" ? "a resource" : topic === "program" ? "its text" : "a case";
  const text =
    topic === "destination" ? "a recipient is external" : `${cause} makes it ${facts.filter(Boolean).join(", ")}`;
  return { topic, text, testKey: testKey && text, set };
}

/** Generalises the escalations that all the policies share. The others keep their details, for a diff to quote. */
export function generaliseShared(byPolicy: readonly Escalation[][]): Escalation[][] {
  const resultsByTest = byPolicy.map((escalations) => {
    const groups = groupBy(escalations, ({ testKey }) => testKey);
    return new Map(groups.map((group) => [group[0].testKey, group.map((one) => generalised(one).text).join()]));
  });
  const isCommon = ({ testKey }: Escalation): boolean =>
    new Set(resultsByTest.map((side) => side.get(testKey))).size === 1;
  return byPolicy.map((escalations) => {
    const described = escalations.map((one) => (isCommon(one) ? generalised(one) : one));
    return uniqueBy(described, (one) => JSON.stringify(one));
  });
}

export function escalatedFacts(stated: Facts, escalations: readonly Escalation[]): Facts {
  const sets = escalations.map(({ set }) => set);
  const withoutScans = sets.filter((_, index) => !escalations[index]?.ifExternal);
  const facts = escalate(stated, withoutScans);
  return facts.destination === "external" ? escalate(stated, sets) : facts;
}

const MILDEST: Facts = { effect: "read", reversible: true, sensitivity: "low", destination: "none", count: 1 };

/** Equal for two sets of escalations that raise the facts in the same way, also when combined with others. */
function resultKey(escalations: readonly Escalation[]): string {
  const { effect, sensitivity, destination, count } = escalatedFacts(MILDEST, escalations);
  const flags = [
    escalations.some(({ set }) => set.reversible === false),
    escalations.some(({ ifExternal }) => ifExternal),
  ];
  return `${effect} ${sensitivity} ${destination} ${count} ${flags}`;
}

/** One scenario for each distinct result, the simplest first. There are few, since each fact has few values. */
export function combineScenarios(byPolicy: readonly (readonly Escalation[])[]): Scenario[] {
  const keyOf = ({ escalations, when }: Scenario): string =>
    `${escalations.map(resultKey)} ${[...new Set(when.map(({ topic }) => topic))].sort()}`;
  const all = byPolicy.flatMap((escalations, side) => escalations.map((one) => ({ one, side })));
  const toScenario = (group: typeof all): Scenario => ({
    escalations: byPolicy.map((_, index) => group.filter(({ side }) => side === index).map(({ one }) => one)),
    when: group[0]?.one.testKey === undefined ? [] : [group[0].one],
  });
  const unconditional = toScenario(all.filter(({ one }) => one.testKey === undefined));
  const conditional = all.filter(({ one }) => one.testKey !== undefined);
  const steps = uniqueBy(groupBy(conditional, ({ one }) => one.testKey).map(toScenario), keyOf);

  const scenarios = new Map([[keyOf(unconditional), unconditional]]);
  // The loop also visits the scenarios that it adds, so it is a breadth-first search.
  for (const { escalations, when } of scenarios.values()) {
    for (const step of steps) {
      const next = {
        escalations: escalations.map((own, side) => [...own, ...(step.escalations[side] ?? [])]),
        when: [...when, ...step.when],
      };
      if (!scenarios.has(keyOf(next))) scenarios.set(keyOf(next), next);
    }
  }
  return [...scenarios.values()];
}
