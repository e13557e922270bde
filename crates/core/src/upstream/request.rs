//! Checking a call's options and encoding them. An option is obeyed or refused, never ignored.

use std::cell::LazyCell;
use std::rc::Rc;

use codemode_catalog::{Catalog, Operation};
use codemode_wire::{Body, Call, CallFunction};
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use serde_json::{Map, Value};
use url::Url;

use super::content::Content;
use super::query::{self, EncodeError, Style};
use super::{cloudflare, credential, target};
use crate::body::Held;
use crate::config::{Reading, Source, matches_any};

const REQUEST_OPTIONS: &[&str] =
    &["method", "path", "query", "headers", "body", "contentType", "rawBody"];
const PAGINATE_OPTIONS: &[&str] = &["path", "query", "limit", "headers", "method"];
const MAX_HEADERS: usize = 100;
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
        max_body_bytes: usize,
    ) -> Result<Self, String> {
        let options = call.options.as_object().ok_or("the options must be an object")?;
        let known = if call.function == CallFunction::Paginate {
            PAGINATE_OPTIONS
        } else {
            REQUEST_OPTIONS
        };
        let mut given =
            options.keys().map(String::as_str).chain(call.body.as_ref().map(|_| "body"));
        if let Some(unknown) = given.find(|name| !known.contains(name)) {
            return Err(format!(
                "there is no option `{unknown}`. The options are {}",
                known.join(", ")
            ));
        }
        let method = option(
            options,
            "method",
            &format!("one of {}", METHODS.join(", ")),
            |method| {
                let method = method.as_str()?.to_ascii_uppercase();
                let mut described = catalog.iter().flat_map(|catalog| catalog.operations());
                let is_known = METHODS.contains(&&*method)
                    // The reply to a TRACE is the request, with its credential.
                    || method != "TRACE" && described.any(|operation| operation.method.eq_ignore_ascii_case(&method));
                method.parse::<Method>().ok().filter(|_| is_known)
            },
        )?;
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
        let url = target::url_of(source, catalog.as_deref(), &method, path)?;
        let mut outgoing =
            Self { source, catalog, method, url, headers: HeaderMap::new(), body, limit };

        outgoing.check_last_segment()?;
        outgoing.add_query(
            options.get("query").filter(|query| !query.is_null()).unwrap_or(&Value::from("")),
        )?;
        if let Some(name) = credential::query_name(source)
            && outgoing.url.query_pairs().any(|(given, _)| given == name)
        {
            return Err(format!("a program cannot set `{name}` in the query. It is added for you"));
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
        match call.body {
            Some(Body::Value {}) if is_raw == Some(true) => {
                return Err("with `rawBody`, `body` must be a string, bytes or FormData".into());
            }
            Some(body) => outgoing.encode_body(body, max_body_bytes)?,
            None if outgoing.method == Method::POST && cloudflare::is_graphql(&outgoing) => {
                return Err("a GraphQL request has `body: {query, variables}`".into());
            }
            None => {}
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
        self.source.path_within(&self.url)
    }

    pub fn is_any(&self, patterns: &[impl AsRef<str>], reading: Reading) -> bool {
        let matches = |path| matches_any(patterns, &self.method, path, reading);
        match reading {
            // One server's path may lie under another's.
            Reading::Loose => self.source.servers.paths_within(&self.url).any(matches),
            _ => self.path().is_some_and(matches),
        }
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
        if self.headers.len() == MAX_HEADERS {
            return Err(format!("there are over {MAX_HEADERS} headers"));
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

    fn add_query(&mut self, query: &Value) -> Result<(), String> {
        let too_long = || format!("the URL is over {} bytes", target::MAX_URL_BYTES);
        let operation = LazyCell::new(|| self.operation());
        let style_of = |name: &str| {
            let parameter = operation.and_then(|operation| {
                operation.parameters("query").find(|parameter| parameter.text("name") == name)
            });
            let described =
                parameter.and_then(|parameter| Style::described(parameter, parameter.at("schema")));
            described.unwrap_or(if self.source.is_cloudflare() {
                Style::Dots
            } else {
                Style::Brackets
            })
        };
        let encoded =
            query::encode(query, target::MAX_URL_BYTES, style_of).map_err(|error| match error {
                EncodeError::NotAnObject => "`query` must be an object".into(),
                EncodeError::TooLong => too_long(),
            })?;
        query::append(&mut self.url, &encoded);
        if self.url.as_str().len() > target::MAX_URL_BYTES { Err(too_long()) } else { Ok(()) }
    }

    fn encode_body(&mut self, body: Body, max_bytes: usize) -> Result<(), String> {
        if matches!(self.method, Method::GET | Method::HEAD) {
            return Err(format!(
                "{} cannot have a `body`. Use `query`, or another method",
                self.method
            ));
        }
        let media_type = self
            .headers
            .remove(header::CONTENT_TYPE)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        let bytes = std::mem::take(&mut self.body.bytes);
        let described =
            self.operation().map(|operation| operation.definition.at("requestBody").at("content"));
        let (media_type, bytes) =
            Content { media_type, described, max_bytes }.encode(body, bytes)?;
        self.body.replace(bytes).map_err(|busy| busy.to_string())?;
        self.add_header("content-type", &media_type.into())
    }

    /// An empty id at the end would aim a request at the whole collection.
    fn check_last_segment(&self) -> Result<(), String> {
        let Some((path, catalog)) =
            self.path().filter(|path| path.ends_with('/')).zip(self.catalog.as_ref())
        else {
            return Ok(());
        };
        let is_described = self.operation().is_some_and(|operation| operation.path.ends_with('/'));
        match catalog.routes(&format!("{path}0")).first() {
            Some(item) if !is_described => Err(format!(
                "`path` ends in /, where {} has an id. Is a variable empty?",
                item.path
            )),
            _ => Ok(()),
        }
    }
}
