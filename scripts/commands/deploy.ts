// Runs `wrangler deploy`, which builds the site.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fromUsersFolder } from "../lib/build.ts";
import { readOptions } from "../lib/options.ts";
import { ROOT, reportFailure, run } from "../lib/process.js";

try {
  const values = readOptions("npm run deploy -- [--config FILE] [--dry-run]", {
    config: { type: "string" },
    "dry-run": { type: "boolean" },
  });
  const bundle = join(ROOT, "build", "bundle");
  rmSync(bundle, { recursive: true, force: true });
  const dryRun = values["dry-run"] ? ["--dry-run", "--outdir", bundle] : [];
  await run(
    "wrangler",
    ["deploy", ...dryRun],
    values.config ? { CODEMODE_CONFIG: fromUsersFolder(values.config) } : {},
  );
} catch (error) {
  reportFailure(error);
}
