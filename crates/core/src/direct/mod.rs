//! The catalog for clients that run their own code: the typed module, `/call`, and `/sources`.

mod call;
mod input;
mod module;
mod relay;
mod status;
mod usable;

pub(crate) use call::{Called, call, serve as serve_call};
pub(crate) use module::{Modules, serve as serve_module};
pub(crate) use relay::Relay;
pub(crate) use status::serve as serve_status;
pub(crate) use usable::Usable;

/// On a reply of `/call` that is more than plain JSON: `bytes` or `stream`.
const RESULT_HEADER: http::HeaderName = http::HeaderName::from_static("codemode-result");
