import { type Command, Option } from "commander";
import { type Approval, ApprovalStatus } from "../api/approvals.js";
import { printable } from "../base/text.js";
import { approversText } from "../engine/approvers.js";
import { callText, printCall } from "./call-summary.js";
import { print, printJson } from "./output.js";
import {
  askServiceOrPolicy,
  type ListOptions,
  printList,
  type ServiceOptions,
  withListOptions,
  withServiceOrPolicy,
} from "./service-client.js";

interface Options extends ServiceOptions {
  json?: boolean;
  digest?: string;
  comment?: string;
  onBehalfOf?: string;
}

const ANY_STATUS = "all";
const VERDICTS = { approve: "let the call run once", reject: "deny the call until the approval expires" };

interface Filters {
  status: ApprovalStatus | typeof ANY_STATUS;
  subject?: string;
  tool?: string;
}

function list(options: ListOptions & Filters): Promise<void> {
  const { tenant, subject, tool, status } = options;
  const filters = { tenant, subject, tool, status: status === ANY_STATUS ? undefined : status };
  return printList<Approval>("approvals", filters, options, {
    ID: ({ id }) => id,
    STATUS: ({ status }) => status,
    TENANT: ({ tenant }) => tenant,
    SUBJECT: ({ subject }) => subject,
    CALL: callText,
    COUNT: ({ action }) => String(action.count),
    TIER: ({ action }) => action.risk_tier,
    EXPIRES: ({ expires_at }) => expires_at,
  });
}

async function show(id: string, { json, ...service }: Options): Promise<void> {
  const approval = await askServiceOrPolicy(service, (client) => client.getApproval(id.trim()));
  if (json) return printJson(approval);
  const covered = approval.task_id ? "them for this tool until the task ends" : "this call only";
  printCall(approval, [
    ["id", approval.id],
    ["status", approval.status],
    ["expires", approval.expires_at],
    ["asked by", approval.requested_by.join(", ")],
    ["approvers", (approval.approvers || approval.confirm) && approversText(approval)],
    ["decided by", approval.decided_by],
    ["relayed by", approval.relayed_by],
    ["comment", approval.comment],
    [
      "warning",
      approval.unknown_targets && `The user did not write the unknown targets below. A yes covers ${covered}`,
    ],
  ]);
}

/** The call behind an approval's id never changes, so the digest may be looked up when it is not given. */
async function giveVerdict(action: keyof typeof VERDICTS, id: string, options: Options): Promise<void> {
  const { json, digest, comment, onBehalfOf: on_behalf_of, ...service } = options;
  const approval = await askServiceOrPolicy(service, async (client) => {
    const action_digest = digest?.trim() ?? (await client.getApproval(id.trim())).action_digest;
    return client[action](id.trim(), { action_digest, comment, on_behalf_of });
  });
  if (json) printJson(approval);
  else print(printable(`${approval.status}: ${callText(approval)} for ${approval.subject}`));
}

export function addApprovals(program: Command): void {
  const approvals = program.command("approvals").description("see and decide approvals");
  const commandWithId = (name: string, description: string): Command =>
    withServiceOrPolicy(approvals.command(name))
      .description(description)
      .argument("<id>", "the approval's id")
      .option("--json", "print JSON");

  withListOptions(approvals.command("list"))
    .description("list approvals")
    .option("--subject <subject>", "only this subject's")
    .option("--tool <tool>", "only those for this tool")
    .addOption(
      new Option("--status <status>", "which to list")
        .choices([...ApprovalStatus.options, ANY_STATUS])
        .default("pending"),
    )
    .action(list);
  commandWithId("show", "show an approval's facts and exact arguments").action(show);
  for (const action of ["approve", "reject"] as const) {
    commandWithId(action, VERDICTS[action])
      .option("--comment <text>", "kept in the audit")
      .option("--on-behalf-of <name>", "pass on this person's answer, as a key with the scope `relay` may")
      .option("--digest <digest>", "refuse unless the approval is for this action digest")
      .action((id: string, options: Options) => giveVerdict(action, id, options));
  }
}
