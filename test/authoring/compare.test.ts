import fc from "fast-check";
import { expect, test } from "vitest";
import { runStep } from "../../src/authoring/tests/run.js";

const mismatches = async (expected, reply) => (await runStep({ expect: expected }, () => reply)).mismatches;
const matches = async (expected, actual) => (await mismatches(expected, actual)).length === 0;

test("objects match as subsets, and each difference has its path", async () => {
  const actual = { decision: "deny", reason: { code: "rule", rule: "a" }, action: null };
  expect(await mismatches({ reason: { code: "rule" }, action: null }, actual)).toEqual([]);
  expect(await mismatches({ reason: { cod: "rule", rule: "b" }, action: { count: 1 } }, actual)).toEqual([
    { path: "reason.cod", expected: "rule", actual: undefined },
    { path: "reason.rule", expected: "b", actual: "a" },
    { path: "action", expected: { count: 1 }, actual: null },
  ]);
});

test.each([
  [{}, { a: 1 }],
  [{ a: null }, {}],
  [{ constructor: {} }, {}],
  [[1], [1, 1]],
  [
    [1, 1],
    [1, 2],
  ],
  [["1"], [1]],
  [[], {}],
  [
    [{ a: 1 }, { a: 1 }],
    [{ a: 1 }, { a: 2 }],
  ],
  [
    [{ a: 1 }, 2],
    [2, 3],
  ],
])("%j does not match %j", async (expected, actual) => {
  expect(await matches(expected, actual)).toBe(false);
});

test("lists match exactly when some order of them does", async () => {
  const orders = (list) =>
    list.length < 2 ? [list] : list.flatMap((one, at) => orders(list.toSpliced(at, 1)).map((rest) => [one, ...rest]));
  const fits = (part, whole) => Object.entries(part).every(([key, value]) => whole[key] === value);
  const bit = fc.integer({ min: 0, max: 1 });
  const pair = fc.tuple(fc.oneof(fc.record({ a: bit }), fc.record({ b: bit })), fc.record({ a: bit, b: bit }));
  const property = fc.asyncProperty(fc.array(pair, { maxLength: 5 }), async (pairs) => {
    const [expected, actual] = [0, 1].map((side) => pairs.map((one) => one[side]));
    const inSomeOrder = orders(actual).some((order) => expected.every((one, at) => fits(one, order[at])));
    expect(await matches(expected, actual)).toBe(inSomeOrder);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
