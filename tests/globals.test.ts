// The web globals, each against what Node gives for the same expression.
import assert from "node:assert/strict";
import { test } from "node:test";
import { seeded } from "./support/inputs.ts";
import { withMock } from "./support/worker.ts";

const { worker } = await withMock();

async function assertAsInNode(code: string): Promise<void> {
  const expected = await new Function(`return (async () => { ${code} })()`)();
  assert.deepEqual(
    await worker.value("execute", `return [await (async () => { ${code} })()]`),
    JSON.parse(JSON.stringify([expected])),
    code,
  );
}

const PROGRAMS = {
  URL: [
    "const u = new URL('https://bücher.example:8443/a/../b?x=1&y=%20#h'); u.port = 443; u.pathname = '/c d'; u.searchParams.append('z', 'é &'); u.hash = ''; return [u.href, u.host, [...u.searchParams]]",
    "const u = new URL('https://a.example/?a=1'); const p = u.searchParams; u.search = 'b=2'; p.delete('b'); return [p.size, u.href, URL.canParse('x'), URL.parse('/p', u).href]",
    "const p = new URLSearchParams({ b: 1, a: \"~!'()*\" }); p.append('b', 2); p.sort(); p.set('c', null); return [`${p}`, p.getAll('b'), p.has('b', 3), p.get('z'), Object.fromEntries(p), [...p.keys()]]",
    "return [...new URLSearchParams('?a=%zz&b&c=d+e=f&&%ff')].concat([...new URLSearchParams([['k', 'v']])])",
  ],
  encoding: [
    "const d = new TextDecoder(), b = new TextEncoder().encode('\\ufeffé🚀x'); return [...b].map((n) => d.decode(Uint8Array.of(n), { stream: true })).concat(d.decode())",
    "try { new TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.of(255)) } catch (e) { return e.name }",
    "return [new TextDecoder('latin1').decode(Uint8Array.of(233)), new TextDecoder('utf-16le').decode(Uint8Array.of(65, 0)), [...new TextEncoder().encode('\\ud800')]]",
    "const to = new Uint8Array(4); return [new TextEncoder().encodeInto('aé🚀', to), [...to]]",
  ],
  "Blob, FormData and Headers": [
    "const f = new File(['ab', Uint16Array.of(99)], 'a.txt', { type: 'Text/Plain' }); return [f.name, f.size, f.type, f instanceof Blob, await f.slice(1, 3).text(), `${f}`]",
    "const f = new FormData(); f.append('a', 1); f.append('b', new Blob(['x']), 'n.js'); f.append('a', 2); f.set('a', 3); return [[...f.keys()], f.get('a'), f.get('b').name, f.has('c')]",
    "const h = new Headers({ B: ' 1 ' }); h.append('b', 2); h.set('A', 3); return [[...h], h.get('B')]",
  ],
  structuredClone: [
    "const a = { d: new Date(5), m: new Map([[1, { s: new Set([2]) }]]), r: /x/g, u: Uint8Array.of(1), e: new TypeError('t'), n: [1, , 3] }; a.self = a; const b = structuredClone(a); return [b.self === b, b.m === a.m, +b.d, [...b.m.get(1).s], `${b.r}`, b.u[0], `${b.e}`, 1 in b.n]",
    "try { structuredClone({ f() {} }) } catch (e) { return e.name }",
    'return structuredClone(JSON.parse(\'{"__proto__": {"a": 1}, "constructor": 2}\'))',
  ],
  crypto: [
    "return new Uint8Array(await crypto.subtle.digest('sha-512', Uint8Array.of(1, 2, 3).subarray(1))).join()",
    "return [/^[0-9a-f-]{14}4[0-9a-f-]{21}$/.test(crypto.randomUUID()), new Set(crypto.getRandomValues(new Uint32Array(9))).size]",
    "const all = Array.from({ length: 4000 }, Math.random); return [all.every((n) => n >= 0 && n < 1), Math.round(all.reduce((a, b) => a + b) / 400)]",
  ],
  timers: [
    "const seen = []; await new Promise((done) => { const id = setInterval(() => { if (seen.push(1) === 3) { clearInterval(id); done() } }, 2) }); return seen",
    "const seen = []; for (const ms of [60, 1, 30, 1]) setTimeout(() => seen.push(ms), ms); queueMicrotask(() => seen.push('m')); await new Promise((r) => setTimeout(r, 120)); return seen",
  ],
  locales: [
    "return [(1234.5).toLocaleString('de-DE'), (10n ** 20n).toLocaleString('en-US'), NaN.toLocaleString('en-US'), [1000, 2000].map(new Intl.NumberFormat('en-US', { notation: 'compact' }).format), (0.25).toLocaleString('en-US', { style: 'percent' })]",
    "const d = new Date(1e12), o = { timeZone: 'Asia/Tokyo' }; return [d.toLocaleDateString('en-GB', o), d.toLocaleTimeString('de-DE', o), new Intl.DateTimeFormat('en-US', { ...o, dateStyle: 'long' }).format(d)]",
    "return [['b10', 'B9', 'ä'].sort(new Intl.Collator('en', { numeric: true }).compare), new Intl.RelativeTimeFormat('en').format(-2, 'day'), new Intl.ListFormat('en').format(['a', 'b', 'c']), new Intl.PluralRules('en').select(1), new Intl.DisplayNames('en', { type: 'region' }).of('DE')]",
    "try { (1).toLocaleString('not a locale') } catch (e) { return e.name }",
  ],
};

for (const [name, programs] of Object.entries(PROGRAMS)) {
  test(name, async () => {
    for (const code of programs) await assertAsInNode(code);
  });
}

test("the fast paths for strings give what the general ones do", async () => {
  const { below, pick } = seeded(11);
  const ascii = () =>
    Array.from({ length: below(4) }, () =>
      below(2) ? pick([..."aAbB1"]) : String.fromCharCode(32 + below(95)),
    ).join("");
  const pairs = Array.from({ length: 4000 }, () => [ascii(), ascii()]);
  await assertAsInNode(
    `return ${JSON.stringify(pairs)}.map(([a, b], index) => a.localeCompare(b, [undefined, "en", "en-US"][index % 3])).join("")`,
  );
  const texts = Array.from(
    { length: 150 },
    () =>
      "Ab".repeat(25 + below(10)) +
      pick([..."É—’Σ\u2126\u212aⅣ東İ🚀x", "\ud800"]) +
      "Z".repeat(below(3)),
  );
  await assertAsInNode(
    `return ${JSON.stringify(texts)}.map((text) => escape(text.toLowerCase().slice(48)))`,
  );
});

test("logs come back in the second block", async () => {
  const { text, notes } = await worker.call(
    "search",
    "console.log('a %s', 'b', { c: new Set([1]) }, 2n); console.warn(new Error('e')); 1",
  );
  assert.deepEqual(
    [text, notes],
    ["1", 'Logs:\na b {"c":[1]} 2\n[warn] {"name":"Error","message":"e"}'],
  );
});
