//! The event loop of one program.

use std::collections::VecDeque;

use codemode_wire::Event;
use futures_util::future::{LocalBoxFuture, pending};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Job;
use super::logs::Logs;
use super::lookups::Lookups;
use super::step::{Effects, Settled, Step};
use super::stop::Stop;
use crate::sandbox::Ticket;
use crate::server::Scope;
use crate::upstream::{CallError, Prepared, Resolution, Upstream};
use crate::{Trap, room};

/// How long a program that has returned is given for reads that it did not await, as code that
/// waits on one may be about to write.
const UNAWAITED_READ_MS: u64 = 3000;

type Finished = (u32, Result<Resolution, CallError>);

pub(super) struct Ending {
    pub failed: bool,
    pub value: String,
    pub notices: Vec<String>,
    pub logs: Logs,
}

pub(super) struct Driver<'a> {
    scope: Scope<'a>,
    lookups: &'a Lookups<'a>,
    upstream: &'a Upstream<'a>,
    job: &'a Job,
    fuel: u64,
    logs: Logs,
    notices: Vec<String>,
    settled: Option<Settled>,
    timer_due_ms: Option<u64>,
    /// Calls that failed their checks, and have only to be told so.
    refused: VecDeque<Finished>,
    queued: VecDeque<(u32, Prepared<'a>)>,
    running: FuturesUnordered<LocalBoxFuture<'a, Finished>>,
}

impl<'a> Driver<'a> {
    pub fn new(
        scope: Scope<'a>,
        lookups: &'a Lookups<'a>,
        upstream: &'a Upstream<'a>,
        job: &'a Job,
    ) -> Self {
        let limits = &scope.server.manifest.limits;
        Self {
            scope,
            lookups,
            upstream,
            job,
            fuel: limits.cpu_units,
            logs: Logs::new(limits.output_characters),
            notices: Vec::new(),
            settled: None,
            timer_due_ms: None,
            refused: VecDeque::new(),
            queued: VecDeque::new(),
            running: FuturesUnordered::new(),
        }
    }

    pub async fn run(mut self) -> Ending {
        let stop =
            self.drive().await.err().map(|stop| stop.explain(&self.scope.server.manifest.limits));
        self.finish_writes().await;
        let (failed, value) = match (self.settled, stop) {
            (Some(Settled { failed, text }), stop) => {
                self.notices.extend(stop.map(|stop| {
                    format!("Work that the program did not await was stopped. {stop}")
                }));
                (failed, text)
            }
            (None, stop) => {
                (true, stop.expect("a program that has not settled goes on until it is stopped"))
            }
        };
        Ending { failed, value, notices: self.notices, logs: self.logs }
    }

    async fn drive(&mut self) -> Result<(), Stop> {
        let manifest = &self.scope.server.manifest;
        let mut ticket = self.scope.server.pool.ticket();
        // The first is `spec`'s. One that is closed to the caller is there to say so when it is called.
        let mut sources: Vec<_> =
            manifest.sources.iter().map(|source| source.name.clone()).collect();
        sources.sort_by_key(|name| self.lookups.names().all(|visible| visible != name));
        let start = Event::Start {
            tool: self.job.tool,
            sources,
            output_characters: manifest.limits.output_characters,
        };
        self.step(&mut ticket, &start, self.job.code.as_bytes()).await?;

        while self.goes_on()? {
            match self.next_event().await? {
                None => self.step(&mut ticket, &Event::Timer {}, &[]).await?,
                Some((_, Err(CallError::OutOfCalls))) => return Err(Stop::UpstreamCalls),
                Some((id, Err(CallError::Failed(failure)))) => {
                    self.step(
                        &mut ticket,
                        &Event::Reject { id, fields: failure.into_fields() },
                        &[],
                    )
                    .await?;
                }
                Some((id, Ok(mut resolution))) => {
                    let event = Event::Resolve {
                        id,
                        fields: resolution.fields.take(),
                        payload: resolution.encoding,
                    };
                    self.step(&mut ticket, &event, resolution.result()).await?;
                }
            }
        }
        Ok(())
    }

    fn has_calls(&self) -> bool {
        !(self.refused.is_empty() && self.queued.is_empty() && self.running.is_empty())
    }

    fn goes_on(&mut self) -> Result<bool, Stop> {
        match (&self.settled, self.has_calls(), self.timer_due_ms) {
            (Some(Settled { failed: true, .. }), ..) | (Some(_), false, None) => Ok(false),
            (_, true, _) => Ok(true),
            (Some(_), false, Some(_)) => {
                self.notices.push(
                    "A timer was still set when the program returned. Its code did not run.".into(),
                );
                Ok(false)
            }
            (None, false, None) => Err(Stop::Deadlock),
            // There is no point in waiting to fail.
            (None, false, Some(due_ms)) if due_ms > self.job.deadline_ms => Err(Stop::WallTime),
            (None, false, Some(_)) => Ok(true),
        }
    }

    /// A call that has finished, or `None` when the timer is due.
    async fn next_event(&mut self) -> Result<Option<Finished>, Stop> {
        let platform = self.scope.platform;
        if platform.now_ms() >= self.job.deadline_ms {
            return Err(Stop::WallTime);
        }
        if let Some(refusal) = self.refused.pop_front() {
            return Ok(Some(refusal));
        }
        let (upstream, at_once) =
            (self.upstream, self.scope.server.manifest.limits.concurrent_calls);
        while self.running.len() < at_once
            && let Some((id, call)) = self.queued.pop_front()
        {
            self.running.push(upstream.perform(call).map(move |result| (id, result)).boxed_local());
        }
        let only_reads_remain = self.settled.is_some() && !upstream.has_open_writes();
        let patience_ms =
            if only_reads_remain { platform.now_ms() + UNAWAITED_READ_MS } else { u64::MAX };
        let give_up_ms = patience_ms.min(self.job.deadline_ms);
        let timer_ms = self.timer_due_ms.filter(|&due_ms| due_ms <= give_up_ms);
        let next = async {
            match self.running.next().await {
                Some(finished) => finished,
                None => pending().await,
            }
        };
        match platform.before(timer_ms.unwrap_or(give_up_ms), next).await {
            None if timer_ms.is_none() => {
                Err(if only_reads_remain { Stop::Unawaited } else { Stop::WallTime })
            }
            event => Ok(event),
        }
    }

    async fn step(
        &mut self,
        ticket: &mut Ticket<'_>,
        event: &Event,
        payload: &[u8],
    ) -> Result<(), Stop> {
        let Scope { server, platform } = self.scope;
        let header = serde_json::to_vec(event).expect("an event is JSON");
        let calls_left = self.upstream.calls_left().saturating_sub(self.queued.len());
        let attempt = || {
            ticket.try_step(|machine| {
                let effects = Effects::new(self.logs.clone());
                let mut step = Step {
                    server,
                    lookups: self.lookups,
                    tool: self.job.tool,
                    calls_left,
                    effects,
                };
                let fuel = machine.step(&header, payload, self.fuel, &mut step);
                let is_over = step.effects.settled.is_some()
                    && step.effects.calls.is_empty()
                    && !self.has_calls();
                (fuel.map(|_| !is_over), (fuel, step.effects))
            })
        };
        let (fuel, effects) =
            room::queue(platform, self.job.deadline_ms, attempt).await.map_err(|_| Stop::Busy)?;

        self.logs = effects.logs;
        self.notices.extend(effects.notices);
        self.settled = self.settled.take().or(effects.settled);
        for (call, body) in effects.calls {
            let (id, catalog) = (call.id, self.lookups.catalog(&call.source).ok());
            match self.upstream.prepare(call, body, catalog) {
                Ok(prepared) => self.queued.push_back((id, prepared)),
                Err(failure) => self.refused.push_back((id, Err(failure.into()))),
            }
        }
        self.fuel = fuel.map_err(|trap| effects.halt.unwrap_or(Stop::Trap(trap)))?;
        let timer_ms = effects.idle.ok_or(Stop::Trap(Trap::Crashed))?;
        self.timer_due_ms = timer_ms.map(|delay_ms| platform.now_ms().saturating_add(delay_ms));
        Ok(())
    }

    /// Sends nothing more, but waits to learn what became of the writes that have gone out.
    async fn finish_writes(&mut self) {
        self.upstream.stop();
        let waiting = async {
            while self.upstream.has_open_writes() && self.running.next().await.is_some() {}
        };
        self.scope.platform.before(self.job.deadline_ms, waiting).await;
    }
}
