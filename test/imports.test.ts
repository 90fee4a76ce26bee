import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, posix, sep } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/service.js";

const page = readFileSync(join(ROOT, "docs/architecture.md"), "utf8");
const levels = new Map([...page.matchAll(/^\| (\d) +\| `(\w+)\/`/gm)].map(([, level, room]) => [room, Number(level)]));
const levelOf = (room) => levels.get(room);
const roomOf = (file) => file.split("/")[0];
const sourceOf = (file) => readFileSync(join(ROOT, "src", file), "utf8");

const files = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => file.replaceAll(sep, "/"));
const byStem = new Map(files.map((file) => [file.replace(/\.tsx?$/, ""), file]));
const imports = files.flatMap((file) => {
  const found = sourceOf(file).matchAll(/^(?:import|export)( type)?\b[^;]*?from "(.+)";|\bimport[( ]"(.+?)"/gm);
  return [...found].map(([, typeOnly, named, bare]) => {
    const target = named ?? bare;
    const stem = posix.join(dirname(file), target).replace(/\.(js|tsx?)$/, "");
    return { file, target, typeOnly: Boolean(typeOnly), to: target.startsWith(".") ? byStem.get(stem) : undefined };
  });
});
const crossings = imports.filter(({ file, to }) => to && roomOf(to) !== roomOf(file));
const named = (list) => list.map(({ file, target }) => `${file} imports ${target}`);

test("the architecture page gives every room a level", () => {
  expect([...levels.keys()].sort()).toEqual([...new Set(files.map(roomOf))].sort());
});

test("every source file and folder that the architecture page names is there", () => {
  const paths = readdirSync(join(ROOT, "src"), { recursive: true }).map((path) => `/${path.replaceAll(sep, "/")}/`);
  const names = [...page.matchAll(/`((?!src\/|test\/|dist\/|openapi\/)[\w/.-]+?(?:\.ts|\.js|(?=\/`)))\/?`/g)];
  expect(names.length).toBeGreaterThan(40);
  expect(names.map(([, name]) => name).filter((name) => !paths.some((path) => path.endsWith(`/${name}/`)))).toEqual([]);
});

test("imports between rooms run one way", () => {
  expect(crossings.length).toBeGreaterThan(0);
  expect(named(crossings.filter(({ file, to }) => levelOf(roomOf(to)) >= levelOf(roomOf(file))))).toEqual([]);
});

test("no files import each other in a circle, even for types", () => {
  const circles = [];
  const finished = new Set();
  function visit(file, path) {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" → "));
    if (path.includes(file) || finished.has(file)) return;
    for (const { to } of imports.filter((one) => one.file === file && one.to)) visit(to, [...path, file]);
    finished.add(file);
  }
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

test("the client and the console take only types, and only from api/", () => {
  const outer = crossings.filter(({ file }) => ["client", "console"].includes(roomOf(file)));
  expect(named(outer.filter(({ to, typeOnly }) => !typeOnly || roomOf(to) !== "api"))).toEqual([]);
});

test("only http/ knows the web framework", () => {
  expect(named(imports.filter(({ file, target }) => /fastify/.test(target) && roomOf(file) !== "http"))).toEqual([]);
});

test("the engine has no I/O, clock or randomness", () => {
  const builtIn = imports.filter(({ file, target }) => roomOf(file) === "engine" && target.startsWith("node:"));
  expect(named(builtIn.filter(({ target }) => !/^node:(crypto|path|querystring|url)\b/.test(target)))).toEqual([]);
  const impure = (file) => /\b(Date\b|performance\.|process\.)|random\w*\(/.test(sourceOf(file));
  expect(files.filter((file) => roomOf(file) === "engine" && impure(file))).toEqual([]);
});
