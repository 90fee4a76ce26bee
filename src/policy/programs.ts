// Compiles the key that says how to read an operation's program text.

import { createRequire } from "node:module";
import type * as Unbash from "unbash";
import { getOrInsert } from "../base/collections.js";
import { DeadlineExceeded, EVALUATION_DEADLINE_MS, withDeadline } from "../base/deadline.js";
import { isLarge } from "../base/large.js";
import { parsePath } from "../engine/classify/argument-paths.js";
import type { ProgramReader } from "../engine/classify/program-reader.js";
import { type DescribedProgram, programName } from "../engine/classify/shell/commands.js";
import { shellReader } from "../engine/classify/shell/reader.js";
import { type SqlSettings, sqlReader } from "../engine/classify/sql/findings.js";
import { walkPostgres } from "../engine/classify/sql/postgres.js";
import { walkSqlite } from "../engine/classify/sql/sqlite.js";
import type { Program } from "../engine/model.js";
import { Refusal } from "../engine/ruling.js";
import { loadPostgresParser, loadSqliteParser } from "./libraries.js";
import type { OperationDocument } from "./schema.js";

export type ShellDocument = NonNullable<OperationDocument["shell"]>;

/** The leading words of the commands that a key of `programs` describes. */
export function leadingWords(key: string): string[] {
  const [program = "", ...rest] = key.trim().split(/\s+/);
  return [programName(program), ...rest];
}

function compileShell({ cwd, programs = {} }: ShellDocument): ProgramReader {
  // Only a policy that reads shell commands loads the parser.
  const { parse }: typeof Unbash = createRequire(import.meta.url)("unbash");
  const byProgram = new Map<string, DescribedProgram[]>();
  for (const [key, { count, ...facts }] of Object.entries(programs)) {
    const words = leadingWords(key);
    const reversible = facts.reversible ?? facts.effect === "read";
    const entry = { words, facts: { ...facts, reversible, count: count === "unbounded" ? Infinity : count } };
    getOrInsert(byProgram, words[0] ?? "", () => []).push(entry);
  }
  for (const entries of byProgram.values()) entries.sort((a, b) => b.words.length - a.words.length);
  return shellReader({ parse, cwd: cwd === undefined ? undefined : parsePath(cwd), programs: byProgram });
}

/** The key that makes an operation read program text, if it has one. */
export function programKey({ sql, shell }: OperationDocument): "sql" | "shell" | undefined {
  return shell ? "shell" : sql && "sql";
}

function compileSql(sql: NonNullable<OperationDocument["sql"]>): ProgramReader {
  const settings: SqlSettings = {
    schema: sql.schema ?? "public",
    maxRows: sql.max_rows ?? Infinity,
    functions: new Set(sql.functions?.map((name) => name.toLowerCase())),
  };
  if (sql.dialect === "sqlite") {
    const parse = loadSqliteParser();
    return sqlReader(settings, (text, findings) => walkSqlite(parse(text), findings));
  }
  const parse = loadPostgresParser();
  return sqlReader(settings, (text, findings) => walkPostgres(parse(text), findings));
}

export function isSlowText(reader: ProgramReader, text: string): boolean {
  return isLarge(text.length, "programLength") || reader.isSlow?.(text) === true;
}

/**
 * Stops the reading of a slow text at the deadline. The call is then denied, and not taken as an `execute`, because a busy
 * machine must not let it past a rule about what the text does.
 */
function withReadDeadline(reader: ProgramReader): ProgramReader {
  return {
    ...reader,
    read(text, args, base, surveys) {
      if (!isSlowText(reader, text)) return reader.read(text, args, base, surveys);
      try {
        return withDeadline(EVALUATION_DEADLINE_MS, () => reader.read(text, args, base, surveys));
      } catch (error) {
        if (!(error instanceof DeadlineExceeded)) throw error;
        throw new Refusal("unclassifiable", `The ${reader.language} could not be read, because ${error.message}`);
      }
    },
  };
}

export function compileProgram({ sql, shell }: OperationDocument): Program | undefined {
  if (shell) return { argument: parsePath(shell.argument), reader: withReadDeadline(compileShell(shell)) };
  return sql && { argument: parsePath(sql.argument), reader: compileSql(sql) };
}
