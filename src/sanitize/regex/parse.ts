import { quote } from "../../base/text.js";
import { type Flags, type Member, type Node, prefersEmpty, takesOneCharacter, widthOf } from "./tree.js";

const CONTROLS: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

/** Reads a pattern's text: its characters, escapes and classes. */
class Reader {
  #at = 0;

  constructor(private readonly source: string) {}

  /** Steps past what a sticky expression matches here, and returns the match. */
  take(expected: RegExp): RegExpExecArray | null {
    expected.lastIndex = this.#at;
    const match = expected.exec(this.source);
    if (match) this.#at = expected.lastIndex;
    return match;
  }

  fail(message: string): never {
    throw new Error(`${message}, near character ${Math.max(this.#at, 1)} of the pattern`);
  }

  /** One character, written plainly or as an escape, or an escape for a class. */
  member(): Member {
    const named = this.take(/\\[dDsSwW]|\\[pP]\{[\w=]+\}/y)?.[0];
    if (named) return this.#checkProperty(named);
    const code = this.take(/\\/y) ? this.#escaped() : this.take(/./suy)?.[0].codePointAt(0);
    return code === undefined ? this.fail("a `[` is not closed") : [code, code];
  }

  /** The members between `[` or `[^` and `]`. */
  members(): Member[] {
    const members: Member[] = [];
    do {
      if (this.take(/\[:\^?[a-z]+:\]/y)) this.fail("POSIX classes such as `[:digit:]` are not supported");
      const from = this.member();
      const to = this.take(/-(?!\])/y) && this.member();
      if (!to) members.push(from);
      else if (typeof from === "string" || typeof to === "string") this.fail("a range cannot start or end at a class");
      else if (from[0] > to[0]) this.fail("a range runs backwards");
      else members.push([from[0], to[0]]);
    } while (!this.take(/\]/y));
    return members;
  }

  #checkProperty(named: string): string {
    try {
      new RegExp(named, "u");
    } catch {
      this.fail(`${quote(named)} is not a Unicode property`);
    }
    return named;
  }

  #escaped(): number {
    const hex = this.take(/x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}/y)?.[0];
    if (hex) return Number.parseInt(hex.slice(1), 16);
    const octal = this.take(/[0-7]{1,3}/y)?.[0];
    if (octal) return Number.parseInt(octal, 8);
    const character = this.take(/./suy)?.[0] ?? this.fail("a `\\` has nothing after it");
    if (!/[a-zA-Z\d]/.test(character)) return character.codePointAt(0) as number;
    return CONTROLS[character] ?? this.fail(`the escape ${quote(`\\${character}`)} is incomplete or not supported`);
  }
}

const QUANTIFIER = /([*+?])|\{(?=[\d,])(\d*)(,?)(\d*)\}/y;
const EMPTY_FIRST = "tries to match nothing first, which Python and JavaScript treat differently";

/** Python's syntax, with JavaScript's `(?<name>…)`, `\k<name>` and `\p{…}`, which Python rejects. */
class Parser extends Reader {
  readonly #names = new Map<string, number>();
  /** The groups that are sure to have matched by this point. The dialects disagree on a reference to any other. */
  readonly #matched: number[] = [];
  /** The groups in a repeat that can match nothing. Python ends it with an empty round, which JavaScript leaves out. */
  readonly #emptied = new Set<number>();
  #groups = 0;
  #atomics = 0;
  #lookBehinds = 0;

  pattern(): Node {
    let letters = "";
    do letters += this.take(/(?:\(\?[aimsux]+\))*/y)?.[0].replace(/\W/g, "");
    while (letters.includes("x") && this.take(/[ \t-\r]+|#[^\n]*/y));
    const tree = this.#choice(new Set(letters));
    if (this.take(/\)/y)) this.fail("a `)` closes nothing");
    if (prefersEmpty(tree)) this.fail(`the pattern ${EMPTY_FIRST}`);
    return tree;
  }

  #choice(flags: Flags): Node {
    const before = this.#matched.length;
    const first = this.#sequence(flags);
    const items = [first];
    while (this.take(/\|/y)) {
      this.#matched.length = before;
      items.push(this.#sequence(flags));
      this.#matched.length = before;
    }
    return items.length > 1 ? { type: "choice", items } : first;
  }

  #sequence(flags: Flags): Node {
    const items: Node[] = [];
    this.#skipComments(flags);
    while (!this.take(/(?=[|)]|$)/y)) {
      const before = this.#matched.length;
      const atom = this.#atom(flags);
      this.#skipComments(flags);
      items.push(this.#repeated(atom, before));
      this.#skipComments(flags);
    }
    return items.length === 1 ? (items[0] as Node) : { type: "sequence", items };
  }

  #skipComments(flags: Flags): void {
    this.take(flags.has("x") ? /(?:[ \t-\r]|#[^\n]*|\(\?#[^)]*\))*/y : /(?:\(\?#[^)]*\))*/y);
  }

  #repeated(body: Node, matchedBefore: number): Node {
    const quantifier = this.take(QUANTIFIER);
    if (!quantifier) return body;
    const [, operator, from, comma, to] = quantifier;
    const min = Number(operator ? operator === "+" : from);
    const max = operator === "?" ? 1 : operator || comma ? Number(to || Infinity) : min;
    if (min > max) this.fail("a repeat's minimum is above its maximum");
    if (min < max && prefersEmpty(body)) this.fail(`what is repeated ${EMPTY_FIRST}`);
    if (min < max && widthOf(body)[0] === 0) for (const id of this.#matched.slice(matchedBefore)) this.#emptied.add(id);
    if (min === 0) this.#matched.length = matchedBefore;
    const modifier = this.take(/[?+]/y)?.[0];
    const repeat: Node = { type: "repeat", body, min, max, lazy: modifier === "?" };
    if (modifier !== "+") return repeat;
    // In this form, `skippingRuns` can still optimize a possessive repeat.
    if (max === Infinity && takesOneCharacter(body) && this.#lookBehinds === 0) {
      return { type: "sequence", items: [repeat, { type: "look", opener: "(?!", body }] };
    }
    return this.#atomic(repeat);
  }

  #atom(flags: Flags): Node {
    if (this.take(QUANTIFIER)) this.fail("there is nothing to repeat");
    if (this.take(/\./y)) return { type: "dot", flags };
    const symbol = this.take(/[$^]|\\[AZzbB]/y)?.[0];
    if (symbol) return { type: "anchor", symbol, flags };
    const reference = this.take(/\\(?![0-7]{3})([1-9]\d?)|\\k<([^>]+)>|\(\?P=([^)]+)\)/y);
    if (reference)
      return this.#reference(Number(reference[1] ?? this.#names.get(reference[2] ?? reference[3] ?? "")), flags);
    if (this.take(/\(/y)) return this.#group(flags);
    const opener = this.take(/\[\^?/y)?.[0];
    return { type: "set", negated: opener === "[^", members: opener ? this.members() : [this.member()], flags };
  }

  #reference(id: number, flags: Flags): Node {
    if (this.#lookBehinds > 0) this.fail("a look-behind cannot hold a back-reference");
    if (!this.#matched.includes(id)) this.fail("a back-reference must name an earlier group that is sure to match");
    if (this.#emptied.has(id)) this.fail("a back-reference cannot name a group in a repeat of what may match nothing");
    return { type: "reference", id, flags };
  }

  #atomic(body: Node): Node {
    if (this.#lookBehinds > 0) this.fail("a look-behind cannot hold an atomic group or a possessive repeat");
    return { type: "atomic", id: ++this.#atomics, body };
  }

  #group(flags: Flags): Node {
    if (this.take(/\?>/y)) return this.#atomic(this.#groupBody(flags));
    const look = this.take(/\?<?[=!]/y)?.[0];
    if (look) return this.#look(`(${look}`, flags);
    const scoped = this.take(/\?([aimsux]*)(?:-([imsx]+))?:/y);
    if (scoped) {
      const [, on = "", off = ""] = scoped;
      return this.#groupBody(
        new Set([...flags, ...on].filter((flag) => !off.includes(flag) && !(flag === "a" && on.includes("u")))),
      );
    }
    if (this.take(/\?[aimsux]+\)/y)) this.fail("flags such as `(?i)` must come first; for a part, write `(?i:…)`");
    if (this.take(/\?\(/y)) this.fail("conditional groups are not supported; write the choices with `|`");
    const name = this.take(/\?P?<(\p{ID_Continue}+)>/uy)?.[1];
    if (name === undefined && this.take(/\?/y)) this.fail("this kind of group is not supported");
    const id = ++this.#groups;
    if (name !== undefined && this.#names.has(name)) this.fail("two groups have one name");
    if (name !== undefined) this.#names.set(name, id);
    const body = this.#groupBody(flags);
    this.#matched.push(id);
    return { type: "group", id, body };
  }

  #look(opener: string, flags: Flags): Node {
    const before = this.#matched.length;
    const behind = Number(opener.includes("<"));
    this.#lookBehinds += behind;
    const body = this.#groupBody(flags);
    this.#lookBehinds -= behind;
    if (opener.includes("!")) this.#matched.length = before;
    return { type: "look", opener, body };
  }

  #groupBody(flags: Flags): Node {
    const body = this.#choice(flags);
    return this.take(/\)/y) ? body : this.fail("a `(` is not closed");
  }
}

/** Throws for a pattern that is not valid, or whose meaning in Python cannot be kept. */
export function parsePattern(source: string): Node {
  return new Parser(source).pattern();
}
