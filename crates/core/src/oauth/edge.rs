//! The part that runs in every isolate: it serves the metadata, passes the other OAuth requests to
//! the authority, and remembers for a few seconds what the authority says of an access token.

use std::rc::Rc;

use http::{HeaderName, Method, Request, StatusCode, header, request};
use serde::de::DeserializeOwned;
use url::Url;

use super::error::{Code, OAuthError, Result};
use super::grant::{Introspection, Standing};
use super::metadata::{self, RESOURCE_METADATA, SERVER_METADATA};
use super::{connections, pages, paths};
use crate::access::{Consent, Person, Refusal, Secret};
use crate::config::is_cleartext;
use crate::memo::Memo;
use crate::server::Scope;
use crate::web::{self, Response, WithHeader, origin_of};
use crate::{Body, PlatformError};

/// So a revocation takes effect everywhere within 30 s.
pub(super) const REMEMBERED_MS: u64 = 25_000;
pub(super) const MAX_REMEMBERED: usize = 2000;
const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_PAGE_BYTES: usize = 4 << 20;
/// On the authority's response when it has ended a grant or changed a connection, so that this isolate forgets at once.
pub(super) const REVOKED_HEADER: HeaderName = HeaderName::from_static("x-codemode-revoked");

type Redeemed = Result<(Person, Rc<Consent>), Refusal>;

pub(crate) struct AccessTokens {
    /// By the origin that it was sent to, and its hash.
    known: Memo<(String, [u8; 32]), Redeemed>,
}

impl AccessTokens {
    pub fn new() -> Self {
        Self { known: Memo::new(MAX_REMEMBERED) }
    }
}

pub(crate) async fn redeem_access_token(
    scope: Scope<'_>,
    head: &request::Parts,
    token: &Secret,
) -> Redeemed {
    let Scope { server, platform } = scope;
    let origin = origin_of(&head.uri);
    let load = async {
        introspect(scope, &origin, token).await.unwrap_or_else(|refusal| (Err(refusal), 0))
    };
    server.access_tokens.known.get(platform, (origin.clone(), token.digest()), load).await
}

async fn introspect(
    scope: Scope<'_>,
    origin: &str,
    token: &Secret,
) -> Result<(Redeemed, u64), Refusal> {
    let answer = ask(scope, origin, paths::INTROSPECT, token.expose().as_bytes()).await;
    let Introspection { standing, consent, good_for_ms } =
        answer.map_err(|error| match error.code {
            Code::InvalidGrant => Refusal::Ended,
            _ => Refusal::Unavailable(error.description),
        })?;
    // This isolate's configuration may be newer than the authority's.
    let person = Standing::into_person(standing, scope).ok_or(Refusal::Ended)?;
    Ok((Ok((person, Rc::new(consent))), good_for_ms.min(REMEMBERED_MS)))
}

/// One of the Worker's own questions to the authority.
pub(super) async fn ask<T: DeserializeOwned>(
    scope: Scope<'_>,
    origin: &str,
    path: &str,
    body: &[u8],
) -> Result<T> {
    let unreadable = || OAuthError::from(PlatformError("its answer cannot be read".into()));
    let reply = ask_authority(
        scope,
        Request::post(format!("{origin}{path}")).body(body).map_err(|_| unreadable())?,
    )
    .await?;
    match reply.status() {
        StatusCode::OK => serde_json::from_slice(reply.body()).map_err(|_| unreadable()),
        _ => Err(serde_json::from_slice(reply.body()).unwrap_or_else(|_| unreadable())),
    }
}

async fn ask_authority(scope: Scope<'_>, request: Request<&[u8]>) -> Result<Response> {
    let mut response =
        scope.read_reply(scope.platform.fetch_authority(request).await?, MAX_PAGE_BYTES).await?;
    if response.headers_mut().remove(REVOKED_HEADER).is_some() {
        scope.server.access_tokens.known.clear();
        scope.server.connections.forget();
    }
    Ok(response)
}

async fn pass_on(scope: Scope<'_>, head: request::Parts, body: Body) -> Result<Response> {
    let is_secure = Url::parse(&origin_of(&head.uri)).is_ok_and(|url| !is_cleartext(&url));
    if !is_secure {
        return Err(Code::InvalidRequest.because("Signing in needs HTTPS."));
    }
    let body = scope.read_request(&head, body, MAX_BODY_BYTES).await;
    let body = body.map_err(|_| {
        Code::InvalidRequest
            .because(format!("The body must arrive whole, and be at most {MAX_BODY_BYTES} bytes."))
    })?;
    let bytes = if head.method == Method::POST { &body.bytes[..] } else { &[] };
    ask_authority(scope, Request::from_parts(head, bytes)).await
}

/// `None` if the path is none of OAuth's.
pub(crate) async fn serve(scope: Scope<'_>, request: Request<Body>) -> Option<Response> {
    let manifest = &scope.server.manifest;
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let well_known = path.trim_end_matches('/');
    let document = match well_known.strip_suffix("/mcp").unwrap_or(well_known) {
        RESOURCE_METADATA => Some(metadata::resource(manifest, &head.uri)),
        SERVER_METADATA if !well_known.ends_with("/mcp") => {
            Some(metadata::server(manifest, &head.uri))
        }
        _ => paths::connected(manifest, path)
            .filter(|(_, rest)| *rest == paths::CLIENT_DOCUMENT)
            .map(|(source, _)| connections::client_document(&origin_of(&head.uri), &source.name)),
    };
    if document.is_none() && paths::is_page(path) {
        return Some(
            pass_on(scope, head, body).await.unwrap_or_else(|error| pages::error_page(&error)),
        );
    }
    if document.is_none() && !matches!(path, paths::REGISTER | paths::TOKEN | paths::REVOKE) {
        return None;
    }
    let response = match document {
        _ if head.method == Method::OPTIONS => web::preflight(&head),
        Some(document) => {
            web::json(StatusCode::OK, &document).with(header::CACHE_CONTROL, "max-age=300")
        }
        None => pass_on(scope, head, body)
            .await
            .unwrap_or_else(OAuthError::into_json)
            .with(header::CACHE_CONTROL, "no-store"),
    };
    // These read no cookie, so any page may call them.
    Some(
        response
            .with(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")
            .with(header::ACCESS_CONTROL_EXPOSE_HEADERS, "WWW-Authenticate, Retry-After"),
    )
}
