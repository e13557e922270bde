//! Passing a stream's items on to the client of `/call`, as server-sent events.

use std::cell::Cell;

use http::{StatusCode, header};

use super::RESULT_HEADER;
use crate::PlatformError;
use crate::gate::Admitted;
use crate::web::{self, WithHeader};

pub(crate) struct Relay<'a> {
    request: &'a Admitted<'a>,
    is_open: Cell<bool>,
}

/// JSON has line ends only between its tokens, where a space serves as well.
pub(super) fn frame(event: &str, json: &[u8]) -> Vec<u8> {
    let mut frame = [event.as_bytes(), b"data: ", json, b"\n\n"].concat();
    let data = &mut frame[event.len()..][.."data: ".len() + json.len()];
    data.iter_mut().filter(|byte| matches!(byte, b'\r' | b'\n')).for_each(|byte| *byte = b' ');
    frame
}

impl<'a> Relay<'a> {
    pub(super) fn new(request: &'a Admitted<'a>) -> Self {
        Self { request, is_open: Cell::new(false) }
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open.get()
    }

    /// The response starts with the first item, so that a failure before that has its own status.
    pub async fn send(&self, json: &[u8]) -> Result<(), PlatformError> {
        if !self.is_open.replace(true) {
            self.request.start_response(Self::head());
        }
        self.request.scope.platform.write_response(&frame("", json)).await
    }

    pub(super) fn head() -> web::Response {
        web::respond(StatusCode::OK, "text/event-stream", Vec::new())
            .with(header::CACHE_CONTROL, "no-store, no-transform")
            .with(RESULT_HEADER, "stream")
    }
}
