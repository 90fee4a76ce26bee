import { type Command, Option } from "commander";
import type { DecisionRecord, DecisionSummary } from "../api/audit.js";
import type { DecisionQuery } from "../api/queries.js";
import { plural } from "../base/text.js";
import { DECISIONS } from "../engine/facts.js";
import { Reason, RoleFields } from "../engine/ruling.js";
import { callText, printCall, rolesText } from "./call-summary.js";
import { badInput, DECISION_STYLES, print, printJson, table } from "./output.js";
import { askServiceOrPolicy, type ListOptions, printList, timeOption, withListOptions } from "./service-client.js";

type Options = ListOptions &
  Omit<DecisionQuery, "observed"> & {
    observed?: true;
    summary?: true;
    taskId?: string;
    traceId?: string;
    requestId?: string;
    keyId?: string;
    policyRoleMatch?: DecisionQuery["policy_role_match"];
  };

function decisionText(decision: string, observed: true | undefined): string {
  return observed ? `${decision} (observed)` : decision;
}

const MAX_LISTED_VALUES = 60;
const MAX_RANKED_LINES = 10;

function toFilters(options: Options) {
  const { url, policy, limit, json, summary, taskId, keyId, traceId, requestId, policyRoleMatch, ...others } = options;
  const ids = { task_id: taskId, key_id: keyId, trace_id: traceId, request_id: requestId };
  return { ...others, ...ids, policy_role_match: policyRoleMatch };
}

/** Enough of a deny's arguments to tell it from the next. */
function valuesText({ cause }: DecisionRecord): string {
  const pairs = Object.entries(cause?.arguments ?? {}).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  const text = pairs.join(" ");
  return text.length > MAX_LISTED_VALUES ? `${text.slice(0, MAX_LISTED_VALUES).toWellFormed()}…` : text;
}

function list(options: Options): Promise<void> {
  return printList<DecisionRecord>("decisions", toFilters(options), options, {
    ID: ({ id }) => id,
    TIME: ({ time }) => time,
    TENANT: ({ tenant }) => tenant,
    SUBJECT: ({ subject }) => subject,
    ROLE: rolesText,
    CALL: callText,
    DECISION: ({ decision, observed }) => ({
      text: decisionText(decision, observed),
      style: DECISION_STYLES[decision],
    }),
    REASON: ({ reason }) => (reason.code === "rule" ? `rule ${reason.rule}` : reason.code),
    ARGUMENTS: valuesText,
  });
}

function printRanking(heading: string, rows: [count: number, ...names: string[]][]): void {
  if (rows.length === 0) return;
  const lines = rows.slice(0, MAX_RANKED_LINES).map(([count, ...names]) => [String(count), names.join(" ").trim()]);
  print("", ...table([["COUNT", heading], ...lines]));
}

async function summarize(options: Options): Promise<void> {
  const summary: DecisionSummary = await askServiceOrPolicy(options, (client, tenant) =>
    client.summarizeDecisions({ ...toFilters(options), tenant: options.tenant ?? tenant }),
  );
  if (options.json) return printJson(summary);
  const { total, outcomes, observed, counted_since, denied_by, rules, tools } = summary;
  const counts = DECISIONS.map((decision) => `${outcomes[decision]} ${decision}`).join(", ");
  print(`${plural(total, "decision")}: ${counts}${observed ? `; ${observed} only observed` : ""}`);
  if (counted_since) print(`The count is partial. For older records, add --until ${counted_since}`);
  printRanking(
    "DENIED BY",
    denied_by.map(({ count, tenant, reason, name = "" }) => [count, `${tenant}:`, reason, name]),
  );
  printRanking(
    "RULE",
    rules.map(({ count, rule }) => [count, rule]),
  );
  printRanking(
    "TOOL",
    tools.map(({ count, tool }) => [count, tool]),
  );
}

async function show(id: string, { json, ...service }: Options): Promise<void> {
  const record = await askServiceOrPolicy(service, (client) => client.getDecision(id.trim()));
  if (json) return printJson(record);
  if (!record.arguments) {
    // Only full evidence has the exact arguments, but the tenant's recorded requests may have them too.
    const query = { tenant: record.tenant, decision_id: record.id };
    const { requests } = await askServiceOrPolicy(service, (client) => client.listRecordedRequests(query));
    const recorded = requests.find((one) => one.kind === "decide" && one.decision_id === record.id);
    if (recorded?.kind === "decide") record.arguments = recorded.request.arguments ?? undefined;
  }
  const entry = record.deciding_entry;
  const { cause, reason } = record;
  printCall({ ...record, arguments: record.arguments ?? cause?.arguments, history: record.history ?? cause?.history }, [
    ["id", record.id],
    ["time", record.time],
    ["decision", decisionText(record.decision, record.observed)],
    ["rule", reason.rule],
    ["budget", reason.budget],
    ["hint", reason.hint],
    ["approval", record.approval_id],
    ["asked by", record.requested_by],
    ["key id", record.key_id ?? null],
    ["request id", record.request_id],
    ["trace id", record.trace_id],
    ["role entry", entry && `${entry.layer} role_policies[${entry.index}], ${entry.match}: ${entry.action}`],
  ]);
  if (cause?.incomplete) print("Part of the cause was not kept.");
}

export function addDecisions(program: Command): void {
  const matches = RoleFields.shape.policy_role_match.options;
  withListOptions(program.command("decisions"))
    .description("list past decisions, or show one")
    .argument("[id]", "a decision to show in full")
    .option("--text <text>", "only those with this in a resource or a kept argument, in any letter case")
    .option("--summary", "count all that match, in place of listing them")
    .option("--subject <subject>", "only this subject's")
    .option("--role <role>", 'only callers who have this role; "" for callers with none')
    .option("--tool <tool>", "only calls to this tool")
    .option("--task-id <id>", "only this task's")
    .option("--actor <actor>", "only this agent's")
    .option("--resource <name>", "only calls on this resource")
    .option("--rule <id>", "only those that this rule decided")
    .addOption(new Option("--reason <code>", "only those with this reason").choices(Reason.shape.code.options))
    .option("--trace-id <id>", "only those asked in this trace")
    .option("--request-id <id>", "only those asked with this X-Request-ID")
    .option("--key-id <id>", "only those asked with this key")
    .addOption(new Option("--decision <decision>", "only this outcome").choices(DECISIONS))
    .addOption(new Option("--policy-role-match <match>", "only roles that matched this way").choices(matches))
    .option("--observed", "only those of a policy that observed, and so stopped nothing")
    .addOption(timeOption("--since", "from this time on"))
    .addOption(timeOption("--until", "before this time"))
    .action((id: string | undefined, options: Options) => {
      if (id === undefined) return options.summary ? summarize(options) : list(options);
      if (options.summary) throw badInput("Give a decision's id or --summary, not both");
      return show(id, options);
    });
}
