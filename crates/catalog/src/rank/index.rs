//! Building the index: an object from each term to its postings.

use super::document::{Document, Field, Terms};
use super::{Posting, rarity};
use crate::Operation;
use crate::graph::{Builder, Node};

/// BM25's `k1`.
const SATURATION: f32 = 1.2;

pub(crate) fn build(builder: &mut Builder, operations: Node) -> Node {
    let mut terms = Terms::default();
    let operations = builder.value(operations).items().filter_map(Operation::from_row);
    let documents: Vec<_> =
        operations.map(|operation| Document::of(operation, &mut terms)).collect();
    let postings = postings(&documents, &terms);
    drop(documents);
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

fn postings(documents: &[Document], terms: &Terms<'_>) -> Vec<Vec<Node>> {
    let same_term = |a: &(usize, Field), b: &(usize, Field)| a.0 == b.0;
    let mut frequencies = vec![0; terms.stems.len()];
    for uses in documents.iter().flat_map(|document| document.found.chunk_by(same_term)) {
        frequencies[uses[0].0] += 1;
    }
    let usual_lengths = field_lengths(documents.iter().flat_map(|document| &document.found))
        .map(|total| total / documents.len() as f32);
    let naming_weight = |uses: &[(usize, Field)]| {
        let term = uses[0].0;
        let naming = uses.iter().filter(|(_, field)| matches!(field, Field::Summary | Field::Path));
        let count = if terms.verbs.contains(&term) { 0 } else { naming.count() };
        count as f32 * rarity(frequencies[term], documents.len())
    };

    let mut postings = vec![Vec::new(); terms.stems.len()];
    for (operation, Document { found, phrases }) in documents.iter().enumerate() {
        let present = Node::integer(Posting { operation, strength: 1.0, share: 0.0 }.pack());
        phrases.iter().for_each(|&phrase| postings[phrase].push(present));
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
