//! Reading a query as an intent and a list of concepts, each with the terms that can stand for it.

use std::sync::LazyLock;

use super::vocabulary::{Intent, is_stop_word, synonym_groups};
use super::words::{self, stem};
use crate::graph::Value;

const MAX_WORDS: usize = 24;
const SYNONYM: f32 = 0.62;
const USUAL_VERB: f32 = 0.5;
const NEAR_SPELLING: f32 = 0.7;
const MAX_NEAR_SPELLINGS: usize = 6;

static SYNONYM_STEMS: LazyLock<Vec<Vec<String>>> =
    LazyLock::new(|| synonym_groups().map(|group| group.map(stem).collect()).collect());

pub(super) struct Query {
    pub intent: Option<Intent>,
    pub concepts: Vec<Concept>,
    /// The terms for neighbouring words.
    pub phrases: Vec<String>,
}

pub(super) struct Concept {
    /// Each with how far it stands for the word, from 0 to 1. The word's own term is first.
    pub terms: Vec<(String, f32)>,
    /// The query's verb, of which the method already says the most.
    pub is_verb: bool,
}

impl Query {
    pub fn read(text: &str, index: Value<'_>) -> Self {
        let is_known = |word: &str| index.get(&stem(word)).is_some();
        let words: Vec<_> = words::split(text)
            .take(MAX_WORDS)
            .map(str::to_lowercase)
            .flat_map(|word| split_compound(word, is_known))
            .collect();
        let verb = words.iter().enumerate().find_map(|(position, word)| {
            // Later in a query, a word such as "list" or "request" is a noun.
            let leads = words[..position]
                .iter()
                .all(|word| is_stop_word(word) || word == "how" || word == "bulk");
            Some((position, Intent::of_verb(word).filter(|_| leads)?))
        });

        let mut concepts = Vec::new();
        for (position, word) in words.iter().enumerate() {
            if is_stop_word(word) || word == "how" {
                continue;
            }
            let intent = verb.filter(|&(at, _)| at == position).map(|(_, intent)| intent);
            let own = stem(word);
            let mut terms = vec![(own.clone(), 1.0)];
            // "health check" also means `healthchecks`.
            let pairs = words[position.saturating_sub(1)..].windows(2).take(position.min(1) + 1);
            terms.extend(pairs.map(|pair| (stem(&pair.concat()), 0.9)));
            let groups = SYNONYM_STEMS.iter().filter(|group| group.contains(&own));
            terms.extend(groups.flatten().map(|synonym| (synonym.clone(), SYNONYM)));
            if let Some(intent) = intent {
                terms.extend(intent.usual_verbs().iter().map(|verb| (stem(verb), USUAL_VERB)));
            } else if !is_known(word) {
                terms.extend(near_spellings(&own, index).map(|term| (term.into(), NEAR_SPELLING)));
            }
            concepts.push(Concept { terms, is_verb: intent.is_some() });
        }
        let phrases = concepts
            .windows(2)
            .map(|pair| words::phrase(&pair[0].terms[0].0, &pair[1].terms[0].0))
            .collect();
        Self { intent: verb.map(|(_, intent)| intent), concepts, phrases }
    }
}

/// An unknown word as two known ones, if it is that: "loadbalancer".
fn split_compound(word: String, is_known: impl Fn(&str) -> bool) -> Vec<String> {
    if word.is_ascii() && !is_known(&word) {
        let mut splits = (3..word.len().saturating_sub(3)).rev().map(|at| word.split_at(at));
        if let Some((first, second)) = splits.find(|(a, b)| is_known(a) && is_known(b)) {
            return vec![first.to_owned(), second.to_owned()];
        }
    }
    vec![word]
}

/// Terms that an unknown one abbreviates or misspells.
fn near_spellings<'a>(unknown: &str, index: Value<'a>) -> impl Iterator<Item = &'a str> {
    let terms = index.entries().map(|(term, _)| term).filter(move |term| {
        let is_typo = || {
            term.len().abs_diff(unknown.len()) <= 1
                && term.as_bytes().first() == unknown.as_bytes().first()
                && strsim::osa_distance(term, unknown) == 1
        };
        unknown.len() >= 4 && term.starts_with(unknown) && !term.contains(' ')
            || unknown.len() >= 5 && is_typo()
    });
    terms.take(MAX_NEAR_SPELLINGS)
}
