// npm run deploy -- [--config FILE] [--dry-run]
import { parseArgs } from "node:util";
import { fromUsersFolder } from "../lib/build.ts";
import { reportFailure, run } from "../lib/process.js";

try {
  const { values } = parseArgs({
    options: { config: { type: "string" }, "dry-run": { type: "boolean" } },
  });
  const dryRun = values["dry-run"] ? ["--dry-run", "--outdir", "build/bundle"] : [];
  await run(
    "wrangler",
    ["deploy", ...dryRun],
    values.config ? { CODEMODE_CONFIG: fromUsersFolder(values.config) } : {},
  );
} catch (error) {
  reportFailure(error);
}
