import type { ComponentChild, JSX } from "preact";
import { type Run, runLabel, splitInvisible } from "../format.js";

function mark(run: Run): JSX.Element {
  return <mark title="An invisible or direction-changing character">{runLabel(run)}</mark>;
}

/** Marks invisible characters. With `breaks`, a run of line feeds also breaks the line once. */
export function marked(text: string, breaks = false): ComponentChild[] {
  return splitInvisible(text).flatMap((part): ComponentChild[] => {
    if (typeof part === "string") return [part];
    return breaks && part.character === "\n" ? [mark(part), "\n"] : [mark(part)];
  });
}

/** Shows untrusted text. It marks invisible characters and outer spaces, and cannot reorder the text around it. */
export function Text({ children: text }: { children: string }): JSX.Element {
  const space = (): JSX.Element => mark({ character: " ", count: 1 });
  const start = text.startsWith(" ") ? 1 : 0;
  const end = text.length > start && text.endsWith(" ") ? text.length - 1 : text.length;
  return (
    <bdi dir="ltr">
      {start > 0 && space()}
      {marked(text.slice(start, end))}
      {end < text.length && space()}
    </bdi>
  );
}

export function Code({ children }: { children: string }): JSX.Element {
  return (
    <code>
      <Text>{children}</Text>
    </code>
  );
}

/** One of the service's messages, which put names in backticks. */
export function Message({ children: text }: { children: string }): JSX.Element {
  const parts = text
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? <code class="quoted">{marked(part)}</code> : marked(part)));
  return <bdi dir="ltr">{parts}</bdi>;
}

/** Text of several lines, whose line feeds are shown as breaks and not marked. */
export function Lines({ children: text }: { children: string }): JSX.Element {
  return <pre class="lines">{text.split("\n").map((line) => [marked(line), "\n"])}</pre>;
}

/** A lesser detail at the end of a line. */
export function Aside({ children }: { children: ComponentChild }): JSX.Element {
  return <span class="muted"> · {children}</span>;
}

/** A field that the caller may have left out. */
export function Optional({ children, absent = "none" }: { children: string | null; absent?: string }): JSX.Element {
  return children ? <Text>{children}</Text> : <i class="muted">{absent}</i>;
}

/** `""` is a caller with no role, and null is any role that the policy does not name. */
export function RoleName({ role }: { role: string | null }): JSX.Element {
  return <Optional absent={role === null ? "any other role" : "no role"}>{role}</Optional>;
}

/** A caller's roles: at most `limit` of them, and how many more. */
export function RoleNames({ roles, limit = Infinity }: { roles: string[]; limit?: number }): JSX.Element {
  if (roles.length <= 1) return <RoleName role={roles[0] ?? ""} />;
  // Each has a box of its own, since a role's name may hold a comma.
  const names = roles.slice(0, limit).map((role) => [
    <code key={role} class="quoted">
      <Text>{role}</Text>
    </code>,
    " ",
  ]);
  return (
    <>
      {names}
      {roles.length > limit && <span class="muted">and {roles.length - limit} more</span>}
    </>
  );
}
