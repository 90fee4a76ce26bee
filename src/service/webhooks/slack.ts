// An event as a message for a Slack incoming webhook. Callers' text goes only where Slack applies no formatting.
import type { ApprovalEvent } from "../../api/approvals.js";
import { printable } from "../../base/text.js";

/** Escaping makes a character up to 8 long, and Slack refuses a field of more than 2,000. */
const MAX_VALUE_LENGTH = 200;

const HEADINGS = {
  pending: "Approval needed",
  approved: "Approved",
  rejected: "Rejected",
  expired: "Expired with no verdict",
};

/** These three characters are how Slack marks mentions and links. */
function escapeControls(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function shown(text: string): string {
  return escapeControls(printable(text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text));
}

function plainText(text: string): object {
  return { type: "plain_text", text, emoji: false };
}

/** Slack allows a section 10 fields. */
function fieldsOf(data: ApprovalEvent["data"]): object[] {
  const { effect, count, reversible, sensitivity, destination, risk_tier } = data.action;
  const undoing = reversible ? "reversible" : "irreversible";
  const values = {
    Tenant: data.tenant,
    Subject: data.subject,
    Roles: data.roles.join(", "),
    Agent: data.actor,
    Facts: `${effect}, count ${count}, ${undoing}, ${sensitivity} sensitivity, destination ${destination}`,
    "Risk tier": risk_tier,
    Rule: data.rule,
    Approvers: data.approvers?.join(", "),
    "Decided by": data.decided_by,
    Expires: data.status === "pending" ? data.expires_at : undefined,
  };
  return Object.entries(values).flatMap(([label, value]) => (value ? [plainText(`${label}: ${shown(value)}`)] : []));
}

export function slackMessage({ data }: ApprovalEvent): object {
  const heading = `${HEADINGS[data.status]}: ${shown(`${data.tool} ${data.action.operation}`)}`;
  const link = data.console_url
    ? `<${escapeControls(data.console_url)}|Open in the console>`
    : `\`shield-pdp approvals show ${data.id}\``;
  return {
    // With blocks, Slack shows `text` only in a notification.
    text: `${heading} for ${shown(data.subject)}`,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "section", text: plainText(heading), fields: fieldsOf(data) },
      { type: "section", text: { type: "mrkdwn", text: link, verbatim: true } },
    ],
  };
}
