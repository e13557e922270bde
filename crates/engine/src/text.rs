//! JavaScript's strings as Rust's.

use rquickjs::{CString, Result};

/// Each lone surrogate becomes one U+FFFD, as on the web. A lossy decoder would make it three.
pub(crate) fn well_formed(string: &rquickjs::String<'_>) -> Result<String> {
    let encoded = CString::from_string(string.clone())?;
    let mut text = String::with_capacity(encoded.as_bytes().len());
    for chunk in encoded.as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        // The first of a surrogate's three bytes.
        if chunk.invalid() == [0xed] {
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
    Ok(text)
}
