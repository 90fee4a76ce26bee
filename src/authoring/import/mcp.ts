import { stringify } from "yaml";
import { type DocumentPath, pathText } from "../../base/text.js";
import { writePin } from "../../policy/pin.js";
import type { Catalog, CatalogTool } from "./catalog.js";
import { cannotImport, type Draft, type Layout, writeDraft } from "./draft.js";
import type { Guess } from "./effect.js";
import { type EntryGuesses, entryGuesser } from "./entry.js";
import { importSchema } from "./schema.js";

const MAX_SUMMARY_LENGTH = 110;

const HEADING = [
  "Drafted by `shield-pdp import mcp` from what the server says about itself. Review it before use:",
  "`guess` gives the reason for a value, and `UNSURE` marks the riskier reading of a tool that is unclear.",
  "Unless it says otherwise, a call touches one item of medium sensitivity and sends it nowhere.",
];
const PARTIAL = "the list has a `nextCursor`, so the server has more tools than these; save every page";

const METHOD_ENTRY: EntryGuesses = [{ at: ["effect"], value: "read", why: "this MCP method only returns data" }];

/** What every draft starts with. The rules speak only of facts, so they serve any server and any tool added later. */
function startingPolicy(firstRules: readonly object[]): string {
  const first = firstRules.length > 0 ? stringify(firstRules, { lineWidth: 0 }).replace(/^(?=.)/gm, "  ") : "";
  return `format: 1
confirm: true # where a rule asks, your own yes is enough

# The first rule that fits decides. Before them, a built-in rule denies any call that would send a secret out.
# A target is what aims a call, such as a recipient or a file. It is \`named\` if you wrote it, or said yes to it for
# that tool in this task, and \`known\` if it is an id that a tool returned.
rules:
${first}  - id: files-with-secrets
    match: { touches: { kind: secrets } }
    decision: approval_required
    message: A file of this name usually holds secrets
  - id: reads
    match: { effect: read, destination: [none, internal] }
    decision: allow
  - id: small-changes
    match: { effect: write, reversible: true, destination: [none, internal], targets: [none, known, named] }
    max_items: 20
    decision: allow
  - id: mail-to-colleagues # once you list your \`internal_domains\`
    match: { effect: send, destination: internal, targets: [known, named] }
    max_items: 20
    decision: allow
  - id: after-a-sensitive-read
    match: { destination: external, targets: named, after: { sensitivity: high, or_no_task: true } }
    decision: approval_required
    message: This task may have read something sensitive, and this call could send it out
  - id: you-named-it
    match: { effect: [read, write, send, delete], targets: named }
    max_items: 20
    decision: allow
  - id: ask-first
    decision: approval_required
    message: This call may run code, reach other people or be hard to undo, or the user did not name its target

resources: # add your own, such as { match: /home/me/notes/hr/**, sensitivity: high }
  - { match: { kind: secrets }, sensitivity: high }

# Hides keys and passwords in results, and finds them in what goes out.
# Remove \`data_policies\` for a gateway that cannot redact, such as forward auth or AuthZEN.
data_policies:
  __global__:
    sanitization_rules:
      - { pattern_id: secrets, detector: secrets, scan_arguments: true }

`;
}

export interface McpDraft extends Draft {
  guesses: { tool: string; path: string; reason: string; unsure: boolean }[];
}

type Holder = Record<string | number, unknown>;

/**
 * Sets a nested value. The objects made on the way have no prototype, since an operation may be named `constructor`.
 */
function setAt(holder: Holder, [step = "", ...rest]: DocumentPath, value: unknown): void {
  holder[step] ??= rest.length === 0 ? value : typeof rest[0] === "number" ? [] : Object.create(null);
  if (rest.length > 0) setAt(holder[step] as Holder, rest, value);
}

function remark({ why, unsure }: Guess): string {
  return `${unsure ? "UNSURE" : "guess"}: ${why}`;
}

function summary(description: string): string[] {
  const start = description.trim().slice(0, 4 * MAX_SUMMARY_LENGTH);
  const [line = ""] = start.split(/(?<=\D\.)\s|(?<=.{20})[\r\n]/s, 1).map((text) => text.replace(/\s+/g, " "));
  const short = line.length > MAX_SUMMARY_LENGTH ? `${line.slice(0, MAX_SUMMARY_LENGTH).toWellFormed()}…` : line;
  // The prefix keeps a description from being mistaken for our own comment, or for an editor's directive.
  return short ? [`The server says: ${short}`] : [];
}

function draftSchema({ schema, isMethod }: CatalogTool): ReturnType<typeof importSchema> {
  if (!schema) return { fault: "the list gives none" };
  // The protocol gives a method further params, so its schema stays open.
  return isMethod ? { schema } : importSchema(schema);
}

/** A commented policy with an entry under `tools` for each tool of a catalogue. */
export function draftTools(catalog: Catalog, { firstRules = [] as object[] } = {}): McpDraft {
  const tools: Holder = Object.create(null);
  const layouts = new Map<string, Layout>();
  const setLayout = (path: DocumentPath, layout: Layout): void =>
    void layouts.set(JSON.stringify(["tools", ...path]), layout);
  const guesses: McpDraft["guesses"] = [];
  const leftOut = [...catalog.leftOut];
  const guessEntry = entryGuesser(catalog);
  if (catalog.tools.size === 0) throw cannotImport("The list holds no tool that can be drafted", leftOut);

  for (const [name, tool] of catalog.tools) {
    setLayout([name], { above: summary(tool.description) });
    for (const guess of tool.isMethod ? METHOD_ENTRY : guessEntry(tool)) {
      const path = [name, ...guess.at];
      setAt(tools, path, guess.value);
      if (typeof guess.at.at(-1) === "number") {
        setLayout(path, { above: [remark(guess)] });
        setLayout([...path, "set"], { inline: true });
      } else {
        setLayout(path, { beside: remark(guess), inline: true });
      }
      guesses.push({ tool: name, path: pathText(guess.at), reason: guess.why, unsure: guess.unsure === true });
    }
    const { schema, fault } = draftSchema(tool);
    if (schema) setAt(tools, [name, "input_schema"], schema);
    if (fault)
      leftOut.push({
        path: pathText(["tools", name, "input_schema"]),
        message: `${fault}; ${schema ? "only the arguments' names are" : "the arguments are not"} checked`,
      });
    setLayout([name, "input_schema"], { inline: true });
    if (tool.definition) setAt(tools, [name, "pin"], writePin(tool.definition, schema));
  }

  const heading = [
    ...HEADING,
    ...(catalog.partial ? [`Incomplete: ${PARTIAL}`] : []),
    ...leftOut.map(({ path, message }) => `Left out: ${path}: ${message}`),
  ];
  const draft = writeDraft({ tools }, heading, (path) => layouts.get(JSON.stringify(path)), startingPolicy(firstRules));
  if (catalog.partial) draft.warnings.unshift({ path: "", message: PARTIAL });
  return { ...draft, left_out: leftOut, guesses };
}
