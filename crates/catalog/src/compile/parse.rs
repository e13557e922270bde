//! Parsing straight into a graph, so that a description never exists as a tree.

use std::io::{BufReader, Read};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::de::{IoRead, StrRead};
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};
use url::Url;

use super::CompileError;
use super::parts::Parts;
use crate::graph::{Builder, Node, StringId};

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// As for JSON, where `serde_json` sets it.
const MAX_DEPTH: usize = 128;
/// Bounds the work that a few lines of nested YAML aliases can ask for.
const MAX_YAML_EVENTS: usize = 20_000_000;

/// One file of a description.
pub enum Text<'a> {
    Whole(&'a str),
    /// Slower, for where there is no room to hold it.
    Stream(&'a mut dyn Read),
}

/// Reads the JSON or YAML at `location`, and notes in `parts` the files that it refers to.
pub(super) fn file(
    builder: &mut Builder,
    parts: &mut Parts,
    location: &Url,
    text: Text<'_>,
) -> Result<Node, CompileError> {
    let reference_key = builder.string("$ref");
    let (items, entries, keys) = Default::default();
    let parser = &mut Parser { builder, parts, location, reference_key, items, entries, keys };
    match text {
        Text::Whole(text) => {
            let text = text.trim_start_matches(BYTE_ORDER_MARK);
            if is_json(text.as_bytes())? {
                json(parser, StrRead::new(text))
            } else {
                yaml(parser, &mut text.as_bytes())
            }
        }
        Text::Stream(rest) => {
            let mut start = Vec::new();
            rest.take(1024).read_to_end(&mut start)?;
            let start = start.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(&start);
            let mut text = BufReader::new(start.chain(rest));
            if is_json(start)? { json(parser, IoRead::new(text)) } else { yaml(parser, &mut text) }
        }
    }
}

fn is_json(start: &[u8]) -> Result<bool, CompileError> {
    match start.trim_ascii_start().first() {
        Some(b'<') => Err(CompileError::Markup),
        first => Ok(first == Some(&b'{')),
    }
}

fn json<'de>(
    parser: &mut Parser<'_>,
    text: impl serde_json::de::Read<'de>,
) -> Result<Node, CompileError> {
    let mut deserializer = serde_json::Deserializer::new(text);
    let root = parser.deserialize(&mut deserializer).map_err(CompileError::Json)?;
    deserializer.end().map(|()| root).map_err(CompileError::Json)
}

/// YAML 1.2, in which `no` and `on` are text, with merge keys.
fn yaml(parser: &mut Parser<'_>, text: &mut dyn Read) -> Result<Node, CompileError> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        null_as_string: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: MAX_YAML_EVENTS,
            max_nodes: MAX_YAML_EVENTS,
            max_aliases: MAX_YAML_EVENTS,
            max_anchors: MAX_YAML_EVENTS,
            max_merge_keys: MAX_YAML_EVENTS,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::with_deserializer_from_reader_with_options(text, options, |deserializer| {
        parser.deserialize(deserializer)
    })
    .map_err(|error| CompileError::Yaml(error.to_string()))
}

struct Parser<'b> {
    builder: &'b mut Builder,
    parts: &'b mut Parts,
    location: &'b Url,
    reference_key: StringId,
    /// The children of all open containers, innermost last.
    items: Vec<Node>,
    entries: Vec<(StringId, Node)>,
    /// The keys under which the value being read stands.
    keys: Vec<StringId>,
}

impl Parser<'_> {
    fn reference(&mut self, text: &str) -> Option<String> {
        // SCIM's examples, among others, have URLs under `$ref` as plain data.
        if text.contains("://") && self.is_in_example() {
            return None;
        }
        self.parts.rewrite(self.location, text)
    }

    fn is_in_example(&self) -> bool {
        self.keys.windows(2).any(|pair| {
            let [parent, key] = [pair[0], pair[1]].map(|key| self.builder.graph().string(key));
            parent != "properties"
                && matches!(key, "example" | "value" | "default")
                && parent != "responses"
        })
    }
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

    fn visit_i128<E: Error>(self, value: i128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<Node, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(self.builder.number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        let is_reference = self.keys.last() == Some(&self.reference_key);
        let rewritten = is_reference.then(|| self.reference(value)).flatten();
        Ok(self.builder.text(rewritten.as_deref().unwrap_or(value)))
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
            self.keys.push(key);
            let value = map.next_value_seed(&mut *self)?;
            self.keys.pop();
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
