//! Parsing straight into a graph, so that a description never exists as a tree.

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::graph::{Builder, Node, StringId};

pub(super) fn json(builder: &mut Builder, text: &str) -> Result<Node, serde_json::Error> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let mut parser = Parser { builder, items: Vec::new(), entries: Vec::new() };
    let root = parser.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(root)
}

struct Parser<'b> {
    builder: &'b mut Builder,
    /// The children of all open containers, innermost last.
    items: Vec<Node>,
    entries: Vec<(StringId, Node)>,
}

impl<'de> DeserializeSeed<'de> for &mut Parser<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Parser<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::NULL)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(if value { Node::TRUE } else { Node::FALSE })
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(self.builder.number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(self.builder.number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(self.builder.number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(self.builder.string(value).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let start = self.items.len();
        while let Some(item) = sequence.next_element_seed(&mut *self)? {
            self.items.push(item);
        }
        let array = self.builder.array(&self.items[start..]);
        self.items.truncate(start);
        Ok(array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let start = self.entries.len();
        while let Some(key) = map.next_key_seed(Key(self.builder))? {
            let value = map.next_value_seed(&mut *self)?;
            self.entries.push((key, value));
        }
        let object = self.builder.object(&mut self.entries[start..]);
        self.entries.truncate(start);
        Ok(object)
    }
}

struct Key<'b>(&'b mut Builder);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = StringId;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<StringId, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = StringId;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<StringId, E> {
        Ok(self.0.string(key))
    }
}
