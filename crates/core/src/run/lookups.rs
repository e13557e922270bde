//! What a program can ask without waiting: the catalogs, and `accountId`.

use std::rc::Rc;

use codemode_catalog::{Catalog, DescribeOptions, Operation};
use codemode_wire::Tool;
use futures_util::future::join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Job, account};
use crate::access::Caller;
use crate::catalogs::Loaded;
use crate::config::Source;
use crate::server::Scope;

const DEFAULT_HITS: usize = 10;
const MAX_HITS: usize = 1000;
const MAX_SUMMARY_BYTES: usize = 160;
const MAX_ID_BYTES: usize = 2000;

pub(super) struct Lookups<'a> {
    /// The sources that the caller may see, in the configuration's order.
    visible: Vec<(&'a Source, Loaded)>,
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
    pub async fn load(scope: Scope<'a>, caller: &Caller, job: &Job<'_>) -> Self {
        let sources = scope.server.manifest.sources.iter().filter(|source| caller.may_see(source));
        let loads = sources
            .map(async |source| (source, scope.server.catalogs.get(scope.platform, source).await));
        let visible = join_all(loads).await;
        let account_id = match job.tool {
            Tool::Execute => account::account_id(scope, caller, job).await,
            Tool::Search => Err("`accountId` is only in the execute tool.".into()),
        };
        Self { visible, account_id }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.visible.iter().map(|(source, _)| source.name.as_str())
    }

    /// One source by name, or else all of them.
    fn select(&self, name: Option<&str>) -> Result<Vec<(&'a Source, &Rc<Catalog>)>, String> {
        let selected =
            self.visible.iter().filter(|(source, _)| name.is_none_or(|name| source.name == name));
        let selected = selected
            .map(|(source, loaded)| Ok((*source, loaded.as_ref().map_err(ToString::to_string)?)));
        let selected: Vec<_> = selected.collect::<Result<_, String>>()?;
        match (selected.is_empty(), self.names().collect::<Vec<_>>().join(", ")) {
            (false, _) => Ok(selected),
            (true, names) if names.is_empty() => Err("No source is open to this caller.".into()),
            (true, names) => {
                Err(format!("No such source is open to this caller. The sources are: {names}."))
            }
        }
    }

    pub fn catalog(&self, name: &str) -> Result<Rc<Catalog>, String> {
        Ok(Rc::clone(self.select(Some(name))?[0].1))
    }

    /// The size of what a search reads, to charge for it.
    pub fn catalog_bytes(&self) -> usize {
        self.visible
            .iter()
            .filter_map(|(_, loaded)| Some(loaded.as_ref().ok()?.as_bytes().len()))
            .sum()
    }

    pub fn search(&self, words: &str, options: Value) -> Result<Value, String> {
        let SearchOptions { source, limit } = read_options("search", options)?;
        let limit = limit.unwrap_or(DEFAULT_HITS);
        if limit > MAX_HITS {
            return Err(format!(
                "codemode.search: `limit` is at most {MAX_HITS}. To list everything, loop over `spec.paths`."
            ));
        }
        let mut hits = Vec::new();
        for (source, catalog) in self.select(source.as_deref())? {
            hits.extend(catalog.search(words, limit).into_iter().map(|hit| (source, hit)));
        }
        hits.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));
        let rows = hits.into_iter().take(limit).map(|(source, hit)| {
            let summary = hit.operation.summary();
            let summary = &summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)];
            let mark = if hit.operation.is_deprecated() { " (deprecated)" } else { "" };
            json!({ "source": source.name, "id": hit.operation.id(), "summary": format!("{summary}{mark}") })
        });
        Ok(rows.collect())
    }

    pub fn describe(&self, id: &str, options: Value) -> Result<String, String> {
        let DescribeArguments { source, field } = read_options("describe", options)?;
        let id = id[..id.floor_char_boundary(MAX_ID_BYTES)].trim();
        let sources = self.select(source.as_deref())?;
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
            [] => Err(format!("There is no operation {id:?}. {}", suggest(sources[0].1, id))),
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

/// By method and path, by a path that has one method, or by `operationId`.
fn find<'c>(source: &Source, catalog: &'c Catalog, id: &str) -> Option<Operation<'c>> {
    let (method, path) = method_and_path(id);
    let mut paths = [Some(path), path.strip_prefix(source.base_url.path())].into_iter().flatten();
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

fn suggest(catalog: &Catalog, id: &str) -> String {
    let (method, path) = method_and_path(id);
    let mut candidates = catalog.routes(path);
    if candidates.is_empty() && path.starts_with('/') {
        candidates.extend(catalog.nearest_route(method.unwrap_or("GET"), path));
    } else if candidates.is_empty() {
        candidates.extend(catalog.search(id, 3).into_iter().map(|hit| hit.operation));
    }
    match candidates.iter().take(6).map(Operation::id).collect::<Vec<_>>().join(", ") {
        ids if ids.is_empty() => {
            "An id is a method and a path, as codemode.search returns it.".into()
        }
        ids => format!("Nearest: {ids}"),
    }
}
