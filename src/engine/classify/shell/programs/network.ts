// Programs that talk to another host. A flag that changes where a connection goes, such as `--proxy`, is not listed.
import type { CommandLine } from "../invocation.js";
import { filesAmong, HERE, type Invocation, type KnownProgram, withFlags } from "../invocation.js";
import { type Argument, knownStart, literal, UNKNOWN } from "../words.js";
import { transfer } from "./files.js";

/** `host:path` or `user@host:path`, as ssh's tools and git write a remote. */
const SSH_REMOTE = /^(?:\w[\w.-]*@)?(\w[\w.-]*):(?!:|\/\/)/;

/** The URL of a remote that is written for ssh, or undefined for anything else. */
export function sshUrl({ kind, text }: Argument): string | undefined {
  const host = kind === "literal" ? SSH_REMOTE.exec(text)?.[1] : undefined;
  return host && `ssh://${host}`;
}

/** Records the hosts of web URLs. With no scheme, a URL is HTTP. */
function fetchUrls(urls: readonly Argument[], line: CommandLine, run: Invocation): void {
  run.raise("send");
  if (!line.isUnderstood) run.send();
  for (const url of urls) {
    const start = knownStart(url);
    const isWeb = /^https?:\/\//i.test(start);
    const isBareHost = url.kind === "literal" && /^[\w.-]+(?::\d+)?(?:[/?]|$)/.test(start);
    if (!isWeb && !isBareHost) run.notUnderstood("a URL");
    if (/^file:/i.test(start)) run.touch([UNKNOWN], "read");
    // An expansion after the host cannot change the host. curl expands braces itself.
    const isHostKnown = (url.kind === "literal" || /^\w+:\/\/[^/]+\//.test(start)) && !start.includes("{");
    run.send(isHostKnown ? `${isWeb ? "" : "http://"}${start}` : undefined);
  }
}

/** The file in which a download is saved when no name is given. */
function savedName({ kind, text }: Argument): Argument {
  const name = /^(?:\w+:\/\/)?[^/?#]*(?:\/([^/?#]*))*/.exec(text)?.[1] || "index.html";
  return kind === "literal" && !/[%{[]/.test(name) ? literal(`./${name}`) : UNKNOWN;
}

/** For each of curl's flags that can take its value from a file, what comes before the file's name. */
const FILE_IN_VALUE: [flags: string, before: RegExp][] = [
  ["-d -H -w --data --data-binary --data-ascii --json --header --write-out", /^@/],
  ["--data-urlencode", /^[^=@]*@/],
  ["-F --form", /^[^=]*=[@<]/],
  ["-b --cookie", /^(?!.*=)/s],
  ["-T --upload-file", /^/],
];

function filesInValues(line: CommandLine): Argument[] {
  return FILE_IN_VALUE.flatMap(([flags, before]) =>
    line.values(flags).flatMap((value): Argument[] => {
      const isForm = flags.includes("--form");
      const start = before.exec(value.text)?.[0];
      if (isForm && (value.kind !== "literal" || /;\s*headers=/i.test(value.text))) return [UNKNOWN];
      if (value.kind !== "literal") return before.test(`${value.text}@`) ? [UNKNOWN] : [];
      if (start === undefined) return [];
      const path = value.text.slice(start.length).replace(isForm ? /;.*/s : /^$/, "");
      // curl has its own quotes, lists and globs for these names.
      return [/["{[,]/.test(path) ? UNKNOWN : literal(path)];
    }),
  );
}

const curl = withFlags(
  {
    flags: `-46#fgGiIkLNOsSv -AbdeFHTuwX= -m=number -cDo=write --fail --fail-with-body --silent --show-error --location
      --include --head --get --insecure --verbose --compressed --progress-bar --globoff --remote-name --request= --url=
      --header= --user= --user-agent= --referer= --cookie= --data= --data-raw= --data-binary= --data-ascii= --json=
      --data-urlencode= --form= --upload-file= --write-out= --output=write --dump-header=write --cookie-jar=write
      --max-time=number --connect-timeout=number --retry=number`,
    order: "anywhere",
  },
  (line, run) => {
    const urls = [...line.operands, ...line.values("--url")];
    fetchUrls(urls, line, run);
    run.touch(filesAmong(filesInValues(line)), "read");
    if (line.has("-O --remote-name")) run.touch(urls.map(savedName), "write");
    // `%output{…}` writes a file, and `#1` in a file's name stands for part of the URL.
    const formats = line
      .values("-w --write-out")
      .filter(({ kind, text }) => kind !== "literal" || /^@|%output/.test(text));
    const outputs = line.values("-o --output").filter(({ text }) => text.includes("#"));
    if (formats.length + outputs.length > 0) run.notUnderstood("a flag's value");
    const methods = line.values("-X --request");
    if (methods.some(({ kind, text }) => kind !== "literal" || /delete/i.test(text))) run.raise("delete");
  },
);

const wget = withFlags(
  {
    flags: `-cqSv -tT=number -PU= -O=write --quiet --continue --spider --no-verbose --no-check-certificate --header=
      --user-agent= --post-data= --post-file=read --output-document=write --directory-prefix= --timeout=number
      --tries=number`,
    order: "anywhere",
  },
  (line, run) => {
    fetchUrls(line.operands, line, run);
    if (line.has("-O --output-document --spider")) return;
    const [folder = HERE] = line.values("-P --directory-prefix").slice(-1);
    run.inFolder(folder).touch(line.operands.map(savedName), "write");
  },
);

/** `SOURCE… TARGET`, any of which may be on another host. */
function remoteCopy(line: CommandLine, run: Invocation, recursive: boolean): void {
  const isLocal = (operand: Argument): boolean => sshUrl(operand) === undefined;
  if (!line.isUnderstood) run.send();
  for (const operand of line.operands) {
    // The other host's shell expands a remote path.
    const isPlain = isLocal(operand)
      ? /^(?:[^:]*\/|[^:]*$)/.test(operand.text) && (operand.kind === "literal" || knownStart(operand).includes("/"))
      : /^[\w.@:/~*-]+$/.test(operand.text);
    if (!isPlain) run.notUnderstood("an operand");
    if (!isPlain || !isLocal(operand)) run.send(sshUrl(operand));
  }
  const local = line.operands.filter(isLocal);
  const [target] = line.operands.slice(-1);
  if (!target || !isLocal(target) || line.operands.length === 1) run.touch(local, "read", { recursive });
  else transfer(local, run, "read", recursive || local.length < line.operands.length);
}

const rsync = withFlags(
  {
    flags: `-achlnpPqrtuvz --archive --recursive --verbose --compress --progress --partial --checksum --dry-run --delete
      --exclude= --include=`,
    order: "anywhere",
  },
  (line, run) => {
    remoteCopy(line, run, line.has("-a -r --archive --recursive"));
    if (!line.has("--delete")) return;
    run.raise("delete");
    run.findings.isUnbounded = true;
  },
);

export const NETWORK_PROGRAMS: Record<string, KnownProgram> = {
  curl,
  wget,
  rsync,
  scp: withFlags({ flags: "-Cpqrv -P=number -i=" }, (line, run) => remoteCopy(line, run, line.has("-r"))),
};
