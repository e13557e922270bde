//! Who is calling, and what they may do.

mod caller;
mod identity;
mod origin;
mod rate;
mod secret;

use http::{HeaderMap, header};

pub(crate) use caller::{Caller, Permission, Principal};
pub(crate) use identity::{Account, Identities, PROBE_MS, ProbeError};
pub(crate) use origin::is_allowed_origin;
pub(crate) use rate::RateLimiter;
pub(crate) use secret::Secret;

use crate::config::SecretName;
use crate::server::Scope;

const MIN_KEY_CHARACTERS: usize = 32;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Send `Authorization: Bearer` with ACCESS_KEY or a Cloudflare API token.")]
    NoCredential,
    #[error("The bearer token is not ACCESS_KEY, nor a valid Cloudflare API token.")]
    Invalid,
    #[error("ACCESS_KEY must have at least {MIN_KEY_CHARACTERS} characters. Set a longer one.")]
    WeakKey,
    #[error(
        "This credential is valid, but is not admitted here. To admit it, put this line under \
         [access] in codemode.toml and deploy again: allow = [{0}]"
    )]
    NotAllowed(String),
    #[error(transparent)]
    Probe(ProbeError),
}

fn bearer(headers: &HeaderMap) -> Option<Secret> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Secret::new(token).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}

pub(crate) async fn admit(scope: Scope<'_>, headers: &HeaderMap) -> Result<Caller, Refusal> {
    let manifest = &scope.server.manifest;
    let token = bearer(headers).ok_or(Refusal::NoCredential)?;
    if let Some(key) = Secret::named(scope.platform, SecretName::ACCESS_KEY) {
        if token.matches(&key) {
            let is_strong = key.expose().len() >= MIN_KEY_CHARACTERS;
            return if is_strong { Ok(Caller::Operator) } else { Err(Refusal::WeakKey) };
        }
        // A mistyped key must not go upstream as if it were a token.
        if token.resembles(&key) {
            return Err(Refusal::Invalid);
        }
    }
    let cloudflare = manifest.sources.iter().find(|source| source.is_cloudflare());
    let probed =
        scope.server.identities.of(scope, cloudflare.ok_or(Refusal::Invalid)?, &token).await;
    let identity = probed.map_err(|error| match error {
        ProbeError::Rejected => Refusal::Invalid,
        error => Refusal::Probe(error),
    })?;
    if !identity.is_in(&manifest.access.allow) {
        let entry = serde_json::Value::from(String::from(identity.narrowest_pattern()));
        return Err(Refusal::NotAllowed(entry.to_string()));
    }
    Ok(Caller::Cloudflare { identity, token })
}
