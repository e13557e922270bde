//! The one log line of each call: who made it, how it ended, and what it asked of the sources.
//!
//! It holds no credential, body, query or program text.

use std::cell::{Cell, RefCell};

use http::StatusCode;
use serde::Serialize;

use crate::access::Caller;
use crate::config::Source;
use crate::server::Scope;

const MAX_TEXT_BYTES: usize = 300;
/// Workers Logs keeps 256 KB of a request's.
const MAX_EXCHANGES: usize = 400;

/// One request to a source.
#[derive(Clone, Serialize)]
pub(crate) struct Exchange {
    source: String,
    method: String,
    /// The operation's template, or the tool's name. Empty if there is none.
    path: String,
    /// A write's own path, which says what it changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    /// `None` if no answer came.
    status: Option<u16>,
}

fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

impl Exchange {
    pub fn new(source: &Source, method: &str, path: &str) -> Self {
        let (source, method) = (source.name.clone(), method.to_owned());
        Self { source, method, path: bounded(path), target: None, status: None }
    }

    pub fn changing(self, target: Option<&str>) -> Self {
        Self { target: target.map(bounded), ..self }
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Ok,
    Error,
    /// A limit ended it.
    Limit,
    Busy,
    /// Its client went away, and it never finished.
    Abandoned,
    /// It only reads the catalog, for a list, and gets no line.
    NoCall,
}

/// What a call has cost.
#[derive(Serialize)]
pub(crate) struct Usage {
    outcome: Outcome,
    cpu_units: u64,
    wall_ms: u64,
    upstream: Vec<Exchange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reads_left_out: Option<usize>,
}

/// Writes its line when it is dropped, so that a call has one however it ends.
pub(crate) struct CallLog<'a> {
    pub scope: Scope<'a>,
    pub caller: &'a Caller,
    tool: String,
    began_ms: u64,
    pub outcome: Cell<Outcome>,
    pub cpu_units: Cell<u64>,
    exchanges: RefCell<Vec<Exchange>>,
}

impl<'a> CallLog<'a> {
    pub fn new(scope: Scope<'a>, caller: &'a Caller, tool: &str) -> Self {
        Self {
            scope,
            caller,
            tool: bounded(tool),
            began_ms: scope.platform.now_ms(),
            outcome: Outcome::Abandoned.into(),
            cpu_units: 0.into(),
            exchanges: RefCell::default(),
        }
    }

    /// Returns its position, for `answered`.
    pub fn add(&self, exchange: Exchange) -> usize {
        let mut exchanges = self.exchanges.borrow_mut();
        exchanges.push(exchange);
        exchanges.len() - 1
    }

    pub fn answered(&self, position: usize, status: StatusCode) {
        self.exchanges.borrow_mut()[position].status = Some(status.as_u16());
    }

    pub fn end(&self, succeeded: bool) {
        self.outcome.set(if succeeded { Outcome::Ok } else { Outcome::Error });
    }

    pub fn usage(&self) -> Usage {
        let all = self.exchanges.borrow();
        let is_kept = |(position, exchange): &(usize, &Exchange)| {
            *position < MAX_EXCHANGES || exchange.target.is_some()
        };
        let upstream: Vec<_> =
            all.iter().enumerate().filter(is_kept).map(|(_, exchange)| exchange.clone()).collect();
        Usage {
            outcome: self.outcome.get(),
            cpu_units: self.cpu_units.get(),
            wall_ms: self.scope.platform.now_ms().saturating_sub(self.began_ms),
            reads_left_out: Some(all.len() - upstream.len()).filter(|&count| count > 0),
            upstream,
        }
    }
}

impl Drop for CallLog<'_> {
    fn drop(&mut self) {
        #[derive(Serialize)]
        struct Line<'a> {
            event: &'static str,
            caller: String,
            person: String,
            tool: &'a str,
            #[serde(flatten)]
            usage: Usage,
        }
        if matches!(self.outcome.get(), Outcome::NoCall) {
            return;
        }
        let person = &self.caller.person;
        let (caller, person) = (person.principal().to_string(), person.label());
        let line = Line { event: "call", caller, person, tool: &self.tool, usage: self.usage() };
        self.scope.platform.log(&serde_json::to_string(&line).expect("it is JSON"));
    }
}
