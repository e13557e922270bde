//! Reading the answer to a request, from JSON or from among the events of a stream.

use codemode_catalog::is_stream_type;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::fault::RpcError;
use super::link::Link;
use super::post::Outbound;
use super::{Client, Fault};
use crate::body::{Held, ReadError};
use crate::mcp::Code;
use crate::upstream::events::{Events, media_type};
use crate::upstream::items::{Items, as_json};
use crate::upstream::json::{mend_surrogates, range_in};
use crate::upstream::transmit::Received;

const DEFAULT_RETRY_MS: u64 = 1000;

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "jsonrpc")]
    _version: String,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<RpcError<'a>>,
}

#[derive(Deserialize, serde::Serialize)]
struct Progress {
    progress: serde_json::Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<serde_json::Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// Leaves only the result in a response.
fn result_of(mut response: Held, status: StatusCode) -> Result<Held, Fault> {
    mend_surrogates(&mut response.bytes);
    let range = match serde_json::from_slice(&response.bytes) {
        Ok(Message { error: Some(error), .. }) => return Err(Fault::of_rpc(status, error)),
        Ok(Message { result: Some(result), .. }) if status.is_success() => {
            range_in(&response.bytes, result.get())
        }
        _ if !status.is_success() => return Err(Fault::of_status(status, &response.bytes)),
        _ => {
            let message = "the server's reply is not a JSON-RPC response. Is `mcp` the URL of an MCP endpoint?";
            return Err(Fault { status: Some(status), ..Fault::unanswered(message) });
        }
    };
    response.bytes.truncate(range.end);
    response.bytes.drain(..range.start);
    Ok(response)
}

impl Client<'_> {
    pub(super) fn new_id(&self) -> u64 {
        self.portal().last_id.update(|id| id + 1);
        self.portal().last_id.get()
    }

    /// The JSON of a request's result.
    pub(super) async fn request(&self, link: &Link, message: &Outbound<'_>) -> Result<Held, Fault> {
        let id = self.new_id();
        self.answer(link, id, self.post(link, message, Some(id)).await?, None).await
    }

    /// `items` takes whatever a streaming tool sends before its result.
    pub(super) async fn answer(
        &self,
        link: &Link,
        id: u64,
        mut received: Received,
        mut items: Option<&mut Items<'_>>,
    ) -> Result<Held, Fault> {
        let upstream = self.upstream;
        let unreadable = |cause: String| {
            Fault::unanswered(format!("the server's reply cannot be read. {cause}"))
        };
        let (mut last_id, mut retry_ms) = (None, DEFAULT_RETRY_MS);
        loop {
            let Received { head, body, sent } = received;
            if !is_stream_type(media_type(&head.headers)) {
                return result_of(
                    upstream.read_body(body, &sent).await.map_err(unreadable)?,
                    head.status,
                );
            }
            let mut events = Events::new(upstream.scope, self.deadline_ms, &head.headers, body);
            let ending = loop {
                match events.next().await {
                    Ok(Some(mut event)) => {
                        upstream.redact(&sent, &mut event.data);
                        mend_surrogates(&mut event.data);
                        if event.data == b"[DONE]" && items.is_some() {
                            return Ok(Held::new(&upstream.scope.server.traffic, 0));
                        }
                        if self
                            .is_response(
                                link,
                                id,
                                &event.data,
                                items.as_deref_mut().filter(|_| !event.is_cut),
                            )
                            .await?
                        {
                            let held = Held::adopt(&upstream.scope.server.traffic, event.data);
                            return result_of(
                                held.map_err(|busy| unreadable(busy.to_string()))?,
                                head.status,
                            );
                        }
                    }
                    Ok(None) => break "It ended before the result.".to_owned(),
                    Err(error @ ReadError::Broken(_)) => {
                        break error.explain(&upstream.scope.server.manifest.limits);
                    }
                    Err(error) => {
                        return Err(unreadable(
                            error.explain(&upstream.scope.server.manifest.limits),
                        ));
                    }
                }
            };
            (last_id, retry_ms) =
                (events.last_id.take().or(last_id), events.retry_ms.unwrap_or(retry_ms));
            drop(events);
            // Resuming asks for the rest of the same answer, and runs nothing again.
            let resumed = last_id.as_deref().filter(|id| !id.is_empty() && !link.is_modern());
            let Some(resumed) = resumed.and_then(|id| HeaderValue::from_str(id).ok()) else {
                return Err(unreadable(ending));
            };
            upstream.scope.platform.sleep(retry_ms).await;
            let headers =
                HeaderMap::from_iter([("last-event-id".parse().expect("it is a name"), resumed)]);
            let reply = self.deliver(link, &Outbound::new("resume"), headers, &[]).await;
            received = reply
                .ok()
                .filter(|reply| reply.head.status.is_success())
                .ok_or_else(|| unreadable(ending))?;
        }
    }

    /// Deals with an event, unless it is the response to `id`.
    async fn is_response(
        &self,
        link: &Link,
        id: u64,
        data: &[u8],
        items: Option<&mut Items<'_>>,
    ) -> Result<bool, Fault> {
        let item = match serde_json::from_slice::<Message>(data) {
            Ok(Message { method: None, id: answered, .. }) => {
                return Ok(answered
                    .is_none_or(|answered| answered.get().trim_matches('"') == id.to_string()));
            }
            Ok(Message { method: Some(method), id: Some(id), .. }) => {
                self.reply_to(link, id, &method).await;
                None
            }
            Ok(Message { method: Some(method), params, .. }) => {
                if method == "notifications/tools/list_changed" {
                    self.expire_list();
                }
                let progress = params.filter(|_| method == "notifications/progress");
                let progress =
                    progress.and_then(|params| serde_json::from_str::<Progress>(params.get()).ok());
                progress.map(|progress| serde_json::to_vec(&progress).expect("it is JSON"))
            }
            Err(_) => items.is_some().then(|| as_json(data.to_vec())),
        };
        if let Some((items, item)) = items.zip(item) {
            items.push(&item).await.map_err(Fault::unanswered)?;
        }
        Ok(false)
    }

    /// This client has no capabilities, so there is nothing but a ping to answer.
    async fn reply_to(&self, link: &Link, id: &RawValue, method: &str) {
        let mut reply = json!({ "jsonrpc": "2.0", "id": id });
        match method {
            "ping" => reply["result"] = json!({}),
            _ => {
                reply["error"] = json!({ "code": Code::UnknownMethod as i32, "message": "This client cannot do that." })
            }
        }
        // If it is lost, the server's own answer says so, or the time runs out.
        let _ = self
            .deliver(
                link,
                &Outbound::new("response"),
                HeaderMap::new(),
                reply.to_string().as_bytes(),
            )
            .await;
    }
}
