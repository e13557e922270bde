//! The event loop of one program.

use std::collections::VecDeque;

use codemode_wire::{Event, Outcome};
use futures_util::future::{LocalBoxFuture, pending};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Job;
use super::logs::Logs;
use super::lookups::Lookups;
use super::media::Media;
use super::step::{Effects, MAX_NOTICES, Settled, Step};
use super::stop::Stop;
use crate::sandbox::Ticket;
use crate::server::Scope;
use crate::upstream::{Failure, Prepared, Resolution, Upstream};
use crate::{Trap, audit, room};

/// How long a program that has returned is given for reads that it did not await, as code that
/// waits on one may be about to write.
const UNAWAITED_READ_MS: u64 = 3000;

type Finished = (u32, Result<Resolution, Failure>);

pub(super) struct Ending {
    pub outcome: audit::Outcome,
    pub value: String,
    pub notices: Vec<String>,
    pub logs: Logs,
    pub media: Vec<Media>,
}

pub(super) struct Driver<'a> {
    scope: Scope<'a>,
    lookups: &'a Lookups<'a>,
    upstream: &'a Upstream<'a>,
    job: &'a Job<'a>,
    /// Refused ones count too, or a program could ask for ever.
    calls_asked: usize,
    was_warned: bool,
    logs: Logs,
    notices: Vec<String>,
    settled: Option<Settled>,
    media: Vec<Media>,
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
        job: &'a Job<'a>,
    ) -> Self {
        let limits = &scope.server.manifest.limits;
        Self {
            scope,
            lookups,
            upstream,
            job,
            calls_asked: 0,
            was_warned: false,
            logs: Logs::new(limits.output_characters),
            notices: Vec::new(),
            settled: None,
            media: Vec::new(),
            timer_due_ms: None,
            refused: VecDeque::new(),
            queued: VecDeque::new(),
            running: FuturesUnordered::new(),
        }
    }

    pub async fn run(mut self) -> Ending {
        let stop = self.drive().await.err();
        let cut_short =
            if stop == Some(Stop::Busy) { audit::Outcome::Busy } else { audit::Outcome::Limit };
        let stop = stop.map(|stop| stop.explain(&self.scope.server.manifest.limits));
        self.finish_writes().await;
        let (outcome, value) = match (self.settled, stop) {
            (Some(Settled { outcome, text }), stop) => {
                self.notices.extend(stop.map(|stop| {
                    format!("Work that the program did not await was stopped. {stop}")
                }));
                (
                    if outcome == Outcome::Error {
                        audit::Outcome::Error
                    } else {
                        audit::Outcome::Ok
                    },
                    text,
                )
            }
            (None, stop) => (
                cut_short,
                stop.expect("a program that has not settled goes on until it is stopped"),
            ),
        };
        if self.was_warned && matches!(outcome, audit::Outcome::Ok) {
            let limit = self.scope.server.manifest.limits.out_of_calls();
            self.notices.push(format!("The result may be incomplete. {limit}"));
        }
        Ending { outcome, value, notices: self.notices, logs: self.logs, media: self.media }
    }

    async fn drive(&mut self) -> Result<(), Stop> {
        let manifest = &self.scope.server.manifest;
        let mut ticket = self.scope.server.pool.ticket();
        // The first is `spec`'s. One that is closed to the caller is there to say so when it is called.
        let mut sources: Vec<_> = manifest.sources.iter().collect();
        sources.sort_by_key(|source| !self.upstream.caller.may_see(source));
        let names = |has_tools| {
            sources
                .iter()
                .filter(|source| source.has_tools() == has_tools)
                .map(|source| source.name.clone())
                .collect()
        };
        let start = Event::Start {
            tool: self.job.tool,
            apis: names(false),
            servers: names(true),
            output_characters: manifest.limits.output_characters,
            memory_bytes: manifest.limits.memory_bytes,
        };
        loop {
            match self.step(&mut ticket, &start, self.job.code.as_bytes()).await {
                Err(Stop::Unloaded) => ticket = self.scope.server.pool.ticket(),
                outcome => break outcome?,
            }
            self.lookups.shelf.load_missed().await;
        }
        if self.has_calls() || self.timer_due_ms.is_some() {
            self.lookups.shelf.load_named_in(&self.job.code).await;
        }

        while self.goes_on()? {
            match self.next_event().await? {
                None => self.step(&mut ticket, &Event::Timer {}, &[]).await?,

                Some((id, Err(failure))) => {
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
                        is_stream: resolution.is_stream,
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

    fn outcome(&self) -> Option<Outcome> {
        self.settled.as_ref().map(|settled| settled.outcome)
    }

    fn goes_on(&mut self) -> Result<bool, Stop> {
        match (self.outcome(), self.has_calls(), self.timer_due_ms) {
            (Some(Outcome::Error), ..) | (Some(_), false, None) => Ok(false),
            (_, true, _) => Ok(true),
            // Most likely the timeout of a race that is over.
            (Some(Outcome::Value), false, Some(_)) => {
                self.notices.push(
                    "A timer was still set when the program returned. Its code did not run.".into(),
                );
                Ok(false)
            }
            (None, false, None) => Err(Stop::Deadlock),
            // There is no point in waiting to fail.
            (_, false, Some(due_ms)) if due_ms > self.job.allowance.deadline_ms => {
                Err(Stop::WallTime)
            }
            (_, false, Some(_)) => Ok(true),
        }
    }

    /// A call that has finished, or `None` when the timer is due.
    async fn next_event(&mut self) -> Result<Option<Finished>, Stop> {
        let platform = self.scope.platform;
        if platform.now_ms() >= self.job.allowance.deadline_ms {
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
        let only_reads_remain =
            self.outcome() == Some(Outcome::Value) && !upstream.has_open_writes();
        let patience_ms =
            if only_reads_remain { platform.now_ms() + UNAWAITED_READ_MS } else { u64::MAX };
        let give_up_ms = patience_ms.min(self.job.allowance.deadline_ms);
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
        let unasked = server.manifest.limits.upstream_calls - self.calls_asked;
        let calls_left = self.upstream.calls_left().saturating_sub(self.queued.len()).min(unasked);
        let attempt = || {
            ticket.try_step(|machine| {
                let effects = Effects::new(self.logs.clone(), self.was_warned);
                let mut step = Step {
                    server,
                    lookups: self.lookups,
                    tool: self.job.tool,
                    is_first: matches!(event, Event::Start { .. }),
                    calls_left,
                    effects,
                };
                let ending =
                    machine.step(&header, payload, self.job.allowance.fuel.get(), &mut step);
                let effects = step.effects;
                let waits = effects.settled.is_none()
                    || !effects.calls.is_empty()
                    || effects.idle != Some(None)
                    || self.has_calls();
                (ending.map(|()| waits), (ending, machine.fuel(), effects))
            })
        };
        let (ending, fuel, effects) =
            room::queue(platform, self.job.allowance.deadline_ms, attempt)
                .await
                .map_err(|_| Stop::Busy)?;

        if effects.halt == Some(Stop::Unloaded) {
            return Err(Stop::Unloaded);
        }
        (self.logs, self.was_warned) = (effects.logs, effects.was_warned);
        self.notices.extend(
            effects.notices.into_iter().take(MAX_NOTICES.saturating_sub(self.notices.len())),
        );
        let has_returned =
            effects.settled.as_ref().is_some_and(|settled| settled.outcome == Outcome::Value);
        self.settled = self.settled.take().or(effects.settled);
        self.media.extend(effects.media.into_iter().filter(|_| has_returned));
        let spent = self.job.allowance.fuel.replace(fuel) - fuel;
        self.upstream.log.cpu_units.update(|units| units + spent);
        effects.halt.map_or(Ok(()), Err)?;
        self.calls_asked += effects.calls.len();
        for (call, body) in effects.calls {
            let (id, catalog) = (call.id, self.lookups.shelf.load_for_call(&call.source).await);
            let catalog = catalog.transpose().map_err(|error| {
                Failure::new(format!("Not sent: `{}` is not available: {error}", call.source))
            });
            match catalog.and_then(|catalog| self.upstream.prepare(call, body, catalog)) {
                Ok(prepared) => self.queued.push_back((id, prepared)),
                Err(failure) => self.refused.push_back((id, Err(failure))),
            }
        }
        if has_returned && self.has_calls() {
            self.notices.push("Requests were still pending when the program returned, so the result lacks them. Is an `await` missing?".into());
        }
        ending.map_err(Stop::Trap)?;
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
        self.scope.platform.before(self.job.allowance.deadline_ms, waiting).await;
    }
}
