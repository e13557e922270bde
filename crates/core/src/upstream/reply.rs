//! Decoding a reply by its type, and taking Cloudflare's envelope off.

use std::ops::Range;

use codemode_wire::Encoding;
use http::{HeaderMap, StatusCode, header, response};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::cloudflare;
use super::json::{Members, range_in};
use super::request::Outgoing;
use crate::body::Held;
use crate::web::{Fields, raw};

pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub succeeded: bool,
    /// GraphQL data that came with errors.
    pub is_partial: bool,
    /// The rest of the envelope: `errors`, `messages`, `result_info` and whatever else it has.
    pub envelope: Fields,
    pub encoding: Encoding,
    pub body: Held,
    result: Range<usize>,
}

/// What a call resolves to.
pub(crate) struct Resolution {
    pub fields: Option<Box<RawValue>>,
    pub encoding: Encoding,
    /// Whether it is the list of a stream's items.
    pub is_stream: bool,
    pub(super) body: Held,
    pub(super) range: Range<usize>,
}

impl Resolution {
    pub(super) fn whole(encoding: Encoding, body: Held) -> Self {
        Self { fields: None, encoding, is_stream: false, range: 0..body.bytes.len(), body }
    }

    pub fn result(&self) -> &[u8] {
        &self.body.bytes[self.range.clone()]
    }
}

/// What the media type promises. Bytes are never turned into text that would not turn back.
fn promised_encoding(headers: &HeaderMap) -> Encoding {
    let media_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.parse::<mime::Mime>().ok());
    let Some(media_type) = media_type else { return Encoding::Json };
    let names = [Some(media_type.subtype()), media_type.suffix()];
    let mut names = names.into_iter().flatten().map(|name| name.as_str().trim_start_matches("x-"));
    if names.clone().any(|name| name == "json") {
        Encoding::Json
    } else if matches!(media_type.type_(), mime::TEXT | mime::MULTIPART)
        || media_type.get_param(mime::CHARSET).is_some()
        || names.any(|name| {
            matches!(
                name,
                "xml"
                    | "javascript"
                    | "ecmascript"
                    | "typescript"
                    | "yaml"
                    | "toml"
                    | "sql"
                    | "ndjson"
                    | "jsonl"
            ) || matches!(
                name,
                "graphql" | "www-form-urlencoded" | "pem-file" | "pem-certificate-chain" | "jwt"
            )
        })
    {
        Encoding::Text
    } else {
        Encoding::Bytes
    }
}

impl Reply {
    pub fn decode(outgoing: &Outgoing<'_>, head: response::Parts, body: Held) -> Self {
        let is_cloudflare = outgoing.source.is_cloudflare();
        let defaults = ["errors", "messages"].into_iter().filter(|_| is_cloudflare);
        let mut reply = Self {
            status: head.status,
            succeeded: head.status.is_success() || head.status == StatusCode::NOT_MODIFIED,
            is_partial: false,
            envelope: defaults.map(|name| (name.to_owned(), raw([(); 0]))).collect(),
            encoding: promised_encoding(&head.headers),
            headers: head.headers,
            result: 0..body.bytes.len(),
            body,
        };
        let bytes = std::mem::take(&mut reply.body.bytes);
        match (reply.encoding, str::from_utf8(&bytes)) {
            // An empty stored value is still a value.
            (Encoding::Json, Ok("")) => reply.encoding = Encoding::Null,
            (_, Ok(""))
                if reply.status != StatusCode::OK || outgoing.method == http::Method::HEAD =>
            {
                reply.encoding = Encoding::Null
            }
            (Encoding::Json, Ok(text)) => {
                let json =
                    text.trim_start_matches('\u{feff}').trim_matches([' ', '\t', '\r', '\n']);
                let members = Members::of(json);
                // Slack fails with a 200.
                let says_failed = |members: &Members<'_>| {
                    members.flag("ok") == Some(false) && members.text("error").is_some()
                };
                reply.succeeded &= is_cloudflare || !members.as_ref().is_some_and(says_failed);
                let is_valid =
                    members.is_some() || serde_json::from_str::<IgnoredAny>(json).is_ok();
                let members = members.filter(|_| {
                    is_cloudflare && !(reply.succeeded && cloudflare::returns_stored_data(outgoing))
                });
                if is_valid {
                    reply.result = range_in(&bytes, json);
                    members.inspect(|members| {
                        reply.unwrap(&bytes, members, cloudflare::is_graphql(outgoing))
                    });
                } else {
                    reply.encoding = Encoding::Text;
                }
            }
            (_, Ok(_)) => {}
            (_, Err(_)) => reply.encoding = Encoding::Bytes,
        }
        reply.body.bytes = bytes;
        reply
    }

    fn unwrap(&mut self, bytes: &[u8], members: &Members<'_>, is_graphql: bool) {
        let has_errors = members
            .get("errors")
            .is_some_and(|errors| !errors.trim_matches(['[', ']']).trim().is_empty());
        let result_name = match members.flag("success") {
            // A stored value can have a `success` of its own.
            Some(success)
                if ["result", "errors", "messages"]
                    .iter()
                    .any(|name| members.raw(name).is_some()) =>
            {
                self.succeeded &= success;
                "result"
            }
            None if is_graphql => {
                self.is_partial = has_errors;
                self.succeeded &= !has_errors || members.get("data").is_some();
                "data"
            }
            _ => return,
        };
        let others = members.0.iter().filter(|(name, value)| {
            name != "success" && name != result_name && value.get() != "null"
        });
        let is_standard = |name: &str| matches!(name, "errors" | "messages" | "result_info");
        let is_bare = others.clone().all(|(name, _)| is_standard(name));
        match members.raw(result_name) {
            Some(result) => self.result = range_in(bytes, result.get()),
            None if is_bare => (self.encoding, self.result) = (Encoding::Null, 0..0),
            // Its data stands beside `success`, so all of it is the result.
            None => {}
        }
        let keeps_all = members.raw(result_name).is_some();
        let kept = others.filter(|(name, _)| keeps_all || is_standard(name));
        self.envelope.extend(kept.map(|(name, value)| (name.clone(), (*value).to_owned())));
    }

    pub fn result(&self) -> &[u8] {
        &self.body.bytes[self.result.clone()]
    }

    /// The result's JSON, or the empty string if it is something else.
    pub fn json(&self) -> &str {
        str::from_utf8(self.result())
            .ok()
            .filter(|_| self.encoding == Encoding::Json)
            .unwrap_or_default()
    }

    pub fn fields(&self) -> Fields {
        let headers = self.headers.keys().map(|name| {
            let values: Vec<_> = self
                .headers
                .get_all(name)
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()))
                .collect();
            (name.as_str(), values.join(", "))
        });
        let mut fields = Fields::from([
            ("success".into(), raw(self.succeeded && !self.is_partial)),
            ("status".into(), raw(self.status.as_u16())),
            ("headers".into(), raw(headers.collect::<IndexMap<_, _>>())),
        ]);
        for (name, value) in &self.envelope {
            fields.entry(name.clone()).or_insert_with(|| value.clone());
        }
        fields
    }

    pub fn into_resolution(self) -> Resolution {
        Resolution {
            fields: Some(raw(self.fields())),
            encoding: self.encoding,
            is_stream: false,
            body: self.body,
            range: self.result,
        }
    }
}
