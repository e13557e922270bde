//! An MCP client for Streamable HTTP, in both eras.
//!
//! `link` finds a server's era and opens a session, `post` sends one message and `answer` reads what
//! comes back. On those stand `list`, whose results `lists` keeps, and `call`.

mod answer;
mod call;
mod fault;
mod link;
mod list;
mod lists;
mod post;
mod result;

use std::cell::Cell;

pub(super) use fault::Fault;
pub(crate) use lists::NOT_LOADED_YET;
pub(super) use result::unwrap;

use super::Upstream;
use crate::config::Source;

/// What an isolate keeps about MCP servers.
pub(crate) struct Portal {
    links: link::Links,
    lists: lists::Lists,
    /// A session outlives a request, so ids are counted here.
    last_id: Cell<u64>,
}

impl Portal {
    pub fn new() -> Self {
        Self {
            links: link::Links::new(link::MAX_LINKS),
            lists: lists::Lists::new(),
            last_id: Cell::new(0),
        }
    }
}

/// One caller's dealings with one server, which must end by a deadline.
pub(super) struct Client<'a> {
    upstream: &'a Upstream<'a>,
    source: &'a Source,
    began_ms: u64,
    deadline_ms: u64,
}

impl<'a> Client<'a> {
    pub fn new(upstream: &'a Upstream<'a>, source: &'a Source, deadline_ms: u64) -> Self {
        Self { upstream, source, began_ms: upstream.scope.platform.now_ms(), deadline_ms }
    }

    fn portal(&self) -> &'a Portal {
        &self.upstream.scope.server.portal
    }

    fn now_ms(&self) -> u64 {
        self.upstream.scope.platform.now_ms()
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let outcome = self.upstream.scope.platform.before(self.deadline_ms, work).await;
        outcome.unwrap_or_else(|| Err(Fault::late(self.deadline_ms.saturating_sub(self.began_ms))))
    }
}
