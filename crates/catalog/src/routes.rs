//! Finding the operation that a concrete path means, or comes closest to.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Catalog, Operation};

/// Bounds the work of comparing a path with every route.
const MAX_COMPARED_SEGMENTS: usize = 16;
const MAX_COMPARED_SEGMENT_BYTES: usize = 48;

/// Without the empty ones.
pub fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// The templates, segment by segment. Each node is a hash of the way to it, in which all segments
/// with a parameter count as one. A collision only adds a candidate.
#[derive(Default)]
pub(crate) struct RouteTree(FxHashMap<u64, Vec<usize>>);

impl RouteTree {
    fn child(parent: u64, literal: Option<&str>) -> u64 {
        FxBuildHasher.hash_one((parent, literal))
    }

    pub fn of(catalog: &Catalog) -> Self {
        let mut tree = Self::default();
        for (position, operation) in catalog.operations().enumerate() {
            let leaf = segments(operation.path).fold(0, |parent, segment| {
                tree.0.entry(parent).or_default();
                Self::child(parent, Some(segment).filter(|segment| !segment.contains('{')))
            });
            tree.0.entry(leaf).or_default().extend((!operation.is_tool()).then_some(position));
        }
        tree
    }

    /// The positions of the operations that may fit, in order.
    fn candidates(&self, path: &str) -> Vec<usize> {
        let leaves = segments(path).fold(vec![0], |parents, segment| {
            let children = parents
                .iter()
                .flat_map(|&parent| [Some(segment), None].map(|way| Self::child(parent, way)));
            children.filter(|child| self.0.contains_key(child)).collect()
        });
        let mut positions: Vec<_> =
            leaves.iter().filter_map(|leaf| self.0.get(leaf)).flatten().copied().collect();
        positions.sort_unstable();
        positions
    }
}

/// How many literal bytes of a template's segment match, if all of them do.
fn match_segment(template: &str, segment: &str) -> Option<usize> {
    let (Some(open), Some(close)) = (template.find('{'), template.rfind('}')) else {
        return (template == segment).then_some(template.len());
    };
    let (before, after) = (&template[..open], &template[close + 1..]);
    let parameter = segment.strip_prefix(before)?.strip_suffix(after)?;
    (!parameter.is_empty()).then_some(before.len() + after.len())
}

fn match_path(template: &str, path: &str) -> Option<usize> {
    let mut given = segments(path);
    let literal_bytes = segments(template)
        .try_fold(0, |sum, template| Some(sum + match_segment(template, given.next()?)?))?;
    given.next().is_none().then_some(literal_bytes)
}

/// Ids are long or have digits, and are what a template's parameter stands for.
fn looks_like_id(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    digits > 1 || segment.contains(['.', '{']) || digits == segment.len()
}

fn substitution_cost(template: &str, segment: &str) -> f64 {
    if template == segment {
        0.0
    } else if template.contains('{') {
        if looks_like_id(segment) { 0.0 } else { 0.4 }
    } else {
        1.5 * (1.0 - strsim::normalized_damerau_levenshtein(template, segment)).sqrt()
    }
}

/// `path` with one of its slashes read as part of a name: `dns/records` for `dns_records`.
fn joined_spellings(path: &str) -> Vec<String> {
    let slashes = path.match_indices('/').skip(1).take(MAX_COMPARED_SEGMENTS);
    let between_words =
        slashes.map(|(at, _)| (&path[..at], &path[at + 1..])).filter(|(before, after)| {
            let neighbours = [before.rsplit('/').next(), after.split('/').next()];
            !neighbours.into_iter().flatten().any(looks_like_id)
        });
    between_words
        .flat_map(|(before, after)| ["_", "-"].map(|joint| [before, joint, after].concat()))
        .collect()
}

impl Catalog {
    /// The operations whose template fits `path`, the most literal first.
    pub fn routes(&self, path: &str) -> Vec<Operation<'_>> {
        let rows = self.root().at("operations").as_array();
        let candidates = self.route_tree().candidates(path).into_iter();
        let mut found: Vec<_> = candidates
            .filter_map(|position| Operation::from_row(rows?.item(position)))
            .filter_map(|operation| Some((match_path(operation.path, path)?, operation)))
            .collect();
        found.sort_by_key(|(literal, operation)| {
            (operation.path != path, std::cmp::Reverse(*literal))
        });
        found.into_iter().map(|(_, operation)| operation).collect()
    }

    /// `path` is a template or a concrete path, without a query.
    pub fn route(&self, method: &str, path: &str) -> Option<Operation<'_>> {
        let mut routes = self.routes(path).into_iter();
        routes.find(|operation| operation.method.eq_ignore_ascii_case(method))
    }

    /// The operation nearest to a route that does not exist, by edit distance over segments, if any is near.
    pub fn nearest_route(&self, method: &str, path: &str) -> Option<Operation<'_>> {
        let spellings = joined_spellings(path);
        let nearest = spellings.iter().find_map(|path| self.route(method, path));
        nearest.or_else(|| self.nearest_by_distance(method, path))
    }

    fn nearest_by_distance(&self, method: &str, path: &str) -> Option<Operation<'_>> {
        let given: Vec<_> = segments(path)
            .take(MAX_COMPARED_SEGMENTS)
            .map(|segment| &segment[..segment.floor_char_boundary(MAX_COMPARED_SEGMENT_BYTES)])
            .collect();
        // Few distinct segments make up all routes, and comparing them is the costly part.
        let mut costs = FxHashMap::<&str, Vec<f64>>::default();
        let scored = self.operations().map(|operation| {
            let mut row: Vec<f64> = (0..=given.len()).map(|skipped| skipped as f64).collect();
            for template in segments(operation.path) {
                let costs = costs.entry(template).or_insert_with(|| {
                    given.iter().map(|segment| substitution_cost(template, segment)).collect()
                });
                // Leaving a segment out is the commonest mistake, so it costs the least.
                let (mut diagonal, omission) = (row[0], 0.6);
                row[0] += omission;
                for (index, cost) in costs.iter().enumerate() {
                    let best =
                        (diagonal + cost).min(row[index] + 1.0).min(row[index + 1] + omission);
                    diagonal = std::mem::replace(&mut row[index + 1], best);
                }
            }
            let other_method =
                if operation.method.eq_ignore_ascii_case(method) { 0.0 } else { 0.3 };
            let deprecated = if operation.is_deprecated() { 0.1 } else { 0.0 };
            (row[given.len()] + other_method + deprecated, operation)
        });
        let nearest = scored.min_by(|a, b| a.0.total_cmp(&b.0));
        nearest
            .filter(|&(distance, _)| distance < 0.25 + 0.5 * given.len() as f64)
            .map(|(_, operation)| operation)
    }
}
