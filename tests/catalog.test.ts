// What `spec` shows, and where the catalog is kept.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { dereference } from "@apidevtools/json-schema-ref-parser";
import { serve } from "../scripts/lib/serve.ts";
import { NEEDS_SPECS, readSpec, seeded, specPath } from "./support/inputs.ts";
import {
  KEY,
  TestWorker,
  UNTHROTTLED,
  cloudflareSource,
  descriptionFile,
  siteFor,
  withMock,
} from "./support/worker.ts";

const NOWHERE = "http://127.0.0.1:9";

/** The document as `spec` should show it, by way of another library's dereferencer. */
async function expectedSpec(document: any): Promise<any> {
  const references = new Map<object, Map<string, string>>();
  const note = (holder: any) => {
    for (const [key, value] of Object.entries<any>(holder)) {
      if (typeof value?.$ref === "string")
        references.set(holder, (references.get(holder) ?? new Map()).set(key, value.$ref));
      else if (typeof value === "object" && value !== null) note(value);
    }
  };
  note(document);
  await dereference(document, { resolve: { external: false } });

  const reached = new Map<object, Set<unknown>>();
  const reach = (start: object) => {
    const found = reached.get(start) ?? new Set<any>([start]);
    if (!reached.has(start))
      for (const node of found)
        for (const child of Object.values(node))
          if (typeof child === "object" && child !== null) found.add(child);
    return reached.set(start, found).get(start)!;
  };
  const cut = new Map<object, unknown>();
  const cutCycles = (node: any): unknown => {
    if (typeof node !== "object" || node === null) return node;
    if (!cut.has(node)) {
      const entries = Object.entries<any>(node).map(([key, child]) => {
        const reference = references.get(node)?.get(key);
        return [
          key,
          reference && reach(child).has(node) ? { $circular: reference } : cutCycles(child),
        ];
      });
      cut.set(
        node,
        Array.isArray(node) ? entries.map(([, value]) => value) : Object.fromEntries(entries),
      );
    }
    return cut.get(node);
  };

  const spec: any = cutCycles(document);
  for (const [path, { parameters = [], ...methods }] of Object.entries<any>(spec.paths)) {
    const product = /^\/(?:accounts|zones)\/\{[^/]+\/([^{/][^/]*)/.exec(path)?.[1];
    for (const operation of Object.values<any>(methods)) {
      const own = operation.parameters ?? [];
      const inherited = parameters.filter(
        (shared: any) =>
          !own.some((mine: any) => mine.name === shared.name && mine.in === shared.in),
      );
      if (parameters.length > 0) operation.parameters = [...inherited, ...own];
      if (product)
        operation.tags = [
          product,
          ...(operation.tags ?? []).filter((tag: string) => tag !== product),
        ];
    }
    spec.paths[path] = methods;
  }
  return spec;
}

/** Compares parts of `spec` by the hash of their JSON, as the text itself is far over the output limit. */
async function assertSame(
  worker: TestWorker,
  expected: any,
  parts: string[][],
  perCall: number,
): Promise<void> {
  for (let start = 0; start < parts.length; start += perCall) {
    const batch = parts.slice(start, start + perCall);
    const hashes = await worker.value(
      "search",
      `
      const hashes = [];
      for (const keys of ${JSON.stringify(batch)}) {
        const json = JSON.stringify(keys.reduce((parent, key) => parent[key], spec));
        hashes.push(new Uint8Array(await crypto.subtle.digest("SHA-1", new TextEncoder().encode(json))).toHex());
      }
      return hashes;`,
    );
    for (const [index, keys] of batch.entries()) {
      const json = JSON.stringify(keys.reduce((parent, key) => parent[key], expected));
      assert.equal(hashes[index], createHash("sha1").update(json).digest("hex"), keys.join(" "));
    }
  }
}

const keysUnder = (spec: any, ...keys: string[]) =>
  Object.keys(keys.reduce((parent, key) => parent[key], spec)).map((key) => [...keys, key]);

describe("real descriptions", NEEDS_SPECS, () => {
  test("all of Cloudflare's equals an independent dereferencer's", async (t) => {
    const worker = await TestWorker.start(
      UNTHROTTLED + cloudflareSource(NOWHERE, "", specPath("cloudflare.json")),
    );
    t.after(() => worker.stop());
    const expected = await expectedSpec(readSpec("cloudflare.json"));
    const operations = keysUnder(expected, "paths").flatMap((path) => keysUnder(expected, ...path));
    assert.equal(operations.length, 3239);
    assert.equal(
      await worker.value("search", "Object.values(spec.paths).flatMap(Object.keys).length"),
      3239,
    );
    const components = keysUnder(expected, "components").flatMap((kind) =>
      keysUnder(expected, ...kind),
    );
    await assertSame(
      worker,
      expected,
      [...operations, ...components, ["info"], ["servers"], ["security"]],
      200,
    );
    assert.match(
      JSON.stringify(expected.components.schemas),
      /"\$circular"/,
      "it has cycles to check",
    );
  });

  test("so does a tenth of Stripe's, which has 96 schemas on one cycle", async (t) => {
    const worker = await TestWorker.start(
      UNTHROTTLED + cloudflareSource(NOWHERE, "", specPath("stripe.json")),
    );
    t.after(() => worker.stop());
    const expected = await expectedSpec(readSpec("stripe.json"));
    const parts = [
      ...keysUnder(expected, "paths").flatMap((path) => keysUnder(expected, ...path)),
      ...keysUnder(expected, "components", "schemas"),
    ];
    await assertSame(
      worker,
      expected,
      parts.filter((_, index) => index % 10 === 0),
      4,
    );
  });
});

test("random graphs of schemas are cut exactly on their cycles", async (t) => {
  const { below } = seeded(7);
  const schemas: Record<string, object> = {};
  const paths: Record<string, object> = {};
  for (let graph = 0; graph < 60; graph++) {
    const reference = () => ({ $ref: `#/components/schemas/g${graph}s${below(6)}` });
    // Few shapes, so that equal subtrees turn up on and off cycles.
    const schema = () =>
      [() => ({ type: "string" }), reference, () => ({ type: "array", items: reference() })][
        below(3)
      ]();
    for (let index = 0; index < 6; index++)
      schemas[`g${graph}s${index}`] = {
        properties: below(3) ? { a: schema() } : { a: schema(), b: schema() },
      };
    paths[`/g${graph}`] = {
      get: { responses: { default: schema(), 200: { properties: { a: schema() } } } },
    };
  }
  const document = { paths, components: { schemas } };
  const worker = await TestWorker.start(cloudflareSource(NOWHERE, "", descriptionFile(document)));
  t.after(() => worker.stop());
  const expected = await expectedSpec(document);
  await assertSame(
    worker,
    expected,
    [...keysUnder(expected, "paths"), ...keysUnder(expected, "components", "schemas")],
    200,
  );
});

describe("references and path items", async () => {
  const named = { type: "string", description: "A name" };
  const reference = (pointer: string) => ({ $ref: `#/components/schemas/${pointer}` });
  const description = descriptionFile({
    paths: {
      "x-note": "not a path",
      "/zones/{zone_id}/things/{id}": {
        summary: "A thing",
        parameters: [
          { name: "id", in: "path" },
          { name: "v", in: "query", description: "shared" },
        ],
        get: {
          tags: ["Things"],
          deprecated: true,
          parameters: [{ name: "v", in: "query" }],
          "x-twice": [reference("Name"), reference("Name")],
        },
      },
    },
    components: {
      schemas: {
        Name: named,
        Alias: reference("Tree"),
        Tree: { properties: { kids: { items: named }, self: reference("Tree") } },
        "a/b{c}~": named,
        Uses: [
          reference("Tree/properties/kids/items"),
          reference("Alias/properties/kids/items"),
          reference("a~1b%7Bc%7D~0"),
        ],
        Sibling: { ...reference("Name"), description: "Overridden" },
        Base: { required: ["a"], properties: { a: named } },
        Extended: { ...reference("Base"), required: ["b"], properties: { b: named } },
        Dangling: { properties: { gone: reference("Gone"), $ref: named } },
      },
    },
  });
  const { worker } = await withMock({ description });

  test("pointers may be deep, escaped, or pass through another reference", async () => {
    assert.deepEqual(await worker.value("search", "spec.components.schemas.Uses"), [
      named,
      named,
      named,
    ]);
  });

  test("siblings override or add, and a dangling reference costs only itself", async () => {
    const { Sibling, Extended, Dangling, Alias } = await worker.value(
      "search",
      "spec.components.schemas",
    );
    assert.deepEqual(Sibling, { ...named, description: "Overridden" });
    assert.deepEqual(Extended, { required: ["a", "b"], properties: { a: named, b: named } });
    assert.deepEqual(Dangling.properties, { gone: reference("Gone"), $ref: named });
    assert.deepEqual(Alias.properties.self, { $circular: "#/components/schemas/Tree" });
  });

  test("a path item has only methods, and a schema that is used twice is shown twice", async () => {
    const parameters = [
      { name: "id", in: "path" },
      { name: "v", in: "query" },
    ];
    const get = {
      tags: ["things", "Things"],
      deprecated: true,
      parameters,
      "x-twice": [named, named],
      summary: "A thing",
    };
    assert.deepEqual(await worker.value("search", "spec.paths"), {
      "/zones/{zone_id}/things/{id}": { get },
    });
  });
});

test("KV is filled from the private asset, is read from then on, and is mended if damaged", async (t) => {
  const site = await siteFor(cloudflareSource(NOWHERE));
  const asset = readdirSync(join(site, "assets")).find((name) => name.endsWith(".catalog"))!;
  const worker = new TestWorker(await serve(site, { ACCESS_KEY: KEY }));
  t.after(() => worker.stop());
  for (const path of [asset, `assets/${asset}`])
    assert.equal((await fetch(new URL(path, worker.served.url))).status, 404);

  const stored = async (isWanted: (bytes: Buffer) => boolean) => {
    const kv = await worker.served.miniflare.getKVNamespace("CATALOGS");
    for (let attempt = 0; attempt < 100; attempt++, await sleep(50)) {
      const [key] = (await kv.list()).keys;
      const bytes = key && Buffer.from((await kv.get(key.name, "arrayBuffer"))!);
      if (bytes && isWanted(bytes)) return { kv, key: key.name, bytes };
    }
    return assert.fail("KV never had the catalog");
  };
  const { kv, key, bytes } = await stored(() => true);
  assert.match(key, /^catalog:v1:cloudflare:[0-9a-f]{24}$/);

  await kv.put(key, Buffer.from(bytes).fill(0, 500, 600));
  await worker.served.restart();
  assert.equal(await worker.value("search", "spec.info.title.startsWith('DEMO')"), true);
  await stored((now) => now.equals(bytes));

  rmSync(join(site, "assets", asset));
  await worker.served.restart();
  assert.equal(await worker.value("search", "spec.info.title.startsWith('DEMO')"), true);

  await (await stored(() => true)).kv.delete(key);
  await worker.served.restart();
  await worker.failure(
    "search",
    "spec",
    /`cloudflare` is not available: its catalog cannot be loaded/,
  );
  assert.equal((await fetch(new URL("/health", worker.served.url))).status, 503);
});
