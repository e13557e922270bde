//! One call's requests to the sources.
//!
//! A request to an API is checked and encoded (`request`, `target`, `query`), sent (`send`) and
//! decoded (`reply`). A `tool` is called through the `mcp` client. Both ask the `policy`, and leave
//! through `transmit`, which alone adds the `credential`. The `journal` records the writes.

mod client_credentials;
mod cloudflare;
mod content;
mod credential;
mod events;
mod failure;
mod items;
mod journal;
pub(crate) mod json;
mod mcp;
mod member;
mod next_page;
mod paginate;
mod policy;
mod query;
mod reply;
mod request;
mod send;
mod target;
mod tool;
mod transmit;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use codemode_catalog::{Catalog, Streaming, is_stream_type};
use codemode_wire::{Call, CallFunction};
use futures_util::FutureExt;
use futures_util::future::{join, join_all};

pub(crate) use client_credentials::ClientTokens;
pub(crate) use cloudflare::is_unknown_route_code;
pub(crate) use credential::{check_secrets, supplied_names};
pub(crate) use failure::{Blame, Failure};
pub(crate) use mcp::{NOT_LOADED_YET, Portal};
pub(crate) use policy::{bearer_for_reading, is_hidden, is_hidden_tool, needed_for, permitted};
pub(crate) use reply::Resolution;
pub(crate) use transmit::retry_after_ms;

use crate::access::Caller;
use crate::audit::CallLog;
use crate::body::Held;
use crate::catalogs::Loaded;
use crate::config::Source;
use crate::direct::Relay;
use crate::oauth::OAuthScope;
use crate::run::Allowance;
use crate::server::Scope;
use items::Items;
use journal::{Entry, Journal};
use reply::Reply;
use request::Outgoing;
use tool::ToolCall;

/// Who gets the results.
#[derive(Clone, Copy)]
pub(crate) enum Delivery<'a> {
    Program,
    /// A client of `/call`, which takes a stream's items as they come.
    Relayed(&'a Relay<'a>),
    /// An MCP client, which takes a tool's result as its server gave it.
    Verbatim,
}

pub(crate) struct Upstream<'a> {
    pub scope: Scope<'a>,
    pub caller: &'a Caller,
    pub allowance: &'a Allowance,
    pub log: &'a CallLog<'a>,
    delivery: Delivery<'a>,
    /// Set when the program is over, after which nothing more is sent.
    stopped: Cell<bool>,
    journal: RefCell<Journal>,
}

/// A call that has passed the checks that need no waiting.
pub(crate) struct Prepared<'a>(Box<Work<'a>>);

enum Work<'a> {
    /// With its place in the journal, if it is a write.
    Request(Outgoing<'a>, Option<Entry>, Reading),
    Tool(ToolCall<'a>),
}

/// What is made of a request's reply.
enum Reading {
    Whole,
    Pages,
    /// Items, if it turns out to be a stream.
    Stream,
}

impl<'a> Upstream<'a> {
    pub fn new(log: &'a CallLog<'a>, allowance: &'a Allowance, delivery: Delivery<'a>) -> Self {
        let (stopped, journal) = Default::default();
        Self { scope: log.scope, caller: log.caller, allowance, log, delivery, stopped, journal }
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

    fn notice(&self, notice: String) {
        self.journal.borrow_mut().notice(notice);
    }

    pub fn notices(&self) -> Vec<String> {
        self.journal.borrow().notices()
    }

    /// Empty if none was asked for.
    pub fn record_of_writes(&self) -> String {
        self.journal.borrow().writes()
    }

    /// The scopes for want of which requests were refused, unless a write has gone out.
    pub fn step_up(&self) -> Vec<OAuthScope> {
        self.journal.borrow().step_up()
    }

    /// A source's catalog, or why it has none, if that is known without waiting.
    pub fn held_catalog(&self, source: &Source) -> Option<Loaded> {
        match source.mcp() {
            Some(_) => self.held_tools(source),
            None => self.scope.server.catalogs.held(source, self.scope.platform.now_ms()).map(Ok),
        }
    }

    /// For a look-up that names the source, and so can wait longer for it.
    pub async fn load_catalog(&self, source: &Source) -> Loaded {
        match source.mcp() {
            Some(_) => self.load_tools(source).boxed_local().await,
            None => self.scope.server.catalogs.get(self.scope.platform, source).await,
        }
    }

    /// In the order of `sources`. It leaves `spared_calls` unspent.
    pub async fn load_catalogs(&self, sources: &[&Source], spared_calls: usize) -> Vec<Loaded> {
        let (servers, others): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| source.mcp().is_some());
        let others = join_all(others.into_iter().map(|source| self.load_catalog(source)));
        let (servers, others) =
            join(self.load_many_tools(&servers, spared_calls).boxed_local(), others).await;
        let (mut servers, mut others) = (servers.into_iter(), others.into_iter());
        let next =
            |source: &&Source| if source.mcp().is_some() { servers.next() } else { others.next() };
        sources.iter().filter_map(next).collect()
    }

    /// `catalog` is that of an OpenAPI source that the caller may see.
    pub fn prepare(
        &self,
        mut call: Call,
        body: Held,
        catalog: Option<Rc<Catalog>>,
    ) -> Result<Prepared<'a>, Failure> {
        let manifest = &self.scope.server.manifest;
        let source = manifest
            .source(&call.source)
            .ok_or_else(|| Failure::new("There is no such source."))?;
        let not_sent = |cause| Failure::new(format!("Not sent: {cause}"));
        let reading = match (&call.function, source.has_tools()) {
            (CallFunction::Member(name), true) => {
                return Ok(Prepared(
                    Work::Tool(self.prepare_tool(source, name.clone(), body)?).into(),
                ));
            }
            (CallFunction::Member(name), false) => {
                policy::permit_reading(self.caller, source).map_err(|denial| {
                    self.journal.borrow_mut().needs(denial.missing);
                    not_sent(denial.message).blaming(Blame::Policy)
                })?;
                let catalog = catalog.as_deref().expect("whoever may read a source may see it");
                let operation =
                    catalog.member(name).ok_or_else(|| tool::unknown(source, catalog, name))?;
                member::into_request(operation, &mut call.options).map_err(not_sent)?;
                if operation.streaming() == Streaming::Never {
                    Reading::Whole
                } else {
                    Reading::Stream
                }
            }
            (_, true) => return Err(not_sent("this source has tools, and no routes".into())),
            (CallFunction::Request, _) => Reading::Whole,
            (CallFunction::Paginate, _) => Reading::Pages,
        };
        let outgoing = Outgoing::build(source, catalog, call, body, manifest.limits.request_bytes)
            .map_err(not_sent)?;
        let entry = policy::is_write(&outgoing)
            .then(|| self.journal.borrow_mut().open_request(&outgoing, manifest.sources.len() > 1));
        Ok(Prepared(Work::Request(outgoing, entry, reading).into()))
    }

    pub async fn perform(&self, call: Prepared<'a>) -> Result<Resolution, Failure> {
        let (result, entry) = match *call.0 {
            Work::Tool(mut call) => (self.call_tool(&mut call).boxed_local().await, call.entry),
            Work::Request(outgoing, entry, Reading::Pages) => {
                (self.paginate(outgoing, entry).await, entry)
            }
            Work::Request(mut outgoing, entry, Reading::Stream) => {
                (self.stream(&mut outgoing, entry).await, entry)
            }
            Work::Request(mut outgoing, entry, Reading::Whole) => {
                (self.exchange(&mut outgoing, entry).await.map(Reply::into_resolution), entry)
            }
        };
        self.journal.borrow_mut().close(entry);
        result
    }

    /// One request and its decoded reply.
    async fn exchange(
        &self,
        outgoing: &mut Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<Reply, Failure> {
        let answered = self.send(outgoing, entry).await?;
        self.decode(outgoing, entry, answered).await
    }

    async fn stream(
        &self,
        outgoing: &mut Outgoing<'_>,
        entry: Option<Entry>,
    ) -> Result<Resolution, Failure> {
        let answered = self.send(outgoing, entry).await?;
        if !answered.head.status.is_success()
            || !is_stream_type(events::media_type(&answered.head.headers))
        {
            return self.decode(outgoing, entry, answered).await.map(Reply::into_resolution);
        }
        let mut items = Items::new(self);
        let read = items.read(&answered.head, answered.body, &answered.sent).await;
        read.map_err(|cause| {
            Failure::of_request(outgoing, &format!("gave a stream that is not whole. {cause}"))
        })?;
        Ok(items.finish())
    }

    async fn decode(
        &self,
        outgoing: &Outgoing<'_>,
        entry: Option<Entry>,
        answered: transmit::Received,
    ) -> Result<Reply, Failure> {
        let transmit::Received { mut head, body, sent } = answered;
        let body = self.read_body(body, &sent).await.map_err(|cause| {
            let what_happened =
                format!("was answered with {}, which cannot be read. {cause}", head.status);
            Failure::of_request(outgoing, &what_happened).with_status(head.status)
        })?;
        head.headers.remove(http::header::SET_COOKIE);
        sent.redact_headers(&mut head.headers);
        let reply = Reply::decode(outgoing, head, body);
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
