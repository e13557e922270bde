// The typed module: how it is served, its types, and its calls through `/call`.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, beforeEach, test } from "node:test";
import { DEMO_USER } from "../demo/api.ts";
import { ROOT } from "../scripts/lib/process.js";
import { READ_ONLY, mcpSource, modern, serveMcp, text, tool } from "./support/mcp.ts";
import { fetchModule, importModule, typeCheck } from "./support/module.ts";
import { connect } from "./support/oauth.ts";
import { ZONE, startUpstream } from "./support/upstream.ts";
import {
  KEY,
  OPERATOR_TOKEN,
  TestWorker,
  UNTHROTTLED,
  cloudflareSource,
  descriptionFile,
  source,
} from "./support/worker.ts";

const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const content = (schema: object, type = "application/json") => ({
  content: { [type]: { schema } },
});
const string = { type: "string" };
const id = [{ name: "id", in: "path", required: true, schema: string }];
const description = descriptionFile({
  paths: {
    "/pets": {
      get: {
        operationId: "listPets",
        parameters: [
          { name: "kind", in: "query", schema: { enum: ["cat", "dog"] } },
          { name: "owner", in: "query", schema: { ...string, readOnly: true } },
          { name: "port", in: "query", schema: { ...string, format: "int-or-string" } },
          { name: "size", in: "query", schema: { allOf: [{ enum: [1, 2] }, { enum: [2, 3] }] } },
          {
            name: "spot",
            in: "query",
            schema: { type: "array", prefixItems: [string], maxItems: 1 },
          },
        ],
        responses: { 200: content({ type: "array", items: ref("Pet") }) },
      },
      post: {
        operationId: "create-pet",
        requestBody: { required: true, ...content(ref("Cat")) },
        responses: { 201: content(ref("Cat")), 204: {} },
      },
    },
    "/files/{id}": {
      parameters: id,
      get: { responses: { 200: content(string, "image/png") } },
      put: {
        operationId: "upload",
        requestBody: content(
          {
            type: "object",
            properties: { file: { type: "string", format: "binary" }, note: string },
          },
          "multipart/form-data",
        ),
      },
    },
    "/events": {
      get: {
        operationId: "events",
        responses: {
          200: content(
            { type: "object", properties: { word: string }, required: ["word"] },
            "text/event-stream",
          ),
        },
      },
    },
  },
  components: {
    schemas: {
      Pet: { oneOf: [ref("Cat"), ref("Dog")] },
      Base: {
        type: "object",
        required: ["id", "name"],
        properties: {
          id: { ...string, readOnly: true },
          name: string,
          "pet-tag": { ...string, nullable: true },
          scores: { type: "object", additionalProperties: { type: "integer" } },
        },
      },
      Cat: {
        allOf: [
          ref("Base"),
          {
            required: ["kind"],
            properties: { kind: { enum: ["cat"] }, kittens: { type: "array", items: ref("Cat") } },
          },
        ],
      },
      Dog: {
        allOf: [
          ref("Pet"),
          {
            required: ["kind", "tricks"],
            properties: { kind: { enum: ["dog"] }, tricks: { type: "integer" } },
          },
        ],
      },
    },
  },
});

const HOSTILE = [
  `*/ globalThis.broken = 1; /*`,
  `"+(globalThis.broken=1)+"`,
  "\nglobalThis.broken=1//",
  "\u2028globalThis.broken=1//",
  "${globalThis.broken=1}`'\\",
  "@ts-expect-error",
  "",
  "__proto__",
  "class",
  "1st",
  "日本語",
  "a-b",
  "a_b",
  "aB",
];
const awkward = HOSTILE.map((words) =>
  tool(words, {
    description: words,
    inputSchema: {
      type: "object",
      $defs: { [words]: { title: words, properties: { self: { $ref: "#" } } } },
      properties: {
        [words]: { description: words, enum: [words, 1, null] },
        inner: { $ref: `#/$defs/${encodeURIComponent(words.replaceAll("/", "~1"))}` },
      },
    },
  }),
);
const sum = tool("sum", {
  ...READ_ONLY,
  inputSchema: {
    type: "object",
    additionalProperties: false,
    required: ["terms"],
    properties: {
      terms: { type: "array", items: { type: "number" } },
      pair: { prefixItems: [string, { type: "number" }] },
    },
  },
  outputSchema: {
    type: "object",
    required: ["total"],
    properties: { total: { type: ["number", "null"] } },
  },
});
const tools = await serveMcp(({ url }, message) =>
  modern(
    message,
    url.endsWith("odd") ? awkward : [sum, tool("fail"), tool("follow", { streaming: true })],
    ({ name, arguments: args }) => {
      if (name === "sum")
        return {
          content: [],
          structuredContent: { total: args.terms.reduce((a: number, b: number) => a + b) },
        };
      return name === "fail" ? { ...text("No."), isError: true } : text(JSON.stringify(name));
    },
  ),
);
const upstream = await startUpstream({ [OPERATOR_TOKEN]: DEMO_USER });
const worker = await TestWorker.start(
  UNTHROTTLED +
    cloudflareSource(upstream.origin) +
    source(
      "pets",
      description,
      `base_url = "${upstream.origin}"\nauth = { bearer = "API_TOKEN" }\ndeny = ["GET /files/secret"]`,
    ) +
    mcpSource("math", tools.url) +
    mcpSource("odd", `${tools.origin}/odd`),
);
beforeEach(() => upstream.reset());
after(() => Promise.all([worker.stop(), upstream.stop(), tools.stop()]));

const { path, codemode, default: byDefault, onBothSides } = await importModule(worker);

test("it is served to an admitted caller, with a strong tag, and is the same in every isolate", async () => {
  assert.equal((await fetchModule(worker, "", { authorization: "" })).status, 401);
  const response = await fetchModule(worker);
  const body = await response.text();
  const etag = `"${createHash("sha256").update(body).digest("hex")}"`;
  assert.deepEqual(
    ["content-type", "cache-control", "etag"].map((name) => response.headers.get(name)),
    ["text/typescript; charset=utf-8", "private, max-age=60, must-revalidate", etag],
  );
  await worker.served.restart();
  for (const [known, status] of [
    [etag, 304],
    [`"other", ${etag}`, 304],
    ["*", 304],
    ['"other"', 200],
  ] as const) {
    const again = await fetchModule(worker, "", { "if-none-match": known });
    assert.deepEqual(
      [again.status, again.headers.get("etag"), await again.text()],
      [status, etag, status === 200 ? body : ""],
    );
  }
  assert.deepEqual(Object.keys(codemode), Object.keys(codemode).toSorted());
  assert.equal(byDefault, codemode);
});

test("it shows only what is asked for and what the caller may use", async () => {
  const members = async (query: string, token = KEY) =>
    (await (await fetchModule(worker, query, { authorization: `Bearer ${token}` })).text()).match(
      /(?<=^ {2})\w+(?=: \(input)/gm,
    );
  assert.deepEqual(await members("?source=math"), ["math_fail", "math_follow", "math_sum"]);
  const { access_token } = await connect(worker, {
    "access.cloudflare": "none",
    "access.pets": "read",
    "access.math": "read",
  });
  assert.deepEqual(await members("", access_token), [
    "math_sum",
    "pets_events",
    "pets_get_files_id",
    "pets_listPets",
  ]);
  assert.equal(
    (await fetchModule(worker, "?source=odd", { authorization: `Bearer ${access_token}` })).status,
    404,
  );
  assert.doesNotMatch(
    await (await fetchModule(worker, "?source=cloudflare")).text(),
    /__codemode_call_stream/,
  );
});

test("right programs compile, and wrong ones do not", async () => {
  const program = join(dirname(path), "program.mts");
  const wrong = [
    'codemode.pets_listPets({ query: { kind: "fish" } })',
    'codemode.pets_listPets({ query: { knid: "cat" } })',
    "codemode.pets_listPets({ query: { size: 3 } })",
    'codemode.pets_listPets({ query: { spot: ["a", "b"] } })',
    "codemode.pets_create_pet()",
    'codemode.pets_create_pet({ body: { kind: "cat" } })',
    'codemode.pets_create_pet({ body: { kind: "cat", name: "a", kittens: [{ kind: "cat", name: 1 }] } })',
    'codemode.pets_create_pet({ body: { kind: "cat", name: "a", scores: { a: "b" } } })',
    "codemode.pets_get_files_id({ path: {} })",
    'codemode.math_sum({ terms: ["1"] })',
    "codemode.math_sum({ terms: [], more: 1 })",
    "codemode.math_sum({ terms: [], pair: [1] })",
    "(await codemode.math_sum({ terms: [] })).total.toFixed()",
    '(await codemode.pets_create_pet({ body: { kind: "cat", name: "a" } })).result.id',
  ];
  writeFileSync(
    program,
    `import codemode from "./codemode.mts";
    const made = await codemode.pets_create_pet({ body: { kind: "cat", name: "a", "pet-tag": null, scores: { a: 1 }, kittens: [{ kind: "cat", name: "b" }] } });
    const id: string | undefined = made.result?.kittens?.[0].id;
    for (const pet of (await codemode.pets_listPets()).result) if (pet.kind === "dog") pet.tricks.toFixed();
    await codemode.pets_listPets({ query: { owner: "a", port: 80, size: 2, spot: ["a"] } });
    for await (const { word } of codemode.pets_events()) word.trim();
    await codemode.pets_upload({ path: { id: "a" }, body: { file: new Blob([]) } });
    await codemode.math_sum({ terms: [1], pair: ["a", 1] });
    ${wrong.map((line) => `// @ts-expect-error\n${line};`).join("\n")}`,
  );
  await typeCheck([program]);
  await typeCheck(
    [path],
    "--lib",
    "es2022",
    "--types",
    "node",
    "--typeRoots",
    join(ROOT, "node_modules", "@types"),
    "--noUncheckedIndexedAccess",
    "--exactOptionalPropertyTypes",
  );
});

test("no upstream text becomes code, and every awkward tool can be called", async () => {
  const names = Object.keys(codemode).filter((name) => name.startsWith("odd_"));
  const called = await onBothSides(
    `return Promise.all(${JSON.stringify(names)}.map(name => codemode[name]()))`,
  );
  assert.deepEqual(called.toSorted(), HOSTILE.filter(Boolean).toSorted());
  assert.equal((globalThis as any).broken, undefined);
});

test("members take, return and throw what they do in the sandbox", async () => {
  assert.deepEqual(await onBothSides("return codemode.math_sum({terms: [1, 2]})"), { total: 3 });
  const list = `codemode.cloudflare_listDnsRecords({path: {zone_id: "${ZONE}"}, query: {per_page: 5}})`;
  assert.deepEqual(
    await onBothSides(
      `const {status, result, result_info} = await ${list}; return [status, result.length, result_info.page]`,
    ),
    [200, 5, 1],
  );

  upstream.on(
    "/files/a%2Fb%20c",
    () => new Response(Uint8Array.of(0, 255), { headers: { "content-type": "image/png" } }),
  );
  assert.deepEqual(
    await onBothSides(
      'const {result} = await codemode.pets_get_files_id({path: {id: "a/b c"}}); return [result instanceof Uint8Array, ...result]',
    ),
    [true, 0, 255],
  );
  upstream.on(
    "/pets",
    async (request) =>
      new Response(await request.text(), { headers: { "content-type": "application/json" } }),
  );
  assert.equal(
    await onBothSides(
      "return String((await codemode.pets_create_pet({body: {n: 2n ** 63n + 1n}})).result.n)",
    ),
    "9223372036854775809",
  );
  upstream.on("/files/f", async (request) => {
    const parts = request.headers.get("content-type")!.startsWith("multipart")
      ? [...(await request.formData())]
      : [[request.headers.get("content-type"), await request.blob()]];
    return Response.json(
      await Promise.all(
        parts.map(async ([name, value]: any) =>
          [name, value.name, await (value.text?.() ?? value)].join(),
        ),
      ),
    );
  });
  for (const [body, received] of [
    ['{file: new File(["é"], "a.txt"), note: "n"}', ["note,,n", "file,a.txt,é"]],
    [
      '(form => (form.append("a", "1"), form.append("b", new Blob(["2"]), "b.bin"), form))(new FormData())',
      ["a,,1", "b,b.bin,2"],
    ],
    ['new Blob(["raw"], {type: "text/csv"})', ["text/csv,,raw"]],
  ] as const) {
    assert.deepEqual(
      await onBothSides(
        `return (await codemode.pets_upload({path: {id: "f"}, body: ${body}})).result`,
      ),
      received,
    );
  }

  upstream.on("/files/gone", () => Response.json({ why: "gone" }, { status: 410 }));
  for (const [call, expected] of [
    ['pets_get_files_id({path: {id: "gone"}})', /^GET \/files\/gone failed with 410.*,410,gone$/],
    ['pets_get_files_id({path: {id: "secret"}})', /does not allow this route/],
    ['pets_get_files_id({path: {id: ".."}})', /has a \. or \.\. segment/],
    ['pets_get_files_id({path: {id: ""}})', /`path\.id` must be/],
    ['pets_listPets({kind: "cat"})', /there is no input `kind`/],
    ["math_fail()", /^math\.fail failed: No\./],
  ] as const) {
    assert.match(
      await onBothSides(
        `return codemode.${call}.catch(e => e instanceof Error && [e.message, e.status, e.body?.why].join())`,
      ),
      expected,
    );
  }
  await assert.rejects(
    codemode.pets_create_pet({ body: { a: { b: new Uint8Array(1) } } }),
    /`body\.a\.b` is binary/,
  );
});

test("`/call` has the access check and the policy of `execute`", async () => {
  const call = (name: string, body: string, token = KEY) =>
    fetch(new URL(`/call/${name}`, worker.mcp), {
      method: "POST",
      body,
      headers: { authorization: `Bearer ${token}` },
    });
  const { access_token } = await connect(worker, { "access.pets": "read" });
  for (const [status, ...args] of [
    [401, "pets_listPets", "{}", "wrong"],
    [404, "pets_nothing", "{}"],
    [404, "nothing", "{}"],
    [400, "pets_listPets", "{"],
    [400, "math_sum", "[]"],
    [403, "pets_get_files_id", '{"path": {"id": "secret"}}'],
    [403, "math_sum", '{"terms": [1]}', access_token],
    [424, "math_fail", ""],
  ] as [number, string, string, string?][]) {
    const response = await call(...args);
    assert.deepEqual(
      [response.status, typeof ((await response.json()) as any).error.message],
      [status, "string"],
      args[0],
    );
  }
  const refused = await call("pets_create_pet", '{"body": {}}', access_token);
  assert.match(refused.headers.get("www-authenticate")!, /insufficient_scope.*pets:write/);
  assert.ok(upstream.received.every(({ path: sent }) => !sent.startsWith("/pets")));
});

test("the example script compiles and runs", async (t) => {
  const script = join(dirname(path), "zones.mts");
  writeFileSync(script, readFileSync(join(ROOT, "examples", "module-script", "zones.mts")));
  await typeCheck([script]);
  const lines: string[] = [];
  t.mock.method(console, "log", (line: string) => lines.push(line));
  await import(script);
  assert.match(lines.join("\n"), /^example\.com: \d+ records\nexample\.org: \d+ records$/);
});
