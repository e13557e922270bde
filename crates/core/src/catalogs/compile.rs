//! A source's catalog, made in the same way by the build and by a refresh.

use std::cell::RefCell;

use codemode_catalog::{Catalog, CompileOptions, Compiler};
use url::Url;

use crate::config::{Reading, Source, matches_any};
use crate::upstream;

/// The most that a KV value or a static asset can be.
const MAX_CATALOG_BYTES: usize = 25 << 20;

pub struct Built {
    pub catalog: Catalog,
    pub warnings: Vec<String>,
    /// Those that match no operation, and may be mistyped.
    pub idle_rules: Vec<String>,
}

/// `compiler` has been given the description's files. What the source's rules deny is left out.
pub fn build_catalog(source: &Source, compiler: Compiler) -> Result<Built, String> {
    let idle_rules = RefCell::new(source.rules.patterns().collect::<Vec<_>>());
    let hides = |method: &str, template: &str| {
        if let Ok(method) = method.parse() {
            idle_rules
                .borrow_mut()
                .retain(|rule| !matches_any(&[rule], &method, template, Reading::Template));
        }
        upstream::is_hidden(source, method, template)
    };
    let options = CompileOptions { cloudflare: source.is_cloudflare(), hides: Some(&hides) };
    let compiled = compiler.finish(options).map_err(|error| error.to_string())?;
    let size = compiled.bytes.len();
    if size > MAX_CATALOG_BYTES {
        return Err(format!("it compiles to {size} bytes, and KV's limit is {MAX_CATALOG_BYTES}"));
    }
    let catalog = Catalog::open(compiled.bytes).expect("it has just been written");
    Ok(Built {
        catalog,
        warnings: compiled.warnings,
        idle_rules: idle_rules.take().iter().map(|rule| rule.as_ref().to_owned()).collect(),
    })
}

/// Leaves out the parts of a URL in which people put credentials.
pub fn without_credentials(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
