//! What every route that takes a bearer token does first: check the origin, and admit the caller.

use http::{HeaderValue, Method, Request, StatusCode, Uri, header, request};

use crate::Body;
use crate::access::{self, Caller, Refusal};
use crate::body::{Held, ReadError};
use crate::mcp::{Code, RpcError};
use crate::oauth::{self, OAuthScope};
use crate::room::Busy;
use crate::server::Scope;
use crate::web::{self, Response, WithHeader};

/// A request from an admitted caller.
pub(crate) struct Admitted<'a> {
    pub scope: Scope<'a>,
    pub head: &'a request::Parts,
    pub caller: Caller,
}

/// `method` is the route's only one.
pub(crate) async fn serve(
    scope: Scope<'_>,
    request: Request<Body>,
    method: Method,
    handle: impl AsyncFnOnce(&Admitted<'_>, Body) -> Result<Response, RpcError>,
) -> Response {
    let (head, body) = request.into_parts();
    let is_allowed = |origin: &HeaderValue| {
        let listed = &scope.server.manifest.access.origins;
        origin.to_str().is_ok_and(|origin| access::is_allowed_origin(origin, &head.uri, listed))
    };
    if !head.headers.get(header::ORIGIN).is_none_or(is_allowed) {
        let message =
            "This Origin is not allowed. To allow it, list it in `origins` under [access].";
        return RpcError::http(StatusCode::FORBIDDEN, message).into_response();
    }
    let response = async {
        if head.method == Method::OPTIONS {
            return Ok(web::preflight(&head));
        }
        if head.method != method && (&head.method, &method) != (&Method::HEAD, &Method::GET) {
            let error = RpcError::http(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("Use {method} here. This server has no sessions."),
            );
            return Err(error.with_header(header::ALLOW, format!("{method}, OPTIONS")));
        }
        let caller = access::admit(scope, &head)
            .await
            .map_err(|refusal| refusal_error(&refusal, &head.uri))?;
        handle(&Admitted { scope, head: &head, caller }, body).await
    };
    with_cors(&head, response.await.unwrap_or_else(RpcError::into_response))
}

fn with_cors(head: &request::Parts, response: Response) -> Response {
    let Some(origin) = head.headers.get(header::ORIGIN) else { return response };
    response
        .with(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)
        .with(
            header::ACCESS_CONTROL_EXPOSE_HEADERS,
            "WWW-Authenticate, Retry-After, ETag, Codemode-Result",
        )
        .with(header::VARY, "Origin")
}

impl Admitted<'_> {
    /// `name_limit` continues the error for a body of over `limit` bytes.
    pub async fn read(
        &self,
        body: Body,
        limit: usize,
        name_limit: impl FnOnce() -> String,
    ) -> Result<Held, RpcError> {
        self.scope.read_request(self.head, body, limit).await.map_err(|error| match error {
            ReadError::TooLarge => {
                let message = format!(
                    "The request is too large: the limit is {limit} bytes{}.",
                    name_limit()
                );
                RpcError::http(StatusCode::PAYLOAD_TOO_LARGE, message)
            }
            ReadError::Busy => RpcError::busy(Busy),
            ReadError::Broken(cause) => {
                RpcError::new(Code::Parse, format!("The body cannot be read: {cause}"))
            }
        })
    }

    pub fn count_call(&self) -> Result<(), RpcError> {
        let Scope { server, platform } = self.scope;
        let per_minute = server.manifest.limits.calls_per_minute;
        server.rate_limiter.count(self.caller.person.principal(), per_minute, platform.now_ms()).map_err(|seconds| {
            let message = format!("Rate limit of {per_minute} calls a minute exceeded (`calls_per_minute`). Try again in {seconds} s.");
            RpcError::http(StatusCode::TOO_MANY_REQUESTS, message).retry_after(seconds)
        })
    }

    /// The challenge that asks for `missing`, if more consent is what is needed.
    pub fn step_up(&self, missing: &[OAuthScope]) -> Option<String> {
        let consent = self.caller.consent.as_ref().filter(|_| !missing.is_empty())?;
        Some(oauth::challenge(&self.head.uri, Some("insufficient_scope"), Some((consent, missing))))
    }

    /// Sends a response's head now. See [`Platform::start_response`](crate::Platform::start_response).
    pub fn start_response(&self, response: Response) {
        self.scope.platform.start_response(with_cors(self.head, response).map(drop));
    }

    pub fn query(&self) -> web::Form<'_> {
        web::Form::parse(self.head.uri.query().unwrap_or_default().as_bytes())
    }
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
