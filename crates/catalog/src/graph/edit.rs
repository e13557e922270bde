//! Changed copies of objects. Anything else counts as an empty object.

use super::{Builder, Node};

impl Builder {
    pub fn text(&mut self, text: &str) -> Node {
        self.string(text).into()
    }

    pub fn texts(&mut self, texts: &[String]) -> Node {
        let items: Vec<_> = texts.iter().map(|text| self.text(text)).collect();
        self.array(&items)
    }

    /// Null if there is none.
    pub fn member(&self, object: Node, key: &str) -> Node {
        self.value(object).at(key).node()
    }

    pub fn with_member(&mut self, object: Node, key: &str, value: Node) -> Node {
        let mut entries = self.entries(object);
        entries.push((self.string(key), value));
        self.object(&mut entries)
    }

    /// Where both have a key, the second one's value stands.
    pub fn merged(&mut self, first: Node, second: Node) -> Node {
        self.object(&mut [self.entries(first), self.entries(second)].concat())
    }

    pub fn only(&mut self, object: Node, keeps: impl Fn(&str) -> bool) -> Node {
        let mut entries = self.entries(object);
        entries.retain(|&(key, _)| keeps(self.graph().string(key)));
        self.object(&mut entries)
    }

    pub fn map_members(&mut self, object: Node, change: impl Fn(&mut Self, Node) -> Node) -> Node {
        let mut entries = self.entries(object);
        for (_, value) in &mut entries {
            *value = change(self, *value);
        }
        self.object(&mut entries)
    }
}
