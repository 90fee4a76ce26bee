import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { RequestQueue } from "../../src/http/transport/overload.js";

/** Queues a request for each size, and gives the paths that the handler has been passed. */
function queueOf(sizes) {
  const started = [];
  const queue = new RequestQueue(({ url }) => started.push(url));
  const add = (url, size) => queue.add({ url, headers: { "content-length": String(size) } }, {});
  for (const [index, size] of sizes.entries()) add(`/${index}`, size);
  return { started, add };
}

it("starts small requests in order, a group in each turn, and a health check ahead of those that wait", async () => {
  const { started, add } = queueOf(Array(40).fill(100));
  await setImmediate();
  add("/healthz", 0);
  await setImmediate();
  const paths = Array.from({ length: 40 }, (_, index) => `/${index}`);
  expect(started).toEqual(paths.toSpliced(32, 0, "/healthz"));
});

it("ends a group at a large body", async () => {
  const { started } = queueOf([100, 50_000, 100]);
  await setImmediate();
  expect(started).toEqual(["/0", "/1"]);
  await setImmediate();
  expect(started).toEqual(["/0", "/1", "/2"]);
});
