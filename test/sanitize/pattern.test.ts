import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { differencesInText } from "../../src/sanitize/regex/characters.js";
import { Pattern } from "../../src/sanitize/regex/pattern.js";

const { raw } = String;

function found(source, text) {
  return new Pattern(source)
    .spans(text, differencesInText(text), false)
    .map(({ start, end }) => text.slice(start, end));
}

describe("Python's meaning", () => {
  it.each([
    ["(?i)key", "KEY Key \u212aey", ["KEY", "Key", "\u212aey"]],
    ["(?i)[^a-zé ]+", "aBÉ 12", ["12"]],
    ["(?i)pin", "PİN pın", ["PİN", "pın"]],
    ["a(?i:b)c", "aBc ABc aBC", ["aBc"]],
    ["(?i)a(?-i:b)", "Ab AB", ["Ab"]],
    [raw`(?P<q>['"])\w+(?P=q)`, `'a" "b"`, ['"b"']],
    [raw`(?i)(ab)-\1`, "ab-AB", ["ab-AB"]],
    [raw`\Aa|b\Z`, "aa bb", ["a", "b"]],
    [raw`b\Z`, "b\n", []],
    [raw`\d+$`, "1\n2\n", ["2"]],
    [raw`(?m)^\d+$`, "1\n2\nx3", ["1", "2"]],
    ["a.b", "a\rb a\nb a😀b", ["a\rb", "a😀b"]],
    ["(?s)a.b", "a\nb", ["a\nb"]],
    [raw`\b\d{3}\b`, "١٢٣ １２３ 𝟏𝟐𝟑 1234", ["١٢٣", "１２３", "𝟏𝟐𝟑"]],
    [raw`id=\w+`, "id=Zoë订单!", ["id=Zoë订单"]],
    [raw`\bé\w`, "né éa", ["éa"]],
    [raw`\b-\d`, "é-1", ["-1"]],
    [raw`(?a)\d+`, "١٢٣ 12", ["12"]],
    [raw`a\sb`, "a\x1cb a\x85b", ["a\x1cb", "a\x85b"]],
    [raw`(?<=\b(?:db|cache)://\w+:)[^@]+(?=@)`, "db://admin:pw@host", ["pw"]],
    ["(?x) \\d+ # digits\n [ ] \\# x", "12 #x", ["12 #x"]],
    ["a(?#note)b{,2}", "abbb", ["abb"]],
    [raw`[]\-]{x}\@\101\x42\U00000043`, "]{x}@ABC", ["]{x}@ABC"]],
    ["(?>a+)a|b++b|c?+c", "aa bb c cc", ["cc"]],
    [raw`\d*`, "a😀12", ["12"]],
  ])("%s", (source, text, matches) => {
    expect(found(source, text)).toEqual(matches);
  });
});

describe("what only JavaScript's reading finds", () => {
  it.each([
    [raw`\bP\d{7}\b`, "护照P1234567号", ["P1234567"]],
    [raw`(?<!\w)\d{4}`, "é1234", ["1234"]],
    [raw`(?m)^\d+$`, "12\r\n34\r\n", ["12", "34"]],
    [raw`a\sb`, "a\ufeffb", ["a\ufeffb"]],
    [raw`(?<up>\p{Lu})\k<up>`, "ÉÉ éé", ["ÉÉ"]],
  ])("%s", (source, text, matches) => {
    expect(found(source, text)).toEqual(matches);
  });
});

it.each([
  ["(a", "is not closed"],
  ["[a", "is not closed"],
  ["a)", "closes nothing"],
  ["a**", "nothing to repeat"],
  ["a{3,2}", "minimum"],
  ["[z-a]", "backwards"],
  [raw`[\w-a]`, "range"],
  ["a\\", "nothing after it"],
  [raw`\N{DASH}`, "not supported"],
  [raw`\p{Nope}`, "Unicode property"],
  ["[[:digit:]]", "POSIX"],
  ["a(?i)b", "must come first"],
  ["(a)?(?(1)b|c)", "conditional"],
  ["(?P<a>x)(?P<a>y)", "one name"],
  [raw`(a)?\1`, "sure to match"],
  [raw`(a)|b\1`, "sure to match"],
  [raw`id=(\d*)+\1;`, "may match nothing"],
  [raw`id=(?:(?P<n>\d*),?){1,3}(?P=n);`, "may match nothing"],
  [raw`(a|)+\1;`, "may match nothing"],
  [raw`(a)(?i:\1)`, "ignore case"],
  ["(?<=a++)b", "look-behind"],
  [raw`\d*?`, "nothing first"],
  ["(?:|a)+b", "nothing first"],
  ["^(?=a)", "never covers"],
])("refuses %s", (source, message) => {
  expect(() => new Pattern(source)).toThrow(message);
});

it("skips a failed run without changing any match", () => {
  const pattern = fc
    .tuple(
      fc.constantFrom("", "", raw`\b`, "a", "a.", "(?<=b)", "😀"),
      fc.constantFrom("[ab]", "[ab.😀]", "[^@]"),
      fc.constantFrom("+", "*", "{3,}", "+?", "{70,}"),
      fc.constantFrom("@a", "b", "@[ab]{2}", "(?=@)", raw`\.a`, ""),
    )
    .map((parts) => parts.join(""));
  const piece = fc.tuple(fc.constantFrom("a", "b", "ab", "a.", "@", " ", "😀"), fc.constantFrom(1, 1, 2, 80));
  const text = fc.array(piece).map((pieces) => pieces.map(([unit, times]) => unit.repeat(times)).join(""));
  fc.assert(
    fc.property(pattern, text, (source, given) => {
      expect(found(source, given)).toEqual(given.match(new RegExp(source, "gu"))?.filter(Boolean) ?? []);
    }),
    { seed: 4, numRuns: 1500 },
  );
});
