//! `tools/call`: its headers, its rounds, and its cancellation.

use std::collections::BTreeMap;

use codemode_catalog::Operation;
use http::{HeaderMap, HeaderName};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::link::Link;
use super::lists::Listing;
use super::post::{Outbound, header_value};
use super::{Client, Fault};
use crate::body::Held;
use crate::upstream::failure::shortened;
use crate::upstream::items::Items;
use crate::upstream::journal::Entry;

const MAX_ROUNDS: usize = 10;
const CANCELLATION_MS: u64 = 500;

/// What says that a result is not the last.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Interim {
    result_type: Option<String>,
    request_state: Option<String>,
    input_requests: BTreeMap<String, InputRequest>,
}

#[derive(Deserialize)]
struct InputRequest {
    method: String,
    #[serde(default)]
    params: Question,
}

#[derive(Default, Deserialize)]
struct Question {
    #[serde(default)]
    message: String,
}

/// The `Mcp-Param-*` headers.
fn mirrored(tool: Operation<'_>, arguments: &[u8]) -> HeaderMap {
    let headers = tool.mirrored_headers().filter_map(|(name, path)| {
        let whole: &RawValue = serde_json::from_slice(arguments).ok()?;
        let value = path.iter().try_fold(whole, |object, key| {
            serde_json::from_str::<BTreeMap<String, &RawValue>>(object.get()).ok()?.remove(*key)
        })?;
        let text = match value.get().as_bytes()[0] {
            b'"' => serde_json::from_str(value.get()).ok()?,
            b'n' | b'[' | b'{' => return None,
            _ => value.get().to_owned(),
        };
        Some((HeaderName::try_from(format!("mcp-param-{name}")).ok()?, header_value(&text)))
    });
    headers.collect()
}

impl Client<'_> {
    /// The JSON of its result, which is empty if a stream ended with none.
    pub(in crate::upstream) async fn call(
        &self,
        listing: &Listing,
        tool: Operation<'_>,
        arguments: &[u8],
        entry: Option<Entry>,
        mut items: Option<&mut Items<'_>>,
    ) -> Result<Held, Fault> {
        let name = serde_json::to_vec(tool.path).expect("it is a string");
        let mut replies: Vec<(&'static str, Vec<u8>)> = Vec::new();
        for round in 0..MAX_ROUNDS {
            let mut params = vec![("name", &name[..]), ("arguments", arguments)];
            params.extend(replies.iter().map(|(name, json)| (*name, &json[..])));
            let (headers, wants_progress) = (mirrored(tool, arguments), items.is_some());
            let message = Outbound {
                method: "tools/call",
                params,
                name: tool.path,
                headers,
                wants_progress,
                entry,
            };
            let attempt =
                async |link: &Link| self.call_once(link, &message, items.as_deref_mut()).await;
            let result = self.linked(&listing.key, Some(listing.era), attempt).await;
            // An earlier round may have done part of the work.
            let result = result.map_err(|fault| {
                if round == 0 { fault } else { Fault::unanswered(fault.message) }
            })?;
            let interim: Interim = serde_json::from_slice(&result.bytes).unwrap_or_default();
            match interim.result_type.as_deref() {
                None | Some("complete") => return Ok(result),
                Some("input_required") => replies = self.replies_to(interim)?,
                Some(_) => {
                    return Err(Fault::unanswered("the server's result is of an unknown type."));
                }
            }
        }
        Err(Fault::unanswered(format!(
            "the server still asked for more after {MAX_ROUNDS} rounds."
        )))
    }

    async fn call_once(
        &self,
        link: &Link,
        message: &Outbound<'_>,
        items: Option<&mut Items<'_>>,
    ) -> Result<Held, Fault> {
        let id = self.new_id();
        let outcome = self
            .in_time(async {
                self.answer(link, id, self.post(link, message, Some(id)).await?, items).await
            })
            .await;
        // In the modern era, closing the connection says so.
        if outcome.as_ref().is_err_and(|fault| fault.is_late) && !link.is_modern() {
            let id = id.to_string();
            let params = vec![("requestId", id.as_bytes())];
            let notice = Outbound { params, ..Outbound::new("notifications/cancelled") };
            self.upstream
                .scope
                .platform
                .before(self.now_ms() + CANCELLATION_MS, self.post(link, &notice, None))
                .await;
        }
        outcome
    }

    /// No person is there to ask, so every question is cancelled, and the agent is told of it.
    fn replies_to(
        &self,
        Interim { request_state, input_requests, .. }: Interim,
    ) -> Result<Vec<(&'static str, Vec<u8>)>, Fault> {
        let mut responses = serde_json::Map::new();
        for (key, InputRequest { method, params }) in input_requests {
            let response = match &*method {
                "elicitation/create" => {
                    let (name, question) =
                        (&self.source.name, shortened(params.message.as_bytes()));
                    self.upstream.notice(format!(
                        "`{name}` had a question for a person, which was cancelled: {question}"
                    ));
                    json!({ "action": "cancel" })
                }
                "roots/list" => json!({ "roots": [] }),
                _ => {
                    let method = shortened(method.as_bytes());
                    return Err(Fault::unanswered(format!(
                        "the tool needs {method}, which this client cannot do."
                    )));
                }
            };
            responses.insert(key, response);
        }
        let responses = (!responses.is_empty()).then(|| ("inputResponses", Value::from(responses)));
        let replies =
            responses.into_iter().chain(request_state.map(|state| ("requestState", state.into())));
        Ok(replies.map(|(name, value)| (name, value.to_string().into_bytes())).collect())
    }
}
