// Programs that create, copy, move and remove files.
import { posix } from "node:path";
import type { Access } from "../../../facts.js";
import {
  CommandLine,
  filesAmong,
  HERE,
  type Invocation,
  type KnownProgram,
  onPaths,
  withFlags,
} from "../invocation.js";
import { hasExtension } from "../paths.js";
import { type Argument, literal } from "../words.js";

/** Records `SOURCE… TARGET`, where the target is either the new name or a folder to put the sources in. */
export function transfer(operands: readonly Argument[], run: Invocation, source: Access, recursive: boolean): void {
  const sources = operands.slice(0, -1);
  const [target] = operands.slice(-1);
  if (!target) return;
  if (source === "write" && target.text.startsWith("/dev/")) run.notUnderstood("the target");
  run.touch(sources, source, { recursive });
  run.touch([target], "write", { recursive: recursive || sources.some(({ kind }) => kind !== "literal") });
  for (const [index, { kind, text }] of sources.entries()) {
    if (index > 0) run.findings.countChange();
    if (target.kind !== "literal" || target.text.startsWith("/dev/")) continue;
    run.touch([{ kind, text: `${target.text}/${posix.basename(text)}` }], "write", { implied: true });
  }
}

/** Moving or linking a folder gives another name to everything in it. */
export function rename(operands: readonly Argument[], run: Invocation): void {
  transfer(operands, run, "write", false);
  const mayBeFolders = operands.slice(0, -1).filter(({ text }) => !hasExtension(text));
  run.touch(mayBeFolders, "read", { recursive: true, implied: true });
}

const cp = withFlags({ flags: "-afinpPrRuv --archive --force --no-clobber --recursive --verbose" }, (line, run) =>
  transfer(line.operands, run, "read", line.has("-a -r -R --archive --recursive")),
);

const ln = withFlags({ flags: "-fnsv --force --symbolic" }, (line, run) => {
  const [source, link = HERE, ...more] = line.operands;
  if (source?.kind !== "literal" || more.length > 0) {
    run.notUnderstood("the operands");
    return;
  }
  // A symbolic link's text is a path from the folder that holds the link.
  const isFromLink = line.has("-s --symbolic") && !/^[/~]/.test(source.text);
  const folder = link.text.endsWith("/") ? link.text : posix.dirname(link.text);
  rename([isFromLink ? literal(`${folder}/${source.text}`) : source, link], run);
});

const chmod = withFlags({ flags: "-fRv --recursive" }, (line, run) => {
  const [mode, ...paths] = line.operands;
  const isPlainMode = mode?.kind === "literal" && /^(?:0?[0-7]{3}|(?:[ugoa]*[+=-][rwxX]*(?:,|$))+)$/.test(mode.text);
  if (!isPlainMode) run.notUnderstood("the mode");
  run.touch(paths, "write", { recursive: line.has("-R --recursive") });
});

/** Unless it only prints or checks, gzip replaces each file by one with or without `.gz`. */
function gzip(decompresses: boolean): KnownProgram {
  const flags =
    "-cdfklnqtv123456789 --stdout --decompress --force --keep --list --test --quiet --verbose --fast --best";
  return withFlags({ flags, order: "anywhere" }, (line, run) => {
    const files = filesAmong(line.operands);
    if (line.has("-c -l -t --stdout --list --test")) {
      run.touch(files, "read");
      return;
    }
    const unpacks = decompresses || line.has("-d --decompress");
    if (unpacks && !files.every(({ text }) => text.endsWith(".gz"))) run.notUnderstood("an operand");
    const results = files.map(({ kind, text }) => ({ kind, text: unpacks ? text.replace(/\.gz$/, "") : `${text}.gz` }));
    run.touch([...files, ...results], "write");
  });
}

const TAR_FLAGS = `-cjJptvxz -fC= --create --extract --list --gzip --verbose --file= --directory= --exclude=
  --strip-components=number`;

function tar([first, ...rest]: readonly Argument[], run: Invocation): void {
  if (!first) return;
  // `tar czf` is the old way to write `tar -czf`.
  const isOldStyle = first.kind === "literal" && /^[cjJptvxz]+f?$/.test(first.text);
  if (!isOldStyle && !first.text.startsWith("-")) run.notUnderstood("a flag");
  const args = [isOldStyle ? literal(`-${first.text}`) : first, ...rest];
  const line = new CommandLine(args, { flags: TAR_FLAGS, order: "anywhere" }, run);
  const archives = filesAmong(line.values("-f --file"));
  const [folder = HERE, ...moreFolders] = line.values("-C --directory");
  // GNU tar opens `host:file` through a remote shell, and BSD tar reads `@file` as another archive.
  const isRemote = archives.some(({ kind, text }) => kind !== "literal" || text.includes(":"));
  if (isRemote || moreFolders.length > 0 || line.operands.some(({ text }) => text.startsWith("@"))) {
    run.notUnderstood("an operand");
  }
  const creates = line.has("-c --create");
  run.touch(archives, creates ? "write" : "read");
  // `-C` applies only to the operands after it.
  if (creates) for (const from of [run, run.inFolder(folder)]) from.touch(line.operands, "read", { recursive: true });
  if (line.has("-x --extract")) {
    run.touch([folder], "write", { recursive: true });
    run.inFolder(folder).touch(line.operands, "write", { implied: true });
  }
}

export const FILE_PROGRAMS: Record<string, KnownProgram> = {
  mkdir: onPaths("write", { flags: "-pv -m=number --parents --verbose", reversible: true }),
  touch: onPaths("write", { flags: "-acm -dt= -r=read --no-create", reversible: true }),
  tee: onPaths("write", { flags: "-ai --append" }),
  cp,
  mv: withFlags({ flags: "-finuv --force --no-clobber --verbose" }, ({ operands }, run) => rename(operands, run)),
  ln,
  chmod,
  tar,
  gzip: gzip(false),
  gunzip: gzip(true),
  rm: onPaths("delete", {
    flags: "-dfiIrRv --dir --force --recursive --verbose",
    recursive: "-r -R --recursive",
    anyFlagIsSafe: true,
  }),
  rmdir: onPaths("delete", { flags: "-v --ignore-fail-on-non-empty", anyFlagIsSafe: true }),
  unlink: onPaths("delete", { anyFlagIsSafe: true }),
  shred: onPaths("delete", { flags: "-fuvz -n=number" }),
  truncate: onPaths("delete", { flags: "-c -s=number --size=number" }),
};
