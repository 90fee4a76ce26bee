// A running service, reached through the client.
import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { ShieldError } from "../base/errors.js";
import { ShieldClient } from "../client/client.js";
import type { ClientOptions, Exchange } from "../client/transport.js";
import type { Connection } from "./connection.js";

/** Uses Node's own client, since undici takes longer to load than Node takes to start. */
const exchange: Exchange = async (url, { method, headers, body, signal }) => {
  // An `import` of these modules would also load Node's own copy of undici.
  const { request } = process.getBuiltinModule(
    url.startsWith("https:") ? "node:https" : "node:http",
  ) as typeof import("node:http");
  const given = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method, headers: given, signal }, resolve).on("error", reject).end(body);
  });
  return { status: reply.statusCode ?? 0, headers: reply.headers, text: await text(reply) };
};

/** Makes a client from what was typed for a command, and throws if the URL or `SHIELD_KEY` cannot be right. */
export function clientFor(options: ClientOptions): ShieldClient {
  if (/[^!-~]/.test(options.key ?? ""))
    throw new ShieldError("invalid_setting", "`SHIELD_KEY` holds a character that no key has");
  try {
    return new ShieldClient(options);
  } catch {
    const message = "The service's URL must start with http:// or https://, and hold no user name, password or query";
    throw new ShieldError("invalid_setting", message);
  }
}

/** The tenant that the key is for. */
async function tenantOf(client: ShieldClient): Promise<string> {
  const { tenant } = await client.whoami();
  if (tenant !== "*") return tenant;
  throw new ShieldError("invalid_setting", "Give `--tenant`, or a `SHIELD_KEY` that is for one tenant");
}

/** With a tenant it sends no request, so the service may be away at the start. */
export async function openRemote(
  url: string,
  key: string | undefined,
  tenant: string | undefined,
): Promise<Connection> {
  const service = clientFor({ url, key, exchange });
  return { service, tenant: tenant ?? (await tenantOf(service)), close: async () => {} };
}
