// npm run bench -- [--only PATTERN]
import { buildWorker } from "../lib/build.ts";
import { reportFailure } from "../lib/process.js";

await buildWorker().catch(reportFailure);
await import("../../bench/main.ts");
