// Walks the syntax tree of a SQLite text. A statement or a function that is not listed is an `execute`.
import type {
  AlterTableStmt,
  AstNode,
  CmdList,
  InsertStmt,
  OneSelect,
  PragmaStmt,
  QualifiedName,
  Select,
  Stmt,
} from "sqlite3-parser";
import { wordSet } from "../../../base/collections.js";
import { type IsCte, MAX_SQL_DEPTH, NO_CTES, type SqlFindings, UNKNOWN_FUNCTION } from "./findings.js";

// The built-in names of SQLite that are known to change nothing, and to read no file.

/** Aggregates that give one small value, however many rows there are. */
const SUMMARIES = wordSet("count sum total avg min max median percentile percentile_cont percentile_disc");

/** Aggregates that can pack a whole table into one value. */
const COLLECTORS = wordSet(`
  group_concat string_agg json_group_array json_group_object jsonb_group_array jsonb_group_object
`);

/** The paragraphs are: windows, numbers, text, time, JSON, and the rest. */
const VALUE_FUNCTIONS = wordSet(`
  row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value

  abs acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 mod pi pow power
  radians random round sign sin sinh sqrt tan tanh trunc

  char concat concat_ws format glob hex instr length like lower ltrim octet_length printf quote replace rtrim soundex
  substr substring trim unhex unicode unistr upper bm25 highlight snippet

  date datetime julianday strftime time timediff unixepoch

  json json_array json_array_length json_error_position json_extract json_insert json_object json_patch json_pretty
  json_quote json_remove json_replace json_set json_type json_valid jsonb jsonb_array jsonb_extract jsonb_insert
  jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set

  changes coalesce if ifnull iif last_insert_rowid likelihood likely nullif randomblob sqlite_source_id sqlite_version
  total_changes typeof unlikely zeroblob
`);

const TABLE_FUNCTIONS = wordSet("json_each json_tree jsonb_each jsonb_tree generate_series");

/** Another `sqlite_` table may hold the rows of any table, as `sqlite_dbpage` does. */
const SYSTEM_TABLES = wordSet(`
  sqlite_master sqlite_schema sqlite_temp_master sqlite_temp_schema sqlite_sequence sqlite_stat1
`);

/** Pragmas that describe the table that they are given. */
const TABLE_PRAGMAS = wordSet("table_info table_xinfo index_list foreign_key_list");

/** Pragmas that only list things, with an argument or without. */
const LISTING_PRAGMAS = wordSet(`
  table_list index_info index_xinfo database_list collation_list compile_options function_list module_list pragma_list
  foreign_key_check integrity_check quick_check
`);

/** Pragmas that give one value, and set it if they are given one. */
const VALUE_PRAGMAS = wordSet(`
  application_id auto_vacuum busy_timeout cache_size data_version encoding foreign_keys freelist_count journal_mode
  page_count page_size query_only schema_version synchronous user_version
`);

/** SQLite ignores the case of a name, even a quoted one, but only for the letters of ASCII. */
function foldName(name: string): string {
  return name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** Every node directly under this one. It reads all the fields, so that it cannot miss one that the parser adds. */
function childNodes(node: AstNode): AstNode[] {
  const children: AstNode[] = [];
  for (const value of Object.values(node)) {
    if (Array.isArray(value)) for (const item of value) children.push(item);
    else if (typeof value?.type === "string") children.push(value);
  }
  return children;
}

/** Whether the node has an aggregate of its own query, which makes one row of all. */
function summarizes(node: AstNode): boolean {
  if (node.type === "Select") return false;
  if (node.type === "FunctionCallExpr" || node.type === "FunctionCallStarExpr") {
    const name = foldName(node.name.name);
    // With several arguments, `min` and `max` compare those.
    const compares = (name === "min" || name === "max") && "args" in node && node.args?.length !== 1;
    if (SUMMARIES.has(name) && !compares && !node.filterOver?.overClause) return true;
  }
  return childNodes(node).some(summarizes);
}

/** Whether the node has a value that can hold a whole table. One such row is no small read. */
function collects(node: AstNode): boolean {
  if (node.type === "FunctionCallExpr" && COLLECTORS.has(foldName(node.name.name))) return true;
  return childNodes(node).some(collects);
}

function rowsOfPart(part: OneSelect): number {
  if (part.type === "SelectValues") return collects(part) ? Infinity : part.values.length;
  if (part.groupBy || part.columns.some(collects)) return Infinity;
  return !part.from || part.columns.some(summarizes) ? 1 : Infinity;
}

/** The most rows that a query can give, as far as its text proves it. */
function rowsOfSelect({ select, compounds = [], limit }: Select): number {
  let rows = rowsOfPart(select);
  for (const part of compounds) if (part.operator.startsWith("Union")) rows += rowsOfPart(part.select);
  // A negative limit, which means none, is not a literal but a sign before one.
  const written = limit?.expr.type === "NumericLiteral" ? limit.expr.value : "";
  return /^\d+$/.test(written) ? Math.min(rows, Number(written)) : rows;
}

/** Statements that change nothing by themselves. Of the other nodes, only a call or a table's name can do anything. */
const PLAIN_STATEMENTS = wordSet("SelectStmt BeginStmt CommitStmt RollbackStmt SavepointStmt ReleaseStmt");
const ADDING_ALTERATIONS = wordSet(
  "AddColumnAlterTableBody AddConstraintAlterTableBody SetColumnNotNullAlterTableBody",
);
const DROPPING_ALTERATIONS = wordSet(
  "DropColumnAlterTableBody DropConstraintAlterTableBody DropColumnNotNullAlterTableBody",
);

/** How a hint names some common statements that are not understood. */
const STATEMENT_NAMES: Record<string, string> = {
  AttachStmt: "an `ATTACH`",
  CreateTriggerStmt: "a `CREATE TRIGGER`",
  VacuumStmt: "a `VACUUM`",
};

type TableName = Pick<QualifiedName, "objName"> & Partial<QualifiedName>;

function touch({ dbName, objName }: TableName, findings: SqlFindings): void {
  findings.touches(foldName(objName.text));
  // A table of an attached database is not the table of that name in this one.
  if (dbName && !["main", "temp"].includes(foldName(dbName.text))) findings.touchesUnknownTables();
}

function change(table: TableName, findings: SqlFindings): void {
  touch(table, findings);
  if (foldName(table.objName.text).startsWith("sqlite_")) findings.executes("a change to a system table");
}

/** A table or a table-valued function. The latter needs no brackets: `FROM pragma_optimize` runs that pragma. */
function readFrom(table: QualifiedName, isCall: boolean, isCte: IsCte, findings: SqlFindings): void {
  const name = foldName(table.objName.text);
  if (!table.dbName && isCte(name)) return;
  const pragma = /^pragma_(.*)/s.exec(name)?.[1];
  if (pragma !== undefined) {
    const isKnown = TABLE_PRAGMAS.has(pragma) || LISTING_PRAGMAS.has(pragma) || (VALUE_PRAGMAS.has(pragma) && !isCall);
    if (!isKnown) findings.executes("a `PRAGMA` that is not known to only read");
    findings.touches("sqlite_master");
  } else if (!isCall || !(TABLE_FUNCTIONS.has(name) || findings.settings.functions.has(name))) {
    touch(table, findings);
    if (isCall) findings.executes(UNKNOWN_FUNCTION);
    if (name.startsWith("sqlite_") && !SYSTEM_TABLES.has(name))
      findings.executes("a system table that is not understood");
  }
}

function checkFunction(written: string, findings: SqlFindings): void {
  const name = foldName(written);
  const lists = [VALUE_FUNCTIONS, SUMMARIES, COLLECTORS, findings.settings.functions];
  if (!lists.some((list) => list.has(name))) findings.executes(UNKNOWN_FUNCTION);
}

function judgePragma({ name: { dbName, objName }, body }: PragmaStmt, findings: SqlFindings): void {
  const name = foldName(objName.text);
  if (TABLE_PRAGMAS.has(name) && body?.value.type === "NameExpr") touch({ dbName, objName: body.value.name }, findings);
  else if (!LISTING_PRAGMAS.has(name) && (body || !VALUE_PRAGMAS.has(name))) {
    findings.executes("a `PRAGMA` that is not known to only read");
  }
}

function judgeInsert({ tblName, columns = [], orConflict, body }: InsertStmt, findings: SqlFindings): void {
  change(tblName, findings);
  // As in `INSERT INTO docs(docs) VALUES ('delete-all')`.
  if (columns.some(({ text }) => foldName(text) === foldName(tblName.objName.text))) {
    findings.executes("an `INSERT` into a column named as its table, which may be a command to a full-text index");
  }
  const hasRows = body.type === "SelectInsertBody";
  const rows = hasRows ? rowsOfSelect(body.select) : 1;
  let updates = orConflict === "Replace";
  for (let upsert = hasRows ? body.upsert : undefined; upsert; upsert = upsert.next) {
    updates ||= upsert.doClause.type !== "NothingUpsertDo";
  }
  if (updates) findings.overwrites("an `INSERT` that can replace or update rows", rows);
  else findings.adds("an `INSERT`", rows);
}

function judgeAlteration({ tblName, body }: AlterTableStmt, findings: SqlFindings): void {
  change(tblName, findings);
  if (ADDING_ALTERATIONS.has(body.type)) findings.adds("an `ALTER` that adds");
  else if (DROPPING_ALTERATIONS.has(body.type)) findings.deletes("an `ALTER` that drops");
  else findings.executes("an `ALTER` that neither adds nor drops");
}

function judge(node: AstNode, isCte: IsCte, findings: SqlFindings): void {
  switch (node.type) {
    case "FunctionCallExpr":
    case "FunctionCallStarExpr":
      checkFunction(node.name.name, findings);
      break;
    case "TableSelectTable":
    case "TableCallSelectTable":
      readFrom(node.tblName, node.type === "TableCallSelectTable", isCte, findings);
      break;
    case "InTableExpr":
      readFrom(node.rhs, node.args !== undefined, isCte, findings);
      break;
    case "ForeignKeyClause":
      touch({ objName: node.tblName }, findings);
      break;
    case "PragmaStmt":
      judgePragma(node, findings);
      break;
    case "InsertStmt":
      judgeInsert(node, findings);
      break;
    case "UpdateStmt":
      change(node.tblName, findings);
      findings.overwrites("an `UPDATE`");
      break;
    case "DeleteStmt":
      change(node.tblName, findings);
      findings.deletes("a `DELETE`");
      break;
    case "CreateTableStmt":
      change(node.tblName, findings);
      findings.adds("a `CREATE TABLE`", "select" in node.body ? rowsOfSelect(node.body.select) : 1);
      break;
    case "CreateViewStmt":
      change(node.viewName, findings);
      findings.adds("a `CREATE VIEW`");
      break;
    case "CreateIndexStmt":
      change({ dbName: node.idxName.dbName, objName: node.tblName }, findings);
      findings.adds("a `CREATE INDEX`");
      break;
    case "AlterTableStmt":
      judgeAlteration(node, findings);
      break;
    case "DropTableStmt":
    case "DropViewStmt":
      change(node.type === "DropTableStmt" ? node.tblName : node.viewName, findings);
      findings.deletes("a `DROP`");
      break;
    case "DropIndexStmt":
    case "DropTriggerStmt":
      findings.deletes("a `DROP`");
      findings.touchesUnknownTables();
      break;
    default:
      if (!node.type.endsWith("Stmt") || PLAIN_STATEMENTS.has(node.type)) break;
      findings.executes(STATEMENT_NAMES[node.type] ?? "a statement that is not understood");
  }
}

function visit(node: AstNode, outer: IsCte, findings: SqlFindings, depth: number): void {
  if (depth > MAX_SQL_DEPTH) throw new RangeError("The statement is nested too deeply");
  let isCte = outer;
  if ("with" in node && node.with) {
    // Each CTE sees all those of its `WITH`, itself included, with or without `RECURSIVE`.
    const names = new Set(node.with.ctes.map(({ tblName }) => foldName(tblName.text)));
    isCte = (name) => names.has(name) || outer(name);
  }
  judge(node, isCte, findings);
  for (const child of childNodes(node)) visit(child, isCte, findings, depth + 1);
}

function returnedRows(statement: Stmt): number {
  if (statement.type === "SelectStmt") return rowsOfSelect(statement.body);
  // A pragma takes no `LIMIT`. Its account of the schema is one item, but `foreign_key_check` lists a table's rows.
  if (statement.type === "PragmaStmt")
    return foldName(statement.name.objName.text) === "foreign_key_check" ? Infinity : 1;
  // A plan counts as one item.
  return statement.type === "ExplainStmt" ? 1 : 0;
}

export function walkSqlite({ cmds }: CmdList, findings: SqlFindings): void {
  for (const statement of cmds) {
    findings.isOnlyPlanned = statement.type === "ExplainStmt";
    visit(statement.type === "ExplainStmt" ? statement.stmt : statement, NO_CTES, findings, 0);
    findings.endStatement(returnedRows(statement));
  }
}
