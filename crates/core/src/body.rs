//! Reading a body into memory, within a limit and within the isolate's room.

use futures_util::StreamExt;

use crate::config::Limits;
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

impl ReadError {
    /// For an upstream's reply.
    pub fn explain(self, limits: &Limits) -> String {
        match self {
            Self::TooLarge => format!(
                "Reply size limit of {} bytes exceeded (`reply_bytes`). Ask for less at a time.",
                limits.reply_bytes
            ),
            Self::Busy => Busy.to_string(),
            Self::Broken(cause) => format!("The reply broke off: {cause}"),
        }
    }
}

/// Room for bytes that grow up to a limit.
pub(crate) struct Claim {
    lease: Lease,
    capacity: usize,
    limit: usize,
    /// Whether it is made of other bodies, which need room while it grows.
    collects: bool,
}

impl Claim {
    pub fn new(room: &Room, limit: usize) -> Self {
        Self { lease: room.empty_lease(), capacity: 0, limit, collects: false }
    }

    /// Waits for room for at least `needed` bytes.
    pub async fn grow(
        &mut self,
        platform: &dyn Platform,
        deadline_ms: u64,
        needed: usize,
    ) -> Result<(), ReadError> {
        let (capacity, spare) = match needed {
            _ if needed > self.limit => return Err(ReadError::TooLarge),
            _ if needed <= self.capacity => return Ok(()),
            ..=LARGE_BYTES => (needed.next_power_of_two(), 0),
            _ if self.collects => ((needed + needed / 4).min(self.limit), self.limit),
            _ => (self.limit, 0),
        };
        let attempt = || self.lease.resize_leaving(capacity.saturating_sub(FREE_BYTES), spare).ok();
        room::queue(platform, deadline_ms, attempt).await.map_err(|Busy| ReadError::Busy)?;
        self.capacity = capacity;
        Ok(())
    }

    fn set(&mut self, bytes: usize) -> Result<(), Busy> {
        self.lease.resize(bytes.saturating_sub(FREE_BYTES))?;
        self.capacity = bytes;
        Ok(())
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        self.set(bytes.min(self.capacity)).expect("it only shrinks");
    }
}

/// Bytes whose room is held for as long as they are.
pub(crate) struct Held {
    pub bytes: Vec<u8>,
    claim: Claim,
}

impl Held {
    pub fn new(room: &Room, limit: usize) -> Self {
        Self { bytes: Vec::new(), claim: Claim::new(room, limit) }
    }

    pub fn collecting(room: &Room, limit: usize) -> Self {
        Self { bytes: Vec::new(), claim: Claim { collects: true, ..Claim::new(room, limit) } }
    }

    /// Takes bytes that are in memory already, so there is no waiting.
    pub fn adopt(room: &Room, bytes: Vec<u8>) -> Result<Self, Busy> {
        let mut held = Self::new(room, bytes.len());
        held.replace(bytes).map(|()| held)
    }

    pub fn replace(&mut self, bytes: Vec<u8>) -> Result<(), Busy> {
        self.claim.set(bytes.len())?;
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
        self.claim.shrink_to(self.bytes.len());
        Ok(self)
    }

    pub async fn append(
        &mut self,
        platform: &dyn Platform,
        deadline_ms: u64,
        more: &[u8],
    ) -> Result<(), ReadError> {
        self.claim.grow(platform, deadline_ms, self.bytes.len() + more.len()).await?;
        self.bytes.reserve_exact(self.claim.capacity - self.bytes.len());
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    /// Ends a JSON array, which is empty if nothing has opened it.
    pub fn close_array(&mut self) {
        let end: &[u8] = if self.bytes.is_empty() { b"[]" } else { b"]" };
        self.bytes.reserve_exact(end.len());
        self.bytes.extend_from_slice(end);
    }
}
