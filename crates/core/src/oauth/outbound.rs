//! This Worker as an OAuth client of another authorization server.

use oauth2::basic::{BasicClient, BasicErrorResponse, BasicErrorResponseType, BasicTokenResponse};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet,
    EndpointSet, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError,
    TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::authority::Visit;
use super::error::{Code, OAuthError, Result};
use crate::PlatformError;
use crate::access::Secret;
use crate::config::SecretName;

/// A token is renewed this long before it expires, so that it outlasts any program that gets it.
const RENEWAL_MARGIN_MS: u64 = 120_000;
const ASSUMED_LIFETIME_MS: u64 = 60 * 60 * 1000;
/// JavaScript's numbers, and so SQLite's here, hold this exactly.
const NEVER_MS: u64 = 1 << 52;

type Client = BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// An authorization server, and who this Worker is there.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Provider {
    /// For people to read.
    pub name: String,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    /// Whether the secret goes in the form, and not in a Basic header.
    pub in_body: bool,
    pub authorize_url: Url,
    pub token_url: Url,
    pub redirect_url: Url,
    /// RFC 8707's.
    pub resource: Option<String>,
}

/// What goes with an upstream access token.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Session {
    refresh_token: Option<Secret>,
    /// Those of the scopes that were asked for that it holds.
    pub scopes: Vec<String>,
    pub renew_at_ms: u64,
    pub expires_ms: u64,
}

/// A secret that signing in cannot do without.
pub(super) fn needed_secret(visit: &Visit<'_>, name: &str) -> Result<Secret> {
    Secret::named(visit.scope.platform, name).ok_or_else(|| {
        Code::TemporarilyUnavailable
            .because(format!("This needs the secret {name}, which the operator has not set."))
    })
}

pub(super) fn client_secret(
    visit: &Visit<'_>,
    name: Option<&SecretName>,
) -> Result<Option<Secret>> {
    name.map(|name| needed_secret(visit, name.as_str())).transpose()
}

impl Provider {
    fn client(&self) -> Client {
        let client = BasicClient::new(ClientId::new(self.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(self.authorize_url.clone()))
            .set_token_uri(TokenUrl::from_url(self.token_url.clone()))
            .set_redirect_uri(RedirectUrl::from_url(self.redirect_url.clone()))
            .set_auth_type(if self.in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
        let secret =
            self.client_secret.iter().map(|secret| ClientSecret::new(secret.expose().to_owned()));
        secret.fold(client, Client::set_client_secret)
    }

    /// Where to send the person, and the PKCE verifier to keep until they are back.
    pub fn authorization_url(&self, state: &str, scopes: &[String]) -> (Url, Secret) {
        let (client, (challenge, verifier)) =
            (self.client(), PkceCodeChallenge::new_random_sha256());
        let scopes: indexmap::IndexSet<_> = scopes.iter().cloned().collect();
        let mut request =
            client.authorize_url(|| CsrfToken::new(state.to_owned())).set_pkce_challenge(challenge);
        if let Some(resource) = &self.resource {
            request = request.add_extra_param("resource", resource);
            // Without it, an OpenID provider drops the scope.
            if scopes.contains("offline_access") {
                request = request.add_extra_param("prompt", "consent");
            }
        }
        let (url, _) = request.add_scopes(scopes.into_iter().map(oauth2::Scope::new)).url();
        (url, Secret::new(verifier.secret()).expect("it is not empty"))
    }

    pub async fn redeem(
        &self,
        visit: &Visit<'_>,
        code: &str,
        verifier: &Secret,
        scopes: Vec<String>,
    ) -> Result<(Secret, Session)> {
        let client = self.client();
        let request = client.exchange_code(AuthorizationCode::new(code.to_owned()));
        let request =
            request.set_pkce_verifier(PkceCodeVerifier::new(verifier.expose().to_owned()));
        let request = self
            .resource
            .iter()
            .fold(request, |request, resource| request.add_extra_param("resource", resource));
        let tokens = request.request_async(&|request| visit.scope.fetch_token(request)).await;
        self.session(visit, &tokens.map_err(|error| self.failure(error))?, None, scopes)
    }

    pub async fn renew(&self, visit: &Visit<'_>, old: &Session) -> Result<(Secret, Session)> {
        let expired =
            || Code::InvalidGrant.because(format!("The sign-in at {} has expired.", self.name));
        let refresh_token =
            RefreshToken::new(old.refresh_token.as_ref().ok_or_else(expired)?.expose().to_owned());
        let client = self.client();
        let request = client.exchange_refresh_token(&refresh_token);
        let request = self
            .resource
            .iter()
            .fold(request, |request, resource| request.add_extra_param("resource", resource));
        let tokens = request.request_async(&|request| visit.scope.fetch_token(request)).await;
        self.session(
            visit,
            &tokens.map_err(|error| self.failure(error))?,
            old.refresh_token.clone(),
            old.scopes.clone(),
        )
    }

    fn session(
        &self,
        visit: &Visit<'_>,
        tokens: &BasicTokenResponse,
        old_refresh_token: Option<Secret>,
        mut scopes: Vec<String>,
    ) -> Result<(Secret, Session)> {
        let empty =
            || Code::TemporarilyUnavailable.because(format!("{} sent an empty token.", self.name));
        let token = Secret::new(tokens.access_token().secret()).ok_or_else(empty)?;
        // The person can decline some on the server's own page.
        scopes.retain(|scope| {
            tokens.scopes().is_none_or(|granted| granted.iter().any(|granted| **granted == *scope))
        });
        let refresh_token = tokens
            .refresh_token()
            .and_then(|token| Secret::new(token.secret()))
            .or(old_refresh_token);
        let (lifetime_ms, margin_ms) = match (
            tokens.expires_in().map(|lifetime| lifetime.as_secs().min(1 << 32) * 1000),
            &refresh_token,
        ) {
            (lifetime_ms, None) => (lifetime_ms.unwrap_or(NEVER_MS), 0),
            (lifetime_ms, Some(_)) => {
                let lifetime_ms = lifetime_ms.unwrap_or(ASSUMED_LIFETIME_MS);
                (lifetime_ms, RENEWAL_MARGIN_MS.min(lifetime_ms / 2))
            }
        };
        let expires_ms = visit.now_ms() + lifetime_ms;
        Ok((
            token,
            Session { refresh_token, scopes, renew_at_ms: expires_ms - margin_ms, expires_ms },
        ))
    }

    /// Only `invalid_grant` says that a sign-in is over. No reply's body is repeated, as it may hold a token.
    fn failure(&self, error: RequestTokenError<PlatformError, BasicErrorResponse>) -> OAuthError {
        let cause = match error {
            RequestTokenError::ServerResponse(reply) => match reply.error() {
                BasicErrorResponseType::InvalidGrant => {
                    return Code::InvalidGrant.because(format!("{} has ended this sign-in.", self.name));
                }
                BasicErrorResponseType::InvalidClient => {
                    "it answered invalid_client. The operator should check `client_id` and `client_secret`".into()
                }
                other => format!("it answered {:.60}", other.to_string()),
            },
            RequestTokenError::Request(cause) => cause.to_string(),
            RequestTokenError::Parse(..) | RequestTokenError::Other(_) => "its reply cannot be read".into(),
        };
        Code::TemporarilyUnavailable
            .because(format!("{}'s token endpoint cannot be used: {cause}.", self.name))
    }
}
