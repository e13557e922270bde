//! The build tool. `scripts/` runs it, as does the build of a Worker that uses `codemode-sdk`.

mod description;
mod engine;
mod meter;
mod site;
mod source;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Builds the engine module of the codemode-sdk that this folder's project depends on
    Engine { out: PathBuf },
    /// Checks a configuration, compiles its catalogs, and fills a folder with all that is deployed
    Site {
        config: PathBuf,
        out: PathBuf,
        /// What worker-build has made
        #[arg(long, default_value = "build/worker")]
        worker: PathBuf,
        /// What `engine` has made
        #[arg(long, default_value = "build/engine.wasm")]
        engine: PathBuf,
    },
    /// Checks a configuration alone, and prints the names of the secrets that it needs
    Check { config: PathBuf },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Engine { out } => engine::build(&out),
        Command::Site { config, out, worker, engine } => {
            site::write(&config, &out, &worker, &engine)
        }
        Command::Check { config } => site::check(&config),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
