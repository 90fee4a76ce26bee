import { existsSync } from "node:fs";
import { z } from "zod";
import { messageOf, ShieldError } from "../base/errors.js";
import { plainHttpUrl, word } from "../base/forms.js";
import { isLoopback, quote } from "../base/text.js";
import type { DatabaseFailure } from "../store/driver.js";

const ON = ["on", "1", "true", "yes"] as const;
const OFF = ["off", "0", "false", "no"] as const;
const JUDGE_NEEDS = ["SHIELD_JUDGE_URL", "SHIELD_JUDGE_MODEL"] as const;

function wholeNumber(min: number, max: number) {
  const error = `expected a whole number from ${min} to ${max}`;
  return z.string().regex(/^\d+$/, error).transform(Number).pipe(z.number().min(min, error).max(max, error));
}

/** The message never quotes the address, which may hold a secret. */
const JudgeUrl = z
  .string()
  .refine(
    plainHttpUrl,
    "expected an http or https URL with no user name or password, such as http://localhost:11434/v1",
  );

/** The descriptions make the table in docs/reference.md. */
export const Settings = z.object({
  SHIELD_HOST: z
    .string()
    .default("127.0.0.1")
    .describe("Where to listen. Anything but loopback needs `SHIELD_AUTH_FILE`"),
  SHIELD_PORT: wholeNumber(0, 65_535).default(8080).describe("0 picks a free port"),
  SHIELD_PUBLIC_URL: z
    .url({ protocol: /^https?$/, error: "expected an http or https URL" })
    .optional()
    .describe("The address that clients use, for links, discovery and a token's `iss`"),
  SHIELD_TLS_CERT_FILE: z.string().optional().describe("A PEM certificate, to serve HTTPS"),
  SHIELD_TLS_KEY_FILE: z.string().optional().describe("That certificate's private key"),
  SHIELD_AUTH_FILE: z.string().optional().describe("The file of keys, identity providers and webhooks"),
  SHIELD_LOG_LEVEL: word(["trace", "debug", "info", "warn", "error", "fatal", "silent"])
    .default("info")
    .describe("`trace`, `debug`, `info`, `warn`, `error`, `fatal` or `silent`"),
  SHIELD_POLICY_SOURCE: word(["files", "database"]).default("files").describe("`files` or `database`"),
  SHIELD_POLICY_DIR: z.string().default("./policies").describe("The folder of policy files"),
  SHIELD_POLICY_MAX_STALE_SECONDS: wholeNumber(1, 31_536_000)
    .default(300)
    .describe("How long policies from the database serve while it is away"),
  SHIELD_WILDCARD_ROLE_POLICY: word([...ON, ...OFF])
    .transform((value) => ON.some((on) => on === value))
    .default(true)
    .describe("`false` or `off` makes a role entry's `*` a literal name"),
  SHIELD_DATABASE_URL: z.string().default("./data/shield.db").describe("A SQLite file or a PostgreSQL URL"),
  SHIELD_SIGNING_KEY_FILE: z
    .string()
    .optional()
    .describe("The key that signs tokens; otherwise the database keeps one"),
  SHIELD_APPROVAL_TTL_SECONDS: wholeNumber(1, 31_536_000).default(900).describe("How long an approval lasts"),
  SHIELD_TASK_TTL_SECONDS: wholeNumber(1, 31_536_000)
    .default(86_400)
    .describe("How long a task's history outlives its last call"),
  SHIELD_JUDGE_URL: JudgeUrl.optional().describe("The OpenAI-compatible API that applies prose rules"),
  SHIELD_JUDGE_MODEL: z.string().optional().describe("The model's name in that API"),
  SHIELD_JUDGE_KEY: z
    .string()
    .regex(/^[!-~]+$/, "it holds a character that no key has")
    .optional()
    .describe("That API's bearer key"),
  SHIELD_JUDGE_TIMEOUT_SECONDS: wholeNumber(1, 300).default(15).describe("How long the model has for one answer"),
  // These two have no default here, since a process that is given none goes by the database.
  SHIELD_AUDIT_RETENTION_DAYS: wholeNumber(1, 36_500)
    .optional()
    .describe("How long audit records are kept: as last set, or else 90"),
  SHIELD_REQUEST_RETENTION_DAYS: wholeNumber(1, 36_500)
    .optional()
    .describe("How long recorded requests are kept: as last set, or else 7"),
});

/** Keyed by the variables' own names, so that one search finds a setting in the code and in the docs. */
export type Settings = z.output<typeof Settings>;

export const SETTING_NAMES: string[] = Object.keys(Settings.shape);

function read<Schema extends z.ZodObject>(schema: Schema, env: NodeJS.ProcessEnv): z.output<Schema> {
  const given = Object.keys(schema.shape).map((name) => [name, env[name]?.trim() || undefined]);
  const result = schema.safeParse(Object.fromEntries(given));
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => ({ path: String(path[0]), message }));
  throw new ShieldError("invalid_setting", "A setting is not valid", faults);
}

export function invalidSetting(name: keyof Settings, message: string): ShieldError {
  return new ShieldError("invalid_setting", "A setting is not valid", [{ path: name, message }]);
}

/** Throws a failure to open the database, as a fault in its setting unless the database's own state is the cause. */
export function unusableDatabase(error: unknown): never {
  if (error instanceof ShieldError && error.code === "invalid_setting") throw error;
  const cause = ((error as Error).cause ?? error) as DatabaseFailure;
  if (cause.condition) throw new ShieldError("store_unavailable", `The database cannot be used: ${cause.message}`);
  throw invalidSetting("SHIELD_DATABASE_URL", `the database cannot be used: ${messageOf(cause)}`);
}

/** An empty variable counts as unset. */
export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const settings = read(Settings, env);
  if (!settings.SHIELD_AUTH_FILE && !isLoopback(settings.SHIELD_HOST)) {
    throw invalidSetting("SHIELD_HOST", "without `SHIELD_AUTH_FILE` the service binds to loopback only");
  }
  if (!settings.SHIELD_TLS_CERT_FILE !== !settings.SHIELD_TLS_KEY_FILE) {
    throw invalidSetting("SHIELD_TLS_CERT_FILE", "set both this and `SHIELD_TLS_KEY_FILE`, or neither");
  }
  const missing = JUDGE_NEEDS.filter((name) => !settings[name]);
  if (missing[0] && (missing.length === 1 || settings.SHIELD_JUDGE_KEY)) {
    throw invalidSetting(missing[0], "it is missing; a judge needs both `SHIELD_JUDGE_URL` and `SHIELD_JUDGE_MODEL`");
  }
  return settings;
}

/** `SHIELD_PUBLIC_URL` in the form that a path can be added to. */
export function publicBaseUrl({ SHIELD_PUBLIC_URL }: Settings): string | undefined {
  if (!SHIELD_PUBLIC_URL) return undefined;
  const { origin, pathname } = new URL(SHIELD_PUBLIC_URL);
  return origin + pathname.replace(/\/+$/, "");
}

/** The one setting that changes a decision, for the commands that run with no service. */
export function wildcardsEnabled(env: NodeJS.ProcessEnv): boolean {
  return read(Settings.pick({ SHIELD_WILDCARD_ROLE_POLICY: true }), env).SHIELD_WILDCARD_ROLE_POLICY;
}

export function taskTtlSeconds(env: NodeJS.ProcessEnv): number {
  return read(Settings.pick({ SHIELD_TASK_TTL_SECONDS: true }), env).SHIELD_TASK_TTL_SECONDS;
}

/** The database's address, for the commands that open it themselves. Throws if it names a file that is not there. */
export function existingDatabaseUrl(env: NodeJS.ProcessEnv): string {
  const url = read(Settings.pick({ SHIELD_DATABASE_URL: true }), env).SHIELD_DATABASE_URL;
  // Anything like a URL is left out of the message, for its password.
  if (/[:=]/.test(url) || existsSync(url)) return url;
  throw invalidSetting(
    "SHIELD_DATABASE_URL",
    `there is no database at ${quote(url)}; name the one that the service uses`,
  );
}
