import { readOptions } from "../scripts/lib/options.ts";

const values = readOptions(
  "npm run bench -- [--part peer|interfaces|sources] [--only PATTERN] [--chart FILE]",
  {
    part: { type: "string" },
    only: { type: "string", default: "" },
    chart: { type: "string" },
  },
);

export const { part, chart } = values;
/** Picks rows by name. */
export const only = new RegExp(values.only);
