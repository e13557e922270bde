//! Which credential a source is called with, and its fixed headers. Secrets are named, never held.

use http::{HeaderName, HeaderValue, header};
use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::SecretName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    /// Each caller's own Cloudflare credential.
    Caller,
    Bearer(SecretName),
    Header {
        name: FieldName,
        secret: SecretName,
        /// Such as `Token `.
        #[serde(default)]
        prefix: String,
    },
    Query {
        name: String,
        secret: SecretName,
    },
    Basic {
        username: SecretName,
        password: Option<SecretName>,
    },
    ClientCredentials(Box<ClientCredentials>),
    /// Each person's own sign-in at an MCP server.
    Oauth(Box<OAuthClient>),
}

/// With no `client_id`, the Worker registers itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<SecretName>,
    /// The authorization server that issued them. Else the MCP server could name any, and get the secret.
    pub issuer: Option<Url>,
    /// In place of those that the server asks for.
    pub scopes: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientCredentials {
    pub token_url: Url,
    pub client_id: String,
    pub client_secret: SecretName,
    #[serde(default)]
    pub scopes: Vec<String>,
    /// More fields for the token request, such as `audience`.
    #[serde(default)]
    pub parameters: IndexMap<String, String>,
    /// Whether the id and the secret go in the form, and not in a Basic header.
    #[serde(default)]
    pub in_body: bool,
}

impl Auth {
    /// Those with which callers act.
    pub fn secrets(&self) -> Vec<&SecretName> {
        match self {
            Self::Caller | Self::Oauth(_) => Vec::new(),
            Self::Bearer(secret) | Self::Header { secret, .. } | Self::Query { secret, .. } => {
                vec![secret]
            }
            Self::Basic { username, password } => [username].into_iter().chain(password).collect(),
            Self::ClientCredentials(client) => vec![&client.client_secret],
        }
    }
}

/// serde's own error would quote the value, which may be a credential put there by mistake.
pub(super) fn read_auth<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Auth>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Given {
        Full(Auth),
        Word(String),
    }
    let auth = Given::deserialize(deserializer).ok().and_then(|given| match given {
        Given::Full(auth) => Some(auth),
        Given::Word(word) => (word == "oauth").then(|| Auth::Oauth(Box::default())),
    });
    auth.map(Some).ok_or_else(|| {
        D::Error::custom(
            r#"`auth` is "caller", "oauth", or one of these, where each word in capitals is the name of a secret. It is never the value, nor ACCESS_KEY, which is never sent upstream.
  { bearer = "TOKEN" }
  { header = { name = "X-Api-Key", secret = "KEY" } }
  { query = { name = "api_key", secret = "KEY" } }
  { basic = { username = "API_USER", password = "API_PASSWORD" } }
  { client_credentials = { token_url = "https://…", client_id = "id", client_secret = "SECRET" } }
  { oauth = { issuer = "https://…", client_id = "id", client_secret = "SECRET", scopes = ["read"] } }"#,
        )
    })
}

/// A header's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldName(pub(crate) HeaderName);

impl TryFrom<String> for FieldName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let of_message =
            [header::HOST, header::CONTENT_LENGTH, header::CONTENT_TYPE, header::TRANSFER_ENCODING];
        let name = HeaderName::try_from(name).ok().filter(|name| !of_message.contains(name));
        name.map(Self).ok_or("that is not the name of a header that can be fixed")
    }
}

impl From<FieldName> for String {
    fn from(name: FieldName) -> Self {
        name.0.to_string()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a header is text, or { secret = \"NAME\" }")]
pub enum FieldValue {
    Text(String),
    Secret { secret: SecretName },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "IndexMap<FieldName, FieldValue>")]
pub struct FixedHeaders(pub(crate) IndexMap<FieldName, FieldValue>);

impl TryFrom<IndexMap<FieldName, FieldValue>> for FixedHeaders {
    type Error = String;

    fn try_from(headers: IndexMap<FieldName, FieldValue>) -> Result<Self, String> {
        for (FieldName(name), value) in &headers {
            let FieldValue::Text(text) = value else { continue };
            if name == header::AUTHORIZATION {
                return Err(
                    "a credential does not belong in this file. Use `auth` and a secret".into()
                );
            }
            HeaderValue::from_str(text).map_err(|_| format!("{name} has a control character"))?;
        }
        Ok(Self(headers))
    }
}

impl FixedHeaders {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretName> {
        self.0.values().filter_map(|value| match value {
            FieldValue::Secret { secret } => Some(secret),
            FieldValue::Text(_) => None,
        })
    }
}
