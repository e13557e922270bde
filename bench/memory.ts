// A Worker that reports its wasm memory.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { serve } from "../scripts/lib/serve.ts";
import { KEY, OPERATOR_TOKEN, TestWorker, siteFor } from "../tests/support/worker.ts";

/** Local workerd neither limits nor reports memory, so this Worker adds up its own. */
const MEMORY_PROBE = `
const memories = new Set();
WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(size) { super(size); memories.add(this); }
};
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...parts) { super(...parts); if (this.exports.memory) memories.add(this.exports.memory); }
};
globalThis.wasmBytes = () => [...memories].reduce((sum, memory) => sum + memory.buffer.byteLength, 0);
`;
const PROBED_ENTRY = `
import "./bundle.js";
import Worker from "./index.js";
export { Authority } from "./index.js";
export default class extends Worker {
  fetch(request) { return request.url.endsWith("/memory") ? Response.json(wasmBytes()) : super.fetch(request); }
}`;

export async function probedWorker(config: string): Promise<TestWorker> {
  const site = await siteFor(config);
  writeFileSync(join(site, "bundle.js"), MEMORY_PROBE, { flag: "a" });
  writeFileSync(join(site, "entry.js"), PROBED_ENTRY);
  return new TestWorker(
    await serve(
      site,
      { ACCESS_KEY: KEY, API_TOKEN: OPERATOR_TOKEN },
      { handleStructuredLogs() {} },
    ),
  );
}

export const wasmMegabytes = async (worker: TestWorker): Promise<number> =>
  Number(await (await fetch(new URL("/memory", worker.mcp))).text()) / 1e6;
