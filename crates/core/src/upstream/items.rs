//! A reply that is a stream of items: passed on as they come for `/call`, and else made into a list.

use codemode_wire::Encoding;
use http::response;
use serde::de::IgnoredAny;

use super::credential::Credential;
use super::events::Events;
use super::reply::Resolution;
use super::{Delivery, Upstream};
use crate::Body;
use crate::body::Held;

pub(super) struct Items<'a> {
    upstream: &'a Upstream<'a>,
    list: Held,
}

/// JSON as it is, and any other text as a string.
pub(super) fn as_json(text: Vec<u8>) -> Vec<u8> {
    match str::from_utf8(&text).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()) {
        true => text,
        false => serde_json::to_vec(&String::from_utf8_lossy(&text)).expect("it is a string"),
    }
}

impl<'a> Items<'a> {
    pub fn new(upstream: &'a Upstream<'a>) -> Self {
        let server = upstream.scope.server;
        Self {
            upstream,
            list: Held::collecting(&server.traffic, server.manifest.limits.reply_bytes),
        }
    }

    pub async fn push(&mut self, json: &[u8]) -> Result<(), String> {
        let Upstream { scope, allowance, delivery, .. } = self.upstream;
        if let Delivery::Relayed(relay) = delivery {
            return relay.send(json).await.map_err(|_| "The caller has gone.".into());
        }
        for part in [if self.list.bytes.is_empty() { b"[" } else { b"," }, json] {
            let appended = self.list.append(scope.platform, allowance.deadline_ms, part).await;
            appended.map_err(|error| error.explain(&scope.server.manifest.limits))?;
        }
        Ok(())
    }

    /// Reads an operation's whole stream. The error says why it is not whole.
    pub async fn read(
        &mut self,
        head: &response::Parts,
        body: Body,
        sent: &Credential,
    ) -> Result<(), String> {
        let Upstream { scope, allowance, .. } = self.upstream;
        let mut events = Events::new(*scope, allowance.deadline_ms, &head.headers, body);
        let limits = &scope.server.manifest.limits;
        while let Some(mut event) = events.next().await.map_err(|error| error.explain(limits))? {
            if event.data.trim_ascii() == b"[DONE]" {
                break;
            }
            self.upstream.redact(sent, &mut event.data);
            if event.name == "error" {
                return Err(format!(
                    "It sent an error: {}",
                    super::failure::shortened(&event.data)
                ));
            }
            if event.is_cut && serde_json::from_slice::<IgnoredAny>(&event.data).is_err() {
                return Err("It ended in the middle of an item.".into());
            }
            self.push(&as_json(event.data)).await?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Resolution {
        self.list.close_array();
        Resolution { is_stream: true, ..Resolution::whole(Encoding::Json, self.list) }
    }
}
