// Walks the syntax tree of a PostgreSQL text. The parser wraps most nodes in their type, as in `{ SelectStmt: {…} }`,
// but leaves the wrapper out where a field can hold only one type.
import type { ColumnRef, ExplainStmt, Node, ParseResult, RangeFunction, RangeVar, WithClause } from "libpg-query";
import { type IsCte, MAX_SQL_DEPTH, NO_CTES, type SqlFindings } from "./findings.js";
import { builtInName, nameParts, UNNAMED_SETS, VALUE_FUNCTIONS } from "./postgres-names.js";
import { checkField, JUDGES, PLAIN_NODES, rowsOfSelect, touchTable } from "./postgres-nodes.js";

type Fields = Record<string, unknown>;

/** How a hint names some common statements that are not understood. */
const STATEMENT_NAMES: Record<string, string> = {
  CallStmt: "a `CALL`",
  CopyStmt: "a `COPY`",
  DoStmt: "a `DO` block",
  GrantStmt: "a `GRANT` or `REVOKE`",
  GrantRoleStmt: "a `GRANT` or `REVOKE`",
  RenameStmt: "an `ALTER` that renames",
  VariableSetStmt: "a `SET`",
};

/** The walk over one statement. */
class Walk {
  readonly #findings: SqlFindings;
  /** For each name that a function has in a `FROM`, the columns that it declares wherever it has that name. */
  readonly #functionColumns = new Map<string, ReadonlySet<string>>();
  readonly #columnRefs: ColumnRef[] = [];
  #depth = 0;

  constructor(findings: SqlFindings) {
    this.#findings = findings;
  }

  statement(statement: Node | undefined): void {
    this.#visit(statement, NO_CTES);
    // In `SELECT t.name FROM lower('x') t`, `t` is a value, so `t.name` may be the call `name(t)`.
    for (const { fields } of this.#functionColumns.size > 0 ? this.#columnRefs : []) {
      const [column = "", table = ""] = nameParts(fields).toReversed();
      if (this.#functionColumns.get(table)?.has(column) === false) checkField(column, this.#findings);
    }
  }

  #visit(value: unknown, isCte: IsCte): void {
    if (typeof value !== "object" || value === null) return;
    if (Array.isArray(value)) for (const item of value) this.#visit(item, isCte);
    // A table with no wrapper is the target of a statement, and that is never a CTE.
    else if ("relname" in value) touchTable(value as RangeVar, this.#findings);
    else {
      for (const [key, inner] of Object.entries(value)) {
        if (/^[A-Z]/.test(key)) this.#node(key, inner, isCte);
        else this.#visit(inner, isCte);
      }
    }
  }

  #node(type: string, node: Fields, outer: IsCte): void {
    const findings = this.#findings;
    if (++this.#depth > MAX_SQL_DEPTH) throw new RangeError("The statement is nested too deeply");
    const judge = JUDGES[type as keyof typeof JUDGES];
    if (judge) judge(node as never, findings);
    else if (!PLAIN_NODES.has(type)) {
      const kind = type.endsWith("Stmt") ? "a statement" : "an expression";
      findings.executes(STATEMENT_NAMES[type] ?? `${kind} that is not understood`);
    }
    if (type === "ColumnRef") this.#columnRefs.push(node);
    if (type === "RangeFunction") this.#noteFunctionColumns(node);
    if (type === "RangeVar") {
      const table: RangeVar = node;
      if (table.schemaname || !outer(table.relname ?? "")) touchTable(table, findings);
    }

    const isCte = node.withClause ? this.#with(node.withClause, outer) : outer;
    for (const key of Object.keys(node)) {
      // `FOR UPDATE OF` names aliases, not tables.
      if (key === "withClause" || key === "lockingClause") continue;
      if (type === "SelectStmt" && (key === "larg" || key === "rarg")) this.#node(type, node[key] as Fields, isCte);
      else this.#visit(node[key], isCte);
    }
    this.#depth--;
  }

  /** Without `RECURSIVE`, a CTE sees only those before it, so its own name inside it is a table. */
  #with({ ctes = [], recursive }: WithClause, outer: IsCte): IsCte {
    const visible = new Set<string | undefined>();
    const isCte: IsCte = (name) => visible.has(name) || outer(name);
    const cteName = (cte: Node): string | undefined =>
      "CommonTableExpr" in cte ? cte.CommonTableExpr.ctename : undefined;
    for (const cte of recursive ? ctes : []) visible.add(cteName(cte));
    for (const cte of ctes) {
      this.#visit(cte, isCte);
      visible.add(cteName(cte));
    }
    return isCte;
  }

  #noteFunctionColumns({ alias, functions: [first, second] = [], coldeflist = [] }: RangeFunction): void {
    const call = first && "List" in first ? first.List.items?.[0] : undefined;
    const funcname = call && "FuncCall" in call ? call.FuncCall.funcname : undefined;
    const name = alias?.aliasname ?? nameParts(funcname).at(-1);
    if (name === undefined) {
      this.#findings.executes("an expression in `FROM` that has no alias");
      return;
    }
    const typed = coldeflist.map((column) => ("ColumnDef" in column ? (column.ColumnDef.colname ?? "") : ""));
    const declared = [...nameParts(alias?.colnames), ...typed];
    const isUnnamed = [UNNAMED_SETS, VALUE_FUNCTIONS].some((list) => list.has(builtInName(funcname)));
    if (isUnnamed && !second && declared.length === 0) declared.push(name);
    const earlier = this.#functionColumns.get(name);
    this.#functionColumns.set(name, new Set(declared.filter((column) => earlier?.has(column) ?? true)));
  }
}

/** Whether an `EXPLAIN` runs its statement. */
function analyzes({ options = [] }: ExplainStmt): boolean {
  return options.some((option) => {
    const { defname, arg } = "DefElem" in option ? option.DefElem : {};
    const isOff = arg && "String" in arg && ["false", "off"].includes(arg.String.sval ?? "");
    return defname === "analyze" && !isOff;
  });
}

function returnedRows(statement: Node): number {
  if ("SelectStmt" in statement) return rowsOfSelect(statement.SelectStmt);
  if ("VariableShowStmt" in statement) return statement.VariableShowStmt.name === "all" ? Infinity : 1;
  // A plan counts as one item.
  return "ExplainStmt" in statement ? 1 : 0;
}

export function walkPostgres({ stmts = [] }: ParseResult, findings: SqlFindings): void {
  for (const { stmt } of stmts) {
    if (!stmt) continue;
    const explain = "ExplainStmt" in stmt ? stmt.ExplainStmt : undefined;
    findings.isOnlyPlanned = explain !== undefined && !analyzes(explain);
    new Walk(findings).statement(explain ? explain.query : stmt);
    findings.endStatement(returnedRows(stmt));
  }
}
