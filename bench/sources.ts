// What descriptions cost: compiling them, having many in one Worker, and refreshing one inside it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { temporaryFolder } from "../scripts/lib/build.ts";
import { run } from "../scripts/lib/process.js";
import { CLOUDFLARE, readSpec, realSources, specPath } from "../tests/support/inputs.ts";
import { startUpstream } from "../tests/support/upstream.ts";
import { UNTHROTTLED, source } from "../tests/support/worker.ts";
import { clientOf } from "./client.ts";
import { measuredWorker, wasmMegabytes } from "./memory.ts";
import { printTable, time, timeOnce } from "./timing.ts";

const unpacked = (path: string): Buffer<ArrayBuffer> => gunzipSync(readFileSync(path));

/** Ten copies that share no path, schema or sentence, so that storing equal things once gains nothing. */
function tenfold(document: any): object {
  const copies = Array.from({ length: 10 }, (_, copy) => {
    const text = JSON.stringify(document)
      .replaceAll("#/definitions/", `#/definitions/${copy}`)
      .replaceAll('"description":"', `"description":"${copy}`);
    return JSON.parse(text);
  });
  const joined = (key: string, start: string): object =>
    Object.fromEntries(
      copies.flatMap((one, copy) =>
        Object.entries(one[key]).map(([name, value]) => [`${start}${copy}${name}`, value]),
      ),
    );
  return { ...document, paths: joined("paths", "/"), definitions: joined("definitions", "") };
}

async function compiling(): Promise<void> {
  const folder = temporaryFolder();
  const kubernetes = readSpec("kubernetes.json");
  const files = Object.entries({
    "cloudflare.json": unpacked(CLOUDFLARE),
    "stripe.json": unpacked(specPath("stripe.json")),
    "kubernetes.json": JSON.stringify(kubernetes),
    "kubernetes-tenfold.json": JSON.stringify(tenfold(kubernetes)),
  }).map(([name, text]) => (writeFileSync(join(folder, name), text), join(folder, name)));
  await run("cargo", [
    "bench",
    "--quiet",
    "--locked",
    "-p",
    "codemode-catalog",
    "--bench",
    "compile",
    "--",
    ...files,
  ]);
}

async function together(): Promise<void> {
  const upstream = await startUpstream({});
  const publish = (body: Buffer<ArrayBuffer>): void =>
    upstream.on("/spec", () => new Response(body));
  publish(unpacked(specPath("cloudflare-2024.json")));
  const { cloudflare: _, ...others } = realSources();
  const tables = Object.entries(others).map(([name, [path]]) => source(name, path));
  const first = source("cloudflare", `${upstream.origin}/spec`, 'profile = "cloudflare"');
  const all = await measuredWorker(`plan = "paid"\n${UNTHROTTLED}${first}${tables.join("")}`);
  const alone = await measuredWorker(UNTHROTTLED + source("stripe", others.stripe[0]));

  const steps: [string, number, number][] = [];
  const step = async (name: string, work: () => Promise<unknown>): Promise<void> => {
    const taken = await timeOnce(work);
    steps.push([name, taken, await wasmMegabytes(all)]);
  };
  const readAll = `${JSON.stringify(["cloudflare", ...Object.keys(others)])}.map((name) => Object.keys(codemode.spec(name).paths).length)`;
  await step("First search of all eight, which loads them", () =>
    all.value("search", "codemode.search('list users')"),
  );
  await step("One program that reads all eight", () => all.value("search", readAll));
  publish(unpacked(CLOUDFLARE));
  await step("Refresh from Cloudflare's 23 MB", async () => {
    if (!(await all.refresh())) throw new Error("The refresh failed.");
  });
  await step("A program that takes all its memory", () =>
    all.failure(
      "search",
      "const kept = []; for (;;) kept.push(new Uint8Array(1e5))",
      /Memory limit/,
    ),
  );
  await step("Ten more refreshes, each with a change", async () => {
    const text = unpacked(CLOUDFLARE).toString();
    for (let count = 0; count < 10; count++) {
      publish(Buffer.from(text.replace('"summary": "', `"summary": "${count}`)));
      await all.refresh();
    }
  });
  printTable(["In one isolate, in this order", "ms", "Wasm MB"], steps);

  const programs = {
    "Ranked search": "codemode.search('refund a payment', { source: 'stripe' })",
    "Filter paths":
      "Object.keys(codemode.spec('stripe').paths).filter((path) => path.includes('refund'))",
  };
  const callers = [alone, all].map((worker) => clientOf(worker.mcp));
  const times = await time(
    Object.values(programs).flatMap((code) =>
      callers.map((caller) => () => caller.call("search", code)),
    ),
  );
  printTable(
    ["On Stripe's", "Alone ms", "Among eight ms", "Ratio"],
    Object.keys(programs).map((name, index) => {
      const [single, among] = times.slice(2 * index).map(({ median }) => median);
      return [name, single, among, among / single];
    }),
  );
  await Promise.all([all.stop(), alone.stop(), upstream.stop()]);
}

await compiling();
await together();
