//! What the operator lets anyone do with a source.

use std::collections::HashSet;

use codemode_catalog::Catalog;
use http::Method;
use serde::{Deserialize, Serialize};

use super::routes::without_format;
use super::{Reading, RoutePattern, matches_any};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub read_only: bool,
    /// If set, all else is denied.
    pub only: Option<Vec<RoutePattern>>,
    pub deny: Vec<RoutePattern>,
    /// Requests that count as reads, and as writes, whatever their methods are.
    pub reads: Vec<RoutePattern>,
    pub writes: Vec<RoutePattern>,
}

impl Rules {
    pub(crate) fn restricts_routes(&self) -> bool {
        self.only.is_some() || !self.deny.is_empty()
    }

    pub(crate) fn is_left_out(&self, method: &Method, path: &str, reading: Reading) -> bool {
        self.only.as_ref().is_some_and(|only| !matches_any(only, method, path, reading))
    }

    /// Slack and others like it take a GET for the POST that they describe, so it counts as that does.
    pub fn guard_against_get(&mut self, paths_without_get: &[String], catalog: &Catalog) {
        let key = |path: &str| without_format(path.trim_end_matches('/')).to_ascii_lowercase();
        let gets = catalog.operations().filter(|operation| operation.method == "get");
        let gets: HashSet<_> = gets.map(|operation| key(operation.path)).collect();
        for path in paths_without_get.iter().filter(|path| !gets.contains(&key(path))) {
            let is_read = |method| matches_any(&self.reads, method, path, Reading::Strict);
            if ![Method::GET, Method::POST].iter().any(is_read) {
                self.writes.extend(RoutePattern::try_from(format!("GET {path}")));
            }
        }
    }
}
