//! Reading a query as an intent and a list of concepts, each with the terms that can stand for it.

use std::sync::LazyLock;

use super::vocabulary::{Intent, is_stop_word, synonym_groups};
use super::words::{self, stem};
use crate::graph::Value;

const MAX_WORDS: usize = 24;
const PLAIN_VERB: f32 = 0.45;
const TELLING_VERB: f32 = 0.75;
const ASIDE: f32 = 0.4;
const SYNONYM: f32 = 0.7;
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
    /// How much the word matters for its part in the sentence, from 0 to 1.
    pub role: f32,
}

impl Query {
    pub fn read(text: &str, index: Value<'_>) -> Self {
        let is_known = |word: &str| index.get(&stem(word)).is_some();
        let words: Vec<_> = words::split(text)
            .take(MAX_WORDS)
            .map(str::to_lowercase)
            .flat_map(|word| split_compound(word, is_known))
            .collect();
        let is_filler =
            |word: &String| is_stop_word(word) || matches!(word.as_str(), "how" | "did");
        // Later in a query, a word such as "list" or "request" is a noun.
        let lead = words.iter().position(|word| !is_filler(word) && word != "bulk").unwrap_or(0);
        let intent = intent_of(&words[lead..]);

        let mut concepts: Vec<Concept> = Vec::new();
        for (position, word) in words.iter().enumerate().filter(|(_, word)| !is_filler(word)) {
            let verb = intent.filter(|_| position == lead);
            let terms = terms_for(&words, position, verb, index);
            let restates =
                |previous: &Concept| previous.terms.iter().any(|(term, _)| *term == terms[0].0);
            let role = match (verb, &words[..position]) {
                // The method says the most about these already.
                (Some(intent), _) if intent.is_plain(word) => PLAIN_VERB,
                (Some(_), _) => TELLING_VERB,
                // "in my account" says where, and "ip address" says one thing twice.
                (_, [.., preposition, owner])
                    if is_stop_word(preposition) && matches!(owner.as_str(), "my" | "our") =>
                {
                    ASIDE
                }
                (_, [.., before])
                    if !is_filler(before)
                        && position != lead + 1
                        && concepts.last().is_some_and(restates) =>
                {
                    ASIDE
                }
                _ => 1.0,
            };
            concepts.push(Concept { terms, role });
        }
        let phrases = concepts
            .windows(2)
            .map(|pair| words::phrase(&pair[0].terms[0].0, &pair[1].terms[0].0))
            .collect();
        Self { intent, concepts, phrases }
    }
}

fn intent_of(words: &[String]) -> Option<Intent> {
    let (verb, rest) = words.split_first()?;
    let undone = || verb.strip_prefix("un").and_then(Intent::of_verb).map(|_| Intent::Undo);
    // Whatever comes before "a" or "up" is a verb, and those that read are all known.
    let takes_object =
        rest.first().is_some_and(|next| matches!(next.as_str(), "a" | "an" | "the" | "my" | "up"));
    let redone = verb.strip_prefix("re").and_then(Intent::of_verb).is_some();
    Intent::of_verb(verb).or_else(undone).or((takes_object || redone).then_some(Intent::Act))
}

fn terms_for(
    words: &[String],
    position: usize,
    verb: Option<Intent>,
    index: Value<'_>,
) -> Vec<(String, f32)> {
    let word = &words[position];
    let mut terms = vec![(stem(word), 1.0)];
    // "health check" also means `healthchecks`, and "back up" `backup`.
    let pairs = words[position.saturating_sub(1)..].windows(2).take(position.min(1) + 1);
    terms.extend(pairs.map(|pair| (stem(&pair.concat()), 0.9)));
    let base = word
        .strip_prefix("un")
        .or(word.strip_prefix("re"))
        .filter(|base| verb.is_some() && Intent::of_verb(base).is_some());
    terms.extend(base.map(|base| (stem(base), 0.9)));
    let groups =
        SYNONYM_STEMS.iter().filter(|group| terms.iter().any(|(term, _)| group.contains(term)));
    let synonyms: Vec<_> = groups.flatten().map(|synonym| (synonym.clone(), SYNONYM)).collect();
    terms.extend(synonyms);
    if let Some(intent) = verb {
        terms.extend(intent.usual_verbs().iter().map(|verb| (stem(verb), USUAL_VERB)));
    } else if index.get(&terms[0].0).is_none() {
        let near: Vec<_> =
            near_spellings(&terms[0].0, index).map(|term| (term.into(), NEAR_SPELLING)).collect();
        terms.extend(near);
    }
    terms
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
            // Another number is another thing.
            !unknown.ends_with(|last: char| last.is_ascii_digit())
                && term.len().abs_diff(unknown.len()) <= 1
                && term.as_bytes().first() == unknown.as_bytes().first()
                && strsim::osa_distance(term, unknown) == 1
        };
        unknown.len() >= 4 && term.starts_with(unknown) && !term.contains(' ')
            || unknown.len() >= 5 && is_typo()
    });
    terms.take(MAX_NEAR_SPELLINGS)
}
