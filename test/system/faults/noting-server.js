// An MCP server that notes each call in a file before it answers: `node noting-server.js FILE [PORT]`. With a port it
// speaks HTTP, and otherwise stdio. It never answers the tool `hang`.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const [file, port] = process.argv.slice(2);
const note = (entry) => appendFileSync(file, `${JSON.stringify(entry)}\n`);

function answer(line, send) {
  const { id, params } = JSON.parse(line);
  note({ tool: params.name, call: params.arguments.call });
  if (params.name === "hang") return;
  send(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text: "done" }] } }));
}

if (port) {
  createServer(async (request, response) => {
    response.setHeader("content-type", "application/json");
    answer(await text(request), (reply) => response.end(reply));
  }).listen(Number(port), "127.0.0.1", () => note({ pids: [process.pid] }));
} else {
  // Real servers start programs of their own, which the proxy must not leave behind.
  const helper = spawn("sleep", ["600"], { stdio: "ignore" });
  note({ pids: [process.pid, helper.pid] });
  createInterface(process.stdin).on("line", (line) => answer(line, console.log));
}
