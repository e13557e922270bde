//! One program's calls to its sources.
//!
//! A call is checked and encoded (`request`, `target`, `query`), sent (`send`, which alone applies
//! the `policy` and adds the `credential`), and decoded (`reply`). The `journal` records its writes.

mod client_credentials;
mod cloudflare;
mod content;
mod credential;
mod failure;
mod journal;
mod json;
mod next_page;
mod paginate;
mod policy;
mod query;
mod reply;
mod request;
mod send;
mod target;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use codemode_catalog::Catalog;
use codemode_wire::{Call, CallFunction};

pub(crate) use client_credentials::ClientTokens;
pub(crate) use cloudflare::is_unknown_route_code;
pub(crate) use failure::Failure;
pub(crate) use policy::{bearer_for_reading, is_hidden};
pub(crate) use reply::Resolution;
pub(crate) use send::retry_after_ms;

use crate::access::Caller;
use crate::body::Held;
use crate::run::Allowance;
use crate::server::Scope;
use journal::{Entry, Journal};
use request::Outgoing;

pub(crate) struct Upstream<'a> {
    scope: Scope<'a>,
    caller: &'a Caller,
    allowance: &'a Allowance,
    /// Set when the program is over, after which nothing more is sent.
    stopped: Cell<bool>,
    journal: RefCell<Journal>,
}

/// A call that has passed its checks.
pub(crate) struct Prepared<'a> {
    function: CallFunction,
    outgoing: Outgoing<'a>,
    /// Its place in the journal, if it is a write.
    entry: Option<Entry>,
}

impl<'a> Upstream<'a> {
    pub fn new(scope: Scope<'a>, caller: &'a Caller, allowance: &'a Allowance) -> Self {
        Self { scope, caller, allowance, stopped: Cell::new(false), journal: RefCell::default() }
    }

    pub fn calls_left(&self) -> usize {
        self.allowance.upstream_calls.get()
    }

    /// Whether a write has been asked for whose outcome is not in yet.
    pub fn has_open_writes(&self) -> bool {
        self.journal.borrow().has_open_writes(!self.stopped.get())
    }

    pub fn stop(&self) {
        self.stopped.set(true);
    }

    pub fn into_journal(self) -> Journal {
        self.journal.into_inner()
    }

    pub fn prepare(
        &self,
        call: Call,
        body: Held,
        catalog: Option<Rc<Catalog>>,
    ) -> Result<Prepared<'a>, Failure> {
        let sources = &self.scope.server.manifest.sources;
        let source = sources.iter().find(|source| source.name == call.source);
        let source = source.ok_or_else(|| Failure::new("There is no such source."))?;
        let function = call.function;
        let outgoing = Outgoing::build(
            source,
            catalog,
            call,
            body,
            self.scope.server.manifest.limits.request_bytes,
        )
        .map_err(|cause| Failure::new(format!("Not sent: {cause}")))?;
        let entry = policy::is_write(&outgoing)
            .then(|| self.journal.borrow_mut().open(&outgoing, sources.len() > 1));
        Ok(Prepared { function, outgoing, entry })
    }

    pub async fn perform(&self, call: Prepared<'a>) -> Result<Resolution, Failure> {
        let Prepared { function, mut outgoing, entry } = call;
        let result = match function {
            CallFunction::Request => {
                self.exchange(&mut outgoing, entry).await.map(reply::Reply::into_resolution)
            }
            CallFunction::Paginate => self.paginate(outgoing, entry).await,
        };
        self.journal.borrow_mut().close(entry);
        result
    }

    /// One request and its decoded reply.
    async fn exchange(
        &self,
        outgoing: &mut Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<reply::Reply, Failure> {
        let (head, body) = self.send(outgoing, entry).await?;
        let reply = reply::Reply::decode(outgoing, head, body);
        let mut journal = self.journal.borrow_mut();
        journal.answered(entry, &reply);
        if !reply.succeeded {
            let missing = policy::missing_cloudflare_scope(self.scope, self.caller, outgoing)
                .filter(|_| failure::is_refusal(outgoing, &reply));
            let failure = Failure::of_reply(outgoing, &reply, missing.as_ref());
            journal.needs(missing);
            return Err(failure);
        }
        if let Some(caveat) = cloudflare::caveat(outgoing, &reply) {
            journal.notice(caveat);
        }
        Ok(reply)
    }
}
