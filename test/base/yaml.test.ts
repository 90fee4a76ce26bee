import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { parse, stringify } from "yaml";
import { MAX_DOCUMENT_BYTES } from "../../src/base/files.js";
import { parseDocumentFile } from "../../src/base/yaml/document.js";
import { readTree } from "../../src/base/yaml/tree.js";
import { EXAMPLES } from "../support/service.js";

const acme = readFileSync(`${EXAMPLES}/acme.yaml`, "utf8");

it.each([
  ["a byte order mark", `\ufeff${acme}`],
  ["CRLF", acme.replaceAll("\n", "\r\n")],
  ["CR", `# a comment\r${acme.replaceAll("\n", "\r")}`],
  ["spaces at the ends of lines", acme.replaceAll("\n", "  \n")],
  ["document markers", `---\n${acme}...\n`],
  ["JSON with tabs", JSON.stringify(parse(acme), null, "\t")],
])("reads a file with %s", (_, text) => {
  expect(parseDocumentFile(Buffer.from(text))).toMatchObject({ value: parse(acme), faults: [] });
});

it("writes out aliases and merges, and keeps dates and `no` as text", () => {
  const text = "%YAML 1.1\n---\na: &a {x: 1, y: 1}\nb: {y: 2, <<: [*a, {x: 3, z: 3}]}\nc: *a\nno: [no, 2026-01-01]";
  expect(parseDocumentFile(text).value).toEqual({
    a: { x: 1, y: 1 },
    b: { x: 1, y: 2, z: 3 },
    c: { x: 1, y: 1 },
    no: ["no", "2026-01-01"],
  });
});

it.each(['{"<<": {"x": 1}}', "'<<': {x: 1}", "!!str <<: {x: 1}", '{<<: {"<<": {x: 1}}}'])(
  "keeps the key in %s as text",
  (text) => {
    expect(parseDocumentFile(text)).toMatchObject({ value: { "<<": { x: 1 } }, faults: [] });
  },
);

const doubling = (make) =>
  `a0: &a0 {x: 1}\n${Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} ${make(`*a${n}`)}`).join("\n")}`;

it.each([
  ["", undefined, "is empty"],
  ["# only a comment\n", undefined, "is empty"],
  [Buffer.from("a: é", "latin1"), undefined, "not UTF-8"],
  [Buffer.from("a: b", "utf16le"), undefined, "UTF-16"],
  [Buffer.alloc(MAX_DOCUMENT_BYTES + 1, " "), undefined, "16 MiB"],
  ["a: 1\nb: 2\na: 3", 3, "`a` is repeated"],
  ['{"a": 1,\n"a": 2}', 2, "`a` is repeated"],
  ["a: 1\n---\nb: 2", 2, "more than one document"],
  ["a:\n\t- b", 2, "Tabs"],
  ["a: 1\nrole: *", 2, "in quotes"],
  ["a: 1\nmatch: *.pem", 2, "in quotes"],
  ["a:\n  __proto__: {}", 2, "`__proto__`"],
  ["a:\u00a01\nb: 2", 1, "no-break space"],
  ['// note\n{"a": 1}', 1, "starts with `#`"],
  ["```yaml\na: 1\n```", 1, "Markdown fence"],
  ['a: 1\nb: "x\nc: 2\nd: 3\n', 2, "quote that opens here"],
  ["a:\r\n  - 'x\r\n  - y\r\n", 2, "quote that opens here"],
  ['a: 1\nb: "x\nc: 2\nd: "y"\n', 2, "quote that opens here"],
  ['a:\n  b: { c: "x }\n  d: 2\n', 2, "quote that opens here"],
  ['{\n"a": "x,\n"b": 1\n}', 2, "quote that opens here"],
  ["a: .inf", 1, "finite"],
  ['a: "\\ud800"', 1, "surrogate"],
  ["a: !!binary aGk=", 1, "tag"],
  ["a: {<<: 1}", 1, "merges"],
  ["a: {<<: {}, <<: {}}", 1, "`<<` is repeated"],
  ["a: &a [*a]", 1, "64 levels"],
  [`${"[".repeat(65)}${"]".repeat(65)}`, 1, "64 levels"],
  ["[".repeat(1_000_000), 1, "64 levels"],
  ["]".repeat(1_000_000), 1, "Unexpected"],
  [doubling((alias) => `[${alias}, ${alias}]`), expect.any(Number), "aliases written out"],
  [doubling((alias) => `{<<: [${alias}, ${alias}]}`), expect.any(Number), "aliases written out"],
])("refuses file %#", (source, line, cause) => {
  const [fault] = parseDocumentFile(source).faults;
  expect([fault.line, fault.message]).toEqual([line, expect.stringContaining(cause)]);
});

it("prints nothing when the library's debugging variable is set", () => {
  const log = vi.spyOn(console, "log");
  vi.stubEnv("LOG_TOKENS", "1");
  const { value } = parseDocumentFile("a: 1");
  const [after, printed] = [process.env.LOG_TOKENS, [...log.mock.calls]];
  vi.unstubAllEnvs();
  log.mockRestore();
  expect([value, after, printed]).toEqual([{ a: 1 }, "1", []]);
});

it.each(['a: "x\n  y" # z', "a: |\n  'x\n  y\n", 'a: x\n  "y', "['x\n y', '']"])("takes the quotes in %j", (text) => {
  expect(parseDocumentFile(text)).toMatchObject({ value: parse(text), faults: [] });
});

it("accepts 64 levels", () => expect(parseDocumentFile(`${"[".repeat(64)}1${"]".repeat(64)}`).faults).toEqual([]));

describe("a large file, whose lists and maps are composed as they close", () => {
  const read = (text, foldFrom) => {
    const { tree, faults } = readTree(text, () => {}, { foldFrom, maxHeld: Infinity });
    return faults.length > 0 ? "refused" : tree;
  };
  const readsAlike = (text) => expect(read(text, 0)).toEqual(read(text, Infinity));

  it("gives the same tree as a small one", () => {
    const style = fc.record({ collectionStyle: fc.constantFrom("block", "flow"), indentSeq: fc.boolean() });
    fc.assert(
      fc.property(fc.jsonValue({ maxDepth: 4 }), style, (value, options) => {
        readsAlike(stringify({ first: value, again: value }, options));
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it("is refused for the same slips of the hand", () => {
    const slip = fc.constantFrom("", " ", "\n", "\t", ":", ": ", "- ", ",", "[", "]", "}", " #", '"', "&a ", "? ");
    fc.assert(
      fc.property(fc.nat(acme.length), fc.nat(2), slip, (at, cut, typed) => {
        readsAlike(acme.slice(0, at) + typed + acme.slice(at + cut));
      }),
      { seed: 1, numRuns: 80 },
    );
  });

  it("is refused when what is still open is too long, however much has closed", () => {
    const faults = (text) => readTree(text, () => {}, { foldFrom: 0, maxHeld: 1000 }).faults;
    expect(faults(`a: 1${"\n".repeat(2000)}`)).toMatchObject([{ message: expect.stringContaining("too long") }]);
    expect(faults(`- [${"1,".repeat(100)}]\n`.repeat(50))).toEqual([]);
  });

  it("keeps its values, aliases and lines", () => {
    const rows = Array.from({ length: 2000 }, (_, n) => `  - id: ${n}\n    of: [*first, {n: ${n}}]\n`);
    const text = `first: &first [a]\nrows:\n${rows.join("")}last: 1`;
    const written = parseDocumentFile(text);
    expect(written.value).toEqual(parse(text, { maxAliasCount: -1 }));
    expect(written.faultAt(["rows", 1999], "")).toMatchObject({ line: 4001, column: 5 });
    expect(written.faultAt(["rows", 1999, "of", 1, "absent"], "")).toMatchObject({ line: 4002, column: 18 });
  });
});
