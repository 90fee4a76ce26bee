// Serves the console of a policy file's background service, which has no port of its own, by passing requests on to it.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { type Command, InvalidArgumentError } from "commander";
import { type ProblemCode, toProblem } from "../api/problems.js";
import { OperatorKey } from "../auth/operator-key.js";
import { faultText, messageOf, ShieldError } from "../base/errors.js";
import { readAtMost } from "../base/files.js";
import { MAX_BODY_BYTES } from "../base/strict-json.js";
import { isLoopback, printable } from "../base/text.js";
import { LocalConnection } from "../enforce/connection.js";
import { badInput, print } from "./output.js";

const HOST = "127.0.0.1";
const MAX_PORT = 65_535;

function readPort(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= MAX_PORT) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from 0 to ${MAX_PORT}.`);
}

/** The browser gets a key of this command's own, which outlives the service's and ends with the command. */
async function answer(
  service: LocalConnection,
  key: OperatorKey,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method, url = "/", headers } = request;
  if (!isLoopback((headers.host ?? "").replace(/:\d*$/, ""))) {
    throw new ShieldError<ProblemCode>("bad_host", "The console answers only loopback `Host` names");
  }
  const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
  if (method === "POST" && url === "/console/sign-in") {
    const redeemed = key.redeem(bearer);
    if (!redeemed) throw new ShieldError("unauthorized", "This link has been used; the terminal shows the next one");
    response.writeHead(200, { "content-type": "application/json", "cache-control": "no-store" });
    return void response.end(JSON.stringify({ key: redeemed }));
  }
  const isSignedIn = key.matches(bearer);
  if (!isSignedIn && method !== "GET") throw new ShieldError("unauthorized", "Sign in with the link in the terminal");
  const body = await readAtMost(request, isSignedIn ? MAX_BODY_BYTES : 0);
  if (!body) throw new ShieldError("body_too_large", "The body is over the limit");
  const reply = await service.send(url, isSignedIn ? "operatorKey" : undefined, { method, headers, body });
  await pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.headers));
}

function refuse(response: ServerResponse, thrown: unknown): void {
  if (response.headersSent) return void response.destroy();
  const problem = toProblem(
    thrown instanceof ShieldError ? thrown : new ShieldError("internal_error", messageOf(thrown)),
  );
  response.writeHead(problem.status, { "content-type": "application/problem+json" }).end(JSON.stringify(problem));
}

async function serveConsole({ policy, port }: { policy: string; port: number }): Promise<void> {
  const service = await LocalConnection.to(policy, process.env);
  const { faults, warnings } = await service.status();
  for (const line of [...faults.map(faultText), ...warnings]) process.stderr.write(`${printable(line)}\n`);
  const key = new OperatorKey();
  const server = createServer((request, response) => {
    answer(service, key, request, response).catch((thrown: unknown) => refuse(response, thrown));
  });
  await once(server.listen(port, HOST), "listening").catch((error: unknown) => {
    throw badInput(`Cannot listen: ${messageOf(error)}`);
  });
  const stopped = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  print(`The service's files are in ${printable(service.place.folder)}`);
  const url = `http://${HOST}:${(server.address() as AddressInfo).port}`;
  key.offerSignIn(url, (link) => print(`Sign in to the console: ${link}`));
  await stopped;
  server.close().closeAllConnections();
}

export function addConsole(program: Command): void {
  program
    .command("console")
    .description("serve the approvals and the audit of a hook or proxy that has --policy")
    .requiredOption("--policy <file>", "the policy file that the hook or the proxy was given")
    .option("--port <port>", "the port on loopback; by default a free one", readPort, 0)
    .action(serveConsole);
}
