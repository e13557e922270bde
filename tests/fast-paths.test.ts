// Generated programs, large enough for the engine's fast paths, must give what they give in Node.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { seeded } from "./support/inputs.ts";
import { UNTHROTTLED, withMock } from "./support/worker.ts";

const { worker, upstream } = await withMock({ config: UNTHROTTLED });
const { below, pick } = seeded(8);
const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** Shows all that a program could see of a value, by way of no fast path. */
const SHOW = `const show = (value) =>
  typeof value !== "object" || value === null
    ? typeof value + (Object.is(value, -0) ? "-0" : escape(String(value)))
    : (Array.isArray(value) ? "[" : "{") + Reflect.ownKeys(value).map((key) => escape(String(key)) + ":" + show(value[key])) + "}";
const digest = (text) => { let hash = 0; for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) | 0; return hash + " " + text.slice(0, 40) };
const attempt = (act) => { try { return digest(show(act())) } catch (error) { return error.name } };`;

async function compare(expressions: string[], setUp = ""): Promise<void> {
  const attempts = expressions.map((expression) => `attempt(() => ${expression})`);
  const code = `(() => { "use strict"; ${SHOW} ${setUp}; return [${attempts.join(",\n")}].join("\\n") })()`;
  const [{ text }, expected] = [await worker.call("search", code), runInNewContext(code)];
  for (const [index, line] of expected.split("\n").entries())
    assert.equal(
      text.split("\n")[index],
      line,
      `${setUp}\n${expressions[index]}\n${text.slice(0, 200)}`,
    );
}

const KEYS = [
  "a",
  "b",
  "id",
  "7",
  "0",
  "",
  "é",
  "東",
  "__proto__",
  "toJSON",
  "\\u0061",
  "4294967294",
];
const SCALARS = [
  ..."0 -0 1 -7 2147483648 0.1 1e21 1E-7 5e-324 9007199254740993 123456789012345678901234567890".split(
    " ",
  ),
  ..."1.0 -0.0 true false null".split(" "),
  ...["", "a", "é", "東😀", "\\n\\u00e9\\/", "\\ud83d\\ude00", "\\u0000"].map(
    (text) => `"${text}"`,
  ),
];
const RARE = [
  "1e999",
  '"\\ud83d"',
  '"\ud83d"',
  "01",
  "1.",
  "'a'",
  '"\t"',
  "[1,]",
  "NaN",
  "\u00a01",
];

function json(depth: number, isClean: boolean): string {
  if (depth === 0 || below(4) === 0)
    return !isClean && below(300) === 0 ? pick(RARE) : pick(SCALARS);
  const member = () =>
    `"${pick(KEYS.slice(0, pick([3, 3, 12])))}"${pick(["", " "])}:${json(depth - 1, isClean)}`;
  return below(3) === 0
    ? `[${times(below(4), () => json(depth - 1, isClean)).join(",\n")}]`
    : `{${times(below(5), member)}}`;
}
const largeJson = (isClean = false): string => `[${times(60, () => json(3, isClean))}]`;

test("JSON.parse, and changes to what it made", async () => {
  const changes = [
    "0",
    "row.added = 1",
    "delete row.a",
    "Object.freeze(row)",
    "Object.setPrototypeOf(row, null)",
    "Object.defineProperty(row, 'b', { value: 3, enumerable: false })",
  ];
  for (let round = 0; round < 20; round++) {
    const parses = times(10, () => {
      const change = `(row, at) => { if (at % 3 === 0 && row instanceof Object) ${pick(changes)}; return row }`;
      return `JSON.parse(${JSON.stringify(largeJson())}).map(${change})`;
    });
    await compare(
      parses,
      round % 2 ? "Object.defineProperty(Object.prototype, 'id', { set() { throw 1 } })" : "",
    );
  }
  await compare([
    "JSON.parse(JSON.stringify(Array.from({ length: 9000 }, (_, at) => ({ a: 1, ['k' + at]: at }))))",
    "JSON.parse(JSON.stringify([1, 2].map(() => Object.fromEntries(Array.from({ length: 300 }, (_, at) => ['k' + at, at])))))",
    "JSON.parse('['.repeat(200) + ' '.repeat(1000) + ']'.repeat(200)).length",
    "JSON.parse('[1]' + ' '.repeat(2000), (key, value) => typeof value === 'number' ? 2 : value)",
    "JSON.parse('[1]' + ' '.repeat(2000) + 'x')",
    "JSON.parse()",
    "JSON.parse('9007199254740993' + '0'.repeat(1100) + 'e-1100')",
  ]);
});

test("a reply that comes in many reads", async () => {
  const body = `[${times(300, () => largeJson(true).replaceAll(/\d{16,}/g, "1"))}]`;
  upstream.on(
    "/large",
    () => new Response(body, { headers: { "content-type": "application/json" } }),
  );
  const code = `${SHOW} const { result } = await cloudflare.request({ path: "/large" }); return attempt(() => result)`;
  assert.equal(
    (await worker.call("execute", code)).text,
    runInNewContext(`${SHOW} attempt(() => JSON.parse(body))`, { body }),
  );
});

test("JSON.stringify", async () => {
  const odd = [
    "undefined",
    "() => 1",
    "Symbol()",
    "1n",
    "NaN",
    "new Date(0)",
    "new Number(1)",
    "[1, , 2]",
    "'\\ud83d'",
    "'é'.repeat(600).slice(1) + '\"'.repeat(600)",
    "({ b: 1, 2: 2, 1: 3 })",
    "({ get a() { return 1 } })",
    "({ [Symbol()]: 1, a: 2 })",
    "({ toJSON: () => 5 })",
    "Object.create({ toJSON: () => 6 })",
    "Object.defineProperty({ a: 1 }, 'b', { value: 2 })",
    "(o => (delete o.a, o.a = 3, o))({ a: 1, b: 2 })",
    "(o => o.o = o)({})",
    "new (class { #p = 1; a = 2 })()",
    "new Proxy({ a: 1 }, {})",
  ];
  const setUps = ["", "Object.prototype.toJSON = () => 'o'", "Array.prototype[1] = 'hole'"];
  for (const setUp of setUps) {
    const values = odd.map(
      (value) =>
        `{ a: JSON.parse(${JSON.stringify(json(2, true))}), z: [${value}, { value: ${value} }] }`,
    );
    const options = ["", "", ", null, 1", ", ['a']", ", 5", ", (key, value) => value"];
    await compare(
      [...odd, ...values].map((value) => `JSON.stringify(${value}${pick(options)})`),
      setUp,
    );
  }
});

test("sort", async () => {
  const comparators = [
    "(a, b) => a.n - b.n",
    "(a, b) => b.n - a.n",
    "(x, y) => (y.deep.pair[1] - x.deep.pair[1]) || x.n - y.n",
    "(a, b) => a.deep.pair.length - b.deep.pair.length || b.deep.pair[0] - a.deep.pair[0]",
    "(a, b) => a.n - b.n || calls++ * 0",
    "(a, b, c = calls++) => a.n - b.n",
    "(a, b) => a.n - a.n",
    "(a, b) => a.text - b.text",
    "((a, b) => a.n - b.n).bind()",
    "function (a, b) { return b.n - a.n }",
  ];
  const changes = [
    "0",
    "0",
    "rows[3].n = -0",
    "rows[3].n = Infinity",
    "rows[3].n = '2'",
    "rows[3].n = 1n",
    "rows[3] = undefined",
    "delete rows[3]",
    "rows[3] = null",
    "rows[3] = Object.create(rows[4])",
    "Object.defineProperty(rows[3], 'n', { get: () => (calls++, 2) })",
    "Object.freeze(rows).forEach((row) => (row.n = -row.at))",
  ];
  const rows = `Array.from({ length: 100 }, (_, at) => ({ at, n: at * 37 % 11 / 2, text: "" + at % 7, deep: { pair: [at % 3, at % 5].concat(at % 2 ? [] : [0]) } }))`;
  for (const comparator of comparators) {
    const sorts = changes
      .filter((change) => !change.includes("freeze") || comparator === comparators[0])
      .map(
        (change) =>
          `{ let calls = 0; const rows = ${rows}; ${change}; return [rows.sort(${comparator}) === rows, calls > 0, rows.map((row) => row?.at)] }`,
      );
    await compare(sorts);
  }
  const numbers = "Array.from({ length: 99 }, (_, at) => at * 7 % 13 - 6.5)";
  await compare([`${numbers}.sort((a, b) => b - a)`, `${numbers}.sort(async (a, b) => b - a)`]);
});

test("toLowerCase", async () => {
  const parts = [
    "Ab@[`{Z",
    "é",
    "É",
    "ÿ",
    "İ",
    "ΟΔΟΣ ",
    "東",
    "😀",
    "𐐀",
    "\ud83d",
    "Ⅷ",
    "x".repeat(40),
  ];
  const texts = times(200, () => JSON.stringify(times(below(4), () => pick(parts)).join("")));
  await compare([
    ...texts.map((text) => `${text}.toLowerCase()`),
    ...["5", "null", "['A']", "'A'.repeat(999).slice(1)"].map(
      (value) => `''.toLowerCase.call(${value})`,
    ),
  ]);
});

test("regular expressions", async () => {
  const atoms =
    "a b c A k s ab abc é 😀 . \\s \\S \\d \\w \\W [a-c] [^a] [^\\w] [b-é] \\n \\u212a \\u017f".split(
      " ",
    );
  const warm =
    'const warm = (regex) => { for (let use = 0; use < 8; use++) "".search(regex); return regex }';
  const pattern = (depth: number): string =>
    times(1 + below(4), () => {
      if (below(8) === 0) return pick(["^", "$", "\\b", "\\B"]);
      if (depth > 0 && below(10) === 0) return `(?${pick(["=", "!", "<=", "<!"])}${pattern(0)})`;
      const isGroup = depth > 0 && below(4) === 0;
      const repeats = isGroup
        ? ["?", "{2}", "{0,2}"]
        : ["?", "*", "+", "+?", "{2}", "{1,3}", "{2,}"];
      const atom = isGroup ? `(${pick(["", "?:"])}${pattern(0)}|${pattern(0)})` : pick(atoms);
      return atom + (below(3) === 0 ? pick(repeats) : "");
    }).join("");
  for (let round = 0; round < 20; round++) {
    const letters = [
      ..."aabbccAKks1 \n",
      ...[[], ["é"], ["é", "😀"], ["\u212a", "\u017f"]][round % 4],
    ];
    const text = times(600, () => pick(letters)).join("");
    const searches = times(100, () => {
      const source = JSON.stringify(below(10) ? pattern(1) : `(${pattern(0)})\\1${pattern(0)}`);
      // With `u`, V8 can match between the halves of a character, which the standard does not allow.
      const flags = pick([
        "g",
        "g",
        "gi",
        "gm",
        "gs",
        "gy",
        ...(text.includes("😀") ? [] : ["gu", "giu"]),
      ]);
      return `[...text.matchAll(warm(new RegExp(${source}, "${flags}")))].map((match) => [match.index, ...match])`;
    });
    await compare(searches, `${warm}; const text = ${JSON.stringify(text)}`);
  }
});

test("none runs out of memory where QuickJS's own function would not", async () => {
  for (const expression of [
    "{ const text = JSON.stringify({ s: 'x'.repeat(1e5) }); for (let at = 0; at < 600; at++) { const o = JSON.parse(text); o.o = o } }",
    "JSON.parse('[' + '0,'.repeat(22e5) + '0]').length",
    "JSON.stringify(['東', ...Array(9000).fill('x'.repeat(1000))]).length",
    "JSON.stringify(Array(17000).fill('x'.repeat(1000))).length",
  ])
    await compare([expression]);
});

test("the replaced built-ins look like the originals", async () => {
  const functions = [
    "Object.keys",
    "Object.entries",
    "JSON.parse",
    "JSON.stringify",
    "[].sort",
    "''.toLowerCase",
  ];
  await compare([
    ...functions.flatMap((name) => [`[${name}.name, ${name}.length]`, `new (${name})()`]),
    "[Object.keys(JSON), Object.keys(Array.prototype), Object.values('ab'), Object.entries([1])]",
    "Object.keys()",
  ]);
});
