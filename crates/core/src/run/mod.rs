//! Running one program: stepping the engine, and doing what it asks for between the steps.

mod account;
mod driver;
mod logs;
mod lookups;
mod step;
mod stop;

use codemode_wire::Tool;

use crate::access::Caller;
use crate::server::Scope;
use crate::upstream::Upstream;
use driver::Driver;
use lookups::Lookups;
use stop::Stop;

pub(crate) struct Job {
    pub tool: Tool,
    pub code: String,
    pub account_id: Option<String>,
    pub deadline_ms: u64,
}

pub(crate) struct Report {
    pub failed: bool,
    /// The printed result, or the error.
    pub value: String,
    /// Logs, notices and the record of writes.
    pub notes: Option<String>,
}

impl Report {
    pub fn failure(value: String) -> Self {
        Self { failed: true, value, notes: None }
    }
}

pub(crate) async fn run(scope: Scope<'_>, caller: &Caller, job: Job) -> Report {
    let limits = &scope.server.manifest.limits;
    if job.code.len() > limits.program_bytes {
        return Report::failure(Stop::ProgramSize(job.code.len()).explain(limits));
    }
    let lookups = Lookups::load(scope, caller, &job).await;
    let upstream = Upstream::new(scope, caller, job.deadline_ms);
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
    }
}
