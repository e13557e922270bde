//! Everything that the Worker does, with nothing of the Workers runtime in it.
//!
//! A request goes `server` → `gate` → `mcp` → `run`, which steps the program in the `sandbox`
//! and sends its calls `upstream`. `direct` makes such a call with no program, and `oauth` issues the
//! tokens. The runtime is behind [`Platform`] and [`Machine`].

mod access;
mod audit;
mod body;
mod catalogs;
pub mod config;
mod direct;
mod gate;
mod mcp;
mod memo;
mod oauth;
mod pages;
mod platform;
mod room;
mod run;
mod sandbox;
mod server;
mod small;
mod upstream;
mod web;

pub use catalogs::{Built, MAX_REFRESHED_CATALOG_BYTES, build_catalog, without_credentials};
pub use oauth::{Authority, Database};
pub use platform::{Body, Platform, PlatformError};
pub use sandbox::{Answered, Machine, Messenger, Oversized, Trap};
pub use server::Server;
pub use web::uri_text;
