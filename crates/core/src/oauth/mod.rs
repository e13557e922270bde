//! The OAuth 2.1 authorization server.
//!
//! Every isolate serves the metadata and checks access tokens (`edge`). All else happens in the
//! [`Authority`], one Durable Object, where a code is used once and a revocation is certain.

mod authority;
mod authorize;
mod client_document;
mod clients;
mod cloudflare;
mod crypto;
mod edge;
mod error;
mod grant;
mod metadata;
mod pages;
mod register;
mod scopes;
mod store;
mod token;

pub use authority::Authority;
pub(crate) use crypto::is_issued;
pub(crate) use edge::{AccessTokens, redeem_access_token, serve};
pub(crate) use metadata::challenge;
pub(crate) use scopes::Scope as OAuthScope;
pub use store::Database;

mod paths {
    pub const AUTHORIZE: &str = "/authorize";
    pub const CALLBACK: &str = "/callback";
    pub const GRANTS: &str = "/grants";
    pub const REGISTER: &str = "/register";
    pub const REVOKE: &str = "/revoke";
    pub const TOKEN: &str = "/token";
    /// The Worker's own question to the authority. No request from outside is passed on to it.
    pub const INTROSPECT: &str = "/introspect";
}
