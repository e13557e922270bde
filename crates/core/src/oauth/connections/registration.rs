//! Who this Worker is at an MCP server: the operator's client, else its own metadata document, else a new client.
//!
//! A new client belongs to one connection, so that one which the server forgets strands nobody else.

use http::{Request, header};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::discovery::{Discovered, MAX_DOCUMENT_BYTES, same_issuer, unusable};
use crate::access::Secret;
use crate::config::Source;
use crate::oauth::authority::Visit;
use crate::oauth::error::Result;
use crate::oauth::metadata::{AUTH_METHODS, GRANT_TYPES};
use crate::oauth::outbound::{Provider, client_secret};
use crate::oauth::paths;
use crate::web::uri_text;

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

fn metadata(origin: &str, source: &str, method: &str) -> Value {
    json!({
        "client_name": "codemode-worker",
        "client_uri": origin,
        "application_type": if origin.starts_with("https:") { "web" } else { "native" },
        // Each source has its own, so that one server cannot pass another's answer off as its own.
        "redirect_uris": [format!("{origin}{}{source}{}", paths::CONNECT, paths::CALLBACK)],
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    })
}

/// The Client ID Metadata Document, whose URL is its `client_id`.
pub(in crate::oauth) fn client_document(origin: &str, source: &str) -> Value {
    let mut document = metadata(origin, source, "none");
    document["client_id"] =
        format!("{origin}{}{source}{}", paths::CONNECT, paths::CLIENT_DOCUMENT).into();
    document
}

pub(in crate::oauth) async fn register(
    visit: &Visit<'_>,
    source: &Source,
    Discovered { server, resource, .. }: &Discovered,
    scopes: &[String],
) -> Result<Provider> {
    let config = source.oauth().expect("only such a source is connected");
    let is_other = |issuer: &Url| !same_issuer(issuer.as_str(), &server.issuer);
    if config.issuer.as_ref().is_some_and(is_other) {
        return Err(unusable(format!(
            "its issuer is {:.200}, and not the configured one",
            server.issuer
        )));
    }
    let offers = |method: &&str| match &server.token_endpoint_auth_methods_supported {
        Some(methods) => methods.iter().any(|offered| offered == method),
        None => *method != "client_secret_post",
    };
    let mut provider = Provider {
        name: source.host().into(),
        client_id: String::new(),
        client_secret: client_secret(visit, config.client_secret.as_ref())?,
        in_body: !offers(&"client_secret_basic"),
        authorize_url: server.authorization_endpoint.clone(),
        token_url: server.token_endpoint.clone(),
        redirect_url: visit.own_url(&format!(
            "{}{}{}",
            paths::CONNECT,
            source.name,
            paths::CALLBACK
        ))?,
        resource: Some(resource.clone()),
    };
    let takes_documents = server.client_id_metadata_document_supported == Some(true)
        && visit.origin.starts_with("https:");
    match (&config.client_id, &server.registration_endpoint) {
        (Some(id), _) => provider.client_id = id.clone(),
        (None, _) if takes_documents && offers(&"none") => {
            provider.client_id = client_document(&visit.origin, &source.name)["client_id"]
                .as_str()
                .unwrap_or_default()
                .into();
        }
        (None, Some(endpoint)) => {
            let method = AUTH_METHODS.into_iter().find(offers).unwrap_or("none");
            let mut body = metadata(&visit.origin, &source.name, method);
            // Some servers let a client ask only for what it registered, and some refuse what they do not list.
            let is_offered = |scope: &&String| {
                server.scopes_supported.as_ref().is_none_or(|offered| offered.contains(scope))
            };
            let scopes: IndexSet<_> =
                scopes.iter().filter(is_offered).map(String::as_str).collect();
            if !scopes.is_empty() {
                body["scope"] = Vec::from_iter(scopes).join(" ").into();
            }
            let body = body.to_string();
            let request = Request::post(uri_text(endpoint.as_str()))
                .header(header::CONTENT_TYPE, "application/json");
            let reply = visit
                .scope
                .fetch_small(request.body(body.as_bytes()).map_err(unusable)?, MAX_DOCUMENT_BYTES)
                .await
                .map_err(unusable)?;
            let registered = serde_json::from_slice::<Registered>(reply.body())
                .ok()
                .filter(|_| reply.status().is_success());
            let Some(Registered { client_id, client_secret, token_endpoint_auth_method }) =
                registered
            else {
                let error = serde_json::from_slice::<Value>(reply.body()).unwrap_or_default();
                let (status, code) =
                    (reply.status().as_u16(), error["error"].as_str().unwrap_or_default());
                return Err(unusable(format!(
                    "registering was answered with {status} {code:.60}. The operator may have to set a `client_id`"
                )));
            };
            let method = token_endpoint_auth_method.as_deref().unwrap_or(method);
            provider.client_secret = client_secret
                .as_deref()
                .and_then(Secret::new)
                .filter(|_| token_endpoint_auth_method.as_deref() != Some("none"));
            (provider.client_id, provider.in_body) =
                (client_id, method == "client_secret_post" || provider.in_body && method == "none");
        }
        (None, None) => {
            return Err(unusable(format!(
                "it does not register clients. The operator must create one with the redirect URI {}, and set its `client_id`",
                provider.redirect_url
            )));
        }
    }
    Ok(provider)
}
