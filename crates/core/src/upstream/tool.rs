//! Calling a tool, whether an MCP server has it or the Worker itself.

use codemode_catalog::{Catalog, Operation, Streaming};
use codemode_wire::Encoding;
use http::StatusCode;

use super::failure::{Blame, OUTCOME_UNKNOWN, shortened};
use super::items::Items;
use super::journal::{Entry, Fate};
use super::mcp::{self, Client, Fault};
use super::reply::Resolution;
use super::{Delivery, Failure, Upstream, policy};
use crate::audit::Exchange;
use crate::body::Held;
use crate::config::{Kind, Source};
use crate::web::raw;

/// A tool that a list lacks may be new, unless the list is fresher than this.
const NEW_TOOL_MS: u64 = 5000;
/// What a slow tool leaves of the wall time, at the most, so that its program can go on without it.
const WALL_MARGIN_MS: u64 = 1000;

pub(crate) struct ToolCall<'a> {
    source: &'a Source,
    /// Its identifier, or its own name.
    name: String,
    /// A JSON object.
    arguments: Held,
    pub(super) entry: Option<Entry>,
}

impl ToolCall<'_> {
    fn failure(&self, blame: Blame, what_happened: &str) -> Failure {
        let name = shortened(self.name.as_bytes());
        Failure::new(format!("{}.{name} {what_happened}", self.source.name)).blaming(blame)
    }
}

/// The error for a name that a source does not have.
pub(super) fn unknown(source: &Source, catalog: &Catalog, name: &str) -> Failure {
    let name = &name[..name.floor_char_boundary(200)];
    let nearest = catalog.search(name, 3).into_iter().map(|hit| hit.operation.identifier);
    let advice = match nearest.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "Find one with codemode.search.".into(),
        names => format!("Nearest: {names}"),
    };
    let kind = if source.has_tools() { "tool" } else { "operation" };
    let rules = if source.rules.hides_any() { ", or the operator does not allow it" } else { "" };
    Failure::new(format!("Not sent: `{}` has no {kind} {name:?}{rules}. {advice}", source.name))
        .blaming(Blame::Name)
}

impl<'a> Upstream<'a> {
    pub(super) fn prepare_tool(
        &self,
        source: &'a Source,
        name: String,
        arguments: Held,
    ) -> Result<ToolCall<'a>, Failure> {
        let mut call = ToolCall { source, name, arguments, entry: None };
        if !call.arguments.bytes.starts_with(b"{") {
            return Err(call.failure(Blame::Input, "takes one object of arguments."));
        }
        // Until its list says otherwise, it may write.
        let catalog = self.held_catalog(source).and_then(Result::ok);
        let tool = catalog.as_ref().and_then(|catalog| catalog.member(&call.name));
        call.entry = tool
            .is_none_or(|tool| policy::is_writing_tool(source, tool))
            .then(|| self.open_entry(&call));
        Ok(call)
    }

    fn open_entry(&self, call: &ToolCall<'_>) -> Entry {
        let label = format!("{}.{}", call.source.name, call.name.escape_debug());
        self.journal.borrow_mut().open(label, None, &call.arguments.bytes)
    }

    pub(super) async fn call_tool(&self, call: &mut ToolCall<'a>) -> Result<Resolution, Failure> {
        let source = call.source;
        policy::permit_reading(self.caller, source).map_err(|denial| self.denied(call, denial))?;
        let Kind::Mcp(server) = &source.kind else {
            let catalog = self
                .scope
                .server
                .catalogs
                .last(source)
                .expect("functions are there from the start");
            let tool = self.admitted(call, &catalog)?;
            return self.call_function(call, tool).await;
        };
        let now_ms = self.scope.platform.now_ms();
        let left_ms = self.allowance.deadline_ms.saturating_sub(now_ms);
        let last_ms = now_ms + left_ms - WALL_MARGIN_MS.min(left_ms / 10);
        let client = Client::new(self, source, last_ms.min(now_ms + server.timeout_seconds * 1000));
        let mut not_before_ms = 0;
        loop {
            let listing = client.listing(not_before_ms).await;
            let listing =
                listing.map_err(|fault| self.failed(call, Fault { was_sent: false, ..fault }))?;
            let is_first = not_before_ms == 0;
            if is_first && listing.catalog.member(&call.name).is_none() {
                not_before_ms = now_ms - NEW_TOOL_MS;
                continue;
            }
            let tool = self.admitted(call, &listing.catalog)?;
            let mut items = (tool.streaming() == Streaming::Always
                && !matches!(self.delivery, Delivery::Verbatim))
            .then(|| Items::new(self));
            match client
                .call(&listing, tool, &call.arguments.bytes, call.entry, items.as_mut())
                .await
            {
                Err(fault) if is_first && fault.is_header_mismatch() => not_before_ms = u64::MAX,
                Err(fault) => return Err(self.failed(call, fault)),
                Ok(result) => return self.conclude(call, result, items).await,
            }
        }
    }

    /// The tool, if it is there and may be called. Whether it is a write is settled here.
    fn admitted<'c>(
        &self,
        call: &mut ToolCall<'a>,
        catalog: &'c Catalog,
    ) -> Result<Operation<'c>, Failure> {
        let tool = catalog.member(&call.name);
        match (tool.is_some_and(|tool| policy::is_writing_tool(call.source, tool)), call.entry) {
            (true, None) => call.entry = Some(self.open_entry(call)),
            (false, Some(_)) => self.journal.borrow_mut().withdraw(call.entry.take()),
            _ => {}
        }
        let tool = tool.ok_or_else(|| unknown(call.source, catalog, &call.name))?;
        policy::authorize_tool(self.caller, call.source, tool)
            .map_err(|denial| self.denied(call, denial))?;
        Ok(tool)
    }

    fn denied(&self, call: &ToolCall<'_>, denial: policy::Denial) -> Failure {
        self.journal.borrow_mut().needs(denial.missing);
        call.failure(Blame::Policy, &format!("was not sent: {}", denial.message))
    }

    fn failed(&self, call: &ToolCall<'_>, fault: Fault) -> Failure {
        let fate = match fault.status {
            _ if !fault.was_sent => Fate::NotSent,
            Some(status) if fault.is_refusal() => Fate::Refused(status),
            Some(status) if status.is_server_error() => Fate::Doubtful(status),
            _ if fault.code.is_some() => Fate::Failed,
            _ => Fate::Unknown,
        };
        self.journal.borrow_mut().record(call.entry, None, fate);
        let is_open = call.entry.is_some() && matches!(fate, Fate::Unknown | Fate::Doubtful(_));
        let advice = if is_open { OUTCOME_UNKNOWN } else { "" };
        let lead = if fault.was_sent { "failed" } else { "was not sent" };
        let blame = if fault.needs_connection { Blame::Policy } else { Blame::Source };
        let failure = call.failure(blame, &format!("{lead}: {}{advice}", fault.message));
        let failure =
            fault.code.into_iter().fold(failure, |failure, code| failure.with("code", raw(code)));
        fault
            .status
            .filter(|status| !status.is_success())
            .into_iter()
            .fold(failure, Failure::with_status)
    }

    async fn conclude(
        &self,
        call: &ToolCall<'_>,
        result: Held,
        items: Option<Items<'_>>,
    ) -> Result<Resolution, Failure> {
        let items = match items {
            Some(items) if result.bytes.is_empty() => {
                self.journal.borrow_mut().tool_answered(call.entry, Ok("null"));
                return Ok(items.finish());
            }
            items => items,
        };
        let unwrapped = mcp::unwrap(&result.bytes)
            .map_err(|cause| call.failure(Blame::Source, &format!("failed: {cause}")))?;
        let outcome = unwrapped.error.as_deref().map_or(Ok(&*unwrapped.value), Err);
        self.journal.borrow_mut().tool_answered(call.entry, outcome);
        if matches!(self.delivery, Delivery::Verbatim) {
            drop(unwrapped);
            return Ok(Resolution::whole(Encoding::Json, result));
        }
        if let Some(notes) = &unwrapped.notes {
            self.notice(format!("From `{}`: {notes}", call.source.name));
        }
        if let Some(message) = &unwrapped.error {
            let failure = call.failure(Blame::Source, &format!("failed: {message}"));
            return Err(unwrapped
                .details()
                .fold(failure, |failure, (name, json)| failure.with(name, json)));
        }
        let (value, mut held) = (unwrapped.value.into_owned().into_bytes(), result);
        let unreadable = |cause: String| {
            call.failure(
                Blame::Source,
                &format!("succeeded, but its result cannot be read. {cause}"),
            )
        };
        match items {
            Some(mut items) => {
                items.push(&value).await.map(|()| items.finish()).map_err(unreadable)
            }
            None => {
                held.replace(value).map_err(|busy| unreadable(busy.to_string()))?;
                Ok(Resolution::whole(Encoding::Json, held))
            }
        }
    }

    async fn call_function(
        &self,
        call: &ToolCall<'_>,
        tool: Operation<'_>,
    ) -> Result<Resolution, Failure> {
        let (server, source) = (self.scope.server, call.source);
        self.may_send()
            .map_err(|cause| call.failure(Blame::Input, &format!("was not sent: {cause}")))?;
        self.allowance.upstream_calls.set(self.calls_left() - 1);
        let position = self.log.add(Exchange::new(source, "function", tool.path));
        self.journal.borrow_mut().record(call.entry, None, Fate::Unknown);
        let principal = self.caller.person.principal().to_string();
        let outcome = self
            .scope
            .platform
            .call_function(&source.name, tool.path, principal, &call.arguments.bytes)
            .await;
        self.log.answered(
            position,
            if outcome.is_ok() { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR },
        );
        self.journal
            .borrow_mut()
            .tool_answered(call.entry, outcome.as_deref().map_err(|cause| &*cause.0));
        let json =
            outcome.map_err(|cause| call.failure(Blame::Source, &format!("failed: {cause}")))?;
        let mut value = Held::new(&server.traffic, server.manifest.limits.reply_bytes);
        value
            .append(self.scope.platform, self.allowance.deadline_ms, json.as_bytes())
            .await
            .map_err(|error| {
                let cause = error.explain(&server.manifest.limits);
                call.failure(
                    Blame::Source,
                    &format!("succeeded, but its result cannot be read. {cause}"),
                )
            })?;
        Ok(Resolution::whole(Encoding::Json, value))
    }
}
