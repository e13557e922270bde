// What the conformance suite leaves out: malformed messages, sizes, batches and origins.
import assert from "node:assert/strict";
import { test } from "node:test";
import { KEY, withMock } from "./support/worker.ts";

const { worker, upstream } = await withMock({
  config: '[access]\norigins = ["https://app.example.com"]',
});

const request = (method: string, params?: object, id: unknown = 1) => ({
  jsonrpc: "2.0",
  id,
  method,
  params,
});

async function answer(body: unknown, headers?: Record<string, string>) {
  const response = await worker.post(body, headers);
  return { status: response.status, ...(await response.json()) };
}

test("a malformed message gets an error that names the fault", async () => {
  const cases: [unknown, number, number, RegExp][] = [
    ['{"jsonrpc":', 400, -32700, /not JSON.*line 1/],
    ["", 400, -32700, /not JSON/],
    ["[".repeat(1e6), 400, -32700, /not JSON/],
    ["7", 400, -32600, /must be an object/],
    [[], 400, -32600, /from 1 to 20/],
    [{ id: 1, method: "ping" }, 400, -32600, /jsonrpc/],
    [{ jsonrpc: "2.0", id: 1 }, 400, -32600, /`method`/],
    [request("ping", undefined, null), 400, -32600, /`id`/],
    [request("ping", undefined, 1.5), 400, -32600, /`id`/],
    [request("tools/call", []), 400, -32602, /`params`/],
    [request("tools/call", { name: "other" }), 200, -32602, /`search` and `execute`/],
    [request("tools/list", { cursor: "2" }), 200, -32602, /cursor/],
    [request("resources/list"), 200, -32601, /resources\/list/],
  ];
  for (const [body, status, code, message] of cases) {
    const { error, ...rest } = await answer(body);
    assert.deepEqual([rest.status, error.code], [status, code], JSON.stringify(body).slice(0, 80));
    assert.match(error.message, message);
  }
  assert.equal((await answer({ jsonrpc: "1.0", id: "mine", method: "ping" })).id, "mine");
});

test("bad arguments are a tool error, which a model can correct", async () => {
  const cases: [unknown, RegExp][] = [
    [undefined, /missing field `code`/],
    [{ code: 1 }, /expected a string/],
    [{ code: " " }, /empty/],
    [{ code: "1", accountId: "a" }, /unknown field `accountId`.*`account_id`/],
    [{ code: "1", account_id: "../user" }, /account's id/],
  ];
  for (const [args, message] of cases) {
    const { result } = await answer(request("tools/call", { name: "execute", arguments: args }));
    assert.equal(result.isError, true);
    assert.match(result.content[0].text, message);
  }
});

test("an oversized program or body names the limit", async () => {
  await worker.failure("search", `1${" ".repeat(1 << 20)}`, /Program size limit of 1048576 bytes/);
  const huge = JSON.stringify(
    request("tools/call", { name: "search", arguments: { code: " ".repeat(3e6) } }),
  );
  const streamed = {
    method: "POST",
    headers: { authorization: `Bearer ${KEY}` },
    body: new Blob([huge]).stream(),
    duplex: "half",
  };
  for (const response of [
    await worker.post(huge),
    await fetch(worker.mcp, streamed as RequestInit),
  ]) {
    assert.equal(response.status, 413);
    assert.match((await response.json()).error.message, /limit is 2162688 bytes/);
  }
  assert.equal(await worker.value("search", `/*${"x".repeat(1e6)}*/ 7`), 7);
});

test("`initialize` agrees on each 2025 revision, and offers the newest for any other", async () => {
  for (const [asked, agreed] of [
    ["2025-03-26"],
    ["2025-06-18"],
    ["2025-11-25"],
    ["2024-11-05", "2025-11-25"],
  ]) {
    const response = await worker.post(request("initialize", { protocolVersion: asked }));
    assert.equal(response.headers.get("mcp-session-id"), null);
    assert.equal((await response.json()).result.protocolVersion, agreed ?? asked);
  }
  assert.equal(
    (await answer(request("ping"), { "mcp-protocol-version": "2024-11-05" })).status,
    400,
  );
});

test("notifications and responses get 202", async () => {
  const notification = { jsonrpc: "2.0", method: "notifications/initialized" };
  for (const body of [notification, { jsonrpc: "2.0", id: 1, result: {} }, [notification]]) {
    const response = await worker.post(body);
    assert.deepEqual([response.status, await response.text()], [202, ""]);
  }
});

test("only 2025-03-26 has batches", async () => {
  const batch = [
    request("ping", {}, "a"),
    { jsonrpc: "2.0", method: "x" },
    request("tools/call", { name: "search", arguments: { code: "2" } }, "b"),
    5,
  ];
  const replies = await (await worker.post(batch)).json();
  assert.deepEqual(
    replies.map((reply: any) => reply.id ?? reply.error.code),
    ["a", "b", -32600],
  );
  assert.equal(replies[1].result.content[0].text, "2");
  assert.equal((await answer(batch, { "mcp-protocol-version": "2025-06-18" })).status, 400);
});

test("the programs of a batch share one allowance of upstream calls", async () => {
  const code = "for (let i = 0; i < 30; i++) await cloudflare.request({ path: '/user' })";
  const call = (id: number) => request("tools/call", { name: "execute", arguments: { code } }, id);
  const replies = await (await worker.post([call(1), call(2)])).json();
  assert.deepEqual(
    [replies.map((reply: any) => reply.result.isError), upstream.received.length],
    [[false, true], 45],
  );
});

test("GET and DELETE get 405 at once", async () => {
  for (const method of ["GET", "DELETE"]) {
    const response = await fetch(worker.mcp, { method, headers: { accept: "text/event-stream" } });
    assert.deepEqual([response.status, response.headers.get("allow")], [405, "POST, OPTIONS"]);
  }
});

test("only listed and local pages may call from a browser", async () => {
  assert.equal(
    (await worker.post(request("ping"), { origin: "https://other.example" })).status,
    403,
  );
  for (const origin of ["https://app.example.com", "http://localhost:6274"]) {
    const preflight = await fetch(worker.mcp, {
      method: "OPTIONS",
      headers: { origin, "access-control-request-headers": "authorization" },
    });
    assert.equal(preflight.headers.get("access-control-allow-headers"), "authorization");
    const response = await worker.post(request("ping"), { origin });
    assert.deepEqual(
      [response.status, response.headers.get("access-control-allow-origin")],
      [200, origin],
    );
  }
});
