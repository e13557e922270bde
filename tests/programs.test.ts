// Programs in the forms that models write, and the errors that they get.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CLOUDFLARE, NEEDS_SPECS, readCases } from "./support/inputs.ts";
import { withMock } from "./support/worker.ts";

for (const [tool, options] of [
  ["execute", {}],
  ["search", NEEDS_SPECS],
] as const) {
  describe(`the cases for ${tool}`, options, async () => {
    const { worker } = await withMock({ description: tool === "search" ? CLOUDFLARE : undefined });
    for (const { name, code, expect } of readCases("programs").filter(
      (program) => program.tool === tool,
    )) {
      test(name, async () => assert.deepEqual(await worker.value(tool, code), expect));
    }
  });
}

describe("forms and errors", async () => {
  const { worker } = await withMock();

  test("each of these programs returns 7", async () => {
    for (const code of [
      "7",
      "\ufeff#!/usr/bin/env node\r\n3 + 4 // a closing comment",
      "(async () => 7)()",
      "(async () => { return 7 })();",
      "function () { return 7 };",
      "async function main() { return helper() }\nfunction helper() { return 7 }",
      "main();\nasync function main() { return 7 }",
      "const run = async () => 7;",
      "globalThis.n = 7; async function main() { return n }",
      "async ({ cloudflare, codemode }) => cloudflare.request && codemode.search && 7",
      "async function count(n = 7) { return n ? 1 + await count(n - 1) : 0 }",
      "export default async function () { return 7 }",
      "export default function main() { return seven }\nconst seven = 7",
      "export const six = 6;\nexport default six + 1",
      "export async function main() { return 7 }",
      "const main = () => 7; export { main as default };",
      "try { JSON.parse('x') } catch { 7 }",
      "if (false) { 1 } else { 7 }",
      "total = 0; for (n of [3, 4]) total += n; total",
      "const spec = 3, cloudflare = 4; spec + cloudflare",
      "Here is the code:\n```js\n7\n```\nIt returns seven.",
      "I'll run this:\n\n```JavaScript\nasync () => 7\n```\n\nExpected:\n```json\n7\n```",
      "Code:\n```\n7\n```",
      "```js async () => 7```",
      "```ts\nconst n: number = 7;\nn",
      "/* Use:\n```js\n1\n```\n*/ 7",
      "const id = (x) => x; id<number>(7)",
      "const a = 1, b = 2, c = 0; a < b > (c) ? 7 : 0",
      "enum Ttl { Six = 6, Seven, Copy = Seven }\nTtl[7] === 'Copy' ? Ttl.Seven : 0",
      "import type { Zone } from 'cloudflare';\ndeclare const spec: any;\n7 as const",
      "function f(a: string): number;\nfunction f(this: void, a?: any) { return 7 }\nf()",
      "const f = async <T,>(x: T)\n  : Promise<T> => x;\nlet n!: number; n = <number>7; f(n)",
      "let n = 7 as number\n[n] = [n]\nn",
      "interface I {}\nabstract class A { abstract x(): void; protected six?: number = 6 }\nclass B extends A implements I { [k: string]: any; constructor(private readonly one: number) { super() } override x() { return this.six! + this.one } }\nnew B(1).x()",
    ]) {
      assert.deepEqual(
        await worker.call("execute", code),
        { isError: false, text: "7", notes: "" },
        code,
      );
    }
    assert.deepEqual(await worker.value("execute", "{ total: 7 }"), { total: 7 });
    assert.equal((await worker.call("execute", "'only a string'")).text, "only a string");
  });

  test("an error has the line and column of the agent's own text", async () => {
    for (const [code, expected] of [
      ["const a = 1;\nconst b = ;", /^SyntaxError: .*\nat line 2, column 11: const b = ;$/],
      ["async () => {\n  return (1;\n}", /^SyntaxError: .*\nat line 2, column 12:/],
      ["const a: number = 1;\nconst b: = 2;", /^SyntaxError: .*\nat line 2, column 10:/],
      ["let a;\nlet a;", /^SyntaxError: .*\nat line 2, /],
      ["missing", /\nat line 1, column 1: missing$/],
      [
        "Try:\r\n```ts\r\nconst é: Array<string> = [missing];\r\n```",
        /\nat line 3, column 27: const é/,
      ],
      ["type A = {\n  a: 1\n};\nasync function () {}", /^SyntaxError/],
      ["async function () {\n  throw new RangeError('mine');\n}", /^RangeError: mine\nat line 2, /],
      [
        "const a = 1;\nawait cloudflare.request({ path: '/none' });",
        /^Error: GET \/none failed.*\nat line 2, /,
      ],
      ["const x = {};\nconsole.log(1);\n\nconst [a] = x.y;", /\nat line 4, column 1: const \[a\]/],
      ["async () => {\n  let x = {}\n  x.z = 1\n  const { a } = x.y\n}", /\nat line 4, column 3: /],
      ["const x = [null];\nconsole.log(1);\nfor (const { a } of x);", /\nat line 3, /],
      ["import fs from 'fs';", /no modules to import.*\nat line 1, column 1/],
      ["```js\n1\n```\n```js\n2\n```", /2 code blocks/],
      ["export default { async fetch() {} }", /Worker script/],
      ["cloudflare.zones.list()", /no cloudflare.zones. Use cloudflare.request/],
      ["```python\nprint(1)\n```", /not JavaScript/],
    ] as const) {
      await worker.failure("execute", code, expected);
    }
  });

  test("an unknown global's error says what to use instead", async () => {
    await worker.failure("execute", "fetch('https://example.com')", /Use cloudflare\.request/);
    await worker.failure("execute", "`/zones/${zoneId}`", /path: "\/zones", query: \{name/);
    await worker.failure("search", "cloudflare.request({})", /the `execute` tool/);
    await worker.failure("search", "accountId", /the `execute` tool/);
    await worker.failure("execute", "Buffer.from('a')", /TextEncoder/);
    await worker.failure("execute", "zones", /globals are spec, codemode, cloudflare, accountId/);
  });
});
