// Finding or installing what the build needs, and putting it on PATH.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { once } from "./once.js";
import { ROOT, UserError, output, run } from "./process.js";

/** Outside the checkout, so that every clone shares it. */
export const CACHE =
  process.env.CODEMODE_CACHE ??
  join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "codemode-worker");

/**
 * @param {string | undefined} text
 * @param {number} major
 * @param {number} minor
 */
function isAtLeast(text, major, minor) {
  const [, foundMajor, foundMinor] = (/(\d+)\.(\d+)/.exec(text ?? "") ?? []).map(Number);
  return foundMajor > major || (foundMajor === major && foundMinor >= minor);
}

const REQUIREMENTS = [
  {
    name: "node",
    isMet: () => isAtLeast(output("node", ["--version"]), 22, 19),
    packages: ["nodejs=24"],
    advice: "Node.js 22.19 or later: https://nodejs.org",
  },
  {
    name: "rust",
    isMet: () =>
      isAtLeast(output("rustc", ["--version"]), 1, 95) &&
      existsSync(
        output("rustc", ["--print", "target-libdir", "--target", "wasm32-unknown-unknown"]) ?? "",
      ),
    packages: ["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"],
    advice:
      "Rust 1.95 or later (https://rustup.rs), then: rustup target add wasm32-unknown-unknown",
  },
  {
    name: "clang",
    isMet: () =>
      Boolean(
        output("clang", ["--print-targets"])?.includes("wasm32") &&
        output("llvm-ar", ["--version"]),
      ),
    packages: ["clang", "llvm-tools", "lld"],
    advice:
      "clang and llvm-ar that can target WebAssembly: `apt install clang llvm`, " +
      "or `brew install llvm` with its bin folder on PATH (Apple's clang cannot)",
  },
  {
    name: "openssl",
    isMet: () =>
      process.platform !== "linux" ||
      Boolean(process.env.OPENSSL_DIR ?? output("pkg-config", ["--modversion", "openssl"])),
    packages: ["libopenssl-static"],
    /** @param {string} prefix */
    environment: (prefix) => ({ OPENSSL_DIR: prefix, OPENSSL_STATIC: "1" }),
    advice: "OpenSSL's headers, for worker-build: `apt install libssl-dev pkg-config`",
  },
];

/** @param {string} folder */
function addToPath(folder) {
  process.env.PATH = `${folder}${delimiter}${process.env.PATH}`;
}

/** @param {typeof REQUIREMENTS} missing */
async function installFromCondaForge(missing) {
  const packages = missing.flatMap((requirement) => requirement.packages);
  const prefix = join(CACHE, `conda-${missing.map(({ name }) => name).join("-")}`);
  await once(`${prefix}.stamp`, packages.join(" "), async () => {
    const client = ["micromamba", "mamba", "conda"].find((name) => output(name, ["--version"]));
    if (!client) {
      const list = missing.map(({ advice }) => `  - ${advice}`).join("\n");
      throw new UserError(
        `some tools are missing. Install these, or micromamba, which fetches them:\n${list}`,
      );
    }
    console.error(`Installing ${packages.join(", ")} from conda-forge into ${prefix}`);
    rmSync(prefix, { recursive: true, force: true });
    await run(client, [
      "create",
      "-qy",
      "-p",
      prefix,
      "--override-channels",
      "-c",
      "conda-forge",
      ...packages,
    ]);
  });
  addToPath(join(prefix, "bin"));
  Object.assign(process.env, ...missing.map(({ environment }) => environment?.(prefix)));
}

export async function setUp() {
  const missing = REQUIREMENTS.filter(({ isMet }) => !isMet());
  if (missing.length > 0) await installFromCondaForge(missing);

  const lockfile = createHash("sha256")
    .update(readFileSync(join(ROOT, "package-lock.json")))
    .digest("hex");
  // `install` and not `ci`, which would delete a running Wrangler that called this as its build.
  const install = () => run("npm", ["install", "--no-save", "--include=dev", "--loglevel=error"]);
  await once(
    join(ROOT, "node_modules", ".codemode-stamp"),
    lockfile,
    install,
    join(ROOT, "build", "npm.lock"),
  );
  addToPath(join(ROOT, "node_modules", ".bin"));
}
