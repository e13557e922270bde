// Building the Worker, which is the same for every configuration, and a site, which is for one.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import {
  copyFileSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { once } from "./once.js";
import { ROOT, UserError, output, run } from "./process.js";
import { CACHE } from "./toolchain.js";

const BUILD = join(ROOT, "build");
const TOOL = join(BUILD, "codemode-build");
const WASM = "wasm32-unknown-unknown";
const SOURCES = ["Cargo.*", ".cargo/*", "src/**", "crates/*/*", "crates/*/{src,js,templates}/**"];

/** A site's modules, the main one first. */
export const MODULES = [
  { type: "ESModule", name: "entry.js", from: "src/entry" },
  { type: "ESModule", name: "bundle.js", from: "src/entry" },
  { type: "ESModule", name: "index.js", from: "build/worker" },
  { type: "CompiledWasm", name: "index_bg.wasm", from: "build/worker" },
  { type: "CompiledWasm", name: "engine.wasm", from: "build" },
  { type: "Text", name: "manifest.txt" },
] as const;

function sourceHash(): string {
  const hash = createHash("sha256");
  for (const file of globSync(SOURCES, { cwd: ROOT }).toSorted()) {
    const path = join(ROOT, file);
    if (statSync(path).isFile()) hash.update(file).update(readFileSync(path));
  }
  return hash.digest("hex");
}

/** Installs a tool at the version that `Cargo.lock` has for its library. Returns its path. */
async function cargoTool(crate: string, binary: string, library: string): Promise<string> {
  const lockfile = readFileSync(join(ROOT, "Cargo.lock"), "utf8");
  const version = new RegExp(`name = "${library}"\\s+version = "(.+)"`).exec(lockfile)![1];
  const root = join(CACHE, `${crate}-${version}`);
  await once(`${root}.stamp`, version, async () => {
    console.error(`Installing ${crate} ${version} into ${root}. This happens once.`);
    // They run for seconds, so optimising them would cost more time than it saves.
    const quickly = {
      CARGO_PROFILE_RELEASE_OPT_LEVEL: "0",
      CARGO_PROFILE_RELEASE_LTO: "off",
      CARGO_PROFILE_RELEASE_CODEGEN_UNITS: "256",
    };
    await run(
      "cargo",
      [
        "install",
        "--quiet",
        "--locked",
        "--force",
        "--root",
        root,
        "--bin",
        binary,
        `${crate}@${version}`,
      ],
      quickly,
    );
  });
  return join(root, "bin", binary);
}

export async function buildWorker(): Promise<void> {
  await once(join(BUILD, "stamp"), sourceHash(), async () => {
    const workerBuild = await cargoTool("worker-build", "worker-build", "worker");
    const wasmBindgen = await cargoTool("wasm-bindgen-cli", "wasm-bindgen", "wasm-bindgen");
    console.error("Building the Worker. The first build takes some minutes.");
    const metadata = output("cargo", ["metadata", "--no-deps", "--format-version=1"]);
    const target: string = JSON.parse(metadata ?? "{}").target_directory;

    await run("cargo", ["build", "--release", "--locked", "-p", "codemode-build"]);
    rmSync(TOOL, { force: true });
    copyFileSync(join(target, "release", basename(TOOL)), TOOL);
    await run("cargo", [
      "build",
      "--release",
      "--locked",
      "-p",
      "codemode-engine",
      "--target",
      WASM,
    ]);
    await run(TOOL, [
      "meter",
      join(target, WASM, "release", "codemode_engine.wasm"),
      join(BUILD, "engine.wasm"),
    ]);
    // wasm-opt made no call faster. With these two paths, worker-build downloads nothing.
    await run(
      workerBuild,
      [
        "--release",
        "--no-opt",
        "--out-dir",
        "build/worker",
        ".",
        "--",
        "--locked",
        "-p",
        "codemode-worker",
      ],
      {
        WASM_BINDGEN_BIN: wasmBindgen,
        ESBUILD_BIN: join(ROOT, "node_modules", ".bin", "esbuild"),
      },
    );
  });
}

/** Fills `site` with all that is deployed for a configuration. */
export async function buildSite(
  config: string,
  site: string,
  onProgress = (_text: string) => {},
): Promise<void> {
  await buildWorker();
  // Emptied and not removed, because `wrangler dev` watches it.
  for (const stale of globSync(join(site, "assets", "*"))) rmSync(stale);
  mkdirSync(site, { recursive: true });
  const compiling = promisify(execFile)(TOOL, ["site", config, site]);
  compiling.child.stdout!.on("data", onProgress);
  await compiling.catch((error: { stderr?: string; message: string }) => {
    throw new UserError(error.stderr?.trim() || error.message);
  });
  for (const asset of globSync(join(ROOT, "assets", "*.{css,js,svg}")))
    copyFileSync(asset, join(site, "assets", basename(asset)));
  for (const module of MODULES) {
    if ("from" in module)
      copyFileSync(join(ROOT, module.from, module.name), join(site, module.name));
  }
}

const temporaryFolders: string[] = [];
process.on("exit", () => {
  for (const folder of temporaryFolders) rmSync(folder, { recursive: true, force: true });
});

/** A folder that is removed when this process ends. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "codemode-"));
  temporaryFolders.push(folder);
  return folder;
}

/** npm runs a script in the checkout, wherever the person typed the command. */
export function fromUsersFolder(path: string): string {
  return resolve(process.env.INIT_CWD ?? ".", path);
}

export const printProgress = (text: string): void => void process.stderr.write(text);
