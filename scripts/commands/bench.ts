// npm run bench -- [--only PATTERN]
import { cpus } from "node:os";
import { only } from "../../bench/options.ts";
import { NEEDS_SPECS } from "../../tests/support/inputs.ts";
import { buildWorker } from "../lib/build.ts";
import { reportFailure } from "../lib/process.js";

await buildWorker().catch(reportFailure);
console.log(`${cpus().length} × ${cpus()[0].model}`);
await import("../../bench/calls.ts");
if ("sources".match(only) && !NEEDS_SPECS.skip) await import("../../bench/sources.ts");
