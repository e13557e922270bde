//! An API description as a compact graph that is read in place.
//!
//! [`compile`] turns an OpenAPI document into bytes, as [`ToolCompiler`] does MCP tools. [`Catalog`]
//! reads them: the resolved document, ranked search, route matching, TypeScript signatures, and
//! [the typed module](Catalog::to_module).

mod catalog;
mod compile;
mod describe;
pub mod graph;
mod json_schema;
mod names;
mod operation;
mod rank;
mod routes;
mod shape;
mod signature;
mod text;
mod typed;

pub use catalog::{Catalog, document_of};
pub use compile::{
    CompileError, CompileOptions, Compiled, Compiler, Hides, Text, ToolCompiler, ToolOptions,
    compile,
};
pub use describe::{DescribeOptions, UnknownField};
pub use graph::{FORMAT_VERSION, FormatError};
pub use names::{flat_name, split_flat_name};
pub use operation::{Operation, Streaming, is_stream_type};
pub use rank::Hit;
pub use routes::segments;
pub use typed::{ModuleSource, write_module};
