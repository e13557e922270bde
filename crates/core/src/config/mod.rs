//! `codemode.toml` as the operator writes it, and the [`Manifest`] that the build makes of it.

mod auth;
mod limits;
mod manifest;
mod names;
mod routes;
mod rules;
mod servers;
mod sign_in;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use auth::{Auth, ClientCredentials, FieldName, FieldValue, FixedHeaders};
pub use limits::{LimitOverrides, Limits, Plan};
pub use manifest::{Deployed, Manifest, Source};
pub use names::{IdentityPattern, Origin, SecretName, SourceName};
pub use routes::RoutePattern;
pub(crate) use routes::{Reading, is_like_any, matches_any};
pub use rules::Rules;
pub(crate) use servers::is_loopback;
pub use servers::{BaseUrl, Servers, is_cleartext};
pub use sign_in::{CloudflareClient, SignIn};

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

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceConfig {
    /// A URL, or a path from the configuration's folder.
    pub openapi: String,
    pub refresh: Option<bool>,
    pub base_url: Option<BaseUrl>,
    #[serde(default)]
    pub server_variables: IndexMap<String, String>,
    pub profile: Option<Profile>,
    #[serde(default, deserialize_with = "auth::read_auth")]
    pub auth: Option<Auth>,
    #[serde(default)]
    pub headers: FixedHeaders,
    #[serde(default)]
    pub allow: Vec<IdentityPattern>,
    #[serde(default)]
    pub allow_read: Vec<IdentityPattern>,
    #[serde(default)]
    pub read_only: bool,
    pub only: Option<Vec<RoutePattern>>,
    #[serde(default)]
    pub deny: Vec<RoutePattern>,
    #[serde(default)]
    pub reads: Vec<RoutePattern>,
    #[serde(default)]
    pub writes: Vec<RoutePattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    Cloudflare,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("there is no source. Add a [sources.NAME] table with `openapi = \"FILE_OR_URL\"`")]
    NoSource,
    #[error("sources.{0}: `auth = \"caller\"` needs `profile = \"cloudflare\"`")]
    CallerWithoutProfile(String),
    #[error(
        "sources.{0}: `allow` and `allow_read` say who may use a secret, and this source has none. \
         It is open to every caller that [access] admits"
    )]
    AllowWithoutSecret(String),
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
            if source.auth == Some(Auth::Caller) && source.profile.is_none() {
                return Err(ConfigError::CallerWithoutProfile(name.to_string()));
            }
            let has_list = !source.allow.is_empty() || !source.allow_read.is_empty();
            let mut secrets =
                source.auth.iter().flat_map(Auth::secrets).chain(source.headers.secrets());
            if has_list && secrets.next().is_none() {
                return Err(ConfigError::AllowWithoutSecret(name.to_string()));
            }
            lists_identities |= has_list;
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
