//! The routes, and what an isolate keeps between requests.

use http::{Method, Request, StatusCode, header};

use crate::access::{self, Guesses, Identities, Principal, RateLimiter};
use crate::catalogs::{self, Catalogs};
use crate::config::Manifest;
use crate::oauth::{self, AccessTokens};
use crate::room::Room;
use crate::sandbox::{Machine, Pool};
use crate::upstream::ClientTokens;
use crate::web::{self, Response, WithHeader, text};
use crate::{Body, Platform, mcp};

/// The only assets that anyone may download. The others are catalogs.
const PUBLIC_ASSETS: [(&str, &str); 3] = [
    ("/assets/pages.css", "text/css; charset=utf-8"),
    ("/assets/pages.js", "text/javascript; charset=utf-8"),
    ("/assets/icon.svg", "image/svg+xml"),
];

pub struct Server {
    pub(crate) manifest: Manifest,
    pub(crate) catalogs: Catalogs,
    pub(crate) identities: Identities,
    pub(crate) access_tokens: AccessTokens,
    pub(crate) client_tokens: ClientTokens,
    pub(crate) guesses: Guesses,
    pub(crate) rate_limiter: RateLimiter<Principal>,
    pub(crate) pool: Pool,
    /// For the bodies of requests and replies.
    pub(crate) traffic: Room,
}

/// One request's view of the server and the runtime.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub server: &'a Server,
    pub platform: &'a dyn Platform,
}

impl Server {
    /// `new_machine` makes an instance of the engine whose memory cannot pass a number of bytes.
    pub fn new(manifest: Manifest, new_machine: fn(usize) -> Box<dyn Machine>) -> Self {
        let limits = &manifest.limits;
        // A page being read, the list that it joins, and a little for everyone else.
        let largest = limits.reply_bytes.max(limits.request_bytes).max(limits.message_bytes());
        let catalog_bytes = manifest.sources.iter().map(|source| source.deployed.bytes).sum();
        Self {
            catalogs: Catalogs::new(),
            identities: Identities::new(),
            access_tokens: AccessTokens::new(),
            client_tokens: ClientTokens::new(usize::MAX),
            guesses: Guesses::default(),
            rate_limiter: RateLimiter::default(),
            pool: Pool::new(limits.memory_bytes, catalog_bytes, new_machine),
            traffic: Room::new(largest.saturating_mul(2).saturating_add(1 << 20)),
            manifest,
        }
    }

    /// No request takes longer than this, unless its client has gone and it will never resume.
    pub fn longest_request_ms(&self) -> u64 {
        self.manifest.limits.wall_time_ms() + 4 * access::PROBE_MS
    }

    /// The cron trigger's work. Returns whether every source could be refreshed.
    pub async fn refresh(&self, platform: &dyn Platform) -> bool {
        let mut succeeded = true;
        for source in &self.manifest.sources {
            if let Some(url) = &source.refresh_from
                && let Err(cause) =
                    catalogs::refresh(Scope { server: self, platform }, source, url).await
            {
                platform
                    .log_error(&format!("`{}` keeps its last good catalog: {cause}", source.name));
                succeeded = false;
            }
        }
        succeeded
    }

    pub async fn handle(&self, platform: &dyn Platform, request: Request<Body>) -> Response {
        let scope = Scope { server: self, platform };
        match (request.uri().path(), request.method()) {
            ("/mcp" | "/mcp/", _) => mcp::serve(scope, request).await,
            ("/health", &Method::GET | &Method::HEAD) => health(scope).await,
            _ => match oauth::serve(scope, request).await {
                Ok(response) => response,
                Err(request) => asset(platform, request.uri().path()).await,
            },
        }
    }
}

/// Loads only the first source. The others wait until a program touches them.
async fn health(Scope { server, platform }: Scope<'_>) -> Response {
    let sources = &server.manifest.sources;
    if let Err(error) = server.catalogs.get(platform, &sources[0]).await {
        platform.log_error(&error.to_string());
        return text(
            StatusCode::SERVICE_UNAVAILABLE,
            "A catalog cannot be loaded. See the Worker's logs.",
        );
    }
    let mut report = String::from("ok");
    for source in sources {
        if server.catalogs.has_failed_refresh(platform, source).await {
            report +=
                &format!("\nThe last refresh of `{}` failed. See the Worker's logs.", source.name);
        }
    }
    text(StatusCode::OK, &report)
}

async fn asset(platform: &dyn Platform, path: &str) -> Response {
    let Some((_, media_type)) = PUBLIC_ASSETS.iter().find(|(public, _)| *public == path) else {
        return text(StatusCode::NOT_FOUND, "Not found. The MCP endpoint is /mcp.");
    };
    match platform.read_asset(path.trim_start_matches("/assets/")).await {
        Ok(bytes) => web::respond(StatusCode::OK, media_type, bytes)
            .with(header::CACHE_CONTROL, "max-age=300"),
        Err(error) => text(StatusCode::SERVICE_UNAVAILABLE, &error.to_string()),
    }
}
