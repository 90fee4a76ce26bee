// Guesses a tool's `effect` and `reversible` from its name, description, arguments and annotations.
import { quote } from "../../base/text.js";
import { EFFECTS, type Effect } from "../../engine/facts.js";
import type { CatalogTool } from "./catalog.js";
import { type Field, nounOf } from "./fields.js";
import { mayLackVerb, oneOf, startsAsRead, type Verb, verbOf, verbsInName, verbsInProse, wordsOf } from "./words.js";

/** A guessed value for a key of a tool's entry, with the reason for it. */
export interface Guess<Value = unknown> {
  value: Value;
  why: string;
  /** The evidence is missing or conflicting. */
  unsure?: boolean;
}

export interface EffectGuess extends Guess<Effect> {
  /** Whether the verb only adds something. Undefined where it does not say. */
  reversible?: boolean;
  /** The word that gave the effect. */
  verb?: string;
}

/** What is known of a tool, or of one of its operations, once its effect is guessed. */
export interface ToolProfile {
  /** The words of the tool's name in the singular, followed by those of the operation's. */
  words: string[];
  description: string;
  fields: Field[];
  effect: Effect;
}

const isDoubtful = oneOf("return provide capture snapshot ping verify export");
const isSearching = oneOf("search query");
/** Verbs that may or may not change something, so that a read-only hint settles it. */
const mayOnlyRead = oneOf("open generate link download resolve log record type run execute call start trigger");

export function rank(effect: Effect): number {
  return EFFECTS.indexOf(effect);
}

function riskiest(verbs: readonly Verb[], source: string): EffectGuess | undefined {
  const risk = ({ effect, reversible }: Verb): number =>
    rank(effect) * 3 + (reversible ? 0 : reversible === false ? 2 : 1);
  const [verb] = verbs.toSorted((one, other) => risk(other) - risk(one));
  return (
    verb && {
      value: verb.effect,
      reversible: verb.reversible,
      verb: verb.word,
      why: `${source} says ${quote(verb.word)}`,
    }
  );
}

/** What the words of a tool's or an operation's name say. */
export function effectInName(words: readonly string[], source = "the name"): EffectGuess | undefined {
  return riskiest(verbsInName(words), source);
}

/** `return_order`, `capture_payment` and `check_out` change something, though their verbs often read. */
function onlySoundsLikeRead(words: readonly string[]): boolean {
  const [verb, next] = words.slice(words.findIndex(verbOf));
  if (verb === "check") return next === "in" || next === "out";
  return isDoubtful(verb) && next !== undefined && verbOf(next)?.effect !== "read";
}

/** A description that names what comes back, as "Latest price of a stock" does. */
const NAMES_RESULT =
  /^\s*(?:the )?(?:(?:latest|current|recent|detailed|historical|basic)\b|(?:information|details|summary|overview|metadata|statistics) (?:about|of|on|for)\b)/i;
const SAYS_SHOWS = /^\s*(?:shows?|displays?|returns)\b/i;
const isLog = oneOf("log logs type record records");
const isReckoning = oneOf("convert translate resolve ask");
const isReckoned = oneOf("time timezone date unit units text language id name address domain hostname question");

/** The word that shows that a tool with no clear verb only works something out. */
function answerIn(words: readonly string[], description: string): string | undefined {
  const verbs = words.filter((word) => verbOf(word));
  if (verbs.every((word) => verbOf(word)?.effect === "read")) {
    const said = NAMES_RESULT.exec(description)?.[0].trim();
    if (said) return said;
  }
  // In `git_log`, which shows one, the last word is a noun.
  if (verbs.length === 1 && verbs[0] === words.at(-1) && isLog(verbs[0]) && SAYS_SHOWS.test(description))
    return verbs[0];
  const reckons = words.find(isReckoning);
  // `resolve_library_id` looks one up, but `resolve_incident_by_id` and `convert_lead` change something.
  const isPlain = verbs.every(isReckoning) && !words.some(oneOf("by to"));
  return isPlain && isReckoned(words.at(-1)) ? reckons : undefined;
}

function effectInText({ name, description, readOnly }: CatalogTool): EffectGuess | undefined {
  const words = wordsOf(name);
  const named = effectInName(words);
  const verbs = verbsInProse(description);
  // `workflow_run` may hold no verb at all.
  const vague = verbsInName(words).every(({ weak }) => weak);
  // "Run a query" and "Manage" say less than a clear name or a read-only hint does.
  const telling = vague && !readOnly ? verbs : verbs.filter(({ effect }) => effect !== "execute");
  const described = riskiest(telling, "the description");

  if (!readOnly && named?.value === "read" && onlySoundsLikeRead(words)) return undefined;
  const onlyAnswers = telling.every(({ effect, word }) => effect === "read" || words.includes(word));
  const answer =
    onlyAnswers &&
    verbsInName(words).every(({ weak, word }) => weak || word === "resolve") &&
    answerIn(words, description);
  if (answer) return { value: "read", why: `${quote(answer)} suggests that it only gives an answer` };
  if (!named || (named.value === "read" && !readOnly && mayLackVerb(words))) return described;
  // In `get_send_settings` the later verb is part of a noun, and in `post_search`, `post` is the HTTP method.
  const isRead = startsAsRead(words) || (vague && readOnly) || (words.at(-2) === "post" && isSearching(words.at(-1)));
  // `pod_log` ends in a noun if its description starts with a plain "Get".
  const endsInNoun = vague && !verbOf(words[0]) && verbs[0]?.weak === false;
  if (described?.value === "read" && (isRead || endsInNoun)) return described;
  const mayRead = ({ word, effect, weak }: Verb): boolean =>
    effect === "read" || (mayOnlyRead(word) && (weak || word === "resolve"));
  if (readOnly && [...verbsInName(words), ...telling].every(mayRead))
    return named.value === "read" ? named : { value: "read", why: "its words leave it open" };
  if (!described || rank(described.value) <= rank(named.value)) return named;
  return { ...described, why: `${named.why}, but ${described.why}`, unsure: true };
}

/** What a tool does, by its words and annotations. An annotation never lowers what the words plainly say. */
export function guessEffect(tool: CatalogTool, fields: readonly Field[], maySave: boolean): EffectGuess {
  const { name, readOnly, destructive } = tool;
  const guess = effectInText(tool);
  if (!guess) {
    return readOnly && !destructive
      ? { value: "read", why: "only the server's read-only hint says so", unsure: true }
      : { value: "execute", why: "nothing says what it does", unsure: true };
  }
  // With no path to save it to, a download only returns what it gets.
  const takesPlace = fields.some((field) =>
    /^(?:path|dir|directory|folder|file|filename|dest|destination|to)$/.test(nounOf(field)),
  );
  if (guess.verb === "download" && readOnly === undefined && !destructive && !takesPlace)
    return { value: "read", why: guess.why };
  if (guess.value !== "read")
    return readOnly ? { ...guess, why: `${guess.why}, though the server marks it read-only`, unsure: true } : guess;
  if (readOnly) return { ...guess, why: `${guess.why}, and the server marks it read-only` };
  // Servers made from an HTTP API mark every POST as destructive, even a search that returns pages of results.
  const isPaged = wordsOf(name).some(isSearching) && fields.some((field) => /^(?:cursor|offset)$/.test(nounOf(field)));
  // To open a page changes the browser, but the rules already ask about its address.
  const opensPage = guess.verb === "navigate" && fields.some((field) => nounOf(field) === "url");
  // An optional file to save to explains why it is not read-only, and a case covers that.
  if (((readOnly === undefined || maySave) && !destructive) || isPaged || opensPage) return guess;
  return { value: "write", reversible: false, why: `${guess.why}, but the server says that it writes`, unsure: true };
}

/** Only these are taken to be easy to put right. A list of what is not would miss most of an unknown server's nouns. */
const isEveryday = oneOf(
  `file directory folder mkdir note notebook draft task todo reminder event memory entity relation observation thought
   record row document item entry contact calendar list label tag bookmark favorite section branch commit notification
   resize hover scroll tab remember`,
);

const isFiller = oneOf("a an to in on from for as by id sub multiple batch");

export function guessReversible(guess: EffectGuess, { words }: ToolProfile, destructive?: boolean): Guess<boolean> {
  if (destructive) return { value: false, why: "the server marks it destructive" };
  const isMild = guess.value === "write" && (guess.reversible ?? destructive === false);
  // A `dns_record` is no everyday record. The first word may be the server's name, unless it is the verb.
  const nouns = words.slice(1).filter((word) => !(verbOf(word) || isFiller(word)));
  return isMild && words.some(isEveryday) && nouns.every(isEveryday)
    ? { value: true, why: "it is an everyday change that loses nothing" }
    : { value: false, why: "nothing shows that it is easy to undo" };
}
