//! The authorization server's routes.

use crate::config::{Manifest, Source};

pub const AUTHORIZE: &str = "/authorize";
pub const CALLBACK: &str = "/callback";
/// A source's name follows, and then nothing, `CALLBACK` or `CLIENT_DOCUMENT`.
pub const CONNECT: &str = "/connect/";
pub const CLIENT_DOCUMENT: &str = "/client.json";
pub const GRANTS: &str = "/grants";
pub const REGISTER: &str = "/register";
pub const REVOKE: &str = "/revoke";
pub const TOKEN: &str = "/token";
/// The Worker's own questions to the authority. No request from outside is passed on to them.
pub const CONNECTIONS: &str = "/connections";
pub const INTROSPECT: &str = "/introspect";

pub fn is_page(path: &str) -> bool {
    matches!(path, AUTHORIZE | CALLBACK | GRANTS) || path.starts_with(CONNECT)
}

/// The source of a path under `CONNECT`, and the rest of the path.
pub fn connected<'m, 'p>(manifest: &'m Manifest, path: &'p str) -> Option<(&'m Source, &'p str)> {
    let rest = path.strip_prefix(CONNECT)?;
    let (name, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((manifest.source(name).filter(|source| source.is_personal())?, rest))
}
