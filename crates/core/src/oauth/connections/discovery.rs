//! Finding an MCP server's authorization server: RFC 9728, and then RFC 8414 or OpenID's discovery.

use http::{HeaderMap, Request, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::config::{McpServer, is_loopback};
use crate::oauth::authority::Visit;
use crate::oauth::error::{Code, OAuthError, Result};
use crate::oauth::metadata::{RESOURCE_METADATA, SERVER_METADATA};
use crate::web::uri_text;

pub(super) const MAX_DOCUMENT_BYTES: usize = 256 * 1024;
const OPENID_METADATA: &str = "/.well-known/openid-configuration";
const PROBE: &[u8] = br#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#;

#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(in crate::oauth) struct Server {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

pub(in crate::oauth) struct Discovered {
    pub server: Server,
    pub resource: String,
    /// What the MCP server asks for.
    pub scopes: Vec<String>,
}

/// A parameter of a reply's `Bearer` challenge.
pub(crate) fn challenge_parameter(headers: &HeaderMap, name: &str) -> Option<String> {
    let values =
        headers.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let mut challenges = values.flat_map(http_auth::ChallengeParser::new).flatten();
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    bearer
        .params
        .iter()
        .find(|(given, _)| given.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.to_unescaped())
}

pub(super) fn unusable(cause: impl std::fmt::Display) -> OAuthError {
    Code::TemporarilyUnavailable.because(format!("Its sign-in cannot be used: {cause}."))
}

/// The server chooses these URLs, so only a local one may name a local one.
fn checked(url: &Url, mcp: &Url) -> Result<()> {
    let is_safe = match is_loopback(url) {
        true => is_loopback(mcp) && matches!(url.scheme(), "http" | "https"),
        false => url.scheme() == "https",
    };
    is_safe.then_some(()).ok_or_else(|| unusable("it names a URL that is not a public HTTPS one"))
}

/// The first of `urls` that has one.
async fn document<T: DeserializeOwned>(
    visit: &Visit<'_>,
    mcp: &Url,
    mut urls: Vec<String>,
) -> Result<Option<T>> {
    urls.dedup();
    for url in urls {
        let url = Url::parse(&url).map_err(unusable)?;
        checked(&url, mcp)?;
        let request =
            Request::get(uri_text(url.as_str())).header(header::ACCEPT, "application/json");
        let reply = visit
            .scope
            .fetch_small(request.body(&[][..]).map_err(unusable)?, MAX_DOCUMENT_BYTES)
            .await
            .map_err(unusable)?;
        match (reply.status().as_u16(), serde_json::from_slice(reply.body())) {
            (200, Ok(found)) => return Ok(Some(found)),
            (200, Err(error)) if error.is_data() => {
                return Err(unusable(format!("its metadata is not valid: {error}")));
            }
            (status @ (429 | 500..), _) => {
                return Err(unusable(format!("its metadata answered {status}")));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn origin_and_path(url: &Url) -> (String, &str) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

pub(in crate::oauth) async fn discover(
    visit: &Visit<'_>,
    McpServer { url: mcp, .. }: &McpServer,
) -> Result<Discovered> {
    let probe = Request::post(uri_text(mcp.as_str()))
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::ACCEPT, "application/json, text/event-stream");
    // Only its challenge matters, and the well-known paths serve without one.
    let refusal = visit
        .scope
        .fetch_small(probe.body(PROBE).map_err(unusable)?, MAX_DOCUMENT_BYTES)
        .await
        .ok();
    let parameter = |name| challenge_parameter(refusal.as_ref()?.headers(), name);

    let (origin, path) = origin_and_path(mcp);
    let well_known = || {
        vec![format!("{origin}{RESOURCE_METADATA}{path}"), format!("{origin}{RESOURCE_METADATA}")]
    };
    let described: Option<Resource> = document(
        visit,
        mcp,
        parameter("resource_metadata").map_or_else(well_known, |url| vec![url]),
    )
    .await?;
    let is_this = |resource: &Url| {
        let (own_origin, own_path) = origin_and_path(resource);
        own_origin == origin && format!("{path}/").starts_with(&format!("{own_path}/"))
    };
    if described
        .as_ref()
        .is_some_and(|described| !Url::parse(&described.resource).is_ok_and(|url| is_this(&url)))
    {
        return Err(unusable("its metadata is about another resource"));
    }

    // A server of 2025-03-26 has no such metadata, and is its own authorization server.
    let issuer = described
        .as_ref()
        .map_or(Some(&origin), |described| described.authorization_servers.first());
    let issuer = issuer.ok_or_else(|| unusable("it names no authorization server"))?;
    let server = match (find_server(visit, mcp, issuer).await?, &described) {
        (Some(server), _) => server,
        (None, None) if refusal.as_ref().is_some_and(|reply| reply.status().is_success()) => {
            return Err(unusable(
                "it asks for none. The operator should remove `auth = \"oauth\"`",
            ));
        }
        (None, None) => at_usual_paths(mcp),
        (None, Some(_)) => return Err(unusable("its authorization server has no metadata")),
    };
    for url in [&server.authorization_endpoint, &server.token_endpoint]
        .into_iter()
        .chain(&server.registration_endpoint)
    {
        checked(url, mcp)?;
    }
    let (resource, offered) =
        described.map(|described| (described.resource, described.scopes_supported)).unzip();
    let asked =
        parameter("scope").map(|scope| scope.split_whitespace().map(str::to_owned).collect());
    let (resource, scopes) =
        (resource.unwrap_or_else(|| format!("{origin}{path}")), asked.or(offered.flatten()));
    Ok(Discovered { server, resource, scopes: scopes.unwrap_or_default() })
}

/// Many write a bare origin with a slash in one document, and without it in the other.
pub(super) fn same_issuer(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}

async fn find_server(visit: &Visit<'_>, mcp: &Url, issuer: &str) -> Result<Option<Server>> {
    let url = Url::parse(issuer).map_err(unusable)?;
    let (origin, path) = origin_and_path(&url);
    let urls = [(SERVER_METADATA, path), (OPENID_METADATA, path), (path, OPENID_METADATA)];
    let found: Option<Server> =
        document(visit, mcp, urls.map(|(first, second)| format!("{origin}{first}{second}")).into())
            .await?;
    match found {
        Some(server) if !same_issuer(&server.issuer, issuer) => {
            Err(unusable("its authorization server's metadata names another issuer"))
        }
        Some(server)
            if server
                .code_challenge_methods_supported
                .iter()
                .flatten()
                .all(|method| method != "S256") =>
        {
            Err(unusable("its authorization server does not offer PKCE with S256"))
        }
        found => Ok(found),
    }
}

fn at_usual_paths(mcp: &Url) -> Server {
    let url = |path| mcp.join(path).expect("it is a path");
    Server {
        issuer: mcp.origin().ascii_serialization(),
        authorization_endpoint: url("/authorize"),
        token_endpoint: url("/token"),
        registration_endpoint: Some(url("/register")),
        scopes_supported: None,
        code_challenge_methods_supported: None,
        token_endpoint_auth_methods_supported: None,
        client_id_metadata_document_supported: None,
        authorization_response_iss_parameter_supported: None,
    }
}
