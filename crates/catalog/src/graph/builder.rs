//! Growing a graph, storing each distinct string and container once.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::json::must_escape;
use super::{Graph, Node, SMALL_OBJECT, StringId, Value, Word};

#[derive(Default)]
pub(crate) struct Builder {
    string_ends: Vec<Word>,
    words: Vec<Word>,
    text: Vec<u8>,
    strings: HashTable<(u32, StringId)>,
    containers: HashTable<(u32, Node)>,
    /// For each string, one more than its position in the object being built, or zero.
    key_positions: Vec<u32>,
}

/// Tables keep 32 bits of each hash, so that growing one need not read the values again.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// JavaScript lists such keys first, in numeric order.
fn array_index(key: &[u8]) -> Option<u32> {
    if !matches!(key, [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    str::from_utf8(key).ok()?.parse().ok().filter(|&index| index != u32::MAX)
}

impl Builder {
    pub fn graph(&self) -> Graph<'_> {
        Graph { string_ends: &self.string_ends, words: &self.words, text: &self.text }
    }

    /// Frees what is needed only for growing. It can then only be read.
    pub(super) fn shed(&mut self) {
        (self.strings, self.containers, self.key_positions) = Default::default();
        self.words.shrink_to_fit();
        self.text.shrink_to_fit();
    }

    pub(super) fn with_same_capacity(&self) -> Self {
        let (words, text) =
            (Vec::with_capacity(self.words.len()), Vec::with_capacity(self.text.len()));
        Self { words, text, ..Self::default() }
    }

    pub fn value(&self, node: Node) -> Value<'_> {
        self.graph().value(node)
    }

    /// An object's entries, copied so that the graph can grow while they are used.
    pub fn entries(&self, node: Node) -> Vec<(StringId, Node)> {
        let entries = self.value(node).as_object().into_iter().flat_map(|object| object.iter());
        entries.map(|(key, value)| (key, value.node())).collect()
    }

    pub fn items(&self, node: Node) -> Vec<Node> {
        self.value(node).items().map(Value::node).collect()
    }

    pub fn string(&mut self, text: &str) -> StringId {
        let hash = FxBuildHasher.hash_one(text) as u32;
        let graph = self.graph();
        let is_same = |&(_, id): &_| graph.bytes(id) == text.as_bytes();
        if let Some(&(_, id)) = self.strings.find(widen(hash), is_same) {
            return id;
        }
        let id = StringId(self.string_ends.len() as u32);
        self.text.extend_from_slice(text.as_bytes());
        let end = (self.text.len() as u32) << 1 | u32::from(text.bytes().any(must_escape));
        self.string_ends.push(end.to_le_bytes());
        self.key_positions.push(0);
        self.strings.insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        id
    }

    pub fn number(&mut self, number: f64) -> Node {
        if !number.is_finite() {
            return Node::NULL;
        }
        if number.fract() == 0.0 && (0.0..=f64::from(Node::MAX_PAYLOAD)).contains(&number) {
            return Node::integer(number as u32);
        }
        Node::new(Node::NUMBER, self.string(ryu_js::Buffer::new().format_finite(number)).0)
    }

    pub fn array(&mut self, items: &[Node]) -> Node {
        let offset = self.words.len();
        self.push([items.len() as u32]);
        self.push(items.iter().map(|item| item.0));
        self.share(Node::ARRAY, offset)
    }

    /// As in JavaScript, a repeated key keeps its first position and its last value.
    pub fn object(&mut self, entries: &mut [(StringId, Node)]) -> Node {
        let distinct = self.merge_repeated_keys(entries);
        let entries = &mut entries[..distinct];
        let graph = self.graph();
        if entries.iter().any(|&(key, _)| array_index(graph.bytes(key)).is_some()) {
            entries.sort_by_key(|&(key, _)| array_index(graph.bytes(key)).unwrap_or(u32::MAX));
        }
        let mut sorted = Vec::new();
        if distinct > SMALL_OBJECT {
            sorted.extend(0..distinct as u32);
            sorted.sort_unstable_by_key(|&index| graph.bytes(entries[index as usize].0));
        }
        let offset = self.words.len();
        self.push([distinct as u32]);
        self.push(entries.iter().map(|(key, _)| key.0));
        self.push(entries.iter().map(|(_, value)| value.0));
        self.push(sorted);
        self.share(Node::OBJECT, offset)
    }

    /// An object from literal keys.
    pub fn record(&mut self, entries: &[(&str, Node)]) -> Node {
        let mut entries: Vec<_> =
            entries.iter().map(|&(key, value)| (self.string(key), value)).collect();
        self.object(&mut entries)
    }

    fn merge_repeated_keys(&mut self, entries: &mut [(StringId, Node)]) -> usize {
        let mut distinct = 0;
        for index in 0..entries.len() {
            let position = &mut self.key_positions[entries[index].0.index()];
            if *position == 0 {
                distinct += 1;
                *position = distinct as u32;
            }
            entries[*position as usize - 1] = entries[index];
        }
        for (key, _) in &entries[..distinct] {
            self.key_positions[key.index()] = 0;
        }
        distinct
    }

    fn push(&mut self, words: impl IntoIterator<Item = u32>) {
        self.words.extend(words.into_iter().map(u32::to_le_bytes));
    }

    /// Keeps the words from `offset` on as a new container, unless an equal one exists.
    fn share(&mut self, tag: u32, offset: usize) -> Node {
        let fresh = &self.words[offset..];
        let hash = FxBuildHasher.hash_one((tag, fresh.as_flattened())) as u32;
        let is_same = |&(_, node): &(u32, Node)| {
            node.tag() == tag && self.words[node.payload() as usize..].starts_with(fresh)
        };
        if let Some(&(_, node)) = self.containers.find(widen(hash), is_same) {
            self.words.truncate(offset);
            return node;
        }
        let node = Node::new(tag, offset as u32);
        self.containers.insert_unique(widen(hash), (hash, node), |&(hash, _)| widen(hash));
        node
    }
}
