// Wrangler's build command: fills the folder that `wrangler.toml` deploys.
import { join } from "node:path";
import { SITE, buildSite, printProgress } from "../lib/build.ts";
import { ROOT, reportFailure } from "../lib/process.js";

const config = process.env.CODEMODE_CONFIG ?? join(ROOT, "codemode.toml");
if (!process.env.CODEMODE_SITE_IS_BUILT)
  await buildSite(config, SITE, printProgress).catch(reportFailure);
