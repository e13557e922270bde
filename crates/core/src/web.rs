//! Small pieces of HTTP that several routes need.

use std::borrow::Cow;

use http::{HeaderName, HeaderValue, Request, StatusCode, Uri, header, request};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::value::RawValue;
use url::form_urlencoded;

use crate::body::{Held, ReadError};
use crate::server::Scope;
use crate::{Body, PlatformError};

pub(crate) type Response = http::Response<Vec<u8>>;

/// An object's members, each as JSON, so that nothing large becomes a tree.
pub(crate) type Fields = indexmap::IndexMap<String, Box<RawValue>>;

pub(crate) fn raw(value: impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&value).expect("it is JSON")
}

pub(crate) const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("codemode-worker/", env!("CARGO_PKG_VERSION")));

/// How long a client or a server is given to send a small body.
const SMALL_EXCHANGE_MS: u64 = 8000;

pub(crate) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(crate) fn respond(status: StatusCode, media_type: &'static str, body: Vec<u8>) -> Response {
    empty(status).map(|_| body).with(header::CONTENT_TYPE, media_type)
}

/// 302, because after a 307 a browser would post a form, and its credential, again.
pub(crate) fn redirect(url: &str) -> Response {
    empty(StatusCode::FOUND).with(header::LOCATION, url).with(header::CACHE_CONTROL, "no-store")
}

pub(crate) fn text(status: StatusCode, message: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{message}\n").into_bytes())
}

pub(crate) fn json(status: StatusCode, value: &impl serde::Serialize) -> Response {
    respond(status, "application/json", serde_json::to_vec(value).expect("it is JSON"))
}

pub(crate) trait WithHeader {
    /// `value` is our own text, or has been encoded for a header.
    fn with(self, name: HeaderName, value: impl AsRef<[u8]>) -> Self;
}

impl WithHeader for Response {
    fn with(mut self, name: HeaderName, value: impl AsRef<[u8]>) -> Self {
        self.headers_mut().append(
            name,
            HeaderValue::from_bytes(value.as_ref()).expect("it has no control characters"),
        );
        self
    }
}

/// The answer to a CORS preflight, but for the origin.
pub(crate) fn preflight(head: &request::Parts) -> Response {
    let wanted = head
        .headers
        .get(header::ACCESS_CONTROL_REQUEST_HEADERS)
        .map_or(&b"authorization"[..], HeaderValue::as_bytes);
    empty(StatusCode::NO_CONTENT)
        .with(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST")
        .with(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted)
        .with(header::ACCESS_CONTROL_MAX_AGE, "7200")
}

/// A URL leaves a few characters bare that a URI does not allow.
pub fn uri_text(url: &str) -> String {
    const BARE: &AsciiSet = &CONTROLS.add(b'`').add(b'"').add(b'<').add(b'>').add(b' ');
    utf8_percent_encode(url, BARE).to_string()
}

/// Such as `https://mcp.example.com`.
pub(crate) fn origin_of(uri: &Uri) -> String {
    format!(
        "{}://{}",
        uri.scheme_str().unwrap_or("https"),
        uri.authority().map_or("", |authority| authority.as_str())
    )
}

/// A query string or a form's body.
pub(crate) struct Form<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Form<'a> {
    pub fn parse(encoded: &'a [u8]) -> Self {
        Self(form_urlencoded::parse(encoded).collect())
    }

    /// As in OAuth, a parameter with no value is absent.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| &**value)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// The first of `names` that is there more than once.
    pub fn repeated(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.all(name).nth(1).is_some())
    }
}

impl Scope<'_> {
    /// Reads a client's body, refusing at once one that declares more than `limit` bytes.
    pub async fn read_request(
        self,
        head: &request::Parts,
        body: Body,
        limit: usize,
    ) -> Result<Held, ReadError> {
        let declared = head
            .headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        if declared.is_some_and(|length| length > limit as u64) {
            return Err(ReadError::TooLarge);
        }
        Held::new(&self.server.traffic, limit)
            .read(self.platform, self.platform.now_ms() + SMALL_EXCHANGE_MS, body)
            .await
    }

    /// A request of our own, to which a reply of at most `limit` bytes must come promptly.
    pub async fn fetch_small(
        self,
        mut request: Request<&[u8]>,
        limit: usize,
    ) -> Result<Response, PlatformError> {
        request.headers_mut().insert(header::USER_AGENT, USER_AGENT);
        let deadline_ms = self.platform.now_ms() + SMALL_EXCHANGE_MS;
        let exchange = async { self.read_reply(self.platform.fetch(request).await?, limit).await };
        self.platform
            .before(deadline_ms, exchange)
            .await
            .unwrap_or_else(|| Err(PlatformError("no answer came in time".into())))
    }

    /// The HTTP client that the `oauth2` crate asks for.
    pub async fn fetch_token(
        self,
        request: oauth2::HttpRequest,
    ) -> Result<Response, PlatformError> {
        let (head, body) = request.into_parts();
        let reply = self.fetch_small(Request::from_parts(head, &body[..]), 64 * 1024).await?;
        match reply.status().as_u16() {
            status @ (404 | 429 | 500..) => Err(PlatformError(format!("it answered {status}"))),
            // `oauth2` takes only 200, and some servers answer 201.
            201..300 => Ok(Response::new(reply.into_body())),
            _ => Ok(reply),
        }
    }

    pub async fn read_reply(
        self,
        reply: http::Response<Body>,
        limit: usize,
    ) -> Result<Response, PlatformError> {
        let (head, body) = reply.into_parts();
        let deadline_ms = self.platform.now_ms() + SMALL_EXCHANGE_MS;
        match Held::new(&self.server.traffic, limit).read(self.platform, deadline_ms, body).await {
            Ok(held) => Ok(Response::from_parts(head, held.bytes)),
            Err(ReadError::TooLarge) => {
                Err(PlatformError(format!("the reply is over {limit} bytes")))
            }
            Err(ReadError::Busy) => Err(PlatformError("the server is busy".into())),
            Err(ReadError::Broken(cause)) => Err(cause),
        }
    }
}
