//! Running one program: stepping the engine, and doing what it asks for between the steps.

mod account;
mod driver;
mod logs;
mod lookups;
mod shelf;
mod step;
mod stop;

use std::cell::Cell;

use codemode_wire::Tool;

use crate::access::Caller;
use crate::oauth::OAuthScope;
use crate::server::Scope;
use crate::upstream::Upstream;
use driver::Driver;
use lookups::Lookups;
use stop::Stop;

/// What one HTTP request may spend. The programs of a batch share it, as Cloudflare's limits do.
pub(crate) struct Allowance {
    pub deadline_ms: u64,
    pub fuel: Cell<u64>,
    pub upstream_calls: Cell<usize>,
}

impl Allowance {
    pub fn new(scope: Scope<'_>) -> Self {
        let limits = &scope.server.manifest.limits;
        let deadline_ms = scope.platform.now_ms() + limits.wall_time_ms();
        Self {
            deadline_ms,
            fuel: limits.cpu_units.into(),
            upstream_calls: limits.upstream_calls.into(),
        }
    }
}

pub(crate) struct Job<'a> {
    pub tool: Tool,
    pub code: String,
    pub account_id: Option<String>,
    pub allowance: &'a Allowance,
}

pub(crate) struct Report {
    pub failed: bool,
    /// The printed result, or the error.
    pub value: String,
    /// Logs, notices and the record of writes.
    pub notes: Option<String>,
    /// What it failed for want of, if it has written nothing and so can be run again.
    pub step_up: Vec<OAuthScope>,
}

impl Report {
    pub fn failure(value: String) -> Self {
        Self { failed: true, value, notes: None, step_up: Vec::new() }
    }
}

pub(crate) async fn run(scope: Scope<'_>, caller: &Caller, job: Job<'_>) -> Report {
    let limits = &scope.server.manifest.limits;
    if job.code.len() > limits.program_bytes {
        return Report::failure(Stop::ProgramSize(job.code.len()).explain(limits));
    }
    let lookups = Lookups::new(scope, caller, &job).await;
    let upstream = Upstream::new(scope, caller, job.allowance);
    let ending = Driver::new(scope, &lookups, &upstream, &job).run().await;

    let used = ending.value.chars().count();
    let logs = ending
        .logs
        .render(limits.output_characters.saturating_sub(used).max(limits.output_characters / 8));
    let journal = upstream.into_journal();
    let notices = [ending.notices, journal.notices()].concat().join("\n");
    let sections = [notices, logs, journal.writes()];
    let notes: Vec<_> = sections.into_iter().filter(|section| !section.is_empty()).collect();
    Report {
        failed: ending.failed,
        value: ending.value,
        notes: (!notes.is_empty()).then(|| notes.join("\n\n")),
        step_up: if ending.failed { journal.into_step_up() } else { Vec::new() },
    }
}
