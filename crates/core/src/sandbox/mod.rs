//! The engine as the core sees it: an instance to step, and a pool that shares two of them out.

mod pool;

use std::rc::Rc;

use codemode_catalog::Catalog;

pub(crate) use pool::{Pool, Ticket};

/// One instance of the engine module. Between steps, its memory is all of a program's state.
pub trait Machine {
    /// Wipes the memory, and puts in a saved image or else the snapshot of a new engine.
    fn load(&self, image: Option<&[u8]>);

    /// The length of what `save` would return.
    fn image_bytes(&self) -> usize;

    fn save(&self) -> Vec<u8>;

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
