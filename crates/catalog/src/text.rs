//! Putting a description's own words into TypeScript so that they stay text.

use std::borrow::Cow;

/// A double-quoted literal.
pub(crate) fn quoted(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    // Some parsers still take these two for the end of a line.
    if text.is_ascii() {
        json
    } else {
        json.replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
    }
}

fn is_identifier_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

pub(crate) fn property_key(name: &str) -> Cow<'_, str> {
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if starts_well && name.chars().all(is_identifier_character) {
        name.into()
    } else {
        quoted(name).into()
    }
}

/// `A Record` and `a_record` are both `ARecord`.
pub(crate) fn type_name(words: &str) -> String {
    let mut name = String::new();
    for word in words.split(|character: char| !character.is_ascii_alphanumeric()) {
        let (first, rest) = word.split_at(word.len().min(1));
        name.extend([&first.to_ascii_uppercase(), rest]);
    }
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("T{name}")
    }
}

/// A `/** */` comment on one line, or the empty string if there is nothing to say.
pub(crate) fn documentation(text: &str, max_bytes: usize, is_deprecated: bool) -> String {
    let mut line = remark(text, max_bytes);
    if line.contains(['*', '@']) {
        // The second would be an order to the compiler.
        line = line.replace("*/", "* /").replace("@ts-", "@ ts-");
    }
    match (&*line, is_deprecated) {
        ("", false) => line,
        (_, false) => format!("/** {line} */"),
        (_, true) => format!("/** {line} @deprecated */"),
    }
}

/// One line for a `//` comment: as many whole sentences as fit, or else a cut one.
pub(crate) fn remark(text: &str, max_bytes: usize) -> String {
    let mut line = String::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty())
    {
        if line.len() + word.len() > max_bytes {
            return match line.rfind(". ") {
                Some(end) => line[..=end].to_owned(),
                // Some scripts have no spaces.
                None if line.is_empty() => {
                    format!("{}…", &word[..word.floor_char_boundary(max_bytes)])
                }
                None => format!("{}…", line.trim_end()),
            };
        }
        line.extend([word, " "]);
    }
    line.trim_end().to_owned()
}
