//! The configuration's small string types, each checked as it is read.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A source's name becomes a global of the sandbox, so it can be no keyword and no other global.
const TAKEN_NAMES: &str = "spec codemode console crypto performance undefined escape unescape eval atob btoa \
    arguments async await break case catch class const continue debugger default delete do else enum export \
    extends false finally for function if implements import in instanceof interface let new null of package \
    private protected public return static super switch this throw true try typeof var void while with yield";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct SourceName(String);

impl TryFrom<String> for SourceName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !name.starts_with(|c: char| c.is_ascii_lowercase())
            || !name.chars().all(is_allowed)
            || name.len() > 40
        {
            return Err("a source's name is a variable in programs: use up to 40 of a-z, 0-9 and _, starting with a letter".into());
        }
        if TAKEN_NAMES.split(' ').any(|taken| taken == name) {
            return Err(format!(
                "`{name}` already means something in a program. Choose another name"
            ));
        }
        Ok(Self(name))
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretName(String);

impl SecretName {
    pub const ACCESS_KEY: &str = "ACCESS_KEY";
    /// What people's sign-ins at MCP servers are sealed under.
    pub const CONNECTIONS_KEY: &str = "CONNECTIONS_KEY";

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SecretName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        let is_name =
            name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(is_allowed);
        if is_name && ![Self::ACCESS_KEY, Self::CONNECTIONS_KEY].contains(&&*name) {
            Ok(Self(name))
        } else {
            Err(
                "this takes the name of a secret, in capitals. Its value goes in .dev.vars, or to `wrangler secret put`",
            )
        }
    }
}

/// An entry of an `allow` list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum IdentityPattern {
    /// An id or an email address.
    User(String),
    Token(String),
    /// Any credential that can see the account.
    Account(String),
}

impl TryFrom<String> for IdentityPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_literal =
            |id: &str| !id.is_empty() && !id.contains(|c: char| c == '*' || c.is_whitespace());
        match text.split_once(':').filter(|(_, id)| is_literal(id)) {
            Some(("user", id)) => Ok(Self::User(id.into())),
            Some(("token", id)) => Ok(Self::Token(id.into())),
            Some(("account", id)) => Ok(Self::Account(id.into())),
            _ => Err(
                "an identity is \"user:EMAIL\", \"user:ID\", \"token:ID\" or \"account:ID\", with no wildcards",
            ),
        }
    }
}

impl From<IdentityPattern> for String {
    fn from(pattern: IdentityPattern) -> Self {
        match pattern {
            IdentityPattern::User(id) => format!("user:{id}"),
            IdentityPattern::Token(id) => format!("token:{id}"),
            IdentityPattern::Account(id) => format!("account:{id}"),
        }
    }
}

/// As a browser writes it in `Origin`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(String);

impl Origin {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url =
            url::Url::parse(&text).ok().filter(|url| url.origin().is_tuple() && url.path() == "/");
        let url = url
            .filter(|_| !text.contains('*'))
            .ok_or("an origin is a scheme and a host, such as \"https://app.example.com\"")?;
        Ok(Self(url.origin().ascii_serialization()))
    }
}
