// Compiles the key that says how to read an operation's program text.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { ParseResult } from "libpg-query";
import type * as SqliteParser from "sqlite3-parser";
import type * as Unbash from "unbash";
import { getOrInsert, memoize } from "../base/collections.js";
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
import { type OperationDocument, toCount } from "./schema.js";

// A parser is slow to load, so only a policy that needs it loads it. Compiling cannot wait for `import`.
const require = createRequire(import.meta.url);

export type ShellDocument = NonNullable<OperationDocument["shell"]>;

/** The leading words of the commands that a key of `programs` describes. */
export function leadingWords(key: string): string[] {
  const [program = "", ...rest] = key.trim().split(/\s+/);
  return [programName(program), ...rest];
}

function compileShell({ cwd, programs = {} }: ShellDocument): ProgramReader {
  const { parse }: typeof Unbash = require("unbash");
  const byProgram = new Map<string, DescribedProgram[]>();
  for (const [key, { count, ...facts }] of Object.entries(programs)) {
    const words = leadingWords(key);
    const reversible = facts.reversible ?? facts.effect === "read";
    const entry = { words, facts: { ...facts, reversible, count: count && toCount(count) } };
    getOrInsert(byProgram, words[0] ?? "", () => []).push(entry);
  }
  for (const entries of byProgram.values()) entries.sort((a, b) => b.words.length - a.words.length);
  return shellReader({ parse, cwd: cwd === undefined ? undefined : parsePath(cwd), programs: byProgram });
}

/** The key that makes an operation read program text, if it has one. */
export function programKey({ sql, shell }: OperationDocument): "sql" | "shell" | undefined {
  return shell ? "shell" : sql && "sql";
}

/** Node has this global, but TypeScript declares it only with the browser's. */
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

/** The part of libpg-query's Emscripten module that is used here. */
interface PostgresInstance {
  readySync?: boolean;
  _malloc(bytes: number): number;
  _free(pointer: number): void;
  _wasm_parse_query_raw(text: number): number;
  _wasm_free_parse_result(result: number): void;
  stringToUTF8(text: string, pointer: number, bytes: number): void;
  UTF8ToString(pointer: number): string;
  getValue(pointer: number, type: "i32"): number;
}

/**
 * libpg-query's documented start is asynchronous. Its Emscripten module starts at once when it is given compiled code,
 * which is how the package itself recovers from a crash. That is a private hook, so the version is pinned.
 */
const loadPostgresParser = memoize((): ((text: string) => ParseResult) => {
  const start: (instance: object) => Promise<unknown> = require("libpg-query/wasm/libpg-query.js");
  const compiledWasm = new WebAssembly.Module(readFileSync(require.resolve("libpg-query/wasm/libpg-query.wasm")));
  let idle: PostgresInstance | undefined;

  function newInstance(): PostgresInstance {
    const instance = { compiledWasm } as unknown as PostgresInstance;
    start(instance).catch(() => {});
    if (!instance.readySync) throw new Error("PostgreSQL's parser did not start");
    return instance;
  }

  idle = newInstance();
  return (text) => {
    const wasm = idle ?? newInstance();
    // A crash, such as a stack overflow, leaves the instance corrupt. So it is put back only after a clean return.
    idle = undefined;
    const bytes = Buffer.byteLength(text) + 1;
    const input = wasm._malloc(bytes);
    wasm.stringToUTF8(text.toWellFormed(), input, bytes);
    // The result holds three pointers: the tree as JSON, the text of `stderr`, and the error.
    const result = wasm._wasm_parse_query_raw(input);
    const json = wasm.getValue(result + 8, "i32") === 0 ? wasm.UTF8ToString(wasm.getValue(result, "i32")) : undefined;
    wasm._wasm_free_parse_result(result);
    wasm._free(input);
    idle = wasm;
    if (json === undefined) throw new SyntaxError("The text is not PostgreSQL");
    return JSON.parse(json);
  };
});

function loadSqliteParser(): (text: string) => SqliteParser.CmdList {
  const { parse }: typeof SqliteParser = require("sqlite3-parser");
  return (text) => {
    const result = parse(text);
    if (result.status !== "ok") throw new SyntaxError("The text is not SQLite");
    return result.root;
  };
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
  return isLarge(text.length, "programLength") || isLarge(reader.rescannedLength?.(text) ?? 0, "rescannedLength");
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
