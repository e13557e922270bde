// npm run bench
import { cpus } from "node:os";
import { parts } from "../../bench/options.ts";
import { NEEDS_SPECS } from "../../tests/support/inputs.ts";
import { buildWorker } from "../lib/build.ts";
import { reportFailure } from "../lib/process.js";

await buildWorker().catch(reportFailure);
console.log(`${cpus().length} × ${cpus()[0].model}`);
for (const name of parts) {
  if (NEEDS_SPECS.skip && name !== "interfaces")
    console.log(`The part "${name}" ${NEEDS_SPECS.skip}`);
  else await import(`../../bench/${name}.ts`);
}
