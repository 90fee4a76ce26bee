// Puts the guesses about one tool together as its entry in a policy.

import { canonicalJson, type Json } from "../../base/json.js";
import { type DocumentPath, quote } from "../../base/text.js";
import { guessCases, member, relativePathCases } from "./cases.js";
import type { Catalog, CatalogTool } from "./catalog.js";
import {
  type EffectGuess,
  effectInName,
  type Guess,
  guessEffect,
  guessReversible,
  rank,
  type ToolProfile,
} from "./effect.js";
import { type Field, fieldsOf, isText, withAncestors } from "./fields.js";
import { guessRecursive, guessResource, hasLocalPaths, inputFields, outputFields } from "./paths.js";
import { guessProgram, whyRunsCode } from "./programs.js";
import { guessDestination, isSecret, targetFields, urlFields } from "./reach.js";
import { mayLackVerb, oneOf, singular, startsAsRead, verbOf, verbsInName, wordsOf } from "./words.js";

/** The guesses for one tool, in output order. `at` is the path of each within the tool's entry. */
export type EntryGuesses = (Guess & { at: DocumentPath })[];

/** The operation of a call whose value the draft does not know. */
const OTHER = "(other)";
const ID_FIELDS = ["id", "id_", "_id", "uuid"];

const isPrivate = oneOf("variable ssn passport payroll salary patient medical");
const SENSITIVE_TEXT =
  /\b(?:(?:api|access|private|ssh|signing|encryption)[ _-]keys?|(?:env|environment|ci\/cd) var(?:iable)?s?|(?:access|auth|api|refresh) tokens?|secrets?|passwords?|credentials?|cookies|connection strings?|passport|credit card)\b/i;
/** Examples in quotes, and what a tool needs in order to work. */
const ASIDES = /"[^"]*"|\b(?:requires?|needs?|accessible with|authenticated with)\b[^.]*/gi;
const READS_CONTENTS = /\b(?:grep|ripgrep|lines|(?:in|inside|within) files|file contents?)\b/i;
const isBulk = oneOf("all many every empty clear truncate flush purge prune clean cleanup");
const isContainer = oneOf("database db collection table bucket repository repo namespace cluster workspace project");

function guessSensitivity(profile: ToolProfile): Guess | undefined {
  const { words, description } = profile;
  if (hasLocalPaths(profile) && guessRecursive(profile) && READS_CONTENTS.test(`${words.join(" ")} ${description}`))
    return { value: "high", why: "it may return lines of any file, a secret one too" };
  const said = `${words.join(" ")}. ${description.trim().slice(0, 200).replace(ASIDES, "")}`;
  const found = words.find((word) => isSecret(word) || isPrivate(word)) ?? SENSITIVE_TEXT.exec(said)?.[0];
  return found ? { value: "high", why: `it speaks of ${quote(found)}` } : undefined;
}

/** A change is unbounded if its targets do not limit it, so that naming them is not enough. */
function guessCount({ words, effect }: ToolProfile, targets: readonly Field[]): Guess | undefined {
  const word = words.find(isBulk) ?? (effect === "delete" ? words.slice(-1).find(isContainer) : undefined);
  if (word) return { value: "unbounded", why: `${quote(word)} suggests any number of items` };
  return effect === "delete" && !targets.some((field) => withAncestors(field).every(({ required }) => required))
    ? { value: "unbounded", why: "a call need not name what it deletes" }
    : undefined;
}

interface Subject {
  tool: CatalogTool;
  fields: Field[];
  folders: readonly string[];
  /** The argument and the value that select this operation. */
  operation?: [Field, string];
}

function guessFacts(stated: EffectGuess, { tool, fields, folders, operation }: Subject): EntryGuesses {
  const words = wordsOf(`${tool.name} ${operation?.[1] ?? ""}`).map(singular);
  const asStated = { words, description: tool.description, fields, effect: stated.value };
  const runs = stated.value !== "execute" && whyRunsCode(asStated);
  const guess: EffectGuess = runs ? { value: "execute", why: runs } : stated;
  const effect = guess.value;
  const profile = { ...asStated, effect };
  const program = effect === "execute" && !operation ? guessProgram(tool, fields) : undefined;
  const key = program && "key" in program ? program.key : undefined;

  const reversible =
    effect === "write" || effect === "delete" ? guessReversible(guess, profile, tool.destructive) : undefined;
  const destination = key ? undefined : guessDestination(profile);
  const targets = targetFields(profile, !reversible?.value || destination !== undefined);
  const count = (effect === "write" || effect === "delete") && guessCount(profile, targets);
  // A yes to one of a tool's operations must not cover its delete.
  if (operation && effect === "delete") targets.push(operation[0]);
  const goesNowhere = effect === "read" && urlFields(profile).length === 0;
  const isLocal = hasLocalPaths(profile);
  // A file or a page may hold JSON of a stranger's making, and any id in it.
  const givesIds = effect === "read" ? goesNowhere && inputFields(profile).length === 0 : reversible?.value;
  const advised = program && "advice" in program ? { ...guess, why: `${guess.why}; ${program.advice}` } : guess;

  const facts = Object.entries({
    [key ?? "effect"]: key ? program : advised,
    reversible,
    sensitivity: goesNowhere && guessSensitivity(profile),
    count,
    destination,
    targets: (effect !== "read" || targets.length > 0) && {
      value: targets.map(({ path }) => path),
      why: targets.length > 0 ? "these aim it" : "only a link can aim it",
    },
    trusts: givesIds && { value: ID_FIELDS, why: "the server makes its own ids" },
    resource: guessResource(profile),
    resource_base: isLocal && folders[0] !== undefined && { value: folders[0], why: "the server is given this folder" },
    recursive: guessRecursive(profile),
  }).flatMap(([name, found]) => {
    const { value, why, unsure } = (found || {}) as Guess;
    return found ? [{ at: [name], value, why, unsure }] : [];
  });
  const cases = [
    ...guessCases(profile, Object.fromEntries(facts.map(({ at, value }) => [at[0], value]))),
    ...(goesNowhere && isLocal && folders.length !== 1 ? relativePathCases(profile) : []),
  ];
  return [...facts, ...cases.map((found, index) => ({ ...found, at: ["cases", index] }))];
}

const MAX_OPERATIONS = 200;

const namesOperation = oneOf(
  "action operation op method command subcommand sub_command verb http_method action_type operation_type",
);
const mayNameOperation = oneOf("type mode kind task");

interface OperationChoice {
  field: Field;
  /** Empty if the values are not known, or too many. */
  effects: Map<string, EffectGuess>;
}

/** With no `enum`, the values are often listed in the description. */
function offeredValues({ choices, description }: Field): string[] {
  if (choices.length > 0) return choices;
  const listed = [...description.matchAll(/^[ \t]*[-*][ \t]+['"`]?([a-z][\w-]*)['"`]?[ \t]*[-:–—]/gim)];
  const quoted = [...description.matchAll(/['"`]([a-z][\w-]*)['"`]/gi)];
  const values = new Set((listed.length > 1 ? listed : quoted).map(([, value = ""]) => value));
  return values.size > 1 ? [...values] : [];
}

function picksOperation(field: Field, tool: CatalogTool, { value: effect }: EffectGuess): boolean {
  if (field.parent || !isText(field)) return false;
  const values = offeredValues(field);
  const effects = values.flatMap((value) => verbOf(wordsOf(value)[0])?.effect ?? []);
  if (effect === "read") {
    // The `action` of `list_events` selects what it returns. A real choice would offer the read itself.
    const isFilter = !field.required && startsAsRead(wordsOf(tool.name)) && !effects.includes("read");
    if (isFilter || /\bfilter/i.test(field.description)) return false;
    if (values.length === 0) return field.required && field.name.endsWith("method");
  }
  if (namesOperation(field.name)) return field.required || effects.length > 0;
  return mayNameOperation(field.name) && field.choices.length > 0 && effects.length * 2 > values.length;
}

function effectOfValue(value: string, field: Field, tool: CatalogTool, toolEffect: EffectGuess): EffectGuess {
  const words = wordsOf(value);
  const own = effectInName(tool.readOnly && startsAsRead(words) ? words.slice(0, 1) : words, "its name");
  const inherited = { ...toolEffect, why: `as the whole tool: ${toolEffect.why}` };
  if (!own || (own.value === "read" && mayLackVerb(words)) || (tool.readOnly && words[0] === "download"))
    return inherited;
  // `delete_rows` deletes whatever its `method` is, and a `mode` cannot make a tool safer than its name says.
  const isBound = verbsInName(wordsOf(tool.name)).some(
    ({ weak, effect }) => !weak && (rank(effect) > rank("write") || !namesOperation(field.name)),
  );
  return isBound && rank(toolEffect.value) > rank(own.value) ? inherited : own;
}

/** Finds the argument, such as `action`, that selects what a tool does, and guesses what each of its values does. */
function guessChoice(
  tool: CatalogTool,
  fields: readonly Field[],
  toolEffect: EffectGuess,
): OperationChoice | undefined {
  const candidates = fields.filter((field) => picksOperation(field, tool, toolEffect));
  const field = candidates.find(({ name }) => namesOperation(name)) ?? candidates[0];
  if (!field) return undefined;
  const values = offeredValues(field).filter((value) => value !== "__proto__");
  if (values.length > MAX_OPERATIONS || !field.path) return { field, effects: new Map() };
  const effects = new Map(values.map((value) => [value, effectOfValue(value, field, tool, toolEffect)]));
  // If the server says that the tool writes, one of its operations must.
  const saysWrites = toolEffect.value !== "read" && (tool.readOnly === false || tool.destructive);
  return saysWrites && values.length > 0 && [...effects.values()].every(({ value }) => value === "read")
    ? undefined
    : { field, effects };
}

function unknownOperation({ key }: Field): EffectGuess {
  return { value: "execute", why: `${quote(key)} picks what it does, and this value is not known`, unsure: true };
}

function guessOperations({ field, effects }: OperationChoice, subject: Subject): EntryGuesses {
  const isClosed = field.choices.length > 0 && (field.required || effects.has(String(field.default)));
  const all = isClosed ? effects : new Map([...effects, [OTHER, unknownOperation(field)]]);
  // A destructive tool's hint is about its delete, if it has one, and not about its other operations.
  const deletes = [...effects.values()].some(({ value }) => value === "delete");
  const tool = deletes ? { ...subject.tool, destructive: undefined } : subject.tool;
  const fields = subject.fields.filter((other) => other !== field && other.parent !== field);
  const entries = [...all].map(([name, guess]): [string, EntryGuesses] => [
    name,
    guessFacts(guess, { ...subject, tool, fields, operation: [field, name] }),
  ]);

  // What all operations have in common is written once, on the tool.
  const identity = ({ at, value }: EntryGuesses[number]): string => canonicalJson([at, value] as Json);
  const held = entries.map(([, entry]) => new Set(entry.map(identity)));
  const common = (entries[0]?.[1] ?? []).filter((guess) => held.every((set) => set.has(identity(guess))));
  if (held.every(({ size }) => size === common.length)) return common;
  const shared = common.filter(({ at }) => at.length === 1 && at[0] !== "effect" && at[0] !== "reversible");
  const own = entries.flatMap(([name, entry]) =>
    entry
      .filter(({ at }) => !shared.some((guess) => guess.at[0] === at[0]))
      .map((guess) => ({ ...guess, at: ["operations", name, ...guess.at] })),
  );

  const { value, present } = member("arguments", field.key);
  const listed =
    field.choices.length > 0 ? value : `(${value} in ${JSON.stringify([...effects.keys()])} ? ${value} : "${OTHER}")`;
  const absent = JSON.stringify(effects.has(String(field.default)) ? field.default : OTHER);
  const selector = isClosed && field.required ? field.path : { cel: `${present} ? ${listed} : ${absent}` };
  return [{ at: ["operation"], value: selector, why: `${quote(field.key)} picks what it does` }, ...shared, ...own];
}

/** Returns the function that guesses what each of a server's tools does, from nothing but what the server says. */
export function entryGuesser({ tools, folders = [] }: Catalog): (tool: CatalogTool) => EntryGuesses {
  // Some libraries mark every tool as destructive unless its author says otherwise, and such a hint says nothing.
  const listed = [...tools.values()].filter(({ isMethod }) => !isMethod);
  const hintsAreDefaults =
    listed.length > 3 && listed.every(({ readOnly, destructive }) => readOnly === false && destructive);

  return (given) => {
    const tool = hintsAreDefaults ? { ...given, readOnly: undefined, destructive: undefined } : given;
    const { fields, complete } = fieldsOf(tool.schema);
    if (!complete)
      return [{ at: ["effect"], value: "execute", why: "its schema is too tangled to read", unsure: true }];
    const asRead = { words: wordsOf(tool.name), description: tool.description, fields, effect: "read" } as const;
    const effect = guessEffect(tool, fields, outputFields(asRead).length > 0);
    const choice = guessChoice(tool, fields, effect);
    const subject = { tool, fields, folders };
    if (choice?.effects.size) return guessOperations(choice, subject);
    return guessFacts(choice ? unknownOperation(choice.field) : effect, subject);
  };
}
