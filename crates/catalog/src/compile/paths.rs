//! Leaving only methods in each path item, so that a loop over one meets nothing else.

use super::CompileOptions;
use crate::graph::{Builder, Node, StringId, Value};
use crate::operation::METHODS;

/// Returns the new document, and a `[method, path, definition]` row for each operation.
pub(super) fn normalise(
    builder: &mut Builder,
    document: Node,
    options: CompileOptions,
) -> (Node, Vec<Node>) {
    let mut rows = Vec::new();
    let mut paths = builder.entries(builder.value(document).at("paths").node());
    paths.retain(|&(path, _)| !builder.graph().string(path).starts_with("x-"));
    for (path, item) in &mut paths {
        let (mut operations, shared): (Vec<_>, Vec<_>) =
            builder.entries(*item).into_iter().partition(|&(key, value)| {
                METHODS.contains(&builder.graph().string(key))
                    && builder.value(value).as_object().is_some()
            });
        let product = options.cloudflare.then(|| product(builder.graph().string(*path)));
        let product = product.flatten().map(str::to_owned).map(|name| builder.string(&name));
        for (method, operation) in &mut operations {
            *operation = inherit(builder, *operation, &shared);
            if let Some(product) = product {
                *operation = with_first_tag(builder, *operation, product.into());
            }
            rows.push(builder.array(&[(*method).into(), (*path).into(), *operation]));
        }
        *item = builder.object(&mut operations);
    }
    let paths = builder.object(&mut paths);
    (with_member(builder, document, "paths", paths), rows)
}

fn with_member(builder: &mut Builder, object: Node, key: &str, value: Node) -> Node {
    let mut entries = builder.entries(object);
    entries.push((builder.string(key), value));
    builder.object(&mut entries)
}

/// Gives an operation whatever its path item says and it does not.
fn inherit(builder: &mut Builder, mut operation: Node, shared: &[(StringId, Node)]) -> Node {
    for &(key, inherited) in shared {
        let key = builder.graph().string(key).to_owned();
        let value = match builder.value(operation).get(&key) {
            None => inherited,
            Some(own) if key == "parameters" => {
                let parameters = merge_parameters(builder.value(inherited), own);
                builder.array(&parameters)
            }
            Some(_) => continue,
        };
        operation = with_member(builder, operation, &key, value);
    }
    operation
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
    with_member(builder, operation, "tags", tags)
}
