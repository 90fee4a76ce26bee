// Every node of PostgreSQL's syntax tree that is understood, and what it does. Any other node is an `execute`.
// An entry judges the node alone: `postgres.ts` walks its children, and names its tables.
import type {
  AlterTableCmd,
  DropStmt,
  FuncCall,
  InsertStmt,
  Node,
  RangeVar,
  SelectStmt,
  SubLink,
  TransactionStmt,
} from "libpg-query";
import { wordSet } from "../../../base/collections.js";
import { type SqlFindings, UNKNOWN_FUNCTION } from "./findings.js";
import {
  builtInName,
  COLLECTORS,
  nameParts,
  OPERATORS,
  SET_FUNCTIONS,
  SUMMARIES,
  TYPES,
  VALUE_FUNCTIONS,
} from "./postgres-names.js";

/** What a query's columns hold, as far as it bears on the number of rows. */
interface Columns {
  /** An aggregate of this query, which makes one row of all. */
  summarize: boolean;
  /** A function that may give several rows for each. */
  multiply: boolean;
  /** A value that can hold a whole table. One such row is no small read. */
  collect: boolean;
}

const COLLECTING_NODES = ["JsonArrayAgg", "JsonObjectAgg", "JsonArrayQueryConstructor"];

function inspect(value: unknown, columns: Columns, inSubquery: boolean): void {
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    if (key === "FuncCall") {
      const { funcname, over } = inner as FuncCall;
      const name = builtInName(funcname);
      if (COLLECTORS.has(name)) columns.collect = true;
      else if (SUMMARIES.has(name)) columns.summarize ||= !over && !inSubquery;
      else columns.multiply ||= !VALUE_FUNCTIONS.has(name) && !inSubquery;
    }
    const isArray = key === "SubLink" && (inner as SubLink).subLinkType === "ARRAY_SUBLINK";
    if (isArray || COLLECTING_NODES.includes(key)) columns.collect = true;
    inspect(inner, columns, inSubquery || key === "subselect");
  }
}

function rowsBeforeLimit(select: SelectStmt): number {
  const { op, larg, rarg, targetList, valuesLists, sortClause, distinctClause, windowClause } = select;
  if (larg && rarg) return rowsOfSelect(larg) + (op === "SETOP_UNION" ? rowsOfSelect(rarg) : 0);
  if (select.groupClause) return Infinity;
  const columns: Columns = { summarize: false, multiply: false, collect: false };
  inspect([targetList, valuesLists, sortClause, distinctClause, windowClause], columns, false);
  if (columns.multiply || columns.collect) return Infinity;
  if (valuesLists) return valuesLists.length;
  return columns.summarize || !select.fromClause ? 1 : Infinity;
}

function statedLimit({ limitCount, limitOption }: SelectStmt): number {
  if (limitOption !== "LIMIT_OPTION_COUNT" || !limitCount || !("A_Const" in limitCount)) return Infinity;
  const { ival } = limitCount.A_Const;
  // The parser leaves a zero out.
  const limit = ival ? (ival.ival ?? 0) : Infinity;
  return limit < 0 ? Infinity : limit;
}

/** The most rows that a query can give, as far as its text proves it. */
export function rowsOfSelect(select: SelectStmt): number {
  return Math.min(statedLimit(select), rowsBeforeLimit(select));
}

function rowsOfQuery(query: Node | undefined): number {
  return query && "SelectStmt" in query ? rowsOfSelect(query.SelectStmt) : Infinity;
}

type TypeOf<Wrapped> = Wrapped extends unknown ? keyof Wrapped : never;
type Judges = {
  [Type in TypeOf<Node>]?: (node: Extract<Node, Record<Type, unknown>>[Type], findings: SqlFindings) => void;
};

/** Nodes that do nothing by themselves. */
export const PLAIN_NODES = wordSet(`
  A_ArrayExpr A_Const A_Indices A_Star BitString Boolean BooleanTest BoolExpr CaseExpr CaseWhen CoalesceExpr
  CollateClause ColumnDef ColumnRef CommonTableExpr Constraint DefElem Float GroupingFunc GroupingSet IndexElem Integer
  JoinExpr JsonArgument JsonArrayAgg JsonArrayConstructor JsonArrayQueryConstructor JsonFuncExpr JsonIsPredicate
  JsonKeyValue JsonObjectAgg JsonObjectConstructor JsonParseExpr JsonScalarExpr JsonSerializeExpr JsonTable
  JsonTableColumn JsonValueExpr List MergeSupportFunc MinMaxExpr MultiAssignRef NamedArgExpr NullTest ParamRef
  PartitionElem RangeFunction RangeSubselect RangeVar ResTarget RowExpr SetToDefault SQLValueFunction String
  TableLikeClause VariableShowStmt WindowDef
`);

const PLAIN_TRANSACTIONS = wordSet("BEGIN START COMMIT ROLLBACK SAVEPOINT RELEASE ROLLBACK_TO");
const ADDING_ALTERATIONS = wordSet("AT_AddColumn AT_AddConstraint AT_SetNotNull");
const DROPPING_ALTERATIONS = wordSet(
  "AT_DropColumn AT_DropConstraint AT_DropNotNull AT_DropIdentity AT_DropExpression",
);
const TABLE_OBJECTS = wordSet("OBJECT_TABLE OBJECT_VIEW OBJECT_MATVIEW OBJECT_SEQUENCE OBJECT_FOREIGN_TABLE");
/** The text does not say which tables a drop of one of these changes. */
const OTHER_OBJECTS = wordSet("OBJECT_INDEX OBJECT_SCHEMA OBJECT_TYPE OBJECT_DOMAIN OBJECT_TRIGGER");
/** The columns of `json_each` and its like, and of `WITH ORDINALITY`. No built-in function has one of these names. */
const RESULT_COLUMNS = wordSet(
  "key value ordinality grantor grantee privilege_type is_grantable option_name option_value",
);

/** PostgreSQL looks in `pg_catalog` first, and every table there starts with `pg_`. */
function tableSchema({ schemaname, relname }: RangeVar, { settings }: SqlFindings): string {
  return schemaname ?? (relname?.startsWith("pg_") ? "pg_catalog" : settings.schema);
}

export function touchTable(table: RangeVar, findings: SqlFindings): void {
  findings.touches(table.relname ?? "", tableSchema(table, findings));
}

/** `UPDATE pg_settings` is a `SET`, and `UPDATE pg_authid` is a grant. */
function checkTarget(table: RangeVar | undefined, findings: SqlFindings): void {
  if (table && tableSchema(table, findings) === "pg_catalog") findings.executes("a change to a system catalog");
}

/** PostgreSQL reads `(x).name` as `name(x)` if `x` has no such field. */
export function checkField(name: string, findings: SqlFindings): void {
  if (name === "" || RESULT_COLUMNS.has(name)) return;
  findings.executes("a field of a value, which may be a call of a function");
}

function checkFunction(funcname: Node[] | undefined, findings: SqlFindings): void {
  const name = builtInName(funcname);
  if (VALUE_FUNCTIONS.has(name) || SUMMARIES.has(name) || COLLECTORS.has(name) || SET_FUNCTIONS.has(name)) return;
  if (!isListed(funcname, findings)) findings.executes(UNKNOWN_FUNCTION);
}

/** Whether the policy's `functions` has the name. One in the tool's own schema may be written with or without it. */
function isListed(name: Node[] | undefined, { settings: { functions, schema } }: SqlFindings): boolean {
  const parts = nameParts(name);
  if (parts.length > 2 || parts.some((part) => part.includes("."))) return false;
  const [own, inSchema = schema] = parts.toReversed();
  return functions.has(`${inSchema}.${own}`) || (inSchema === schema && functions.has(own ?? ""));
}

function checkOperator(name: Node[] | undefined, findings: SqlFindings): void {
  if (!name || OPERATORS.has(builtInName(name)) || isListed(name, findings)) return;
  findings.executes("an operator that is not known to be pure");
}

function judgeInsert({ relation, selectStmt, onConflictClause }: InsertStmt, findings: SqlFindings): void {
  checkTarget(relation, findings);
  const rows = selectStmt ? rowsOfQuery(selectStmt) : 1;
  if (!onConflictClause || onConflictClause.action === "ONCONFLICT_NOTHING") findings.adds("an `INSERT`", rows);
  else findings.overwrites("an `INSERT` that can update rows", rows);
}

function judgeAlteration({ subtype, def, behavior }: AlterTableCmd, findings: SqlFindings): void {
  if (behavior === "DROP_CASCADE") findings.touchesUnknownTables();
  if (ADDING_ALTERATIONS.has(subtype)) findings.adds("an `ALTER` that adds", 0);
  else if (subtype === "AT_ColumnDefault" && def) findings.overwrites("an `ALTER` that sets a default", 0);
  else if (subtype === "AT_ColumnDefault" || DROPPING_ALTERATIONS.has(subtype))
    findings.deletes("an `ALTER` that drops");
  else findings.executes("an `ALTER` that neither adds nor drops");
}

/** For the objects whose name the parser gives as a list of parts. */
function touchNamed(name: Node[] | undefined, findings: SqlFindings): void {
  const [relname, schemaname] = nameParts(name).toReversed();
  touchTable({ relname, schemaname }, findings);
}

function judgeDrop({ removeType, objects = [], behavior }: DropStmt, findings: SqlFindings): void {
  const dropsTables = TABLE_OBJECTS.has(removeType);
  if (dropsTables || OTHER_OBJECTS.has(removeType)) findings.deletes("a `DROP`");
  else findings.executes("a `DROP` of a kind of object that is not understood");
  if (!dropsTables || behavior === "DROP_CASCADE") findings.touchesUnknownTables();
  for (const object of dropsTables ? objects : []) if ("List" in object) touchNamed(object.List.items, findings);
}

function judgeTransaction({ kind, options = [] }: TransactionStmt, findings: SqlFindings): void {
  if (!PLAIN_TRANSACTIONS.has(kind?.replace("TRANS_STMT_", ""))) findings.executes("a prepared transaction");
  for (const option of options) {
    const { defname, arg } = "DefElem" in option ? option.DefElem : {};
    const isOn = arg && "A_Const" in arg && arg.A_Const.ival?.ival === 1;
    if (defname === "transaction_read_only" && !isOn)
      findings.executes("`READ WRITE`, which lifts a read-only default");
  }
}

export const JUDGES: Judges = {
  // Expressions.
  FuncCall: ({ funcname }, findings) => checkFunction(funcname, findings),
  A_Expr: ({ kind, name }, findings) => checkOperator(kind?.includes("BETWEEN") ? undefined : name, findings),
  SubLink: ({ operName }, findings) => checkOperator(operName, findings),
  SortBy: ({ useOp }, findings) => checkOperator(useOp, findings),
  A_Indirection({ indirection }, findings) {
    for (const field of nameParts(indirection)) checkField(field, findings);
  },
  TypeCast({ arg, typeName }, findings) {
    const names = typeName?.names;
    // `'open'::status` does no more than `status = 'open'` does.
    const isLiteral = arg && "A_Const" in arg && arg.A_Const.sval && names?.length === 1;
    if (isLiteral || TYPES.has(builtInName(names)) || isListed(names, findings)) return;
    findings.executes("a cast to a type that is not built in");
  },
  RangeTableSample({ method }, findings) {
    if (!["system", "bernoulli"].includes(builtInName(method))) findings.executes(UNKNOWN_FUNCTION);
  },

  // Statements on rows.
  SelectStmt(select, findings) {
    if (select.intoClause) findings.adds("a `SELECT INTO`", rowsOfSelect(select));
    // The `INTO` of a `UNION` is written in its first part, but takes the rows of all.
    if (select.larg?.intoClause) findings.adds("a `SELECT INTO`", Infinity);
    if (select.lockingClause) findings.overwrites("a `SELECT` that locks rows", rowsOfSelect(select));
  },
  InsertStmt: judgeInsert,
  UpdateStmt({ relation }, findings) {
    checkTarget(relation, findings);
    findings.overwrites("an `UPDATE`");
  },
  DeleteStmt({ relation }, findings) {
    checkTarget(relation, findings);
    findings.deletes("a `DELETE`");
  },
  MergeStmt({ relation }, findings) {
    checkTarget(relation, findings);
    findings.adds("a `MERGE`", Infinity);
  },
  MergeWhenClause({ commandType }, findings) {
    if (commandType === "CMD_DELETE") findings.deletes("a `MERGE` that deletes");
    if (commandType === "CMD_UPDATE") findings.overwrites("a `MERGE` that updates");
  },
  TruncateStmt({ behavior }, findings) {
    findings.deletes("a `TRUNCATE`");
    if (behavior === "DROP_CASCADE") findings.touchesUnknownTables();
  },
  TransactionStmt: judgeTransaction,

  // Statements on the schema.
  CreateStmt: (_, findings) => findings.adds("a `CREATE TABLE`"),
  CreateSeqStmt: (_, findings) => findings.adds("a `CREATE SEQUENCE`"),
  IndexStmt: (_, findings) => findings.adds("a `CREATE INDEX`"),
  CreateTableAsStmt({ query, into }, findings) {
    findings.adds("a `CREATE` from a query", into?.skipData ? 1 : rowsOfQuery(query));
  },
  ViewStmt({ replace }, findings) {
    if (replace) findings.overwrites("a `CREATE OR REPLACE VIEW`", 1);
    else findings.adds("a `CREATE VIEW`");
  },
  CreateEnumStmt({ typeName }, findings) {
    findings.adds("a `CREATE TYPE`");
    touchNamed(typeName, findings);
  },
  CreateSchemaStmt({ authrole, schemaElts }, findings) {
    if (authrole || schemaElts) findings.executes("a `CREATE SCHEMA` with an owner or with contents");
    findings.adds("a `CREATE SCHEMA`");
    findings.touchesUnknownTables();
  },
  AlterTableStmt({ relation }, findings) {
    checkTarget(relation, findings);
    findings.adds("an `ALTER` that adds");
  },
  AlterTableCmd: judgeAlteration,
  DropStmt: judgeDrop,
  DropdbStmt(_, findings) {
    findings.deletes("a `DROP DATABASE`");
    findings.touchesUnknownTables();
  },
};
