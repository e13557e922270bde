// Descriptions in the forms in which they are published.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { startUpstream } from "./support/upstream.ts";
import { TestWorker, descriptionFile, siteFor, source } from "./support/worker.ts";

/** Writes files into a new folder, and returns the path of the first. */
function files(contents: Record<string, string | Buffer>): string {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(contents)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return join(folder, Object.keys(contents)[0]);
}

async function progressOf(openapi: string): Promise<string> {
  let progress = "";
  await siteFor(source("api", openapi), (text) => (progress += text));
  return progress;
}

const YAML = `%YAML 1.2
---
openapi: 3.2
x-shared: &ok
  description: |
    Größe 大小
    two lines
paths:
  /a:
    get:
      responses: { 200: *ok, 404: { <<: *ok, x-more: [no, on, 007, 1.50, ~, 2024-01-02, 1_000, {null: null}] } }
    additionalOperations:
      PURGE: { summary: Purge it }
`;

const SPLIT = {
  "api/main.yaml": `openapi: 3.0.0
paths:
  /trees: { $ref: "../my paths/trees.yaml" }
  /gone: { get: { x-a: { $ref: "missing.yaml#/a" }, x-b: { $ref: "../tree.json#/none" } } }
components:
  schemas:
    Name: { type: string, example: { $ref: "http://127.0.0.1:9/Users/1" } }
    tree: { type: integer }
`,
  "my paths/trees.yaml": `get: { x-tree: { $ref: ../tree.json, title: Own }, x-local: { $ref: "#/x-local" } }\nx-local: 7`,
  "tree.json": JSON.stringify({
    properties: { name: { $ref: "api/main.yaml#/components/schemas/Name" }, parent: { $ref: "#" } },
  }),
};

const upstream = await startUpstream({});
const node = { $ref: "#/definitions/Node" };
const list = (name: string, collectionFormat?: string) => ({
  name,
  in: "query",
  type: "array",
  items: { type: "string" },
  collectionFormat,
});
const SWAGGER = {
  swagger: "2.0",
  schemes: ["http"],
  host: new URL(upstream.origin).host,
  basePath: "/v2",
  securityDefinitions: { key: { type: "basic" } },
  definitions: { Node: { properties: { next: node } } },
  parameters: { Tags: list("tags") },
  paths: {
    "/nodes": {
      parameters: [{ $ref: "#/parameters/Tags" }],
      get: {
        parameters: [list("id", "multi"), list("or", "pipes")],
        responses: { 200: { description: "", schema: node } },
      },
      put: { parameters: [{ name: "body", in: "body", required: true, schema: node }] },
      post: { parameters: [{ name: "text", in: "formData", type: "string", required: true }] },
      patch: { parameters: [{ name: "file", in: "formData", type: "file" }] },
    },
  },
};
const servers = descriptionFile({
  servers: [
    {
      url: `${upstream.origin}/{region}/{version}`,
      variables: { region: { default: "us" }, version: { default: "v1" } },
    },
  ],
  paths: {
    "/files": { servers: [{ url: `${upstream.origin}/uploads` }], post: {} },
    ...Object.fromEntries(
      ["one", "two"].map((name) => [
        `/${name}`,
        {
          get: {
            servers: [{ url: `${upstream.origin}/{part}`, variables: { part: { default: name } } }],
          },
        },
      ]),
    ),
    "/agent": { get: { servers: [{ url: "https://{agent}" }] } },
  },
});
const worker = await TestWorker.start(
  source("yaml", files({ "a.yaml": YAML }), `base_url = "${upstream.origin}"`) +
    source("split", files(SPLIT)) +
    source("swagger", files({ "a.json": JSON.stringify(SWAGGER) })) +
    source("servers", servers, 'server_variables = { region = "eu" }') +
    source("replaced", servers, `base_url = "${upstream.origin}/proxy"`),
);
after(() => Promise.all([worker.stop(), upstream.stop()]));

async function sent(code: string) {
  upstream.reset();
  await worker.call("execute", code);
  assert.equal(upstream.received.length, 1, code);
  return upstream.received[0];
}

test("a source is loaded when it is first touched, and the program does not notice", async () => {
  const kv = await worker.served.miniflare.getKVNamespace("CATALOGS");
  const stored = async () => (await kv.list()).keys.map(({ name }) => name.split(":")[2]);
  const code =
    "console.log('once'); try { return codemode.spec('split').openapi } catch { return 'caught' }";
  const { text, notes } = await worker.call("search", code);
  assert.deepEqual([text, notes.match(/once/g)], ["3.0.0", ["once"]]);
  assert.deepEqual(
    (await stored()).filter((name) => !["yaml", "split"].includes(name)),
    [],
  );
  const late =
    "await new Promise((done) => setTimeout(done, 1)); return codemode.spec('swag' + 'ger').openapi";
  assert.equal((await worker.call("search", late)).text, "3.0.3");
});

test("YAML is read as version 1.2, with anchors, merges and numeric keys", async () => {
  const ok = { description: "Größe 大小\ntwo lines\n" };
  assert.deepEqual(await worker.value("search", "spec.paths['/a']"), {
    get: {
      responses: {
        200: ok,
        404: {
          ...ok,
          "x-more": ["no", "on", "007", 1.5, null, "2024-01-02", "1_000", { null: null }],
        },
      },
    },
    purge: { summary: "Purge it" },
  });
  assert.equal((await sent("yaml.request({ method: 'PURGE', path: '/a' })")).method, "PURGE");
});

test("a byte-order mark and CRLF change nothing, and another encoding is named", async () => {
  const catalogOf = async (text: string | Buffer) => {
    const assets = join(await siteFor(source("api", files({ "a.txt": text }))), "assets");
    return readFileSync(
      join(
        assets,
        readdirSync(assets).find((name) => name.endsWith(".catalog"))!,
      ),
    );
  };
  for (const text of [YAML, JSON.stringify({ ...SWAGGER, info: { title: "Größe" } }, null, 1)]) {
    assert.deepEqual(
      await catalogOf(`\ufeff${text.replaceAll("\n", "\r\n")}`),
      await catalogOf(text),
    );
    await assert.rejects(catalogOf(Buffer.from(`\ufeff${text}`, "utf16le")), /line 1 is not UTF-8/);
    await assert.rejects(catalogOf(Buffer.from(text, "latin1")), /UTF-8/);
  }
});

test("YAML whose aliases multiply is refused", async () => {
  const levels = Array.from(
    { length: 30 },
    (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`,
  );
  await assert.rejects(
    progressOf(files({ "a.yaml": `openapi: 3.0.0\na0: &a0 [1]\n${levels.join("\n")}` })),
    /not valid YAML/,
  );
});

test("references cross files, and a cycle in another file is resolved by `components`", async () => {
  const { paths, components, ...rest } = await worker.value("search", "codemode.spec('split')");
  const { "x-tree": tree, "x-local": local } = paths["/trees"].get;
  assert.deepEqual([rest, local, tree.title], [{ openapi: "3.0.0" }, 7, "Own"]);
  assert.deepEqual(tree.properties.name, {
    type: "string",
    example: { $ref: "http://127.0.0.1:9/Users/1" },
  });
  assert.deepEqual(components.schemas[tree.properties.parent.$circular.split("/").pop()], {
    properties: tree.properties,
  });
  assert.deepEqual(components.schemas.tree, { type: "integer" });
  await worker.failure(
    "execute",
    "split.request({ path: '/trees' })",
    /no usable server.*`base_url`/,
  );
});

test("a flaw is reported with its location", async () => {
  const progress = await progressOf(files(SPLIT));
  assert.match(progress, /warning: cannot use .*missing\.yaml: No such file/);
  assert.match(
    progress,
    /#\/paths\/~1gone\/get\/x-b: \$ref "\.\.\/tree\.json#\/none" names nothing/,
  );
  assert.match(progress, /api: 2 operations, 1 kB/);
  assert.doesNotMatch(progress, /Users/);
});

test("a remote description has remote parts, and no local ones", async () => {
  const local = files({ "private.json": '{"summary": "private"}' });
  const paths = {
    "/a": {
      get: { $ref: "part.yaml" },
      put: { $ref: pathToFileURL(local).href },
      post: { $ref: local },
    },
  };
  upstream.on("/latest", () => Response.redirect(`${upstream.origin}/v3/main.json`));
  upstream.on("/v3/main.json", () =>
    Response.json({ openapi: "3.0.0", servers: [{ url: "api" }], paths }),
  );
  upstream.on("/v3/part.yaml", () => Response.redirect(`${upstream.origin}/moved/part.yaml`));
  upstream.on("/moved/part.yaml", () => new Response("$ref: beside.yaml"));
  upstream.on("/moved/beside.yaml", () => new Response("summary: public"));
  const remote = await TestWorker.start(source("api", `${upstream.origin}/latest`));
  const summaries = await remote.value(
    "search",
    "Object.values(spec.paths['/a']).map((one) => one.summary)",
  );
  await remote.call("execute", "api.request({ path: '/a' })");
  await remote.stop();
  assert.equal(upstream.received.at(-1)!.path, "/v3/api/a");
  assert.deepEqual(summaries, ["public", null, null]);
});

test("Swagger 2.0 is shown in 3.0's form", async () => {
  const spec = await worker.value("search", "codemode.spec('swagger')");
  const schema = { properties: { next: { $circular: "#/components/schemas/Node" } } };
  assert.deepEqual(Object.keys(spec), ["openapi", "paths", "servers", "components"]);
  assert.deepEqual(spec.components, {
    schemas: { Node: schema },
    securitySchemes: { key: { type: "http", scheme: "basic" } },
  });
  const { get, put, patch } = spec.paths["/nodes"];
  assert.deepEqual(get.responses[200], {
    description: "",
    content: { "application/json": { schema } },
  });
  assert.deepEqual(put.requestBody, {
    required: true,
    content: { "application/json": { schema } },
  });
  assert.deepEqual(patch.requestBody.content["multipart/form-data"].schema.properties, {
    file: { type: "string", format: "binary" },
  });
});

test("its requests are encoded as it says", async () => {
  const query = "{ tags: ['a', 'b'], id: [1, 2], or: ['x', 'y'] }";
  assert.equal(
    (await sent(`swagger.request({ path: '/nodes', query: ${query} })`)).path,
    "/v2/nodes?tags=a,b&id=1&id=2&or=x%7Cy",
  );
  const form = await sent(
    "swagger.request({ method: 'POST', path: '/nodes', body: { text: 'a&b' } })",
  );
  assert.deepEqual(
    [form.headers.get("content-type"), `${form.body}`],
    ["application/x-www-form-urlencoded", "text=a%26b"],
  );
  const { body, headers } = await sent(
    "swagger.request({ method: 'PATCH', path: '/nodes', body: { file: new File([new Uint8Array([0, 255])], 'a.bin') } })",
  );
  const file = (await new Response(new Uint8Array(body), { headers }).formData()).get(
    "file",
  ) as File;
  assert.deepEqual([file.name, [...(await file.bytes())]], ["a.bin", [0, 255]]);
});

test("a request goes to its operation's server, unless `base_url` replaces them all", async () => {
  assert.equal((await sent("servers.request({ path: '/other' })")).path, "/eu/v1/other");
  assert.equal(
    (await sent("servers.request({ method: 'POST', path: '/files' })")).path,
    "/uploads/files",
  );
  assert.equal(
    (await sent("replaced.request({ method: 'POST', path: '/files' })")).path,
    "/proxy/files",
  );
  assert.equal((await sent("servers.request({ path: '/one' })")).path, "/one/one");
  await worker.failure(
    "execute",
    "servers.request({ path: '/agent' })",
    /no usable server.*`server_variables`/,
  );
});
