//! A JSON value as a flat graph, in which equal strings and equal subtrees are stored once.
//!
//! A container is a run of 32-bit words: its length, then an array's items, or an object's keys
//! and then its values. A large object ends with its entries' positions in key order, for binary
//! search. Children precede their parent, so that no graph has a cycle, not even a damaged one.

mod builder;
mod compact;
mod edit;
mod file;
mod json;
mod value;

pub(crate) use builder::Builder;
pub use file::{FORMAT_VERSION, FormatError};
pub(crate) use file::{checksum, open, open_unverified, write};
pub use json::{must_escape, write_json_string};
pub use value::{Array, Graph, Kind, Object, Value};

/// Little-endian and unaligned, so that any byte buffer can be read in place.
type Word = [u8; 4];

/// Objects up to this size are scanned instead of searched.
const SMALL_OBJECT: usize = 16;

/// The index of a string in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringId(u32);

impl StringId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value in a graph: a 3-bit tag under a 29-bit payload. Equal values are equal nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(u32);

impl Node {
    const CONSTANT: u32 = 0;
    const INTEGER: u32 = 1;
    /// Any other number, kept as the text that JavaScript prints for it.
    const NUMBER: u32 = 2;
    const STRING: u32 = 3;
    const ARRAY: u32 = 4;
    const OBJECT: u32 = 5;

    pub(crate) const MAX_PAYLOAD: u32 = (1 << 29) - 1;
    pub(crate) const NULL: Self = Self::new(Self::CONSTANT, 0);
    pub(crate) const FALSE: Self = Self::new(Self::CONSTANT, 1);
    pub(crate) const TRUE: Self = Self::new(Self::CONSTANT, 2);

    const fn new(tag: u32, payload: u32) -> Self {
        assert!(payload <= Self::MAX_PAYLOAD);
        Self(payload << 3 | tag)
    }

    pub(crate) fn integer(value: u32) -> Self {
        Self::new(Self::INTEGER, value)
    }

    fn tag(self) -> u32 {
        self.0 & 7
    }

    fn payload(self) -> u32 {
        self.0 >> 3
    }

    pub fn is_container(self) -> bool {
        matches!(self.tag(), Self::ARRAY | Self::OBJECT)
    }
}

impl From<StringId> for Node {
    fn from(id: StringId) -> Self {
        Self::new(Self::STRING, id.0)
    }
}
