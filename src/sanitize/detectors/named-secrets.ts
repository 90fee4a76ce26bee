// Finds the value of a key or variable whose name says that it is secret, and tells it from code and placeholders.
import { LRUCache } from "lru-cache";
import { matchEnd } from "../../base/json-text.js";
import type { Span } from "../../base/spans.js";
import { eachMatch, type Found, type Labels, matchAt } from "./detector.js";

const { raw } = String;

/**
 * How much a name says. A `password` is chosen by a person, and may be any word. A `key` is surely secret, but is no
 * single short word. A `doubtful` name, such as a parser's `token`, counts only if its value looks generated.
 */
type Kind = "password" | "key" | "doubtful";

const HINT = /pass|pwd|psk|secret|token|key|auth|credential|cookie|bearer/gi;
const WORD_BREAK = /[^A-Za-z\d]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)/g;
/** Words after which a name still means the secret itself, unlike `token_url` or `password_hash`. */
const QUALIFIERS =
  /(?: (?:\d+|v|b|base|hex|value|string|str|raw|plain|text|plaintext|old|new|current|previous|primary|secondary|confirm|confirmation|prod|production|dev|staging|live|test|local))+$/;
const KINDS: [words: RegExp, kind: Kind | undefined][] = [
  [/^(?:is|has|use|show|hide|with|no|need|needs|require|requires|allow|enable|skip|forgot|existing) /, undefined],
  [
    /(?:password|passwd|pass ?phrase|passcode)s?$|^(?:wpa )?psk$|^(?:.* )?(?:db|smtp|mail|ftp|admin|root|user|redis|mysql|pg|auth|ssh|key|store|require) ?(?:pass|pwd)$/,
    "password",
  ],
  [
    /(?:^| )(?:page|paging|pagination|next|prev|previous|cursor|continuation|continue|sync|delta|resume|start|starting|scroll|idempotency|request|client|cancel|cancellation|progress|change|lock|design) ?token$/,
    undefined,
  ],
  [
    /secret$|(?:api|access|auth|refresh|bearer|session|id|bot|private|secret|security|oauth|admin|service) ?token$/,
    "key",
  ],
  [
    /(?:api|access|secret|private|signing|encryption|master|auth|account|subscription|license|hmac|jwt|admin|role) ?keys?$/,
    "key",
  ],
  [
    /(?:^| )(?:public|pub|publishable|site|cache|primary|foreign|partition|sort|row|object|idempotency|storage|gpg|host|routing|s 3|project|dedup) key$/,
    undefined,
  ],
  [
    /tokens?$|secrets$|credentials?$|(?:^| )(?:pass|pwd|auth|authorization)$|(?:app|client|session|shared|ssh|deploy|webhook) key$/,
    "doubtful",
  ],
];
const ENVIRONMENT_NAME = /^[A-Z][A-Z\d_]*$/;

function workOutKind(name: string): Kind | undefined {
  const words = name.replace(WORD_BREAK, " ").trim().toLowerCase().replace(QUALIFIERS, "");
  const known = KINDS.find(([expression]) => expression.test(words));
  if (!ENVIRONMENT_NAME.test(name)) return known?.[1];
  if (!known) return words.endsWith(" key") ? "doubtful" : undefined;
  return known[1] === "doubtful" && / (?:pass|pwd)$/.test(words) ? "password" : known[1];
}

/** Names repeat, in one text and from one to the next. */
const kinds = new LRUCache<string, Kind | false>({ max: 2000 });

function secretKind(name: string): Kind | undefined {
  if (name.length > 100) return undefined;
  const known = kinds.get(name);
  if (known !== undefined) return known || undefined;
  const kind = workOutKind(name);
  // A copy, since a slice would keep the whole of its text in memory.
  kinds.set(Buffer.from(name).toString(), kind ?? false);
  return kind;
}

const PLACEHOLDER = new RegExp(
  [
    raw`^\$(?:[{(]|[A-Z_][A-Z\d_]*$|[a-zA-Z_][a-zA-Z_.:]*$|\d$)|\$\{|\{\{|#\{|<%|^%(?:\w+%|\(\w+\)s)$|^%[sv]\b|^\{[\w.[\]]*\}$`,
    raw`^<.*>$|^\[.*\]$|^\(.*\)$|^__\w+__$|^@\w+@$|^!(?:[a-z]+|Ref|Sub|GetAtt)$|^[*&][a-z_-]+$`,
    raw`\*{3}|\.{3}|[…•]|^[^A-Za-z\d\u0080-\uffff]*$|^(?:\w{1,8}[_-]){0,3}[xX][xX-]{2,}$|^(?:op|vault|arn|env|file|ssm):`,
  ].join("|"),
);
const NO_VALUE =
  /^(?:true|false|yes|no|on|off|null|nil|none|undefined|empty|unset|n\/a|0x[\da-f]{1,8}|0x[\da-f]{40}|ok|set|enabled|disabled|invalid|incorrect|wrong|missing|expired|changed|updated|"?-----BEGIN|required|optional|string|str|text|number|int|bool|boolean|bytes|object|any|unknown|never|void|hidden|masked|redacted|filtered|include|omit|same-origin|read|write|inherit|todo|tbd|fixme|test|example|sample|dummy|fake|foo|bar|baz)$/i;
const PLACEHOLDER_WORDS =
  /^(?:.*[ _.-])?(?:your|insert|enter|replace|change[ _-]?(?:me|this)|placeholder|example|dummy|redacted)|[ _-]here$/i;
const PLAIN_WORDS = /^[A-Za-z _.-]+$/;

export function isPlaceholder(value: string): boolean {
  const head = value.slice(0, 200);
  return PLACEHOLDER.test(head) || NO_VALUE.test(head) || (PLAIN_WORDS.test(head) && PLACEHOLDER_WORDS.test(head));
}

const PIECES = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g;

/** Whether it looks drawn at random: it falls into short runs of letters and digits, where a name has whole words. */
export function looksGenerated(value: string): boolean {
  if (value.length < 12 || /\s/.test(value)) return false;
  const head = value.slice(0, 64);
  const pieces = head.match(PIECES) ?? [];
  const hasDigit = /\d/.test(head);
  if (pieces.length >= 4 && head.length / pieces.length < (hasDigit ? 4.2 : 2.8)) return true;
  return hasDigit && /[A-Za-z]/.test(head) && /\d{6}|[a-z]{16}|[A-Z]{16}/.test(head);
}

const LOCATION =
  /^(?:[a-z+]{2,20}:\/\/|(?:~|\.{1,2})\/|[A-Za-z]:\\)|^(?:\/[a-z_.][\w.-]{0,23})+\/?$|\.(?:pem|key|crt|json|txt|ya?ml|[cm]?[jt]s)$/;
const VERSION = /^(?:[~^]|[<>]=?) ?\d+(?:\.[\dx]+)*|^\d+\.\d+(?:\.[\dx]+)+(?:-[\w.]+)?$|^(?:workspace|npm):/;
const SENTENCE =
  /^\p{Lu}|[.:?] *$|^\s|\s$|(?:^| )(?:an?|the|is|are|be|to|of|for|or|and|not|must|your|in|if|password|token|key|secret|required|invalid)(?: |$)/u;
const NAMES_A_SECRET = /(?:password|passwd|pass|pwd|secret|token|key|credentials?)$/i;
const VARIABLE_NAME = /^[A-Z]+(?:_[A-Z]+)+$|^[Xx]-[A-Za-z-]+$/;

const CLASS_NAME = /^_?[A-Z][A-Za-z\d]*PrivateKey$/;

function onlyLetters(text: string): string {
  return text.replace(/[^A-Za-z]/g, "").toLowerCase();
}

/** Whether a value has the form that its name calls for. `head` is its start. */
function fitsName(name: string, kind: Kind, value: string, head: string, isSetting: boolean): boolean {
  if (looksGenerated(value) && !CLASS_NAME.test(head)) return true;
  if (kind === "doubtful" && /^(?:pass|pwd)$/i.test(name)) return /^(?=.*\d)(?=.*[A-Za-z])\S{6,}$/.test(head);
  if (kind === "doubtful") return isSetting && /_TOKEN$/.test(name) && value.length >= 8 && !/\s|^\d+$/.test(head);
  if (/\s/.test(head)) return (kind === "password" || isSetting) && !(isSetting ? /[.:?]$/ : SENTENCE).test(head);
  if (!/^[\p{L}_.:-]+$/u.test(head)) return kind === "password" || isSetting || value.length >= 6;
  // Code gives names to names, as in `ACCESS_TOKEN = "access_token"`, and forms give labels to fields.
  if (VARIABLE_NAME.test(head) || CLASS_NAME.test(head) || head.endsWith(":")) return false;
  const [letters, ofName] = [onlyLetters(head), onlyLetters(name)];
  if (NAMES_A_SECRET.test(head) && (letters === ofName || (!isSetting && ofName.endsWith(letters)))) return false;
  return isSetting || kind === "password" || value.length >= 8;
}

/** Whether a literal value is a secret. */
function isSecret(name: string, kind: Kind, value: string, isSetting = false): boolean {
  const head = value.slice(0, 200);
  if (value.length < (kind === "password" ? 3 : 4) || !fitsName(name, kind, value, head, isSetting)) return false;
  return !isPlaceholder(head) && !LOCATION.test(head) && !VERSION.test(head);
}

const SCHEME = /(?:bearer|basic|token|bot|apikey|api-key) +/iy;
const REST_OF_NAME = /[\w-]{0,64}/y;
const NAME_CHARACTER = /[\w.-]/;
const QUOTE = raw`\\{0,3}["'\x60]`;
/** What may stand between a name and its value. */
const SEPARATOR = new RegExp(
  [
    // A type, as in `password: string = "…"`.
    raw`:? &?[A-Za-z]{3,12} = (?=${QUOTE})`,
    raw`(?:${QUOTE}\]?|\*\*|\])?[ \t]{0,40}(=>|[:?]=|=(?![=~])|:(?![:/])(?:\*\*)?)[ \t]{0,40}(?:[|>]-?\r?\n[ \t]{1,40})?`,
    // A pair in YAML or XML.
    raw`["']?(\r?\n[+-]?[ \t]{0,40}value: +| value=)`,
    raw`(>)(?=[^<\n\0]{1,256}</)`,
    // A default, as in `env.PASSWORD || "…"`.
    raw`\]? (?:\|\||\?\?) (?=${QUOTE})`,
    // An argument, as in `define("PASSWORD", "…")` and `setPassword("…")`.
    raw`(["'], ?|\()(?=["'][^"'\n\0]{1,256}["']\))`,
    raw`( is:? | {1,40}\| {1,40}| )`,
  ].join("|"),
  "y",
);
const QUOTED = /[bru@]?(\\{0,3})(["'`])((?:(?!\1\2)(?:\\.|[^\\\0])|\b''(?=\w)){0,4096})\1\2/y;
/** A value that is all the rest of its line, but for a comment. A comma or a bracket at its end would be code. */
const LAST_ON_LINE = /(?:(?!\\n|;\w+=)[^\s\0]){1,8192}(?<![,;)]|\):)(?=[ \t]*(?:[\r\n\0]|$)|[ \t]+#)/y;
const LINE_START =
  /(?<=(?:^|[\n\0])(?:[^\s\0:]{1,200}[:-](?:\d{1,8}:)?| {0,8}\d{1,8}[\t→])?[ \t+#-]{0,40}(?:export |set |ENV |ARG )?)/y;
/** A passphrase without quotes, which is the rest of its line. */
const PHRASE = /[\p{L}\d]{1,30}(?: [\p{L}\d]{1,30}){2,30}(?=[ \t]*(?:[\r\n\0]|$))/uy;
const PATH = raw`[!&*@$:~]{0,2}[A-Za-z_$][\w$]*(?:(?:[?!]?\.|::|->)[#$]?[A-Za-z_][\w$]*)*`;
/** A variable or its member. */
const VARIABLE = new RegExp(`^${PATH}[?!]?$`);
/** A call, an index, a generic type or a list, which is closed or goes on in the next line. */
const EXPRESSION = new RegExp(
  raw`^[<{(]\w+$|^(?:${PATH}[?!.]{0,2}[([{<]|[[({<|>\\\x60]|/[^/]*[\\^[(])(?:.*[\])}>([{,?\\/\x60][!:]?|.*[\])][?!]?\.[\w.]+|[|>+-]*)$`,
);
const OPEN_EXPRESSION = new RegExp(raw`^(?:${PATH}[([]|[({[!<\x60])`);
const MENTIONS_A_SECRET = /pass|pwd|secret|token|key|cred|auth|hash/i;
const COMMON_VARIABLE =
  /^(?:value|val|data|input|args?|result|self|this|new|await|function|async|typeof|lambda|[a-z]{1,2}\d?|\w*(?:String|Str|Type|Schema|Buffer|Array|Field|Like)|_\w*)$/;
const SOURCE_OF_SETTINGS =
  /^(?:process|os|import|env|config|conf|cfg|settings|secrets|options|opts|params|args|self|this|req|request|var)\./i;
const BEARER_TOKEN = / +([\w.~+/-]{8,4096}(?<!\.)=*)/y;
const COOKIES = /["']?: *["']?((?:[^\s\0"'=;:]{1,100}=[^\s\0"';:]*(?:; ?)?){1,100})/y;
const COOKIE = /(?<![^; ])([^=; ]+)=([^; ]+)/g;

/** A value without quotes: in a tag, in a query, in other data such as a connection string, and anywhere else. */
const BARE_VALUES = {
  tag: /[^\s\0<]+/y,
  query: /[^\s\0&#"'<)\\`?]+/y,
  data: /(?:(?!\\[nr]|["'`][\s,;.)}\]\0]|["'`]$|[,&][\w-]{1,40}=|[,)}\]]{1,8}(?:[\s\0]|$)|(?:key|token|secret|password)=.)[^\s\0;]){1,4096}/iy,
  other:
    /(?:[^\s\0,;)}\]([{"'`|?<>:\\=&]|&(?!&|[\w-]{1,40}=)){1,4096}={0,2}(?<!\.)(?=\.?(?:[\s\0,;)}\]]|$|\\[nr]|&\w|["'`](?!\w)))/y,
};

/** A name that says that its value is secret, and what is known of the place where it stands. */
interface Assignment {
  name: string;
  kind: Kind;
  operator: string | undefined;
  startsLine: boolean;
  /** Whether it is a line of a `.env` or `.properties` file, `name=value` with no indent and no spaces. */
  isProperty: boolean;
  /** Whether it is an environment variable. Its value is data for certain, so any word counts. */
  isSetting: boolean;
  /** In prose, and after an option, the next word is often no value at all. */
  isLoose: boolean;
  /** How a value without quotes ends. */
  syntax: keyof typeof BARE_VALUES;
}

function accepts({ name, kind, isSetting, isLoose }: Assignment, value: string): boolean {
  return isSecret(name, kind, value, isSetting) && (!isLoose || /^\S*[\d!@#$%]\S*$/.test(value.slice(0, 64)));
}

/** Whether a value without quotes is a part of a program or a sentence. It `standsAlone` if no punctuation follows. */
function isCode(value: string, { syntax, operator, kind, isProperty }: Assignment, standsAlone: boolean): boolean {
  if (operator === ":=" || (standsAlone ? EXPRESSION : OPEN_EXPRESSION).test(value)) return true;
  const isMember = /[.:>]/.test(value);
  if (/^[\d.-]+$/.test(value)) return syntax === "other" && !standsAlone;
  if (!VARIABLE.test(value)) return false;
  if (isProperty && standsAlone && kind !== "doubtful") return SOURCE_OF_SETTINGS.test(value);
  if (syntax !== "other") return isMember && NAMES_A_SECRET.test(value);
  if (VARIABLE_NAME.test(value.replace(/\d/g, "")) && !standsAlone) return true;
  if (looksGenerated(value) && !NAMES_A_SECRET.test(value) && (!isMember || value.length >= 32)) return false;
  const mentionsSecret = MENTIONS_A_SECRET.test(value);
  if (isMember) return !(standsAlone && /\d\d!?$/.test(value));
  // Few variables end in a number, or have several digits, as `hunter2` has.
  if (value.length >= 6 && /\d!?$|\d\D*\d\D*\d/.test(value) && (standsAlone || !mentionsSecret)) return false;
  // Nor do they write digits for letters, as `w1nterSky` does.
  if (standsAlone && !mentionsSecret && /[A-Za-z]\d[a-z]{3}/.test(value)) return false;
  if (!standsAlone || COMMON_VARIABLE.test(value)) return true;
  if (kind !== "password") return operator !== ":" || mentionsSecret || /^[A-Z]/.test(value);
  return operator === ":" ? mentionsSecret && /[A-Z]/.test(value) : mentionsSecret || /.[A-Z_]/.test(value);
}

function quotedValue(quoted: RegExpExecArray, assignment: Assignment): Span | undefined {
  const { 0: whole, 1: escapes = "", 3: literal = "", index } = quoted;
  // In `"password: " + name + "…"`, the quote closes a string.
  if (/^[,;)]|^ ?[+.] /.test(literal)) return undefined;
  if (literal.includes("\n") && !(assignment.isSetting && assignment.startsLine)) return undefined;
  const end = index + whole.length - escapes.length - 1;
  const value = literal.slice(matchEnd(SCHEME, literal, 0));
  return accepts(assignment, value) ? { start: end - value.length, end } : undefined;
}

function bareValue(text: string, start: number, assignment: Assignment): Span | undefined {
  const { name, kind, operator, startsLine, isSetting, syntax } = assignment;
  const isPhrase = startsLine && kind === "password" && (isSetting ? /PHRASE/.test(name) : operator === ":");
  const phraseEnd = isPhrase ? matchEnd(PHRASE, text, start) : 0;
  if (phraseEnd) return accepts(assignment, text.slice(start, phraseEnd)) ? { start, end: phraseEnd } : undefined;

  const lineEnd = startsLine && syntax !== "tag" ? matchEnd(LAST_ON_LINE, text, start) : 0;
  const end = lineEnd || matchEnd(BARE_VALUES[syntax], text, start);
  if (!end) return undefined;
  // A log's `password=plum user=ada` has no spaces round its `=`, and no commas.
  const standsAlone = lineEnd > 0 || (text[start - 1] === "=" && /^[\s\0]?$/.test(text.charAt(end)));
  const value = text.slice(start, end);
  return !isCode(value.slice(0, 200), assignment, standsAlone) && accepts(assignment, value)
    ? { start, end }
    : undefined;
}

/** The secret that follows the name between two offsets, if any does. */
function secretAfter(text: string, nameStart: number, nameEnd: number): Span | undefined {
  const separator = matchAt(SEPARATOR, text, nameEnd);
  if (!separator) return undefined;
  const name = text.slice(nameStart, nameEnd);
  const before = text.charAt(nameStart - 1);
  const kind = before === ";" && /^pwd$/i.test(name) ? "password" : secretKind(name);
  if (!kind) return undefined;

  const { 0: between, 1: operator, 2: pair, 3: tag, 4: argument, 5: words } = separator;
  const isUpperCase = ENVIRONMENT_NAME.test(name);
  // A sentence starts with "Pass", and a test runner prints "PASS: name".
  if (name === "Pass" ? words : name === "PASS" && operator === ":") return undefined;
  const isOption = name.startsWith("-");
  if (argument && !(argument === "(" ? name.includes("set") : isUpperCase)) return undefined;
  LINE_START.lastIndex = nameStart;
  const startsLine = LINE_START.test(text);
  const isTight = between === "=";
  const isSetting = isUpperCase && (isTight || pair !== undefined || (operator === ":" && startsLine));
  const isData = pair !== undefined || (isTight && (isUpperCase || isOption || before === ";" || before === "="));
  const syntax = tag ? "tag" : isTight && /[?&]/.test(before) ? "query" : isData ? "data" : "other";
  const isProperty = isTight && startsLine && !/[ \t]/.test(before) && !/^(?:self|this)\./.test(name);
  const isLoose = words !== undefined;
  const assignment: Assignment = { name, kind, operator, startsLine, isProperty, isSetting, isLoose, syntax };

  const start = nameEnd + between.length;
  const quoted = matchAt(QUOTED, text, start);
  // SQL says `PASSWORD '…'`.
  if (quoted) return quotedValue(quoted, isUpperCase ? { ...assignment, isLoose: false } : assignment);
  if (!(operator || pair || tag || words)) return undefined;
  if (words === " " && !isOption && !(startsLine && (isUpperCase || name === "requirepass"))) return undefined;
  const afterScheme = matchEnd(SCHEME, text, start);
  return bareValue(
    text,
    afterScheme || start,
    afterScheme ? { ...assignment, kind: "key", syntax: "data" } : assignment,
  );
}

function findCookies(text: string, nameEnd: number, found: Found): void {
  const [whole = "", cookies = ""] = matchAt(COOKIES, text, nameEnd) ?? [];
  const start = nameEnd + whole.length - cookies.length;
  eachMatch(COOKIE, cookies, ({ 1: name = "", 2: value = "" }, end) => {
    if (/sess|sid|auth|token|jwt/i.test(name) && looksGenerated(value)) found(start + end - value.length, start + end);
  });
}

/** What follows the word "Bearer" outside a header is a token only if it is no word of a sentence. */
function bearerToken(text: string, from: number): Span | undefined {
  const [whole, token] = matchAt(BEARER_TOKEN, text, from) ?? [];
  if (!whole || !token || isPlaceholder(token)) return undefined;
  const end = from + whole.length;
  return looksGenerated(token) || /\d\D*\d|^[a-z]{20}/i.test(token.slice(0, 64))
    ? { start: end - token.length, end }
    : undefined;
}

function findAfter(text: string, { 0: hint, index }: RegExpExecArray, from: number, found: Found): number {
  let start = index;
  while (start > from && start > index - 64 && NAME_CHARACTER.test(text.charAt(start - 1))) start--;
  const end = matchEnd(REST_OF_NAME, text, index + hint.length);
  const word = end === index + hint.length ? hint.toLowerCase() : "";
  if (word === "cookie") findCookies(text, end, found);
  const value = word === "bearer" ? bearerToken(text, end) : secretAfter(text, start, end);
  if (value) found(value.start, value.end);
  return value?.end ?? end;
}

export const secretLabels: Labels = {
  hint: HINT,
  findAfter,
  valueKey: /values?$|^(?:v|val)$/i,
  finderFor(label) {
    const kind = matchEnd(HINT, label, 0) ? secretKind(label) : undefined;
    if (!kind) return undefined;
    return (value) => {
      const start = matchEnd(SCHEME, value, 0);
      return isSecret(label, start > 0 ? "key" : kind, value.slice(start)) ? { start, end: value.length } : undefined;
    };
  },
};
