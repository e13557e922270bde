//! Adding a source's credential and fixed headers to a request, and keeping them out of the reply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use memchr::memmem;
use url::{Url, form_urlencoded};

use super::client_credentials;
use crate::access::{Caller, Person, Secret};
use crate::config::{Auth, FieldName, FieldValue, SecretName, Source};
use crate::oauth;
use crate::server::Scope;

/// With one of these, a request would not be made with the credential that the policy is about.
pub(super) const CREDENTIAL_HEADERS: [&str; 4] =
    ["authorization", "x-auth-key", "x-auth-email", "x-auth-user-service-key"];
/// A shorter secret could be in a reply by chance.
const MIN_REDACTED_BYTES: usize = 8;
/// What PHP's, Gson's and .NET's JSON make of the punctuation in Base64.
const JSON_ESCAPES: [(char, &str); 3] = [('/', "\\/"), ('=', "\\u003d"), ('+', "\\u002B")];
const REDACTED: &[u8] = b"REDACTED";

#[derive(Default)]
pub(super) struct Credential {
    headers: HeaderMap,
    query: Option<(String, Secret)>,
    /// Each secret, in each form in which it is sent.
    secrets: Vec<String>,
    /// An access token that can be replaced by a new one.
    pub issued: Option<Secret>,
}

pub(super) fn secret(
    scope: Scope<'_>,
    source: &Source,
    name: &SecretName,
) -> Result<Secret, String> {
    Secret::named(scope.platform, name.as_str()).ok_or_else(|| {
        format!("`{}` needs the secret {}, which is not set.", source.name, name.as_str())
    })
}

/// Fails on the first of a source's secrets that is not set.
pub(crate) fn check_secrets(scope: Scope<'_>, source: &Source) -> Result<(), String> {
    source.secrets().try_for_each(|name| secret(scope, source, name).map(drop))
}

/// The token of a source whose credential is a plain bearer.
pub(crate) fn bearer(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
) -> Result<Option<Secret>, String> {
    match (&source.auth, &caller.person) {
        (Some(Auth::Caller), Person::Cloudflare { token, .. }) => Ok(Some(token.clone())),
        (Some(Auth::Bearer(name)), _) => secret(scope, source, name).map(Some),
        _ => Ok(None),
    }
}

/// Whether the host sets this header for a source, so that a program cannot.
pub(super) fn owns_header(source: &Source, header: &HeaderName) -> bool {
    source.headers.0.keys().any(|name| name.0 == header)
        || matches!(&source.auth, Some(Auth::Header { name, .. }) if name.0 == header)
}

/// The parameters under which a description may ask for what the host adds.
pub(crate) fn supplied_names(source: &Source) -> Vec<&str> {
    let own = if let Some(Auth::Header { name, .. }) = &source.auth { Some(name) } else { None };
    let headers = source.headers.0.keys().chain(own).map(|name| name.0.as_str());
    let usual = CREDENTIAL_HEADERS.into_iter().chain(["token"]).filter(|_| source.auth.is_some());
    headers.chain(query_name(source)).chain(usual).collect()
}

pub(super) fn query_name(source: &Source) -> Option<&str> {
    if let Some(Auth::Query { name, .. }) = &source.auth { Some(name) } else { None }
}

/// A link or a redirect may repeat the query of the request that it answers.
pub(super) fn remove_from_query(source: &Source, url: &mut Url) {
    let Some((name, query)) = query_name(source).zip(url.query()) else { return };
    let is_other =
        |pair: &&str| form_urlencoded::parse(pair.as_bytes()).all(|(key, _)| key != name);
    let kept = query.split('&').filter(is_other).collect::<Vec<_>>().join("&");
    url.set_query(Some(&*kept).filter(|kept| !kept.is_empty()));
}

impl Credential {
    /// The policy has allowed the request. `refused` is an access token that has just got a 401.
    pub async fn of(
        scope: Scope<'_>,
        caller: &Caller,
        source: &Source,
        refused: Option<&Secret>,
    ) -> Result<Self, String> {
        let mut this = Self::default();
        let secret = |name| secret(scope, source, name);
        for (FieldName(name), value) in &source.headers.0 {
            match value {
                FieldValue::Text(text) => this.set_header(name, text, "")?,
                FieldValue::Secret { secret: named } => {
                    this.set_header(name, "", secret(named)?.expose())?
                }
            }
        }
        match &source.auth {
            None | Some(Auth::Caller | Auth::Bearer(_)) => {}
            Some(Auth::Header { name, secret: named, prefix }) => {
                this.set_header(&name.0, prefix, secret(named)?.expose())?
            }
            Some(Auth::Query { name, secret: named }) => {
                let key = secret(named)?;
                let encoded = form_urlencoded::byte_serialize(key.expose().as_bytes()).collect();
                this.secrets.extend([encoded, key.expose().to_owned()]);
                this.query = Some((name.clone(), key));
            }
            Some(Auth::Basic { username, password }) => {
                let password = password.as_ref().map(secret).transpose()?;
                this.set_basic(
                    secret(username)?.expose(),
                    password.as_ref().map_or("", Secret::expose),
                )?
            }
            Some(Auth::ClientCredentials(client)) => {
                refused.inspect(|refused| client_credentials::forget(scope, source, refused));
                this.issued = Some(client_credentials::token(scope, source, client).await?)
            }
            Some(Auth::Oauth(_)) => {
                this.issued = Some(oauth::connection_token(scope, caller, source, refused).await?)
            }
        }
        if let Some(token) = this.issued.clone().or(bearer(scope, caller, source)?) {
            this.set_header(&header::AUTHORIZATION, "Bearer ", token.expose())?;
        }
        let escaped = this.secrets.iter().flat_map(|secret| {
            JSON_ESCAPES
                .iter()
                .filter(|(plain, _)| secret.contains(*plain))
                .map(|&(plain, escape)| secret.replace(plain, escape))
        });
        this.secrets.extend(escaped.collect::<Vec<_>>());
        Ok(this)
    }

    fn set_header(&mut self, name: &HeaderName, plain: &str, secret: &str) -> Result<(), String> {
        let value = HeaderValue::from_str(&format!("{plain}{secret}"));
        self.headers.insert(
            name,
            value.map_err(|_| "its credential has characters that no header can hold.")?,
        );
        self.secrets.push(secret.to_owned());
        Ok(())
    }

    fn set_basic(&mut self, username: &str, password: &str) -> Result<(), String> {
        if username.contains(':') {
            return Err(
                "the user name of Basic cannot have a colon. Give the password as its own secret."
                    .into(),
            );
        }
        // Beside a real password, the name is an account's id, which programs need for their paths.
        let key = if password.len() < MIN_REDACTED_BYTES { username } else { password };
        self.secrets.push(key.to_owned());
        self.set_header(
            &header::AUTHORIZATION,
            "Basic ",
            &STANDARD.encode(format!("{username}:{password}")),
        )
    }

    pub fn apply(&self, url: &mut Url, headers: &mut HeaderMap) {
        headers.extend(self.headers.clone());
        if let Some((name, key)) = &self.query {
            url.query_pairs_mut().append_pair(name, key.expose());
        }
    }

    /// Returns whether there was anything to replace.
    pub fn redact(&self, bytes: &mut Vec<u8>) -> bool {
        let secrets = self.secrets.iter().filter(|secret| secret.len() >= MIN_REDACTED_BYTES);
        secrets.filter(|secret| redact(bytes, &memmem::Finder::new(secret))).count() > 0
    }

    pub fn redact_text(&self, text: String) -> String {
        let mut bytes = text.into_bytes();
        self.redact(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn redact_headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            if self.redact(&mut bytes) {
                *value = HeaderValue::from_bytes(&bytes).expect("only letters were added");
            }
        }
    }
}

/// In place, which works because no redacted secret is shorter than its replacement.
fn redact(bytes: &mut Vec<u8>, finder: &memmem::Finder<'_>) -> bool {
    let (mut read, mut written) = (0, 0);
    while let Some(gap) = finder.find(&bytes[read..]) {
        bytes.copy_within(read..read + gap, written);
        bytes[written + gap..][..REDACTED.len()].copy_from_slice(REDACTED);
        read += gap + finder.needle().len();
        written += gap + REDACTED.len();
    }
    bytes.drain(written..read);
    read > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_as_replace_does() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8))
                .map(|_| ["secret-token", "secret", "-", "x"][random.usize(..4)])
                .collect();
            let mut bytes = text.clone().into_bytes();
            assert_eq!(
                redact(&mut bytes, &memmem::Finder::new("secret-token")),
                text.contains("secret-token")
            );
            assert_eq!(bytes, text.replace("secret-token", "REDACTED").as_bytes());
        }
    }
}
