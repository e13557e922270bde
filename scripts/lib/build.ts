// Building the Worker, which is the same for every configuration, and a site, which is for one.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, globSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { once } from "./once.js";
import { ROOT, UserError, output, run } from "./process.js";
import { CACHE } from "./toolchain.js";

const BUILD = join(ROOT, "build");
/** Where `wrangler.toml` expects the site. */
export const SITE = join(BUILD, "site");
const TOOL = join(BUILD, "codemode-build");
const SOURCES = [
  "Cargo.*",
  ".cargo/*",
  "{src,assets}/**",
  "crates/*/*",
  "examples/notes-worker/{Cargo.toml,src/*}",
  "crates/*/{src,js,runtime,site,templates}/**",
];

/** The example of a Worker that uses the library. */
export const EXAMPLE = {
  folder: join(ROOT, "examples", "notes-worker"),
  worker: join(BUILD, "notes-worker"),
};

/** The secrets that a configuration needs, and whom it lets in. */
export interface Needs {
  named: string[];
  /** Those that are only ever random. */
  generated: string[];
  /** Whether anyone but the access key's holder is admitted. */
  admitsOthers: boolean;
  /** Whether a source takes each caller's own credential, which the access key is not. */
  actsAsCaller: boolean;
}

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
        // Leaves out wasm-bindgen's TLS, which takes as long as the rest.
        "--no-default-features",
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

/** The environment in which `worker-build` downloads nothing, with its path in `WORKER_BUILD`. */
export async function workerBuildTools(): Promise<Record<string, string>> {
  const [WORKER_BUILD, WASM_BINDGEN_BIN] = await Promise.all([
    cargoTool("worker-build", "worker-build", "worker"),
    cargoTool("wasm-bindgen-cli", "wasm-bindgen", "wasm-bindgen"),
  ]);
  return {
    WORKER_BUILD,
    WASM_BINDGEN_BIN,
    ESBUILD_BIN: join(ROOT, "node_modules", ".bin", "esbuild"),
  };
}

/** Builds the Worker whose `Cargo.toml` is in `folder`. */
async function buildWasm(folder: string, name: string, out: string): Promise<void> {
  const tools = await workerBuildTools();
  // wasm-opt made no call faster.
  await run(
    tools.WORKER_BUILD,
    ["--release", "--no-opt", "--out-dir", out, folder, "--", "--locked", "-p", name],
    tools,
  );
}

const buildTool = (): Promise<void> =>
  once(join(BUILD, "tool.stamp"), sourceHash(), async () => {
    console.error("Building. The first build takes some minutes.");
    await run("cargo", ["build", "--profile=tool", "--locked", "-p", "codemode-build"]);
    const metadata = output("cargo", ["metadata", "--no-deps", "--format-version=1"]);
    rmSync(TOOL, { force: true });
    copyFileSync(join(JSON.parse(metadata!).target_directory, "tool", basename(TOOL)), TOOL);
  });

export async function buildWorker(): Promise<void> {
  await buildTool();
  await once(join(BUILD, "stamp"), sourceHash(), async () => {
    await Promise.all([run(TOOL, ["engine", join(BUILD, "engine.wasm")]), workerBuildTools()]);
    await buildWasm(".", "codemode-worker", join(BUILD, "worker"));
  });
}

export const buildExample = (): Promise<void> =>
  once(`${EXAMPLE.worker}.stamp`, sourceHash(), () =>
    buildWasm(EXAMPLE.folder, "notes-worker", EXAMPLE.worker),
  );

async function tool(args: string[], onProgress = (_text: string) => {}): Promise<string> {
  const running = promisify(execFile)(TOOL, args);
  running.child.stdout!.on("data", onProgress);
  const { stdout } = await running.catch((error: { stderr?: string; message: string }) => {
    throw new UserError(error.stderr?.trim() || error.message);
  });
  return stdout;
}

/** Reads no description, and needs only the first part of the build. */
export async function checkConfig(config: string): Promise<Needs> {
  await buildTool();
  return JSON.parse(await tool(["check", config]));
}

/** Fills `site` with all that is deployed for a configuration. */
export async function buildSite(
  config: string,
  site: string,
  onProgress?: (text: string) => void,
  worker = join(BUILD, "worker"),
): Promise<void> {
  await buildWorker();
  await tool(
    ["site", config, site, "--worker", worker, "--engine", join(BUILD, "engine.wasm")],
    onProgress,
  );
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
