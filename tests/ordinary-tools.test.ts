// `/mcp?codemode=false`, and the agent loop of the examples.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { type TestContext, after, test } from "node:test";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { DEMO_USER } from "../demo/api.ts";
import { ROOT } from "../scripts/lib/process.js";
import { manyTools, mcpSource, modern, serveMcp } from "./support/mcp.ts";
import { ZONE, startUpstream } from "./support/upstream.ts";
import { KEY, OPERATOR_TOKEN, TestWorker, cloudflareSource } from "./support/worker.ts";

const IMAGE = {
  content: [{ type: "image", data: "Yg==", mimeType: "image/png" }],
  structuredContent: { a: 1 },
};
const server = await serveMcp((_, message) => modern(message, manyTools(0, 450), () => IMAGE));
const upstream = await startUpstream({ [OPERATOR_TOKEN]: DEMO_USER });
const worker = await TestWorker.start(
  cloudflareSource(upstream.origin) +
    mcpSource("dead", "http://127.0.0.1:9/mcp") +
    mcpSource("crm", server.url),
);
after(() => Promise.all([worker.stop(), upstream.stop(), server.stop()]));

async function clientOf(
  t: TestContext,
  query: string,
  mode: "legacy" | "auto" = "auto",
): Promise<Client> {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { authorization: `Bearer ${KEY}` } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(query, worker.mcp), { requestInit }),
  );
  t.after(() => client.close());
  return client;
}

for (const mode of ["legacy", "auto"] as const) {
  test(`the official client lists and calls one tool for each operation (${mode})`, async (t) => {
    const client = await clientOf(t, "?codemode=false", mode);
    const { tools } = await client.listTools();
    const operations = await worker.value(
      "search",
      "Object.values(spec.paths).flatMap(Object.keys).length",
    );
    assert.equal(new Set(tools.map(({ name }) => name)).size, 450 + operations);
    assert.equal(tools.length, 450 + operations);

    const create = tools.find(({ description }) =>
      description!.startsWith("POST /zones/{zone_id}/dns_records\n"),
    )!;
    assert.deepEqual(
      [create.inputSchema.required, create.annotations],
      [["path", "body"], { readOnlyHint: false }],
    );
    const args = { path: { zone_id: ZONE }, body: { type: "A", name: mode, content: "192.0.2.1" } };
    const made: any = await client.callTool({ name: create.name, arguments: args });
    assert.equal(JSON.parse(made.content[0].text).result.content, "192.0.2.1");
    assert.equal(
      (await client.callTool({ name: create.name, arguments: { path: {} } })).isError,
      true,
    );

    const { content, structuredContent } = await client.callTool({
      name: "crm_get_invoice_1",
      arguments: { id: "a" },
    });
    assert.deepEqual({ content, structuredContent }, IMAGE);
    await assert.rejects(client.callTool({ name: "execute", arguments: {} }), { code: -32602 });
  });
}

test("a page is bounded, says which source is missing, and a read-only connection sees only reads", async (t) => {
  const list = async (params: object) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list", params });
    return (
      await fetch(`${worker.mcp}?codemode=false`, {
        method: "POST",
        body,
        headers: { authorization: `Bearer ${KEY}` },
      })
    ).json() as any;
  };
  const { result } = await list({});
  assert.deepEqual(
    [result.tools.length, Object.keys(result._meta["codemode/missing"])],
    [200, ["dead"]],
  );
  assert.equal((await list({ cursor: "nonsense" })).error.code, -32602);

  const client = await clientOf(t, "?codemode=false&readonly");
  assert.ok((await client.listTools()).tools.every(({ annotations }) => annotations!.readOnlyHint));
  assert.equal(
    (await client.callTool({ name: "crm_delete_invoice_4", arguments: { id: "a" } })).isError,
    true,
  );
});

test("the example agent answers from what the tools return", async () => {
  const programs = [
    ["search", 'codemode.search("list zones", {source: "cloudflare"})[0].id'],
    ["execute", '(await cloudflare.paginate({path: "/zones"})).map(z => z.name)'],
  ];
  upstream.on("/chat", async (request) => {
    const { messages, tools } = (await request.json()) as any;
    assert.deepEqual(
      tools.map((offered: any) => offered.function.name),
      ["search", "execute"],
    );
    const results = messages
      .filter(({ role }: any) => role === "tool")
      .map(({ content }: any) => content);
    const [name, code] = programs[results.length] ?? [];
    const tool_calls = name && [
      { id: name, type: "function", function: { name, arguments: JSON.stringify({ code }) } },
    ];
    return Response.json({
      choices: [{ message: { role: "assistant", content: results.join(" "), tool_calls } }],
    });
  });
  const env = {
    ...process.env,
    MCP_URL: worker.mcp.href,
    MCP_TOKEN: KEY,
    CHAT_URL: `${upstream.origin}/chat`,
  };
  const { stdout } = await promisify(execFile)(
    "node",
    [join(ROOT, "examples", "agent-loop", "agent.ts"), "Which zones?"],
    { env },
  );
  assert.equal(stdout, 'GET /zones ["example.com","example.org"]\n');
});
