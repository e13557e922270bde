//! Encoding a value as a query string or a form body, in the style that the description gives.

use codemode_catalog::graph::Value as Described;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// How a parameter's arrays and objects are spelt.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `a=1&a=2`, and `a[b]=1`.
    Brackets,
    /// `a=1&a=2`, and `a.b=1`, as Cloudflare has it.
    Dots,
    /// `a[0]=1&a[1]=2`, and `a[b]=1`.
    Deep,
    /// `a=1&a=2`, and `b=1`.
    Exploded,
    /// `a=1,2`, and `a=b,1`, with this in place of the comma.
    Joined(&'static str),
    Json,
}

impl Style {
    /// `rules` is a parameter, or a form field's `encoding`. `None` if it leaves the style open.
    pub fn described(rules: Described<'_>, schema: Described<'_>) -> Option<Self> {
        let explode = rules.get("explode").map(|_| rules.flag("explode"));
        Some(match (rules.text("style"), explode) {
            _ if rules.get("content").is_some() || rules.text("contentType").contains("json") => {
                Self::Json
            }
            ("deepObject", _) => Self::Deep,
            ("spaceDelimited", None | Some(false)) => Self::Joined("%20"),
            ("pipeDelimited", None | Some(false)) => Self::Joined("%7C"),
            ("tabDelimited", _) => Self::Joined("%09"),
            (_, Some(false)) => Self::Joined(","),
            ("form", _) | (_, Some(true)) => Self::Exploded,
            _ if schema.text("type") != "object" => return None,
            // With no style at all, a form's field holds an object as JSON.
            ("", None) if rules.get("in").is_none() => Self::Json,
            _ => Self::Exploded,
        })
    }
}

pub(super) enum EncodeError {
    NotAnObject,
    TooLong,
}

struct Encoder {
    text: String,
    /// A name is repeated for each of its items, so the text can be far longer than the value.
    budget: usize,
}

pub(super) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// `value` is an object, a list of pairs, or a string that is encoded already. Nulls are left out.
pub(super) fn encode(
    value: &Value,
    max_bytes: usize,
    style_of: impl Fn(&str) -> Style,
) -> Result<String, EncodeError> {
    let mut encoder = Encoder { text: String::new(), budget: max_bytes };
    let mut add = |name: &str, value: &Value| {
        let is_container = value.is_array() || value.is_object();
        encoder.add(name, value, if is_container { style_of(name) } else { Style::Brackets })
    };
    match value {
        Value::String(encoded) => return Ok(encoded.trim_start_matches('?').to_owned()),
        Value::Object(members) => members.iter().try_for_each(|(name, value)| add(name, value))?,
        Value::Array(entries) => {
            entries.iter().try_for_each(|entry| match entry.as_array().map(Vec::as_slice) {
                Some([Value::String(name), value]) => add(name, value),
                _ => Err(EncodeError::NotAnObject),
            })?
        }
        _ => return Err(EncodeError::NotAnObject),
    }
    Ok(encoder.text)
}

impl Encoder {
    fn spend(&mut self, bytes: usize) -> Result<(), EncodeError> {
        self.budget = self.budget.checked_sub(bytes).ok_or(EncodeError::TooLong)?;
        Ok(())
    }

    fn pair(&mut self, name: &str, escaped_value: &str) -> Result<(), EncodeError> {
        let parts =
            [if self.text.is_empty() { "" } else { "&" }, &escaped(name), "=", escaped_value];
        self.spend(parts.iter().map(|part| part.len()).sum())?;
        self.text.extend(parts);
        Ok(())
    }

    fn add(&mut self, name: &str, value: &Value, style: Style) -> Result<(), EncodeError> {
        let members: Vec<(Option<&str>, &Value)> = match value {
            Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (Some(key.as_str()), member)).collect()
            }
            _ => return scalar(value).map_or(Ok(()), |text| self.pair(name, &escaped(&text))),
        };
        let is_flat = members.iter().all(|(_, member)| !member.is_array() && !member.is_object());
        match style {
            Style::Json => return self.pair(name, &escaped(&value.to_string())),
            Style::Joined(separator) if is_flat && !members.is_empty() => {
                let present =
                    members.iter().filter_map(|&(key, member)| Some((key, scalar(member)?)));
                let words: Vec<_> = present
                    .flat_map(|(key, text)| key.map(escaped).into_iter().chain([escaped(&text)]))
                    .collect();
                return self.pair(name, &words.join(separator));
            }
            _ => {}
        }
        for (index, (key, member)) in members.into_iter().enumerate() {
            let inner = match (key, style) {
                (Some(key), Style::Dots) => format!("{name}.{key}"),
                (Some(key), Style::Exploded) => key.to_owned(),
                (Some(key), _) => format!("{name}[{key}]"),
                (None, _) if is_flat && style != Style::Deep => name.to_owned(),
                (None, _) => format!("{name}[{index}]"),
            };
            // Making a name is work even if nothing comes of it.
            self.spend(if scalar(member).is_none() { inner.len() } else { 0 })?;
            self.add(&inner, member, if style == Style::Dots { style } else { Style::Deep })?;
        }
        Ok(())
    }
}

pub(super) fn append(url: &mut Url, encoded: &str) {
    let parts: Vec<_> = [url.query().unwrap_or_default(), encoded]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
    let query = parts.join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
}

/// Sets one parameter, and leaves the spelling of the others alone.
pub(super) fn set(url: &mut Url, name: &str, value: &str) {
    let is_other =
        |part: &&str| url::form_urlencoded::parse(part.as_bytes()).all(|(key, _)| key != name);
    let others: Vec<_> = url.query().unwrap_or_default().split('&').filter(is_other).collect();
    let others = others.join("&");
    url.set_query(Some(&others));
    append(url, &format!("{}={}", escaped(name), escaped(value)));
}

pub(super) fn get(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_survives_the_round_trip() {
        let mut random = fastrand::Rng::with_seed(2);
        let characters: Vec<_> = "a &=+%#?[é🚀\n".chars().collect();
        let mut text = || {
            (0..random.usize(1..8))
                .map(|_| characters[random.usize(..characters.len())])
                .collect::<String>()
        };
        for _ in 0..2000 {
            let (name, value, cursor) = (text(), text(), text());
            let mut url = Url::parse("https://api.example.com/?cursor=old").unwrap();
            append(
                &mut url,
                &encode(&json!({ &name: value }), 1000, |_| Style::Brackets).ok().unwrap(),
            );
            set(&mut url, "cursor", &cursor);
            let pairs: Vec<_> = url.query_pairs().into_owned().collect();
            assert_eq!(pairs, [(name, value), ("cursor".into(), cursor)]);
        }
    }

    #[test]
    fn spells_each_style() {
        for (style, expected) in [
            (Style::Brackets, "a=1&a=2&o[k]=v"),
            (Style::Dots, "a=1&a=2&o.k=v"),
            (Style::Deep, "a[0]=1&a[1]=2&o[k]=v"),
            (Style::Exploded, "a=1&a=2&k=v"),
            (Style::Joined("%7C"), "a=1|2&o=k|v"),
            (Style::Json, r#"a=[1,2]&o={"k":"v"}"#),
        ] {
            let encoded =
                encode(&json!({ "a": [1, 2], "o": { "k": "v" } }), 1000, |_| style).ok().unwrap();
            assert_eq!(
                percent_encoding::percent_decode_str(&encoded).decode_utf8_lossy(),
                expected
            );
        }
    }
}
