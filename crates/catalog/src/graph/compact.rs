//! Dropping what a graph's root does not reach.

use super::{Builder, Graph, Node, StringId, Value};

impl Builder {
    /// Copies what `root` reaches into a new graph, leaving the compiler's by-products behind.
    pub fn compact(mut self, root: Node) -> (Builder, Node) {
        // A refresh runs inside the Worker, where the peak of memory matters.
        self.shed();
        let mut reached = vec![false; self.graph().words.len()];
        let mut containers = Vec::new();
        let mut unvisited = vec![root];
        while let Some(node) = unvisited.pop() {
            if node.is_container()
                && !std::mem::replace(&mut reached[node.payload() as usize], true)
            {
                containers.push(node);
                unvisited.extend(self.value(node).children().map(Value::node));
            }
        }
        containers.sort_unstable_by_key(|node| node.payload());

        let mut copy = Copier {
            from: self.graph(),
            to: self.with_same_capacity(),
            strings: vec![None; self.graph().string_count()],
            containers: vec![Node::NULL; self.graph().words.len()],
        };
        for node in containers {
            copy.container(node);
        }
        let root = copy.node(root);
        copy.to.shed();
        (copy.to, root)
    }
}

struct Copier<'a> {
    from: Graph<'a>,
    to: Builder,
    strings: Vec<Option<StringId>>,
    containers: Vec<Node>,
}

impl Copier<'_> {
    fn string(&mut self, id: StringId) -> StringId {
        *self.strings[id.index()].get_or_insert_with(|| self.to.string(self.from.string(id)))
    }

    fn node(&mut self, node: Node) -> Node {
        match node.tag() {
            Node::ARRAY | Node::OBJECT => self.containers[node.payload() as usize],
            Node::STRING | Node::NUMBER => {
                Node::new(node.tag(), self.string(StringId(node.payload())).0)
            }
            _ => node,
        }
    }

    /// Its children have been copied already.
    fn container(&mut self, node: Node) {
        let value = self.from.value(node);
        self.containers[node.payload() as usize] = if let Some(object) = value.as_object() {
            let entries =
                object.iter().map(|(key, value)| (self.string(key), self.node(value.node())));
            let mut entries: Vec<_> = entries.collect();
            self.to.object(&mut entries)
        } else {
            let items: Vec<_> = value.items().map(|item| self.node(item.node())).collect();
            self.to.array(&items)
        };
    }
}
