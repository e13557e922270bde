//! The messages between the sandbox and its host.
//!
//! Each is a JSON header with a payload of raw bytes beside it. The host runs a program in steps:
//! it delivers one [`Event`], and until that step ends the engine sends [`Message`]s, each of which
//! gets an [`Answer`] at once. The host trusts nothing that the engine sends.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Search,
    Execute,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    /// The payload is the program. `apis` are the OpenAPI sources, and `servers` those with tools.
    Start {
        tool: Tool,
        apis: Vec<String>,
        servers: Vec<String>,
        output_characters: usize,
        memory_bytes: usize,
    },
    /// The delay in the last [`Message::Idle`] has passed.
    Timer {},
    /// A [`Call`] resolves to `fields` with the payload as `result`, or else to the payload alone.
    Resolve { id: u32, fields: Option<Box<RawValue>>, payload: Encoding, is_stream: bool },
    /// A [`Call`] throws an error with these fields.
    Reject { id: u32, fields: Box<RawValue> },
}

/// How a payload becomes a JavaScript value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Null,
    Json,
    Text,
    Bytes,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    /// Asks for a source's compiled catalog.
    Catalog {
        source: String,
    },
    Search {
        words: String,
        options: Value,
    },
    Describe {
        id: String,
        options: Value,
    },
    /// Asks which of the sources with tools, or whether one of them, can be read.
    Servers {
        source: Option<String>,
    },
    /// Asks which source and identifier a flat name is made of, if any.
    Member {
        name: String,
    },
    /// The payload is an image or a sound in the result, as base64.
    Media {
        mime_type: String,
    },
    AccountId {},
    /// The payload is the request's body.
    Call(Call),
    /// The payload is one entry of the console.
    Log {},
    /// The payload is something that the agent should know about the result.
    Notice {},
    /// The payload is the printed value or error.
    Settled {
        outcome: Outcome,
    },
    /// Ends a step, with the milliseconds until the next timer if there is one.
    Idle {
        timer_ms: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Value,
    /// It returned `undefined`, as a script does that leaves its work running.
    Nothing,
    Error,
}

/// A call to a source.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub id: u32,
    pub source: String,
    pub function: CallFunction,
    /// As the program gave them, apart from the body.
    pub options: Value,
    pub body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallFunction {
    Request,
    Paginate,
    /// An operation by its identifier. Or a tool, whose arguments are the payload.
    Member(String),
}

/// What the program gave as a body.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Body {
    /// A value, as JSON.
    Value {},
    Text {},
    /// Bytes, with the media type that they carried, as a `Blob` does.
    Bytes {
        media_type: Option<String>,
    },
    /// `FormData`, or an object with files in it: its other fields as a JSON object of
    /// `fields_bytes`, then the content of each part.
    Form {
        fields_bytes: usize,
        parts: Vec<Part>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub name: String,
    pub filename: Option<String>,
    pub media_type: Option<String>,
    pub length: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Value(Encoding),
    /// The function that the program called throws this.
    Error(String),
}

/// All of a message but its payload: a path, a query and headers at the most.
pub const MAX_HEADER_BYTES: usize = 128 * 1024;

/// The limit of QuickJS's own stack check, which the error for it names.
pub const STACK_BYTES: usize = 256 * 1024;
