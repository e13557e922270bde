//! The operator's own OAuth client at Cloudflare.

use super::authority::Visit;
use super::error::{Code, Result};
use super::outbound::{Provider, client_secret};
use super::paths;
use crate::config::CloudflareClient;

pub(super) fn configured<'a>(visit: &Visit<'a>) -> Option<&'a CloudflareClient> {
    visit.scope.server.manifest.sign_in.cloudflare.as_ref()
}

pub(super) fn provider(visit: &Visit<'_>) -> Result<Provider> {
    let config = configured(visit).ok_or_else(|| {
        Code::InvalidGrant.because("Signing in with Cloudflare is not set up here.")
    })?;
    Ok(Provider {
        name: "Cloudflare".into(),
        client_id: config.client_id.clone(),
        client_secret: client_secret(visit, config.client_secret.as_ref())?,
        in_body: false,
        authorize_url: config.authorize_url.url().clone(),
        token_url: config.token_url.url().clone(),
        redirect_url: visit.own_url(paths::CALLBACK)?,
        resource: None,
    })
}
