// Printing a result.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { seeded } from "./support/inputs.ts";
import { UNTHROTTLED, withMock } from "./support/worker.ts";

describe("with the default limit", async () => {
  const { worker } = await withMock();

  test("any value is readable", async () => {
    for (const [code, expected] of [
      ["undefined", "undefined"],
      ["new Map([['a', new Set([1])]])", '{"a":[1]}'],
      ["new Map([[1, 2]])", "[[1,2]]"],
      [
        "Object.assign(new TypeError('t', { cause: 1 }), { status: 4 })",
        '{"name":"TypeError","message":"t","cause":1,"status":4}',
      ],
      [
        "[2n ** 64n, -0, NaN, undefined, /x/g, new Date(0)]",
        '[18446744073709551616,0,null,null,"/x/g","1970-01-01T00:00:00.000Z"]',
      ],
      ["Uint8Array.of(255, 0)", '{"byteLength":2,"base64":"/wA="}'],
      ["new TextEncoder().encode('é').buffer", '{"byteLength":2,"text":"é"}'],
      [
        "[Float32Array.of(1.5), new Map([[1, 2]]).keys(), new WeakMap()]",
        '[[1.5],[1],"[WeakMap]"]',
      ],
      [
        "const a = { n: 1 }; a.self = [a]; ({ a, again: a.n })",
        '{"a":{"n":1,"self":["[Circular]"]},"again":1}',
      ],
      ["const twice = {}; [twice, twice]", "[{},{}]"],
      [
        "({ f() {}, s: Symbol('s'), p: Promise.resolve() })",
        '{"f":"[Function f]","s":"Symbol(s)","p":"[Promise: an `await` is missing]"}',
      ],
      [
        "({ get bad() { throw new Error('no') }, good: 1 })",
        '{"bad":{"name":"Error","message":"no"},"good":1}',
      ],
      ["['\\ud83d', { '\\udc00': 1 }]", '["\ufffd",{"\ufffd":1}]'],
      ["'plain \"text\" \\ud83d'", 'plain "text" \ufffd'],
    ]) {
      const { isError, text } = await worker.call("search", code);
      assert.deepEqual([isError, text], [false, expected], code);
    }
    await worker.failure("search", "throw 'text'", /^Uncaught text$/);
    await worker.failure("search", "throw { code: 1 }", /^Uncaught \{"code":1\}$/);
    await worker.failure("search", "throw null", /^Uncaught null$/);
  });

  test("a long text is cut at a line's end, and says how much is missing", async () => {
    const line = "www.example.com. 300 IN A 192.0.2.1\n";
    const { text } = await worker.call("search", `${JSON.stringify(line)}.repeat(3000)`);
    const [, kept, missing] = /^(.*192\.0\.2\.1)\n… (\d+) more characters$/s.exec(text)!;
    assert.ok(text.length <= 24_000 && text.length > 23_000);
    assert.equal(kept.length + Number(missing), line.length * 3000);
  });

  test("a long list keeps whole items, and the small fields after it", async () => {
    const { text, notes } = await worker.call(
      "search",
      "({ rows: Array.from({ length: 5000 }, (_, id) => ({ id, name: 'n' + id })), total: 5000, next: null })",
    );
    const { rows, ...rest } = JSON.parse(text);
    assert.deepEqual(rest, { total: 5000, next: null });
    assert.equal(rows.pop(), `… ${5000 - rows.length} more items`);
    assert.deepEqual(rows.at(-1), { id: rows.length - 1, name: `n${rows.length - 1}` });
    assert.match(notes, /output limit of 24000 characters.*\d+ of 5000 items in \.rows/);
  });

  test("a long JSON text stays valid", async () => {
    const { text } = await worker.call(
      "search",
      "JSON.stringify(Array.from({ length: 5000 }, (_, id) => ({ id })), null, 2)",
    );
    assert.match(JSON.parse(text).at(-1), /more items$/);
  });

  test("printing stops at the limit, however large or deep the value", async () => {
    for (const code of [
      "let a = [1]; for (let i = 0; i < 60; i++) a = [a, a]; a",
      "new Array(2 ** 32 - 1)",
      "let a = {}; for (let i = 0; i < 1e4; i++) a = { a }; a",
      "(function* () { for (;;) yield 1 })()",
    ]) {
      const { isError, text } = await worker.call("search", code);
      assert.equal(isError, false, text);
      assert.ok(JSON.parse(text) && text.length <= 24_000, code);
    }
  });

  test("long logs keep their start and their end", async () => {
    const { notes } = await worker.call(
      "search",
      "for (let i = 0; i < 20000; i++) console.log('line', i); 1",
    );
    assert.match(notes, /^Logs:\nline 0\n.*bytes of logs left out.*\nline 19999$/s);
    assert.ok(notes.length < 24_100);
  });
});

describe("with a small limit", async () => {
  const { worker } = await withMock({ config: `${UNTHROTTLED}output_characters = 600` });

  /** Whether `shown` is `value` with only declared cuts. */
  function assertPartOf(shown: any, value: any): void {
    if (typeof value === "string" && shown !== value) {
      const [, kept, missing] = /^(.*)… (\d+) more characters$/s.exec(shown)!;
      assert.ok(value.startsWith(kept));
      assert.equal(kept.length + Number(missing), value.length);
    } else if (typeof value === "object" && value !== null) {
      const entries = Object.entries<any>(shown);
      const missing = Number(
        /^(?:… )?(\d+) more (items|keys)$/.exec(entries.at(-1)?.[1])?.[1] ?? 0,
      );
      if (missing > 0) entries.pop();
      assert.equal(entries.length + missing, Object.keys(value).length);
      for (const [key, part] of entries) assertPartOf(part, value[key]);
    } else {
      assert.equal(shown, value);
    }
  }

  test("a random value is exact if it fits, and else valid JSON that says what it lacks", async () => {
    const { below, pick } = seeded(3);
    const text = () =>
      Array.from({ length: pick([0, 3, 12, 400]) }, () => pick([...'ab"\n\u0001é🚀'])).join("");
    const generate = (depth: number): unknown => {
      const members = () =>
        Array.from({ length: pick([0, 1, 2, 5, depth === 3 ? 60 : 9]) }, () => generate(depth - 1));
      if (depth === 0 || below(4) === 0) return pick([text, () => below(1000) / 8, () => null])();
      return below(2)
        ? members()
        : Object.fromEntries(
            members().map((member, index) => [`${below(9) ? "k" : text()}k${index}`, member]),
          );
    };
    for (let round = 0; round < 400; round++) {
      const value = [generate(3)];
      const json = JSON.stringify(value);
      const { text: shown, notes } = await worker.call("search", json);
      assert.ok(shown.length <= 600 && shown.isWellFormed(), json);
      if (json.length <= 600) assert.deepEqual([shown, notes], [json, ""]);
      else assert.match(notes, /^The result was cut/);
      assertPartOf(JSON.parse(shown), value);
    }
  });
});
