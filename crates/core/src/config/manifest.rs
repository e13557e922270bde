//! What is deployed with the Worker. Policy and base URLs are here, and never in KV.

use codemode_catalog::FORMAT_VERSION;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Access, Auth, BaseUrl, FixedHeaders, IdentityPattern, Limits, Profile, Rules, SecretName,
    Servers, SignIn,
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
        of_sources.chain(self.sign_in.cloudflare.iter().flat_map(|client| &client.client_secret))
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

    fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        self.auth.iter().flat_map(Auth::secrets).chain(self.headers.secrets())
    }

    /// Whether its requests carry a secret of the operator's.
    pub fn has_secret(&self) -> bool {
        self.secrets().next().is_some()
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
