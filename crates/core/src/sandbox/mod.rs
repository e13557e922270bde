//! The engine as the core sees it: an instance to step, and a pool that shares two of them out.

mod image;
mod pool;

use std::rc::Rc;

use codemode_catalog::Catalog;

pub(crate) use pool::{Pool, Ticket};

/// One instance of the engine module. Between steps, its memory is all of a program's state.
pub trait Machine {
    /// Makes it a new engine. Or wipes it, with room for `write` to fill so many bytes.
    fn reset(&self, length: Option<usize>);

    /// How much of the memory is in use.
    fn used_bytes(&self) -> usize;

    fn read(&self, start: usize, bytes: &mut [u8]);

    fn write(&self, start: usize, bytes: &[u8]);

    /// Delivers an event and runs until the engine returns.
    fn step(
        &self,
        header: &[u8],
        payload: &[u8],
        fuel: u64,
        messenger: &mut dyn Messenger,
    ) -> Result<(), Trap>;

    /// What the last step has left.
    fn fuel(&self) -> u64;
}

/// Answers the engine during a step.
pub trait Messenger {
    /// A longer header or payload is not copied out of the engine.
    fn max_bytes(&self) -> usize;

    /// `None` ends the step with [`Trap::Halted`].
    fn answer(
        &mut self,
        header: Result<Vec<u8>, Oversized>,
        payload: Result<Vec<u8>, Oversized>,
    ) -> Option<Answered>;
}

/// The length of what was too long to copy.
#[derive(Debug)]
pub struct Oversized(pub usize);

pub struct Answered {
    pub header: Vec<u8>,
    pub(crate) payload: Payload,
    /// The fuel to charge for the host's work.
    pub cost: u64,
}

pub(crate) enum Payload {
    Bytes(Vec<u8>),
    Catalog(Rc<Catalog>),
}

impl Answered {
    pub fn payload(&self) -> &[u8] {
        match &self.payload {
            Payload::Bytes(bytes) => bytes,
            Payload::Catalog(catalog) => catalog.as_bytes(),
        }
    }
}

/// Why a step did not return. The program cannot go on after any of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    OutOfFuel,
    OutOfMemory,
    OutOfStack,
    Halted,
    Crashed,
}
