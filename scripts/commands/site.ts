// Wrangler's build command: fills the folder that `wrangler.toml` deploys.
import { join } from "node:path";
import { buildSite, printProgress } from "../lib/build.ts";
import { ROOT, reportFailure } from "../lib/process.js";

const config = process.env.CODEMODE_CONFIG ?? join(ROOT, "codemode.toml");
await buildSite(config, join(ROOT, "build", "site"), printProgress).catch(reportFailure);
