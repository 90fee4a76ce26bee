// Walks a parsed script, and follows `cd` so that each command is read in the folders that it may run in.
// A node with no case here is not understood.
import type * as Bash from "unbash";
import { type Findings, PastLimit } from "./findings.js";
import type { ReadCommand } from "./invocation.js";
import { anyOf, type Folders } from "./paths.js";
import { FILE_TEST } from "./programs/builtins.js";
import {
  type Argument,
  type Expander,
  expandParts,
  expandWord,
  knownStart,
  literal,
  literalText,
  UNKNOWN,
} from "./words.js";

/** The folders that the shell may be in after a command succeeds, and after it fails. */
interface Exits {
  ok: Folders;
  failed: Folders;
}

type Node = Bash.PipelineNode | Bash.AndOr | Bash.CompoundList;

/** How deep substitutions may nest. The parser scans the text again at each level. */
const MAX_SUBSTITUTIONS = 6;
const SILENT = /^(?:|:|true|cat \/dev\/null|echo(?: -n)? ?|printf )$/;
const TEXT_TEST = /^(?:==?|!=|=~|<|>|-[nz])$/;

/** Bash itself opens a connection for a redirect to one of these paths. */
const SOCKET = /^\/dev\/(?:tcp|udp)\//;

function either(folders: Folders): Exits {
  return { ok: folders, failed: folders };
}

function after({ ok, failed }: Exits): Folders {
  return ok === failed ? ok : anyOf(ok, failed);
}

/** Whether a command writes nothing over a file, as `> a.txt` and `cat /dev/null > a.txt` do. Emptying a log is routine. */
function empties(words: readonly Argument[], redirects: readonly Bash.Redirection[]): boolean {
  const isSilent = words.length <= 3 && SILENT.test(literalText(words));
  const isOverFile = (redirect: Bash.Redirection): boolean =>
    redirect.operator === ">" && !/^\/dev\/|\.log$/.test(redirect.target?.value ?? "");
  return isSilent && redirects.some(isOverFile);
}

export class ScriptReader {
  #depth = 0;

  constructor(
    private readonly readCommand: ReadCommand,
    private readonly findings: Findings,
  ) {}

  read(script: Bash.ParsedScript | undefined, folders: Folders): void {
    if (!script || script.errors?.length) {
      this.findings.notUnderstood("text that does not parse as bash");
      this.findings.survey?.acts.add("run_unseen");
    }
    if (this.#depth > MAX_SUBSTITUTIONS) throw new PastLimit(`substitutions more than ${MAX_SUBSTITUTIONS} deep`);
    this.#depth++;
    this.#list(script?.commands ?? [], folders);
    this.#depth--;
  }

  #expander(folders: Folders): Expander {
    const { survey } = this.findings;
    return {
      likely: survey && {
        variable: (name) => survey.variable(name, folders),
        output: (text) => survey.output(text, folders),
      },
      substitute: (script) => {
        if (survey) survey.listed = undefined;
        this.read(script, folders);
      },
      notUnderstood: (part) => this.findings.notUnderstood(part),
      step: () => this.findings.step(),
    };
  }

  #expand(words: readonly Bash.Word[], folders: Folders): Argument[] {
    const expander = this.#expander(folders);
    return words.flatMap((word) => expandWord(word, expander));
  }

  #list(statements: readonly Bash.Statement[], folders: Folders): Exits {
    let exits = either(folders);
    for (const { command, background } of statements) {
      const before = after(exits);
      exits = this.#node(command, before);
      if (background) exits = either(before);
    }
    return exits;
  }

  #node(node: Node, folders: Folders): Exits {
    this.findings.step();
    switch (node.type) {
      case "Command":
        return this.#command(node, folders);
      case "CompoundList":
        return this.#list(node.commands, folders);
      case "BraceGroup":
        return this.#node(node.body, folders);
      case "Subshell":
        this.#node(node.body, folders);
        return either(folders);
      case "Redirected": {
        for (const redirect of node.redirects) this.#redirect(redirect, folders);
        const { ok, failed } = this.#node(node.command, folders);
        return { ok, failed: anyOf(failed, folders) };
      }
      case "Pipeline": {
        if (this.findings.survey) this.findings.survey.listed = undefined;
        // Each command of a longer pipeline runs in a subshell. A single one follows `!` or `time`.
        const [first, ...rest] = node.commands.map((command) => this.#node(command, folders));
        return either(first && rest.length === 0 ? after(first) : folders);
      }
      case "AndOr":
        return this.#andOr(node, folders);
      case "If":
        return this.#if(node, folders);
      case "While":
        return this.#loop([node.clause, node.body], folders);
      case "For": {
        this.findings.checkAssigned(node.name.text);
        const values = this.#expand(node.wordlist ?? [], folders);
        this.findings.survey?.assign(node.name.text, values);
        return this.#loop([node.body], folders);
      }
      case "Case": {
        this.#expand([node.word], folders);
        let reached = folders;
        for (const { pattern, body } of node.items) {
          this.#expand(pattern, reached);
          reached = anyOf(reached, after(this.#node(body, reached)));
        }
        return either(reached);
      }
      case "TestCommand":
        this.#test(node.expression, folders);
        return either(folders);
      default:
        this.findings.notUnderstood("a function, arithmetic or other syntax that is not understood");
        if (node.type !== "ArithmeticCommand") this.#node(node.body, folders);
        return either(folders);
    }
  }

  #andOr({ commands, operators }: Bash.AndOr, folders: Folders): Exits {
    let exits: Exits = { ok: folders, failed: [] };
    for (const [index, command] of commands.entries()) {
      const isOr = operators[index - 1] === "||";
      const { ok, failed } = this.#node(command, isOr ? exits.failed : exits.ok);
      exits = isOr ? { ok: anyOf(exits.ok, ok), failed } : { ok, failed: anyOf(exits.failed, failed) };
    }
    return exits;
  }

  #if(node: Bash.If, folders: Folders): Exits {
    const ends: Folders[] = [];
    let untaken = folders;
    for (const branch of [node, ...node.elif]) {
      const { ok, failed } = this.#node(branch.clause, untaken);
      ends.push(after(this.#node(branch.then, ok)));
      untaken = failed;
    }
    return either(anyOf(...ends, node.else ? after(this.#node(node.else, untaken)) : untaken));
  }

  /** A loop that changes folder is read a second time, since its later rounds could start anywhere. */
  #loop(parts: readonly Bash.CompoundList[], folders: Folders): Exits {
    const round = (start: Folders): Folders =>
      parts.reduce((from, part) => anyOf(from, after(this.#node(part, from))), start);
    if (round(folders).every((folder) => folders.includes(folder))) return either(folders);
    return either(anyOf(folders, round([undefined])));
  }

  /** Reads `[[ … ]]`. Its numeric comparisons and `-v` evaluate their operands, which can run a command. */
  #test(test: Bash.TestExpression, folders: Folders): void {
    if (test.type === "TestLogical") for (const operand of test.operands) this.#test(operand, folders);
    else if (test.type === "TestNot") this.#test(test.operand, folders);
    else if (test.type === "TestGroup") this.#test(test.expression, folders);
    else {
      const operands = this.#expand(test.type === "TestUnary" ? [test.operand] : [test.left, test.right], folders);
      if (FILE_TEST.test(test.operator))
        for (const path of operands) this.findings.touch(path, folders, "read", "`[[`");
      else if (!TEXT_TEST.test(test.operator))
        this.findings.notUnderstood("an operator of `[[` that is not understood");
    }
  }

  #redirect(redirect: Bash.Redirection, folders: Folders): void {
    const { findings } = this;
    const { operator, descriptor } = redirect;
    const isInput = operator.startsWith("<");
    // On Linux, a file that is open for reading as descriptor 1 can be written to through `/dev/stdout`.
    const usual = isInput ? [0] : [1, 2];
    if (descriptor && (descriptor.type !== "FileDescriptor" || !usual.includes(descriptor.value))) {
      findings.notUnderstood("a redirect of an unusual file descriptor");
    }
    if (redirect.type === "HereDoc") {
      const body = expandParts(redirect.body.parts ?? [], true, this.#expander(folders));
      const mayBeSecret = body.some((word) => word.mayBeSecret);
      if (findings.survey) findings.survey.input = { kind: "literal", text: redirect.body.text, mayBeSecret };
      return;
    }
    const targets = this.#expand(redirect.target ? [redirect.target] : [], folders);
    if (redirect.type === "HereString") {
      if (findings.survey) findings.survey.input = targets[0];
      return;
    }

    for (const target of targets) {
      const start = knownStart(target);
      if (operator === "<&" || (operator === ">&" && /^\d*-?$/.test(start))) {
        const isUsual = operator === ">&" && target.kind === "literal" && /^[12-]$/.test(start);
        if (!isUsual) findings.notUnderstood("a redirect to an unusual file descriptor");
      } else if (SOCKET.test(start)) {
        findings.raise("send", "a redirect to a socket");
        findings.urls.add("");
        findings.survey?.acts.add("send");
      } else {
        const mayBeSocket = target.kind !== "literal" && ("/dev/".startsWith(start) || start.startsWith("/dev/"));
        // Bash expands the word after `>&` a second time.
        const isExpandedAgain = operator === ">&" && (target.kind !== "literal" || /[^\w./-]/.test(start));
        if (mayBeSocket || isExpandedAgain) findings.notUnderstood("a redirect to a path that cannot be known");
        findings.touch(target, folders, operator === "<" ? "read" : "write", "a redirect");
      }
    }
  }

  #assignment({ name, value, index }: Bash.Assignment, folders: Folders): Argument {
    if (index || value.type === "ArrayValue") this.findings.notUnderstood("an array");
    const values = this.#expand(value.type === "Word" ? [value] : value.elements, folders);
    this.findings.survey?.assign(name, values);
    return { ...UNKNOWN, text: `${name}=` };
  }

  #command({ name, prefix, args, redirects }: Bash.Command, folders: Folders): Exits {
    const { survey } = this.findings;
    const piped = survey?.listed;
    const words = (name ? [name, ...args] : args).flatMap((word) =>
      word.type === "Word" ? this.#expand([word], folders) : this.#assignment(word, folders),
    );
    for (const assignment of prefix) {
      if (assignment.type !== "Assignment") continue;
      this.#assignment(assignment, folders);
      this.findings[name ? "checkExported" : "checkAssigned"](assignment.name);
    }
    if (survey) {
      // A substitution among the words, as in `xargs -P$(nproc)`, does not change what comes through the pipe.
      survey.listed = piped ?? survey.listed;
      survey.input = undefined;
    }
    for (const redirect of redirects) this.#redirect(redirect, folders);

    const [program, ...operands] = words;
    const builtin = program?.kind === "literal" ? program.text : undefined;
    if (survey) {
      if (builtin === "popd" || (builtin === "cd" && operands[0]?.text === "-")) return either([survey.start]);
      if ((builtin === "cd" || builtin === "pushd") && operands.length > 0) {
        const targets = operands.filter(({ text }) => !text.startsWith("-"));
        const ok = anyOf(targets.flatMap((target) => folders.map((folder) => this.findings.locate(target, folder))));
        return { ok, failed: folders };
      }
      if (empties(words, redirects)) survey.acts.add("discard_work");
    }
    if (builtin === "cd") return { ok: this.#cd(operands, folders), failed: folders };
    this.readCommand(words, folders);
    // `exit` does not leave the shell if its redirect fails, or if it is given anything but one number.
    return either(
      builtin === "exit" && redirects.length === 0 && /^\d{0,3}$/.test(literalText(operands)) ? [] : folders,
    );
  }

  #cd([target = literal("~"), ...rest]: readonly Argument[], folders: Folders): Folders {
    this.findings.programs.add("cd");
    const isPlain = target.kind === "literal" && !target.text.startsWith("-") && rest.length === 0;
    return anyOf(folders.map((folder) => (isPlain ? this.findings.locate(target, folder) : undefined)));
  }
}
