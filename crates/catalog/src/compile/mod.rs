//! From an OpenAPI document to a catalog's bytes.

mod parse;
mod paths;
pub(crate) mod pointer;
mod references;

use crate::graph::{self, Builder, Node};
use crate::rank;

#[derive(Clone, Copy, Debug, Default)]
pub struct CompileOptions {
    /// Puts the path segment after an account or zone id first in each `tags`, and lets search and
    /// `describe` know of the GraphQL endpoint, which Cloudflare's description lacks.
    pub cloudflare: bool,
}

pub struct Compiled {
    pub bytes: Vec<u8>,
    /// Flaws that cost only the schema they are in, each with its location.
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("it is an HTML or XML page, not an OpenAPI description")]
    Markup,
    #[error("it is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it is not an OpenAPI description: it has no `openapi` version")]
    NotOpenApi,
    #[error("it is OpenAPI {0}, and only OpenAPI 3 is supported")]
    UnsupportedVersion(String),
    #[error("it has {0} operations, and the limit is {limit}", limit = rank::MAX_OPERATIONS)]
    TooManyOperations(usize),
}

pub fn compile(description: &str, options: CompileOptions) -> Result<Compiled, CompileError> {
    let description = description.trim_start_matches('\u{feff}');
    if description.trim_start().starts_with('<') {
        return Err(CompileError::Markup);
    }
    let mut builder = Builder::default();
    let raw = parse::json(&mut builder, description)?;
    check_version(&builder, raw)?;
    let (resolved, warnings) = references::resolve(&mut builder, raw);
    let (document, mut operations) = paths::normalise(&mut builder, resolved, options);
    if options.cloudflare && builder.value(document).at("paths").get("/graphql").is_none() {
        let definition = parse::json(&mut builder, include_str!("cloudflare-graphql.json"))?;
        let [method, path] = ["post", "/graphql"].map(|text| builder.string(text).into());
        operations.push(builder.array(&[method, path, definition]));
    }
    if operations.len() > rank::MAX_OPERATIONS {
        return Err(CompileError::TooManyOperations(operations.len()));
    }
    let operations = builder.array(&operations);
    let terms = rank::build_index(&mut builder, operations);
    let root =
        builder.record(&[("document", document), ("operations", operations), ("terms", terms)]);
    let (builder, root) = builder.compact(root);
    Ok(Compiled { bytes: graph::write(builder.value(root)), warnings })
}

fn check_version(builder: &Builder, document: Node) -> Result<(), CompileError> {
    let document = builder.value(document);
    let version = document.get("openapi").or(document.get("swagger"));
    let version = version.ok_or(CompileError::NotOpenApi)?.to_json();
    match version.trim_matches('"') {
        version if version.starts_with('3') => Ok(()),
        version => Err(CompileError::UnsupportedVersion(version.to_owned())),
    }
}
