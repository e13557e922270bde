// npm run fuzz: each target of `fuzz/` under libFuzzer, which needs a C++ compiler.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEMO_DESCRIPTION } from "../../demo/start.ts";
import { buildSite } from "../lib/build.ts";
import { oneOf, readOptions, wholeNumber } from "../lib/options.ts";
import { ROOT, output, reportFailure, run } from "../lib/process.js";

const values = readOptions("npm run fuzz -- [--seconds COUNT] [--only TARGET]", {
  seconds: { type: "string", default: "180" },
  only: { type: "string" },
});
const seconds = wholeNumber("seconds", values.seconds, 1);
const targets = oneOf("only", values.only, ["description", "catalog", "program", "messages"]);
const FOLDER = join(ROOT, "build", "fuzz");
const COVERAGE = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"];
const RUSTFLAGS = [
  "-Cpasses=sancov-module -Coverflow-checks -Cdebug-assertions",
  ...COVERAGE.map((option) => `-Cllvm-args=-sanitizer-coverage-${option}`),
].join(" ");

const read = (path: string): string => readFileSync(join(ROOT, path), "utf8");
const examples = (target: string): string[] => read(`fuzz/seeds/${target}.txt`).split("\n====\n");

async function fuzz(): Promise<void> {
  // The target `messages` serves this site.
  mkdirSync(FOLDER, { recursive: true });
  cpSync(DEMO_DESCRIPTION, join(FOLDER, "openapi.json"));
  cpSync(join(ROOT, "fuzz", "codemode.toml"), join(FOLDER, "codemode.toml"));
  await buildSite(join(FOLDER, "codemode.toml"), join(FOLDER, "site"));

  // Naming the host keeps the coverage flags off the build scripts.
  const host = output("rustc", ["--print", "host-tuple"])!;
  const build = ["build", "--release", "--locked", "-p", "codemode-fuzz", "--features=libfuzzer"];
  await run("cargo", [...build, "--target", host, "--target-dir", join(FOLDER, "target")], {
    RUSTFLAGS,
    CARGO_PROFILE_RELEASE_LTO: "off",
  });
  for (const target of targets) {
    const corpus = join(FOLDER, target);
    mkdirSync(corpus, { recursive: true });
    for (const [index, seed] of examples(target === "catalog" ? "description" : target).entries())
      writeFileSync(join(corpus, `seed-${index}`), seed);
    const limits = [
      `-max_total_time=${seconds}`,
      "-timeout=5",
      "-max_len=4096",
      "-verbosity=0",
      "-print_funcs=0",
      "-reload=0",
    ];
    console.log(target);
    await run(
      join(FOLDER, "target", host, "release", target),
      [corpus, `-artifact_prefix=${corpus}-`, "-print_final_stats=1", ...limits],
      { SITE: join(FOLDER, "site") },
    );
  }
}

await fuzz().catch(reportFailure);
