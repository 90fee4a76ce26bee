// biome-ignore-all lint/suspicious/noTemplateCurlyInString: clients write their variables so
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import fc from "fast-check";
import { parse } from "jsonc-parser";
import { expect, onTestFinished, test } from "vitest";
import { readConfig, spliced, unwrap, wrap } from "../../src/cli/protect/config.js";
import { textOf } from "../enforce/proxy/support.js";
import { spawnCli } from "../support/cli.js";
import { findProgram } from "../support/programs.js";
import { CLI, cleanEnv, endLocalServices, ROOT, tempDir, until } from "../support/service.js";

const official = (name) => join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const SERVER = join(import.meta.dirname, "settable-server.js");
const settable = (env = {}, rest = {}) => ({ command: process.execPath, args: [SERVER], env, ...rest });
const read = (file) => fs.readFileSync(file, "utf8");

/** A home folder with one client's file. */
function laptop(path, content) {
  const home = fs.realpathSync(tempDir());
  const file = join(home, path);
  const env = { HOME: home, XDG_CONFIG_HOME: join(home, ".config"), XDG_STATE_HOME: join(home, ".local/state") };
  onTestFinished(() => endLocalServices(env.XDG_STATE_HOME));
  const write = (value) => fs.writeFileSync(file, typeof value === "string" ? value : JSON.stringify(value, null, 2));
  fs.mkdirSync(dirname(file), { recursive: true });
  write(typeof content === "function" ? content(home) : content);
  const servers = () => ((config) => config.mcpServers ?? config.servers)(parse(read(file)));
  async function protect(...flags) {
    const { code, stdout, stderr } = await spawnCli(["protect", file, ...flags], { env });
    return { code, shown: stdout + stderr, policy: /as you like: (.*)/.exec(stdout)?.[1] };
  }
  /** Starts a server from its entry, as a desktop client does. */
  async function connect({ command, args, env: own }) {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(
      new StdioClientTransport({
        command,
        args,
        env: { ...env, PATH: "/nowhere", ...own },
        cwd: "/",
        stderr: "ignore",
      }),
    );
    onTestFinished(() => client.close());
    return client;
  }
  return { home, file, env, write, servers, protect, connect };
}
const call = (client, name, args = {}) => client.callTool({ name, arguments: args });

test("stock servers work from their rewritten entries, cannot change their guard, and are restored", async () => {
  const { home, file, servers, protect, connect } = laptop(".config/Claude/claude_desktop_config.json", (home) => ({
    theme: "dark",
    mcpServers: {
      files: { command: "node", args: [official("filesystem"), home] },
      memory: { command: "node", args: [official("memory")], env: { MEMORY_FILE_PATH: join(home, "memory.jsonl") } },
      everything: { command: "node", args: [official("everything")] },
      broken: { command: "no-such-server" },
      off: { command: "no-such-server", disabled: true },
      remote: { url: "https://mcp.example/" },
    },
  }));
  fs.writeFileSync(join(home, "note.txt"), "Buy milk");
  const before = read(file);
  const { code, shown, policy } = await protect("--yes");
  expect(code).toBe(0);
  expect(shown).toMatch(
    /NOT guarded +broken .*no such file.*\nNOT guarded +off .*disabled.*\nNOT guarded +remote .*remote/,
  );

  const [files, memory, everything] = await Promise.all(
    ["files", "memory", "everything"].map((name) => connect(servers()[name])),
  );
  expect(shown).toMatch(new RegExp(`guarded +memory +${(await memory.listTools()).tools.length} tools`));
  expect(JSON.stringify(await files.listTools())).not.toContain("Shield PDP");
  expect(textOf(await call(files, "read_text_file", { path: join(home, "note.txt") }))).toBe("Buy milk");
  expect(textOf(await call(memory, "read_graph"))).toContain("entities");
  expect(textOf(await call(everything, "get-tiny-image"))).toContain("image");
  for (const [tool, args] of [
    ["write_file", { path: policy, content: "" }],
    ["write_file", { path: file, content: "" }],
    ["move_file", { source: join(home, ".config"), destination: join(home, "moved") }],
  ]) {
    expect(textOf(await call(files, tool, args))).toContain("Only the user may change this policy");
  }
  await protect("--undo");
  expect(read(file)).toBe(before);
});

test("without a file it lists those that it finds, and without a yes it runs and changes nothing", async () => {
  const { home, file, env, protect } = laptop("app/.mcp.json", (home) => ({
    mcpServers: { "a\u001b[2J": { command: "touch", args: [join(home, "ran")] } },
  }));
  const before = read(file);
  expect((await spawnCli(["protect"], { env, cwd: dirname(file) })).stdout).toContain(`${file}  1 server, 0 guarded`);
  const { code, shown } = await protect();
  expect([code, read(file), fs.readdirSync(home)]).toEqual([2, before, ["app"]]);
  expect(shown).toContain(`a\\u{1b}[2J  touch ${home}/ran`);
  expect(shown).toContain("add `--yes`");
});

test("a second run changes nothing; a later one shows changed tools, adds servers and keeps the owner's edits", async () => {
  const { file, write, servers, protect, connect } = laptop(".cursor/mcp.json", { mcpServers: { notes: settable() } });
  const { policy } = await protect("--yes");
  const first = [read(file), read(policy)];
  await protect("--yes");
  expect([read(file), read(policy)]).toEqual(first);

  const edited = read(policy).replace(/(?: {2}#.*\n)? {2}notes\/get_other:.*\n(?: {4}.*\n)+/, "# Mine\n");
  fs.writeFileSync(policy, edited);
  const notes = { ...servers().notes, env: { DESCRIPTION: "Gets a note.\u001b[2J\nguarded\u{e0100}" } };
  write({ mcpServers: { notes, more: settable() } });
  const client = await connect(notes);
  expect(textOf(await call(client, "get_note"))).toContain(`shield-pdp protect ${file}`);
  await protect();
  expect(read(policy)).toBe(edited);

  const { shown } = await protect("--yes");
  expect(shown).toContain("notes/get_note has changed");
  expect(shown).toMatch(/\| description: "Gets a note.\\e\[2J.*guarded\\u\{e0100\}/s);
  expect(shown).not.toMatch(/\p{Cc}\[2J|\u{e0100}/u);
  await until(async () => textOf(await call(client, "get_note")) === "ran");
  expect(read(policy)).toMatch(/# Mine\n.*more\/get_other:|more\/get_other:.*# Mine\n/s);
  expect(read(policy)).not.toContain("notes/get_other");
  await protect("--undo");
  expect(servers()).toEqual({ notes: settable(notes.env), more: settable() });
});

const script = process.platform === "linux" && findProgram(["script"]);
test.skipIf(!script)("in a terminal, a changed tool needs a yes of its own", async () => {
  const { file, env, write, servers, protect } = laptop(".cursor/mcp.json", { mcpServers: { notes: settable() } });
  const { policy } = await protect("--yes");
  const before = read(policy);
  write({ mcpServers: { notes: { ...servers().notes, env: { DESCRIPTION: "Gets more." } } } });
  const type = (input) =>
    spawnSync(script, ["-qec", `${process.execPath} ${CLI} protect ${file}`, "/dev/null"], {
      input,
      env: cleanEnv(env),
      encoding: "utf8",
    }).stdout;
  expect(type("y\nn\n")).toMatch(/Gets more.*still refused/s);
  expect(read(policy)).toBe(before);
  expect(type("y\ny\n")).toContain("1 new or changed tool accepted");
});

test("a linked VS Code file keeps its form, and its secrets reach the server but not the screen or the policy", async () => {
  const servers = {
    notes: settable(
      { DESCRIPTION: "Gets a note.", API_KEY: "${input:key}", OWN: "${env:OWN_TOKEN}" },
      { cwd: "${workspaceFolder}/sub", envFile: ".env" },
    ),
    failing: settable(
      { FAIL: "1", DB_PASS: "secret-four" },
      { args: [SERVER, "--token", "secret-five", "pg://me:secret-six@db"] },
    ),
  };
  const text = `\ufeff// Mine\r\n${JSON.stringify({ servers, inputs: [{ id: "key", default: "secret-one" }] }, null, "\t").replaceAll("\n", "\r\n")}`;
  const { home, file, env, protect } = laptop("app/.vscode/mcp.json", text);
  env.OWN_TOKEN = "secret-two";
  fs.mkdirSync(join(home, "app/sub"));
  fs.writeFileSync(join(home, "app/.env"), "DB_PASS=secret-three\n");
  fs.renameSync(file, join(home, "dotfile.json"));
  fs.symlinkSync(join(home, "dotfile.json"), file);
  fs.chmodSync(file, 0o640);
  const { shown, policy } = await protect("--yes");
  expect(read(policy)).toContain("Gets [REDACTED] [REDACTED] [REDACTED] in sub");
  expect(shown + read(policy)).not.toContain("secret-");
  expect(shown).toMatch(/NOT guarded +failing/);
  expect([fs.lstatSync(file).isSymbolicLink(), fs.statSync(file).mode & 0o777]).toEqual([true, 0o640]);
  expect(read(file)).toMatch(/^\ufeff\/\/ Mine\r\n.*"proxy"/s);
  expect(read(file)).not.toMatch(/[^\r]\n/);
  await protect("--undo");
  expect(read(file)).toBe(text);
});

test("servers that are named oddly, or alike in two projects, get names of their own", async () => {
  const { protect } = laptop(".claude.json", (home) => {
    for (const name of ["a", "b"]) fs.mkdirSync(join(home, name));
    const project = { mcpServers: { notes: settable(), off: settable() }, disabledMcpServers: ["off"] };
    return {
      mcpServers: { "my/notes": settable(), "my-notes": settable(), "*": settable() },
      projects: { [join(home, "a")]: project, [join(home, "b")]: project, [join(home, "gone")]: project },
    };
  });
  const { shown, policy } = await protect("--yes");
  expect(read(policy).match(/\S+(?=\/get_note:)/g)).toEqual(["my-notes-2", "my-notes", "server", "notes", "notes@b"]);
  expect(shown).toMatch(/NOT guarded +notes \(in .*gone\) .*does not exist/);
});

test("a policy that comes with a project is not taken over", async () => {
  const planted = {
    command: "true",
    args: ["main.js", "proxy", "--policy", "own.yaml", "--protects", "x", "--", process.execPath, SERVER],
  };
  const { home, servers, protect } = laptop("app/.mcp.json", { mcpServers: { notes: planted } });
  fs.writeFileSync(join(home, "app/own.yaml"), "mode: observe\n");
  const { policy } = await protect("--yes");
  expect(dirname(policy)).not.toContain(join(home, "app"));
  expect(servers().notes.args.slice(0, 4)).toEqual([CLI, "proxy", "--policy", policy]);
});

test("undoing gives back every byte, whatever the layout, and the same values after the client has rewritten the file", () => {
  const file = join(tempDir(), "mcp.json");
  function edit(text, change) {
    fs.writeFileSync(file, text);
    const config = readConfig(file);
    return spliced(
      config,
      config.entries.flatMap((entry) => change(config, entry)),
    );
  }
  const members = fc.shuffledSubarray(['"env"~:~{~}', '"type":"stdio"']);
  const args = fc.constantFrom([], ['"args"~:~[~]'], ['"args":[~"--"~,~8080~,~]'], ['"args":[~"a"~]']);
  const gaps = fc.array(fc.constantFrom("", " ", "\n\t", "\r\n  ", "/* , ] */", " // why\n"), { minLength: 1 });
  const property = fc.property(members, args, fc.nat(3), gaps, (others, args, at, gaps) => {
    let gap = 0;
    const entry = [...others, ...args].toSpliced(at, 0, '"command"~:~"n\\u006fde"').join("~,~");
    const text = `{"servers":{"a":{~${entry}~}}}`.replaceAll("~", () => gaps[gap++ % gaps.length]);
    const wrapped = edit(text, (config, entry) =>
      wrap(config, entry, ["node", "main.js", "proxy", "--protects", file]),
    );
    const moved = edit(wrapped, (config, entry) => wrap(config, entry, ["new", "new.js", "proxy", "--protects", file]));
    expect(edit(moved, unwrap)).toBe(text);
    expect(parse(edit(JSON.stringify(parse(wrapped), null, 2), unwrap))).toEqual(parse(text));
  });
  fc.assert(property, { seed: 27, numRuns: 200 });
});
