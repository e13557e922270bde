//! What the operator lets anyone do with a source.

use http::Method;
use serde::{Deserialize, Serialize};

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

    pub(crate) fn hides_any(&self) -> bool {
        self.read_only || self.restricts_routes()
    }

    pub(crate) fn is_left_out(&self, method: &Method, path: &str, reading: Reading) -> bool {
        self.only.as_ref().is_some_and(|only| !matches_any(only, method, path, reading))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &RoutePattern> {
        self.only.iter().flatten().chain(&self.deny).chain(&self.reads).chain(&self.writes)
    }
}
