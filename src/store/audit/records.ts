// An audit record as it is stored, which is one line of JSON. A decision is a list of values, because its field names
// would double the audit's size.
import { type AuditRecord, type Cause, NOT_KEPT } from "../../api/audit.js";
import { timeOfId } from "../../base/ids.js";
import { listedRoles } from "../../engine/caller-roles.js";

type Fields = Record<string, unknown>;

/** The searchable fields, the most selective first. */
export const INDEXED = [
  "decision_id",
  "approval_id",
  "task_id",
  "subject",
  "key_id",
  "decision",
  "mode",
  "tool",
  "role",
  "policy_role_match",
  "tenant",
  "kind",
] as const;
export type IndexedField = (typeof INDEXED)[number];

export interface StoredRecord extends Partial<Record<IndexedField, string | null>> {
  /** A version 7 UUID, so that the order of ids is the order of time. */
  id: string;
  kind: string;
  tenant: string;
  /** With several roles, a search by `role` matches each of these and not their joined text. */
  roles?: readonly string[];
  cause?: Cause;
}

/** A deny's cause, and the names of its resources, which are scanned along with it. */
export type CauseAndNames = Cause & { resources?: string[] };

/** Gives a deny's record what was scanned. If its resources' names could not be, they are not kept. */
export function setCause(
  record: StoredRecord & { action?: { resources: string[] } | null },
  { resources, ...cause }: CauseAndNames,
  keepsCause: boolean,
): void {
  if (keepsCause) record.cause = cause;
  if (record.action?.resources.length)
    record.action = { ...record.action, resources: resources ?? record.action.resources.map(() => NOT_KEPT) };
}

/** Adds each string and number in a value to the set. */
export function collectValues(value: unknown, values: Set<string>): Set<string> {
  if (typeof value === "string" || typeof value === "number") values.add(`${value}`);
  else if (typeof value === "object" && value !== null)
    for (const one of Object.values(value)) collectValues(one, values);
  return values;
}

export function severalRoles({ roles }: StoredRecord, field: string): readonly string[] | undefined {
  return field === "role" && roles && roles.length > 1 ? roles : undefined;
}

// The order of these lists is part of the stored format. Add a new field at the end.
const DECISION_FIELDS = [
  "kind",
  "id",
  "tenant",
  "subject",
  "role",
  "actor",
  "task_id",
  "task_type",
  "tool",
  "decision",
  "ttl_seconds",
  "reason",
  "obligations",
  "action",
  "resources_omitted",
  "action_digest",
  "evidence",
  "policy_role_match",
  "policy_source",
  "policy_version",
  "deciding_entry",
  "approval_id",
  "requested_by",
  "roles",
  "key_id",
  "request_id",
  "trace_id",
  "mode",
  "cause",
];
const ACTION_FIELDS = [
  "tool",
  "operation",
  "effect",
  "count",
  "bulk",
  "reversible",
  "sensitivity",
  "destination",
  "resources",
  "risk_tier",
  "resource_set_digest",
  "resources_incomplete",
  "targets",
];
/** A list stores null for these, but the API leaves them out. */
const OPTIONAL_FIELDS = ["resources_omitted", "roles", "key_id", "mode", "request_id", "trace_id", "cause"];
const OPTIONAL_FACTS = ["resources_incomplete", "targets"];
const ACTION = DECISION_FIELDS.indexOf("action");

function valuesOf(fields: object, names: string[]): unknown[] {
  // `JSON.stringify` takes a slower path for an array that `map` made.
  const values: unknown[] = [];
  for (const name of names) values.push((fields as Fields)[name]);
  return values;
}

function fieldsOf(values: unknown[], names: string[]): Fields {
  const fields: Fields = {};
  for (const [index, name] of names.entries()) fields[name] = values[index];
  return fields;
}

export function toLine(record: { kind: string }): string {
  if (record.kind !== "decision") return JSON.stringify(record);
  const values = valuesOf(record, DECISION_FIELDS);
  values[ACTION] &&= valuesOf(values[ACTION], ACTION_FIELDS);
  // Most records have no cause, and end before it.
  if (values.at(-1) === undefined) values.pop();
  return JSON.stringify(values);
}

export function fromLine(line: string): StoredRecord {
  const values = JSON.parse(line);
  if (!Array.isArray(values)) return values;
  values[ACTION] &&= fieldsOf(values[ACTION], ACTION_FIELDS);
  if (values[ACTION]) for (const name of OPTIONAL_FACTS) values[ACTION][name] ??= undefined;
  const record = fieldsOf(values, DECISION_FIELDS);
  for (const name of OPTIONAL_FIELDS) record[name] ??= undefined;
  return record as unknown as StoredRecord;
}

/** What is kept beside a decision with full evidence, as JSON: its arguments, and any `DecisionBasis`. */
export interface Evidence {
  arguments: string;
  basis: string | null;
}

export function evidenceText(evidence: Evidence): string {
  return evidence.basis ? `[${evidence.arguments},${evidence.basis}]` : evidence.arguments;
}

function evidenceFields(text: string): { arguments: unknown } {
  const stored = JSON.parse(text);
  return Array.isArray(stored) ? { arguments: stored[0], ...stored[1] } : { arguments: stored };
}

/** The record as the API shows it. Its time is read from its id, and `observed` from its `mode`, which can be indexed. */
export function toRecord({ kind, id, mode, ...fields }: StoredRecord, evidence?: string): AuditRecord {
  return {
    kind,
    id,
    time: new Date(timeOfId(id)).toISOString(),
    ...(kind === "decision" && { decision_id: id }),
    ...fields,
    ...(mode && { observed: true }),
    ...(typeof fields.role === "string" && { roles: listedRoles(fields.roles ?? [fields.role]) }),
    ...(evidence && evidenceFields(evidence)),
  } as AuditRecord;
}
