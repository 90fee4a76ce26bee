// git's subcommands. `git -c` and whatever sets a value in `.git/config` can run code, and are not listed.

import type { Access } from "../../../facts.js";
import { CommandLine, HERE, type Invocation, type KnownProgram, withFlags } from "../invocation.js";
import { hasExtension } from "../paths.js";
import { type Argument, literal, literalText, UNKNOWN } from "../words.js";
import { rename } from "./files.js";
import { sshUrl } from "./network.js";

function gitCommand(flags: string, read?: (line: CommandLine, run: Invocation) => void): KnownProgram {
  return withFlags({ flags, order: "anywhere" }, read);
}

/** Git expands patterns itself, at any depth. A leading `:` can lead to the top of the repository. */
export function pathspec(operand: Argument): Argument {
  if (operand.text.startsWith(":")) return UNKNOWN;
  return operand.kind === "literal" && /[*?[]/.test(operand.text) ? { ...operand, kind: "glob" } : operand;
}

const SUMMARIES = "--stat --numstat --shortstat --name-only --name-status --quiet -s --no-patch";

/** Records whose contents may be shown: the paths after `--`, or else anything in the folder. */
function showsContents(line: CommandLine, run: Invocation, recursive: boolean): void {
  const revisions = line.operands.slice(0, line.dashesAt);
  const paths = line.operands.slice(revisions.length).map(pathspec);
  run.touch(paths.length > 0 ? paths : [HERE], "read", { recursive });
  for (const operand of revisions) {
    // A word before `--` is a revision, a path, or both as in `HEAD:src/a.ts`.
    const path = operand.kind === "literal" ? literal(operand.text.replace(/^[^:]*:(?:\d:)?/, "")) : operand;
    const isPath =
      path.text !== operand.text || operand.kind !== "literal" || /^[/~]|(?:^|\/)\.\.(?:\/|$)/.test(path.text);
    run.touch([path], "read", { recursive, implied: !isPath });
  }
}

const DIFF_FLAGS = `-abpRsuwz -BCMU=? -GS= --patch --no-patch --stat=? --numstat --shortstat --summary --raw --check
  --name-only --name-status --diff-filter= --unified=? --color=? --no-color --word-diff=? --color-words=? --no-ext-diff
  --ignore-all-space --ignore-space-change --find-renames=? --no-renames --minimal --patience --histogram --binary
  --no-prefix --relative=? --exit-code --quiet --output=write`;

const LOG_FLAGS = `${DIFF_FLAGS} -0123456789giE -n=number -L= --max-count=number --skip=number --oneline --graph --all
  --decorate=? --no-decorate --pretty=? --format=? --date= --abbrev-commit --abbrev=? --author= --committer= --grep=
  --since= --until= --after= --before= --merges --no-merges --first-parent --follow --reverse --branches=? --tags=?
  --remotes=? --left-right --topo-order --date-order --count --parents`;

const PATCH_FLAGS = "-p -u -U -L --patch --unified --word-diff --color-words --binary --check";

function diff(line: CommandLine, run: Invocation): void {
  showsContents(line, run, line.has(PATCH_FLAGS) || !line.has(SUMMARIES));
}

const log = gitCommand(LOG_FLAGS, (line, run) => showsContents(line, run, line.has(PATCH_FLAGS)));

/** A subcommand that only reads if its operands, joined by spaces, fit `form`. */
function inForm(flags: string, form: RegExp): KnownProgram {
  return gitCommand(flags, ({ operands }, run) => {
    if (!form.test(literalText(operands))) run.notUnderstood("a form");
  });
}

const GIT_READS: Record<string, KnownProgram> = {
  status: gitCommand("-bsz -u=? --short --branch --long --porcelain=? --untracked-files=? --ignored=?"),
  diff: gitCommand(`${DIFF_FLAGS} --cached --staged --merge-base --no-index`, diff),
  // `git show HEAD:a.txt` shows the file whatever the flags are, and that path is always recorded.
  show: gitCommand(LOG_FLAGS, diff),
  log,
  "rev-list": log,
  shortlog: gitCommand("-ens --all --no-merges --summary --numbered --email --since= --until="),
  reflog: inForm("-0123456789 -n=number --all --oneline --date=", /^(?:show(?: \S+)?|HEAD)?$/),
  blame: gitCommand("-eflnpstw -CM=? -L= --porcelain --line-porcelain --date=", ({ operands }, run) =>
    run.touch(operands, "read"),
  ),
  grep: gitCommand(
    `-cEFhHiIlLnopPqvwW -ABC=number -e= --cached --untracked --line-number --ignore-case --count --name-only --color=?
    --files-with-matches --fixed-strings --extended-regexp --word-regexp --heading --break`,
    (line, run) => showsContents(line, run, true),
  ),
  "cat-file": gitCommand("-epst", (line, run) => showsContents(line, run, true)),
  "ls-files": gitCommand("-cdimostuz --cached --deleted --modified --others --ignored --stage --exclude-standard"),
  "ls-tree": gitCommand("-dlrtz --name-only --long --full-tree"),
  "rev-parse": gitCommand(`-q --verify --quiet --short=? --abbrev-ref=? --symbolic-full-name --show-toplevel --git-dir
    --show-prefix --is-inside-work-tree`),
  describe: gitCommand("--all --always --tags --long --contains --exact-match --abbrev=? --dirty=? --match="),
  "merge-base": gitCommand("-a --all --is-ancestor --fork-point"),
  "show-ref": gitCommand("--heads --tags --verify"),
  "for-each-ref": gitCommand("--format= --sort= --count=number"),
  "check-ignore": gitCommand("-qv"),
  version: gitCommand(""),
  remote: inForm("-v --verbose", /^(?:get-url \S+)?$/),
  worktree: inForm("--porcelain", /^list$/),
  config: inForm("-l --list --get --get-all --global --local --show-origin", /^(?:list|(?:get )?[\w-]+\.\S+)?$/),
};

// The subcommands below can change the repository or talk to a remote. One that can discard work is a delete.

function changesTree(run: Invocation, access: Access): void {
  run.touch([HERE], access, { recursive: true });
}

/** A pathspec may name a folder. One with no extension is taken to. */
function changesPaths(operands: readonly Argument[], run: Invocation, access: Access, reversible = false): void {
  if (operands.length === 0) run.touch([HERE], access, { recursive: true, reversible });
  for (const operand of operands) {
    run.touch([pathspec(operand)], access, { recursive: !hasExtension(operand.text), reversible });
  }
}

/** `git branch` and `git tag` list, create or delete, by their flags. */
function refs(flags: string, lists: string, changes: string): KnownProgram {
  return gitCommand(flags, (line, run) => {
    if (line.has("-d -D -f -M --delete --force")) run.raise("delete");
    else if (line.has(changes) || (line.operands.length > 0 && !line.has(lists))) run.raise("write");
    if (line.has("-d -D --delete")) for (const _ of line.operands) run.findings.countChange();
  });
}

function checkout(line: CommandLine, run: Invocation): void {
  if (line.has("-b") && !line.has("-f --force") && line.dashesAt === undefined) {
    if (line.operands.length > 0) changesTree(run, "write");
    else run.raise("write");
    return;
  }
  // The text cannot tell a branch from a path, and checking out a path discards its changes.
  if (line.dashesAt !== undefined) changesPaths(line.operands.slice(line.dashesAt), run, "delete");
  else {
    changesTree(run, "delete");
    run.touch(line.operands, "read", { implied: true });
  }
}

function stash(args: readonly Argument[], run: Invocation): void {
  const flags = `${DIFF_FLAGS} -kq -m= --include-untracked --keep-index --index --message=`;
  const line = new CommandLine(args, { flags, order: "anywhere" }, run);
  // Only the first word can name an action. After a flag, the rest are paths to stash.
  const action = args[0] === line.operands[0] ? args[0] : undefined;
  const name = action?.text ?? "push";
  if (name === "show") run.touch([HERE], "read", { recursive: true });
  else if (name === "drop" || name === "clear") run.raise("delete");
  else if (["push", "save", "pop", "apply"].includes(name)) changesTree(run, "write");
  else if (name !== "list") run.notUnderstood("a form");
  if (name === "clear") run.findings.isUnbounded = true;
}

/** A remote's name does not show its host. A local path or a helper such as `ext::` can run code. */
function contactsRemote({ operands: [remote = literal("origin")] }: CommandLine, run: Invocation): void {
  const url = /^(?:https?|ssh|git):\/\/\w/.test(remote.text) ? remote.text : sshUrl(remote);
  if (remote.kind !== "literal" || (!url && !/^\w[\w-]*$/.test(remote.text))) run.notUnderstood("the remote");
  run.send(remote.kind === "literal" ? url : undefined);
}

function push(line: CommandLine, run: Invocation): void {
  contactsRemote(line, run);
  const forces = line.operands.slice(1).some(({ kind, text }) => kind !== "literal" || /^[+:]/.test(text));
  if (forces || line.has("-d -f --delete --force --force-with-lease --mirror --prune")) run.raise("delete");
}

function clone(line: CommandLine, run: Invocation): void {
  contactsRemote(line, run);
  run.touch([line.operands[1] ?? HERE], "write", { recursive: true });
}

/** `--abort` and `--skip` discard the changes that were made while a conflict was being resolved. */
const applyCommits = gitCommand(
  "-q -m= --no-edit --no-commit --no-ff --ff-only --squash --continue --abort --skip",
  (line, run) => changesTree(run, line.has("--abort --skip") ? "delete" : "write"),
);

const LISTING = "--list --contains=? --merged=? --no-merged=? --points-at= --sort= --format=";

const GIT_CHANGES: Record<string, KnownProgram> = {
  add: withFlags(
    { flags: "-AfNuv --all --force --update --intent-to-add", order: "anywhere", anyFlagIsSafe: true },
    ({ operands }, run) => changesPaths(operands, run, "write", true),
  ),
  commit: gitCommand(
    "-anqs -m= -F=read --all --amend --allow-empty --no-edit --no-verify --quiet --signoff --message= --author=",
    (line, run) => run.touch([HERE, ...line.operands.map(pathspec)], "write", { reversible: !line.has("--amend") }),
  ),
  init: gitCommand("-q -b= --initial-branch=", ({ operands: [folder = HERE] }, run) => run.touch([folder], "write")),
  mv: gitCommand("-fkv", ({ operands }, run) => rename(operands, run)),
  branch: refs(
    `-adDfmMrv ${LISTING} --all --remotes --verbose --show-current --delete --force --move`,
    "--list --contains --merged --no-merged",
    "-m --move",
  ),
  tag: refs(`-adfl -n=? -m= ${LISTING} --delete --force`, "-l --list --contains --merged --no-merged", "-a -m"),
  switch: gitCommand("-dfq -c= --create= --detach --force --discard-changes", (line, run) => {
    if (line.has("-f --force --discard-changes")) changesTree(run, "delete");
    else if (line.operands.length > 0) changesTree(run, "write");
    else run.raise("write");
  }),
  checkout: gitCommand("-fqt -b= --force --quiet --track --detach --ours --theirs", checkout),
  restore: gitCommand("-qSW -s= --staged --worktree --source=", (line, run) =>
    changesPaths(line.operands, run, line.has("-S --staged") && !line.has("-W --worktree") ? "write" : "delete"),
  ),
  reset: gitCommand("-q --soft --mixed --hard", (line, run) =>
    changesTree(run, line.has("--hard") ? "delete" : "write"),
  ),
  stash,
  merge: applyCommits,
  rebase: applyCommits,
  revert: applyCommits,
  "cherry-pick": applyCommits,
  rm: gitCommand("-fqr --cached --force --ignore-unmatch", (line, run) => {
    run.raise("delete");
    run.touch(line.operands.map(pathspec), "delete", { recursive: line.has("-r") });
  }),
  clean: gitCommand("-dfnqxX -e= --force --dry-run", (line, run) =>
    changesPaths(line.operands, run, line.has("-n --dry-run") ? "read" : "delete"),
  ),
  fetch: gitCommand("-pqtv --all --prune --tags --quiet --unshallow --depth=number", contactsRemote),
  "ls-remote": gitCommand("--heads --tags", contactsRemote),
  pull: gitCommand("-q --rebase --no-rebase --ff-only --no-edit --quiet", (line, run) => {
    contactsRemote(line, run);
    run.findings.isUnbounded = true;
  }),
  clone: gitCommand("-q -b= --branch= --depth=number --single-branch --quiet", clone),
  push: gitCommand(
    "-dfnquv --all --tags --follow-tags --set-upstream --dry-run --no-verify --delete --force --force-with-lease=? --mirror --prune",
    push,
  ),
};

export const GIT_SUBCOMMANDS = new Map(Object.entries({ ...GIT_READS, ...GIT_CHANGES }));

export const GLOBAL_FLAGS = "-P -C= --no-pager --no-optional-locks --version";

export function git(args: readonly Argument[], run: Invocation): void {
  const line = new CommandLine(args, { flags: GLOBAL_FLAGS, order: "first" }, run);
  const [name, ...rest] = line.operands;
  if (!name) return;
  const subcommand = name.kind === "literal" ? GIT_SUBCOMMANDS.get(name.text) : undefined;
  const inRepository = line.values("-C").reduce((from, folder) => from.inFolder(folder), run);
  inRepository.touch([HERE], "read");
  if (subcommand) subcommand(rest, inRepository.subcommand(name.text));
  else run.notUnderstood("a subcommand");
}
