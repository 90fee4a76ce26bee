// The one policy of a client's servers: where it is kept, and how each server's tools get into it.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { draftTools } from "../../authoring/import/mcp.js";
import { mergeTools } from "../../authoring/import/merge.js";
import { faultText } from "../../base/errors.js";
import { sha256 } from "../../base/json.js";
import { configFolder, defaultStateFolder, stateFolder } from "../../base/state-folder.js";
import { plural, quoteSome } from "../../base/text.js";
import { escapeGlob } from "../../engine/glob.js";
import { editFile, replaceIfUnchanged } from "../edit-file.js";
import { loadPolicies } from "../input.js";
import { print } from "../output.js";
import { agrees, reviewLines } from "../review.js";
import { type ClientConfig, optionOf, slug } from "./config.js";
import type { Listing } from "./launch.js";

function isWithin(path: string, folder: string): boolean {
  return (path + sep).startsWith(folder + sep);
}

/** A policy that the entries already name is kept, unless it could have come with a cloned project. */
export function policyFor({ file, folder, entries }: ClientConfig): string {
  const isTrusted = (path: string): boolean =>
    folder === homedir() || isWithin(path, configFolder()) || !isWithin(realpathSync(path), realpathSync(folder));
  const named = entries.flatMap((entry) => optionOf(entry, "--policy") ?? []).map((path) => resolve(folder, path));
  const name = slug(`${basename(dirname(file))}-${basename(file, ".json").replace(/^\./, "")}`).replace(/[^\w-]/g, "_");
  return (
    named.find((path) => existsSync(path) && isTrusted(path)) ??
    join(configFolder(), `${name.toLowerCase()}-${sha256(realpathSync(file)).slice(-6)}.yaml`)
  );
}

/** A guarded server may reach the whole home folder. Moving a folder above the policy would also get at it. */
function guardRule({ file }: ClientConfig, policy: string): object {
  const above: string[] = [];
  for (let folder = dirname(policy); isWithin(dirname(folder), homedir()); folder = dirname(folder)) above.push(folder);
  const globs = (paths: string[], end: string): string[] =>
    paths
      .flatMap((path) => (existsSync(path) ? [path, realpathSync(path)] : [path]))
      .map((path) => escapeGlob(path.replaceAll(sep, "/")) + end);
  const [folders, isOwn] = [[configFolder(), stateFolder(), defaultStateFolder()], isWithin(policy, configFolder())];
  const files = isOwn ? above.filter((folder) => folder !== configFolder()) : [policy];
  return {
    id: "no-change-to-the-guard",
    match: {
      touches: {
        access: ["write", "delete"],
        within: [...new Set([...globs(folders, "/**"), ...globs([file, ...files], "")])],
      },
    },
    decision: "deny",
    message: "Only the user may change this policy and the client's configuration.",
  };
}

export class ClientPolicy {
  readonly file: string;
  /** Undefined until there is a policy. */
  text: string | undefined;
  readonly #config: ClientConfig;
  readonly #source: Buffer | undefined;
  /** The tools that were ever drafted, one a line. One that the policy now lacks was deleted by its owner. */
  readonly #draftedFile: string;
  readonly #drafted: Set<string>;

  /** Throws if there is a policy that is not valid. */
  static async open(config: ClientConfig, file: string): Promise<ClientPolicy> {
    if (existsSync(file)) await loadPolicies(file);
    return new ClientPolicy(config, file);
  }

  private constructor(config: ClientConfig, file: string) {
    this.file = file;
    this.#config = config;
    this.#source = existsSync(file) ? readFileSync(file) : undefined;
    this.text = this.#source?.toString();
    this.#draftedFile = join(stateFolder(), "drafted", sha256(file).slice(-16));
    const isKnown = this.#source && existsSync(this.#draftedFile);
    this.#drafted = new Set(isKnown ? readFileSync(this.#draftedFile, "utf8").split("\n") : []);
  }

  /** Adds a server's tools, and says what became of them. If the server is known, its news needs a yes of its own. */
  async add({ catalog, shown }: Listing, yes: boolean | undefined): Promise<string> {
    if (catalog.tools.size === 0) throw new Error("it lists no tool that can be drafted");
    const listed = [...catalog.tools.values()].filter(({ isMethod }) => !isMethod);
    const notes = [plural(listed.length, "tool"), ...catalog.leftOut.map((one) => `left out ${faultText(one)}`)];
    this.text ??= draftTools(catalog, { firstRules: [guardRule(this.#config, this.file)] }).text;
    const source = Buffer.from(this.text);
    let merged = mergeTools(catalog, this.file, source, { accept: true });
    const named = (kind: string): string[] =>
      merged.changes.flatMap(({ tool, change }) => (change === kind ? tool : []));
    const deleted = named("added").filter((tool) => this.#drafted.has(tool));
    if (deleted.length > 0) {
      const tools = new Map([...catalog.tools].filter(([name]) => !deleted.includes(name)));
      merged = mergeTools({ ...catalog, tools }, this.file, source, { accept: true });
      notes.push(`denied, since you deleted the entry: ${quoteSome(deleted)}`);
    }
    const isKnown = named("added").length < catalog.tools.size || named("removed").length > 0;
    const added = (isKnown ? named("added") : []).map((tool) => ({
      tool,
      definition: catalog.tools.get(tool)?.definition ?? {},
    }));
    const review = [...merged.review, ...added].map(({ tool, definition }) => ({
      tool,
      definition: shown(definition),
    }));
    const news = plural(review.length, "new or changed tool");
    print(...reviewLines({ ...merged, review }));
    const accepts = review.length === 0 || (await agrees(`Accept ${news}?`, yes));
    if (review.length > 0) notes.push(`${news} ${accepts ? "accepted" : "still refused"}`);
    if (named("removed").length > 0) notes.push(`gone: ${quoteSome(named("removed"))}`);
    if (accepts) {
      this.text = merged.text;
      for (const tool of catalog.tools.keys()) this.#drafted.add(tool);
    }
    return notes.join("; ");
  }

  save(): void {
    if (this.text === undefined || this.text === this.#source?.toString()) return;
    replaceIfUnchanged(this.file, this.#source, this.text);
    editFile(this.#draftedFile, () => [...this.#drafted].join("\n"));
  }
}
