//! Whether a request may be sent, and with which credential.

use codemode_catalog::Operation;
use http::{HeaderName, Method, header};
use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::form_urlencoded;

use super::credential::{self, CREDENTIAL_HEADERS, Credential};
use super::request::Outgoing;
use super::{cloudflare, target};
use crate::access::{Caller, Permission, Person, Secret};
use crate::config::{Auth, Reading, Source, is_like_any, matches_any, names_tool};
use crate::oauth::OAuthScope;
use crate::server::Scope;

const METHOD_OVERRIDES: [&str; 3] =
    ["x-http-method-override", "x-http-method", "x-method-override"];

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

/// Whether a server might act as if the request had another method.
fn is_overridden(outgoing: &Outgoing<'_>) -> bool {
    #[derive(Deserialize)]
    struct Fields {
        _method: Option<IgnoredAny>,
    }
    let has_field =
        |encoded: &[u8]| form_urlencoded::parse(encoded).any(|(name, _)| name == "_method");
    let media_type =
        outgoing.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let body = &outgoing.body.bytes[..];
    let is_in_body = || match media_type.unwrap_or_default().to_ascii_lowercase() {
        name if name.contains("multipart") => memmem::find_iter(body, "_method")
            .any(|at| at > 0 && !body[at - 1].is_ascii_alphanumeric()),
        name if name.contains("json") && body.trim_ascii_start().starts_with(b"{") => {
            serde_json::from_slice(body)
                .map_or_else(|error| error.is_data(), |fields: Fields| fields._method.is_some())
        }
        _ => has_field(body),
    };
    outgoing
        .headers
        .keys()
        .any(|name| METHOD_OVERRIDES.contains(&&*name.as_str().replace('_', "-")))
        || has_field(outgoing.url.query().unwrap_or_default().as_bytes())
        || is_in_body()
}

/// The path of a GET that is described only with other methods. Slack takes that for the POST.
fn path_of_disguised_post<'o>(outgoing: &'o Outgoing<'_>) -> Option<&'o str> {
    let catalog = outgoing.catalog.as_ref().filter(|_| !outgoing.source.is_cloudflare())?;
    outgoing.path().filter(|path| {
        matches!(outgoing.method, Method::GET | Method::HEAD)
            && is_like_any(catalog.paths_without_get(), path)
            && catalog.route("GET", path).is_none()
    })
}

/// Whether a request may change something.
pub(super) fn is_write(outgoing: &Outgoing<'_>) -> bool {
    let rules = &outgoing.source.rules;
    let by_method = match path_of_disguised_post(outgoing) {
        Some(path) => matches_any(&rules.reads, &Method::POST, path, Reading::Strict),
        None => matches!(outgoing.method, Method::GET | Method::HEAD),
    };
    let is_read = by_method
        || outgoing.is_any(&rules.reads, Reading::Strict)
        || cloudflare::is_read_by_post(outgoing);
    !is_read
        || is_overridden(outgoing)
        || cloudflare::is_mutation_in_url(outgoing)
        || outgoing.is_any(&rules.writes, Reading::Loose)
}

/// What a caller needs for at least some of an operation's requests.
fn least_for_route(source: &Source, method: &Method, template: &str) -> Permission {
    let by_method = matches!(*method, Method::GET | Method::HEAD);
    let is_read = matches_any(&source.rules.reads, method, template, Reading::Template)
        || cloudflare::may_read(source, method, template).unwrap_or(by_method);
    let is_read = is_read && !matches_any(&source.rules.writes, method, template, Reading::Loose);
    if is_read { Permission::Read } else { Permission::Write }
}

/// What a caller needs for an operation or a tool to be of any use.
pub(crate) fn needed_for(source: &Source, operation: Operation<'_>) -> Permission {
    match operation.method.to_ascii_uppercase().parse() {
        Ok(method) => least_for_route(source, &method, operation.path),
        Err(_) if operation.is_tool() && !is_writing_tool(source, operation) => Permission::Read,
        Err(_) => Permission::Write,
    }
}

/// Whether the operator's rules deny every request of an operation, so that no search should find it.
pub(crate) fn is_hidden(source: &Source, method: &str, template: &str) -> bool {
    let (rules, Ok(method)) = (&source.rules, method.parse::<Method>()) else { return true };
    rules.is_left_out(&method, template, Reading::Template)
        || matches_any(&rules.deny, &method, template, Reading::Loose)
        || rules.read_only && least_for_route(source, &method, template) == Permission::Write
}

/// A tool writes unless its server or the operator says that it only reads.
pub(super) fn is_writing_tool(source: &Source, tool: Operation<'_>) -> bool {
    let rules = &source.rules;
    names_tool(&rules.writes, tool, Reading::Loose)
        || !tool.claims_read_only() && !names_tool(&rules.reads, tool, Reading::Strict)
}

pub(crate) fn is_hidden_tool(source: &Source, tool: Operation<'_>) -> bool {
    let rules = &source.rules;
    rules.only.as_ref().is_some_and(|only| !names_tool(only, tool, Reading::Strict))
        || names_tool(&rules.deny, tool, Reading::Loose)
        || rules.read_only && is_writing_tool(source, tool)
}

/// The rules are checked again here, as the list may have come from KV.
pub(super) fn authorize_tool(
    caller: &Caller,
    source: &Source,
    tool: Operation<'_>,
) -> Result<(), Denial> {
    if is_hidden_tool(source, tool) {
        return Err(format!("the operator does not allow this tool of `{}`.", source.name).into());
    }
    permit(caller, source, needed_for(source, tool))
}

fn check_rules(outgoing: &Outgoing<'_>, needed: Permission) -> Result<(), String> {
    let Source { name, rules, .. } = outgoing.source;
    let path = outgoing.path().unwrap_or_default();
    if outgoing.is_any(&rules.deny, Reading::Loose)
        || matches_any(&rules.deny, &Method::POST, path, Reading::Loose)
            && path_of_disguised_post(outgoing).is_some()
        || rules.is_left_out(&outgoing.method, path, Reading::Strict)
    {
        Err(format!("the operator does not allow this route of `{name}`."))
    } else if rules.restricts_routes() && is_overridden(outgoing) {
        Err(format!(
            "the operator restricts the routes of `{name}`, so a method cannot be overridden."
        ))
    } else if rules.read_only && needed == Permission::Write {
        Err(format!(
            "the operator has made `{name}` read-only, and this request counts as a write."
        ))
    } else {
        Ok(())
    }
}

fn permission_for(outgoing: &Outgoing<'_>) -> Permission {
    let reveals = cloudflare::reveals_credential(outgoing)
        && !outgoing.is_any(&outgoing.source.rules.reads, Reading::Strict);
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

pub(super) fn permit_reading(caller: &Caller, source: &Source) -> Result<(), Denial> {
    permit(caller, source, Permission::Read)
}

/// The most that a caller may do with a source. The error says why that is nothing.
pub(crate) fn permitted(caller: &Caller, source: &Source) -> Result<Permission, String> {
    permit_reading(caller, source).map_err(|denial| denial.message)?;
    Ok(if permit(caller, source, Permission::Write).is_ok() {
        Permission::Write
    } else {
        Permission::Read
    })
}

/// The bearer token that a source is called with. An error if this caller may not read from it.
pub(crate) fn bearer_for_reading(
    scope: Scope<'_>,
    caller: &Caller,
    source: &Source,
) -> Result<Option<Secret>, String> {
    permitted(caller, source)?;
    credential::bearer(scope, caller, source)
}

/// Checks one request that lies under its source's base URL. Returns the credential to add.
pub(super) async fn authorize(
    scope: Scope<'_>,
    caller: &Caller,
    outgoing: &Outgoing<'_>,
    refused: Option<&Secret>,
) -> Result<Credential, Denial> {
    let (source, needed) = (outgoing.source, permission_for(outgoing));
    check_rules(outgoing, needed)?;
    permit(caller, source, needed)?;
    if target::climbs(outgoing.url.path()) {
        return Err("the path has a . or .. segment.".to_owned().into());
    }
    if let Some(advice) = cloudflare::upload_token_advice(outgoing) {
        let has_own = outgoing.headers.contains_key(header::AUTHORIZATION);
        return if has_own { Ok(Credential::default()) } else { Err(advice.into()) };
    }
    let is_reserved = |name: &&HeaderName| {
        source.auth.is_some() && CREDENTIAL_HEADERS.contains(&name.as_str())
            || credential::owns_header(source, name)
    };
    match outgoing.headers.keys().find(is_reserved) {
        Some(name) => {
            Err(format!("a program cannot set the {name} header here. It is added for you.").into())
        }
        None => Ok(Credential::of(scope, caller, source, refused).await?),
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
