//! From an operation's input as JSON to the call that a program would make with it.
//!
//! In `body`, `{$base64, name?, type?}` stands for bytes, and `{$form: [[name, value], …]}` for `FormData`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use codemode_wire::{Body, MAX_HEADER_BYTES, Part};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

type Members<'a> = IndexMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "$base64")]
    content: String,
    name: Option<String>,
    #[serde(rename = "type")]
    media_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FormData<'a> {
    #[serde(borrow, rename = "$form")]
    entries: Vec<(String, &'a RawValue)>,
}

fn object<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Option<T> {
    json.get().starts_with('{').then(|| serde_json::from_str(json.get()).ok())?
}

impl File {
    fn decode(&self, into: &mut Vec<u8>) -> Result<(), String> {
        STANDARD
            .decode_vec(&self.content, into)
            .map_err(|error| format!("`$base64` is not valid: {error}"))
    }
}

/// Returns the options, and the body with its payload.
pub(super) fn split(input: &RawValue) -> Result<(Value, Option<Body>, Vec<u8>), String> {
    let mut members: Members = object(input).ok_or("the input must be an object")?;
    let body = members.shift_remove("body").filter(|body| body.get() != "null");
    if members.values().map(|json| json.get().len()).sum::<usize>() > MAX_HEADER_BYTES {
        return Err(format!("the input, apart from `body`, is over {MAX_HEADER_BYTES} bytes"));
    }
    let options = serde_json::to_value(members).map_err(|error| error.to_string())?;
    let (body, payload) = body.map(encode).transpose()?.unzip();
    Ok((options, body, payload.unwrap_or_default()))
}

fn encode(body: &RawValue) -> Result<(Body, Vec<u8>), String> {
    if let Ok(text) = serde_json::from_str::<String>(body.get()) {
        return Ok((Body::Text {}, text.into()));
    }
    if let Some(file) = object::<File>(body) {
        let mut bytes = Vec::new();
        return file
            .decode(&mut bytes)
            .map(|()| (Body::Bytes { media_type: file.media_type }, bytes));
    }
    if let Some(FormData { entries }) = object(body) {
        return form(&Members::new(), entries);
    }
    let mut fields: Members =
        body.get().contains("\"$base64\"").then(|| object(body)).flatten().unwrap_or_default();
    let mut files = Vec::new();
    fields.retain(|name, json| {
        let items: Vec<&RawValue> =
            serde_json::from_str(json.get()).unwrap_or_else(|_| vec![*json]);
        let has_files = items.iter().any(|item| object::<File>(item).is_some());
        files.extend(items.into_iter().filter(|_| has_files).map(|item| (name.clone(), item)));
        !has_files
    });
    if files.is_empty() { Ok((Body::Value {}, body.get().into())) } else { form(&fields, files) }
}

fn form(
    fields: &Members<'_>,
    entries: Vec<(String, &RawValue)>,
) -> Result<(Body, Vec<u8>), String> {
    let mut payload = serde_json::to_vec(fields).expect("it is JSON");
    let (fields_bytes, mut parts) = (payload.len(), Vec::new());
    for (name, json) in entries {
        let start = payload.len();
        let (filename, media_type) = match object::<File>(json) {
            Some(file) => file
                .decode(&mut payload)
                .map(|()| (file.name.or(Some(name.clone())), file.media_type))?,
            None => {
                let text: String = serde_json::from_str(json.get())
                    .map_err(|_| format!("the form's {name:?} must be text or bytes"))?;
                payload.extend_from_slice(text.as_bytes());
                (None, None)
            }
        };
        parts.push(Part { name, filename, media_type, length: payload.len() - start });
    }
    Ok((Body::Form { fields_bytes, parts }, payload))
}
