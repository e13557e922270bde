//! Leaving only methods in each path item, so that a loop over one meets nothing else.

use super::{CompileOptions, swagger};
use crate::graph::{Builder, Node, StringId, Value};
use crate::operation::METHODS;

/// OpenAPI 3.2's place for other methods.
const MORE_METHODS: &str = "additionalOperations";

type Entries = Vec<(StringId, Node)>;

/// Returns the new document, and a `[method, path, definition]` row for each operation.
pub(super) fn normalise(
    builder: &mut Builder,
    document: Node,
    is_swagger: bool,
    options: CompileOptions<'_>,
) -> (Node, Vec<[Node; 3]>) {
    let (mut rows, mut paths) = (Vec::new(), Vec::new());
    for (path, item) in builder.entries(builder.member(document, "paths")) {
        let template = builder.graph().string(path).to_owned();
        let (mut operations, shared) = split(builder, item);
        let described = operations.len();
        operations.retain(|&(method, _)| {
            let method = builder.graph().string(method).to_ascii_uppercase();
            !options.hides.is_some_and(|hides| hides(&method, &template))
        });
        if template.starts_with("x-") || operations.is_empty() && described > 0 {
            continue;
        }
        let product = product(&template).filter(|_| options.cloudflare);
        let product = product.map(|name| builder.text(name));
        for (method, operation) in &mut operations {
            *operation = inherit(builder, *operation, &shared);
            if is_swagger {
                *operation = swagger::operation(builder, *operation, document);
            }
            if let Some(product) = product {
                *operation = with_first_tag(builder, *operation, product);
            }
            rows.push([(*method).into(), path.into(), *operation]);
        }
        paths.push((path, builder.object(&mut operations)));
    }
    let paths = builder.object(&mut paths);
    (builder.with_member(document, "paths", paths), rows)
}

/// A path item's operations, and what they share.
fn split(builder: &mut Builder, item: Node) -> (Entries, Entries) {
    let (mut operations, mut shared): (Entries, Entries) = builder
        .entries(item)
        .into_iter()
        .partition(|&(key, _)| METHODS.contains(&builder.graph().string(key)));
    shared.retain(|&(key, _)| builder.graph().string(key) != MORE_METHODS);
    for (method, operation) in builder.entries(builder.member(item, MORE_METHODS)) {
        let method = builder.graph().string(method).to_ascii_lowercase();
        operations.push((builder.string(&method), operation));
    }
    operations.retain(|&(_, operation)| builder.value(operation).as_object().is_some());
    (operations, shared)
}

pub(super) fn without_get(document: Value<'_>) -> Vec<Node> {
    let paths = document.at("paths").as_object().into_iter().flat_map(|paths| paths.iter());
    let found = paths.filter(|&(path, item)| {
        !document.graph().string(path).contains('{') && item.get("get").is_none()
    });
    found.map(|(path, _)| path.into()).collect()
}

/// Gives an operation whatever its path item says and it does not.
fn inherit(builder: &mut Builder, operation: Node, shared: &[(StringId, Node)]) -> Node {
    let mut entries = builder.entries(operation);
    for &(key, inherited) in shared {
        let name = builder.graph().string(key);
        match builder.value(operation).get(name) {
            None => entries.push((key, inherited)),
            Some(own) if name == "parameters" => {
                let parameters = merge_parameters(builder.value(inherited), own);
                entries.push((key, builder.array(&parameters)));
            }
            Some(_) => {}
        }
    }
    builder.object(&mut entries)
}

fn merge_parameters(inherited: Value<'_>, own: Value<'_>) -> Vec<Node> {
    let identity = |parameter: Value<'_>| (parameter.at("name").node(), parameter.at("in").node());
    let overridden: rustc_hash::FxHashSet<_> = own.items().map(identity).collect();
    let kept = inherited.items().filter(|&parameter| !overridden.contains(&identity(parameter)));
    kept.chain(own.items()).map(Value::node).collect()
}

fn product(path: &str) -> Option<&str> {
    let [_, "accounts" | "zones", id, product] = *path.split('/').take(4).collect::<Vec<_>>()
    else {
        return None;
    };
    (id.starts_with('{') && !product.starts_with('{') && !product.is_empty()).then_some(product)
}

fn with_first_tag(builder: &mut Builder, operation: Node, tag: Node) -> Node {
    let mut tags = builder.items(builder.value(operation).at("tags").node());
    tags.retain(|&other| other != tag);
    tags.insert(0, tag);
    let tags = builder.array(&tags);
    builder.with_member(operation, "tags", tags)
}
