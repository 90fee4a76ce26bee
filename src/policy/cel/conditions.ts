import type { CelResult, CelValue } from "@bufbuild/cel";
import { DeadlineExceeded, EVALUATION_DEADLINE_MS, withDeadline } from "../../base/deadline.js";
import { messageOf } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { printable, quote } from "../../base/text.js";
import type { Call } from "../../engine/call.js";
import type { Action } from "../../engine/facts.js";
import { callFirst, memoryFull, type TaskReader } from "../../engine/history/reader.js";
import type { RememberedValue } from "../../engine/history/task-history.js";
import type { Expression, Remembering } from "../../engine/model.js";
import { Refusal } from "../../engine/ruling.js";
import type { RememberDocument } from "../schema.js";
import { type Inspection, inspectExpression } from "./inspect.js";
import { cel, celInputFor, fromJson, taskInput, timestampAt, toJson } from "./values.js";

const CALL_VARIABLES = ["arguments", "context", "subject", "role", "roles", "actor", "task_id", "task_type"];

type Inspected<Result> = Expression<Result> & Pick<Inspection, "comparisons" | "remembered">;

/** The library's messages can contain argument values, so only those known to be safe are passed on. */
function safeCause(message: string, source: string): string {
  const field = /^field not found: (.*)$/s.exec(message)?.[1];
  if (field !== undefined) return source.includes(field) ? `${quote(field)} is absent` : "a key is absent";
  return /^found no matching overload for '[^']*' applied to '[\w ,.()]*'$/.test(message)
    ? `a value has the wrong type (${message})`
    : "a value has the wrong type or is out of range";
}

function failure(source: string, cause: string, hint?: string): Refusal {
  return new Refusal("condition_error", `The expression ${quote(source)} failed: ${cause}`, undefined, hint);
}

/** What an expression may read besides the call. */
interface Extras {
  action?: Action;
  task?: TaskReader;
  now?: number;
  result?: Json;
}

/** `run` gives the expression's value, or throws a `Refusal`. */
function prepare(source: string, variables: string[]): Inspection & { run(call: Call, extras: Extras): CelValue } {
  const { env, isCelError, parse, plan } = cel();
  let parsed: ReturnType<typeof parse>;
  try {
    parsed = parse(source);
  } catch (error) {
    throw new Error(`not valid CEL: ${printable(messageOf(error).replace(/^<input>:/, "at "))}`);
  }
  const inspection = inspectExpression(parsed.expr, variables);
  const { costly, reads } = inspection;
  const planned = plan(env, parsed);

  function run(call: Call, { action, task, now, result }: Extras): CelValue {
    // These are checked outside the run, since CEL drops an error on one side of `||` or `&&` if the other side decides.
    if (reads.has("role") && call.roles.length > 1) {
      throw failure(source, "it reads `role`, and the caller has several; use `roles`");
    }
    if (reads.has("task")) task?.requireId();
    const { variables: input, misspelt } = celInputFor(call, action);
    const memory = reads.has("task") && task ? taskInput(task) : undefined;
    if (memory) input.task = memory.input;
    if (reads.has("now") && now !== undefined) input.now = timestampAt(now);
    if (result !== undefined) input.result = fromJson(result);
    let value: CelResult;
    try {
      value = costly ? withDeadline(EVALUATION_DEADLINE_MS, () => planned(input)) : planned(input);
    } catch (error) {
      throw failure(source, error instanceof DeadlineExceeded ? error.message : "it could not be evaluated");
    }
    if (memory?.lost.length) throw memoryFull();
    const read = misspelt();
    if (read !== undefined) {
      const key = source.includes(read) ? quote(read) : "a key";
      throw new Refusal(
        "unclassifiable",
        `The expression ${quote(source)} reads ${key}, which the call spells another way`,
      );
    }
    if (!isCelError(value)) return value;
    const absent = memory?.absent[0];
    if (absent === undefined) throw failure(source, safeCause(value.message, source));
    // A name that is computed could come from an argument, so only one that the policy has written is repeated.
    const what = source.includes(absent) ? quote(`task.${absent}`) : "`task`";
    throw failure(source, `${what} has no value for this call`, callFirst(task?.use?.names.get(absent)?.tools));
  }
  return { ...inspection, run };
}

function compile<Result>(source: string, type: "boolean" | "string", variables: string[]): Inspected<Result> {
  const { run, costly, comparisons, reads, remembered } = prepare(source, variables);
  function evaluate(call: Call, action?: Action, task?: TaskReader): Result {
    const value = run(call, { action, task, now: task?.now });
    if (typeof value !== type) throw failure(source, `its result is not a ${type}`);
    return value as Result;
  }
  return {
    source,
    costly,
    comparisons,
    remembered,
    readsAction: reads.has("action"),
    readsTask: reads.has("task"),
    readsNow: reads.has("now"),
    evaluate,
  };
}

// Each of these throws an `Error` that says what is wrong with the source.

export function compileCaseCondition(source: string): Expression<boolean> {
  return compile(source, "boolean", CALL_VARIABLES);
}

export function compileRuleCondition(source: string): Inspected<boolean> {
  return compile(source, "boolean", [...CALL_VARIABLES, "action", "task", "now"]);
}

export function compileOperationName(source: string): Expression<string> {
  return compile(source, "string", CALL_VARIABLES);
}

export function compileResultExpression(source: string): ReturnType<typeof prepare> {
  return prepare(source, [...CALL_VARIABLES, "result", "now"]);
}

export function compileRemembering(name: string, written: RememberDocument): Remembering {
  const [when, key] = [written.when, written.key].map((source) =>
    source ? compileResultExpression(source) : undefined,
  );
  const value = compileResultExpression(written.value);

  function extract(call: Call, result: Json, now: number): RememberedValue | undefined {
    const wanted = when ? when.run(call, { result, now }) : true;
    if (typeof wanted !== "boolean") throw failure(written.when ?? "", "its result is not a boolean");
    if (!wanted) return undefined;
    const storable = (source: string, given: CelValue): ReturnType<typeof toJson> => {
      try {
        return toJson(given);
      } catch (error) {
        throw failure(source, messageOf(error));
      }
    };
    const id = key && storable(written.key ?? "", key.run(call, { result, now })).value;
    if (typeof id === "object") throw failure(written.key ?? "", "its result is not a string or a number");
    const kept = storable(written.value, value.run(call, { result, now }));
    return { name, ...(id !== undefined && { key: String(id) }), ...kept };
  }
  return { name, costly: [when, key, value].some((part) => part?.costly), extract };
}
