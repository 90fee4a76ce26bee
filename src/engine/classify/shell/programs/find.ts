import { wordSet } from "../../../../base/collections.js";
import { HERE, type Invocation } from "../invocation.js";
import { hasExtension } from "../paths.js";
import { ANY_WORDS, type Argument, literal, mayExpandToFlag } from "../words.js";

const ALTERNATIVES = wordSet("-o -or ! -not ,");
const WITHOUT_VALUE = wordSet(`( ) -a -and -print -print0 -ls -prune -quit -empty -true -false -depth -xdev -mount
  -readable -writable -executable -nouser -nogroup -daystart`);
const WITH_VALUE = wordSet(`-name -iname -path -ipath -wholename -regex -iregex -regextype -lname -type -size -perm
  -maxdepth -mindepth -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -user -group -links -inum -printf`);
/** The actions that write to a file, and how many values each takes. */
const WRITING = new Map([
  ["-fprint", 1],
  ["-fprint0", 1],
  ["-fls", 1],
  ["-fprintf", 2],
]);
const RUNNING = wordSet("-exec -ok -execdir -okdir");

/** Whether an expansion could become a test, an action or the `;` that ends one. None of those has an extension. */
function mayBeSyntax({ kind, text }: Argument): boolean {
  return kind === "words" || (kind === "glob" && !hasExtension(text));
}

/** Reads the command of an `-exec` that starts at `from`, and returns the position after it. */
function readExec(args: readonly Argument[], from: number, found: readonly Argument[], run: Invocation): number {
  const words: Argument[] = [];
  for (let at = from; at < args.length; at++) {
    const { kind, text } = args[at] as Argument;
    if (kind !== "literal") run.notUnderstood("an expansion in the command");
    if (text === ";" || (text === "+" && args[at - 1]?.text === "{}")) {
      run.start(words);
      return at + 1;
    }
    for (const word of text === "{}" ? found : [text.includes("{}") ? ANY_WORDS : { kind, text }]) {
      run.findings.step();
      words.push(word);
    }
  }
  run.notUnderstood("an action");
  return args.length;
}

export function find(args: readonly Argument[], run: Invocation): void {
  let at = 0;
  while (args[at]?.kind === "literal" && /^-[EHLPsx]$/.test(args[at]?.text ?? "")) at++;
  const roots: Argument[] = [];
  for (let root = args[at]; root && !/^(?:-|[(!]$)/.test(root.text); root = args[++at]) {
    if (mayExpandToFlag(root)) run.notUnderstood("a glob or a variable among the flags");
    roots.push(root);
  }
  if (roots.length === 0) roots.push(HERE);
  run.touch(roots, "read", { recursive: true });

  const hasAlternatives = args.some(({ text }) => ALTERNATIVES.has(text));
  /** A pattern that every file that reaches the next action must fit. */
  let name = "*";
  let deletes = false;
  // A survey takes each name that is asked for, even among alternatives.
  const { survey } = run.findings;
  const asked = args.filter(
    (_, at) =>
      /^-i?name$/.test(args[at - 1]?.text ?? "") &&
      !/^(?:!|-not)$/.test(args[at - 2]?.text ?? "") &&
      args[at + 1]?.text !== "-prune",
  );
  const likely =
    survey &&
    roots.flatMap((root) =>
      (asked.length > 0 ? asked : [literal("*")]).map(({ text }): Argument => {
        run.findings.step();
        return root.kind === "unknown"
          ? { ...root, ending: `/${text}` }
          : { kind: "glob", text: `${root.text}/**/${text}` };
      }),
    );
  while (at < args.length) {
    const { kind, text } = args[at++] as Argument;
    const values = args.slice(at, at + (WRITING.get(text) ?? Number(WITH_VALUE.has(text))));
    const [value] = values;
    at += values.length;
    if (kind !== "literal" || values.some(mayBeSyntax)) run.notUnderstood("a glob or a variable among the flags");
    if (text === "-name" && value?.kind === "literal" && !hasAlternatives) name = value.text;

    if (text === "-delete") deletes = true;
    else if (WRITING.has(text)) run.touch(values.slice(0, 1), "write");
    else if (RUNNING.has(text)) {
      const found = roots.map((root): Argument => {
        run.findings.step();
        return root.kind === "unknown" ? ANY_WORDS : { kind: "glob", text: `${root.text}/**/${name}` };
      });
      at = readExec(args, at, likely ?? found, text.endsWith("dir") && !survey ? run.inFolder(ANY_WORDS) : run);
    } else if (!WITH_VALUE.has(text) && !WITHOUT_VALUE.has(text) && !ALTERNATIVES.has(text)) {
      run.notUnderstood("a test or an action");
    }
  }
  if (deletes) run.touch(likely ?? roots, "delete", { recursive: true });
  if (survey) survey.listed = likely;
}
