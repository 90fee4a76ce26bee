// Narrows a policy down to one operation, and then to one caller of it. Each step has a cache key, which is equal
// for operations or callers that the policy treats alike.

import { getOrInsert, groupBy } from "../../base/collections.js";
import { sha256 } from "../../base/json.js";
import { quote } from "../../base/text.js";
import { checkTask } from "../../engine/decide.js";
import { type Action, EFFECTS, type Effect } from "../../engine/facts.js";
import type { Operation } from "../../engine/model.js";
import { type Resolution, resolveRole, roleRefusal } from "../../engine/roles.js";
import { type Reason, Refusal } from "../../engine/ruling.js";
import type { CompiledPolicy } from "../../policy/compile.js";
import { enabledRules } from "../../policy/layers.js";
import { type Escalation, fixedResourceNames } from "./escalations.js";
import { ANY_OTHER, anyOf, coveredValues, dataPolicyKey } from "./names.js";
import type { Qualifier } from "./predicates.js";
import { BLANK_CALL, type Candidates, type RuleMasks } from "./rule-masks.js";

/** What a task type permits of one tool. */
interface TaskLimits {
  effects: Effect[];
  /** Set only if the tool is `ANY_OTHER`, which must match one of these patterns. */
  patterns: string[] | undefined;
}

/** The parts of a policy that apply to one caller of one operation. Views with equal keys give equal decisions. */
export interface CallerView {
  policy: CompiledPolicy;
  operationView: OperationView;
  /** Set if every call is denied before the rules run. */
  refusal: Reason["code"] | undefined;
  task: TaskLimits;
  candidates: Candidates;
  escalations: Escalation[];
  key: string;
}

/** The parts of a policy that apply to one operation. `operation` is undefined if the policy lacks it. */
export class OperationView {
  readonly masks: RuleMasks;
  readonly tool: string;
  readonly operation: Operation | undefined;
  readonly escalations: Escalation[];
  readonly fixedResources: string[] | undefined;
  /** Equal for two operations that build resource names from arguments in the same way. */
  readonly templatesKey: string;
  readonly #mask: bigint;
  readonly #key: string;
  readonly #limitsByTask = new Map<string, TaskLimits>();

  constructor(masks: RuleMasks, tool: string, operation: Operation | undefined, escalations: Escalation[] = []) {
    this.masks = masks;
    this.tool = tool;
    this.operation = operation;
    this.escalations = escalations;
    this.fixedResources = operation && fixedResourceNames(operation);
    this.templatesKey = JSON.stringify([
      operation?.templates,
      operation?.resourceBase,
      operation?.program?.argument.text,
    ]);
    const effects = [operation?.facts, ...escalations.map(({ set }) => set)].flatMap((facts) => facts?.effect ?? []);
    const byEffect = effects.reduce((mask, effect) => mask | masks.mask("effect", effect), 0n);
    this.#mask = masks.mask("tool", tool) & masks.mask("operation", operation?.name ?? "") & byEffect;
    const isAimed = operation?.targets !== undefined;
    this.#key = sha256(
      JSON.stringify([tool === ANY_OTHER, operation?.facts, operation?.counter, escalations, isAimed]),
    );
  }

  /** The rules that a call of this operation could match, whoever makes it. */
  get rules(): Candidates["rules"] {
    return this.masks.select(this.#mask).rules;
  }

  /** Equal for two operations that the policy treats alike, for callers of the same class. */
  operationClass(taskTypes: readonly string[]): string {
    const limits = taskTypes.map((type) => this.#taskLimits(type));
    return sha256(JSON.stringify([this.#keyWith(this.masks.select(this.#mask)), this.#mask.toString(32), limits]));
  }

  /** Equal for two names that this operation's rules and budgets treat alike. */
  classOf(key: "role" | "actor" | "task_type", name: string): string {
    const mask = (this.#mask & this.masks.mask(key, name)).toString(32);
    return key === "task_type" ? mask + JSON.stringify(this.#taskLimits(name)) : mask;
  }

  /** Equal for two roles that get the same decisions on this operation. */
  roleClass(resolution: Resolution): string {
    const argumentScans = this.#argumentScans(resolution).map(({ testKey }) => testKey);
    return this.#refusal(resolution) ?? `${this.classOf("role", resolution.roles[0])} ${JSON.stringify(argumentScans)}`;
  }

  forCaller(resolution: Resolution, actor: string, taskType: string): CallerView {
    const { masks } = this;
    const byRole = resolution.roles.reduce((mask, role) => mask | masks.mask("role", role), 0n);
    const caller = byRole & masks.mask("actor", actor) & masks.mask("task_type", taskType);
    const [refusal, task] = [this.#refusal(resolution), this.#taskLimits(taskType)];
    const scans = this.#argumentScans(resolution);
    const candidates = masks.select(refusal ? 0n : this.#mask & caller);
    const key = this.#keyWith(candidates) + (refusal ?? candidates.key + JSON.stringify([task, scans]));
    const escalations = [...this.escalations, ...scans];
    return { policy: masks.policy, operationView: this, refusal, task, candidates, escalations, key };
  }

  #keyWith({ readsResources }: Candidates): string {
    return readsResources ? this.#key + this.templatesKey + JSON.stringify(this.operation?.name) : this.#key;
  }

  #refusal(resolution: Resolution): CallerView["refusal"] {
    return roleRefusal(resolution, this.tool)?.code ?? (this.operation ? undefined : "unknown_tool");
  }

  /** The sanitization rules with `scan_arguments` that apply to the roles. */
  #argumentScans({ layers, roles }: Resolution): Escalation[] {
    return layers.flatMap(({ layer }) => {
      const written = layer.scanArguments && this.masks.policy.document.data_policies?.[layer.name];
      return enabledRules(written ?? {})
        .filter(
          ({ scan_arguments, exempt_roles }) => scan_arguments && !exempt_roles?.some((role) => roles.includes(role)),
        )
        .map(({ pattern_id, detector, regex, field }): Escalation => {
          const testKey = `scan ${JSON.stringify([detector, regex, field, written?.allowlist])}`;
          const text = `the arguments match ${quote(pattern_id)}`;
          return { topic: "condition", text, testKey, set: { sensitivity: "high" }, ifExternal: true };
        });
    });
  }

  #taskLimits(task_type: string): TaskLimits {
    return getOrInsert(this.#limitsByTask, task_type, () => {
      const { policy } = this.masks;
      const listed =
        this.tool === ANY_OTHER && policy.tasks?.has(task_type) && policy.document.tasks?.[task_type]?.tools;
      const patterns = listed ? listed.filter((name) => name.includes("*")) : undefined;
      // A pattern matches its own text, so it serves as an example of the tools that it covers.
      const call = { ...BLANK_CALL, task_type, tool: patterns?.[0] ?? this.tool };
      const effects = EFFECTS.filter((effect) => {
        try {
          checkTask(policy, call, { effect } as Action);
          return true;
        } catch (error) {
          if (error instanceof Refusal) return false;
          throw error;
        }
      });
      return { effects, patterns };
    });
  }
}

/** One actor and task type, standing for all that the policy treats in the same way. */
interface CallerClass {
  actor: string;
  taskType: string;
  when: Qualifier[];
}

/** The classes that the views tell apart. The first has no actor and no task type. */
function callerClasses(
  views: readonly OperationView[],
  actors: readonly string[],
  taskTypes: readonly string[],
): CallerClass[] {
  const classes = (key: "actor" | "task_type", names: readonly string[], topic: "actor" | "task") =>
    groupBy(names, (name) => views.map((view) => view.classOf(key, name)).join()).map((alike) => ({
      name: alike[0],
      when: alike[0] === "" ? [] : [{ topic, text: `\`${key}\` is ${anyOf(alike)}` }],
    }));
  const tasks = classes("task_type", taskTypes, "task");
  return classes("actor", actors, "actor").flatMap((actor) =>
    tasks.map((task) => ({ actor: actor.name, taskType: task.name, when: [...actor.when, ...task.when] })),
  );
}

/** One value for each policy: one in a matrix, and two in a diff. */
type Each<Policies, Value> = { [Side in keyof Policies]: Value };

/**
 * Returns a function that gives an operation's result for each of the roles. `compute` runs once for all the roles and
 * operations that the policies treat alike, and tools with equal data policies also share the list.
 */
export function resultsByRole<Policies extends [CompiledPolicy, ...CompiledPolicy[]], Result>(
  policies: Policies,
  roles: readonly string[],
  taskTypes: readonly string[],
  compute: (callers: { when: Qualifier[]; views: Each<Policies, CallerView> }[]) => Result,
): (views: Each<Policies, OperationView>) => Result[] {
  const actors = coveredValues(policies, "actor");
  const classes = new Map<
    string,
    { callers: CallerClass[]; byRole: Map<string, Result>; lists: Map<string, Result[]> }
  >();
  return (views) => {
    const operationClass = views.map((view) => view.operationClass(taskTypes)).join();
    const { callers, byRole, lists } = getOrInsert(classes, operationClass, () => ({
      callers: callerClasses(views, actors, taskTypes),
      byRole: new Map(),
      lists: new Map(),
    }));
    function resultFor(role: string): Result {
      const sides = views.map((view) => ({ view, resolution: resolveRole(view.masks.policy, view.tool, role) }));
      const seenBy = ({ actor, taskType }: CallerClass) =>
        sides.map(({ view, resolution }) => view.forCaller(resolution, actor, taskType)) as Each<Policies, CallerView>;
      const roleClass = sides.map(({ view, resolution }) => view.roleClass(resolution)).join("\n");
      return getOrInsert(byRole, roleClass, () =>
        compute(callers.map((one) => ({ when: one.when, views: seenBy(one) }))),
      );
    }
    return getOrInsert(lists, dataPolicyKey(policies, views[0].tool), () => roles.map(resultFor));
  };
}
