//! The routes, and what an isolate keeps between requests.

use http::{HeaderValue, Method, Request, Response, StatusCode, header};

use crate::access::{self, Identities, RateLimiter};
use crate::catalogs::Catalogs;
use crate::config::Manifest;
use crate::room::Room;
use crate::sandbox::{Machine, Pool};
use crate::{Body, Platform, mcp};

pub struct Server {
    pub(crate) manifest: Manifest,
    pub(crate) catalogs: Catalogs,
    pub(crate) identities: Identities,
    pub(crate) rate_limiter: RateLimiter,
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
        Self {
            catalogs: Catalogs::new(),
            identities: Identities::new(),
            rate_limiter: RateLimiter::default(),
            pool: Pool::new(limits.memory_bytes, new_machine),
            traffic: Room::new(largest.saturating_mul(2).saturating_add(1 << 20)),
            manifest,
        }
    }

    /// No request takes longer than this, unless its client has gone and it will never resume.
    pub fn longest_request_ms(&self) -> u64 {
        self.manifest.limits.wall_time_ms() + 2 * access::PROBE_MS
    }

    pub async fn handle(
        &self,
        platform: &dyn Platform,
        request: Request<Body>,
    ) -> Response<Vec<u8>> {
        let scope = Scope { server: self, platform };
        match (request.uri().path(), request.method()) {
            ("/mcp" | "/mcp/", _) => mcp::serve(scope, request).await,
            ("/health", &Method::GET | &Method::HEAD) => health(scope).await,
            _ => text(StatusCode::NOT_FOUND, "Not found. The MCP endpoint is /mcp."),
        }
    }
}

async fn health(Scope { server, platform }: Scope<'_>) -> Response<Vec<u8>> {
    for source in &server.manifest.sources {
        if let Err(error) = server.catalogs.get(platform, source).await {
            platform.log_error(&error.to_string());
            return text(
                StatusCode::SERVICE_UNAVAILABLE,
                "A catalog cannot be loaded. See the Worker's logs.",
            );
        }
    }
    text(StatusCode::OK, "ok")
}

pub(crate) fn respond(
    status: StatusCode,
    media_type: &'static str,
    body: Vec<u8>,
) -> Response<Vec<u8>> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

fn text(status: StatusCode, message: &str) -> Response<Vec<u8>> {
    respond(status, "text/plain; charset=utf-8", format!("{message}\n").into_bytes())
}
