//! This Worker as an OAuth client of Cloudflare.

use oauth2::basic::{BasicClient, BasicErrorResponse, BasicErrorResponseType, BasicTokenResponse};
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError,
    TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::authority::Visit;
use super::error::{Code, OAuthError, Result};
use super::paths;
use crate::PlatformError;
use crate::access::Secret;
use crate::config::CloudflareClient;

/// A token is renewed this long before it expires, so that it outlasts any program that gets it.
const RENEWAL_MARGIN_MS: u64 = 120_000;
const ASSUMED_LIFETIME_MS: u64 = 60 * 60 * 1000;

type Client = BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// What goes with an upstream access token.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Session {
    refresh_token: Option<Secret>,
    /// Those of the offered scopes that it holds.
    pub scopes: Vec<String>,
    pub renew_at_ms: u64,
    pub expires_ms: u64,
}

pub(super) fn configured<'a>(visit: &Visit<'a>) -> Option<&'a CloudflareClient> {
    visit.scope.server.manifest.sign_in.cloudflare.as_ref()
}

fn client<'a>(visit: &Visit<'a>) -> Result<(Client, &'a CloudflareClient)> {
    let config = configured(visit).ok_or_else(|| {
        Code::InvalidGrant.because("Signing in with Cloudflare is not set up here.")
    })?;
    let callback = RedirectUrl::new(format!("{}{}", visit.origin, paths::CALLBACK));
    let mut client = BasicClient::new(ClientId::new(config.client_id.clone()))
        .set_auth_uri(AuthUrl::from_url(config.authorize_url.url().clone()))
        .set_token_uri(TokenUrl::from_url(config.token_url.url().clone()))
        .set_redirect_uri(
            callback
                .map_err(|_| Code::InvalidRequest.because("The request's host is not valid."))?,
        );
    if let Some(name) = &config.client_secret {
        let missing = || {
            Code::TemporarilyUnavailable.because(format!(
                "Signing in with Cloudflare needs the secret {}, which is not set.",
                name.as_str()
            ))
        };
        let secret = Secret::named(visit.scope.platform, name.as_str()).ok_or_else(missing)?;
        client = client.set_client_secret(ClientSecret::new(secret.expose().to_owned()));
    }
    Ok((client, config))
}

/// Where to send the person, and the PKCE verifier to keep until they are back.
pub(super) fn authorization_url(
    visit: &Visit<'_>,
    state: &str,
    scopes: &[String],
) -> Result<(Url, Secret)> {
    let (client, config) = client(visit)?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let scopes: indexmap::IndexSet<_> = config.base_scopes.iter().chain(scopes).cloned().collect();
    let request = client
        .authorize_url(|| CsrfToken::new(state.to_owned()))
        .add_scopes(scopes.into_iter().map(oauth2::Scope::new));
    Ok((
        request.set_pkce_challenge(challenge).url().0,
        Secret::new(verifier.secret()).expect("it is not empty"),
    ))
}

pub(super) async fn redeem(
    visit: &Visit<'_>,
    code: &str,
    verifier: &Secret,
    scopes: Vec<String>,
) -> Result<(Secret, Session)> {
    let (client, _) = client(visit)?;
    let request = client.exchange_code(AuthorizationCode::new(code.to_owned()));
    let request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier.expose().to_owned()));
    let tokens = request
        .request_async(&|request| visit.scope.fetch_token(request))
        .await
        .map_err(failure)?;
    session(visit, &tokens, None, scopes)
}

pub(super) async fn renew(visit: &Visit<'_>, old: &Session) -> Result<(Secret, Session)> {
    let expired = || Code::InvalidGrant.because("The sign-in at Cloudflare has expired.");
    let refresh_token =
        RefreshToken::new(old.refresh_token.as_ref().ok_or_else(expired)?.expose().to_owned());
    let (client, _) = client(visit)?;
    let tokens = client
        .exchange_refresh_token(&refresh_token)
        .request_async(&|request| visit.scope.fetch_token(request))
        .await
        .map_err(failure)?;
    session(visit, &tokens, old.refresh_token.clone(), old.scopes.clone())
}

fn session(
    visit: &Visit<'_>,
    tokens: &BasicTokenResponse,
    old_refresh_token: Option<Secret>,
    mut scopes: Vec<String>,
) -> Result<(Secret, Session)> {
    let token = Secret::new(tokens.access_token().secret())
        .ok_or_else(|| Code::TemporarilyUnavailable.because("Cloudflare sent an empty token."))?;
    // The person can decline some on Cloudflare's own page.
    scopes.retain(|scope| {
        tokens.scopes().is_none_or(|granted| granted.iter().any(|granted| **granted == *scope))
    });
    let lifetime_ms = tokens
        .expires_in()
        .map_or(ASSUMED_LIFETIME_MS, |lifetime| lifetime.as_secs().min(1 << 32) * 1000);
    let expires_ms = visit.now_ms() + lifetime_ms;
    let refresh_token =
        tokens.refresh_token().and_then(|token| Secret::new(token.secret())).or(old_refresh_token);
    let margin_ms =
        if refresh_token.is_some() { RENEWAL_MARGIN_MS.min(lifetime_ms / 2) } else { 0 };
    Ok((token, Session { refresh_token, scopes, renew_at_ms: expires_ms - margin_ms, expires_ms }))
}

/// Only `invalid_grant` says that a sign-in is over. No reply's body is repeated, as it may hold a token.
fn failure(error: RequestTokenError<PlatformError, BasicErrorResponse>) -> OAuthError {
    let cause = match error {
        RequestTokenError::ServerResponse(reply)
            if *reply.error() == BasicErrorResponseType::InvalidGrant =>
        {
            return Code::InvalidGrant.because("Cloudflare has ended this sign-in.");
        }
        RequestTokenError::ServerResponse(reply)
            if *reply.error() == BasicErrorResponseType::InvalidClient =>
        {
            "it answered invalid_client. The operator should check `client_id` and `client_secret`"
                .into()
        }
        RequestTokenError::ServerResponse(reply) => format!("it answered {}", reply.error()),
        RequestTokenError::Request(cause) => cause.to_string(),
        RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
            "its reply cannot be read".into()
        }
    };
    Code::TemporarilyUnavailable
        .because(format!("Cloudflare's token endpoint cannot be used: {cause}."))
}
