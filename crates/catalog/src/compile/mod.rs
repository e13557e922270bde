//! From an OpenAPI description to a catalog's bytes.

mod parse;
mod parts;
mod paths;
pub(crate) mod pointer;
mod references;
mod swagger;
mod tools;

use url::Url;

use crate::graph::{self, Builder, Node, Value};
use crate::{Operation, names, rank};
pub use parse::Text;
use parts::Parts;
pub use tools::{ToolCompiler, ToolOptions};

/// Whether an operation is left out, by its method in upper case and its path template.
pub type Hides<'a> = &'a dyn Fn(&str, &str) -> bool;

#[derive(Clone, Copy, Default)]
pub struct CompileOptions<'a> {
    /// Puts the path segment after an account or zone id first in each `tags`, and lets search and
    /// `describe` know of the GraphQL endpoint, which Cloudflare's description lacks.
    pub cloudflare: bool,
    pub hides: Option<Hides<'a>>,
}

pub struct Compiled {
    pub bytes: Vec<u8>,
    /// References that lead nowhere, each with its location. One costs only the schema it is in.
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error("it is an HTML or XML page, not an OpenAPI description")]
    Markup,

    #[error("it is not valid JSON: {0}")]
    Json(serde_json::Error),
    #[error("it is not valid YAML: {0}")]
    Yaml(String),
    #[error("it is not an OpenAPI description: it has no `openapi` or `swagger` version")]
    NotOpenApi,
    #[error("it has version {0}, and only Swagger 2.0 and OpenAPI 3 are supported")]
    UnsupportedVersion(String),
    #[error("it has no list of `tools`")]
    NoTools,
    #[error("it redirects to where a description may not refer")]
    Redirected,
    #[error("it refers to over {limit} other files", limit = parts::MAX_PARTS)]
    TooManyParts,
    #[error("it has {0} operations, and the limit is {limit}", limit = rank::MAX_OPERATIONS)]
    TooManyOperations(usize),
}

/// Compiles a description that is in one piece.
pub fn compile(description: &str, options: CompileOptions<'_>) -> Result<Compiled, CompileError> {
    let nowhere = Url::parse("about:blank").expect("it is a URL");
    Compiler::new(nowhere, Text::Whole(description))?.finish(options)
}

/// Compiles a description whose other files the caller fetches, so that it does no I/O itself.
pub struct Compiler {
    builder: Builder,
    document: Node,
    is_swagger: bool,
    parts: Parts,
}

impl Compiler {
    /// Reads the main file, which is JSON or YAML. Its references start at `location`.
    pub fn new(location: Url, description: Text<'_>) -> Result<Self, CompileError> {
        let (mut builder, mut parts) = (Builder::default(), Parts::new(location.clone()));
        let document = parse::file(&mut builder, &mut parts, &location, description)?;
        let is_swagger = is_swagger(builder.value(document))?;
        Ok(Self { builder, document, is_swagger, parts })
    }

    /// Where the main file is.
    pub fn location(&self) -> Url {
        self.parts.root()
    }

    /// A file that is referred to. It is a `file:` URL only if the file that names it is one.
    pub fn next_part(&mut self) -> Result<Option<Url>, CompileError> {
        self.parts.next()
    }

    /// `found` is where it was after any redirects. If this fails or is not called, the references
    /// to that file lead nowhere.
    pub fn add_part(
        &mut self,
        location: &Url,
        found: &Url,
        part: Text<'_>,
    ) -> Result<(), CompileError> {
        if !parts::may_refer(location, found) {
            return Err(CompileError::Redirected);
        }
        let content = parse::file(&mut self.builder, &mut self.parts, found, part)?;
        self.parts.add(location, content);
        Ok(())
    }

    pub fn finish(self, options: CompileOptions<'_>) -> Result<Compiled, CompileError> {
        let Self { mut builder, document, is_swagger, mut parts } = self;
        let whole = parts.attach(&mut builder, document);
        let (resolved, warnings) = references::resolve(&mut builder, whole, is_swagger);
        let paths_without_get = paths::without_get(builder.value(resolved));
        let without_get = builder.array(&paths_without_get);
        let (mut document, mut operations) =
            paths::normalise(&mut builder, resolved, is_swagger, options);
        if is_swagger {
            document = swagger::document(&mut builder, document);
        }
        if options.cloudflare
            && builder.value(document).at("paths").get("/graphql").is_none()
            && !options.hides.is_some_and(|hides| hides("POST", "/graphql"))
        {
            let (text, location) = (include_str!("cloudflare-graphql.json"), parts.root());
            let definition = parse::file(&mut builder, &mut parts, &location, Text::Whole(text))?;
            let [method, path] = ["post", "/graphql"].map(|text| builder.text(text));
            operations.push([method, path, definition]);
        }
        let unnamed = operations.iter().map(|row| {
            let [method, path, definition] = row.map(|node| builder.value(node));
            let [method, path] = [method, path].map(|text| text.as_str().unwrap_or_default());
            Operation { method, path, definition, identifier: "" }
        });
        let identifiers = names::identifiers(&unnamed.collect::<Vec<_>>());
        let rows = operations.into_iter().zip(identifiers).collect();
        Ok(Compiled { bytes: assemble(builder, document, rows, without_get)?, warnings })
    }
}

/// Each row is `[method, path, definition]` and an identifier.
fn assemble(
    mut builder: Builder,
    document: Node,
    rows: Vec<([Node; 3], String)>,
    without_get: Node,
) -> Result<Vec<u8>, CompileError> {
    if rows.len() > rank::MAX_OPERATIONS {
        return Err(CompileError::TooManyOperations(rows.len()));
    }
    let (mut operations, mut names) = (Vec::new(), Vec::new());
    for ([method, path, definition], identifier) in rows {
        let identifier = builder.string(&identifier);
        let row = builder.array(&[method, path, definition, identifier.into()]);
        operations.push(row);
        names.push((identifier, row));
        if let Some(tool) = Operation::from_row(builder.value(row)).filter(Operation::is_tool) {
            let own_name = tool.path.to_owned();
            names.push((builder.string(&own_name), row));
        }
    }
    let (operations, names) = (builder.array(&operations), builder.object(&mut names));
    let terms = rank::build_index(&mut builder, operations);
    let root = builder.record(&[
        ("document", document),
        ("operations", operations),
        ("names", names),
        ("terms", terms),
        ("without_get", without_get),
    ]);
    let (builder, root) = builder.compact(root);
    Ok(graph::write(builder.value(root)))
}

fn is_swagger(document: Value<'_>) -> Result<bool, CompileError> {
    let version = document.get("openapi").or(document.get("swagger"));
    let version = version.ok_or(CompileError::NotOpenApi)?.to_json();
    match version.trim_matches('"').split('.').next() {
        Some("2") => Ok(true),
        Some("3") => Ok(false),
        _ => Err(CompileError::UnsupportedVersion(version.chars().take(20).collect())),
    }
}
