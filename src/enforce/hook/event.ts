// Reads what Claude Code sends to a command hook, or Copilot CLI, which loads the same settings. It is checked by hand,
// since zod would double the hook's start-up time. The call gains what only the hook can know of the agent's paths:
// what `..` and `~` mean, and which folders stand for the project.

import { lstatSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, posix, resolve, sep, win32 } from "node:path";
import { orNothing, ShieldError } from "../../base/errors.js";
import { readAtMost } from "../../base/files.js";
import { isRecord } from "../../client/json.js";

/** Far more than the service accepts, so that an oversized result can still be withheld in its own shape. */
const MAX_EVENT_BYTES = 64 * 1024 * 1024;

const MCP_PREFIX = "mcp__";
const PATH_ARGUMENTS = ["file_path", "notebook_path", "path"];
const GIT_BASH_DRIVE = /^\/([a-z])(?:\/|$)/i;

/** The events to which the hook must be attached. */
export const HOOK_EVENTS = ["PreToolUse", "PreSkillShellCommand", "PostToolUse", "SessionStart"];

/** Copilot CLI sends Claude Code's names for these tools, with its own name for the path. */
const COPILOT_PATHS = new Map<string, readonly [theirs: string, ours: string]>([
  ...["Read", "Write", "Edit"].map((tool) => [tool, ["path", "file_path"]] as const),
  ...["Grep", "Glob"].map((tool) => [tool, ["paths", "path"]] as const),
]);

/** The event as it was sent. The agent keeps adding fields, so unknown ones are ignored. */
export type HookEvent = Record<string, unknown>;

interface HookCall {
  /** The tool's name in the policy. */
  tool: string;
  sessionId: string;
  arguments: Record<string, unknown>;
  context?: object;
}

function badEvent(fault: string): ShieldError {
  return new ShieldError("invalid_request", `The hook's standard input ${fault}`);
}

export async function readEvent(input: AsyncIterable<Uint8Array>): Promise<HookEvent> {
  const bytes = await readAtMost(input, MAX_EVENT_BYTES);
  if (!bytes) throw badEvent(`is over the limit of ${MAX_EVENT_BYTES / 1024 / 1024} MiB`);
  let event: unknown;
  try {
    event = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    // The parser's own message would quote the input.
    throw badEvent(bytes.length === 0 ? "is empty" : "is not JSON");
  }
  if (!isRecord(event)) throw badEvent("is not a JSON object");
  return event;
}

export function isSessionStart(event: HookEvent): boolean {
  return event.hook_event_name === "SessionStart";
}

export function isAfterTool(event: HookEvent): boolean {
  return event.hook_event_name === "PostToolUse";
}

/** Whether the event is for a command in a skill's text, such as !`git status`, which runs with no tool call. */
export function isSkillCommand(event: HookEvent): boolean {
  return event.hook_event_name === "PreSkillShellCommand";
}

/** Copilot CLI sends a result as text, and takes a replacement in a form of its own. */
export function hasCopilotResult(event: HookEvent): boolean {
  return event.tool_response === undefined && event.tool_result !== undefined;
}

export function toolResultIn(event: HookEvent): unknown {
  return hasCopilotResult(event) ? Object(event.tool_result).text_result_for_llm : event.tool_response;
}

/** Only Copilot's events have a `timestamp`. There, its own argument replaces one that the tool would ignore. */
function withClaudePath({ tool_name, timestamp }: HookEvent, input: Record<string, unknown>): Record<string, unknown> {
  const [theirs, ours] = COPILOT_PATHS.get(tool_name as string) ?? [];
  if (!theirs || !ours || input[theirs] === undefined) return input;
  return timestamp === undefined && input[ours] !== undefined ? input : { ...input, [ours]: input[theirs] };
}

export function isMcpTool({ tool_name }: HookEvent): boolean {
  return typeof tool_name === "string" && tool_name.startsWith(MCP_PREFIX);
}

function textIn(event: HookEvent, key: string): string {
  const value = event[key];
  if (typeof value !== "string" || value === "") throw badEvent(`has no text in \`${key}\``);
  return value;
}

/** Turns `mcp__s__t` into `s/t`. Either name may hold `__`, so the server's own name says where to split, if it is sent. */
function mcpToolName(event: HookEvent): string {
  const name = textIn(event, "tool_name").slice(MCP_PREFIX.length);
  const { name: given } = Object(event.mcp_server) as { name?: unknown };
  // The agent writes each other character as `_`, so a plugin's server `plugin:p:s` becomes `plugin_p_s`.
  const server = typeof given === "string" ? given.replace(/[^\w-]/g, "_") : "";
  const end = server && name.startsWith(`${server}__`) ? server.length : name.indexOf("__");
  if (end < 1) throw badEvent("has a `tool_name` that starts with `mcp__`, but is not `mcp__SERVER__TOOL`");
  return `${name.slice(0, end)}/${name.slice(end + "__".length)}`;
}

/** A policy refuses a name with `..` or `~`, since tools disagree on them. This is how the agent's own tools read them. */
function plainPath(text: string, from: string): string {
  const isWindows = /^(?:[a-z]:|\\\\)/i.test(from);
  const paths = isWindows ? win32 : posix;
  let path = text.replace(/^~(?=$|[/\\])/, homedir);
  if (isWindows) path = path.replace(GIT_BASH_DRIVE, (_, drive: string) => `${drive.toUpperCase()}:/`);
  const segments = path.split(isWindows ? /[/\\]/ : "/");
  if (!segments.includes("..")) return path;
  // After a link, the system and the text disagree on where `..` leads, so the name is left to be refused.
  const isAfterLink = (segment: string, at: number): boolean =>
    segment === ".." &&
    !!orNothing(() => lstatSync(paths.resolve(from, segments.slice(0, at).join("/"))).isSymbolicLink());
  return segments.some(isAfterLink) ? path : paths.resolve(from, path);
}

function withPlainPaths(tool: string, input: Record<string, unknown>, cwd: string): Record<string, unknown> {
  const plain = { ...input };
  for (const key of PATH_ARGUMENTS) if (typeof plain[key] === "string") plain[key] = plainPath(plain[key], cwd);
  if (tool === "Glob" && typeof plain.pattern === "string") {
    plain.pattern = plainPath(plain.pattern, typeof plain.path === "string" ? resolve(cwd, plain.path) : cwd);
  }
  return plain;
}

/** The top of the repository that holds a folder, and then that of each of its other worktrees. */
function worktrees(folder: string): string[] {
  const entry = orNothing(() => lstatSync(join(folder, ".git")));
  if (!entry) return dirname(folder) === folder ? [] : worktrees(dirname(folder));
  const pointer = entry.isFile() ? readFileSync(join(folder, ".git"), "utf8").replace("gitdir:", "").trim() : undefined;
  const shared = pointer ? resolve(folder, pointer, "../..") : join(folder, ".git");
  if (basename(shared) !== ".git") return [];
  const others = (orNothing(() => readdirSync(join(shared, "worktrees"))) ?? []).flatMap((name) => {
    const own = join(shared, "worktrees", name);
    // A worktree counts only while it and its repository name each other.
    const file = orNothing(() => resolve(own, readFileSync(join(own, "gitdir"), "utf8").trim()));
    return file && orNothing(() => lstatSync(file).isFile()) ? dirname(file) : [];
  });
  return [dirname(shared), ...others];
}

/** Folders, each with the one that it stands for, in the order in which they apply. */
function folderAliases(cwd: string): Record<string, string> {
  const aliases: [string, string][] = [["~", homedir()]];
  const real = orNothing(() => realpathSync(cwd));
  if (real) {
    // The agent may name its folder through a link, as it may name one under `/tmp` on macOS.
    let [given, same] = [resolve(cwd), real];
    while (given !== same && basename(given) === basename(same) && dirname(given) !== dirname(dirname(given))) {
      [given, same] = [dirname(given), dirname(same)];
    }
    if (given !== same) aliases.push([given, same]);
    const [main = "", ...others] = orNothing(() => worktrees(real)) ?? [];
    for (const other of others) aliases.push([other, main]);
  }
  return Object.fromEntries(aliases.map((pair) => pair.map((path) => path.replaceAll(sep, "/"))));
}

/** The call as the policy sees it. Throws unless the event is one from before or after a tool. */
export function hookCall(event: HookEvent): HookCall {
  if (!HOOK_EVENTS.includes(event.hook_event_name as string)) {
    throw badEvent(`has a \`hook_event_name\` other than ${HOOK_EVENTS.join(", ")}`);
  }
  if (isAfterTool(event) && toolResultIn(event) === undefined) throw badEvent("has no `tool_response`");
  const { tool_input: input } = event;
  if (!isRecord(input)) throw badEvent("has no object in `tool_input`");
  const sessionId = textIn(event, "session_id");
  if (isMcpTool(event)) return { tool: mcpToolName(event), sessionId, arguments: input };
  // The agent's `cwd` comes last, so that it replaces one that the model wrote.
  const [tool, cwd] = [textIn(event, "tool_name"), textIn(event, "cwd")];
  const args = { ...withPlainPaths(tool, withClaudePath(event, input), cwd), cwd };
  return { tool, sessionId, arguments: args, context: { folder_aliases: folderAliases(cwd) } };
}

/** The reverse of `hookCall`: arguments that were decided, as an input for the tool. */
export function toolInput(event: HookEvent, decided: Record<string, unknown>): Record<string, unknown> {
  const { cwd: _, ...input } = decided;
  return isMcpTool(event) ? decided : input;
}
