//! The routes, and what an isolate keeps between requests.

use codemode_catalog::ToolCompiler;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, ready};
use http::{Method, Request, StatusCode};

use crate::access::{self, Guesses, Identities, Principal, RateLimiter};
use crate::catalogs::{self, Catalogs};
use crate::config::{Kind, Manifest};
use crate::direct::{self, Modules};
use crate::oauth::{self, AccessTokens, Connections};
use crate::room::Room;
use crate::sandbox::{Machine, Pool};
use crate::upstream::{ClientTokens, Portal};
use crate::web::{Response, text};
use crate::{Body, Platform, gate, mcp, pages};

pub struct Server {
    pub(crate) manifest: Manifest,
    pub(crate) catalogs: Catalogs,
    pub(crate) identities: Identities,
    pub(crate) access_tokens: AccessTokens,
    pub(crate) client_tokens: ClientTokens,
    pub(crate) connections: Connections,
    pub(crate) portal: Portal,
    pub(crate) modules: Modules,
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
    /// `functions` has each source of the Worker's own, with its list as `tools/list` would give it.
    pub fn new(
        manifest: Manifest,
        new_machine: fn(usize) -> Box<dyn Machine>,
        functions: &[(&str, String)],
    ) -> Result<Self, String> {
        let catalogs = catalogs_of(&manifest, functions)?;
        let limits = &manifest.limits;
        // A page being read, the list that it joins, and a little for everyone else.
        let largest = limits.reply_bytes.max(limits.request_bytes).max(limits.message_bytes());
        let catalog_bytes = manifest.sources.iter().map(|source| source.deployed.bytes).sum();
        Ok(Self {
            catalogs,
            connections: Connections::new(),
            portal: Portal::new(),
            modules: Modules::new(),
            identities: Identities::new(),
            access_tokens: AccessTokens::new(),
            client_tokens: ClientTokens::new(usize::MAX),
            guesses: Guesses::default(),
            rate_limiter: RateLimiter::default(),
            pool: Pool::new(limits.memory_bytes, catalog_bytes, new_machine),
            traffic: Room::new(largest.saturating_mul(2).saturating_add(1 << 20)),
            manifest,
        })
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

    pub fn handle<'a>(
        &'a self,
        platform: &'a dyn Platform,
        request: Request<Body>,
    ) -> LocalBoxFuture<'a, Response> {
        let scope = Scope { server: self, platform };
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        match request.uri().path() {
            "/mcp" | "/mcp/" => gate::serve(scope, request, Method::POST, mcp::serve).boxed_local(),
            path if path.starts_with("/call/") => {
                gate::serve(scope, request, Method::POST, direct::serve_call).boxed_local()
            }
            "/.well-known/mcp/codemode.ts" => {
                gate::serve(scope, request, Method::GET, direct::serve_module).boxed_local()
            }
            "/sources" => {
                gate::serve(scope, request, Method::GET, direct::serve_status).boxed_local()
            }
            "/health" if is_read => health(scope).boxed_local(),
            "/" if is_read => ready(pages::home(request.uri())).boxed_local(),
            "/playground" if is_read => ready(pages::playground()).boxed_local(),
            path if let Some(name) = path.strip_prefix("/assets/") => {
                pages::asset(platform, name.into()).map(or_not_found).boxed_local()
            }
            _ => oauth::serve(scope, request).map(or_not_found).boxed_local(),
        }
    }
}

fn or_not_found(response: Option<Response>) -> Response {
    response.unwrap_or_else(|| text(StatusCode::NOT_FOUND, "Not found. The MCP endpoint is /mcp."))
}

fn catalogs_of(manifest: &Manifest, functions: &[(&str, String)]) -> Result<Catalogs, String> {
    let catalogs = Catalogs::new();
    let declared =
        || manifest.sources.iter().filter(|source| matches!(source.kind, Kind::Functions));
    for (name, list) in functions {
        let undeclared =
            || format!("codemode.toml needs a [sources.{name}] table with `functions = true`");
        let source = declared().find(|source| source.name == *name).ok_or_else(undeclared)?;
        let mut compiler = ToolCompiler::default();
        compiler.add_page(list).map_err(|error| error.to_string())?;
        let built = catalogs::build_tool_catalog(source, compiler, false)?;
        built.warnings.first().map_or(Ok(()), |flaw| Err(format!("in `{name}`, {flaw}")))?;
        catalogs.hold_for_good(source, built.catalog);
    }
    match declared().find(|source| catalogs.last(source).is_none()) {
        Some(source) => Err(format!(
            "sources.{} has `functions = true`, and this Worker registers none under that name",
            source.name
        )),
        None => Ok(catalogs),
    }
}

/// Loads only the first description. The others wait until a program touches them.
async fn health(Scope { server, platform }: Scope<'_>) -> Response {
    let sources = &server.manifest.sources;
    if let Some(first) = sources.iter().find(|source| !source.has_tools())
        && let Err(cause) = server.catalogs.get(platform, first).await
    {
        platform.log_error(&format!("`{}` is not available: {cause}", first.name));
        return text(
            StatusCode::SERVICE_UNAVAILABLE,
            "A catalog cannot be loaded. See the Worker's logs.",
        );
    }
    let mut report = String::from("ok");
    for source in sources {
        if server
            .catalogs
            .status(platform, source)
            .await
            .is_some_and(|status| status.error.is_some())
        {
            report +=
                &format!("\nThe last refresh of `{}` failed. See the Worker's logs.", source.name);
        }
    }
    text(StatusCode::OK, &report)
}
