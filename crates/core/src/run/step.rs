//! Answering the engine's messages during one step. They have no effect until the step is over.

use codemode_catalog::split_flat_name;
use codemode_wire::{Answer, Call, Encoding, MAX_HEADER_BYTES, Message, Outcome, Tool};

use super::logs::Logs;
use super::lookups::Lookups;
use super::media::{self, Media};
use super::stop::Stop;
use crate::body::Held;
use crate::sandbox::Payload;
use crate::server::Server;
use crate::{Answered, Messenger, Oversized};

/// The host's work in the engine's units, so that the CPU limit covers it.
const MESSAGE_COST: u64 = 2000;
const LOOKUP_COST: u64 = 30_000;
const CATALOG_BYTES_PER_UNIT: u64 = 64;

pub(super) const MAX_NOTICES: usize = 8;
const MAX_NOTICE_CHARACTERS: usize = 1500;

pub(super) struct Settled {
    pub outcome: Outcome,
    pub text: String,
}

/// What a step did.
pub(super) struct Effects {
    pub logs: Logs,
    pub notices: Vec<String>,
    pub calls: Vec<(Call, Held)>,
    pub settled: Option<Settled>,
    pub media: Vec<Media>,
    /// `Some` once the step has ended in good order, with the delay of the next timer.
    pub idle: Option<Option<u64>>,
    /// Whether the program has been told that it has no calls left.
    pub was_warned: bool,
    /// Why the host cut the step short.
    pub halt: Option<Stop>,
}

pub(super) struct Step<'a> {
    pub server: &'a Server,
    pub lookups: &'a Lookups<'a>,
    pub tool: Tool,
    pub is_first: bool,
    pub calls_left: usize,
    pub effects: Effects,
}

impl Effects {
    pub fn new(logs: Logs, was_warned: bool) -> Self {
        Self {
            logs,
            notices: Vec::new(),
            calls: Vec::new(),
            settled: None,
            media: Vec::new(),
            idle: None,
            was_warned,
            halt: None,
        }
    }
}

type Reply = Result<(Encoding, Payload), String>;

fn nothing() -> Reply {
    Ok((Encoding::Null, Payload::Bytes(Vec::new())))
}

fn text(encoding: Encoding, text: String) -> (Encoding, Payload) {
    (encoding, Payload::Bytes(text.into_bytes()))
}

impl Messenger for Step<'_> {
    fn max_bytes(&self) -> usize {
        let limits = &self.server.manifest.limits;
        limits.request_bytes.max(4 * limits.output_characters).max(MAX_HEADER_BYTES)
    }

    fn answer(
        &mut self,
        header: Result<Vec<u8>, Oversized>,
        payload: Result<Vec<u8>, Oversized>,
    ) -> Option<Answered> {
        let header = header.ok().filter(|header| header.len() <= MAX_HEADER_BYTES);
        let mut cost = MESSAGE_COST + header.as_ref().map_or(0, Vec::len) as u64;
        let reply = match header.map(|header| serde_json::from_slice(&header)) {
            None => {
                Err(format!("The arguments, apart from `body`, are over {MAX_HEADER_BYTES} bytes."))
            }
            Some(Err(error)) => Err(format!("The arguments cannot be read: {error}")),
            Some(Ok(message)) => {
                cost += match &message {
                    Message::Describe { .. } | Message::Call(_) => LOOKUP_COST,
                    _ => payload.as_ref().map_or(0, Vec::len) as u64 / 8,
                };
                let is_search = matches!(message, Message::Search { .. });
                let searches_on_failure = matches!(message, Message::Describe { .. });
                let reply = self.handle(message, payload);
                let readings =
                    if searches_on_failure && reply.is_err() { 8 } else { u64::from(is_search) };
                cost += readings * self.lookups.shelf.selected_bytes.take() as u64
                    / CATALOG_BYTES_PER_UNIT;
                if self.is_first && self.lookups.shelf.has_missed() {
                    self.effects.halt = Some(Stop::Unloaded);
                }
                reply
            }
        };
        let (answer, payload) = match reply {
            Ok((encoding, payload)) => (Answer::Value(encoding), payload),
            Err(message) => (Answer::Error(message), Payload::Bytes(Vec::new())),
        };
        let header = serde_json::to_vec(&answer).expect("an answer is JSON");
        self.effects.halt.is_none().then_some(Answered { header, payload, cost })
    }
}

impl Step<'_> {
    fn handle(&mut self, message: Message, payload: Result<Vec<u8>, Oversized>) -> Reply {
        let output_characters = self.server.manifest.limits.output_characters;
        let printed = |payload: Result<Vec<u8>, _>| {
            String::from_utf8_lossy(&payload.unwrap_or_default())
                .chars()
                .take(output_characters)
                .collect::<String>()
        };
        match message {
            Message::Catalog { source } => {
                return Ok((
                    Encoding::Bytes,
                    Payload::Catalog(self.lookups.shelf.catalog(&source)?.clone()),
                ));
            }
            Message::Search { words, options } => {
                return Ok(text(Encoding::Json, self.lookups.search(&words, options)?.to_string()));
            }
            Message::Describe { id, options } => {
                return Ok(text(Encoding::Text, self.lookups.describe(&id, options)?));
            }
            Message::Servers { source } => {
                return Ok(text(
                    Encoding::Json,
                    self.lookups.servers(source.as_deref())?.to_string(),
                ));
            }
            Message::Member { name } => {
                let found = split_flat_name(&name, self.server.manifest.source_names());
                return Ok(text(Encoding::Json, serde_json::json!(found).to_string()));
            }
            Message::Media { mime_type } => {
                let number = media::attach(&mut self.effects.media, &mime_type, payload.ok())?;
                return Ok(text(Encoding::Json, number.to_string()));
            }
            Message::AccountId {} => {
                return Ok(text(Encoding::Text, self.lookups.account_id.clone()?));
            }
            Message::Call(call) => self.call(call, payload)?,
            Message::Log {} => self.effects.logs.add(&printed(payload)),
            Message::Notice {} if self.effects.notices.len() < MAX_NOTICES => self
                .effects
                .notices
                .push(printed(payload).chars().take(MAX_NOTICE_CHARACTERS).collect()),
            Message::Notice {} => {}
            Message::Settled { outcome } => {
                self.effects.settled = Some(Settled { outcome, text: printed(payload) })
            }
            Message::Idle { timer_ms } => self.effects.idle = Some(timer_ms),
        }
        nothing()
    }

    fn call(&mut self, call: Call, payload: Result<Vec<u8>, Oversized>) -> Result<(), String> {
        if self.tool != Tool::Execute {
            return Err("Only the execute tool can call a source.".into());
        }
        let limit = self.server.manifest.limits.request_bytes;
        let body = payload.and_then(|body| {
            if body.len() > limit { Err(Oversized(body.len())) } else { Ok(body) }
        });
        let body = body.map_err(|Oversized(bytes)| {
            format!("Not sent: request size limit of {limit} bytes exceeded (`request_bytes`). This body has {bytes}.")
        })?;
        let body = Held::adopt(&self.server.traffic, body)
            .map_err(|_| "Not sent: the server is busy, with too many large bodies waiting. Send fewer at once.")?;
        if self.effects.calls.len() == self.calls_left {
            // One error lets a program return what it has. One that goes on would never stop, and
            // part of a `Promise.all` is worse than none of it.
            if self.calls_left > 0 || std::mem::replace(&mut self.effects.was_warned, true) {
                self.effects.halt = Some(Stop::UpstreamCalls);
            }
            return Err(self.server.manifest.limits.out_of_calls());
        }
        self.effects.calls.push((call, body));
        Ok(())
    }
}
