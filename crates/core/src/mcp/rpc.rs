//! JSON-RPC 2.0, with the HTTP status that goes with each error.

use http::{HeaderName, StatusCode, header};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::room::Busy;
use crate::web::{self, Fields, Response, WithHeader, raw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    Parse = -32700,
    InvalidRequest = -32600,
    UnknownMethod = -32601,
    InvalidParams = -32602,
    HeaderMismatch = -32020,
    UnsupportedVersion = -32022,
}

#[derive(Debug)]
pub(crate) struct RpcError {
    pub status: StatusCode,
    pub code: i32,
    message: String,
    data: Option<Box<Value>>,
    header: Option<Box<(HeaderName, String)>>,
}

impl RpcError {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code: code as i32, ..Self::http(StatusCode::BAD_REQUEST, message) }
    }

    /// A refusal that JSON-RPC has no code for. Its code is its HTTP status.
    pub fn http(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            code: status.as_u16().into(),
            message: message.into(),
            data: None,
            header: None,
        }
    }

    pub fn busy(busy: Busy) -> Self {
        Self::http(StatusCode::SERVICE_UNAVAILABLE, busy.to_string()).retry_after(5)
    }

    pub fn into_response(self) -> Response {
        Outcome { id: None, result: Err(self) }.into_response()
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    pub fn with_header(self, name: HeaderName, value: impl Into<String>) -> Self {
        Self { header: Some((name, value.into()).into()), ..self }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        self.with_header(header::RETRY_AFTER, seconds.to_string())
    }
}

pub(super) struct Request<'a> {
    pub id: Value,
    pub method: String,
    pub params: Params<'a>,
}

/// The members of `params` that any method here reads. They stay raw until one does, so that a
/// large message never becomes a tree.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params<'a> {
    #[serde(borrow, rename = "_meta")]
    pub meta: Option<&'a RawValue>,
    pub name: Option<String>,
    pub uri: Option<String>,
    #[serde(borrow)]
    pub arguments: Option<&'a RawValue>,
    pub protocol_version: Option<String>,
    pub cursor: Option<String>,
}

/// Keeps a `null` apart from a member that is absent.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present", alias = "error")]
    result: Option<&'a RawValue>,
}

/// Reads a JSON object. serde alone would also take an array as the fields in order.
pub(super) fn read_object<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, String> {
    if !json.get().starts_with('{') {
        return Err("it must be an object".into());
    }
    serde_json::from_str(json.get()).map_err(|error| {
        let message = error.to_string();
        message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
    })
}

impl<'a> Request<'a> {
    /// `None` for a notification or a client's response, which get no answer.
    pub fn read(json: &'a RawValue) -> Result<Option<Self>, Box<Outcome>> {
        let fail = |id, code, message: String| {
            Box::new(Outcome { id, result: Err(RpcError::new(code, message)) })
        };
        let envelope: Envelope = read_object(json).map_err(|cause| {
            fail(None, Code::InvalidRequest, format!("This is not a JSON-RPC message: {cause}."))
        })?;
        let id = envelope.id.filter(|id| !id.get().starts_with(['[', '{']));
        let id = id.and_then(|id| serde_json::from_str::<Value>(id.get()).ok());
        let id = id.filter(|id| id.is_string() || id.is_i64() || id.is_u64());
        let invalid = |message: &str| Err(fail(id.clone(), Code::InvalidRequest, message.into()));

        if envelope.jsonrpc.map(RawValue::get) != Some("\"2.0\"") {
            return invalid("`jsonrpc` must be \"2.0\".");
        }
        if envelope.method.is_none() && envelope.result.is_some() {
            return Ok(None);
        }
        let Some(method) =
            envelope.method.and_then(|method| serde_json::from_str(method.get()).ok())
        else {
            return invalid("`method` must be a string.");
        };
        if envelope.id.is_none() {
            return Ok(None);
        }
        let Some(id) = id.clone() else { return invalid("`id` must be a string or an integer.") };
        match envelope.params.map(read_object).transpose() {
            Ok(params) => Ok(Some(Self { id, method, params: params.unwrap_or_default() })),
            Err(cause) => {
                Err(fail(Some(id), Code::InvalidParams, format!("`params` is not valid: {cause}.")))
            }
        }
    }
}

pub(super) struct Outcome {
    /// `None` if it could not be read.
    pub id: Option<Value>,
    pub result: Result<Fields, RpcError>,
}

impl Outcome {
    pub fn into_json(self) -> Fields {
        let mut json = Fields::from([("jsonrpc".into(), raw("2.0"))]);
        // JSON-RPC wants null for an id that cannot be read. A refusal over HTTP has none at all.
        let is_unreadable = |error: &RpcError| {
            [Code::Parse, Code::InvalidRequest].iter().any(|&code| error.code == code as i32)
        };
        if let Some(id) =
            self.id.or(self.result.as_ref().is_err_and(is_unreadable).then_some(Value::Null))
        {
            json.insert("id".into(), raw(id));
        }
        match self.result {
            Ok(result) => json.insert("result".into(), raw(result)),
            Err(RpcError { code, message, data, .. }) => {
                let mut error = json!({ "code": code, "message": message });
                data.into_iter().for_each(|data| error["data"] = *data);
                json.insert("error".into(), raw(error))
            }
        };
        json
    }

    pub fn into_response(mut self) -> Response {
        let error = self.result.as_mut().err();
        let (status, header) =
            error.map_or((StatusCode::OK, None), |error| (error.status, error.header.take()));
        let response = web::json(status, &self.into_json());
        header.into_iter().fold(response, |response, header| response.with(header.0, header.1))
    }
}
