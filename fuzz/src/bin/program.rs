//! Any text is refused, or becomes JavaScript in which every place can be traced back.
#![no_main]

use codemode_engine::Program;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(program) = Program::prepare(text.into()) else { return };
    for (number, line) in program.javascript.lines().enumerate().take(20) {
        for column in [0, 1, line.len() / 2, line.len(), line.len() + 9] {
            program.locate(number + 1, column);
        }
    }
});
