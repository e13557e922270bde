//! The parts of the build that are Rust. `scripts/` runs it.

mod description;
mod meter;
mod site;
mod source;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Checks a configuration, and writes its manifest and compiled catalogs into a folder
    Site { config: PathBuf, out: PathBuf },
    /// Makes the engine module count its own work
    Meter { engine: PathBuf, out: PathBuf },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Site { config, out } => site::write(&config, &out),
        Command::Meter { engine, out } => meter::meter(&engine, &out),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
