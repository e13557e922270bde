// The limits, and what one call can do to another.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ok } from "../demo/envelope.ts";
import { readCases } from "./support/inputs.ts";
import { never } from "./support/upstream.ts";
import { UNTHROTTLED, withMock } from "./support/worker.ts";

const NAMED_LIMITS: Record<string, RegExp> = {
  cpu: /^CPU limit of 500000000 units/,
  stack: /^Stack limit of 256 KiB.*nested too deeply/,
  memory: /^Memory limit of 48 MiB/,
  "deadlock, at once": /^Deadlock/,
  "wall time": /^Wall time limit of 55 s/,
  "upstream calls": /^(Error: )?Limit of 45 upstream calls/,
};

const MORE_RUNAWAYS = [
  { name: "nested-program", limit: "stack", code: `${"[".repeat(2e5)}${"]".repeat(2e5)}` },
  { name: "nested-types", limit: "stack", code: `let a: ${"Array<".repeat(5e4)}` },
  {
    name: "logs-at-depth",
    limit: "stack",
    code: "const f = () => { codemode.search('a'); [1].map(f) }; f()",
  },
  {
    name: "caught-memory",
    limit: "memory",
    code: "const a = []; for (;;) try { a.push('x'.repeat(1e6) + a.length + a[0]?.[5]), a.at(-1)[9] } catch {}",
  },
  { name: "log-flood", limit: "cpu", code: "for (;;) console.log('x'.repeat(1000))" },
  { name: "search-flood", limit: "cpu", code: "for (;;) codemode.search('list dns records')" },
  {
    name: "locale-flood",
    limit: "cpu",
    code: "for (let i = 0; ; i++) i.toLocaleString('de', { minimumIntegerDigits: 1 + i % 20, maximumFractionDigits: i % 19 })",
  },
  {
    name: "unawaited-flood",
    limit: "upstream calls",
    code: "for (;;) cloudflare.request({ path: '/zones' })",
  },
  {
    name: "caught-flood",
    limit: "upstream calls",
    code: "for (;;) await cloudflare.request({ path: '/none' }).catch(() => {})",
  },
];

describe("with the default limits", async () => {
  const { worker, upstream } = await withMock({ config: UNTHROTTLED });

  /** Starts a call that keeps `bytes` of state while it waits on the API. */
  async function suspended(name: string, bytes = 100) {
    const [arrived, released] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    upstream.on(`/wait/${name}`, () => (arrived.resolve(), released.promise.then(() => ok(name))));
    const result = worker.value(
      "execute",
      `
      const state = new Uint8Array(${bytes}).fill(7);
      const { result } = await cloudflare.request({ path: "/wait/${name}" });
      return [result, state[0] + state.at(-1)];`,
    );
    await Promise.race([arrived.promise, result]);
    return async () => {
      released.resolve();
      assert.deepEqual(await result, [name, 14]);
    };
  }

  for (const { name, limit, code } of [...readCases("runaways"), ...MORE_RUNAWAYS]) {
    test(`${name} ends at the ${limit} limit, and a call in flight completes`, async () => {
      const finish = await suspended(name);
      await worker.failure("execute", code, NAMED_LIMITS[limit]);
      await finish();
    });
  }

  test("a program that catches the limit on calls can return what it has, with a notice", async () => {
    const { text, notes } = await worker.call(
      "execute",
      "let n = 0; try { for (;; n++) await cloudflare.request({ path: '/user' }) } catch { return n }",
    );
    assert.deepEqual([text, /may be incomplete. Limit of 45/.test(notes)], ["45", true]);
    upstream.reset();
    const all =
      "await Promise.all(Array.from({ length: 100 }, () => cloudflare.request({ method: 'DELETE', path: '/a' })))";
    await worker.failure("execute", all, /None of the calls.*was sent/);
    assert.deepEqual(upstream.received, []);
  });

  test("a program's variables make room for printing its result", async () => {
    const code = `const large = new Uint8Array(40e6); return "[" + '{"a":1},'.repeat(200000) + "1]"`;
    assert.deepEqual((await worker.value("execute", code))[0], { a: 1 });
  });

  test("a program cannot make the host's memory or the second block grow without bound", async () => {
    const wide = "{ ['k'.repeat(20000)]: Array(4000).fill(0) }";
    await worker.failure(
      "execute",
      `cloudflare.request({ path: "/a", query: ${wide} })`,
      /URL is over/,
    );
    await worker.failure(
      "execute",
      `cloudflare.request({ method: "POST", path: "/a", body: ${wide}, contentType: "application/x-www-form-urlencoded" })`,
      /`request_bytes`/,
    );
    for (const code of [
      "for (let i = 0; i < 5000; i++) await cloudflare.request({ method: 'POST', path: '/' + 'a'.repeat(280), headers: { authorization: 'x' } }).catch(() => {})",
      "for (let i = 0; i < 300; i++) setTimeout(() => { throw new Error('x'.repeat(20000)) }, i / 10)",
    ]) {
      assert.ok((await worker.call("execute", code)).notes.length < 24_000, code);
    }
  });

  test("nothing that one call does is visible to the next", async () => {
    await worker.value(
      "execute",
      `
      globalThis.left = 1; Object.prototype.left = 1; JSON.parse = null; delete spec.paths["/zones"];
      cloudflare.request = null; console.log = null; setTimeout(() => { globalThis.late = 1 }, 1); return 0;`,
    );
    const seen =
      '[typeof left, typeof late, typeof JSON.parse, "/zones" in spec.paths, typeof cloudflare.request, typeof console.log]';
    assert.deepEqual(await worker.value("execute", seen), [
      "undefined",
      "undefined",
      "function",
      true,
      "function",
      "function",
    ]);
    assert.notEqual(
      await worker.value("search", "Math.random()"),
      await worker.value("search", "Math.random()"),
    );
  });

  test("there are no files, environment or network", async () => {
    const names = [
      "fetch",
      "process",
      "require",
      "std",
      "os",
      "WebAssembly",
      "WebSocket",
      "native",
      "codemodeBundle",
    ];
    assert.deepEqual(
      await worker.value(
        "execute",
        `${JSON.stringify(names)}.filter((name) => name in globalThis)`,
      ),
      [],
    );
    await worker.failure("execute", 'await import("os")', /os/);
  });

  test("calls that wait on the API keep their own state", async () => {
    upstream.on("/echo", (_, query) =>
      sleep(Number(query.get("n")) % 7).then(() => ok(Number(query.get("n")))),
    );
    const sum = (n: number) =>
      `let sum = 0; for (let i = 0; i < 3; i++) sum += (await cloudflare.request({ path: "/echo", query: { n: ${n} } })).result; sum`;
    const numbers = Array.from({ length: 60 }, (_, n) => n);
    assert.deepEqual(
      await Promise.all(numbers.map((n) => worker.value("execute", sum(n)))),
      numbers.map((n) => 3 * n),
    );
  });

  test("a call too large to park does not hold up small ones, and a second large one waits", async () => {
    const finishLarge = await suspended("large", 35e6);
    const finishSmall = await suspended("small");
    assert.equal(await worker.value("search", "Object.keys(spec.paths).length > 5"), true);
    await finishSmall();
    const second = worker.call("execute", "console.log('once'); new Uint8Array(30e6).length");
    await sleep(100);
    await finishLarge();
    assert.deepEqual(await second, { isError: false, text: "30000000", notes: "Logs:\nonce" });
  });
});

describe("with limits of the operator's own", async () => {
  const limits =
    "wall_seconds = 1\ncpu_units = 2000000\nmemory_bytes = 8388608\nupstream_calls = 3\nreply_bytes = 2000\nrequest_bytes = 2000";
  const { worker, upstream } = await withMock({ config: `[limits]\n${limits}` });

  test("each error names the configured value", async () => {
    upstream.on("/stall", never);
    upstream.on("/large", () => ok("x".repeat(3000)));
    await worker.failure("execute", "for (;;);", /CPU limit of 2000000 units/);
    await worker.failure("execute", "new Uint8Array(9e6)", /Memory limit of 8 MiB/);
    await worker.failure(
      "execute",
      "cloudflare.request({ path: '/stall' })",
      /Wall time limit of 1 s/,
    );
    await worker.failure(
      "execute",
      "for (;;) await new Promise((wake) => setTimeout(wake, 50))",
      /Wall time limit of 1 s/,
    );
    await worker.failure(
      "execute",
      "for (;;) await cloudflare.request({ path: '/user' })",
      /Limit of 3 upstream calls/,
    );
    await worker.failure(
      "execute",
      "cloudflare.request({ path: '/large' })",
      /Reply size limit of 2000 bytes/,
    );
    await worker.failure(
      "execute",
      "cloudflare.request({ method: 'PUT', path: '/a', body: 'x'.repeat(3000) })",
      /request size limit of 2000 bytes/,
    );
  });
});
