// Sets the tools up, then runs one of `commands/` with them. This file and what it imports are
// plain JavaScript with no dependencies, because it starts on whatever Node is there.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { ROOT, reportFailure } from "./lib/process.js";
import { setUp } from "./lib/toolchain.js";

const [command, ...args] = process.argv.slice(2);

try {
  await setUp();
  const script = join(ROOT, "scripts", "commands", `${command}.ts`);
  const child = spawn("node", [script, ...args], { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    process.on(signal, () => child.kill(signal));
  }
  child.on("exit", (code) => process.exit(code ?? 1));
} catch (error) {
  reportFailure(error);
}
