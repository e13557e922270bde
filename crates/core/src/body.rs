//! Reading a body into memory, within a limit and within the isolate's room.

use futures_util::StreamExt;

use crate::room::{self, Busy, Lease, Room};
use crate::{Body, Platform, PlatformError};

/// This much of any body needs no room, so that small ones never queue behind large ones.
const FREE_BYTES: usize = 64 * 1024;
/// Past this, a body takes all the room it may need at once. Otherwise several large ones could
/// each get a part of the room, and wait for one another.
const LARGE_BYTES: usize = 512 * 1024;

#[derive(Debug)]
pub(crate) enum ReadError {
    TooLarge,
    Busy,
    Broken(PlatformError),
}

/// Bytes whose room is held for as long as they are.
pub(crate) struct Held {
    pub bytes: Vec<u8>,
    lease: Lease,
    limit: usize,
    /// Whether it is made of other bodies, which need room while it grows.
    collects: bool,
}

impl Held {
    pub fn new(room: &Room, limit: usize) -> Self {
        Self { bytes: Vec::new(), lease: room.empty_lease(), limit, collects: false }
    }

    pub fn collecting(room: &Room, limit: usize) -> Self {
        Self { collects: true, ..Self::new(room, limit) }
    }

    /// Takes bytes that are in memory already, so there is no waiting.
    pub fn adopt(room: &Room, bytes: Vec<u8>) -> Result<Self, Busy> {
        let mut held = Self::new(room, bytes.len());
        held.replace(bytes).map(|()| held)
    }

    pub fn replace(&mut self, bytes: Vec<u8>) -> Result<(), Busy> {
        self.lease.resize(bytes.len().saturating_sub(FREE_BYTES))?;
        self.bytes = bytes;
        Ok(())
    }

    pub async fn read(
        mut self,
        platform: &dyn Platform,
        deadline_ms: u64,
        mut body: Body,
    ) -> Result<Self, ReadError> {
        while let Some(chunk) = body.next().await {
            self.append(platform, deadline_ms, &chunk.map_err(ReadError::Broken)?).await?;
        }
        self.bytes.shrink_to_fit();
        self.lease.resize(self.bytes.len().saturating_sub(FREE_BYTES)).expect("it only shrinks");
        Ok(self)
    }

    pub async fn append(
        &mut self,
        platform: &dyn Platform,
        deadline_ms: u64,
        more: &[u8],
    ) -> Result<(), ReadError> {
        let needed = self.bytes.len() + more.len();
        if needed > self.limit {
            return Err(ReadError::TooLarge);
        }
        if needed > self.bytes.capacity() {
            let (capacity, spare) = match needed {
                ..=LARGE_BYTES => (needed.next_power_of_two(), 0),
                _ if self.collects => ((needed + needed / 4).min(self.limit), self.limit),
                _ => (self.limit, 0),
            };
            let attempt =
                || self.lease.resize_leaving(capacity.saturating_sub(FREE_BYTES), spare).ok();
            room::queue(platform, deadline_ms, attempt).await.map_err(|Busy| ReadError::Busy)?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}
