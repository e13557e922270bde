// Members that stream, in the typed module and in the sandbox.
import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import { seeded } from "./support/inputs.ts";
import { mcpSource, modern, serveMcp, sse, streamOf, text, tool } from "./support/mcp.ts";
import { importModule } from "./support/module.ts";
import { startUpstream } from "./support/upstream.ts";
import { OPERATOR_TOKEN, TestWorker, descriptionFile, source } from "./support/worker.ts";

const answers = (...types: string[]) => ({
  200: { content: Object.fromEntries(types.map((type) => [type, {}])) },
});
const description = descriptionFile({
  paths: {
    "/events": { get: { operationId: "events", responses: answers("text/event-stream") } },
    "/chat": {
      post: {
        operationId: "chat",
        requestBody: { content: { "application/json": {} } },
        responses: answers("application/json", "application/x-ndjson"),
      },
    },
  },
});
const tools = await serveMcp((_, message) =>
  modern(message, [tool("follow", { streaming: true })], () =>
    streamOf("text/event-stream", [
      sse({
        jsonrpc: "2.0",
        method: "notifications/progress",
        params: { progressToken: message.id, progress: 1 },
      }),
      sse({ jsonrpc: "2.0", id: message.id, result: text("end") }),
    ]),
  ),
);
const upstream = await startUpstream({});
const worker = await TestWorker.start(
  source("pets", description, `base_url = "${upstream.origin}"\nauth = { bearer = "API_TOKEN" }`) +
    mcpSource("math", tools.url),
);
beforeEach(() => upstream.reset());
after(() => Promise.all([worker.stop(), upstream.stop(), tools.stop()]));

const { codemode, setCodemodeFetch, onBothSides } = await importModule(worker);

const collect = (call: string) =>
  `const all = []; for await (const item of codemode.${call}) all.push(item); return all`;

test("a stream's items arrive as they are sent", async () => {
  const { promise: seen, resolve } = Promise.withResolvers<void>();
  upstream.on("/events", () =>
    streamOf(
      "text/event-stream",
      (async function* () {
        yield sse({ word: "first" });
        await seen;
        yield sse({ word: OPERATOR_TOKEN }).slice(0, 25);
        yield sse({ word: OPERATOR_TOKEN }).slice(25);
      })(),
    ),
  );
  const words = [];
  for await (const { word } of codemode.pets_events()) resolve(void words.push(word));
  assert.deepEqual(words, ["first", "REDACTED"]);
  assert.deepEqual(await onBothSides(collect("math_follow()")), [{ progress: 1 }, "end"]);

  upstream.on("/chat", async (request) =>
    ((await request.json()) as any).stream
      ? streamOf("application/x-ndjson", ["1\n", "\n2"])
      : Response.json(3),
  );
  assert.deepEqual(await onBothSides(collect("pets_chat({body: {stream: true}})")), [1, 2]);
  assert.equal(await onBothSides("return (await codemode.pets_chat({body: {}})).result"), 3);
});

test("any framing and any split of the bytes gives the same items, to the Worker and to the runtime", async (t) => {
  t.after(() => setCodemodeFetch(fetch));
  const { below, pick } = seeded(7);
  for (let round = 0; round < 24; round++) {
    const items = Array.from({ length: below(4) }, () => ({
      word: pick(["größe", "日本語", "😀", "a\nb", "data: x"]),
    }));
    const [isLines, end] = [round % 3 === 0, pick(["\n", "\r\n"])];
    const frames = items.map((item) =>
      isLines
        ? `${JSON.stringify(item)}\n`
        : `: c\nevent: word\ndata: {\ndata:${JSON.stringify(item).slice(1)}\n\n`,
    );
    const bytes = Buffer.from(
      (frames.join("") + (isLines ? "" : pick(["", "data: [DONE]\n\n"]))).replaceAll("\n", end),
    );
    const pieces: Buffer[] = [];
    for (let at = 0; at < bytes.length;) pieces.push(bytes.subarray(at, (at += 1 + below(9))));
    const reply = () => streamOf(isLines ? "application/x-ndjson" : "text/event-stream", pieces);
    upstream.on("/events", reply);
    setCodemodeFetch(round % 2 ? fetch : async () => reply());
    assert.deepEqual(await onBothSides(collect("pets_events()")), items);
  }
});

test("a broken stream rejects", async () => {
  const first = sse({ word: "a" });
  for (const [pieces, expected] of [
    [() => [first, 'data: {"word": "b'], /ended in the middle of an item/],
    [() => [first, "event: error\ndata: overloaded\n\n"], /sent an error: overloaded/],
    [
      async function* () {
        yield first;
        throw new Error("reset");
      },
      /broke off/,
    ],
  ] as const) {
    upstream.on("/events", () => streamOf("text/event-stream", pieces()));
    assert.match(
      await onBothSides(
        `try { ${collect("pets_events()")} } catch (error) { return error.message }`,
      ),
      expected,
    );
  }
});
