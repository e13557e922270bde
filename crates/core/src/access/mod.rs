//! Who is calling, and what they may do.

mod caller;
mod credential;
mod identity;
mod origin;
mod rate;
mod secret;

use http::{HeaderMap, header, request};

pub(crate) use caller::{Caller, Consent, Permission, Person, Principal};
pub(crate) use credential::{Guesses, access_key, check_allowed, check_key, check_token};
pub(crate) use identity::{Account, Identities, Identity, PROBE_MS, ProbeError};
pub(crate) use origin::is_allowed_origin;
pub(crate) use rate::{RateLimiter, address_of};
pub(crate) use secret::Secret;

use crate::oauth;
use crate::server::Scope;
use crate::web::origin_of;

const MIN_KEY_CHARACTERS: usize = 32;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "Sign in with OAuth, or send `Authorization: Bearer` with ACCESS_KEY or a Cloudflare API token."
    )]
    NoCredential,
    #[error(
        "That is not ACCESS_KEY, nor a Cloudflare API token that can read its user or its account."
    )]
    Invalid,
    #[error("The access token has expired or been revoked. Refresh it, or sign in again.")]
    Ended,
    #[error("ACCESS_KEY must have at least {MIN_KEY_CHARACTERS} characters. Set a longer one.")]
    WeakKey,
    #[error(
        "This credential is valid, but is not admitted here. To be admitted by email, a token needs the \
         permission User Details: Read. To admit this one, add to the list under [access] in \
         codemode.toml, and deploy again: allow = [{0}]"
    )]
    NotAllowed(String),
    /// With the seconds to wait.
    #[error("{1} Try again in {0} s.")]
    RateLimited(u64, &'static str),
    #[error("The credential cannot be checked just now: {}. Try again.", .0.trim_end_matches('.'))]
    Unavailable(String),
}

impl From<ProbeError> for Refusal {
    fn from(error: ProbeError) -> Self {
        match error {
            ProbeError::Rejected => Self::Invalid,
            ProbeError::RateLimited(seconds) => Self::RateLimited(
                seconds,
                "Cloudflare is rate-limiting this token, so it cannot be checked.",
            ),
            ProbeError::Unavailable(cause) => Self::Unavailable(cause),
        }
    }
}

fn bearer(headers: &HeaderMap) -> Option<Secret> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Secret::new(token).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}

/// Other spellings count too, as a slip here must not leave a connection able to write.
pub(crate) fn asks_read_only(query: Option<&str>) -> bool {
    url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).any(|(name, value)| {
        name.replace(['-', '_'], "").eq_ignore_ascii_case("readonly")
            && !matches!(&*value, "false" | "0")
    })
}

pub(crate) async fn admit(scope: Scope<'_>, head: &request::Parts) -> Result<Caller, Refusal> {
    let token = bearer(&head.headers).ok_or(Refusal::NoCredential)?;
    let (is_read_only, origin) = (asks_read_only(head.uri.query()), origin_of(&head.uri));
    if oauth::is_issued(&token) {
        let (person, consent) = oauth::redeem_access_token(scope, head, &token).await?;
        return Ok(Caller { person, consent: Some(consent), is_read_only, origin });
    }
    let check = async {
        match check_key(scope, &token) {
            Err(Refusal::Invalid) => check_token(scope, &token).await,
            outcome => outcome,
        }
    };
    let person = scope.server.guesses.guard(scope, &head.headers, &token, check).await?;
    Ok(Caller { person, consent: None, is_read_only, origin })
}
