// What consent allows, and how a client is told to ask for more.
import assert from "node:assert/strict";
import { test } from "node:test";
import { DEMO_USER } from "../demo/api.ts";
import { ok } from "../demo/envelope.ts";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { Visitor, connect } from "./support/oauth.ts";
import { KEY, withMock } from "./support/worker.ts";

const READER = "cfut_reader";
const { worker, upstream } = await withMock({
  config: '[access]\nallow = ["user:demo@example.com"]',
  source: `auth = { bearer = "API_TOKEN" }
allow_read = ["user:demo@example.com"]
reads = ["POST /indexes/*/query"]
writes = ["GET /jobs/{id}/run"]

[sources.other]
openapi = ${JSON.stringify(DEMO_DESCRIPTION)}
base_url = "http://127.0.0.1:9"`,
  holders: { [READER]: DEMO_USER },
});

const send = (method: string, path: string, more = "") =>
  `await cloudflare.request({ method: "${method}", path: "${path}", ${more} })`;
const WRITE = send("DELETE", "/thing");

async function execute(token: string, code: string, query = "") {
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "execute", arguments: { code } },
  });
  const response = await fetch(`${worker.mcp}${query}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body,
  });
  const { result, error } = await response.json();
  return {
    status: response.status,
    challenge: response.headers.get("www-authenticate"),
    result,
    text: error?.message ?? result.content[0].text,
  };
}

test("the page offers read by default, even when write is asked for", async () => {
  const { page } = await new Visitor(worker).authorize({
    scope: "cloudflare:write other:read unknown",
  });
  assert.deepEqual(page.body.match(/value="\w+"(?= checked)/g), ['value="read"', 'value="read"']);
  assert.equal(page.body.match(/>asks to write</g)!.length, 1);
});

test("a source that the client leaves out of its scope starts at none", async () => {
  const { page } = await new Visitor(worker).authorize({ scope: "other:read" });
  assert.deepEqual(page.body.match(/value="\w+"(?= checked)/g), ['value="none"', 'value="read"']);
});

test("read means what only reads, whatever its method is", async () => {
  const { access_token } = await connect(worker);
  for (const [method, path, more, isRead] of [
    ["GET", "/a", "", true],
    ["HEAD", "/a", "", true],
    ["POST", "/graphql", "body: { query: '{ a }', variables: {} }", true],
    ["POST", "/accounts/a/analytics_engine/sql", "body: 'SELECT 1'", true],
    ["POST", "/zones/a/logs/explorer/query/sql", "body: 'SELECT 1'", true],
    ["POST", "/indexes/a/query", "", true],
    ["POST", "/indexes/a%2Fdelete%2Fb/query", "", false],
    ["POST", "/graphql", "body: { query: 'mutation { a }' }", false],
    ["GET", "/accounts/a/pages/projects/b/upload-token", "", false],
    ["GET", "/accounts/a/cfd_tunnel/b/token", "", false],
    ["HEAD", "/Jobs/1/%72un", "", false],
    ["GET", "/a", "headers: { 'X-HTTP-Method-Override': 'DELETE' }", false],
    ["POST", "/indexes/a/query", "query: { _method: 'DELETE' }", false],
    ["GET", "/a", "headers: { X_HTTP_Method_Override: 'DELETE' }", false],
    ["GET", "/graphql", "query: { query: 'mutation { a }' }", false],
    ["PUT", "/a", "", false],
  ] as const) {
    upstream.reset();
    upstream.on(path, () => ok(1));
    const { status } = await execute(access_token, send(method, path, more));
    assert.deepEqual(
      [status, upstream.received.length],
      isRead ? [200, 1] : [403, 0],
      `${method} ${path} ${more}`,
    );
  }
});

test("a write under a read grant gets a 403 that names all the scopes, and consent is asked again", async () => {
  upstream.on("/thing", () => ok(1));
  const read = await connect(worker, { "access.other": "read" });
  const { status, challenge, text } = await execute(read.access_token, WRITE);
  assert.equal(status, 403);
  assert.match(text, /needs the scope cloudflare:write/);
  const [, scope] = /^Bearer error="insufficient_scope".*scope="(.+?)", resource_metadata=/.exec(
    challenge!,
  )!;
  assert.equal(scope, "cloudflare:read other:read cloudflare:write");
  const write = await connect(
    worker,
    { "access.cloudflare": "write" },
    { client_id: read.client_id, scope },
  );
  assert.equal((await execute(write.access_token, WRITE)).result.isError, false);
  assert.equal((await execute(read.access_token, WRITE)).status, 403);
});

test("ChatGPT and Codex get the challenge in the result", async () => {
  const redirect_uri = "https://chatgpt.com/connector_platform_oauth_redirect";
  const { client_id } = (await new Visitor(worker).register({ redirect_uris: [redirect_uri] }))
    .json;
  const { status, result, text } = await execute(
    (await connect(worker, {}, { client_id, redirect_uri })).access_token,
    WRITE,
  );
  assert.deepEqual([status, result.isError], [200, true]);
  assert.match(
    result._meta["mcp/www_authenticate"][0],
    /insufficient_scope.*scope="cloudflare:read cloudflare:write"/,
  );
  assert.match(text, /cloudflare:write/);
});

test("there is no step-up once something is written, or if the program coped", async () => {
  upstream.on("/thing", () => ok(1));
  const { access_token } = await connect(worker, { "access.cloudflare": "write" });
  const other = 'await other.request({ path: "/a" })';
  assert.equal((await execute(access_token, other)).status, 403);
  const late = await execute(access_token, `${WRITE}; ${other}`);
  assert.deepEqual([late.status, late.result.isError, late.result._meta], [200, true, undefined]);
  assert.match(late.text, /needs the scope other:read/);
  assert.equal((await execute(access_token, `${other}.catch(() => "coped")`)).text, "coped");
  await worker.failure("search", "codemode.spec('other')", /No such source is open/, {
    token: access_token,
  });
});

test("consent cannot widen what the configuration allows", async () => {
  const { access_token, scope } = await connect(worker, {
    api_token: READER,
    "access.cloudflare": "write",
  });
  assert.equal(scope, "cloudflare:read");
  const { status, text } = await execute(access_token, WRITE);
  assert.equal(status, 200);
  assert.match(text, /may only read/);
});

test("?readonly narrows any connection, and marks `execute` read-only", async () => {
  const { access_token } = await connect(worker, { "access.cloudflare": "write" });
  for (const token of [KEY, access_token]) {
    const { status, text } = await execute(token, WRITE, "?readonly");
    assert.deepEqual([status, /\?readonly/.test(text), upstream.received], [200, true, []]);
  }
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  const list = await fetch(`${worker.mcp}?readonly`, {
    method: "POST",
    headers: { authorization: `Bearer ${KEY}` },
    body,
  });
  assert.deepEqual(
    (await list.json()).result.tools.map((tool: any) => tool.annotations.readOnlyHint),
    [true, true],
  );
  assert.equal(
    (
      await connect(
        worker,
        { "access.cloudflare": "write" },
        { resource: `${worker.mcp}?readonly` },
      )
    ).scope,
    "cloudflare:read",
  );
});
