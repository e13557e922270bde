// The demo API as a mock: it records what it is sent, and a test can take over any route.
import { createServer } from "node:http";
import { DEMO_ACCOUNT, type Holder, demoApi } from "../../demo/api.ts";
import { type Handler, listen, nodeHandler } from "../../demo/http.ts";

export const ZONE = "20e00000000000000000000000000001";

/** A person on the demo's account. */
export const holder = (id: string): Holder => ({
  tokenId: id,
  user: { id, email: `${id}@example.com` },
  accounts: [DEMO_ACCOUNT],
});

export interface Received {
  method: string;
  /** With its query, and without `/client/v4`. */
  path: string;
  headers: Headers;
  body: Buffer;
}

export async function startUpstream(holders: Record<string, Holder>) {
  const demo = demoApi(holders);
  const received: Received[] = [];
  const overrides = new Map<string, Handler>();
  const server = createServer(
    nodeHandler(async (request) => {
      const path = request.url.replace(/^http:\/\/[^/]+(\/client\/v4)?/, "");
      const body = Buffer.from(await request.clone().arrayBuffer());
      received.push({ method: request.method, path, headers: request.headers, body });
      return (overrides.get(path.split("?")[0]) ?? demo)(request);
    }),
  );
  return {
    origin: await listen(server),
    received,
    demo,
    /** Takes over a path, for every method. A handler that throws drops the connection. */
    on(
      path: string,
      handle: (request: Request, query: URLSearchParams) => Response | Promise<Response>,
    ) {
      overrides.set(path, async (request) => handle(request, new URL(request.url).searchParams));
    },
    reset() {
      received.length = 0;
      overrides.clear();
    },
    stop() {
      server.close().closeAllConnections();
    },
  };
}

export type Upstream = Awaited<ReturnType<typeof startUpstream>>;

export const never = (): Promise<Response> => new Promise(() => {});
