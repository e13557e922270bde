// The steps of docs/library.md, in a project outside the checkout. The git one sees only what is committed.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { EXAMPLE, temporaryFolder, workerBuildTools } from "../../scripts/lib/build.ts";
import { ROOT } from "../../scripts/lib/process.js";
import { checkNotesWorker } from "../support/notes-worker.ts";

const [tools, installed, target] = [await workerBuildTools(), temporaryFolder(), temporaryFolder()];
const PATH = [join(installed, "bin"), dirname(tools.WORKER_BUILD), process.env.PATH].join(
  delimiter,
);
// The tool runs for seconds, so it is not optimised here.
const INSTALL = ["install", "--debug", "--force", "--root", installed];
const options = { timeout: 30 * 60_000 };

async function run(cwd: string, program: string, ...args: string[]): Promise<void> {
  const env = { ...process.env, ...tools, PATH, CARGO_TARGET_DIR: target };
  await promisify(execFile)(program, args, { cwd, env, maxBuffer: 1 << 26 }).catch((error) =>
    assert.fail(error.message.slice(-3000)),
  );
}

function newProject(dependency: string): string {
  const project = temporaryFolder();
  cpSync(EXAMPLE.folder, project, { recursive: true });
  const manifest = join(project, "Cargo.toml");
  writeFileSync(manifest, readFileSync(manifest, "utf8").replace(/\{ path = .* \}/, dependency));
  return project;
}

async function buildAndCheck(project: string): Promise<void> {
  await run(project, join(ROOT, "node_modules", ".bin", "wrangler"), "deploy", "--dry-run");
  await checkNotesWorker(join(project, "build", "site"), project);
}

test("a project that depends on the library by a git URL", options, async () => {
  const url = pathToFileURL(ROOT).href;
  const project = newProject(`{ git = "${url}" }`);
  await run(project, "cargo", ...INSTALL, "--locked", "--git", url, "codemode-build");
  await buildAndCheck(project);
});

test("a project that depends on the output of `cargo package`", options, async () => {
  await run(
    ROOT,
    "cargo",
    "package",
    "--no-verify",
    "--allow-dirty",
    "--workspace",
    "--exclude",
    "codemode-worker",
    "--exclude",
    "notes-worker",
    "--exclude",
    "codemode-fuzz",
  );
  const [project, crates] = [newProject('"0.1.0"'), temporaryFolder()];
  for (const crate of globSync(join(target, "package", "*.crate")))
    await run(crates, "tar", "xzf", crate);
  const patches = globSync(join(crates, "*")).map(
    (folder) => `patch.crates-io.${basename(folder, "-0.1.0")}.path = "${folder}"\n`,
  );
  mkdirSync(join(project, ".cargo"));
  writeFileSync(join(project, ".cargo", "config.toml"), patches.join(""));
  await run(
    project,
    "cargo",
    ...INSTALL,
    "--config",
    ".cargo/config.toml",
    "--path",
    join(crates, "codemode-build-0.1.0"),
  );
  await buildAndCheck(project);
});
