//! A tool's result as a plain value: `structuredContent`, else its text, parsed if it is JSON, else its blocks.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::mcp::NOTES_MARK;
use crate::upstream::json::Members;

const MAX_MESSAGE_BYTES: usize = 4000;
const MAX_DETAIL_BYTES: usize = 64 * 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
    text: Option<String>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<&'a RawValue>,
}

pub(in crate::upstream) struct Unwrapped<'a> {
    /// As JSON.
    pub value: Cow<'a, str>,
    /// What the tool said, if it failed.
    pub error: Option<String>,
    /// The logs and writes that another Worker of this kind has beside its value.
    pub notes: Option<String>,
    result: ToolResult<'a>,
}

fn start_of(mut text: String) -> String {
    if text.len() > MAX_MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        text.push('…');
    }
    text
}

/// Whether it is JSON, and no number that would lose its form, as the version `1.10` would.
fn parses_whole(text: &str) -> bool {
    let text = text.trim();
    let is_fraction = text.contains(['.', 'e', 'E']);
    let changes = text.parse::<f64>().is_ok_and(|number| is_fraction && number.to_string() != text);
    !changes && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub(in crate::upstream) fn unwrap(json: &[u8]) -> Result<Unwrapped<'_>, String> {
    let invalid = |error| format!("the server's result is not a tool's: {error}.");
    let result: ToolResult = serde_json::from_slice(json).map_err(invalid)?;
    let content = result.content.map_or("[]", RawValue::get);
    let blocks: Vec<&RawValue> = serde_json::from_str(content).map_err(invalid)?;
    let (mut texts, mut notes, mut kept) = (Vec::new(), None, Vec::new());
    for json in blocks {
        let block: Block = serde_json::from_str(json.get()).map_err(invalid)?;
        if block.meta.and_then(|meta| Members::of(meta.get())?.flag(NOTES_MARK)) == Some(true) {
            notes = block.text.map(start_of);
        } else {
            texts.extend(block.text.filter(|_| block.kind == "text"));
            kept.push(json.get());
        }
    }
    let (is_text, text) = (!texts.is_empty() && texts.len() == kept.len(), texts.join("\n"));
    let error = (result.is_error == Some(true)).then(|| match result.structured_content {
        _ if !text.is_empty() => start_of(text.clone()),
        Some(structured) => start_of(structured.get().into()),
        None => "it gave no reason.".into(),
    });
    let value = match result.structured_content {
        Some(structured) => structured.get().into(),
        None if !is_text => format!("[{}]", kept.join(",")).into(),
        None if parses_whole(&text) => text.into(),
        // Python's SDK gives a list as one block for each item.
        None if texts.iter().all(|text| text.starts_with(['{', '[']) && parses_whole(text)) => {
            format!("[{}]", texts.join(",")).into()
        }
        None => serde_json::to_string(&text).expect("it is a string").into(),
    };
    Ok(Unwrapped { value, error, notes, result })
}

impl Unwrapped<'_> {
    /// The fields of the error that a failed tool throws.
    pub fn details(&self) -> impl Iterator<Item = (&'static str, Box<RawValue>)> {
        let all = [
            ("content", self.result.content),
            ("structuredContent", self.result.structured_content),
        ];
        all.into_iter().filter_map(|(name, json)| {
            Some((name, json.filter(|json| json.get().len() <= MAX_DETAIL_BYTES)?.to_owned()))
        })
    }
}
