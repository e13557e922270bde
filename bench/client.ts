// A thin MCP client on one kept-alive connection, so that the client's own cost stays small.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { KEY } from "../tests/support/worker.ts";

export function toolCaller(mcp: URL) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });

  async function send(url: URL, message?: object, token = KEY): Promise<string> {
    const method = message ? "POST" : "GET";
    const sent = request(url, {
      agent,
      method,
      headers: message && { authorization: `Bearer ${token}` },
    });
    const [response] = await once(
      sent.end(message && JSON.stringify({ jsonrpc: "2.0", id: 1, ...message })),
      "response",
    );
    const body = await text(response);
    if (response.statusCode !== 200) throw new Error(body);
    return body;
  }

  return {
    health: async (): Promise<void> => void (await send(new URL("/health", mcp))),
    list: async (): Promise<void> => void (await send(mcp, { method: "tools/list" })),
    async call(name: string, code: string, token?: string): Promise<void> {
      const { result } = JSON.parse(
        await send(mcp, { method: "tools/call", params: { name, arguments: { code } } }, token),
      );
      if (result.isError) throw new Error(result.content[0].text);
    },
  };
}
