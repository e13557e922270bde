//! Dynamic client registration (RFC 7591).

use http::StatusCode;
use serde_json::json;

use super::authority::{Activity, Visit};
use super::clients::Metadata;
use super::crypto;
use super::error::{Code, Result};
use super::metadata::{AUTH_METHODS, GRANT_TYPES};
use crate::web::{self, Response};

pub(super) fn register(visit: &Visit<'_>) -> Result<Response> {
    let metadata = Metadata::parse(visit.body)?;
    let preferred = metadata.token_endpoint_auth_method.as_deref().unwrap_or("client_secret_basic");
    let mut methods = [preferred]
        .into_iter()
        .chain(metadata.token_endpoint_auth_methods_supported.iter().flatten().map(String::as_str));
    let method = methods.find(|method| AUTH_METHODS.contains(method)).ok_or_else(|| {
        Code::InvalidClientMetadata.because(format!(
            "`token_endpoint_auth_method` must be one of {}.",
            AUTH_METHODS.join(", ")
        ))
    })?;
    let secret = (method != "none").then(|| crypto::new_secret("client"));
    let client = metadata.to_client(crypto::new_id(), secret.as_deref().map(crypto::hash))?;
    visit.limit_anonymous_write(Activity::Registration)?;
    visit.store.add_client(&client, visit.now_ms())?;

    let mut registered = json!({
        "client_id": client.id,
        "client_id_issued_at": visit.now_ms() / 1000,
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    });
    if let Some(secret) = secret {
        registered["client_secret"] = secret.into();
        registered["client_secret_expires_at"] = 0.into();
    }
    Ok(web::json(StatusCode::CREATED, &registered))
}
