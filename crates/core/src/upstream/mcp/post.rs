//! Sending one JSON-RPC message, with its era's headers and `_meta`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, response};
use serde_json::json;

use super::link::Link;
use super::{Client, Fault};
use crate::audit::Exchange;
use crate::config::Auth;
use crate::mcp::{VERSION_HEADER, implementation};
use crate::oauth;
use crate::upstream::credential::Credential;
use crate::upstream::journal::{Entry, Fate};
use crate::upstream::transmit::{Message, Received};

pub(super) const SESSION_HEADER: &str = "mcp-session-id";
const MAX_REDIRECTS: usize = 3;

/// A request or a notification.
#[derive(Default)]
pub(super) struct Outbound<'a> {
    pub method: &'static str,
    /// Each member of `params`, with its JSON.
    pub params: Vec<(&'static str, &'a [u8])>,
    /// The tool, if it calls one.
    pub name: &'a str,
    pub headers: HeaderMap,
    pub wants_progress: bool,
    /// Its place in the record of writes.
    pub entry: Option<Entry>,
}

/// Text as it is where a header can hold that, and else in MCP's base64 form.
pub(super) fn header_value(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    let value =
        if is_plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) };
    value.try_into().expect("it is printable ASCII")
}

impl Outbound<'_> {
    pub fn new(method: &'static str) -> Self {
        Self { method, ..Self::default() }
    }

    /// A notification has no id.
    fn json(&self, link: &Link, id: Option<u64>) -> Vec<u8> {
        let mut meta = serde_json::Map::new();
        if link.is_modern() {
            let members = [
                ("protocolVersion", json!(link.version)),
                ("clientCapabilities", json!({})),
                ("clientInfo", implementation()),
            ];
            meta.extend(
                members.map(|(name, value)| (format!("io.modelcontextprotocol/{name}"), value)),
            );
        }
        meta.extend(self.wants_progress.then(|| ("progressToken".into(), json!(id))));
        let meta = (!meta.is_empty()).then(|| serde_json::to_vec(&meta).expect("it is JSON"));
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        let mut json =
            format!(r#"{{"jsonrpc":"2.0",{id}"method":"{}","params":{{"#, self.method).into_bytes();
        for (name, value) in
            self.params.iter().copied().chain(meta.as_deref().map(|meta| ("_meta", meta)))
        {
            [b"\"", name.as_bytes(), b"\":", value, b","]
                .iter()
                .for_each(|part| json.extend_from_slice(part));
        }
        json.pop_if(|last| *last == b',');
        json.extend_from_slice(b"}}");
        json
    }
}

impl Client<'_> {
    pub(super) async fn post(
        &self,
        link: &Link,
        message: &Outbound<'_>,
        id: Option<u64>,
    ) -> Result<Received, Fault> {
        let mut headers = HeaderMap::new();
        if link.is_modern() {
            headers.extend(message.headers.clone());
            headers.insert("mcp-method", HeaderValue::from_static(message.method));
            if !message.name.is_empty() {
                headers.insert("mcp-name", header_value(message.name));
            }
        }
        self.deliver(link, message, headers, &message.json(link, id)).await
    }

    /// With no `body` it is a GET. It is sent again only after an answer that says nothing was done.
    pub(super) async fn deliver(
        &self,
        link: &Link,
        message: &Outbound<'_>,
        mut headers: HeaderMap,
        body: &[u8],
    ) -> Result<Received, Fault> {
        let (upstream, source) = (self.upstream, self.source);
        let method = if body.is_empty() { Method::GET } else { Method::POST };
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        if method == Method::POST {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        if message.method != "initialize" {
            headers.insert(VERSION_HEADER, HeaderValue::from_static(link.version));
        }
        if let Some(session) = &link.session {
            headers.insert(SESSION_HEADER, session.clone());
        }

        let (mut redirects, mut retries, mut refused) = (0, 0, None);
        loop {
            let sent =
                Credential::of(upstream.scope, upstream.caller, source, refused.as_ref()).await;
            let sent = sent.map_err(|cause| Fault {
                needs_connection: source.is_personal(),
                ..Fault::unsent(cause)
            })?;
            let (url, record) =
                (link.url.borrow().clone(), Exchange::new(source, message.method, message.name));
            let request = Message {
                method: method.clone(),
                url: url.clone(),
                headers: headers.clone(),
                body,
                record,
            };
            let reply = upstream
                .transmit(request, &sent)
                .map_err(|cause| Fault { is_ours: true, ..Fault::unsent(cause) })?;
            upstream.journal.borrow_mut().record(message.entry, None, Fate::Unknown);
            let reply = reply
                .await
                .map_err(|cause| Fault::unanswered(format!("no reply came: {cause}.")))?;
            let (head, body) = reply.into_parts();
            let location = head
                .headers
                .get(header::LOCATION)
                .and_then(|location| url.join(location.to_str().ok()?).ok());
            let location =
                location.filter(|next| next.origin() == url.origin() && redirects < MAX_REDIRECTS);
            if head.status.is_client_error() || head.status.is_redirection() {
                upstream.journal.borrow_mut().record(
                    message.entry,
                    None,
                    Fate::of_status(head.status),
                );
            }
            match (head.status.as_u16(), location) {
                (401, _) if sent.issued.is_some() && refused.is_none() => refused = sent.issued,
                (401 | 403, _) if let Some(fault) = self.asks_for_sign_in(&head) => {
                    return Err(fault);
                }
                (307 | 308, Some(mut next)) => {
                    crate::upstream::credential::remove_from_query(source, &mut next);
                    (*link.url.borrow_mut(), redirects) = (next, redirects + 1);
                }
                _ if let Some(wait_ms) =
                    upstream.retry_delay_ms(&head, retries, self.deadline_ms) =>
                {
                    drop(body);
                    upstream.scope.platform.sleep(wait_ms).await;
                    retries += 1;
                }
                _ => return Ok(Received { head, body, sent }),
            }
        }
    }

    fn asks_for_sign_in(&self, head: &response::Parts) -> Option<Fault> {
        let parameter = |name| oauth::challenge_parameter(&head.headers, name);
        let is_step_up = parameter("error").as_deref() == Some("insufficient_scope");
        let fault = match &self.source.auth {
            Some(Auth::Oauth(_)) if head.status == StatusCode::UNAUTHORIZED || is_step_up => {
                let scope = parameter("scope").filter(|_| is_step_up);
                let link =
                    oauth::connection_link(self.upstream.caller, self.source, scope.as_deref());
                let lack = if is_step_up {
                    "needs more access"
                } else {
                    "no longer accepts this person's sign-in"
                };
                Fault::unconnected(format!(
                    "the server {lack}. Ask them to open {link} and then try again."
                ))
            }
            None if head.status == StatusCode::UNAUTHORIZED => Fault::unsent(
                "the server answered 401. The operator must give the source an `auth`, such as \"oauth\".",
            ),
            _ => return None,
        };
        Some(Fault { was_sent: true, status: Some(head.status), ..fault })
    }
}
