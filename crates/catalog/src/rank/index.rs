//! Building the index: an object from each term to its postings.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::vocabulary::{Intent, is_stop_word};
use super::{Posting, rarity, words};
use crate::Operation;
use crate::graph::{Builder, Node, Value};

/// A description's start says what it is for. The rest is detail.
const DESCRIPTION_BYTES: usize = 600;
const SCHEMAS_PER_OPERATION: usize = 400;
const PROPERTY_DEPTH: usize = 2;
/// A longer `enum` is a list of countries or the like, and says nothing about the operation.
const MAX_ENUM_LENGTH: usize = 64;
const SATURATION: f32 = 1.6;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Summary,
    /// The path's last name, which is what the operation acts on.
    Resource,
    Path,
    Labels,
    Description,
    InputNames,
    EnumValues,
    /// The titles and tags of a union's members: the kinds of thing that the operation handles.
    Kinds,
}

impl Field {
    const COUNT: usize = 8;

    fn has_phrases(self) -> bool {
        !matches!(self, Self::Description | Self::Labels | Self::InputNames)
    }

    /// Its weight, and how far a long field is discounted (BM25's `b`).
    fn tuning(self) -> (f32, f32) {
        match self {
            Self::Summary => (2.4, 0.4),
            Self::Resource => (1.0, 0.4),
            Self::Path => (1.3, 0.3),
            Self::Labels => (0.7, 0.4),
            Self::Description => (0.7, 0.5),
            Self::InputNames => (0.45, 0.3),
            Self::EnumValues => (0.6, 0.05),
            Self::Kinds => (1.2, 0.0),
        }
    }
}

/// Numbers the terms, stemming each spelling only once.
#[derive(Default)]
struct Terms<'a> {
    by_spelling: FxHashMap<&'a str, Option<usize>>,
    stems: IndexSet<String, FxBuildHasher>,
    verbs: FxHashSet<usize>,
    phrases: FxHashMap<(usize, usize), usize>,
}

impl<'a> Terms<'a> {
    fn of(&mut self, spelling: &'a str) -> Option<usize> {
        *self.by_spelling.entry(spelling).or_insert_with(|| {
            let word = Some(spelling.to_lowercase()).filter(|word| !is_stop_word(&word))?;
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

/// The terms of one operation, each with the field that it stands in.
struct Reader<'a, 't> {
    terms: &'t mut Terms<'a>,
    found: Vec<(usize, Field)>,
    phrases: Vec<usize>,
    seen: FxHashSet<Node>,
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
        self.text(Field::Summary, operation.summary());
        let names = || operation.path.split('/').filter(|segment| !segment.starts_with('{'));
        names().for_each(|name| self.text(Field::Path, name));
        self.text(Field::Resource, names().next_back().unwrap_or_default());
        self.text(Field::Labels, definition.text("operationId"));
        for tag in definition.at("tags").items().filter_map(Value::as_str) {
            self.text(Field::Labels, tag);
        }
        let description = definition.text("description");
        let description = &description[..description.floor_char_boundary(DESCRIPTION_BYTES)];
        self.text(Field::Description, description);
        for parameter in definition.at("parameters").items() {
            self.text(Field::InputNames, parameter.text("name"));
            self.schema(parameter.at("schema"), 0);
        }
        if let Some((_, schema)) = operation.body() {
            self.schema(schema, 0);
        }
        self.seen.clear();
        let replies = operation.success().map(|(_, schema)| schema);
        for schema in operation.body().map(|(_, schema)| schema).into_iter().chain(replies) {
            self.kinds(schema, 0, false);
        }
    }

    fn kinds(&mut self, schema: Value<'a>, depth: usize, is_member: bool) {
        if self.seen.len() == SCHEMAS_PER_OPERATION || !self.seen.insert(schema.node()) {
            return;
        }
        if is_member {
            self.text(Field::Kinds, schema.text("title"));
        }
        for (_, property) in schema.at("properties").entries() {
            let values = property.at("enum").as_array().filter(|values| values.len() == 1);
            if let Some(tag) =
                values.and_then(|values| values.item(0).as_str()).filter(|_| is_member)
            {
                self.text(Field::Kinds, tag);
            } else if depth == 0 && !is_member {
                self.kinds(property, 1, false);
            }
        }
        for part in schema.at("allOf").items().chain(schema.get("items")) {
            self.kinds(part, depth, is_member);
        }
        for member in schema.at("oneOf").items().chain(schema.at("anyOf").items()) {
            self.kinds(member, depth, true);
        }
    }

    fn schema(&mut self, schema: Value<'a>, depth: usize) {
        if self.seen.len() == SCHEMAS_PER_OPERATION || !self.seen.insert(schema.node()) {
            return;
        }
        let values = schema.at("enum").as_array().filter(|values| values.len() <= MAX_ENUM_LENGTH);
        for value in values.into_iter().flat_map(|values| values.iter()).filter_map(Value::as_str) {
            self.text(Field::EnumValues, value);
        }
        if depth < PROPERTY_DEPTH {
            for (name, property) in schema.at("properties").entries() {
                self.text(Field::InputNames, name);
                self.schema(property, depth + 1);
            }
        }
        let parts = ["allOf", "oneOf", "anyOf"].into_iter().flat_map(|key| schema.at(key).items());
        for part in parts.chain(schema.get("items")) {
            self.schema(part, depth);
        }
    }
}

pub(crate) fn build(builder: &mut Builder, operations: Node) -> Node {
    let mut terms = Terms::default();
    let operations = builder.value(operations).items().filter_map(Operation::from_row);
    let (documents, phrases): (Vec<_>, Vec<_>) = operations
        .map(|operation| {
            let mut reader = Reader {
                terms: &mut terms,
                found: Vec::new(),
                phrases: Vec::new(),
                seen: <_>::default(),
            };
            reader.operation(operation);
            // Saying a word twice in one field does not make it matter more.
            reader.found.sort_unstable_by_key(|&(term, field)| (term, field as u8));
            reader.found.dedup();
            reader.phrases.sort_unstable();
            reader.phrases.dedup();
            (reader.found, reader.phrases)
        })
        .collect();
    let mut postings = postings(&documents, &terms);
    for (operation, phrases) in phrases.into_iter().enumerate() {
        let posting = Node::integer(Posting { operation, strength: 1.0, share: 0.0 }.pack());
        phrases.into_iter().for_each(|phrase| postings[phrase].push(posting));
    }
    let stems = terms.stems;
    let mut entries: Vec<_> = std::iter::zip(&stems, postings)
        .map(|(stem, postings)| (builder.string(stem), builder.array(&postings)))
        .collect();
    builder.object(&mut entries)
}

fn field_lengths<'d>(found: impl IntoIterator<Item = &'d (usize, Field)>) -> [f32; Field::COUNT] {
    let mut lengths = [0.0; Field::COUNT];
    found.into_iter().for_each(|&(_, field)| lengths[field as usize] += 1.0);
    lengths
}

fn postings(documents: &[Vec<(usize, Field)>], terms: &Terms<'_>) -> Vec<Vec<Node>> {
    let same_term = |a: &(usize, Field), b: &(usize, Field)| a.0 == b.0;
    let mut frequencies = vec![0; terms.stems.len()];
    for uses in documents.iter().flat_map(|found| found.chunk_by(same_term)) {
        frequencies[uses[0].0] += 1;
    }
    let usual_lengths =
        field_lengths(documents.iter().flatten()).map(|total| total / documents.len() as f32);
    let naming_weight = |uses: &[(usize, Field)]| {
        let term = uses[0].0;
        let naming = uses.iter().filter(|(_, field)| matches!(field, Field::Summary | Field::Path));
        let count = if terms.verbs.contains(&term) { 0 } else { naming.count() };
        count as f32 * rarity(frequencies[term], documents.len())
    };

    let mut postings = vec![Vec::new(); terms.stems.len()];
    for (operation, found) in documents.iter().enumerate() {
        let lengths = field_lengths(found);
        let name_weight = found.chunk_by(same_term).map(naming_weight).sum::<f32>().max(1e-6);
        for uses in found.chunk_by(same_term) {
            let weight = |&(_, field): &(usize, Field)| {
                let (weight, discount) = field.tuning();
                let relative_length = lengths[field as usize] / usual_lengths[field as usize];
                weight / (1.0 - discount + discount * relative_length)
            };
            let frequency: f32 = uses.iter().map(weight).sum();
            let strength = frequency / (frequency + SATURATION);
            let posting = Posting { operation, strength, share: naming_weight(uses) / name_weight };
            postings[uses[0].0].push(Node::integer(posting.pack()));
        }
    }
    postings
}
