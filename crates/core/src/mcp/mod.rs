//! MCP over Streamable HTTP, with no sessions: every POST stands alone, and is answered in JSON.

mod era;
mod methods;
mod rpc;
mod tools;

use http::{HeaderValue, Method, Request, Response, StatusCode, header, request};
use serde_json::value::RawValue;

use crate::Body;
use crate::access::{self, Caller, ProbeError, Refusal};
use crate::body::{Held, ReadError};
use crate::room::Busy;
use crate::server::{Scope, respond};
use era::Era;
use rpc::{Code, Message, Outcome, RpcError};

const MAX_BATCH: usize = 20;

pub(crate) async fn serve(scope: Scope<'_>, request: Request<Body>) -> Response<Vec<u8>> {
    let (head, body) = request.into_parts();
    let origin = head.headers.get(header::ORIGIN);
    let is_allowed = |origin: &HeaderValue| {
        let listed = &scope.server.manifest.access.origins;
        origin.to_str().is_ok_and(|origin| access::is_allowed_origin(origin, &head.uri, listed))
    };
    if !origin.is_none_or(is_allowed) {
        let message =
            "This Origin is not allowed. To allow it, list it in `origins` under [access].";
        return refuse(RpcError::http(StatusCode::FORBIDDEN, message));
    }
    let mut response = match head.method {
        Method::POST => post(scope, &head, body).await.unwrap_or_else(refuse),
        Method::OPTIONS => preflight(&head),
        _ => {
            let message = "This server has no sessions and no event stream. Use POST.";
            let error = RpcError::http(StatusCode::METHOD_NOT_ALLOWED, message);
            refuse(error.with_header(header::ALLOW, HeaderValue::from_static("POST, OPTIONS")))
        }
    };
    if let Some(origin) = origin {
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        headers.insert(
            header::ACCESS_CONTROL_EXPOSE_HEADERS,
            HeaderValue::from_static("WWW-Authenticate, Retry-After"),
        );
        headers.insert(header::VARY, HeaderValue::from_static("Origin"));
    }
    response
}

fn empty(status: StatusCode) -> Response<Vec<u8>> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn preflight(head: &request::Parts) -> Response<Vec<u8>> {
    let mut response = empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
    if let Some(wanted) = head.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

fn refuse(error: RpcError) -> Response<Vec<u8>> {
    Outcome { id: None, result: Err(error) }.into_response()
}

async fn post(
    scope: Scope<'_>,
    head: &request::Parts,
    body: Body,
) -> Result<Response<Vec<u8>>, RpcError> {
    let caller = access::admit(scope, &head.headers).await.map_err(refusal_error)?;
    let held = read(scope, head, body).await?;
    let json: &RawValue = serde_json::from_slice(&held.bytes)
        .map_err(|error| RpcError::new(Code::Parse, format!("The body is not JSON: {error}")))?;
    if json.get().starts_with('[') {
        return batch(scope, &caller, head, json).await;
    }
    let outcome = answer(scope, &caller, head, json, None).await;
    Ok(outcome.map_or_else(|| empty(StatusCode::ACCEPTED), Outcome::into_response))
}

async fn read(scope: Scope<'_>, head: &request::Parts, body: Body) -> Result<Held, RpcError> {
    let Scope { server, platform } = scope;
    let limits = &server.manifest.limits;
    let limit = limits.message_bytes();
    let declared = head
        .headers
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    let deadline_ms = platform.now_ms() + access::PROBE_MS;
    let read = match declared {
        Some(length) if length > limit as u64 => Err(ReadError::TooLarge),
        _ => Held::new(&server.traffic, limit).read(platform, deadline_ms, body).await,
    };
    read.map_err(|error| match error {
        ReadError::TooLarge => {
            let program = limits.program_bytes;
            let message = format!(
                "The request is too large: the limit is {limit} bytes, for a program size limit of {program} (`program_bytes`)."
            );
            RpcError::http(StatusCode::PAYLOAD_TOO_LARGE, message)
        }
        ReadError::Busy => RpcError::http(StatusCode::SERVICE_UNAVAILABLE, Busy.to_string()).retry_after(5),
        ReadError::Broken(cause) => RpcError::new(Code::Parse, format!("The body cannot be read: {cause}")),
    })
}

/// `None` for a message that gets no answer. A member of a batch shares the batch's deadline.
async fn answer(
    scope: Scope<'_>,
    caller: &Caller,
    head: &request::Parts,
    json: &RawValue,
    batch_deadline_ms: Option<u64>,
) -> Option<Outcome> {
    let request = match Message::read(json) {
        Ok(Message::Request(request)) => request,
        Ok(Message::Unanswered) => {
            return Era::check_header(&head.headers)
                .err()
                .map(|error| Outcome { id: None, result: Err(error) });
        }
        Err(outcome) => return Some(*outcome),
    };
    let result = async {
        let era = Era::of(&request, &head.headers)?;
        if batch_deadline_ms.is_some() && request.method == "initialize" {
            return Err(RpcError::new(Code::InvalidRequest, "`initialize` cannot be in a batch."));
        }
        let deadline_ms = batch_deadline_ms.unwrap_or_else(|| deadline_ms(scope));
        methods::call(scope, caller, era, &request, deadline_ms)
            .await
            .map_err(|error| era.adapt(error))
    };
    Some(Outcome { result: result.await, id: Some(request.id) })
}

fn deadline_ms(scope: Scope<'_>) -> u64 {
    scope.platform.now_ms() + scope.server.manifest.limits.wall_time_ms()
}

async fn batch(
    scope: Scope<'_>,
    caller: &Caller,
    head: &request::Parts,
    json: &RawValue,
) -> Result<Response<Vec<u8>>, RpcError> {
    let invalid = |message: String| RpcError::new(Code::InvalidRequest, message);
    if !Era::has_batches(&head.headers) {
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
    let deadline_ms = deadline_ms(scope);
    let mut replies = Vec::new();
    for message in messages {
        replies.extend(
            answer(scope, caller, head, message, Some(deadline_ms)).await.map(Outcome::into_json),
        );
    }
    if replies.is_empty() {
        return Ok(empty(StatusCode::ACCEPTED));
    }
    Ok(respond(
        StatusCode::OK,
        "application/json",
        serde_json::Value::from(replies).to_string().into_bytes(),
    ))
}

fn refusal_error(refusal: Refusal) -> RpcError {
    let error = |status| RpcError::http(status, refusal.to_string());
    let challenge = |value| {
        error(StatusCode::UNAUTHORIZED)
            .with_header(header::WWW_AUTHENTICATE, HeaderValue::from_static(value))
    };
    match refusal {
        Refusal::NoCredential => challenge("Bearer realm=\"mcp\""),
        Refusal::Invalid | Refusal::WeakKey => {
            challenge("Bearer realm=\"mcp\", error=\"invalid_token\"")
        }
        Refusal::NotAllowed(_) => error(StatusCode::FORBIDDEN),
        Refusal::Probe(ProbeError::RateLimited(seconds)) => {
            error(StatusCode::TOO_MANY_REQUESTS).retry_after(seconds)
        }
        Refusal::Probe(_) => error(StatusCode::SERVICE_UNAVAILABLE).retry_after(5),
    }
}
