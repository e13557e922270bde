//! MCP over Streamable HTTP, with no sessions: every POST stands alone, and is answered in JSON.

mod era;
mod methods;
mod ordinary;
mod rpc;
mod tool_list;
mod tools;

use http::{StatusCode, header};
use serde_json::value::RawValue;

pub(crate) use era::{Era, LEGACY_VERSIONS, VERSION_HEADER, VERSIONS};
pub(crate) use methods::implementation;
pub(crate) use rpc::{Code, RpcError};
pub(crate) use tools::NOTES_MARK;

use crate::Body;
use crate::gate::Admitted;
use crate::run::Allowance;
use crate::web::{self, Fields, Response, empty, raw};
use rpc::Outcome;

const MAX_BATCH: usize = 20;

struct Post<'a> {
    request: &'a Admitted<'a>,
    allowance: Allowance,
    is_batch: bool,
    /// `?codemode=false`.
    lists_operations: bool,
}

impl Post<'_> {
    /// A result's `_meta`, with the challenge if the client wants it there. Others get a 403.
    fn step_up_meta(&self, challenge: Option<String>, message: &str) -> Result<Fields, RpcError> {
        let Some(challenge) = challenge else { return Ok(Fields::new()) };
        // After a 403 a client repeats its whole request, and with it the rest of a batch.
        if self.is_batch
            || self
                .request
                .caller
                .consent
                .as_ref()
                .is_some_and(|consent| consent.steps_up_in_results)
        {
            return Ok(Fields::from([("mcp/www_authenticate".into(), raw([challenge]))]));
        }
        Err(RpcError::http(StatusCode::FORBIDDEN, message)
            .with_header(header::WWW_AUTHENTICATE, challenge))
    }
}

pub(crate) async fn serve(request: &Admitted<'_>, body: Body) -> Result<Response, RpcError> {
    let limits = &request.scope.server.manifest.limits;
    let name_limit =
        || format!(", for a program size limit of {} (`program_bytes`)", limits.program_bytes);
    let held = request.read(body, limits.message_bytes(), name_limit).await?;
    let json: &RawValue = serde_json::from_slice(&held.bytes)
        .map_err(|error| RpcError::new(Code::Parse, format!("The body is not JSON: {error}")))?;
    let post = Post {
        request,
        allowance: Allowance::new(request.scope),
        is_batch: json.get().starts_with('['),
        lists_operations: matches!(request.query().get("codemode"), Some("false" | "0")),
    };
    if post.is_batch {
        return batch(&post, json).await;
    }
    Ok(answer(&post, json)
        .await
        .map_or_else(|| empty(StatusCode::ACCEPTED), Outcome::into_response))
}

/// `None` for a message that gets no answer.
async fn answer(post: &Post<'_>, json: &RawValue) -> Option<Outcome> {
    let headers = &post.request.head.headers;
    let request = match rpc::Request::read(json) {
        Ok(Some(request)) => request,
        Ok(None) => {
            return Era::check_header(headers)
                .err()
                .map(|error| Outcome { id: None, result: Err(error) });
        }
        Err(outcome) => return Some(*outcome),
    };
    let result = async {
        let era = Era::of(&request, headers)?;
        if post.is_batch && request.method == "initialize" {
            return Err(RpcError::new(Code::InvalidRequest, "`initialize` cannot be in a batch."));
        }
        methods::call(post, era, &request).await.map_err(|error| era.adapt(error))
    };
    Some(Outcome { result: result.await, id: Some(request.id) })
}

async fn batch(post: &Post<'_>, json: &RawValue) -> Result<Response, RpcError> {
    let invalid = |message: String| RpcError::new(Code::InvalidRequest, message);
    if !Era::has_batches(&post.request.head.headers) {
        return Err(invalid(
            "Only protocol version 2025-03-26 has batches. Send one message in each request."
                .into(),
        ));
    }
    let messages: Vec<&RawValue> =
        serde_json::from_str(json.get()).map_err(|error| invalid(error.to_string()))?;
    if !(1..=MAX_BATCH).contains(&messages.len()) {
        return Err(invalid(format!("A batch has from 1 to {MAX_BATCH} messages.")));
    }
    let mut replies = Vec::new();
    for message in messages {
        replies.extend(answer(post, message).await.map(Outcome::into_json));
    }
    Ok(if replies.is_empty() {
        empty(StatusCode::ACCEPTED)
    } else {
        web::json(StatusCode::OK, &replies)
    })
}
