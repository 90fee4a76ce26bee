// An MCP client's configuration: where it is, which servers it names, and the edits that put one behind the proxy.
// Each edit is a splice of the text that another splice takes back, so undoing needs no copy of the file or its secrets.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { readDocumentFile } from "../../base/files.js";
import { isObject, type JsonObject } from "../../base/json.js";
import { quote } from "../../base/text.js";
import { badInput, cannotRead } from "../output.js";

/** The proxy's options that mark an entry as ours, and one that had no `args`. */
export const MARK = "--protects";
const HAD_NO_ARGS = "--had-no-args";

export interface Entry {
  name: string;
  /** For a server that Claude Code's own file gives to one project. */
  project: string | undefined;
  node: Node;
  settings: JsonObject;
  /** The server's own command and arguments, as they are written. */
  words: string[];
  /** If the entry is ours, the command and arguments that stand before `--`. */
  proxy: string[] | undefined;
  /** Why it cannot be put behind the proxy. */
  obstacle: string | undefined;
}

export interface ClientConfig {
  file: string;
  source: Buffer;
  text: string;
  /** The project that the file belongs to, or else the file's own folder. */
  folder: string;
  settings: JsonObject;
  entries: Entry[];
}

interface Splice {
  start: number;
  end: number;
  text: string;
}

/** The clients' files that exist, for the user and for the working folder. */
export function findConfigs(): { client: string; file: string }[] {
  const home = homedir();
  const applications =
    process.platform === "darwin"
      ? join(home, "Library", "Application Support")
      : process.env[process.platform === "win32" ? "APPDATA" : "XDG_CONFIG_HOME"] || join(home, ".config");
  const clients = new Map([
    [join(applications, "Claude", "claude_desktop_config.json"), "Claude Desktop"],
    [join(home, ".claude.json"), "Claude Code"],
    [resolve(".mcp.json"), "Claude Code"],
    [join(home, ".cursor", "mcp.json"), "Cursor"],
    [resolve(".cursor", "mcp.json"), "Cursor"],
    [join(applications, "Code", "User", "mcp.json"), "VS Code"],
    [resolve(".vscode", "mcp.json"), "VS Code"],
  ]);
  return [...clients].filter(([file]) => existsSync(file)).map(([file, client]) => ({ client, file }));
}

function membersOf(node: Node | undefined): [string, Node][] {
  if (node?.type !== "object") return [];
  return (node.children ?? []).map(({ children: [key, value] = [] }) => [key?.value, value as Node]);
}

function hasRepeatedKey(node: Node): boolean {
  return new Set(membersOf(node).map(([key]) => key)).size < membersOf(node).length;
}

function findObstacle(node: Node, settings: JsonObject, isSwitchedOff: boolean): string | undefined {
  const { command, args = [], url, serverUrl, type = "stdio", disabled, enabled } = settings;
  if (hasRepeatedKey(node)) return "its entry has a key twice";
  if (/http|sse|ws/i.test(String(type)) || (!command && (url ?? serverUrl))) {
    return "it is remote; `shield-pdp proxy --upstream` can guard it";
  }
  if (typeof command !== "string" || command.trim() === "") return "its entry has no `command`";
  if (!Array.isArray(args) || args.some((one) => typeof one === "object")) return "its `args` is not a list of words";
  if (isSwitchedOff || disabled === true || enabled === false) return "it is disabled; run this again once it is on";
  return undefined;
}

function entriesIn(holder: Node, key: string, project?: string): Entry[] {
  const switchedOff = findNodeAtLocation(holder, ["disabledMcpServers"])?.children?.map(({ value }) => value) ?? [];
  const sections = membersOf(holder).filter(([name]) => name === key);
  return sections
    .flatMap(([, section]) => membersOf(section))
    .map(([name, node]) => {
      const settings: JsonObject = node.type === "object" ? getNodeValue(node) : {};
      const all = [settings.command, ...(Array.isArray(settings.args) ? settings.args : [])].map((one) =>
        typeof one === "object" ? "" : String(one),
      );
      const dashes = all.indexOf("--");
      const isOurs = all[2] === "proxy" && dashes > 2 && dashes < all.length - 1 && all.slice(0, dashes).includes(MARK);
      const isByHand =
        !isOurs && all.includes("proxy") && all.some((word) => /shield-pdp|cli[\\/]main\.js$/.test(word));
      return {
        name,
        project,
        node,
        settings,
        words: isOurs ? all.slice(dashes + 1) : all,
        proxy: isOurs ? all.slice(0, dashes) : undefined,
        obstacle: isByHand
          ? "it already has a proxy that was set up by hand"
          : findObstacle(node, settings, switchedOff.includes(name)),
      };
    });
}

function parse(file: string, text: string): Node {
  const errors: ParseError[] = [];
  // A space in place of the byte order mark keeps every offset.
  const root = parseTree(text.replace(/^\ufeff/, " "), errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first && root?.type === "object") return root;
  const cause = first
    ? `line ${text.slice(0, first.offset).split("\n").length}: ${printParseErrorCode(first.error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase()}`
    : "it holds no object";
  throw badInput(`${quote(file)} is not valid JSON: ${cause}`);
}

export function readConfig(given: string): ClientConfig {
  const file = resolve(given);
  let source: Buffer;
  try {
    source = readDocumentFile(file);
  } catch (error) {
    throw cannotRead(given, error);
  }
  const text = source.toString();
  if (!source.equals(Buffer.from(text)) || text.includes("\0")) throw badInput(`Save ${quote(file)} as UTF-8 first`);
  const root = parse(file, text);
  const entries = [
    ...entriesIn(root, "mcpServers"),
    ...entriesIn(root, "servers"),
    ...membersOf(findNodeAtLocation(root, ["projects"])).flatMap(([path, node]) => entriesIn(node, "mcpServers", path)),
  ];
  const isNested = [".vscode", ".cursor"].includes(basename(dirname(file)));
  const settings = getNodeValue(root);
  return {
    file,
    source,
    text,
    folder: dirname(isNested ? dirname(file) : file),
    settings: isObject(settings) ? settings : {},
    entries,
  };
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}

function commandNodes({ node }: Entry): { command: Node; args: Node | undefined; items: Node[] } {
  const args = findNodeAtLocation(node, ["args"]);
  return { command: findNodeAtLocation(node, ["command"]) as Node, args, items: args?.children ?? [] };
}

/** What goes between a comma and something that is laid out like this node: a new line if it starts one. */
function gapBefore(text: string, { offset }: Node): string {
  return /\r?\n[ \t]*$/.exec(text.slice(Math.max(0, offset - 200), offset))?.[0] ?? " ";
}

function listText(words: string[]): string {
  return words.map((word) => JSON.stringify(word)).join(", ");
}

/** Makes the entry run `proxy`, which is a command with its arguments, and which takes the server's after `--`. */
export function wrap({ text }: ClientConfig, entry: Entry, [program, ...options]: string[]): Splice[] {
  const { command, args, items } = commandNodes(entry);
  const [first] = items;
  const asProxy = { start: command.offset, end: endOf(command), text: JSON.stringify(program) };
  if (entry.proxy) {
    const end = endOf(items[entry.proxy.length - 2] as Node);
    const marks = entry.proxy.includes(HAD_NO_ARGS) && !options.includes(HAD_NO_ARGS) ? [HAD_NO_ARGS] : [];
    return [asProxy, { start: (first as Node).offset, end, text: listText([...options, ...marks]) }];
  }
  const added = `${listText([...options, ...(args ? [] : [HAD_NO_ARGS]), "--"])}, ${text.slice(command.offset, endOf(command))}`;
  const insert = (at: number, text: string): Splice => ({ start: at, end: at, text });
  if (first) return [asProxy, insert(first.offset, `${added},${gapBefore(text, first)}`)];
  if (args) return [asProxy, insert(args.offset + 1, added)];
  return [asProxy, insert(endOf(command), `,${gapBefore(text, command.parent as Node)}"args": [${added}]`)];
}

/** Takes back `wrap`, even if the client has laid the file out afresh since. */
export function unwrap({ text }: ClientConfig, entry: Entry): Splice[] {
  const { command, args, items } = commandNodes(entry);
  const [own, next] = items.slice(entry.proxy?.length) as [Node, Node?];
  const restored = { start: command.offset, end: endOf(command), text: text.slice(own.offset, endOf(own)) };
  const cut = (start: number, end: number): Splice[] => [restored, { start, end, text: "" }];
  const start = (items[0] as Node).offset;
  if (next) return cut(start, next.offset);
  if (!entry.proxy?.includes(HAD_NO_ARGS)) {
    return cut(start, endOf(own) + (/^\s*,/.exec(text.slice(endOf(own)))?.[0].length ?? 0));
  }
  const [members, member] = [entry.node.children ?? [], args?.parent as Node];
  const [before, after] = [members[members.indexOf(member) - 1], members[members.indexOf(member) + 1] as Node];
  return before ? cut(endOf(before), endOf(member)) : cut(member.offset, after.offset);
}

/** Throws if the result would not be JSON. */
export function spliced({ file, text }: ClientConfig, splices: Splice[]): string {
  const result = splices
    .toSorted((a, b) => b.start - a.start)
    .reduce((edited, splice) => edited.slice(0, splice.start) + splice.text + edited.slice(splice.end), text);
  parse(file, result);
  return result;
}

export function optionOf({ proxy = [] }: Entry, option: string): string | undefined {
  return proxy.includes(option) ? proxy[proxy.indexOf(option) + 1] : undefined;
}

/** A name that is safe as a file's, and as a prefix in a policy. */
export function slug(text: string): string {
  return (
    text
      .replace(/[^\p{L}\p{N}_.-]+/gu, "-")
      .slice(0, 60)
      .replace(/^[-.]+|-+$/g, "") || "server"
  );
}
