// Every real description, together in one Worker.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { encode } from "gpt-tokenizer/encoding/o200k_base";
import { NEEDS_SPECS, readCases, realSources, unpackSpec } from "./support/inputs.ts";
import { saveModule, typeCheck } from "./support/module.ts";
import { KEY, TestWorker, UNTHROTTLED, source } from "./support/worker.ts";

/** Describes and prints every operation, and returns how many there are. */
async function exercise(worker: TestWorker, name: string): Promise<number> {
  for (let done = 0; ;) {
    const count = await worker.value(
      "search",
      `const source = "${name}";
      const operations = Object.entries(codemode.spec(source).paths)
        .flatMap(([path, item]) => Object.keys(item).map((method) => [method, path]));
      return operations.slice(${done}, ${done + 40}).filter(([method, path]) => {
        const signature = codemode.describe(method + " " + path, { source });
        if (!signature.includes(path) || signature.length > 8000) throw new Error(signature);
        return JSON.stringify(codemode.spec(source).paths[path][method]).startsWith("{");
      }).length;`,
    );
    done += count;
    if (count < 40) return done;
  }
}

describe("real descriptions", NEEDS_SPECS, async () => {
  const sources = Object.entries(realSources());
  const tables = sources.map(([name, [path]]) =>
    source(name, path, name === "cloudflare" ? 'profile = "cloudflare"' : ""),
  );
  const worker = await TestWorker.start(UNTHROTTLED + tables.join(""));
  after(() => worker.stop());

  for (const [name, [, operations]] of sources) {
    test(`each of ${name}'s ${operations} operations can be described and printed`, async () => {
      assert.equal(await exercise(worker, name), operations);
    });
  }

  test("the typed module of all of them passes `tsc --strict`", async () => {
    await typeCheck([await saveModule(worker)]);
  });

  test("without Code Mode each is a tool with a valid schema", async () => {
    const ajv = new Ajv2020({ strict: false });
    let [count, cursor] = [0, undefined];
    do {
      const body = JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/list",
        params: { cursor },
      });
      const response = await fetch(`${worker.mcp}?codemode=false`, {
        method: "POST",
        body,
        headers: { authorization: `Bearer ${KEY}` },
      });
      const { result } = (await response.json()) as any;
      for (const { name, inputSchema } of result.tools) {
        assert.ok(
          /^[\w.]{1,128}$/.test(name) && ajv.validateSchema(inputSchema),
          `${name}: ${ajv.errorsText()}`,
        );
      }
      [count, cursor] = [count + result.tools.length, result.nextCursor];
    } while (cursor);
    // The one more is Cloudflare's GraphQL endpoint.
    assert.equal(
      count,
      sources.reduce((sum, [, [, operations]]) => sum + operations, 1),
    );
  });

  test("the tool list stays small", async (t) => {
    const { result } = await (
      await worker.post({ jsonrpc: "2.0", id: 1, method: "tools/list" })
    ).json();
    const tokens = encode(JSON.stringify(result)).length;
    t.diagnostic(`${tokens} tokens`);
    assert.ok(tokens <= 600);
  });

  test("one program can read them all", async () => {
    const names = JSON.stringify(sources.map(([name]) => name));
    const counts = await worker.value(
      "search",
      `${names}.map((name) => Object.values(codemode.spec(name).paths).flatMap(Object.keys).length)`,
    );
    assert.deepEqual(
      counts,
      sources.map(([, [, operations]]) => operations),
    );
  });

  test("ranked search works on APIs that it was not tuned on", async (t) => {
    const queries = readCases("other-api-queries");
    const found = await worker.value(
      "search",
      `${JSON.stringify(queries)}.filter(({ source, query, any_of }) =>
        codemode.search(query, { source, limit: 5 }).some(({ id }) => any_of.includes(id))).length`,
    );
    t.diagnostic(`${found} of ${queries.length} in the first five`);
    assert.ok(found >= 0.7 * queries.length);
  });

  test("a search of all sources favours the one that knows the words", async () => {
    const hits = await worker.value(
      "search",
      "codemode.search('list pods in a namespace', { limit: 5 })",
    );
    assert.ok(
      hits.some(({ id }: { id: string }) => id === "GET /api/v1/namespaces/{namespace}/pods"),
      JSON.stringify(hits),
    );
  });

  test("the OpenAPI Initiative's examples", async (t) => {
    const all = globSync(join(unpackSpec("oai-examples"), "**", "*.{json,yaml}")).toSorted();
    const mains = all.filter((path) =>
      /^\W*(openapi|swagger)"?:/m.test(readFileSync(path, "utf8")),
    );
    assert.equal(mains.length, 36);
    const examples = await TestWorker.start(
      UNTHROTTLED + mains.map((path, index) => source(`s${index}`, path)).join(""),
    );
    t.after(() => examples.stop());
    await typeCheck([await saveModule(examples)]);
    for (const [index, path] of mains.entries()) {
      const { paths = {} } = JSON.parse(readFileSync(path.replaceAll("yaml", "json"), "utf8"));
      const methods = Object.values<object>(paths)
        .flatMap(Object.keys)
        .filter((key) => key !== "parameters");
      assert.equal(await exercise(examples, `s${index}`), methods.length, path);
    }
  });
});
