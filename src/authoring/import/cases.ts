// Guesses a tool's `cases`: the arguments that make a call riskier, such as `force` or `public`.

import { quote } from "../../base/text.js";
import type { OperationDocument } from "../../policy/schema.js";
import { type Guess, rank, type ToolProfile } from "./effect.js";
import { type Field, isText, nounOf } from "./fields.js";
import { inputFields, outputFields } from "./paths.js";
import { holdsCode } from "./programs.js";
import { addressFields, isSecret, urlFields } from "./reach.js";
import { oneOf, singular, wordsOf } from "./words.js";

type Case = NonNullable<OperationDocument["cases"]>[number];
type Risk = [set: Case["set"], why: string];

const DELETES: Risk = [{ effect: "delete", reversible: false }, "seems to delete"];
const DISCARDS: Risk = [{ effect: "delete", reversible: false, count: "unbounded" }, "may discard any amount of work"];
const WIDENS: Risk = [{ count: "unbounded" }, "may reach more than the call names"];
const WRITES: Risk = [{ effect: "write", reversible: false }, "makes it more than a read"];
const GOES_OUT: Risk = [{ destination: "external" }, "may reach other people"];
const RUNS: Risk = [{ effect: "execute" }, "seems to hold code"];
const RUNS_ANY: Risk = [{ effect: "execute" }, "can make it any request"];
const REVEALS: Risk = [{ sensitivity: "high" }, "can ask for secrets"];

/** What a flag's name, or an argument's value, says about a call that changes something. */
const RISKY_WORDS: [(word: string) => boolean, Risk][] = [
  [oneOf("force hard permanent permanently overwrite"), DISCARDS],
  [
    oneOf("delete deleted remove removed drop purge destroy prune truncate wipe archive archived trash trashed"),
    DELETES,
  ],
  [oneOf("all recursive recursively cascade multi many mirror"), WIDENS],
  [oneOf("public anyone everyone publish published notify send share"), GOES_OUT],
];
/** A flag such as `skip_delete` does the opposite of its verb, and `include_deleted` only selects. */
const isQualifier = oneOf("no not skip keep prevent include exclude show only dry disable");
const isCommand = oneOf("mark clear delete purge send publish save write update");
const isFilter = oneOf("filter where query pattern glob prefix criteria condition selector jql");
const isReserved = oneOf(
  "true false null in as break const continue else for function if import let loop package namespace return var void while",
);

/** CEL that reads a member of an object, and CEL that tests for it. An odd key is quoted, so it cannot inject code. */
export function member(holder: string, key: string): { value: string; present: string } {
  if (/^[a-z_]\w*$/i.test(key) && !isReserved(key))
    return { value: `${holder}.${key}`, present: `has(${holder}.${key})` };
  return { value: `${holder}[${JSON.stringify(key)}]`, present: `${JSON.stringify(key)} in ${holder}` };
}

function anyElement(list: string, test: (element: string) => string): string {
  return `type(${list}) == list && ${list}.exists(e, ${test("e")})`;
}

/** CEL that holds when a call gives the field and, with `test`, when its value passes that too. */
function whenGiven(field: Field, test?: (value: string) => string): string {
  const within = (holder: string): string => {
    const { value, present } = member(holder, field.key);
    return test ? `${present} && ${test(value)}` : present;
  };
  const { parent } = field;
  if (!parent) return within("arguments");
  return whenGiven(parent, (value) => {
    const holds = (object: string): string => `type(${object}) == map && ${within(object)}`;
    return parent.types.has("array") ? anyElement(value, holds) : holds(value);
  });
}

/** CEL that holds when the field has one of these values, or is left out and has one by default. */
function whenAmong(field: Field, values: readonly unknown[]): string {
  // A tool may read "false" or 0 as either value, so anything but the opposite boolean counts.
  const given = whenGiven(field, (value) =>
    typeof values[0] === "boolean" ? `${value} != ${!values[0]}` : `${value} in ${JSON.stringify(values)}`,
  );
  return !field.parent && values.includes(field.default) ? `!(${whenGiven(field)}) || ${given}` : given;
}

type Found = [when: string, Risk];

function readCases(field: Field, profile: ToolProfile): Found[] {
  const { name, words, types, choices } = field;
  if (field.parent) return [];
  if (types.has("boolean")) {
    // On a read, `archived` is a filter and `add_line_numbers` shapes the result, but `mark_read` is a command.
    if (isCommand(words[0])) return [[whenAmong(field, [true]), WRITES]];
    if (field.name === "is_url") return [[whenAmong(field, [true]), GOES_OUT]];
    const reveals = words.some(oneOf("reveal decrypt decrypted decryption unmask")) || isSecret(nounOf(field));
    return reveals && !words.some(oneOf("no hide mask redact")) ? [[whenAmong(field, [true]), REVEALS]] : [];
  }
  if (name === "pipeline" && types.has("array")) {
    const stores = (stage: string): string => `type(${stage}) == map && ("$out" in ${stage} || "$merge" in ${stage})`;
    return [[whenGiven(field, (list) => anyElement(list, stores)), WRITES]];
  }
  if (name === "method" && choices.length === 0 && urlFields(profile).length > 0)
    return [[whenGiven(field, (value) => `${value} != "GET"`), RUNS_ANY]];
  const secrets = choices.filter((choice) => isSecret(singular(wordsOf(choice).at(-1) ?? "")));
  if (secrets.length > 0) return [[whenAmong(field, secrets), REVEALS]];
  // A tool that reads any kind of resource reads secrets too.
  return choices.length === 0 && isText(field) && /^(?:kind|resource_type|resource_kind)$/.test(name)
    ? [[whenGiven(field, (value) => `string(${value}).lowerAscii().contains("secret")`), REVEALS]]
    : [];
}

function changeCases(field: Field, { effect, words: toolWords }: ToolProfile): Found[] {
  const { words, types, choices, parent } = field;
  if (parent && (parent.parent || isFilter(nounOf(parent)))) return [];
  if (types.has("boolean")) {
    if (words.some(isQualifier)) return [];
    if (field.name === "private")
      return [[whenAmong({ ...field, default: field.default ?? false }, [false]), GOES_OUT]];
    const risk = RISKY_WORDS.find(([test]) => words.some(test))?.[1];
    return risk ? [[whenAmong(field, [true]), risk]] : [];
  }
  if (choices.length > 0) {
    return RISKY_WORDS.flatMap(([test, risk]): Found[] => {
      const values = choices.filter((choice) => test(wordsOf(choice)[0] ?? ""));
      return values.length > 0 ? [[whenAmong(field, values), risk]] : [];
    });
  }
  const selects = !parent && effect !== "send" && isFilter(nounOf(field)) && !toolWords.some(oneOf("create add"));
  return selects ? [[whenGiven(field), WIDENS]] : [];
}

/** Whether a case would leave the facts as they are. */
function raisesNothing({ effect, reversible, sensitivity, destination, count }: Case["set"], facts: OperationDocument) {
  const own = facts.effect ?? "read";
  return (
    (!effect || rank(effect) <= rank(own)) &&
    (reversible !== false || !(own === "read" || facts.reversible)) &&
    // A sensitive call that goes out is denied, so the guess would forbid an ordinary one.
    (!sensitivity || facts.sensitivity === sensitivity || facts.destination !== undefined) &&
    (!destination || facts.destination === destination || typeof facts.destination === "object") &&
    (!count || facts.count === count)
  );
}

/** The arguments that make a call riskier than `facts` say. */
export function guessCases(profile: ToolProfile, facts: OperationDocument): Guess<Case>[] {
  const { fields, effect, words, description } = profile;
  const invites = effect === "read" || words.includes("draft") ? [] : addressFields(profile);
  const addresses = new Set([...urlFields(profile), ...invites]);
  const outputs = new Set(effect === "read" ? outputFields(profile) : []);
  function casesOf(field: Field): Found[] {
    if (outputs.has(field)) return [[whenGiven(field), WRITES]];
    if (addresses.has(field)) return [[whenGiven(field, (value) => `${value} != "" && ${value} != []`), GOES_OUT]];
    if (!field.parent && holdsCode(field, description)) return facts.effect ? [[whenGiven(field), RUNS]] : [];
    // Every call that runs code is asked about anyway.
    if (effect === "execute") return [];
    if (effect === "read") return readCases(field, profile);
    // A small change has too few targets to vouch for what such an argument makes of it.
    const unaimed = facts.reversible ? WIDENS[0] : {};
    return changeCases(field, profile).map(([when, [set, why]]) => [when, [{ ...set, ...unaimed }, why]]);
  }
  return fields.flatMap((field) =>
    casesOf(field)
      .filter(([, [set]]) => !raisesNothing(set, facts))
      .map(([when, [set, why]]) => ({ value: { when, set }, why: `${quote(field.path ?? field.key)} ${why}` })),
  );
}

/** A relative path whose start is not known could lead into any labelled folder, so a read of it counts as sensitive. */
export function relativePathCases(profile: ToolProfile): Guess<Case>[] {
  const isRelative = (path: string): string => `!string(${path}).matches("^([A-Za-z]+:)?[/\\\\\\\\]")`;
  return inputFields(profile).map((field) => {
    const when = whenGiven(field, (value) =>
      field.types.has("array") ? anyElement(value, isRelative) : isRelative(value),
    );
    const why = "a relative path may be in any folder; give `resource_base` in place of this case";
    return { value: { when, set: { sensitivity: "high" } }, why };
  });
}
