// The options that the proxy and the coding-agent hook share: where decisions come from, and who is calling.

import { userInfo } from "node:os";
import { type Command, InvalidArgumentError } from "commander";
import { DEFAULT_APPROVAL_WAIT_SECONDS } from "../client/guard/guard.js";
import type { Caller, WithRoles } from "../client/requests.js";
import type { BackendOptions } from "../enforce/backend.js";
import { badInput } from "./output.js";

export interface EnforceOptions {
  policy?: string;
  url?: string;
  tenant?: string;
  subject?: string;
  role?: string[];
  actor?: string;
  taskType?: string;
  taskId?: string;
  approvalWait: number;
}

/** An empty value is most often an unset shell variable, and must not quietly become the default. */
function filled(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("It must not be empty.");
  return text.trim();
}

function seconds(text: string): number {
  if (!/^\d+(?:\.\d+)?$/.test(text.trim())) throw new InvalidArgumentError("Expected a number of seconds, 0 or more.");
  return Number(text);
}

/** The key has no flag, since flags show in the process list and the shell's history. */
export function withEnforceOptions(command: Command): Command {
  return command
    .option("--policy <file>", "decide by this policy file, in a background service", filled)
    .option("--url <url>", "ask a running service, with the key in SHIELD_KEY (env: SHIELD_URL)", filled)
    .option("--tenant <tenant>", "by default the file's or the key's", filled)
    .option("--subject <name>", "for whom the agent acts; by default the system user", filled)
    .option("--role <role>", "a role of the subject; repeat it for several", (role, roles: string[] = []) => [
      ...roles,
      filled(role),
    ])
    .option("--actor <name>", "the agent", filled)
    .option("--task-type <type>", "a label for the kind of work, which the policy's `tasks` can limit", filled)
    .option("--task-id <id>", "calls with the same id share a history, budgets and approvals", filled)
    .option(
      "--approval-wait <seconds>",
      "how long a call waits for an approver",
      seconds,
      DEFAULT_APPROVAL_WAIT_SECONDS,
    );
}

/** Throws unless exactly one source of decisions is named. `--policy` beats a `SHIELD_URL` in the environment. */
export function backendOptionsOf({ policy, url, tenant }: EnforceOptions, env = process.env): BackendOptions {
  if (policy !== undefined && url !== undefined) throw badInput("Give `--policy` or `--url`, not both");
  if (policy !== undefined) return { policy, tenant, env };
  const service = url ?? env.SHIELD_URL?.trim();
  if (!service) throw badInput("Give `--policy FILE`, or `--url` or `SHIELD_URL` for a running service");
  return { url: service, key: env.SHIELD_KEY?.trim(), tenant };
}

function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    throw badInput("The system user has no name; give `--subject`");
  }
}

/** The caller that the flags describe. `taskId` is the task when there is no `--task-id`. */
export function callerFromFlags(options: EnforceOptions, tenant: string, taskId: string): WithRoles<Caller> {
  return {
    tenant,
    subject: options.subject ?? systemUser(),
    roles: options.role ?? [],
    actor: options.actor,
    task_type: options.taskType,
    task_id: options.taskId ?? taskId,
  };
}
