//! Scoring every operation against a query.

use super::query::{Concept, Query};
use super::vocabulary::Intent;
use super::{Posting, rarity, words};
use crate::graph::Value;
use crate::{Catalog, Operation};

const PHRASE_WEIGHT: f32 = 0.15;
/// What each segment of a path costs, since the commonest tasks have the shortest paths.
const DEPTH_COST: f32 = 0.04;
/// That of a usual path, so that tools and operations compare.
const TOOL_DEPTH: usize = 3;
const MAX_COUNTED_DEPTH: usize = 8;
/// What remains of a score for each better hit on the same resource, which leaves room for other readings.
const REPEATED: f32 = 0.93;
const MAX_REPEATS: i32 = 3;
/// What remains of a score when the method does not suit the verb at all.
const WRONG_METHOD: f32 = 0.45;
const DEPRECATED: f32 = 0.8;
/// The bonus for an operation whose name the query covers entirely.
const NAME_COVERED: f32 = 0.7;
const LEAST_SUITABILITY: f32 =
    WRONG_METHOD * DEPRECATED * (1.0 - DEPTH_COST * MAX_COUNTED_DEPTH as f32);

pub struct Hit<'a> {
    pub operation: Operation<'a>,
    /// Relative to the query's own weight, so that hits from several catalogs compare.
    pub score: f32,
}

/// What a query, or one concept of it, has found in one operation.
#[derive(Clone, Copy, Default)]
struct Evidence {
    relevance: f32,
    /// The weight of the concepts that were found at all.
    found: f32,
    name_share: f32,
}

impl Catalog {
    /// The best operations first.
    pub fn search(&self, words: &str, limit: usize) -> Vec<Hit<'_>> {
        let index = self.root().at("terms");
        let Some(rows) = self.root().at("operations").as_array() else { return Vec::new() };
        let query = Query::read(words, index);
        let mut totals = vec![Evidence::default(); rows.len()];
        let (mut query_weight, mut known, mut asked) = (0.0, 0.0, 0.0);
        for concept in &query.concepts {
            let (weight, closeness) = weigh(concept, index, &mut totals);
            query_weight += weight;
            known += concept.role * closeness.sqrt();
            asked += concept.role;
        }
        // Words that this API lacks change no order here, but rank it below an API that has them.
        let understood = (known / asked).powi(2);
        for postings in query.phrases.iter().filter_map(|phrase| index.get(phrase)?.as_array()) {
            let bonus = PHRASE_WEIGHT * rarity(postings.len(), totals.len());
            for posting in postings.iter().filter_map(Value::as_integer).map(Posting::unpack) {
                if let Some(total) = totals.get_mut(posting.operation) {
                    total.relevance += bonus;
                }
            }
        }

        let candidates = std::iter::zip(rows.iter(), totals).filter(|(_, total)| total.found > 0.0);
        let mut scored: Vec<_> = candidates
            .map(|(row, total)| {
                let coverage = (total.found / query_weight).sqrt();
                let named = 1.0 + NAME_COVERED * total.name_share.min(1.0);
                (total.relevance / query_weight * coverage * named * understood, row)
            })
            .collect();
        // What follows only lowers a score by a bounded factor, so the rest cannot catch up.
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let threshold = scored
            .get(limit)
            .map_or(0.0, |last| last.0 * LEAST_SUITABILITY * REPEATED.powi(MAX_REPEATS));
        let contenders = scored.into_iter().take_while(|(score, _)| *score >= threshold);
        let mut hits: Vec<_> = contenders
            .filter_map(|(score, row)| {
                let operation = Operation::from_row(row)?;
                Some(Hit { operation, score: score * suitability(&query, operation) })
            })
            .collect();
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut repeats = rustc_hash::FxHashMap::<&str, i32>::default();
        for hit in &mut hits {
            let resource = hit.operation.path.rsplit('/').find(|segment| !segment.starts_with('{'));
            let repeats = repeats.entry(resource.unwrap_or_default()).or_default();
            hit.score *= REPEATED.powi((*repeats).min(MAX_REPEATS));
            *repeats += 1;
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        hits.truncate(limit);
        hits
    }
}

/// Adds each operation's best evidence for a concept to `totals`. Returns the concept's weight, and
/// how close to its word the catalog comes.
fn weigh(concept: &Concept, index: Value<'_>, totals: &mut [Evidence]) -> (f32, f32) {
    let known: Vec<_> = concept
        .terms
        .iter()
        .filter_map(|(term, closeness)| Some((index.get(term)?.as_array()?, *closeness)))
        .collect();
    let Some(&(likeliest, nearest)) = known.first() else { return (0.0, 0.0) };
    let role = concept.role;
    let weight = role * rarity(likeliest.len(), totals.len());

    let mut best = vec![Evidence::default(); totals.len()];
    for (postings, closeness) in known {
        // A rare synonym is no better evidence than the word itself would be.
        let own_weight = weight.min(role * rarity(postings.len(), totals.len()));
        let term_weight = closeness * weight.midpoint(own_weight);
        for posting in postings.iter().filter_map(Value::as_integer).map(Posting::unpack) {
            if let Some(best) = best.get_mut(posting.operation) {
                best.relevance = best.relevance.max(term_weight * posting.strength);
                best.found = best.found.max(weight * closeness.sqrt());
                best.name_share = best.name_share.max(posting.share * closeness);
            }
        }
    }
    for (total, best) in totals.iter_mut().zip(best) {
        total.relevance += best.relevance;
        total.found += best.found;
        total.name_share += best.name_share;
    }
    (weight, nearest)
}

/// The method that a tool would have, going by the verb in its name.
fn likely_method(tool: Operation<'_>) -> &'static str {
    match words::split(tool.path).find_map(|word| Intent::of_verb(&word.to_lowercase())) {
        _ if tool.claims_read_only() => "get",
        Some(Intent::List | Intent::Read) => "get",
        Some(Intent::Change) => "patch",
        Some(Intent::Delete) => "delete",
        Some(Intent::Create | Intent::Act | Intent::Undo) | None => "post",
    }
}

fn suitability(query: &Query, operation: Operation<'_>) -> f32 {
    let (method, depth) = match operation.method {
        "" => (likely_method(operation), TOOL_DEPTH),
        method => (method, operation.path.matches('/').count().min(MAX_COUNTED_DEPTH)),
    };
    let method = match query.intent {
        Some(intent) => intent.suits(method, operation.path.ends_with('}')),
        // With no verb, a query is more often after something to read.
        None if method == "get" => 1.0,
        None if method == "delete" => 0.65,
        None => 0.85,
    };
    let age = if operation.is_deprecated() { DEPRECATED } else { 1.0 };
    (WRONG_METHOD + (1.0 - WRONG_METHOD) * method) * age * (1.0 - DEPTH_COST * depth as f32)
}
