//! `codemode.toml` as the operator writes it, and the [`Manifest`] that the build makes of it.

mod auth;
mod limits;
mod manifest;
mod names;
mod routes;
mod rules;
mod servers;
mod sign_in;
mod source;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use auth::{Auth, ClientCredentials, FieldName, FieldValue, FixedHeaders, OAuthClient};
pub use limits::{LimitOverrides, Limits, Plan};
pub use manifest::{Deployed, Kind, Manifest, McpServer, Source};
pub use names::{IdentityPattern, Origin, SecretName, SourceName};
pub use routes::RoutePattern;
pub(crate) use routes::{Reading, is_like_any, matches_any, names_tool};
pub use rules::Rules;
pub(crate) use servers::is_loopback;
pub use servers::{BaseUrl, Servers, is_cleartext};
pub use sign_in::{CloudflareClient, SignIn};
pub use source::SourceConfig;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub plan: Plan,
    #[serde(default)]
    pub access: Access,
    #[serde(default)]
    pub sign_in: SignIn,
    #[serde(default)]
    pub limits: LimitOverrides,
    #[serde(default)]
    pub sources: IndexMap<SourceName, SourceConfig>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Access {
    /// The Cloudflare identities that are admitted.
    pub allow: Vec<IdentityPattern>,
    /// Web pages, besides the Worker's own, that may call it from a browser.
    pub origins: Vec<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    Cloudflare,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "there is no source. Add a [sources.NAME] table with `openapi = \"FILE_OR_URL\"` or `mcp = \"URL\"`"
    )]
    NoSource,
    #[error("sources.{0}: {1}")]
    Source(String, String),
    #[error(
        "`allow` lists Cloudflare identities, but no source has `profile = \"cloudflare\"` to check them with"
    )]
    AllowWithoutProfile,
    #[error("sign_in.cloudflare: {0}")]
    SignIn(&'static str),
    #[error("limits.{name} is {value}, and must be from {least} to {most}")]
    Limit { name: &'static str, value: u64, least: u64, most: u64 },
}

impl Config {
    /// The checks that span several keys. The others are made as each value is read.
    pub fn check(&self) -> Result<(), ConfigError> {
        if self.sources.is_empty() {
            return Err(ConfigError::NoSource);
        }
        let mut lists_identities = !self.access.allow.is_empty();
        for (name, source) in &self.sources {
            source.check().map_err(|flaw| ConfigError::Source(name.to_string(), flaw))?;
            lists_identities |= source.has_lists();
        }
        let has_profile = self.sources.values().any(|source| source.profile.is_some());
        if lists_identities && !has_profile {
            return Err(ConfigError::AllowWithoutProfile);
        }
        if let Some(client) = &self.sign_in.cloudflare {
            let unchecked =
                (!has_profile).then_some("it needs a source with `profile = \"cloudflare\"`");
            unchecked.or(client.flaw()).map_or(Ok(()), |flaw| Err(ConfigError::SignIn(flaw)))?;
        }
        self.limits.resolve(self.plan).map(drop)
    }
}
