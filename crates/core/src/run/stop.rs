//! Why the host ended a program, in words that name the limit and its value.

use codemode_wire::STACK_BYTES;

use crate::Trap;
use crate::config::Limits;
use crate::room::Busy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    ProgramSize(usize),
    Trap(Trap),
    WallTime,
    UpstreamCalls,
    Deadlock,
    /// The program has returned, and a read that it did not await is slow.
    Unawaited,
    Busy,
    /// The first step needs a catalog that is not in this isolate yet.
    Unloaded,
}

impl Stop {
    pub fn explain(self, limits: &Limits) -> String {
        match self {
            Self::ProgramSize(bytes) => {
                format!("Program size limit of {} bytes exceeded (`program_bytes`): this one has {bytes}.", limits.program_bytes)
            }
            Self::Trap(Trap::OutOfFuel) => format!(
                "CPU limit of {} units exceeded (`cpu_units`). Look for an endless loop, or do less in one call.",
                limits.cpu_units
            ),
            Self::Trap(Trap::OutOfMemory) => format!(
                "Memory limit of {} MiB exceeded (`memory_bytes`). Keep less data at a time.",
                limits.memory_bytes >> 20
            ),
            Self::Trap(Trap::OutOfStack) => {
                format!("Stack limit of {} KiB exceeded: the calls or the data are nested too deeply.", STACK_BYTES / 1024)
            }
            Self::Trap(Trap::Halted | Trap::Crashed) => {
                "The sandbox stopped unexpectedly. The program may have replaced a built-in that it relies on.".into()
            }
            Self::WallTime => format!(
                "Wall time limit of {} s exceeded (`wall_seconds`): the program cannot finish within it.",
                limits.wall_seconds
            ),
            Self::UpstreamCalls => format!(
                "{} None of the calls that the program had just asked for was sent.",
                limits.out_of_calls()
            ),
            Self::Deadlock => "Deadlock: the program awaits a promise that can never settle, as no request or timer is pending.".into(),
            Self::Unawaited => "A read was still pending, and the code that waited on it did not run.".into(),
            Self::Busy | Self::Unloaded => Busy.to_string(),
        }
    }
}
