//! Printing a value exactly as `JSON.stringify` would.

use super::{Graph, Kind, StringId, Value};

#[inline]
pub fn must_escape(byte: u8) -> bool {
    byte < 0x20 || byte == b'"' || byte == b'\\'
}

pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

impl Graph<'_> {
    #[inline]
    pub fn write_json_string(self, id: StringId, out: &mut Vec<u8>) {
        if self.needs_escaping(id) {
            return write_json_string(self.string(id), out);
        }
        let bytes = self.bytes(id);
        out.reserve(bytes.len() + 2);
        out.push(b'"');
        out.extend_from_slice(bytes);
        out.push(b'"');
    }
}

impl Value<'_> {
    /// Expands every shared subtree, so the text can be far larger than the graph.
    pub fn write_json(self, out: &mut Vec<u8>) {
        self.write_json_within(usize::MAX, out);
    }

    /// Gives up, with `None`, soon after `out` has passed `limit`.
    pub fn write_json_within(self, limit: usize, out: &mut Vec<u8>) -> Option<()> {
        match self.kind() {
            Kind::Null => out.extend_from_slice(b"null"),
            Kind::Bool(true) => out.extend_from_slice(b"true"),
            Kind::Bool(false) => out.extend_from_slice(b"false"),
            Kind::Integer(integer) => {
                serde_json::to_writer(&mut *out, &integer).expect("writing to memory cannot fail");
            }
            Kind::Number(text) => out.extend_from_slice(text.as_bytes()),
            Kind::String(id) => self.graph().write_json_string(id, out),
            Kind::Array(array) => {
                out.push(b'[');
                for (index, item) in array.iter().enumerate() {
                    if index > 0 {
                        out.push(b',');
                    }
                    item.write_json_within(limit, out)?;
                }
                out.push(b']');
            }
            Kind::Object(object) => {
                out.push(b'{');
                for (index, (key, value)) in object.iter().enumerate() {
                    if index > 0 {
                        out.push(b',');
                    }
                    self.graph().write_json_string(key, out);
                    out.push(b':');
                    value.write_json_within(limit, out)?;
                }
                out.push(b'}');
            }
        }
        (out.len() <= limit).then_some(())
    }

    pub fn to_json(self) -> String {
        let mut out = Vec::new();
        self.write_json(&mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}
