// The `secrets` detector: tokens with a form of their own, credentials in URLs and commands, keys, and named values.
import { matchEnd } from "../../base/json-text.js";
import { type Detector, eachMatch, type Found, matchAt } from "./detector.js";
import { isPlaceholder, looksGenerated, secretLabels } from "./named-secrets.js";
import { findPrivateKeys } from "./private-keys.js";

const { raw } = String;

/** Each token's prefix and its rest. In the rest, `@` stands for a letter or digit. */
const TOKENS: Record<string, [prefix: string, rest: string]> = {
  "1Password": ["ops_eyJ", raw`[\w+/=-]{100,}`],
  age: ["AGE-SECRET-KEY-1", "@{58}"],
  Airtable: ["pat", raw`@{14}\.[a-f\d]{64}`],
  Alibaba: ["LTAI", "@{16,20}"],
  Atlassian: ["AT[AC]TT3", raw`[\w=-]{60,}`],
  AWS: ["A[KS]IA", raw`[A-Z\d]{16}`],
  "AWS Bedrock": ["ABSK", raw`[A-Za-z\d+/]{100,}=*`],
  Brevo: ["xkeysib-", raw`[\w-]{64,}`],
  "crates.io": ["cio", raw`(?=[a-z]*[A-Z])(?=[A-Za-z]*\d)@{32}`],
  Databricks: ["dapi", raw`[a-f\d]{32}(?:-\d)?`],
  DigitalOcean: ["do[opr]_v1_", "@{64}"],
  Docker: ["dckr_[op]at_", raw`[\w-]{24,}`],
  Doppler: [raw`dp\.(?:pt|st|sa|ct)\.`, raw`[\w.-]{40,}`],
  Figma: ["figd_", raw`[\w-]{36,}`],
  "Fly.io": ["f(?:o1|m2)_", raw`[\w+/=-]{40,}`],
  GitHub: ["gh[pousr]_", raw`@{30,}`],
  "GitHub, fine-grained": ["github_pat_", raw`\w{36,}`],
  GitLab: ["gl(?:pat|ptt|rt|dt|cbt|ft|oas|soat|agent)-", raw`[\w-]{20,}(?:\.\w{2}\.\w{9}|\.\w{9})?`],
  Google: ["AIza", raw`[\w-]{35,}`],
  "Google OAuth": [raw`(?:GOCSPX-|ya29\.)`, raw`(?:c\.)?[\w-]{24,}`],
  Grafana: ["gl(?:c|sa)_", raw`[\w+/=]{32,}`],
  "Groq, Hugging Face, npm, Replicate, Supabase": ["(?:gsk|hf|npm|r8|sbp)_", "@{30,}"],
  JWT: ["eyJ", raw`[\w-]{8,}={0,2}\.[\w=-]{2,}\.[\w+/=-]*(?:\.[\w-]{8,}){0,3}`],
  LangSmith: ["lsv2_(?:pt|sk)_", raw`\w{32,}`],
  Linear: ["lin_(?:api|oauth)_", "@{32,}"],
  Mailgun: ["key-", raw`[a-f\d]{32}`],
  Netlify: ["nfp_", "@{36,}"],
  "New Relic": ["NRAK-", "@{27}"],
  Notion: ["(?:ntn|secret)_", "@{40,}"],
  "OpenAI, Anthropic, OpenRouter": ["sk-", raw`[\w-]{20,}`],
  "Perplexity, xAI, NVIDIA, Tavily": ["(?:pplx|xai|nvapi|tvly)-", raw`[\w-]{32,}`],
  PlanetScale: ["pscale_(?:tkn|pw|oauth)_", raw`[\w=.-]{32,}`],
  Postman: ["PMAK-", raw`[a-f\d-]{59}`],
  Pulumi: ["pul-", raw`[a-f\d]{40}`],
  PyPI: ["pypi-AgE", raw`[\w-]{40,}`],
  RubyGems: ["rubygems_", "@{48}"],
  SendGrid: [raw`SG\.`, raw`[\w-]{16,32}\.[\w-]{30,}`],
  Sentry: ["sntry[su]_", raw`[\w+/=]{40,}`],
  Shopify: ["shp(?:at|ca|pa|ss)_", "@{32,}"],
  Slack: ["x(?:ox[abeprs]|app)-", raw`[A-Za-z\d-]{16,}`],
  Square: ["sq0(?:atp|csp)-", raw`[\w-]{22,}`],
  Stripe: ["(?:[sr]k_(?:live|test|prod)|whsec)_", "@{16,}"],
  Supabase: ["sb_secret_", raw`[\w-]{24,}`],
  Tailscale: ["tskey-", raw`[\w-]{24,}`],
  Twilio: ["SK", raw`[a-f\d]{32}`],
  Vault: [raw`hv[sbr]\.`, raw`[\w-]{24,}`],
};
const FORMS = Object.values(TOKENS).map(([prefix, rest]) => prefix + rest.replaceAll("@", raw`[A-Za-z\d]`));
const PREFIXES = Object.values(TOKENS).map(([prefix]) => prefix);
/** A token starts a word, or follows an escape such as `\n` or `%20`. */
const PREFIX = new RegExp(raw`(?<![A-Za-z\d](?<!\\[nrt]|%[\dA-F]{2}))(?:${PREFIXES.join("|")})`, "g");
const TOKEN = new RegExp(raw`(?:${FORMS.join("|")})(?![A-Za-z\d])`, "y");
const REST_OF_WORD = /[\w-]*/y;
/** These prefixes also begin names, such as the style `sk-fading-circle-container`. */
const AMBIGUOUS = /^(?:sk-|xai-|tskey-|secret_|npm_|hf_)/;
/** It is tried only on a token as short as a name, since it would overflow the stack on one of megabytes. */
const ONLY_WORDS = /^(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,4})(?:[_-](?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14}|\d{1,4}))*$/;
const BLANKED = /(?:[xX]{16}|_[xX]{8,})$/;

function findTokens(text: string, found: Found): void {
  eachMatch(PREFIX, text, ({ index }) => {
    const token = matchAt(TOKEN, text, index)?.[0];
    // Trying again at each prefix inside one long word would take quadratic time.
    PREFIX.lastIndex = token ? index + token.length : Math.max(index + 1, matchEnd(REST_OF_WORD, text, index) - 256);
    if (!token || BLANKED.test(token) || (AMBIGUOUS.test(token) && token.length < 1000 && ONLY_WORDS.test(token)))
      return;
    found(index, index + token.length);
  });
}

function isCredential(value: string): boolean {
  return !isPlaceholder(value) && !/^(?:pass(?:word)?|pwd|passwd|token)$/i.test(value);
}

function isBasicCredential(base64: string): boolean {
  const text = Buffer.from(base64, "base64").toString("latin1");
  return /:./.test(text) && !/[^ -~]/.test(text);
}

/** Secrets that are known by what surrounds them. The secret is the group, which ends the match. */
const IN_CONTEXT: [hint: string, expression: RegExp, test: (value: string) => boolean][] = [
  // A password may hold `@`, so it runs to the last one before the host.
  [
    "://",
    /:\/\/[^\s:/?#"'<>\0]{0,128}:((?!\d+[/?])(?:(?!:\/\/)[^\s"'<>@\0]){1,256}(?:@[^\s"'<>/,@\0]{0,64}){0,3})(?=@[\w[$%{-])/g,
    isCredential,
  ],
  ["://", /:\/\/(\w{20,256})(?=(?::x-oauth-basic|:)?@\w)/g, looksGenerated],
  ["@tcp(", /:([^\s:"'\0]{1,128})(?=@tcp\()/g, isCredential],
  ["jdbc:oracle", /jdbc:oracle:\w{1,8}:\w{1,64}\/([^\s@\0]{1,128})(?=@)/g, isCredential],
  [
    "hooks.slack.com",
    /hooks\.slack\.com\/(?:services|workflows|triggers)\/([\w/]{24,})/g,
    (path) => !BLANKED.test(path),
  ],
  ["/api/webhooks/", /discord(?:app)?\.com\/api\/webhooks\/\d+\/([\w-]{40,})/g, looksGenerated],
  [":AA", /(?<!\d)(\d{8,10}:AA[\w-]{32,34})(?![\w-])/g, looksGenerated],
  ["", /[?&;](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{32,})/g, looksGenerated],
  ["curl ", /\s(?:-u ?|--user[ =])["']?[\w.@-]{1,64}:(?!\d+\s)([^\s"'\0]{3,256})/g, isCredential],
  ["mysql", /\bmysql\w{0,8} (?:(?!mysql )[^\n\0|;&]){0,200}?(?<= )-p["']?([^\s"'\0]{3,128})/g, isCredential],
  ["sshpass ", /sshpass -p ?["']?([^\s"'\0]{3,128})/g, isCredential],
  ["redis-cli ", /redis-cli (?:(?!redis-cli )[^\n\0|;&]){0,200}?(?<= )-a ["']?([^\s"'\0]{3,128})/g, isCredential],
  ["IDENTIFIED ", /IDENTIFIED (?:WITH \w{1,40} )?BY '([^'\n\0]{1,128})(?=')/g, isCredential],
  ["machine ", /login \S{1,128}\s{1,16}password ([^\s\0]{1,256})/g, isCredential],
  ["asic ", /\b[Bb]asic ([A-Za-z\d+/]{8,}={0,2})/g, isBasicCredential],
  // The private members of a JSON Web Key. Within JSON, the punctuation has become NUL.
  [
    "kty",
    /(?<![\w.-])(?:d[pq]?|p|qi?|k|priv)(?:\\{0,8}["']?[ \t]?[:=]|\0)[\0\s"'\\]{0,16}([\w-]{22,})/g,
    (value) => value.length >= 43 || looksGenerated(value),
  ],
  // A private key in base64 again, as in a kubeconfig.
  [
    "LS0tLS1CRUdJTi",
    /(LS0tLS1CRUdJTi[A-Za-z\d+/]{40,}={0,2})/g,
    (base64) => Buffer.from(base64.slice(0, 80), "base64").includes("PRIVATE KEY"),
  ],
];

export const secrets: Detector = {
  find(text, found) {
    findTokens(text, found);
    for (const [hint, expression, test] of IN_CONTEXT) {
      if (!text.includes(hint)) continue;
      eachMatch(expression, text, ({ 1: value = "" }, end) => test(value) && found(end - value.length, end));
    }
    findPrivateKeys(text, found);
  },
  labels: secretLabels,
};
