// Each way of giving a source a credential.
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import { startUpstream } from "./support/upstream.ts";
import { KEY, TestWorker, descriptionFile, source } from "./support/worker.ts";

const [upstream, elsewhere] = [await startUpstream({}), await startUpstream({})];
const SECRET = "s3cret/with+signs=";
const description = descriptionFile({
  servers: [{ url: upstream.origin }],
  paths: { "/a": { get: {} } },
});
const client = `token_url = "${upstream.origin}/token", client_id = "me", client_secret = "SECRET"`;
const SOURCES = {
  named: 'auth = { header = { name = "X-Api-Key", secret = "SECRET", prefix = "Key " } }',
  query: 'auth = { query = { name = "api_key", secret = "SECRET" } }',
  basic: 'auth = { basic = { username = "ACCOUNT", password = "SECRET" } }',
  lone: 'auth = { basic = { username = "SECRET" } }',
  fixed: 'headers = { "Api-Version" = "2", "App-Key" = { secret = "SECRET" } }',
  oauth: `auth = { client_credentials = { ${client}, scopes = ["a", "b"], parameters = { audience = "api" } } }`,
  posted: `auth = { client_credentials = { ${client}, in_body = true } }`,
  unset: 'auth = { query = { name = "key", secret = "NOT_SET" } }',
};
const worker = await TestWorker.start(
  Object.entries(SOURCES)
    .map(([name, more]) => source(name, description, more))
    .join(""),
  { SECRET: `${SECRET}\n`, ACCOUNT: "account-0123" },
);
after(() => Promise.all([worker.stop(), upstream.stop(), elsewhere.stop()]));

let issued = 0;
beforeEach(() => {
  upstream.reset();
  elsewhere.reset();
  upstream.on("/token", () =>
    Response.json({
      access_token: `issued-token-${++issued}`,
      token_type: "Bearer",
      expires_in: 3600,
    }),
  );
  upstream.on("/a", (request) =>
    Response.json({ url: request.url, ...Object.fromEntries(request.headers) }),
  );
});

test("a secret that a server's JSON escapes is not in what comes back", async () => {
  const echo = JSON.stringify([SECRET]).replaceAll("/", "\\/");
  assert.ok(!echo.includes(SECRET));
  upstream.on("/a", () => new Response(echo, { headers: { "content-type": "application/json" } }));
  const code = '(await named.request({ path: "/a" })).result';
  assert.deepEqual(await worker.value("execute", code), ["REDACTED"]);
});

test("each is sent in its place, and is not in what comes back", async () => {
  const basic = (pair: string) => `Basic ${btoa(pair)}`;
  for (const [name, path, headers] of [
    ["named", "/a", { "x-api-key": `Key ${SECRET}`, authorization: null }],
    ["query", `/a?api_key=${encodeURIComponent(SECRET)}`, {}],
    ["basic", "/a", { authorization: basic(`account-0123:${SECRET}`) }],
    ["lone", "/a", { authorization: basic(`${SECRET}:`) }],
    ["fixed", "/a", { "api-version": "2", "app-key": SECRET }],
  ] as const) {
    const { text } = await worker.call("execute", `${name}.request({ path: "/a" })`);
    const received = upstream.received.at(-1)!;
    assert.equal(received.path, path);
    for (const [header, value] of Object.entries(headers))
      assert.equal(received.headers.get(header), value);
    assert.match(text, /REDACTED/);
    assert.doesNotMatch(text, /s3cret|Basic (?!REDACTED)/);
  }
});

test("a program cannot replace one, and a missing secret is named", async () => {
  for (const [call, message] of [
    [
      "named.request({ path: '/a', headers: { 'X-API-KEY': 'own' } })",
      /cannot set the x-api-key header/,
    ],
    [
      "fixed.request({ path: '/a', headers: { 'api-version': '1' } })",
      /cannot set the api-version header/,
    ],
    ["query.request({ path: '/a?api_key=own' })", /cannot set `api_key`/],
    ["unset.request({ path: '/a' })", /`unset` needs the secret NOT_SET/],
  ] as const) {
    await worker.failure("execute", call, message);
  }
  assert.deepEqual(upstream.received, []);
  const status = await fetch(new URL("/sources", worker.mcp), {
    headers: { authorization: `Bearer ${KEY}` },
  });
  const rows = (await status.json()) as { name: string; problem: string }[];
  assert.match(rows.find(({ name }) => name === "unset")!.problem, /needs the secret NOT_SET/);
});

test("none follows a redirect elsewhere, even if the redirect repeats the query", async () => {
  upstream.on("/away", (_, query) => Response.redirect(`${elsewhere.origin}/file?sig=1&${query}`));
  elsewhere.on("/file", () => new Response("content"));
  for (const name of ["named", "query", "basic", "fixed"]) {
    assert.equal(
      (await worker.call("execute", `(await ${name}.request({ path: "/away" })).result`)).text,
      "content",
    );
    const { path, headers } = elsewhere.received.at(-1)!;
    assert.doesNotMatch(
      JSON.stringify([path, ...headers]),
      /s3cret|api_key|authorization|api-version/,
    );
  }
});

test("a key in the query survives a link that repeats it, and is in no error", async () => {
  upstream.on("/list", (request, query) => {
    assert.deepEqual(query.getAll("api_key"), [SECRET]);
    return query.has("p")
      ? Response.json([2])
      : Response.json([1], { headers: { link: `<${request.url}&p=2>; rel="next"` } });
  });
  assert.deepEqual(await worker.value("execute", "query.paginate({ path: '/list' })"), [1, 2]);
  upstream.on("/drop", () => assert.fail("drops the connection"));
  const { text } = await worker.call(
    "execute",
    "query.request({ path: '/drop' }).catch((error) => [error.stack, error.message, { ...error }])",
  );
  assert.match(text, /got no reply/);
  assert.doesNotMatch(text, /s3cret/);
});

test("client credentials get one token for many requests, and another when it is refused", async () => {
  const many =
    "Promise.all([1, 2, 3, 4].map(async () => (await oauth.request({ path: '/b' })).result))";
  upstream.on("/b", (request) =>
    Response.json(1, {
      status: request.headers.get("authorization") === `Bearer issued-token-${issued}` ? 200 : 401,
    }),
  );
  const asked = () => upstream.received.filter(({ path }) => path === "/token");
  for (const count of [1, 1]) {
    assert.deepEqual(await worker.value("execute", many), [1, 1, 1, 1]);
    assert.equal(asked().length, count);
  }
  assert.equal(`${asked()[0].body}`, "grant_type=client_credentials&scope=a+b&audience=api");
  assert.equal(
    asked()[0].headers.get("authorization"),
    `Basic ${btoa(`me:${encodeURIComponent(SECRET)}`)}`,
  );
  issued++;
  assert.deepEqual(await worker.value("execute", many), [1, 1, 1, 1]);
  assert.equal(asked().length, 2);
});

test("a token endpoint's refusal is told without its text", async () => {
  upstream.on("/token", async (request) =>
    Response.json(
      { error: "invalid_client", error_description: await request.text() },
      { status: 401 },
    ),
  );
  const { text } = await worker.failure(
    "execute",
    "posted.request({ path: '/a' })",
    /token endpoint of `posted`.*invalid_client/,
  );
  assert.doesNotMatch(text, /s3cret/);
  assert.equal(new URLSearchParams(`${upstream.received[0].body}`).get("client_secret"), SECRET);
});
