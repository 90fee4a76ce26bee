// Feeds past calls to a draft: those that a service recorded, or those in a file.
import { z } from "zod";
import type { CallAsSent, NotJudged, RecordedDecide, RecordedRequest } from "../../api/replay.js";
import { DecideRequest, requestReader, toCall, toHandling } from "../../api/requests.js";
import { fixedKeys } from "../../base/forms.js";
import type { Json, JsonObject } from "../../base/json.js";
import { parseJsonBytes } from "../../base/strict-json.js";
import { Instant } from "../../base/times.js";
import type { Call } from "../../engine/call.js";
import { normalRoles } from "../../engine/caller-roles.js";
import type { Policy } from "../../engine/model.js";
import { ExpiringMap } from "../simulator.js";
import { Tally } from "./tally.js";
import { policySaid, type Said, Trial } from "./trial.js";

/** Requests that name one approval are taken for one call for this long. */
const APPROVAL_MS = 86_400_000;

/** The service dates a task from a commit, which can be this much later than the recorded time of its call. */
const COMMIT_LAG_MS = 1000;

const VERDICTS: Partial<Record<RecordedDecide["reason"], "approved" | "rejected">> = {
  approved: "approved",
  approval_rejected: "rejected",
};

const JUDGE_CODES: RecordedDecide["reason"][] = ["judge_blocked", "judge_failed"];
const JUDGE_REFUSED = "The judge refused this call at the time, and a replay asks no model";

function recordedCall(request: CallAsSent): Call {
  const { tenant, subject, role = "", roles, actor = "", task_id = "", task_type = "", tool } = request;
  return {
    tenant,
    subject,
    roles: normalRoles(roles ?? [role]),
    actor,
    task_id,
    task_type,
    tool,
    arguments: request.arguments as JsonObject | null,
    context: request.context as JsonObject | undefined,
    prompt: request.prompt,
    links: request.links,
  };
}

/** Compares what a draft would enforce with what the policy in force said of the requests that it recorded. */
export class Replay {
  readonly tally = new Tally();
  readonly #draft: Policy;
  readonly #since: number;
  /** By approval id, the calls that waited for a person and that the draft allows at once. */
  readonly #allowedAtOnce = new ExpiringMap<{ ruling: Said; expires_at: number }>();
  #trial: Trial;

  /** Requests from before `since` build up budgets and histories, and are not counted. */
  constructor(draft: Policy, since = 0) {
    this.#draft = draft;
    this.#since = since;
    this.#trial = new Trial(draft);
  }

  /** Takes the records oldest first. */
  add(record: RecordedRequest): void {
    const now = Date.parse(record.time);
    if (record.kind === "remember") {
      this.#trial.remember(recordedCall(record.request), record.request.result as Json, now);
    } else if (record.kind === "dropped") {
      // The gap may hide any charge or step of a task, so what follows is treated like the start of the recording.
      this.#trial = new Trial(this.#draft);
      if (now >= this.#since) this.tally.skip("dropped", undefined, record.count);
    } else {
      const ruling = this.#decide(record, now);
      if (now < this.#since) return;
      if (typeof ruling === "string") this.tally.skip(ruling, record.decision_id);
      else
        this.tally.compare(record.request.tool, policySaid(record.decision, record.reason), ruling, record.decision_id);
    }
  }

  #decide(record: RecordedDecide, now: number): Said | NotJudged["cause"] {
    const { request, approval_id, unmet } = record;
    // The agent repeated the call only because it had to wait, so the draft must not charge it again.
    const earlier = approval_id && this.#allowedAtOnce.live(approval_id, now);
    if (earlier) return earlier.ruling;
    const ruling = this.#trial.decide(recordedCall(request), {
      now,
      callId: request.call_id,
      asksUser: request.asks_user,
      keyName: record.requested_by,
      verdict: VERDICTS[record.reason],
      namedByVerdict: record.named_by_verdict,
      cannotMeet: unmet,
      hasJudge: record.has_judge,
      objection: JUDGE_CODES.includes(record.reason) ? { code: record.reason, message: JUDGE_REFUSED } : undefined,
      ran: record.decision === "allow" || record.reason === "user_asked",
      remembers: record.remembers,
      task_revision: record.task_revision,
      graceMs: record.task_revision ? COMMIT_LAG_MS : 0,
      task_ttl_seconds: record.task_ttl_seconds,
      buckets: record.buckets,
    });
    if (approval_id && typeof ruling !== "string" && ruling.decision === "allow") {
      this.#allowedAtOnce.keep(approval_id, { ruling, expires_at: now + APPROVAL_MS }, now);
    }
    return ruling;
  }
}

/** A `/decide` request or, with a `result`, a `/remember` request. Either may say when it was made. */
const readLine = requestReader(
  fixedKeys({
    ...DecideRequest.shape,
    time: Instant.nullish(),
    result: z.custom<Json>().optional(),
  }),
);

/** Compares a draft with another policy, on the requests in a file of JSON lines. */
export class FileReplay {
  readonly tally = new Tally();
  /** If none is given, it is that of the first request. */
  tenant: string | undefined;
  readonly #trials: [old: Trial, draft: Trial];
  readonly #wildcards: boolean;
  /** A line with no time has that of the line before. */
  #now = Date.now();

  constructor(old: Policy, draft: Policy, tenant: string | undefined, taskTtlSeconds?: number) {
    this.tenant = tenant;
    this.#trials = [new Trial(old, taskTtlSeconds), new Trial(draft, taskTtlSeconds)];
    this.#wildcards = draft.wildcards;
  }

  /** Throws a `ShieldError`, and counts nothing, if the line is not a valid request. */
  add(line: Uint8Array, number: number): void {
    const request = readLine(parseJsonBytes(line));
    const call = toCall(request, this.#wildcards);
    this.tenant ??= call.tenant;
    if (call.tenant !== this.tenant) {
      this.tally.skip("other_tenant", number);
      return;
    }
    this.#now = request.time ?? this.#now;
    const now = this.#now;
    if (request.result !== undefined) {
      for (const trial of this.#trials) trial.remember(call, request.result, now);
      return;
    }
    const past = { ...toHandling(request), explain: false, now, ran: true };
    const [from, to] = [this.#trials[0].decide(call, past), this.#trials[1].decide(call, past)];
    if (typeof from === "string") this.tally.skip(from, number);
    else if (typeof to === "string") this.tally.skip(to, number);
    else this.tally.compare(call.tool, from.decision, to, number);
  }
}
