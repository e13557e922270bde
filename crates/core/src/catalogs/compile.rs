//! A source's catalog, made in the same way by the build and by a refresh.

use std::cell::RefCell;

use codemode_catalog::{
    Catalog, CompileError, CompileOptions, Compiled, Compiler, ToolCompiler, ToolOptions,
};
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
    let built = open(compiler.finish(options))?;
    Ok(Built {
        idle_rules: idle_rules.take().iter().map(|rule| rule.as_ref().to_owned()).collect(),
        ..built
    })
}

/// The same for tools.
pub(crate) fn build_tool_catalog(
    source: &Source,
    compiler: ToolCompiler,
    mirrors_headers: bool,
) -> Result<Built, String> {
    open(compiler.finish(ToolOptions {
        mirrors_headers,
        hides: Some(&|tool| upstream::is_hidden_tool(source, tool)),
    }))
}

fn open(compiled: Result<Compiled, CompileError>) -> Result<Built, String> {
    let Compiled { bytes, warnings } = compiled.map_err(|error| error.to_string())?;
    if bytes.len() > MAX_CATALOG_BYTES {
        return Err(format!(
            "it compiles to {} bytes, and KV's limit is {MAX_CATALOG_BYTES}",
            bytes.len()
        ));
    }
    Ok(Built {
        catalog: Catalog::open(bytes).expect("it has just been written"),
        warnings,
        idle_rules: Vec::new(),
    })
}

/// Leaves out the parts of a URL in which people put credentials.
pub fn without_credentials(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
