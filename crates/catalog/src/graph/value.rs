//! Reading a graph in place. Nothing here panics: what is out of range reads as null or empty.

use super::{Node, SMALL_OBJECT, StringId, Word};

#[derive(Clone, Copy)]
pub struct Graph<'a> {
    /// Where each string ends in `text`, over one bit that is set if JSON must escape it.
    pub(super) string_ends: &'a [Word],
    pub(super) words: &'a [Word],
    pub(super) text: &'a [u8],
}

fn word(words: &[Word], index: usize) -> u32 {
    words.get(index).map_or(0, |word| u32::from_le_bytes(*word))
}

impl<'a> Graph<'a> {
    pub fn value(self, node: Node) -> Value<'a> {
        Value { graph: self, node }
    }

    pub fn is_same(self, other: Self) -> bool {
        std::ptr::eq(self.words, other.words)
    }

    pub fn string_count(self) -> usize {
        self.string_ends.len()
    }

    pub fn bytes(self, id: StringId) -> &'a [u8] {
        let start = word(self.string_ends, id.index().wrapping_sub(1)) >> 1;
        let end = word(self.string_ends, id.index()) >> 1;
        self.text.get(start as usize..end as usize).unwrap_or_default()
    }

    pub fn string(self, id: StringId) -> &'a str {
        str::from_utf8(self.bytes(id)).unwrap_or_default()
    }

    pub(super) fn needs_escaping(self, id: StringId) -> bool {
        word(self.string_ends, id.index()) & 1 == 1
    }

    /// The `column`th run of words after the length word of the container at `offset`.
    fn column(self, offset: u32, column: usize) -> &'a [Word] {
        let length = (word(self.words, offset as usize) & Node::MAX_PAYLOAD) as usize;
        let start = offset as usize + 1 + column * length;
        self.words.get(start..start + length).unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    graph: Graph<'a>,
    node: Node,
}

pub enum Kind<'a> {
    Null,
    Bool(bool),
    Integer(u32),
    /// A number as JavaScript prints it.
    Number(&'a str),
    String(StringId),
    Array(Array<'a>),
    Object(Object<'a>),
}

impl<'a> Value<'a> {
    pub fn node(self) -> Node {
        self.node
    }

    pub fn graph(self) -> Graph<'a> {
        self.graph
    }

    #[inline]
    pub fn kind(self) -> Kind<'a> {
        let (graph, payload) = (self.graph, self.node.payload());
        let values =
            |column| Array { graph, offset: payload, items: graph.column(payload, column) };
        match self.node.tag() {
            Node::INTEGER => Kind::Integer(payload),
            Node::NUMBER => Kind::Number(graph.string(StringId(payload))),
            Node::STRING => Kind::String(StringId(payload)),
            Node::ARRAY => Kind::Array(values(0)),
            Node::OBJECT => {
                Kind::Object(Object { keys: graph.column(payload, 0), values: values(1) })
            }
            _ if self.node == Node::NULL => Kind::Null,
            _ => Kind::Bool(self.node == Node::TRUE),
        }
    }

    pub fn as_object(self) -> Option<Object<'a>> {
        if let Kind::Object(object) = self.kind() { Some(object) } else { None }
    }

    pub fn as_array(self) -> Option<Array<'a>> {
        if let Kind::Array(array) = self.kind() { Some(array) } else { None }
    }

    pub fn as_str(self) -> Option<&'a str> {
        if let Kind::String(id) = self.kind() { Some(self.graph.string(id)) } else { None }
    }

    pub fn as_integer(self) -> Option<u32> {
        if let Kind::Integer(integer) = self.kind() { Some(integer) } else { None }
    }

    pub fn is_number(self) -> bool {
        matches!(self.node.tag(), Node::INTEGER | Node::NUMBER)
    }

    pub fn is_null(self) -> bool {
        self.node == Node::NULL
    }

    /// An object's member. Null if there is none, so that look-ups chain.
    pub fn at(self, key: &str) -> Value<'a> {
        self.get(key).unwrap_or(self.graph.value(Node::NULL))
    }

    pub fn get(self, key: &str) -> Option<Value<'a>> {
        let object = self.as_object()?;
        object.position(key.as_bytes()).map(|index| object.values.item(index))
    }

    /// As `get`, with a key that lives as long as the graph.
    pub fn entry(self, key: &str) -> Option<(&'a str, Value<'a>)> {
        let object = self.as_object()?;
        let index = object.position(key.as_bytes())?;
        Some((self.graph.string(object.key(index)), object.values.item(index)))
    }

    /// An object's string member, or the empty string.
    pub fn text(self, key: &str) -> &'a str {
        self.at(key).as_str().unwrap_or_default()
    }

    /// Whether an object's member is `true`.
    pub fn flag(self, key: &str) -> bool {
        self.at(key).node == Node::TRUE
    }

    /// An array's items, or nothing.
    pub fn items(self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.as_array().into_iter().flat_map(Array::iter)
    }

    /// An array's items or an object's values.
    pub fn children(self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let children = self.as_array().or_else(|| self.as_object().map(Object::values));
        children.into_iter().flat_map(Array::iter)
    }

    /// An object's entries, or nothing.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let entries = self.as_object().into_iter().flat_map(Object::iter);
        entries.map(move |(key, value)| (self.graph.string(key), value))
    }
}

#[derive(Clone, Copy)]
pub struct Array<'a> {
    graph: Graph<'a>,
    offset: u32,
    items: &'a [Word],
}

impl<'a> Array<'a> {
    pub fn len(self) -> usize {
        self.items.len()
    }

    pub fn is_empty(self) -> bool {
        self.items.is_empty()
    }

    #[inline]
    pub fn item(self, index: usize) -> Value<'a> {
        let node = Node(word(self.items, index));
        let could_loop = node.is_container() && node.payload() >= self.offset;
        self.graph.value(if could_loop { Node::NULL } else { node })
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> + use<'a> {
        (0..self.len()).map(move |index| self.item(index))
    }
}

/// Its entries are in the order in which JavaScript would list them.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    keys: &'a [Word],
    values: Array<'a>,
}

impl<'a> Object<'a> {
    pub fn len(self) -> usize {
        self.values.len()
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    pub fn key(self, index: usize) -> StringId {
        StringId(word(self.keys, index))
    }

    pub fn values(self) -> Array<'a> {
        self.values
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = (StringId, Value<'a>)> + use<'a> {
        (0..self.len()).map(move |index| (self.key(index), self.values.item(index)))
    }

    pub fn position(self, key: &[u8]) -> Option<usize> {
        let graph = self.values.graph;
        let key_at = |index| graph.bytes(self.key(index));
        if self.len() <= SMALL_OBJECT {
            return (0..self.len()).find(|&index| key_at(index) == key);
        }
        let sorted = graph.column(self.values.offset, 2);
        let position = |word: &Word| u32::from_le_bytes(*word) as usize;
        let found = sorted.binary_search_by(|word| key_at(position(word)).cmp(key)).ok()?;
        Some(position(&sorted[found])).filter(|&index| index < self.len())
    }
}
