//! A schema with its `allOf` merged and its nested unions flattened, one level deep.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::compile::pointer;
use crate::graph::{Node, Value};

/// Schemas that all hold for one value.
pub(crate) type Schemas<'a> = Vec<Value<'a>>;

pub(crate) fn nodes(schemas: &[Value<'_>]) -> Vec<Node> {
    schemas.iter().map(|schema| schema.node()).collect()
}

/// Read-only properties are left out of what is sent, and write-only ones out of what comes back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Request,
    Response,
}

impl Direction {
    /// The keyword that leaves a property out.
    pub fn hidden_by(self) -> &'static str {
        if self == Self::Request { "readOnly" } else { "writeOnly" }
    }
}

/// A property or a parameter.
pub(crate) struct Member<'a> {
    pub name: &'a str,
    pub required: bool,
    pub schemas: Schemas<'a>,
}

/// What a `$circular` refers to.
pub(crate) fn target_of<'a>(reference: &str, document: Value<'a>) -> Option<Value<'a>> {
    let keys = pointer::keys(reference)?;
    keys.iter().try_fold(document, |parent, key| Some(pointer::child(parent, key)?.1))
}

/// A union whose members only say what is required adds nothing to a type.
pub(crate) fn says_something(union: &[Value<'_>]) -> bool {
    let is_constraint = |keyword| matches!(keyword, "required" | "description" | "title" | "not");
    union.iter().any(|member| !member.entries().all(|(keyword, _)| is_constraint(keyword)))
}

#[derive(Default)]
pub(crate) struct Shape<'a> {
    pub types: Vec<&'a str>,
    /// From `enum` or `const`.
    pub literals: Vec<Value<'a>>,
    pub properties: IndexMap<&'a str, Schemas<'a>, FxBuildHasher>,
    pub required: IndexSet<&'a str, FxBuildHasher>,
    pub additional: Schemas<'a>,
    pub items: Schemas<'a>,
    /// One list of alternatives for each `oneOf` or `anyOf`.
    pub unions: Vec<Vec<Value<'a>>>,
    /// The references at which a cycle was cut.
    pub circular: Vec<&'a str>,
    /// Every schema that was merged, the outermost first.
    parts: Schemas<'a>,
}

impl<'a> Shape<'a> {
    pub fn of(schemas: &[Value<'a>]) -> Self {
        Self::of_at_most(usize::MAX, schemas)
    }

    /// Stops when it has merged `parts` schemas.
    pub fn of_at_most(parts: usize, schemas: &[Value<'a>]) -> Self {
        let mut shape = Self::default();
        let mut seen = FxHashSet::default();
        let mut unmerged: Vec<_> = schemas.iter().rev().copied().collect();
        while let Some(schema) = unmerged.pop().filter(|_| seen.len() < parts) {
            if seen.insert(schema.node()) {
                shape.merge(schema);
                let next = unmerged.len();
                unmerged.extend(schema.at("allOf").items());
                for alternatives in ["oneOf", "anyOf"].map(|key| flatten(schema.at(key))) {
                    match alternatives[..] {
                        [] => {}
                        [only] => unmerged.push(only),
                        _ => shape.unions.push(alternatives),
                    }
                }
                unmerged[next..].reverse();
            }
        }
        shape
    }

    /// Enough for `keyword`, `text` and `flag`, at far less cost than `of`.
    pub fn annotations(schemas: &[Value<'a>]) -> Self {
        let parts = schemas
            .iter()
            .flat_map(|&schema| [schema].into_iter().chain(schema.at("allOf").items()));
        Self { parts: parts.collect(), ..Self::default() }
    }

    /// The properties that go in one direction, with the required ones that are not described.
    pub fn members_for(&self, direction: Direction) -> Vec<Member<'a>> {
        let undescribed = self.required.iter().filter(|&name| !self.properties.contains_key(name));
        let undescribed =
            undescribed.map(|&name| Member { name, required: true, schemas: Vec::new() });
        let goes =
            |member: &Member<'_>| !Shape::annotations(&member.schemas).flag(direction.hidden_by());
        self.members().filter(goes).chain(undescribed).collect()
    }

    pub fn members(&self) -> impl Iterator<Item = Member<'a>> {
        self.properties.iter().map(|(&name, schemas)| Member {
            name,
            required: self.required.contains(name),
            schemas: schemas.clone(),
        })
    }

    /// As `of`, but looks through the cuts in cycles.
    pub fn opened(schemas: &[Value<'a>], document: Value<'a>) -> Self {
        let shape = Self::of(schemas);
        let targets = shape.circular.iter().filter_map(|reference| target_of(reference, document));
        let mut opened = Self::of(&schemas.iter().copied().chain(targets).collect::<Vec<_>>());
        opened.circular.drain(..shape.circular.len().min(opened.circular.len()));
        opened
    }

    fn merge(&mut self, schema: Value<'a>) {
        self.parts.push(schema);
        for (keyword, value) in schema.entries() {
            match keyword {
                "type" => {
                    self.types = value.items().chain([value]).filter_map(Value::as_str).collect();
                }
                "enum" => self.narrow(value.items().collect()),
                "const" => self.narrow(vec![value]),
                "required" => self.required.extend(value.items().filter_map(Value::as_str)),
                "items" => self.items.push(value),
                "additionalProperties" if value.as_object().is_some() => {
                    self.additional.push(value)
                }
                "$circular" => self.circular.extend(value.as_str()),
                "properties" => {
                    for (name, property) in value.entries() {
                        self.properties.entry(name).or_default().push(property);
                    }
                }
                _ => {}
            }
        }
    }

    /// Literals that have nothing in common were meant to replace the earlier ones.
    fn narrow(&mut self, literals: Vec<Value<'a>>) {
        let allowed: FxHashSet<_> = literals.iter().map(|literal| literal.node()).collect();
        self.literals.retain(|literal| allowed.contains(&literal.node()));
        if self.literals.is_empty() {
            self.literals = literals;
        }
    }

    /// A keyword's value in the outermost schema that has it.
    pub fn keyword(&self, keyword: &str) -> Option<Value<'a>> {
        self.parts.iter().find_map(|part| part.get(keyword))
    }

    pub fn text(&self, keyword: &str) -> &'a str {
        self.keyword(keyword).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn flag(&self, keyword: &str) -> bool {
        self.parts.iter().any(|part| part.flag(keyword))
    }

    pub fn is_array(&self) -> bool {
        self.types.contains(&"array") || self.types.is_empty() && !self.items.is_empty()
    }

    /// The one string that a property must be, which tells a union's members apart.
    pub fn discriminant(&self) -> Option<&'a str> {
        self.properties.values().find_map(|property| match Shape::of(property).literals[..] {
            [only] => only.as_str(),
            _ => None,
        })
    }
}

/// The alternatives of a union, with those that are only a further union replaced by their own.
fn flatten(union: Value<'_>) -> Vec<Value<'_>> {
    let mut seen = FxHashSet::default();
    let mut alternatives = Vec::new();
    let mut unvisited: Vec<_> = union.items().collect();
    unvisited.reverse();
    while let Some(schema) = unvisited.pop() {
        if !seen.insert(schema.node()) {
            continue;
        }
        let inner = schema.get("oneOf").or(schema.get("anyOf"));
        match inner.filter(|_| schema.get("properties").or(schema.get("allOf")).is_none()) {
            Some(inner) => unvisited.extend(inner.items().collect::<Vec<_>>().into_iter().rev()),
            None => alternatives.push(schema),
        }
    }
    alternatives
}
