//! `[sign_in.cloudflare]`: the operator's own OAuth client at Cloudflare.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{BaseUrl, SecretName};

/// Offered unless the operator lists others. Each name is that of the API token permission.
const COMMON_SCOPES: [(&str, &str); 13] = [
    ("zone.read", "Zone Read"),
    ("zone.write", "Zone Write"),
    ("zone-settings.read", "Zone Settings Read"),
    ("dns.read", "DNS Read"),
    ("dns.write", "DNS Write"),
    ("zone-waf.write", "Zone WAF Write"),
    ("cache.purge", "Cache Purge"),
    ("analytics.read", "Analytics Read"),
    ("account-analytics.read", "Account Analytics Read"),
    ("workers-scripts.write", "Workers Scripts Write"),
    ("workers-kv-storage.write", "Workers KV Storage Write"),
    ("workers-r2.write", "Workers R2 Storage Write"),
    ("d1.write", "D1 Write"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub cloudflare: Option<CloudflareClient>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CloudflareClient {
    pub client_id: String,
    /// None for a public client.
    pub client_secret: Option<SecretName>,
    /// What a person can choose from: each scope's id and name.
    #[serde(default = "common_scopes")]
    pub scopes: IndexMap<String, String>,
    /// Always asked for, to learn who has signed in and to stay signed in.
    #[serde(default = "base_scopes")]
    pub base_scopes: Vec<String>,
    #[serde(default = "authorize_url")]
    pub authorize_url: BaseUrl,
    #[serde(default = "token_url")]
    pub token_url: BaseUrl,
}

fn common_scopes() -> IndexMap<String, String> {
    COMMON_SCOPES.iter().map(|&(id, name)| (id.into(), name.into())).collect()
}

fn base_scopes() -> Vec<String> {
    ["user-details.read", "account-settings.read", "offline_access"].map(String::from).into()
}

fn authorize_url() -> BaseUrl {
    BaseUrl::try_from("https://dash.cloudflare.com/oauth2/auth".to_owned()).expect("it is a URL")
}

fn token_url() -> BaseUrl {
    BaseUrl::try_from("https://dash.cloudflare.com/oauth2/token".to_owned()).expect("it is a URL")
}

impl CloudflareClient {
    /// What is wrong with it, if anything.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let is_scope = |id: &String| {
            !id.is_empty()
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        if !self.scopes.keys().chain(&self.base_scopes).all(is_scope) {
            Some("a scope's id is such as \"dns.read\", with a dot and not a colon")
        } else if super::is_cleartext(self.authorize_url.url())
            || super::is_cleartext(self.token_url.url())
        {
            Some("its URLs must be https://")
        } else {
            self.client_id.trim().is_empty().then_some("`client_id` is empty")
        }
    }

    /// The offered scopes that would grant an operation's permission label.
    pub(crate) fn scopes_named<'a>(&'a self, label: &'a str) -> impl Iterator<Item = &'a str> {
        // A few labels in the description differ from the permissions' names.
        let name = match label {
            "Zone Zone Read" => "Zone Read",
            "Zone Zone Edit" => "Zone Write",
            "Zone DNS Edit" => "DNS Write",
            "Browser Rendering Read" => "Browser Run Read",
            "Browser Rendering Write" => "Browser Run Write",
            other => other,
        };
        self.scopes
            .iter()
            .filter(move |(_, offered)| offered.eq_ignore_ascii_case(name))
            .map(|(id, _)| id.as_str())
    }
}
