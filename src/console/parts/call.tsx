// The parts of a call: who asks, what it does, and what its decision rests on.
import type { JSX } from "preact";
import type { Approval } from "../../api/approvals.js";
import type { Reason, ReportedAction, RoleEntry } from "../../api/decisions.js";
import type { DecisionBasis } from "../../api/fields.js";
import { counted } from "../format.js";
import { hrefTo, Link } from "../router.js";
import { useScope } from "../session.js";
import { Section, Time } from "./page.js";
import { Badge } from "./states.js";
import { Aside, Code, Message, Optional, RoleNames, Text } from "./text.js";
import { Json } from "./value.js";

/** Who may settle an approval, as in "the subject or ana". */
export function Approvers({ approvers, confirm }: Pick<Approval, "approvers" | "confirm">): JSX.Element {
  const names = approvers?.map((name, index) => [index > 0 && " or ", <Text key={name}>{name}</Text>]);
  return (
    <>
      {confirm && "the subject or "}
      {names ?? "any approver"}
    </>
  );
}

/** Who gave a verdict, and the key that passed it on, if one did. */
export function DecidedBy({ name, relayedBy }: { name: string; relayedBy: string | undefined }): JSX.Element {
  return <>{[<Text key="name">{name}</Text>, relayedBy && [", through ", <Text key="key">{relayedBy}</Text>]]}</>;
}

type Caller = Pick<Approval, "tenant" | "subject" | "roles" | "actor" | "task_id" | "task_type">;

export function callerPairs(caller: Caller): Record<string, JSX.Element> {
  const { subject, roles, actor, task_id, task_type, tenant } = caller;
  return {
    Subject: <Text>{subject}</Text>,
    [roles.length > 1 ? "Roles" : "Role"]: <RoleNames roles={roles} />,
    Agent: <Optional>{actor}</Optional>,
    Task: <Optional>{task_id}</Optional>,
    ...(task_type && { "Task type": <Text>{task_type}</Text> }),
    Tenant: <Text>{tenant}</Text>,
  };
}

export function CallName({ tool, operation }: { tool: string; operation?: string | null }): JSX.Element {
  return (
    <>
      <Text>{tool}</Text>
      {operation && (
        <span class="operation">
          {" "}
          <Text>{operation}</Text>
        </span>
      )}
    </>
  );
}

/** The facts that add to the risk stand out. */
export function Facts({ action, omitted }: { action: ReportedAction; omitted?: number }): JSX.Element {
  const { effect, count, bulk, reversible, sensitivity, destination, resources } = action;
  const facts: [text: string, risky: boolean][] = [
    [effect, effect === "delete" || effect === "execute"],
    [count === "unbounded" ? "unbounded count" : counted(count, "item"), bulk],
    [reversible ? "reversible" : "irreversible", !reversible],
    [`${sensitivity} sensitivity`, sensitivity === "high"],
    [destination === "none" ? "no destination" : `${destination} destination`, destination === "external"],
  ];
  if (action.targets && action.targets !== "none")
    facts.push([`${action.targets} targets`, action.targets === "unknown"]);
  return (
    <>
      <ul class="facts">
        {facts.map(([text, risky]) => (
          <li key={text} class={risky ? "risky" : undefined}>
            {text}
          </li>
        ))}
      </ul>
      {(resources.length > 0 || Boolean(omitted)) && (
        <div class="resources">
          <span class="muted">Resources</span>
          <Json value={resources.length === 1 ? resources[0] : resources} owner={action} />
          {omitted ? <span class="muted">and {counted(omitted, "name")} not recorded</span> : null}
        </div>
      )}
    </>
  );
}

export function ReasonText({ reason }: { reason: Reason }): JSX.Element {
  return (
    <>
      <p>
        <Message>{reason.message}</Message>
      </p>
      {reason.hint && (
        <p class="muted">
          Hint: <Message>{reason.hint}</Message>
        </p>
      )}
    </>
  );
}

export function ReasonCode({ reason }: { reason: Pick<Reason, "code" | "rule"> }): JSX.Element {
  return <Code>{reason.code === "rule" ? (reason.rule ?? reason.code) : reason.code}</Code>;
}

/** Which line of the policy a role fell under. */
export function EntryText({ entry }: { entry: Omit<RoleEntry, "role"> & { role?: string } }): JSX.Element {
  const { match, role, action, layer, index, block_when } = entry;
  return (
    <p>
      <Badge tone="info">{match}</Badge>{" "}
      {role !== undefined && (
        <>
          <Code>{role || '""'}</Code> →{" "}
        </>
      )}
      <strong>{action}</strong>
      {block_when === "rules_broken" && " if its rules are broken"}
      <Aside>
        {layer === "global" ? "global" : "the tool’s"} <code>role_policies[{index}]</code>
      </Aside>
    </p>
  );
}

type HistoryRead = NonNullable<DecisionBasis["history"]>[number];

function EarlierCall({ match, call }: Extract<HistoryRead, { kind: "call" }>): JSX.Element {
  const mayOpen = useScope("audit");
  if (!call) {
    return (
      <p class="muted">
        No earlier call fits <Code>{match}</Code>
      </p>
    );
  }
  return (
    <div>
      <p>
        <Code>{call.tool}</Code> fits <Code>{match}</Code>. It was {call.asked ? "handed to the user" : "allowed"} at{" "}
        <Time>{call.time}</Time>.
      </p>
      {call.resources.length > 0 && <Json value={call.resources} />}
      {call.decision_id && mayOpen && <Link href={hrefTo(`decisions/${call.decision_id}`)}>Open that call</Link>}
      {call.decision_id && !mayOpen && <p class="digest">Decision {call.decision_id}</p>}
    </div>
  );
}

function Read({ read }: { read: HistoryRead }): JSX.Element {
  if (read.kind === "call") return <EarlierCall {...read} />;
  const key = read.kind === "value" && read.key !== undefined ? `[${JSON.stringify(read.key)}]` : "";
  const value = read.kind === "keys" ? read.keys : read.value;
  return (
    <div>
      <p>
        <Code>{`task.${read.name}${key}`}</Code>
        {read.kind === "keys" && ` has ${counted(read.count, "key")}`}
        {value === undefined && " has no value"}
      </p>
      {value !== undefined && <Json value={value} owner={read} />}
    </div>
  );
}

export function UnknownTargets({ targets, hasTask }: { targets: string[]; hasTask: boolean }): JSX.Element {
  const them = targets.length === 1 ? "it" : "them";
  return (
    <Section title={targets.length === 1 ? "Unknown target" : "Unknown targets"}>
      <Json value={targets} />
      <p>
        As far as the policy can tell, the user did not write {them}. The agent may have taken {them} from a stranger's
        text. A yes covers {hasTask ? `${them} for this tool until the task ends` : "this call only"}.
      </p>
    </Section>
  );
}

/** What a decision rests on besides the call. A part that it does not have is left out. */
export function Basis({ context, history }: DecisionBasis): JSX.Element {
  return (
    <>
      {history && (
        <Section title="What the rules read of the task">
          {history.map((read, index) => (
            <Read key={index} read={read} />
          ))}
        </Section>
      )}
      {context && (
        <Section title="Context from the gateway">
          <Json value={context} />
        </Section>
      )}
    </>
  );
}
