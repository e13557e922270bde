// A thin client on one kept-alive connection, so that the client's own cost stays small.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { KEY } from "../tests/support/worker.ts";

export function clientOf(mcp: URL, token = KEY) {
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  const usual = {
    authorization: `Bearer ${token}`,
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  };

  /** A POST if it has a body. */
  async function send(
    path: string | URL,
    body?: object,
    headers: Record<string, string> = {},
  ): Promise<Buffer> {
    const sent = request(new URL(path, mcp), {
      agent,
      method: body ? "POST" : "GET",
      headers: { ...usual, ...headers },
    });
    const [response] = await once(sent.end(body && JSON.stringify(body)), "response");
    const bytes = await buffer(response);
    if (response.statusCode >= 400) throw new Error(`${bytes}`);
    return bytes;
  }

  async function rpc(method: string, params?: object, query = ""): Promise<any> {
    const { result, error } = JSON.parse(
      `${await send(`${mcp}${query}`, { jsonrpc: "2.0", id: 1, method, params })}`,
    );
    if (error || result.isError) throw new Error(error?.message ?? result.content[0].text);
    return result;
  }

  const call = async (name: string, code: string): Promise<string> =>
    (await rpc("tools/call", { name, arguments: { code } })).content[0].text;
  return { send, rpc, call, authorization: usual.authorization };
}
