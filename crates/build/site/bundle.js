// Hands the Worker what is deployed beside it. `worker-build` cannot bundle a second wasm module,
// and keeping the manifest out of the first means that a new configuration needs no compiler.
import engine from "./engine.wasm";
import manifest from "./manifest.txt";

Object.assign(globalThis, { codemodeBundle: { engine, manifest } });
