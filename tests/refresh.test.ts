// The cron trigger, which keeps the catalog of a URL current.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { type TestContext, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { CLOUDFLARE, NEEDS_SPECS, specPath } from "./support/inputs.ts";
import { startUpstream } from "./support/upstream.ts";
import { TestWorker, siteFor, source } from "./support/worker.ts";

const COUNT = "Object.values(spec.paths).flatMap(Object.keys).length";

const version = (operations: number, get: object = {}) =>
  JSON.stringify({
    openapi: "3.0.0",
    paths: Object.fromEntries(
      Array.from({ length: operations }, (_, index) => [
        `/p${index}`,
        { get: { ...get, operationId: `o${index}` } },
      ]),
    ),
  });

async function deploy(t: TestContext, first: BodyInit, { plan = "paid", more = "" } = {}) {
  const upstream = await startUpstream({});
  const publish = (body: BodyInit, init?: ResponseInit) =>
    upstream.on("/spec", () => new Response(body, init));
  publish(first);
  const config = `plan = "${plan}"${source("api", `${upstream.origin}/spec?key=private`, more)}`;
  const worker = await TestWorker.start(config);
  t.after(() => Promise.all([worker.stop(), upstream.stop()]));
  const count = () => worker.value("search", COUNT);
  const health = async () => (await fetch(new URL("/health", worker.mcp))).text();
  return { upstream, publish, config, worker, count, health };
}

describe("refreshing", { concurrency: true }, () => {
  test("a new description is served, is asked for conditionally, and obeys the rules", async (t) => {
    const { upstream, publish, worker, count } = await deploy(t, version(9), {
      more: 'deny = ["* /p11"]',
    });
    publish(version(12), { headers: { etag: '"v2"' } });
    assert.deepEqual([await count(), await worker.refresh(), await count()], [9, true, 11]);
    upstream.on(
      "/spec",
      (request) =>
        new Response(null, { status: request.headers.get("if-none-match") === '"v2"' ? 304 : 500 }),
    );
    await worker.served.restart();
    assert.deepEqual([await count(), await worker.refresh(), await count()], [11, true, 11]);
  });

  test("a bad download keeps the last good catalog, and is reported", async (t) => {
    const { upstream, publish, worker, count, health } = await deploy(t, version(9));
    publish(version(12));
    await worker.refresh();
    const kv = await worker.served.miniflare.getKVNamespace("CATALOGS");
    const status = (await kv.list()).keys.find(({ name }) => name.endsWith(":status"))!.name;
    for (const [spoil, cause] of [
      [() => publish("", { status: 503 }), /answered 503/],
      [() => publish(version(12).slice(0, -9)), /not valid JSON/],
      [() => publish("<html>"), /HTML/],
      [() => publish(version(7)), /7 operations, and had 12/],
      [() => publish(version(12, { $ref: "#/cut/off" })), /12 more of its references/],
      [() => publish(version(12, { $ref: "part.json" })), /part\.json: it answered 401/],
      [() => upstream.on("/spec", () => assert.fail("drops the connection")), /cannot use http/],
    ] as const) {
      spoil();
      assert.deepEqual([await worker.refresh(), await count()], [false, 12]);
      const { error } = JSON.parse((await kv.get(status))!);
      assert.match(error, cause);
      assert.doesNotMatch(error, /private/);
      assert.match(await health(), /refresh of `api` failed/);
    }
    upstream.on("/part.json", () => Response.json({ summary: "From a part" }));
    publish(version(13, { $ref: "part.json" }));
    assert.deepEqual(
      [await worker.refresh(), await count(), (await health()).trim()],
      [true, 13, "ok"],
    );
    assert.equal(
      (await worker.call("search", "spec.paths['/p0'].get.summary")).text,
      "From a part",
    );
  });

  test("another isolate switches over within a minute", async (t) => {
    const { publish, worker, count } = await deploy(t, version(9));
    const stored = async () => {
      const kv = await worker.served.miniflare.getKVNamespace("CATALOGS");
      const values = (await kv.list()).keys.map(
        async ({ name }) => [name, (await kv.get(name, "arrayBuffer"))!] as const,
      );
      return { kv, values: await Promise.all(values) };
    };
    publish(version(10));
    await worker.refresh();
    const { kv, values } = await stored();
    publish(version(11));
    await worker.refresh();
    for (const [name, value] of values) await kv.put(name, value);
    assert.equal(await count(), 11);
    await sleep(61_000);
    assert.equal(await count(), 10);
  });

  test("a deployment replaces what a refresh stored, even if nothing else has changed", async (t) => {
    const { publish, config, worker, count } = await deploy(t, version(9));
    publish(version(20));
    await worker.refresh();
    publish(version(9));
    await worker.served.restart({ site: await siteFor(config) });
    assert.equal(await count(), 9);
  });

  test("a POST that a refresh adds cannot be had by GET", async (t) => {
    const { publish, worker } = await deploy(t, version(9), { more: "read_only = true" });
    publish(version(10).replace('"/p9":{"get"', '"/p9":{"post"'));
    await worker.refresh();
    await worker.failure("execute", "api.request({ path: '/p9' })", /counts as a write/);
  });

  test("the Free plan fetches nothing, nor does a source that opts out", async (t) => {
    for (const options of [{ plan: "free" }, { more: "refresh = false" }]) {
      const { upstream, worker } = await deploy(t, version(9), options);
      upstream.reset();
      assert.deepEqual([await worker.refresh(), upstream.received], [true, []]);
    }
  });

  test("Cloudflare's description is compiled inside the Worker", NEEDS_SPECS, async (t) => {
    const unpacked = (path: string) => new Uint8Array(gunzipSync(readFileSync(path)));
    const older = unpacked(specPath("cloudflare-2024.json"));
    const { publish, worker, count } = await deploy(t, older, { more: 'profile = "cloudflare"' });
    publish(unpacked(CLOUDFLARE));
    assert.deepEqual([await count(), await worker.refresh(), await count()], [1535, true, 3239]);
    publish(older);
    assert.deepEqual([await worker.refresh(), await count()], [false, 3239]);
  });
});
