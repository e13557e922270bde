//! One method on one path, or one MCP tool.

use crate::graph::Value;
use crate::text::remark;

const JSON: &str = "application/json";
/// The keys of a path item that hold an operation.
pub(crate) const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// Whether a call's reply is a stream of items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streaming {
    Never,
    /// It is described with another media type too, and the request chooses.
    OnRequest,
    Always,
}

#[derive(Clone, Copy)]
pub struct Operation<'a> {
    /// In lower case, as in the document. Empty for a tool.
    pub method: &'a str,
    /// A template, such as `/zones/{zone_id}`, or a tool's own name.
    pub path: &'a str,
    pub definition: Value<'a>,
    /// What a program calls it by. No other in its catalog has the same.
    pub identifier: &'a str,
}

impl<'a> Operation<'a> {
    /// Reads a `[method, path, definition, identifier]` row of a catalog's `operations`.
    pub(crate) fn from_row(row: Value<'a>) -> Option<Self> {
        let row = row.as_array()?;
        let (method, path) = (row.item(0).as_str()?, row.item(1).as_str()?);
        Some(Self { method, path, definition: row.item(2), identifier: row.item(3).as_str()? })
    }

    /// With no identifier yet.
    pub(crate) fn of_tool(definition: Value<'a>) -> Self {
        Self { method: "", path: definition.text("name"), definition, identifier: "" }
    }

    pub fn is_tool(&self) -> bool {
        self.method.is_empty()
    }

    /// Whether it is a tool that says it only reads.
    pub fn claims_read_only(&self) -> bool {
        self.is_tool() && self.definition.at("annotations").flag("readOnlyHint")
    }

    /// A tool's `x-mcp-header`s: each one's name, and the path of its argument.
    pub fn mirrored_headers(&self) -> impl Iterator<Item = (&'a str, Vec<&'a str>)> + use<'a> {
        self.definition.at("headers").items().filter_map(|header| {
            let mut texts = header.items().filter_map(Value::as_str);
            Some((texts.next()?, texts.collect()))
        })
    }

    /// The names between braces in the path.
    pub fn placeholders(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
    }

    /// Such as `GET /zones/{zone_id}`, or a tool's own name.
    pub fn id(&self) -> String {
        match self.method {
            "" => self.path.to_owned(),
            method => format!("{} {}", method.to_ascii_uppercase(), self.path),
        }
    }

    /// The first paragraph of what it says of itself.
    pub(crate) fn lead(&self) -> &'a str {
        let texts =
            ["summary", "description", "title", "operationId"].map(|key| self.definition.text(key));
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
        if self.is_tool() {
            return Some((JSON, self.definition.at("inputSchema")));
        }
        preferred_content(self.definition.at("requestBody"))
    }

    /// The same for a successful reply.
    pub fn success(&self) -> Option<(&'a str, Value<'a>)> {
        if self.is_tool() {
            return Some((JSON, self.definition.at("outputSchema")));
        }
        self.successes().find_map(preferred_content)
    }

    /// The 2xx responses, or else the default one.
    pub(crate) fn successes(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let responses = self.definition.at("responses");
        let successes = move || responses.entries().filter(|(status, _)| status.starts_with('2'));
        let default = responses.get("default").filter(|_| successes().next().is_none());
        successes().map(|(_, response)| response).chain(default)
    }

    fn replies(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        self.successes().flat_map(|response| response.at("content").entries())
    }

    pub fn streaming(&self) -> Streaming {
        if self.is_tool() {
            let streams = ["streaming", "x-streaming"].iter().any(|key| self.definition.flag(key))
                || ["outputContentType", "output_content_type"]
                    .iter()
                    .any(|key| is_stream_type(self.definition.text(key)));
            return if streams { Streaming::Always } else { Streaming::Never };
        }
        let streams = || self.replies().map(|(media_type, _)| is_stream_type(media_type));
        match (streams().any(|streams| streams), streams().all(|streams| streams)) {
            (false, _) => Streaming::Never,
            (true, false) => Streaming::OnRequest,
            (true, true) => Streaming::Always,
        }
    }

    /// The schema of one item of its stream, where the description has one.
    pub(crate) fn event_schema(&self) -> Option<Value<'a>> {
        let (media_type, media) = self.replies().find(|(name, _)| is_stream_type(name))?;
        let schema = media.get("itemSchema").or(media.get("schema"))?;
        let schema = schema.get("items").unwrap_or(schema);
        // An item is an event's data, and some descriptions are of the whole event or the whole text.
        let fields = schema.at("properties");
        let is_event = media_type.starts_with("text/")
            && fields.entries().all(|(name, _)| matches!(name, "data" | "event" | "id" | "retry"));
        let data = fields.get("data").filter(|_| is_event);
        let schema = data.map_or(schema, |data| data.get("contentSchema").unwrap_or(data));
        Some(schema).filter(|schema| schema.text("type") != "string")
    }
}

/// Whether a media type is an event stream, or JSON with a value on each line.
pub fn is_stream_type(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let subtype = essence.split_once('/').unwrap_or_default().1;
    matches!(subtype.trim_start_matches("x-"), "event-stream" | "ndjson" | "jsonl" | "jsonlines")
}

pub(crate) fn preferred_content<'a>(holder: Value<'a>) -> Option<(&'a str, Value<'a>)> {
    let content = holder.at("content").entries();
    let (media_type, media) = content.min_by_key(|(name, _)| {
        (is_stream_type(name), !name.contains("json"), name.contains("json-patch"))
    })?;
    Some((media_type, media.at("schema")))
}
