//! A number of bytes that all the requests in an isolate share.

use std::cell::Cell;
use std::rc::Rc;

use crate::Platform;

/// How long a call queues for room before it is told to try again.
const QUEUE_MS: u64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("The server is busy: other calls hold its memory. Try again in a few seconds.")]
pub(crate) struct Busy;

#[derive(Clone)]
pub(crate) struct Room {
    free: Rc<Cell<usize>>,
}

/// Gives its bytes back when it is dropped.
pub(crate) struct Lease {
    room: Room,
    bytes: usize,
}

/// Waits in turn for `attempt` to find room.
pub(crate) async fn queue<T>(
    platform: &dyn Platform,
    deadline_ms: u64,
    attempt: impl FnMut() -> Option<T>,
) -> Result<T, Busy> {
    platform.poll_until(deadline_ms.min(platform.now_ms() + QUEUE_MS), attempt).await.ok_or(Busy)
}

impl Room {
    pub fn new(bytes: usize) -> Self {
        Self { free: Rc::new(Cell::new(bytes)) }
    }

    pub fn empty_lease(&self) -> Lease {
        Lease { room: self.clone(), bytes: 0 }
    }
}

impl Lease {
    pub fn could_have(&self, bytes: usize) -> bool {
        bytes <= self.room.free.get() + self.bytes
    }

    pub fn resize(&mut self, bytes: usize) -> Result<(), Busy> {
        self.resize_leaving(bytes, 0)
    }

    /// Succeeds only if `spare` bytes stay free for others.
    pub fn resize_leaving(&mut self, bytes: usize, spare: usize) -> Result<(), Busy> {
        let free = (self.room.free.get() + self.bytes).checked_sub(bytes);
        let free = free.filter(|&free| free >= spare).ok_or(Busy)?;
        self.room.free.set(free);
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.room.free.set(self.room.free.get() + self.bytes);
    }
}
