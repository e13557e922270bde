// A Worker that reports its wasm memory.
import { probe, probedWorker } from "../tests/support/probe.ts";
import type { TestWorker } from "../tests/support/worker.ts";

/** Local workerd neither limits nor reports memory, so this Worker adds up its own. */
const SCRIPT = `
const memories = new Set();
WebAssembly.Memory = class extends WebAssembly.Memory {
  constructor(size) { super(size); memories.add(this); }
};
WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...parts) { super(...parts); if (this.exports.memory) memories.add(this.exports.memory); }
};
globalThis.probe = () => [...memories].reduce((sum, memory) => sum + memory.buffer.byteLength, 0);
`;

export const measuredWorker = (config: string): Promise<TestWorker> => probedWorker(config, SCRIPT);

/** Wasm memory never shrinks, so this is also its peak so far. */
export const wasmMegabytes = async (worker: TestWorker): Promise<number> =>
  (await probe(worker)) / 1e6;
