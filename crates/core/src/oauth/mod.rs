//! The OAuth 2.1 authorization server.
//!
//! Every isolate serves the metadata and checks access tokens (`edge`). All else happens in the
//! [`Authority`], one Durable Object, where a code is used once and a revocation is certain.

mod authority;
mod authorize;
mod client_document;
mod clients;
mod cloudflare;
mod connections;
mod crypto;
mod edge;
mod error;
mod grant;
mod metadata;
mod outbound;
mod pages;
mod paths;
mod register;
mod scopes;
mod store;
mod token;

pub use authority::Authority;
pub(crate) use connections::{
    Connection, Connections, challenge_parameter, connection, connection_link, connection_token,
    known_connection,
};
pub(crate) use crypto::is_issued;
pub(crate) use edge::{AccessTokens, redeem_access_token, serve};
pub(crate) use metadata::challenge;
pub(crate) use scopes::Scope as OAuthScope;
pub use store::Database;
