//! One `[sources.NAME]` table.

use indexmap::IndexMap;
use serde::Deserialize;
use url::Url;

use super::{
    Auth, BaseUrl, FixedHeaders, IdentityPattern, Kind, McpServer, Profile, RoutePattern, Rules,
    Source, auth, is_cleartext,
};

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SourceConfig {
    /// A URL, or a path from the configuration's folder.
    pub openapi: Option<String>,
    mcp: Option<String>,
    functions: bool,
    pub refresh: Option<bool>,
    pub base_url: Option<BaseUrl>,
    pub server_variables: IndexMap<String, String>,
    pub profile: Option<Profile>,
    timeout_seconds: Option<u64>,
    #[serde(deserialize_with = "auth::read_auth")]
    auth: Option<Auth>,
    headers: FixedHeaders,
    allow: Vec<IdentityPattern>,
    allow_read: Vec<IdentityPattern>,
    read_only: bool,
    only: Option<Vec<RoutePattern>>,
    deny: Vec<RoutePattern>,
    reads: Vec<RoutePattern>,
    writes: Vec<RoutePattern>,
}

impl SourceConfig {
    pub(super) fn has_lists(&self) -> bool {
        !self.allow.is_empty() || !self.allow_read.is_empty()
    }

    fn mcp_url(&self) -> Option<Url> {
        Url::parse(self.mcp.as_ref()?).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.fragment()).is_none()
        })
    }

    /// All of the source that does not come from its description.
    pub fn to_source(&self, name: &str) -> Source {
        let timeout_seconds = self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let kind = match self.mcp_url() {
            Some(url) => Kind::Mcp(McpServer { url, timeout_seconds }),
            None if self.functions => Kind::Functions,
            None => Kind::OpenApi,
        };
        Source {
            name: name.into(),
            kind,
            profile: self.profile,
            auth: self.auth.clone(),
            headers: self.headers.clone(),
            allow: self.allow.clone(),
            allow_read: self.allow_read.clone(),
            rules: Rules {
                read_only: self.read_only,
                only: self.only.clone(),
                deny: self.deny.clone(),
                reads: self.reads.clone(),
                writes: self.writes.clone(),
            },
            ..Source::default()
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (source, is_api, is_mcp) =
            (self.to_source(""), self.openapi.is_some(), self.mcp.is_some());
        let has_api_keys = self.refresh.is_some()
            || self.base_url.is_some()
            || self.profile.is_some()
            || !self.server_variables.is_empty();
        let has_credential = source.has_secret() || source.is_personal();
        let flaws = [
            (
                usize::from(is_api) + usize::from(is_mcp) + usize::from(self.functions) != 1,
                "it needs exactly one of `openapi = \"FILE_OR_URL\"`, `mcp = \"URL\"` and `functions = true`",
            ),
            (
                is_mcp && source.mcp().is_none(),
                "`mcp` is the https:// URL of a Streamable HTTP endpoint, with no user name or fragment",
            ),
            (
                !is_api && has_api_keys,
                "`base_url`, `server_variables`, `profile` and `refresh` are only for `openapi`",
            ),
            (
                !is_mcp && (source.is_personal() || self.timeout_seconds.is_some()),
                "`timeout_seconds` and OAuth for each person are only for `mcp`",
            ),
            (
                self.timeout_seconds.is_some_and(|seconds| !(1..=900).contains(&seconds)),
                "`timeout_seconds` must be from 1 to 900",
            ),
            (
                self.functions && (self.auth.is_some() || !self.headers.0.is_empty()),
                "functions send no request, so they have no `auth` or `headers`",
            ),
            (
                is_mcp && self.auth == Some(Auth::Caller),
                "a caller's token is never passed to an MCP server. For each person's own account, use `auth = \"oauth\"`",
            ),
            (
                self.auth == Some(Auth::Caller) && self.profile.is_none(),
                "`auth = \"caller\"` needs `profile = \"cloudflare\"`",
            ),
            (
                source.oauth().is_some_and(|client| {
                    client.client_secret.is_some()
                        && (client.client_id.is_none() || client.issuer.is_none())
                }),
                "`client_secret` needs a `client_id`, and the `issuer` to which alone it may be sent",
            ),
            (
                has_credential && source.mcp().is_some_and(|server| is_cleartext(&server.url)),
                "a credential would go unencrypted. `mcp` must be an https:// URL",
            ),
            (
                matches!(&self.auth, Some(Auth::ClientCredentials(client)) if is_cleartext(&client.token_url)),
                "the secret would go unencrypted to `token_url`",
            ),
            (
                self.has_lists() && !has_credential && !is_mcp,
                "`allow` and `allow_read` say who may use a secret, and this source has none. It is open to every caller that [access] admits",
            ),
        ];
        if let Some((_, flaw)) = flaws.into_iter().find(|(is_there, _)| *is_there) {
            return Err(flaw.into());
        }
        match source.rules.patterns().find(|rule| rule.is_for_tools() == is_api) {
            Some(rule) if is_api => {
                Err(format!("{:?} is no route: {}", rule.as_ref(), RoutePattern::ROUTE_FORM))
            }
            Some(rule) => Err(format!(
                "{:?} is a route, and this source's rules name tools, as \"delete_*\" does",
                rule.as_ref()
            )),
            None => Ok(()),
        }
    }
}
