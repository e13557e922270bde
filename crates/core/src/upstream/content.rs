//! Choosing a request body's media type, and encoding the body as that.

use codemode_catalog::graph::Value as Described;
use codemode_wire::{Body, Part};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::json::{Members, for_each_item};
use super::query::{self, EncodeError, Style};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
/// A form's value is parsed into a tree, which takes many times its size.
const MAX_FORM_JSON_BYTES: usize = 512 * 1024;

pub(super) struct Content<'a> {
    /// What the program said, if anything.
    pub media_type: Option<String>,
    /// The operation's `requestBody.content`.
    pub described: Option<Described<'a>>,
    pub max_bytes: usize,
}

fn is_lines(media_type: &str) -> bool {
    media_type.contains("ndjson") || media_type.contains("jsonl")
}

impl<'a> Content<'a> {
    /// Returns the media type and the bytes to send.
    pub fn encode(&self, body: Body, bytes: Vec<u8>) -> Result<(String, Vec<u8>), String> {
        let given = self.media_type.clone();
        let (media_type, bytes) = match body {
            Body::Value {} => {
                let json = str::from_utf8(&bytes).unwrap_or_default();
                let media_type = given.unwrap_or_else(|| self.type_for_value(json));
                self.encode_value(&media_type, json)?.unwrap_or((media_type, bytes))
            }
            Body::Form { fields_bytes, parts } => {
                if given.is_some_and(|given| !given.to_lowercase().starts_with(MULTIPART)) {
                    return Err("a `body` with files in it, or FormData, is sent as multipart/form-data. Leave the content type out".into());
                }
                let (fields, contents) =
                    bytes.split_at_checked(fields_bytes).ok_or("the form is cut short")?;
                self.multipart(str::from_utf8(fields).unwrap_or_default(), &parts, contents)?
            }
            Body::Bytes { media_type } => {
                let media_type = given.or(media_type).or_else(|| self.only_type());
                (media_type.unwrap_or_else(|| "application/octet-stream".into()), bytes)
            }
            Body::Text {} => {
                // Most likely the result of `JSON.stringify`.
                let is_json = matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..])
                    && serde_json::from_slice::<IgnoredAny>(&bytes).is_ok();
                let described = self
                    .only_type()
                    .filter(|only| is_json || is_lines(only) || !only.contains("json"));
                let default =
                    if is_json { "application/json" } else { "text/plain; charset=utf-8" };
                (given.or(described).unwrap_or_else(|| default.into()), bytes)
            }
        };
        if bytes.len() > self.max_bytes { Err(self.too_long()) } else { Ok((media_type, bytes)) }
    }

    fn too_long(&self) -> String {
        format!(
            "encoded, the body is over the request size limit of {} bytes (`request_bytes`)",
            self.max_bytes
        )
    }

    fn types(&self) -> impl Iterator<Item = (&'a str, Described<'a>)> + use<'a> {
        self.described
            .into_iter()
            .flat_map(Described::entries)
            .filter(|(media_type, _)| !media_type.contains('*'))
    }

    fn media(&self, wanted: &str) -> Option<Described<'a>> {
        self.types().find(|(media_type, _)| media_type.starts_with(wanted)).map(|(_, media)| media)
    }

    /// The one type that the description has for a body that is sent as it is.
    fn only_type(&self) -> Option<String> {
        let mut types = self
            .types()
            .map(|(media_type, _)| media_type)
            .filter(|media_type| !media_type.starts_with("multipart/"));
        types.next().filter(|_| types.next().is_none()).map(str::to_owned)
    }

    fn type_for_value(&self, json: &str) -> String {
        let is_list = json.starts_with('[');
        let suitability = |&(media_type, media): &(&str, Described<'_>)| match media_type {
            _ if is_lines(media_type) => Some(3),
            // A list is a JSON Patch, and an object is not.
            _ if media_type.contains("json") => Some(
                usize::from(media_type.contains("json-patch") != is_list)
                    + usize::from(media_type != "application/json"),
            ),
            _ if media_type.starts_with(FORM) => Some(4),
            // Where raw bytes are an alternative, only the form's own fields mean the form.
            _ if media_type.starts_with(MULTIPART) => {
                let fields = media.at("schema").at("properties");
                let is_form = || {
                    Members::of(json).is_some_and(|given| {
                        !given.0.is_empty()
                            && given.0.iter().all(|(name, _)| fields.get(name).is_some())
                    })
                };
                (self.only_type().is_none() || is_form()).then_some(5)
            }
            _ => None,
        };
        let best = self
            .types()
            .filter_map(|described| Some((suitability(&described)?, described.0)))
            .min_by_key(|(rank, _)| *rank);
        best.map_or("application/json", |(_, media_type)| media_type).to_owned()
    }

    /// `None` if the JSON goes as it is.
    fn encode_value(
        &self,
        media_type: &str,
        json: &str,
    ) -> Result<Option<(String, Vec<u8>)>, String> {
        let kind = media_type.to_lowercase();
        let text = if is_lines(&kind) {
            let mut lines = String::new();
            if for_each_item(json, |item| lines.extend([item, "\n"])) {
                lines
            } else {
                format!("{json}\n")
            }
        } else if kind.starts_with(FORM) {
            let media = self.media(FORM);
            let style_of = |name: &str| {
                let described = media.and_then(|media| {
                    Style::described(
                        media.at("encoding").at(name),
                        media.at("schema").at("properties").at(name),
                    )
                });
                described.unwrap_or(Style::Brackets)
            };
            query::encode(&parse_form(json)?, self.max_bytes, style_of).map_err(
                |error| match error {
                    EncodeError::NotAnObject => "a form's `body` must be an object".into(),
                    EncodeError::TooLong => self.too_long(),
                },
            )?
        } else if kind.starts_with(MULTIPART) {
            return self.multipart(json, &[], &[]).map(Some);
        } else if kind.contains("json") || kind.contains("yaml") || !json.starts_with(['{', '[']) {
            return Ok(None);
        } else {
            return Err(format!(
                "`body` is an object, which cannot be sent as {media_type}. Pass a string or bytes"
            ));
        };
        Ok(Some((media_type.to_owned(), text.into_bytes())))
    }

    /// `fields` is a JSON object, and `contents` has the bytes of each of `parts` in turn.
    fn multipart(
        &self,
        fields: &str,
        parts: &[Part],
        mut contents: &[u8],
    ) -> Result<(String, Vec<u8>), String> {
        let mut boundary = [0; 16];
        getrandom::getrandom(&mut boundary).map_err(|error| error.to_string())?;
        let boundary = format!("codemode-{:032x}", u128::from_le_bytes(boundary));
        let media = self.media(MULTIPART);
        let mut out = Vec::with_capacity(fields.len() + contents.len() + 200 * (parts.len() + 4));
        let mut write = |name: &str,
                         filename: Option<&str>,
                         media_type: Option<&str>,
                         content: &[u8]| {
            let quoted =
                |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
            let described = media
                .map(|media| media.at("encoding").at(name).text("contentType"))
                .filter(|text| !text.is_empty() && !text.contains([',', '*']));
            let media_type = described
                .filter(|text| filename.is_none() && text.contains("json"))
                .or(media_type)
                .or(described)
                .or(filename.map(|_| "application/octet-stream"));
            let filename = filename
                .map(|filename| format!("; filename=\"{}\"", quoted(filename)))
                .unwrap_or_default();
            let media_type = media_type
                .map(|text| format!("\r\nContent-Type: {}", text.replace(['\r', '\n'], " ")))
                .unwrap_or_default();
            out.extend(format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{filename}{media_type}\r\n\r\n", quoted(name)).bytes());
            out.extend_from_slice(content);
            out.extend_from_slice(b"\r\n");
            if out.len() > self.max_bytes { Err(self.too_long()) } else { Ok(()) }
        };

        let fields = Members::of(fields)
            .ok_or("a form's `body` must be an object, of at most 200 fields")?;
        for (name, json) in &fields.0 {
            let is_file = media.is_some_and(|media| {
                media.at("schema").at("properties").at(name).text("format") == "binary"
            });
            let mut written = Ok(());
            let mut write_value = |json: &str| {
                let text: Option<String> = serde_json::from_str(json).ok();
                let media_type = json.starts_with(['{', '[']).then_some("application/json");
                if written.is_ok() && json != "null" {
                    written = write(
                        name,
                        is_file.then_some(name),
                        media_type,
                        text.as_deref().unwrap_or(json).as_bytes(),
                    );
                }
            };
            // A list of plain values repeats its name, and anything deeper goes whole, as JSON.
            let mut is_flat = true;
            if for_each_item(json.get(), |item| is_flat &= !item.starts_with(['{', '['])) && is_flat
            {
                for_each_item(json.get(), write_value);
            } else {
                write_value(json.get());
            }
            written?;
        }
        for Part { name, filename, media_type, length } in parts {
            let content = contents.split_off(..*length).ok_or("the form is cut short")?;
            write(name, filename.as_deref(), media_type.as_deref(), content)?;
        }
        out.extend(format!("--{boundary}--\r\n").bytes());
        Ok((format!("{MULTIPART}; boundary={boundary}"), out))
    }
}

fn parse_form(json: &str) -> Result<Value, String> {
    if json.len() > MAX_FORM_JSON_BYTES {
        return Err(format!(
            "a form that is given as an object is at most {MAX_FORM_JSON_BYTES} bytes. Use URLSearchParams"
        ));
    }
    let form: Value =
        serde_json::from_str(json).map_err(|error| format!("the form cannot be read: {error}"))?;
    let mut unvisited = vec![&form];
    while let Some(value) = unvisited.pop() {
        match value {
            Value::Array(items) => unvisited.extend(items),
            Value::Object(members) => unvisited.extend(members.values()),
            Value::Number(number)
                if number.is_f64()
                    && number.as_f64().is_some_and(|number| number.abs() >= 2f64.powi(63)) =>
            {
                return Err(
                    "a number in the form is too large to send exactly. Pass it as a string".into(),
                );
            }
            _ => {}
        }
    }
    Ok(form)
}
