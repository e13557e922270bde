//! What is deployed with the Worker. Policy and base URLs are here, and never in KV.

use codemode_catalog::FORMAT_VERSION;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{Access, Auth, IdentityPattern, Limits, Profile, RoutePattern, SecretName, SignIn};

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub access: Access,
    pub sign_in: SignIn,
    pub limits: Limits,
    pub sources: Vec<Source>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub base_url: BaseUrl,
    pub profile: Option<Profile>,
    pub auth: Option<Auth>,
    pub allow: Vec<IdentityPattern>,
    pub allow_read: Vec<IdentityPattern>,
    /// Requests that count as reads, and as writes, whatever their methods are.
    pub reads: Vec<RoutePattern>,
    pub writes: Vec<RoutePattern>,
    /// A hash of the compiled catalog, so that a new deployment never reads an old one's.
    pub catalog_id: String,
}

impl Manifest {
    /// Those that the configuration names.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        let of_sources = self.sources.iter().filter_map(|source| match &source.auth {
            Some(Auth::Bearer(name)) => Some(name),
            _ => None,
        });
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

    /// The path of a URL to which this source's credential may go.
    pub fn path_within<'u>(&self, url: &'u Url) -> Option<&'u str> {
        self.base_url.path_within(url)
    }

    pub fn catalog_key(&self) -> String {
        format!("catalog:v{FORMAT_VERSION}:{}:{}", self.name, self.catalog_id)
    }

    pub fn catalog_asset(&self) -> String {
        format!("{}-{}.catalog", self.name, self.catalog_id)
    }
}

/// The URL under which a source's credential may be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BaseUrl(Url);

impl BaseUrl {
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Without a closing slash.
    pub fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    /// Whether others on the network could read what is sent there.
    pub fn is_cleartext(&self) -> bool {
        self.0.scheme() == "http" && !is_loopback(&self.0)
    }

    /// The path of a URL below this one, from this one.
    pub fn path_within<'u>(&self, url: &'u Url) -> Option<&'u str> {
        let is_same_host = url.origin() == self.0.origin()
            && url.username().is_empty()
            && url.password().is_none();
        let path = url.path().strip_prefix(self.path()).filter(|_| is_same_host)?;
        (path.is_empty() || path.starts_with('/')).then_some(path)
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && !text.contains('{'));
        let url = url.ok_or("a base URL starts with https:// and has no {variables}")?;
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some()
        {
            return Err("a base URL has no user name, password, query or fragment");
        }
        Ok(Self(url))
    }
}

impl From<BaseUrl> for String {
    fn from(url: BaseUrl) -> Self {
        url.0.into()
    }
}
