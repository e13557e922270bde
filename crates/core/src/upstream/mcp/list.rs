//! Fetching every page of a server's tools, and compiling them.

use std::collections::HashSet;

use codemode_catalog::{Catalog, ToolCompiler};
use serde::Deserialize;

use super::link::Link;
use super::post::Outbound;
use super::{Client, Fault};
use crate::catalogs::build_tool_catalog;
use crate::mcp::Era;

/// All pages together.
const MAX_BYTES: usize = 4 << 20;

pub(super) struct Fetched {
    pub catalog: Catalog,
    pub era: Era,
    /// How long the server says that it stays fresh, if it does.
    pub lifetime_ms: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    next_cursor: Option<String>,
    ttl_ms: Option<f64>,
}

impl Client<'_> {
    pub(super) async fn fetch_list(&self, key: &str, era: Option<Era>) -> Result<Fetched, Fault> {
        self.linked(key, era, async |link| self.fetch_pages(link).await).await
    }

    async fn fetch_pages(&self, link: &Link) -> Result<Fetched, Fault> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Fault::unanswered(format!("its list of tools cannot be used: {cause}."))
        };
        let (mut compiler, mut bytes, mut lifetime_ms) = (ToolCompiler::default(), 0, None);
        let (mut cursor, mut seen) = (None::<Vec<u8>>, HashSet::new());
        loop {
            let params = Vec::from_iter(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let result =
                self.request(link, &Outbound { params, ..Outbound::new("tools/list") }).await?;
            bytes += result.bytes.len();
            if bytes > MAX_BYTES {
                return Err(unusable(&format!("it is over the limit of {MAX_BYTES} bytes")));
            }
            let json = str::from_utf8(&result.bytes).map_err(|error| unusable(&error))?;
            let page: Page = serde_json::from_str(json).map_err(|error| unusable(&error))?;
            compiler.add_page(json).map_err(|error| unusable(&error))?;
            lifetime_ms = lifetime_ms.into_iter().chain(page.ttl_ms.map(|ttl| ttl as u64)).min();
            match page.next_cursor {
                Some(next) if !seen.insert(next.clone()) => {
                    return Err(unusable(&"its pages go round in a circle"));
                }
                Some(next) => cursor = Some(serde_json::to_vec(&next).expect("it is a string")),
                None => break,
            }
        }
        let built = build_tool_catalog(self.source, compiler, link.is_modern())
            .map_err(|cause| unusable(&cause))?;
        if let Some(first) = built.warnings.first() {
            let (name, count) = (&self.source.name, built.warnings.len());
            self.upstream
                .scope
                .platform
                .log_error(&format!("{count} of the tools of `{name}` are left out: {first}"));
        }
        Ok(Fetched { catalog: built.catalog, era: link.era(), lifetime_ms })
    }
}
