// MCP servers on loopback: those of the official SDKs, and one whose every reply a test can choose.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { type Handler, listen, nodeHandler } from "../../demo/http.ts";

export interface Seen {
  /** JSON-RPC's, or HTTP's if there is none. */
  method: string;
  path: string;
  headers: Headers;
  message: any;
}

/** Serves `handle`, and records what it is sent. */
export async function serveMcp(
  handle: (request: Request, message: any) => Response | Promise<Response>,
) {
  const seen: Seen[] = [];
  const server = createServer(
    nodeHandler(async (request) => {
      const message: any = await request
        .clone()
        .json()
        .catch(() => undefined);
      const path = new URL(request.url).pathname;
      seen.push({
        method: message?.method ?? request.method,
        path,
        headers: request.headers,
        message,
      });
      return handle(request, message);
    }),
  );
  const origin = await listen(server);
  return {
    origin,
    url: `${origin}/mcp`,
    seen,
    /** The methods since this was last called. */
    drain: (): string[] => seen.splice(0).map(({ method }) => method),
    stop: () => server.close().closeAllConnections(),
  };
}

export const mcpSource = (name: string, url: string, more = ""): string =>
  `\n[sources.${name}]\nmcp = ${JSON.stringify(url)}\n${more}\n`;

/** A 2025 server of the official SDK, with a new instance for each session. */
export function withSessions(
  make: (request: Request) => { connect(transport: any): Promise<void> },
) {
  const sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();
  const handle: Handler = async (request) => {
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response("", { status: 404 });
    const transport: WebStandardStreamableHTTPServerTransport =
      new WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (made) => void sessions.set(made, transport),
      });
    await make(request).connect(transport);
    return transport.handleRequest(request);
  };
  return { handle, sessions };
}

export const tool = (name: string, more: object = {}) => ({
  name,
  inputSchema: { type: "object" },
  ...more,
});
export const READ_ONLY = { annotations: { readOnlyHint: true } };
export const text = (value: string) => ({ content: [{ type: "text", text: value }] });

export const rpcResult = ({ id }: any, result: object): Response =>
  Response.json({ jsonrpc: "2.0", id, result });

/** A body whose pieces arrive one by one. */
export function streamOf(
  type: string,
  pieces: AsyncIterable<string | Uint8Array> | (string | Uint8Array)[],
): Response {
  async function* encoded() {
    for await (const piece of pieces) {
      yield Buffer.from(piece);
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }
  return new Response(ReadableStream.from(encoded()), { headers: { "content-type": type } });
}

export const sse = (message: unknown): string => `data: ${JSON.stringify(message)}\n\n`;

/** The least that a 2026 server does. `call` gives a result, or a whole response. */
export async function modern(
  message: any,
  tools: object[],
  call: (params: any) => object | Promise<object> = ({ name }) => text(name),
): Promise<Response> {
  if (message.method === "server/discover")
    return rpcResult(message, { supportedVersions: ["2026-07-28"] });
  if (message.method === "tools/list") return rpcResult(message, { tools });
  const result = await call(message.params);
  return result instanceof Response ? result : rpcResult(message, result);
}

/** `count` tools whose names and descriptions differ from those of any other `server`. */
export function manyTools(server: number, count: number): object[] {
  const verbs = ["list", "get", "create", "update", "delete", "search", "archive"];
  const nouns =
    "invoice ticket page channel deal build alert dataset contact sprint release note".split(" ");
  return Array.from({ length: count }, (_, index) => {
    const [verb, noun] = [
      verbs[index % verbs.length],
      nouns[(server + Math.floor(index / verbs.length)) % nouns.length],
    ];
    const properties = {
      id: { type: "string", description: `The ${noun}'s id in workspace ${server}.` },
      limit: { type: "integer", description: `How many ${noun}s to ${verb} at most.` },
      state: { enum: ["open", "closed", `stage${index}`] },
    };
    return tool(`${verb}_${noun}_${index}`, {
      description: `${verb} a ${noun} of product${server}. Use this when someone asks about the ${noun}s of their team, case ${index}.`,
      inputSchema: { type: "object", properties, required: ["id"] },
      annotations: { readOnlyHint: ["list", "get", "search"].includes(verb) },
    });
  });
}
