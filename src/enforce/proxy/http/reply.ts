// The reply to a client, and the server-sent events in which MCP streams its messages.

import type { ServerResponse } from "node:http";
import { createParser } from "eventsource-parser";
import { ShieldError } from "../../../base/errors.js";
import { drained } from "../../../base/files.js";
import { MAX_MESSAGE_BYTES, TOO_LARGE } from "../messages.js";
import type { Headers } from "./headers.js";

export const EVENT_STREAM = "text/event-stream";
const KEEP_ALIVE_MS = 15_000;

/** An event, a comment that keeps the stream alive, or how long a client should wait before it resumes. */
interface StreamPart {
  comment?: string;
  retry?: number;
  event?: string | undefined;
  id?: string | undefined;
  /** It holds no line break when it is written. */
  data?: string;
}

function partText({ comment, retry, event, id, data }: StreamPart): string {
  const lines = Object.entries({ "": comment, retry, event, id, data }).filter(([, value]) => value !== undefined);
  return `${lines.map(([field, value]) => `${field}: ${value}\n`).join("")}\n`;
}

/** The parts that each chunk completes. It reads only as fast as they are taken, and throws on an event that is too large. */
export async function* streamParts(body: AsyncIterable<Uint8Array>): AsyncGenerator<StreamPart[]> {
  const parts: StreamPart[] = [];
  const decoder = new TextDecoder();
  const parser = createParser({
    maxBufferSize: MAX_MESSAGE_BYTES,
    onEvent: (event) => parts.push(event),
    onComment: (comment) => parts.push({ comment }),
    onRetry: (retry) => parts.push({ retry }),
    onError({ type }) {
      if (type === "max-buffer-size-exceeded")
        throw new ShieldError("body_too_large", `The server's response ${TOO_LARGE}`);
    },
  });
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield parts.splice(0);
  }
}

/** The reply to one HTTP request. It is a single body, unless something has to be sent before the end. */
export class Reply {
  readonly #response: ServerResponse;
  /** These are used if nothing has been sent yet. */
  status = 200;
  headers: Headers = {};

  constructor(response: ServerResponse) {
    this.#response = response;
  }

  get isOpen(): boolean {
    return !this.#response.writableEnded && !this.#response.destroyed;
  }

  /** Calls the listener once the reply has ended, or the client has gone. */
  onClose(listener: () => void): void {
    if (this.#response.destroyed) listener();
    else this.#response.once("close", listener);
  }

  startStream(): void {
    if (this.#response.headersSent) return;
    // The last header stops nginx from buffering the stream.
    const stream = {
      "content-type": EVENT_STREAM,
      "cache-control": "no-store, no-transform",
      "x-accel-buffering": "no",
    };
    this.#response.writeHead(200, { ...this.headers, ...stream }).flushHeaders();
  }

  send(part: StreamPart): void {
    if (!this.isOpen) return;
    this.startStream();
    this.#response.write(partText(part));
  }

  /** Leaves the stream open. Clients and gateways would drop one that stays silent. */
  keepAlive(): void {
    const timer = setInterval(() => this.send({ comment: "keepalive" }), KEEP_ALIVE_MS).unref();
    this.onClose(() => clearInterval(timer));
  }

  drained(): Promise<void> | undefined {
    return drained(this.#response);
  }

  /** Ends the reply with a message, or with none. */
  end(message?: string): void {
    if (!this.isOpen) return;
    if (this.#response.headersSent) this.#response.end(message && partText({ event: "message", data: message }));
    else this.endWith(message, message && { "content-type": "application/json" });
  }

  /** Ends the reply with a body that is passed on as it is. A stream has no place for one. */
  endWith(body: string | Buffer | undefined, headers?: Headers | ""): void {
    if (this.#response.headersSent) this.#response.end();
    else this.#response.writeHead(this.status, { ...this.headers, "cache-control": "no-store", ...headers }).end(body);
  }
}
