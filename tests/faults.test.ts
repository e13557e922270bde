// KV, the Durable Object and upstreams fail. Each gives a clear error or a recovery, and the next call works.
import assert from "node:assert/strict";
import { type ServerResponse, createServer } from "node:http";
import { after, test } from "node:test";
import { DEMO_DESCRIPTION } from "../demo/start.ts";
import { listen } from "../demo/http.ts";
import { READ_ONLY, mcpSource, modern, serveMcp, tool } from "./support/mcp.ts";
import { connect } from "./support/oauth.ts";
import { probe, probedWorker } from "./support/probe.ts";
import { source } from "./support/worker.ts";

/** The bindings are real. While one is named as broken, its methods throw as the platform's do. */
const BREAKER = `
let broken = [], thrown = 0, isPatched = false;
const patch = (name, holder, method, isAsync = true) => {
  const original = holder[method];
  holder[method] = function (...given) {
    if (!broken.includes(name)) return original.apply(this, given);
    thrown++;
    if (isAsync) return Promise.reject(new Error(name + " is down"));
    throw new Error(name + " is down");
  };
};
const owner = (value, method) => Object.hasOwn(value, method) ? value : owner(Object.getPrototypeOf(value), method);
globalThis.onAuthority = ({ sql }) => patch("storage", sql, "exec", false);
globalThis.probe = (names, { CATALOGS, AUTHORITY }) => {
  if (!isPatched) {
    for (const method of ["get", "put"]) patch("kv", owner(CATALOGS, method), method);
    patch("object", owner(AUTHORITY.getByName("authority"), "fetch"), "fetch");
  }
  [broken, isPatched] = [names.split(","), true];
  return thrown;
};`;

const JSON_TYPE = { "content-type": "application/json" };
const BEHAVIOURS: Record<string, (response: ServerResponse) => unknown> = {
  "/good": (response) => response.writeHead(200, JSON_TYPE).end("1"),
  "/reset": (response) => response.socket!.resetAndDestroy(),
  "/cut": (response) => response.writeHead(200, JSON_TYPE).write("[1", () => response.destroy()),
  "/silent": () => {},
  "/stall": (response) => response.writeHead(200, JSON_TYPE).write("[1"),
  "/drip": (response) => {
    const timer = setInterval(() => response.write(" "), 20);
    response.writeHead(200, JSON_TYPE).on("close", () => clearInterval(timer));
  },
  "/flood": (response) => {
    const more = () => response.write(" ".repeat(1 << 20));
    response.writeHead(200, JSON_TYPE).on("drain", more);
    more();
  },
};
const api = createServer((request, response) => BEHAVIOURS[request.url!](response));
const docs = await serveMcp((_, message) => modern(message, [tool("read", READ_ONLY)]));
const worker = await probedWorker(
  "[limits]\nwall_seconds = 3\n" +
    source("api", DEMO_DESCRIPTION, `base_url = "${await listen(api)}"`) +
    mcpSource("docs", docs.url),
  BREAKER,
);
after(() => Promise.all([worker.stop(), docs.stop(), api.close().closeAllConnections()]));

const get = (path: string) => `(await api.request({ path: "${path}" })).result`;

test("without KV, the deployed catalog and the servers' own lists serve", async () => {
  await worker.served.restart();
  await probe(worker, "kv");
  assert.equal(await worker.value("search", "spec.info.title.startsWith('DEMO')"), true);
  assert.equal((await worker.call("execute", "docs.read()")).text, "read");
  assert.ok((await probe(worker)) >= 2);
});

for (const part of ["object", "storage"]) {
  test(`without the authority's ${part}, a token gets a 503 and stays good`, async () => {
    const grant = await connect(worker, { "access.api": "read" });
    await worker.served.restart();
    await probe(worker, part);
    const bearer = { authorization: `Bearer ${grant.access_token}` };
    const refused = await worker.post({ jsonrpc: "2.0", id: 1, method: "ping" }, bearer);
    assert.equal(refused.status, 503);
    assert.match(await refused.text(), /[Tt]ry again/);
    const registration = await fetch(new URL("/register", worker.mcp), {
      method: "POST",
      headers: JSON_TYPE,
      body: '{"redirect_uris": ["https://example.com/back"]}',
    });
    assert.equal(((await registration.json()) as any).error, "temporarily_unavailable");
    assert.equal(await worker.value("execute", get("/good")), 1, "the access key needs neither");
    await probe(worker);
    assert.equal(await worker.value("execute", get("/good"), { token: grant.access_token }), 1);
  });
}

test("an upstream that resets, stalls or never ends", async () => {
  const failures = {
    "/reset": /got no reply/,
    "/cut": /broke off/,
    "/flood": /reply_bytes/,
    "/silent": /wall_seconds/,
    "/stall": /wall_seconds/,
    "/drip": /wall_seconds/,
  };
  for (const [path, cause] of Object.entries(failures)) {
    await worker.failure("execute", get(path), cause);
    assert.equal(await worker.value("execute", get("/good")), 1);
  }
});
