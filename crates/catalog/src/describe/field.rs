//! Following a `field` path, such as `body.rules.action`, into a schema.

use rustc_hash::FxHashSet;

use super::printer::member_names;
use crate::Catalog;
use crate::shape::{Schemas, Shape, nodes};

/// Bounds the search through unions within unions.
const MAX_SHAPES_PER_STEP: usize = 500;
const MAX_CHOICES_LISTED: usize = 60;

#[derive(Debug, thiserror::Error)]
#[error("there is no field {name:?} here. {}", match &choices[..] {
    [] => "This part has no fields".to_owned(),
    _ => format!("The fields are: {}", choices.join(", ")),
})]
pub struct UnknownField {
    pub name: String,
    pub choices: Vec<String>,
}

/// The first name in `path` is `name`. Returns the rest. A name may itself hold dots.
pub(super) fn after<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(name)?.trim_start_matches("[]");
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

/// Returns every schema that the path can mean, as a union's members may each have the property.
pub(super) fn follow<'a>(
    catalog: &'a Catalog,
    schemas: Schemas<'a>,
    mut path: &str,
) -> Result<Vec<Schemas<'a>>, UnknownField> {
    let mut current = vec![schemas];
    while !path.is_empty() {
        let children = children(catalog, current);
        let rests = children.iter().filter_map(|(name, _)| after(path, name));
        let Some(rest) = rests.min_by_key(|rest| rest.len()) else {
            let names: indexmap::IndexSet<_> = children.into_iter().map(|(name, _)| name).collect();
            let choices = names.into_iter().take(MAX_CHOICES_LISTED).collect();
            return Err(UnknownField { name: path.to_owned(), choices });
        };
        let mut seen = FxHashSet::default();
        current = children
            .into_iter()
            .filter(|(name, _)| after(path, name) == Some(rest))
            .map(|(_, schemas)| schemas)
            .filter(|schemas| seen.insert(nodes(schemas)))
            .collect();
        path = rest;
    }
    Ok(current)
}

/// Properties, and union members by name and by tag. Arrays and maps stand for what they hold.
fn children<'a>(catalog: &'a Catalog, mut queue: Vec<Schemas<'a>>) -> Vec<(String, Schemas<'a>)> {
    let mut children = Vec::new();
    let mut seen = FxHashSet::default();
    let mut next = 0;
    while next < queue.len().min(MAX_SHAPES_PER_STEP) {
        let shape = Shape::opened(&queue[next], catalog.document());
        next += 1;
        let mut inner = vec![shape.items, shape.additional];
        for union in shape.unions {
            let members = union.iter().map(|&member| vec![member]);
            children.extend(member_names(catalog, &union).into_iter().zip(members.clone()));
            let tagged =
                members.clone().map(|member| Some((Shape::of(&member).discriminant()?, member)));
            children.extend(tagged.flatten().map(|(tag, member)| (tag.to_owned(), member)));
            inner.extend(members);
        }
        children.extend(shape.properties.into_iter().map(|(name, schemas)| (name.into(), schemas)));
        inner.retain(|schemas| !schemas.is_empty() && seen.insert(nodes(schemas)));
        queue.extend(inner);
    }
    children
}
