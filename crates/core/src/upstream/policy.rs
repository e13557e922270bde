//! Whether a request may be sent, and with which credential.

use http::{Method, header};

use super::request::Outgoing;
use super::{cloudflare, target};
use crate::access::{Caller, Permission, Person, Secret};
use crate::config::{Auth, Reading, Source};
use crate::oauth::OAuthScope;
use crate::server::Scope;

const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];
/// With one of these, a request would not be made with the credential that the policy is about.
const CREDENTIAL_HEADERS: [&str; 4] =
    ["authorization", "x-auth-key", "x-auth-email", "x-auth-user-service-key"];

pub(crate) struct Denial {
    pub message: String,
    /// The scope with which it would be allowed, if consent is all that is lacking.
    pub missing: Option<OAuthScope>,
}

impl From<String> for Denial {
    fn from(message: String) -> Self {
        Self { message, missing: None }
    }
}

/// Whether a request may change something.
pub(super) fn is_write(outgoing: &Outgoing<'_>) -> bool {
    let is_overridden = outgoing
        .headers
        .keys()
        .any(|name| METHOD_OVERRIDES.contains(&&*name.as_str().replace('_', "-")))
        || outgoing.url.query_pairs().any(|(name, _)| name == "_method");
    let is_read = matches!(outgoing.method, Method::GET | Method::HEAD)
        || outgoing.is_any(&outgoing.source.reads, Reading::Strict)
        || cloudflare::is_read_by_post(outgoing);
    is_overridden
        || !is_read
        || cloudflare::is_mutation_in_url(outgoing)
        || outgoing.is_any(&outgoing.source.writes, Reading::Loose)
}

fn permission_for(outgoing: &Outgoing<'_>) -> Permission {
    let reveals = cloudflare::reveals_credential(outgoing)
        && !outgoing.is_any(&outgoing.source.reads, Reading::Strict);
    if reveals || is_write(outgoing) { Permission::Write } else { Permission::Read }
}

/// The configuration, the connection and the person's consent must each allow it.
fn permit(caller: &Caller, source: &Source, needed: Permission) -> Result<(), Denial> {
    let name = &source.name;
    let refusal = match (caller.person.ceiling(source), &source.auth, &caller.person) {
        (_, Some(Auth::Caller), Person::Operator) => format!(
            "`{name}` is unavailable with ACCESS_KEY: it uses each caller's own credential. Connect with a Cloudflare API token."
        ),
        (Permission::None, ..) => {
            format!("`{name}` is not open to this caller. The operator can add them to `allow` or `allow_read` under [sources.{name}].")
        }
        (ceiling, ..) if ceiling < needed => format!(
            "this caller may only read from `{name}`, and this request counts as a write. The operator can add them to `allow` under [sources.{name}]."
        ),
        _ if caller.is_read_only && needed == Permission::Write => {
            "this connection may only read, as its URL has ?readonly, and this request counts as a write.".into()
        }
        _ if caller.consented(source) < needed => {
            let scope = OAuthScope::Source(name.clone(), needed);
            let message = format!("this connection has not been allowed to {} `{name}`. It needs the scope {scope}: connect again, and approve that.", ["", "read from", "write to"][needed as usize]);
            return Err(Denial { message, missing: Some(scope) });
        }
        _ => return Ok(()),
    };
    Err(refusal.into())
}

/// The credential that a source is called with for this caller. An error if they may not read from it.
pub(crate) fn credential(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
) -> Result<Option<Secret>, Denial> {
    permit(caller, source, Permission::Read)?;
    match (&source.auth, &caller.person) {
        (Some(Auth::Caller), Person::Cloudflare { token, .. }) => Ok(Some(token.clone())),
        (Some(Auth::Bearer(secret)), _) => {
            let missing = || {
                format!("`{}` needs the secret {}, which is not set.", source.name, secret.as_str())
                    .into()
            };
            Secret::named(scope.platform, secret.as_str()).map(Some).ok_or_else(missing)
        }
        _ => Ok(None),
    }
}

/// Checks one request that lies under its source's base URL. Returns the credential to add.
pub(super) fn authorize(
    scope: Scope<'_>,
    caller: &Caller,
    outgoing: &Outgoing<'_>,
) -> Result<Option<Secret>, Denial> {
    permit(caller, outgoing.source, permission_for(outgoing))?;
    let credential = credential(scope, caller, outgoing.source)?;
    if target::climbs(outgoing.url.path()) {
        return Err("the path has a . or .. segment.".to_owned().into());
    }
    if let Some(advice) = cloudflare::upload_token_advice(outgoing) {
        let has_own = outgoing.headers.contains_key(header::AUTHORIZATION);
        return if has_own { Ok(None) } else { Err(advice.into()) };
    }
    match CREDENTIAL_HEADERS
        .iter()
        .find(|name| credential.is_some() && outgoing.headers.contains_key(**name))
    {
        Some(name) => Err(format!(
            "a program cannot set the {name} header here. The credential is added for you."
        )
        .into()),
        None => Ok(credential),
    }
}

/// A scope of Cloudflare's that this request needs, that could be asked for, and that was not.
pub(super) fn missing_cloudflare_scope(
    scope: Scope<'_>,
    caller: &Caller,
    outgoing: &Outgoing<'_>,
) -> Option<OAuthScope> {
    let client = scope
        .server
        .manifest
        .sign_in
        .cloudflare
        .as_ref()
        .filter(|_| outgoing.source.auth == Some(Auth::Caller))?;
    let held = caller.consent.as_ref()?.cloudflare_scopes.as_ref()?;
    let labels = outgoing.operation()?.permissions();
    let sufficient: Vec<_> = labels.iter().flat_map(|label| client.scopes_named(label)).collect();
    // Any one suffices. If one is held, the refusal has another cause, which no consent can mend.
    if sufficient.iter().any(|id| held.iter().any(|held| held == id)) {
        return None;
    }
    sufficient
        .into_iter()
        .min_by_key(|id| !id.ends_with(".read"))
        .map(|id| OAuthScope::Cloudflare(id.into()))
}
