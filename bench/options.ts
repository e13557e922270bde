import { readOptions } from "../scripts/lib/options.ts";

/** Matches the names of the workloads to run. `sources` names the benchmark of descriptions. */
export const { only } = readOptions("npm run bench -- [--only PATTERN]", {
  only: { type: "string", default: "" },
});
