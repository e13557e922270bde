// A fetch-style handler on Node's HTTP server.
import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

export type Handler = (request: Request) => Promise<Response>;

/** A handler that throws drops the connection. */
export function nodeHandler(handle: Handler) {
  return async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    try {
      const body = await buffer(incoming);
      const request = new Request(`http://${incoming.headers.host}${incoming.url}`, {
        method: incoming.method,
        headers: incoming.headers as Record<string, string>,
        body: body.length > 0 ? body : undefined,
      });
      const response = await handle(request);
      outgoing.statusCode = response.status;
      outgoing.setHeaders(response.headers);
      if (/event-stream|ndjson/.test(response.headers.get("content-type") ?? "")) {
        outgoing.flushHeaders();
        await pipeline(response.body ?? [], outgoing);
      } else {
        outgoing.end(Buffer.from(await response.arrayBuffer()));
      }
    } catch {
      outgoing.destroy();
    }
  };
}

/** Listens on a free loopback port, and returns the origin. */
export async function listen(server: Server): Promise<string> {
  // Closing an idle connection can race with the client's next request on it.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
