//! Whether a request may be sent, and with which credential.

use http::{Method, header};

use super::request::Outgoing;
use super::{cloudflare, target};
use crate::access::{Caller, Permission, Secret};
use crate::config::{Auth, Source};
use crate::server::Scope;

const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];
/// With one of these, a request would not be made with the credential that the policy is about.
const CREDENTIAL_HEADERS: [&str; 4] =
    ["authorization", "x-auth-key", "x-auth-email", "x-auth-user-service-key"];

/// Whether a request may change something.
pub(super) fn is_write(outgoing: &Outgoing<'_>) -> bool {
    let is_overridden = METHOD_OVERRIDES.iter().any(|name| outgoing.headers.contains_key(*name))
        || outgoing.url.query_pairs().any(|(name, _)| name == "_method");
    is_overridden
        || !(matches!(outgoing.method, Method::GET | Method::HEAD)
            || cloudflare::is_read_by_post(outgoing))
}

/// The credential that a source is called with for this caller. An error if it is closed to them.
pub(crate) fn credential(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
) -> Result<Option<Secret>, String> {
    let name = &source.name;
    match (&source.auth, caller) {
        (None, _) => Ok(None),
        (Some(Auth::Caller), Caller::Cloudflare { token, .. }) => Ok(Some(token.clone())),
        (Some(Auth::Caller), Caller::Operator) => Err(format!(
            "`{name}` is unavailable with ACCESS_KEY: it uses each caller's own credential. Connect with a Cloudflare API token."
        )),
        (Some(Auth::Bearer(_)), _) if caller.permission(source) == Permission::None => {
            Err(format!(
                "`{name}` is not open to this caller. The operator can add them to `allow` or `allow_read` under [sources.{name}]."
            ))
        }
        (Some(Auth::Bearer(secret)), _) => {
            let missing =
                || format!("`{name}` needs the secret {}, which is not set.", secret.as_str());
            Secret::named(scope.platform, secret.as_str()).map(Some).ok_or_else(missing)
        }
    }
}

/// Checks one request that lies under its source's base URL. Returns the credential to add.
pub(super) fn authorize(
    scope: Scope<'_>,
    caller: &Caller,
    outgoing: &Outgoing<'_>,
) -> Result<Option<Secret>, String> {
    let source = outgoing.source;
    let credential = credential(scope, caller, source)?;
    if target::climbs(outgoing.url.path()) {
        return Err("the path has a . or .. segment.".into());
    }
    if caller.permission(source) < Permission::Write
        && (is_write(outgoing) || cloudflare::reveals_credential(outgoing))
    {
        return Err(format!(
            "this caller may only read from `{}`, and this request counts as a write.",
            source.name
        ));
    }
    if let Some(advice) = cloudflare::upload_token_advice(outgoing) {
        let has_own = outgoing.headers.contains_key(header::AUTHORIZATION);
        return if has_own { Ok(None) } else { Err(advice) };
    }
    match CREDENTIAL_HEADERS
        .iter()
        .find(|name| credential.is_some() && outgoing.headers.contains_key(**name))
    {
        Some(name) => Err(format!(
            "a program cannot set the {name} header here. The credential is added for you."
        )),
        None => Ok(credential),
    }
}
