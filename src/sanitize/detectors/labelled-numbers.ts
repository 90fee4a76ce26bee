// Finds a number that has no form of its own by its label: a key, a heading, or the words just before it.
import { matchEnd } from "../../base/json-text.js";
import { eachMatch, type Found, type Labels, matchAt, type ValueFinder } from "./detector.js";

const { raw } = String;

interface Description {
  /** An expression for the labels, in which `_` stands for any break between two words, or for none. */
  words: string;
  /** An expression for what announces a number in a sentence, and is never a key. */
  phrases?: string;
  /** An expression for a candidate, which `accepts` then checks. */
  number: string;
  accepts(number: string): boolean;
  /** Whether the `id` of an object that has the label is the number. */
  isId?: boolean;
}

/** Words after which a label still means the number itself, unlike `passport_expiry` or `passport fee`. */
const SUFFIX = raw`(?:s?[ _.-]{0,2}(?:numbers?|nummer|n[uú]mero|num|nbr|no|nr|n[°º]|id|card|code|document|value|home|work|#|\d(?=["':=]| \(|$)))`;
const REMARK = raw`(?: ?\([^()\d\n\0]{1,30}\))?`;
const PUNCTUATION = raw`[ \t\xa0"'\x60*_:：=>#№|,.[\\–—-]`;
/** What may stand between a label and its number, as in `no. (UK): ` or ` number for Ada Byron is `. */
const LINK = new RegExp(
  raw`${SUFFIX}{0,3}s?${REMARK}(?:(?::?</\w{1,6}>\s{0,20}){1,2}(?:<\w{1,6}>)?| is \p{L}{1,20},(?= n))?(?: (?:of|for|on|in|from)(?: [\p{L}'.-]{1,20}){1,4}?(?: is| was|:))?` +
    raw`(?:,? (?:is|was|are|reads|ist|lautet|est|es|é|è|to|as|at|now|with|number|no)\b){0,3}` +
    raw`(?:(?:[: ]|(?<=:))\s{0,4}\n\s{0,40})?(?:${PUNCTUATION}{0,40}?)(?:\((?=[A-Z]|\d{6})|[是为])?(?=[A-Za-z\d+(])`,
  "iuy",
);
/** In YAML or a printed object, the number may be a member below or beside its label. */
const MEMBER =
  /s?["']?(?:(?::[ \t]*[{\r\n]|\r?\n)(?:(?![ \t]{0,40}- )(?:[ \t]|(?<=[{,])[^\s\0,}])[^\n\0,}]{0,100}(?<!:\r?)[,\n]|\n){0,6}?|,\r?\n|, )[ \t-]{0,40}["']?(?:number|no|value|document_?number)["']?: *["']?/iy;
const NEXT_IN_LIST = /["']?(?:,? (?:and|or) |[,;/] ?| \/ |\r?\n[ \t]{0,40}- )["']?/y;
const VALUE_KEY = /(?:value|number)s?$|^(?:v|val|no|num|nr)$/i;
const MAX_VALUE_LENGTH = 200;

/** A label starts a word, or a part of a name such as `customerPassport`. */
function startsWord(text: string, at: number): boolean {
  const before = text.charAt(at - 1);
  return !/[A-Za-z]/.test(before) || /^[a-z]{2}[A-Z]/.test(text.slice(Math.max(0, at - 2), at + 1));
}

export function labelledNumbers({ words, phrases, number, accepts, isId }: Description): Labels {
  const label = words.replace(/(?<!\[)_\??/g, "[ _.-]?");
  const hint = new RegExp(`(?:${phrases ? `${label}|${phrases}` : label})(?=s?(?![a-z]{2})|${SUFFIX})`, "gi");
  const wholeLabel = new RegExp(raw`(?:${label})${SUFFIX}{0,3}s?${REMARK}(?:[ _]of[ _]\w{1,20})?[\s.:*]{0,4}$`, "gi");
  const candidate = raw`(?<![A-Za-z\d])(?:${number})(?![A-Za-z\d@]|[:-]\d)`;
  const [numberHere, anyNumber] = [new RegExp(candidate, "y"), new RegExp(candidate, "g")];

  const inValue: ValueFinder = (value) => {
    let [start, end] = [-1, -1];
    eachMatch(anyNumber, value.slice(0, MAX_VALUE_LENGTH), (match, matchEnd) => {
      if (!accepts(match[0])) return;
      if (start < 0) start = match.index;
      end = matchEnd;
    });
    return start < 0 ? undefined : { start, end };
  };

  /** Reports the number at an offset, and those of about its length that follow in a list. Returns where they end. */
  function readNumbers(text: string, from: number, found: Found): number {
    let [end, length] = [0, 0];
    for (let at = from; at > 0; at = matchEnd(NEXT_IN_LIST, text, end)) {
      const match = matchAt(numberHere, text, at)?.[0];
      if (!match || !accepts(match) || (length > 0 && Math.abs(match.length - length) > 1)) break;
      [end, length] = [at + match.length, match.length];
      found(at, end);
    }
    return end;
  }

  return {
    hint,
    valueKey: isId ? new RegExp(`${VALUE_KEY.source}|^id$`, "i") : VALUE_KEY,
    findAfter(text, { 0: label, index }, _, found) {
      const end = index + label.length;
      if (!startsWord(text, index)) return end;
      return (
        readNumbers(text, matchEnd(LINK, text, end), found) || readNumbers(text, matchEnd(MEMBER, text, end), found)
      );
    },
    finderFor(name) {
      const match = name.length <= MAX_VALUE_LENGTH && matchAt(wholeLabel, name, 0);
      return match && startsWord(name, match.index) ? inValue : undefined;
    },
  };
}
