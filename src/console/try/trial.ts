import type { AccessCell } from "../../api/access.js";
import type { DecisionRecord } from "../../api/audit.js";
import { visibleJson } from "../format.js";
import { entryState, hrefTo, type Route } from "../router.js";

/** The call described in the "Try it" form. */
export interface Trial {
  tenant: string;
  tool: string;
  role: string;
  /** A second role to compare with, if any. */
  versus: string | undefined;
  /** The roles that the caller has besides `role` or `versus`, one on each line. */
  moreRoles: string;
  subject: string;
  actor: string;
  task_id: string;
  task_type: string;
  arguments: string;
  context: string;
  /** The cell of the matrix for which the call was made up, until the user changes the call. */
  cell?: Pick<AccessCell, "decision" | "depends_on">;
}

type TrialLink = { href: string; state: Partial<Trial> };

/** The URL names the tenant, the tool and the roles. The rest may be private, so it stays in the tab's history. */
export function linkTo({ tenant, tool, role, versus, moreRoles, ...state }: Partial<Trial>): TrialLink {
  return { href: hrefTo("try", { tenant, tool, role, versus, also: moreRoles || undefined }), state };
}

export function trialAt(query: Route["query"], firstTenant: string): Trial {
  const { tenant = firstTenant, tool = "", role = "", versus, also = "" } = query;
  const blank = { subject: "console", actor: "", task_id: "", task_type: "", arguments: "{}", context: "" };
  return { tenant, tool, role, versus, moreRoles: also, ...blank, ...(entryState().data as Partial<Trial>) };
}

/** A call's arguments and context, as the form's text. */
export function callTexts(call: { arguments?: object; context?: object }): Pick<Trial, "arguments" | "context"> {
  return { arguments: visibleJson(call.arguments ?? {}, 2), context: call.context ? visibleJson(call.context, 2) : "" };
}

export function linkToRetry(record: DecisionRecord): TrialLink {
  const { tenant, tool, subject, actor, task_id, task_type } = record;
  const [role = "", ...more] = record.roles;
  const caller = { tenant, role, moreRoles: more.join("\n"), subject, actor, task_id, task_type };
  return linkTo({ ...caller, tool, ...callTexts({ ...record.cause, ...record }) });
}

export function trialRoles({ moreRoles }: Trial, role: string): string[] {
  return [...new Set([role, ...moreRoles.split("\n")])].filter((name) => name !== "");
}

/** The arguments are sent as typed, so that the service parses them as it would a model's. */
export function trialRequest({ role, versus, moreRoles, context, cell, ...call }: Trial, roles: string[]): object {
  return {
    ...call,
    arguments: call.arguments.trim() || "{}",
    roles,
    context: context.trim() ? JSON.parse(context) : undefined,
    dry_run: true,
    explain: true,
  };
}
