//! Running one program: stepping the engine, and doing what it asks for between the steps.

mod account;
mod driver;
mod logs;
mod lookups;
mod media;
mod shelf;
mod step;
mod stop;

use std::cell::Cell;

use codemode_wire::Tool;

use crate::audit::{CallLog, Outcome};
use crate::oauth::OAuthScope;
use crate::server::Scope;
use crate::upstream::{Delivery, Upstream};
use driver::Driver;
use lookups::Lookups;
use media::Media;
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
    pub media: Vec<Media>,
    /// What it failed for want of, if it has written nothing and so can be run again.
    pub step_up: Vec<OAuthScope>,
}

impl Report {
    pub fn failure(value: String) -> Self {
        Self { failed: true, value, notes: None, media: Vec::new(), step_up: Vec::new() }
    }
}

pub(crate) async fn run(log: &CallLog<'_>, job: Job<'_>) -> Report {
    let limits = &log.scope.server.manifest.limits;
    if job.code.len() > limits.program_bytes {
        log.outcome.set(Outcome::Limit);
        return Report::failure(Stop::ProgramSize(job.code.len()).explain(limits));
    }
    let upstream = Upstream::new(log, job.allowance, Delivery::Program);
    let lookups = Lookups::new(&upstream, &job).await;
    let ending = Driver::new(log.scope, &lookups, &upstream, &job).run().await;
    log.outcome.set(ending.outcome);
    let failed = !matches!(ending.outcome, Outcome::Ok);

    let used = ending.value.chars().count();
    let logs = ending
        .logs
        .render(limits.output_characters.saturating_sub(used).max(limits.output_characters / 8));
    let notices = [ending.notices, lookups.shelf.notices(), upstream.notices()].concat().join("\n");
    let sections = [notices, logs, upstream.record_of_writes()];
    let notes: Vec<_> = sections.into_iter().filter(|section| !section.is_empty()).collect();
    Report {
        failed,
        media: ending.media,
        value: ending.value,
        notes: (!notes.is_empty()).then(|| notes.join("\n\n")),
        step_up: if failed { upstream.step_up() } else { Vec::new() },
    }
}
