//! Small pieces of HTTP that several routes need.

use std::borrow::Cow;

use http::{HeaderName, HeaderValue, StatusCode, Uri, header, request};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::value::RawValue;
use url::form_urlencoded;

pub(crate) type Response = http::Response<Vec<u8>>;

/// An object's members, each as JSON, so that nothing large becomes a tree.
pub(crate) type Fields = indexmap::IndexMap<String, Box<RawValue>>;

pub(crate) fn raw(value: impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&value).expect("it is JSON")
}

pub(crate) const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("codemode-worker/", env!("CARGO_PKG_VERSION")));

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
