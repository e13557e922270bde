//! How a client finds its way: the challenge on a 401 or a 403, and the two metadata documents.

use http::Uri;
use serde_json::{Value, json};

use super::paths;
use super::scopes::Scope;
use crate::access::{Consent, Permission, asks_read_only};
use crate::config::Manifest;
use crate::web::origin_of;

pub(super) const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub(super) const SERVER_METADATA: &str = "/.well-known/oauth-authorization-server";
pub(super) const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
pub(super) const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

/// Claude wants `resource` to be the URL that the person typed.
fn resource_path(uri: &Uri) -> String {
    let slash = if uri.path().ends_with("/mcp/") { "/" } else { "" };
    let is_plain = |query: &&str| {
        query.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"=&-_".contains(&byte))
    };
    match uri.query().filter(is_plain).unwrap_or("readonly") {
        query if asks_read_only(uri.query()) => format!("/mcp{slash}?{query}"),
        _ => format!("/mcp{slash}"),
    }
}

/// A `WWW-Authenticate` value. A step-up lists what is held too, as Codex asks for exactly these.
pub(crate) fn challenge(
    uri: &Uri,
    error: Option<&str>,
    step_up: Option<(&Consent, &[Scope])>,
) -> String {
    let mut parameters = Vec::from_iter(error.map(|error| format!("error=\"{error}\"")));
    if let Some((consent, missing)) = step_up {
        let names: Vec<_> = missing.iter().map(Scope::to_string).collect();
        parameters.push(format!("error_description=\"This needs {}\"", names.join(" and ")));
        parameters.push(format!("scope=\"{}\"", Scope::list(consent, missing)));
    }
    parameters.push(format!(
        "resource_metadata=\"{}{RESOURCE_METADATA}{}\"",
        origin_of(uri),
        resource_path(uri)
    ));
    format!("Bearer {}", parameters.join(", "))
}

fn scope_names(manifest: &Manifest, most: Permission) -> Vec<String> {
    Scope::of_sources(manifest, most).map(|scope| scope.to_string()).collect()
}

pub(super) fn resource(manifest: &Manifest, uri: &Uri) -> Value {
    let origin = origin_of(uri);
    json!({
        "resource": format!("{origin}{}", resource_path(uri)),
        "resource_name": "codemode-worker",
        "authorization_servers": [origin],
        "bearer_methods_supported": ["header"],
        // Clients ask for all of these at first.
        "scopes_supported": scope_names(manifest, Permission::Read),
    })
}

pub(super) fn server(manifest: &Manifest, uri: &Uri) -> Value {
    let origin = origin_of(uri);
    let url = |path: &str| format!("{origin}{path}");
    json!({
        "issuer": origin,
        "authorization_endpoint": url(paths::AUTHORIZE),
        "token_endpoint": url(paths::TOKEN),
        "registration_endpoint": url(paths::REGISTER),
        "revocation_endpoint": url(paths::REVOKE),
        "scopes_supported": scope_names(manifest, Permission::Write),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    })
}
