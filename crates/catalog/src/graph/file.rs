//! A graph as bytes: six header words, then the string ends, the containers' words and the text.

use super::{Graph, Node, Value};

/// Part of every KV key, so that a release never reads another format's bytes.
pub const FORMAT_VERSION: u32 = 1;

const MAGIC: u32 = u32::from_le_bytes(*b"CMCT");
/// The checksum is the third word, and covers all that follows it.
const CHECKED_FROM: usize = 12;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("it is not a compiled catalog")]
    NotACatalog,
    #[error("it has format version {0}, and this release reads version {FORMAT_VERSION}")]
    OtherVersion(u32),
    #[error("it is damaged or cut short")]
    Damaged,
}

pub(crate) fn write(root: Value<'_>) -> Vec<u8> {
    let Graph { string_ends, words, text } = root.graph();
    let header =
        [MAGIC, FORMAT_VERSION, 0, root.node().0, string_ends.len() as u32, words.len() as u32];
    let header = header.map(u32::to_le_bytes);
    let mut bytes =
        [header.as_flattened(), string_ends.as_flattened(), words.as_flattened(), text].concat();
    let checksum = crc32fast::hash(&bytes[CHECKED_FROM..]);
    bytes[CHECKED_FROM - 4..CHECKED_FROM].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

pub(crate) fn open(bytes: &[u8]) -> Result<Value<'_>, FormatError> {
    let root = open_unverified(bytes)?;
    let intact = checksum(bytes) == crc32fast::hash(&bytes[CHECKED_FROM..]);
    if intact { Ok(root) } else { Err(FormatError::Damaged) }
}

/// The stored one, of bytes that have been opened.
pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[CHECKED_FROM / 4 - 1])
}

/// Takes constant time, as it skips the checksum.
pub(crate) fn open_unverified(bytes: &[u8]) -> Result<Value<'_>, FormatError> {
    let (header, body) = bytes.as_chunks().0.split_first_chunk().ok_or(FormatError::NotACatalog)?;
    let [magic, version, _, root, string_count, word_count] = header.map(u32::from_le_bytes);
    if magic != MAGIC {
        return Err(FormatError::NotACatalog);
    }
    if version != FORMAT_VERSION {
        return Err(FormatError::OtherVersion(version));
    }
    let (string_ends, rest) =
        body.split_at_checked(string_count as usize).ok_or(FormatError::Damaged)?;
    let words = rest.get(..word_count as usize).ok_or(FormatError::Damaged)?;
    let text = &bytes[4 * (header.len() + string_ends.len() + words.len())..];
    Ok(Graph { string_ends, words, text }.value(Node(root)))
}
