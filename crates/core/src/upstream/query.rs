//! Encoding a value as a query string or a form body.

use codemode_catalog::Operation;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn pair(name: &str, value: &str) -> String {
    format!("{}={}", utf8_percent_encode(name, RESERVED), utf8_percent_encode(value, RESERVED))
}

/// How a parameter's arrays and objects are spelt.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Joins an array's items. With none, the name is repeated.
    separator: Option<&'static str>,
    /// `a.b`, as Cloudflare has it, and not `a[b]`.
    dotted: bool,
}

impl Style {
    pub const BRACKETS: Self = Self { separator: None, dotted: false };

    pub fn of_parameter(operation: Option<Operation<'_>>, name: &str, dotted: bool) -> Self {
        let parameter = operation
            .and_then(|operation| operation.parameters("query").find(|p| p.text("name") == name));
        let style = parameter.map_or("", |parameter| parameter.text("style"));
        let explode = parameter
            .and_then(|parameter| parameter.get("explode").map(|_| parameter.flag("explode")));
        let separator = match (style, explode) {
            (_, Some(true)) => None,
            ("spaceDelimited", _) => Some(" "),
            ("pipeDelimited", _) => Some("|"),
            (_, Some(false)) => Some(","),
            _ => None,
        };
        Self { separator, dotted: dotted && style != "deepObject" }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

/// `value` is an object, a list of pairs, or a string that is encoded already. Nulls are left out.
pub(super) fn encode(value: &Value, style_of: impl Fn(&str) -> Style) -> Option<String> {
    let mut pairs = Vec::new();
    let mut add_member = |name: &str, value: &Value| {
        let style =
            if value.is_array() || value.is_object() { style_of(name) } else { Style::BRACKETS };
        add(&mut pairs, name, value, style);
    };
    match value {
        Value::String(encoded) => return Some(encoded.trim_start_matches('?').to_owned()),
        Value::Object(members) => members.iter().for_each(|(name, value)| add_member(name, value)),
        Value::Array(entries) => {
            for entry in entries {
                let [Value::String(name), value] = &entry.as_array()?[..] else { return None };
                add_member(name, value);
            }
        }
        _ => return None,
    }
    Some(pairs.join("&"))
}

fn add(pairs: &mut Vec<String>, name: &str, value: &Value, style: Style) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let name =
                    if style.dotted { format!("{name}.{key}") } else { format!("{name}[{key}]") };
                add(pairs, &name, member, style);
            }
        }
        Value::Array(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
            for (index, item) in items.iter().enumerate() {
                add(pairs, &format!("{name}[{index}]"), item, style);
            }
        }
        Value::Array(items) => {
            let items: Vec<_> = items.iter().filter_map(scalar).collect();
            match style.separator.filter(|_| !items.is_empty()) {
                Some(separator) => {
                    let items: Vec<_> = items
                        .iter()
                        .map(|item| utf8_percent_encode(item, RESERVED).to_string())
                        .collect();
                    pairs.push(pair(name, "") + &items.join(&separator.replace(' ', "%20")));
                }
                None => pairs.extend(items.iter().map(|item| pair(name, item))),
            }
        }
        _ => pairs.extend(scalar(value).map(|value| pair(name, &value))),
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
    let others = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|part| part.split('=').next() != Some(name));
    let others = others.collect::<Vec<_>>().join("&");
    url.set_query(Some(&others));
    append(url, &pair(name, value));
}

pub(super) fn get(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_the_round_trip() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut text = || {
            (0..random.usize(1..8))
                .map(|_| random.choice("a &=+%#?[é🚀\n".chars().collect::<Vec<_>>()).unwrap())
                .collect::<String>()
        };
        for _ in 0..2000 {
            let (name, value, cursor) = (text(), text(), text());
            let mut url = Url::parse("https://api.example.com/?cursor=old").unwrap();
            append(
                &mut url,
                &encode(&serde_json::json!({ &name: value }), |_| Style::BRACKETS).unwrap(),
            );
            set(&mut url, "cursor", &cursor);
            let pairs: Vec<_> = url.query_pairs().into_owned().collect();
            assert_eq!(pairs, [(name, value), ("cursor".into(), cursor)]);
        }
    }
}
