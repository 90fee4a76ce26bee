// What is kept of a request so that a replay can decide it again, and the queue that stores it.

import type { CallAsSent, RecordedDecide } from "../api/replay.js";
import { getOrInsert } from "../base/collections.js";
import { orderedIds, timeOfId } from "../base/ids.js";
import { jsonText } from "../base/json-slices.js";
import type { Bucket } from "../engine/budgets.js";
import type { Call } from "../engine/call.js";
import { ifSeveral, listedRoles } from "../engine/caller-roles.js";
import type { Charge } from "../engine/ruling.js";
import { mayRun } from "../engine/settle.js";
import type { Database } from "../store/database.js";
import {
  addRequests,
  findRequests,
  type RequestPage,
  type RequestRange,
  type RequestRow,
} from "../store/recorded-requests.js";
import { WriteBehind } from "../store/write-behind.js";
import type { Committed, RuledCall } from "./decisions/commit.js";
import type { Settings } from "./settings.js";

const MIB = 1024 * 1024;
/** A read waits at most this long for the queue to be written. */
const CATCH_UP_MS = 1000;

/** A call in the form of a `/decide` request, whichever route it came by. */
function asSent(call: Call): CallAsSent {
  const roles = listedRoles(call.roles);
  const linked = call.links?.filter(({ leads_to }) => leads_to.length > 0);
  return {
    tenant: call.tenant,
    subject: call.subject,
    role: roles.length === 1 ? roles[0] : undefined,
    roles: ifSeveral(call.roles) && roles,
    actor: call.actor || undefined,
    task_id: call.task_id || undefined,
    task_type: call.task_type || undefined,
    tool: call.tool,
    arguments: call.arguments,
    context: call.context,
    prompt: call.prompt,
    links: linked?.length ? linked : undefined,
  };
}

/** The buckets that the call found in use. A replay that starts in the middle of their windows starts from them. */
function openBuckets(charges: Charge[], found: (Bucket | undefined)[], now: number): RecordedDecide["buckets"] {
  const windows = charges.flatMap(({ keys, window_seconds }) => keys.map(() => window_seconds * 1000));
  const open = found.flatMap((bucket, index) =>
    bucket && bucket.expires_at > now ? { ...bucket, opened_at: bucket.expires_at - (windows[index] as number) } : [],
  );
  return open.length > 0 ? open : undefined;
}

/** `call` is the call as it was sent. The reply is the policy's own, and never an observed allow. */
export function decideRecord(
  id: string,
  call: Call,
  { outcome, handling: { callId, asksUser, cannotMeet }, asker, now }: RuledCall,
  { reply, found = [] }: Committed,
  settings: Settings,
): string {
  return jsonText({
    kind: "decide",
    id,
    time: new Date(now).toISOString(),
    request: Object.assign(asSent(call), { call_id: callId, asks_user: asksUser || undefined }),
    decision_id: reply.decision_id,
    decision: reply.decision,
    reason: reply.reason.code,
    approval_id: reply.approval?.id,
    requested_by: callId && asker.keyName,
    unmet: cannotMeet && [...cannotMeet],
    has_judge: settings.SHIELD_JUDGE_URL ? true : undefined,
    remembers: (mayRun(reply) && reply.obligations.some(({ type }) => type === "remember")) || undefined,
    named_by_verdict: outcome.targets?.namedByVerdict.length ? outcome.targets.namedByVerdict : undefined,
    task_revision: outcome.task?.revision,
    task_ttl_seconds: call.task_id === "" ? undefined : settings.SHIELD_TASK_TTL_SECONDS,
    buckets: openBuckets(outcome.budgets, found, now),
  } satisfies RecordedDecide);
}

/** The result is JSON text already, and may be large, so it is put in without being parsed. */
export function rememberRecord(id: string, call: Call, result: string): string {
  const head = jsonText({ kind: "remember", id, time: new Date(timeOfId(id)).toISOString(), request: asSent(call) });
  return `${head.slice(0, -"}}".length)},"result":${result}}}`;
}

/** Stands in the queue for a tenant's requests that were dropped. `id` is that of the last. */
interface Gap {
  id: string;
  tenant: string;
  count: number;
}

function toRow(id: string, tenant: string, record: string): RequestRow {
  return { id, tenant, bytes: Buffer.byteLength(record), record };
}

/** Keeps requests for a replay. They are written in the background, apart from the audit, and never delay a decision. */
export class Recorder {
  readonly #database: Database;
  readonly #onDrop: (tenant: string) => void;
  readonly #nextId = orderedIds();
  readonly #queue: WriteBehind<RequestRow | Gap>;
  readonly #openGaps = new Map<string, Gap>();

  constructor(database: Database, onDrop: (tenant: string) => void) {
    this.#database = database;
    this.#onDrop = onDrop;
    this.#queue = new WriteBehind(database, {
      maxSize: 32 * MIB,
      batchSize: MIB,
      size: (item) => ("bytes" in item ? item.bytes : 0),
      prepare: (items) => {
        const rows = items.map((item) => ("bytes" in item ? item : this.#closeGap(item)));
        return (db) => addRequests(db, rows);
      },
    });
  }

  /** `write` gives a `RecordedRequest` as JSON. It is not called for a request that is dropped. */
  add(tenant: string, write: (id: string) => string): void {
    const id = this.#nextId(Date.now());
    if (!this.#queue.isFull) {
      this.#queue.add(toRow(id, tenant, write(id)));
      return;
    }
    const gap = getOrInsert(this.#openGaps, tenant, () => ({ id, tenant, count: 0 }));
    gap.id = id;
    if (++gap.count === 1) this.#queue.add(gap);
    this.#onDrop(tenant);
  }

  async list(range: RequestRange): Promise<RequestPage> {
    if (!range.cursor) await this.#queue.flush(CATCH_UP_MS);
    return this.#database.read((db) => findRequests(db, range));
  }

  /** Writes the queue, and returns how many records are lost. */
  async close(): Promise<number> {
    await this.#queue.close();
    return this.#queue.length;
  }

  #closeGap({ id, tenant, count }: Gap): RequestRow {
    this.#openGaps.delete(tenant);
    return toRow(id, tenant, JSON.stringify({ kind: "dropped", id, time: new Date(timeOfId(id)), count }));
  }
}
