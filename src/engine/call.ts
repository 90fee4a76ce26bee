import { canonicalJson, type Json, type JsonObject, sha256 } from "../base/json.js";
import type { Roles } from "./caller-roles.js";

/** A tool call and who makes it. A string that the request left out is `""`. */
export interface Call {
  tenant: string;
  subject: string;
  roles: Roles;
  actor: string;
  task_id: string;
  task_type: string;
  tool: string;
  /** Null when a gateway's protocol did not carry them; such a call cannot be classified. */
  arguments: JsonObject | null;
  context?: JsonObject;
  /** The user's own words in this task so far. It must stay out of logs, the audit, approvals and messages. */
  prompt?: string;
  /** Set by a gateway that can see the files. */
  links?: readonly Link[];
  /** Whether the gateway will look up any paths that `links` lacks, and ask again. */
  looksUp?: boolean;
}

/** A path that the gateway has looked up. `leads_to` is empty unless it goes through a symbolic link. */
export interface Link {
  path: string;
  leads_to: string[];
}

/** Identifies a call by everything but its `context`, `prompt` and `links`. Approvals and tokens are bound to it. */
export function actionDigest(call: Call): string {
  const { actor, roles, subject, task_id, task_type, tenant, tool } = call;
  // Several roles go under a key of their own, so that no single role, however it is spelled, has their digest.
  const role = roles.length === 1 ? roles[0] : undefined;
  const several = role === undefined ? roles : undefined;
  // These keys are in canonical order already, and follow `actor` and `arguments`.
  const rest = JSON.stringify({ role, roles: several, subject, task_id, task_type, tenant, tool });
  return sha256(`{"actor":${JSON.stringify(actor)},"arguments":${canonicalJson(call.arguments)},${rest.slice(1)}`);
}

/** Identifies the resources and items that a call touches, whatever their order. */
export function resourceSetDigest(resources: readonly string[], items: readonly Json[]): string {
  const sortedItems = items.map(canonicalJson).sort().join(",");
  return sha256(`{"items":[${sortedItems}],"resources":${JSON.stringify(resources.toSorted())}}`);
}
