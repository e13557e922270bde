import { oneOf, readOptions, refuse } from "../scripts/lib/options.ts";

const values = readOptions(
  "npm run bench -- [--part peer|interfaces|sources] [--only PATTERN] [--chart FILE]",
  {
    part: { type: "string" },
    only: { type: "string", default: "" },
    chart: { type: "string" },
  },
);

export const { chart } = values;
export const parts = oneOf("part", values.part, ["peer", "interfaces", "sources"]);
/** Picks rows by name. */
export const only = patternOf(values.only);

function patternOf(text: string): RegExp {
  try {
    return new RegExp(text);
  } catch (error) {
    return refuse(`--only: ${(error as Error).message}`);
  }
}
