//! What a program can ask without waiting: the catalogs, and `accountId`.

use std::rc::Rc;

use codemode_catalog::{Catalog, DescribeOptions, Hit, Operation, split_flat_name};
use codemode_wire::Tool;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::shelf::Shelf;
use super::{Job, account};
use crate::config::Source;
use crate::upstream::Upstream;

const DEFAULT_HITS: usize = 10;
/// How much more a hit counts if the query names its source.
const NAMED_SOURCE: f32 = 1.6;
const MAX_HITS: usize = 1000;
const MAX_SUMMARY_BYTES: usize = 160;
const MAX_ID_BYTES: usize = 2000;

pub(super) struct Lookups<'a> {
    pub shelf: Shelf<'a>,
    pub account_id: Result<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchOptions {
    source: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DescribeArguments {
    source: Option<String>,
    field: Option<String>,
}

fn read_options<T: DeserializeOwned>(function: &str, options: Value) -> Result<T, String> {
    if !options.is_object() {
        return Err(format!("codemode.{function}: the options must be an object"));
    }
    serde_json::from_value(options).map_err(|error| format!("codemode.{function}: {error}"))
}

impl<'a> Lookups<'a> {
    pub async fn new(upstream: &'a Upstream<'a>, job: &Job<'_>) -> Self {
        let account_id = match job.tool {
            Tool::Execute => account::account_id(upstream.scope, upstream.caller, job).await,
            Tool::Search => Err("`accountId` is only in the execute tool.".into()),
        };
        Self { shelf: Shelf::new(upstream, job.tool), account_id }
    }

    pub fn search(&self, words: &str, options: Value) -> Result<Value, String> {
        let SearchOptions { source, limit } = read_options("search", options)?;
        let limit = limit.unwrap_or(DEFAULT_HITS);
        if limit > MAX_HITS {
            return Err(format!(
                "codemode.search: `limit` is at most {MAX_HITS}. To list everything, loop over `spec.paths`."
            ));
        }
        let lower_case = words[..words.floor_char_boundary(MAX_ID_BYTES)].to_lowercase();
        let asked: Vec<_> = lower_case.split(|c: char| !c.is_alphanumeric()).collect();
        let mut hits = Vec::new();
        for (source, catalog) in self.shelf.select(source.as_deref(), |_| true)? {
            let is_named = source.name.split('_').all(|part| asked.contains(&part));
            let weight = if is_named { NAMED_SOURCE } else { 1.0 };
            hits.extend(
                catalog
                    .search(words, limit)
                    .into_iter()
                    .map(|hit| (source, Hit { score: hit.score * weight, ..hit })),
            );
        }
        hits.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));
        let rows = hits.into_iter().take(limit).map(|(source, hit)| {
            let summary = hit.operation.summary(MAX_SUMMARY_BYTES);
            let mark = if hit.operation.is_deprecated() { " (deprecated)" } else { "" };
            json!({ "source": source.name, "id": hit.operation.id(), "summary": format!("{summary}{mark}") })
        });
        Ok(rows.collect())
    }

    /// The names of the sources that have tools, and are there.
    pub fn servers(&self, name: Option<&str>) -> Result<Value, String> {
        let selected = self.shelf.select(name, Source::has_tools)?.into_iter();
        Ok(selected
            .filter(|(source, _)| source.has_tools())
            .map(|(source, _)| &*source.name)
            .collect())
    }

    pub fn describe(&self, id: &str, options: Value) -> Result<String, String> {
        let DescribeArguments { source, field } = read_options("describe", options)?;
        let id = id[..id.floor_char_boundary(MAX_ID_BYTES)].trim();
        if source.is_none() && self.shelf.has(id) {
            return Err(format!(
                "{id:?} is a source. Use codemode.search(words, {{source: {id:?}}})."
            ));
        }
        // `docs.search` is how a program calls it.
        let called =
            id.split_once('.').filter(|(name, _)| source.is_none() && self.shelf.has(name));
        let (source, id) = called.map_or((source.as_deref(), id), |(name, id)| (Some(name), id));
        let sources = self.shelf.select(source, |_| true)?;
        let found = sources
            .iter()
            .filter_map(|&(source, catalog)| Some((source, catalog, find(source, catalog, id)?)));
        match found.collect::<Vec<_>>()[..] {
            [(source, catalog, operation)] => {
                let options = DescribeOptions {
                    source: &source.name,
                    enveloped: source.is_cloudflare(),
                    field: field.as_deref(),
                };
                catalog
                    .describe(operation, options)
                    .map_err(|error| format!("{}: {error}", operation.id()))
            }
            [] => Err(format!("There is no operation {id:?}. {}", suggest(&sources, id))),
            ref several => {
                let names: Vec<_> =
                    several.iter().map(|(source, ..)| source.name.as_str()).collect();
                Err(format!("Several sources have {id:?}. Pass {{source}}: {}.", names.join(", ")))
            }
        }
    }
}

/// Splits `GET /zones?name=a` into its method, if it has one, and its path.
fn method_and_path(id: &str) -> (Option<&str>, &str) {
    let (method, path) = id.split_once(' ').filter(|_| !id.starts_with('/')).unzip();
    (method, path.unwrap_or(id).trim().split('?').next().unwrap_or_default())
}

/// By method and path, by a path that has one method, by `operationId`, or by a tool's name or a flat one.
fn find<'c>(source: &Source, catalog: &'c Catalog, id: &str) -> Option<Operation<'c>> {
    let flat = || catalog.member(split_flat_name(id, [&*source.name])?.1);
    if let Some(member) = catalog.member(id).or_else(flat) {
        return Some(member);
    }
    let (method, path) = method_and_path(id);
    // OpenAI's description tells some operations apart by a query in their paths.
    let with_query = id
        .split_once(' ')
        .map(|(_, whole)| whole.trim())
        .filter(|whole| *whole != path && catalog.document().at("paths").get(whole).is_some());
    let within = source
        .servers
        .all()
        .filter_map(|base| path.strip_prefix(base.path()).filter(|rest| *rest != path));
    let mut paths = with_query.into_iter().chain([path]).chain(within);
    let by_route = paths.find_map(|path| match method {
        Some(method) => catalog.route(method, path),
        None => match catalog.routes(path)[..] {
            [only] => Some(only),
            _ => None,
        },
    });
    by_route.or_else(|| {
        catalog.operations().find(|operation| operation.definition.text("operationId") == id)
    })
}

fn suggest(sources: &[(&Source, &Rc<Catalog>)], id: &str) -> String {
    let (method, path) = method_and_path(id);
    let catalogs = || sources.iter().map(|(_, catalog)| catalog);
    let mut candidates: Vec<_> = catalogs().flat_map(|catalog| catalog.routes(path)).collect();
    if candidates.is_empty() && path.starts_with('/') {
        candidates.extend(
            catalogs().filter_map(|catalog| catalog.nearest_route(method.unwrap_or("GET"), path)),
        );
    } else if candidates.is_empty() {
        let mut hits: Vec<_> = catalogs().flat_map(|catalog| catalog.search(id, 3)).collect();
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        candidates.extend(hits.into_iter().take(3).map(|hit| hit.operation));
    }
    match candidates.iter().take(6).map(Operation::id).collect::<Vec<_>>().join(", ") {
        ids if ids.is_empty() => {
            "An id is a method and a path, or a tool's name, as codemode.search returns it.".into()
        }
        ids => format!("Nearest: {ids}"),
    }
}
