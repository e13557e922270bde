// npm run endurance
import { endure } from "../../bench/endurance.ts";
import { readOptions, wholeNumber } from "../lib/options.ts";
import { reportFailure } from "../lib/process.js";

const { calls, seed } = readOptions("npm run endurance -- [--calls COUNT] [--seed NUMBER]", {
  calls: { type: "string", default: "20000" },
  seed: { type: "string", default: "1" },
});
await endure(wholeNumber("calls", calls, 100), wholeNumber("seed", seed, 0)).catch(reportFailure);
