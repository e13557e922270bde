//! Times the compiler beside `serde_json`, for each JSON description that is named.

use std::hint::black_box;
use std::time::Instant;

use codemode_catalog::{CompileOptions, compile};

const ROUNDS: usize = 7;

/// What `work` returns is dropped after the clock has stopped.
fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = black_box(work());
    start.elapsed().as_secs_f64() * 1000.0
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> std::io::Result<()> {
    println!(
        "| Description | MB | Compile ms | `serde_json` ms | Ratio |\n|---|---:|---:|---:|---:|"
    );
    for path in std::env::args().filter(|argument| argument.ends_with(".json")) {
        let text = std::fs::read_to_string(&path)?;
        let round = |_| {
            let compiling = milliseconds(|| compile(&text, CompileOptions::default()).unwrap());
            (compiling, milliseconds(|| serde_json::from_str::<serde_json::Value>(&text).unwrap()))
        };
        let (compiling, parsing) = (0..ROUNDS).map(round).unzip();
        let (compiling, parsing) = (median(compiling), median(parsing));
        let (name, megabytes) =
            (path.rsplit('/').next().unwrap_or_default(), text.len() as f64 / 1e6);
        println!(
            "| `{name}` | {megabytes:.1} | {compiling:.0} | {parsing:.0} | {:.1} |",
            compiling / parsing
        );
    }
    Ok(())
}
