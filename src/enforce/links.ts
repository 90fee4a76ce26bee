// The hook and the stdio proxy run beside the files, which the service may not. So they follow the links in a call's
// paths, and tell the service where each leads.

import { type Dirent, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, parse, relative, sep } from "node:path";
import { orNothing } from "../base/errors.js";
import { ServiceError } from "../client/errors.js";
import { withDecide } from "../client/guard/options.js";
import type { Link } from "../engine/call.js";
import { segmentTest } from "../engine/glob.js";
import type { EnforcementService } from "./backend.js";

/** Linux gives up on a path after this many links. */
const MAX_HOPS = 40;
/** The most folder entries that one call's patterns are matched against. */
const MAX_ENTRIES = 200_000;
/** The most arguments that are looked up before the service has asked for them. */
const MAX_GUESSES = 32;
const MAX_GUESS_LENGTH = 1024;
const SEPARATOR = sep === "/" ? "/" : /[/\\]/;
/** In JSON, a string that starts with `~` or has a `..` segment. */
const UNCLEAR_START = /"~|["/\\]\.\.["/\\]/;
const PATTERN = /[*?[]/;

/** The text of a link. A path that cannot be examined cannot be opened by the tool either, so it counts as no link. */
function linkText(path: string): string | undefined {
  // A call may name a socket, and `isOwn` in local/place.ts says why that needs `bigint`.
  const stats = orNothing(() => lstatSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats?.isSymbolicLink() ? orNothing(() => readlinkSync(path)) : undefined;
}

/** As in a shell, a pattern skips hidden names unless it starts with a dot. One that cannot be read may match any. */
function nameTest(pattern: string): (name: string) => boolean {
  const fits = orNothing(() => segmentTest(pattern));
  return (name) => (pattern.startsWith(".") || !name.startsWith(".")) && (!fits || fits(name));
}

/** Follows the links in the paths of one call. */
class LinkFinder {
  readonly #links = new Map<string, string[]>();
  #entries = 0;

  get links(): Link[] {
    return [...this.#links].map(([path, leads_to]) => ({ path, leads_to }));
  }

  lookUp(path: string): void {
    const isHome = path === "~" || path.startsWith("~/");
    const isRelative = !isHome && !isAbsolute(path);
    const { root } = parse(path);
    const segments = path.slice(isHome ? 2 : root.length).split(SEPARATOR);
    const named = (real: string): string => {
      const fromHere = isRelative ? relative(".", real) || "." : "..";
      return (fromHere.split(sep)[0] === ".." ? real : fromHere).replaceAll(sep, "/");
    };
    const ends: string[] = [];
    // Merely examining a share would send the user's credentials to its server.
    if (root.length > "C:/".length) return void this.#links.set(path, ends);

    let folder = isHome ? homedir() : isRelative ? process.cwd() : root;
    let written = isHome ? "~/" : root;
    let isLinked = false;
    let passed: string[] = [];
    for (const [index, segment] of segments.entries()) {
      if (PATTERN.test(segment)) ends.push(...this.#linkedMatches(folder, segments.slice(index), false));
      passed = this.#step(folder, segment);
      folder = passed.at(-1) as string;
      written += segment;
      if (passed.length > 1) {
        isLinked = true;
        // The policy may name this folder, as it may name `/tmp` on macOS.
        if (index < segments.length - 1 && !this.#links.has(written)) this.#links.set(written, [named(folder)]);
      }
      written += "/";
    }
    if (isLinked) ends.push(...(passed.length > 1 ? passed.slice(1) : passed));
    this.#links.set(path, [...new Set(ends.map(named))]);
  }

  /** The entry `name` of a real folder, and then each name that its links pass through. The last need not exist. */
  #step(folder: string, name: string, hops = { left: MAX_HOPS }): string[] {
    const path = name === ".." ? dirname(folder) : join(folder, name);
    const text = linkText(path);
    if (text === undefined || --hops.left < 0) return [path];
    const { root } = parse(text);
    let passed = [root || folder];
    for (const segment of text.slice(root.length).split(SEPARATOR)) {
      passed = this.#step(passed.at(-1) as string, segment, hops);
    }
    return [path, ...passed];
  }

  /** Where those matches of a pattern lead that go through a link. */
  #linkedMatches(folder: string, [segment, ...rest]: string[], isLinked: boolean): string[] {
    if (segment === undefined) return isLinked ? [folder] : [];
    let names = [segment];
    if (PATTERN.test(segment)) {
      const entries = orNothing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
      const fits = nameTest(segment);
      this.#entries += entries.length;
      if (this.#entries > MAX_ENTRIES) {
        throw new ServiceError(
          "invalid_request",
          `Its patterns go through over ${MAX_ENTRIES} files. Use narrower ones`,
        );
      }
      const mayCount = (entry: Dirent): boolean =>
        isLinked || entry.isSymbolicLink() || (rest.length > 0 && entry.isDirectory());
      names = entries.filter((entry) => mayCount(entry) && fits(entry.name)).map(({ name }) => name);
    }
    // `**` may also stand for no folder at all.
    const here = segment === "**" && rest.length > 0 ? this.#linkedMatches(folder, rest, isLinked) : [];
    const below = names.flatMap((name) => {
      const [own, ...passed] = this.#step(folder, name);
      if (rest.length === 0 && passed.length > 0) return passed;
      return this.#linkedMatches(passed.at(-1) ?? (own as string), rest, isLinked || passed.length > 0);
    });
    return [...here, ...below];
  }
}

function shortTexts(args: object | string): string[] {
  const isShort = (value: unknown): value is string =>
    typeof value === "string" && value.length <= MAX_GUESS_LENGTH && /^\P{Cc}+$/u.test(value);
  return typeof args === "string" ? [] : Object.values(args).flat().filter(isShort).slice(0, MAX_GUESSES);
}

/**
 * The same service, deciding on real paths too. Only the policy knows which paths a call has, so the service asks for
 * any that were not looked up. To spare that second request, arguments that are likely to be paths are sent at once.
 * With `roots`, the folders that an MCP client has given the tool's server, it also says where a path may start.
 */
export function followingLinks(service: EnforcementService, roots?: ReadonlySet<string>): EnforcementService {
  /** For each tool, what stood before a relative argument in the last path that the service asked for. */
  const bases = new Map<string, string>();

  return withDecide(service, async (given, options) => {
    const isUnclear = roots && (roots.size > 0 || UNCLEAR_START.test(JSON.stringify(given.arguments)));
    const request = isUnclear
      ? { ...given, context: { ...given.context, local_paths: { home: homedir(), roots: [...roots] } } }
      : given;
    const finder = new LinkFinder();
    const texts = shortTexts(request.arguments);
    const base = bases.get(request.tool);
    for (const text of texts) {
      if (isAbsolute(text)) finder.lookUp(text);
      else if (base !== undefined) finder.lookUp(base + text);
    }
    const reply = await service.decide({ ...request, links: finder.links, looks_up: true }, options);
    if (!reply.look_up) return reply;

    for (const path of reply.look_up) finder.lookUp(path);
    const [first = ""] = reply.look_up;
    const ending = texts.find((text) => first === text || first.endsWith(`/${text}`));
    if (ending) bases.set(request.tool, first.slice(0, -ending.length));
    return service.decide({ ...request, links: finder.links, looks_up: true }, options);
  });
}
