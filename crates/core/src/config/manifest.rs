//! What is deployed with the Worker. Policy and base URLs are here, and never in KV.

use codemode_catalog::FORMAT_VERSION;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Access, Auth, BaseUrl, FixedHeaders, IdentityPattern, Limits, OAuthClient, Profile, Rules,
    SecretName, Servers, SignIn,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub access: Access,
    pub sign_in: SignIn,
    pub limits: Limits,
    pub sources: Vec<Source>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub kind: Kind,
    pub servers: Servers,
    pub profile: Option<Profile>,
    pub auth: Option<Auth>,
    pub headers: FixedHeaders,
    pub allow: Vec<IdentityPattern>,
    pub allow_read: Vec<IdentityPattern>,
    pub rules: Rules,
    /// Where the cron trigger fetches the description, if it does.
    pub refresh_from: Option<Url>,
    pub deployed: Deployed,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    OpenApi,
    Mcp(McpServer),
    /// Rust functions in a Worker of the operator's own.
    Functions,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct McpServer {
    pub url: Url,
    pub timeout_seconds: u64,
}

/// The catalog that the build compiled.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Deployed {
    /// A hash of it and of the source's configuration, so that no deployment reads an older one's.
    pub id: String,
    pub bytes: usize,
    pub operations: usize,
    pub dangling_references: usize,
}

impl Manifest {
    /// Those that the configuration names.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        let of_sources = self.sources.iter().flat_map(Source::secrets);
        let of_clients =
            self.sources.iter().filter_map(|source| source.oauth()?.client_secret.as_ref());
        of_sources
            .chain(of_clients)
            .chain(self.sign_in.cloudflare.iter().flat_map(|client| &client.client_secret))
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.name == name)
    }

    pub fn source_names(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().map(|source| source.name.as_str())
    }

    /// The source at which Cloudflare credentials are checked.
    pub fn cloudflare(&self) -> Option<&Source> {
        self.sources.iter().find(|source| source.is_cloudflare())
    }
}

impl Source {
    pub fn is_cloudflare(&self) -> bool {
        self.profile == Some(Profile::Cloudflare)
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        self.auth.iter().flat_map(Auth::secrets).chain(self.headers.secrets())
    }

    /// Whether it acts with something of the operator's: a secret, or the Worker's own bindings.
    pub fn has_secret(&self) -> bool {
        self.secrets().next().is_some() || matches!(self.kind, Kind::Functions)
    }

    /// Whether it is open only to the operator and to those in its own lists.
    pub fn is_restricted(&self) -> bool {
        self.has_secret() || !self.allow.is_empty() || !self.allow_read.is_empty()
    }

    pub fn acts_as_caller(&self) -> bool {
        self.auth == Some(Auth::Caller)
    }

    pub fn has_tools(&self) -> bool {
        !matches!(self.kind, Kind::OpenApi)
    }

    pub fn mcp(&self) -> Option<&McpServer> {
        if let Kind::Mcp(server) = &self.kind { Some(server) } else { None }
    }

    pub fn oauth(&self) -> Option<&OAuthClient> {
        if let Some(Auth::Oauth(client)) = &self.auth { Some(client) } else { None }
    }

    /// Whether each person signs in to it, and so has tools of their own.
    pub fn is_personal(&self) -> bool {
        self.oauth().is_some()
    }

    /// For people to read.
    pub fn host(&self) -> &str {
        let url =
            self.mcp().map(|server| &server.url).or(self.servers.main.as_ref().map(BaseUrl::url));
        url.and_then(Url::host_str).unwrap_or(if self.has_tools() {
            "this Worker"
        } else {
            "no server"
        })
    }

    /// Empty if it has none.
    pub fn base_url(&self) -> &str {
        self.servers.main.as_ref().map_or("", BaseUrl::as_str)
    }

    /// The path of a URL to which this source's credential may go, from the nearest server.
    pub fn path_within<'u>(&self, url: &'u Url) -> Option<&'u str> {
        self.servers.paths_within(url).min_by_key(|path| path.len())
    }

    pub fn catalog_key(&self) -> String {
        format!("catalog:v{FORMAT_VERSION}:{}:{}", self.name, self.deployed.id)
    }

    pub fn catalog_asset(&self) -> String {
        format!("{}-{}.catalog", self.name, self.deployed.id)
    }
}
