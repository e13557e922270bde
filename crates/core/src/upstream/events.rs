//! Reading an event stream or NDJSON as it arrives, within the reply size limit for each item.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::StreamExt;
use http::{HeaderMap, header};
use sse_core::{SseDecoder, SseEvent};

use crate::Body;
use crate::body::{Claim, ReadError};
use crate::server::Scope;

pub(super) struct Event {
    pub name: Cow<'static, str>,
    pub data: Vec<u8>,
    /// Whether the body ended within it.
    pub is_cut: bool,
}

enum Framing {
    Events(Box<SseDecoder>),
    Lines(Vec<u8>),
}

pub(super) struct Events<'a> {
    scope: Scope<'a>,
    deadline_ms: u64,
    /// `None` once it has ended.
    body: Option<Body>,
    framing: Framing,
    chunk: Vec<u8>,
    offset: usize,
    /// What has been read since the last event, for which `claim` holds room.
    pending_bytes: usize,
    claim: Claim,
    /// Where to resume, and how long to wait first.
    pub last_id: Option<Arc<str>>,
    pub retry_ms: Option<u64>,
}

pub(super) fn media_type(headers: &HeaderMap) -> &str {
    headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl<'a> Events<'a> {
    pub fn new(scope: Scope<'a>, deadline_ms: u64, headers: &HeaderMap, body: Body) -> Self {
        let limit = scope.server.manifest.limits.reply_bytes;
        let framing = match media_type(headers).to_ascii_lowercase().contains("event-stream") {
            true => Framing::Events(
                SseDecoder::with_limit(limit.try_into().expect("it is not zero")).into(),
            ),
            false => Framing::Lines(Vec::new()),
        };
        Self {
            scope,
            deadline_ms,
            body: Some(body),
            framing,
            chunk: Vec::new(),
            offset: 0,
            pending_bytes: 0,
            claim: Claim::new(&scope.server.traffic, limit),
            last_id: None,
            retry_ms: None,
        }
    }

    /// Skips events that have no data.
    pub async fn next(&mut self) -> Result<Option<Event>, ReadError> {
        loop {
            let start = self.offset;
            match self.decode()? {
                Some(event) if event.data.trim_ascii().is_empty() => self.pending_bytes = 0,
                Some(event) => {
                    self.pending_bytes = 0;
                    self.claim.shrink_to(0);
                    return Ok(Some(event));
                }
                None => {
                    self.pending_bytes += self.offset - start;
                    let Some(body) = &mut self.body else { return Ok(None) };
                    self.claim
                        .grow(self.scope.platform, self.deadline_ms, self.pending_bytes)
                        .await?;
                    let chunk = body.next().await.transpose().map_err(ReadError::Broken)?;
                    if chunk.is_none() {
                        self.body = None;
                    }
                    (self.chunk, self.offset) = (chunk.unwrap_or_else(|| b"\n\n".into()), 0);
                }
            }
        }
    }

    fn decode(&mut self) -> Result<Option<Event>, ReadError> {
        let (mut rest, is_cut) = (&self.chunk[self.offset..], self.body.is_none());
        let event = match &mut self.framing {
            Framing::Lines(line) => {
                let end = memchr::memchr(b'\n', rest);
                line.extend_from_slice(&rest[..end.unwrap_or(rest.len())]);
                rest = &rest[end.map_or(rest.len(), |end| end + 1)..];
                end.map(|_| Event { name: "".into(), data: std::mem::take(line), is_cut })
            }
            Framing::Events(decoder) => loop {
                let decoded =
                    decoder.next(&mut rest).transpose().map_err(|_| ReadError::TooLarge)?;
                if !is_cut {
                    self.last_id = decoder.last_event_id().cloned();
                }
                match decoded {
                    Some(SseEvent::Retry(milliseconds)) => {
                        self.retry_ms = Some(milliseconds.into())
                    }
                    Some(SseEvent::Message(event)) => {
                        break Some(Event { name: event.event, data: event.data.into(), is_cut });
                    }
                    None => break None,
                }
            },
        };
        self.offset = self.chunk.len() - rest.len();
        Ok(event)
    }
}
