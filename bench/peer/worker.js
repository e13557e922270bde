// The peer: `@cloudflare/codemode` as an MCP server, in two set-ups.
import { DynamicWorkerExecutor } from "@cloudflare/codemode";
import { openApiMcpServer } from "@cloudflare/codemode/mcp";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { WorkerEntrypoint } from "cloudflare:workers";
import { z } from "zod";
import description from "./description.txt";
import inlined from "./inlined.txt";

/** @typedef {{ LOADER: any, API: string, TOKEN: string }} Env */

// Both are held in memory, where Cloudflare's own server reads its copy from storage.
const spec = JSON.parse(description);
const SPEC_MODULE = `export default ${inlined}`;
const CLIENT_MODULE = `export default {
  async request({ method, path, body }) {
    const response = await fetch("https://api.invalid" + path, { method, body: JSON.stringify(body) });
    return response.json();
  },
}`;

/** @type {(env: Env, path: string, init: RequestInit) => Promise<Response>} */
const callApi = (env, path, init) =>
  fetch(env.API + path, { ...init, headers: { authorization: `Bearer ${env.TOKEN}` } });

/** Adds the credential outside the sandbox, and passes the reply on unread. */
export class Outbound extends WorkerEntrypoint {
  /** @param {Request} request */
  fetch({ url, method, body }) {
    return callApi(this.env, url.slice(new URL(url).origin.length), { method, body });
  }
}

/** @param {Env} env */
const shipped = (env) =>
  openApiMcpServer({
    spec,
    executor: new DynamicWorkerExecutor({ loader: env.LOADER }),
    request: async ({ method, path }) => (await callApi(env, path, { method })).json(),
  });

/**
 * As Cloudflare's server works: the inlined spec is an object literal for `search`, and absent for `execute`.
 * @param {Env} env
 * @param {any} globalOutbound
 */
function fastest(env, globalOutbound) {
  const server = new McpServer({ name: "peer", version: "1" });
  for (const [tool, name, module] of [
    ["search", "spec", SPEC_MODULE],
    ["execute", "cloudflare", CLIENT_MODULE],
  ]) {
    server.registerTool(tool, { inputSchema: { code: z.string() } }, async ({ code }) => {
      const executor = new DynamicWorkerExecutor({
        loader: env.LOADER,
        modules: { "global.js": module },
        globalOutbound,
      });
      const { result, error } = await executor.execute(
        `async () => { const ${name} = (await import("./global.js")).default; return (${code})() }`,
        [],
      );
      return {
        content: [{ type: "text", text: error ?? JSON.stringify(result) }],
        isError: error !== undefined,
      };
    });
  }
  return server;
}

export default {
  /** @type {(request: Request, env: Env, context: any) => Promise<Response>} */
  async fetch(request, env, context) {
    const server = request.url.endsWith("/shipped")
      ? shipped(env)
      : fastest(env, context.exports.Outbound({}));
    const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
    await server.connect(transport);
    return transport.handleRequest(request);
  },
};
