//! Building the engine module, from the `codemode-engine` that the project in this folder depends on.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::meter;

const TARGET: &str = "wasm32-unknown-unknown";
/// QuickJS is C, and its string loops gain as much from SIMD as ours do.
const C_FLAGS: &str = "-msimd128 -mbulk-memory -mnontrapping-fptoint";
const LINK_ARGUMENTS: [&str; 3] = [
    // The host makes the memory, and so sets a maximum that no code in the engine can pass.
    "-Clink-arg=--import-memory",
    // Room for QuickJS's own limit, and for the frames between two of its checks.
    "-Clink-arg=-zstack-size=393216",
    // For the engine's `fast/regex.rs`.
    "-Clink-arg=--wrap=lre_exec",
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
}

/// The engine's manifest, and the project's target folder.
fn locate(options: &[&str]) -> Result<Option<(PathBuf, PathBuf)>> {
    let mut cargo = Command::new("cargo");
    let output = cargo
        .args(["metadata", "--format-version=1"])
        .args(options)
        .stderr(Stdio::inherit())
        .output();
    let output = output.context("cannot run cargo")?;
    ensure!(output.status.success(), "run this in the folder of the Worker's Cargo.toml");
    let Metadata { packages, target_directory } = serde_json::from_slice(&output.stdout)?;
    let engine = packages.into_iter().find(|package| package.name == "codemode-engine");
    Ok(engine.map(|engine| (engine.manifest_path, target_directory)))
}

pub fn build(out: &Path) -> Result<()> {
    let found = locate(&["--no-deps"])?.map_or_else(|| locate(&[]), |found| Ok(Some(found)))?;
    let (manifest, target) = found.context("this project does not depend on codemode-sdk")?;
    let status = Command::new("cargo")
        .args(["rustc", "--release", "--lib", "--crate-type=cdylib", "--target", TARGET])
        .args(["--config", "profile.release.lto='thin'", "--manifest-path"])
        .arg(manifest)
        .arg("--target-dir")
        .arg(&target)
        .arg("--")
        .args(LINK_ARGUMENTS)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
        .env("CFLAGS_wasm32_unknown_unknown", C_FLAGS)
        .status()?;
    ensure!(
        status.success(),
        "the engine did not build. It needs Rust's {TARGET} target, and a clang and an llvm-ar that have it too"
    );
    std::fs::create_dir_all(out.parent().unwrap_or(Path::new("")))?;
    meter::meter(&target.join(TARGET).join("release/codemode_engine.wasm"), out)
}
