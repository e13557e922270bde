// A hundred people call at once, among runaways and abandoned calls. Each must get their own answer.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { DEMO_ACCOUNT } from "../demo/api.ts";
import { seeded } from "../tests/support/inputs.ts";
import { READ_ONLY, mcpSource, modern, serveMcp, tool } from "../tests/support/mcp.ts";
import { holder, startUpstream } from "../tests/support/upstream.ts";
import { cloudflareSource } from "../tests/support/worker.ts";
import { DESCRIPTION } from "./fixture.ts";
import { measuredWorker, wasmMegabytes } from "./memory.ts";
import { printTable, summarise } from "./timing.ts";

const CLIENTS = 100;
const MAX_MEGABYTES = 96;
/** In a shorter run, each kind of runaway may not have come yet. */
const CALLS_TO_LEVEL_OFF = 10_000;
const MAX_DELAY_MS = 400;
const TOKENS = Array.from({ length: CLIENTS }, (_, index) => `cfut_person${index}`);
const ROWS = JSON.stringify(Array.from({ length: 4000 }, (_, n) => ({ n, text: "x".repeat(50) })));

interface Call {
  name: string;
  code: string;
  expected: unknown;
}

const echo = (mark: number): string =>
  `(await cloudflare.request({ path: "/echo", query: { mark: ${mark} } })).result`;

/** `mark` is this call's alone, and `person` is what the API knows its caller as. */
function innocentCalls(mark: number, person: string): Call[] {
  const search = (code: string, expected: unknown): Call => ({
    name: "search",
    code: `[${mark}, ${code}]`,
    expected: [mark, expected],
  });
  const execute = (code: string, expected: unknown): Call => ({ name: "execute", code, expected });
  const own = `${person} ${mark}`;
  return [
    search('spec.paths["/zones"].get.responses[200] !== undefined', true),
    search(`[spec.info.mark ?? 0, spec.info.mark = ${mark}]`, [0, mark]),
    search('codemode.search("list zones").some(({ id }) => id === "GET /zones")', true),
    search(
      "Object.entries(spec.paths).filter(([path, item]) => /^.zones$/.test(path) && item.get).length",
      1,
    ),
    execute(`[globalThis.mark ?? 0, globalThis.mark = ${mark}]`, [0, mark]),
    execute(`[${echo(mark)}]`, [own]),
    execute(
      `const kept = Array(2000).fill(${mark}); return [${echo(mark)}, ${echo(mark)}, kept[1999]]`,
      [own, own, mark],
    ),
    execute(`Promise.all([1, 2, 3].map(async () => ${echo(mark)}))`, [own, own, own]),
    execute(
      `await new Promise((resolve) => setTimeout(resolve, 50)); return docs.echo({ mark: ${mark} })`,
      { mark },
    ),
    execute(
      `const { result } = await cloudflare.request({ path: "/rows" }); return [result.length, ${echo(mark)}]`,
      [4000, own],
    ),
  ];
}

/** Each with the limit that must end it. */
const RUNAWAYS: [string, RegExp][] = [
  ["for (;;);", /cpu_units/],
  ['/(a+)+$/.test("a".repeat(60) + "b")', /cpu_units/],
  [
    `const all = [${echo(0)}]; for (;;) all.push({ text: "x".repeat(999) + all.length })`,
    /memory_bytes/,
  ],
  ["const deeper = () => deeper() + 1; deeper()", /Stack limit/],
  [`Promise.all(Array.from({ length: 1000 }, async () => ${echo(0)}))`, /upstream_calls/],
];

async function startUpstreams(delay: () => Promise<void>) {
  const api = await startUpstream(
    Object.fromEntries(TOKENS.map((token) => [token, holder(token)])),
  );
  api.on("/echo", async ({ headers }, query) => {
    await delay();
    return Response.json(`${headers.get("authorization")!.split("_")[1]} ${query.get("mark")}`);
  });
  api.on("/rows", () =>
    delay().then(() => new Response(ROWS, { headers: { "content-type": "application/json" } })),
  );
  const docs = await serveMcp((_, message) =>
    modern(message, [tool("echo", READ_ONLY)], (call) =>
      delay().then(() => ({ structuredContent: call.arguments })),
    ),
  );
  return { api, docs };
}

export async function endure(total: number, seed: number): Promise<void> {
  const { below, pick } = seeded(seed);
  const { api, docs } = await startUpstreams(() => sleep(below(MAX_DELAY_MS)));
  const worker = await measuredWorker(
    `[access]\nallow = ["account:${DEMO_ACCOUNT.id}"]\n` +
      cloudflareSource(api.origin, 'auth = "caller"', DESCRIPTION) +
      mcpSource("docs", docs.url),
  );
  const counts = { right: 0, busy: 0, runaways: 0, abandoned: 0 };
  const [faults, times, memory] = [[] as string[], [] as number[], [] as number[]];

  async function makeCall(mark: number, token: string): Promise<keyof typeof counts> {
    if (mark % 100 === 25) {
      const code = `const kept = Array(20000).fill(0); for (const _ of [1, 2, 3]) ${echo(mark)}`;
      await worker
        .call("execute", code, { token, signal: AbortSignal.timeout(5 + below(300)) })
        .catch(() => {});
      return "abandoned";
    }
    const [runaway, limit] = mark % 100 === 75 ? pick(RUNAWAYS) : [];
    const { name, code, expected } = pick(innocentCalls(mark, token.split("_")[1]));
    const start = performance.now();
    const { isError, text } = await worker.call(runaway ? "execute" : name, runaway ?? code, {
      token,
    });
    if (isError && text.includes("server is busy")) return "busy";
    if (limit) return (assert.match(text, limit), "runaways");
    times.push(performance.now() - start);
    assert.equal(text, JSON.stringify(expected), `${code} gave ${text}`);
    return "right";
  }

  let [made, ended] = [0, 0];
  const began = performance.now();
  const clients = TOKENS.map(async (token) => {
    while (made < total) {
      const mark = ++made;
      await makeCall(mark, token).then(
        (outcome) => counts[outcome]++,
        (error) => faults.push(`${error.message} ${error.cause ?? ""}`),
      );
      const count = ++ended;
      if (count % Math.ceil(total / 10) > 0) continue;
      memory.push(await wasmMegabytes(worker));
      console.error(`${count} calls, ${faults.length} faults, ${memory.at(-1)!.toFixed(1)} MB`);
      [api.received.length, docs.seen.length] = [0, 0];
    }
  });
  await Promise.all(clients);
  const [seconds, peak, { median, p99 }] = [
    (performance.now() - began) / 1000,
    await wasmMegabytes(worker),
    summarise(times),
  ];
  await Promise.all([worker.stop(), api.stop(), docs.stop()]);
  printTable(
    [
      ...Object.keys(counts),
      "faults",
      "seconds",
      "median ms",
      "p99",
      "wasm MB at half",
      "at the end",
    ],
    [[...Object.values(counts), faults.length, seconds, median, p99, memory[4], peak]],
  );
  assert.deepEqual(faults.slice(0, 10), []);
  assert.ok(counts.busy < total / 100, "too many were told that the server is busy");
  assert.ok(peak < MAX_MEGABYTES, "the memory is too large");
  if (total >= CALLS_TO_LEVEL_OFF)
    assert.ok(peak - memory.at(-3)! < 1, "the memory is still growing");
}
