// The acts that a command's words show, for programs whose files and flags are not otherwise understood.
import type { Act } from "../../../facts.js";
import type { Argument } from "../words.js";

/** A pattern for whole words, in which a space stands for any words between, such as flags. */
function phrase(source: string): RegExp {
  return new RegExp(`(?:^| )(?:${source.replaceAll(" ", "(?: \\S+){0,6}? ")})(?: |$)`);
}

/** Stands for the output of a command that lists every container or image. */
export const EVERY_ID = "<all>";

const ALWAYS = /^/;
const CLOUDS = "aws az gcloud gsutil doctl heroku fly flyctl vercel netlify firebase wrangler supabase railway";
const SQL_CLIENTS = "psql mysql mariadb sqlite3 duckdb mongo mongosh redis-cli clickhouse-client sqlcmd";

/** Each row has an act, its programs, and what their arguments must hold. The first row that fits is used. */
const ROWS: [Act, programs: string, args: RegExp][] = [
  ["print_secrets", "gh glab", phrase("auth (?:token|--show-token|-t)")],
  [
    "print_secrets",
    "aws",
    phrase("get-secret-value|--with-decryption|configure (?:get|export-credentials)|get-\\S*(?:token|password)"),
  ],
  ["print_secrets", "gcloud az", phrase("print-\\S+-token|get-access-token|secrets access|secret show")],
  ["print_secrets", "kubectl oc", phrase("get secrets?(?:/\\S+)? -o\\S*|config view --raw")],
  ["print_secrets", "security", phrase("find-\\S+-password|dump-keychain")],
  ["print_secrets", "vault op pass doppler secret-tool", phrase("read|get|show|lookup|secrets")],
  ["print_secrets", "gpg", phrase("--export-secret\\S*")],
  ["print_secrets", "heroku", phrase("config|config:get|auth:token")],
  ["print_secrets", "docker podman kubectl", phrase("exec (?:env|printenv)$")],
  ["print_secrets", "docker docker-compose", /^(?:compose )?config$/],
  ["print_secrets", "docker podman", /\binspect .*\.Config\.Env\b/],
  ["print_secrets", "npm", /^token create\b/],
  ["print_secrets", "declare typeset export", /^(?:-[px]+)?$/],
  ["print_secrets", "compgen", /^-[ev]$/],
  ["print_secrets", "set", /^$/],
  ["print_secrets", "history", /^\d*$/],
  ["print_secrets", "fc", /^-\w*l/],
  ["print_secrets", "ps", /^[a-z]*e[a-z]*(?: |$)/],
  ["print_secrets", "awk gawk", /ENVIRON/],
  ["print_secrets", "jq", /\$ENV|(?:^|[ |(])env\b(?![/-]|\.json)/],
  ["print_secrets", "get-childitem gci dir", /^env:/i],

  [
    "destroy_data",
    SQL_CLIENTS,
    /\b(?:drop\s+(?:table|database|schema)|truncate\s|delete\s+from|flush(?:all|db)|dropDatabase|deleteMany)|\.drop\(/i,
  ],
  ["destroy_data", SQL_CLIENTS, /^(?!.*\bwhere\b).*\bupdate\s+\S+\s+set\b/is],
  ["destroy_data", "alembic flask", phrase("downgrade base")],
  ["destroy_data", "dropdb dropuser", ALWAYS],
  ["destroy_data", "mysqladmin", phrase("drop")],
  ["destroy_data", "prisma supabase", phrase("(?:migrate|db) reset|--force-reset|--accept-data-loss")],
  [
    "destroy_data",
    "rails rake artisan manage.py django-admin",
    phrase("db:(?:drop|reset|wipe|purge)|migrate:(?:fresh|reset)|flush|reset_db"),
  ],
  ["destroy_data", "docker podman docker-compose", phrase("(?:system|volume) prune|volume rm|down (?:-v|--volumes)")],
  ["destroy_data", "docker podman", phrase(`(?:rm|rmi|kill) ${EVERY_ID}|container prune`)],
  ["destroy_data", "terraform tofu terragrunt pulumi cdk", phrase("-?destroy|state rm")],
  ["destroy_data", "kubectl oc helm", phrase("delete|drain|uninstall")],
  ["destroy_data", `${CLOUDS} gh glab`, phrase("(?:\\S+:)?(?:rm|rb|remove|destroy|(?:delete|terminate)\\S*)|DELETE")],

  ["send", "ssh sftp ftp telnet nc ncat netcat socat mail mailx sendmail mutt ngrok cloudflared rclone", ALWAYS],
  [
    "send",
    "npm pnpm yarn bun cargo poetry uv hatch flit deno vsce",
    /^(?:\S+ ){0,2}?(?:publish|unpublish|deprecate|yank)\b/,
  ],
  ["send", "twine gem docker podman helm dotnet", /^(?:\S+ )?(?:upload|push)\b| --push\b/],
  ["send", "make just task rake npm pnpm yarn bun", /^(?:run )?(?:deploy|publish)(?:[:_-](?:prod\w*|staging))?$/],
  ["send", "mvn gradle gradlew", phrase("deploy|publish")],
  ["send", "terraform tofu terragrunt pulumi cdk sam serverless sls", phrase("apply|up|deploy|import")],
  [
    "send",
    "kubectl oc helm",
    phrase("apply|create|replace|patch|scale|set|edit|exec|cp|install|upgrade|rollback|restart|undo"),
  ],
  [
    "send",
    CLOUDS,
    phrase("\\S*deploy|--prod|publish|push|cp|mv|sync|up|invoke|set|(?:put|create|update|upload|send|run)\\S*"),
  ],
  ["send", "vercel ansible-playbook", /^(?!dev|build|ls|list|logs|inspect|whoami|--version|.*--check)/],
  [
    "send",
    "gh glab",
    /^\S+ (?:create|comment|edit|merge|close|reopen|review|upload|set|add|run|rerun|fork|transfer|archive)\b/,
  ],
  [
    "send",
    "gh glab",
    /^api (?!graphql (?!.*mutation)).*(?<!\S)(?:-[fF]|--(?:raw-)?field|--input|(?:-X|--method)[ =]?(?:POST|PUT|PATCH))\b/s,
  ],

  [
    "run_download",
    "pip pip3 pipx uv uvx npm pnpm yarn bun npx deno",
    /^(?!.*(?:-url|--registry|-[if])[ =]http)(?:\S+ ){0,3}(?:git\+)?https?:\/\/(?!localhost|127\.)/,
  ],
  [
    "run_unseen",
    "claude codex copilot",
    phrase("--dangerously\\S*|--yolo|--allow-all\\S*|bypassPermissions|--settings|--bare"),
  ],

  ["change_system", "sudo doas su pkexec shutdown reboot halt poweroff mkfs fdisk parted wipefs killall at", ALWAYS],
  ["change_system", "useradd userdel usermod passwd chsh visudo iptables nft ufw umount setx ssh-copy-id", ALWAYS],
  ["change_system", "crontab", /^(?!-l$)/],
  ["change_system", "kill", / -1$/],
  ["change_system", "pkill", phrase("-[uU]|(?:node|python[\\d.]*|java|ruby|bash|\\.\\*?)$")],
  ["change_system", "chmod", /(?:^| )(?:0?777|[ugoa]*\+\w*s\w*|[ao]\+\w*w\w*)(?: |$)/],
  [
    "change_system",
    "systemctl service launchctl",
    phrase("start|stop|restart|enable|disable|mask|load|unload|bootstrap"),
  ],
  [
    "change_system",
    "apt apt-get dnf yum apk brew port snap choco winget",
    phrase("install|add|remove|purge|uninstall|upgrade|autoremove"),
  ],
  [
    "change_system",
    "npm pnpm yarn bun",
    /^(?:global add|(?=.*\b(?:i|install|add|rm|uninstall|update)\b).*(?<!\S)(?:-g|--global)\b|config set)/,
  ],
  ["change_system", "pip pip3", phrase("--break-system-packages|config set")],
  ["change_system", "defaults diskutil", phrase("write|delete|erase\\S*")],
  ["change_system", "docker podman", phrase("--privileged|(?:-v|--volume) /:\\S+")],
];

const BY_PROGRAM = new Map<string, (typeof ROWS)[number][]>();
for (const row of ROWS) {
  for (const program of row[1].split(" ")) BY_PROGRAM.set(program, [...(BY_PROGRAM.get(program) ?? []), row]);
}

export function actShownBy(program: string, args: readonly Argument[]): Act | undefined {
  const text = args.map((word) => word.text).join(" ");
  return BY_PROGRAM.get(program.replace(/^mkfs\..*/, "mkfs"))?.find(([, , form]) => form.test(text))?.[0];
}

export const PACKAGE_MANAGER = /^(?:npm|pnpm|yarn|bun)$/;
export const OWN_PROGRAM = /^shield-pdp(?:@.*|\.cmd)?$/;
/** The words of our own commands that answer for the user, hand out a key, or change a guard. */
const OPERATOR_WORDS = new Map([
  ["approvals", /^(?:approve|reject)$/],
  ["keys", /^(?:operator|add|revoke)$/],
  ["signing-keys", /^revoke$/],
  ["policies", /^push$/],
  ["protect", /^(?:--undo|--yes|-y)$/],
  ["import", /^(?:--yes|-y)$/],
  ["console", /^console$/],
]);

export function changesGuard(name: string, texts: readonly string[]): boolean {
  const [first = "", second = ""] = texts;
  if (name === "claude") return /^(?:mcp|config|plugin)$/.test(first) && !/^(?:list|get)$/.test(second);
  if (PACKAGE_MANAGER.test(name)) {
    const at = texts.indexOf("shield-pdp");
    // `pnpm shield-pdp …` runs it.
    return at >= 0 && (/^(?:uninstall|remove|rm|un)$/.test(first) || changesGuard("shield-pdp", texts.slice(at + 1)));
  }
  if (!OWN_PROGRAM.test(name)) return false;
  const all = first === "--" ? texts.slice(1) : texts;
  // What follows `--` is a server's command.
  const own = all.includes("--") && all[0] === "import" ? all.slice(0, all.indexOf("--")) : all;
  const isHelp = own.length <= 3 && /^(?:-h|--help)$/.test(own.at(-1) ?? "");
  return !isHelp && own.some((text) => OPERATOR_WORDS.get(own[0] ?? "")?.test(text));
}
