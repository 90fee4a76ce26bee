import { setFlagsFromString } from "node:v8";
import { expect, it, onTestFinished } from "vitest";
import { stringEnd } from "../../src/base/json-text.js";

it("finds the end of a string of megabytes, once V8 has stopped optimizing expressions", () => {
  setFlagsFromString("--no-regexp-optimization");
  onTestFinished(() => setFlagsFromString("--regexp-optimization"));
  const text = JSON.stringify("ab ".repeat(4_000_000));
  expect(stringEnd(text, 1)).toBe(text.length - 1);
});
