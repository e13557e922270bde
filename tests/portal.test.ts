// The portal, in front of MCP servers that are not ours and of a second copy of this Worker.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { McpServer as LegacyServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { createServer as createEverything } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { z } from "zod";
import { DEMO_ACCOUNT, DEMO_USER } from "../demo/api.ts";
import { mcpSource, serveMcp, text, withSessions } from "./support/mcp.ts";
import { connect } from "./support/oauth.ts";
import { ZONE } from "./support/upstream.ts";
import { KEY, TestWorker, cloudflareSource, withMock } from "./support/worker.ts";

const PERSON = "cfut_a-person-of-the-demo-account";
const cleanups: (() => void)[] = [];
const everything = await serveMcp(
  withSessions(() => {
    const { server, cleanup } = createEverything();
    cleanups.push(cleanup);
    return server;
  }).handle,
);

const sessions = withSessions(() => {
  const server = new LegacyServer({ name: "legacy", version: "1" });
  let count = 0;
  const inputSchema = { a: z.number(), b: z.number() };
  server.registerTool(
    "add-numbers",
    { description: "Adds two numbers.", inputSchema, annotations: { readOnlyHint: true } },
    ({ a, b }) => text(`${a + b}`),
  );
  server.registerTool("count", { description: "Counts the calls of this session." }, () =>
    text(`${++count}`),
  );
  server.registerTool("delete_everything", {}, () => text("gone"));
  return server;
});
const legacy = await serveMcp(sessions.handle);

const handler = createMcpHandler(
  () => {
    const server = new McpServer({ name: "modern", version: "1" });
    const Folder: any = z.object({
      name: z.string(),
      get folders() {
        return z.array(Folder).optional();
      },
    });
    server.registerTool(
      "create_issue",
      {
        description: "Files an issue in the tracker.",
        inputSchema: z.object({
          title: z.string().describe("One line."),
          region: z.string().meta({ "x-mcp-header": "Region" }),
        }),
        outputSchema: z.object({ id: z.string() }),
      },
      ({ region }) => ({ ...text("Filed."), structuredContent: { id: `${region}-1` } }),
    );
    server.registerTool(
      "measure_tree",
      { inputSchema: Folder, annotations: { readOnlyHint: true } },
      ({ folders }) => text(`${folders.length}`),
    );
    server.registerTool("fail", {}, () => ({ ...text("The tracker is closed."), isError: true }));
    return server;
  },
  { legacy: "reject" },
);
const current = await serveMcp((request) => handler.fetch(request));

const { worker: inner, upstream } = await withMock({ holders: { [PERSON]: DEMO_USER } });
const worker = await TestWorker.start(
  `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]\n` +
    mcpSource("everything", everything.url, 'deny = ["get-env"]') +
    mcpSource("legacy", legacy.url, 'deny = ["DELETE_*"]\nreads = ["count"]') +
    mcpSource("tracker", current.url) +
    mcpSource("inner", inner.mcp.href, 'auth = { bearer = "INNER_KEY" }') +
    mcpSource(
      "few",
      legacy.url,
      'only = ["add_numbers", "count"]\nread_only = true\nallow = ["user:nobody@example.com"]',
    ) +
    cloudflareSource(upstream.origin),
  { INNER_KEY: KEY },
);
after(async () => {
  await worker.stop();
  cleanups.forEach((cleanup) => cleanup());
  for (const server of [everything, legacy, current]) server.stop();
});

test("each era has its own handshake, once, and a warm call is one request", async () => {
  assert.equal(await worker.value("execute", "legacy.add_numbers({a: 1, b: 2})"), 3);
  assert.deepEqual(legacy.drain(), [
    "server/discover",
    "initialize",
    "notifications/initialized",
    "tools/list",
    "tools/call",
  ]);
  assert.deepEqual(
    await worker.value("execute", 'tracker.create_issue({title: "a", region: "é u"})'),
    { id: "é u-1" },
  );
  assert.deepEqual(current.drain(), ["server/discover", "tools/list", "tools/call"]);

  await worker.value(
    "execute",
    '[await legacy["add-numbers"]({a: 1, b: 2}), await codemode.tracker_measure_tree({name: "a", folders: []})]',
  );
  assert.deepEqual([legacy.drain(), current.drain()], [["tools/call"], ["tools/call"]]);
});

test("a new isolate has the lists from KV", async () => {
  await worker.served.restart();
  await worker.value("search", 'codemode.search("issue", {source: "tracker"})');
  await worker.value("execute", 'tracker.measure_tree({name: "a", folders: []})');
  assert.deepEqual(current.drain(), ["tools/call"]);
});

test("tools are found and described as operations are", async () => {
  const first = (words: string) =>
    worker.value("search", `codemode.search(${JSON.stringify(words)})[0]`);
  assert.deepEqual(await first("file an issue"), {
    source: "tracker",
    id: "create_issue",
    summary: "Files an issue in the tracker.",
  });
  assert.equal((await first("add numbers with few")).source, "few", "a source's name counts");
  assert.equal((await first("tiny image")).id, "get-tiny-image");
  assert.equal((await first("create dns record")).id, "POST /zones/{zone_id}/dns_records");

  const described = async (args: string) =>
    (await worker.call("search", `codemode.describe(${args})`)).text;
  assert.equal(
    await described('"create_issue"'),
    "// Files an issue in the tracker.\ntracker.create_issue({\n title: string // One line.\n region: string\n}): Promise<{id: string}>",
  );
  assert.match(
    await described('"legacy.add_numbers"'),
    /@readonly\nlegacy\.add_numbers\(\{a: number; b: number\}\)/,
  );
  assert.match(await described('"measure_tree", {field: "folders.folders.name"}'), /^string/);
  assert.match(await described('"add-numbers"'), /Several sources have "add-numbers".*legacy, few/);

  const tools = await worker.value("search", 'codemode.tools().filter(t => t.source === "few")');
  assert.deepEqual(
    tools.map(({ name }: any) => name),
    ["add-numbers"],
  );
  assert.deepEqual(tools[0].inputSchema.required, ["a", "b"]);
  assert.deepEqual(await worker.value("execute", "Object.keys(tracker)"), [
    "create_issue",
    "measure_tree",
    "fail",
  ]);
  assert.equal((await worker.call("search", "spec.openapi")).text, "3.0.3");
  await worker.failure("search", 'codemode.spec("tracker")', /has tools, and no OpenAPI document/);
  await worker.failure("search", "codemode.tracker_fail()", /Only the execute tool/);
});

test("one program joins an API and several servers", async () => {
  const joined = await worker.call(
    "execute",
    `const zones = await cloudflare.paginate({path: "/zones"});
     const total = await legacy.add_numbers({a: zones.length, b: 40});
     const title = await everything.echo({message: String(total)});
     return {title, ...await tracker.create_issue({title, region: "eu"})};`,
  );
  assert.deepEqual(JSON.parse(joined.text), { title: "Echo: 42", id: "eu-1" });
  assert.match(joined.notes, /Completed writes:\n- tracker\.create_issue "Echo: 42", id eu-1$/);
});

test("results are plain values, an error throws, and an image reaches the client", async () => {
  const weather = await worker.value(
    "execute",
    'everything.get_structured_content({location: "Chicago"})',
  );
  assert.equal(typeof weather.temperature, "number");
  assert.match(
    (
      await worker.call(
        "execute",
        "everything.trigger_long_running_operation({duration: 0.2, steps: 2})",
      )
    ).text,
    /completed/,
  );
  const { notes } = await worker.failure(
    "execute",
    "tracker.fail()",
    /tracker\.fail failed: The tracker is closed\.\n.*line 1/,
  );
  assert.match(notes, /Tools that failed.*\n- tracker\.fail: The tracker is closed/);
  assert.equal(await worker.value("execute", "tracker.fail().catch(e => e.content.length)"), 1);
  await worker.failure("execute", 'legacy.add_numbers({a: "x"})', /expected number/);
  await worker.failure("execute", "legacy.add_numbers(1, 2)", /takes one object/);
  await worker.failure(
    "execute",
    "legacy.add_number({})",
    /has no tool "add_number".*Nearest: add_numbers/,
  );

  const { text: value, media } = await worker.call("execute", "everything.get_tiny_image()");
  assert.deepEqual(JSON.parse(value)[1], {
    type: "image",
    data: "[attachment 1]",
    mimeType: "image/png",
  });
  assert.equal(Buffer.from(media![0].data, "base64").subarray(1, 4).toString(), "PNG");
  const made = await worker.call(
    "execute",
    'console.log(new Blob(["a"], {type: "image/png"})); return [new Blob(["b"], {type: "image/png"}), {type: "image", mimeType: "image/png", data: "%"}]',
  );
  assert.deepEqual(made.media, [{ type: "image", data: "Yg==", mimeType: "image/png" }]);
  assert.match(made.notes, /left out: its `data` is not base64/);
});

test("a session is one person's, and is opened again when it expires", async () => {
  const count = (token: string) => worker.value("execute", "legacy.count()", { token });
  assert.deepEqual([await count(KEY), await count(KEY), await count(PERSON)], [1, 2, 1]);
  assert.ok(legacy.seen.every(({ headers }) => !headers.has("authorization")));
  sessions.sessions.clear();
  legacy.drain();
  assert.equal(await count(KEY), 1);
  assert.deepEqual(legacy.drain(), [
    "tools/call",
    "initialize",
    "notifications/initialized",
    "tools/call",
  ]);
});

test("a second copy of this Worker is a server like any other", async () => {
  const code = `console.log("inside"); return (await cloudflare.request({method: "POST", path: "/zones/${ZONE}/dns_records", body: {type: "A", name: "portal", content: "192.0.2.1"}})).result`;
  const { text: value, notes } = await worker.call(
    "execute",
    `(await inner.execute({code: ${JSON.stringify(code)}})).type`,
  );
  assert.equal(value, "A");
  assert.match(
    notes,
    /From `inner`: Logs:\ninside[^]*POST \/zones\/\w+\/dns_records "portal" → 200/,
  );
  await worker.failure(
    "execute",
    'inner.search({code: "nope"})',
    /inner\.search failed: ReferenceError/,
  );
});

test("one policy holds for tools", async () => {
  legacy.drain();
  await worker.failure(
    "execute",
    "legacy.delete_everything()",
    /has no tool.*or the operator does not allow it/,
  );
  await worker.failure("execute", "few.count()", /has no tool "count"/);
  for (const source of ["few", "inner"]) {
    await worker.failure("execute", `${source}.add_numbers({})`, /is not open to this caller/, {
      token: PERSON,
    });
  }
  const visible = await worker.value(
    "search",
    "[...new Set(codemode.tools().map(t => t.source))]",
    { token: PERSON },
  );
  assert.deepEqual(visible, ["everything", "legacy", "tracker"]);
  assert.ok(!legacy.drain().includes("tools/call"));

  const { access_token: token } = await connect(worker, {
    "access.legacy": "read",
    "access.tracker": "read",
  });
  assert.equal(
    await worker.value("execute", "await legacy.count() > 0 && legacy.add_numbers({a: 1, b: 1})", {
      token,
    }),
    2,
  );
  current.drain();
  const params = {
    name: "execute",
    arguments: { code: 'tracker.create_issue({title: "a", region: "b"})' },
  };
  const refused = await worker.post(
    { jsonrpc: "2.0", id: 1, method: "tools/call", params },
    { authorization: `Bearer ${token}` },
  );
  assert.equal(refused.status, 403);
  assert.match(refused.headers.get("www-authenticate")!, /insufficient_scope.*tracker:write/);
  assert.deepEqual(current.drain(), []);
});
