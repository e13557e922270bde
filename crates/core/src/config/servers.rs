//! The URLs under which a source's credential may be sent. They are fixed when it is deployed.

use codemode_catalog::graph::Value;
use codemode_catalog::{Catalog, Operation};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

const MAX_URL_BYTES: usize = 2048;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Servers {
    /// `None` if neither the configuration nor the description has one.
    pub main: Option<BaseUrl>,
    /// Those that single operations have, by their described URLs. `None` if the
    /// configuration has a `base_url`, which replaces them.
    of_operations: Option<IndexMap<String, BaseUrl>>,
}

impl Servers {
    pub fn configured(base_url: BaseUrl) -> Self {
        Self { main: Some(base_url), of_operations: None }
    }

    /// A relative one starts at the description's URL.
    pub fn described(
        catalog: &Catalog,
        location: &Url,
        variables: &IndexMap<String, String>,
    ) -> Self {
        let first_usable = |holder: Value<'_>| {
            holder.at("servers").items().find_map(|server| {
                Some((expand(server, &IndexMap::new())?, resolve(server, location, variables)?))
            })
        };
        let own: IndexMap<_, _> = catalog
            .operations()
            .filter_map(|operation| first_usable(operation.definition))
            .collect();
        let document = catalog.document();
        let implied = || location.join("/").ok()?.to_string().try_into().ok();
        let main = match first_usable(document) {
            Some((_, main)) => Some(main),
            None if document.at("servers").items().next().is_some() => None,
            // The one that all operations share serves for undescribed routes too.
            None if own.len() == 1
                && catalog
                    .operations()
                    .all(|operation| first_usable(operation.definition).is_some()) =>
            {
                own.values().next().cloned()
            }
            None => implied(),
        };
        Self { main, of_operations: Some(own) }
    }

    pub fn all(&self) -> impl Iterator<Item = &BaseUrl> {
        self.main.iter().chain(self.of_operations.iter().flat_map(IndexMap::values))
    }

    pub(crate) fn vary(&self) -> bool {
        self.of_operations.is_some()
    }

    /// `None` if it has none that could be used when the Worker was deployed.
    pub(crate) fn of(&self, operation: Option<Operation<'_>>) -> Option<&BaseUrl> {
        let own = operation.map(|operation| operation.definition.at("servers"));
        match (own.filter(|own| own.items().next().is_some()), &self.of_operations) {
            (Some(own), Some(known)) => {
                own.items().find_map(|server| known.get(&expand(server, &IndexMap::new())?))
            }
            _ => self.main.as_ref(),
        }
    }

    /// The path of a URL from each of these that it lies under.
    pub(crate) fn paths_within<'u>(&self, url: &'u Url) -> impl Iterator<Item = &'u str> {
        self.all().filter_map(|base| base.path_within(url))
    }
}

/// A server's URL with its variables filled in. One that has no value stays.
fn expand(server: Value<'_>, variables: &IndexMap<String, String>) -> Option<String> {
    let (mut url, mut rest) = (String::new(), server.text("url"));
    while let Some((before, after)) = rest.split_once('{') {
        let (name, after) = after.split_once('}')?;
        let default = || Some(server.at("variables").at(name).get("default")?.to_json());
        let value = variables.get(name).cloned().or_else(default).unwrap_or(format!("{{{name}}}"));
        url.extend([before, value.trim_matches('"')]);
        rest = Some(after).filter(|_| url.len() <= MAX_URL_BYTES)?;
    }
    Some(url + rest)
}

fn resolve(
    server: Value<'_>,
    location: &Url,
    variables: &IndexMap<String, String>,
) -> Option<BaseUrl> {
    let url = expand(server, variables).filter(|url| !url.contains('{'))?;
    String::from(location.join(&url).ok()?).try_into().ok()
}

/// An HTTP or HTTPS URL to which a path can be added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

    /// The path of a URL below this one, from this one.
    pub fn path_within<'u>(&self, url: &'u Url) -> Option<&'u str> {
        let is_same_host = url.origin() == self.0.origin()
            && url.username().is_empty()
            && url.password().is_none();
        let path = url.path().strip_prefix(self.path()).filter(|_| is_same_host)?;
        (path.is_empty() || path.starts_with('/')).then_some(path)
    }
}

/// Whether others on the network could read what is sent there.
pub fn is_cleartext(url: &Url) -> bool {
    url.scheme() != "https" && !is_loopback(url)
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
