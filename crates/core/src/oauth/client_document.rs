//! Client ID Metadata Documents: a client whose id is the URL of its own metadata.

use http::{Request, StatusCode, header};
use url::{Host, Url};

use super::authority::{Activity, Visit};
use super::clients::{Client, Metadata};
use super::error::{Code, OAuthError, Result};
use crate::memo::Memo;
use crate::web::Response;

/// How long the last good copy stands in for a document that cannot be had.
const LAST_COPY_MS: u64 = 7 * 24 * 60 * 60 * 1000;
const MAX_BYTES: usize = 16 * 1024;
const MAX_ID_BYTES: usize = 500;
const MAX_CACHED: usize = 200;
const DEFAULT_CACHE_SECONDS: u64 = 300;
const MAX_CACHE_SECONDS: u64 = 24 * 60 * 60;
const FETCHES_PER_MINUTE: u32 = 30;
/// Names that only a private network resolves.
const PRIVATE_SUFFIXES: [&str; 9] =
    ["localhost", "local", "internal", "intranet", "lan", "home", "corp", "arpa", "localdomain"];

pub(super) struct Documents(Memo<String, Result<Client>>);

impl Documents {
    pub fn new() -> Self {
        Self(Memo::new(MAX_CACHED))
    }
}

pub(super) fn is_document_url(client_id: &str) -> bool {
    client_id.contains("://")
}

/// Anyone can make the Worker fetch this URL, so it must be a public name on the standard port.
fn is_fetchable(client_id: &str) -> bool {
    let Ok(url) = Url::parse(client_id) else { return false };
    let Some(Host::Domain(name)) = url.host() else { return false };
    let is_public = name
        .trim_end_matches('.')
        .rsplit_once('.')
        .is_some_and(|(_, suffix)| !PRIVATE_SUFFIXES.contains(&suffix));
    // Being in normal form rules out dot segments, and other spellings of one client.
    let is_plain = url.as_str() == client_id
        && url.username().is_empty()
        && url.password().is_none()
        && url.fragment().is_none();
    is_public
        && is_plain
        && url.scheme() == "https"
        && url.port().is_none()
        && url.path() != "/"
        && client_id.len() <= MAX_ID_BYTES
}

pub(super) async fn client(visit: &Visit<'_>, id: &str) -> Result<Client> {
    if !is_fetchable(id) {
        return Err(Code::InvalidRequest.because("A `client_id` that is a URL must be HTTPS, with a public host name, no port, and a path."));
    }
    let load = async {
        match fetch(visit, id).await {
            Ok((client, seconds)) => (Ok(client), seconds * 1000),
            Err(error) => (Err(error), 0),
        }
    };
    match visit.authority.documents.0.get(visit.scope.platform, id.to_owned(), load).await {
        // A client's own outage should not stop people from signing in to one that was approved before.
        Err(error) if error.code == Code::TemporarilyUnavailable => {
            let is_recent = |client: &Client| {
                client
                    .fetched_ms
                    .is_some_and(|fetched_ms| visit.now_ms() < fetched_ms + LAST_COPY_MS)
            };
            visit.store.client(id)?.filter(is_recent).ok_or_else(|| {
                if error.retry_after.is_some() {
                    error
                } else {
                    OAuthError { code: Code::InvalidRequest, ..error }
                }
            })
        }
        found => found,
    }
}

/// Also returns the seconds for which it may be cached.
async fn fetch(visit: &Visit<'_>, id: &str) -> Result<(Client, u64)> {
    visit.limit_address(Activity::DocumentFetch, FETCHES_PER_MINUTE)?;
    let failed = |code: Code, cause: &dyn std::fmt::Display| {
        code.because(format!("The client's metadata document cannot be used: {cause}."))
    };
    let request = Request::get(id).header(header::ACCEPT, "application/json").body(&[][..]);
    let request = request.map_err(|error| failed(Code::InvalidRequest, &error))?;
    let reply = visit
        .scope
        .fetch_small(request, MAX_BYTES)
        .await
        .map_err(|error| failed(Code::TemporarilyUnavailable, &error))?;
    let answered = format!("its URL answered {}", reply.status().as_u16());
    match reply.status().as_u16() {
        200 => {}
        404 | 408 | 429 | 500.. => return Err(failed(Code::TemporarilyUnavailable, &answered)),
        _ => {
            if reply.status() == StatusCode::GONE {
                visit.store.delete_client(id)?;
            }
            return Err(failed(Code::InvalidRequest, &answered));
        }
    }

    let metadata = Metadata::parse(reply.body())?;
    if metadata.client_id.as_deref() != Some(id) {
        return Err(failed(Code::InvalidRequest, &"its `client_id` is not its own URL"));
    }
    if metadata.client_name.is_none() {
        return Err(failed(Code::InvalidRequest, &"it has no `client_name`"));
    }
    // ChatGPT prefers `private_key_jwt`, and lists `none` among the methods that it supports.
    let preferred = metadata.token_endpoint_auth_method.as_deref().unwrap_or("none");
    if preferred != "none"
        && metadata
            .token_endpoint_auth_methods_supported
            .iter()
            .flatten()
            .all(|method| method != "none")
    {
        return Err(failed(
            Code::InvalidRequest,
            &"it must support the token endpoint method `none`",
        ));
    }
    let client = metadata.to_client(id.to_owned(), None)?;
    Ok((Client { fetched_ms: Some(visit.now_ms()), ..client }, cache_seconds(&reply)))
}

fn cache_seconds(reply: &Response) -> u64 {
    let control = reply
        .headers()
        .get(header::CACHE_CONTROL)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .to_lowercase();
    let limits = control.split(',').filter_map(|directive| match directive.trim() {
        "no-store" | "no-cache" => Some(0),
        directive => directive.strip_prefix("max-age=")?.parse().ok(),
    });
    limits.min().unwrap_or(DEFAULT_CACHE_SECONDS).min(MAX_CACHE_SECONDS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn fetches_only_public_https_urls() {
        assert!(super::is_fetchable("https://client.example.com/oauth/client.json"));
        for id in [
            "http://client.example.com/a",
            "https://client.example.com/",
            "https://client.example.com:8443/a",
            "https://client.example.com/a/../b",
            "https://client.example.com/a#b",
            "https://user@client.example.com/a",
            "https://localhost/a",
            "https://app.localhost./a",
            "https://printer/a",
            "https://db.internal/a",
            "https://127.0.0.1/a",
            "https://2130706433/a",
            "https://192.0.2.1/a",
            "https://[::1]/a",
        ] {
            assert!(!super::is_fetchable(id), "{id}");
        }
    }
}
