//! The error that a call throws: what the API said, and what to do about it.

use codemode_wire::Encoding;
use http::{StatusCode, header};
use serde_json::value::RawValue;

use super::cloudflare;
use super::json::{Members, for_each_item};
use super::reply::Reply;
use super::request::Outgoing;
use crate::oauth::OAuthScope;
use crate::web::{Fields, raw};
use crate::without_credentials;

const MAX_DETAIL_BYTES: usize = 1000;
const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_ERRORS_READ: usize = 20;

pub(super) const OUTCOME_UNKNOWN: &str =
    " Its outcome is unknown, and it was not resent: check before you repeat it.";

/// Where the cause of a failure lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    Input,
    /// There is no such operation or tool.
    Name,
    Policy,
    Source,
}

pub(crate) struct Failure {
    pub message: String,
    pub blame: Blame,
    fields: Box<Fields>,
}

/// An upstream's words, on one short line.
pub(super) fn shortened(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(MAX_BODY_BYTES)]);
    let text = text.split_whitespace().take(MAX_DETAIL_BYTES).collect::<Vec<_>>().join(" ");
    let end = text.floor_char_boundary(MAX_DETAIL_BYTES);
    if end < text.len() { format!("{}…", &text[..end]) } else { text }
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), blame: Blame::Input, fields: Box::default() }
    }

    pub fn blaming(self, blame: Blame) -> Self {
        Self { blame, ..self }
    }

    pub(super) fn with(mut self, name: &str, json: Box<RawValue>) -> Self {
        self.fields.insert(name.into(), json);
        self
    }

    /// `what_happened` continues a sentence that starts with the method and the path.
    pub(super) fn of_request(outgoing: &Outgoing<'_>, what_happened: &str) -> Self {
        // The query of a URL elsewhere is often a signature.
        let elsewhere = || without_credentials(&outgoing.url);
        let (method, path) =
            (outgoing.method.as_str(), outgoing.path().map_or_else(elsewhere, str::to_owned));
        let fields = Fields::from([("method".into(), raw(method)), ("path".into(), raw(&path))]);
        Self {
            message: format!("{method} {} {what_happened}", shortened(path.as_bytes())),
            blame: Blame::Source,
            fields: fields.into(),
        }
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        self.with("status", raw(status.as_u16()))
    }

    pub(super) fn of_reply(
        outgoing: &Outgoing<'_>,
        reply: &Reply,
        missing: Option<&OAuthScope>,
    ) -> Self {
        let (details, codes) = details(reply);
        let status = reply.status.to_string().replace(" <unknown status code>", "");
        let sentences = [
            Some(format!("failed with {status}{details}.")),
            advice(outgoing, reply, &codes),
            missing.map(|scope| {
                format!("This connection lacks the scope {scope}. Connect again, and approve it.")
            }),
        ];
        let mut failure = Self::of_request(
            outgoing,
            &sentences.into_iter().flatten().collect::<Vec<_>>().join(" "),
        );
        for (name, value) in reply.fields() {
            failure.fields.entry(name).or_insert(value);
        }
        let body = &reply.body.bytes[..reply.body.bytes.len().min(MAX_BODY_BYTES)];
        let body =
            serde_json::from_slice(body).unwrap_or_else(|_| raw(String::from_utf8_lossy(body)));
        failure.fields.insert("body".into(), body);
        failure
    }

    pub fn into_fields(mut self) -> Box<RawValue> {
        self.fields.insert("message".into(), raw(self.message));
        raw(self.fields)
    }
}

/// The API's own words after a colon, and its error codes.
pub(super) fn details(reply: &Reply) -> (String, Vec<String>) {
    let (mut sentences, mut codes) = (Vec::new(), Vec::new());
    let mut unread: Vec<&str> =
        reply.envelope.get("errors").map(|errors| errors.get()).into_iter().collect();
    while let Some(list) = unread.pop() {
        for_each_item(list, |error| {
            if sentences.len() == MAX_ERRORS_READ {
                return;
            }
            let members = Members::of(error).unwrap_or_default();
            let mut sentence = members.text("message").unwrap_or_else(|| error.to_owned());
            if let Some(pointer) =
                members.object("source").and_then(|source| source.text("pointer"))
            {
                sentence += &format!(" at {pointer}");
            }
            if let Some(code) = members.text("code") {
                sentence += &format!(" (code {code})");
                codes.push(code);
            }
            sentences.push(sentence);
            unread.extend(members.get("error_chain"));
        });
    }
    if sentences.is_empty() && reply.encoding != Encoding::Bytes {
        sentences.push(
            String::from_utf8_lossy(
                &reply.body.bytes[..reply.body.bytes.len().min(MAX_BODY_BYTES)],
            )
            .into_owned(),
        );
    }
    match shortened(sentences.join("; ").as_bytes()).trim_end_matches('.') {
        "" => (String::new(), codes),
        details => (format!(": {details}"), codes),
    }
}

/// Whether the API refused the credential, as it does when a permission is missing.
pub(super) fn is_refusal(outgoing: &Outgoing<'_>, reply: &Reply) -> bool {
    matches!(reply.status.as_u16(), 401 | 403)
        || outgoing.source.is_cloudflare()
            && details(reply).1.iter().any(|code| cloudflare::is_refusal_code(code))
}

fn advice(outgoing: &Outgoing<'_>, reply: &Reply, codes: &[String]) -> Option<String> {
    let has_code = |test: fn(&str) -> bool| {
        outgoing.source.is_cloudflare() && codes.iter().any(|code| test(code))
    };
    let header = |name| reply.headers.get(name)?.to_str().ok();
    let status = reply.status.as_u16();
    if status == 429 {
        let wait = header(header::RETRY_AFTER)
            .map(|wait| format!(" Retry-After is {wait}."))
            .unwrap_or_default();
        return Some(format!("It could not be retried within this call's limits.{wait}"));
    }
    if reply.status.is_redirection() {
        return Some(
            "The redirect was not followed. Its target is in the error's `headers.location`."
                .into(),
        );
    }
    if status >= 500 && super::policy::is_write(outgoing) {
        return Some("The write may have happened even so: check before you repeat it.".into());
    }
    let operation = outgoing.operation();
    let has_no_route = matches!(status, 404 | 405) || has_code(cloudflare::is_unknown_route_code);
    if has_no_route && operation.is_none() {
        let nearest =
            outgoing.catalog.as_ref()?.nearest_route(outgoing.method.as_str(), outgoing.path()?)?;
        return Some(format!("The description has no such route. The nearest is {}", nearest.id()));
    }
    let permissions = operation.filter(|_| is_refusal(outgoing, reply))?.permissions();
    (!permissions.is_empty()).then(|| {
        format!("The token needs the permission {}, for this resource.", permissions.join(" or "))
    })
}
