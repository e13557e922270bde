//! Our scopes: `SOURCE:read`, `SOURCE:write`, and `cloudflare.com/ID` for one of Cloudflare's own.

use std::fmt;

use crate::access::{Consent, Permission};
use crate::config::Manifest;

const CLOUDFLARE_PREFIX: &str = "cloudflare.com/";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Source(String, Permission),
    Cloudflare(String),
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(name, permission) => write!(formatter, "{name}:{}", permission.as_str()),
            Self::Cloudflare(id) => write!(formatter, "{CLOUDFLARE_PREFIX}{id}"),
        }
    }
}

impl Scope {
    /// Each source's, up to a permission.
    pub(super) fn of_sources(manifest: &Manifest, most: Permission) -> impl Iterator<Item = Self> {
        let permissions = [Permission::Read, Permission::Write]
            .into_iter()
            .filter(move |&permission| permission <= most);
        manifest.sources.iter().flat_map(move |source| {
            permissions.clone().map(|permission| Self::Source(source.name.clone(), permission))
        })
    }

    /// Those in a `scope` parameter. Any that we do not know are ignored.
    pub(super) fn parse(manifest: &Manifest, text: &str) -> Vec<Self> {
        let offered = manifest
            .sign_in
            .cloudflare
            .iter()
            .flat_map(|client| client.scopes.keys().cloned().map(Self::Cloudflare));
        let wanted: std::collections::HashSet<_> = text.split(' ').collect();
        Self::of_sources(manifest, Permission::Write)
            .chain(offered)
            .filter(|scope| wanted.contains(&*scope.to_string()))
            .collect()
    }

    /// A `scope` parameter with all that `consent` holds, and `more`. Writing includes reading.
    pub(super) fn list(consent: &Consent, more: &[Self]) -> String {
        let sources = consent.permissions.iter().flat_map(|(name, &most)| {
            let held = [Permission::Read, Permission::Write]
                .into_iter()
                .filter(move |&permission| permission <= most);
            held.map(|permission| Self::Source(name.clone(), permission))
        });
        let upstream = consent.cloudflare_scopes.iter().flatten().cloned().map(Self::Cloudflare);
        let all: indexmap::IndexSet<_> = sources
            .chain(upstream)
            .chain(more.iter().cloned())
            .map(|scope| scope.to_string())
            .collect();
        all.into_iter().collect::<Vec<_>>().join(" ")
    }
}
