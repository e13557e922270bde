//! An API description as a compact graph that is read in place.
//!
//! [`compile`] turns an OpenAPI document into bytes, and [`Catalog`] reads them: the resolved
//! document, ranked search, TypeScript signatures and route matching.

mod catalog;
mod compile;
mod describe;
pub mod graph;
mod operation;
mod rank;
mod routes;

pub use catalog::{Catalog, document_of};
pub use compile::{CompileError, CompileOptions, Compiled, Compiler, Hides, Text, compile};
pub use describe::{DescribeOptions, UnknownField};
pub use graph::{FORMAT_VERSION, FormatError};
pub use operation::Operation;
pub use rank::Hit;
pub use routes::segments;
