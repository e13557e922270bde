//! OAuth clients, and where they may be redirected to.

use serde::{Deserialize, Serialize};
use url::Url;

use super::error::{Code, Result};
use crate::config::is_loopback;

const MAX_REDIRECT_URIS: usize = 10;
const MAX_URI_BYTES: usize = 500;
const MAX_NAME_CHARACTERS: usize = 80;
/// Hosts of the clients that fail on a 403, and step up only when a tool's result has the challenge.
const STEP_UP_IN_RESULTS: [&str; 2] = ["chatgpt.com", "openai.com"];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    /// One that we made up, or the URL of the client's metadata document.
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
    pub secret_hash: Option<String>,
    /// When its document was read, if it has one.
    pub fetched_ms: Option<u64>,
}

/// What a client says of itself, in a registration or in its document (RFC 7591).
#[derive(Deserialize)]
pub(super) struct Metadata {
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    pub redirect_uris: Option<Vec<String>>,
    pub token_endpoint_auth_method: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub grant_types: Option<Vec<String>>,
    pub response_types: Option<Vec<String>>,
}

/// MCP allows HTTPS and loopback only.
fn usable(uri: &str) -> Option<Url> {
    let url = Url::parse(uri).ok().filter(|url| {
        url.fragment().is_none() && url.username().is_empty() && url.password().is_none()
    })?;
    (url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url)).then_some(url)
}

/// An app's own scheme, which Cursor registers beside its other URIs.
fn is_private_scheme(uri: &str) -> bool {
    let browser_schemes = [
        "http",
        "https",
        "javascript",
        "data",
        "file",
        "blob",
        "vbscript",
        "about",
        "ftp",
        "ws",
        "wss",
    ];
    Url::parse(uri).is_ok_and(|url| !browser_schemes.contains(&url.scheme()))
}

impl Metadata {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Code::InvalidClientMetadata
                .because(format!("The client's metadata is not valid: {cause}."))
        };
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(invalid(&"it must be a JSON object"));
        }
        let metadata: Self = serde_json::from_slice(json).map_err(|error| invalid(&error))?;
        let lacks = |list: &Option<Vec<String>>, wanted| {
            list.as_ref().is_some_and(|list| list.iter().all(|item| item != wanted))
        };
        if lacks(&metadata.grant_types, "authorization_code")
            || lacks(&metadata.response_types, "code")
        {
            return Err(invalid(&"only the authorization code flow is supported"));
        }
        Ok(metadata)
    }

    pub fn to_client(&self, id: String, secret_hash: Option<String>) -> Result<Client> {
        let redirect_uris = self.redirect_uris.clone().unwrap_or_default();
        if redirect_uris.len() > MAX_REDIRECT_URIS
            || redirect_uris.iter().any(|uri| uri.len() > MAX_URI_BYTES)
        {
            let limits = format!(
                "A client has at most {MAX_REDIRECT_URIS} redirect URIs, of at most {MAX_URI_BYTES} bytes."
            );
            return Err(Code::InvalidRedirectUri.because(limits));
        }
        let is_usable = |uri: &String| usable(uri).is_some();
        if !redirect_uris.iter().any(is_usable)
            || !redirect_uris.iter().all(|uri| is_usable(uri) || is_private_scheme(uri))
        {
            return Err(Code::InvalidRedirectUri.because("`redirect_uris` must be HTTPS or loopback URLs, without a fragment or a user name."));
        }
        // Without the characters that could hide or reorder what the consent page says around it.
        let is_shown = |c: &char| {
            !c.is_control()
                && !matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        };
        let name: String = self
            .client_name
            .iter()
            .flat_map(|name| name.chars())
            .filter(is_shown)
            .take(MAX_NAME_CHARACTERS)
            .collect();
        let name = if name.trim().is_empty() { "An unnamed client".into() } else { name };
        Ok(Client { id, name, redirect_uris, secret_hash, fetched_ms: None })
    }
}

impl Client {
    /// The URI to redirect to. It must be one of the client's exactly, but for the port on loopback.
    pub fn redirect_uri(&self, requested: Option<&str>) -> Result<String> {
        let requested = match (requested, &self.redirect_uris[..]) {
            (Some(requested), _) => requested,
            (None, [only]) => only,
            (None, _) => return Err(Code::InvalidRequest.because("`redirect_uri` is missing.")),
        };
        let without_port = |uri: &str| {
            let mut url = usable(uri).filter(is_loopback)?;
            url.set_port(None).ok().map(|()| url)
        };
        let is_match = |own: &String| {
            own == requested
                || without_port(own).is_some_and(|own| Some(own) == without_port(requested))
        };
        if !self.redirect_uris.iter().any(is_match) {
            return Err(Code::InvalidRequest
                .because("`redirect_uri` is not one that this client has registered."));
        }
        usable(requested).ok_or_else(|| {
            Code::InvalidRequest.because("Only an HTTPS or loopback `redirect_uri` can be used.")
        })?;
        Ok(requested.to_owned())
    }

    /// The host that vouches for the client's name, if it has a metadata document.
    pub fn publisher(&self) -> Option<String> {
        Url::parse(&self.id).ok()?.host_str().map(str::to_owned)
    }

    pub fn steps_up_in_results(&self, redirect_uri: &str) -> bool {
        let hosts = [
            self.publisher(),
            Url::parse(redirect_uri).ok().and_then(|url| url.host_str().map(str::to_owned)),
        ];
        let is_listed = |host: &String| {
            STEP_UP_IN_RESULTS
                .iter()
                .any(|listed| host == listed || host.ends_with(&format!(".{listed}")))
        };
        // Registered dynamically, Codex has only its name to tell it by.
        hosts.iter().flatten().any(is_listed) || self.name.starts_with("Codex")
    }
}
