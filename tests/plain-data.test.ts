// `spec` is made lazily, and must behave as if it had been parsed from JSON.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CLOUDFLARE, NEEDS_SPECS, seeded } from "./support/inputs.ts";
import { UNTHROTTLED, descriptionFile, withMock } from "./support/worker.ts";

const leaf = { a: 1, b: [1.5, "é\n", null, { c: true }], 7: -2, "": {}, é: [[], [{ d: 1e21 }]] };
const wide = Object.fromEntries(
  Array.from({ length: 40 }, (_, index) => [`k${(index * 7) % 40}`, index % 5 ? index : leaf]),
);
const DATA = { a: leaf, b: [leaf, leaf, 3], k1: wide, ...JSON.parse('{"__proto__": {"a": 2}}') };
/** Walking this makes enough objects to set off a sweep. */
const FILLER = Array.from({ length: 200 }, () => ({
  rows: Array.from({ length: 100 }, () => ({})),
}));

/** Each acts on `o`, an object or array somewhere in the data, and `k`, a key. */
const OPERATIONS = [
  "o[k]",
  "k in o",
  "Object.keys(o)",
  "Object.entries(o)",
  "Object.values(o).map((value, at) => value === o[Object.keys(o)[at]])",
  "Reflect.ownKeys(o).map(String)",
  "({ ...o })",
  "Object.hasOwn(o, k)",
  "Object.getOwnPropertyDescriptor(o, k)",
  "{ const keys = []; for (const key in o) keys.push(key); return keys }",
  "JSON.stringify(o)",
  "JSON.stringify([o, { o, u: undefined, n: NaN }, undefined])",
  "JSON.stringify(o, null, 1)",
  "structuredClone(Object.keys(o))",
  "o[k] = 5",
  "o[k] = { fresh: [1] }",
  "o.a = o.b",
  "delete o[k]",
  "o[Symbol.for(k)] = 1",
  "o[Symbol.for(k)]",
  "Object.assign(o, { z: 1, 3: 2 })",
  "Object.defineProperty(o, k, { value: 9, enumerable: false }) && 0",
  "Object.defineProperty(o, k, { get: () => 8, enumerable: true }) && 0",
  "Object.isFrozen(Object.freeze(o))",
  "Object.isSealed(Object.seal(o))",
  "Object.isExtensible(Object.preventExtensions(o))",
  "Object.isExtensible(o)",
  "Object.setPrototypeOf(o, { inherited: 1 }).inherited",
  "o.inherited",
  "Object.assign(Object.create(o), { [k]: 4 })[k]",
  "o.reverse?.()",
  "o.push?.(1)",
  "o.pop?.()",
  "o.toJSON = () => 'own'",
  "weak.has(o)",
  "weak.add(o) && 0",
  "held.includes(o)",
  "held.push(o)",
  "sweep()",
  "sweep()",
  "sweep()",
];

describe("generated programs", async () => {
  const description = descriptionFile({
    paths: { "/a": { get: {} } },
    "x-data": DATA,
    "x-filler": FILLER,
  });
  const { worker } = await withMock({ config: UNTHROTTLED, description });

  test("give on `spec` what they give in Node on parsed JSON", async () => {
    const { below, pick } = seeded(5);
    const keys = ["a", "b", "0", "1", "3", "7", "é", "", "k1", "k5", "k10", "c", "z"];
    for (let round = 0; round < 250; round++) {
      const steps = Array.from({ length: 16 }, () => {
        const route = Array.from({ length: below(4) }, () =>
          pick(keys.slice(0, below(2) ? 4 : 13)),
        );
        return `step(${JSON.stringify(route)}, "${pick(keys)}", (o, k) => ${pick(OPERATIONS)});`;
      });
      const inherited =
        round % 10 === 0
          ? "Object.defineProperty(Array.prototype, 'toJSON', { value: () => 'array', configurable: true });"
          : "";
      const code = `"use strict";
        const seen = [], weak = new WeakSet(), held = [];
        const sweep = () => spec["x-filler"].forEach((_, index) => spec["x-filler"][index].rows.length);
        const step = (route, key, act) => {
          const target = route.reduce((o, k) => (typeof o[k] === "object" && o[k] !== null ? o[k] : o), spec["x-data"]);
          try { seen.push(JSON.stringify(act(target, key))) } catch (error) { seen.push(error.name) }
        };
        ${inherited}
        ${steps.join("\n")}
        step([], "", (o) => o);
        delete Array.prototype.toJSON;
        return seen.map((json) => [...(json ?? "")].reduce((hash, c) => (hash * 31 + c.codePointAt(0)) | 0, 0) + " " + json?.slice(0, 60));`;
      const parsed = { "x-data": JSON.parse(JSON.stringify(DATA)), "x-filler": [] };
      assert.deepEqual(
        await worker.value("search", code),
        new Function("spec", code)(parsed),
        steps.join("\n"),
      );
    }
  });
});

describe("Cloudflare's description", NEEDS_SPECS, async () => {
  const { worker } = await withMock({ description: CLOUDFLARE });

  test("can be walked whole, within the default limits", async () => {
    const walked = await worker.value(
      "search",
      `
      spec.paths["/zones"].get.parameters[0].mark = "kept";
      let objects = 0;
      const walk = (node) => { objects++; for (const child of Object.values(node)) if (child && typeof child === "object") walk(child) };
      walk(spec.paths);
      return [objects > 400000, spec.paths["/zones"].get.parameters[0].mark];`,
    );
    assert.deepEqual(walked, [true, "kept"]);
  });

  test("can be returned, and is cut", async () => {
    const { text, notes } = await worker.call("search", "spec");
    assert.ok(text.length <= 24_000);
    assert.equal(JSON.parse(text).openapi, "3.0.3");
    assert.match(notes, /of 2020 keys in \.paths/);
  });
});
