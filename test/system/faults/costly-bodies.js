// One tenant sends bodies of up to 4 MiB that are costly to parse, while another tenant's small calls are timed.
import { COSTLY } from "./bad-input.js";
import { besideSmallCalls, CHEAP_POLICY } from "./isolation.js";
import { times, withService } from "./load.js";

const read = { effect: "read", sensitivity: "low", count: 1 };
const NOISY_POLICY = {
  tools: { records: read, asks: read },
  rules: [{ id: "ask", match: { tool: "asks", not_after: { tool: "asks" } }, decision: "approval_required" }],
};
const CALLER = '"tenant":"acme","subject":"u"';

const row = (id) => ({ id, name: `n${id}`, email: `u${id}@example.com`, age: 30, ok: true, city: "Paris" });
const members = (length) => times(length, (index) => `"k${index}":0`).join();

/** Each shape of arguments goes to `/decide`. The slowest to parse then goes by every other way in. */
function requests() {
  const rows = JSON.stringify({ rows: times(35_000, row) });
  // Each of these objects has a pair of keys that no other has.
  const shapes = `{"set":[${times(160_000, (index) => `{"a${index % 400}":0,"b${Math.floor(index / 400)}":0}`)}]}`;
  const keys = members(99_000);
  const decide = (args, more = "") => ["/decide", `{${CALLER},"tool":"records","arguments":${args}${more}}`];
  const inTask = `${CALLER},"task_id":"t","tool":"asks","arguments":${shapes}`;
  const action = (args) => `"action":{"name":"tools/call","properties":{"arguments":${args}}}`;
  const entities =
    '"subject":{"type":"user","id":"u"},"resource":{"type":"tool","id":"records"},"context":{"tenant":"acme"}';
  const batch = times(100, () => `{${action(`{${members(3500)}}`)}}`);
  const toolCall = `"method":"tools/call","params":{"name":"records","arguments":${shapes}}`;
  return {
    rows: decide(rows),
    rowsInText: decide(JSON.stringify(rows)),
    shapes: decide(shapes),
    mostKeysAllowed: decide(`{"set":[${times(3, () => `{${keys}}`)}]}`),
    mostValuesAllowed: decide(`{"set":${COSTLY.strings()}}`),
    escapes: decide(`{"set":${COSTLY.escapes()}}`),
    tooManyKeys: decide(`{"set":${COSTLY.keys()}}`),
    tooManyValues: decide(`{"set":${COSTLY.nesting()}}`),
    unknownFields: decide("{}", `,${keys}`),
    context: decide("{}", `,"context":${shapes}`),
    approvalInTask: ["/decide", `{${inTask},"call_id":"c"}`],
    verify: ["/verify", `{${inTask},"token":"a.b.c"}`],
    remember: ["/remember", `{${inTask},"result":1}`],
    authzenText: ["/access/v1/evaluation", `{${entities},${action(JSON.stringify(shapes))}}`],
    authzenBatch: ["/access/v1/evaluations", `{${entities},"evaluations":[${batch}]}`],
    forwardAuth: ["/forward-auth/acme/-", `{"jsonrpc":"2.0","id":1,${toolCall}}`],
  };
}

export function costlyBodies() {
  // The bodies are made first, so that making them is not counted as a wait.
  const bodies = Object.entries(requests()).map(([name, [path, text]]) => [name, path, Buffer.from(text)]);
  return withService({ policies: { "acme.json": NOISY_POLICY, "quiet.json": CHEAP_POLICY } }, (world) => {
    const headersFor = (path) => (path.startsWith("/forward-auth") ? { authorization: `Bearer ${world.jwt}` } : {});
    const cases = bodies.map(([name, path, body]) => [
      name,
      () => world.client.ask("POST", path, body, headersFor(path)),
    ]);
    return besideSmallCalls(world, Object.fromEntries(cases));
  });
}
