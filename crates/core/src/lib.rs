//! Everything that the Worker does, with nothing of the Workers runtime in it.
//!
//! A request goes `server` → `access` → `mcp` → `run`, which steps the program in the `sandbox`
//! and sends its calls `upstream`. `oauth` issues the tokens. The runtime is behind [`Platform`] and [`Machine`].

mod access;
mod body;
mod catalogs;
pub mod config;
mod mcp;
mod memo;
mod oauth;
mod platform;
mod room;
mod run;
mod sandbox;
mod server;
mod upstream;
mod web;

pub use catalogs::{Built, MAX_REFRESHED_CATALOG_BYTES, build_catalog, without_credentials};
pub use oauth::{Authority, Database};
pub use platform::{Body, Platform, PlatformError};
pub use sandbox::{Answered, Machine, Messenger, Oversized, Trap};
pub use server::Server;
pub use web::uri_text;
