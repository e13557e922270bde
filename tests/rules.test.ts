// What the operator allows for a source, whoever calls.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startUpstream } from "./support/upstream.ts";
import {
  TestWorker,
  cloudflareSource,
  descriptionFile,
  siteFor,
  source,
} from "./support/worker.ts";

const upstream = await startUpstream({});
const description = descriptionFile({
  servers: [{ url: `${upstream.origin}/api` }],
  paths: {
    "/items/{id}": { get: {}, delete: {} },
    "/admin.users.list": { get: {} },
    "/auth.revoke": { get: {} },
    "/chat.post": { post: {} },
    "/find": { post: {} },
  },
});
const worker = await TestWorker.start(
  source(
    "reading",
    description,
    'read_only = true\nreads = ["POST /find"]\nwrites = ["GET /auth.revoke"]',
  ) +
    source(
      "denying",
      description,
      'deny = ["DELETE /**", "* /admin.*", "GET /items/secret", "POST /find"]',
    ) +
    source("listed", description, 'only = ["GET /items/1", "POST /find"]') +
    cloudflareSource(upstream.origin, "read_only = true"),
);
after(() => Promise.all([worker.stop(), upstream.stop()]));

test("what is denied is not sent, however it is spelt", async () => {
  for (const [name, route, isAllowed, more = ""] of [
    ["reading", "GET /items/1", true],
    ["reading", "POST /find", true],
    ["reading", "DELETE /items/1", false],
    ["reading", "GET /Auth%2erevoke/", false],
    ["reading", "GET /chat.post", false],
    ["denying", "POST /chat.post", true],
    ["denying", "GET /items/1", true],
    ["denying", "DELETE /undescribed", false],
    ["denying", "GET /%61dmin.users.list", false],
    ["denying", "HEAD /items/SECRET.json;x", false],
    ["denying", "POST /items/1", false, "headers: { 'X-HTTP-Method': 'DELETE' }"],
    ["denying", "POST /items/1", false, "body: new URLSearchParams({ _method: 'DELETE' })"],
    ["denying", "POST /items/1", false, "body: { _method: 'DELETE' }"],
    [
      "denying",
      "POST /items/1",
      false,
      "contentType: 'multipart/form-data', body: { _method: 'DELETE' }",
    ],
    [
      "denying",
      "POST /items/1",
      true,
      "contentType: 'multipart/form-data', body: { payment_method: 'a' }",
    ],
    ["denying", "GET /find", false],
    ["reading", "GET /find", true],
    ["listed", "GET /items/1", true],
    ["listed", "GET /items/2", false],
    ["listed", "GET /items/1/more", false],
    ["cloudflare", "POST /graphql", true, "body: { query: '{ a }' }"],
    ["cloudflare", "POST /graphql", false, "body: { query: 'mutation { a }' }"],
  ] as const) {
    upstream.reset();
    const [method, path] = route.split(" ");
    const { text } = await worker.call(
      "execute",
      `${name}.request({ method: "${method}", path: "${path}", ${more} })`,
    );
    assert.deepEqual(
      [upstream.received.length > 0, /not sent: the operator/.test(text)],
      [isAllowed, !isAllowed],
      `${name} ${route}: ${text}`,
    );
  }
});

test("nor is it reached through a redirect", async () => {
  upstream.reset();
  upstream.on("/api/items/1", () => Response.redirect(`${upstream.origin}/api/admin.users.list`));
  await worker.failure(
    "execute",
    "denying.request({ path: '/items/1' })",
    /does not allow this route/,
  );
  assert.equal(upstream.received.length, 1);
});

test("even by way of somewhere else", async () => {
  upstream.reset();
  upstream.on("/api/items/1", () => Response.redirect(`${upstream.origin}/outside`));
  upstream.on("/outside", () => Response.redirect(`${upstream.origin}/api/admin.users.list`));
  await worker.failure(
    "execute",
    "denying.request({ path: '/items/1' })",
    /does not allow this route/,
  );
  assert.equal(upstream.received.length, 2);
});

test("a rule that matches nothing is pointed out", async () => {
  let progress = "";
  await siteFor(
    source("api", description, 'deny = ["DELTE /**", "GET /items/1"]'),
    (text) => (progress += text),
  );
  assert.deepEqual(progress.match(/the rule ".*?"/g), ['the rule "DELTE /**"']);
});

test("what is denied cannot be found", async () => {
  const ids = (name: string) =>
    worker.value(
      "search",
      `Object.entries(codemode.spec("${name}").paths).flatMap(([path, item]) => Object.keys(item).map((method) => method + " " + path))`,
    );
  assert.deepEqual(await ids("reading"), [
    "get /items/{id}",
    "get /admin.users.list",
    "post /find",
  ]);
  assert.deepEqual(await ids("denying"), [
    "get /items/{id}",
    "get /auth.revoke",
    "post /chat.post",
  ]);
  assert.deepEqual(await ids("listed"), ["get /items/{id}", "post /find"]);
  assert.deepEqual(
    await worker.value("search", "codemode.search('admin users', { source: 'denying' })"),
    [],
  );
  await worker.failure(
    "search",
    "codemode.describe('DELETE /items/{id}', { source: 'denying' })",
    /no operation/,
  );
  assert.equal(
    (await worker.value("search", "codemode.search('graphql analytics')"))[0].id,
    "POST /graphql",
  );
});
