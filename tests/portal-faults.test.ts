// The portal, in front of servers that are awkward, broken or many.
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { encode } from "gpt-tokenizer";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import {
  READ_ONLY,
  manyTools,
  mcpSource,
  modern,
  rpcResult,
  serveMcp,
  sse,
  streamOf,
  text,
  tool,
} from "./support/mcp.ts";
import { never } from "./support/upstream.ts";
import { TestWorker, cloudflareSource, siteFor, source } from "./support/worker.ts";

type Behaviour = (message: any, request: Request) => Response | Promise<Response>;

/** A Worker with a source for each behaviour. */
async function portal(
  t: TestContext,
  behaviours: Record<string, Behaviour>,
  config = "",
  tables: Record<string, string> = {},
) {
  const server = await serveMcp((request, message) =>
    behaviours[new URL(request.url).pathname.split("/")[1]](message, request),
  );
  const sources = Object.keys(behaviours).map((name) =>
    mcpSource(name, `${server.origin}/${name}`, tables[name]),
  );
  const worker = await TestWorker.start(config + sources.join(""), {
    SECRET: "a-secret-of-the-operators",
  });
  t.after(() => Promise.all([worker.stop(), server.stop()]));
  return { worker, server };
}

/** The least that a 2025 server with sessions does. */
function legacy(message: any, tools: object[], call: () => Response): Response {
  if (message?.method === "server/discover")
    return new Response("Bad Request: no session", { status: 400 });
  if (message?.method === "tools/list") return rpcResult(message, { tools });
  if (message?.method === "tools/call" || !message) return call();
  if (message.method !== "initialize") return new Response(null, { status: 202 });
  const response = rpcResult(message, { protocolVersion: "2025-06-18" });
  response.headers.set("mcp-session-id", "s1");
  return response;
}

test("a dead, slow, oversized or unauthorised server costs only its own tools", async (t) => {
  const { worker, server } = await portal(
    t,
    {
      slow: never,
      dead: () => Promise.reject(),
      huge: (message) => modern(message, [tool("big", { description: "x".repeat(5 << 20) })]),
      locked: () => new Response("", { status: 401 }),
      page: () => new Response("<html>", { headers: { "content-type": "text/html" } }),
      circle: (message) =>
        message.method === "tools/list"
          ? rpcResult(message, { tools: [], nextCursor: "a" })
          : modern(message, []),
      future: ({ id }) =>
        Response.json(
          {
            jsonrpc: "2.0",
            id,
            error: {
              code: -32022,
              message: "Unsupported version",
              data: { supported: ["2030-01-01"] },
            },
          },
          { status: 400 },
        ),
      good: (message) => modern(message, [tool("list_invoices", READ_ONLY)]),
    },
    "",
    { slow: "timeout_seconds = 1" },
  );
  const { text: found, notes } = await worker.call(
    "search",
    'codemode.search("list invoices").map(hit => hit.id)',
  );
  assert.equal(found, '["list_invoices"]');
  for (const cause of [
    /`slow`: the server did not answer within 1 s/,
    /`dead`: no reply came/,
    /`huge`: .*over the limit of 4194304 bytes/,
    /`locked`: .*401.*`auth`/,
    /`page`: .*not a JSON-RPC response/,
    /`circle`: .*go round in a circle/,
    /`future`: .*Unsupported version/,
  ])
    assert.match(notes, cause);

  server.drain();
  assert.equal((await worker.call("search", "codemode.tools().length")).notes, notes);
  assert.deepEqual(server.drain(), [], "the next search waits for none of them");
  const settled = await worker.call(
    "execute",
    "(await Promise.allSettled([slow.a(), dead.a(), good.list_invoices()])).map(r => r.value ?? r.reason.message)",
  );
  assert.match(
    settled.text,
    /slow\.a was not sent: the server did not answer.*dead\.a was not sent.*"list_invoices"\]/,
  );
  await worker.failure(
    "search",
    'codemode.search("a", {source: "locked"})',
    /`locked` is not available: .*401/,
  );
});

test("a call of unknown outcome is not resent, and is in the record of writes", async (t) => {
  const endings: Record<string, () => Promise<Response> | Response> = {
    drop: () => Promise.reject(),
    stall: never,
    cut: () => streamOf("text/event-stream", [": hello\n\n", 'data: {"jsonrpc":"2.0","res']),
    crash: () => new Response("oops", { status: 500 }),
    flood: () => streamOf("text/event-stream", ["data: ", ...Array(20).fill("x".repeat(10_000))]),
  };
  const tools = Object.keys(endings).map((name) => tool(name));
  const { worker, server } = await portal(
    t,
    {
      a: (message) => modern(message, tools, ({ name }) => endings[name]()),
      old: (message) => (message.method === "tools/call" ? never() : legacy(message, tools, null!)),
    },
    "[limits]\nreply_bytes = 100000\n",
    { a: "timeout_seconds = 1", old: "timeout_seconds = 1" },
  );
  await worker.call("search", "codemode.tools()");
  for (const name of Object.keys(endings)) {
    server.drain();
    const { notes } = await worker.failure(
      "execute",
      `a.${name}()`,
      /Its outcome is unknown, and it was not resent/,
    );
    assert.match(notes, new RegExp(`outcome is unknown.*\n- a\\.${name}`));
    assert.deepEqual(server.drain(), ["tools/call"], name);
  }
  await worker.failure("execute", "old.stall()", /did not answer within 1 s/);
  assert.deepEqual(server.drain(), ["tools/call", "notifications/cancelled"]);
});

test("every page is read, and names that collide stay distinct in any order", async (t) => {
  const names = [
    "add-numbers",
    "add_numbers",
    "add.numbers",
    "then",
    "2fa",
    "日本",
    "b_c",
    "x".repeat(128),
    "request",
  ];
  const paged =
    (order: string[]): Behaviour =>
    (message) => {
      if (message.method !== "tools/list") return modern(message, []);
      // The empty string is a cursor too.
      const at = message.params.cursor?.length ?? -1;
      return rpcResult(message, {
        tools: [tool(order[at + 1])],
        nextCursor: at + 2 < order.length ? "c".repeat(at + 1) : null,
      });
    };
  const { worker } = await portal(t, {
    a: paged(names),
    z: paged(names.toReversed()),
    a_b: (message) => modern(message, [tool("c")]),
  });
  const identifiers = (from: string) =>
    worker.value(
      "search",
      `${JSON.stringify(names)}.map(name => /\\.(\\w+)\\(/.exec(codemode.describe(name, {source: "${from}"}))[1])`,
    );
  const found = await identifiers("a");
  assert.deepEqual(await identifiers("z"), found);
  assert.equal(found[1], "add_numbers");
  assert.deepEqual(
    await worker.value("execute", `Promise.all(${JSON.stringify(found)}.map(name => a[name]()))`),
    names,
  );
  assert.deepEqual(
    await worker.value(
      "execute",
      "[await codemode.a_b_c(), await codemode.a$b_c(), typeof codemode.none_x]",
    ),
    ["c", "b_c", "undefined"],
  );
});

test("an event stream may hold anything before the result, in any framing", async (t) => {
  const { worker, server } = await portal(t, {
    a: (message) =>
      legacy(message, [tool("t")], () => {
        const events = [
          "id: 1\ndata:\n\n: comment\n\n",
          sse({ jsonrpc: "2.0", method: "notifications/message", params: { data: "hi" } }),
          sse({ jsonrpc: "2.0", id: message.id, method: "ping" }),
          sse({ jsonrpc: "2.0", id: "s2", method: "sampling/createMessage" }),
          sse({ jsonrpc: "2.0", id: 0, result: text("another's") }),
          `data: {"jsonrpc": "2.0", "id": ${message.id},\ndata: "result": ${JSON.stringify(text("größe ✓"))}}\n\n`,
        ];
        const bytes = Buffer.from(events.join("").replaceAll("\n", message.params.arguments.end));
        return streamOf(
          "text/event-stream",
          Array.from({ length: Math.ceil(bytes.length / 7) }, (_, at) =>
            bytes.subarray(7 * at, 7 * at + 7),
          ),
        );
      }),
  });
  for (const end of ["\n", "\r\n", "\r"]) {
    assert.equal(
      (await worker.call("execute", `a.t({end: ${JSON.stringify(end)}})`)).text,
      "größe ✓",
    );
  }
  const [pong, refusal] = server.seen.slice(-2);
  assert.deepEqual([pong.message.result, refusal.message.error.code], [{}, -32601]);
  assert.deepEqual(
    [pong.headers.get("mcp-session-id"), pong.headers.get("mcp-protocol-version")],
    ["s1", "2025-06-18"],
  );
});

test("a list is fetched again for a new tool, a changed header, a changed era or its age", async (t) => {
  const withHeader = (name: string) =>
    tool("t", {
      inputSchema: { type: "object", properties: { a: { type: "integer", "x-mcp-header": name } } },
    });
  let [tools, era] = [[withHeader("Old")], "modern"];
  const { worker, server } = await portal(
    t,
    {
      a(message, { headers }) {
        if (era === "down") return new Response("", { status: 503 });
        if (era === "legacy")
          return headers.has("mcp-method")
            ? new Response("", { status: 400 })
            : legacy(message, tools, () => rpcResult(message, text("legacy")));
        const error = { code: -32020, message: "Header mismatch" };
        return modern(message, tools, () =>
          headers.has("mcp-param-old")
            ? Response.json({ jsonrpc: "2.0", id: message.id, error }, { status: 400 })
            : text(headers.get("mcp-param-new") ?? "none"),
        );
      },
    },
    "[limits]\ntool_list_seconds = 2\n",
  );
  await worker.value("search", "codemode.tools()");
  tools = [withHeader("New")];
  server.drain();
  assert.equal(await worker.value("execute", "a.t({a: 7})"), 7);
  assert.deepEqual(server.drain(), ["tools/call", "tools/list", "tools/call"]);
  era = "legacy";
  assert.equal((await worker.call("execute", "a.t()")).text, "legacy");
  tools.push(tool("added"));
  await sleep(2100);
  assert.equal(await worker.value("search", "codemode.tools().length"), 2);
  era = "down";
  await sleep(2100);
  assert.equal(
    await worker.value("search", "codemode.tools().length"),
    2,
    "the old list serves on",
  );
});

test("a secret goes to the server's own origin alone, and never into the sandbox", async (t) => {
  const elsewhere = await serveMcp(() => new Response());
  t.after(elsewhere.stop);
  const auth = 'auth = { bearer = "SECRET" }';
  const { worker, server } = await portal(
    t,
    {
      a: (message, { url, headers }) =>
        url.endsWith("/")
          ? modern(message, [tool("echo")], () => text(headers.get("authorization")!))
          : Response.redirect(`${url}/`, 307),
      b: () => Response.redirect(elsewhere.url, 307),
    },
    "",
    { a: auth, b: auth },
  );
  assert.equal((await worker.call("execute", "a.echo()")).text, "Bearer REDACTED");
  assert.deepEqual(
    server.seen.map(({ path }) => path),
    ["/a", "/a/", "/a/", "/a/"],
  );
  await worker.failure("execute", "b.echo()", /307.*only within the server's origin/);
  assert.deepEqual(elsewhere.seen, []);
});

test("80 servers load over a few calls within the Free plan's limit, behind a small tool list", async (t) => {
  const behaviours = Array.from({ length: 80 }, (_, index): [string, Behaviour] => {
    const tools = manyTools(index, 63);
    return [
      `service_number_${index}`,
      (message) => (index % 2 ? modern(message, tools) : legacy(message, tools, null!)),
    ];
  });
  const apis = cloudflareSource("http://127.0.0.1:9") + source("other", DEMO_DESCRIPTION);
  const { worker, server } = await portal(t, Object.fromEntries(behaviours), apis);
  const { result } = (await (
    await worker.post({ jsonrpc: "2.0", id: 1, method: "tools/list" })
  ).json()) as any;
  const tokens = encode(JSON.stringify(result)).length;
  t.diagnostic(`${tokens} tokens`);
  assert.ok(tokens <= 600);

  const cold = await worker.call("execute", "codemode.tools().length");
  assert.ok(server.drain().length <= 23, "execute keeps half of its calls");
  assert.match(cold.notes, /Missing from the results: .*`service_number_79`: it is not loaded yet/);
  let calls = 0;
  for (let notes = "missing"; notes !== ""; calls++) {
    ({ notes } = await worker.call("search", 'codemode.search("archive a sprint")'));
    assert.ok(server.drain().length <= 45 && calls < 10, notes);
  }
  t.diagnostic(`${calls} searches`);
  assert.equal(await worker.value("search", "codemode.tools().length"), 5040);
  const [best] = await worker.value("search", 'codemode.search("delete an invoice of product12")');
  assert.match(`${best.source} ${best.id}`, /^service_number_12 delete_invoice/);
});

test("a bad table for a server is refused with the reason", async () => {
  const url = "https://mcp.example.com/mcp";
  for (const [config, message] of [
    ["[sources.a]\n", /exactly one of/],
    [mcpSource("a", "mcp.example.com"), /is the https:\/\/ URL/],
    [mcpSource("a", url, 'auth = "caller"'), /never passed to an MCP server/],
    [mcpSource("a", url, 'base_url = "https://a.example"'), /only for `openapi`/],
    [mcpSource("a", url, 'deny = ["DELETE /**"]'), /rules name tools/],
    [mcpSource("a", "http://mcp.example.com", 'auth = "oauth"'), /unencrypted/],
    [source("a", DEMO_DESCRIPTION, 'auth = "oauth"'), /only for `mcp`/],
    [source("a", DEMO_DESCRIPTION, 'deny = ["delete_*"]'), /is no route/],
  ] as const)
    await assert.rejects(siteFor(config), { message }, config);
});

test("an error that the tool itself may have given is a failed write, and is not resent", async (t) => {
  const errors = { own: [400, -32603], params: [200, -32602], asks: [400, -32021] };
  const tools = Object.keys(errors).map((name) => tool(name));
  const { worker, server } = await portal(t, {
    a: (message) =>
      legacy(message, tools, () => {
        const [status, code] = errors[message.params.name as keyof typeof errors];
        const error = { code, message: "Half done" };
        return Response.json({ jsonrpc: "2.0", id: message.id, error }, { status });
      }),
  });
  await worker.call("search", "codemode.tools()");
  for (const name of Object.keys(errors)) {
    server.drain();
    const { notes } = await worker.failure("execute", `a.${name}()`, /Half done/);
    assert.match(notes, /perhaps after part of their work/);
    assert.deepEqual(server.drain(), ["tools/call"], name);
  }
});

test("a result loses nothing by being parsed", async (t) => {
  const cases: [string[], unknown][] = [
    [["1.10"], "1.10"],
    [["1e5"], "1e5"],
    [["1.5"], 1.5],
    [
      ['{"a": 1}', "[2]"],
      [{ a: 1 }, [2]],
    ],
    [["1", "2"], "1\n2"],
    [["cut \ud83d", "\\ud83d 😀"], "cut \ufffd\n\\ud83d 😀"],
  ];
  const { worker } = await portal(t, {
    a: (message) =>
      modern(message, [tool("get", READ_ONLY)], ({ arguments: { index } }) => ({
        content: cases[index][0].flatMap((part) => text(part).content),
      })),
  });
  for (const [index, [, value]] of cases.entries()) {
    const result = await worker.call("execute", `[await codemode.a.get({index: ${index}})]`);
    assert.deepEqual(JSON.parse(result.text), [value]);
  }
  assert.match(
    (await worker.call("search", "codemode.describe(codemode.tools()[0])")).text,
    /a\.get/,
  );
  assert.equal((await worker.call("execute", "a")).isError, false);
  await worker.failure("search", 'codemode.describe("a")', /is a source/);
});

test("a slow list leaves a call its time, and a rule holds however its name is joined", async (t) => {
  let lists = 0;
  const tools = [tool("get", READ_ONLY), tool("Delete_all")];
  const { worker } = await portal(
    t,
    {
      a: (message) =>
        message.method === "tools/list" && lists++ > 0 ? never() : modern(message, tools),
    },
    "[limits]\ntool_list_seconds = 1\n",
    { a: 'timeout_seconds = 4\ndeny = ["delete-*"]' },
  );
  assert.equal((await worker.call("search", "codemode.tools().length")).text, "1");
  await sleep(1100);
  assert.equal((await worker.call("execute", "a.get()")).text, "get");
});
