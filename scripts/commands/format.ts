// npm run format
import { reportFailure, run } from "../lib/process.js";

await run("cargo", ["fmt", "--all"]).catch(reportFailure);
await run("prettier", ["--write", "--log-level=warn", "."]).catch(reportFailure);
