//! One method on one path.

use crate::describe::remark;
use crate::graph::Value;

/// The keys of a path item that hold an operation.
pub(crate) const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

#[derive(Clone, Copy)]
pub struct Operation<'a> {
    /// In lower case, as in the document.
    pub method: &'a str,
    /// A template, such as `/zones/{zone_id}`.
    pub path: &'a str,
    pub definition: Value<'a>,
}

impl<'a> Operation<'a> {
    /// Reads a `[method, path, definition]` row of a catalog's `operations`.
    pub(crate) fn from_row(row: Value<'a>) -> Option<Self> {
        let row = row.as_array()?;
        let (method, path) = (row.item(0).as_str()?, row.item(1).as_str()?);
        Some(Self { method, path, definition: row.item(2) })
    }

    /// Such as `GET /zones/{zone_id}`.
    pub fn id(&self) -> String {
        format!("{} {}", self.method.to_ascii_uppercase(), self.path)
    }

    /// The first paragraph of what it says of itself.
    pub(crate) fn lead(&self) -> &'a str {
        let texts = ["summary", "description", "operationId"].map(|key| self.definition.text(key));
        let text = texts.into_iter().map(str::trim).find(|text| !text.is_empty());
        text.and_then(|text| text.split("\n\n").next()).unwrap_or_default()
    }

    /// On one line, and cut at a sentence's end if there is one.
    pub fn summary(&self, max_bytes: usize) -> String {
        remark(self.lead(), max_bytes)
    }

    pub fn is_deprecated(&self) -> bool {
        self.definition.flag("deprecated")
    }

    /// Cloudflare's labels for the token permissions of which any one suffices.
    pub fn permissions(&self) -> Vec<&'a str> {
        self.definition.at("x-api-token-group").items().filter_map(Value::as_str).collect()
    }

    pub fn parameters(&self, location: &'a str) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let parameters = self.definition.at("parameters").items();
        parameters.filter(move |parameter| parameter.text("in") == location)
    }

    /// The first media type that the request body may have, preferring JSON, and its schema.
    pub fn body(&self) -> Option<(&'a str, Value<'a>)> {
        preferred_content(self.definition.at("requestBody"))
    }

    /// The same for a successful reply.
    pub fn success(&self) -> Option<(&'a str, Value<'a>)> {
        let responses = self.definition.at("responses");
        let mut successes =
            responses.entries().filter(|(status, _)| status.starts_with('2')).peekable();
        match successes.peek() {
            Some(_) => successes.find_map(|(_, response)| preferred_content(response)),
            None => preferred_content(responses.at("default")),
        }
    }
}

pub(crate) fn preferred_content<'a>(holder: Value<'a>) -> Option<(&'a str, Value<'a>)> {
    let content = holder.at("content").entries();
    let (media_type, media) =
        content.min_by_key(|(name, _)| (!name.contains("json"), name.contains("json-patch")))?;
    Some((media_type, media.at("schema")))
}
