import { z } from "zod";
import type { VerificationRecord } from "../../api/audit.js";
import type { DecisionReply } from "../../api/decisions.js";
import type { VerifyFailure, VerifyReply } from "../../api/tokens.js";
import { ShieldError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import type { Call } from "../../engine/call.js";
import { listedRoles } from "../../engine/caller-roles.js";
import { hasChanged } from "../../engine/history/reader.js";
import type { Outcome } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import type { Audit } from "../../store/audit/audit.js";
import type { Database } from "../../store/database.js";
import type { PolicyStore } from "../../store/policies.js";
import { useToken } from "../../store/tokens.js";
import type { Asker } from "../asker.js";
import { callerOf, type Stored } from "../audit-records.js";
import { digestCall } from "../decisions/evaluate.js";
import type { Settings } from "../settings.js";
import type { Tasks } from "../tasks/tasks.js";
import type { Workers } from "../workers/pool.js";
import type { Keyring } from "./keyring.js";

const DEFAULT_ISSUER = "shield-pdp";
/** A token lists this many reads of its task's history. With more, any change to the history ends it. */
const MAX_LISTED_READS = 64;

/** The claims that a check reads. The others are for a tool that reads the token itself. */
const Claims = z.object({
  aud: z.string(),
  tenant: z.string(),
  action_digest: z.string(),
  policy_version: z.string(),
  single_use: z.boolean(),
  approval_id: z.string().optional(),
  /** What the decision read of its task's history, if anything. */
  history: z.object({ id: z.string().optional(), revision: z.int(), read: z.array(z.string()).optional() }).optional(),
  jti: z.string(),
  exp: z.int(),
});
type Claims = z.infer<typeof Claims>;

const MESSAGES: Record<VerifyFailure["code"], string> = {
  bad_token: "The token is not one that this service signed",
  expired: "The token has expired; ask for a new decision",
  digest_mismatch: "The call is not the one that was allowed",
  audience_mismatch: "The token is for another audience",
  policy_changed: "The policy has changed since the decision; ask for a new one",
  history_changed: "The task's history has changed since the decision; ask for a new one",
  already_used: "The token has been used",
};

export function signToken(
  keyring: Keyring,
  settings: Settings,
  outcome: Outcome,
  reply: DecisionReply,
  now: number,
  task?: { id: string | undefined; revision: number },
): string {
  const { call, audience, budgets } = outcome;
  const { action, approval } = reply;
  const read = outcome.task?.read ?? [];
  const history = task && read.length > 0 ? { ...task, ...(read.length <= MAX_LISTED_READS && { read }) } : undefined;
  const iat = Math.floor(now / 1000);
  const claims: Claims & Record<string, unknown> = {
    iss: settings.SHIELD_PUBLIC_URL ?? DEFAULT_ISSUER,
    aud: audience,
    sub: call.subject,
    roles: listedRoles(call.roles),
    act: { sub: call.actor },
    tenant: call.tenant,
    task_id: call.task_id,
    operation: action?.operation ?? "",
    action_digest: reply.action_digest,
    resource_set_digest: action?.resource_set_digest ?? "",
    policy_version: reply.policy_version,
    max_items: reply.obligations.find((obligation) => obligation.type === "max_items")?.max ?? null,
    single_use: action?.effect !== "read" || approval !== undefined || budgets.length > 0 || history !== undefined,
    approval_id: approval?.id,
    observed: reply.observed && true,
    history,
    jti: reply.decision_id,
    iat,
    exp: iat + reply.ttl_seconds,
  };
  return keyring.sign(claims);
}

function readClaims(token: string): Claims {
  return Claims.parse(JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()));
}

async function verifiedClaims(keyring: Keyring, token: string): Promise<Claims | undefined> {
  // Imported here, so that a service that checks no tokens never loads it.
  const { compactVerify } = await import("jose/jws/compact/verify");
  try {
    const keyFor = async ({ kid }: { kid?: unknown }) =>
      (typeof kid === "string" && (await keyring.publicKey(kid))) || Promise.reject(new Error("unknown key"));
    await compactVerify(token, keyFor, { algorithms: ["EdDSA"] });
    return readClaims(token);
  } catch (error) {
    if (error instanceof ShieldError) throw error;
    return undefined;
  }
}

/** A token, and the call that it is presented for. */
export interface TokenCheck {
  call: Call;
  token: string;
  /**
   * Set if the token was signed a moment ago and has not left this process. Nobody can have forged it or can send it
   * again, and its history is the one that was just committed.
   */
  isUnseen: boolean;
  audience: string | undefined;
  /** The tenant's policy in force. */
  policy: CompiledPolicy;
  asker: Asker;
}

/** The parts of the service that checking a token needs. */
interface Verifier {
  database: Database;
  audit: Audit;
  policies: PolicyStore;
  keyring: Keyring;
  tasks: Tasks;
  workers: Workers;
}

function mismatch(
  claims: Claims,
  digest: string,
  { audience, policy }: TokenCheck,
  now: number,
): VerifyFailure["code"] | undefined {
  if (now >= claims.exp * 1000) return "expired";
  if (claims.action_digest !== digest) return "digest_mismatch";
  if (audience !== undefined && audience !== claims.aud) return "audience_mismatch";
  if (claims.policy_version !== policy.version) return "policy_changed";
  return undefined;
}

/** Whether the task has since done something that the decision's rules asked about. */
async function isOutdated(
  { history: then }: Claims,
  { tasks, workers }: Verifier,
  { call, policy }: TokenCheck,
): Promise<boolean> {
  if (!then || !policy.history) return false;
  const { id, history } = await tasks.read(call, false);
  if (then.id !== undefined && then.id !== id) return true;
  const { revision, read } = then;
  await history.searchAhead(workers, policy);
  return read ? hasChanged(policy.history, history, { revision, read }) : history.revision !== revision;
}

/** Checks a token against the call that is about to run. Only a check that passes uses the token up. */
export async function verifyToken(verifier: Verifier, check: TokenCheck): Promise<VerifyReply> {
  const { database, audit, keyring, workers } = verifier;
  const { call, token, isUnseen, policy, asker } = check;
  const claims = isUnseen ? readClaims(token) : await verifiedClaims(keyring, token);
  const [digest, now] = [await digestCall(workers, call), Date.now()];
  // The ids in another tenant's token must not get into this tenant's audit.
  const own = claims?.tenant === call.tenant ? claims : undefined;
  const record = (reason: VerifyFailure | null): Stored<VerificationRecord> => ({
    kind: "verification",
    id: newId(now),
    ...callerOf(call),
    valid: reason === null,
    reason,
    action_digest: digest,
    policy_version: policy.version,
    decision_id: own?.jti ?? null,
    approval_id: own?.approval_id ?? null,
    requested_by: asker.keyName ?? null,
    key_id: asker.keyId,
    mode: policy.observing ? "observe" : undefined,
    request_id: asker.requestId,
    trace_id: asker.traceId,
  });
  function refuse(code: VerifyFailure["code"]): VerifyReply {
    const reason = { code, message: MESSAGES[code] };
    audit.add(record(reason));
    const refusal = { valid: false, reason } as const;
    // A token for this very call fails only by terms that a policy sets: its lifetime, audience, version and single use.
    const passes = policy.observing && claims?.action_digest === digest;
    return passes ? { valid: true, decision_id: claims.jti, observed: refusal } : refusal;
  }

  verifier.policies.retainVersion(policy, now);
  if (!claims) return refuse("bad_token");
  const failure = mismatch(claims, digest, check, now);
  if (failure) return refuse(failure);
  if (!isUnseen && (await isOutdated(claims, verifier, check))) return refuse("history_changed");
  if (claims.single_use && !isUnseen) {
    const isFirstUse = await database.write(async (db) => {
      const unused = await useToken(db, claims.jti, claims.exp * 1000);
      if (unused) await audit.write(db, [record(null)]);
      return unused;
    });
    if (!isFirstUse) return refuse("already_used");
  } else audit.add(record(null));
  return { valid: true, decision_id: claims.jti };
}
