import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../support/service.js";
import { bystander, CALL, count, keepDoing, openClient, QUERY, spread, times, toolCall } from "./load.js";

/** Small, yet slow to decide, so that one client can outrun the service. */
export const HEAVY = {
  ...QUERY,
  set: Object.fromEntries(times(1500, (index) => [`k${(index * 7919) % 1500}`, index])),
};

/** Every eighth sender uses forward auth. */
async function openSenders({ client, jwt }, args) {
  const [call, forwarded] = [{ ...CALL, arguments: args }, toolCall(args)].map((body) =>
    Buffer.from(JSON.stringify(body)),
  );
  const forward = () => client.ask("POST", "/forward-auth/acme/-", forwarded, { authorization: `Bearer ${jwt}` });
  // The mock provider shares this thread, so its keys are fetched before the load starts.
  await forward();
  const outcomes = { decide: {}, forwardAuth: {} };
  const waits = { answers: [], refusals: [] };
  let resumedAt = 0;
  return {
    /** The time before this is not counted in any wait. */
    resumed() {
      resumedAt = performance.now();
    },
    async send(index) {
      const route = index % 8 === 7 ? "forwardAuth" : "decide";
      const started = performance.now();
      const { status, outcome, headers } = await (route === "decide" ? client.decide(call) : forward());
      waits[status === 200 ? "answers" : "refusals"].push(performance.now() - Math.max(started, resumedAt));
      count(outcomes[route], headers?.["retry-after"] ? `${outcome}, retry-after` : outcome);
    },
    counts: () => ({ ...outcomes, answers: spread(waits.answers), refusals: spread(waits.refusals) }),
  };
}

/**
 * The service is suspended while the requests arrive, so that it finds them all waiting, as after a long pause.
 * They come on connections that it has already accepted, or on new ones.
 */
export async function burst(world, size, { connected, args }) {
  const { service, client } = world;
  const { send, resumed, counts } = await openSenders(world, args);
  client.close();
  if (connected) await Promise.all(times(size, () => client.ask("GET", "/healthz")));

  service.child.kill("SIGSTOP");
  const replies = times(size - 1, send);
  const health = client.ask("GET", "/healthz");
  await until(client.allSent);
  resumed();
  service.child.kill("SIGCONT");
  await Promise.all(replies);
  return { ...counts(), health: (await health).outcome, next: (await client.decide(CALL)).outcome };
}

/** Sends one call again and again over a bare socket. Node's HTTP client would be slower than the service's refusals. */
function openSocket(url, call) {
  const { hostname, port } = new URL(url);
  const body = JSON.stringify(call);
  const head =
    "POST /decide HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer key-root\r\ncontent-type: application/json";
  const bytes = Buffer.from(`${head}\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
  const socket = connect(port, hostname).setEncoding("latin1");
  return {
    async send() {
      socket.write(bytes);
      // A reply is small, and is written whole.
      const [reply] = await once(socket, "data");
      return { status: reply.slice(9, 12), retryAfter: /^retry-after: (\d+)/im.exec(reply)?.[1] };
    },
    close: () => socket.destroy(),
  };
}

/**
 * Each connection sends again as soon as it is answered or, if `patient`, after a refusal's `Retry-After`.
 * The health checks come on new connections.
 */
export async function saturate(world, connections, seconds, { patient = false } = {}) {
  const sockets = times(connections, () => openSocket(world.service.url, { ...CALL, arguments: HEAVY }));
  const outcomes = {};
  const waits = { answers: [], refusals: [] };
  const stop = keepDoing(connections, async (index) => {
    const started = performance.now();
    const { status, retryAfter } = await sockets[index].send();
    waits[status === "200" ? "answers" : "refusals"].push(performance.now() - started);
    count(outcomes, retryAfter ? `${status}, retry-after` : status);
    if (patient && retryAfter) await sleep(retryAfter * 1000);
  });
  const prober = openClient(world.service.url, { keepAlive: false });
  const health = bystander(prober, () => prober.ask("GET", "/healthz"));
  await sleep(seconds * 1000);
  const [probes] = await Promise.all([health(), stop()]);
  for (const socket of sockets) socket.close();
  const next = (await world.client.decide(CALL)).outcome;
  return { outcomes, answers: spread(waits.answers), refusals: spread(waits.refusals), health: probes, next };
}
