import { hash, randomBytes } from "node:crypto";
import { z } from "zod";
import { ALL_TENANTS, SCOPES } from "../api/operations.js";
import type { Fault } from "../base/errors.js";
import { fileErrorText, readDocumentFile, watchFiles } from "../base/files.js";
import { oneOrMore, plainHttpUrl, section, word } from "../base/forms.js";
import { isLoopback } from "../base/text.js";
import { Time } from "../base/times.js";
import { parseDocumentFile, readAs } from "../base/yaml/document.js";
import { hashKey } from "./operator-key.js";

// The auth file lists the API keys, the trusted JWT issuers and the webhooks. It is read again whenever it changes.

const name = z
  .string()
  .trim()
  .regex(/^[^\p{Cc}\p{Cf}]{1,256}$/u, "expected 1 to 256 visible characters");

const RATE_FAULT = "expected a number of requests a second, such as 50 or 0.5, and at least 0.001";
const rateLimit = z.number(RATE_FAULT).min(0.001, RATE_FAULT).optional();

const ID_DIGITS = 12;

export function newKeyId(): string {
  return `key_${randomBytes(ID_DIGITS / 2).toString("hex")}`;
}

/** The id of an entry that has none. It is hashed a second time, so that it shows no part of the stored hash. */
function derivedKeyId(sha256: string): string {
  return `key_${hash("sha256", `key id ${sha256}`, "hex").slice(0, ID_DIGITS)}`;
}

export const KeyEntry = section({
  name,
  id: z
    .string()
    .trim()
    .toLowerCase()
    .regex(/^[\w.-]{1,64}$/, "expected 1 to 64 letters, digits, dots, dashes or underscores")
    .optional(),
  sha256: z
    .string()
    .trim()
    .toLowerCase()
    .regex(/^[0-9a-f]{64}$/, "expected the key's SHA-256, as 64 hex digits"),
  tenant: name,
  scopes: oneOrMore(word(SCOPES)),
  rate_limit: rateLimit,
  created_at: Time.optional(),
  expires_at: Time.optional(),
})
  .refine(({ tenant, scopes }) => tenant === ALL_TENANTS || !scopes.includes("metrics"), {
    path: ["scopes"],
    error: 'metrics name every tenant, so the `metrics` scope needs the tenant "*"',
  })
  .transform((entry) => ({ ...entry, id: entry.id ?? derivedKeyId(entry.sha256) }));
export type KeyEntry = z.output<typeof KeyEntry>;
export type Key = Omit<KeyEntry, "sha256">;

export function isExpired({ expires_at }: Key): boolean {
  return expires_at !== undefined && Date.parse(expires_at) <= Date.now();
}

const text = z.string().trim().min(1, "must not be empty");

/** Requires https, since anyone who could alter the keys in transit could pose as any caller. */
function isSafeKeyUrl(given: string): boolean {
  const url = plainHttpUrl(given);
  return url !== undefined && (url.protocol === "https:" || isLoopback(url.hostname));
}

export function isHttpUrl(given: string): boolean {
  return /^https?:\/\/[^?#]+$/i.test(given) && URL.canParse(given);
}

/** OAuth separates scopes with spaces, so one string may hold several. They go into a header as they are. */
const Scopes = oneOrMore(text.regex(/^[ !#-[\]-~]*$/, "a scope is ASCII, with no double quote or backslash")).transform(
  (given) => given.flatMap((list) => list.split(/ +/)),
);

/** An identity provider whose JWTs forward auth trusts. */
export const Issuer = section({
  issuer: text,
  audience: text,
  jwks_url: text.refine(isSafeKeyUrl, "expected an https URL (http on loopback only) with no user or password"),
  tenant: text,
  resource: text.refine(isHttpUrl, "expected the MCP server's http or https URL, with no `?` or `#`").optional(),
  scopes_supported: oneOrMore(text).optional(),
  required_scopes: Scopes.optional(),
  subject_claim: text.optional(),
  role_claim: text.optional(),
  actor_claim: text.default("act.sub"),
  task_id_claim: text.default("task_id"),
  task_type_claim: text.default("task_type"),
  // `rewrite_arguments` is left out: the gateway forwards the original call, so nothing behind it sees the new arguments.
  handled_obligations: z.array(word(["sanitize_output", "judge"])).default([]),
  tools_ask_for_input: z.boolean().default(true),
  rate_limit: rateLimit,
});
export type Issuer = z.output<typeof Issuer>;

export const SECRET_PREFIX = "whsec_";

function isWebhookUrl(given: string): boolean {
  return /^https?:\/\/\S+$/i.test(given) && plainHttpUrl(given) !== undefined;
}

function isVariableName(given: string): boolean {
  return /^[a-z_]\w*$/i.test(given) && !given.startsWith(SECRET_PREFIX);
}

/** A webhook's URL can be a secret, so no message quotes it. */
const Webhook = section({
  tenant: text,
  url: z.string().trim().refine(isWebhookUrl, "expected an http or https URL with no user or password"),
  secret_env: z
    .string()
    .trim()
    .refine(isVariableName, "expected the name of an environment variable, and not the secret itself")
    .optional(),
  format: word(["standard", "slack"]).default("standard"),
})
  .refine(({ format, secret_env }) => format === "slack" || secret_env !== undefined, {
    path: ["secret_env"],
    error: "is required, unless the format is `slack`; name the environment variable that holds the secret",
  })
  .transform((entry) => {
    // The id stands for the webhook in the database, the log and the metrics, and is the same on every replica.
    const digest = hash("sha256", JSON.stringify([entry.tenant, entry.format, entry.url]), "hex");
    return { ...entry, id: `webhook_${digest.slice(0, ID_DIGITS)}` };
  });
export type Webhook = z.output<typeof Webhook>;

// Two entries may share a name: that is how a key is rotated and stays the same approver.
const AuthDocument = section({
  keys: z.array(KeyEntry).optional(),
  issuers: z.array(Issuer).optional(),
  webhooks: z.array(Webhook).optional(),
}).superRefine(({ keys = [] }, context) => {
  const [hashes, ids] = [new Set<string>(), new Set<string>()];
  for (const [index, { sha256, id }] of keys.entries()) {
    const repeated = (field: string, noun: string): void =>
      context.addIssue({
        code: "custom",
        path: ["keys", index, field],
        message: `an earlier entry has the same ${noun}`,
      });
    if (hashes.has(sha256)) repeated("sha256", "key");
    else if (id && ids.has(id)) repeated("id", "id");
    hashes.add(sha256);
    ids.add(id);
  }
});
type AuthDocument = z.output<typeof AuthDocument>;

export interface AuthFile {
  /** The key may have expired. */
  keyFor(bearer: string): Key | undefined;
  issuers(): readonly Issuer[];
  /** Undefined while the file is broken. */
  webhooks(): readonly Webhook[] | undefined;
  /** Sets the one function that is called each time the file has been read again. */
  onChange(listener: () => void): void;
  close(): void;
}

/** A fault can quote a mistyped line, and a webhook's URL can be a secret. */
function withoutUrls(fault: Fault): Fault {
  const hide = (text: string): string => text.replace(/:\/\/[^\s`]+/g, "://…");
  return { ...fault, path: hide(fault.path), message: hide(fault.message) };
}

export function parseAuthFile(source: Buffer | string): { value?: AuthDocument; faults?: Fault[] } {
  const { value, faults } = readAs(AuthDocument, parseDocumentFile(source));
  return { value, faults: faults?.map(withoutUrls) };
}

function readAuthFile(file: string): { value?: AuthDocument; faults?: Fault[]; openError?: string } {
  try {
    return parseAuthFile(readDocumentFile(file));
  } catch (error) {
    const message = fileErrorText(error);
    return { faults: [{ path: "", message }], openError: message };
  }
}

/** While the file is broken, nobody gets in. Keeping the last good version could keep a key that was being revoked. */
export function watchAuthFile(file: string, onRead: (keys: number, errors: Fault[]) => void): AuthFile {
  let keys = new Map<string, Key>();
  let issuers: Issuer[] = [];
  let webhooks: Webhook[] | undefined;
  let changed = (): void => {};
  let openError: string | undefined;

  // A file that could not be opened is tried again: a shortage of file handles must not lock everyone out for good.
  const close = watchFiles([file], (isRetry) => {
    const { value, faults = [], openError: cause } = readAuthFile(file);
    if (isRetry && cause === openError) return false;
    openError = cause;
    keys = new Map(value?.keys?.map(({ sha256, ...key }) => [sha256, key]));
    issuers = value?.issuers ?? [];
    webhooks = value && (value.webhooks ?? []);
    const errors = faults.map((fault) => ({ file, ...fault }));
    onRead(keys.size, errors);
    changed();
    return cause === undefined;
  });
  return {
    keyFor: (bearer) => keys.get(hashKey(bearer)),
    issuers: () => issuers,
    webhooks: () => webhooks,
    onChange(listener) {
      changed = listener;
    },
    close,
  };
}
