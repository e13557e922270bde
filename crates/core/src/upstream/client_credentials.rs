//! Access tokens from OAuth's client credentials grant, kept in the isolate until they expire.

use oauth2::basic::BasicClient;
use oauth2::{AuthType, ClientId, ClientSecret, RequestTokenError, TokenResponse, TokenUrl};

use super::credential;
use crate::access::Secret;
use crate::config::{ClientCredentials, Source};
use crate::memo::Memo;
use crate::server::Scope;

const ASSUMED_LIFETIME_MS: u64 = 10 * 60 * 1000;
/// So that a program's many requests do not each ask in vain.
const FAILURE_MS: u64 = 2000;

/// By source.
pub(crate) type ClientTokens = Memo<String, Result<Secret, String>>;

pub(super) async fn token(
    scope: Scope<'_>,
    source: &Source,
    client: &ClientCredentials,
) -> Result<Secret, String> {
    let load = async {
        match ask(scope, source, client).await {
            Ok((token, lifetime_ms)) => (Ok(token), lifetime_ms / 10 * 9),
            Err(cause) => (Err(cause), FAILURE_MS),
        }
    };
    scope.server.client_tokens.get(scope.platform, source.name.clone(), load).await
}

/// Unless another request has replaced it already.
pub(super) fn forget(scope: Scope<'_>, source: &Source, refused: &Secret) {
    let is_refused =
        |held: &Result<Secret, _>| held.as_ref().is_ok_and(|held| held.matches(refused));
    scope.server.client_tokens.forget_if(&source.name, is_refused);
}

async fn ask(
    scope: Scope<'_>,
    source: &Source,
    config: &ClientCredentials,
) -> Result<(Secret, u64), String> {
    let secret = credential::secret(scope, source, &config.client_secret)?;
    let client = BasicClient::new(ClientId::new(config.client_id.clone()))
        .set_client_secret(ClientSecret::new(secret.expose().to_owned()))
        .set_auth_type(if config.in_body { AuthType::RequestBody } else { AuthType::BasicAuth })
        .set_token_uri(TokenUrl::from_url(config.token_url.clone()));
    let mut request = client
        .exchange_client_credentials()
        .add_scopes(config.scopes.iter().cloned().map(oauth2::Scope::new));
    for (name, value) in &config.parameters {
        request = request.add_extra_param(name, value);
    }
    let failed =
        |cause: &str| format!("the token endpoint of `{}` gave no token: {cause}.", source.name);
    // No reply's text is repeated, as it may hold the secret.
    let tokens =
        request.request_async(&|request| scope.fetch_token(request)).await.map_err(|error| {
            match error {
                RequestTokenError::ServerResponse(reply) => failed(
                    &format!("it answered {}", reply.error()).replace(secret.expose(), "REDACTED"),
                ),
                RequestTokenError::Request(cause) => failed(cause.0.trim_end_matches('.')),
                RequestTokenError::Parse(..) | RequestTokenError::Other(_) => {
                    failed("its reply is not OAuth's")
                }
            }
        })?;
    let token =
        Secret::new(tokens.access_token().secret()).ok_or_else(|| failed("it was empty"))?;
    let lifetime = tokens.expires_in().map(|lifetime| lifetime.as_secs().saturating_mul(1000));
    Ok((token, lifetime.unwrap_or(ASSUMED_LIFETIME_MS)))
}
