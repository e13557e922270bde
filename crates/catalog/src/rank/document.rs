//! Reading an operation as the terms in each of its fields.

use std::collections::VecDeque;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::vocabulary::{Intent, is_stop_word};
use super::words;
use crate::Operation;
use crate::graph::Value;

/// A description's start says what it is for. The rest is detail.
const DESCRIPTION_BYTES: usize = 600;
const INPUT_DESCRIPTION_BYTES: usize = 160;
const SCHEMAS_PER_OPERATION: usize = 400;
const PROPERTY_DEPTH: usize = 2;
/// A longer `enum` is a list of countries or the like, and says nothing about the operation.
const MAX_ENUM_LENGTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Summary,
    /// The path's last name, which is what the operation acts on.
    Resource,
    Path,
    Labels,
    Description,
    InputNames,
    InputDescriptions,
    EnumValues,
    /// The titles and tags of a union's members: the kinds of thing that the operation handles.
    Kinds,
}

impl Field {
    pub const COUNT: usize = 9;

    fn has_phrases(self) -> bool {
        !matches!(
            self,
            Self::Description | Self::Labels | Self::InputNames | Self::InputDescriptions
        )
    }

    /// Its weight, and how far a long field is discounted (BM25's `b`).
    pub fn tuning(self) -> (f32, f32) {
        match self {
            Self::Summary => (2.4, 0.4),
            Self::Resource => (1.0, 0.4),
            Self::Path => (1.3, 0.3),
            Self::Labels => (0.7, 0.4),
            Self::Description => (0.7, 0.5),
            Self::InputNames => (0.45, 0.3),
            Self::InputDescriptions => (0.25, 0.3),
            Self::EnumValues => (0.6, 0.05),
            Self::Kinds => (1.2, 0.0),
        }
    }
}

/// Numbers the terms, stemming each spelling only once.
#[derive(Default)]
pub(super) struct Terms<'a> {
    by_spelling: FxHashMap<&'a str, Option<usize>>,
    pub stems: IndexSet<String, FxBuildHasher>,
    pub verbs: FxHashSet<usize>,
    phrases: FxHashMap<(usize, usize), usize>,
}

impl<'a> Terms<'a> {
    fn of(&mut self, spelling: &'a str) -> Option<usize> {
        *self.by_spelling.entry(spelling).or_insert_with(|| {
            let word = Some(spelling.to_lowercase()).filter(|word| !is_stop_word(word))?;
            let term = self.stems.insert_full(words::stem(&word)).0;
            if Intent::of_verb(&word).is_some_and(|intent| intent.usual_verbs().contains(&&*word)) {
                self.verbs.insert(term);
            }
            Some(term)
        })
    }

    fn phrase(&mut self, first: usize, second: usize) -> usize {
        *self.phrases.entry((first, second)).or_insert_with(|| {
            self.stems.insert_full(words::phrase(&self.stems[first], &self.stems[second])).0
        })
    }
}

struct Reader<'a, 't> {
    terms: &'t mut Terms<'a>,
    found: Vec<(usize, Field)>,
    phrases: Vec<usize>,
}

impl<'a> Reader<'a, '_> {
    fn text(&mut self, field: Field, text: &'a str) {
        let mut previous = None;
        for word in words::split(text) {
            let Some(term) = self.terms.of(word) else { continue };
            self.found.push((term, field));
            if let Some(previous) = previous.replace(term).filter(|_| field.has_phrases()) {
                self.phrases.push(self.terms.phrase(previous, term));
            }
        }
    }

    fn operation(&mut self, operation: Operation<'a>) {
        let definition = operation.definition;
        self.text(Field::Summary, operation.lead().lines().next().unwrap_or_default());
        let names = || operation.path.split('/').filter(|segment| !segment.starts_with('{'));
        names().for_each(|name| self.text(Field::Path, name));
        self.text(Field::Resource, names().next_back().unwrap_or_default());
        self.text(Field::Labels, definition.text("operationId"));
        self.text(Field::Labels, definition.text("title"));
        for tag in definition.at("tags").items().filter_map(Value::as_str) {
            self.text(Field::Labels, tag);
        }
        let description = definition.text("description");
        let description = &description[..description.floor_char_boundary(DESCRIPTION_BYTES)];
        self.text(Field::Description, description);
        let parameters = || definition.at("parameters").items();
        parameters().for_each(|parameter| self.text(Field::InputNames, parameter.text("name")));
        let [body, reply] = [operation.body(), operation.success()]
            .map(|content| content.map(|(_, schema)| schema));
        self.walk(parameters().map(|parameter| parameter.at("schema")).chain(body), Self::inputs);
        self.walk(body.into_iter().chain(reply), Self::kinds);
    }

    /// Breadth first, so that what is nearest the top is read before the limit is reached.
    fn walk(
        &mut self,
        roots: impl Iterator<Item = Value<'a>>,
        mut visit: impl FnMut(&mut Self, Place<'a>) -> Vec<Value<'a>>,
    ) {
        let mut seen = FxHashSet::default();
        let mut queue: VecDeque<_> =
            roots.map(|schema| Place { schema, depth: 0, is_member: false }).collect();
        while let Some(place) = queue.pop_front().filter(|_| seen.len() < SCHEMAS_PER_OPERATION) {
            let Place { schema, depth, .. } = place;
            if !seen.insert(schema.node()) {
                continue;
            }
            let parts = schema.at("allOf").items().chain(schema.get("items"));
            queue.extend(parts.map(|schema| Place { schema, ..place }));
            let members = schema.at("oneOf").items().chain(schema.at("anyOf").items());
            queue.extend(members.map(|schema| Place { schema, depth, is_member: true }));
            let properties = visit(self, place).into_iter();
            queue.extend(properties.map(|schema| Place {
                schema,
                depth: depth + 1,
                is_member: false,
            }));
        }
    }

    /// Returns the properties to go on with.
    fn inputs(&mut self, Place { schema, depth, .. }: Place<'a>) -> Vec<Value<'a>> {
        if depth == 1 {
            let description = schema.text("description");
            self.text(
                Field::InputDescriptions,
                &description[..description.floor_char_boundary(INPUT_DESCRIPTION_BYTES)],
            );
        }
        let values = schema.at("enum").as_array().filter(|values| values.len() <= MAX_ENUM_LENGTH);
        for value in values.into_iter().flat_map(|values| values.iter()).filter_map(Value::as_str) {
            self.text(Field::EnumValues, value);
        }
        let properties = schema.at("properties").entries().filter(|_| depth < PROPERTY_DEPTH);
        properties
            .inspect(|(name, _)| self.text(Field::InputNames, name))
            .map(|(_, property)| property)
            .collect()
    }

    fn kinds(&mut self, Place { schema, depth, is_member }: Place<'a>) -> Vec<Value<'a>> {
        let properties = schema.at("properties").children();
        if !is_member {
            return properties.filter(|_| depth == 0).collect();
        }
        self.text(Field::Kinds, schema.text("title"));
        for values in properties.filter_map(|property| property.at("enum").as_array()) {
            if let Some(tag) = values.item(0).as_str().filter(|_| values.len() == 1) {
                self.text(Field::Kinds, tag);
            }
        }
        Vec::new()
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    schema: Value<'a>,
    /// How many properties lead to it.
    depth: usize,
    /// Whether it is, or is a part of, one member of a union.
    is_member: bool,
}

/// What one operation says.
pub(super) struct Document {
    /// Each term with each field that it stands in, in order.
    pub found: Vec<(usize, Field)>,
    pub phrases: Vec<usize>,
}

impl Document {
    pub fn of<'a>(operation: Operation<'a>, terms: &mut Terms<'a>) -> Self {
        let mut reader = Reader { terms, found: Vec::new(), phrases: Vec::new() };
        reader.operation(operation);
        let Reader { mut found, mut phrases, .. } = reader;
        // Saying a word twice in one field does not make it matter more.
        found.sort_unstable_by_key(|&(term, field)| (term, field as u8));
        found.dedup();
        phrases.sort_unstable();
        phrases.dedup();
        found.shrink_to_fit();
        Self { found, phrases }
    }
}
