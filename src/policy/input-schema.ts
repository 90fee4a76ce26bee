import { createRequire } from "node:module";
import type { Ajv, ErrorObject, Options, ValidateFunction } from "ajv";
import type { Ajv2020 } from "ajv/dist/2020.js";
import type { FormatsPlugin } from "ajv-formats";
import { memoize } from "../base/collections.js";
import { DeadlineExceeded, EVALUATION_DEADLINE_MS, withDeadline } from "../base/deadline.js";
import { messageOf } from "../base/errors.js";
import type { JsonObject } from "../base/json.js";
import { printable, quote } from "../base/text.js";
import { isPlainSchema } from "./plain-schema.js";

/** Keywords whose running time can grow faster than the size of the arguments. */
const COSTLY_KEYWORD = /"(?:pattern|format|\$ref|\$dynamicRef)":"|"patternProperties":\{|"uniqueItems":true/;
/** Keywords that only 2020-12 has. They select the dialect of a schema that declares none. */
const NEWER_KEYWORD = /"(?:prefixItems|unevaluated\w+|dependentRequired|dependentSchemas|\$dynamicRef|m..Contains)":/;

type Dialect = "draft-07" | "2020-12";

/** The library is slow to load, and a policy may need none. */
const jsonSchema = memoize(() => {
  const require = createRequire(import.meta.url);
  const validators: Record<Dialect, typeof Ajv | typeof Ajv2020> = {
    "draft-07": require("ajv"),
    "2020-12": require("ajv/dist/2020.js"),
  };
  const addFormats: FormatsPlugin = require("ajv-formats");
  // A meta-schema is slow to compile, so all tools share one checker for each dialect.
  const checker = (dialect: Dialect): Ajv => new validators[dialect]({ strict: false });
  return { validators, addFormats, checkers: { "draft-07": checker("draft-07"), "2020-12": checker("2020-12") } };
});

interface InputSchema {
  validate(args: JsonObject): string | undefined;
  costly: boolean;
  /** Notes on the keywords and formats that the validator ignores. */
  ignored: string[];
}

/** Patterns such as `[\w\-]` with a stray escape are common in catalogues, and valid only without the `u` flag. */
function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const OPTIONS: Options = {
  strict: false,
  strictSchema: "log",
  ownProperties: true,
  code: { regExp: Object.assign(lenientRegExp, { code: "lenientRegExp" }) },
};

function dialectOf(declared: unknown, text: string): Dialect {
  if (declared === undefined) return NEWER_KEYWORD.test(text) ? "2020-12" : "draft-07";
  const dialect = /^https?:\/\/json-schema\.org\/(?:draft\/)?(draft-07|2020-12)\/schema#?$/.exec(String(declared))?.[1];
  if (!dialect) throw new Error(`the dialect ${quote(String(declared))} is not supported; use draft-07 or 2020-12`);
  return dialect as Dialect;
}

/** Describes a validation error. A key that is not in the schema is the caller's text, and is shown as `*`. */
function describe({ instancePath, message, params }: ErrorObject, text: string, args: JsonObject): string {
  let holder: unknown = args;
  function shown(key: string): string {
    const isIndex = Array.isArray(holder);
    holder = (holder as JsonObject | undefined)?.[key];
    return isIndex || text.includes(JSON.stringify(key)) ? key : "*";
  }
  const place = instancePath.split("/").slice(1).map(shown).join(".");
  const allowed = Array.isArray(params.allowedValues) ? ` (${quote(params.allowedValues.join(", "))})` : "";
  return `${place ? quote(place) : "they"} ${printable(message ?? "must fit")}${allowed}`;
}

function requireValid(schema: Record<string, unknown>, dialect: Dialect): void {
  const checker = jsonSchema().checkers[dialect];
  if (!checker.validateSchema(schema)) {
    throw new Error(
      `not a ${dialect} schema: ${printable(checker.errorsText(checker.errors?.slice(0, 1), { dataVar: "" }))}`,
    );
  }
  // An asynchronous validator returns a promise, which would read as "valid".
  if (schema.$async) throw new Error("`$async` schemas are not supported");
}

function compile(schema: Record<string, unknown>, dialect: Dialect): { check: ValidateFunction; ignored: string[] } {
  const { validators, addFormats } = jsonSchema();
  const ignored = new Set<string>();
  const note = (message: unknown): void => void ignored.add(printable(String(message).replace("strict mode: ", "")));
  // Each schema gets its own Ajv instance, so that no tenant's `$id` is visible to another.
  const options = { ...OPTIONS, meta: false, validateSchema: false, logger: { log: note, warn: note, error: note } };
  const ajv = addFormats(new validators[dialect](options));
  try {
    return { check: ajv.compile(schema), ignored: [...ignored] };
  } catch (error) {
    throw new Error(`the schema does not compile: ${printable(messageOf(error))}`);
  }
}

/** Throws an `Error` that says what is wrong with the schema. A plain schema has no fault, and compiles on first use. */
export function compileInputSchema({ $schema, ...schema }: Record<string, unknown>): InputSchema {
  const text = JSON.stringify(schema);
  const dialect = dialectOf($schema, text);
  const isPlain = isPlainSchema(schema);
  if (!isPlain) requireValid(schema, dialect);
  const compiled = memoize(() => compile(schema, dialect));
  const ignored = isPlain ? [] : compiled().ignored;

  const costly = COSTLY_KEYWORD.test(text);
  function validate(args: JsonObject): string | undefined {
    const { check } = compiled();
    try {
      if ((costly ? withDeadline(EVALUATION_DEADLINE_MS, () => check(args)) : check(args)) === true) return undefined;
    } catch (error) {
      return error instanceof DeadlineExceeded ? `the check stopped because ${error.message}` : "the check failed";
    }
    const error = check.errors?.at(-1);
    return error ? describe(error, text, args) : "they were refused";
  }
  return { validate, costly, ignored };
}
