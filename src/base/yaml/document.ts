import { LineCounter } from "yaml";
import type { z } from "zod";
import type { Fault } from "../errors.js";
import { MAX_DOCUMENT_BYTES, TOO_LARGE } from "../files.js";
import { isObject } from "../json.js";
import { describeIssues } from "../schema-faults.js";
import { type DocumentPath, pathText, quote } from "../text.js";
import {
  type Key,
  MAX_DOCUMENT_DEPTH,
  MAX_DOCUMENT_VALUES,
  MERGE_KEY,
  readTree,
  type SyntaxFault,
  TOO_DEEP,
  TOO_MANY,
  type Tree,
} from "./tree.js";

/** Faults take far more memory than values, so the check of a larger file stops at its first faults. */
const MAX_VALUES_CHECKED_IN_FULL = 200_000;

/** A YAML or JSON file that a person wrote. `value` means nothing unless `faults` is empty. */
export interface ParsedDocument {
  value: unknown;
  /** How many values it holds, at every depth. */
  values?: number;
  faults: Fault[];
  /** Makes a fault at the line of `path` or, if that is missing from the file, of its nearest parent. */
  faultAt(path: DocumentPath, message: string): Fault;
}

const MAX_FAULTS = 100;

const lengthOf = (text: unknown): number => (typeof text === "string" ? text.length : 0);

/** Converts a tree to JSON. Aliases are expanded and count toward the limits, which stops a YAML bomb. */
function toValue(root: Tree): { value: unknown; values: number; faults: SyntaxFault[] } {
  const faults: SyntaxFault[] = [];
  const anchors = new Map<string, Tree>();
  const targets = new Map<Tree, Tree>();
  let values = 0;
  let characters = 0;
  let overLimit = false;

  function fault({ offset }: Tree, message: string): void {
    if (faults.length < MAX_FAULTS && !overLimit) faults.push({ offset, message });
  }

  /** Checks the tree before aliases are expanded, and resolves each alias to its anchor. */
  function check(tree: Tree): void {
    const { kind, content, key, anchor } = tree;
    if (anchor) anchors.set(anchor, tree);
    if (key === "__proto__") fault(tree, "`__proto__` cannot be a key");
    if ([key, content].some((text) => typeof text === "string" && !text.isWellFormed())) {
      fault(tree, "the text has a lone surrogate");
    }
    if (kind === "scalar") {
      if (typeof content === "number" && !Number.isFinite(content)) fault(tree, "a number must be finite");
    } else if (kind === "alias") {
      const target = anchors.get(content);
      if (target) targets.set(tree, target);
      else fault(tree, `${quote(`*${content}`)} reads as a YAML alias; put a value that starts with \`*\` in quotes`);
    } else {
      const keys = new Set<Key>();
      for (const member of content) {
        if (member.key !== undefined && keys.has(member.key)) {
          fault(member, `the key ${quote(member.key === MERGE_KEY ? "<<" : member.key)} is repeated`);
        }
        keys.add(member.key);
        check(member);
      }
    }
  }

  function exceededLimit(depth: number): string | undefined {
    if (depth > MAX_DOCUMENT_DEPTH) return TOO_DEEP;
    if (values > MAX_DOCUMENT_VALUES) return `with its aliases written out, ${TOO_MANY}`;
    return characters > MAX_DOCUMENT_BYTES ? `with its aliases written out, ${TOO_LARGE}` : undefined;
  }

  function build(node: Tree, depth: number): unknown {
    const { kind, content } = targets.get(node) ?? node;
    values++;
    characters += lengthOf(node.key) + lengthOf(content);
    const exceeded = exceededLimit(kind === "scalar" ? 0 : depth);
    if (exceeded) fault(node, exceeded);
    overLimit ||= exceeded !== undefined;
    if (overLimit) return null;
    if (kind === "scalar" || kind === "alias") return content;
    if (kind === "list") return content.map((member) => build(member, depth + 1));

    const members: Record<string, unknown> = {};
    for (const member of content) {
      const value = build(member, depth + 1);
      if (member.key !== MERGE_KEY) members[member.key as string] = value;
      else merge(members, [value].flat(), member);
    }
    return members;
  }

  function merge(members: Record<string, unknown>, sources: unknown[], at: Tree): void {
    if (!sources.every(isObject)) fault(at, "`<<` merges keys and values, or a list of them");
    for (const [key, value] of sources.filter(isObject).flatMap((source) => Object.entries(source))) {
      if (!Object.hasOwn(members, key)) members[key] = value;
    }
  }

  check(root);
  const value = faults.length === 0 ? build(root, 1) : undefined;
  return { value, values, faults };
}

function offsetFinder(root: Tree | undefined): (path: DocumentPath) => number {
  const byKey = new Map<Tree, Map<Key, Tree>>();
  function memberOf(tree: Tree | undefined, step: string | number): Tree | undefined {
    if (tree?.kind === "list") return tree.content[Number(step)];
    if (tree?.kind !== "map") return undefined;
    if (!byKey.has(tree)) byKey.set(tree, new Map(tree.content.map((member) => [member.key, member])));
    return byKey.get(tree)?.get(String(step));
  }
  return (path) => {
    let tree = root;
    for (const step of path) {
      const member = memberOf(tree, step);
      if (!member) break;
      tree = member;
    }
    return tree?.offset ?? 0;
  };
}

/** Adds a hint for common copy-and-paste mistakes, since the library only says what it expected. */
function syntaxHint(text: string, offset: number): string {
  const line = text.slice(text.lastIndexOf("\n", offset - 1) + 1, offset + 200).split("\n", 1)[0] ?? "";
  if (text[offset] === "*") return '; put a value that starts with `*` in quotes, as in "*"';
  if (line.includes("\u00a0")) return "; the line has a no-break space, which is not a space to YAML";
  if (line.startsWith("```")) return "; remove the Markdown fence";
  return /^\s*\/[/*]/.test(line) ? "; a comment starts with `#`" : "";
}

function unreadable(message: string): ParsedDocument {
  return {
    value: undefined,
    faults: [{ path: "", message }],
    faultAt: (path, text) => ({ path: pathText(path), message: text }),
  };
}

/**
 * The library looks up `LOG_TOKENS` in the real environment for each token, which takes a sixth of its time. If that
 * variable were set, it would also print the whole file.
 */
function withEmptyEnvironment<Result>(parse: () => Result): Result {
  const { env } = process;
  process.env = {};
  try {
    return parse();
  } finally {
    process.env = env;
  }
}

export function parseDocumentFile(source: Uint8Array | string): ParsedDocument {
  if (Buffer.byteLength(source) > MAX_DOCUMENT_BYTES) return unreadable(TOO_LARGE);
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(Buffer.from(source));
  } catch {
    return unreadable("the file is not UTF-8; save it as UTF-8");
  }
  if (text.includes("\0")) return unreadable("the file holds NUL bytes, as UTF-16 does; save it as UTF-8");
  // YAML counts a lone CR as a line break. The library does not, and would read the rest as part of a comment.
  text = text.replace(/\r(?!\n)/g, "\n");

  const lines = new LineCounter();
  const { tree, faults: syntax } = withEmptyEnvironment(() => readTree(text, lines.addNewLine));
  const { value, values, faults } =
    tree && syntax.length === 0 ? toValue(tree) : { value: undefined, values: 0, faults: syntax };
  if (value === null && faults.length === 0) return unreadable("the file is empty");

  function faultAtOffset(offset: number, path: DocumentPath, message: string): Fault {
    const { line, col } = lines.linePos(offset);
    return { path: pathText(path), message, line, column: col };
  }
  const offsetOf = offsetFinder(tree);
  const hintAt = (offset: number): string => (faults === syntax ? syntaxHint(text, offset) : "");
  return {
    value,
    values,
    faults: faults.map(({ offset, message }) => faultAtOffset(offset, [], message + hintAt(offset))),
    faultAt: (path, message) => faultAtOffset(offsetOf(path), path, message),
  };
}

/** Validates a parsed file against a schema. Returns its value, or every fault with its line. */
export function readAs<Schema extends z.ZodType>(
  schema: Schema,
  parsed: ParsedDocument,
): { value: z.output<Schema>; faults?: undefined } | { value?: undefined; faults: Fault[] } {
  if (parsed.faults.length > 0) return { faults: parsed.faults };
  const context = { reportInput: true, abortEarly: (parsed.values ?? 0) > MAX_VALUES_CHECKED_IN_FULL };
  const result = schema.safeParse(parsed.value, context);
  if (result.success) return { value: result.data };
  return { faults: describeIssues(result.error.issues).map(({ path, message }) => parsed.faultAt(path, message)) };
}
