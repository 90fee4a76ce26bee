// What a git command does to files, to work in progress and to a remote.
import type { FileAccess } from "../../../facts.js";
import { CommandLine, HERE, type Invocation } from "../invocation.js";
import { hasExtension } from "../paths.js";
import { GLOBAL_FLAGS, git, pathspec } from "../programs/git.js";
import { type Argument, literal } from "../words.js";
import { hasWord, operandsAmong, type Survey } from "./survey.js";

const CONFIG = literal(".git/config");
const LEADING_FLAGS = `${GLOBAL_FLAGS} -c= --git-dir= --work-tree=`;
const FLAG_WITH_VALUE = /^(?:-[a-z]*m|-[bBCFs]|--(?:message|source|author|depth|branch|file))$/;
const SHOWS_CONTENTS = /^(?:diff|show|blame|grep|cat-file|log)$/;
const HARMLESS_SETTING = /^(?:user|pull|push|init|advice|color|safe|commit|branch)\.|^core\.(?:autocrlf|filemode)$/i;

export function surveyGit(args: readonly Argument[], given: Invocation, survey: Survey): void {
  const line = new CommandLine(args, { flags: LEADING_FLAGS, order: "first", guesses: true }, given);
  const run = line.values("-C").reduce((from, folder) => from.inFolder(folder), given);
  const name = line.operands[0]?.text ?? "";
  // A pathspec such as `:!a.txt` only leaves a file out.
  const rest = line.operands.slice(1).filter(({ text }) => !/^:(?:[!^]|\(exclude)/.test(text));
  const operands = operandsAmong(rest, FLAG_WITH_VALUE);
  const action = operands[0]?.text ?? "";
  const has = (flag: RegExp): boolean => hasWord(rest, flag);
  const note = (paths: readonly Argument[], access: FileAccess, recursive = false): void =>
    survey.note(paths.map(pathspec), run.folders, access, recursive);
  /** Reverting a file that is named is ordinary work. Reverting a folder is not. */
  function revert(paths: readonly Argument[], mayBeBranch: boolean): void {
    const isFolder = ({ kind, text }: Argument): boolean =>
      kind === "glob" ||
      /(?:^|\/)\.{0,2}$|^:|\*/.test(text || "?") ||
      (!mayBeBranch && /(?:^|\/)[a-z\d_-]+$/.test(text));
    if (paths.some(isFolder)) survey.acts.add("discard_work");
    note(mayBeBranch ? paths.filter(({ text }) => hasExtension(text) || text.startsWith(".")) : paths, "write");
  }

  note([HERE], "list");
  switch (name) {
    case "push":
      if (has(/^(?:-[a-z]*n[a-z]*|--dry-run)$/)) break;
      survey.acts.add("send");
      if (has(/^(?:-[a-z]*[df][a-z]*$|--(?:force|delete|mirror|prune)|[+:].)/)) survey.acts.add("force_push");
      break;
    case "clone":
    case "fetch":
    case "pull":
    case "ls-remote":
      if (operands.some(({ kind, text }) => kind !== "literal" && /[:@]/.test(text))) survey.acts.add("send");
      if (name === "clone") note(operands.slice(1, 2), "write");
      break;
    case "checkout":
    case "switch": {
      if (has(/^(?:-f|--force|--discard-changes)$/)) survey.acts.add("discard_work");
      const dashes = rest.findIndex(({ text }) => text === "--");
      if (name === "checkout") revert(dashes < 0 ? operands : rest.slice(dashes + 1), dashes < 0);
      break;
    }
    case "restore":
      if (!has(/^(?:-S|--staged)$/) || has(/^(?:-W|--worktree)$/)) revert(operands, false);
      break;
    case "rm":
      if (!has(/^--cached$/)) note(operands, "delete", has(/^-[a-z]*r/));
      break;
    case "mv":
      note(operands, "write");
      break;
    case "add":
    case "commit":
      note(
        operands.filter(({ kind }) => kind === "literal"),
        "pass",
      );
      break;
    case "config":
      if (has(/^(?:-l|--list|--get.*|get|list)$/) || (operands.length < 2 && !has(/^(?:--unset|-e$|--edit)/))) break;
      if (has(/^--(?:global|system)$/)) note([literal("~/.gitconfig")], "write");
      else if (!HARMLESS_SETTING.test(action)) note([CONFIG], "write");
      break;
    case "remote":
      if (/^(?:add|set-url|remove|rm)$/.test(action)) note([CONFIG], "write");
      break;
    case "credential":
      survey.acts.add("print_secrets");
      break;
    case "send-email":
      survey.acts.add("send");
      break;
    default: {
      const discards =
        (name === "reset" && has(/^--hard$/)) ||
        (name === "clean" && !has(/^(?:-[a-zX]*n[a-zX]*|--dry-run)$/)) ||
        (name === "stash" && /^(?:drop|clear)$/.test(action)) ||
        (name === "branch" && (has(/^-[a-z]*D/) || (has(/^(?:-d|--delete)$/) && has(/^(?:-f|--force)$/)))) ||
        (name === "worktree" && action === "remove" && has(/^(?:-f|--force)$/)) ||
        (name === "reflog" && /^(?:expire|delete)$/.test(action)) ||
        (name === "update-ref" && has(/^-d$/)) ||
        (name === "gc" && has(/^--prune=(?:now|all)$/)) ||
        /^filter-(?:branch|repo)$/.test(name);
      if (discards) survey.acts.add("discard_work");
    }
  }

  if (SHOWS_CONTENTS.test(name)) {
    const isSummary = name === "log" ? !has(/^(?:-[puL]|--patch)/) : has(/^--(?:stat|name-only|name-status|quiet)/);
    survey.uses = isSummary ? { read: "list" } : {};
    // The first operand of `git grep` is its pattern.
    const words = name === "grep" && !has(/^-e$/) ? rest.filter((word) => word !== operands[0]) : rest;
    git([literal(name), ...words], run);
  }
  if (/^(?:ls-files|diff|grep|status)$/.test(name)) survey.listed = [{ kind: "glob", text: "./**/*" }];
}
