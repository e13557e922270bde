//! Checking a call's options and encoding them. An option is obeyed or refused, never ignored.

use std::rc::Rc;

use codemode_catalog::{Catalog, Operation};
use codemode_wire::{Body, Call, CallFunction};
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use url::Url;

use super::query::{self, Style};
use super::target;
use crate::body::Held;
use crate::config::Source;

const REQUEST_OPTIONS: &[&str] =
    &["method", "path", "query", "headers", "body", "contentType", "rawBody"];
const PAGINATE_OPTIONS: &[&str] = &["path", "query", "limit", "headers", "method"];
const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"];
/// These belong to the connection, and could send a request somewhere else or cut its body short.
const TRANSPORT_HEADERS: [&str; 9] = [
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "trailer",
    "upgrade",
    "expect",
    "proxy-authorization",
];
/// Some servers route by these in place of the URL.
const REROUTING_HEADERS: [&str; 3] = ["x-forwarded-host", "x-original-url", "x-rewrite-url"];

pub(super) struct Outgoing<'a> {
    pub source: &'a Source,
    pub catalog: Option<Rc<Catalog>>,
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Held,
    /// `paginate`'s.
    pub limit: Option<usize>,
}

fn option<'v, T>(
    options: &'v Map<String, Value>,
    name: &str,
    expected: &str,
    read: impl FnOnce(&'v Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let given = options.get(name).filter(|value| !value.is_null());
    given.map(|value| read(value).ok_or_else(|| format!("`{name}` must be {expected}"))).transpose()
}

impl<'a> Outgoing<'a> {
    pub fn build(
        source: &'a Source,
        catalog: Option<Rc<Catalog>>,
        call: Call,
        body: Held,
    ) -> Result<Self, String> {
        let options = call.options.as_object().ok_or("the options must be an object")?;
        let known =
            if call.function == CallFunction::Request { REQUEST_OPTIONS } else { PAGINATE_OPTIONS };
        let mut given =
            options.keys().map(String::as_str).chain(call.body.as_ref().map(|_| "body"));
        if let Some(unknown) = given.find(|name| !known.contains(name)) {
            return Err(format!(
                "there is no option `{unknown}`. The options are {}",
                known.join(", ")
            ));
        }
        let method =
            option(options, "method", &format!("one of {}", METHODS.join(", ")), |method| {
                let method = METHODS.iter().find(|known| {
                    method.as_str().is_some_and(|given| given.eq_ignore_ascii_case(known))
                });
                method?.parse::<Method>().ok()
            })?;
        if method.is_none() && call.body.is_some() {
            return Err("a request with a `body` needs a `method`".into());
        }
        let method = method.unwrap_or(Method::GET);
        if call.function == CallFunction::Paginate && method != Method::GET {
            return Err("`paginate` only sends GET. Use `request` in a loop".into());
        }
        let path =
            option(options, "path", "a string", Value::as_str)?.ok_or("`path` is missing")?;
        let limit = option(options, "limit", "a whole number of items", |limit| {
            usize::try_from(limit.as_u64()?).ok()
        })?;
        let url = target::url_of(source, path)?;
        let mut outgoing =
            Self { source, catalog, method, url, headers: HeaderMap::new(), body, limit };

        let style_of =
            |name: &str| Style::of_parameter(outgoing.operation(), name, source.is_cloudflare());
        let query = option(options, "query", "an object", |query| query::encode(query, style_of))?;
        query::append(&mut outgoing.url, &query.unwrap_or_default());
        if outgoing.url.as_str().len() > target::MAX_URL_BYTES {
            return Err(format!("the URL is over {} bytes", target::MAX_URL_BYTES));
        }
        for (name, value) in
            option(options, "headers", "an object", Value::as_object)?.into_iter().flatten()
        {
            outgoing.add_header(name, value)?;
        }
        if let Some(media_type) =
            option(options, "contentType", "a string", |value| value.is_string().then_some(value))?
        {
            if outgoing.headers.remove(header::CONTENT_TYPE).is_some_and(|other| {
                other.as_bytes() != media_type.as_str().unwrap_or_default().as_bytes()
            }) {
                return Err("`contentType` and the Content-Type header differ".into());
            }
            outgoing.add_header("content-type", media_type)?;
        }
        let is_raw = option(
            options,
            "rawBody",
            "true or false. The content itself goes in `body`",
            Value::as_bool,
        )?;
        if let Some(body) = call.body {
            outgoing.encode_body(body, is_raw == Some(true))?;
        }
        if outgoing
            .headers
            .remove(header::CONTENT_LENGTH)
            .is_some_and(|given| given != HeaderValue::from(outgoing.body.bytes.len()))
        {
            return Err(format!(
                "Content-Length differs from the body's {} bytes. Leave it out",
                outgoing.body.bytes.len()
            ));
        }
        Ok(outgoing)
    }

    /// From the base URL, or `None` after a redirect elsewhere.
    pub fn path(&self) -> Option<&str> {
        self.source.base_url.path_within(&self.url)
    }

    /// The operation that the description has for this request.
    pub fn operation(&self) -> Option<Operation<'_>> {
        self.catalog.as_ref()?.route(self.method.as_str(), self.path()?)
    }

    fn add_header(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let header =
            HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a header's name"))?;
        if TRANSPORT_HEADERS.contains(&header.as_str())
            || REROUTING_HEADERS.contains(&header.as_str())
        {
            return Err(format!("a program cannot set the {name} header"));
        }
        let text = match value {
            Value::Null => return Ok(()),
            Value::String(text) => text.clone(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            Value::Array(values) => {
                return values.iter().try_for_each(|value| self.add_header(name, value));
            }
            Value::Object(_) => return Err(format!("the {name} header must be a string")),
        };
        let value = HeaderValue::from_bytes(text.as_bytes())
            .map_err(|_| format!("the {name} header has a line break or a control character"))?;
        self.headers.append(header, value);
        Ok(())
    }

    fn encode_body(&mut self, body: Body, is_raw: bool) -> Result<(), String> {
        if matches!(self.method, Method::GET | Method::HEAD) {
            return Err(format!(
                "{} cannot have a `body`. Use `query`, or another method",
                self.method
            ));
        }
        let given = self
            .headers
            .get(header::CONTENT_TYPE)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
        let default = match (body, given.as_deref()) {
            (Body::Value {}, _) if is_raw => {
                return Err("with `rawBody`, `body` must be a string, bytes or FormData".into());
            }
            (Body::Value {}, None) => "application/json".into(),
            (Body::Value {}, Some(media_type)) => return self.encode_value(media_type),
            (Body::Multipart { media_type }, Some(given))
                if given.starts_with("multipart/form-data") =>
            {
                media_type
            }
            (Body::Multipart { .. }, Some(_)) => {
                return Err(
                    "FormData is sent as multipart/form-data. Leave the content type out".into()
                );
            }
            (_, Some(_)) => return Ok(()),
            (Body::Multipart { media_type }, None) => media_type,
            (Body::Bytes { media_type }, None) => {
                media_type.unwrap_or_else(|| "application/octet-stream".into())
            }
            // Most likely the result of `JSON.stringify`.
            (Body::Text {}, None) if !is_raw && is_json_container(&self.body.bytes) => {
                "application/json".into()
            }
            (Body::Text {}, None) => "text/plain; charset=utf-8".into(),
        };
        self.headers.remove(header::CONTENT_TYPE);
        self.add_header("content-type", &default.into())
    }

    /// The body is JSON so far.
    fn encode_value(&mut self, media_type: &str) -> Result<(), String> {
        let json = str::from_utf8(&self.body.bytes).unwrap_or_default();
        let encoded = if media_type.contains("ndjson") || media_type.contains("jsonl") {
            let mut lines = String::new();
            let is_list = super::json::for_each_item(json, |item| lines.extend([item, "\n"]));
            if is_list { lines } else { format!("{json}\n") }
        } else if media_type.starts_with("application/x-www-form-urlencoded") {
            let form = serde_json::from_str(json)
                .ok()
                .and_then(|form| query::encode(&form, |_| Style::BRACKETS));
            form.ok_or("a form's `body` must be an object")?
        } else if media_type.contains("json") || !json.starts_with(['{', '[']) {
            return Ok(());
        } else {
            return Err(format!(
                "`body` is an object, which cannot be sent as {media_type}. Pass a string or bytes"
            ));
        };
        self.body.bytes = encoded.into_bytes();
        Ok(())
    }
}

fn is_json_container(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
        && serde_json::from_slice::<IgnoredAny>(text).is_ok()
}
