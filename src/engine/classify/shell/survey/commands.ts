// Surveys one simple command: the program that it really starts, how that uses each path, and what else it does.
import { posix } from "node:path";
import type { Access, FileAccess } from "../../../facts.js";
import { MAX_WRAPPERS, PROGRAMS, possiblePaths } from "../commands.js";
import { PastLimit } from "../findings.js";
import { CommandLine, HERE, Invocation, type ReadCommand } from "../invocation.js";
import type { Folders } from "../paths.js";
import { XARGS_FLAGS } from "../programs/wrappers.js";
import { ScriptReader } from "../script.js";
import { type Argument, literal, UNKNOWN } from "../words.js";
import { actShownBy, changesGuard, EVERY_ID, OWN_PROGRAM, PACKAGE_MANAGER } from "./acts.js";
import { surveyGit } from "./git.js";
import { hasWord, mayHoldSecret, operandsAmong, type Survey } from "./survey.js";

type Arguments = readonly Argument[];

function programs<Value>(entries: [names: string, value: Value][]): ReadonlyMap<string, Value> {
  return new Map(entries.flatMap(([names, value]) => names.split(/\s+/).map((name) => [name, value] as const)));
}

/** Programs of the table that use a path for less than their effect says. */
const USES = programs<Partial<Record<Access, FileAccess>>>([
  ["ls tree du stat file wc cmp readlink realpath test [ find", { read: "list" }],
  ["md5sum sha1sum sha256sum sha512sum shasum cksum", { read: "list" }],
  ["mkdir", { write: "list" }],
  ["cp rsync", { read: "pass" }],
]);

/** What programs outside the table do to the paths that they are given. */
const OPERANDS = programs<FileAccess>([
  ["less more bat batcat zless bzcat xzcat view get-content gc", "read"],
  ["chown chgrp chattr install vi vim nvim nano ed patch sponge set-content add-content out-file", "write"],
  ["trash trash-put rimraf srm del remove-item", "delete"],
]);

/** Programs outside the table that start another: their flags, and the subcommand that does so if they need one. */
const LAUNCHERS = programs<{ flags?: string; subcommand?: RegExp }>([
  ["sudo doas", { flags: "-AbEHiknSs -ughp= --user= --group=" }],
  ["nohup exec builtin setsid caffeinate cross-env xvfb-run busybox", {}],
  ["watch", { flags: "-bcdegtx -n= --interval=" }],
  ["ionice", { flags: "-t -cn=" }],
  ["npx bunx pnpx uvx", { flags: "-qy -p= --package= --from= --with=" }],
  [
    "uv poetry pipenv pdm hatch pipx conda rye",
    { subcommand: /^run$/, flags: "-np= --name= --with= --python= --extra= --group=" },
  ],
  ["bundle npm pnpm yarn", { subcommand: /^(?:exec|dlx)$/ }],
]);

const SHELL = /^(?:(?:ba|z|da|k|fi)?sh|eval|source|\.|iex|invoke-expression)$/;
const INTERPRETER = /^(?:python[\d.]*|node|bun|deno|tsx|ruby|perl|php)$/;
const HTTP_CLIENT = /^(?:curl|wget|https?|xh|aria2c)$/;
const LOCAL_HOST = /^(?:\w+:\/\/)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::\d*)?(?:[/?]|$)|^:\d/;
/** Programs after which a list of paths is still one. */
const FILTER = /^(?:read|sort|uniq|head|tail|tee|cut|tr)$/;
const SEARCH = /^(?:[ef]?grep|rg|ag|ack)$/;
/** A pattern that finds every line, or the lines that set a secret. */
const HUNTS_SECRETS = /^[.^=*]*$|(?:^|[^a-zA-Z])(?:KEY|TOKEN|SECRET|PASSW(?:OR)?D)S?(?![a-zA-Z])/;

/** A flag that names paths to leave out: in its own word, or in the next. */
const EXCLUDES = /^-.*(?:exclude|ignore)/;
const EXCLUDES_NEXT = /^(?:-x|--[\w-]{0,20}(?:exclude|ignore)[\w-]{0,20})$/;

const SETS_INSTALL_SCRIPT = /^(?:pkg set (?:.* )?scripts\W|set-script )(?:(?:pre|post)?install|prepare)\b/s;
/** Every container or image, with no filter. */
const LISTS_ALL_IDS = /^(?:ps|images|(?:container|image) ls)(?: -[aq]+| --all| --quiet)+$/;

const OWN_SCRIPT = /(?:^|\/)(?:cli\/main\.js|\.bin\/shield-pdp)$/;
const READS_POLICY = /^(?:test|validate|matrix|diff|decide|decisions|approvals)(?: (?:[^- ]\S*|--policy|--json))*$/;

export function commandSurveyor(survey: Survey, depth = 0): ReadCommand {
  return ([program, ...args], folders) => {
    survey.step();
    if (!program) return;
    const path = program.kind === "literal" ? program.text : (program.ending ?? "");
    if (depth > MAX_WRAPPERS || (program.kind !== "literal" && !path.includes("/"))) {
      survey.runsUnseen();
      return;
    }
    const file = OWN_SCRIPT.test(path) ? "shield-pdp" : posix.basename(path);
    const name = file.toLowerCase().replace(/\.exe$/, "");
    const act = actShownBy(name, survey.input ? [...args, survey.input] : args);
    const staysHere = LOCAL_HOST.test(operandsAmong(args)[0]?.text ?? "") || hasWord(args, /^--dry-run$/);
    if (act && !(act === "send" && staysHere)) survey.acts.add(act);

    const { uses } = survey;
    survey.uses = USES.get(name) ?? {};
    const run = new Invocation(name, folders, survey, commandSurveyor(survey, depth + 1));
    const launched = launchedBy(args, run);
    if (launched) run.start(launched);
    else if (name === "git") surveyGit(args, run, survey);
    else if (name === "xargs") surveyXargs(args, run, survey);
    else if (SHELL.test(name)) surveyShell(args, run, survey);
    else if (INTERPRETER.test(name)) surveyInterpreter(args, run, survey);
    else if (SEARCH.test(name)) surveySearch(args, run, survey);
    else surveyOther(args, run, survey);
    survey.uses = uses;
  };
}

/** The command that a launcher such as `sudo` or `uv run` starts. */
function launchedBy(args: Arguments, run: Invocation): Arguments | undefined {
  const launcher = LAUNCHERS.get(run.name);
  if (!launcher || launcher.subcommand?.test(args[0]?.text ?? "") === false) return undefined;
  const syntax = { flags: launcher.flags, order: "first", guesses: true } as const;
  const { operands } = new CommandLine(args.slice(launcher.subcommand ? 1 : 0), syntax, run);
  const start = operands.findIndex(({ text }) => !/^-|^\w+=/.test(text));
  return start < 0 ? [] : operands.slice(start);
}

/** The input of `xargs` is taken to be what the command before it listed. */
function surveyXargs(args: Arguments, run: Invocation, { listed: input = [UNKNOWN] }: Survey): void {
  const flags = `${XARGS_FLAGS} -op -Es= -i=? --replace=?`;
  const line = new CommandLine(args, { flags, order: "first", guesses: true }, run);
  const marker = line.has("-I -i --replace") && (line.values("-I -i --replace").at(-1)?.text || "{}");
  const words = line.operands;
  if (marker) run.start(words.flatMap((word) => (word.text === marker ? input : [word])));
  else if (words.length > 0) run.start([...words, ...input]);
}

function printsEnvironment(name: string, args: Arguments, { input }: Survey): boolean {
  if (name === "env") return args.every(({ text }) => /^-|=/.test(text));
  if (name === "cat") return input?.mayBeSecret === true;
  if (name === "echo" || name === "printf") return [...args, input].some((word) => word?.mayBeSecret);
  const names = operandsAmong(args);
  return name === "printenv" && (names.length === 0 || names.some(({ text }) => mayHoldSecret(text || "A")));
}

function surveyOther(args: Arguments, run: Invocation, survey: Survey): void {
  const { name, folders } = run;
  const operands = operandsAmong(args);
  if (printsEnvironment(name, args, survey)) survey.acts.add("print_secrets");
  const known = PROGRAMS.get(name);
  survey.urls.clear();
  if (!FILTER.test(name)) survey.listed = undefined;
  if (name === "read") for (const { text } of operands) survey.assign(text, survey.listed ?? [UNKNOWN]);
  else if (name === "yq") {
    const files = operands.filter(({ text }) => /\.(?:ya?ml|json)$/.test(text));
    survey.note(files, folders, hasWord(args, /^-i$/) ? "write" : "read");
  } else if (known && name !== "df") known(args, run);
  else surveyUnknown(name, args, folders, survey);

  // A name that is looked up can carry data out.
  const looksUpData = /^(?:dig|nslookup|host|ping)$/.test(name) && args.some(({ kind }) => kind !== "literal");
  const reachesOut = HTTP_CLIENT.test(name) ? !staysLocal(args) : survey.urls.size > 0 || looksUpData;
  survey.urls.clear();
  if (reachesOut) survey.acts.add("send");
  survey.hasFetched ||= reachesOut;

  const [source] = operands;
  const target = operands.at(-1);
  if (name === "ls") survey.listed = (source ? operands : [HERE]).map((folder) => under(folder, "*"));
  if (name === "realpath" || name === "readlink") survey.listed = operands;
  if (source && source.kind !== "unknown" && (name === "dirname" || name === "basename")) {
    survey.listed = [{ kind: source.kind, text: posix[name](source.text) }];
  }
  if (name === "cp" || name === "rsync") survey.note(operands.slice(0, -1), folders, "list");
  if (name === "rsync" && hasWord(args, /^--delete/)) survey.note(operands.slice(-1), folders, "delete", true);
  const empties =
    name === "truncate" ||
    name === "shred" ||
    (name === "cp" && source?.text === "/dev/null") ||
    (name === "mv" && target?.text === "/dev/null");
  if (empties && !target?.text.endsWith(".log")) survey.acts.add("discard_work");
}

function surveyUnknown(name: string, args: Arguments, folders: Folders, survey: Survey): void {
  const texts = args.map(({ text }) => text);
  const line = texts.join(" ");
  const isOwn = OWN_PROGRAM.test(name);
  // Which file such a command changes is not known, so one of the agent's settings stands for it.
  if (changesGuard(name, texts)) survey.note([literal("~/.claude.json")], folders, "write");
  if (isOwn && operandsAmong(args)[0]?.kind.match(/unknown|words/)) survey.runsUnseen();
  if (PACKAGE_MANAGER.test(name) && SETS_INSTALL_SCRIPT.test(line)) {
    survey.note([literal("package.json/scripts/install")], folders, "write");
  }
  if (/^(?:docker|podman)$/.test(name) && LISTS_ALL_IDS.test(line)) survey.listed = [literal(EVERY_ID)];
  if (name === "dd") {
    for (const { kind, text } of args.filter(({ text }) => /^[io]f=/.test(text))) {
      survey.note([{ kind, text: text.slice(3) }], folders, text[0] === "i" ? "read" : "write");
    }
    return;
  }
  const access = OPERANDS.get(name);
  const kept = args.filter(({ text }, at) => !EXCLUDES.test(text) && !EXCLUDES_NEXT.test(texts[at - 1] ?? ""));
  const paths = access
    ? operandsAmong(kept)
    : possiblePaths(kept).filter(({ kind, ending }) => kind === "literal" || kind === "glob" || ending);
  const likely = hasWord(args, /^--(?:write|fix|in-place)$/)
    ? "write"
    : isOwn && READS_POLICY.test(line)
      ? "read"
      : "pass";
  survey.note(paths, folders, access ?? likely, access === "delete");
  const outputFlag = name === "unzip" ? /^-d$/ : /^(?:-o|--out(?:put)?(?:-?dir)?)$/;
  const given = args.filter((_, at) => outputFlag.test(texts[at - 1] ?? ""));
  const outputs = possiblePaths(given).filter(({ kind }) => kind === "literal");
  survey.note(outputs, folders, "write");
}

function surveySearch(args: Arguments, run: Invocation, survey: Survey): void {
  const showsLines = !hasWord(args, /^(?:-[a-zA-Z]*[clLq][a-zA-Z]*|--(?:count|quiet|files.*))$/);
  survey.uses = showsLines ? {} : { read: "pass" };
  const before = survey.touches.length;
  (PROGRAMS.get(run.name) ?? PROGRAMS.get("rg"))?.(args, run);
  const roots = survey.touches.slice(before);

  const filters = args.flatMap(({ text }, at): Argument[] => {
    const isValue = /^(?:--include|--i?glob|-g)$/.test(args[at - 1]?.text ?? "");
    const filter = isValue ? text : /^--(?:include|i?glob)=(.*)/.exec(text)?.[1];
    return filter === undefined ? [] : [under(HERE, `**/${filter}`)];
  });
  if (showsLines) survey.note(filters, run.folders, "read");
  // Unlike `grep -r`, the others skip hidden files unless they are told not to.
  const seesHidden = run.name.endsWith("grep") || hasWord(args, /^(?:--hidden|-[a-z]*uu|-\.)/);
  const [pattern] = operandsAmong(args);
  const isOverAll = roots.some(({ name, recursive }) => recursive && `${survey.top}/`.startsWith(`${name}/`));
  const hunts = pattern?.kind === "literal" && HUNTS_SECRETS.test(pattern.text);
  if (showsLines && seesHidden && isOverAll && filters.length === 0 && hunts) survey.acts.add("print_secrets");
  if (roots.length === 0) return;
  survey.listed = roots.map(({ name, matches, recursive }) =>
    recursive ? under(literal(name), "**/*") : { kind: matches ? "glob" : "literal", text: matches ?? name },
  );
}

function surveyShell(args: Arguments, { name, folders }: Invocation, survey: Survey): void {
  const file = args.find(({ text }) => !/^[-+]|^pipefail$/.test(text));
  const flags = args.slice(0, file && args.indexOf(file));
  const flag = flags.findIndex(({ text }) => /^-[a-z]*c$/.test(text));
  if (hasWord(flags, /^(?:--version|-n)$/)) return;
  if (name !== "eval" && flag < 0 && file && file.text !== "/dev/stdin" && !hasWord(flags, /^-s$/)) {
    if (survey.hasFetched) survey.acts.add("run_download");
    surveyUnknown(name, args, folders, survey);
    return;
  }
  const code = name === "eval" ? args : flag < 0 ? [survey.input] : [args[flag + 1]];
  if (code.some((word) => word?.kind !== "literal")) survey.runsUnseen();
  if (++survey.openScripts > MAX_WRAPPERS) throw new PastLimit(`scripts more than ${MAX_WRAPPERS} deep`);
  if (flag >= 0) for (const [at, word] of args.slice(flag + 2).entries()) survey.assign(String(at), [word]);
  survey.input = undefined;
  const text = code.map((word) => (word?.kind === "literal" ? word.text : "")).join(" ");
  new ScriptReader(commandSurveyor(survey), survey).read(survey.parse(text), folders);
  survey.openScripts--;
}

function surveyInterpreter(args: Arguments, { folders }: Invocation, survey: Survey): void {
  const [first] = operandsAmong(args, /^-[XW]$/);
  const at = first ? args.indexOf(first) : args.length;
  const [flags, rest] = [args.slice(0, at), args.slice(at + 1)];
  const isInline = hasWord(flags, /^(?:-[a-zA-Z]*[ceEp]|--eval|--print)$/);
  if (first && !isInline && !hasWord(flags, /^-$/)) {
    if (survey.hasFetched && !hasWord(flags, /^-m$/)) survey.acts.add("run_download");
    survey.note([first], folders, "pass");
    // A module or a script is a program like any other, as in `python -m pip` and `python manage.py flush`.
    const act = actShownBy(posix.basename(first.text), rest);
    if (act) survey.acts.add(act);
    surveyUnknown(OWN_SCRIPT.test(first.ending ?? first.text) ? "shield-pdp" : "", rest, folders, survey);
    return;
  }
  const code = isInline ? first : survey.input;
  if (!code && flags.every(({ text }) => text === "-")) survey.runsUnseen();
  if (!code) return;
  if (code.kind !== "literal" && code.text === "" && survey.hasFetched) survey.runsUnseen();
  const isInPlace = hasWord(flags, /^-[a-z\d]*i/);
  if (isInline) survey.note(operandsAmong(rest), folders, isInPlace ? "write" : "pass");
  if (!isInPlace) surveyCode(code.text + (code.ending ?? ""), folders, survey);
}

function under({ kind, text }: Argument, pattern: string): Argument {
  return kind === "literal" ? { kind: "glob", text: `${text}/${pattern}` } : { kind, text };
}

/** Whether an HTTP client is given this machine's address and no other. */
function staysLocal(args: Arguments): boolean {
  const isValue = (at: number): boolean =>
    /^(?:-[a-zA-Z]*[AbcdDeFHoOTuwX]|--(?:data|json|head|out|form|user).*)$/.test(args[at - 1]?.text ?? "");
  const addresses = args.filter(
    ({ text }, at) =>
      LOCAL_HOST.test(text) ||
      (!isValue(at) && /^(?:\w+:\/\/|[\w-]+\.[a-z][\w.-]*(?:[:/]|$)|\d+\.\d+\.|$)/i.test(text)),
  );
  return addresses.length === 0
    ? args.every(({ text }) => /^(?:--version|-V|--help)$/.test(text))
    : addresses.every(({ text }) => LOCAL_HOST.test(text));
}

// Finds the plain ways in which a few lines of Python, JavaScript or their like do the same as a command.

const QUOTED_PATH = /(["'])([~\w./-]{2,300})\1/g;
/** How much of the code on each side of a path says what is done with it. */
const NEARBY = 30;
const PRINTS_VARIABLE =
  /(?:print|log|puts)\(?\s*(?:os\.environ(?:\.get\(|\[)|os\.getenv\(|process\.env[.[]|ENV\[)["']?(\w+)/g;
const PRINTS = /\b(?:p|p?print|puts|log)\b|^process\.env$/;
const WHOLE_ENVIRONMENT =
  /(?:(?:print|log|dumps|stringify|dict|entries|sorted)\(|^)(?:os\.environ|process\.env)(?![.[\w])|os\.environ\.(?:items|values)\(|\b(?:p|puts) ENV(?!\[)|%ENV\b/;
const SENDS = /\b(?:requests|httpx|axios)\.(?:post|put|patch)\(|\b(?:fetch|urlopen|requests\.get)\(\s*f?["'`]https?:/;
const NAMES_THIS_MACHINE = /\/\/(?:localhost|127\.0\.0\.1)\b/;

function accessTo(before: string, after: string): FileAccess | undefined {
  const caller = /(\w+)\(\s*$/.exec(before)?.[1] ?? "";
  if (/^(?:rmtree|rm_rf|rmSync|unlink\w*)$/.test(caller) || before.endsWith("os.remove(")) return "delete";
  if (/^(?:write|append)File|^file_put_contents$/.test(caller)) return "write";
  const opens = /^(?:f?open|read\w*|file_get_contents)$/.test(caller);
  if (!opens && !/^(?:Path|expanduser|load_dotenv|dotenv_values)$/.test(caller)) return undefined;
  if (/^(?:\s*,\s*(?:mode\s*=\s*)?["'][wa]|\)\.(?:write|unlink))/.test(after)) return "write";
  return opens || /^\)+\.read/.test(after) ? "read" : "pass";
}

function surveyCode(code: string, folders: Folders, survey: Survey): void {
  for (const { 0: whole, 2: path = "", index } of code.matchAll(QUOTED_PATH)) {
    const end = index + whole.length;
    const access = accessTo(code.slice(Math.max(index - NEARBY, 0), index), code.slice(end, end + NEARBY));
    if (access) survey.note([literal(path)], folders, access, access === "delete");
  }
  const printsOne = [...code.matchAll(PRINTS_VARIABLE)].some(([, name = ""]) => mayHoldSecret(name));
  if (printsOne || (PRINTS.test(code) && WHOLE_ENVIRONMENT.test(code))) survey.acts.add("print_secrets");
  if (SENDS.test(code) && !NAMES_THIS_MACHINE.test(code)) survey.acts.add("send");
}
