//! MCP over Streamable HTTP, with no sessions: every POST stands alone, and is answered in JSON.

mod era;
mod methods;
mod rpc;
mod tools;

use http::{HeaderValue, Method, Request, StatusCode, Uri, header, request};
use serde_json::value::RawValue;

use crate::access::{self, Caller, Refusal};
use crate::body::{Held, ReadError};
use crate::room::Busy;
use crate::run::Allowance;
use crate::server::Scope;
use crate::web::{self, Response, WithHeader, empty};
use crate::{Body, oauth};
use era::Era;
use rpc::{Code, Outcome, RpcError};

const MAX_BATCH: usize = 20;

/// One POST from an admitted caller.
struct Post<'a> {
    scope: Scope<'a>,
    head: &'a request::Parts,
    caller: Caller,
    allowance: Allowance,
    is_batch: bool,
}

pub(crate) async fn serve(scope: Scope<'_>, request: Request<Body>) -> Response {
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
    let response = match head.method {
        Method::POST => post(scope, &head, body).await.unwrap_or_else(refuse),
        Method::OPTIONS => web::preflight(&head),
        _ => {
            let message = "This server has no sessions and no event stream. Use POST.";
            let error = RpcError::http(StatusCode::METHOD_NOT_ALLOWED, message);
            refuse(error.with_header(header::ALLOW, "POST, OPTIONS"))
        }
    };
    let Some(origin) = origin else { return response };
    response
        .with(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)
        .with(header::ACCESS_CONTROL_EXPOSE_HEADERS, "WWW-Authenticate, Retry-After")
        .with(header::VARY, "Origin")
}

fn refuse(error: RpcError) -> Response {
    Outcome { id: None, result: Err(error) }.into_response()
}

async fn post(scope: Scope<'_>, head: &request::Parts, body: Body) -> Result<Response, RpcError> {
    let caller =
        access::admit(scope, head).await.map_err(|refusal| refusal_error(&refusal, &head.uri))?;
    let held = read(scope, head, body).await?;
    let json: &RawValue = serde_json::from_slice(&held.bytes)
        .map_err(|error| RpcError::new(Code::Parse, format!("The body is not JSON: {error}")))?;
    let post = Post {
        scope,
        head,
        caller,
        allowance: Allowance::new(scope),
        is_batch: json.get().starts_with('['),
    };
    if post.is_batch {
        return batch(&post, json).await;
    }
    Ok(answer(&post, json)
        .await
        .map_or_else(|| empty(StatusCode::ACCEPTED), Outcome::into_response))
}

async fn read(scope: Scope<'_>, head: &request::Parts, body: Body) -> Result<Held, RpcError> {
    let limits = &scope.server.manifest.limits;
    let limit = limits.message_bytes();
    scope.read_request(head, body, limit).await.map_err(|error| match error {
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

/// `None` for a message that gets no answer.
async fn answer(post: &Post<'_>, json: &RawValue) -> Option<Outcome> {
    let headers = &post.head.headers;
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
    if !Era::has_batches(&post.head.headers) {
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

fn refusal_error(refusal: &Refusal, uri: &Uri) -> RpcError {
    let error = |status| RpcError::http(status, refusal.to_string());
    let challenge = |code| {
        error(StatusCode::UNAUTHORIZED)
            .with_header(header::WWW_AUTHENTICATE, oauth::challenge(uri, code, None))
    };
    match refusal {
        Refusal::NoCredential => challenge(None),
        Refusal::Invalid | Refusal::Ended | Refusal::WeakKey => challenge(Some("invalid_token")),
        // With a challenge, a client would try to sign in again instead of showing this.
        Refusal::NotAllowed(_) => error(StatusCode::FORBIDDEN),
        Refusal::RateLimited(seconds, _) => {
            error(StatusCode::TOO_MANY_REQUESTS).retry_after(*seconds)
        }
        Refusal::Unavailable(_) => error(StatusCode::SERVICE_UNAVAILABLE).retry_after(5),
    }
}
