import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { documentTokens } from "../../src/sanitize/tokens.js";
import { EMAIL, PIN, TAX_ID, under, withRules } from "./support.js";

const { raw } = String;
const CARD = { pattern_id: "card", regex: raw`\b4\d{15,18}\b`, replacement: "[CARD]" };
const run = withRules(TAX_ID, EMAIL, CARD, PIN);

describe("values", () => {
  it("are scanned as strings, numbers and keys, in both forms of an MCP result", () => {
    const result = (value) => ({
      content: [{ type: "text", text: JSON.stringify(value, null, 2) }],
      structuredContent: value,
    });
    const given = { "ann@x.test": [4000000000000002, 7, null, true], note: "ID\n123-45-6789", deep: { PIN: [1] } };
    const shown = { "[EMAIL]": ["[CARD]", 7, null, true], note: "ID\n[TAX]", deep: { PIN: "[REDACTED]" } };
    expect(run(result(given)).output).toEqual(result(shown));
  });

  it("are each hidden and counted when they repeat, though only one has a label", () => {
    const apply = withRules(TAX_ID, { pattern_id: "secrets", detector: "secrets" });
    const result = (id, password) => {
      const [text, json] = [`ID\n${id}`, JSON.stringify({ id })];
      return { content: [text, "other\n", json, text, json], password, fruit: 'plum"tree-99' };
    };
    expect(apply(result("123-45-6789", 'plum"tree-99'))).toEqual(
      expect.objectContaining({
        output: result("[TAX]", "[REDACTED]"),
        findings: [4, 1].map((count) => expect.objectContaining({ count })),
      }),
    );
  });

  it("are scanned apart from each other", () => {
    const strict = withRules({ pattern_id: "a", regex: raw`^\d+$|x[\s\S]*y|(?<=q\W)z` });
    const shown = ["[REDACTED]", "a1", "x", "y", "q", "z", "[REDACTED]", "1\x002"];
    expect(strict(["12", "a1", "x", "y", "q", "z", "x\0y", "1\x002"]).output).toEqual(shown);
  });

  it("keep every member when keys become equal", () => {
    const { output } = run({ "a@x.test": 1, "[EMAIL]#2": 2, "b@x.test": 3, inner: { "[EMAIL]": 4, "c@x.test": 5 } });
    expect(output).toEqual({ "[EMAIL]": 1, "[EMAIL]#2": 2, "[EMAIL]#3": 3, inner: { "[EMAIL]": 4, "[EMAIL]#2": 5 } });
  });

  it("keep a `__proto__` key", () => {
    const { output } = run(JSON.parse('{"__proto__":{"pin":1},"constructor":"a@x.test"}'));
    expect(JSON.stringify(output)).toBe('{"__proto__":{"pin":"[REDACTED]"},"constructor":"[EMAIL]"}');
  });
});

describe("a string that holds JSON", () => {
  it.each([
    [
      "layout and numbers",
      ' { "n" : 12345678901234567890123,\r\n\t"2":1.10, "1":"a@x.test" } ',
      ' { "n" : 12345678901234567890123,\r\n\t"2":1.10, "1":"[EMAIL]" } ',
    ],
    ["other escapes", raw`["\u00e9\/\\ a@x.test\n\ud83d"]`, raw`["\u00e9\/\\ [EMAIL]\n\ud83d"]`],
    ["escapes in a secret", raw`["\u003123\u002d45-678\u0039!"]`, '["[TAX]!"]'],
    [
      "escapes in a key",
      raw`{"p\u0049n":1," pin ":null,"pins":3}`,
      raw`{"p\u0049n":"[REDACTED]"," pin ":"[REDACTED]","pins":3}`,
    ],
    [
      "repeated keys",
      '{"a":"a@x.test","a":1,"pin":1,"pin":2}',
      '{"a":"[EMAIL]","a":1,"pin":"[REDACTED]","pin":"[REDACTED]"}',
    ],
    ["long numbers and exponents", "[4000000000000000006,4.000000000000002e15,1e3]", '["[CARD]","[CARD]",1e3]'],
    ["brackets in a field's strings", raw`{"pin":{"a":"}\"","pin":[]},"b":2}`, '{"pin":"[REDACTED]","b":2}'],
    ["a bare string", raw`"a\u0040x.test"`, '"[EMAIL]"'],
    [
      "prose around it",
      'A 5" card: {"pin": 12, "to": "x\\na@x.test"} sent',
      'A 5" card: {"pin": "[REDACTED]", "to": "x\\n[EMAIL]"} sent',
    ],
    ["one value a line", '{"pin":1}\n{"pin":"2"}\n', '{"pin":"[REDACTED]"}\n{"pin":"[REDACTED]"}\n'],
    ["a byte order mark and NaN", '\ufeff{"a":NaN,"pin":12-34}', '\ufeff{"a":NaN,"pin":"[REDACTED]"}'],
    ["its end cut off", '{"a":1,"pin":["12', '{"a":1,"pin":"[REDACTED]"'],
    ["a nested end cut off", raw`{"a":"{\"pin\":\"12`, raw`{"a":"{\"pin\":\"[REDACTED]\"`],
  ])("with %s", (_, given, shown) => {
    expect(run(given).output).toBe(shown);
  });

  it("is read at any depth of lists", () => {
    const nest = (value) => `${"[".repeat(50_000)}${value}${"]".repeat(50_000)}`;
    expect(run(nest('{"pin":1}')).output).toBe(nest('{"pin":"[REDACTED]"}'));
  });

  it("is read past many escapes", () => {
    const text = (end) => JSON.stringify(["\n".repeat(10_000) + end]);
    expect(run(text("123-45-6789")).output).toBe(text("[TAX]"));
  });

  it("stays valid when a pattern spans its punctuation", () => {
    const spanning = withRules({ pattern_id: "a", regex: raw`(?<="code":)\s*"?\w+"?|"x":\d`, replacement: '"' });
    const reply = spanning('[{"code": "ab"},{"code":12,"x":3,"y":4}]');
    expect(JSON.parse(reply.output)).toEqual([{ code: '"' }, { code: '"', '"': '"', y: 4 }]);
    expect(reply.findings[0].count).toBe(3);
  });

  it("loses a value that a pattern reaches from its key", () => {
    const labelled = withRules({ pattern_id: "a", regex: raw`code\W*\w*` });
    expect(labelled('{"code":"ab","n":1}').output).toBe('{"[REDACTED]":"[REDACTED]","n":1}');
  });

  it("loses only the value to a pattern that would run on through the punctuation", () => {
    const greedy = under({
      sanitization_rules: [{ pattern_id: "a", regex: raw`\S+@\S+` }],
      allowlist: [{ value: "ok@x" }],
    });
    expect(greedy(['{"to":"a@x","n":1}', '{"to":"ok@x"}']).output).toEqual([
      '{"to":"[REDACTED]","n":1}',
      '{"to":"ok@x"}',
    ]);
  });
});

describe("laws", () => {
  const options = { seed: 4, numRuns: 400 };
  const text = (parts) => fc.array(fc.constantFrom(...parts), { maxLength: 8 }).map((some) => some.join(""));

  it("the output is what replacing in each parsed value gives", () => {
    const word = text(["123-45-6789", " ", "\n", '"', "\\", "é", "😀", "\0", "7", "x", ":", "\ud83d"]).map(
      (one) => `>${one}`,
    );
    const { pair } = fc.letrec((tie) => ({
      pair: fc.oneof(
        { maxDepth: 4 },
        word.map((one) => [one, one.replace(/\d{3}-\d\d-\d{4}/g, "[TAX]")]),
        fc.constantFrom(1.5, null, true).map((one) => [one, one]),
        fc.array(tie("pair"), { maxLength: 3 }).map((all) => [0, 1].map((side) => all.map((one) => one[side]))),
        tie("pair").map((one) => one.map((key) => ({ key }))),
        tie("pair").map((one) => one.map((value) => JSON.stringify([value], null, 1))),
        tie("pair").map(([value]) => [{ Pin: value }, { Pin: "[REDACTED]" }]),
      ),
    }));
    const simple = withRules({ ...TAX_ID, regex: raw`\d{3}-\d\d-\d{4}` }, PIN);
    fc.assert(
      fc.property(pair, ([given, shown]) => {
        expect(simple(given).output).toEqual(shown);
      }),
      options,
    );
  });

  it("a text counts as JSON just when `JSON.parse` takes it", () => {
    const parts = [
      "[",
      "]",
      "[",
      "]",
      "{",
      "}",
      ",",
      ":",
      '"a"',
      '"a":',
      '"',
      "\\",
      "1",
      "0",
      "-",
      ".5",
      "e2",
      "null",
      " ",
      "\n",
    ];
    fc.assert(
      fc.property(text(parts), (given) => {
        if (documentTokens(given)) expect(() => JSON.parse(given)).not.toThrow();
        else expect(() => JSON.parse(given)).toThrow();
      }),
      { ...options, numRuns: 10_000 },
    );
  });
});
