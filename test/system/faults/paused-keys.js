// The public keys are asked for while PostgreSQL is suspended, so that its connections stay open and give no answer.
import { setTimeout as sleep } from "node:timers/promises";
import { CALL, count, spread, withService } from "./load.js";

const PATH = "/.well-known/jwks.json";
const PAUSE_MS = 100;
const WRITE = { ...CALL, arguments: { op: "update", table: "notes", ids: [1] } };

/** Counts the replies that have the keys from before the pause. `write` shows that the database was really away. */
export function pausedKeys(databaseUrl, postgres, seconds) {
  return withService({ env: { SHIELD_DATABASE_URL: databaseUrl } }, async ({ client }) => {
    const before = await client.ask("GET", PATH);
    const outcomes = {};
    const waits = [];
    postgres.freeze();
    try {
      const write = client.decide(WRITE);
      for (const endsAt = Date.now() + seconds * 1000; Date.now() < endsAt; await sleep(PAUSE_MS)) {
        const started = performance.now();
        const { outcome, text } = await client.ask("GET", PATH);
        waits.push(performance.now() - started);
        count(outcomes, `${outcome}, ${text === before.text ? "the same keys" : "other keys"}`);
      }
      return { keys: JSON.parse(before.text).keys.length, outcomes, ...spread(waits), write: (await write).outcome };
    } finally {
      postgres.thaw();
    }
  });
}
