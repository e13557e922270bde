//! JSON Pointers (RFC 6901) in URI fragments.

use percent_encoding::percent_decode_str;

use crate::graph::Value;

/// The keys along a reference into its own document. `None` for any other reference.
pub(crate) fn keys(reference: &str) -> Option<Vec<String>> {
    let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    let keys = pointer.strip_prefix('/')?.split('/');
    Some(keys.map(unescape).collect())
}

/// A container's child by key or index, and its position.
pub(crate) fn child<'a>(parent: Value<'a>, key: &str) -> Option<(usize, Value<'a>)> {
    if let Some(object) = parent.as_object() {
        let position = object.position(key.as_bytes())?;
        return Some((position, object.values().item(position)));
    }
    let array = parent.as_array()?;
    let position = key.parse().ok().filter(|&position| position < array.len())?;
    Some((position, array.item(position)))
}

pub(super) fn unescape(key: &str) -> String {
    key.replace("~1", "/").replace("~0", "~")
}

pub(super) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
