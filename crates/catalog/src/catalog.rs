//! A compiled catalog. Its graph's root is `{document, operations, names, terms, without_get}`.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::graph::{self, FormatError, Node, StringId, Value};
use crate::operation::Operation;
use crate::routes::RouteTree;

pub struct Catalog {
    bytes: Vec<u8>,
    schema_names: OnceCell<FxHashMap<Node, StringId>>,
    route_tree: OnceCell<RouteTree>,
}

/// The resolved document in a catalog's bytes, for a reader whose host has verified them.
pub fn document_of(bytes: &[u8]) -> Result<Value<'_>, FormatError> {
    Ok(graph::open_unverified(bytes)?.at("document"))
}

impl Catalog {
    pub fn open(bytes: Vec<u8>) -> Result<Self, FormatError> {
        graph::open(&bytes)?;
        Ok(Self { bytes, schema_names: OnceCell::new(), route_tree: OnceCell::new() })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Tells one version of a catalog from another.
    pub fn checksum(&self) -> u32 {
        graph::checksum(&self.bytes)
    }

    pub(crate) fn root(&self) -> Value<'_> {
        graph::open_unverified(&self.bytes).expect("`open` checked the header")
    }

    /// The OpenAPI document, with every `$ref` resolved.
    pub fn document(&self) -> Value<'_> {
        self.root().at("document")
    }

    /// How many operations or tools the document has.
    pub fn operation_count(&self) -> usize {
        match self.document().get("paths") {
            Some(paths) => paths.children().flat_map(Value::children).count(),
            None => self.operations().count(),
        }
    }

    /// The document's, and any that its profile adds. Or else the tools.
    pub fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        self.root().at("operations").items().filter_map(Operation::from_row)
    }

    /// An operation by its identifier, or a tool by that or by its own name.
    pub fn member(&self, name: &str) -> Option<Operation<'_>> {
        Operation::from_row(self.root().at("names").get(name)?)
    }

    /// The paths without parameters for which no GET is described, hidden ones too.
    pub fn paths_without_get(&self) -> impl Iterator<Item = &str> {
        self.root().at("without_get").items().filter_map(Value::as_str)
    }

    pub(crate) fn route_tree(&self) -> &RouteTree {
        self.route_tree.get_or_init(|| RouteTree::of(self))
    }

    /// The name under `components.schemas` of a schema that equals this one.
    pub(crate) fn schema_name(&self, schema: Value<'_>) -> Option<&str> {
        let document = self.document();
        let names = self.schema_names.get_or_init(|| {
            let schemas = document.at("components").at("schemas").as_object();
            let mut names = FxHashMap::default();
            for (name, schema) in schemas.into_iter().flat_map(|schemas| schemas.iter()) {
                names.entry(schema.node()).or_insert(name);
            }
            names
        });
        names.get(&schema.node()).map(|&name| document.graph().string(name))
    }
}
