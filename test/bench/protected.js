// What the proxy adds when a stock client reads a file of source code from the stock filesystem server, under the
// unedited draft of `protect`. Each figure is the median with the proxy less the median without, taken in turns.
// Usage: npm run build && node test/bench/protected.js
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CLI, cleanEnv, ROOT, tempDir, writeDocument } from "../support/service.js";
import { median } from "./peers/load.js";

const CALLS = 500;
const SERVER = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const SOURCE = readFileSync(join(ROOT, "node_modules/commander/lib/command.js"), "utf8").repeat(2);

const [own, folder] = [tempDir(), realpathSync(tempDir())];
const [config, env] = [join(own, "mcp.json"), cleanEnv({ XDG_CONFIG_HOME: own })];
const plain = { command: process.execPath, args: [SERVER, folder] };
writeDocument(config, { mcpServers: { files: plain } });
execFileSync(process.execPath, [CLI, "protect", config, "--yes"], { env, stdio: "pipe" });

const clients = [];
for (const server of [plain, JSON.parse(readFileSync(config, "utf8")).mcpServers.files]) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport({ ...server, env, stderr: "ignore" }));
  await client.listTools();
  clients.push(client);
}

const rows = {};
// The first pass warms both up, and the second replaces its figures.
for (const kilobytes of [1, 10, 100, 1, 10, 100]) {
  const path = join(folder, "source.js");
  writeFileSync(path, SOURCE.slice(0, kilobytes * 1000));
  const times = [[], []];
  for (let call = 0; call < 2 * CALLS; call++) {
    const started = performance.now();
    const { content } = await clients[call % 2].callTool({ name: "read_text_file", arguments: { path } });
    times[call % 2].push(performance.now() - started);
    assert.ok(content[0].text.length > kilobytes * 900);
  }
  const [without, guarded] = times.map(median);
  rows[`${kilobytes} kB`] = { "plain (ms)": without.toFixed(2), "added (ms)": (guarded - without).toFixed(2) };
}
await Promise.all(clients.map((client) => client.close()));
for (const made of [own, folder]) rmSync(made, { recursive: true });
console.table(rows);
