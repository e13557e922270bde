// npm run lint
import { reportFailure, run } from "../lib/process.js";

const WASM_CRATES = [
  "-p",
  "codemode-worker",
  "-p",
  "codemode-engine",
  "-p",
  "notes-worker",
  "--target",
  "wasm32-unknown-unknown",
];

try {
  await run("cargo", ["fmt", "--all", "--check"]);
  await run("prettier", ["--check", "--log-level=warn", "."]);
  await run("oxlint", ["--deny-warnings"]);
  for (const project of [".", "assets", "crates/sdk", "crates/engine/js"])
    await run("tsc", ["--project", project]);
  for (const targets of [["--workspace", "--all-targets"], WASM_CRATES]) {
    await run("cargo", ["clippy", "--locked", ...targets, "--", "--deny", "warnings"]);
  }
} catch (error) {
  reportFailure(error);
}
